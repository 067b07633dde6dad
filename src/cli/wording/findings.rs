//! The words for what was found before, during and after a run.

use std::fmt::{self, Display};

use super::causes;
use crate::events::{Need, Unsupported};
use crate::measure::counters::Trouble;
use crate::measure::{Concern, Finding, NoValue, Program};
use crate::results::{Note, Target};
use crate::text::listing;

const DETACHING_PROGRAM: &str =
    "a program that is setuid, setgid or unreadable, or has file capabilities";
const AFTER_DETACH: &str = "the counts are incomplete (-a counts whole CPUs)";

/// Words each finding of `program`, as a hint for people or a warning that scripts get too.
pub fn notes<'a>(program: &Program, findings: impl IntoIterator<Item = &'a Finding>) -> Vec<Note> {
    let mut notes = Vec::new();
    for finding in findings {
        let text = sentence(program, finding);
        notes.push(if is_warning(program, finding) {
            Note::Warning(text)
        } else {
            Note::Hint(text)
        });
    }
    notes
}

/// Whether a number may be wrong, or is missing, in a way that its row does not show.
fn is_warning(program: &Program, finding: &Finding) -> bool {
    let is_on_cpus = matches!(program.settings.target, Target::Cpus(_));
    match finding {
        // A script's author should learn that root would have got a count.
        Finding::Unsupported { why, .. } => matches!(why, Unsupported::Forbidden(_)),
        // A task then gets nothing, where groups on whole CPUs still take turns with the rival's.
        Finding::Shortage(shortage) => shortage.capacity.general == 0 && !is_on_cpus,
        // Without rows there is no `:u` to show it.
        Finding::UserModeOnly => program.layout.view.metric_only,
        Finding::GuestsExcluded => is_on_cpus,
        Finding::About { concern, .. } => *concern != Concern::IgnoresLevels,
        Finding::Function(finding) => super::functions::is_warning(finding),
        Finding::Task(finding) => super::tasks::is_warning(finding),
        // One total holds all that the target did, but later intervals and repeats have no target.
        Finding::Trouble(
            Trouble::TargetEnded | Trouble::OneTargetEnded | Trouble::CgroupRemoved { .. },
        ) => program.layout.view.intervals || program.layout.view.repeats,
        Finding::Deprecated { .. } | Finding::NeverRanOn { .. } => false,
        _ => true,
    }
}

pub fn sentence(program: &Program, finding: &Finding) -> String {
    let host = &program.host;
    match finding {
        Finding::Unsupported { events, why } => {
            format!(
                "cannot count {}: {}",
                listing(events),
                causes::unsupported(host, why)
            )
        }
        Finding::OnSomeCores { event, pmus, why } => {
            format!(
                "{event} is counted only on {}: {}",
                listing(pmus),
                causes::unsupported(host, why).cause
            )
        }
        Finding::Function(finding) => super::functions::sentence(finding),
        Finding::Region(finding) => super::regions::sentence(finding),
        Finding::Oversized {
            events,
            pmu,
            free,
            split,
        } => oversized(events, pmu, *free, split),
        Finding::Shortage(shortage) => causes::shortage(host, shortage).to_string(),
        Finding::UserModeOnly => match causes::paranoid(host.procfs.privileges(), Need::KernelMode)
        {
            Some(why) => format!("counting user mode only (:u): {why}"),
            None => "counting user mode only (:u), since this user may not count in the kernel"
                .to_owned(),
        },
        Finding::GuestsExcluded => {
            "the kernel counts hardware events here only with virtual machines left out (:H)"
                .to_owned()
        }
        Finding::Caveat { event, caveat } => format!("{event}: {}", super::events::caveat(caveat)),
        Finding::Deprecated {
            event,
            successor: None,
        } => format!("{event} is deprecated"),
        Finding::Deprecated {
            event,
            successor: Some(successor),
        } => {
            format!("{event} is deprecated; its name is now {successor}")
        }
        Finding::About { events, concern } => concern_about(&listing(events), *concern),
        Finding::ShortIntervals { interval, cycle } => format!(
            "the events take {} ms to have a turn each, so estimates for {} ms intervals are rough; \
             use a longer -I or fewer events",
            cycle.as_millis(),
            interval.as_millis()
        ),
        Finding::NeverRanOn { pmus } => {
            format!(
                "the target never ran on {}, so nothing was counted there",
                listing(pmus)
            )
        }
        Finding::MetricWithoutValue { metric, why } => {
            format!("{metric} has no value: {}", no_value(program, why))
        }
        Finding::EstimatedMetrics { metrics } => format!(
            "{}: an estimate, since the operands were not all counted all the time in one run",
            listing(metrics)
        ),
        // Every name is given, since CSV has no other place for the mark.
        Finding::AssumedLatencies { metrics } => format!(
            "{}: worked out with a typical latency from the CPU's table, which this run does not \
             measure; `pmuctl describe METRIC` gives the figure",
            metrics.join(", ")
        ),
        Finding::Task(finding) => super::tasks::sentence(&program.settings, finding),
        Finding::Trouble(trouble) => Troubled(*trouble).to_string(),
        Finding::DetachedDescendant => format!(
            "the counters saw little of the command's CPU time, probably because the kernel \
             detached them from {DETACHING_PROGRAM}; {AFTER_DETACH}"
        ),
        Finding::PassesDisagree {
            event,
            lowest,
            highest,
        } => format!(
            "the passes disagree: {event} ranged from {lowest} to {highest} ({:.1}%), so counts from \
             different passes do not describe the same work",
            100.0 * (highest - lowest) as f64 / *highest as f64
        ),
    }
}

