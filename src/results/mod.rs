//! From tallies to the figures that are printed. All arithmetic ends here; writers compute nothing.

pub mod comparison;
mod frame;
mod layout;
pub mod ranks;
pub mod reading;
pub mod saved;
mod sheet;
pub mod statistics;

use serde::{Deserialize, Serialize};

pub use frame::{Clock, Frame, Runs};
pub use layout::{Aggregation, Bucket, Column, Encoding, Layout, Metric, Source, View};
pub use sheet::{Figure, Line, Missing, Row, Sheet, Spread, When};

/// Something to tell the user beside the counts.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(tag = "kind", content = "text", rename_all = "snake_case")]
pub enum Note {
    /// Goes with text output only.
    Hint(String),
    /// A number may be wrong, so this goes with every format.
    Warning(String),
}
