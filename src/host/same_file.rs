//! Tells whether two paths are names of one file.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

/// Links of either kind lead to the same file. A path that leads nowhere is the same as none.
pub fn is_same_file(one: &Path, other: &Path) -> bool {
    match (one.metadata(), other.metadata()) {
        (Ok(one), Ok(other)) => (one.dev(), one.ino()) == (other.dev(), other.ino()),
        _ => false,
    }
}
