//! Turns the names of events and metrics into what the kernel is asked for. Nothing is opened here.
//!
//! A [`Query`] holds the text. A [`Resolver`] looks each name up in a machine's
//! [`catalog::Catalog`], which gives an [`Event`] with a [`Part`] for each PMU that counts it. The
//! events and the metrics over them make up a [`Request`], which the planner takes.

mod bind;
pub mod catalog;
mod caveat;
mod encode;
mod error;
mod event;
mod family;
pub mod fields;
#[cfg(test)]
mod formula_tests;
mod literals;
mod mapping;
mod metric;
mod mistake;
mod names;
mod part;
mod query;
mod request;
mod resolver;
pub mod search;
pub mod selection;
mod unsupported;

pub use caveat::Caveat;
pub use error::Error;
pub use event::Event;
pub use literals::{Extent, LITERALS, Unknowable};
pub use mapping::{Evidence, Mapping};
pub use metric::{AssumedLatency, BoundMetric, Formula, KnownMetrics, Uncomputable};
pub use mistake::{Fault, Mistake, Suggestion};
pub use names::{NamedEvent, Namer};
pub use part::{Origin, Part, Unencodable};
pub use query::{CgroupNames, EventList, Query};
pub use request::{BundleKind, Column, ColumnId, Request};
pub use resolver::{PrivilegeLevels, Resolver};
pub use unsupported::{Denial, Lacking, Need, Unsupported};

/// The library hands these between threads.
const _: () = {
    const fn is_shareable<T: Send + Sync>() {}
    is_shareable::<Error>();
    is_shareable::<catalog::Catalog>();
    is_shareable::<Request>();
};
