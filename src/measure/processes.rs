//! Gives each running process a row, which all of its threads add to.

use std::collections::HashMap;

use super::counters::Scope;
use super::target::thread_row;
use crate::host::Host;
use crate::results::{Row, RowId, Rows};
use crate::sys::Pid;

/// These are the rows of the processes that were listed when a target was found.
#[derive(Default)]
pub(super) struct ProcessRows(HashMap<Pid, RowId>);

impl ProcessRows {
    /// Makes a row for each process that one of these threads belongs to, in the order of their ids.
    pub fn new(host: &Host, tids: &[Pid]) -> (Self, Rows) {
        let mut pids: Vec<Pid> = tids.iter().map(|&tid| process_of(host, tid)).collect();
        pids.sort_unstable();
        let mut by_pid = HashMap::new();
        let mut rows = Rows::new();
        for threads in pids.chunk_by(|first, second| first == second) {
            let row = Row {
                size: threads.len() as u32,
                ..thread_row(host, threads[0])
            };
            by_pid.insert(threads[0], rows.push(row));
        }
        (Self(by_pid), rows)
    }

    /// Those of the threads whose process has a row, each with that row.
    pub fn scope(&self, host: &Host, mut tids: Vec<Pid>) -> Scope {
        tids.sort_unstable();
        tids.dedup();
        let mut threads = Vec::new();
        for tid in tids {
            if let Some(&row) = self.0.get(&process_of(host, tid)) {
                threads.push((tid, row));
            }
        }
        Scope::Threads {
            threads,
            with_uncore: false,
        }
    }
}

/// A thread that has just ended stands for itself, and is passed over when it cannot be opened.
fn process_of(host: &Host, tid: Pid) -> Pid {
    host.procfs.process_of(tid).unwrap_or(tid)
}
