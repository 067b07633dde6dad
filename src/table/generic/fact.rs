//! Facts about the machine that can be asked for like events.

use serde::{Deserialize, Serialize};

/// A formula's `#literal` that perf also offers as an event.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fact {
    CoreWide,
    HasPmem,
    NumCores,
    NumCpus,
    NumCpusOnline,
    NumDies,
    NumPackages,
    Slots,
    SmtOn,
    SystemTscFreq,
    TargetCpu,
}

impl Fact {
    pub const ALL: [Self; 11] = [
        Self::CoreWide,
        Self::HasPmem,
        Self::NumCores,
        Self::NumCpus,
        Self::NumCpusOnline,
        Self::NumDies,
        Self::NumPackages,
        Self::Slots,
        Self::SmtOn,
        Self::SystemTscFreq,
        Self::TargetCpu,
    ];

    /// Ignores letter case.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL
            .into_iter()
            .find(|fact| fact.name().eq_ignore_ascii_case(name))
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::CoreWide => "core_wide",
            Self::HasPmem => "has_pmem",
            Self::NumCores => "num_cores",
            Self::NumCpus => "num_cpus",
            Self::NumCpusOnline => "num_cpus_online",
            Self::NumDies => "num_dies",
            Self::NumPackages => "num_packages",
            Self::Slots => "slots",
            Self::SmtOn => "smt_on",
            Self::SystemTscFreq => "system_tsc_freq",
            Self::TargetCpu => "target_cpu",
        }
    }

    pub(super) fn description(self) -> &'static str {
        match self {
            Self::CoreWide => {
                "1 if each core has one thread, or all of its threads are counted together."
            }
            Self::HasPmem => "1 if the firmware lists persistent memory.",
            Self::NumCores => "How many of the machine's cores have a CPU online.",
            Self::NumCpus => "How many CPUs the machine has, online or not.",
            Self::NumCpusOnline => "How many of the machine's CPUs are online.",
            Self::NumDies => "How many of the machine's dies have a CPU online.",
            Self::NumPackages => "How many of the machine's sockets have a CPU online.",
            Self::Slots => "The width of the pipeline, as an Arm PMU states it.",
            Self::SmtOn => "1 if cores run more than one thread.",
            Self::SystemTscFreq => "The rate of an x86 CPU's time-stamp counter, in hertz.",
            Self::TargetCpu => "1 if whole CPUs are counted, and 0 if tasks are.",
        }
    }
}
