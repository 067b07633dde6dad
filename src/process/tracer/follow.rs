//! Turns the kernel's reports into events, and keeps the traced tasks going.
//!
//! A birth is reported twice, in either order: the parent stops to say whom it has started, and the
//! child stops before its first instruction. A child that reports first is kept waiting for its
//! parent, so that its clients hear all about it at once, and of each task's children in order.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::hindrance::{Candidate, Inspector};
use super::{Client, Event, Task};
use crate::host::Procfs;
use crate::host::tracing::Hindrance;
use crate::measure::TaskFinding;
use crate::sys::trace::{self, Patience, Report, TraceOptions, TraceStop};
use crate::sys::{Kernel, Linux, Pid};
use crate::time::Nanos;

/// A parent that is killed as it forks never reports. Its child is kept waiting for this long.
const LONGEST_WAIT_FOR_PARENT: Nanos = Nanos::from_millis(500);

/// A task that has been sent a signal acts on it as soon as it runs.
const LONGEST_WAIT_FOR_PAUSE: Nanos = Nanos::from_millis(500);

/// A test suite may run thousands of programs that tracing would change, and a few make the point.
const MOST_FINDINGS: usize = 5;

/// This is what is kept about a task from its birth to its end.
struct Tracee {
    pid: Pid,
    /// Whether it has yet to make its first stop, and so still has its parent's options.
    is_new: bool,
}

/// This is a child that has stopped before its parent has said who it is.
struct Unclaimed {
    stop: TraceStop,
    since: Nanos,
}

/// A follower is the state of a tracer's thread.
pub(super) struct Follower {
    procfs: Procfs,
    clients: Vec<Box<dyn Client>>,
    inspector: Inspector,
    follows_births: bool,
    tracees: BTreeMap<Pid, Tracee>,
    unclaimed: HashMap<Pid, Unclaimed>,
    /// The children that were announced without their parent's report, which may yet come.
    announced_early: HashSet<Pid>,
    /// The tracees that job control has stopped.
    suspended: HashSet<Pid>,
    has_had_pause: bool,
    findings: Vec<TaskFinding>,
}

impl Follower {
    pub fn new(
        procfs: Procfs,
        clients: Vec<Box<dyn Client>>,
        inspector: Inspector,
        follows_births: bool,
    ) -> Self {
        Self {
            procfs,
            clients,
            inspector,
            follows_births,
            tracees: BTreeMap::new(),
            unclaimed: HashMap::new(),
            announced_early: HashSet::new(),
            suspended: HashSet::new(),
            has_had_pause: false,
            findings: Vec::new(),
        }
    }

    pub fn found(&mut self, task: Task) {
        let tracee = Tracee {
            pid: task.pid,
            is_new: false,
        };
        self.tracees.insert(task.tid, tracee);
        self.tell(&Event::Found(task));
    }

    pub fn are_all_suspended(&self) -> bool {
        self.suspended.len() == self.tracees.len()
    }

    /// Waits for one report and acts on it. Says whether there is any point in going on: there is
    /// none once `command` has ended, which is left for its owner to reap.
    pub fn step(&mut self, command: Option<Pid>) -> bool {
        let patience = if self.unclaimed.is_empty() {
            Patience::Endless
        } else {
            Patience::Brief
        };
        match trace::next_report(patience) {
            Ok(Some(Report::Ended(tid))) if Some(tid) == command => return false,
            Ok(Some(Report::Ended(tid))) => {
                self.ended(tid);
                trace::dismiss(tid);
            }
            Ok(Some(Report::Stopped(tid, stop))) => self.stopped(tid, stop),
            Ok(None) => {}
            Err(_) => return false,
        }
        self.release_overdue_children();
        true
    }

    /// Takes leave of the tasks that are still traced.
    pub fn finish(mut self) -> Vec<TaskFinding> {
        let left: Vec<Pid> = self.tracees.keys().copied().collect();
        for &tid in &left {
            self.ended(tid);
        }
        if self.has_had_pause {
            self.undo_pauses(&left);
        }
        self.findings
    }

    /// The clients have closed their events, but a signal that one has sent would stop an untraced
    /// task for good.
    fn undo_pauses(&self, tasks: &[Pid]) {
        let deadline = Linux.now() + LONGEST_WAIT_FOR_PAUSE;
        for &tid in tasks {
            let is_on_its_way = || {
                self.procfs
                    .task_status(tid)
                    .is_some_and(|status| status.has_stop_pending())
            };
            while is_on_its_way() && Linux.now() < deadline {
                std::thread::sleep(super::PAUSE);
            }
            if trace::is_paused(tid) {
                trace::resume(tid, TraceStop::Pause);
            }
        }
    }

    fn tell(&mut self, event: &Event) {
        for client in &mut self.clients {
            client.hear(event);
        }
    }

    fn tell_name(&mut self, tid: Pid) -> Option<String> {
        let name = self.procfs.thread_name(tid)?;
        self.tell(&Event::Named {
            tid,
            name: name.clone(),
        });
        Some(name)
    }

