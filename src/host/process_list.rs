//! The running processes with their names, as `ps` lists them.

use std::fs;

use super::Procfs;
use super::procfs::status_field;
use crate::sys::Pid;

/// A listed process is one that was running when procfs was read.
pub struct ListedProcess {
    pub id: Pid,
    /// The kernel's name for it, which is cut to 15 bytes.
    pub name: String,
    /// Its command line, which a kernel thread lacks.
    pub command: Vec<String>,
}

impl ListedProcess {
    /// Whether this is the kernel's name for it, or its program's, with or without the folder.
    pub fn is_called(&self, name: &str) -> bool {
        let program = self.command.first().map_or("", String::as_str);
        self.name == name || program == name || program.rsplit('/').next() == Some(name)
    }
}

impl Procfs {
    /// Every process but this one and those that have ended, in the order of their ids.
    pub fn other_processes(&self) -> Vec<ListedProcess> {
        let own = fs::read_link(self.path("self")).unwrap_or_default();
        let mut processes = Vec::new();
        for id in self.processes() {
            if own.as_os_str() == id.to_string().as_str() || self.is_zombie(id) {
                continue;
            }
            let Some(name) = self.thread_name(id) else {
                continue;
            };
            let line = fs::read(self.path(&format!("{id}/cmdline"))).unwrap_or_default();
            let line = String::from_utf8_lossy(&line);
            let command = line.split_terminator('\0').map(String::from).collect();
            processes.push(ListedProcess { id, name, command });
        }
        processes
    }

    /// A process whose first thread has ended is shown as a zombie too, while its others run on.
    fn is_zombie(&self, id: Pid) -> bool {
        let status = self.read(&format!("{id}/status")).unwrap_or_default();
        let state = status_field(&status, "State:").unwrap_or_default();
        state.trim_start().starts_with('Z') && self.threads(id).len() <= 1
    }
}
