//! `ptrace`, as far as it takes to hear of each task's birth, exec and end.
//!
//! The kernel ties a traced task to the *thread* that seized it. Only that thread may resume it, and
//! when that thread ends, however it does, all of its tasks run on untraced.

use std::ffi::{c_int, c_ulong};
use std::os::fd::AsFd;
use std::{mem, ptr};

use rustix::io::{fcntl_dupfd_cloexec, retry_on_intr};

use super::blocking::{TICK_SIGNAL, within_a_tick};
use super::{Errno, Pid, check, checked_pid, process};

/// These options say which of a task's doings stop it, besides its execs and signals.
#[derive(Debug, Clone, Copy)]
pub struct TraceOptions {
    /// Whether the tasks that it starts are traced too. They inherit its options.
    pub births: bool,
    /// Whether it stops once more as it begins to exit.
    pub exit: bool,
}

impl TraceOptions {
    fn bits(self) -> usize {
        let mut bits = libc::PTRACE_O_TRACEEXEC;
        if self.births {
            bits |=
                libc::PTRACE_O_TRACECLONE | libc::PTRACE_O_TRACEFORK | libc::PTRACE_O_TRACEVFORK;
        }
        if self.exit {
            bits |= libc::PTRACE_O_TRACEEXIT;
        }
        bits as usize
    }
}

/// A stop is the reason why a traced task is waiting for its tracer.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TraceStop {
    /// It is about to receive this signal.
    Signal(c_int),
    /// One of our own events has sent it SIGSTOP, which it is not to receive.
    Pause,
    /// Its process has been stopped, as by Ctrl-Z.
    JobControl,
    /// It is newly born, or its process has been continued.
    Ready,
    /// It has started this thread or process.
    Started(Pid),
    /// It has made an exec. If it was not its process's first thread, it had another id until then.
    Exec {
        former: Pid,
    },
    Exiting,
}

/// A report is what a wait has found out about one task.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Report {
    Stopped(Pid, TraceStop),
    /// This traced task, or this child of any of our threads, has ended. It keeps its id and its
    /// entry in procfs, and is reported again, until it is given to [`dismiss`].
    Ended(Pid),
}

/// This says for how long a wait may block. [`Thread::interrupt`] ends it in any case.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Patience {
    /// For a small fraction of a second.
    Brief,
    Endless,
}

/// Begins to trace a task, without stopping it.
pub fn seize(tid: Pid, options: TraceOptions) -> Result<(), Errno> {
    request(libc::PTRACE_SEIZE as _, tid, options.bits())
}

/// Changes the options of a task that is stopped.
pub fn set_options(tid: Pid, options: TraceOptions) {
    order(libc::PTRACE_SETOPTIONS as _, tid, options.bits());
}

/// Has a stopped task do what it would have done untraced.
pub fn resume(tid: Pid, stop: TraceStop) {
    match stop {
        TraceStop::Signal(signal) => order(libc::PTRACE_CONT as _, tid, signal as usize),
        // It stays stopped, and reports again when its process is continued.
        TraceStop::JobControl => order(libc::PTRACE_LISTEN as _, tid, 0),
        _ => order(libc::PTRACE_CONT as _, tid, 0),
    }
}

/// Lets a stopped task run on untraced.
pub fn detach(tid: Pid) {
    order(libc::PTRACE_DETACH as _, tid, 0);
}

/// An order fails only if the task has been killed since it stopped, and its end is then reported.
fn order(kind: c_int, tid: Pid, data: usize) {
    let _ = request(kind, tid, data);
}

/// `kind` must be a request that takes `data` as a number.
fn request(kind: c_int, tid: Pid, data: usize) -> Result<(), Errno> {
    checked_pid(tid)?;
    let no_address = ptr::null_mut::<u8>();
    // SAFETY: none of the requests that this file makes here reads or writes our memory.
    check(unsafe { libc::ptrace(kind as _, tid, no_address, data) } as c_int)?;
    Ok(())
}

/// The id that goes with the event at which a task is stopped.
fn event_message(tid: Pid) -> Option<Pid> {
    let mut message: c_ulong = 0;
    let no_address = ptr::null_mut::<u8>();
    // SAFETY: the request writes one `c_ulong` through the pointer, which outlives the call.
    let result =
        unsafe { libc::ptrace(libc::PTRACE_GETEVENTMSG, tid, no_address, &raw mut message) };
    if result < 0 {
        return None;
    }
    Some(message as Pid)
}

/// Whether a task is at a [`TraceStop::Pause`]. Nothing else has a descriptor send SIGSTOP.
pub fn is_paused(tid: Pid) -> bool {
    const POLL_IN: c_int = 1;
    let no_address = ptr::null_mut::<u8>();
    // SAFETY: all zeros is a valid `siginfo_t`. The request fills it in, or leaves it as it is.
    let info = unsafe {
        let mut info: libc::siginfo_t = mem::zeroed();
        libc::ptrace(libc::PTRACE_GETSIGINFO, tid, no_address, &raw mut info);
        info
    };
    info.si_signo == libc::SIGSTOP && info.si_code == POLL_IN
}

