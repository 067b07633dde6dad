//! Says whether events of one PMU can be counted at once: by the tables, or by trying them.

use super::demand::{masks_suffice, registers_suffice};
use super::{Capacity, Counter, Demand, Options, Reach, Trials, Verdict};
use crate::events::Part;
use crate::host::{Class, PmuRef};

/// For a PMU that can be neither tried nor looked up.
const USUAL_COUNTERS: u32 = 4;

/// Knows what fits on one PMU.
///
/// The tables give quick answers, with which the packer searches. Where there is a machine to try,
/// its trials have the last word, but for the limits that the kernel itself does not know.
#[derive(Clone, Copy)]
pub(super) struct Judge<'a> {
    pmu: &'a PmuRef,
    trials: Option<&'a dyn Trials>,
    /// The number of counters that the user told us to suppose.
    supposed: Option<u32>,
    /// Whether another thread of the core may be using the registers that both share.
    has_sibling: bool,
}

impl<'a> Judge<'a> {
    pub fn new(pmu: &'a PmuRef, options: &Options<'a>) -> Self {
        let supposed = options.counters.filter(|_| pmu.class == Class::Core);
        Self {
            pmu,
            trials: options
                .trials
                .filter(|_| supposed.is_none() && !pmu.is_absent()),
            supposed,
            has_sibling: pmu.siblings_share_registers() && (options.smt_is_on)(),
        }
    }

    pub fn has_trials(self) -> bool {
        self.trials.is_some()
    }

    /// What the kernel is asked to try. Software events in the group need no counter.
    fn parts<'c>(self, counters: &[&'c Counter]) -> Vec<&'c Part> {
        let mut own: Vec<&Counter> = counters
            .iter()
            .copied()
            .filter(|counter| counter.part.pmu == *self.pmu)
            .collect();
        own.sort_by_key(|counter| !counter.must_lead);
        own.into_iter().map(|counter| &counter.part).collect()
    }

    /// How many counters there are for `counters`, the PMU's events, to share.
    pub fn capacity(self, counters: &[&Counter]) -> Capacity {
        if let Some(trials) = self.trials {
            return Capacity::measure(trials, &self.parts(counters));
        }
        if let Some(known) = self.supposed.or(self.pmu.nominal_counters()) {
            return Capacity::idle(known);
        }
        let mut listed = USUAL_COUNTERS;
        for counter in counters
            .iter()
            .filter(|counter| counter.demand.mask != Demand::ANY_COUNTER)
        {
            listed = listed.max(u64::BITS - counter.demand.mask.leading_zeros());
        }
        Capacity::idle(listed)
    }

    /// The general counters that the kernel will really use for an event. The tables are silent on
    /// raw codes and generic events, and may be wrong on others.
    pub fn true_mask(self, counter: &Counter, capacity: Capacity) -> u64 {
        let demand = counter.demand;
        let is_ordinary = demand.weight == 1 && demand.dedicated.is_none() && !demand.is_unenforced;
        let Some(trials) = self.trials.filter(|_| is_ordinary) else {
            return demand.mask;
        };
        // Copies of an event share any register, so only its counters limit how many are admitted.
        let copies = trials.admitted(&vec![&counter.part; capacity.installed as usize]) as u32;
        if copies == capacity.installed {
            Demand::ANY_COUNTER
        } else if copies == demand.mask.count_ones() {
            demand.mask
        } else {
            super::demand::lowest_bits(copies)
        }
    }

    /// Whether these can all be on the counters at once. `capacity` is asked for only if there is
    /// no machine to try.
    pub fn verdict(
        self,
        counters: &[&Counter],
        reach: Reach,
        capacity: impl FnOnce() -> Capacity,
    ) -> Verdict {
        let parts = self.parts(counters);
        match self.trials {
            Some(_) if parts.is_empty() => Verdict::Runs,
            Some(trials) => trials.run(&parts, reach),
            None if capacity().fits(&demands(counters)) => Verdict::Runs,
            None => Verdict::Refused,
        }
    }

    /// Whether these may share a group, as far as the limits go that no trial can show.
    pub fn may_share_group(self, demands: &[Demand]) -> bool {
        // A group that needs both of a pair of shared registers never runs while the sibling has
        // one of them, and blocks all the groups behind it.
        if self.has_sibling && !registers_suffice(demands, |_| 1) {
            return false;
        }
        !demands.iter().any(|demand| demand.is_unenforced) || masks_suffice(demands)
    }
}

pub(super) fn demands(counters: &[&Counter]) -> Vec<Demand> {
    counters.iter().map(|counter| counter.demand).collect()
}
