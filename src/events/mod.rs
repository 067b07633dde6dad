//! From what the user typed to what the kernel is asked for. Nothing is opened here.

pub mod catalog;
mod encode;
mod event;
mod family;
mod listing;
mod literals;
mod metric;
mod request;
mod resolver;
pub mod selection;
mod unsupported;

pub use event::{Caveat, Event, Origin, Part, Unencodable};
pub use listing::{Entry, EntryKind, Namer};
pub use literals::Coverage;
pub use metric::{Formula, Metric};
pub use request::{BundleKind, Column, ColumnId, Query, Request};
pub use resolver::{Levels, Resolver};
pub use unsupported::{Denial, Lacking, Need, Unsupported};

use crate::host::TracefsError;
use crate::text::Pointed;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The text is wrong on any machine.
    #[error(transparent)]
    Invalid(#[from] Pointed),
    /// The text names an event or a PMU that this machine does not have.
    #[error(transparent)]
    Unknown(Pointed),
    #[error(transparent)]
    Table(#[from] crate::table::Error),
    #[error(transparent)]
    Tracefs(#[from] TracefsError),
    #[error("{0}")]
    Selection(String),
}
