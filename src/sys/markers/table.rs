//! The table, as a program that is being counted maps it.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::{env, ptr, slice};

use rustix::fs::{Mode, OFlags};
use rustix::mm::{MapFlags, ProtFlags, mmap};

use super::counters::keeping_errno;
use super::protocol::{self, LONGEST_NAME, WORD, head, record};
use crate::sys::{Errno, check};

/// A mapped table is the file that pmuctl prepared for this program. It stays mapped for good.
#[derive(Clone, Copy)]
pub(super) struct MappedTable(&'static [AtomicU64]);

impl MappedTable {
    /// The table, if the program runs under pmuctl.
    #[inline]
    pub fn get() -> Option<Self> {
        static TABLE: OnceLock<Option<MappedTable>> = OnceLock::new();
        *TABLE.get_or_init(|| keeping_errno(Self::find))
    }

    fn find() -> Option<Self> {
        // A setuid program must not write to a file that its caller names.
        // SAFETY: the call only reads what the kernel passed to the process.
        if unsafe { libc::getauxval(libc::AT_SECURE) } != 0 {
            return None;
        }
        let table = Self::map();
        if table.is_none()
            && let Some(missed) = env::var_os(protocol::MISSED_VARIABLE)
        {
            // This takes no descriptor. If it fails, another process has made it, or none can.
            let _ = rustix::fs::mkdir(missed, Mode::RWXU);
        }
        table
    }

    fn map() -> Option<Self> {
        let path = env::var_os(protocol::VARIABLE)?;
        let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let file = File::from(rustix::fs::open(path, flags, Mode::empty()).ok()?);
        let mut start = [0u64; head::SIZE + 1];
        file.read_exact_at(bytemuck::cast_slice_mut(&mut start), 0)
            .ok()?;
        if start[head::MAGIC] != protocol::MAGIC || start[head::VERSION] != protocol::VERSION {
            return None;
        }
        let size = start[head::SIZE] as usize;
        let access = ProtFlags::READ | ProtFlags::WRITE;
        // SAFETY: the kernel chooses an unused address, and the mapping is never removed. Others
        // write to it, which atomics allow.
        unsafe {
            let words = mmap(ptr::null_mut(), size, access, MapFlags::SHARED, &file, 0).ok()?;
            Some(Self(slice::from_raw_parts(words.cast(), size / WORD)))
        }
    }

    pub fn word(self, position: usize) -> usize {
        self.0[position].load(Relaxed) as usize
    }

    /// Where something that the kernel is to read lies, given its offset in bytes.
    pub fn address(self, offset: usize) -> *mut u64 {
        self.0[offset / WORD].as_ptr()
    }

    pub fn take_serial_number(self) -> u64 {
        self.0[head::SERIAL].fetch_add(1, Relaxed) + 1
    }

    /// Tells pmuctl that a marker has gone unrecorded.
    pub fn drop_marker(self) {
        self.0[head::DROPPED].fetch_add(1, Relaxed);
    }

    /// A new record that holds only its number, if there is room for one.
    pub fn claim_record(self) -> Option<MappedRecord> {
        let index = self.0[head::CLAIMED].fetch_add(1, Relaxed);
        if index >= self.word(head::CAPACITY) as u64 {
            return None;
        }
        let record = self.record(index + 1)?;
        if keeping_errno(|| record.populate()) == Err(Errno::FAULT) {
            return None;
        }
        record.set(record::NUMBER, index + 1);
        Some(record)
    }

    /// The record with this number, unless that is 0.
    pub fn record(self, number: u64) -> Option<MappedRecord> {
        let index = number.checked_sub(1)? as usize;
        let size = self.word(head::RECORD_SIZE);
        let start = self.word(head::FIRST_RECORD) + index * size;
        Some(MappedRecord(
            self.0.get(start / WORD..(start + size) / WORD)?,
        ))
    }
}

/// A mapped record is the part of the table in which one thread adds up one region.
#[derive(Clone, Copy)]
pub(super) struct MappedRecord(&'static [AtomicU64]);

impl MappedRecord {
    pub fn get(self, position: usize) -> u64 {
        self.0[position].load(Relaxed)
    }

    pub fn set(self, position: usize, value: u64) {
        self.0[position].store(value, Relaxed);
    }

    /// Stores a word that is not to be seen before those that were set earlier.
    pub fn publish(self, position: usize, value: u64) {
        self.0[position].store(value, Release);
    }

    pub fn words(self, position: usize, length: usize) -> &'static [AtomicU64] {
        &self.0[position..position + length]
    }

    pub fn set_text(self, position: usize, text: &[u8]) {
        for (index, chunk) in text.chunks(WORD).enumerate() {
            let mut bytes = [0; WORD];
            bytes[..chunk.len()].copy_from_slice(chunk);
            self.set(position + index, u64::from_ne_bytes(bytes));
        }
    }

    /// As much of its name as is kept.
    pub fn name(self) -> &'static [u8] {
        let length = (self.get(record::LENGTH) as usize).min(LONGEST_NAME);
        let words = &self.0[record::NAME..record::START];
        // SAFETY: those words have room for the longest name, which is written only once, by this
        // thread, before the record can be found.
        unsafe { slice::from_raw_parts(words.as_ptr().cast(), length) }
    }

    /// Asking for the memory spares the enclosing regions a page fault, and the program a SIGBUS
    /// if there is none.
    fn populate(self) -> Result<(), Errno> {
        let into_page = self.0.as_ptr().addr() % crate::sys::linux::page_size();
        let page = self.0.as_ptr().wrapping_byte_sub(into_page).cast_mut();
        let length = into_page + size_of_val(self.0);
        // SAFETY: the range is mapped, and this advice changes nothing in it.
        check(unsafe { libc::madvise(page.cast(), length, libc::MADV_POPULATE_WRITE) })?;
        Ok(())
    }
}
