//! Writes and opens that may block, cut short so that the caller can look at the clock.
//!
//! `O_NONBLOCK` cannot serve, since the command shares the flag with us. Nor can a poll before the
//! write, since the command may take the room first. So a timer's signal interrupts the call.
//!
//! Regular files are left alone: on a slow network file system, the call would never get through.

use std::ffi::c_int;
use std::fs::File;
use std::os::fd::BorrowedFd;
use std::path::Path;
use std::{mem, ptr};

use rustix::event::{PollFd, PollFlags};
use rustix::fs::{FileType, Mode, OFlags, fstat, stat};

use super::signals::SignalSet;
use super::watch::timespec;
use super::{Errno, check};
use crate::time::Nanos;

/// The longest that one call blocks.
const TICK: Nanos = Nanos::from_millis(20);

/// The timer's signal. It is ignored by default, so a handler that does nothing changes nothing.
pub(super) const TICK_SIGNAL: c_int = libc::SIGURG;

thread_local! {
    /// This is `None` if the kernel refuses a timer, and calls then block for as long as they must.
    static TIMER: Option<Timer> = Timer::new().ok();
}

/// A drain is what takes the bytes that are written to a descriptor.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Drain {
    RegularFile,
    /// A pipe, a terminal or a socket, whose reader may keep the writer waiting.
    Reader,
}

impl Drain {
    pub fn of(fd: BorrowedFd) -> Self {
        match fstat(fd).map(|file| FileType::from_raw_mode(file.st_mode)) {
            Ok(FileType::RegularFile) => Self::RegularFile,
            _ => Self::Reader,
        }
    }
}

/// Writes what a [`Drain::Reader`] has room for within a tick, which may be nothing.
pub fn write_briefly(fd: BorrowedFd, bytes: &[u8]) -> Result<Option<usize>, Errno> {
    match within_a_tick(|| rustix::io::write(fd, bytes)) {
        Ok(length) => Ok(Some(length)),
        Err(Errno::INTR) => Ok(None),
        Err(Errno::AGAIN) => {
            wait_for_room(fd, TICK);
            Ok(None)
        }
        Err(errno) => Err(errno),
    }
}

/// Says whether a write would now return at once, be it with an error.
pub fn wait_for_room(fd: BorrowedFd, longest: Nanos) -> bool {
    let mut watch = [PollFd::new(&fd, PollFlags::OUT)];
    let longest = std::time::Duration::from(longest).try_into().ok();
    rustix::event::poll(&mut watch, longest.as_ref()) == Ok(1)
}

/// What becomes of the contents of a file that is opened for writing.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum OldContents {
    Keep,
    Discard,
}

/// Opens or creates a file to write to. A FIFO that finds no reader within a tick gives `None`.
pub fn open_briefly(path: &Path, old: OldContents) -> Result<Option<File>, Errno> {
    let position = match old {
        OldContents::Keep => OFlags::APPEND,
        OldContents::Discard => OFlags::TRUNC,
    };
    let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::CLOEXEC | position;
    let open = || rustix::fs::open(path, flags, Mode::from_raw_mode(0o666));
    let opened = match stat(path).map(|file| FileType::from_raw_mode(file.st_mode)) {
        Ok(FileType::Fifo) => within_a_tick(open),
        _ => open(),
    };
    match opened {
        Ok(fd) => Ok(Some(fd.into())),
        Err(Errno::INTR) => Ok(None),
        Err(errno) => Err(errno),
    }
}

/// Has a call that blocks fail with `EINTR` after a tick at most.
pub(super) fn within_a_tick<T>(call: impl FnOnce() -> T) -> T {
    TIMER.with(|timer| {
        let Some(timer) = timer else {
            return call();
        };
        // It repeats, because the first tick may come before the call has begun.
        timer.repeat_every(TICK);
        let result = call();
        timer.repeat_every(Nanos::ZERO);
        result
    })
}

/// A timer whose signal makes a blocked system call of the thread that made it fail with `EINTR`.
struct Timer(libc::timer_t);

extern "C" fn do_nothing(_signal: c_int) {}

impl Timer {
    fn new() -> Result<Self, Errno> {
        // SAFETY: all zeros is a valid `sigaction`, without `SA_RESTART`, and a handler that does
        // nothing may run at any moment.
        check(unsafe {
            let mut action: libc::sigaction = mem::zeroed();
            action.sa_sigaction = do_nothing as extern "C" fn(c_int) as libc::sighandler_t;
            libc::sigaction(TICK_SIGNAL, &action, ptr::null_mut())
        })?;
        SignalSet::of(&[TICK_SIGNAL]).apply(libc::SIG_UNBLOCK);

        // SAFETY: all zeros is a valid `sigevent`.
        let mut event: libc::sigevent = unsafe { mem::zeroed() };
        event.sigev_notify = libc::SIGEV_THREAD_ID;
        event.sigev_signo = TICK_SIGNAL;
        event.sigev_notify_thread_id = rustix::thread::gettid().as_raw_pid();
        let mut id = ptr::null_mut();
        // SAFETY: both pointers outlive the call.
        check(unsafe { libc::timer_create(libc::CLOCK_MONOTONIC, &mut event, &mut id) })?;
        Ok(Self(id))
    }

    /// A period of zero stops the timer.
    fn repeat_every(&self, period: Nanos) {
        let times = libc::itimerspec {
            it_interval: timespec(period),
            it_value: timespec(period),
        };
        // SAFETY: the timer exists until `self` is dropped, and the times outlive the call.
        unsafe { libc::timer_settime(self.0, 0, &times, ptr::null_mut()) };
    }
}

impl Drop for Timer {
    fn drop(&mut self) {
        // SAFETY: the timer exists, and is not used again.
        unsafe { libc::timer_delete(self.0) };
    }
}
