//! The findings that a program can act on.

use crate::events::Unsupported;
use crate::measure::counters::Trouble;
use crate::measure::{Concern, Finding};

/// Something that makes counts worth less than they seem, beyond what their [`Value`](crate::Value)s show.
///
/// Each `String` is the name of an event, as [`Count::name`](crate::Count::name) has it.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Warning {
    /// This machine cannot count the event, or not for this target.
    NotSupported(String),
    /// This user may not count the event.
    Forbidden(String),
    /// The event is in a group that is too large ever to be on the counters.
    GroupTooLarge(String),
    /// Only some of a hybrid CPU's kinds of core have the event.
    OnSomeCores(String),
    /// The event also counts what others than the target do, as an uncore event does.
    WiderThanTarget(String),
    /// The event may not count what its name says, as when its vendor lists it as miscounting.
    Doubtful(String),
    /// The event had too few turns, or too uneven ones, for a good estimate.
    RoughEstimate(String),
    /// This user may not count in the kernel, so only user mode is counted.
    UserModeOnly,
    /// The kernel counts hardware events only with virtual machines left out.
    GuestsExcluded,
    /// The NMI watchdog, a hypervisor or another program holds counters that the plan could have used.
    CountersHeld,
    /// Something took counters away while they were counting.
    CountersTaken,
    /// The CPU of this number went offline, which stops its counters for good.
    CpuOffline(u32),
    /// Some counters could not be read.
    Unreadable,
}

impl Warning {
    pub(super) fn of_trouble(trouble: Trouble) -> Self {
        match trouble {
            Trouble::Offline { cpu } => Self::CpuOffline(cpu),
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
            } => each(events, Self::Forbidden),
            Finding::Unsupported { events, .. } => each(events, Self::NotSupported),
            Finding::Oversized { events, .. } => each(events, Self::GroupTooLarge),
            Finding::OnSomeCores { event, .. } => vec![Self::OnSomeCores(event.clone())],
            Finding::Caveat { event, .. } => vec![Self::Doubtful(event.clone())],
            Finding::Shortage(_) => vec![Self::CountersHeld],
            Finding::UserModeOnly => vec![Self::UserModeOnly],
            Finding::GuestsExcluded => vec![Self::GuestsExcluded],
            Finding::Trouble(trouble) => vec![Self::of_trouble(*trouble)],
            Finding::About { events, concern } => match concern {
                Concern::NotPerTask | Concern::WiderThanCpus | Concern::WholeCore => {
                    each(events, Self::WiderThanTarget)
                }
                Concern::TooShort | Concern::UnevenTurns | Concern::PartsNeverRan => {
                    each(events, Self::RoughEstimate)
                }
                Concern::TakenAway | Concern::SiblingsRegisters => vec![Self::CountersTaken],
                Concern::Misplaced
                | Concern::AlwaysZero
                | Concern::IgnoresPauses
                | Concern::CoarseInIntervals
                | Concern::IgnoresLevels
                | Concern::UnconfirmedZero => each(events, Self::Doubtful),
            },
            // The values show these, or they arise only when a command is run.
            Finding::Deprecated { .. }
            | Finding::ShortIntervals { .. }
            | Finding::NeverRanOn { .. }
            | Finding::MetricWithoutValue { .. }
            | Finding::EstimatedMetrics { .. }
            | Finding::SetuidCommand
            | Finding::DetachedDescendant
            | Finding::PassesDisagree { .. } => Vec::new(),
        }
    }
}
