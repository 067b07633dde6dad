//! The memory in which the kernel hands over an event's records.

use std::mem::offset_of;
use std::os::fd::OwnedFd;
use std::ptr;
use std::sync::atomic::{AtomicU64, Ordering};

use perf_event_open_sys::bindings::perf_event_mmap_page;
use rustix::mm::{MapFlags, ProtFlags, mmap, munmap};

use super::Errno;
use super::linux::page_size;

const WORD: usize = size_of::<u64>();

/// A ring buffer holds the records that the kernel has written and nobody has taken out yet. The
/// kernel drops those for which it has no room.
pub(super) struct RingBuffer {
    /// The start of the mapping: a page of positions, and then the records.
    address: usize,
    page_bytes: usize,
    size: usize,
    /// How many bytes have been taken out since the start.
    tail: u64,
}

impl RingBuffer {
    /// `size` is in bytes, and must be a power of two. It is raised to a page if it is less.
    pub fn map(event: &OwnedFd, size: usize) -> Result<Self, Errno> {
        let page_bytes = page_size();
        let size = size.max(page_bytes);
        // Only in a writable mapping does the kernel keep the records that have not been read.
        let access = ProtFlags::READ | ProtFlags::WRITE;
        let length = page_bytes + size;
        // SAFETY: the kernel chooses the address, so the mapping replaces nothing.
        let start = unsafe { mmap(ptr::null_mut(), length, access, MapFlags::SHARED, event, 0) }?;
        Ok(Self {
            address: start.expose_provenance(),
            page_bytes,
            size,
            tail: 0,
        })
    }

    /// How many bytes of records it can hold.
    pub fn size(&self) -> usize {
        self.size
    }

    pub fn unread_bytes(&self) -> u64 {
        let head = self.shared_word(offset_of!(perf_event_mmap_page, data_head));
        head.load(Ordering::Acquire) - self.tail
    }

    /// A word of the unread records, which go on at the start when they reach the end.
    pub fn word(&self, index: u64) -> u64 {
        let offset = (self.tail + index * WORD as u64) as usize & (self.size - 1);
        self.shared_word(self.page_bytes + offset)
            .load(Ordering::Relaxed)
    }

    /// Gives the room of the oldest words back to the kernel.
    pub fn release(&mut self, words: u64) {
        self.tail += words * WORD as u64;
        let tail = self.shared_word(offset_of!(perf_event_mmap_page, data_tail));
        tail.store(self.tail, Ordering::Release);
    }

    fn shared_word(&self, offset: usize) -> &AtomicU64 {
        assert!(offset.is_multiple_of(WORD) && offset < self.page_bytes + self.size);
        // SAFETY: the word is aligned and within the mapping, which lasts as long as `self`. This
        // process touches the mapping only through these atomics.
        unsafe { AtomicU64::from_ptr(ptr::with_exposed_provenance_mut(self.address + offset)) }
    }
}

impl Drop for RingBuffer {
    fn drop(&mut self) {
        let start = ptr::with_exposed_provenance_mut(self.address);
        // SAFETY: this is what `map` mapped, and no reference into it outlives `self`.
        let _ = unsafe { munmap(start, self.page_bytes + self.size) };
    }
}
