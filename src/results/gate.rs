//! Limits on how far a quantity may move from a baseline.

use std::ptr;

use serde::Serialize;

use super::change::Change;
use super::comparison::{Contender, Flaw, Measurement};
use crate::grammar::spec::Modifiers;

/// A gate is a limit on the rise, or on the fall, of one quantity's mean.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Gate {
    pub name: String,
    pub direction: Direction,
    /// How far the mean may move in that direction.
    pub limit_percent: f64,
}

/// A gate's direction is the side of its limit on which a change fails.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Direction {
    Above,
    Below,
}

/// A case is one row that a gate is on, with what the gate found there. A side that lacks the row
/// has `None`.
#[derive(Debug, Clone, Copy)]
pub struct Case<'a> {
    pub before: Option<&'a Measurement>,
    pub after: Option<&'a Measurement>,
    pub ruling: Ruling,
}

/// A ruling is what a gate found for one row.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Ruling {
    Measured {
        change: Change,
        /// The side on which the change is past the limit, if it is.
        breach: Option<Direction>,
        certainty: Certainty,
    },
    Unmeasured(Obstacle),
}

/// An obstacle is the reason why a limit could not be judged.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Obstacle {
    FlawedBaseline(Flaw),
    FlawedContender(Flaw),
    /// The two counted other targets, or other parts of their runs.
    Unlike,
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
    Below,
    Above,
}

/// A fit says how well a name answers to a gate's. They are in order, from the worst.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    /// The name has gained the `u` of an event that was counted without privilege.
    InUserMode,
    OtherCase,
    Exact,
}

impl Gate {
    /// The change at which the limit lies, with its sign.
    pub fn bound_percent(&self) -> f64 {
        match self.direction {
            Direction::Above => self.limit_percent,
            Direction::Below => -self.limit_percent,
        }
    }

    pub fn is_breached_by(&self, change: Change) -> bool {
        let mut towards_limit = change;
        if self.direction == Direction::Below {
            towards_limit.difference = -change.difference;
            towards_limit.percent = change.percent.map(|percent| -percent);
        }
        towards_limit.exceeds(self.limit_percent)
    }

    /// Whether it can limit a quantity of this name.
    pub fn is_on(&self, name: &str) -> bool {
        self.fit(name).is_some()
    }

    pub fn has_row_in(&self, contender: &Contender) -> bool {
        !self.measurements_in(contender).is_empty()
    }

    /// Letter case is free in an event's name, but `:h` and `:H` are different modifiers.
    fn fit(&self, name: &str) -> Option<Fit> {
        if name == self.name {
            return Some(Fit::Exact);
        }
        let (event, modifiers) = split_modifiers(name);
        let (own_event, own_modifiers) = split_modifiers(&self.name);
        if !event.eq_ignore_ascii_case(own_event) {
            return None;
        }
        if modifiers == own_modifiers {
            return Some(Fit::OtherCase);
        }
        let chooses_levels = own_modifiers.contains(['u', 'k', 'h']);
        if !chooses_levels && modifiers.strip_suffix('u') == Some(own_modifiers) {
            return Some(Fit::InUserMode);
        }
        None
    }

