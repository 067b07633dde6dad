//! Follows a command, and gives each of its threads probes on the functions that were asked for.
//!
//! The tracer holds every task at its birth and at each exec. An event stops a task whenever it has
//! mapped a file's code, as in `dlopen`. So each file is searched (`finder`) and its probes are on
//! every thread (`processes`) before any of its code runs. A thread of ours reads the probes'
//! samples meanwhile (`threads`), and at the end `verdict` says what the rows are worth.

mod absence;
mod definitions;
mod error;
mod finder;
mod log;
mod processes;
mod programs;
mod threads;
mod verdict;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::Result;

pub use error::FunctionError;

use super::tracer::{Client, Event};
use crate::host::uprobes::{Hold, Uprobes};
use crate::measure::functions::{self, FunctionFinding, Recipe};
use crate::measure::{Finding, Outcome, Program};
use crate::results::regions::Split;
use crate::sys::{Attr, Pid};
use finder::Finder;
use processes::Processes;
use threads::{Reader, Threads};

/// This is what a count of functions keeps from one run to the next. Dropping it removes the probes.
pub struct Probing {
    program: Arc<Program>,
    split: Split,
    /// There is one for each pass.
    recipes: Vec<Arc<Recipe>>,
    finder: Arc<Mutex<Finder>>,
    /// The tracepoint that fires when a task asks for a mapping.
    mmap: Attr,
    _mmap_hold: Hold,
    overhead: FunctionFinding,
}

impl Probing {
    /// Makes one if the program counts functions. The error is a [`FunctionError`].
    pub fn start(program: &Arc<Program>) -> Result<Option<Self>> {
        let names = &program.settings.functions;
        let Some(split) = program.settings.regions else {
            return Ok(None);
        };
        if names.is_empty() {
            return Ok(None);
        }
        absence::check_paths(names)?;
        let host = &program.host;
        let tracefs = host.tracefs().map_err(|_| FunctionError::Forbidden)?;
        let mut uprobes = Uprobes::open(tracefs, &host.procfs).map_err(FunctionError::of)?;
        let Ok(Some(mmap)) = tracefs.id("syscalls", "sys_enter_mmap") else {
            return Err(FunctionError::Unsupported.into());
        };
        let mmap = Attr::new(Attr::TRACEPOINT, mmap);
        let mmap_hold = Hold::on(mmap).map_err(FunctionError::of)?;

        let mut recipes = Vec::new();
        for pass in 0..program.plan.passes() {
            recipes.push(Arc::new(Recipe::new(program, pass)));
        }
        let overhead = functions::overhead(program, &recipes, &mut uprobes);
        let finder = Finder::new(names, uprobes);
        Ok(Some(Self {
            program: program.clone(),
            split,
            recipes,
            finder: Arc::new(Mutex::new(finder)),
            mmap,
            _mmap_hold: mmap_hold,
            overhead,
        }))
    }

    /// Readies one pass of `command`, which is still held.
    pub(super) fn session(&self, pass: usize, command: Pid) -> Result<Session> {
        let functions = self.program.settings.functions.len();
        let threads = Arc::new(Threads::new(self.recipes[pass].clone(), functions)?);
        let procfs = self.program.host.procfs.clone();
        let processes = Processes::new(
            self.finder.clone(),
            threads.clone(),
            procfs,
            self.mmap,
            command,
        );
        Ok(Session {
            pass,
            processes: Arc::new(Mutex::new(processes)),
            threads,
            reader: None,
        })
    }

    /// Puts a session's functions in its outcome. The tracer must have stopped.
    pub(super) fn conclude(&self, session: Session, outcome: &mut Outcome) -> Conclusion {
        drop(session.reader);
        let log = lock(&session.processes).take_log();
        let verdict = verdict::judge(log, &mut lock(&self.finder), outcome);
        let recipe = &self.recipes[session.pass];
        outcome.replace_with_functions(&self.program, recipe, &verdict.functions, self.split);
        outcome
            .findings
            .extend(verdict.findings.into_iter().map(Finding::Function));
        if verdict
            .functions
            .iter()
            .any(|function| !function.threads.is_empty())
        {
            outcome
                .findings
                .push(Finding::Function(self.overhead.clone()));
        }
        verdict.conclusion
    }
}

/// A conclusion says whether a pass has counted the functions that were asked for.
pub(super) enum Conclusion {
    Counted,
    /// The command ran and the rows are worth showing, but some name means nothing that can be probed.
    Lacking(FunctionError),
    /// That was certain before the command had begun its work, so it was stopped.
    Forestalled(FunctionError),
}

/// A session is the probing of one pass.
pub(super) struct Session {
    pass: usize,
    processes: Arc<Mutex<Processes>>,
    threads: Arc<Threads>,
    reader: Option<Reader>,
}

impl Session {
    pub fn client(&self) -> Box<dyn Client> {
        Box::new(SharedProcesses(self.processes.clone()))
    }

    /// This must follow the tracer's start, so that the reader has the same signals blocked.
    pub fn start_reading(&mut self) -> Result<()> {
        self.reader = Some(Reader::start(self.threads.clone())?);
        Ok(())
    }
}

/// This lends a session's processes to the tracer's thread.
struct SharedProcesses(Arc<Mutex<Processes>>);

impl Client for SharedProcesses {
    fn hear(&mut self, event: &Event) {
        lock(&self.0).hear(event);
    }
}

/// A panic on another thread is raised again when that thread is joined.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
