//! Counts each task by itself, in a row for it or for its process.
//!
//! A counter that is inherited gives only the sum of a task and its descendants. So each task gets
//! counters of its own at its birth, which someone who traces the tasks must report.

mod ledger;

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::counters::{Attachment, OpenError, Scope, Sites, TaskCounters, Trouble};
use super::{Program, RowsBy, TaskFinding};
use crate::host::Class;
use crate::results::reading::Tally;
use crate::results::{Frame, RowId, RowTask};
use crate::sys::{Pid, process};
use crate::time::Nanos;
use ledger::Ledger;

/// These are left for the rest of the process, which reads names and writes files.
const SPARE_DESCRIPTORS: usize = 12;

/// This is the reason why some tasks had no counters. They have their rows all the same.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum TaskError {
    #[error(
        "{uncounted} of the tasks could not be counted: {live} were alive at once, each needs \
         {each} of the file descriptors, and the limit is {limit} in all"
    )]
    OutOfDescriptors {
        uncounted: usize,
        live: usize,
        each: usize,
        limit: u64,
    },
    #[error(transparent)]
    Open(OpenError),
}

/// An arrival says how a task comes to be counted.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Arrival {
    /// It is the command, held before its exec.
    Command { starts_on_exec: bool },
    /// It was running already, and is traced from now on.
    Running,
    /// It is one of the rest of the machine's, and is not traced, so what it starts is added to its row.
    Untraced,
    /// It is new, and has not yet run.
    Born { parent: Option<Pid> },
}

/// This is a task that has arrived and has not ended.
#[derive(Clone, Copy)]
struct LiveTask {
    row: RowId,
    /// Whether the row goes by this task's name.
    names_row: bool,
    /// If its counts are not those of all that it would have done, this is when that began or when
    /// it was last read, whichever is later.
    incomplete_since: Option<Nanos>,
}

/// This is a task table that a run and a tracer can both reach.
#[derive(Clone)]
pub struct SharedTaskTable(Arc<Mutex<TaskTable>>);

impl SharedTaskTable {
    pub(super) fn new(program: &Arc<Program>, pass: usize) -> Self {
        Self(Arc::new(Mutex::new(TaskTable::new(program.clone(), pass))))
    }

    pub fn lock(&self) -> MutexGuard<'_, TaskTable> {
        // A panic on the other thread is passed on when that is joined.
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A task table has the counters of the live tasks of one pass, and the rows of all of them.
pub struct TaskTable {
    program: Arc<Program>,
    pass: usize,
    pub(super) counters: TaskCounters,
    ledger: Ledger,
    live: BTreeMap<Pid, LiveTask>,
    /// The row of the first thread of the latest process to have each id.
    processes: HashMap<Pid, RowId>,
    /// The positions of the columns that this pass counts for a task.
    counted_columns: Vec<usize>,
    /// How many descriptors each task takes, and for how many tasks there are enough.
    descriptors_each: usize,
    room: usize,
    most_live: usize,
    without_descriptors: usize,
    open_error: Option<OpenError>,
    findings: Vec<TaskFinding>,
}

impl TaskTable {
    fn new(program: Arc<Program>, pass: usize) -> Self {
        let mut counted_columns = Vec::new();
        for (position, &column) in program.columns.iter().enumerate() {
            let mut groups = program.plan.groups_of(column);
            if groups.any(|group| group.pass == pass && group.home.pmu.class != Class::Uncore) {
                counted_columns.push(position);
            }
        }
        let sites = sites(&program, 0, Arrival::Running);
        let descriptors_each = attachment(&program, pass, &sites).descriptors();
        let taken = program.host.procfs.open_descriptors() + SPARE_DESCRIPTORS;
        let free = (process::file_limit() as usize).saturating_sub(taken);
        Self {
            counters: TaskCounters::new(program.kernel.clone()),
            ledger: Ledger::new(program.columns.len()),
            program,
            pass,
            live: BTreeMap::new(),
            processes: HashMap::new(),
            counted_columns,
            descriptors_each,
            room: free.checked_div(descriptors_each).unwrap_or(usize::MAX),
            most_live: 0,
            without_descriptors: 0,
            open_error: None,
            findings: Vec::new(),
        }
    }

