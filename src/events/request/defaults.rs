//! The events that are counted without being named, and the rates that come with them.

use super::RequestBuilder;
use crate::events::catalog::TableSet;
use crate::events::{Error, Formula};

/// A set of events, and the group of metrics that gives their rates.
struct Preset {
    events: &'static str,
    rates: &'static str,
}

const FOR_TASKS: Preset = Preset {
    events: "task-clock,context-switches,cpu-migrations,page-faults,\
             cycles,instructions,branches,branch-misses",
    rates: "Default",
};

const FOR_CPUS: Preset = Preset {
    events: "cpu-clock,context-switches,cpu-migrations,page-faults,\
             cycles,instructions,branches,branch-misses",
    rates: "Default",
};

/// What each level of detail adds.
const DETAILED: [Preset; 3] = [
    Preset {
        events: "L1-dcache-loads,L1-dcache-load-misses,LLC-loads,LLC-load-misses",
        rates: "Default2",
    },
    Preset {
        events: "L1-icache-loads,L1-icache-load-misses,\
                 dTLB-loads,dTLB-load-misses,iTLB-loads,iTLB-load-misses",
        rates: "Default3",
    },
    Preset {
        events: "L1-dcache-prefetches,L1-dcache-prefetch-misses",
        rates: "Default4",
    },
];

impl RequestBuilder<'_> {
    pub(super) fn add_defaults(&mut self) -> Result<(), Error> {
        let query = self.query;
        let mut presets = Vec::new();
        if query.is_default() || query.with_defaults {
            presets.push(if query.extent.target_cpu {
                FOR_CPUS
            } else {
                FOR_TASKS
            });
        }
        presets.extend(DETAILED.into_iter().take(query.detail));
        if presets.is_empty() {
            return Ok(());
        }

        for preset in &presets {
            self.add_list(preset.events)?;
        }
        let Some(table) = TableSet::own_common() else {
            return Ok(());
        };
        for metric in table.metrics() {
            if presets.iter().any(|preset| metric.is_in(preset.rates)) {
                self.add_rate(&Formula::Table(metric))?;
            }
        }
        Ok(())
    }
}
