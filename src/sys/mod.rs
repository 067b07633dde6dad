//! Everything that calls the C library. This is the only module that may use `unsafe`.

#![allow(unsafe_code)]

#[cfg(test)]
pub mod allocations;
mod attr;
mod child;
mod kernel;
mod linux;
pub mod machine;
pub mod process;
#[cfg(test)]
pub mod scripted;
mod signals;

use std::io;
use std::os::fd::{FromRawFd, OwnedFd, RawFd};

pub use attr::{Attr, Flags};
pub use child::{Child, Exit, Held, Launch, Status};
pub use kernel::{CgroupFolder, GroupOptions, Kernel, KernelGroup, Site, Watch};
pub use linux::Linux;
pub use rustix::io::Errno;
pub use signals::{Caught, Signal, Signals};

pub type Pid = libc::pid_t;

/// Whether the kernel, or a filter in front of it, refused for want of permission.
pub fn is_denial(errno: Errno) -> bool {
    matches!(errno, Errno::ACCESS | Errno::PERM)
}

fn errno_of(error: io::Error) -> Errno {
    Errno::from_io_error(&error).unwrap_or(Errno::IO)
}

/// The C convention: a negative result means that errno says why.
fn check<T: PartialOrd + Default>(result: T) -> Result<T, Errno> {
    if result < T::default() {
        Err(errno_of(io::Error::last_os_error()))
    } else {
        Ok(result)
    }
}

/// # Safety
/// `result` must come straight from a call that returns a new descriptor.
unsafe fn own(result: impl Into<i64>) -> Result<OwnedFd, Errno> {
    // SAFETY: the caller promises that nothing else owns it.
    check(result.into()).map(|fd| unsafe { OwnedFd::from_raw_fd(fd as RawFd) })
}
