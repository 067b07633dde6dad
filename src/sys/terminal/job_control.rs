//! The signals by which a terminal and a shell tell a full-screen program what has changed.

use std::ffi::c_int;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use crate::sys::Errno;
use crate::sys::signals::{SignalSet, next_delivery};

const TAKEN: [c_int; 3] = [libc::SIGWINCH, libc::SIGTSTP, libc::SIGCONT];

/// A terminal signal is news of the terminal, or of this process's place on it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TerminalSignal {
    Resized,
    /// The process is asked to stop, as by Ctrl-Z.
    Suspend,
    /// The process goes on after a stop, during which others may have used the terminal.
    Continued,
}

/// This is a descriptor on which terminal signals wait to be taken, for as long as it exists.
pub struct TerminalSignals {
    fd: OwnedFd,
    blocked_before: SignalSet,
}

impl TerminalSignals {
    /// Call this before starting a thread, which would otherwise be handed the signals.
    pub fn catch() -> Result<Self, Errno> {
        let mut signals = SignalSet::of(&TAKEN);
        let fd = signals.descriptor()?;
        // A shell may take the terminal before it has been given back. These two would then stop
        // the process halfway through doing so.
        signals.add(libc::SIGTTIN);
        signals.add(libc::SIGTTOU);
        Ok(Self {
            fd,
            blocked_before: signals.apply(libc::SIG_BLOCK),
        })
    }

    /// Takes the next one, without waiting for it.
    pub fn take(&self) -> Option<TerminalSignal> {
        Some(match next_delivery(self.fd.as_fd())?.number {
            libc::SIGTSTP => TerminalSignal::Suspend,
            libc::SIGCONT => TerminalSignal::Continued,
            _ => TerminalSignal::Resized,
        })
    }

    /// Stops the process as Ctrl-Z would have, and returns when it is continued. Where no shell
    /// is there to continue it, the kernel drops the signal and this returns at once.
    pub fn suspend(&self) {
        let stop = SignalSet::of(&[libc::SIGTSTP]);
        // SAFETY: the call takes no pointer, and the signal has no handler.
        unsafe { libc::raise(libc::SIGTSTP) };
        stop.apply(libc::SIG_UNBLOCK);
        stop.apply(libc::SIG_BLOCK);
    }
}

impl AsFd for TerminalSignals {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.fd.as_fd()
    }
}

impl Drop for TerminalSignals {
    fn drop(&mut self) {
        self.blocked_before.apply(libc::SIG_SETMASK);
    }
}
