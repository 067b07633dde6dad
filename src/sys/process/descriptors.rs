//! Opening the descriptors and FIFOs that a user names on the command line.

use std::fs::File;
use std::io;
use std::os::fd::{BorrowedFd, RawFd};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use rustix::fs::{OFlags, fcntl_getfl};
use rustix::io::fcntl_dupfd_cloexec;

use crate::sys::check;

/// What a descriptor is wanted for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
}

/// Why a number does not name a usable descriptor. Its text follows words such as "7 is".
#[derive(Debug, thiserror::Error)]
pub enum DescriptorError {
    #[error("not an open descriptor")]
    NotOpen,
    #[error("not open for reading")]
    WriteOnly,
    #[error("not open for writing")]
    ReadOnly,
    #[error("one descriptor more than `ulimit -n` allows")]
    TooMany,
}

/// Makes a private copy of a descriptor that this process inherited.
pub fn duplicate(number: RawFd, access: Access) -> Result<File, DescriptorError> {
    const AFTER_STDERR: RawFd = 3;
    let fd = inherited(number).ok_or(DescriptorError::NotOpen)?;
    let flags = fcntl_getfl(fd).map_err(|_| DescriptorError::NotOpen)?;
    match (flags & OFlags::ACCMODE, access) {
        (OFlags::WRONLY, Access::Read) => Err(DescriptorError::WriteOnly),
        (OFlags::RDONLY, Access::Write) => Err(DescriptorError::ReadOnly),
        _ => match fcntl_dupfd_cloexec(fd, AFTER_STDERR) {
            Ok(copy) => Ok(copy.into()),
            Err(_) => Err(DescriptorError::TooMany),
        },
    }
}

/// The descriptor of this number, if it was open when the process started.
fn inherited(number: RawFd) -> Option<BorrowedFd<'static>> {
    // SAFETY: the request takes no pointer and changes nothing, and the kernel checks the number.
    let flags = check(unsafe { libc::fcntl(number, libc::F_GETFD) }).ok()?;
    // One that closes on exec cannot have been inherited: one of ours has taken a free number.
    if flags & libc::FD_CLOEXEC != 0 {
        return None;
    }
    // SAFETY: it is open, and stays so, since nothing in pmuctl owns an inherited descriptor.
    Some(unsafe { BorrowedFd::borrow_raw(number) })
}

/// Opens a FIFO at both ends, so that the open never waits and a writer's exit is no end of file.
pub fn open_fifo(path: &Path) -> io::Result<File> {
    File::options()
        .read(true)
        .write(true)
        .custom_flags(libc::O_NONBLOCK)
        .open(path)
}
