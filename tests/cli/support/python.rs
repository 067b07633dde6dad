//! Programs from PyPI that run perf.

use std::path::{Path, PathBuf};
use std::process::Command;

use super::Run;

/// Debian's own, which needs nothing outside /usr and so can be taken into a guest.
pub const PYTHON: &str = "/usr/bin/python3";

/// A folder with these packages and all that they require, which are installed on first use.
pub fn installed(packages: &[&str]) -> PathBuf {
    let scratch = Path::new(env!("CARGO_TARGET_TMPDIR"));
    let folder = scratch.join(packages[0].replace("==", "-"));
    if !folder.is_dir() {
        // Renamed into place, so that an interrupted install is not taken for a whole one.
        let partial = tempfile::tempdir_in(scratch).unwrap();
        Command::new(PYTHON)
            .args(["-m", "pip", "install", "--quiet", "--target"])
            .arg(partial.path())
            .args(packages)
            .succeed();
        std::fs::rename(partial.path(), &folder).unwrap();
    }
    folder
}
