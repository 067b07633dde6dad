//! The real kernel behind [`Kernel`].

use std::ffi::{CStr, c_ulong};
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd};

use perf_event_open_sys::{bindings, ioctls, perf_event_open};

use super::{
    Attr, Errno, GroupOptions, Kernel, KernelGroup, Pid, Site, TaskLog, Watch, check, watch,
};
use crate::time::Nanos;

/// The kernel that this process runs on.
pub struct Linux;

/// Linux supports 8,192 CPUs, where the sets of the C library and of rustix hold only 1,024.
const MOST_CPUS: usize = 8192;
const WORD_BITS: usize = c_ulong::BITS as usize;

/// A set of CPUs in the kernel's form, with one bit for each.
type CpuMask = [c_ulong; MOST_CPUS / WORD_BITS];

impl Kernel for Linux {
    fn open(&self, leader: Attr, options: &GroupOptions) -> Result<Box<dyn KernelGroup>, Errno> {
        let leader = open_event(leader, options, None)?;
        Ok(Box::new(LinuxGroup {
            members: Vec::new(),
            leader,
            options: options.clone(),
        }))
    }

    fn log_tasks(&self, options: &GroupOptions) -> Result<TaskLog, Errno> {
        TaskLog::open(options)
    }

    fn affinity(&self, tid: Pid) -> Result<Vec<u32>, Errno> {
        let mut mask: CpuMask = [0; MOST_CPUS / WORD_BITS];
        // SAFETY: the call writes no more than the size that it is given, which is the mask's own.
        check(unsafe {
            libc::sched_getaffinity(tid, size_of_val(&mask), mask.as_mut_ptr().cast())
        })?;
        let mut cpus = Vec::new();
        for (index, mut word) in mask.into_iter().enumerate() {
            while word != 0 {
                let bit = word.trailing_zeros();
                cpus.push((index * WORD_BITS) as u32 + bit);
                word &= !(1 << bit);
            }
        }
        Ok(cpus)
    }

    fn move_to(&self, cpu: u32) -> Result<(), Errno> {
        let cpu = cpu as usize;
        let mut mask: CpuMask = [0; MOST_CPUS / WORD_BITS];
        let word = mask.get_mut(cpu / WORD_BITS).ok_or(Errno::INVAL)?;
        *word = 1 << (cpu % WORD_BITS);
        // SAFETY: the call reads no more than the size that it is given, which is the mask's own.
        check(unsafe { libc::sched_setaffinity(0, size_of_val(&mask), mask.as_ptr().cast()) })?;
        Ok(())
    }

    fn now(&self) -> Nanos {
        read_clock(libc::CLOCK_MONOTONIC)
    }

    fn cpu_time(&self) -> Nanos {
        read_clock(libc::CLOCK_THREAD_CPUTIME_ID)
    }

    fn wait(&self, watches: &mut [Watch], deadline: Option<Nanos>) {
        watch::wait(watches, deadline.map(|deadline| deadline - self.now()));
    }
}

/// rustix has a safe form of this, but it looks for the vDSO by itself, and crashes under valgrind.
fn read_clock(clock: libc::clockid_t) -> Nanos {
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: the pointer outlives the call, which cannot fail for a clock that every Linux has.
    unsafe { libc::clock_gettime(clock, &mut time) };
    Nanos::from_secs(time.tv_sec as u64) + Nanos(time.tv_nsec as u64)
}