fn oversized(events: &[String], pmu: &str, free: u32, split: &[Vec<String>]) -> String {
    let braced = |events: &[String]| format!("{{{}}}", events.join(","));
    let remedy = if split.len() == 1 {
        "pin fewer events, or free a counter".to_owned()
    } else {
        let groups: Vec<String> = split.iter().map(|group| braced(group)).collect();
        format!(
            "split it as '{}', or add :W to let pmuctl split it",
            groups.join(",")
        )
    };
    format!(
        "the group {} can never run on the {free} free counters of {pmu}; {remedy}",
        braced(events)
    )
}

fn concern_about(names: &str, concern: Concern) -> String {
    const USE_EXACT: &str = "--exact counts every event all the time";
    match concern {
        Concern::Misplaced => format!(
            "{names}: the vendor allows only the first counters, and beside other groups the kernel \
             may use others; --exact avoids that"
        ),
        Concern::NotPerTask => format!(
            "{names}: uncore events are not per process; they count all that runs on the CPUs that share them"
        ),
        Concern::WiderThanCpus => {
            format!(
                "{names}: uncore events count for all the CPUs that share them, and not only those chosen"
            )
        }
        Concern::WholeCore => format!(
            "{names}: counts for both threads of a core, so it includes the sibling's work, and a \
             sum over CPUs doubles it"
        ),
        Concern::AlwaysZero => {
            format!("{names}: happens only in the kernel, so it always reads 0 in user mode")
        }
        Concern::IgnoresPauses => {
            format!("{names}: covers all of the command's run, even while counting was off")
        }
        Concern::CoarseInIntervals => format!(
            "{names}: moves in steps of 10 ms, and a child's time appears only in the interval in \
             which it is reaped"
        ),
        Concern::IgnoresLevels => format!("{names} counts user and kernel time alike"),
        Concern::TooShort => {
            format!("the run was too short for good estimates of {names}; {USE_EXACT}")
        }
        Concern::TakenAway => format!(
            "counters were taken away during the run, probably by another program: {names} ran less \
             than planned; stop it, or count fewer events"
        ),
        Concern::SiblingsRegisters => format!(
            "{names} ran less than planned, since the two threads of a core share their offcore and \
             latency registers; count fewer such events at once"
        ),
        Concern::UnevenTurns => format!(
            "{names} had fewer turns than planned, as happens when processes are short-lived, so the \
             estimates may be biased; {USE_EXACT}"
        ),
        Concern::PartsNeverRan => {
            format!(
                "on some CPUs, threads or intervals {names} never ran; those parts are estimated from the rest"
            )
        }
        Concern::UnconfirmedZero => format!(
            "{names} read 0, but nothing confirms that this core implements the code, and one that \
             it lacks reads 0 too"
        ),
    }
}

pub fn no_value(program: &Program, why: &NoValue) -> String {
    let cause = |why| causes::unsupported(&program.host, why).cause;
    match why {
        NoValue::Lacking(what) => what.clone(),
        NoValue::Unsupported {
            operand,
            why: why @ Unsupported::Forbidden(_),
        } => {
            format!("{operand} is forbidden: {}", cause(why))
        }
        NoValue::Unsupported { operand, why } => {
            format!("{operand} is not supported: {}", cause(why))
        }
        NoValue::Incomplete { operand, why } => format!("{operand} is incomplete: {}", cause(why)),
        NoValue::NotCounted { operand } => format!("{operand} is not counted"),
        NoValue::Overflows => "it overflows".to_owned(),
        NoValue::Undefined { may_give_nan } => {
            crate::cli::output::why_undefined(*may_give_nan).to_owned()
        }
    }
}

/// The words for a trouble, which can be written from the read loop without allocating.
pub struct Troubled(pub Trouble);

impl Display for Troubled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Trouble::Offline { cpu } => write!(
                f,
                "CPU {cpu} went offline, which stops its counters for good; counts that include it are incomplete"
            ),
            Trouble::Online { cpu } => write!(
                f,
                "CPU {cpu} came online and is not counted, so sums over CPUs are incomplete; start \
                 again to count it"
            ),
            Trouble::Detached { program } => write!(
                f,
                "the kernel detached the counters from `{program}`, as it does from \
                 {DETACHING_PROGRAM}; {AFTER_DETACH}"
            ),
            Trouble::CgroupRemoved { name } => write!(
                f,
                "the cgroup `{name}` was removed, so there was nothing to count in it after that"
            ),
            Trouble::CgroupRemade { name } => write!(
                f,
                "the cgroup `{name}` was removed and made anew, and its counters stay with the old \
                 one, so its counts are incomplete; count its parent, or start again"
            ),
            Trouble::TargetEnded => f.write_str(
                "the target ended before the command did, so the elapsed time is longer than its life",
            ),
            Trouble::OneTargetEnded => f.write_str(
                "one of the attached tasks ended before the others, and counts 0 from then on",
            ),
            Trouble::OrderForOneEvent { event } => write!(
                f,
                "--control cannot turn `{event}` on or off without the other events, so it is not \
                 counted; count it by itself, or give the order without a name"
            ),
            Trouble::Evicted => {
                f.write_str("a pinned group lost its counters to another user of the PMU; its counts are incomplete")
            }
            Trouble::Split => f.write_str(
                "some groups were kept off the counters, so their events went on in smaller groups; \
                 the time before that is estimated",
            ),
            Trouble::Unreadable(errno) => {
                write!(f, "a group could not be read (errno {}), so some counts are incomplete", errno.raw_os_error())
            }
        }
    }
}
