//! What a tracer tells its clients.

use crate::sys::Pid;

/// A task is one thread of a process. A process's first thread has the process's id as its own.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Task {
    pub tid: Pid,
    pub pid: Pid,
}

/// An event is something that has happened to a traced task.
///
/// A task is first `Found` or `Born`, and at last `Ended`. Until then its id is its own, both in
/// events and to the kernel, though an exec may give it another.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Event {
    /// It was there when tracing began: the held command, or a thread that is running.
    Found(Task),
    /// It is new, and runs its first instruction only once every client has heard of it.
    Born {
        task: Task,
        /// The task that started it, which is unknown if that was killed just then.
        parent: Option<Pid>,
    },
    /// It has a new program, which starts only once every client has heard of it.
    Exec {
        /// From now on, the task's id is that of its process. If that was another task's id, the
        /// other has `Ended` before this.
        pid: Pid,
        former_tid: Pid,
        /// Whether the kernel has detached all of its counters, as it does from a setuid program.
        is_detached: bool,
    },
    /// An event that a client opened on it has stopped it, or may have been about to when a SIGCONT
    /// cancelled that. It goes on once every client has heard.
    Paused(Pid),
    /// This is its name now. One of these comes shortly before its end.
    Named { tid: Pid, name: String },
    /// Tracing has changed what it does, or it is about to be let go so that tracing will not.
    Hindered(Pid),
    /// It has exited, or is no longer traced.
    Ended(Pid),
}

/// A client hears of every event, in order, on the tracer's thread. The traced tasks may be waiting
/// meanwhile, so it must not block.
pub trait Client: Send {
    fn hear(&mut self, event: &Event);
}
