//! Saved runs: one JSON document, specified in docs/formats.md.
//!
//! Every released version must stay readable. A change that an older reader would misread needs a
//! new version number, and a migration from the old one.

mod comparison;
mod document;
mod migrate;
mod read;
mod record;
mod target;
#[cfg(test)]
pub mod tests;
mod write;

use serde::{Deserialize, Serialize};

pub use comparison::{SavedSide, open_sides, write_sides};
pub use document::Damage;
pub use read::ReadError;
pub use write::{Head, Saver};

use super::{Aggregation, Frame, Layout, Note, RowId, Runs};
use crate::events::catalog::Catalog;
use crate::sys::machine;

const FORMAT: &str = "pmuctl-run";
/// In version 2 each frame may list its own rows, and a row may be a process. Any other run is still written as version 1, which
/// the first release can read.
const VERSION: u64 = 2;
const VERSION_WITH_FIXED_ROWS: u64 = 1;

/// This is a saved run as it was read back, with all that it takes to print it again.
#[derive(Debug, Clone)]
pub struct SavedRun {
    /// When it began, in seconds since 1970.
    pub started: u64,
    pub command: Vec<String>,
    pub host: Machine,
    pub rank: Option<Rank>,
    pub layout: Layout,
    pub notes_before: Vec<Note>,
    /// These are in the order in which they were measured.
    pub frames: Vec<(FrameKind, Frame)>,
    pub notes_after: Vec<Note>,
    pub exit_status: u8,
}

impl SavedRun {
    pub fn frames(&self, wanted: FrameKind) -> impl Iterator<Item = &Frame> {
        self.frames
            .iter()
            .filter(move |(kind, _)| *kind == wanted)
            .map(|(_, frame)| frame)
    }

    /// Its repeats, summed up.
    pub fn runs(&self) -> Runs {
        let mut runs = Runs::default();
        for frame in self.frames(FrameKind::Run) {
            runs.add(frame, &self.layout);
        }
        runs
    }
}

/// This is what a saved run records of the machine that it was counted on.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Machine {
    pub name: String,
    pub kernel: String,
    pub cpu_id: Option<String>,
    /// The name of the CPU's event table.
    pub table: Option<String>,
}

impl Machine {
    pub fn of(catalog: &Catalog) -> Self {
        let (name, kernel) = machine::uname();
        let table = match catalog.table() {
            Ok(Some(table)) if !table.name().is_empty() => Some(table.name().to_owned()),
            _ => None,
        };
        Self {
            name,
            kernel,
            cpu_id: catalog.host.id().map(ToString::to_string),
            table,
        }
    }
}

/// A rank is a process's place in a parallel job.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Rank {
    pub rank: u32,
    /// How many ranks the job has, where the launcher says.
    pub size: Option<u32>,
}

/// This says which stretch of a run a saved frame covers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FrameKind {
    Interval,
    /// One repeat's totals, which follow its intervals.
    Run,
}

/// The `bucket` of a row's counts and metrics, which is left out where there is only one row.
fn bucket(layout: &Layout, row: RowId) -> Option<&str> {
    match layout.aggregation {
        Aggregation::Global => None,
        _ => Some(&layout.rows[row].label),
    }
}
