//! What pmu-events/pmus.json knows about PMUs beyond their events.
//!
//! Facts are keyed by CPU and by code, not by table and name, so they also hold for raw events
//! and for tables loaded at run time.

use serde::Deserialize;

#[derive(Debug)]
pub struct PmuFacts {
    /// A mapfile pattern, or an architecture's name.
    pub cpus: &'static str,
    /// `cpu` stands for every core PMU.
    pub pmu: &'static str,
    /// `NAME=SYSFS-FORMAT` for each field, with spaces between; used where sysfs is not at hand.
    pub format: Option<&'static str>,
    /// General counters, for planning a machine that cannot be probed.
    pub counters: Option<u32>,
    pub shared_by: Option<&'static str>,
    /// The code behind a generic event, where a rule depends on it.
    pub generic: &'static [(&'static str, u64)],
    /// A code that any general counter can count, and no dedicated one. Trials count the counters with it.
    pub plain: Option<u64>,
    /// The generic caches, such as `LLC`, whose events the kernel counts with an offcore register.
    pub offcore_caches: &'static [&'static str],
    /// Whether the threads of a core have one set of extra registers between them.
    pub siblings_share_registers: bool,
    pub rules: &'static [Rule],
    /// The CPU's core PMUs, for a machine whose sysfs shows none. Several are the kinds of core that
    /// a hybrid CPU may have; it has those that its table has events for.
    pub stand_ins: &'static [StandIn],
    /// The PMU opens any code, and one that the core lacks reads 0. Within these ranges, the
    /// driver lists in sysfs every code that the core does have.
    pub listed_codes: &'static [std::ops::RangeInclusive<u64>],
    /// Generic events, each with a sysfs event whose presence shows that the driver has it.
    pub vouched_by: &'static [(&'static str, &'static str)],
    /// Pairs of names for one field. Either name means whichever of the two the PMU has.
    pub field_synonyms: &'static [(&'static str, &'static str)],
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

/// Applies to an event whose `config & mask` is one of `configs`.
#[derive(Debug)]
pub struct Rule {
    pub mask: u64,
    pub configs: &'static [u64],
    pub effect: Effect<'static>,
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
pub enum Effect<'a> {
    /// Takes two neighbouring counters.
    Pair,
    /// Runs only on the general counters in this bit mask.
    Counters(u64),
    /// Counts rightly only on those counters, though the kernel will put it on any.
    UnenforcedCounters(u64),
    /// Takes no general counter, and is never multiplexed.
    NoCounter,
    /// May use this dedicated counter in place of a general one.
    Dedicated(u8),
    DedicatedOnly(u8),
    /// Puts its `config1` in a register of this name, of which the core has this many.
    Register(&'a str, u8),
    /// Takes no counter, but opens only in a group led by this config (Intel's top-down slots).
    LedBy(u64),
    Miscounts(&'a str),
}

/// A mistake in Linux's mapfile: these CPUs get the folder `wrong` (or none) in place of `right`.
#[derive(Debug)]
pub struct Correction {
    pub cpus: &'static str,
    pub wrong: Option<&'static str>,
    pub right: &'static str,
}
