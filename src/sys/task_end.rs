//! Watching for the end of a process or a thread that is not our child.

use std::ffi::c_void;
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::ptr;

use rustix::mm::{MapFlags, ProtFlags, mmap, munmap};
use rustix::process::{PidfdFlags, pidfd_open};

use super::linux::open_event;
use super::{Attr, Errno, GroupOptions, Pid, Site};

/// A descriptor that becomes ready when a process or a thread ends.
pub struct TaskEnd {
    fd: OwnedFd,
    _mapping: Option<Mapping>,
}

impl TaskEnd {
    /// Watches for the end of a process's last thread.
    pub fn of_process(pid: Pid) -> Result<Self, Errno> {
        Ok(Self {
            fd: pidfd(pid)?,
            _mapping: None,
        })
    }

    /// Watches for the end of one thread.
    ///
    /// Before Linux 6.9 a pidfd can only watch a whole process. An event that is not inherited
    /// hangs up when its thread ends, but unless it is mapped it seems to have hung up at once.
    pub fn of_thread(tid: Pid) -> Result<Self, Errno> {
        let fd = open_event(Attr::dummy(), &GroupOptions::at(Site::Task(tid)), None)?;
        let mapping = Mapping::new(&fd)?;
        Ok(Self {
            fd,
            _mapping: Some(mapping),
        })
    }

    pub fn fd(&self) -> RawFd {
        self.fd.as_raw_fd()
    }
}

/// Opens a descriptor that becomes ready when the process has ended.
pub(super) fn pidfd(pid: Pid) -> Result<OwnedFd, Errno> {
    pidfd_open(super::checked_pid(pid)?, PidfdFlags::empty())
}

/// The first page of an event, which is mapped but never read.
struct Mapping {
    address: usize,
}

impl Mapping {
    /// The kernel rounds this up to a page.
    const LENGTH: usize = 1;

    fn new(event: &OwnedFd) -> Result<Self, Errno> {
        let anywhere = ptr::null_mut();
        // SAFETY: the kernel chooses the address, so the mapping replaces nothing.
        let page = unsafe {
            mmap(
                anywhere,
                Self::LENGTH,
                ProtFlags::READ,
                MapFlags::SHARED,
                event,
                0,
            )
        }?;
        Ok(Self {
            address: page.expose_provenance(),
        })
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        let page: *mut c_void = ptr::with_exposed_provenance_mut(self.address);
        // SAFETY: this is the page that `new` mapped, and nothing points into it.
        let _ = unsafe { munmap(page, Self::LENGTH) };
    }
}
