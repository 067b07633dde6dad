//! What one event needs of its PMU, as far as the tables say.

use crate::events::{Origin, Part};
use crate::host::Class;
use crate::table::facts::Effect;
use crate::table::generic::Code;

/// The counters and registers that an event takes while it is counted.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Demand {
    /// How many general counters it takes: 2 for a pair, 0 for an event that needs none.
    pub weight: u32,
    /// A bit for each general counter that will do.
    pub mask: u64,
    /// Whether the kernel does not know of `mask`, and so will use any counter that is next.
    pub is_unenforced: bool,
    /// A dedicated counter that spares the general one.
    pub dedicated: Option<u8>,
    pub register: Option<RegisterUse>,
}

/// An event's use of a register that holds one value for all the events that share it.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct RegisterUse {
    pub name: &'static str,
    /// How many such registers the core has.
    pub count: u8,
    pub value: u64,
}

impl Demand {
    pub const ANY_COUNTER: u64 = u64::MAX;
    pub const PLAIN: Self = Self {
        weight: 1,
        mask: Self::ANY_COUNTER,
        is_unenforced: false,
        dedicated: None,
        register: None,
    };
    pub const NONE: Self = Self {
        weight: 0,
        ..Self::PLAIN
    };

    pub fn of(part: &Part) -> Self {
        let mut demand = Self::PLAIN;
        if let Some(listed) = part.table_event().and_then(|event| event.counters()) {
            demand.mask = listed;
        }
        // Skylake's table lists four counters because it has four with SMT on. With SMT off it has
        // eight, so a list of all the usual ones is no limit.
        if part.pmu.class == Class::Core
            && Some(demand.mask) == part.pmu.nominal_counters().map(lowest_bits)
        {
            demand.mask = Self::ANY_COUNTER;
        }
        let config = part.config.clone().unwrap_or_default();
        for effect in part.effects() {
            match effect {
                Effect::Pair => demand.weight = 2,
                Effect::Counters(mask) => demand.mask &= mask,
                Effect::UnenforcedCounters(mask) => {
                    demand.mask &= mask;
                    demand.is_unenforced = true;
                }
                Effect::Dedicated(counter) => demand.dedicated = Some(counter),
                Effect::DedicatedOnly(counter) => {
                    demand.dedicated = Some(counter);
                    demand.mask = 0;
                }
                Effect::Register(name, count) => {
                    demand.register = Some(RegisterUse {
                        name,
                        count,
                        value: config[1],
                    })
                }
                Effect::LedBy(_) | Effect::NoCounter => return Self::NONE,
                Effect::Miscounts(_) => {}
            }
        }
        // Only the kernel knows the value behind a generic cache event, but each has its own.
        if let Some(code) = cache_code(part)
            && let Some((name, count)) = part.pmu.register_of_cache_event(code)
        {
            demand.register = Some(RegisterUse {
                name,
                count,
                value: !code,
            });
        }
        demand
    }

    /// Whether the two differ at most in the value of their register.
    pub(super) fn is_like(self, other: Self) -> bool {
        let name = |demand: Self| demand.register.map(|register| register.name);
        name(self) == name(other)
            && Self {
                register: None,
                ..self
            } == Self {
                register: None,
                ..other
            }
    }

    /// A key that sorts the events that are hardest to place first.
    pub(super) fn ease(self) -> (u32, bool, u32) {
        (
            2 - self.weight,
            self.register.is_none(),
            self.mask.count_ones(),
        )
    }
}

/// The code of a generic cache event. It is known even where the config is not, which on a hybrid
/// CPU also holds the PMU's type.
fn cache_code(part: &Part) -> Option<u64> {
    match part.origin {
        Origin::Generic(Code::Cache(code)) => Some(code),
        _ => None,
    }
}

/// A mask of the first `count` counters.
pub(super) fn lowest_bits(count: u32) -> u64 {
    1u64.checked_shl(count).map_or(u64::MAX, |bit| bit - 1)
}

/// Whether no set of counters has more events confined to it than it has counters.
pub(super) fn masks_suffice(demands: &[Demand]) -> bool {
    demands
        .iter()
        .filter(|demand| demand.mask != Demand::ANY_COUNTER)
        .all(|demand| {
            let confined = demands
                .iter()
                .filter(|other| other.mask & !demand.mask == 0)
                .count();
            confined <= demand.mask.count_ones() as usize
        })
}

/// Whether the demands ask no kind of register for more than `most` different values.
pub(super) fn registers_suffice(demands: &[Demand], most: impl Fn(RegisterUse) -> u8) -> bool {
    let mut distinct: Vec<RegisterUse> = Vec::new();
    for register in demands.iter().filter_map(|demand| demand.register) {
        if distinct.contains(&register) {
            continue;
        }
        distinct.push(register);
        if distinct
            .iter()
            .filter(|other| other.name == register.name)
            .count()
            > usize::from(most(register))
        {
            return false;
        }
    }
    true
}
