//! Everything that calls the C library. This is the only module that may use `unsafe`.

#![allow(unsafe_code)]

#[cfg(test)]
pub mod allocations;
mod attr;
mod child;
#[cfg(not(test))]
mod entry;
mod kernel;
mod linux;
pub mod machine;
pub mod process;
#[cfg(test)]
pub mod scripted;
mod signals;

use std::fmt::{self, Display};
use std::io;
use std::os::fd::{FromRawFd, OwnedFd, RawFd};

pub use attr::{Attr, Flags};
pub use child::{Child, Exit, Held, Launch, Status};
pub use kernel::{CgroupFolder, GroupOptions, Kernel, KernelGroup, Site, Watch};
pub use linux::Linux;
pub use signals::{Caught, Signal, Signals};

pub type Pid = libc::pid_t;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Errno(i32);

impl Errno {
    pub const EACCES: Self = Self(libc::EACCES);
    pub const EBADF: Self = Self(libc::EBADF);
    pub const EBUSY: Self = Self(libc::EBUSY);
    pub const ECHILD: Self = Self(libc::ECHILD);
    pub const EINVAL: Self = Self(libc::EINVAL);
    pub const EMFILE: Self = Self(libc::EMFILE);
    pub const ENODEV: Self = Self(libc::ENODEV);
    pub const ENOENT: Self = Self(libc::ENOENT);
    pub const ENOSPC: Self = Self(libc::ENOSPC);
    pub const ENOSYS: Self = Self(libc::ENOSYS);
    pub const ENXIO: Self = Self(libc::ENXIO);
    pub const EOPNOTSUPP: Self = Self(libc::EOPNOTSUPP);
    pub const EPERM: Self = Self(libc::EPERM);
    pub const ESRCH: Self = Self(libc::ESRCH);

    fn last() -> Self {
        io::Error::last_os_error().into()
    }

    pub fn number(self) -> i32 {
        self.0
    }

    pub fn is_denial(self) -> bool {
        matches!(self, Self::EACCES | Self::EPERM)
    }
}

impl From<io::Error> for Errno {
    fn from(error: io::Error) -> Self {
        Self(error.raw_os_error().unwrap_or(libc::EIO))
    }
}

impl Display for Errno {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        io::Error::from_raw_os_error(self.0).fmt(f)
    }
}

impl std::error::Error for Errno {}

/// The C convention: a negative result means that errno says why.
fn check<T: PartialOrd + Default>(result: T) -> Result<T, Errno> {
    if result < T::default() { Err(Errno::last()) } else { Ok(result) }
}

/// # Safety
/// `result` must come straight from a call that returns a new descriptor.
unsafe fn own(result: impl Into<i64>) -> Result<OwnedFd, Errno> {
    // SAFETY: the caller promises that nothing else owns it.
    check(result.into()).map(|fd| unsafe { OwnedFd::from_raw_fd(fd as RawFd) })
}
