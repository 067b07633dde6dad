//! Refuses two outputs that would go to one file, where one would replace the other.

use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::Options;
use super::destination::{Destination, expand};
use crate::cli::Environment;
use crate::cli::output::{Stream, replaceable};
use crate::sys::process::{self, Access};

/// An identity is the same for all the names of one file.
#[derive(PartialEq)]
enum Identity {
    Existing { device: u64, inode: u64 },
    ToBeMade(PathBuf),
}

impl Identity {
    fn of(file: &Metadata) -> Self {
        Self::Existing {
            device: file.dev(),
            inode: file.ino(),
        }
    }

    /// A pipe or a device has none, since it can be shared. A path that leads nowhere has none
    /// either, and is refused when it is opened.
    fn at(path: &Path) -> Option<Self> {
        match fs::metadata(path) {
            Ok(file) => file.is_file().then(|| Self::of(&file)),
            Err(_) => replaceable(path).ok()?.map(Self::ToBeMade),
        }
    }
}

pub fn refuse(options: &Options, environment: &Environment) -> Result<()> {
    if options.save.is_none() && options.prometheus.is_none() {
        return Ok(());
    }
    let mut taken = Vec::new();
    if let Some(printed) = printed_to(&options.destination, &environment.stderr)? {
        taken.push(printed);
    }
    for (flag, pattern) in [
        ("--save", &options.save),
        ("--prometheus", &options.prometheus),
    ] {
        let Some(pattern) = pattern else { continue };
        let path = expand(pattern)?;
        let Some(identity) = Identity::at(&path) else {
            continue;
        };
        if let Some((other, _)) = taken.iter().find(|(_, file)| *file == identity) {
            bail!(
                "{other} and {flag} both write to {}; give each a file of its own",
                path.display()
            );
        }
        if would_replace_stdout(&path, &identity, options, environment) {
            bail!(
                "the command's stdout and {flag} both write to {}; give each a file of its own",
                path.display()
            );
        }
        taken.push((flag, identity));
    }
    Ok(())
}

/// A path such as /dev/stdout is written in place, and is meant to share the command's stdout.
fn would_replace_stdout(
    path: &Path,
    identity: &Identity,
    options: &Options,
    environment: &Environment,
) -> bool {
    let stdout = environment.stdout.metadata();
    !options.command.is_empty()
        && stdout.is_some_and(|file| Identity::of(&file) == *identity)
        && matches!(replaceable(path), Ok(Some(_)))
}

/// The file that gets the printed counts, with what the user knows it as.
fn printed_to(
    destination: &Destination,
    stderr: &Stream,
) -> Result<Option<(&'static str, Identity)>> {
    let (name, stream) = match destination {
        Destination::Nowhere => return Ok(None),
        Destination::File { path, .. } => {
            return Ok(Identity::at(&expand(path)?).map(|file| ("-o", file)));
        }
        Destination::Stderr => ("stderr", stderr.clone()),
        Destination::Descriptor(fd) => match process::duplicate(*fd, Access::Write) {
            Ok(file) => ("--log-fd", file.into()),
            Err(_) => return Ok(None),
        },
    };
    Ok(stream.metadata().map(|file| (name, Identity::of(&file))))
}