    /// The measurements that answer best to its name. Scopes and kinds of core each have their own.
    fn measurements_in<'a>(&self, contender: &'a Contender) -> Vec<&'a Measurement> {
        let fit = |measurement: &Measurement| {
            let by_shared_name = self.fit(&measurement.shared_name);
            self.fit(&measurement.name).max(by_shared_name)
        };
        let Some(best) = contender.measurements.iter().filter_map(fit).max() else {
            return Vec::new();
        };
        let measurements = contender.measurements.iter();
        measurements
            .filter(|measurement| fit(measurement) == Some(best))
            .collect()
    }

    /// Judges every row that either side has under the gate's name. There is always some case.
    ///
    /// `contender` must have been compared with `baseline`.
    pub fn judge<'a>(&self, baseline: &'a Contender, contender: &'a Contender) -> Vec<Case<'a>> {
        let afters = self.measurements_in(contender);
        let mut rows = Vec::new();
        for &after in &afters {
            rows.push((baseline.counterpart_of(after), Some(after)));
        }
        for before in self.measurements_in(baseline) {
            if !afters
                .iter()
                .any(|after| stands_for(after, before, baseline))
            {
                rows.push((Some(before), matched_with(before, baseline, contender)));
            }
        }
        if rows.is_empty() {
            rows.push((None, None));
        }

        let obstacle = obstacle_between(baseline, contender);
        let mut cases = Vec::new();
        for (before, after) in rows {
            let ruling = match obstacle {
                Some(obstacle) => Ruling::Unmeasured(obstacle),
                None => self.rule(before, after),
            };
            cases.push(Case {
                before,
                after,
                ruling,
            });
        }
        cases
    }

    fn rule(&self, before: Option<&Measurement>, after: Option<&Measurement>) -> Ruling {
        let Some(after) = after.filter(|after| after.summary.is_some()) else {
            return Ruling::Unmeasured(Obstacle::ContenderUnknown);
        };
        let (Some(before), Some(change)) = (before, after.change) else {
            return Ruling::Unmeasured(Obstacle::BaselineUnknown);
        };
        Ruling::Measured {
            change,
            breach: self.is_breached_by(change).then_some(self.direction),
            certainty: self.certainty(before, after, change),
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
        let bound = summary.mean.abs() * self.bound_percent() / 100.0;
        if (change.difference - bound).abs() < margin {
            Certainty::Straddles
        } else {
            Certainty::Clear
        }
    }
}

/// Splits `cycles:uH` or `cpu/event=1/u` before its modifiers, which may be none.
fn split_modifiers(name: &str) -> (&str, &str) {
    match name.rsplit_once([':', '/']) {
        Some((event, letters)) if Modifiers::parse(letters, 0..letters.len()).is_ok() => {
            (event, letters)
        }
        _ => (name, ""),
    }
}

/// Whether the ruling on `after` leaves nothing to say of `before`: the two are matched, or `after`
/// took its place and cannot be judged.
fn stands_for(after: &Measurement, before: &Measurement, baseline: &Contender) -> bool {
    match baseline.counterpart_of(after) {
        Some(counterpart) => ptr::eq(counterpart, before),
        None => after.scope == before.scope,
    }
}

/// The contender's measurement that counts what `before` does, under whatever name.
fn matched_with<'a>(
    before: &Measurement,
    baseline: &Contender,
    contender: &'a Contender,
) -> Option<&'a Measurement> {
    contender.measurements.iter().find(|after| {
        let counterpart = baseline.counterpart_of(after);
        counterpart.is_some_and(|counterpart| ptr::eq(counterpart, before))
    })
}

/// What keeps any limit from being judged between the two.
fn obstacle_between(baseline: &Contender, contender: &Contender) -> Option<Obstacle> {
    if let Some(&flaw) = contender.provenance.flaws.first() {
        return Some(Obstacle::FlawedContender(flaw));
    }
    if let Some(&flaw) = baseline.provenance.flaws.first() {
        return Some(Obstacle::FlawedBaseline(flaw));
    }
    if !contender.provenance.is_like(&baseline.provenance) {
        return Some(Obstacle::Unlike);
    }
    None
}

impl Ruling {
    pub fn certainty(self) -> Option<Certainty> {
        match self {
            Self::Measured { certainty, .. } => Some(certainty),
            Self::Unmeasured(_) => None,
        }
    }

    pub fn status(self) -> GateStatus {
        match self {
            Self::Measured { breach, .. } => match breach {
                Some(Direction::Above) => GateStatus::Above,
                Some(Direction::Below) => GateStatus::Below,
                None => GateStatus::Within,
            },
            Self::Unmeasured(_) => GateStatus::Unmeasured,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gates_name_is_free_in_case_but_not_in_its_modifiers() {
        let cases = [
            ("IPC", "ipc", true),
            ("CYCLES:H", "cycles:H", true),
            ("cycles:h", "cycles:H", false),
            ("cycles", "cycles:k", false),
            ("cycles:k", "cycles:ku", false),
            ("cycles", "cycles:u", true),
            ("cycles:H", "cycles:Hu", true),
            ("cpu/event=1/", "cpu/event=1/u", true),
            ("sched:sched_switch", "sched:sched_wakeup", false),
        ];
        for (own, name, expected) in cases {
            let gate = Gate {
                name: own.into(),
                direction: Direction::Above,
                limit_percent: 1.0,
            };
            assert_eq!(gate.is_on(name), expected, "{own} on {name}");
        }
    }
}
