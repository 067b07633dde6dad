//! Files that appear whole or not at all.

use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use tempfile::TempPath;

/// These lead to whatever the process has open, even if that is a regular file.
const DESCRIPTORS: [&str; 4] = ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc/self/fd"];

/// How often a version is written before we yield to a command that keeps deleting it.
const MOST_ATTEMPTS: usize = 5;

/// A whole file is written under a hidden name and then renamed, so that no reader sees a part of
/// it. That can be done again and again without allocating.
pub struct WholeFile {
    path: PathBuf,
    /// The hidden name beside it. Whatever is left there is deleted when this is dropped.
    scratch: TempPath,
    /// The file as it was last seen. Each version takes its mode and its owner.
    old: Option<Metadata>,
}

impl WholeFile {
    /// Fails at once if the file or its folder cannot be written. It gives `None` for a device, a
    /// pipe or an open descriptor, which a rename would destroy.
    pub fn new(path: &Path) -> io::Result<Option<Self>> {
        let Some(path) = replaceable(path)? else {
            return Ok(None);
        };
        // A rename would go through even if the file were write-protected.
        let old = match File::options().write(true).open(&path) {
            Ok(file) => Some(file.metadata()?),
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            Err(error) => return Err(error),
        };
        let scratch = tempfile::Builder::new()
            .prefix(".pmuctl-")
            .suffix(".tmp")
            .make_in(folder_of(&path), |scratch| create_like(scratch, None))
            .map_err(|error| match old {
                Some(_) => io::Error::other(format!(
                    "it is replaced by a new file, which cannot be made in its folder: {error}"
                )),
                None => error,
            })?
            .into_temp_path();
        fs::remove_file(&scratch)?;
        Ok(Some(Self { path, scratch, old }))
    }

    /// Makes a file without a name on the same disk, in which a long version can be put together.
    /// The command cannot delete it, and nothing is left of it however pmuctl ends.
    pub fn draft(&self) -> io::Result<File> {
        tempfile::tempfile_in(folder_of(&self.path))
    }

    /// Publishes the version that `write` writes. It may be called on to write it more than once.
    pub fn replace(&mut self, write: impl Fn(&mut File) -> io::Result<()>) -> io::Result<()> {
        if let Ok(old) = fs::metadata(&self.path) {
            self.old = Some(old);
        }
        for _ in 1..MOST_ATTEMPTS {
            match self.replace_once(&write) {
                // The command has deleted the hidden file, or the whole folder.
                Err(error) if error.kind() == ErrorKind::NotFound => {
                    fs::create_dir_all(folder_of(&self.path))?;
                }
                result => return result,
            }
        }
        self.replace_once(&write)
    }

    fn replace_once(&self, write: impl Fn(&mut File) -> io::Result<()>) -> io::Result<()> {
        write(&mut create_like(&self.scratch, self.old.as_ref())?)?;
        let Err(error) = fs::rename(&self.scratch, &self.path) else {
            return Ok(());
        };
        match error.kind() {
            // A mount point can be written but not replaced, as can another's file in /tmp.
            ErrorKind::ResourceBusy | ErrorKind::PermissionDenied => {
                fs::remove_file(&self.scratch)?;
                write(
                    &mut File::options()
                        .write(true)
                        .truncate(true)
                        .open(&self.path)?,
                )
            }
            _ => Err(error),
        }
    }
}

fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

/// Creates a file that is to take the place of `old`.
fn create_like(path: &Path, old: Option<&Metadata>) -> io::Result<File> {
    // A saved run holds the command's arguments, so a private file is private from the start.
    let mode = old.map_or(0o666, |old| old.mode() & 0o777);
    let file = File::options()
        .write(true)
        .create_new(true)
        .mode(mode)
        .open(path)?;
    if let Some(old) = old {
        // Only root may give a file away, and some file systems have neither owners nor modes.
        let _ = fchown(&file, None, Some(old.gid()));
        let _ = file.set_permissions(Permissions::from_mode(mode));
        let _ = fchown(&file, Some(old.uid()), None);
    }
    Ok(file)
}

/// The path to rename onto, past every link, if it is a regular file or nothing yet.
pub fn replaceable(path: &Path) -> io::Result<Option<PathBuf>> {
    if DESCRIPTORS.iter().any(|name| path.starts_with(name)) {
        return Ok(None);
    }
    let names_a_folder = path.as_os_str().as_encoded_bytes().ends_with(b"/");
    match fs::metadata(path) {
        Ok(metadata) if metadata.is_file() => Ok(Some(fs::canonicalize(path)?)),
        Ok(_) => Ok(None),
        Err(error) if error.kind() == ErrorKind::NotFound && !names_a_folder => {
            let path = std::path::absolute(path)?;
            let folder = fs::canonicalize(folder_of(&path))?;
            // A loop of links gives another error than this one, so the chain has an end.
            match (fs::read_link(&path), path.file_name()) {
                (Ok(target), _) => replaceable(&folder.join(target)),
                (Err(_), Some(name)) => Ok(Some(folder.join(name))),
                (Err(_), None) => Err(error),
            }
        }
        Err(error) => Err(error),
    }
}
