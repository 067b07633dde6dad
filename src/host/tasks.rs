//! Processes and threads, from /proc.

use super::{names_in, read};
use crate::sys::Pid;
use crate::time::Nanos;

fn numbers_in(dir: &str) -> Vec<Pid> {
    let mut numbers: Vec<Pid> = names_in(dir)
        .iter()
        .filter_map(|name| name.parse().ok())
        .collect();
    numbers.sort_unstable();
    numbers
}

pub fn processes() -> Vec<Pid> {
    numbers_in("/proc")
}

/// Empty if the process is gone.
pub fn threads(pid: Pid) -> Vec<Pid> {
    numbers_in(&format!("/proc/{pid}/task"))
}

pub fn name(tid: Pid) -> Option<String> {
    // Only the kernel's newline goes: a name may end in spaces.
    let bytes = std::fs::read(format!("/proc/{tid}/comm")).ok()?;
    Some(String::from_utf8_lossy(bytes.strip_suffix(b"\n").unwrap_or(&bytes)).into_owned())
}

fn status_field(tid: Pid, name: &str) -> Option<Pid> {
    read(format!("/proc/{tid}/status"))?
        .lines()
        .find_map(|line| line.strip_prefix(name)?.trim().parse().ok())
}

/// The process that a thread belongs to.
pub fn process_of(tid: Pid) -> Option<Pid> {
    status_field(tid, "Tgid:")
}

/// This process's children, ended or not.
pub fn own_children() -> Vec<Pid> {
    let me = std::process::id() as Pid;
    processes()
        .into_iter()
        .filter(|&pid| status_field(pid, "PPid:") == Some(me))
        .collect()
}

/// A running process's CPU times, which can be read again and again without allocating.
pub struct CpuTimes(std::fs::File);

impl CpuTimes {
    pub fn of(pid: Pid) -> Option<Self> {
        std::fs::File::open(format!("/proc/{pid}/stat"))
            .ok()
            .map(Self)
    }

    /// User and system time, with those of the children that it has waited for.
    pub fn read(&self) -> Option<(Nanos, Nanos)> {
        use std::os::unix::fs::FileExt;
        /// /proc counts in hundredths of a second on every architecture that we run on.
        const TICK: Nanos = Nanos::from_millis(10);
        let mut line = [0; 1024];
        let length = self.0.read_at(&mut line, 0).ok()?;
        // The name before the last parenthesis may hold anything.
        let fields = str::from_utf8(line[..length].rsplit(|&byte| byte == b')').next()?).ok()?;
        let mut ticks = fields
            .split_whitespace()
            .skip(11)
            .map(|field| field.parse::<u64>().ok());
        let [user, system, children_user, children_system] =
            [(); 4].map(|()| ticks.next().flatten());
        Some((
            TICK * (user? + children_user?),
            TICK * (system? + children_system?),
        ))
    }
}
