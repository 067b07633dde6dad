//! The questions that the planner may ask of a real machine.

use crate::events::Part;

/// What became of a trial group.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Runs,
    /// It would fit on an idle PMU, but something else has the counters now.
    CrowdedOut,
    /// It would not fit even on an idle PMU.
    Refused,
}

/// On which of the target's CPUs a trial is run.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Reach {
    /// The one that has had the fewest counters free in the trials so far.
    TightestCpu,
    /// A sample of them all, which takes longer.
    AllCpus,
}

/// Tries groups of one PMU's events on the machine. Each group is given leader first.
pub trait Trials {
    /// How many of the events the kernel lets into one group, which it judges by an idle PMU.
    fn admitted(&self, parts: &[&Part]) -> usize;

    /// Whether the group gets on the counters right now, beside whatever else is counting.
    fn run(&self, parts: &[&Part], reach: Reach) -> Verdict;
}
