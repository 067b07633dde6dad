//! Keeps a run's rows in step with its tasks, where each thread or process has a row.

use std::os::fd::BorrowedFd;

use anyhow::Result;

use super::functions::{FunctionError, Session};
use super::newcomers::BirthWatch;
use super::tracer::{Client, Event, Mission, Quarry, TraceError, Tracer};
use super::{Runner, command};
use crate::host::Procfs;
use crate::measure::counters::OpenError;
use crate::measure::{
    Arrival, Finding, Program, RowsBy, Run, SharedTaskTable, Start, TaskError, TaskFinding,
};
use crate::results::Target;
use crate::sys::{Launch, Pid};

/// This client gives each traced task its counters and its row.
struct RowKeeper {
    table: SharedTaskTable,
    /// How the tasks that the tracer finds come to be counted.
    found_as: Arrival,
}

impl Client for RowKeeper {
    fn hear(&mut self, event: &Event) {
        let mut table = self.table.lock();
        match *event {
            Event::Found(task) => table.add(task.tid, task.pid, self.found_as),
            Event::Born { task, parent } => table.add(task.tid, task.pid, Arrival::Born { parent }),
            Event::Exec {
                pid,
                former_tid,
                is_detached,
            } => {
                table.exec(former_tid, pid);
                if is_detached {
                    table.reopen(pid);
                }
            }
            Event::Named { tid, ref name } => table.rename(tid, name),
            Event::Paused(_) => {}
            Event::Hindered(tid) => table.mark_incomplete(tid),
            Event::Ended(tid) => table.end(tid),
        }
    }
}

/// This is all that follows the tasks of one pass. For most runs, nothing does.
#[derive(Default)]
pub(super) struct Following<'a> {
    table: Option<SharedTaskTable>,
    tracer: Option<Tracer<'a>>,
    birth_watch: Option<BirthWatch>,
    findings: Vec<TaskFinding>,
}

/// This is what came of following a pass's tasks.
pub(super) struct Followed {
    pub findings: Vec<Finding>,
    /// Why some tasks were not counted. The rows are whole all the same.
    pub error: Option<anyhow::Error>,
}

impl<'a> Runner<'a> {
    /// Gives rows to the tasks that are there, and traces them if that was asked for. `held` is the
    /// command, which must not yet have been let go.
    pub(super) fn follow(&self, run: &Run, held: Option<(Pid, &Launch)>) -> Result<Following<'a>> {
        let settings = &self.program.settings;
        let mut following = Following::default();
        let Some(table) = run.task_table() else {
            if settings.rows_by == RowsBy::Thread && matches!(settings.target, Target::Tasks { .. })
            {
                following.birth_watch = Some(BirthWatch::start(self.program, run));
            }
            return Ok(following);
        };

        let is_whole_machine = matches!(settings.target, Target::Cpus(_));
        if is_whole_machine {
            add_untraced(&self.program.host.procfs, table, held.map(|(pid, _)| pid));
        }
        match Tracer::start(self.mission(table, held), self.signals) {
            Ok(tracer) => following.tracer = Some(tracer),
            // The machine's other tasks are worth counting without the command's.
            Err(error) if is_whole_machine => {
                let refusal = error.downcast::<TraceError>()?.refusal;
                following.findings = vec![TaskFinding::CommandUntraced(refusal)];
            }
            Err(error) => return Err(error),
        }

        if let Some(error) = table.lock().error() {
            return Err(plain_error(error));
        }
        if !is_whole_machine && table.lock().is_empty() {
            return Err(OpenError::Gone.into());
        }
        following.table = Some(table.clone());
        Ok(following)
    }

    /// Traces the held command, so that `session` can probe its functions.
    pub(super) fn follow_functions(
        &self,
        session: &mut Session,
        pid: Pid,
        launch: &Launch,
    ) -> Result<Following<'a>> {
        let program = command::find_program(&launch.argv[0]);
        let mission = Mission {
            quarry: Quarry::Command { pid, program },
            follows_births: true,
            command: Some(pid),
            clients: vec![session.client()],
        };
        let tracer = match Tracer::start(mission, self.signals) {
            Ok(tracer) => tracer,
            Err(error) => {
                let refusal = error.downcast::<TraceError>()?.refusal;
                return Err(FunctionError::Untraceable(refusal).into());
            }
        };
        session.start_reading()?;
        Ok(Following {
            tracer: Some(tracer),
            ..Following::default()
        })
    }

    fn mission(&self, table: &SharedTaskTable, held: Option<(Pid, &Launch)>) -> Mission {
        let settings = &self.program.settings;
        let mut found_as = Arrival::Running;
        let quarry = match (&settings.target, held) {
            (Target::Tasks { processes, threads }, _) => Quarry::Running {
                processes: processes.clone(),
                threads: threads.clone(),
            },
            (_, Some((pid, launch))) => {
                let starts_on_exec = self.timing.start == Start::AtOnce;
                found_as = Arrival::Command { starts_on_exec };
                let program = command::find_program(&launch.argv[0]);
                Quarry::Command { pid, program }
            }
            (_, None) => unreachable!("only attached tasks and commands are traced"),
        };
        let table = table.clone();
        Mission {
            quarry,
            follows_births: settings.inherit,
            command: held.map(|(pid, _)| pid),
            clients: vec![Box::new(RowKeeper { table, found_as })],
        }
    }
}

/// Counts every thread that the machine has now, but not the held `command`.
fn add_untraced(procfs: &Procfs, table: &SharedTaskTable, command: Option<Pid>) {
    // All are listed before any is opened, or one that had inherited by then would be counted twice.
    let mut threads = Vec::new();
    for pid in procfs.processes() {
        if Some(pid) != command {
            threads.extend(procfs.threads(pid).into_iter().map(|tid| (tid, pid)));
        }
    }
    threads.sort_unstable();
    let mut table = table.lock();
    for (tid, pid) in threads {
        table.add(tid, pid, Arrival::Untraced);
    }
}

/// An error in opening a task's counters is told as it would be for any other target.
fn plain_error(error: TaskError) -> anyhow::Error {
    match error {
        TaskError::Open(error) => error.into(),
        error @ TaskError::OutOfDescriptors { .. } => error.into(),
    }
}

impl Following<'_> {
    /// While this is so, nothing else may wait for a child.
    pub fn is_tracing(&self) -> bool {
        self.tracer.is_some()
    }

    /// A descriptor that becomes ready when it is time to call [`Following::suspend`].
    pub fn suspension(&self) -> Option<BorrowedFd<'_>> {
        self.tracer.as_ref()?.suspension()
    }

    pub fn suspend(&self) {
        if let Some(tracer) = &self.tracer {
            tracer.suspend();
        }
    }

    /// Lets every task go. The run must have been stopped, and not yet finished.
    pub fn stop(self, program: &Program) -> Followed {
        let mut findings = self.findings;
        if let Some(tracer) = self.tracer {
            findings.extend(tracer.stop());
        }
        if let Some(birth_watch) = self.birth_watch {
            findings.extend(birth_watch.findings(program));
        }
        let error = self.table.and_then(|table| table.lock().error());
        Followed {
            findings: findings.into_iter().map(Finding::Task).collect(),
            error: error.map(plain_error),
        }
    }
}
