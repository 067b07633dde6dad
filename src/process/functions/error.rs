//! Why functions cannot be counted.

use std::io::{self, ErrorKind};
use std::path::PathBuf;

use crate::host::tracing::Refusal;
use crate::measure::functions::FunctionFinding;
use crate::text::Printable;

/// Some function, or any, cannot be counted.
#[derive(Debug, thiserror::Error)]
pub enum FunctionError {
    #[error("no permission to put probes in a program")]
    Forbidden,
    #[error("this kernel cannot put probes in a program")]
    Unsupported,
    #[error("cannot put probes in a program: {0}")]
    Other(io::Error),
    #[error("cannot trace the command: {0}")]
    Untraceable(Refusal),
    #[error("cannot read {}: {error}", Printable(&path.to_string_lossy()))]
    Unreadable { path: PathBuf, error: io::Error },
    #[error("{} is not a 64-bit program or library for this machine", Printable(&.0.to_string_lossy()))]
    NotBinary(PathBuf),
    /// Each finding is of a function that is absent, or that has no probes at all.
    #[error("some functions cannot be counted")]
    Functions(Vec<FunctionFinding>),
}

impl FunctionError {
    /// What it means that tracefs, or one of its tracepoints, could not be opened.
    pub(super) fn of(error: io::Error) -> Self {
        match error.kind() {
            ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem => Self::Forbidden,
            ErrorKind::NotFound => Self::Unsupported,
            _ => Self::Other(error),
        }
    }
}
