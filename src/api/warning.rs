//! The findings that a program can act on.

use std::fmt::{self, Display};

use crate::events::Unsupported;
use crate::measure::counters::Trouble;
use crate::measure::{Concern, Finding};

/// Something that makes counts worth less than they seem, beyond what their [`Value`](crate::Value)s show.
///
/// An event is named as [`Count::name`](crate::Count::name) has it.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Warning {
    /// This machine cannot count the event, or not for this target.
    #[non_exhaustive]
    NotSupported {
        /// Its name.
        event: String,
    },
    /// This user may not count the event.
    #[non_exhaustive]
    Forbidden {
        /// Its name.
        event: String,
    },
    /// The event is in a group that is too large ever to be on the counters.
    #[non_exhaustive]
    GroupTooLarge {
        /// Its name.
        event: String,
    },
    /// Only some of a hybrid CPU's kinds of core have the event.
    #[non_exhaustive]
    OnSomeCores {
        /// Its name.
        event: String,
    },
    /// The event also counts what others than the target do, as an uncore event does.
    #[non_exhaustive]
    WiderThanTarget {
        /// Its name.
        event: String,
    },
    /// The event may not count what its name says, as when its vendor lists it as miscounting.
    #[non_exhaustive]
    Doubtful {
        /// Its name.
        event: String,
    },
    /// The event had too few turns, or too uneven ones, for a good estimate.
    #[non_exhaustive]
    RoughEstimate {
        /// Its name.
        event: String,
    },
    /// This user may not count in the kernel, so only user mode is counted.
    UserModeOnly,
    /// The kernel counts hardware events only with virtual machines left out.
    GuestsExcluded,
    /// The NMI watchdog, a hypervisor or another program holds counters that the plan could have used.
    CountersHeld,
    /// Something took counters away while they were counting.
    CountersTaken,
    /// A CPU went offline, which stops its counters for good.
    #[non_exhaustive]
    CpuOffline {
        /// Its number.
        cpu: u32,
    },
    /// A CPU came online after the plan for every CPU had been made, and is not counted.
    #[non_exhaustive]
    CpuOnline {
        /// Its number.
        cpu: u32,
    },
    /// The kernel took the counters off one of the target's tasks, as it does when that runs a
    /// program that is setuid, setgid or unreadable, or that has file capabilities.
    Detached,
    /// One of the target's tasks ended before the others, and counts 0 from then on.
    TaskEnded,
    /// Some counters could not be read.
    Unreadable,
}

impl Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotSupported { event } => write!(f, "{event} cannot be counted here"),
            Self::Forbidden { event } => write!(f, "this user may not count {event}"),
            Self::GroupTooLarge { event } => write!(f, "{event} is in a group that is too large"),
            Self::OnSomeCores { event } => write!(f, "only some kinds of core have {event}"),
            Self::WiderThanTarget { event } => write!(f, "{event} counts more than the target"),
            Self::Doubtful { event } => write!(f, "{event} may not count what its name says"),
            Self::RoughEstimate { event } => write!(f, "{event} is only a rough estimate"),
            Self::UserModeOnly => f.write_str("only user mode is counted"),
            Self::GuestsExcluded => f.write_str("virtual machines are not counted"),
            Self::CountersHeld => f.write_str("something else holds some of the counters"),
            Self::CountersTaken => f.write_str("something took counters away while they counted"),
            Self::CpuOffline { cpu } => write!(f, "CPU {cpu} went offline"),
            Self::CpuOnline { cpu } => write!(f, "CPU {cpu} came online, and is not counted"),
            Self::Detached => f.write_str("the kernel detached the counters from a task"),
            Self::TaskEnded => f.write_str("a task of the target ended, and counts 0 from then on"),
            Self::Unreadable => f.write_str("some counters could not be read"),
        }
    }
}

impl Warning {
    pub(super) fn of_trouble(trouble: Trouble) -> Self {
        match trouble {
            Trouble::Offline { cpu } => Self::CpuOffline { cpu },
            Trouble::Online { cpu } => Self::CpuOnline { cpu },
            // Only the first can happen to the library, which has neither cgroups nor commands.
            Trouble::Detached { .. }
            | Trouble::CgroupRemoved { .. }
            | Trouble::CgroupRemade { .. }
            | Trouble::OrderForOneEvent { .. }
            | Trouble::TargetEnded => Self::Detached,
            Trouble::OneTargetEnded => Self::TaskEnded,
            Trouble::Evicted | Trouble::Split => Self::CountersTaken,
            Trouble::Unreadable(_) => Self::Unreadable,
        }
    }

    /// The warnings that the findings amount to, each once.
    pub(super) fn all_of(findings: &[Finding]) -> Vec<Self> {
        let mut warnings = Vec::new();
        for warning in findings.iter().flat_map(Self::of) {
            if !warnings.contains(&warning) {
                warnings.push(warning);
            }
        }
        warnings
    }

    fn of(finding: &Finding) -> Vec<Self> {
        let each = |events: &[String], warning: fn(String) -> Self| {
            events.iter().cloned().map(warning).collect()
        };
        match finding {
            Finding::Unsupported {
                events,
                why: Unsupported::Forbidden(_) | Unsupported::KernelOnly,
            } => each(events, |event| Self::Forbidden { event }),
            Finding::Unsupported { events, .. } => {
                each(events, |event| Self::NotSupported { event })
            }
            Finding::Oversized { events, .. } => {
                each(events, |event| Self::GroupTooLarge { event })
            }
            Finding::OnSomeCores { event, .. } => vec![Self::OnSomeCores {
                event: event.clone(),
            }],
            Finding::Caveat { event, .. } => vec![Self::Doubtful {
                event: event.clone(),
            }],
            Finding::Shortage(_) => vec![Self::CountersHeld],
            Finding::UserModeOnly => vec![Self::UserModeOnly],
            Finding::GuestsExcluded => vec![Self::GuestsExcluded],
            Finding::Trouble(trouble) => vec![Self::of_trouble(*trouble)],
            Finding::About { events, concern } => match concern {
                Concern::NotPerTask | Concern::WiderThanCpus | Concern::WholeCore => {
                    each(events, |event| Self::WiderThanTarget { event })
                }
                Concern::TooShort | Concern::UnevenTurns | Concern::PartsNeverRan => {
                    each(events, |event| Self::RoughEstimate { event })
                }
                Concern::TakenAway | Concern::SiblingsRegisters => vec![Self::CountersTaken],
                Concern::Misplaced
                | Concern::AlwaysZero
                | Concern::IgnoresPauses
                | Concern::CoarseInIntervals
                | Concern::IgnoresLevels
                | Concern::UnconfirmedZero => each(events, |event| Self::Doubtful { event }),
            },
            #[cfg(feature = "cli")]
            Finding::Region(_) | Finding::Function(_) => Vec::new(),
            // The values show these, or they arise only when a command is run.
            Finding::Deprecated { .. }
            | Finding::ShortIntervals { .. }
            | Finding::NeverRanOn { .. }
            | Finding::MetricWithoutValue { .. }
            | Finding::EstimatedMetrics { .. }
            | Finding::AssumedLatencies { .. }
            | Finding::DetachedDescendant
            | Finding::Task(_)
            | Finding::PassesDisagree { .. } => Vec::new(),
        }
    }
}