/// rustix has a safe form of this too, which crashes under valgrind as well.
pub(super) fn page_size() -> usize {
    // SAFETY: the call takes no pointer.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

/// A group of real events, with a descriptor for each.
struct LinuxGroup {
    /// These are declared before the leader so that they are closed before it.
    members: Vec<OwnedFd>,
    leader: OwnedFd,
    options: GroupOptions,
}

impl KernelGroup for LinuxGroup {
    fn add(&mut self, member: Attr) -> Result<(), Errno> {
        let fd = open_event(member, &self.options, Some(&self.leader))?;
        self.members.push(fd);
        Ok(())
    }

    fn set_filter(&mut self, filter: &CStr) -> Result<(), Errno> {
        let newest = self.members.last().unwrap_or(&self.leader);
        // SAFETY: the descriptor is an event, and the kernel only copies the NUL-terminated string.
        check(unsafe { ioctls::SET_FILTER(newest.as_raw_fd(), filter.as_ptr().cast_mut()) })?;
        Ok(())
    }

    fn set_enabled(&self, enabled: bool) -> Result<(), Errno> {
        let leader = self.leader.as_raw_fd();
        // SAFETY: the descriptor is an event, and neither request takes a pointer.
        check(unsafe {
            if enabled {
                ioctls::ENABLE(leader, 0)
            } else {
                ioctls::DISABLE(leader, 0)
            }
        })?;
        Ok(())
    }

    fn read(&self, record: &mut [u64]) -> Result<usize, Errno> {
        let bytes: &mut [u8] = bytemuck::cast_slice_mut(record);
        let length = rustix::io::read(&self.leader, bytes)?;
        Ok(length / size_of::<u64>())
    }
}

/// Opens one event, as a member of `leader`'s group or else as a leader.
pub(super) fn open_event(
    attr: Attr,
    options: &GroupOptions,
    leader: Option<&OwnedFd>,
) -> Result<OwnedFd, Errno> {
    open_raw(
        raw_attr(attr, options, leader.is_none()),
        &options.site,
        leader,
    )
}

pub(super) fn open_raw(
    mut raw: bindings::perf_event_attr,
    site: &Site,
    leader: Option<&OwnedFd>,
) -> Result<OwnedFd, Errno> {
    const ANY: i32 = -1;
    let (pid, cpu, site_flags) = match site {
        Site::Task(tid) => (*tid, ANY, 0),
        Site::TaskOnCpu(tid, cpu) => (*tid, *cpu as i32, 0),
        Site::Cpu(cpu) => (ANY, *cpu as i32, 0),
        Site::Cgroup(folder, cpu) => (
            folder.as_fd().as_raw_fd(),
            *cpu as i32,
            bindings::PERF_FLAG_PID_CGROUP,
        ),
    };
    let flags = site_flags | bindings::PERF_FLAG_FD_CLOEXEC;
    let leader = leader.map_or(-1, AsRawFd::as_raw_fd);
    // SAFETY: the attr is whole and states its own size. The kernel takes a kprobe's or a uprobe's
    // `config1` for an address, but only reads there, and answers a bad one with an error. The
    // result is a new descriptor, which nothing else owns.
    unsafe {
        let fd = check(perf_event_open(&mut raw, pid, cpu, leader, flags.into()))?;
        Ok(OwnedFd::from_raw_fd(fd))
    }
}

/// The `perf_event_attr` with which a thread can open an event on itself.
#[cfg(feature = "cli")]
pub fn attr_words(attr: Attr, leads: bool) -> Vec<u64> {
    let raw = raw_attr(attr, &GroupOptions::at(Site::CALLER), leads);
    let words = size_of_val(&raw) / size_of::<u64>();
    // SAFETY: the kernel's structure is made of aligned words, has no padding, and starts out zeroed.
    unsafe { std::slice::from_raw_parts((&raw const raw).cast(), words) }.to_vec()
}

pub(super) fn raw_attr(
    attr: Attr,
    options: &GroupOptions,
    leads: bool,
) -> bindings::perf_event_attr {
    let read_format = bindings::PERF_FORMAT_GROUP
        | bindings::PERF_FORMAT_TOTAL_TIME_ENABLED
        | bindings::PERF_FORMAT_TOTAL_TIME_RUNNING;
    let mut raw = bindings::perf_event_attr {
        type_: attr.kind,
        // With a size of 0 the kernel would silently ignore config2 and all after it.
        size: size_of::<bindings::perf_event_attr>() as u32,
        read_format: read_format.into(),
        bp_type: attr.bp_type,
        ..Default::default()
    };
    [
        raw.config,
        raw.config1,
        raw.config2,
        raw.config3,
        raw.config4,
    ] = attr.config;
    raw.set_exclude_user(attr.flags.exclude_user.into());
    raw.set_exclude_kernel(attr.flags.exclude_kernel.into());
    raw.set_exclude_hv(attr.flags.exclude_hv.into());
    raw.set_exclude_idle(attr.flags.exclude_idle.into());
    raw.set_exclude_host(attr.flags.exclude_host.into());
    raw.set_exclude_guest(attr.flags.exclude_guest.into());
    raw.set_inherit(options.inherit.into());
    // Only the leader is opened disabled. A disabled member escapes the kernel's check that the
    // group fits, and may read 0 under a healthy running time.
    if leads {
        raw.set_disabled(1);
        raw.set_enable_on_exec(options.enable_on_exec.into());
        raw.set_pinned(attr.flags.pinned.into());
        raw.set_exclusive(attr.flags.exclusive.into());
    }
    raw
}
