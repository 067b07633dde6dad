//! This process's limits, descriptors and affinity, and watching other processes end.

#[cfg(feature = "cli")]
use super::own;
#[cfg(feature = "cli")]
use std::{fs::File, io, os::fd::RawFd, os::unix::fs::OpenOptionsExt, path::Path, sync::OnceLock};

#[cfg(feature = "cli")]
static INHERITED_FILE_LIMIT: OnceLock<libc::rlimit> = OnceLock::new();

/// Raises the soft limit on open files to the hard one, and returns it. Commands still get the old one.
#[cfg(feature = "cli")]
pub fn raise_file_limit() -> u64 {
    let inherited = INHERITED_FILE_LIMIT.get_or_init(|| {
        let mut limit = libc::rlimit {
            rlim_cur: 0,
            rlim_max: 0,
        };
        // SAFETY: both pointers are to whole rlimits.
        unsafe {
            libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit);
            libc::setrlimit(
                libc::RLIMIT_NOFILE,
                &libc::rlimit {
                    rlim_cur: limit.rlim_max,
                    ..limit
                },
            );
        }
        limit
    });
    inherited.rlim_max
}

/// How many files this process may have open.
pub fn file_limit() -> u64 {
    rustix::process::getrlimit(rustix::process::Resource::Nofile)
        .current
        .unwrap_or(u64::MAX)
}

#[cfg(feature = "cli")]
pub(super) fn inherited_file_limit() -> Option<libc::rlimit> {
    INHERITED_FILE_LIMIT.get().copied()
}

#[cfg(feature = "cli")]
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
}

/// A private copy of a descriptor that the user named by number. The error completes "it is".
#[cfg(feature = "cli")]
pub fn duplicate(fd: RawFd, access: Access) -> Result<File, &'static str> {
    // SAFETY: fcntl checks the number, and these requests take no argument.
    let (flags, mode) = unsafe {
        (
            libc::fcntl(fd, libc::F_GETFD),
            libc::fcntl(fd, libc::F_GETFL),
        )
    };
    match (mode & libc::O_ACCMODE, access) {
        // One that closes on exec cannot have been inherited: one of ours has taken a free number.
        _ if flags < 0 || flags & libc::FD_CLOEXEC != 0 => Err("not an open descriptor"),
        (libc::O_WRONLY, Access::Read) => Err("not open for reading"),
        (libc::O_RDONLY, Access::Write) => Err("not open for writing"),
        // SAFETY: fcntl returns a new descriptor.
        _ => unsafe { own(libc::fcntl(fd, libc::F_DUPFD_CLOEXEC, 3)) }
            .map(File::from)
            .map_err(|_| "one descriptor more than `ulimit -n` allows"),
    }
}

/// Opens a FIFO at both ends, so that the open never waits and a writer's exit is no end of file.
#[cfg(feature = "cli")]
pub fn open_fifo(path: &Path) -> io::Result<File> {
    File::options()
        .read(true)
        .write(true)
        .custom_flags(libc::O_NONBLOCK)
        .open(path)
}

/// The effective user and group.
#[cfg(feature = "cli")]
pub fn identity() -> (u32, u32) {
    // SAFETY: neither call can fail.
    unsafe { (libc::geteuid(), libc::getegid()) }
}

/// From now on, our descendants' orphans become our children.
#[cfg(feature = "cli")]
pub fn adopt_orphans(on: bool) {
    // SAFETY: this prctl takes no pointers.
    unsafe { libc::prctl(libc::PR_SET_CHILD_SUBREAPER, libc::c_ulong::from(on)) };
}
