//! Prepares a request for a target, and counts it.

pub mod counters;
pub mod findings;
pub mod layout;
pub mod prepare;
pub mod reference;
pub mod target;
