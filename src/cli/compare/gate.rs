//! `--fail-above`: a limit on the change in one quantity's mean.

use std::str::FromStr;

use crate::results::comparison::Contender;
use crate::text::Printable;

#[derive(Debug, Clone, PartialEq, serde::Serialize)]
pub struct Gate {
    pub name: String,
    pub limit_percent: f64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Within,
    /// A known regression outranks an unknown.
    Unmeasured,
    Above,
}

#[derive(serde::Serialize)]
pub struct Judgement {
    #[serde(flatten)]
    pub gate: Gate,
    pub command: String,
    pub status: Status,
    pub message: String,
}

impl FromStr for Gate {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        // An event's own terms may hold `=`.
        let parts = text.rsplit_once('=').and_then(|(name, limit)| {
            Some((
                name.trim(),
                limit.trim().strip_suffix('%')?.trim().parse::<f64>().ok()?,
            ))
        });
        let (name, limit_percent) = parts
            .filter(|(name, limit)| !name.is_empty() && limit.is_finite())
            .ok_or("expected NAME=PERCENT%, as in instructions=2%")?;
        Ok(Self {
            name: name.to_owned(),
            limit_percent,
        })
    }
}

impl Gate {
    /// Without privilege, an event's name gains `:u`.
    pub fn is_on(&self, name: &str) -> bool {
        [Some(name), name.strip_suffix(":u")]
            .iter()
            .flatten()
            .any(|name| name.eq_ignore_ascii_case(&self.name))
    }

    pub fn judge(&self, baseline: &Contender, contender: &Contender) -> Judgement {
        let (name, command, limit) = (
            Printable(&self.name),
            Printable(&contender.command),
            self.limit_percent,
        );
        let own = contender.measurement(&self.name);
        let own = own.or_else(|| {
            contender
                .measurements
                .iter()
                .find(|own| self.is_on(&own.name))
        });
        let (status, message) = match own.map(|own| (own, own.change)) {
            Some((own, Some(change))) => {
                let by = match change.percent {
                    Some(percent) => format!("changed by {percent:+.2}%"),
                    None => format!(
                        "{} from 0",
                        if change.difference > 0.0 {
                            "rose"
                        } else {
                            "fell"
                        }
                    ),
                };
                let is_estimate = own.estimated
                    || baseline
                        .measurement(&own.name)
                        .is_some_and(|old| old.estimated);
                let mark = if is_estimate { " (an estimate)" } else { "" };
                let (status, word) = if change.exceeds(limit) {
                    (Status::Above, "above")
                } else {
                    (Status::Within, "within")
                };
                (
                    status,
                    format!("{name} {by}{mark} for `{command}`, {word} the limit of {limit}%"),
                )
            }
            Some((own, None)) if own.summary.is_some() => (
                Status::Unmeasured,
                format!("{name} could not be measured: the baseline has no value for it"),
            ),
            _ => (
                Status::Unmeasured,
                format!("{name} could not be measured for `{command}`"),
            ),
        };
        Judgement {
            gate: self.clone(),
            command: contender.command.clone(),
            status,
            message,
        }
    }
}
