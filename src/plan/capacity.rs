//! How many counters a PMU has free, and who may hold the rest.

use super::demand::{masks_suffice, registers_suffice};
use super::{Demand, Reach, Trials, Verdict};
use crate::events::Part;
use crate::host::{Class, PmuRef};

/// No PMU has more general counters than this.
const MOST_COUNTERS: usize = 64;

/// The counters of one PMU that are free.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Capacity {
    /// The general counters that are free.
    pub general: u32,
    /// The general counters that the kernel has, free or not.
    pub installed: u32,
    /// A bit for each dedicated counter that something else holds.
    pub held_dedicated: u8,
}

impl Capacity {
    /// A PMU with this many general counters, and nobody else using it.
    pub fn idle(general: u32) -> Self {
        Self {
            general,
            installed: general,
            held_dedicated: 0,
        }
    }

    /// Finds the free counters by growing a group of copies of one plain event.
    ///
    /// `events` are those that are to be counted on the PMU. They lend the plain event their
    /// privilege levels, and show which dedicated counters are worth asking about.
    pub fn measure(trials: &dyn Trials, events: &[&Part]) -> Self {
        let Some(plain) = plain_event(events) else {
            return Self::idle(0);
        };
        let copies = [&plain; MOST_COUNTERS];
        let admitted = trials.admitted(&copies);
        let mut running = admitted;
        while running > 0 && trials.run(&copies[..running], Reach::AllCpus) != Verdict::Runs {
            running -= 1;
        }

        let plain_demand = Demand::of(&plain);
        let on_dedicated = u32::from(plain_demand.dedicated.is_some());
        let counters =
            |copies: usize| (copies as u32 * plain_demand.weight).saturating_sub(on_dedicated);
        let mut capacity = Self {
            general: counters(running),
            installed: counters(admitted),
            held_dedicated: 0,
        };

        // A dedicated counter is free if its event still runs beside a full set of general ones.
        let mut asked = Vec::from_iter(plain_demand.dedicated);
        for &event in events {
            let Some(counter) = Demand::of(event)
                .dedicated
                .filter(|counter| !asked.contains(counter))
            else {
                continue;
            };
            asked.push(counter);
            let group = [&[event], &copies[..running]].concat();
            if trials.run(&group, Reach::TightestCpu) != Verdict::Runs {
                capacity.held_dedicated |= 1 << counter;
            }
        }
        capacity
    }

    /// The demands that are left for the general counters, once the dedicated ones are given out.
    fn on_general(self, demands: &[Demand]) -> Vec<Demand> {
        let mut taken = self.held_dedicated;
        let mut left = Vec::with_capacity(demands.len());
        for &demand in demands {
            match demand.dedicated {
                Some(counter) if taken & (1 << counter) == 0 => taken |= 1 << counter,
                _ if demand.weight > 0 => left.push(demand),
                _ => {}
            }
        }
        left
    }

    pub fn general_needed(self, demands: &[Demand]) -> u32 {
        self.on_general(demands)
            .iter()
            .map(|demand| demand.weight)
            .sum()
    }

    /// Whether the demands can all be met at once, by the tables' account.
    pub fn fits(self, demands: &[Demand]) -> bool {
        let general = self.on_general(demands);
        general.iter().map(|demand| demand.weight).sum::<u32>() <= self.general
            && masks_suffice(&general)
            && registers_suffice(demands, |register| register.count)
    }
}

/// An event that any general counter can count: the PMU's known one, or else the least fussy given.
fn plain_event(events: &[&Part]) -> Option<Part> {
    let first = events.first()?;
    if let Some(config) = first.pmu.plain_config() {
        return Some(first.with_raw_config(config));
    }
    let fussiness = |event: &&&Part| {
        let demand = Demand::of(event);
        (demand.dedicated.is_some(), std::cmp::Reverse(demand.ease()))
    };
    let takes_a_counter = |event: &&&Part| Demand::of(event).weight > 0;
    events
        .iter()
        .filter(takes_a_counter)
        .min_by_key(fussiness)
        .map(|&event| event.clone())
}

/// A PMU has fewer counters free than the CPU was made with.
#[derive(Debug, Clone, PartialEq)]
pub struct Shortage {
    pub pmu: PmuRef,
    pub capacity: Capacity,
    /// The general counters that the CPU was made with. A hypervisor may show the kernel fewer.
    pub made_with: u32,
    /// Whether the NMI watchdog accounts for one of the counters that are held.
    pub watchdog: bool,
    /// Whether more are held than the watchdog accounts for, and so by another program.
    pub rival: bool,
}

impl Shortage {
    /// `None` if all the counters are there and free.
    pub fn of(pmu: &PmuRef, capacity: Capacity, watchdog_is_on: bool) -> Option<Self> {
        let made_with = capacity.installed.max(pmu.nominal_counters().unwrap_or(0));
        let mut held = capacity.installed - capacity.general + capacity.held_dedicated.count_ones();
        if held == 0 && made_with == capacity.installed {
            return None;
        }
        // The watchdog counts cycles, on their dedicated counter if the core has one.
        let holds_one = match pmu.dedicated_cycle_counter() {
            Some(counter) => capacity.held_dedicated & (1 << counter) != 0,
            None => held > 0,
        };
        let watchdog = watchdog_is_on && pmu.class == Class::Core && holds_one;
        held -= u32::from(watchdog);
        Some(Self {
            pmu: pmu.clone(),
            capacity,
            made_with,
            watchdog,
            rival: held > 0,
        })
    }
}
