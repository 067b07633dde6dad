//! `pmuctl compare`.

mod args;
mod baseline;
mod cells;
mod gate;
mod print;

use std::collections::HashSet;
use std::io::Write;

use anyhow::{Context, Result, ensure};
use indicatif::ProgressBar;

pub use args::Args;

use super::events::Positions;
use super::terminal::{self, Screen};
use super::{Environment, Exit, Usage};
use crate::events::Request;
use crate::process::{Session, Settings};
use crate::results::comparison::Contender;
use crate::results::saved::{FrameKind, Machine, Run};
use crate::results::{Frame, Note, Runs, Sheet};
use crate::sys::{Launch, Signal, Signals};
use crate::text::Printable;
use gate::{Judgement, Status};

/// With a gate, 1 means a regression and nothing else.
pub const UNMEASURED: u8 = 2;

#[derive(serde::Serialize)]
struct Document<'a> {
    commands: &'a [Contender],
    gates: &'a [Judgement],
    notes: &'a [Note],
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
    let request = Request::new(resolver, &query)?;
    let settings = Settings {
        has_command: true,
        exact: args.events.exact,
        ungrouped: args.events.no_group,
        ..Settings::default()
    };
    let mut session = Session::new(environment.kernel.clone(), resolver, request, settings)?;
    let mut notes = session.notes_before();
    if let Some(saved) = &saved {
        baseline::adopt_names(&saved.layout, &mut session.layout);
        notes.extend(baseline::mismatches(
            saved,
            &Machine::of(&catalog),
            &session.layout,
        ));
    }

    let progress = terminal::progress(&environment.stderr);
    let measured = measure(args, &session, &launches, &signals, &progress, &mut notes);
    progress.finish_and_clear();
    let (frames, interrupt) = measured?;
    let mut seen = HashSet::new();
    notes.retain(|note| seen.insert(note.clone()));

    let commands = contenders(args, saved.as_ref(), &session, &frames);
    let mut gates = Vec::new();
    for contender in &commands[1..] {
        gates.extend(
            args.fail_above
                .iter()
                .map(|gate| gate.judge(&commands[0], contender)),
        );
    }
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
        Some(Status::Above) => 1,
        Some(Status::Unmeasured) => UNMEASURED,
        Some(Status::Within) | None => 0,
    };
    Ok(interrupt.map_or(Exit::Code(code), Exit::Signal))
}

/// Runs the commands in rounds, so that drift falls on all alike. Each round starts one command
/// later, so that none always follows the same other.
fn measure(
    args: &Args,
    session: &Session,
    launches: &[Launch],
    signals: &Signals,
    progress: &ProgressBar,
    notes: &mut Vec<Note>,
) -> Result<(Vec<Vec<Frame>>, Option<Signal>)> {
    let (mut frames, mut all) = (vec![Vec::new(); launches.len()], Runs::new(&session.layout));
    let (warmup, rounds) = (
        args.warmup as usize,
        args.warmup as usize + args.runs as usize,
    );
    progress.set_length((rounds * launches.len()) as u64);
    let turns = |round: usize| {
        (round..round + launches.len()).map(move |turn| (round, turn % launches.len()))
    };
    for (round, index) in (0..rounds).flat_map(turns) {
        let command = Printable(&args.commands[index]);
        progress.set_message(if round < warmup {
            format!("warming up: {command}")
        } else {
            format!("run {} of {}: {command}", round - warmup + 1, args.runs)
        });
        // Draws are rate-limited, and a long run after a short one would keep the wrong name.
        progress.force_draw();
        let outcome = session
            .run(Some(&launches[index]), signals, None, &mut ())
            .with_context(|| format!("`{command}`"))?;
        if outcome.ending.interrupt.is_some() {
            return Ok((frames, outcome.ending.interrupt));
        }
        if outcome.ending.failed() {
            let failure = format!("`{command}` failed with status {}", outcome.ending.code());
            ensure!(
                args.ignore_failure,
                "{failure}\n--show-output shows what it said, and --ignore-failure counts it anyway."
            );
            notes.push(Note::Warning(failure));
        }
        if round >= warmup {
            notes.extend(
                outcome
                    .troubles
                    .iter()
                    .map(|trouble| Note::Warning(trouble.to_string()))
                    .chain(outcome.notes),
            );
            all.add(&outcome.frame, &session.layout);
            frames[index].push(outcome.frame);
        }
        progress.inc(1);
    }
    let mut sheet = Sheet::new(session.layout.clone().into());
    sheet.fill_runs(&all);
    notes.extend(session.notes_after(&all, &sheet));
    Ok((frames, None))
}

/// The baseline first, and the others with their changes from it.
fn contenders(
    args: &Args,
    saved: Option<&Run>,
    session: &Session,
    frames: &[Vec<Frame>],
) -> Vec<Contender> {
    let saved = saved.map(|run| Contender {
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
    let fresh = args.commands.iter().zip(frames);
    let fresh =
        fresh.map(|(command, frames)| Contender::new(command.clone(), &session.layout, frames));
    let mut all: Vec<Contender> = saved.into_iter().chain(fresh).collect();
    if let [first, rest @ ..] = &mut all[..] {
        rest.iter_mut()
            .for_each(|contender| contender.compare_with(first));
    }
    all
}

fn show(args: &Args, document: &Document, environment: &Environment) -> Result<()> {
    environment.notes(!args.json).show(document.notes);
    let mut screen = Screen::new(&environment.stdout);
    match (args.json, args.markdown) {
        (true, _) => screen.json(document),
        (_, true) => print::markdown(document.commands, &mut screen),
        _ => print::text(document.commands, &mut screen),
    }?;
    screen.flush()?;
    for judgement in document
        .gates
        .iter()
        .filter(|judgement| judgement.status != Status::Within)
    {
        writeln!(environment.stderr.clone(), "pmuctl: {}", judgement.message)?;
    }
    Ok(())
}
