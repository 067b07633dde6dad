//! Count hardware and software events on Linux, by the names that CPU vendors give them.
//!
//! pmuctl knows the events and metrics of many CPUs, plans how they are to share the counters, and
//! says of every result what it is worth: an estimate comes with its error bar, and an unknown is
//! never 0.
//!
//! ```
//! use pmuctl::{Events, Machine, Target, Value};
//!
//! let events = Events::new().with_events("page-faults,instructions");
//! let plan = Machine::local()?.plan(&events, &Target::calling_thread())?;
//! let (buffer, counts) = plan.count(|| vec![1u8; 64 << 20])?;
//!
//! for count in counts.events() {
//!     match count.value() {
//!         Value::Counted(exact) => println!("{}: {exact}", count.name()),
//!         Value::Estimated { count: about, .. } => println!("{}: about {about}", count.name()),
//!         other => println!("{}: {other:?}", count.name()),
//!     }
//! }
//! # assert!(buffer.len() > 0 && counts.event("page-faults").unwrap().value().exact() > Some(0));
//! # Ok::<(), pmuctl::Error>(())
//! ```
//!
//! There are three steps:
//!
//! 1. A [`Machine`] knows a CPU's events.
//! 2. [`Machine::plan`] tries some [`Events`] for a [`Target`], and gives a [`Plan`].
//! 3. [`Plan::count`] counts while a closure runs, or [`Plan::start`] until you stop it. Either
//!    gives [`Counts`].
//!
//! A [`Region`] is another way to count: it names a part of a program for `pmuctl stat --regions`.
//!
//! The library changes nothing about the process: it handles no signals, raises no limits, prints
//! nothing and never exits. It may be used from several threads at once. With
//! `default-features = false`, none of the command's code or dependencies is built.

#![warn(missing_docs)]
// Much of what the library computes is shown only by the command.
#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports))]

mod api;
mod built_in;
#[cfg(feature = "cli")]
mod cli;
mod events;
mod grammar;
mod host;
mod measure;
mod plan;
#[cfg(feature = "cli")]
mod process;
mod results;
mod sys;
mod table;
#[cfg(test)]
mod testing;
mod text;
mod time;

#[cfg(feature = "criterion")]
pub use api::EventMeasurement;
pub use api::{
    Count, Counting, Counts, End, Error, ErrorKind, EventInfo, Events, Machine, Metric, MetricInfo,
    Plan, Region, Row, Step, Target, Value, Warning,
};

/// The manual's examples run as tests.
#[cfg(doctest)]
#[doc = include_str!("../docs/library.md")]
struct Manual;

/// Runs the `pmuctl` command. This is no part of the library's API: it takes over the process.
#[cfg(feature = "cli")]
#[doc(hidden)]
pub fn command_line() -> std::process::ExitCode {
    cli::run()
}
