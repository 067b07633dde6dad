//! Puts findings and errors into words. Only here, and in each command, are flags named.

pub mod causes;
pub mod cover;
mod errors;
pub mod events;
mod findings;
mod functions;
mod regions;
pub mod results;
mod tables;
mod tasks;

use std::error::Error;

pub use errors::{NoSupportedEvents, failure, incident};
pub use findings::{Troubled, notes};
pub use tables::table_warnings;

/// An error with its causes, each with its next step where it has one.
pub fn error(error: &anyhow::Error) -> String {
    let causes: Vec<String> = error.chain().map(one_cause).collect();
    causes.join(": ")
}

fn one_cause(cause: &(dyn Error + 'static)) -> String {
    events::error(cause)
        .or_else(|| errors::error(cause))
        .or_else(|| results::error(cause))
        .or_else(|| cause.downcast_ref().map(functions::error))
        .or_else(|| cause.downcast_ref().map(tasks::trace_error))
        .or_else(|| tasks::task_error(cause.downcast_ref()?))
        .unwrap_or_else(|| cause.to_string())
}
