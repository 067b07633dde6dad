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
        certainty: Certainty,
    },
    /// The contender has a value for the quantity, but the baseline has none.
    BaselineUnknown,
    /// The contender has no value for the quantity.
    ContenderUnknown,
}

/// A ruling's certainty says whether the error of estimates could overturn it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Certainty {
    /// Neither side holds an estimate.
    Counted,
    /// The change's error bar lies wholly on one side of the limit.
    Clear,
    Straddles,
    /// An estimate has no error bar.
    Unbounded,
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
        let Some(before) = baseline.measurement(&measurement.name) else {
            return Ruling::BaselineUnknown;
        };
        Ruling::Measured {
            change,
            is_above: change.exceeds(self.limit_percent),
            certainty: self.certainty(before, measurement, change),
        }
    }

    fn certainty(&self, before: &Measurement, after: &Measurement, change: Change) -> Certainty {
        if !before.estimated && !after.estimated {
            return Certainty::Counted;
        }
        let (Some(estimate_margin), Some(summary)) =
            (after.estimate_margin_from(before), before.summary)
        else {
            return Certainty::Unbounded;
        };
        // With a single run on either side, the estimates' own bars are all there is.
        let margin = change.margin.unwrap_or(estimate_margin);
        let limit = summary.mean.abs() * self.limit_percent / 100.0;
        if (change.difference - limit).abs() < margin {
            Certainty::Straddles
        } else {
            Certainty::Clear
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
    pub fn certainty(self) -> Option<Certainty> {
        match self {
            Self::Measured { certainty, .. } => Some(certainty),
            Self::BaselineUnknown | Self::ContenderUnknown => None,
        }
    }

    pub fn status(self) -> GateStatus {
        match self {
            Self::Measured { is_above: true, .. } => GateStatus::Above,
            Self::Measured { .. } => GateStatus::Within,
            Self::BaselineUnknown | Self::ContenderUnknown => GateStatus::Unmeasured,
        }
    }
}
