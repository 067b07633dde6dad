//! The passes of an exact count, each of which should repeat the first.

use std::fs::File;
use std::io::{self, IsTerminal, Seek, SeekFrom};
use std::os::fd::AsFd;

use anyhow::Result;

use super::{Attempt, Incident, Observer, Runner};
use crate::measure::{Finding, TaskFinding};
use crate::results::Gap;
use crate::sys::Launch;

/// Where standard input stood before the first pass.
enum Input {
    File { file: File, position: u64 },
    Pipe,
    Other,
}

impl Input {
    fn mark() -> Self {
        let Ok(mut file) = io::stdin().as_fd().try_clone_to_owned().map(File::from) else {
            return Self::Other;
        };
        match file.stream_position() {
            Ok(position) => Self::File { file, position },
            Err(_) if file.is_terminal() => Self::Other,
            Err(_) => Self::Pipe,
        }
    }

    fn rewind(&mut self) -> io::Result<()> {
        if let Self::File { file, position } = self {
            file.seek(SeekFrom::Start(*position))?;
        }
        Ok(())
    }
}

impl Runner<'_> {
    /// Counts every event once: in one run of the command, or in one for each pass.
    pub(super) fn all_passes(
        &mut self,
        command: usize,
        launch: Option<&Launch>,
        observer: &mut dyn Observer,
    ) -> Result<Attempt> {
        let passes = self.program.plan.passes();
        if passes == 1 {
            return self.pass(0, launch, observer);
        }
        let mut input = Input::mark();
        observer.pass(0, passes);
        let mut first = match self.pass(0, launch, observer)? {
            Attempt::Ran(first) => first,
            forestalled @ Attempt::Forestalled(_) => return Ok(forestalled),
        };
        if matches!(input, Input::Pipe)
            && launch.is_some_and(|launch| !launch.silenced.contains(&0))
        {
            first.incidents.push(Incident::InputIsPipe);
        }

        let mut done = 1;
        for pass in 1..passes {
            // A command may always exit 1, as grep does. One that crashed is not run again.
            let stopped = Incident::PassesStopped { done: pass, passes };
            if first.ending.has_crashed() || first.ending.interrupt.is_some() {
                first.incidents.push(stopped);
                break;
            }
            let next = match self.later_pass(pass, command, launch, &mut input, observer) {
                Ok(Attempt::Ran(next)) => next,
                Ok(Attempt::Forestalled(signal)) => {
                    first.ending.interrupt = Some(signal);
                    first.incidents.push(stopped);
                    break;
                }
                Err(error) => {
                    first.error = Some(error);
                    first.incidents.push(stopped);
                    break;
                }
            };
            let status = next.ending.code();
            let first_status = first.ending.code();
            if status != first_status {
                first.incidents.push(Incident::PassEndedOtherwise {
                    pass,
                    passes,
                    status,
                    first_status,
                });
                if status != 0 {
                    first.ending = next.ending;
                }
                break;
            }
            if next.outcome.end != first.outcome.end {
                first
                    .incidents
                    .push(Incident::PassesEndedApart { pass, passes });
                break;
            }
            let layout = &self.program.layout;
            if layout.has_regions() {
                first.outcome.add_regions_of(&next.outcome);
            } else if !first.outcome.total.add_pass(&next.outcome.total, layout) {
                let finding = Finding::Task(TaskFinding::PassesHadOtherTasks);
                first.outcome.findings.push(finding);
            }
            first.error = first.error.or(next.error);
            first.outcome.findings.extend(next.outcome.findings);
            done += 1;
        }
        if done < passes {
            first.outcome.record_gap(Gap::Passes);
        }
        first
            .outcome
            .findings
            .extend(self.program.disagreement_of_passes(&first.outcome.total));
        Ok(Attempt::Ran(first))
    }

    /// Puts the world back as it was before the first pass, and counts another.
    fn later_pass(
        &mut self,
        pass: usize,
        command: usize,
        launch: Option<&Launch>,
        input: &mut Input,
        observer: &mut dyn Observer,
    ) -> Result<Attempt> {
        if let Some(signal) = self.hooks.after(self.signals)? {
            return Ok(Attempt::Forestalled(signal));
        }
        if let Some(signal) = self.hooks.before(command, self.signals)? {
            return Ok(Attempt::Forestalled(signal));
        }
        input.rewind()?;
        observer.pass(pass, self.program.plan.passes());
        self.pass(pass, launch, observer)
    }
}
