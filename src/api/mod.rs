//! The public API. All of it is promised for ever, so it is a thin layer with private fields, and
//! the types behind it are free to change.

mod counting;
mod counts;
#[cfg(feature = "criterion")]
mod criterion;
mod error;
mod machine;
mod names;
mod plan;
mod region;
mod request;
mod warning;

#[cfg(feature = "criterion")]
pub use self::criterion::EventMeasurement;
pub use counting::{Counting, Step};
pub use counts::{Count, Counts, End, Metric, Row, Value};
pub use error::{Error, ErrorKind};
pub use machine::{EventInfo, Machine, MetricInfo};
pub use plan::Plan;
pub use region::Region;
pub use request::{Events, Target};
pub use warning::Warning;
