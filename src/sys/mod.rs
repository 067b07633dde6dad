//! Everything that calls the C library. This is the only module that may use `unsafe`.

#![allow(unsafe_code)]

#[cfg(test)]
pub mod allocations;
mod attr;
#[cfg(feature = "cli")]
mod child;
mod kernel;
mod linux;
pub mod machine;
pub mod process;
#[cfg(test)]
pub mod scripted;
#[cfg(feature = "cli")]
mod signals;
mod task_end;

use std::io;
use std::os::fd::{FromRawFd, OwnedFd, RawFd};

pub use attr::{Attr, Flags};
#[cfg(feature = "cli")]
pub use child::{Child, Exit, Held, Launch};
pub use kernel::{CgroupFolder, GroupOptions, Kernel, KernelGroup, Site, Watch};
pub use linux::Linux;
pub use rustix::io::Errno;
#[cfg(feature = "cli")]
pub use signals::{Caught, Signal, Signals};
pub use task_end::TaskEnd;

pub type Pid = libc::pid_t;

/// Whether the kernel, or a filter in front of it, refused for want of permission.
pub fn is_denial(errno: Errno) -> bool {
    matches!(errno, Errno::ACCESS | Errno::PERM)
}

/// Refuses 0 and negative numbers, by which system calls mean the caller or a whole group.
fn checked_pid(pid: Pid) -> Result<rustix::process::Pid, Errno> {
    rustix::process::Pid::from_raw(pid.max(0)).ok_or(Errno::INVAL)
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
