//! The calls that counting makes, behind traits so that tests can script a PMU.

use std::ffi::CStr;
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::path::Path;
use std::sync::Arc;

use rustix::fs::{AtFlags, statat};

use super::{Attr, Errno, Pid, TaskLog, Watch};
use crate::time::Nanos;

/// Where a group counts.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Site {
    /// One thread, wherever it runs. Thread 0 is the caller.
    Task(Pid),
    /// One thread, while it runs on one CPU.
    TaskOnCpu(Pid, u32),
    /// All that runs on one CPU.
    Cpu(u32),
    /// The tasks of a cgroup, while they run on one CPU.
    Cgroup(CgroupFolder, u32),
}

impl Site {
    /// The thread that makes the call.
    pub const CALLER: Self = Self::Task(0);

    /// The thread that it follows, if it follows one.
    pub fn task(&self) -> Option<Pid> {
        match self {
            Self::Task(tid) | Self::TaskOnCpu(tid, _) => Some(*tid),
            Self::Cpu(_) | Self::Cgroup(..) => None,
        }
    }

    /// The CPU that it is bound to, if it is bound to one.
    pub fn cpu(&self) -> Option<u32> {
        match self {
            Self::Task(_) => None,
            Self::TaskOnCpu(_, cpu) | Self::Cpu(cpu) | Self::Cgroup(_, cpu) => Some(*cpu),
        }
    }
}

/// A cgroup's open folder, by which the kernel knows the cgroup.
#[derive(Debug, Clone)]
pub struct CgroupFolder {
    folder: Arc<File>,
    path: Arc<Path>,
}

impl CgroupFolder {
    pub fn open(path: &Path) -> io::Result<Self> {
        Ok(Self {
            folder: Arc::new(File::open(path)?),
            path: path.into(),
        })
    }

    /// Where it was when it was opened.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Whether the cgroup has been removed, which takes its files with it. This allocates nothing.
    pub fn is_removed(&self) -> bool {
        matches!(
            statat(self, c"cgroup.procs", AtFlags::empty()),
            Err(Errno::NOENT)
        )
    }
}

impl AsFd for CgroupFolder {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.folder.as_fd()
    }
}

impl PartialEq for CgroupFolder {
    fn eq(&self, other: &Self) -> bool {
        self.folder.as_raw_fd() == other.folder.as_raw_fd()
    }
}

impl Eq for CgroupFolder {}

impl std::hash::Hash for CgroupFolder {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.folder.as_raw_fd().hash(state);
    }
}

/// What all the members of one group must agree on.
#[derive(Debug, Clone)]
pub struct GroupOptions {
    pub site: Site,
    /// Whether the threads and children that the task starts are counted too.
    pub inherit: bool,
    /// Whether the task's next exec turns the group on.
    pub enable_on_exec: bool,
}

impl GroupOptions {
    /// A group that counts only at `site`, and only once it is turned on.
    pub fn at(site: Site) -> Self {
        Self {
            site,
            inherit: false,
            enable_on_exec: false,
        }
    }
}

/// The kernel, as counting sees it.
pub trait Kernel: Send + Sync {
    /// Opens a group that has only its leader, and is turned off.
    fn open(&self, leader: Attr, options: &GroupOptions) -> Result<Box<dyn KernelGroup>, Errno>;

    /// Starts a log of the programs that the tasks at a site run. Only the real kernel keeps one.
    fn log_tasks(&self, _options: &GroupOptions) -> Result<TaskLog, Errno> {
        Err(Errno::NOSYS)
    }

    /// The CPUs on which a thread may run. Thread 0 is the caller.
    fn affinity(&self, tid: Pid) -> Result<Vec<u32>, Errno>;

    /// Moves the calling thread to `cpu`, and keeps it there.
    fn move_to(&self, cpu: u32) -> Result<(), Errno>;

    /// The time on the monotonic clock.
    fn now(&self) -> Nanos;

    /// The CPU time that the calling thread has used.
    fn cpu_time(&self) -> Nanos;

    /// Returns when a watch is ready or the deadline has come, and perhaps sooner.
    fn wait(&self, watches: &mut [Watch], deadline: Option<Nanos>);
}

/// Events that the kernel puts on the counters together, or not at all.
///
/// Their descriptors are owned as one, since closing a member would change the record that the
/// others read, and closing the leader would leave them counting as single events.
pub trait KernelGroup: Send + Sync {
    /// Adds a member. The kernel refuses it if the group would not fit even on an idle PMU.
    fn add(&mut self, member: Attr) -> Result<(), Errno>;

    /// Gives the newest member, a tracepoint, an expression that says when it counts.
    fn set_filter(&mut self, filter: &CStr) -> Result<(), Errno>;

    /// Turns the group on or off, with the copies that descendants have inherited.
    fn set_enabled(&self, enabled: bool) -> Result<(), Errno>;

    /// Reads the group's record, and returns how many words were filled.
    fn read(&self, record: &mut [u64]) -> Result<usize, Errno>;
}
