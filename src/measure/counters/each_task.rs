//! Counters of its own for each live task, which are closed when the task ends.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::error::Troubles;
use super::pace::Pace;
use super::{Attachment, Counters, OpenError, Trouble};
use crate::results::reading::Tally;
use crate::sys::{Kernel, Pid};
use crate::time::Nanos;

/// This holds a set of counters for each of many tasks, and turns and polls them as one.
pub struct TaskCounters {
    kernel: Arc<dyn Kernel>,
    by_task: BTreeMap<Pid, Counters>,
    /// The tasks whose counters are inherited by the tasks that they start.
    ancestors: Vec<Pid>,
    /// One pace serves them all, so that polling keeps to its budget however many they are.
    pace: Option<Pace>,
    /// When counting was last turned on, if it is on.
    on_since: Option<Nanos>,
    troubles: Troubles,
}

impl TaskCounters {
    pub fn new(kernel: Arc<dyn Kernel>) -> Self {
        Self {
            kernel,
            by_task: BTreeMap::new(),
            ancestors: Vec::new(),
            pace: None,
            on_since: None,
            troubles: Troubles::new(),
        }
    }

    /// How many tasks have counters.
    pub fn len(&self) -> usize {
        self.by_task.len()
    }

    pub fn troubles(&self) -> &[Trouble] {
        self.troubles.as_slice()
    }

    /// Opens a task's counters, and turns them on if counting is on. All must add to the first row.
    pub fn open(&mut self, tid: Pid, attachment: Attachment) -> Result<(), OpenError> {
        let mut counters = Counters::new(self.kernel.clone());
        counters.attach(attachment)?;
        if let Some(pace) = counters.pace.take() {
            self.pace.get_or_insert(pace);
        }
        counters.set_enabled(self.on_since.is_some());
        self.by_task.insert(tid, counters);
        if attachment.sites.inherit {
            self.ancestors.push(tid);
        }
        Ok(())
    }

    /// Follows a task to the id that an exec has given it.
    pub fn renumber(&mut self, former: Pid, tid: Pid) {
        if let Some(counters) = self.by_task.remove(&former) {
            self.by_task.insert(tid, counters);
        }
    }

    /// Adds what a task has counted since the last call to `cells`, and says whether it has counters.
    pub fn collect(&mut self, tid: Pid, cells: &mut [Tally]) -> bool {
        let Some(counters) = self.by_task.get_mut(&tid) else {
            return false;
        };
        counters.collect(cells);
        for &trouble in counters.troubles() {
            self.troubles.note(Err(trouble));
        }
        true
    }

    pub fn close(&mut self, tid: Pid) {
        self.by_task.remove(&tid);
    }

    /// Only the thread that polls may call this, since the pace goes by that thread's CPU time.
    pub fn set_enabled(&mut self, on: bool) {
        for counters in self.by_task.values_mut() {
            counters.set_enabled(on);
        }
        self.on_since = on.then(|| self.kernel.now());
        self.restart_pace();
        self.repeat_order(on);
    }

    /// Does what [`Counters::repeat_order`] does, with one wait for all of the tasks.
    fn repeat_order(&mut self, on: bool) {
        const WAIT: Nanos = Nanos::from_millis(1);
        if self.ancestors.is_empty() {
            return;
        }
        self.kernel.wait(&mut [], Some(self.kernel.now() + WAIT));
        for tid in &self.ancestors {
            if let Some(counters) = self.by_task.get_mut(tid) {
                counters.order(on, |_| true);
            }
        }
    }

    /// Counts a reading of all the tasks as a poll.
    pub fn restart_pace(&mut self) {
        if let (Some(pace), Some(since)) = (&mut self.pace, self.on_since) {
            pace.restart(&*self.kernel, self.kernel.now() - since);
        }
    }

    /// When [`TaskCounters::poll`] should next be called, if it should be.
    pub fn poll_due(&self) -> Option<Nanos> {
        self.on_since?;
        self.pace.as_ref().map(Pace::due)
    }

    pub fn poll(&mut self) {
        for counters in self.by_task.values_mut() {
            counters.poll();
        }
        if let (Some(pace), Some(since)) = (&mut self.pace, self.on_since) {
            pace.polled(&*self.kernel, self.kernel.now() - since);
        }
    }
}

impl Counters {
    /// Takes troubles that other counters have had for its own, so that all are told in one way.
    pub fn adopt_troubles(&mut self, troubles: &[Trouble]) {
        for &trouble in troubles {
            self.troubles.note(Err(trouble));
        }
    }
}
