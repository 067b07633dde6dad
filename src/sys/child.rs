//! A command that is created, held while its counters are opened, and then let go.

use std::ffi::{CString, OsString, c_char};
use std::fs::File;
use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::mem::zeroed;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::ptr;

use super::signals::Inherited;
use super::{Errno, Pid, Signal, check, process, task_end};
use crate::time::Nanos;

#[derive(Debug, Clone, Default)]
pub struct Launch {
    pub argv: Vec<OsString>,
    /// Which of stdin, stdout and stderr become /dev/null.
    pub silenced: &'static [RawFd],
    /// Whether [`Exit::peak_bytes`] is wanted.
    pub measure_memory: bool,
}

#[derive(Debug, Clone, Copy)]
pub struct Exit {
    pub status: ExitStatus,
    pub user: Nanos,
    pub system: Nanos,
    /// The kernel's high-water mark survives an exec, so it is never below the size of our own
    /// copy. `None` unless the command clearly outgrew that.
    pub peak_bytes: Option<u64>,
}

#[derive(Debug, thiserror::Error)]
pub enum SpawnError {
    /// An old kernel answers ENOSYS, and a seccomp filter either that or a denial.
    #[error(
        "pidfd_open failed: {0}; pmuctl needs Linux 5.3 or later, and in a container a seccomp profile that allows pidfd_open"
    )]
    NoPidfd(Errno),
    #[error(transparent)]
    Other(#[from] Errno),
}

/// More than the child can add to its resident size between measuring it and the exec.
const EXEC_GROWTH: u64 = 256 << 10;

/// All that the child reads before its exec. It may not allocate or lock, so this is built first.
struct Script {
    argv: Vec<*const c_char>,
    _strings: Vec<CString>,
    go: [RawFd; 2],
    news: RawFd,
    measure_memory: bool,
    null: Option<File>,
    silenced: &'static [RawFd],
    signals: &'static Inherited,
    open_files: Option<libc::rlimit>,
}

/// A child that has not yet run anything. Dropping it makes it exit.
pub struct Held {
    child: Option<Child>,
    go: PipeWriter,
    /// The child's resident size, if it is measured; then an errno, unless the exec closes it.
    news: PipeReader,
    _go_reader: PipeReader,
    script: Script,
}

fn child_main(script: &Script) -> ! {
    // SAFETY: the pointers are into the script, and no call allocates or takes a lock.
    unsafe {
        libc::close(script.go[1]);
        for (null, &fd) in script.null.iter().cycle().zip(script.silenced) {
            libc::dup2(null.as_raw_fd(), fd);
        }
        if let Some(limit) = &script.open_files {
            libc::setrlimit(libc::RLIMIT_NOFILE, limit);
        }
        if script.measure_memory {
            // A folder cannot be run. Trying pages in all that the real exec needs, to be measured.
            libc::execvp(c".".as_ptr(), script.argv.as_ptr());
        }
        let mut byte = 0u8;
        if libc::read(script.go[0], (&raw mut byte).cast(), 1) == 1 {
            script.signals.restore();
            if script.measure_memory {
                let mut usage: libc::rusage = zeroed();
                libc::getrusage(libc::RUSAGE_SELF, &mut usage);
                let size = peak_bytes(&usage).to_ne_bytes();
                libc::write(script.news, size.as_ptr().cast(), size.len());
            }
            libc::execvp(script.argv[0], script.argv.as_ptr());
            let errno = super::errno_of(io::Error::last_os_error())
                .raw_os_error()
                .to_ne_bytes();
            libc::write(script.news, errno.as_ptr().cast(), errno.len());
        }
        libc::_exit(127)
    }
}

impl Held {
    pub fn spawn(launch: &Launch) -> Result<Self, SpawnError> {
        let strings: Result<Vec<_>, _> = launch
            .argv
            .iter()
            .map(|word| CString::new(word.as_bytes()))
            .collect();
        let strings = strings
            .ok()
            .filter(|strings| !strings.is_empty())
            .ok_or(Errno::INVAL)?;
        let (go_reader, go) = io::pipe().map_err(super::errno_of)?;
        let (news, news_writer) = io::pipe().map_err(super::errno_of)?;
        let null = (!launch.silenced.is_empty())
            .then(|| File::options().read(true).write(true).open("/dev/null"))
            .transpose()
            .map_err(super::errno_of)?;
        let script = Script {
            argv: strings
                .iter()
                .map(|word| word.as_ptr())
                .chain([ptr::null()])
                .collect(),
            _strings: strings,
            go: [go_reader.as_raw_fd(), go.as_raw_fd()],
            news: news_writer.as_raw_fd(),
            measure_memory: launch.measure_memory,
            null,
            silenced: launch.silenced,
            signals: Inherited::get(),
            open_files: process::inherited_file_limit(),
        };
        // SAFETY: the child runs only `child_main`, which never returns.
        let pid = check(unsafe { libc::fork() })?;
        if pid == 0 {
            child_main(&script);
        }
        let pidfd = match task_end::pidfd(pid) {
            Ok(pidfd) => pidfd,
            Err(errno) => {
                kill_and_reap(pid);
                if errno == Errno::NOSYS || crate::sys::is_denial(errno) {
                    return Err(SpawnError::NoPidfd(errno));
                }
                return Err(errno.into());
            }
        };
        Ok(Self {
            child: Some(Child {
                pid,
                pidfd,
                size_at_exec: None,
            }),
            go,
            news,
            _go_reader: go_reader,
            script,
        })
    }

