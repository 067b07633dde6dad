//! Where the counts go, and the `%` fields in a file's name.

use std::ffi::OsString;
use std::io::Write;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};

use crate::cli::output::launcher;
use crate::cli::output::{Format, Stream};
use crate::process::outlet;
use crate::sys::blocking::OldContents;
use crate::sys::machine;
use crate::sys::process::{self, Access};

/// A place to which `stat` prints its counts.
pub enum Destination {
    Stderr,
    File { path: PathBuf, append: bool },
    Descriptor(i32),
    Nowhere,
}

impl Destination {
    pub fn open(&self, format: &Format, stderr: &Stream) -> Result<Stream> {
        match self {
            Self::Stderr => Ok(stderr.clone()),
            Self::Nowhere => Ok(Stream::Nowhere),
            Self::Descriptor(fd) => match process::duplicate(*fd, Access::Write) {
                Ok(file) => Ok(file.into()),
                Err(why) => Err(anyhow!("--log-fd {fd} is {why}")),
            },
            Self::File { path, append } => {
                let path = expand(path)?;
                create(&path, *append, format)
                    .with_context(|| format!("cannot write {}", path.display()))
            }
        }
    }
}

/// Opens a file and writes the format's heading.
fn create(path: &Path, append: bool, format: &Format) -> std::io::Result<Stream> {
    let old = if append {
        OldContents::Keep
    } else {
        OldContents::Discard
    };
    let mut file = Stream::from(outlet::open(path, old)?);
    if format.has_heading() {
        file.write_all(format!("# started on {}\n\n", machine::date()).as_bytes())?;
    }
    Ok(file)
}

/// Fills in `%r`, `%h`, `%p` and `%%`. Any other `%` stays.
pub fn expand(pattern: &Path) -> Result<PathBuf> {
    let mut rest = pattern.as_os_str().as_encoded_bytes();
    let mut path = Vec::new();
    while let [first, after_first @ ..] = rest {
        if let [b'%', letter, after_field @ ..] = rest
            && let Some(value) = field(*letter)?
        {
            path.extend(value.as_bytes());
            rest = after_field;
        } else {
            path.push(*first);
            rest = after_first;
        }
    }
    Ok(OsString::from_vec(path).into())
}

/// What `%` and this letter stand for, if anything.
fn field(letter: u8) -> Result<Option<String>> {
    Ok(match letter {
        b'r' => {
            let rank = launcher::rank()
                .context("%r needs a rank, and none is set; run under mpirun or srun, or use %p")?;
            Some(rank.rank.to_string())
        }
        b'h' => Some(machine::uname().0.replace('/', "_")),
        b'p' => Some(std::process::id().to_string()),
        b'%' => Some("%".to_owned()),
        _ => None,
    })
}
