//! A program's side of named regions, and the protocol by which it reports them.
//!
//! `pmuctl.h` is that side for C and C++. The rest of this folder does the same for Rust, step for
//! step, and both are specified in docs/regions-protocol.md.

mod counters;
mod cpu;
pub mod protocol;
mod table;
mod thread;

#[cfg(feature = "cli")]
pub use cpu::ticks;
pub use thread::{Call, begin, end};

/// The header for C and C++.
#[cfg(feature = "cli")]
pub const HEADER: &str = include_str!("pmuctl.h");
