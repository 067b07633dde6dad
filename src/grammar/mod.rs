//! The two languages that users type: lists of events, and formulas. Nothing is looked up here.

pub mod expr;
pub mod spec;
