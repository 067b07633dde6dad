//! Follows tasks with `ptrace`, and tells clients of each one's birth, execs and end.
//!
//! A tracer has a thread of its own, so that no task waits while pmuctl prints. Ending that thread
//! is what ends tracing: the kernel then lets every task run on, as it does if pmuctl dies.
//!
//! The kernel shows a traced child's stops to every thread of its parent. So while a tracer exists,
//! nothing else may wait for a child. It reaps all that end, except for the command.

mod event;
mod follow;
mod hindrance;
mod seize;

use std::os::fd::{AsFd, BorrowedFd};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use anyhow::{Context, Result};

pub use event::{Client, Event, Task};
pub use seize::Quarry;

use crate::host::Procfs;
use crate::host::tracing::Refusal;
use crate::measure::TaskFinding;
use crate::sys::trace::{self, Thread};
use crate::sys::{DeferredSuspension, Kernel, Linux, Pid, Signals};
use crate::time::Nanos;
use follow::Follower;
use hindrance::Inspector;
use seize::Seizure;

/// After Ctrl-Z, a command that does not stop is given this long to act on the signal.
const TIME_TO_SUSPEND: Nanos = Nanos::from_millis(500);

/// This is the pause between two looks at what the tracer's thread has done.
const PAUSE: Duration = Duration::from_micros(100);

/// A task could not be traced.
#[derive(Debug, Clone, Copy, thiserror::Error)]
#[error("cannot trace {}: {refusal}", match task {
    Some(tid) => format!("task {tid}"),
    None => "the command".to_owned(),
})]
pub struct TraceError {
    /// This is `None` for the command.
    pub task: Option<Pid>,
    pub refusal: Refusal,
}

/// A mission is all that a tracer is to do.
pub struct Mission {
    pub quarry: Quarry,
    /// Whether the threads and processes that traced tasks start are traced too.
    pub follows_births: bool,
    /// The child whose end is the end of tracing, whether it is traced or not.
    pub command: Option<Pid>,
    pub clients: Vec<Box<dyn Client>>,
}

/// These are the flags that a tracer shares with its thread.
#[derive(Default)]
struct Flags {
    must_stop: AtomicBool,
    are_all_suspended: AtomicBool,
}

/// A tracer follows tasks until it is stopped or dropped.
pub struct Tracer<'a> {
    thread: Thread,
    /// This is `None` once the thread has been joined.
    handle: Option<JoinHandle<Vec<TaskFinding>>>,
    flags: Arc<Flags>,
    suspension: Option<DeferredSuspension>,
    signals: &'a Signals,
}

impl<'a> Tracer<'a> {
    /// Returns once the clients have heard of every task that is there already. The error is a
    /// [`TraceError`] if tracing was refused.
    pub fn start(mission: Mission, signals: &'a Signals) -> Result<Self> {
        trace::reserve_descriptors(signals);
        let suspension = match mission.quarry {
            Quarry::Command { .. } => DeferredSuspension::begin(),
            Quarry::Running { .. } => None,
        };
        let flags = Arc::new(Flags::default());
        let shared_flags = flags.clone();
        let (sender, receiver) = mpsc::channel();
        let handle = thread::Builder::new()
            .spawn(move || trace_tasks(mission, &shared_flags, &sender))
            .context("cannot start a thread to trace with")?;
        let (thread, seized) = receiver.recv().context("the tracing thread died")?;
        signals.heed_child_ends(false);
        let tracer = Self {
            thread,
            handle: Some(handle),
            flags,
            suspension,
            signals,
        };
        seized?;
        Ok(tracer)
    }

    /// A descriptor that becomes ready when it is time to call [`Tracer::suspend`].
    pub fn suspension(&self) -> Option<BorrowedFd<'_>> {
        self.suspension.as_ref().map(AsFd::as_fd)
    }

    /// Obeys Ctrl-Z, and returns when the job is continued. The command gets its own signal only
    /// through the tracer, and if that stopped first, the command would get it only afterwards.
    pub fn suspend(&self) {
        let deadline = Linux.now() + TIME_TO_SUSPEND;
        while !self.flags.are_all_suspended.load(Ordering::Relaxed) && Linux.now() < deadline {
            thread::sleep(PAUSE);
        }
        if let Some(suspension) = &self.suspension {
            suspension.allow();
        }
    }

    /// Returns once every task has `Ended` for the clients, and those that are left run untraced.
    pub fn stop(mut self) -> Vec<TaskFinding> {
        self.end_thread()
    }

    fn end_thread(&mut self) -> Vec<TaskFinding> {
        let Some(handle) = self.handle.take() else {
            return Vec::new();
        };
        self.flags.must_stop.store(true, Ordering::Relaxed);
        // A signal that comes just before the thread's wait does not end it, so it is sent again.
        while self.thread.interrupt() {
            thread::sleep(PAUSE);
        }
        self.signals.heed_child_ends(true);
        match handle.join() {
            Ok(findings) => findings,
            // The rows would lack all that came after the panic.
            Err(panic) => std::panic::resume_unwind(panic),
        }
    }
}

impl Drop for Tracer<'_> {
    fn drop(&mut self) {
        self.end_thread();
    }
}

/// The whole life of a tracer's thread. It sends its id, and whether it has seized its quarry.
fn trace_tasks(
    mission: Mission,
    flags: &Flags,
    sender: &mpsc::Sender<(Thread, Result<(), TraceError>)>,
) -> Vec<TaskFinding> {
    let procfs = Procfs::default();
    let thread = Thread::interruptible();
    let mut inspector = Inspector::default();
    let mut seizure = Seizure {
        procfs: &procfs,
        tracer: thread,
        follows_births: mission.follows_births,
        found: Vec::new(),
    };
    let seized = seizure.take(&mission.quarry, &mut inspector);
    let found = seizure.found;

    let mut follower = Follower::new(procfs, mission.clients, inspector, mission.follows_births);
    if seized.is_ok() {
        for task in found {
            follower.found(task);
        }
    }
    let mut goes_on = sender.send((thread, seized)).is_ok() && seized.is_ok();
    while goes_on && !flags.must_stop.load(Ordering::Relaxed) {
        goes_on = follower.step(mission.command);
        let are_all_suspended = follower.are_all_suspended();
        flags
            .are_all_suspended
            .store(are_all_suspended, Ordering::Relaxed);
    }
    follower.finish()
}
