//! The gates' rulings on a comparison, and the one verdict that they come to.

use std::cmp::Reverse;
use std::fmt::{self, Display};

use index_vec::IndexSlice;
use serde::Serialize;

use super::words::{self, Markup};
use crate::results::comparison::{Contender, ContenderId, Measurement};
use crate::results::gate::{Case, Certainty, Gate, GateStatus};
use crate::text::counted;

/// A verdict's reason names this many rulings, and leaves the rest to the table.
const MOST_REASONS: usize = 3;

/// A judgement is one gate's ruling on one row of one contender.
pub struct Judgement<'a> {
    pub gate: &'a Gate,
    pub id: ContenderId,
    pub contender: &'a Contender,
    pub baseline: &'a Contender,
    pub case: Case<'a>,
}

impl Judgement<'_> {
    pub fn status(&self) -> GateStatus {
        self.case.ruling.status()
    }

    pub fn is_within(&self) -> bool {
        self.status() == GateStatus::Within
    }

    /// Whether there is more to say than that the gate was passed.
    pub fn is_worth_telling(&self) -> bool {
        let is_doubtful = matches!(
            self.case.ruling.certainty(),
            Some(Certainty::Straddles | Certainty::Unbounded)
        );
        !self.is_within() || is_doubtful || self.rests_on_cut_short_runs()
    }

    pub fn rests_on_cut_short_runs(&self) -> bool {
        self.contender.cut_short || self.baseline.cut_short
    }

    /// The row's measurement on whichever side has one.
    pub fn measurement(&self) -> Option<&Measurement> {
        self.case.after.or(self.case.before)
    }

    pub fn row_name(&self) -> String {
        match self.measurement() {
            Some(measurement) => measurement.title(),
            None => self.gate.name.clone(),
        }
    }
}

/// Holds each contender but the baselines to every gate.
pub fn judge<'a>(
    gates: &'a [Gate],
    contenders: &'a IndexSlice<ContenderId, [Contender]>,
) -> Vec<Judgement<'a>> {
    let mut judgements = Vec::new();
    for (id, contender) in contenders.iter_enumerated() {
        let Some(baseline) = contender.baseline else {
            continue;
        };
        let baseline = &contenders[baseline];
        for gate in gates {
            for case in gate.judge(baseline, contender) {
                judgements.push(Judgement {
                    gate,
                    id,
                    contender,
                    baseline,
                    case,
                });
            }
        }
    }
    judgements
}

/// A decision is the verdict on a whole comparison that has limits, with its reason.
pub struct Decision {
    pub verdict: GateVerdict,
    pub reason: String,
}

/// This says whether a comparison passed. It did only if every limit was judged, and kept.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum GateVerdict {
    Passed,
    Failed,
}

impl Decision {
    /// `trouble` is what kept the comparison from ending as it should, if anything did.
    pub fn on(judgements: &[Judgement], trouble: Option<&str>, markup: Markup) -> Self {
        if let Some(trouble) = trouble {
            return Self {
                verdict: GateVerdict::Failed,
                reason: format!("the comparison was not completed: {}", markup.name(trouble)),
            };
        }
        let has_passed = judgements.iter().all(Judgement::is_within);
        let mut told = Vec::from_iter(judgements);
        let mut reasons = Vec::new();
        if !has_passed {
            told.retain(|judgement| !judgement.is_within());
            told.sort_by_key(|judgement| Reverse(judgement.status()));
        } else if judgements.len() > 1 {
            told.retain(|judgement| judgement.is_worth_telling());
            reasons.push(format!(
                "all {} changes are within their limits",
                judgements.len()
            ));
        }
        for judgement in told.iter().take(MOST_REASONS) {
            reasons.push(words::ruling(judgement, markup));
        }
        if told.len() > MOST_REASONS {
            let more = counted(told.len() - MOST_REASONS, "other", "others");
            reasons.push(format!("and {more}"));
        }
        Self {
            verdict: if has_passed {
                GateVerdict::Passed
            } else {
                GateVerdict::Failed
            },
            reason: reasons.join("; "),
        }
    }
}

impl Display for Decision {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let word = match self.verdict {
            GateVerdict::Passed => "PASSED",
            GateVerdict::Failed => "FAILED",
        };
        write!(out, "{word}: {}", self.reason)
    }
}
