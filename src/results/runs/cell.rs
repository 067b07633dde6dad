//! One event in one row over a series of repeats, in some of which it may have been missed.

use crate::results::reading::{Tally, Value};
use crate::results::statistics::Sample;
use crate::results::{Clock, Layout};
use crate::time::Nanos;

/// This says how much of a cell's count one run saw. They are in order, from the least.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Seen {
    #[default]
    Nothing,
    Part,
    All,
}

impl Seen {
    fn of(tally: &Tally, clock: &Clock, layout: &Layout) -> Self {
        let was_never_on = clock.counting.is_zero() && tally.enabled.is_zero();
        // A thread or a region that has no counters in some run did not exist then, and so did nothing.
        let may_be_absent = layout.aggregation.is_by_task() || layout.has_regions();
        let had_no_counters = tally.sources == 0 && !may_be_absent;
        if was_never_on || had_no_counters {
            return Self::Nothing;
        }
        match tally.value() {
            Value::Counted(_) | Value::Estimated { .. } => Self::All,
            Value::Incomplete(_) => Self::Part,
            Value::NotCounted | Value::NotSupported => Self::Nothing,
        }
    }
}

/// This keeps the runs that saw the most of one cell. Its mean and its noise are both theirs.
#[derive(Debug, Clone, Default)]
pub(super) struct CellRuns {
    seen: Seen,
    /// The sum of the tallies of the runs that are kept.
    sum: Tally,
    /// The counts of the same runs.
    counts: Sample,
    /// How many runs saw less than those, or nothing.
    missed: u64,
    /// The most counters that it had in any run.
    sources: u32,
}

impl CellRuns {
    /// A cell of a row that did not exist in the first `runs` runs.
    pub fn of_zeros(runs: u64) -> Self {
        if runs == 0 {
            return Self::default();
        }
        Self {
            seen: Seen::All,
            counts: Sample::of_zeros(runs),
            ..Self::default()
        }
    }

    pub fn add(&mut self, tally: &Tally, clock: &Clock, layout: &Layout) {
        self.sources = self.sources.max(tally.sources);
        let seen = Seen::of(tally, clock, layout);
        if seen == Seen::Nothing || seen < self.seen {
            self.missed += 1;
            return;
        }
        if seen > self.seen {
            self.seen = seen;
            self.missed += self.counts.count();
            self.sum = Tally::default();
            self.counts = Sample::default();
        }
        self.sum.repeat(tally);
        self.counts.add(tally.value().count().unwrap_or(0) as f64);
    }

    /// Adds a count that is taken from the clock, and so has no tally.
    pub fn add_time(&mut self, count: Option<u64>) {
        if let Some(count) = count {
            self.counts.add(count as f64);
        }
    }

    pub fn noise(&self) -> Option<f64> {
        self.counts.noise()
    }

    /// The sum of all the runs, if some were missed and there are others to take them to be like.
    pub fn estimate(&self) -> Option<Tally> {
        let kept = self.counts.count();
        if self.missed == 0 || kept == 0 {
            return None;
        }
        let unseen = (self.sum.enabled / kept * self.missed).max(Nanos(1));
        let mut estimate = self.sum;
        estimate.extend(&Tally {
            enabled: unseen,
            unseen,
            glimpses: Some(0),
            sources: self.sources,
            ..Tally::default()
        });
        Some(estimate)
    }
}
