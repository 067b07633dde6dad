//! From what the user typed to what the kernel is asked for. Nothing is opened here.

pub mod catalog;
mod caveat;
mod encode;
mod event;
mod family;
mod listing;
mod literals;
mod metric;
mod request;
mod resolver;
pub mod search;
pub mod selection;
mod unsupported;

pub use caveat::Caveat;
pub use event::{Event, Origin, Part, Unencodable};
pub use listing::{Entry, Namer};
pub use literals::{Coverage, Unknowable};
#[allow(unused_imports)]
pub use metric::{Formula, Metric, Uncomputable};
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
    #[error("{0}")]
    UnknownMetric(String),
    #[error("{0}")]
    Model(String),
}

impl Error {
    /// Whether the text names an event, a PMU, a metric or a group that this machine does not have.
    pub fn is_unknown_name(&self) -> bool {
        matches!(self, Self::Unknown(_) | Self::UnknownMetric(_))
    }
}

/// The library hands these between threads.
const _: () = {
    const fn is_shareable<T: Send + Sync>() {}
    is_shareable::<Error>();
    is_shareable::<catalog::Catalog>();
    is_shareable::<Request>();
};
