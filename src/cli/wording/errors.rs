//! The words for a count that could not start, and for what happened in running its commands.

use std::error::Error;

use super::causes::{self, Diagnosis};
use super::findings;
use crate::host::Procfs;
use crate::measure::counters::OpenError;
use crate::measure::{Finding, NothingToCount, PrepareError, Program, TargetError};
use crate::process::Incident;
use crate::results::Note;
use crate::sys::{Errno, Site, is_denial};
use crate::text::{Printable, counted};

/// The whole message for an error from `measure`; `None` for any other error.
pub(super) fn error(error: &(dyn Error + 'static)) -> Option<String> {
    match error.downcast_ref() {
        Some(PrepareError::Open(error)) => Some(open_error(error)),
        Some(PrepareError::Target(error)) => Some(target_error(error)),
        None => error.downcast_ref().map(open_error),
    }
}

fn target_error(error: &TargetError) -> String {
    match error {
        TargetError::NoCpusListed => format!("{error}; is /sys mounted?"),
        TargetError::CannotWatch { errno, .. } if *errno == Errno::NOSYS || is_denial(*errno) => {
            format!(
                "{error}; pmuctl needs Linux 5.3 or later, and in a container a seccomp profile that allows pidfd_open"
            )
        }
        TargetError::CannotWatch {
            errno: Errno::MFILE,
            ..
        } => {
            format!("{error}; raise the limit with `ulimit -n`")
        }
        TargetError::ForeignProcfs => {
            format!("{error}; mount this namespace's own, as `unshare --mount-proc` does")
        }
        TargetError::NoCgroup(cause) => super::events::cgroup_error(cause),
        _ => error.to_string(),
    }
}

fn open_error(error: &OpenError) -> String {
    match error {
        OpenError::Forbidden { denial, .. } => {
            let Diagnosis { cause, remedy } =
                causes::denial(Procfs::default().privileges(), *denial);
            format!(
                "{error}: {cause}\nTo fix it, {}. `pmuctl doctor` says more.",
                remedy.unwrap_or_default()
            )
        }
        OpenError::Refused { event, site, errno } => {
            let event = Printable(event);
            match (*errno, site) {
                (Errno::NODEV, Site::Cpu(cpu)) => {
                    format!("cannot count {event}: CPU {cpu} has gone offline")
                }
                (Errno::BADF | Errno::NOENT, Site::Cgroup(..)) => {
                    format!(
                        "cannot count {event} in that cgroup: it does not have the perf_event controller"
                    )
                }
                (Errno::NOSPC, _) => {
                    format!(
                        "cannot count {event}: the debug registers are all taken; count fewer breakpoints at once"
                    )
                }
                _ => error.to_string(),
            }
        }
        OpenError::BadFilter { .. } => {
            format!("{error}\nThe tracepoint's `format` file in tracefs lists its fields.")
        }
        OpenError::NoDescriptor { .. } => format!("{error}; raise the limit with `ulimit -n`"),
        OpenError::OutOfDescriptors { needed, .. } => {
            format!(
                "{error}\nRaise it with `ulimit -n {}`, or count fewer events, CPUs or threads.",
                needed + 64
            )
        }
        OpenError::Gone | OpenError::CgroupGone { .. } => error.to_string(),
    }
}

/// perf's message when nothing can be counted. Scripts look for how it begins, so it has no prefix.
#[derive(Debug, thiserror::Error)]
#[error("No supported events found.{0}")]
pub struct NoSupportedEvents(String);

impl NoSupportedEvents {
    pub fn new(program: &Program, nothing: &NothingToCount) -> Self {
        let mut lines = String::new();
        for reason in &nothing.reasons {
            let line = match reason {
                Finding::MetricWithoutValue { metric, why } => {
                    format!("{metric}: {}", findings::no_value(program, why))
                }
                other => findings::sentence(program, other),
            };
            lines += &format!("\n{}", Printable(&line));
        }
        Self(lines)
    }
}

/// `commands` are the series' commands as they were typed.
pub fn incident(incident: Incident, commands: &[String]) -> Note {
    Note::Warning(match incident {
        Incident::InputIsPipe => {
            return Note::Hint(
                "standard input is a pipe, so what one pass reads the next does not get".into(),
            );
        }
        Incident::PassesStopped { done, passes } => {
            format!(
                "stopped after pass {done} of {passes}, so the later passes' events are not counted"
            )
        }
        Incident::PassEndedOtherwise {
            pass,
            passes,
            status,
            first_status,
        } => format!(
            "pass {} of {passes} ended with status {status} and the first with {first_status}, so its \
             events and later ones are not counted",
            pass + 1
        ),
        Incident::PassesEndedApart { pass, passes } => format!(
            "only one of the first pass and pass {} of {passes} was cut short, so the events of the \
             latter and of later ones are not counted",
            pass + 1
        ),
        Incident::SeriesStopped { status, done, .. } => {
            let shown = match done {
                0 => "that run".to_owned(),
                _ => format!("the {} before it", counted(done as usize, "run", "runs")),
            };
            format!(
                "run {} failed with status {status}, so the series stopped; the figures are for \
                 {shown}, and --ignore-failure would go on",
                done + 1
            )
        }
        Incident::FailureIgnored { command, status } => failure(&commands[command], status),
        Incident::UnknownOrder => {
            "--control ignored an order that was not enable, disable, ping or stop; \
             with --regions, `begin NAME` and `end NAME` take the place of the first two"
                .into()
        }
    })
}

pub fn failure(command: &str, status: u8) -> String {
    format!("`{}` failed with status {status}", Printable(command))
}
