//! What to tell the user before a run, and what its numbers show about their own worth.

use std::collections::HashSet;
use std::hash::Hash;

use crate::cli::diagnosis;
use crate::events::{Column, ColumnId, Part, Request, Unsupported};
use crate::host::{Class, Privileges};
use crate::plan::{Oversized, Plan};
use crate::process::{Session, Start, Target};
use crate::results::reading::{Tally, Value};
use crate::results::{Figure, Missing, Note, Runs, Sheet};
use crate::table::generic::Tool;
use crate::text::listing;

/// With fewer rotations than this, an estimate rests on a handful of glimpses.
const ENOUGH_CYCLES: u64 = 5;
/// Over that many rotations, a group gets at least this much of its planned share.
const FAIR_SHARE: f64 = 0.85;

/// Why an event's count is worth less than it seems.
#[derive(Clone, Copy, PartialEq)]
enum Doubt {
    TooShort,
    TakenAway,
    SiblingsRegisters,
    UnevenTurns,
    PartsNeverRan,
    UnconfirmedZero,
}

impl Doubt {
    const ALL: [Self; 6] = [
        Self::TooShort,
        Self::TakenAway,
        Self::SiblingsRegisters,
        Self::UnevenTurns,
        Self::PartsNeverRan,
        Self::UnconfirmedZero,
    ];

    fn explain(self, names: &str) -> String {
        match self {
            Self::TooShort => {
                format!(
                    "the run was too short for good estimates of {names}; --exact counts every event all the time"
                )
            }
            Self::TakenAway => format!(
                "counters were taken away during the run, probably by another program: {names} ran less than planned; stop it, or count fewer events"
            ),
            Self::SiblingsRegisters => format!(
                "{names} ran less than planned, since the two threads of a core share their offcore and latency registers; count fewer such events at once"
            ),
            Self::UnevenTurns => format!(
                "{names} had fewer turns than planned, as happens when processes are short-lived, so the estimates may be biased; --exact counts every event all the time"
            ),
            Self::PartsNeverRan => {
                format!(
                    "on some CPUs, threads or intervals {names} never ran; those parts are estimated from the rest"
                )
            }
            Self::UnconfirmedZero => format!(
                "{names} read 0, but nothing confirms that this core implements the code, and one that it lacks reads 0 too"
            ),
        }
    }
}

/// One event over a whole run, beside what was planned for it.
struct Measured<'a> {
    column: &'a Column,
    tally: &'a Tally,
    coverage: f64,
}

impl Measured<'_> {
    fn share(&self) -> f64 {
        self.tally.running.0 as f64 / self.tally.enabled.0 as f64
    }

    fn takes_turns(&self) -> bool {
        self.coverage < 1.0 && self.tally.enabled.0 > 0
    }

    fn is_unconfirmed_zero(&self) -> bool {
        self.tally.value().count() == Some(0)
            && self.tally.running.0 > 0
            && has_part(self.column, Part::is_unlisted)
    }
}

/// Says how to split each of the user's groups that can never run.
pub fn oversized(request: &Request, plan: &Plan) -> Vec<Note> {
    let braced = |columns: &Vec<ColumnId>| {
        let names: Vec<&str> = columns
            .iter()
            .map(|&column| request.columns[column].event.name.as_str())
            .collect();
        format!("{{{}}}", names.join(","))
    };
    let note = |Oversized {
                    columns,
                    pmu,
                    free,
                    split,
                }: &Oversized| {
        let remedy = match split.iter().map(braced).collect::<Vec<_>>().as_slice() {
            [_] => "pin fewer events, or free a counter".to_owned(),
            parts => format!(
                "split it as '{}', or add :W to let pmuctl split it",
                parts.join(",")
            ),
        };
        let (group, pmu) = (braced(columns), &pmu.name);
        Note::Warning(format!(
            "the group {group} can never run on the {free} free counters of {pmu}; {remedy}"
        ))
    };
    plan.oversized.iter().map(note).collect()
}

/// Says who holds the counters that were not to be had, and how to get them back.
pub fn shortages(host: &crate::host::Host, plan: &Plan) -> Vec<Note> {
    let note = |shortage: &crate::plan::Shortage| {
        let text = diagnosis::shortage(host, shortage).to_string();
        if shortage.capacity.general == 0 {
            Note::Warning(text)
        } else {
            Note::Hint(text)
        }
    };
    plan.shortages.iter().map(note).collect()
}

