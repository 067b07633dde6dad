//! What one thread does at the beginning and the end of a region.

use std::cell::RefCell;
use std::ptr::{self, NonNull};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use rustix::mm::{Advice, MapFlags, ProtFlags, madvise, mmap_anonymous, munmap};

use super::counters::{ThreadGroup, keeping_errno};
use super::cpu;
use super::protocol::{LONGEST_NAME, head, reading, record};
use super::table::{MappedRecord, MappedTable};
use crate::sys::Errno;

const BUCKETS: usize = 128;

thread_local! {
    static THREAD: RefCell<Option<MarkingThread>> = const { RefCell::new(None) };
}

/// A call is a region that has begun, and has yet to be ended by the same thread.
pub struct Call(MappedRecord);

/// Begins a region, if the program runs under pmuctl.
#[inline]
pub fn begin(name: &str) -> Option<Call> {
    with_thread(MappedTable::get()?, |thread| thread.begin(name.as_bytes()))
}

#[inline]
pub fn end(call: &Call) {
    if let Some(table) = MappedTable::get() {
        with_thread(table, |thread| thread.end(call.0));
    }
}

/// Makes a marker with the calling thread's state, or tells pmuctl that it could not be made.
fn with_thread<T>(
    table: MappedTable,
    mark: impl FnOnce(&mut MarkingThread) -> Option<T>,
) -> Option<T> {
    let marked = THREAD.try_with(|state| {
        // It is borrowed already if a signal has interrupted another marker.
        let mut state = state.try_borrow_mut().ok()?;
        if !state.as_ref().is_some_and(MarkingThread::is_in_own_process) {
            keeping_errno(|| *state = MarkingThread::start(table));
        }
        mark(state.as_mut()?)
    });
    let marked = marked.ok().flatten();
    if marked.is_none() {
        table.drop_marker();
    }
    marked
}

/// A marking thread holds the calling thread's counters, and finds its records.
struct MarkingThread {
    table: MappedTable,
    serial: u64,
    canary: Canary,
    groups: Vec<ThreadGroup>,
    /// Why the counters could not be opened or read.
    error: Option<Errno>,
    /// The number of the first record whose name has each hash, or 0.
    buckets: [u64; BUCKETS],
    /// The number of the record that began last and has not ended, or 0.
    innermost: u64,
    /// Room for the reading at a region's end.
    now: Vec<AtomicU64>,
}

impl MarkingThread {
    #[cold]
    fn start(table: MappedTable) -> Option<Self> {
        let canary = Canary::new()?;
        let groups: Result<Vec<_>, Errno> = (0..table.word(head::GROUP_COUNT))
            .map(|index| ThreadGroup::open(table, index))
            .collect();
        let words = table.word(head::READING_WORDS);
        Some(Self {
            table,
            serial: table.take_serial_number(),
            canary,
            error: groups.as_ref().err().copied(),
            groups: groups.unwrap_or_default(),
            buckets: [0; BUCKETS],
            innermost: 0,
            now: (0..words).map(|_| AtomicU64::new(0)).collect(),
        })
    }

    fn is_in_own_process(&self) -> bool {
        self.canary.is_alive()
    }

    /// The reading comes last here and first at the end, so that little of the markers is inside.
    fn begin(&mut self, name: &[u8]) -> Option<Call> {
        let record = self.find(name)?;
        let depth = record.get(record::DEPTH);
        record.set(record::DEPTH, depth + 1);
        if depth == 0 {
            record.set(record::OUTER, self.innermost);
            self.innermost = record.get(record::NUMBER);
            let start = record.words(record::START, self.now.len());
            for group in &self.groups {
                if let Err(errno) = group.read(start) {
                    self.error = Some(errno);
                }
            }
            start[reading::TICKS].store(cpu::ticks(), Relaxed);
        }
        Some(Call(record))
    }

    fn end(&mut self, record: MappedRecord) -> Option<()> {
        self.now[reading::TICKS].store(cpu::ticks(), Relaxed);
        for group in self.groups.iter().rev() {
            if let Err(errno) = group.read(&self.now) {
                self.error = Some(errno);
            }
        }
        if record.get(record::THREAD) != self.serial {
            // The region began before a fork, and this is the child.
            let own = self.find(record.name())?;
            own.set(record::STRAY_ENDS, own.get(record::STRAY_ENDS) + 1);
            return Some(());
        }
        let depth = record.get(record::DEPTH);
        if depth == 1 {
            self.add_call(record);
        }
        record.publish(record::DEPTH, depth.saturating_sub(1));
        Some(())
    }

