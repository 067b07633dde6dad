//! The passes of an exact count, each of which should repeat the first.

use std::fs::File;
use std::io::{self, IsTerminal, Seek, SeekFrom};
use std::os::fd::AsFd;

use anyhow::Result;

use super::{Incident, Observer, Ran, Runner};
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
        launch: Option<&Launch>,
        observer: &mut dyn Observer,
    ) -> Result<Ran> {
        let passes = self.program.plan.passes();
        if passes == 1 {
            return self.pass(0, launch, observer);
        }
        let mut input = Input::mark();
        observer.pass(0, passes);
        let mut first = self.pass(0, launch, observer)?;
        if matches!(input, Input::Pipe)
            && launch.is_some_and(|launch| !launch.silenced.contains(&0))
        {
            first.incidents.push(Incident::InputIsPipe);
        }

        for pass in 1..passes {
            // A command may always exit 1, as grep does. One that crashed is not run again.
            let has_crashed = first.ending.has_crashed();
            if !has_crashed && first.ending.interrupt.is_none() {
                first.ending.interrupt = observer.after_command()?;
            }
            if !has_crashed && first.ending.interrupt.is_none() {
                first.ending.interrupt = observer.before_command()?;
            }
            if has_crashed || first.ending.interrupt.is_some() {
                first
                    .incidents
                    .push(Incident::PassesStopped { done: pass, passes });
                break;
            }

            input.rewind()?;
            observer.pass(pass, passes);
            let next = self.pass(pass, launch, observer)?;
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
            for (cell, more) in first
                .outcome
                .total
                .cells
                .iter_mut()
                .zip(&next.outcome.total.cells)
            {
                cell.merge(more);
            }
            first.outcome.findings.extend(next.outcome.findings);
        }
        first
            .outcome
            .findings
            .extend(self.program.disagreement_of_passes(&first.outcome.total));
        Ok(first)
    }
}
