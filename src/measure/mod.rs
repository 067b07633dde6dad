//! Prepares a request for a target, and counts it.
//!
//! [`Program::prepare`] tries the events, plans their groups and lays out the results. A [`Run`]
//! then opens one pass of that program, and its caller drives the read loop. What either finds that
//! a user should know is a [`Finding`].

#[cfg(feature = "cli")]
mod availability;
pub mod checkup;
pub mod counters;
mod detached;
mod findings;
#[cfg(feature = "cli")]
pub mod functions;
mod layout;
mod lookout;
mod outcome;
mod processes;
mod program;
mod reference;
#[cfg(feature = "cli")]
mod regions;
mod run;
mod target;
mod tasks;
mod timetable;

pub use crate::results::End;
#[cfg(feature = "cli")]
pub use availability::Availability;
pub use findings::{Concern, Finding, NoValue, TaskFinding};
pub use layout::encoding;
pub use outcome::{CommandUsage, Outcome};
pub use program::{Basis, NothingToCount, PrepareError, Program, Settings};
#[cfg(feature = "cli")]
pub use regions::{Marker, Recording, RegionFinding};
pub use run::{HeldCommand, Run, Step};
pub use target::{RowsBy, TargetError, extent};
pub use tasks::{Arrival, SharedTaskTable, TaskError};
pub use timetable::{Start, Timing};
