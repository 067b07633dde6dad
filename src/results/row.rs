//! What gets lines of its own in the results.

use index_vec::{IndexVec, define_index_type};
use serde::{Deserialize, Serialize};

use crate::sys::Pid;

define_index_type! {
    /// This picks one of a layout's rows, or of a frame's if the frame has its own.
    pub struct RowId = usize;
}

impl RowId {
    /// A layout that sums all of its target has only this row.
    pub const FIRST: Self = Self::from_raw_unchecked(0);
}

/// These are the rows of a layout or a frame, in the order of their cells.
pub type Rows = IndexVec<RowId, Row>;

/// A row is a CPU, a task, a region or a domain such as a core, which gets lines of its own.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Row {
    pub label: String,
    /// How many CPUs or threads it holds.
    pub size: u32,
    /// The thread or process that it stands for, if that was traced.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub task: Option<RowTask>,
    /// The region that it stands for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub region: Option<RowRegion>,
}

impl Row {
    pub fn new(label: String, size: u32) -> Self {
        Self {
            label,
            size,
            task: None,
            region: None,
        }
    }

    /// The name of its region, without the thread that its label may have too.
    #[cfg(feature = "cli")]
    pub fn region_name(&self) -> &str {
        self.region
            .as_ref()
            .map_or(&self.label, |region| &region.name)
    }

    /// The row of one task, labelled as perf labels a thread's.
    pub fn of_task(task: RowTask) -> Self {
        let mut row = Self::new(format!("{}-{}", task.name, task.id), 1);
        row.task = Some(task);
        row
    }
}

/// A row's task is the traced thread or process that the row stands for.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RowTask {
    /// The kernel may have given the same number to an earlier task.
    pub id: Pid,
    /// The name that it had last.
    pub name: String,
    /// The earlier row of the task that started it, if that is among the same rows.
    pub parent: Option<RowId>,
    /// Whether it was running before counting began, and so has the same id in every repeat.
    pub was_running: bool,
}

/// A row's region is the named part of a program that the row stands for.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RowRegion {
    pub name: String,
    /// The region directly inside which all of its calls were made, if there is one.
    pub parent: Option<String>,
    /// Whose calls these are, if threads or processes have a row each.
    pub task: Option<RegionTask>,
}

/// A region's task is the thread or process whose calls of the region have a row of their own.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RegionTask {
    pub id: u32,
    pub name: String,
}
