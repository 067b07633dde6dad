//! `pmuctl compare`.

mod args;
mod cells;
mod gate;
mod print;

use std::collections::HashSet;
use std::io::Write;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use indicatif::ProgressBar;

pub use args::Args;

use super::events::Positions;
use super::terminal::{self, Screen};
use super::{Environment, Exit, Usage, wording};
use crate::events::Request;
use crate::measure::{Outcome, Program, Settings, Timing};
use crate::process::{Incident, Observer, Rounds, Runner, Series, Turn};
use crate::results::comparison::Contender;
use crate::results::gate::GateStatus;
use crate::results::saved::{FrameKind, Machine, SavedRun};
use crate::results::{Frame, Note, Sheet, Target, baseline};
use crate::sys::{Launch, Signals};
use crate::text::Printable;
use gate::Judgement;

/// With a gate, 1 means a regression and nothing else.
pub const UNMEASURED: u8 = 2;

/// All that `compare` says, as `--json` gives it.
#[derive(serde::Serialize)]
struct Document<'a> {
    commands: &'a [Contender],
    gates: &'a [Judgement],
    notes: &'a [Note],
}

/// Keeps each command's runs, and shows how far the series has come.
struct Recorder<'a> {
    args: &'a Args,
    progress: ProgressBar,
    turns: u64,
    /// Each command's counted runs.
    frames: Vec<Vec<Frame>>,
}

impl Observer for Recorder<'_> {
    fn turn(&mut self, turn: Turn) {
        let command = Printable(&self.args.commands[turn.command]);
        self.progress.set_position(self.turns);
        self.progress.set_message(match turn.round {
            Some(round) => format!("run {} of {}: {command}", round + 1, self.args.runs),
            None => format!("warming up: {command}"),
        });
        // Draws are rate-limited, and a long run after a short one would keep the wrong name.
        self.progress.force_draw();
        self.turns += 1;
    }

    fn counted(&mut self, turn: Turn, outcome: &Outcome) {
        if outcome.end != crate::measure::End::Interrupted {
            self.frames[turn.command].push(outcome.total.clone());
        }
    }
}

pub fn main(args: &Args, positions: &Positions, environment: &Environment) -> Result<Exit> {
    ensure!(
        args.commands.len() > 1 || args.baseline.is_some(),
        Usage("compare needs two commands, or one and --baseline FILE".into())
    );
    let launches = args
        .commands
        .iter()
        .map(|command| args.launch(command))
        .collect::<Result<Vec<_>>>()?;
    let saved = args
        .baseline
        .as_deref()
        .map(super::report::open)
        .transpose()?;
    let signals = Signals::catch()?;
    let catalog = args.events.catalog(environment, None)?;
    let mut resolver = args.events.resolver(&catalog);
    let query = args.query(
        positions,
        saved.as_ref().map(|run| &run.layout),
        &mut resolver,
    )?;
    let settings = Settings {
        exact: args.events.exact,
        ungrouped: args.events.no_group,
        anchored: !args.events.no_anchors,
        ..Settings::of(Target::Command)
    };
    let mut program =
        environment.prepare_to_count(resolver, Request::new(resolver, &query)?, settings)?;

    let mut notes = wording::notes(&program, &program.findings_before(Timing::default()));
    if let Some(saved) = &saved {
        baseline::adopt_names(&saved.layout, Arc::make_mut(&mut program.layout));
        for mismatch in baseline::mismatches(saved, &Machine::of(&catalog), &program.layout) {
            notes.push(wording::results::mismatch(&mismatch));
        }
    }
    let program = Arc::new(program);
    let (frames, mut series) = measure(args, &program, &launches, &signals, environment);
    notes.extend(conclude(args, &program, &mut series)?);
    let mut seen = HashSet::new();
    notes.retain(|note| seen.insert(note.clone()));

    let commands = contenders(args, saved.as_ref(), &program, &frames);
    let gates = gate::judge(&args.fail_above, &commands);
    show(
        args,
        &Document {
            commands: &commands,
            gates: &gates,
            notes: &notes,
        },
        environment,
    )?;
    let code = match gates.iter().map(|judgement| judgement.status).max() {
        Some(GateStatus::Above) => 1,
        Some(GateStatus::Unmeasured) => UNMEASURED,
        Some(GateStatus::Within) | None => 0,
    };
    Ok(series
        .ending
        .interrupt
        .map_or(Exit::Code(code), Exit::Signal))
}

