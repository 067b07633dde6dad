//! Where the counts go, and the `%` fields in a file's name.

use std::ffi::OsString;
use std::fs::File;
use std::io::Write;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};

use crate::cli::output::launcher;
use crate::cli::output::{Format, Stream};
use crate::sys::machine;
use crate::sys::process::{self, Access};

pub enum Destination {
    Stderr,
    File { path: PathBuf, append: bool },
    Descriptor(i32),
    Nowhere,
}

impl Destination {
    pub fn open(&self, format: &Format, stderr: &Stream) -> Result<Stream> {
        Ok(match self {
            Self::Stderr => stderr.clone(),
            Self::Nowhere => Stream::Nowhere,
            Self::Descriptor(fd) => process::duplicate(*fd, Access::Write)
                .map_err(|why| anyhow!("--log-fd {fd} is {why}"))?
                .into(),
            Self::File { path, append } => {
                let path = expand(path)?;
                let create = || {
                    let mut file = File::options()
                        .write(true)
                        .create(true)
                        .append(*append)
                        .truncate(!append)
                        .open(&path)?;
                    if *format != Format::Json {
                        file.write_all(format!("# started on {}\n\n", machine::date()).as_bytes())?;
                    }
                    std::io::Result::Ok(file)
                };
                create()
                    .with_context(|| format!("cannot write {}", path.display()))?
                    .into()
            }
        })
    }
}

/// Fills in `%r`, `%h`, `%p` and `%%`. Any other `%` stays.
pub fn expand(pattern: &Path) -> Result<PathBuf> {
    let (mut rest, mut path) = (pattern.as_os_str().as_encoded_bytes(), Vec::new());
    while let [first, after @ ..] = rest {
        let field = match rest {
            [b'%', b'r', ..] => Some(
                launcher::rank()
                    .context(
                        "%r needs a rank, and none is set; run under mpirun or srun, or use %p",
                    )?
                    .rank
                    .to_string(),
            ),
            [b'%', b'h', ..] => Some(machine::uname().0.replace('/', "_")),
            [b'%', b'p', ..] => Some(std::process::id().to_string()),
            [b'%', b'%', ..] => Some("%".to_owned()),
            _ => None,
        };
        path.extend(
            field
                .as_ref()
                .map_or(std::slice::from_ref(first), |field| field.as_bytes()),
        );
        rest = &after[usize::from(field.is_some())..];
    }
    Ok(OsString::from_vec(path).into())
}