    /// Whether no task has ever arrived.
    pub fn is_empty(&self) -> bool {
        self.most_live == 0
    }

    /// Begins to count the thread `tid` of the process `pid`.
    pub fn add(&mut self, tid: Pid, pid: Pid, arrival: Arrival) {
        // The id may have been that of an untraced task, whose end nobody reports.
        self.end(tid);
        let opened = self.open(tid, arrival);
        let has_gone = opened == Err(OpenError::Gone);
        let is_born = matches!(arrival, Arrival::Born { .. });
        if has_gone && !is_born {
            return;
        }
        let task = self.enrol(tid, pid, arrival);
        self.live.insert(tid, task);
        self.most_live = self.most_live.max(self.live.len());
        match opened {
            Ok(()) => {}
            // It was killed before its first instruction, so its zeros are true.
            Err(_) if has_gone => self.add_to_row(task.row, Tally::exactly(0, Nanos::ZERO)),
            Err(error) => {
                self.mark_incomplete(tid);
                match error {
                    OpenError::OutOfDescriptors { .. } => self.without_descriptors += 1,
                    // Its ancestor could be counted, so the refusal is the command's own doing.
                    OpenError::Forbidden { .. } if is_born => {
                        self.note(TaskFinding::BornUndumpable)
                    }
                    error => self.open_error = Some(error),
                }
            }
        }
    }

    fn open(&mut self, tid: Pid, arrival: Arrival) -> Result<(), OpenError> {
        if self.counters.len() >= self.room {
            return Err(OpenError::OutOfDescriptors {
                needed: self.descriptors_each * (self.room + 1),
                limit: process::file_limit(),
            });
        }
        let sites = sites(&self.program, tid, arrival);
        let mut attachment = attachment(&self.program, self.pass, &sites);
        if let Arrival::Command { starts_on_exec } = arrival {
            attachment.on_exec = starts_on_exec;
        }
        self.counters.open(tid, attachment)
    }

    /// Finds or makes a task's row.
    fn enrol(&mut self, tid: Pid, pid: Pid, arrival: Arrival) -> LiveTask {
        let by_process = self.program.settings.rows_by == RowsBy::Process;
        let is_new_process = tid == pid && matches!(arrival, Arrival::Born { .. });
        let first_thread = match self.processes.get(&pid) {
            Some(&row) if !is_new_process => Some(row),
            _ => None,
        };
        let row = match first_thread {
            Some(row) if by_process => {
                self.ledger.add_thread(row);
                row
            }
            _ => {
                let id = if by_process { pid } else { tid };
                let task = self.row_task(id, first_thread, arrival);
                self.ledger.add_row(task)
            }
        };
        if first_thread.is_none() {
            self.processes.insert(pid, row);
        }
        LiveTask {
            row,
            // The id of an untraced task may be another's by the time that its name is read.
            names_row: (!by_process || tid == pid) && arrival != Arrival::Untraced,
            incomplete_since: None,
        }
    }

    fn row_task(&self, id: Pid, first_thread: Option<RowId>, arrival: Arrival) -> RowTask {
        let Arrival::Born { parent } = arrival else {
            return RowTask {
                id,
                name: self.program.host.procfs.thread_name(id).unwrap_or_default(),
                parent: first_thread,
                was_running: !matches!(arrival, Arrival::Command { .. }),
            };
        };
        let parent = parent.and_then(|tid| self.live.get(&tid));
        let parent = parent.map(|task| task.row);
        RowTask {
            id,
            // A task starts with its parent's name.
            name: parent.map_or("", |row| self.ledger.name(row)).to_owned(),
            parent,
            was_running: false,
        }
    }

    /// Follows a task through an exec, after which its id is `pid`.
    pub fn exec(&mut self, former_tid: Pid, pid: Pid) {
        if let Some(mut task) = self.live.remove(&former_tid) {
            task.names_row = true;
            self.live.insert(pid, task);
            self.processes.insert(pid, task.row);
            self.counters.renumber(former_tid, pid);
        }
    }

