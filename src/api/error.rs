//! The library's one error type.

use std::fmt::{self, Display};
use std::io;

use crate::events;
use crate::host::TracefsError;
use crate::measure::counters::OpenError;
use crate::measure::{PrepareError, TargetError};

/// Why something could not be looked up, planned or counted.
///
/// One event that cannot be counted is no error: it reads [`Value::NotSupported`](crate::Value).
#[derive(Debug)]
pub struct Error {
    kind: ErrorKind,
    cause: Box<dyn std::error::Error + Send + Sync>,
}

/// The kinds of [`Error`] that a program may want to tell apart.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A list of events or a formula is malformed, or what was asked for makes no sense.
    InvalidInput,
    /// This machine has no event, metric or PMU of that name, or no CPU model has it.
    UnknownName,
    /// A tree of event tables could not be read.
    Tables,
    /// The process, thread or CPU does not exist, or has gone.
    NoTarget,
    /// This user may count none of the events on that target. `pmuctl doctor` says why.
    PermissionDenied,
    /// The system lacks something else, such as file descriptors or a mounted tracefs.
    System,
}

impl Error {
    pub(super) fn new(
        kind: ErrorKind,
        cause: impl Into<Box<dyn std::error::Error + Send + Sync>>,
    ) -> Self {
        Self {
            kind,
            cause: cause.into(),
        }
    }

    /// What kind of error it is.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    // These are not `From` impls, which would put the private types into the public API.

    pub(super) fn of_lookup(error: events::Error) -> Self {
        let kind = match &error {
            error if error.is_unknown_name() => ErrorKind::UnknownName,
            events::Error::Table(_) => ErrorKind::Tables,
            events::Error::Tracefs(TracefsError::Denied(_)) => ErrorKind::PermissionDenied,
            events::Error::Tracefs(TracefsError::NotMounted) => ErrorKind::System,
            _ => ErrorKind::InvalidInput,
        };
        Self::new(kind, error)
    }

    pub(super) fn of_open(error: OpenError) -> Self {
        let kind = match error {
            OpenError::Forbidden { .. } => ErrorKind::PermissionDenied,
            OpenError::Gone => ErrorKind::NoTarget,
            _ => ErrorKind::System,
        };
        Self::new(kind, error)
    }

    pub(super) fn of_prepare(error: PrepareError) -> Self {
        let error = match error {
            PrepareError::Open(error) => return Self::of_open(error),
            PrepareError::Target(error) => error,
        };
        let kind = match error {
            TargetError::NoProcess(_)
            | TargetError::NoThread(_)
            | TargetError::Offline { .. }
            | TargetError::NoCgroup(_) => ErrorKind::NoTarget,
            TargetError::NoCpusChosen => ErrorKind::InvalidInput,
            TargetError::CannotWatch { .. }
            | TargetError::NoCpusListed
            | TargetError::ForeignProcfs
            | TargetError::CgroupUnreadable { .. } => ErrorKind::System,
        };
        Self::new(kind, error)
    }

    pub(super) fn of_system(error: io::Error) -> Self {
        Self::new(ErrorKind::System, error)
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.cause.fmt(f)
    }
}

impl std::error::Error for Error {}
