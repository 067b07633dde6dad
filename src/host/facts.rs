//! What pmu-events/pmus.json knows about a PMU, beyond what sysfs says.

use std::ops::RangeInclusive;

use super::{Class, Field, Pmu, matches_pmu};
use crate::built_in::PMUS;
use crate::sys::Attr;
use crate::table::CpuId;
use crate::table::facts::{Effect, PmuFacts, StandIn};
use crate::table::generic::{self, Code};

/// The sets of core PMUs that a CPU might have, with the most specific first.
pub fn stand_ins(id: Option<&CpuId>) -> impl Iterator<Item = &'static [StandIn]> {
    let applies = move |facts: &&PmuFacts| {
        !facts.stand_ins.is_empty() && id.is_some_and(|id| facts.covers(id))
    };
    PMUS.iter().filter(applies).map(|facts| facts.stand_ins)
}

/// Reads a format as pmus.json has it: `event=config:0-7 umask=config:8-15`.
fn parse_format(format: &str) -> Vec<Field> {
    let pairs = format.split(' ').filter_map(|field| field.split_once('='));
    pairs
        .filter_map(|(name, bits)| Field::parse(name, bits))
        .collect()
}

impl Pmu {
    /// The records that apply to this PMU, with the most specific first.
    fn facts(&self) -> impl Iterator<Item = &'static PmuFacts> {
        let find = || {
            PMUS.iter()
                .filter(|facts| self.is_described_by(facts))
                .collect()
        };
        self.facts.get_or_init(find).iter().copied()
    }

    fn is_described_by(&self, facts: &PmuFacts) -> bool {
        let is_named = match facts.pmu {
            "cpu" => self.class == Class::Core,
            "uncore" => self.class == Class::Uncore && self.name.starts_with("uncore_"),
            family => matches_pmu(family, &self.name),
        };
        is_named && self.cpu_id.as_ref().is_some_and(|id| facts.covers(id))
    }

    pub(super) fn built_in_format(&self) -> Vec<Field> {
        let format = self.facts().find_map(|facts| facts.format);
        format.map(parse_format).unwrap_or_default()
    }

    /// The names and terms of the events that its driver would list, if sysfs showed the PMU.
    pub(super) fn built_in_aliases(&self) -> impl Iterator<Item = (&'static str, &'static str)> {
        self.facts().flat_map(|facts| facts.driver_events).copied()
    }

    /// The field of this name or, if there is none, the one that is known by another name here.
    pub fn field_or_synonym(&self, name: &str) -> Option<&Field> {
        if let Some(field) = self.field(name) {
            return Some(field);
        }
        for &(one, other) in self.facts().flat_map(|facts| facts.field_synonyms) {
            if name == one {
                return self.field(other);
            }
            if name == other {
                return self.field(one);
            }
        }
        None
    }

    /// How many general counters it has when nothing else is using any.
    pub fn nominal_counters(&self) -> Option<u32> {
        self.facts().find_map(|facts| facts.counters)
    }

    /// What shares one instance of an uncore PMU, in words.
    pub fn shared_by(&self) -> Option<&'static str> {
        self.facts().find_map(|facts| facts.shared_by)
    }

    /// A code that any general counter can count.
    pub fn plain_config(&self) -> Option<u64> {
        self.facts().find_map(|facts| facts.plain)
    }

    /// The counter that is set aside for cycles, if there is one.
    pub fn dedicated_cycle_counter(&self) -> Option<u8> {
        const CYCLES: u64 = 0;
        let cycles = self.vendor_config(Some(Attr::HARDWARE), CYCLES)?;
        self.effects(cycles).find_map(|effect| match effect {
            Effect::Dedicated(counter) => Some(counter),
            _ => None,
        })
    }

    /// Whether the threads of a core have one set of extra registers between them.
    pub fn siblings_share_registers(&self) -> bool {
        self.facts().any(|facts| facts.siblings_share_registers)
    }

    /// The name and number of the registers of which a generic cache event takes one, if it does.
    pub fn register_of_cache_event(&self, config: u64) -> Option<(&'static str, u8)> {
        let cache = Some(Code::Cache(config & 0xff));
        let mut caches = self.facts().flat_map(|facts| facts.offcore_caches);
        if !caches.any(|name| generic::lookup(name) == cache) {
            return None;
        }
        for rule in self.facts().flat_map(|facts| facts.rules) {
            if let Effect::Register(name @ "offcore response", count) = rule.effect {
                return Some((name, count));
            }
        }
        None
    }

    /// The vendor's code for `config`, or `None` for a generic event whose code only the kernel
    /// knows.
    pub fn vendor_config(&self, kind: Option<u32>, config: u64) -> Option<u64> {
        match kind {
            Some(Attr::CACHE) => None,
            Some(Attr::HARDWARE) => {
                let code = Some(Code::Hardware(config & 0xffff_ffff));
                let mut known = self.facts().flat_map(|facts| facts.generic);
                let (_, config) = known.find(|(name, _)| generic::lookup(name) == code)?;
                Some(*config)
            }
            _ => Some(config),
        }
    }

    /// What is known of an event with this vendor code.
    pub fn effects(&self, config: u64) -> impl Iterator<Item = Effect<'static>> {
        let rules = self.facts().flat_map(|facts| facts.rules);
        rules
            .filter(move |rule| rule.configs.contains(&(config & rule.mask)))
            .map(|rule| rule.effect)
    }

    /// The ranges within which the driver lists in sysfs every code that the core has. There are
    /// some only for a PMU that opens any code, and reads 0 for one that the core lacks.
    pub fn listed_codes(&self) -> &'static [RangeInclusive<u64>] {
        let mut ranges = self.facts().map(|facts| facts.listed_codes);
        ranges.find(|ranges| !ranges.is_empty()).unwrap_or_default()
    }

    /// Whether the driver may have a generic event. For a few of them, sysfs tells that it has not.
    pub fn may_have_generic(&self, code: Code) -> bool {
        let mut vouched = self.facts().flat_map(|facts| facts.vouched_by);
        let Some((_, voucher)) = vouched.find(|(name, _)| generic::lookup(name) == Some(code))
        else {
            return true;
        };
        self.alias(voucher).is_some() || code.names().iter().any(|name| self.alias(name).is_some())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_built_in_format_parses() {
        for format in PMUS.iter().filter_map(|facts| facts.format) {
            assert_eq!(
                parse_format(format).len(),
                format.split(' ').count(),
                "{format}"
            );
        }
    }
}
