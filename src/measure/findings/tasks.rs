//! What a user should know about rows that stand for tasks.

use super::has_part;
use crate::events::Part;
use crate::host::tracing::{Hindrance, Refusal};
use crate::measure::{Program, RowsBy};
use crate::results::reading::{Tally, Value};
use crate::results::{Frame, Source, Target};
use crate::sys::Attr;
use crate::table::generic::{CONTEXT_SWITCHES, Tool};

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
    /// Some tasks were born undumpable, as their parents were, and this user may not count those.
    BornUndumpable,
    /// The command has no rows beside those of the machine's other tasks.
    CommandUntraced(Refusal),
    /// Untraced tasks started others, whose counts are in their rows.
    NewTasksInParentsRows,
    /// Untraced tasks started others, which are in no row.
    NewTasksMissed,
    /// Untraced processes may start others, whose counts would be in their rows.
    ChildrenInParentsRows,
    /// The command is traced and the machine's other tasks are not, so their rows hold their children.
    OnlyCommandTraced,
    /// User or system time is counted, which is known only for the whole command.
    CpuTimesAreCommands,
    /// Context switches are counted, and each stop for the tracer is one.
    StopsAreSwitches,
    /// There are several runs, whose tasks are matched by descent, since their ids differ.
    MatchedByDescent,
    /// This many rows' tasks ran, but never while some group was on the counters.
    MissedTurns { rows: usize },
    /// Some tasks of one pass of an exact count had no counterpart in another.
    PassesHadOtherTasks,
}

impl Program {
    /// What is known about the rows of tasks before anything is counted.
    pub(super) fn task_findings_before(&self) -> Vec<TaskFinding> {
        let settings = &self.settings;
        let mut findings = Vec::new();
        if !settings.traced {
            let is_attached = matches!(settings.target, Target::Tasks { .. });
            if is_attached && settings.rows_by == RowsBy::Process && settings.inherit {
                findings.push(TaskFinding::ChildrenInParentsRows);
            }
            return findings;
        }
        if matches!(settings.target, Target::Cpus(_)) && settings.inherit {
            findings.push(TaskFinding::OnlyCommandTraced);
        }
        let mut sources = self.layout.columns.iter().map(|column| column.source);
        if settings.rows_by.is_task()
            && sources.any(|source| matches!(source, Source::Time(Tool::User | Tool::System)))
        {
            findings.push(TaskFinding::CpuTimesAreCommands);
        }
        let mut columns = self.request.columns.iter();
        if columns.any(|column| has_part(column, counts_switches)) {
            findings.push(TaskFinding::StopsAreSwitches);
        }
        if settings.view.repeats {
            findings.push(TaskFinding::MatchedByDescent);
        }
        findings
    }

    /// The finding about the tasks in `total` that some event never had a turn in, if there are any.
    pub(super) fn missed_turns(&self, total: &Frame) -> Option<TaskFinding> {
        if !self.settings.rows_by.is_task() || self.plan.cycle().is_none() {
            return None;
        }
        let has_missed = |tally: &Tally| tally.value() == Value::NotCounted && tally.lost.is_zero();
        let all_rows = total.cells.chunks(self.columns.len());
        match all_rows.filter(|row| row.iter().any(has_missed)).count() {
            0 => None,
            rows => Some(TaskFinding::MissedTurns { rows }),
        }
    }
}

/// Switches happen in the kernel, so with that left out there are none to count.
fn counts_switches(part: &Part) -> bool {
    part.attr().is_some_and(|attr| {
        attr.kind == Attr::SOFTWARE
            && attr.config[0] == CONTEXT_SWITCHES
            && !attr.flags.exclude_kernel
    })
}
