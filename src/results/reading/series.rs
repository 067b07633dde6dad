//! Estimates what one counter missed while it was multiplexed out, and how far off that may be.
//!
//! The count is scaled by a clock: cycles if they are an anchor, and otherwise time. If instructions
//! are an anchor, it is known what the same scaling gets wrong about them, and the count is corrected
//! in proportion. The error bar comes from how much the rate jitters from one turn to the next.
//! docs/multiplexing.md has the formulas.

use super::{Reading, Tally};
use crate::time::Nanos;

/// A glimpse is closed once it holds this much of a busy tick. A sliver has a noisy rate.
const SHORTEST_GLIMPSE: f64 = 0.9;
/// Draws the slope towards 0 where instructions have hardly varied, and so say little about it.
const RIDGE: f64 = 0.03;
/// Turns are even in time, so pauses make them uneven in work, and then drift matters too. This
/// times the idle share is the weight that distances from the mean get beside steps.
const DRIFT: f64 = 0.5;
/// A variance that rests on `m` steps is multiplied by `1 + FEW_STEPS / m`.
const FEW_STEPS: f64 = 24.0;
/// Even where all glimpses agree, one gap may hide a burst or a pause of this much of its usual count.
const HIDDEN: f64 = 0.4;
/// Half the width of a 95% interval, in the standard deviations that are worked out here. These are
/// below 1.96 because turns are evenly spaced, which errs less than the random sample that is assumed.
const PLAIN_WIDTH: f64 = 1.5;
const ANCHORED_WIDTH: f64 = 1.7;

/// This says how the plan expects a counter to take turns.
#[derive(Debug, Clone, Copy)]
pub struct Turns {
    /// How often the kernel rotates the groups.
    pub tick: Nanos,
    /// The time between two of the counter's turns.
    pub gap: Nanos,
}

/// Work is what the anchors counted over some time.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Work {
    pub instructions: u64,
    /// This is `None` if cycles are not an anchor.
    pub cycles: Option<u64>,
}

impl Work {
    pub fn since(self, earlier: Self) -> Self {
        Self {
            instructions: self.instructions.saturating_sub(earlier.instructions),
            cycles: self
                .cycles
                .map(|cycles| cycles.saturating_sub(earlier.cycles.unwrap_or(0))),
        }
    }
}

/// A glimpse is what an event, the clock and instructions came to over some of the event's turns.
#[derive(Debug, Clone, Copy, Default)]
struct Glimpse {
    count: f64,
    clock: f64,
    instructions: f64,
}

impl Glimpse {
    fn add(&mut self, other: Self) {
        self.count += other.count;
        self.clock += other.clock;
        self.instructions += other.instructions;
    }
}

/// These are weighted sums of how an event's rate and that of instructions differ from others.
#[derive(Debug, Clone, Copy, Default)]
struct Squares {
    event: f64,
    products: f64,
    instructions: f64,
}

impl Squares {
    /// Those of the difference in rates between two glimpses.
    fn between(a: Glimpse, b: Glimpse) -> Self {
        let weight = a.clock * b.clock / (a.clock + b.clock);
        let event = a.count / a.clock - b.count / b.clock;
        let instructions = a.instructions / a.clock - b.instructions / b.clock;
        Self {
            event: weight * event * event,
            products: weight * event * instructions,
            instructions: weight * instructions * instructions,
        }
    }

    fn add(&mut self, other: Self, weight: f64) {
        self.event += weight * other.event;
        self.products += weight * other.products;
        self.instructions += weight * other.instructions;
    }
}

/// A regression sums up how the rates of an event and of instructions vary from glimpse to glimpse.
#[derive(Debug, Clone, Copy, Default)]
struct Regression {
    /// All the glimpses so far, and the reads that will make the next.
    closed: Glimpse,
    pending: Glimpse,
    last: Option<Glimpse>,
    steps: u32,
    /// From each glimpse to the next. This is blind to slow drift, which even turns follow well.
    of_steps: Squares,
    /// From each glimpse to the mean of them all.
    about_mean: Squares,
}

/// A whole is what the clock and instructions came to over the run, in all groups together.
#[derive(Clone, Copy)]
struct Whole {
    clock: f64,
    /// With none, the estimate is plain scaling.
    instructions: f64,
    ticks: f64,
    /// The share of the time for which the clock stood still.
    idle: f64,
}

/// An estimate is a count over the whole run, with the variance of its error.
struct Estimate {
    count: f64,
    variance: f64,
}

impl Regression {
    /// `busy_tick` is how far the clock advances in a tick without a pause.
    fn add(&mut self, read: Glimpse, busy_tick: f64) {
        self.pending.add(read);
        if self.pending.clock == 0.0 || self.pending.clock < SHORTEST_GLIMPSE * busy_tick {
            return;
        }
        let next = std::mem::take(&mut self.pending);
        if let Some(last) = self.last.replace(next) {
            self.of_steps.add(Squares::between(next, last), 1.0);
            // This is Welford's update: each glimpse is held against the mean of those before it.
            self.about_mean
                .add(Squares::between(next, self.closed), 1.0);
            self.steps = self.steps.saturating_add(1);
        }
        self.closed.add(next);
    }

