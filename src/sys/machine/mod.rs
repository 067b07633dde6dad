//! Facts about this machine that no file gives.

mod cpuid;
#[cfg(feature = "cli")]
mod locale;

use std::os::fd::OwnedFd;

use rustix::mount::{FsMountFlags, FsOpenFlags, MountAttrFlags, fsconfig_create, fsmount, fsopen};

pub use cpuid::{x86_hypervisor, x86_id, x86_tsc_hertz};
#[cfg(feature = "cli")]
pub use locale::{date, number_punctuation};
#[cfg(feature = "cli")]
pub use rustix::fs::sync;

use super::Errno;

/// The SVE vector length that this process, and so a command that it starts, begins with.
pub fn sve_bits() -> Option<u32> {
    let vectors = rustix::thread::sve_vector_length_configuration().ok()?;
    Some(vectors.vector_length_in_bytes * 8)
}

/// The host's name and the kernel's release.
pub fn uname() -> (String, String) {
    let names = rustix::system::uname();
    let host = names.nodename().to_string_lossy().into_owned();
    let release = names.release().to_string_lossy().into_owned();
    (host, release)
}

/// Mounts tracefs nowhere: only the returned descriptor reaches it, and the system is unchanged.
pub fn private_tracefs() -> Result<OwnedFd, Errno> {
    let context = fsopen(c"tracefs", FsOpenFlags::FSOPEN_CLOEXEC)?;
    fsconfig_create(&context)?;
    fsmount(
        &context,
        FsMountFlags::FSMOUNT_CLOEXEC,
        MountAttrFlags::empty(),
    )
}
