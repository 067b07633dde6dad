//! What a user should know about rows that stand for tasks.

use crate::host::tracing::{Hindrance, Refusal};
use crate::results::reading::{Tally, Value};
use crate::results::{Frame, Layout};

/// A task finding bears on whether each task's row holds all that the task did, and no more.
#[derive(Debug, Clone, PartialEq)]
pub enum TaskFinding {
    /// A task ran a program that does not bear tracing, so its row is incomplete.
    Hindered {
        program: String,
        hindrance: Hindrance,
    },
    /// The kernel detached a task's counters at an exec, and they could not be opened again.
    Detached,
    /// The same, but they could be.
    Reattached,
    /// The command has no rows beside those of the machine's other tasks.
    CommandUntraced(Refusal),
    /// Untraced tasks started others, whose counts are in their rows.
    NewTasksInParentsRows,
    /// Untraced tasks started others, which are in no row.
    NewTasksMissed,
    /// Untraced processes may start others, whose counts would be in their rows.
    ChildrenInParentsRows,
    /// This many rows' tasks ran, but never while some group was on the counters.
    MissedTurns { rows: usize },
    /// Some tasks of one pass of an exact count had no counterpart in another.
    PassesHadOtherTasks,
}

/// The finding about the rows of `total` that some event was never counted in, if there are any.
pub(super) fn missed_turns(total: &Frame, layout: &Layout) -> Option<TaskFinding> {
    if !layout.aggregation.is_by_task() || layout.columns.is_empty() {
        return None;
    }
    let has_missed = |tally: &Tally| tally.value() == Value::NotCounted && tally.lost.is_zero();
    let all_rows = total.cells.chunks(layout.columns.len());
    match all_rows.filter(|row| row.iter().any(has_missed)).count() {
        0 => None,
        rows => Some(TaskFinding::MissedTurns { rows }),
    }
}