/// Runs the series, and gives each command's counted runs with what it came to.
fn measure(
    args: &Args,
    program: &Arc<Program>,
    launches: &[Launch],
    signals: &Signals,
    environment: &Environment,
) -> (Vec<Vec<Frame>>, Series) {
    let warmup = u64::from(args.warmup);
    let counted = u64::from(args.runs);
    let progress = terminal::progress(&environment.stderr);
    progress.set_length((warmup + counted) * launches.len() as u64);
    let mut recorder = Recorder {
        args,
        progress,
        turns: 0,
        frames: vec![Vec::new(); launches.len()],
    };
    let rounds = Rounds {
        warmup,
        counted: Some(counted),
        ignore_failure: args.ignore_failure,
    };
    let mut runner = Runner {
        program,
        timing: Timing::default(),
        signals,
        control: None,
    };
    let series = runner.repeat(launches, rounds, &mut recorder);
    recorder.progress.finish_and_clear();
    (recorder.frames, series)
}

/// The notes on a series, or the error that makes it worthless.
fn conclude(args: &Args, program: &Program, series: &mut Series) -> Result<Vec<Note>> {
    if let Some((turn, error)) = series.error.take() {
        return Err(error.context(format!("`{}`", Printable(&args.commands[turn.command]))));
    }
    let mut notes = wording::notes(program, &series.findings);
    for &incident in &series.incidents {
        if let Incident::SeriesStopped {
            command, status, ..
        } = incident
        {
            let failure = wording::failure(&args.commands[command], status);
            bail!(
                "{failure}\n--show-output shows what it said, and --ignore-failure counts it anyway."
            );
        }
        notes.push(wording::incident(incident, &args.commands));
    }
    if let (Some(total), None) = (series.runs.total(), series.ending.interrupt) {
        let mut sheet = Sheet::new(program.layout.clone());
        sheet.fill_runs(&series.runs);
        notes.extend(wording::notes(
            program,
            &program.findings_after(total, &sheet),
        ));
    }
    Ok(notes)
}

/// The baseline first, and the others with their changes from it.
fn contenders(
    args: &Args,
    saved: Option<&SavedRun>,
    program: &Program,
    frames: &[Vec<Frame>],
) -> Vec<Contender> {
    let mut all = Vec::new();
    if let Some(run) = saved {
        all.push(Contender {
            saved_in: args
                .baseline
                .as_ref()
                .map(|path| path.display().to_string()),
            ..Contender::new(
                run.command.join(" "),
                &run.layout,
                run.frames(FrameKind::Run),
            )
        });
    }
    for (command, frames) in args.commands.iter().zip(frames) {
        all.push(Contender::new(command.clone(), &program.layout, frames));
    }
    if let [baseline, others @ ..] = &mut all[..] {
        for contender in others {
            contender.compare_with(baseline);
        }
    }
    all
}

fn show(args: &Args, document: &Document, environment: &Environment) -> Result<()> {
    environment.notes(!args.json).show(document.notes);
    let mut screen = Screen::new(&environment.stdout);
    if args.json {
        screen.json(document)?;
    } else if args.markdown {
        print::markdown(document.commands, &mut screen)?;
    } else {
        print::text(document.commands, &mut screen)?;
    }
    screen.flush()?;
    for judgement in document
        .gates
        .iter()
        .filter(|judgement| judgement.is_worth_telling())
    {
        writeln!(environment.stderr.clone(), "pmuctl: {}", judgement.message)?;
    }
    Ok(())
}
