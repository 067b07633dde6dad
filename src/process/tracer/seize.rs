//! Begins to trace the tasks that are there already.

use std::collections::HashSet;
use std::path::PathBuf;

use super::hindrance::{Candidate, Inspector};
use super::{Task, TraceError};
use crate::host::Procfs;
use crate::host::tracing::{Hindrance, Refusal};
use crate::sys::trace::{self, Thread, TraceOptions};
use crate::sys::{Errno, Pid};

/// A quarry is what a tracer starts from.
pub enum Quarry {
    /// A command that is held before its exec, with the program that it will run if there is one.
    Command { pid: Pid, program: Option<PathBuf> },
    /// All the threads of some running processes, and some single threads.
    Running {
        processes: Vec<Pid>,
        threads: Vec<Pid>,
    },
}

/// This seizes tasks for the calling thread, and lists them.
pub(super) struct Seizure<'a> {
    pub procfs: &'a Procfs,
    pub tracer: Thread,
    pub follows_births: bool,
    pub found: Vec<Task>,
}

impl Seizure<'_> {
    pub fn take(&mut self, quarry: &Quarry, inspector: &mut Inspector) -> Result<(), TraceError> {
        match quarry {
            Quarry::Command { pid, program } => {
                let seized = match self.hindrance(*pid, program.as_ref(), inspector) {
                    Some(hindrance) => Err(Refusal::Hindered(hindrance)),
                    None => self.seize(*pid, false),
                };
                seized.map_err(|refusal| TraceError {
                    task: None,
                    refusal,
                })
            }
            Quarry::Running { processes, threads } => self.take_running(processes, threads),
        }
    }

    fn hindrance(
        &self,
        pid: Pid,
        program: Option<&PathBuf>,
        inspector: &mut Inspector,
    ) -> Option<Hindrance> {
        let program = program?;
        let status = self.procfs.task_status(pid)?;
        let candidate = Candidate {
            tid: pid,
            status: &status,
            program,
            name: &program.file_name()?.to_string_lossy(),
        };
        match inspector.hindrance(self.procfs, &candidate)? {
            // The held command has our own capabilities.
            Hindrance::Privileges if status.may_trace_all() => None,
            hindrance => Some(hindrance),
        }
    }

    /// A thread that is not yet seized may start another, so the threads are listed until there is
    /// none that is new. Those that seized ones start cannot run, and so this comes to an end.
    fn take_running(&mut self, processes: &[Pid], threads: &[Pid]) -> Result<(), TraceError> {
        let mut seen = HashSet::new();
        loop {
            let mut listed = Vec::new();
            for &process in processes {
                listed.extend(self.procfs.threads(process));
            }
            listed.extend(threads);
            let seen_before = seen.len();
            for tid in listed {
                if seen.insert(tid) {
                    self.seize(tid, true).map_err(|refusal| TraceError {
                        task: Some(tid),
                        refusal,
                    })?;
                }
            }
            // Where births do not stop a task, its process may never be done with them.
            if seen.len() == seen_before || !self.follows_births {
                return Ok(());
            }
        }
    }

    /// A task that has ended is passed over.
    fn seize(&mut self, tid: Pid, may_have_siblings: bool) -> Result<(), Refusal> {
        if self.procfs.is_of_another_namespace()
            || self.procfs.process_of(self.tracer.id()).is_none()
        {
            return Err(Refusal::ForeignProcfs);
        }
        let Some(pid) = self.procfs.process_of(tid) else {
            return Ok(());
        };
        let options = TraceOptions {
            births: self.follows_births,
            exit: may_have_siblings && tid == pid,
        };
        let Err(errno) = trace::seize(tid, options) else {
            self.found.push(Task { tid, pid });
            return Ok(());
        };
        let Some(status) = self.procfs.task_status(tid) else {
            return Ok(());
        };
        let was_born_traced = status.tracer() == Some(self.tracer.id());
        if errno == Errno::SRCH || status.has_ended() || was_born_traced {
            return Ok(());
        }
        Err(self.procfs.refusal(&status, errno))
    }
}
