//! Running commands under a prepared program: forks, signals, orphans and repeats.
//!
//! All of this affects the whole process, so it belongs to the command and not to the library.

mod command;
mod control;
mod exact;
mod following;
mod functions;
mod newcomers;
pub mod outlet;
mod pass;
mod regions;
mod repeat;
mod tracer;

use std::io;
use std::ops::ControlFlow;
use std::os::fd::BorrowedFd;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::Arc;

use anyhow::Result;

pub use command::{ExecError, is_program, run_uncounted};
pub use control::Control;
pub use functions::{FunctionError, Probing};
pub use repeat::{Rounds, Series, Turn};
pub use tracer::TraceError;

use crate::measure::counters::Trouble;
use crate::measure::{Outcome, Program, Timing};
use crate::results::Frame;
use crate::sys::{Signal, Signals};
use crate::time::Nanos;

/// How long after a signal the command has to end, and an output's reader to take something.
const GRACE: Nanos = Nanos::from_secs(2);

/// Runs commands under one program's counters.
pub struct Runner<'a> {
    pub program: &'a Arc<Program>,
    pub timing: Timing,
    pub signals: &'a Signals,
    pub control: Option<Control>,
    /// This must be there if the program counts functions.
    pub probing: Option<Probing>,
    pub hooks: &'a dyn Hooks,
}

/// Hooks are what is done around each execution of a command, uncounted. Each step returns any
/// signal that came meanwhile.
pub trait Hooks {
    /// Readies the world for the command at this index.
    fn before(&self, command: usize, signals: &Signals) -> Result<Option<Signal>>;

    /// Whether `after` also follows a run whose status is not 0.
    fn follows_failure(&self) -> bool {
        true
    }

    fn after(&self, _signals: &Signals) -> Result<Option<Signal>> {
        Ok(None)
    }
}

/// Hears of a series of runs as it goes.
pub trait Observer {
    /// A run is about to begin.
    fn turn(&mut self, _turn: Turn) {}

    /// One of a run's several passes is about to begin.
    fn pass(&mut self, _pass: usize, _of: usize) {}

    /// This is called from the read loop, and must not allocate unless it draws a screen.
    fn interval(&mut self, _frame: &Frame) -> io::Result<()> {
        Ok(())
    }

    /// This is called from the read loop, like `interval`.
    fn trouble(&mut self, _trouble: Trouble) {}

    /// A descriptor that the read loop is also to wake for. It must stay open until `stopped`.
    fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        None
    }

    /// That descriptor is ready. The answer says whether counting is to go on. An observer that
    /// obeys Ctrl-Z itself calls `before_suspending` first, so that a traced command gets it too.
    fn attend(&mut self, _before_suspending: &dyn Fn()) -> io::Result<ControlFlow<()>> {
        Ok(ControlFlow::Continue(()))
    }

    /// The counters have been stopped, and the command is about to be ended or waited for.
    fn stopped(&mut self) {}

    /// Why the last run could not be written out, if it could not. That ends the series.
    fn take_write_error(&mut self) -> Option<io::Error> {
        None
    }

    /// A run has been added to the series.
    fn counted(&mut self, _turn: Turn, _outcome: &Outcome) {}

    /// A run has ended the series, and is left out of it. Its intervals have been told already.
    fn left_out(&mut self, _outcome: &Outcome) {}
}

/// How the command, and pmuctl's own part in a run, ended.
#[derive(Debug, Default)]
pub struct Ending {
    /// The command's, if there was one.
    pub status: Option<ExitStatus>,
    /// The signal that told pmuctl to stop.
    pub interrupt: Option<Signal>,
    /// Whether pmuctl ended the command as it had been asked to, so that its status is no failure.
    pub was_told_to_end: bool,
    pub write_error: Option<io::Error>,
}

impl Ending {
    /// The status as a shell would report it.
    pub fn code(&self) -> u8 {
        match self.interrupt {
            Some(signal) => 128 + signal.number() as u8,
            None => self.status.map_or(0, shell_status),
        }
    }

    pub fn has_failed(&self) -> bool {
        self.code() != 0 && !self.was_told_to_end
    }

    fn has_crashed(&self) -> bool {
        self.status.is_some_and(|status| status.signal().is_some()) && !self.was_told_to_end
    }
}

fn shell_status(status: ExitStatus) -> u8 {
    match status.signal() {
        Some(signal) => 128 + signal as u8,
        None => status.code().unwrap_or(0) as u8,
    }
}

/// One run of a command, with all of its passes.
struct Ran {
    outcome: Outcome,
    ending: Ending,
    incidents: Vec<Incident>,
    /// What kept a later pass from being counted. The passes before it are not lost.
    error: Option<anyhow::Error>,
}

/// What came of setting out to run a command.
enum Attempt {
    Ran(Box<Ran>),
    /// This signal came first, so the command was never started.
    Forestalled(Signal),
}

/// Something about the running of the commands that the user should know. Passes count from 0.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Incident {
    /// Standard input cannot be rewound between passes.
    InputIsPipe,
    /// A crash, a signal or an error came before the last pass.
    PassesStopped {
        done: usize,
        passes: usize,
    },
    PassEndedOtherwise {
        pass: usize,
        passes: usize,
        status: u8,
        first_status: u8,
    },
    /// One pass was cut short and another was not, though their statuses were the same.
    PassesEndedApart {
        pass: usize,
        passes: usize,
    },
    /// A command failed after `done` runs had been counted.
    SeriesStopped {
        command: usize,
        status: u8,
        done: u64,
    },
    FailureIgnored {
        command: usize,
        status: u8,
    },
    /// The controlling program gave an order that means nothing.
    UnknownOrder,
}
