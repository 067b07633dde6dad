//! Runs commands again and again. `stat` repeats one command with it, and `compare` several.

use std::process::ExitStatus;

use anyhow::Result;

use super::{Attempt, Ending, Incident, Observer, Runner};
use crate::measure::Finding;
use crate::results::{End, Runs};
use crate::sys::Launch;

/// An exact count would report the same disagreement of each repeat, in other numbers.
const MOST_FINDINGS: usize = 100;

/// How often each command is run, and what a failure means.
#[derive(Debug, Clone, Copy)]
pub struct Rounds {
    /// Rounds that come first, and are not counted.
    pub warmup: u64,
    /// `None` goes on until a signal comes.
    pub counted: Option<u64>,
    /// Whether a run that fails is counted like any other. Otherwise it ends the series.
    pub ignore_failure: bool,
}

/// One run in a series.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Turn {
    /// Which of the commands is run.
    pub command: usize,
    /// The round, from 0; `None` while warming up.
    pub round: Option<u64>,
}

/// What a series of runs has come to.
pub struct Series {
    /// The counted runs of all the commands together.
    pub runs: Runs,
    /// How the last run ended, but with the status of the first run that crashed, if any did.
    pub ending: Ending,
    first_crash: Option<ExitStatus>,
    pub findings: Vec<Finding>,
    pub incidents: Vec<Incident>,
    /// What broke the series off, and in which turn. The runs before it are not lost.
    pub error: Option<(Turn, anyhow::Error)>,
}

impl Runner<'_> {
    /// Runs the commands in rounds, so that drift falls on all alike. Each round starts one command
    /// later, so that none always follows the same other. With no commands, each round counts the
    /// target until something else ends it.
    pub fn repeat(
        &mut self,
        launches: &[Launch],
        rounds: Rounds,
        observer: &mut dyn Observer,
    ) -> Series {
        let mut series = Series {
            runs: Runs::default(),
            ending: Ending::default(),
            first_crash: None,
            findings: Vec::new(),
            incidents: Vec::new(),
            error: None,
        };
        let commands = launches.len().max(1);
        let all_rounds = rounds
            .counted
            .map_or(u64::MAX, |counted| counted.saturating_add(rounds.warmup));
        'rounds: for round in 0..all_rounds {
            for offset in 0..commands {
                let command = (round as usize + offset) % commands;
                let turn = Turn {
                    command,
                    round: round.checked_sub(rounds.warmup),
                };
                match self.take_turn(turn, launches.get(command), rounds, observer, &mut series) {
                    Ok(true) => {}
                    Ok(false) => break 'rounds,
                    Err(error) => {
                        series.error = Some((turn, error));
                        break 'rounds;
                    }
                }
            }
        }
        // A status may be a command's answer, as grep's is. A crash never is, and must not be hidden.
        if series.first_crash.is_some() {
            series.ending.status = series.first_crash;
            series.ending.was_told_to_end = false;
        }
        if self
            .control
            .as_ref()
            .is_some_and(|control| control.had_unknown_order)
        {
            series.incidents.push(Incident::UnknownOrder);
        }
        series
    }

    /// Says whether the series is to go on.
    fn take_turn(
        &mut self,
        turn: Turn,
        launch: Option<&Launch>,
        rounds: Rounds,
        observer: &mut dyn Observer,
        series: &mut Series,
    ) -> Result<bool> {
        observer.turn(turn);
        series.ending.interrupt = self.hooks.before(turn.command, self.signals)?;
        if series.ending.interrupt.is_some() {
            return Ok(false);
        }
        let mut ran = match self.all_passes(turn.command, launch, observer)? {
            Attempt::Ran(ran) => *ran,
            Attempt::Forestalled(signal) => {
                series.ending.interrupt = Some(signal);
                return Ok(false);
            }
        };
        series.ending = ran.ending;
        let is_interrupted = series.ending.interrupt.is_some();
        if series.ending.has_crashed() && !is_interrupted {
            series.first_crash = series.first_crash.or(series.ending.status);
        }
        let stops_at_failure = series.ending.has_failed() && !rounds.ignore_failure;
        let broke_off = is_interrupted
            || stops_at_failure
            || ran.error.is_some()
            || ran.outcome.end == End::OutputFailed;
        let done = series.runs.made();

        if turn.round.is_some() {
            add_new(&mut series.findings, ran.outcome.findings.iter().cloned());
            // A run that broke off would drag the mean down, but alone it is all that there is to show.
            if !broke_off || done == 0 {
                series.runs.add(&ran.outcome.total, &ran.outcome.layout);
                observer.counted(turn, &ran.outcome);
                if let Some(error) = observer.take_write_error() {
                    series.ending.write_error.get_or_insert(error);
                }
            } else {
                observer.left_out(&ran.outcome);
                // The runs that are shown had all of their passes.
                ran.incidents
                    .retain(|incident| !matches!(incident, Incident::PassesStopped { .. }));
            }
            add_new(&mut series.incidents, ran.incidents);
        }
        if let Some(error) = ran.error {
            return Err(error);
        }
        if series.ending.has_failed() && !is_interrupted {
            let status = series.ending.code();
            let incident = if !rounds.ignore_failure {
                Incident::SeriesStopped {
                    command: turn.command,
                    status,
                    done,
                }
            } else {
                Incident::FailureIgnored {
                    command: turn.command,
                    status,
                }
            };
            add_new(&mut series.incidents, [incident]);
        }

        if !is_interrupted && (series.ending.code() == 0 || self.hooks.follows_failure()) {
            series.ending.interrupt = self.hooks.after(self.signals)?;
        }
        Ok(!broke_off && series.ending.interrupt.is_none() && series.ending.write_error.is_none())
    }
}

fn add_new<T: PartialEq>(known: &mut Vec<T>, more: impl IntoIterator<Item = T>) {
    for item in more {
        if known.len() < MOST_FINDINGS && !known.contains(&item) {
            known.push(item);
        }
    }
}