    pub fn pid(&self) -> Pid {
        self.child.as_ref().map_or(0, Child::pid)
    }

    /// The descriptor that becomes ready when the child has ended.
    pub fn fd(&self) -> RawFd {
        self.child
            .as_ref()
            .map_or(-1, |child| child.as_fd().as_raw_fd())
    }

    /// Returns once the command is running, or with the reason why it is not.
    pub fn release(mut self) -> Result<Child, Errno> {
        self.go.write_all(b"!").map_err(super::errno_of)?;
        let (mut size, mut errno) = ([0; 8], [0; 4]);
        let size_at_exec = (self.script.measure_memory && self.news.read_exact(&mut size).is_ok())
            .then(|| u64::from_ne_bytes(size));
        match self.news.read_exact(&mut errno) {
            Ok(()) => Err(Errno::from_raw_os_error(i32::from_ne_bytes(errno))),
            Err(_) => self
                .child
                .take()
                .map(|child| Child {
                    size_at_exec,
                    ..child
                })
                .ok_or(Errno::SRCH),
        }
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        if let Some(child) = &self.child {
            kill_and_reap(child.pid);
        }
    }
}

fn kill_and_reap(pid: Pid) {
    Signal::KILL.send(pid);
    let _ = reap(pid, None);
}

fn peak_bytes(usage: &libc::rusage) -> u64 {
    usage.ru_maxrss as u64 * 1024
}

/// Waits for one of our children to end.
fn reap(pid: Pid, size_at_exec: Option<u64>) -> Result<Exit, Errno> {
    let mut status = 0;
    // SAFETY: rusage is plain integers, and both pointers outlive the call.
    let usage = unsafe {
        let mut usage: libc::rusage = zeroed();
        check(libc::wait4(pid, &mut status, 0, &mut usage))?;
        usage
    };
    let nanos = |time: libc::timeval| {
        Nanos::from_secs(time.tv_sec as u64) + Nanos::from_micros(time.tv_usec as u64)
    };
    Ok(Exit {
        status: ExitStatus::from_raw(status),
        user: nanos(usage.ru_utime),
        system: nanos(usage.ru_stime),
        peak_bytes: Some(peak_bytes(&usage))
            .filter(|&peak| size_at_exec.is_some_and(|ours| peak > ours + EXEC_GROWTH)),
    })
}

/// One of this thread's children that has ended, which is left unreaped; ECHILD if it has none at all.
fn first_ended() -> Result<Option<Pid>, Errno> {
    let flags = libc::WEXITED | libc::WNOHANG | libc::WNOWAIT | libc::__WNOTHREAD;
    // SAFETY: siginfo_t is plain data, and its pid stays 0 if no child has ended.
    unsafe {
        let mut info: libc::siginfo_t = zeroed();
        check(libc::waitid(libc::P_ALL, 0, &mut info, flags))?;
        Ok(Some(info.si_pid()).filter(|&pid| pid != 0))
    }
}

pub struct Child {
    pid: Pid,
    pidfd: OwnedFd,
    size_at_exec: Option<u64>,
}

/// The descriptor becomes ready when the child has ended.
impl AsFd for Child {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.pidfd.as_fd()
    }
}

impl Child {
    /// Takes charge of an orphan that the kernel has made our child.
    pub fn adopt(pid: Pid) -> Result<Self, Errno> {
        task_end::pidfd(pid).map(|pidfd| Self {
            pid,
            pidfd,
            size_at_exec: None,
        })
    }

    pub fn pid(&self) -> Pid {
        self.pid
    }

    /// Whether we have any children, which is far cheaper to ask than to list them.
    pub fn any() -> bool {
        first_ended().is_ok()
    }

    /// Reaps the orphans that have ended, as init would have.
    pub fn reap_others(&self) {
        while let Ok(Some(pid)) = first_ended()
            && pid != self.pid
            && reap(pid, None).is_ok()
        {}
    }

    pub fn reap(self) -> Result<Exit, Errno> {
        reap(self.pid, self.size_at_exec)
    }
}
