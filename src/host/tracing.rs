//! What procfs says about tracing a task: whether it is allowed, and what it would change.

use std::fs::{self, File, Metadata};
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::{StatVfsMountFlags, getxattr, statvfs};

use super::procfs::status_field;
use super::{Procfs, names_in};
use crate::sys::{Errno, Pid};

/// A hindrance is a reason why a program does not run under a tracer as it would without one.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Hindrance {
    /// It is setuid or setgid or has capabilities, which it does not get under an ordinary user's tracer.
    Privileges,
    /// It traces its own children, and a task can have only one tracer.
    Debugger,
    /// It has LeakSanitizer, which traces the program's threads as it exits.
    LeakChecker,
}

/// A refusal is the reason why a task cannot be traced.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("it is being traced by task {by}")]
    AlreadyTraced { by: Pid },
    #[error("Yama's ptrace_scope is {scope}")]
    Yama { scope: u32 },
    #[error("a seccomp filter is in force, and ptrace was refused")]
    Seccomp,
    #[error("this user may not trace it")]
    Forbidden,
    #[error("/proc is not that of this pid namespace")]
    ForeignProcfs,
    #[error("{}", match .0 {
        Hindrance::Privileges => "it is setuid or setgid or has capabilities, which it would lose",
        Hindrance::Debugger => "it is a debugger, and could not trace its own children",
        Hindrance::LeakChecker => "it has a leak checker, which fails under a tracer",
    })]
    Hindered(Hindrance),
    #[error("{0}")]
    Other(Errno),
}

/// This is a task's `status` file, as it was at one moment.
pub struct TaskStatus {
    text: String,
    /// The user who owns the file, which is root if the task may not be inspected by its own user.
    owner: u32,
}

impl TaskStatus {
    fn number<T: std::str::FromStr>(&self, label: &str, position: usize) -> Option<T> {
        let mut words = status_field(&self.text, label)?.split_whitespace();
        words.nth(position)?.parse().ok()
    }

    fn real(&self, label: &str) -> Option<u32> {
        self.number(label, 0)
    }

    fn effective(&self, label: &str) -> Option<u32> {
        self.number(label, 1)
    }

    fn mask(&self, label: &str) -> u64 {
        let hex = status_field(&self.text, label).unwrap_or_default();
        u64::from_str_radix(hex, 16).unwrap_or(0)
    }

    pub fn process(&self) -> Option<Pid> {
        self.number("Tgid:", 0)
    }

    pub fn parent_process(&self) -> Option<Pid> {
        self.number("PPid:", 0)
    }

    /// The thread that traces it, if one does.
    pub fn tracer(&self) -> Option<Pid> {
        self.number("TracerPid:", 0).filter(|&tracer| tracer != 0)
    }

    /// Whether SIGSTOP has been sent to this very thread, which has yet to act on it.
    pub fn has_stop_pending(&self) -> bool {
        self.mask("SigPnd:") & (1 << (libc::SIGSTOP - 1)) != 0
    }

    pub fn has_ended(&self) -> bool {
        status_field(&self.text, "State:").is_some_and(|state| state.starts_with(['Z', 'X']))
    }

    /// Whether it may trace any task, and without taking privileges from it.
    pub fn may_trace_all(&self) -> bool {
        const CAP_SYS_PTRACE: u64 = 1 << 19;
        self.mask("CapEff:") & CAP_SYS_PTRACE != 0
    }

    /// For a task that has just made an exec, whether the kernel has shielded it from its own
    /// user. That detaches its counters.
    pub fn is_shielded(&self) -> bool {
        self.effective("Uid:") != Some(self.owner)
            || self.effective("Uid:") != self.real("Uid:")
            || self.effective("Gid:") != self.real("Gid:")
    }

    /// Whether an untraced exec of `program` would give it a user, a group or capabilities that it
    /// does not have.
    pub fn lacks_privileges_of(&self, program: &Path, file: &Metadata) -> bool {
        const SETS_GROUP: u32 = libc::S_ISGID | libc::S_IXGRP;
        let lacks_user =
            file.mode() & libc::S_ISUID != 0 && self.effective("Uid:") != Some(file.uid());
        let lacks_group =
            file.mode() & SETS_GROUP == SETS_GROUP && self.effective("Gid:") != Some(file.gid());
        let lacks_capabilities = self.mask("CapPrm:") == 0
            && getxattr(program, "security.capability", &mut [0u8; 64]).is_ok();
        if !lacks_user && !lacks_group && !lacks_capabilities {
            return false;
        }
        let is_nosuid =
            statvfs(program).is_ok_and(|mount| mount.f_flag.contains(StatVfsMountFlags::NOSUID));
        !is_nosuid && self.number("NoNewPrivs:", 0) != Some(1)
    }
}

impl Procfs {
    pub fn task_status(&self, tid: Pid) -> Option<TaskStatus> {
        let mut file = File::open(self.path(&format!("{tid}/status"))).ok()?;
        let mut bytes = Vec::with_capacity(4096);
        file.read_to_end(&mut bytes).ok()?;
        Some(TaskStatus {
            // A task's name may be any bytes.
            text: String::from_utf8_lossy(&bytes).into_owned(),
            owner: file.metadata().ok()?.uid(),
        })
    }

    /// A path that leads to the file that a task is running, even if that has been deleted.
    pub fn program_of(&self, tid: Pid) -> PathBuf {
        self.path(&format!("{tid}/exe"))
    }

    /// The `NAME=value` entries that a task's program was started with.
    pub fn environment_of(&self, tid: Pid) -> Vec<String> {
        let bytes = fs::read(self.path(&format!("{tid}/environ"))).unwrap_or_default();
        let text = String::from_utf8_lossy(&bytes);
        text.split_terminator('\0').map(str::to_owned).collect()
    }

    /// How many descriptors this process has open.
    pub fn open_descriptors(&self) -> usize {
        names_in(self.path("self/fd")).len()
    }

    /// The likeliest reason why tracing a task failed with `errno`.
    pub fn refusal(&self, task: &TaskStatus, errno: Errno) -> Refusal {
        if let Some(by) = task.tracer() {
            return Refusal::AlreadyTraced { by };
        }
        let own_pid = std::process::id() as Pid;
        let own = self.task_status(own_pid);
        let may_trace_all = own.as_ref().is_some_and(TaskStatus::may_trace_all);
        let own_user = own.and_then(|own| own.real("Uid:"));
        if errno == Errno::PERM && !may_trace_all && task.real("Uid:") != own_user {
            return Refusal::Forbidden;
        }

        let scope = self.read("sys/kernel/yama/ptrace_scope");
        let scope = scope.and_then(|scope| scope.parse().ok()).unwrap_or(0);
        let yama_forbids = match scope {
            0 => false,
            1 => !may_trace_all && task.parent_process() != Some(own_pid),
            2 => !may_trace_all,
            _ => true,
        };
        if errno == Errno::PERM && yama_forbids {
            Refusal::Yama { scope }
        } else if self.privileges().seccomp {
            Refusal::Seccomp
        } else if errno == Errno::PERM {
            Refusal::Forbidden
        } else {
            Refusal::Other(errno)
        }
    }
}
