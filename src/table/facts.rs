//! What pmu-events/pmus.json and models.json know about CPUs and PMUs beyond their events.
//!
//! Facts are keyed by CPU and by code, not by table and name, so they also hold for raw events
//! and for tables loaded at run time.

use std::ops::RangeInclusive;

use serde::Deserialize;

use super::CpuId;

/// Facts about one family of PMUs on some CPUs. Several records may apply to one PMU: the first to
/// give a fact wins, and their rules add up.
#[derive(Debug)]
pub struct PmuFacts {
    /// A pattern for [`CpuId::matches`].
    pub cpus: &'static str,
    /// A pattern for the CPUs among those to which the record does not apply.
    pub except_cpus: Option<&'static str>,
    /// The PMU's name without an instance number. `cpu` stands for every core PMU.
    pub pmu: &'static str,
    /// `NAME=SYSFS-FORMAT` for each field, with spaces between. It is used where sysfs has none.
    pub format: Option<&'static str>,
    /// The number of general counters, for planning a machine that cannot be probed.
    pub counters: Option<u32>,
    /// What one instance of an uncore PMU covers, such as "a socket".
    pub shared_by: Option<&'static str>,
    /// The code behind a generic event, where a rule depends on it.
    pub generic: &'static [(&'static str, u64)],
    /// A code that any general counter can count, and no dedicated one. Trials count the counters
    /// with it.
    pub plain: Option<u64>,
    /// The generic caches, such as `LLC`, whose events the kernel counts with an offcore register.
    pub offcore_caches: &'static [&'static str],
    /// Whether the threads of a core have one set of extra registers between them.
    pub siblings_share_registers: bool,
    /// Whether the PMU takes the codes that its architecture defines, even if its CPU has no table.
    pub has_architected_events: bool,
    pub rules: &'static [Rule],
    /// The CPU's core PMUs, for a machine whose sysfs shows none. Several are the kinds of core that
    /// a hybrid CPU may have; it has those that its table has events for.
    pub stand_ins: &'static [StandIn],
    /// Events that the driver names in sysfs, each with its terms, for a machine whose sysfs does
    /// not show the PMU. Those of several records add up.
    pub driver_events: &'static [(&'static str, &'static str)],
    /// The PMU opens any code, and one that the core lacks reads 0. Within these ranges, the
    /// driver lists in sysfs every code that the core does have.
    pub listed_codes: &'static [RangeInclusive<u64>],
    /// Generic events, each with a sysfs event whose presence shows that the driver has it.
    pub vouched_by: &'static [(&'static str, &'static str)],
    /// Pairs of names for one field. Either name means whichever of the two the PMU has.
    pub field_synonyms: &'static [(&'static str, &'static str)],
}

impl PmuFacts {
    /// Whether this record is about the PMUs of the CPU `id`.
    pub fn covers(&self, id: &CpuId) -> bool {
        id.matches(self.cpus) && !self.except_cpus.is_some_and(|pattern| id.matches(pattern))
    }
}

/// A core PMU that the kernel would register for a CPU.
#[derive(Debug)]
pub struct StandIn {
    pub name: &'static str,
    /// The PMU's `type`, if the kernel always gives it the same one.
    pub fixed_type: Option<u32>,
    /// If the firmware chooses the real PMU's name, how every such name starts.
    pub prefix: Option<&'static str>,
}

/// An effect that applies to each event whose `config & mask` is one of `configs`.
#[derive(Debug)]
pub struct Rule {
    pub mask: u64,
    pub configs: &'static [u64],
    pub effect: Effect<'static>,
}

/// A way in which an event differs from one that counts rightly on any one general counter.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
pub enum Effect<'a> {
    /// It takes two neighbouring counters.
    Pair,
    /// It runs only on the general counters in this bit mask.
    Counters(u64),
    /// It counts rightly only on the counters in this bit mask, though the kernel will use any.
    UnenforcedCounters(u64),
    /// It takes no general counter, and is never multiplexed.
    NoCounter,
    /// It may use this dedicated counter in place of a general one.
    Dedicated(u8),
    /// It runs only on this dedicated counter.
    DedicatedOnly(u8),
    /// It puts its `config1` in a register of this name, of which the core has this many.
    Register(&'a str, u8),
    /// It takes no counter, but opens only in a group led by this config (Intel's top-down slots).
    LedBy(u64),
    /// Its count misleads, in the way that the text says.
    Miscounts(&'a str),
}

/// A mistake in Linux's mapfile: these CPUs get the folder `wrong`, or none, in place of `right`.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
pub struct Correction<'a> {
    pub cpus: &'a str,
    pub wrong: Option<&'a str>,
    pub right: &'a str,
}

/// A name that people use for a CPU, such as a code name or a cloud's product.
#[derive(Debug)]
pub struct Nickname {
    pub name: &'static str,
    /// The CPUID string or MIDR of a CPU that goes by the name.
    pub cpu: &'static str,
}

impl Nickname {
    pub fn cpu_id(&self) -> CpuId {
        self.cpu
            .parse()
            .expect("the build script has parsed every nickname's CPU")
    }
}
