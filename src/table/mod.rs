//! Event tables: what each CPU model can count, and the metrics built on that.
//!
//! A [`Tree`] of JSON in Linux's pmu-events layout is read into `Contents`, which can be edited
//! and merged. Contents are compiled to an [`Image`], which can only be read, through [`Table`].
//!
//! The build script mounts this module to compile the built-in tables, and the program runs the
//! same code on a user's tree, so both are read through one view.

pub mod contents;
mod cpu_id;
pub mod doubt;
mod error;
pub mod facts;
pub mod files;
pub mod generic;
pub mod image;
mod limits;
pub mod mapfile;
mod overlay;
mod pattern;
mod record;
pub mod schema;
mod tree;

pub use contents::Kind;
pub use cpu_id::{Arch, CpuId};
pub use error::{Cause, Error};
pub use image::{Image, Table, TableEvent, TableMetric};
pub use mapfile::Mapping;
pub use tree::Tree;

#[cfg(test)]
mod tests;
