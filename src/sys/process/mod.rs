//! This process's own limits, settings and descriptors.

#[cfg(feature = "cli")]
mod descriptors;
#[cfg(feature = "cli")]
pub mod lineage;
#[cfg(feature = "cli")]
pub(super) mod settings;

use rustix::process::{Resource, getrlimit};

#[cfg(feature = "cli")]
pub use descriptors::{Access, duplicate, open_fifo};
#[cfg(feature = "cli")]
pub use settings::{adopt_orphans, raise_file_limit};

/// How many files this process may have open.
pub fn file_limit() -> u64 {
    getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX)
}
