//! What to count, and where.

use crate::events::{EventList, Query};
use crate::host::TopologyLevel;
use crate::measure::{RowsBy, Settings};
use crate::results;
use crate::sys::Pid;

/// The events and metrics to count, written as for `pmuctl stat`.
///
/// ```
/// let events = pmuctl::Events::new()
///     .with_events("task-clock,{cycles,instructions}:u")
///     .with_metrics("branch,faults_per_ms=faults/task\\-clock*1e6");
/// ```
#[derive(Debug, Clone, Default)]
pub struct Events {
    pub(super) query: Query,
    pub(super) unanchored: bool,
}

impl Events {
    /// Nothing yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// What `pmuctl stat` counts when it is given no events.
    pub fn usual() -> Self {
        let mut events = Self::new();
        events.query.with_defaults = true;
        events
    }

    /// Adds a list as `-e` takes it: names, `{groups}`, raw codes, `pmu/terms/` and tracepoints.
    #[must_use]
    pub fn with_events(mut self, list: &str) -> Self {
        self.query.lists.push(EventList::new(list));
        self
    }

    /// Adds a list as `-M` takes it: metrics, groups of them, and `NAME=FORMULA`.
    #[must_use]
    pub fn with_metrics(mut self, list: &str) -> Self {
        self.query.metrics.push(list.to_owned());
        self
    }

    /// Scales events that take turns by time alone, as perf does. Otherwise every group may also
    /// count instructions and cycles, from which the other events are estimated more closely.
    #[must_use]
    pub fn without_anchors(mut self) -> Self {
        self.unanchored = true;
        self
    }
}

/// Whose events are counted, and whether each thread or CPU gets a [`Row`](crate::Row).
///
/// A thread or process is counted together with the threads and children that it starts while
/// counting is on, unless [`without_children`](Self::without_children) says otherwise.
#[derive(Debug, Clone, PartialEq)]
pub struct Target {
    target: results::Target,
    rows_by: RowsBy,
    inherit: bool,
}

impl Target {
    fn new(target: results::Target, rows_by: RowsBy) -> Self {
        Self {
            target,
            rows_by,
            inherit: true,
        }
    }

    /// Whichever thread starts the counting. Threads that share one plan each count themselves.
    pub fn calling_thread() -> Self {
        Self::new(results::Target::CallingThread, RowsBy::Global)
    }

    /// One thread of any process, by the id that the kernel knows it by.
    pub fn thread(tid: u32) -> Self {
        Self::new(
            results::Target::Tasks {
                processes: Vec::new(),
                threads: vec![task_id(tid)],
            },
            RowsBy::Global,
        )
    }

    /// All the threads that a process has when counting starts.
    pub fn process(pid: u32) -> Self {
        Self::new(
            results::Target::Tasks {
                processes: vec![task_id(pid)],
                threads: Vec::new(),
            },
            RowsBy::Global,
        )
    }

    /// The same, with a row for each. What a thread starts while counting is on goes in its row.
    pub fn each_thread_of(pid: u32) -> Self {
        Self {
            rows_by: RowsBy::Thread,
            ..Self::process(pid)
        }
    }

    /// All that runs on any online CPU. Plan again if those change. This and the other CPU targets need privilege.
    pub fn all_cpus() -> Self {
        Self::new(results::Target::Cpus(None), RowsBy::Global)
    }

    /// All that runs on these CPUs.
    pub fn cpus(cpus: impl IntoIterator<Item = u32>) -> Self {
        Self::new(
            results::Target::Cpus(Some(cpus.into_iter().collect())),
            RowsBy::Global,
        )
    }

    /// All that runs on these CPUs, with a row for each.
    pub fn each_cpu(cpus: impl IntoIterator<Item = u32>) -> Self {
        Self {
            rows_by: RowsBy::Cpus(TopologyLevel::Cpu),
            ..Self::cpus(cpus)
        }
    }

    /// Leaves out the threads and children that the target starts.
    #[must_use]
    pub fn without_children(self) -> Self {
        Self {
            inherit: false,
            ..self
        }
    }

    pub(super) fn settings(&self) -> Settings {
        Settings {
            rows_by: self.rows_by,
            inherit: self.inherit,
            ..Settings::of(self.target.clone())
        }
    }
}

/// To the kernel a negative id means every task, so one that is too large becomes one that no task has.
pub(super) fn task_id(id: u32) -> Pid {
    Pid::try_from(id).unwrap_or(Pid::MAX)
}