    /// Gives new counters to a task from which the kernel has detached the old ones.
    pub fn reopen(&mut self, tid: Pid) {
        self.read(tid);
        self.counters.close(tid);
        let mut finding = TaskFinding::Reattached;
        if self.open(tid, Arrival::Running).is_err() {
            self.mark_incomplete(tid);
            finding = TaskFinding::Detached;
        }
        self.note(finding);
    }

    fn note(&mut self, finding: TaskFinding) {
        if !self.findings.contains(&finding) {
            self.findings.push(finding);
        }
    }

    pub fn rename(&mut self, tid: Pid, name: &str) {
        if let Some(task) = self.live.get(&tid)
            && task.names_row
        {
            self.ledger.rename(task.row, name);
        }
    }

    /// Marks all that is read of a task from now on as being only a part.
    pub fn mark_incomplete(&mut self, tid: Pid) {
        if let Some(task) = self.live.get_mut(&tid) {
            task.incomplete_since = Some(self.program.kernel.now());
        }
    }

    /// Reads a task's counters for the last time, and closes them.
    pub fn end(&mut self, tid: Pid) {
        self.read(tid);
        self.counters.close(tid);
        self.live.remove(&tid);
    }

    fn read(&mut self, tid: Pid) {
        let Some(&task) = self.live.get(&tid) else {
            return;
        };
        let has_counters = self.counters.collect(tid, self.ledger.recent(task.row));
        let Some(since) = task.incomplete_since else {
            return;
        };
        // Any lost time marks a count as incomplete.
        let mut unknown = Tally {
            lost: Nanos(1),
            ..Tally::default()
        };
        if !has_counters {
            // It may have run all the while, and the share that was counted must not be overstated.
            unknown.lost += self.program.kernel.now() - since;
            unknown.sources = 1;
        }
        self.add_to_row(task.row, unknown);
        self.mark_incomplete(tid);
    }

    /// Adds to each column that this pass counts.
    fn add_to_row(&mut self, row: RowId, tally: Tally) {
        let cells = self.ledger.recent(row);
        for &column in &self.counted_columns {
            cells[column].merge(&tally);
        }
    }

    /// Reads the live tasks and ends an interval, whose rows and tallies `frame` gets if there is one.
    pub(super) fn end_interval(&mut self, frame: Option<&mut Frame>) -> &[Trouble] {
        let live: Vec<Pid> = self.live.keys().copied().collect();
        for tid in live {
            self.read(tid);
            if self.live[&tid].names_row
                && let Some(name) = self.program.host.procfs.thread_name(tid)
            {
                self.rename(tid, &name);
            }
        }
        if let Some(frame) = frame {
            self.ledger.copy_interval_to(frame);
        }
        self.ledger.end_interval();
        self.counters.restart_pace();
        self.counters.troubles()
    }

    /// Gives `total` the rows and tallies of all the intervals. Nothing may be counted after this.
    pub(super) fn finish(&mut self, total: &mut Frame) -> Vec<TaskFinding> {
        self.ledger.move_totals_to(total);
        std::mem::take(&mut self.findings)
    }

    /// Why some of the tasks so far have had no counters, if any have not.
    pub fn error(&self) -> Option<TaskError> {
        if self.without_descriptors == 0 {
            return self.open_error.clone().map(TaskError::Open);
        }
        Some(TaskError::OutOfDescriptors {
            uncounted: self.without_descriptors,
            live: self.most_live,
            each: self.descriptors_each,
            limit: process::file_limit(),
        })
    }
}

fn sites(program: &Program, tid: Pid, arrival: Arrival) -> Sites {
    let is_untraced = arrival == Arrival::Untraced;
    Sites {
        scope: Scope::Threads {
            threads: vec![(tid, RowId::FIRST)],
            with_uncore: false,
        },
        inherit: is_untraced && program.settings.inherit,
        best_effort: is_untraced,
        cgroups: HashMap::new(),
        domains: HashMap::new(),
    }
}

fn attachment<'a>(program: &'a Program, pass: usize, sites: &'a Sites) -> Attachment<'a> {
    Attachment {
        request: &program.request,
        plan: &program.plan,
        pass,
        columns: &program.columns,
        sites,
        command: 0,
        on_exec: false,
        // They would double what each task waits for at its birth.
        with_fallbacks: false,
    }
}
