//! The two languages that users type: lists of events, and formulas. Nothing is looked up here.

mod error;
pub mod expr;
pub mod spec;

pub use error::{Problem, SyntaxError};
