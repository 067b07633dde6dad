//! The kernel's own record of the programs that tasks run, read from an event's ring buffer.

use std::os::fd::OwnedFd;

use perf_event_open_sys::bindings;

use super::linux::{open_raw, raw_attr};
use super::ring_buffer::RingBuffer;
use super::{Attr, Errno, GroupOptions, Pid};
use crate::time::Nanos;

/// This holds the records of some fifty execs. The kernel wants a power of two of pages.
const LEAST_BYTES: usize = 32 << 10;
/// The longest record is that of a mapping, which has the file's path.
const LONGEST_RECORD: u64 = libc::PATH_MAX as u64 + 64;
const WORD: u64 = size_of::<u64>() as u64;

/// A happening is what one record says of a thread.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Happening {
    /// It has begun to run another program, whose name is padded with NULs.
    Exec {
        tid: Pid,
        name: [u8; 16],
    },
    /// It has mapped code.
    Mapped {
        tid: Pid,
    },
    /// The kernel has taken all events off it, as it does when a thread ends.
    Left {
        tid: Pid,
    },
    /// Records were dropped here for want of room.
    Lost,
    Other,
}

/// A task log holds happenings, oldest first, until they are taken out.
pub struct TaskLog {
    _event: OwnedFd,
    ring: RingBuffer,
}

impl TaskLog {
    /// Starts to record at once. The kernel maps an inherited event only if it is bound to a CPU.
    pub(super) fn open(options: &GroupOptions) -> Result<Self, Errno> {
        let mut raw = raw_attr(Attr::dummy(), options, false);
        raw.set_comm(1);
        raw.set_mmap(1);
        // Every record then ends with its time, by a clock that all CPUs share.
        raw.set_sample_id_all(1);
        raw.sample_type = bindings::PERF_SAMPLE_TIME.into();
        raw.set_use_clockid(1);
        raw.clockid = libc::CLOCK_MONOTONIC;
        let event = open_raw(raw, &options.site, None)?;
        let ring = RingBuffer::map(&event, LEAST_BYTES)?;
        Ok(Self {
            _event: event,
            ring,
        })
    }

    /// Whether it is so full that records may be being dropped.
    pub fn is_full(&self) -> bool {
        self.ring.unread_bytes() + LONGEST_RECORD > self.ring.size() as u64
    }

    /// Whether it would be close to full if twice as much had been written.
    pub fn is_filling(&self) -> bool {
        self.ring.unread_bytes() > self.ring.size() as u64 / 4
    }

    /// The oldest happening and its time.
    pub fn peek(&self) -> Option<(Nanos, Happening)> {
        if self.ring.unread_bytes() == 0 {
            return None;
        }
        let header = self.header();
        let time = Nanos(self.ring.word(header.words - 1));
        // A process id comes first in each of these records, and a thread id soon after.
        let [_, second_id]: [Pid; 2] = bytemuck::cast(self.ring.word(1));
        let is_exec = u32::from(header.misc) & bindings::PERF_RECORD_MISC_COMM_EXEC != 0;
        let happening = match header.kind {
            bindings::PERF_RECORD_COMM if is_exec => {
                let is_long = header.words > 4;
                let words = [
                    self.ring.word(2),
                    if is_long { self.ring.word(3) } else { 0 },
                ];
                Happening::Exec {
                    tid: second_id,
                    name: bytemuck::cast(words),
                }
            }
            bindings::PERF_RECORD_MMAP => Happening::Mapped { tid: second_id },
            bindings::PERF_RECORD_EXIT => {
                let [tid, _]: [Pid; 2] = bytemuck::cast(self.ring.word(2));
                Happening::Left { tid }
            }
            bindings::PERF_RECORD_LOST => Happening::Lost,
            _ => Happening::Other,
        };
        Some((time, happening))
    }

    /// Takes out the oldest happening, if there is one.
    pub fn pop(&mut self) {
        if self.ring.unread_bytes() > 0 {
            self.ring.release(self.header().words);
        }
    }

    fn header(&self) -> Header {
        let [kind, rest]: [u32; 2] = bytemuck::cast(self.ring.word(0));
        let [misc, bytes]: [u16; 2] = bytemuck::cast(rest);
        Header {
            kind,
            misc,
            words: u64::from(bytes) / WORD,
        }
    }
}

/// A header is the first word of a record.
struct Header {
    kind: u32,
    misc: u16,
    /// The record's length, with the header.
    words: u64,
}