    fn add_call(&mut self, record: MappedRecord) {
        let words = self.now.len();
        let calls = record.get(record::CALLS);
        let start = record.words(record::START, words);
        let before = record.words(record::totals(calls, words), words);
        let after = record.words(record::totals(calls + 1, words), words);
        for (index, now) in self.now.iter().enumerate() {
            let added = now.load(Relaxed).wrapping_sub(start[index].load(Relaxed));
            after[index].store(before[index].load(Relaxed).wrapping_add(added), Relaxed);
        }
        if let Some(errno) = self.error {
            record.set(record::ERROR, errno.raw_os_error() as u64);
        }
        record.publish(record::CALLS, calls + 1);

        let outer = record.get(record::OUTER);
        if record.get(record::PARENT) != self.if_open(outer) {
            record.set(record::PARENT, 0);
        }
        if self.innermost == record.get(record::NUMBER) {
            self.innermost = outer;
        }
    }

    /// A record's number if its region is open, and otherwise 0.
    fn if_open(&self, number: u64) -> u64 {
        match self.table.record(number) {
            Some(record) if record.get(record::DEPTH) > 0 => number,
            _ => 0,
        }
    }

    /// This thread's record of a region, which is added if there is none.
    fn find(&mut self, name: &[u8]) -> Option<MappedRecord> {
        let kept = &name[..name.len().min(LONGEST_NAME)];
        let bucket = hash(name) % BUCKETS;
        let mut number = self.buckets[bucket];
        while let Some(record) = self.table.record(number) {
            if record.get(record::LENGTH) == name.len() as u64 && record.name() == kept {
                return Some(record);
            }
            number = record.get(record::NEXT);
        }

        let record = self.table.claim_record()?;
        record.set(record::LENGTH, name.len() as u64);
        record.set_text(record::NAME, kept);
        record.set(record::NEXT, self.buckets[bucket]);
        self.buckets[bucket] = record.get(record::NUMBER);
        self.sign(record);
        Some(record)
    }

    /// Completes a new record with whose it is.
    #[cold]
    fn sign(&self, record: MappedRecord) {
        let mut name = [0u8; 16];
        // SAFETY: the kernel writes at most 16 bytes, and the call cannot fail.
        unsafe { libc::prctl(libc::PR_GET_NAME, name.as_mut_ptr()) };
        record.set_text(record::THREAD_NAME, &name);
        record.set(record::PID, std::process::id().into());
        let tid = rustix::thread::gettid().as_raw_nonzero().get();
        record.set(record::TID, tid.unsigned_abs().into());
        record.set(record::PARENT, self.if_open(self.innermost));
        record.publish(record::THREAD, self.serial);
    }
}

impl Drop for MarkingThread {
    fn drop(&mut self) {
        // A forked child has none of the groups' pages, and may have put others at their addresses.
        if !self.is_in_own_process() {
            std::mem::forget(std::mem::take(&mut self.groups));
        }
    }
}

/// This looks at only two bytes, since it is paid for at every marker.
fn hash(name: &[u8]) -> usize {
    let Some(&last) = name.last() else {
        return 0;
    };
    name.len() + 9 * usize::from(name[name.len() / 2]) + 5 * usize::from(last)
}

/// A canary is a page that the kernel wipes in a forked child, however the fork was made.
struct Canary(NonNull<u8>);

impl Canary {
    fn new() -> Option<Self> {
        let access = ProtFlags::READ | ProtFlags::WRITE;
        // SAFETY: the kernel chooses an unused address, and the page is then this value's alone.
        unsafe {
            let page = mmap_anonymous(ptr::null_mut(), 1, access, MapFlags::PRIVATE).ok()?;
            let canary = Self(NonNull::new(page.cast())?);
            madvise(page, 1, Advice::LinuxWipeOnFork).ok()?;
            canary.0.write_volatile(1);
            Some(canary)
        }
    }

    fn is_alive(&self) -> bool {
        // SAFETY: the page is mapped for as long as this lives, in a child too.
        unsafe { self.0.read_volatile() != 0 }
    }
}

impl Drop for Canary {
    fn drop(&mut self) {
        // SAFETY: the mapping is this value's alone, and nothing borrows from it.
        let _ = unsafe { munmap(self.0.as_ptr().cast(), 1) };
    }
}
