//! Our child processes: seeing one end, and collecting its status and what it used.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::{mem, thread};

use rustix::event::{EventfdFlags, eventfd};
use rustix::io::{fcntl_dupfd_cloexec, retry_on_intr, write};
use rustix::process::{WaitId, WaitIdOptions, waitid};

use super::task_end::pidfd;
use super::{Errno, Pid, check, checked_pid, is_denial};
use crate::time::Nanos;

/// More bytes than a forked child can add to its resident size between measuring it and its exec.
const GROWTH_BEFORE_EXEC: u64 = 256 << 10;

/// How a child ended, and what it used together with the descendants that it waited for.
#[derive(Debug, Clone, Copy)]
pub struct Reaped {
    pub status: ExitStatus,
    /// The CPU time spent in user mode.
    pub user: Nanos,
    /// The CPU time spent in the kernel.
    pub system: Nanos,
    /// The largest resident size, if it was asked for and is known to be the command's own.
    ///
    /// The kernel's high-water mark survives an exec, so it is never below the size of the forked
    /// copy of pmuctl. It says something of the command only if the command clearly outgrew that.
    pub peak_bytes: Option<u64>,
}

/// This is what all the children that this process has reaped have used. It grows with each one.
#[derive(PartialEq)]
pub struct ReapedUsage {
    cpu_time: Nanos,
    context_switches: libc::c_long,
}

impl ReapedUsage {
    pub fn now() -> Self {
        let mut usage = empty_usage();
        // SAFETY: the pointer outlives the call, which cannot fail for these arguments.
        unsafe { libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage) };
        Self {
            cpu_time: nanos(usage.ru_utime) + nanos(usage.ru_stime),
            context_switches: usage.ru_nvcsw,
        }
    }
}

/// A child process that has not been reaped. Its descriptor becomes ready when it has ended.
pub struct Child {
    pid: Pid,
    end: OwnedFd,
    /// Its resident bytes just before its exec, if it measured them.
    pub(super) size_at_exec: Option<u64>,
}

impl Child {
    /// Takes charge of a process that we forked, or of an orphan that the kernel has given us.
    pub fn adopt(pid: Pid) -> Result<Self, Errno> {
        let end = match pidfd(pid) {
            Err(errno) if errno == Errno::NOSYS || is_denial(errno) => watch_from_thread(pid)?,
            opened => opened?,
        };
        Ok(Self {
            pid,
            end,
            size_at_exec: None,
        })
    }

    /// Whether we have any children, which is far cheaper to ask than to list them.
    pub fn any() -> bool {
        first_ended().is_ok()
    }

    /// Whether the kernel knows this pid as a child of ours, ended or not.
    pub fn is_ours(pid: Pid) -> bool {
        let leave_it = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        checked_pid(pid).is_ok_and(|pid| waitid(WaitId::Pid(pid), leave_it).is_ok())
    }

    pub fn pid(&self) -> Pid {
        self.pid
    }

    /// Reaps the orphans that have ended, as init would have.
    pub fn reap_others(&self) {
        while let Ok(Some(pid)) = first_ended() {
            if pid == self.pid || wait_for(pid).is_err() {
                break;
            }
        }
    }

    /// Waits until the child has ended.
    pub fn reap(self) -> Result<Reaped, Errno> {
        let (status, usage) = wait_for(self.pid)?;
        let peak = peak_bytes(&usage);
        let peak_bytes = match self.size_at_exec {
            Some(ours) if peak > ours + GROWTH_BEFORE_EXEC => Some(peak),
            _ => None,
        };
        Ok(Reaped {
            status,
            user: nanos(usage.ru_utime),
            system: nanos(usage.ru_stime),
            peak_bytes,
        })
    }
}

impl AsFd for Child {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.end.as_fd()
    }
}

/// Stands in for a pidfd where there are none: in valgrind 3.19, under some seccomp filters
/// and before Linux 5.3. A thread waits for the child, without reaping it, and then makes the
/// descriptor ready.
fn watch_from_thread(pid: Pid) -> Result<OwnedFd, Errno> {
    let pid = checked_pid(pid)?;
    let end = eventfd(0, EventfdFlags::CLOEXEC)?;
    let writer = fcntl_dupfd_cloexec(&end, 0)?;
    let watcher = move || {
        let ended = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
        // This fails only if the child has been reaped already, and so has ended too.
        while let Ok(Some(status)) = retry_on_intr(|| waitid(WaitId::Pid(pid), ended))
            && status.trapped()
        {
            // A child that we trace reports its stops too, until its tracer has taken them.
            thread::sleep(Nanos::from_millis(1).into());
        }
        let _ = write(&writer, &1u64.to_ne_bytes());
    };
    match thread::Builder::new().spawn(watcher) {
        Ok(_) => Ok(end),
        Err(error) => Err(Errno::from_io_error(&error).unwrap_or(Errno::AGAIN)),
    }
}

/// Waits for one of our children to end, and reaps it.
pub(super) fn wait_for(pid: Pid) -> Result<(ExitStatus, libc::rusage), Errno> {
    let mut status = 0;
    let mut usage = empty_usage();
    // SAFETY: both pointers outlive the call.
    retry_on_intr(|| check(unsafe { libc::wait4(pid, &mut status, 0, &mut usage) }))?;
    Ok((ExitStatus::from_raw(status), usage))
}

/// Finds a child of this thread that has ended, and leaves it unreaped.
/// The error is `ECHILD` if the thread has no children at all.
fn first_ended() -> Result<Option<Pid>, Errno> {
    let flags = libc::WEXITED | libc::WNOHANG | libc::WNOWAIT | libc::__WNOTHREAD;
    // SAFETY: all zeros is a valid `siginfo_t`. The call either fills in a child's fields, of which
    // the pid is one, or leaves that 0.
    let pid = unsafe {
        let mut info: libc::siginfo_t = mem::zeroed();
        check(libc::waitid(libc::P_ALL, 0, &mut info, flags))?;
        info.si_pid()
    };
    Ok(if pid == 0 { None } else { Some(pid) })
}

/// The largest resident size that this process has had. A forked child may call this.
pub(super) fn own_peak_bytes() -> Result<u64, Errno> {
    let mut usage = empty_usage();
    // SAFETY: the pointer outlives the call.
    check(unsafe { libc::getrusage(libc::RUSAGE_SELF, &mut usage) })?;
    Ok(peak_bytes(&usage))
}

fn empty_usage() -> libc::rusage {
    // SAFETY: an `rusage` holds only integers.
    unsafe { mem::zeroed() }
}

fn peak_bytes(usage: &libc::rusage) -> u64 {
    usage.ru_maxrss as u64 * 1024
}

fn nanos(time: libc::timeval) -> Nanos {
    Nanos::from_secs(time.tv_sec as u64) + Nanos::from_micros(time.tv_usec as u64)
}
