//! The probed threads of one pass, and the thread of ours that empties their rings.

use std::collections::hash_map::{Entry, HashMap};
use std::os::fd::OwnedFd;
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};

use anyhow::{Context, Result};
use rustix::buffer::spare_capacity;
use rustix::event::{EventfdFlags, epoll, eventfd};

use super::lock;
use crate::measure::functions::{Choice, Probe, ProbedThread, Recipe, ThreadSums};
use crate::sys::sampling::ThreadEvent;
use crate::sys::{Attr, Errno, Pid};

/// No task has this id, so it stands for the order to stop reading.
const STOP: u64 = 0;

/// The kernel's own code for an instruction that it cannot probe, which the C library does not know.
const NOT_SUPPORTED: i32 = 524;

/// These are the threads that have probes now. The tracer and the reader both use them.
pub(super) struct Threads {
    recipe: Arc<Recipe>,
    functions: usize,
    /// This watches every ring.
    epoll: OwnedFd,
    open: Mutex<OpenThreads>,
}

#[derive(Default)]
struct OpenThreads {
    by_id: HashMap<Pid, ProbedThread>,
    buffer: Vec<u64>,
}

impl Threads {
    pub fn new(recipe: Arc<Recipe>, functions: usize) -> Result<Self> {
        Ok(Self {
            recipe,
            functions,
            epoll: epoll::create(epoll::CreateFlags::CLOEXEC).context("cannot watch the probes")?,
            open: Mutex::default(),
        })
    }

    /// Gives a thread more probes, and its counters if these are its first. Those on an instruction
    /// that the kernel cannot probe are added to `refused`.
    pub fn add(&self, tid: Pid, probes: &[Probe], refused: &mut Vec<Probe>) -> Result<(), Errno> {
        match self.try_to_add(tid, probes, refused) {
            // A process's first thread stays until the last has exited, but makes no more calls.
            Err(_) if has_exited(tid) => Ok(()),
            outcome => outcome,
        }
    }

    fn try_to_add(
        &self,
        tid: Pid,
        probes: &[Probe],
        refused: &mut Vec<Probe>,
    ) -> Result<(), Errno> {
        if probes.is_empty() {
            return Ok(());
        }
        let open = &mut *lock(&self.open);
        let size = ring_size(open.by_id.len());
        let thread = match open.by_id.entry(tid) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                let thread = ProbedThread::open(&self.recipe, self.functions, tid, size)?;
                // The ring of a thread that has ended is always ready, so only changes are heeded.
                let flags = epoll::EventFlags::IN | epoll::EventFlags::ET;
                epoll::add(
                    &self.epoll,
                    &thread,
                    epoll::EventData::new_u64(tid as u64),
                    flags,
                )?;
                entry.insert(thread)
            }
        };
        thread.drain(&mut open.buffer);
        let mut outcome = Ok(());
        for &probe in probes {
            match thread.add(probe) {
                Err(errno) if is_refusal(errno) && !has_exited(tid) => refused.push(probe),
                added => outcome = outcome.and(added),
            }
        }
        outcome.and(thread.set_brakes())
    }

    /// Takes these probes from every thread that has them.
    pub fn withdraw(&self, probes: &[Probe]) {
        for thread in lock(&self.open).by_id.values_mut() {
            for &probe in probes {
                thread.remove(probe);
            }
        }
    }

    /// Empties the ring of a thread that is stopped, and says what its resolvers have chosen.
    pub fn catch_up(&self, tid: Pid) -> Vec<Choice> {
        let open = &mut *lock(&self.open);
        let Some(thread) = open.by_id.get_mut(&tid) else {
            return Vec::new();
        };
        thread.drain(&mut open.buffer);
        // If this fails, the brakes that it has stay on.
        let _ = thread.set_brakes();
        thread.take_choices()
    }

    /// This is `None` for a thread that has had no probes.
    pub fn remove(&self, tid: Pid) -> Option<ThreadSums> {
        let open = &mut *lock(&self.open);
        Some(open.by_id.remove(&tid)?.finish(&mut open.buffer))
    }

    fn read(&self, tid: Pid) {
        let open = &mut *lock(&self.open);
        if let Some(thread) = open.by_id.get_mut(&tid) {
            thread.drain(&mut open.buffer);
        }
    }

    fn read_until_stopped(&self) {
        let mut ready = Vec::with_capacity(64);
        loop {
            ready.clear();
            match epoll::wait(&self.epoll, spare_capacity(&mut ready), None) {
                Ok(_) | Err(Errno::INTR) => {}
                // The brakes then leave the reading to the tracer.
                Err(_) => return,
            }
            for event in &ready {
                match event.data.u64() {
                    STOP => return,
                    tid => self.read(tid as Pid),
                }
            }
        }
    }
}

/// The kernel looks at an instruction only when a process that has it mapped asks for its probe.
fn is_refusal(errno: Errno) -> bool {
    if cfg!(target_arch = "x86_64") {
        errno.raw_os_error() == NOT_SUPPORTED || errno == Errno::NOEXEC
    } else {
        errno == Errno::INVAL
    }
}

/// This is true from the moment when it begins to exit, which procfs shows only later.
fn has_exited(tid: Pid) -> bool {
    matches!(ThreadEvent::leader(Attr::dummy(), tid), Err(Errno::SRCH))
}

/// A large ring lets a busy thread run on while the reader is late, but its memory is locked, and
/// must be cleared while the thread waits.
fn ring_size(others: usize) -> usize {
    match others {
        0..16 => 2 << 20,
        16..256 => 512 << 10,
        _ => 128 << 10,
    }
}

/// A reader empties the rings as they fill, until it is dropped.
pub(super) struct Reader {
    stop: OwnedFd,
    /// This is `None` once the thread has been joined.
    handle: Option<JoinHandle<()>>,
}

impl Reader {
    pub fn start(threads: Arc<Threads>) -> Result<Self> {
        let start = || -> std::io::Result<Self> {
            let stop = eventfd(0, EventfdFlags::CLOEXEC)?;
            let data = epoll::EventData::new_u64(STOP);
            epoll::add(&threads.epoll, &stop, data, epoll::EventFlags::IN)?;
            let handle = thread::Builder::new().spawn(move || threads.read_until_stopped())?;
            let handle = Some(handle);
            Ok(Self { stop, handle })
        };
        start().context("cannot start a thread to read the probes with")
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        if rustix::io::write(&self.stop, &1u64.to_ne_bytes()).is_ok()
            && let Some(handle) = self.handle.take()
            && let Err(panic) = handle.join()
        {
            std::panic::resume_unwind(panic);
        }
    }
}