fn unique<T: Clone + Eq + Hash>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut seen = HashSet::new();
    items
        .into_iter()
        .filter(|item| seen.insert(item.clone()))
        .collect()
}

fn has_part(column: &Column, test: impl Fn(&Part) -> bool) -> bool {
    column.event.parts.iter().any(test)
}

/// One warning that names all of `columns`, if there are any.
fn warning<'a>(
    columns: impl Iterator<Item = &'a Column>,
    say: impl FnOnce(&str) -> String,
) -> Option<Note> {
    let names = unique(columns.map(|column| column.event.name.as_str()));
    (!names.is_empty()).then(|| Note::Warning(say(&listing(names))))
}

fn deprecation(column: &Column) -> Option<Note> {
    let old = column
        .event
        .parts
        .first()?
        .table_event()
        .filter(|event| event.deprecated())?;
    let successor = old
        .replaced_by()
        .map_or(String::new(), |new| format!("; its name is now {new}"));
    Some(Note::Hint(format!(
        "{} is deprecated{successor}",
        column.event.name
    )))
}

impl Session<'_> {
    fn counted(&self) -> impl Iterator<Item = &Column> {
        self.request
            .columns
            .iter()
            .filter(|column| column.shown && column.unsupported.is_none())
    }

    fn is_on_cpus(&self) -> bool {
        matches!(self.settings.target, Target::Cpus(_))
    }

    /// Times that do not heed what was asked of them.
    fn time_notes(&self) -> impl Iterator<Item = Note> {
        let cpu_times = || {
            self.counted()
                .filter(|column| matches!(column.event.tool, Some(Tool::User | Tool::System)))
        };
        let is_partial = self.settings.start != Start::AtOnce || self.settings.controlled;
        let has_level =
            |part: &Part| part.is_clock() && (part.flags.exclude_user || part.flags.exclude_kernel);
        let clock = self
            .counted()
            .find(|column| column.event.levels_chosen && has_part(column, has_level));
        let notes = [
            warning(cpu_times().filter(|_| is_partial), |names| {
                format!("{names}: covers all of the command's run, even while counting was off")
            }),
            warning(
                cpu_times().filter(|_| self.settings.interval.is_some()),
                |names| {
                    format!(
                        "{names}: moves in steps of 10 ms, and a child's time appears only in the interval in which it is reaped"
                    )
                },
            ),
            clock.map(|column| {
                Note::Hint(format!(
                    "{} counts user and kernel time alike",
                    column.event.name
                ))
            }),
        ];
        notes.into_iter().flatten()
    }

    pub fn notes_before(&self) -> Vec<Note> {
        let mut notes = oversized(&self.request, &self.plan);
        notes.extend(shortages(&self.resolver.catalog.host, &self.plan));
        for (why, reason) in self.unsupported() {
            // A script's author should learn that root would have got a count.
            notes.push(if matches!(why, Unsupported::Forbidden(_)) {
                Note::Warning(reason)
            } else {
                Note::Hint(reason)
            });
        }
        notes.extend(self.partial_events());
        notes.extend(self.misplaced());
        if self.admission.excludes_guests {
            let note = if self.is_on_cpus() {
                Note::Warning
            } else {
                Note::Hint
            };
            notes.push(note(
                "the kernel counts hardware events here only with virtual machines left out (:H)"
                    .into(),
            ));
        }
        if let Some(why) = self
            .admission
            .fell_back
            .then(|| diagnosis::paranoid(Privileges::current(), crate::events::Need::KernelMode))
            .flatten()
        {
            // Without rows there is no `:u` to show it.
            let note = if self.layout.view.metric_only {
                Note::Warning
            } else {
                Note::Hint
            };
            notes.push(note(format!("counting user mode only (:u): {why}")));
        }
        for column in self.counted() {
            let event = &column.event;
            notes.extend(event.caveats().into_iter().map(|caveat| {
                Note::Warning(format!(
                    "{}: {}",
                    event.name,
                    crate::cli::wording::events::caveat(&caveat)
                ))
            }));
            notes.extend(deprecation(column));
        }
        notes.extend(self.scope_warnings());
        notes.extend(self.time_notes());
        notes.extend(self.short_intervals());
        unique(notes)
    }

    /// Events that are counted on only some kinds of core, though they were not asked for on those alone.
    fn partial_events(&self) -> Vec<Note> {
        let host = &self.resolver.catalog.host;
        let mut notes = Vec::new();
        for column in self.counted() {
            let counted_on = listing(column.event.parts.iter().map(|part| &part.pmu.name));
            for lacking in &column.lacking {
                let cause = diagnosis::unsupported(host, &lacking.why).cause;
                notes.push(Note::Warning(format!(
                    "{} is counted only on {counted_on}: {cause}",
                    column.event.name
                )));
            }
        }
        notes
    }

    fn misplaced(&self) -> Option<Note> {
        let is_misplaced = |&column: &ColumnId| {
            self.plan.places[column].iter().any(|place| {
                let group = &self.plan.groups[place.group];
                group.may_be_misplaced && group.counters[place.member].demand.is_unenforced
            })
        };
        let columns = self.request.columns.indices().filter(is_misplaced);
        warning(
            columns.map(|column| &self.request.columns[column]),
            |names| {
                format!(
                    "{names}: the vendor allows only the first counters, and beside other groups the kernel may use others; --exact avoids that"
                )
            },
        )
    }

    /// Events that count more, or less, than the target.
    fn scope_warnings(&self) -> Vec<Note> {
        let about = |applies: &dyn Fn(&Column) -> bool, text: &str| {
            warning(self.counted().filter(|column| applies(column)), |names| {
                format!("{names}: {text}")
            })
        };
        let is_shared = |column: &Column| {
            has_part(column, |part| part.pmu.class == Class::Uncore) && !self.is_on_cpus()
        };
        let is_wider = |column: &Column| {
            has_part(column, |part| self.located.sites.splits_a_domain(&part.pmu))
        };
        let sees_sibling = |column: &Column| {
            has_part(column, Part::counts_whole_core) && self.resolver.catalog.host.smt_on()
        };
        let is_blind = |column: &Column| {
            has_part(column, |part| part.flags.exclude_kernel) && column.event.is_kernel_only()
        };
        let warnings = [
            about(
                &is_shared,
                "uncore events are not per process; they count all that runs on the CPUs that share them",
            ),
            about(
                &is_wider,
                "uncore events count for all the CPUs that share them, and not only those chosen",
            ),
            about(
                &sees_sibling,
                "counts for both threads of a core, so it includes the sibling's work, and a sum over CPUs doubles it",
            ),
            about(
                &is_blind,
                "happens only in the kernel, so it always reads 0 in user mode",
            ),
        ];
        warnings.into_iter().flatten().collect()
    }

    fn short_intervals(&self) -> Option<Note> {
        let (interval, cycle) = (self.settings.interval?, self.plan.cycle()?.0);
        let (interval_ms, cycle_ms) = (interval / 1_000_000, cycle / 1_000_000);
        (interval < ENOUGH_CYCLES * cycle).then(|| {
            Note::Warning(format!(
                "the events take {cycle_ms} ms to have a turn each, so estimates for {interval_ms} ms intervals are rough; use a longer -I or fewer events"
            ))
        })
    }

    /// `sheet` must have been filled from `runs`.
    pub fn notes_after(&self, runs: &Runs, sheet: &Sheet) -> Vec<Note> {
        let Some(total) = runs.total().map(|total| total.collapsed(&self.layout)) else {
            return Vec::new();
        };
        let opened = self
            .columns
            .iter()
            .zip(&total.cells)
            .filter(|(_, tally)| tally.sources > 0);
        let measured: Vec<Measured> = opened
            .map(|(&index, tally)| {
                let coverage = self.plan.coverage(index);
                Measured {
                    column: &self.request.columns[index],
                    tally,
                    coverage,
                }
            })
            .collect();
        // If what some groups lacked went to the others, nobody else had the counters.
        let rotating = || measured.iter().filter(|event| event.takes_turns());
        let kept_counters = rotating().map(Measured::share).sum::<f64>()
            >= 0.95 * rotating().map(|event| event.coverage).sum::<f64>();
        let has = |event: &Measured, doubt: Doubt| match doubt {
            Doubt::UnconfirmedZero => event.is_unconfirmed_zero(),
            _ => self.coverage_doubt(event, runs.count(), kept_counters) == Some(doubt),
        };
        let warnings = Doubt::ALL.into_iter().filter_map(|doubt| {
            let columns = measured
                .iter()
                .filter(|event| has(event, doubt))
                .map(|event| event.column);
            warning(columns, |names| doubt.explain(names))
        });
        let away = measured
            .iter()
            .filter(|event| event.tally.was_away())
            .flat_map(|event| &event.column.event.parts);
        let unvisited = unique(
            away.filter(|part| part.pmu.is_partial())
                .map(|part| &part.pmu.name),
        );
        let hint = (!unvisited.is_empty()).then(|| {
            Note::Hint(format!(
                "the target never ran on {}, so nothing was counted there",
                listing(unvisited)
            ))
        });
        unique(warnings.chain(hint).chain(self.metric_notes(sheet)))
    }

    /// Whether some group needs a register that the core's other thread may be using.
    fn waits_for_siblings(&self) -> bool {
        let mut counters = self.plan.groups.iter().flat_map(|group| &group.counters);
        counters.any(|counter| {
            counter.demand.register.is_some() && counter.part.pmu.siblings_share_registers()
        }) && self.resolver.catalog.host.smt_on()
    }

    fn coverage_doubt(&self, event: &Measured, runs: u64, kept_counters: bool) -> Option<Doubt> {
        let tally = event.tally;
        if matches!(tally.value(), Value::Counted(_) | Value::Incomplete(_)) || tally.enabled.0 == 0
        {
            return None;
        }
        let taken_away = if self.waits_for_siblings() {
            Doubt::SiblingsRegisters
        } else {
            Doubt::TakenAway
        };
        if !event.takes_turns() {
            return (tally.running.0 < tally.enabled.0).then_some(taken_away);
        }
        // Each CPU rotates its own counters side by side, but one task's time adds up.
        let copies = if self.is_on_cpus() {
            tally.sources.into()
        } else {
            1
        };
        if self
            .plan
            .cycle()
            .is_some_and(|cycle| tally.enabled.0 / runs / copies < ENOUGH_CYCLES * cycle.0)
        {
            Some(Doubt::TooShort)
        } else if event.share() < FAIR_SHARE * event.coverage {
            Some(if kept_counters {
                Doubt::UnevenTurns
            } else {
                taken_away
            })
        } else {
            (tally.running.0 > 0 && tally.unseen.0 > tally.enabled.0 / 100)
                .then_some(Doubt::PartsNeverRan)
        }
    }

    /// Machine formats have no place for why a metric has no value, or for marking an estimate.
    fn metric_notes(&self, sheet: &Sheet) -> Vec<Note> {
        let (mut notes, mut estimates) = (Vec::new(), Vec::new());
        let metric_only = self.layout.view.metric_only;
        let printed = self
            .layout
            .metrics
            .iter_enumerated()
            .filter(|(_, metric)| metric.requested || metric_only);
        for (index, metric) in printed {
            let figures = || {
                self.layout
                    .rows
                    .indices()
                    .map(|bucket| sheet.figure(bucket, index))
            };
            let is_estimate =
                figures().any(|figure| matches!(figure, Figure::Known { estimate: true, .. }));
            if is_estimate && (metric.staggered || metric_only) {
                estimates.push(&metric.name);
            }
            if figures().all(|figure| figure.value().is_none()) {
                let reason = match sheet.figure(0usize.into(), index) {
                    Figure::Missing(Missing::Away) => continue,
                    Figure::Missing(Missing::Operand(column)) => {
                        self.missing_operand(column.index())
                    }
                    Figure::Missing(Missing::DividesByZero) => {
                        crate::cli::output::why_undefined(metric.may_give_nan()).to_owned()
                    }
                    _ => metric.lacking.clone().unwrap_or_default(),
                };
                notes.push(Note::Warning(format!(
                    "{} has no value: {reason}",
                    metric.name
                )));
            }
        }
        if !estimates.is_empty() {
            notes.push(Note::Warning(format!(
                "{}: an estimate, since the operands were not all counted all the time in one run",
                listing(estimates)
            )));
        }
        notes
    }

    /// `column` is the layout's.
    fn missing_operand(&self, column: usize) -> String {
        let name = &self.layout.columns[column].name;
        let column = &self.request.columns[self.columns[column]];
        let cause = |why| diagnosis::unsupported(&self.resolver.catalog.host, why).cause;
        match (&column.unsupported, column.lacking.first()) {
            (Some(why @ Unsupported::Forbidden(_)), _) => {
                format!("{name} is forbidden: {}", cause(why))
            }
            (None, Some(lacking)) => format!("{name} is incomplete: {}", cause(&lacking.why)),
            (None | Some(Unsupported::NoCommand), _) => format!("{name} is not counted"),
            (Some(why), _) => format!("{name} is not supported: {}", cause(why)),
        }
    }
}
