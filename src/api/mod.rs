//! The public API. All of it is promised for ever, so it is a thin layer with private fields, and
//! the types behind it are free to change.

mod counting;
mod counts;
mod error;
mod machine;
mod plan;
mod request;
mod warning;

pub use counting::{Counting, Step};
pub use counts::{Count, Counts, End, Metric, Row, Value};
pub use error::{Error, ErrorKind};
pub use machine::{EventInfo, Machine};
pub use plan::Plan;
pub use request::{Events, Target};
pub use warning::Warning;

/// Whether `name` is what an event that was asked for as `typed` came to be called. It gains the
/// modifier `u` if the user may count only user mode.
fn is_named(name: &str, typed: &str) -> bool {
    matches!(name.split_at_checked(typed.len()), Some((head, "" | ":u")) if head.eq_ignore_ascii_case(typed))
        || typed.contains([':', '/']) && name.strip_suffix('u') == Some(typed)
}
