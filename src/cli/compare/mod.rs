//! `pmuctl compare`.
//!
//! The flags as typed (`args`) are checked and become [`Options`] (`check`), with a side for each
//! command and saved run (`sides`). The commands are counted (`measure`), all the sides become
//! `contenders`, and `gate` judges them. `text`, `markdown` and `json` print the one [`Report`].

mod args;
mod cells;
mod check;
mod contenders;
mod gate;
mod json;
mod markdown;
mod measure;
mod remarks;
mod save;
mod sides;
mod split;
mod sweep;
mod text;
mod words;

use std::collections::HashSet;
use std::io::{self, Write};
use std::path::PathBuf;
use std::ptr;

use anyhow::Result;

pub use args::Args;

use super::events::{EventArgs, Positions};
use super::terminal::Screen;
use super::{Environment, Exit, wording};
use crate::events::Query;
use crate::host::elf::FunctionName;
use crate::process::Rounds;
use crate::results::Note;
use crate::results::comparison::{ContenderId, Measurement};
use crate::results::gate::{Gate, GateStatus};
use crate::sys::{Signal, Signals};
use contenders::Contenders;
use gate::{Decision, Judgement};
use save::ComparisonFile;
use sides::Side;
use words::Markup;

/// With a gate, 1 means a regression and nothing else.
pub const UNMEASURED: u8 = 2;

/// This is what `compare` is to do. Nothing that reads it need ask whether two flags agree.
struct Options {
    /// A baseline comes before the sides that are compared with it.
    sides: Vec<Side>,
    rounds: Rounds,
    /// Only for the catalogue, the resolver and the settings; `query` has the events.
    events: EventArgs,
    query: Query,
    /// Whether the commands' regions are counted, and not their wholes.
    regions: bool,
    /// If there are any, the regions are the calls of these.
    functions: Vec<FunctionName>,
    gates: Vec<Gate>,
    save: Option<PathBuf>,
    /// What there is to say about the flags themselves.
    notes: Vec<Note>,
}

impl Options {
    /// How many counted runs each command is to get.
    fn runs(&self) -> u64 {
        self.rounds.counted.unwrap_or(u64::MAX)
    }
}

/// A format is one of the ways in which a comparison is printed.
#[derive(Clone, Copy, PartialEq)]
enum Format {
    Text,
    Markdown,
    Json,
}

/// A comparison is what there is to show once the commands have run, or have failed to.
#[derive(Default)]
struct Comparison {
    contenders: Contenders,
    gates: Vec<Gate>,
    notes: Vec<Note>,
    error: Option<anyhow::Error>,
    interrupt: Option<Signal>,
}

/// A report is all that `compare` prints. Every format takes its verdict from here.
struct Report<'a> {
    contenders: &'a Contenders,
    judgements: &'a [Judgement<'a>],
    notes: &'a [Note],
    has_gate: bool,
    /// What kept the comparison from ending as it should, in one line.
    trouble: Option<String>,
}

impl Report<'_> {
    /// Without a limit there is nothing to pass or to fail.
    fn decision(&self, markup: Markup) -> Option<Decision> {
        if !self.has_gate {
            return None;
        }
        let trouble = self.trouble.as_deref();
        Some(Decision::on(self.judgements, trouble, markup))
    }

    /// The judgements on one of a contender's measurements.
    fn judgements_of(&self, id: ContenderId, measurement: &Measurement) -> Vec<&Judgement<'_>> {
        let mut found = Vec::new();
        for judgement in self.judgements {
            let after = judgement.case.after;
            if judgement.id == id && after.is_some_and(|after| ptr::eq(after, measurement)) {
                found.push(judgement);
            }
        }
        found
    }
}

