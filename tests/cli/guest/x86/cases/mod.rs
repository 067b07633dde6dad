//! The cases, by topic. Each function gives those that apply to a model, which may be none.
//!
//! `x86-probe u200` retires 200 million instructions in user mode, in 400 ms or 100 ticks. Ticks
//! and start-up add about 1% in the kernel, so only counts of user mode are held to less than that.

pub mod access;
pub mod anchors;
pub mod as_perf;
pub mod cgroups;
pub mod events;
pub mod hybrid;
pub mod limits;
pub mod plans;
pub mod rivals;
pub mod shortage;
pub mod stopped;
pub mod tasks;
pub mod topdown;
pub mod uncore;
