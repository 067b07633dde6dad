//! Marks the counts of tasks whose counters the kernel detached, which still read as having run all
//! the time. Where the execs were not all seen, CPU time is the only sign of it.

use super::{CommandUsage, Program};
use crate::host::Class;
use crate::results::{Frame, RowId};
use crate::time::Nanos;

/// The CPU time that the counters did not see, if the command used far more than the `seen` that
/// they did. Tearing a process down accounts for some, and it may have used up to `after_stop` once
/// they had been stopped.
pub(super) fn unseen_time(seen: Nanos, usage: CommandUsage, after_stop: Nanos) -> Option<Nanos> {
    let used = usage.user + usage.system - after_stop;
    if used > seen * 4 + Nanos::from_millis(10) {
        Some(used - seen)
    } else {
        None
    }
}

/// Marks each of a row's counts that follows a task as having missed `lost`.
pub(super) fn mark(program: &Program, frame: &mut Frame, row: RowId, lost: Nanos) {
    let cells = frame
        .cells
        .iter_mut()
        .skip(row.index() * program.columns.len());
    for (cell, &column) in cells.zip(&program.columns) {
        let follows_task = program
            .plan
            .groups_of(column)
            .all(|group| group.home.pmu.class != Class::Uncore);
        if cell.sources > 0 && follows_task {
            cell.lost += lost.max(Nanos(1));
        }
    }
}
