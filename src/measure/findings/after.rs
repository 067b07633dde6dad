//! What a run's numbers show about their own worth.

use super::before::ENOUGH_CYCLES;
use super::{Concern, Finding, NoValue, about, distinct, has_part};
use crate::events::{Column, Part, Unsupported};
use crate::measure::Program;
use crate::results::reading::{Tally, Value};
use crate::results::{Figure, Frame, LayoutColumnId, Missing, Sheet, Target};

/// Over enough rotations, a group gets at least this much of its planned share.
const FAIR_SHARE: f64 = 0.85;

/// One event over a whole series of runs, beside what was planned for it.
struct Measured<'a> {
    column: &'a Column,
    tally: Tally,
    coverage: f64,
}

impl Measured<'_> {
    fn share(&self) -> f64 {
        self.tally.running.as_f64() / self.tally.enabled.as_f64()
    }

    fn takes_turns(&self) -> bool {
        self.coverage < 1.0 && !self.tally.enabled.is_zero()
    }

    fn is_unconfirmed_zero(&self) -> bool {
        let is_zero = self.tally.value().count() == Some(0) && !self.tally.running.is_zero();
        is_zero && has_part(self.column, Part::is_unlisted)
    }
}

impl Program {
    /// `total` is the sum of the runs that `sheet` was filled from.
    pub fn findings_after(&self, total: &Frame, sheet: &Sheet) -> Vec<Finding> {
        let mut measured = Vec::new();
        for (&id, tally) in self
            .columns
            .iter()
            .zip(total.collapsed(&sheet.layout).cells)
        {
            if tally.sources > 0 {
                measured.push(Measured {
                    column: &self.request.columns[id],
                    tally,
                    coverage: self.plan.coverage(id),
                });
            }
        }
        let mut findings = self.coverage_concerns(&measured, sheet.runs);
        let zeros = measured.iter().filter(|event| event.is_unconfirmed_zero());
        findings.extend(about(
            zeros.map(|event| event.column),
            Concern::UnconfirmedZero,
        ));

        let mut unvisited = Vec::new();
        for event in measured.iter().filter(|event| event.tally.was_away()) {
            let on_one_kind = event
                .column
                .event
                .parts
                .iter()
                .filter(|part| part.pmu.is_partial() && part.cpus.is_none());
            unvisited.extend(on_one_kind.map(|part| part.pmu.name.clone()));
        }
        if !unvisited.is_empty() {
            findings.push(Finding::NeverRanOn {
                pmus: distinct(unvisited),
            });
        }
        if let Some(finding) = self.missed_turns(total) {
            findings.push(Finding::Task(finding));
        }
        findings.extend(self.metric_findings(sheet));
        distinct(findings)
    }

    fn coverage_concerns(&self, measured: &[Measured], runs: u64) -> Vec<Finding> {
        // If what some groups lacked went to the others, nobody else had the counters.
        let rotating = || measured.iter().filter(|event| event.takes_turns());
        let planned: f64 = rotating().map(|event| event.coverage).sum();
        let kept_counters = rotating().map(Measured::share).sum::<f64>() >= 0.95 * planned;

        let concerns: Vec<Option<Concern>> = measured
            .iter()
            .map(|event| self.coverage_concern(event, runs, kept_counters))
            .collect();
        let mut findings = Vec::new();
        for concern in distinct(concerns.iter().flatten().copied()) {
            let events = measured
                .iter()
                .zip(&concerns)
                .filter(|(_, own)| **own == Some(concern));
            findings.extend(about(events.map(|(event, _)| event.column), concern));
        }
        findings
    }

    fn coverage_concern(
        &self,
        event: &Measured,
        runs: u64,
        kept_counters: bool,
    ) -> Option<Concern> {
        let tally = &event.tally;
        if matches!(tally.value(), Value::Counted(_) | Value::Incomplete(_))
            || tally.running >= tally.enabled
        {
            return None;
        }
        if !event.takes_turns() {
            return Some(self.cause_of_loss());
        }
        // Each CPU rotates its own counters side by side, but one task's time adds up.
        let copies = if matches!(self.settings.target, Target::Cpus(_)) {
            tally.sources.into()
        } else {
            1
        };
        if self
            .plan
            .cycle()
            .is_some_and(|cycle| tally.enabled / runs / copies < cycle * ENOUGH_CYCLES)
        {
            Some(Concern::TooShort)
        } else if event.share() < FAIR_SHARE * event.coverage {
            Some(if kept_counters {
                Concern::UnevenTurns
            } else {
                self.cause_of_loss()
            })
        } else if !tally.running.is_zero() && tally.unseen > tally.enabled / 100 {
            Some(Concern::PartsNeverRan)
        } else {
            None
        }
    }

    /// Trials showed that the groups fit, so if they ran less, something else had what they need.
    fn cause_of_loss(&self) -> Concern {
        let mut counters = self.plan.groups.iter().flat_map(|group| &group.counters);
        let needs_shared_register = counters.any(|counter| {
            counter.demand.register.is_some() && counter.part.pmu.siblings_share_registers()
        });
        if needs_shared_register && self.host.smt_on() {
            Concern::SiblingsRegisters
        } else {
            Concern::TakenAway
        }
    }

    /// Machine formats have no place for why a metric has no value, or for marking an estimate.
    fn metric_findings(&self, sheet: &Sheet) -> Vec<Finding> {
        let layout = &sheet.layout;
        let metric_only = layout.view.metric_only;
        let mut findings = Vec::new();
        let mut estimated = Vec::new();
        for (id, metric) in layout
            .metrics
            .iter_enumerated()
            .filter(|(_, metric)| metric.requested || metric_only)
        {
            let figures: Vec<Figure> = layout
                .rows
                .indices()
                .map(|row| sheet.figure(row, id))
                .collect();
            let is_estimate = figures
                .iter()
                .any(|figure| matches!(figure, Figure::Known { estimate: true, .. }));
            if is_estimate && (metric.staggered || metric_only) {
                estimated.push(metric.name.clone());
            }
            if figures.is_empty() || figures.iter().any(|figure| figure.value().is_some()) {
                continue;
            }
            let why = match figures[0] {
                Figure::Missing(Missing::Lacking) => {
                    NoValue::Lacking(metric.lacking.clone().unwrap_or_default())
                }
                Figure::Missing(Missing::Operand(column)) => self.missing_operand(column),
                Figure::Missing(Missing::Overflows) => NoValue::Overflows,
                Figure::Missing(Missing::DividesByZero) => NoValue::Undefined {
                    may_give_nan: metric.may_give_nan(),
                },
                Figure::Missing(Missing::Away) | Figure::Known { .. } => continue,
            };
            findings.push(Finding::MetricWithoutValue {
                metric: metric.name.clone(),
                why,
            });
        }
        if !estimated.is_empty() {
            findings.push(Finding::EstimatedMetrics { metrics: estimated });
        }
        findings
    }

    fn missing_operand(&self, column: LayoutColumnId) -> NoValue {
        let operand = self.layout.columns[column].name.clone();
        let column = &self.request.columns[self.columns[column.index()]];
        match (&column.unsupported, column.lacking.first()) {
            (None, Some(lacking)) => NoValue::Incomplete {
                operand,
                why: lacking.why.clone(),
            },
            (None | Some(Unsupported::NoCommand), _) => NoValue::NotCounted { operand },
            (Some(why), _) => NoValue::Unsupported {
                operand,
                why: why.clone(),
            },
        }
    }
}
