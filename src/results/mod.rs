//! From tallies to the figures that are printed. All arithmetic ends here; writers only format.
//!
//! A [`Layout`] says what was counted, and a [`Frame`] holds the tallies of one interval or run.
//! A [`Sheet`] works the two out into a value for each event and a figure for each metric.

#[cfg(feature = "cli")]
pub mod baseline;
#[cfg(feature = "cli")]
pub mod change;
#[cfg(feature = "cli")]
pub mod comparison;
mod cover;
#[cfg(feature = "cli")]
pub mod dashboard;
mod frame;
#[cfg(feature = "cli")]
pub mod gate;
mod layout;
#[cfg(feature = "cli")]
pub mod ranking;
#[cfg(feature = "cli")]
pub mod ranks;
#[cfg(feature = "cli")]
pub mod ratios;
pub mod reading;
#[cfg(feature = "cli")]
pub mod regions;
mod roster;
mod row;
#[cfg(feature = "cli")]
pub mod running_total;
mod runs;
#[cfg(feature = "cli")]
pub mod saved;
mod sheet;
pub mod statistics;
mod target;
#[cfg(feature = "cli")]
pub mod topdown;
#[cfg(feature = "cli")]
pub mod trend;

use serde::{Deserialize, Serialize};

pub use cover::{Cover, End, Gap};
pub use frame::{Clock, Frame};
pub use layout::{
    Aggregation, Encoding, Layout, LayoutColumn, LayoutColumnId, LayoutMetric, LayoutMetricId,
    Source, View,
};
pub use roster::Roster;
#[cfg(feature = "cli")]
pub use row::RowRegion;
pub use row::{Row, RowId, RowTask, Rows};
pub use runs::Runs;
pub use sheet::{Cell, Figure, Line, Missing, Sheet, Spread, When};
pub use target::Target;

/// A note is a finding that has been put into words, as it is printed and saved beside the counts.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(tag = "kind", content = "text", rename_all = "snake_case")]
pub enum Note {
    /// A hint goes with text output only.
    Hint(String),
    /// A warning says that a number may be wrong, so it goes with every format.
    Warning(String),
}
