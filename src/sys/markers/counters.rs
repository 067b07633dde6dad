//! The groups that one thread opens from the table's attrs, and reads at each marker.

use std::os::fd::RawFd;
use std::ptr::{self, NonNull};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use perf_event_open_sys::bindings::{PERF_FLAG_FD_CLOEXEC, perf_event_mmap_page};
use perf_event_open_sys::{ioctls, perf_event_open};

use super::cpu;
use super::protocol::{event, group, head, reading};
use super::table::MappedTable;
use crate::sys::{Errno, check};

/// Runs `work`, and leaves the C library's errno as it was.
pub(super) fn keeping_errno<T>(work: impl FnOnce() -> T) -> T {
    // SAFETY: the pointer is to this thread's errno, which lives as long as the thread does.
    let saved = unsafe { *libc::__errno_location() };
    let result = work();
    // SAFETY: as above.
    unsafe { *libc::__errno_location() = saved };
    result
}

/// A thread's group is one of the table's groups, open and counting for the calling thread.
pub(super) struct ThreadGroup {
    /// The leader comes first.
    events: Vec<OpenEvent>,
    /// There is one for each event, or none if the group must be read by a system call.
    pages: Vec<EventPage>,
    /// Where in a reading its part starts.
    word: usize,
}

impl ThreadGroup {
    pub fn open(table: MappedTable, index: usize) -> Result<Self, Errno> {
        let field = |field| table.word(head::GROUPS + index * group::WORDS + field);
        let mut events: Vec<OpenEvent> = Vec::new();
        for member in 0..field(group::MEMBERS) {
            let event = OpenEvent::open(table, field(group::FIRST) + member, events.first())?;
            events.push(event);
        }
        let leader = events.first().ok_or(Errno::INVAL)?;
        let mut pages = None;
        if field(group::MAY_MAP) != 0 {
            pages = events.iter().map(EventPage::map).collect();
        }
        // SAFETY: the descriptor is an event, and the request takes no pointer.
        check(unsafe { ioctls::ENABLE(leader.fd, 0) })?;
        Ok(Self {
            events,
            pages: pages.unwrap_or_default(),
            word: field(group::WORD),
        })
    }

    /// Fills the group's part of a reading.
    #[inline]
    pub fn read(&self, whole: &[AtomicU64]) -> Result<(), Errno> {
        let part = &whole[self.word..][..reading::COUNTS + self.events.len()];
        match self.read_directly(part) {
            Some(()) => Ok(()),
            None => keeping_errno(|| self.events[0].read(part)),
        }
    }

    /// This fails if the group is off the counters, or the kernel interfered.
    #[inline]
    fn read_directly(&self, part: &[AtomicU64]) -> Option<()> {
        let leader = self.pages.first()?;
        let lock = leader.lock();
        let (enabled, running) = leader.times();
        part[reading::ENABLED].store(enabled, Relaxed);
        part[reading::RUNNING].store(running, Relaxed);
        cpu::fence();
        for (page, word) in self.pages.iter().zip(&part[reading::COUNTS..]) {
            word.store(page.count()?, Relaxed);
        }
        (leader.lock() == lock).then_some(())
    }
}

/// An open event is a descriptor that the program may close behind our back, and reuse for a file
/// of its own. So the event's id is checked before the descriptor is used.
struct OpenEvent {
    fd: RawFd,
    id: u64,
}

impl OpenEvent {
    fn open(table: MappedTable, index: usize, leader: Option<&Self>) -> Result<Self, Errno> {
        let field = |field| table.word(head::EVENTS + index * event::WORDS + field);
        let attr = table.address(field(event::ATTR)).cast();
        let leader = leader.map_or(-1, |leader| leader.fd);
        // SAFETY: the attr lies in the table and states its own size.
        let fd =
            check(unsafe { perf_event_open(attr, 0, -1, leader, PERF_FLAG_FD_CLOEXEC.into()) })?;
        let event = Self { fd, id: id_of(fd)? };
        if field(event::FILTER) != 0 {
            // SAFETY: the descriptor is an event, and the kernel only copies the string.
            check(unsafe { ioctls::SET_FILTER(fd, table.address(field(event::FILTER)).cast()) })?;
        }
        Ok(event)
    }

    fn is_still_open(&self) -> bool {
        id_of(self.fd) == Ok(self.id)
    }

    fn read(&self, part: &[AtomicU64]) -> Result<(), Errno> {
        if !self.is_still_open() {
            return Err(Errno::BADF);
        }
        let size = size_of_val(part);
        // SAFETY: the call writes no more than the slice's size, and atomics may be written to.
        let length = unsafe { libc::read(self.fd, part.as_ptr().cast_mut().cast(), size) };
        if length == size as isize {
            Ok(())
        } else {
            Err(Errno::BADF)
        }
    }
}

impl Drop for OpenEvent {
    fn drop(&mut self) {
        if self.is_still_open() {
            // SAFETY: the descriptor is still the one that was opened for this.
            unsafe { libc::close(self.fd) };
        }
    }
}

fn id_of(fd: RawFd) -> Result<u64, Errno> {
    let mut id = 0;
    // SAFETY: an event writes one word to the pointer, and any other file refuses the request.
    check(unsafe { ioctls::ID(fd, &mut id) })?;
    Ok(id)
}

/// An event's page is where the kernel says which counter an event is on, and what to add to that counter.
/// It changes only while its own thread is interrupted, so reads need only stay in order.
struct EventPage(NonNull<perf_event_mmap_page>);

/// Reads one field of a page.
macro_rules! field {
    ($page:expr, $($name:ident).+) => {
        // SAFETY: the page is mapped for as long as its owner lives, and the field is a number.
        unsafe { (&raw const (*$page.0.as_ptr()).$($name).+).read_volatile() }
    };
}

impl EventPage {
    const CAP_USER_RDPMC: u64 = 1 << 2;

    /// The event's page, if the kernel allows its counter to be read directly.
    fn map(event: &OpenEvent) -> Option<Self> {
        // SAFETY: the kernel chooses an unused address.
        let address = unsafe {
            libc::mmap(
                ptr::null_mut(),
                1,
                libc::PROT_READ,
                libc::MAP_SHARED,
                event.fd,
                0,
            )
        };
        if address == libc::MAP_FAILED {
            return None;
        }
        let page = Self(NonNull::new(address.cast())?);
        let capabilities = field!(page, __bindgen_anon_1.capabilities);
        (capabilities & Self::CAP_USER_RDPMC != 0).then_some(page)
    }

    fn lock(&self) -> u32 {
        field!(self, lock)
    }

    /// These date from the page's last update. While the event is on a counter, their difference
    /// is still right.
    fn times(&self) -> (u64, u64) {
        (field!(self, time_enabled), field!(self, time_running))
    }

    #[inline]
    fn count(&self) -> Option<u64> {
        let lock = self.lock();
        let number = field!(self, index).checked_sub(1)?;
        // SAFETY: the number is from the page, which is this thread's and has the capability.
        let value = unsafe { cpu::hardware_counter(number) }?;
        let unused_bits = u32::from(field!(self, pmc_width)).wrapping_neg() % u64::BITS;
        let signed = (value << unused_bits) as i64 >> unused_bits;
        let count = field!(self, offset).wrapping_add(signed);
        (self.lock() == lock).then_some(count as u64)
    }
}

impl Drop for EventPage {
    fn drop(&mut self) {
        // SAFETY: the mapping is this value's alone, and nothing borrows from it.
        unsafe { libc::munmap(self.0.as_ptr().cast(), 1) };
    }
}
