//! An exec that changes a task's user or group silently detaches its counters, which still read as
//! having run all the time.

use super::{CommandUsage, Program, Timing};
use crate::host::Class;
use crate::results::{Frame, Target};
use crate::time::Nanos;

/// The CPU time that the counters did not see, if the command used far more than the `seen` that
/// they did. That is the only sign that a descendant changed identity. Tearing a process down
/// accounts for some.
pub(super) fn unseen_time(
    program: &Program,
    timing: Timing,
    seen: Nanos,
    usage: CommandUsage,
) -> Option<Nanos> {
    let follows_all = program.settings.target == Target::Command
        && !timing.may_pause()
        && program.settings.inherit;
    let used = usage.user + usage.system;
    if follows_all && used > seen * 4 + Nanos::from_millis(10) {
        Some(used - seen)
    } else {
        None
    }
}

/// Marks every count that follows a task as having missed `lost`.
pub(super) fn mark(program: &Program, frame: &mut Frame, lost: Nanos) {
    for (cell, &column) in frame.cells.iter_mut().zip(&program.columns) {
        let follows_task = program
            .plan
            .groups_of(column)
            .all(|group| group.home.pmu.class != Class::Uncore);
        if cell.sources > 0 && follows_task {
            cell.lost += lost.max(Nanos(1));
        }
    }
}
