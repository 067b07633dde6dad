//! Counts with their enabled and running times, and what can honestly be said from them.

mod series;

use serde::{Deserialize, Serialize};

pub use series::{RateSeries, Turns, Work};

use crate::time::Nanos;

/// The running share of a count that missed nothing, in hundredths of a percent.
pub const FULL_SHARE: u16 = 10_000;

/// A reading holds one counter's totals, or the change in them between two reads.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Reading {
    pub count: u64,
    /// The time for which there was something for it to count.
    pub enabled: Nanos,
    /// The part of that time for which it was on the PMU.
    pub running: Nanos,
    /// Time that can be neither counted nor estimated, as after a CPU went offline.
    pub lost: Nanos,
    /// Time for which its task ran on CPUs that it does not cover, and is not meant to.
    pub away: Nanos,
}

impl Reading {
    pub const ZERO: Self = Self {
        count: 0,
        enabled: Nanos::ZERO,
        running: Nanos::ZERO,
        lost: Nanos::ZERO,
        away: Nanos::ZERO,
    };

    pub fn plus(self, later: Self) -> Self {
        Self {
            count: self.count.saturating_add(later.count),
            enabled: self.enabled + later.enabled,
            running: self.running + later.running,
            lost: self.lost + later.lost,
            away: self.away + later.away,
        }
    }

    /// Adds a copy of the event that takes turns with this one.
    ///
    /// The copies are read one after another. Their running times cover at least the least of
    /// their enabled times, so taking that one makes no gap out of the time between the reads.
    pub fn with_copy(self, copy: Self) -> Self {
        let running = self.running + copy.running;
        Self {
            count: self.count.saturating_add(copy.count),
            enabled: self.enabled.min(copy.enabled).max(running),
            running,
            lost: self.lost.max(copy.lost),
            away: self.away.min(copy.away),
        }
    }

    pub fn since(self, earlier: Self) -> Self {
        let running = self.running - earlier.running;
        Self {
            count: self.count.saturating_sub(earlier.count),
            enabled: (self.enabled - earlier.enabled).max(running),
            running,
            lost: self.lost - earlier.lost,
            away: self.away - earlier.away,
        }
    }
}

/// `count * to / from`, rounded to the nearest. In 64 bits the product would overflow in seconds.
fn scale(count: u64, to: Nanos, from: Nanos) -> u64 {
    if from.is_zero() {
        return 0;
    }
    let product = u128::from(count) * u128::from(to.0);
    let scaled = (product + u128::from(from.0 / 2)) / u128::from(from.0);
    scaled.try_into().unwrap_or(u64::MAX)
}

/// The sum of `to` runs that have the same mean as `from` runs whose sum is given.
#[cfg(feature = "cli")]
pub(super) fn reweighed(sum: u64, from: u64, to: u64) -> u64 {
    scale(sum, Nanos(to), Nanos(from))
}

/// A tally is one event summed over CPUs, threads or PMUs, each of which was first scaled alone.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Tally {
    /// The count as it was read.
    pub raw: u64,
    /// The time for which there was something to count.
    #[serde(rename = "enabled_ns")]
    pub enabled: Nanos,
    /// The part of that time for which the counters were on the PMU.
    #[serde(rename = "running_ns")]
    pub running: Nanos,
    /// The scaled counts of the parts that ran.
    pub scaled: u64,
    /// The variance of `scaled`.
    pub variance: f64,
    /// How many glimpses of about a tick the estimate rests on. An exact count has `None`, and so has
    /// an estimate that the first release saved, whose error bar is shown but not built upon.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub glimpses: Option<u32>,
    /// The enabled time of the parts that never ran.
    #[serde(rename = "unseen_ns")]
    pub unseen: Nanos,
    /// The time that can be neither counted nor estimated.
    #[serde(rename = "lost_ns")]
    pub lost: Nanos,
    /// The time for which tasks ran on CPUs that their counters are not meant to cover.
    #[serde(rename = "away_ns", default, skip_serializing_if = "is_zero")]
    pub away: Nanos,
    /// How many counters were summed; 0 where the event does not apply.
    pub sources: u32,
}

fn is_zero(time: &Nanos) -> bool {
    time.is_zero()
}

/// A value is an event's count together with how far it can be trusted. Zero never means unknown.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Value {
    Counted(u64),
    /// `margin` is half the width of a 95% interval, as a fraction; an estimate of 0 has none, nor
    /// has one that rests on a single look.
    Estimated {
        count: u64,
        margin: Option<f64>,
    },
    /// Part of the time could be neither counted nor estimated, so the truth may be more.
    Incomplete(u64),
    NotCounted,
    NotSupported,
}

impl Value {
    pub fn count(self) -> Option<u64> {
        match self {
            Self::Counted(count) | Self::Estimated { count, .. } | Self::Incomplete(count) => {
                Some(count)
            }
            Self::NotCounted | Self::NotSupported => None,
        }
    }

    /// The count, unless it covers only a part of what happened.
    pub fn whole_count(self) -> Option<u64> {
        match self {
            Self::Incomplete(_) => None,
            _ => self.count(),
        }
    }

