//! The memory through which the kernel hands over one thread's samples.

use std::mem::offset_of;
use std::os::fd::{AsFd, BorrowedFd};
use std::ptr::{self, NonNull};
use std::sync::atomic::{AtomicU64, Ordering};

use perf_event_open_sys::bindings::perf_event_mmap_page;
use rustix::mm::{MapFlags, ProtFlags, mmap, munmap};

use super::ThreadEvent;
use crate::sys::linux::page_size;
use crate::sys::{Attr, Errno, Pid};

const WORD: usize = size_of::<u64>();

/// A ring holds the records that the kernel has written and nobody has taken yet. The kernel drops
/// those for which it has no room. Its descriptor becomes ready each time an eighth has been filled.
pub struct Ring {
    owner: ThreadEvent,
    /// One page of bookkeeping, and then the records.
    mapping: NonNull<u8>,
    size: usize,
}

// SAFETY: the mapping belongs to the ring alone, and is the same from any thread.
unsafe impl Send for Ring {}

impl Ring {
    /// `size` is in bytes, and must be a power of two.
    pub fn open(tid: Pid, size: usize) -> Result<Self, Errno> {
        let size = size.max(page_size());
        let mut raw = super::raw(Attr::dummy(), tid, true);
        raw.set_watermark(1);
        raw.__bindgen_anon_2.wakeup_watermark = (size / 8) as u32;
        let owner = ThreadEvent::open(raw, tid, None)?;
        let access = ProtFlags::READ | ProtFlags::WRITE;
        let length = page_size() + size;
        // SAFETY: the kernel chooses the address, so nothing that is mapped is replaced.
        let start = unsafe {
            mmap(
                ptr::null_mut(),
                length,
                access,
                MapFlags::SHARED,
                &owner.0,
                0,
            )?
        };
        Ok(Self {
            owner,
            mapping: NonNull::new(start.cast()).ok_or(Errno::NOMEM)?,
            size,
        })
    }

    /// How many bytes of records it can hold.
    pub fn size(&self) -> usize {
        self.size
    }

    /// Replaces `words` with all the records that are there, and frees their room.
    pub fn take(&mut self, words: &mut Vec<u64>) {
        let head = self.position(offset_of!(perf_event_mmap_page, data_head));
        let tail = self.position(offset_of!(perf_event_mmap_page, data_tail));
        let end = head.load(Ordering::Acquire);
        let start = tail.load(Ordering::Relaxed);
        let length = (end.wrapping_sub(start) as usize).min(self.size);
        let offset = start as usize % self.size;
        let before_wrap = length.min(self.size - offset);
        words.clear();
        for (offset, length) in [(offset, before_wrap), (0, length - before_wrap)] {
            // SAFETY: the range is inside the mapping, and is aligned since every record is a whole
            // number of words. The kernel does not write there until the tail has moved past it.
            words.extend_from_slice(unsafe {
                let first = self.mapping.add(page_size() + offset).cast::<u64>();
                std::slice::from_raw_parts(first.as_ptr(), length / WORD)
            });
        }
        tail.store(end, Ordering::Release);
    }

    pub(super) fn owner(&self) -> &ThreadEvent {
        &self.owner
    }

    fn position(&self, offset: usize) -> &AtomicU64 {
        // SAFETY: both offsets that are given are of aligned words in the first page, which is
        // mapped for as long as `self` lives, and which the kernel reads and writes a word at a time.
        unsafe { self.mapping.add(offset).cast().as_ref() }
    }
}

impl AsFd for Ring {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.owner.0.as_fd()
    }
}

impl Drop for Ring {
    fn drop(&mut self) {
        // SAFETY: this is the whole mapping, and nothing borrows from it any more.
        let _ = unsafe { munmap(self.mapping.as_ptr().cast(), page_size() + self.size) };
    }
}
