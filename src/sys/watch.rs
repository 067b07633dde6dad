//! Waiting until a descriptor is ready or some time has passed.

use std::os::fd::RawFd;
use std::time::Duration;
use std::{ptr, slice, thread};

use super::{Errno, check};
use crate::time::Nanos;

/// A descriptor to wait on, and whether the last wait found it ready.
///
/// It does not keep the descriptor open. One that has been closed counts as ready.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Watch(libc::pollfd);

impl Watch {
    /// A watch that is never ready, which keeps a place in a list.
    pub const NOTHING: Self = Self::new(-1);

    pub const fn new(fd: RawFd) -> Self {
        Self(libc::pollfd {
            fd,
            events: libc::POLLIN,
            revents: 0,
        })
    }

    /// Whether the descriptor can be read without waiting, or has hung up.
    pub fn is_ready(self) -> bool {
        self.0.revents != 0
    }

    pub fn is_nothing(self) -> bool {
        self.0.fd < 0
    }
}

/// How late a ready descriptor may be noticed while the kernel refuses to wait on the whole list.
const RETRY_PAUSE: Nanos = Nanos::from_millis(10);

/// Returns when a watch is ready or the timeout has passed, and perhaps sooner.
///
/// # Panics
/// If the kernel will not poll even one descriptor, as under a seccomp filter that forbids `ppoll`.
/// The end of a count could then never be seen, and to guess at it would give a wrong number.
pub(super) fn wait(watches: &mut [Watch], timeout: Option<Nanos>) {
    if poll(watches, timeout).is_ok() {
        return;
    }
    // The kernel refuses a list that it has no memory to copy, or that is longer than the limit on
    // open files. Neither stops it from answering for one descriptor at a time.
    let pause = timeout.unwrap_or(RETRY_PAUSE).min(RETRY_PAUSE);
    thread::sleep(pause.into());
    for watch in watches {
        if let Err(errno) = poll(slice::from_mut(watch), Some(Nanos::ZERO)) {
            panic!("the kernel refuses ppoll: {errno}");
        }
    }
}

/// Calls `ppoll` once. If a signal interrupts it, no watch is ready.
fn poll(watches: &mut [Watch], timeout: Option<Nanos>) -> Result<(), Errno> {
    // A call that fails leaves the last call's answers in place.
    for watch in watches.iter_mut() {
        watch.0.revents = 0;
    }
    let timeout = timeout.map(timespec);
    let timeout = timeout.as_ref().map_or(ptr::null(), ptr::from_ref);
    let list = watches.as_mut_ptr().cast();
    let same_signal_mask = ptr::null();
    // SAFETY: a `Watch` is a transparent `pollfd`, the length is the list's own, and the timeout is
    // null or outlives the call.
    let result = unsafe { libc::ppoll(list, watches.len() as _, timeout, same_signal_mask) };
    match check(result) {
        Ok(_) | Err(Errno::INTR) => Ok(()),
        Err(errno) => Err(errno),
    }
}

pub(super) fn timespec(time: Nanos) -> libc::timespec {
    let time = Duration::from(time);
    libc::timespec {
        tv_sec: time.as_secs() as _,
        tv_nsec: time.subsec_nanos() as _,
    }
}
