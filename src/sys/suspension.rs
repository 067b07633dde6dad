//! Putting off the stop that Ctrl-Z asks of this process.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use super::signals::SignalSet;

/// While this exists, SIGTSTP does not stop the process but makes this descriptor ready.
///
/// The signal is never taken, only left waiting. So a SIGCONT that comes in time still cancels it.
pub struct DeferredSuspension(OwnedFd);

impl DeferredSuspension {
    /// This is `None` if the signal is blocked already, and so is someone else's to deal with.
    /// Threads that were started earlier must have it blocked.
    pub fn begin() -> Option<Self> {
        let fd = signals().descriptor().ok()?;
        if signals().apply(libc::SIG_BLOCK).contains(libc::SIGTSTP) {
            return None;
        }
        Some(Self(fd))
    }

    /// Stops the process if it has been asked to stop, and returns when it is continued.
    pub fn allow(&self) {
        signals().apply(libc::SIG_UNBLOCK);
        signals().apply(libc::SIG_BLOCK);
    }
}

fn signals() -> SignalSet {
    SignalSet::of(&[libc::SIGTSTP])
}

impl AsFd for DeferredSuspension {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

impl Drop for DeferredSuspension {
    fn drop(&mut self) {
        signals().apply(libc::SIG_UNBLOCK);
    }
}
