//! `--fail-above`: reading a gate from the command line, and reporting its rulings.

use std::str::FromStr;

use serde::Serialize;

use crate::cli::wording;
use crate::results::comparison::Contender;
use crate::results::gate::{Certainty, Gate, GateStatus};

/// A judgement is one gate's ruling on one command, as it is printed.
#[derive(Serialize)]
pub struct Judgement {
    #[serde(flatten)]
    pub gate: Gate,
    pub command: String,
    pub status: GateStatus,
    pub certainty: Option<Certainty>,
    pub message: String,
}

impl Judgement {
    /// Whether there is more to say than that the gate was passed.
    pub fn is_worth_telling(&self) -> bool {
        let is_doubtful = matches!(
            self.certainty,
            Some(Certainty::Straddles | Certainty::Unbounded)
        );
        self.status != GateStatus::Within || is_doubtful
    }
}

/// Holds each contender to every gate. The first of them is the baseline.
pub fn judge(gates: &[Gate], contenders: &[Contender]) -> Vec<Judgement> {
    let Some((baseline, others)) = contenders.split_first() else {
        return Vec::new();
    };
    let mut judgements = Vec::new();
    for contender in others {
        for gate in gates {
            let ruling = gate.judge(baseline, contender);
            judgements.push(Judgement {
                gate: gate.clone(),
                command: contender.command.clone(),
                status: ruling.status(),
                certainty: ruling.certainty(),
                message: wording::results::ruling(ruling, gate, &contender.command),
            });
        }
    }
    judgements
}

impl FromStr for Gate {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        parse(text).ok_or("expected NAME=PERCENT%, as in instructions=2%")
    }
}

fn parse(text: &str) -> Option<Gate> {
    // An event's own terms may hold `=`, so the limit follows the last one.
    let (name, limit) = text.rsplit_once('=')?;
    let name = name.trim().to_owned();
    let limit_percent: f64 = limit.trim().strip_suffix('%')?.trim().parse().ok()?;
    if name.is_empty() || !limit_percent.is_finite() {
        return None;
    }
    Some(Gate {
        name,
        limit_percent,
    })
}
