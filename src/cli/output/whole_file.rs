//! Files that appear whole or not at all.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use tempfile::TempPath;

/// The permissions of a new file, before the umask is applied.
pub const DEFAULT_MODE: u32 = 0o666;

/// These lead to whatever the process has open, even if that is a regular file.
const DESCRIPTORS: [&str; 4] = ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc/self/fd"];

/// A whole file is written under a hidden name and then renamed, so that no reader sees a part of
/// it. That can be done again and again without allocating.
pub struct WholeFile {
    path: PathBuf,
    /// The hidden name beside it. Whatever is left there is deleted when this is dropped.
    scratch: TempPath,
    mode: u32,
}

impl WholeFile {
    /// Fails at once if the folder cannot be written. It gives `None` for a device, a pipe or an
    /// open descriptor, which a rename would destroy.
    pub fn new(path: &Path, mode: u32) -> io::Result<Option<Self>> {
        let Some(path) = replaceable(path)? else {
            return Ok(None);
        };
        let folder = path.parent().unwrap_or(&path);
        let scratch = tempfile::Builder::new()
            .prefix(".pmuctl-")
            .suffix(".tmp")
            .make_in(folder, |scratch| create(scratch, mode))?
            .into_temp_path();
        fs::remove_file(&scratch)?;
        Ok(Some(Self {
            path,
            scratch,
            mode,
        }))
    }

    /// Opens the next version, which nobody sees until it is published.
    pub fn begin(&self) -> io::Result<File> {
        create(&self.scratch, self.mode)
    }

    pub fn publish(&self) -> io::Result<()> {
        fs::rename(&self.scratch, &self.path)
    }

    /// Writes the next version, and publishes it.
    pub fn replace_with(&self, contents: &[u8]) -> io::Result<()> {
        self.begin()?.write_all(contents)?;
        self.publish()
    }
}

fn create(path: &Path, mode: u32) -> io::Result<File> {
    File::options()
        .write(true)
        .create_new(true)
        .mode(mode)
        .open(path)
}

/// The path to rename onto, past any link, if it is a regular file or nothing yet.
fn replaceable(path: &Path) -> io::Result<Option<PathBuf>> {
    if DESCRIPTORS.iter().any(|name| path.starts_with(name)) {
        return Ok(None);
    }
    let names_a_folder = path.as_os_str().as_encoded_bytes().ends_with(b"/");
    match fs::metadata(path) {
        Ok(metadata) if metadata.is_file() => Ok(Some(fs::canonicalize(path)?)),
        Ok(_) => Ok(None),
        Err(error) if error.kind() == io::ErrorKind::NotFound && !names_a_folder => {
            Ok(Some(std::path::absolute(path)?))
        }
        Err(error) => Err(error),
    }
}
