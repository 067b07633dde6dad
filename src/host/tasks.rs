//! Processes and threads, from procfs.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;

use super::procfs::status_field;
use super::{Procfs, names_in};
use crate::sys::Pid;
use crate::time::Nanos;

impl Procfs {
    fn ids_in(&self, folder: &str) -> Vec<Pid> {
        let names = names_in(self.path(folder));
        let mut ids: Vec<Pid> = names.iter().filter_map(|name| name.parse().ok()).collect();
        ids.sort_unstable();
        ids
    }

    fn id_in_status(&self, tid: Pid, label: &str) -> Option<Pid> {
        let status = self.read(&format!("{tid}/status"))?;
        status_field(&status, label)?.parse().ok()
    }

    pub fn processes(&self) -> Vec<Pid> {
        self.ids_in("")
    }

    /// The threads of a process, which are none if it is gone.
    pub fn threads(&self, pid: Pid) -> Vec<Pid> {
        self.ids_in(&format!("{pid}/task"))
    }

    pub fn thread_name(&self, tid: Pid) -> Option<String> {
        let line = fs::read(self.path(&format!("{tid}/comm"))).ok()?;
        // Only the kernel's newline goes: a name may end in spaces.
        let name = line.strip_suffix(b"\n").unwrap_or(&line);
        Some(String::from_utf8_lossy(name).into_owned())
    }

    /// The process that a thread belongs to.
    pub fn process_of(&self, tid: Pid) -> Option<Pid> {
        self.id_in_status(tid, "Tgid:")
    }

    /// This process's children, ended or not, by the pids that they have in its own namespace.
    ///
    /// procfs may be that of an outer namespace, in which every process has another number.
    pub fn own_children(&self) -> Vec<Pid> {
        let own_ids = self.ids_by_namespace("self");
        let Some(own) = own_ids.first() else {
            return Vec::new();
        };
        let mut children = Vec::new();
        for pid in self.processes() {
            if self.id_in_status(pid, "PPid:") == Some(*own)
                && let Some(&id) = self
                    .ids_by_namespace(&pid.to_string())
                    .get(own_ids.len() - 1)
            {
                children.push(id);
            }
        }
        children
    }

    /// Whether it numbers processes otherwise than this process does, as it will after
    /// `unshare --pid` until another is mounted. Its ids then name strangers.
    pub fn is_of_another_namespace(&self) -> bool {
        match self.ids_by_namespace("self").len() {
            // The link leads nowhere if this process has no id there.
            0 => self.path("self").is_symlink() && !self.path("self").exists(),
            1 => false,
            _ => true,
        }
    }

    /// A process's pid in each namespace, from that of procfs inwards to its own.
    fn ids_by_namespace(&self, process: &str) -> Vec<Pid> {
        let status = self.read(&format!("{process}/status")).unwrap_or_default();
        // A kernel without pid namespaces has only the second line.
        let ids = status_field(&status, "NStgid:").or(status_field(&status, "Tgid:"));
        let ids = ids.unwrap_or_default().split_whitespace();
        ids.filter_map(|id| id.parse().ok()).collect()
    }

    pub fn cpu_times(&self, pid: Pid) -> Option<CpuTimes> {
        if self.is_of_another_namespace() {
            return None;
        }
        let stat = File::open(self.path(&format!("{pid}/stat"))).ok()?;
        Some(CpuTimes(stat))
    }
}

/// A running process's CPU times, which can be read again and again without allocating.
pub struct CpuTimes(File);

impl CpuTimes {
    /// The user time and the system time, with those of the children that it has waited for.
    pub fn read(&self) -> Option<(Nanos, Nanos)> {
        /// procfs counts in hundredths of a second on every architecture that pmuctl runs on.
        const TICK: Nanos = Nanos::from_millis(10);
        /// So many fields lie between the process's name and its user time.
        const SKIPPED: usize = 11;

        let mut line = [0; 1024];
        let length = self.0.read_at(&mut line, 0).ok()?;
        // The name before the last parenthesis may hold anything.
        let after_name = line[..length].rsplit(|&byte| byte == b')').next()?;
        let mut fields = str::from_utf8(after_name)
            .ok()?
            .split_whitespace()
            .skip(SKIPPED);
        let mut next_time = || Some(TICK * fields.next()?.parse().ok()?);

        let user = next_time()?;
        let system = next_time()?;
        let children_user = next_time()?;
        let children_system = next_time()?;
        Some((user + children_user, system + children_system))
    }
}
