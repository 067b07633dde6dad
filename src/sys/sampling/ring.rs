//! The ring to which all of one thread's samples go.

use std::os::fd::{AsFd, BorrowedFd};

use super::ThreadEvent;
use crate::sys::ring_buffer::RingBuffer;
use crate::sys::{Attr, Errno, Pid};

/// A ring holds one thread's samples. Its descriptor becomes ready each time an eighth has been filled.
pub struct Ring {
    buffer: RingBuffer,
    pub(super) owner: ThreadEvent,
}

impl Ring {
    /// `size` is in bytes, and must be a power of two.
    pub fn open(tid: Pid, size: usize) -> Result<Self, Errno> {
        let mut raw = super::raw(Attr::dummy(), tid, true);
        raw.set_watermark(1);
        raw.__bindgen_anon_2.wakeup_watermark = (size / 8) as u32;
        let owner = ThreadEvent::open(raw, tid, None)?;
        let buffer = RingBuffer::map(&owner.0, size)?;
        Ok(Self { buffer, owner })
    }

    /// How many bytes of records it can hold.
    pub fn size(&self) -> usize {
        self.buffer.size()
    }

    /// Replaces `words` with all the records that are there, and frees their room.
    pub fn take(&mut self, words: &mut Vec<u64>) {
        let unread = self.buffer.unread_bytes() / size_of::<u64>() as u64;
        words.clear();
        for index in 0..unread {
            words.push(self.buffer.word(index));
        }
        self.buffer.release(unread);
    }
}

impl AsFd for Ring {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.owner.0.as_fd()
    }
}