/// Waits for a report, and may return early without one. The error is `ECHILD` once there is no
/// task left to wait for.
pub fn next_report(patience: Patience) -> Result<Option<Report>, Errno> {
    let look = |flags| wait(None, libc::WEXITED | libc::WNOWAIT | flags);
    let found = match patience {
        Patience::Endless => look(0),
        // Setting a timer costs more than a look that finds something at once.
        Patience::Brief => match look(libc::WNOHANG) {
            Ok(None) => within_a_tick(|| look(0)),
            found => found,
        },
    };
    match found {
        Ok(Some(change)) if change.is_stop => Ok(take_stop(change.tid)),
        Ok(Some(change)) => Ok(Some(Report::Ended(change.tid))),
        Ok(None) | Err(Errno::INTR) => Ok(None),
        Err(errno) => Err(errno),
    }
}

/// Takes a stop that has been seen, so that it is not reported again. There is none if the task has
/// been killed meanwhile.
fn take_stop(tid: Pid) -> Option<Report> {
    let change = wait(Some(tid), libc::WSTOPPED | libc::WNOHANG).ok()??;
    let signal = change.status & 0xff;
    let stop = match change.status >> 8 {
        0 if signal == libc::SIGSTOP && is_paused(tid) => TraceStop::Pause,
        0 => TraceStop::Signal(signal),
        libc::PTRACE_EVENT_CLONE | libc::PTRACE_EVENT_FORK | libc::PTRACE_EVENT_VFORK => {
            TraceStop::Started(event_message(tid)?)
        }
        libc::PTRACE_EVENT_EXEC => TraceStop::Exec {
            former: event_message(tid).unwrap_or(tid),
        },
        libc::PTRACE_EVENT_EXIT => TraceStop::Exiting,
        _ if signal == libc::SIGTRAP => TraceStop::Ready,
        _ => TraceStop::JobControl,
    };
    Some(Report::Stopped(tid, stop))
}

/// Hands a task that has ended on to its parent, or reaps it if it is a thread or a child of ours.
pub fn dismiss(tid: Pid) {
    // This fails only if it has gone already.
    let _ = retry_on_intr(|| wait(Some(tid), libc::WEXITED | libc::WNOHANG));
}

/// Whether a task is traced by us and has not been dismissed.
pub fn is_traced(tid: Pid) -> bool {
    wait(Some(tid), libc::WEXITED | libc::WNOHANG | libc::WNOWAIT).is_ok()
}

/// A change is a stop or an end, as `waitid` gives it.
struct Change {
    tid: Pid,
    is_stop: bool,
    /// For a stop, the signal, with the number of the event in the next byte.
    status: c_int,
}

/// The kernel gives a tracer its tasks' stops whatever the flags ask for.
fn wait(tid: Option<Pid>, flags: c_int) -> Result<Option<Change>, Errno> {
    let (kind, id) = match tid {
        Some(tid) => (libc::P_PID, tid as libc::id_t),
        None => (libc::P_ALL, 0),
    };
    // SAFETY: all zeros is a valid `siginfo_t`. The call either fills in a child's fields, of which
    // the pid and the status are two, or leaves them 0.
    let change = unsafe {
        let mut info: libc::siginfo_t = mem::zeroed();
        check(libc::waitid(kind, id, &mut info, flags | libc::__WALL))?;
        Change {
            tid: info.si_pid(),
            is_stop: info.si_code == libc::CLD_TRAPPED,
            status: info.si_status(),
        }
    };
    Ok(if change.tid == 0 { None } else { Some(change) })
}

/// Whether `tid` is one of the threads of the process `pid`.
pub fn is_thread_of(pid: Pid, tid: Pid) -> bool {
    const ONLY_ASK: c_int = 0;
    signal_thread(pid, tid, ONLY_ASK) != Err(Errno::SRCH)
}

fn signal_thread(pid: Pid, tid: Pid, signal: c_int) -> Result<(), Errno> {
    // SAFETY: the call takes no pointer.
    check(unsafe { libc::syscall(libc::SYS_tgkill, pid, tid, signal) } as c_int)?;
    Ok(())
}

/// This is one of our own threads, as the kernel knows it.
#[derive(Debug, Clone, Copy)]
pub struct Thread(Pid);

impl Thread {
    /// The calling thread, whose waits can be interrupted from now on.
    pub fn interruptible() -> Self {
        // The first call installs the handler of the signal, and unblocks it.
        within_a_tick(|| ());
        Self(rustix::thread::gettid().as_raw_pid())
    }

    pub fn id(self) -> Pid {
        self.0
    }

    /// Ends the wait that it is in, if any, and says whether it still exists. Joining a thread does
    /// not show that it has gone: the kernel lets go of its traced tasks only after that.
    pub fn interrupt(self) -> bool {
        signal_thread(std::process::id() as Pid, self.0, TICK_SIGNAL).is_ok()
    }
}

/// Makes room for many descriptors. Once a process has a second thread, each doubling of its table
/// blocks for milliseconds, and some newborn task would have to wait for that.
pub fn reserve_descriptors(any: impl AsFd) {
    const MANY: u64 = 16_384;
    let highest = process::file_limit().min(MANY).saturating_sub(1);
    // If this fails, the table grows when it must.
    let _ = fcntl_dupfd_cloexec(any, highest as c_int);
}
