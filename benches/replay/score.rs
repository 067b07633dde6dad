//! Counts a run as a multiplexed counter would see it, and holds the estimate against the truth.

use crate::results::reading::{RateSeries, Reading, Turns, Value, Work};
use crate::time::Nanos;
use crate::trace::{CYCLES, INSTRUCTIONS};

const TICK: Nanos = Nanos::from_millis(4);

/// An event is rare in a run that has more instructions than this for each.
const RARE: f64 = 100_000.0;

/// A seat is what a plan gives one event.
pub struct Seat {
    /// Whether it is on the counters at each tick of the rotation.
    pub is_on: Vec<bool>,
    pub gap: usize,
    pub has_instructions: bool,
    pub has_cycles: bool,
}

impl Seat {
    /// With no anchor, the count is perf's: raw times enabled over running.
    fn estimate(&self, run: &[Vec<u64>], event: usize, first_tick: usize, period: usize) -> Value {
        let mut series = RateSeries::new(Turns {
            tick: TICK,
            gap: TICK * self.gap as u64,
        });
        let nothing = Work {
            instructions: 0,
            cycles: self.has_cycles.then_some(0),
        };
        let mut whole = nothing;
        let mut tick = first_tick;
        for rows in run.chunks(period) {
            let mut window = Reading::ZERO;
            let mut own = nothing;
            for row in rows {
                window.enabled += TICK;
                add_work(&mut whole, row);
                if self.is_on[tick % self.is_on.len()] {
                    window.running += TICK;
                    window.count += row[event];
                    add_work(&mut own, row);
                }
                tick += 1;
            }
            series.add(window, self.has_instructions.then_some(own));
        }
        series.take(self.has_instructions.then_some(whole)).value()
    }
}

/// Adds what the anchors count in one tick.
fn add_work(work: &mut Work, row: &[u64]) {
    work.instructions += row[INSTRUCTIONS];
    if let Some(cycles) = &mut work.cycles {
        *cycles += row[CYCLES];
    }
}

/// A score sums up many estimates. Errors and error bars are fractions of the truth.
#[derive(Clone, Copy, Default)]
pub struct Score {
    estimates: f64,
    errors: f64,
    /// The part of `errors` that is not from rare events.
    common_errors: f64,
    margins: f64,
    held: f64,
}

impl Score {
    /// Gives the seat to each of the run's events in turn, but for the anchors, which would be exact.
    pub fn add_run(&mut self, run: &[Vec<u64>], seat: &Seat, first_tick: usize, period: usize) {
        let total = |event: usize| run.iter().map(|row| row[event]).sum::<u64>() as f64;
        let instructions = total(INSTRUCTIONS);
        for event in CYCLES + 1..run[0].len() {
            let truth = total(event);
            if truth == 0.0 {
                continue;
            }
            let value = seat.estimate(run, event, first_tick, period);
            let count = value.count().unwrap_or(0) as f64;
            // An estimate with no error bar is scored as one that missed.
            let margin = match value {
                Value::Estimated {
                    margin: Some(margin),
                    ..
                } => margin * count,
                _ => 0.0,
            };
            let error = (count - truth).abs();
            self.estimates += 1.0;
            self.errors += error / truth;
            if truth * RARE >= instructions {
                self.common_errors += error / truth;
            }
            self.margins += margin / truth;
            self.held += f64::from(error <= margin);
        }
    }

    pub fn mean_error(&self) -> f64 {
        self.errors / self.estimates
    }

    /// How many times less it errs than `other` on the same runs, with rare events left out.
    pub fn gain_on_common_events(&self, other: &Self) -> f64 {
        other.common_errors / self.common_errors
    }

    pub fn mean_margin(&self) -> f64 {
        self.margins / self.estimates
    }

    /// The share of the estimates whose error bar held the truth.
    pub fn share_held(&self) -> f64 {
        self.held / self.estimates
    }
}