pub fn main(args: &Args, positions: &Positions, environment: &Environment) -> Result<Exit> {
    // A job that posts the output must have a verdict to post, even if nothing could be counted.
    let comparison = match compare(args, positions, environment) {
        Ok(comparison) => comparison,
        Err(error) => Comparison {
            error: Some(error),
            ..Comparison::default()
        },
    };
    let judgements = gate::judge(&comparison.gates, &comparison.contenders);
    let report = Report {
        contenders: &comparison.contenders,
        judgements: &judgements,
        notes: &comparison.notes,
        has_gate: args.has_gate(),
        trouble: comparison.trouble(),
    };
    let shown = show(&report, args.format(), environment);
    let worst = judgements.iter().map(Judgement::status).max();

    if let Some(error) = comparison.error {
        return Err(error);
    }
    shown?;
    if let Some(signal) = comparison.interrupt {
        return Ok(Exit::Signal(signal));
    }
    Ok(Exit::Code(match worst {
        Some(GateStatus::Above | GateStatus::Below) => 1,
        Some(GateStatus::Unmeasured) => UNMEASURED,
        Some(GateStatus::Within) | None => 0,
    }))
}

fn compare(args: &Args, positions: &Positions, environment: &Environment) -> Result<Comparison> {
    let options = args.check(positions, &environment.stdout)?;
    let mut comparison = Comparison {
        gates: options.gates.clone(),
        notes: options.notes.clone(),
        ..Comparison::default()
    };
    if options.sides.iter().any(|side| side.command().is_some()) {
        comparison.measure(&options, environment)?;
    } else {
        comparison.contenders = contenders::gather(&options, None);
    }
    let doubts = contenders::doubts(&options, &comparison.contenders, &comparison.notes);
    comparison.notes.extend(doubts);
    let mut seen = HashSet::new();
    comparison.notes.retain(|note| seen.insert(note.clone()));
    Ok(comparison)
}

impl Comparison {
    /// Runs the commands. Whatever stops them, the runs before that are shown and saved.
    fn measure(&mut self, options: &Options, environment: &Environment) -> Result<()> {
        let signals = Signals::catch()?;
        let file = options.save.as_deref().map(ComparisonFile::create);
        let file = file.transpose()?;
        let measured = measure::run(options, &signals, environment)?;
        let saved = match file {
            Some(file) => file.finish(&options.sides, &measured),
            None => Ok(()),
        };

        let has_runs = measured.commands.iter().any(|runs| !runs.frames.is_empty());
        if has_runs || measured.error.is_none() {
            self.contenders = contenders::gather(options, Some(&measured));
        }
        self.notes.extend(measured.notes_before);
        self.notes.extend(measured.notes_after);
        self.interrupt = measured.interrupt;
        self.error = measured.error;
        match saved {
            Err(error) if self.error.is_none() => self.error = Some(error),
            Err(error) => self.notes.push(Note::Warning(wording::error(&error))),
            Ok(()) => {}
        }
        Ok(())
    }

    fn trouble(&self) -> Option<String> {
        if let Some(error) = &self.error {
            return Some(
                wording::error(error)
                    .lines()
                    .next()
                    .unwrap_or_default()
                    .into(),
            );
        }
        let signal = self.interrupt?;
        Some(format!("it was stopped by signal {}", signal.number()))
    }
}

fn show(report: &Report, format: Format, environment: &Environment) -> io::Result<()> {
    environment.notes(format != Format::Json).show(report.notes);
    if report.contenders.is_empty() && !report.has_gate {
        return Ok(());
    }
    let mut screen = Screen::new(&environment.stdout);
    match format {
        Format::Text => text::print(report, &mut screen)?,
        Format::Markdown => markdown::print(report, &mut screen)?,
        Format::Json => json::print(report, &mut screen)?,
    }
    screen.flush()?;
    for judgement in report.judgements {
        // That no limit was judged goes without saying, when the comparison itself failed.
        let is_moot = report.trouble.is_some() && judgement.status() == GateStatus::Unmeasured;
        if judgement.is_worth_telling() && !is_moot {
            let message = words::ruling(judgement, Markup::Plain);
            // The verdict has been printed, and the status must go on agreeing with it.
            let _ = writeln!(environment.stderr.clone(), "pmuctl: {message}");
        }
    }
    Ok(())
}
