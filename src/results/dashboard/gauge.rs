//! One event or metric in one row, followed from interval to interval.

use super::history::{self, History};

/// Doubts are the reasons why a number may not be the truth. An exact number has none.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Doubts {
    pub is_estimate: bool,
    /// Whether some of what it should cover is missing, so that the truth may be more.
    pub is_part: bool,
}

/// A magnitude is a rate, a level or a metric's value, with all that must be said of it.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Magnitude {
    pub value: f64,
    pub doubts: Doubts,
    /// Half the width of an estimate's 95% interval, as a fraction, where that is known.
    pub margin: Option<f64>,
    pub is_past_threshold: bool,
}

impl Magnitude {
    pub fn exactly(value: f64) -> Self {
        Self {
            value,
            doubts: Doubts::default(),
            margin: None,
            is_past_threshold: false,
        }
    }
}

/// An indication is what a gauge says of some stretch of time.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Indication {
    /// The quantity does not apply to the row, or the row was not there at the time.
    #[default]
    Absent,
    Known(Magnitude),
    /// There was no value to know, as with instructions per cycle in a thread that slept.
    Undefined,
    /// There was a value, and it was not counted.
    Unknown,
}

impl Indication {
    pub fn value(self) -> Option<f64> {
        match self {
            Self::Known(magnitude) => Some(magnitude.value),
            Self::Absent | Self::Undefined | Self::Unknown => None,
        }
    }
}

/// A gauge follows one quantity in one row.
#[derive(Debug, Clone, Default)]
pub struct Gauge {
    history: History,
    mean: Indication,
    highest: Option<Magnitude>,
    /// The doubts of all the intervals together, since any of them may hide the true peak.
    doubts: Doubts,
}

impl Gauge {
    /// The most intervals that [`Self::recent`] gives.
    pub const REMEMBERED_INTERVALS: usize = history::LENGTH as usize;

    /// Takes in the next interval.
    pub(super) fn add(&mut self, now: Indication) {
        self.history.push(now);
        match now {
            Indication::Known(magnitude) => {
                self.doubts.is_estimate |= magnitude.doubts.is_estimate;
                self.doubts.is_part |= magnitude.doubts.is_part;
                if self.highest.is_none_or(|peak| magnitude.value > peak.value) {
                    self.highest = Some(magnitude);
                }
            }
            Indication::Unknown => self.doubts.is_part = true,
            Indication::Absent | Indication::Undefined => {}
        }
    }

    pub(super) fn set_mean(&mut self, mean: Indication) {
        self.mean = mean;
    }

    /// The latest interval.
    pub fn now(&self) -> Indication {
        self.history.latest()
    }

    /// All the intervals so far, from their summed counts.
    pub fn mean(&self) -> Indication {
        self.mean
    }

    /// The highest of all the intervals so far.
    pub fn peak(&self) -> Indication {
        match self.highest {
            Some(highest) => Indication::Known(Magnitude {
                doubts: self.doubts,
                margin: None,
                ..highest
            }),
            None if self.doubts.is_part => Indication::Unknown,
            None => self.now(),
        }
    }

    /// The recent intervals, from the latest backwards, with no more than a sparkline needs of each.
    pub fn recent(&self) -> impl Iterator<Item = Indication> {
        self.history.newest_first()
    }

    /// The doubts that any interval has had.
    pub fn doubts(&self) -> Doubts {
        self.doubts
    }

    /// Whether the quantity has meant anything in this row. A socket's event does on only one CPU.
    pub fn applies(&self) -> bool {
        self.mean != Indication::Absent
    }

    /// Whether anything has been seen to happen, or may have happened unseen.
    pub fn has_stirred(&self) -> bool {
        self.doubts.is_part || self.highest.is_some_and(|peak| peak.value != 0.0)
    }
}
