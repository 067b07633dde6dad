//! Waiting for an output's reader without going deaf to signals and to the timeout.
//!
//! A reader may take as long as it likes, with two exceptions. During a count, a signal or the
//! timeout sets the unwritten bytes aside, so that the count and the command end on time. And once
//! a signal has come, a reader that takes nothing for [`GRACE`] is given up.
//!
//! Every writer must follow these rules, even one that only prints an error, so their state
//! belongs to the thread and is not handed around.

use std::cell::{Cell, RefCell};
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::Path;

use super::GRACE;
use crate::sys::blocking::{Drain, OldContents, open_briefly, write_briefly};
use crate::sys::{Kernel, Linux, Signal, Signals};
use crate::time::Nanos;

thread_local! {
    /// This is `Some` while a count is under way.
    static BACKLOG: RefCell<Option<Backlog>> = const { RefCell::new(None) };
    static GIVEN_UP_FOR: Cell<Option<Signal>> = const { Cell::new(None) };
}

/// Writes at least one of the bytes, as [`io::Write::write`] does on a blocking descriptor.
pub fn write(fd: BorrowedFd, drain: Drain, bytes: &[u8]) -> io::Result<usize> {
    if drain == Drain::RegularFile {
        return Ok(rustix::io::retry_on_intr(|| rustix::io::write(fd, bytes))?);
    }
    BACKLOG.with_borrow_mut(|backlog| match backlog {
        Some(backlog) => backlog.write_or_keep(fd, bytes),
        None => persist(|| Ok(write_briefly(fd, bytes)?)),
    })
}

/// Opens or creates a file to write to. If it is a FIFO, this waits for a reader.
pub fn open(path: &Path, old: OldContents) -> io::Result<File> {
    persist(|| Ok(open_briefly(path, old)?))
}

/// The signal for whose sake a reader was given up, if one was.
pub fn given_up_for() -> Option<Signal> {
    GIVEN_UP_FOR.get()
}

/// Repeats a brief attempt until it gives something, or the reader is given up.
fn persist<T>(mut attempt: impl FnMut() -> io::Result<Option<T>>) -> io::Result<T> {
    let mut signalled_at = None;
    loop {
        if let Some(done) = attempt()? {
            return Ok(done);
        }
        let Some(signal) = Signals::received() else {
            continue;
        };
        let now = Linux.now();
        let since = *signalled_at.get_or_insert(now);
        // The grace is given once, or each further line would add to the wait.
        if now >= since + GRACE || given_up_for().is_some() {
            GIVEN_UP_FOR.set(Some(signal));
            let why = "nothing was reading it when a signal came";
            return Err(io::Error::new(io::ErrorKind::TimedOut, why));
        }
    }
}

/// A backlog is the output that was set aside so that a count could end on time.
#[derive(Default)]
pub(super) struct Backlog {
    timeout: Option<Nanos>,
    /// The bytes of each write, in order, with a copy of the descriptor that they are for.
    writes: Vec<(OwnedFd, Vec<u8>)>,
}

impl Backlog {
    /// Runs a count's read loop, and returns what it could not write before it had to end.
    pub fn during<T>(timeout: Option<Nanos>, read_loop: impl FnOnce() -> T) -> (T, Self) {
        BACKLOG.set(Some(Self {
            timeout,
            writes: Vec::new(),
        }));
        let result = read_loop();
        (result, BACKLOG.take().unwrap_or_default())
    }

    /// This allocates only when the read loop is about to end.
    fn write_or_keep(&mut self, fd: BorrowedFd, bytes: &[u8]) -> io::Result<usize> {
        let mut written = 0;
        // Nothing may overtake what has been set aside.
        while self.writes.is_empty() {
            written += write_briefly(fd, &bytes[written..])?.unwrap_or(0);
            if written == bytes.len() {
                return Ok(written);
            }
            let has_timed_out = self.timeout.is_some_and(|timeout| Linux.now() >= timeout);
            if has_timed_out || Signals::received().is_some() {
                break;
            }
        }
        self.writes
            .push((fd.try_clone_to_owned()?, bytes[written..].to_vec()));
        Ok(bytes.len())
    }

    /// Writes all that was set aside. One output's failure does not cost another its bytes.
    pub fn deliver(self) -> io::Result<()> {
        let mut result = Ok(());
        for (fd, bytes) in &self.writes {
            result = result.and(write_all(fd.as_fd(), bytes));
        }
        result
    }
}

fn write_all(fd: BorrowedFd, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        match write(fd, Drain::Reader, bytes)? {
            0 => return Err(io::ErrorKind::WriteZero.into()),
            length => bytes = &bytes[length..],
        }
    }
    Ok(())
}