    fn stopped(&mut self, tid: Pid, stop: TraceStop) {
        match stop {
            TraceStop::Exec { former } => self.executed(tid, former),
            _ if !self.tracees.contains_key(&tid) => {
                let since = Linux.now();
                self.unclaimed.insert(tid, Unclaimed { stop, since });
            }
            TraceStop::Started(child) => self.started(tid, child),
            TraceStop::Pause => {
                self.has_had_pause = true;
                self.tell(&Event::Paused(tid));
                self.resume(tid, stop);
            }
            // Sending SIGCONT discards a pause that is on its way. It also makes each thread of the
            // process stop here before it runs on, even one that blocks the signal.
            TraceStop::Ready if !self.tracees[&tid].is_new => {
                self.tell(&Event::Paused(tid));
                self.resume(tid, stop);
            }
            TraceStop::Exiting => {
                self.tell_name(tid);
                self.resume(tid, stop);
            }
            _ => self.resume(tid, stop),
        }
    }

    fn resume(&mut self, tid: Pid, stop: TraceStop) {
        if let Some(tracee) = self.tracees.get_mut(&tid)
            && std::mem::take(&mut tracee.is_new)
        {
            self.set_exit_stop(tid, false);
        }
        if stop == TraceStop::JobControl {
            self.suspended.insert(tid);
        } else {
            self.suspended.remove(&tid);
        }
        trace::resume(tid, stop);
    }

    /// A task's last name can be read after its end, which saves a stop. The exception is the first
    /// thread of a process: it vanishes without a report if another thread makes an exec.
    fn set_exit_stop(&self, tid: Pid, exit: bool) {
        let births = self.follows_births;
        trace::set_options(tid, TraceOptions { births, exit });
    }

    fn started(&mut self, parent: Pid, child: Pid) {
        let parents_pid = self.tracees[&parent].pid;
        let is_thread = trace::is_thread_of(parents_pid, child);
        if is_thread && parent == parents_pid {
            self.set_exit_stop(parent, true);
        }
        self.resume(parent, TraceStop::Started(child));
        if self.announced_early.remove(&child) {
            return;
        }
        let task = Task {
            tid: child,
            pid: if is_thread { parents_pid } else { child },
        };
        self.announce(task, Some(parent));
        if let Some(unclaimed) = self.unclaimed.remove(&child) {
            self.resume(child, unclaimed.stop);
        } else if !trace::is_traced(child) {
            // It was killed and dismissed before it had ever stopped.
            self.forget(child);
        }
    }

    fn announce(&mut self, task: Task, parent: Option<Pid>) {
        let tracee = Tracee {
            pid: task.pid,
            is_new: true,
        };
        self.tracees.insert(task.tid, tracee);
        self.tell(&Event::Born { task, parent });
    }

    /// procfs knows only the process that started a task, and not which of its threads did.
    fn announce_without_report(&mut self, tid: Pid) {
        let status = self.procfs.task_status(tid);
        let pid = status.as_ref().and_then(|status| status.process());
        let pid = pid.unwrap_or(tid);
        let parent = if pid == tid {
            status.and_then(|status| status.parent_process())
        } else {
            Some(pid)
        };
        let parent = parent.filter(|parent| self.tracees.contains_key(parent));
        self.announced_early.insert(tid);
        self.announce(Task { tid, pid }, parent);
    }

    fn release_overdue_children(&mut self) {
        let mut overdue = Vec::new();
        for (&tid, unclaimed) in &self.unclaimed {
            if Linux.now() - unclaimed.since > LONGEST_WAIT_FOR_PARENT {
                overdue.push((tid, unclaimed.stop));
            }
        }
        for (tid, stop) in overdue {
            self.unclaimed.remove(&tid);
            self.announce_without_report(tid);
            self.resume(tid, stop);
        }
    }

    fn executed(&mut self, pid: Pid, former_tid: Pid) {
        if former_tid != pid {
            self.forget(pid);
            self.tracees.remove(&former_tid);
        }
        self.tracees.insert(pid, Tracee { pid, is_new: false });
        let status = self.procfs.task_status(pid);
        self.tell(&Event::Exec {
            pid,
            former_tid,
            is_detached: status.as_ref().is_some_and(|status| status.is_shielded()),
        });
        let name = self.tell_name(pid).unwrap_or_default();

        let mut hindrance = None;
        if let Some(status) = &status {
            let candidate = Candidate {
                tid: pid,
                status,
                program: &self.procfs.program_of(pid),
                name: &name,
            };
            hindrance = self.inspector.hindrance(&self.procfs, &candidate);
        }
        if let Some(hindrance) = hindrance {
            self.hindered(pid, name, hindrance);
        }
        match hindrance {
            // The privileges are lost by now, so letting go would not help.
            None | Some(Hindrance::Privileges) => trace::resume(pid, TraceStop::Ready),
            Some(Hindrance::Debugger | Hindrance::LeakChecker) => {
                self.forget(pid);
                trace::detach(pid);
            }
        }
    }

    fn hindered(&mut self, tid: Pid, program: String, hindrance: Hindrance) {
        self.tell(&Event::Hindered(tid));
        let finding = TaskFinding::Hindered { program, hindrance };
        if self.findings.len() < MOST_FINDINGS && !self.findings.contains(&finding) {
            self.findings.push(finding);
        }
    }

    /// The task may be an orphan that was never traced, or that ended while it had another parent.
    fn ended(&mut self, tid: Pid) {
        if self.unclaimed.remove(&tid).is_some() {
            self.announce_without_report(tid);
        }
        if self.tracees.contains_key(&tid) {
            self.tell_name(tid);
            self.forget(tid);
        }
    }

    fn forget(&mut self, tid: Pid) {
        self.suspended.remove(&tid);
        if self.tracees.remove(&tid).is_some() {
            self.tell(&Event::Ended(tid));
        }
    }
}
