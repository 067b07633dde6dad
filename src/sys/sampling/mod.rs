//! Events on one thread that record their whole group whenever they fire, or stop that thread.

mod ring;
mod sample;

use std::ffi::{CStr, c_int};
use std::os::fd::{AsRawFd, OwnedFd};

use perf_event_open_sys::{bindings, ioctls};

pub use ring::Ring;
pub use sample::{Record, Registers, Sample};

use super::linux::{open_raw, raw_attr};
use super::{Attr, Errno, GroupOptions, Pid, Site, check};
use crate::time::Nanos;

/// A group's state is its counts, with the times of its leader.
pub struct GroupState {
    pub enabled: Nanos,
    /// The part of that time for which it was off the counters.
    pub missed: Nanos,
    pub counts: Vec<u64>,
}

/// A thread's event follows one thread, and is not inherited.
pub struct ThreadEvent(OwnedFd);

impl ThreadEvent {
    /// Opens the leader of a group, which is turned off.
    pub fn leader(attr: Attr, tid: Pid) -> Result<Self, Errno> {
        Self::open(raw(attr, tid, true), tid, None)
    }

    /// Opens a member of this event's group that only counts.
    pub fn member(&self, attr: Attr, tid: Pid) -> Result<Self, Errno> {
        Self::open(raw(attr, tid, false), tid, Some(self))
    }

    /// Opens a member of this event's group that puts a [`Sample`] in `ring` each time that it
    /// fires. Gives the id by which those samples name it.
    pub fn sampler(&self, attr: Attr, tid: Pid, ring: &Ring) -> Result<(Self, u64), Errno> {
        let mut raw = raw(attr, tid, false);
        raw.__bindgen_anon_1.sample_period = 1;
        sample::ask_for(&mut raw);
        // The thread may be running, and a sample with no ring to go to would vanish.
        raw.set_disabled(1);
        let event = Self::open(raw, tid, Some(self))?;
        let mut id = 0;
        // SAFETY: both descriptors are events, and the one pointer is to a `u64` that outlives its call.
        unsafe {
            check(ioctls::SET_OUTPUT(event.fd(), ring.owner.fd()))?;
            check(ioctls::ID(event.fd(), &mut id))?;
        }
        event.set_enabled(true)?;
        Ok((event, id))
    }

    /// Opens an event that sends the thread SIGSTOP whenever it has fired `period` more times.
    ///
    /// The thread must be traced by a tracer that takes the signal away again. No other signal would
    /// do, since a thread can block any other.
    pub fn stopper(
        attr: Attr,
        tid: Pid,
        period: u64,
        filter: Option<&CStr>,
    ) -> Result<Self, Errno> {
        const F_SETSIG: c_int = 10;
        const F_SETOWN_EX: c_int = 15;
        const F_OWNER_TID: c_int = 0;
        let mut raw = raw(attr, tid, true);
        raw.__bindgen_anon_1.sample_period = period;
        let event = Self::open(raw, tid, None)?;
        if let Some(filter) = filter {
            event.set_filter(filter)?;
        }
        let owner: [c_int; 2] = [F_OWNER_TID, tid];
        // SAFETY: `owner` is laid out as a `struct f_owner_ex`, which the kernel only reads. The
        // other requests take numbers.
        unsafe {
            check(libc::fcntl(event.fd(), F_SETOWN_EX, owner.as_ptr()))?;
            check(libc::fcntl(event.fd(), F_SETSIG, libc::SIGSTOP))?;
            check(libc::fcntl(event.fd(), libc::F_SETFL, libc::O_ASYNC))?;
        }
        event.set_enabled(true)?;
        Ok(event)
    }

    /// Gives a tracepoint an expression that says when it counts.
    pub fn set_filter(&self, filter: &CStr) -> Result<(), Errno> {
        // SAFETY: the descriptor is an event, and the kernel only copies the NUL-terminated string.
        check(unsafe { ioctls::SET_FILTER(self.fd(), filter.as_ptr().cast_mut()) })?;
        Ok(())
    }

    pub fn set_enabled(&self, enabled: bool) -> Result<(), Errno> {
        let request = if enabled {
            ioctls::ENABLE
        } else {
            ioctls::DISABLE
        };
        // SAFETY: the descriptor is an event, and neither request takes a pointer.
        check(unsafe { request(self.fd(), 0) })?;
        Ok(())
    }

    /// Reads the group that this event leads, which has at most `members`.
    pub fn read(&self, members: usize) -> Result<GroupState, Errno> {
        let mut record = vec![0u64; sample::GROUP_HEADER + members];
        let bytes = rustix::io::read(&self.0, bytemuck::cast_slice_mut::<_, u8>(&mut record))?;
        let [_, enabled, running, ref counts @ ..] = record[..bytes / size_of::<u64>()] else {
            return Err(Errno::IO);
        };
        Ok(GroupState {
            enabled: Nanos(enabled),
            missed: Nanos(enabled) - Nanos(running),
            counts: counts.to_vec(),
        })
    }

    fn open(
        raw: bindings::perf_event_attr,
        tid: Pid,
        leader: Option<&Self>,
    ) -> Result<Self, Errno> {
        open_raw(raw, &Site::Task(tid), leader.map(|leader| &leader.0)).map(Self)
    }

    fn fd(&self) -> c_int {
        self.0.as_raw_fd()
    }
}

/// Events that share a group or a ring must share a clock, and this one is the same on every CPU.
fn raw(attr: Attr, tid: Pid, leads: bool) -> bindings::perf_event_attr {
    let mut raw = raw_attr(attr, &GroupOptions::at(Site::Task(tid)), leads);
    raw.set_use_clockid(1);
    raw.clockid = libc::CLOCK_MONOTONIC;
    raw
}