    pub fn with_count(self, count: u64) -> Self {
        match self {
            Self::Counted(_) => Self::Counted(count),
            Self::Estimated { margin, .. } => Self::Estimated { count, margin },
            Self::Incomplete(_) => Self::Incomplete(count),
            unknown => unknown,
        }
    }
}

/// Plain scaling, for a counter that was seen only once.
impl From<Reading> for Tally {
    fn from(reading: Reading) -> Self {
        let mut tally = Self {
            raw: reading.count,
            enabled: reading.enabled,
            running: reading.running,
            scaled: reading.count,
            lost: reading.lost,
            away: reading.away,
            sources: 1,
            ..Self::default()
        };
        if reading.running >= reading.enabled {
            return tally;
        }
        if reading.running.is_zero() {
            tally.unseen = reading.enabled;
            tally.glimpses = Some(0);
            return tally;
        }
        tally.scaled = scale(reading.count, reading.enabled, reading.running);
        // One look shows nothing of how the rate varies, so all that is added is in doubt.
        let added = (tally.scaled - reading.count) as f64;
        tally.variance = (added / 2.0).powi(2);
        tally.glimpses = Some(1);
        tally
    }
}

impl Tally {
    /// The tally of something that pmuctl measured itself, for all of `time`.
    pub fn exactly(count: u64, time: Nanos) -> Self {
        Self {
            raw: count,
            scaled: count,
            enabled: time,
            running: time,
            sources: 1,
            ..Self::default()
        }
    }

    /// Adds another CPU, thread or machine over the same time.
    pub fn merge(&mut self, other: &Self) {
        self.raw = self.raw.saturating_add(other.raw);
        self.enabled += other.enabled;
        self.running += other.running;
        self.scaled = self.scaled.saturating_add(other.scaled);
        self.variance += other.variance;
        if let Some(glimpses) = other.glimpses {
            self.glimpses = Some(glimpses.saturating_add(self.glimpses.unwrap_or(0)));
        }
        self.unseen += other.unseen;
        self.lost += other.lost;
        self.away += other.away;
        self.sources = self.sources.saturating_add(other.sources);
    }

    /// Adds a later interval of the same counters.
    pub fn extend(&mut self, later: &Self) {
        let sources = self.sources.max(later.sources);
        self.merge(later);
        self.sources = sources;
    }

    /// Adds another run of the same command.
    ///
    /// Each run starts with the same group, so an event meets the same parts of the program again,
    /// and may err in the same way. Standard deviations therefore add up, and the mean has
    /// no more glimpses than the run with the fewest.
    pub fn repeat(&mut self, again: &Self) {
        let covariance = self.variance.sqrt() * again.variance.sqrt();
        let glimpses = [self.glimpses, again.glimpses].into_iter().flatten().min();
        self.extend(again);
        if glimpses.is_some() {
            self.variance += 2.0 * covariance;
            self.glimpses = glimpses;
        }
    }

    /// Turns the sum of `from` runs into that of `to` runs with the same mean.
    #[cfg(feature = "cli")]
    pub(super) fn reweigh(&mut self, from: u64, to: u64) {
        for sum in [
            &mut self.raw,
            &mut self.scaled,
            &mut self.enabled.0,
            &mut self.running.0,
            &mut self.unseen.0,
            &mut self.lost.0,
            &mut self.away.0,
        ] {
            *sum = reweighed(*sum, from, to);
        }
        self.variance *= (to as f64 / from as f64).powi(2);
    }

    /// Whether the estimate rests on a single look. What it missed may be any amount, however
    /// short the time.
    fn is_blind(&self) -> bool {
        self.glimpses.is_some_and(|glimpses| glimpses < 2)
    }

    /// Whether the tasks ran, but never on a CPU where this is counted. It adds a true 0 to a sum,
    /// but by itself says nothing about them.
    pub fn was_away(&self) -> bool {
        self.enabled.is_zero() && !self.away.is_zero()
    }

    pub fn value(&self) -> Value {
        // A task's clocks advance only while it is on a CPU, so one that slept is a true zero.
        if self.running >= self.enabled && self.lost.is_zero() {
            return Value::Counted(self.raw);
        }
        if self.running.is_zero() {
            return Value::NotCounted;
        }
        // Parts that never ran are taken to be like the others, and all of that guess is in doubt.
        let seen = (self.enabled - self.unseen).max(Nanos(1));
        let count = scale(self.scaled, self.enabled, seen);
        if !self.lost.is_zero() {
            return Value::Incomplete(count);
        }
        Value::Estimated {
            count,
            margin: self.margin(count),
        }
    }

    /// Two standard deviations, widened by the whole of the guess, as a fraction of the estimate.
    fn margin(&self, estimate: u64) -> Option<f64> {
        if estimate == 0 || self.is_blind() {
            return None;
        }
        let guess = estimate.saturating_sub(self.scaled) as f64;
        Some((4.0 * self.variance + guess * guess).sqrt() / estimate as f64)
    }

    /// The running share in hundredths of a percent. Only an exact count gets 100.00.
    pub fn share(&self) -> u16 {
        if let Value::Counted(_) = self.value() {
            return FULL_SHARE;
        }
        let share = scale(FULL_SHARE.into(), self.running, self.enabled + self.lost);
        share.min(u64::from(FULL_SHARE - 1)) as u16
    }
}

#[cfg(test)]
mod tests;
