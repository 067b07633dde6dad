//! Limits on how far a quantity may rise from a baseline.

use serde::Serialize;

use super::change::Change;
use super::comparison::{Contender, Measurement};

/// A gate is a limit on the rise in one quantity's mean.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Gate {
    pub name: String,
    pub limit_percent: f64,
}

/// A ruling is what a gate found for one contender.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Ruling {
    Measured {
        change: Change,
        is_above: bool,
        /// Whether either side holds an estimate.
        is_estimate: bool,
    },
    /// The contender has a value for the quantity, but the baseline has none.
    BaselineUnknown,
    /// The contender has no value for the quantity.
    ContenderUnknown,
}

/// A gate's status is its ruling in brief. They are in order of weight, so that a known regression
/// outranks an unknown.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum GateStatus {
    Within,
    Unmeasured,
    Above,
}

impl Gate {
    /// Whether it limits the quantity of this name. Without privilege, an event's name gains `:u`.
    pub fn is_on(&self, name: &str) -> bool {
        let without_level = name.strip_suffix(":u").unwrap_or(name);
        name.eq_ignore_ascii_case(&self.name) || without_level.eq_ignore_ascii_case(&self.name)
    }

    /// `contender` must have been compared with `baseline`.
    pub fn judge(&self, baseline: &Contender, contender: &Contender) -> Ruling {
        let Some(measurement) = self.measurement_in(contender) else {
            return Ruling::ContenderUnknown;
        };
        if measurement.summary.is_none() {
            return Ruling::ContenderUnknown;
        }
        let Some(change) = measurement.change else {
            return Ruling::BaselineUnknown;
        };
        let before = baseline.measurement(&measurement.name);
        Ruling::Measured {
            change,
            is_above: change.exceeds(self.limit_percent),
            is_estimate: measurement.estimated || before.is_some_and(|before| before.estimated),
        }
    }

    /// The very name that the gate gives wins over one with `:u`.
    fn measurement_in<'a>(&self, contender: &'a Contender) -> Option<&'a Measurement> {
        if let Some(exact) = contender.measurement(&self.name) {
            return Some(exact);
        }
        let mut measurements = contender.measurements.iter();
        measurements.find(|measurement| self.is_on(&measurement.name))
    }
}

impl Ruling {
    pub fn status(self) -> GateStatus {
        match self {
            Self::Measured { is_above: true, .. } => GateStatus::Above,
            Self::Measured { .. } => GateStatus::Within,
            Self::BaselineUnknown | Self::ContenderUnknown => GateStatus::Unmeasured,
        }
    }
}