    /// Extends the count to the whole run. That takes two glimpses.
    fn estimate(&self, whole: Whole) -> Option<Estimate> {
        if self.steps == 0 {
            return None;
        }
        let mut seen = self.closed;
        seen.add(self.pending);
        let mut squares = Squares::default();
        squares.add(self.of_steps, 1.0 - DRIFT * whole.idle);
        squares.add(self.about_mean, DRIFT * whole.idle);

        let clock = whole.clock.max(seen.clock);
        let factor = clock / seen.clock;
        let mut count = seen.count * factor;
        let mut residual = squares.event;
        let mut leverage = clock * (factor - 1.0);
        let mut uncorrected = 0.0;
        if whole.instructions > 0.0 {
            let ridge = RIDGE * whole.instructions.powi(2) / (clock * whole.ticks);
            let spread = squares.instructions + ridge;
            let slope = squares.products / spread;
            let missed = whole.instructions - seen.instructions * factor;
            count += slope * missed;
            residual += slope * (slope * squares.instructions - 2.0 * squares.products);
            leverage += missed * missed / spread;
            // The ridge holds back some of the correction, and all of it if the event's turns were
            // alike. The event may have followed the instructions there too, so that stays in doubt.
            uncorrected = ridge / spread * missed * count / whole.instructions;
        }
        let steps = f64::from(self.steps);
        Some(Estimate {
            count: count.max(seen.count),
            variance: residual.max(0.0) / steps * leverage * (1.0 + FEW_STEPS / steps)
                + uncorrected * uncorrected / 2.0,
        })
    }
}

/// A series takes in one counter's reads, in constant space and time however long the run.
#[derive(Debug, Clone, Copy)]
pub struct RateSeries {
    turns: Turns,
    total: Reading,
    /// The time since the last window in which the counter ran, and the most that this has been.
    absence: Nanos,
    longest_absence: Nanos,
    /// The most cycles in a nanosecond so far, which is taken for the rate of a busy CPU.
    peak_frequency: f64,
    /// Both are kept, since only the end shows whether the anchors can be relied on.
    plain: Regression,
    anchored: Regression,
}

impl RateSeries {
    pub fn new(turns: Turns) -> Self {
        Self {
            turns,
            total: Reading::ZERO,
            absence: Nanos::ZERO,
            longest_absence: Nanos::ZERO,
            peak_frequency: 0.0,
            plain: Regression::default(),
            anchored: Regression::default(),
        }
    }

    /// The plan no longer holds, and the counter may now be off for this long at a time.
    pub fn expect_gaps_of(&mut self, gap: Nanos) {
        self.turns.gap = self.turns.gap.max(gap);
    }

    /// Adds the change between two reads, with what the anchors in the same group counted in it.
    pub fn add(&mut self, window: Reading, work: Option<Work>) {
        self.total = self.total.plus(window);
        if window.running.is_zero() {
            self.absence += window.enabled;
            self.longest_absence = self.longest_absence.max(self.absence);
        } else {
            self.absence = Nanos::ZERO;
        }

        let tick = self.turns.tick.as_f64();
        let mut read = Glimpse {
            count: window.count as f64,
            clock: window.running.as_f64(),
            instructions: 0.0,
        };
        self.plain.add(read, tick);
        let Some(work) = work else {
            return;
        };
        read.instructions = work.instructions as f64;
        let Some(cycles) = work.cycles else {
            self.anchored.add(read, tick);
            return;
        };
        read.clock = cycles as f64;
        let frequency = read.clock / window.running.max(self.turns.tick / 2).as_f64();
        self.peak_frequency = self.peak_frequency.max(frequency);
        self.anchored.add(read, self.peak_frequency * tick);
    }

    /// Sums up all that was added, and starts afresh. `work` is what the anchors of all the groups
    /// counted in that time, if they counted all of it.
    pub fn take(&mut self, work: Option<Work>) -> Tally {
        let fresh = Self {
            peak_frequency: self.peak_frequency,
            ..Self::new(self.turns)
        };
        let series = std::mem::replace(self, fresh);
        let tally = Tally::from(series.total);
        if tally.running >= tally.enabled {
            return tally;
        }
        if work.is_some()
            && let Some(estimate) = series.anchored.estimate(series.whole(work))
        {
            return Tally {
                scaled: (estimate.count.round() as u64).max(tally.raw),
                variance: series.variance(&estimate, ANCHORED_WIDTH),
                glimpses: Some(series.anchored.steps.saturating_add(1)),
                ..tally
            };
        }
        match series.plain.estimate(series.whole(None)) {
            Some(estimate) => Tally {
                variance: series.variance(&estimate, PLAIN_WIDTH),
                glimpses: Some(series.plain.steps.saturating_add(1)),
                ..tally
            },
            None => tally,
        }
    }

    fn whole(&self, work: Option<Work>) -> Whole {
        let time = self.total.enabled.as_f64();
        let work = work.unwrap_or_default();
        let mut whole = Whole {
            clock: time,
            instructions: work.instructions as f64,
            ticks: time / self.turns.tick.as_f64(),
            idle: 0.0,
        };
        if let Some(cycles) = work.cycles {
            whole.clock = cycles as f64;
            whole.idle = (1.0 - whole.clock / (self.peak_frequency * time)).max(0.0);
        }
        whole
    }

    /// The variance for a tally, whose error bar is two standard deviations.
    fn variance(&self, estimate: &Estimate, width: f64) -> f64 {
        let time_off = self.total.enabled - self.total.running;
        let gap = self.turns.gap.max(self.longest_absence).min(time_off);
        let hidden = HIDDEN * estimate.count * gap.as_f64() / self.total.enabled.as_f64();
        (estimate.variance + hidden * hidden) * (width / 2.0).powi(2)
    }
}
