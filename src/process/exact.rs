//! The later passes of `--exact`, each of which should repeat the first.

use std::fs::File;
use std::io::{self, IsTerminal, Seek, SeekFrom};
use std::os::fd::AsFd;

use anyhow::Result;

use super::{Control, Observer, Outcome, Session, pass};
use crate::results::Note;
use crate::sys::{Launch, Signals};

/// Where standard input stood before the first pass.
enum Input {
    File(File, u64),
    Pipe,
    Other,
}

impl Input {
    fn mark() -> Self {
        let Ok(mut file) = io::stdin().as_fd().try_clone_to_owned().map(File::from) else {
            return Self::Other;
        };
        match file.stream_position() {
            Ok(position) => Self::File(file, position),
            Err(_) if file.is_terminal() => Self::Other,
            Err(_) => Self::Pipe,
        }
    }

    fn rewind(&mut self) -> io::Result<()> {
        if let Self::File(file, position) = self {
            file.seek(SeekFrom::Start(*position)).map(drop)
        } else {
            Ok(())
        }
    }
}

pub(super) fn run(
    session: &Session,
    launch: Option<&Launch>,
    signals: &Signals,
    mut control: Option<&mut Control>,
    observer: &mut dyn Observer,
) -> Result<Outcome> {
    let (passes, mut input) = (session.plan.passes(), Input::mark());
    observer.pass(0, passes);
    let mut outcome = pass::run(
        session,
        0,
        launch,
        signals,
        control.as_deref_mut(),
        observer,
    )?;
    if matches!(input, Input::Pipe) && launch.is_some_and(|launch| !launch.silenced.contains(&0)) {
        outcome.notes.push(Note::Hint(
            "standard input is a pipe, so what one pass reads the next does not get".into(),
        ));
    }
    for number in 1..passes {
        // A command may always exit 1, as grep does. One that crashed is not run again.
        let ending = &mut outcome.ending;
        let crashed =
            ending.status.is_some_and(|status| status.code().is_none()) && !ending.timed_out;
        if !crashed && ending.interrupt.is_none() {
            ending.interrupt = observer.between_passes()?;
        }
        if crashed || ending.interrupt.is_some() {
            let text = format!(
                "stopped after pass {number} of {passes}, so the later passes' events are not counted"
            );
            outcome.notes.push(Note::Warning(text));
            break;
        }
        input.rewind()?;
        observer.pass(number, passes);
        let next = pass::run(
            session,
            number,
            launch,
            signals,
            control.as_deref_mut(),
            observer,
        )?;
        let (first, this) = (outcome.ending.code(), next.ending.code());
        if this != first {
            let which = format!(
                "pass {} of {passes} ended with status {this} and the first with {first}",
                number + 1
            );
            outcome.notes.push(Note::Warning(format!(
                "{which}, so its events and later ones are not counted"
            )));
            outcome.ending = if this == 0 {
                outcome.ending
            } else {
                next.ending
            };
            break;
        }
        outcome
            .frame
            .cells
            .iter_mut()
            .zip(&next.frame.cells)
            .for_each(|(cell, more)| cell.merge(more));
        outcome.troubles.extend(next.troubles);
        outcome.notes.extend(next.notes);
    }
    let total = outcome.frame.collapsed(&session.layout);
    outcome.notes.extend(
        session
            .reference
            .as_ref()
            .and_then(|own| own.disagreement(&session.columns, &total)),
    );
    Ok(outcome)
}
