//! Estimates what one counter missed while it was multiplexed out, and how far off that may be.
//!
//! The counter is read now and then. Reads are pooled into glimpses, each with a rate and a place
//! along the time spent off the counters:
//!
//! ```text
//! rate       o-------o
//!           /         \
//!      o---o           o---     flat before the first glimpse and after the last
//!      0 ---- time off the counters ---->
//! ```
//!
//! The area under that line is added to the count. Places depend on times alone, so the estimate is
//! linear in the counts. docs/multiplexing.md gives the reasoning.

use super::{Reading, Tally};
use crate::time::Nanos;

/// A sliver of running time has a noisy rate, so it is pooled with what follows.
const SHORTEST_GLIMPSE: u64 = 2_000_000;
/// How many windows the rotation's phase is averaged over.
const PHASE_MEMORY: u32 = 8;
/// The variance of a point that is equally likely anywhere in a length of 1.
const UNIFORM: f64 = 1.0 / 12.0;
/// A step within a glimpse shows as two smaller ones, whose squares average 2/3 of its own.
const SPLIT_STEP: f64 = 1.5;

/// This is how the plan expects a counter to take turns. Its times are in nanoseconds.
#[derive(Debug, Clone, Copy, Default)]
pub struct Turns {
    /// Time off the counters for each unit of time on them.
    off_per_on: f64,
    /// The time between two turns.
    gap: u64,
}

impl Turns {
    pub fn new(coverage: f64, gap: Nanos) -> Self {
        Self {
            off_per_on: if coverage > 0.0 {
                1.0 / coverage - 1.0
            } else {
                0.0
            },
            gap: gap.0,
        }
    }
}

/// A series sums up one counter's reads, in constant space and time however long the run.
#[derive(Debug, Clone, Copy, Default)]
pub struct Series {
    turns: Turns,
    total: Reading,
    windows: u32,
    /// How far the time off has lately been ahead of what the turns predict.
    phase: f64,
    /// The time since the last window in which the counter ran, and the most that this has been.
    absence: u64,
    longest_absence: u64,
    pending: Pending,
    last: Option<Glimpse>,
    glimpses: u32,
    peak_rate: f64,
    /// The area up to the last glimpse, and its variance.
    filled: f64,
    variance: f64,
}

/// These are the windows that will make the next glimpse.
#[derive(Debug, Clone, Copy, Default)]
struct Pending {
    count: u64,
    running: u64,
    /// Their places, weighted by running time.
    moment: f64,
}

/// A glimpse is a rate that was seen, at a place along the time spent off the counters.
#[derive(Debug, Clone, Copy)]
struct Glimpse {
    rate: f64,
    place: f64,
}

impl Series {
    pub fn new(turns: Turns) -> Self {
        Self {
            turns,
            ..Self::default()
        }
    }

    /// The plan no longer holds, and the counter may now be off for this long at a time.
    pub fn expect_gaps_of(&mut self, gap: Nanos) {
        self.turns.gap = self.turns.gap.max(gap.0);
    }

    fn time_off(&self) -> f64 {
        (self.total.enabled - self.total.running).as_f64()
    }

    /// Adds the change between two reads.
    pub fn add(&mut self, window: Reading) {
        let place = self.locate(window);
        self.total = self.total.plus(window);
        self.absence = if window.running.0 == 0 {
            self.absence.saturating_add(window.enabled.0)
        } else {
            0
        };
        self.longest_absence = self.longest_absence.max(self.absence);
        self.pending.count = self.pending.count.saturating_add(window.count);
        self.pending.running = self.pending.running.saturating_add(window.running.0);
        self.pending.moment += place * window.running.0 as f64;
        if self.pending.running >= SHORTEST_GLIMPSE {
            self.close_glimpse();
        }
    }

    /// The kernel does not say when in a window the counter ran. The middle is right on average, but
    /// jitters as the reads drift through the rotation. So the place follows the planned turns, in
    /// step with the recent middles, and leaves them only to stay within the window.
    fn locate(&mut self, window: Reading) -> f64 {
        let start = self.time_off();
        if window.enabled.0 == 0 {
            return start;
        }
        let end = start + (window.enabled - window.running).as_f64();
        let planned =
            self.turns.off_per_on * (self.total.running.0 as f64 + window.running.0 as f64 / 2.0);
        self.windows = (self.windows + 1).min(PHASE_MEMORY);
        self.phase += ((start + end) / 2.0 - planned - self.phase) / f64::from(self.windows);
        (planned + self.phase).clamp(start, end)
    }

    fn close_glimpse(&mut self) {
        let Pending {
            count,
            running,
            moment,
        } = std::mem::take(&mut self.pending);
        let next = Glimpse {
            rate: count as f64 / running as f64,
            place: moment / running as f64,
        };
        let last = self.last.unwrap_or(Glimpse { place: 0.0, ..next });
        let between = next.place - last.place;
        self.filled += between * (last.rate + next.rate) / 2.0;
        // If the rate changed in one step, that step is equally likely anywhere in the gap.
        let doubt = (next.rate - last.rate) * between.max(self.turns.gap as f64);
        self.variance += SPLIT_STEP * UNIFORM * doubt * doubt;
        self.peak_rate = self.peak_rate.max(next.rate);
        self.last = Some(next);
        self.glimpses = self.glimpses.saturating_add(1);
    }

    /// Sums up all that was added, and starts afresh.
    pub fn take(&mut self) -> Tally {
        let mut series = std::mem::replace(self, Self::new(self.turns));
        let tally = Tally::from(series.total);
        if series.pending.running >= SHORTEST_GLIMPSE / 4 {
            series.close_glimpse();
        }
        let Some(last) = series
            .last
            .filter(|_| series.glimpses > 1 && tally.running < tally.enabled)
        else {
            return tally;
        };
        let missed = series.filled + (series.time_off() - last.place) * last.rate;
        // Even where every glimpse agrees, one gap may hide a burst or a pause of any length.
        let gap = (series.turns.gap.max(series.longest_absence) as f64).min(series.time_off());
        let hidden = UNIFORM * (series.peak_rate * gap).powi(2);
        Tally {
            scaled: tally.raw.saturating_add(missed.round() as u64),
            variance: series.variance + hidden,
            ..tally
        }
    }
}
