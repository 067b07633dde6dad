//! What a run's counts cover, and why they end where they do.
//!
//! Whatever prints, averages, saves, merges or judges a run asks its [`Cover`] whether it is whole.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

/// An end is the reason why counting stopped.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum End {
    /// The command exited or, without one, all the attached tasks ended.
    TargetEnded,
    /// The command died of a signal that pmuctl had neither sent nor had itself.
    Killed,
    TimedOut,
    /// As many intervals had passed as were asked for.
    IntervalsDone,
    /// The caller stopped it, by its own choice or on an order.
    Stopped,
    /// A signal asked the process to stop.
    Interrupted,
    /// An interval could not be written.
    OutputFailed,
}

impl End {
    /// Its name in every format that programs read.
    #[cfg(feature = "cli")]
    pub fn name(self) -> &'static str {
        match self {
            Self::TargetEnded => "target_ended",
            Self::Killed => "killed",
            Self::TimedOut => "timed_out",
            Self::IntervalsDone => "intervals_done",
            Self::Stopped => "stopped",
            Self::Interrupted => "interrupted",
            Self::OutputFailed => "output_failed",
        }
    }
}

/// A gap is a part of a run that all of its counts leave out. What only some counters missed is in
/// their tallies.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Gap {
    /// The run was cut short: its command had not finished or, without one, its time was not up.
    Rest,
    /// Some passes of an exact count were never made, or were thrown away.
    Passes,
    /// The attached tasks ended before the time for which they were to be counted was up.
    TargetGone,
    /// Counting started late, or was off for a while, as it had been asked to.
    Pauses,
    /// The tasks that the target started were left out, as had been asked.
    Children,
}

impl Gap {
    /// Its name in every format that programs read.
    #[cfg(feature = "cli")]
    pub fn name(self) -> &'static str {
        match self {
            Self::Rest => "rest",
            Self::Passes => "passes",
            Self::TargetGone => "target_gone",
            Self::Pauses => "pauses",
            Self::Children => "children",
        }
    }
}

/// A cover says how much of a run its counts are of, and why it ended.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cover {
    pub end: End,
    /// The command's status as a shell gives it, if there was a command.
    pub exit_status: Option<u8>,
    /// A whole run has none, even if its command failed.
    pub gaps: BTreeSet<Gap>,
    /// Whether the command had descendants that it did not wait for. They are in the counts, but
    /// not in its CPU times.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub left_orphans: bool,
}

impl Cover {
    /// What cut the run short, if anything did.
    pub fn cut_short_by(&self) -> Option<End> {
        self.gaps.contains(&Gap::Rest).then_some(self.end)
    }

    /// The gap that makes this run unlike others that were asked for in the same way, if it has one.
    pub fn mishap(&self) -> Option<Gap> {
        let mut gaps = self.gaps.iter().copied();
        gaps.find(|gap| matches!(gap, Gap::Rest | Gap::Passes | Gap::TargetGone))
    }

    /// Whether the command's CPU times are of the same work as the counts. The kernel gives them
    /// only once the command has ended, for all of its life and the children that it waited for.
    #[cfg(feature = "cli")]
    pub fn matches_cpu_times(&self) -> bool {
        let mut gaps = self.gaps.iter();
        !self.left_orphans
            && !gaps.any(|gap| matches!(gap, Gap::Rest | Gap::Pauses | Gap::Children))
    }
}

#[cfg(all(test, feature = "cli"))]
mod tests {
    use super::*;

    #[test]
    fn an_end_has_one_name_in_saved_runs_and_in_the_other_formats() {
        for end in [
            End::TargetEnded,
            End::Killed,
            End::TimedOut,
            End::IntervalsDone,
            End::Stopped,
            End::Interrupted,
            End::OutputFailed,
        ] {
            assert_eq!(serde_json::to_value(end).unwrap(), end.name());
        }
    }

    #[test]
    fn a_gap_has_one_name_in_saved_runs_and_in_the_other_formats() {
        for gap in [
            Gap::Rest,
            Gap::Passes,
            Gap::TargetGone,
            Gap::Pauses,
            Gap::Children,
        ] {
            assert_eq!(serde_json::to_value(gap).unwrap(), gap.name());
        }
    }
}
