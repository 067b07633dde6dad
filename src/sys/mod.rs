//! Safe wrappers for what pmuctl asks of the kernel and the C library.
//!
//! This is the only module that may use `unsafe`, and it does so only where neither the standard
//! library nor rustix has a safe form of a call. Whatever changes the whole process, or serves only
//! the command, is built only with the `cli` feature.

#![allow(unsafe_code)]

#[cfg(test)]
pub mod allocations;
mod attr;
#[cfg(feature = "cli")]
pub mod blocking;
#[cfg(feature = "cli")]
mod child;
mod kernel;
#[cfg(feature = "cli")]
mod launch;
mod linux;
pub mod machine;
pub mod markers;
pub mod process;
mod ring_buffer;
#[cfg(feature = "cli")]
pub mod sampling;
#[cfg(test)]
pub mod scripted;
#[cfg(feature = "cli")]
mod signals;
#[cfg(feature = "cli")]
mod suspension;
mod task_end;
mod task_log;
#[cfg(feature = "cli")]
pub mod terminal;
#[cfg(feature = "cli")]
pub mod trace;
mod watch;

use std::ffi::c_int;
use std::io;

pub use attr::{Attr, Flags};
#[cfg(feature = "cli")]
pub use child::{Child, Reaped, ReapedUsage};
pub use kernel::{CgroupFolder, GroupOptions, Kernel, KernelGroup, Site};
#[cfg(feature = "cli")]
pub use launch::{Held, Launch};
pub use linux::Linux;
#[cfg(feature = "cli")]
pub use linux::attr_words;
pub use rustix::io::Errno;
#[cfg(feature = "cli")]
pub use signals::{Caught, Signal, Signals};
#[cfg(feature = "cli")]
pub use suspension::DeferredSuspension;
pub use task_end::TaskEnd;
pub use task_log::{Happening, TaskLog};
pub use watch::Watch;

/// The kernel's number for a process or a thread.
pub type Pid = libc::pid_t;

/// Whether the kernel, or a filter in front of it, refused for want of permission.
pub fn is_denial(errno: Errno) -> bool {
    matches!(errno, Errno::ACCESS | Errno::PERM)
}

/// Refuses 0 and negative numbers, by which system calls mean the caller or a whole group.
fn checked_pid(pid: Pid) -> Result<rustix::process::Pid, Errno> {
    rustix::process::Pid::from_raw(pid.max(0)).ok_or(Errno::INVAL)
}

/// Why the calling thread's last call to the C library failed.
fn last_errno() -> Errno {
    Errno::from_io_error(&io::Error::last_os_error()).unwrap_or(Errno::IO)
}

/// Follows the C library's convention that after a negative result, errno says what went wrong.
fn check(result: c_int) -> Result<c_int, Errno> {
    if result < 0 {
        Err(last_errno())
    } else {
        Ok(result)
    }
}
