//! Event tables: a tree of JSON in Linux's pmu-events layout, compiled to an [`Image`].
//!
//! The build script mounts this module to compile the built-in tables, and `--tables` runs the
//! same code on a user's tree, so both are read through one view.

mod compile;
mod cpu_id;
pub mod facts;
pub mod generic;
pub mod image;
mod mapfile;
mod record;
mod tree;

pub use cpu_id::{Arch, CpuId};
pub use image::{Event, Image, Kind, Metric, Table};
pub use mapfile::Mapping;
pub use record::scale_unit;
pub use tree::{Error, Strictness, Tree};

#[cfg(test)]
mod tests;
