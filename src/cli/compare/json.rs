//! A comparison as one JSON object, specified in docs/formats.md.

use std::io;

use serde::Serialize;

use super::Report;
use super::gate::{GateVerdict, Judgement};
use super::words::{self, Markup};
use crate::cli::terminal::Screen;
use crate::results::Note;
use crate::results::comparison::{Contender, ContenderId};
use crate::results::gate::{Certainty, Gate, GateStatus};

/// This is all that `compare` says, under the keys that scripts read.
#[derive(Serialize)]
struct Document<'a> {
    verdict: Option<GateVerdict>,
    reason: Option<&'a str>,
    commands: &'a [Contender],
    gates: Vec<GateEntry<'a>>,
    notes: &'a [Note],
}

/// This is a [`Judgement`] under the keys that scripts read.
#[derive(Serialize)]
struct GateEntry<'a> {
    #[serde(flatten)]
    gate: &'a Gate,
    command: &'a str,
    command_index: ContenderId,
    measurement: Option<&'a str>,
    scope: Option<&'a str>,
    status: GateStatus,
    certainty: Option<Certainty>,
    message: String,
}

impl<'a> GateEntry<'a> {
    fn of(judgement: &'a Judgement) -> Self {
        let measurement = judgement.measurement();
        Self {
            gate: judgement.gate,
            command: &judgement.contender.label.command,
            command_index: judgement.id,
            measurement: measurement.map(|measurement| measurement.name.as_str()),
            scope: measurement.and_then(|measurement| measurement.scope.as_deref()),
            status: judgement.status(),
            certainty: judgement.case.ruling.certainty(),
            message: words::ruling(judgement, Markup::Plain),
        }
    }
}

pub fn print(report: &Report, screen: &mut Screen) -> io::Result<()> {
    let decision = report.decision(Markup::Plain);
    screen.json(&Document {
        verdict: decision.as_ref().map(|decision| decision.verdict),
        reason: decision.as_ref().map(|decision| decision.reason.as_str()),
        commands: &report.contenders.raw,
        gates: report.judgements.iter().map(GateEntry::of).collect(),
        notes: report.notes,
    })
}
