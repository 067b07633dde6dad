//! The exit statuses with which perf reports failures of its own.

use std::io;

use clap::error::ErrorKind;

use super::stat_line::Refused;
use crate::cli::Usage;
use crate::cli::wording::NoSupportedEvents;
use crate::events;
use crate::host::cgroup::CgroupError;
use crate::measure::counters::OpenError;
use crate::measure::{PrepareError, TargetError};
use crate::process::ExecError;

const FAILED: u8 = 1;
const UNKNOWN_METRIC: u8 = 2;
/// The options parse, but do not go together or name no target. It is the number of EINVAL.
const INVALID: u8 = 22;
/// An option, or the event or cgroup that it names, is wrong.
const WRONG_OPTION: u8 = 129;

/// The status for a command line that does not parse.
pub fn of_mistake(error: &clap::Error) -> u8 {
    match error.kind() {
        ErrorKind::ArgumentConflict => INVALID,
        _ => WRONG_OPTION,
    }
}

/// The status for a failure of `stat`. It is `None` for those that perf passes over in silence, such
/// as a full disk.
pub fn of_failure(error: &anyhow::Error) -> Option<u8> {
    if let Some(error) = error.downcast_ref() {
        return Some(of_lookup(error));
    }
    if let Some(error) = error.downcast_ref() {
        return Some(of_preparation(error));
    }
    if error.is::<Refused>() || error.is::<CgroupError>() {
        Some(WRONG_OPTION)
    } else if error.is::<Usage>() {
        Some(INVALID)
    } else if error.is::<ExecError>()
        || error.is::<OpenError>()
        || error.is::<NoSupportedEvents>()
        || is_bad_path(error)
    {
        Some(FAILED)
    } else {
        None
    }
}

fn of_lookup(error: &events::Error) -> u8 {
    use events::Error::*;
    match error {
        UnknownMetric { .. }
        | GroupNotBuiltIn { .. }
        | GroupUnavailable { .. }
        | NoTopdown { .. }
        | MetricOfOfflineCore { .. } => UNKNOWN_METRIC,
        _ => WRONG_OPTION,
    }
}

fn of_preparation(error: &PrepareError) -> u8 {
    match error {
        PrepareError::Target(TargetError::NoCgroup(_)) => WRONG_OPTION,
        PrepareError::Target(TargetError::NoProcess(_) | TargetError::NoThread(_)) => INVALID,
        _ => FAILED,
    }
}

/// Whether a file could not be opened at all.
fn is_bad_path(error: &anyhow::Error) -> bool {
    use io::ErrorKind::*;
    error.downcast_ref::<io::Error>().is_some_and(|error| {
        matches!(
            error.kind(),
            NotFound | PermissionDenied | IsADirectory | NotADirectory | ReadOnlyFilesystem
        )
    })
}
