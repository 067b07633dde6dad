//! Tests that drive the real binary.
//!
//! Those that are not ignored need only software events and breakpoints in user mode. Each of the
//! others says what more it needs.

mod as_perf;
mod catalog;
mod cluster;
mod compare;
mod compat;
mod descriptions;
mod doctor;
mod functions;
mod groups;
mod guest;
mod input;
mod layers;
mod library;
mod metrics;
mod names;
mod oracle;
mod outputs;
mod partial;
mod process;
mod prometheus;
mod regions;
mod release;
mod released;
mod saved;
mod screens;
mod search;
mod stat;
mod support;
mod tables;
mod tasks;
mod topdown;
mod watch;
