//! What a user should know about a plan or a result, as facts. The command puts them into words.

mod after;
mod before;
mod tasks;

pub(super) use before::{unbound_metrics, unsupported};
pub use tasks::TaskFinding;

use super::counters::Trouble;
use crate::events::{Caveat, Column, Part, Unsupported};
use crate::plan::Shortage;
use crate::time::Nanos;

/// Something that bears on what the counts are worth. Events and metrics are given by name.
#[derive(Debug, Clone, PartialEq)]
pub enum Finding {
    /// These events cannot be counted.
    Unsupported {
        events: Vec<String>,
        why: Unsupported,
    },
    /// An event is counted on only these PMUs of a hybrid CPU.
    OnSomeCores {
        event: String,
        pmus: Vec<String>,
        why: Unsupported,
    },
    /// The user's group can never be on the counters. `split` has the same events in groups that could.
    Oversized {
        events: Vec<String>,
        pmu: String,
        free: u32,
        split: Vec<Vec<String>>,
    },
    Shortage(Shortage),
    /// Events were limited to user mode, for want of privilege.
    UserModeOnly,
    /// The kernel counts hardware events only with virtual machines left out.
    GuestsExcluded,
    Caveat {
        event: String,
        caveat: Caveat,
    },
    Deprecated {
        event: String,
        successor: Option<&'static str>,
    },
    /// The same concern about each of these events.
    About {
        events: Vec<String>,
        concern: Concern,
    },
    /// An interval is too short for every group to have several turns in it.
    ShortIntervals {
        interval: Nanos,
        cycle: Nanos,
    },
    /// The target never ran on the CPUs of these PMUs.
    NeverRanOn {
        pmus: Vec<String>,
    },
    MetricWithoutValue {
        metric: String,
        why: NoValue,
    },
    /// These metrics are estimates, in an output that has no place to mark them.
    EstimatedMetrics {
        metrics: Vec<String>,
    },
    /// These metrics take a latency from the CPU's table, in place of measuring it.
    AssumedLatencies {
        metrics: Vec<String>,
    },
    Trouble(Trouble),
    #[cfg(feature = "cli")]
    Region(super::RegionFinding),
    #[cfg(feature = "cli")]
    Function(super::functions::FunctionFinding),
    Task(TaskFinding),
    /// The command used far more CPU time than its counters saw.
    DetachedDescendant,
    /// The event that every pass of an exact count shares came out differently between them.
    PassesDisagree {
        event: &'static str,
        lowest: u64,
        highest: u64,
    },
}

/// Why an event's count may not be what it seems.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Concern {
    /// The kernel may put it on a counter that cannot count it.
    Misplaced,
    /// It is an uncore event, and the target is a task.
    NotPerTask,
    /// It is an uncore event, and the target is only some of the CPUs that share it.
    WiderThanCpus,
    /// It counts for both threads of a core.
    WholeCore,
    /// It happens only in the kernel, which is left out.
    AlwaysZero,
    /// It is a CPU time, which goes on while counting is paused.
    IgnoresPauses,
    /// It is a CPU time, which is known only roughly while the command runs.
    CoarseInIntervals,
    /// It is a clock, which does not heed the privilege levels asked for.
    IgnoresLevels,
    /// The run had too few rotations for a good estimate.
    TooShort,
    /// It ran less than planned, and no other event ran more.
    TakenAway,
    /// The same, where the core's other thread can hold the registers that it needs.
    SiblingsRegisters,
    /// It ran less than planned, and others ran more.
    UnevenTurns,
    /// It never ran on some of the CPUs, threads or intervals that it is summed over.
    PartsNeverRan,
    /// It read 0, on a PMU where a code that the core lacks reads 0 too.
    UnconfirmedZero,
}

/// Why a metric has no value.
#[derive(Debug, Clone, PartialEq)]
pub enum NoValue {
    /// The machine lacks something that its formula names; this says what.
    Lacking(String),
    Unsupported {
        operand: String,
        why: Unsupported,
    },
    /// An operand could not be counted on one kind of core, where the target ran.
    Incomplete {
        operand: String,
        why: Unsupported,
    },
    NotCounted {
        operand: String,
    },
    /// Its value is too large for a number.
    Overflows,
    /// Its operands all have values, and its formula has none.
    Undefined {
        may_give_nan: bool,
    },
}

/// Each item once, in order of first sight.
fn distinct<T: PartialEq>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut kept = Vec::new();
    for item in items {
        if !kept.contains(&item) {
            kept.push(item);
        }
    }
    kept
}

fn has_part(column: &Column, test: impl Fn(&Part) -> bool) -> bool {
    column.event.parts.iter().any(test)
}

/// One finding that names all of `columns`, if there are any.
fn about<'a>(columns: impl IntoIterator<Item = &'a Column>, concern: Concern) -> Option<Finding> {
    let events = distinct(columns.into_iter().map(|column| column.event.name.clone()));
    if events.is_empty() {
        None
    } else {
        Some(Finding::About { events, concern })
    }
}
