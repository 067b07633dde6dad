//! A file that appears whole or not at all.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use tempfile::TempPath;

/// The path to rename onto, past any link; `None` for a device, a pipe or an open descriptor,
/// which a rename would destroy.
pub fn replaceable(path: &Path) -> io::Result<Option<PathBuf>> {
    if ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc/self/fd"]
        .iter()
        .any(|name| path.starts_with(name))
    {
        return Ok(None);
    }
    match fs::metadata(path) {
        Ok(metadata) if metadata.is_file() => fs::canonicalize(path).map(Some),
        Ok(_) => Ok(None),
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
        Err(error) if path.as_os_str().as_encoded_bytes().ends_with(b"/") => Err(error),
        Err(_) => std::path::absolute(path).map(Some),
    }
}

pub(super) struct WholeFile {
    file: File,
    /// The scratch file, which is deleted when dropped, and the name that it is to take.
    pending: Option<(TempPath, PathBuf)>,
}

impl WholeFile {
    pub fn create(path: &Path) -> io::Result<Self> {
        let Some(path) = replaceable(path)? else {
            return Ok(Self {
                file: File::options().append(true).open(path)?,
                pending: None,
            });
        };
        let mode = fs::metadata(&path).map_or(0o666, |old| old.permissions().mode() & 0o777);
        let open = |scratch: &Path| {
            File::options()
                .write(true)
                .create_new(true)
                .mode(mode)
                .open(scratch)
        };
        let folder = path.parent().unwrap_or(&path);
        let (file, scratch) = tempfile::Builder::new()
            .prefix(".pmuctl-")
            .suffix(".tmp")
            .make_in(folder, open)?
            .into_parts();
        Ok(Self {
            file,
            pending: Some((scratch, path)),
        })
    }

    pub fn commit(self) -> io::Result<()> {
        let Some((scratch, path)) = self.pending else {
            return Ok(());
        };
        // A network file system may report a full disk only now.
        self.file.sync_data()?;
        Ok(scratch.persist(path)?)
    }
}

impl Write for WholeFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
