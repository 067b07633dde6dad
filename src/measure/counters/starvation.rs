//! Notices groups that are kept off the counters.
//!
//! Trials show only what is free before the run, and on some of the CPUs. When another program takes
//! counters later, a large group may never fit again, and the kernel then tries none behind it.

use super::{OpenGroupId, OpenGroups};
use crate::results::reading::Reading;
use crate::time::Nanos;

/// One group, with what was planned for it and what it had read when it was last judged.
struct Contender {
    group: OpenGroupId,
    coverage: f64,
    judged: Reading,
}

/// The flexible groups that take turns on one PMU at one site.
pub(super) struct Queue {
    contenders: Vec<Contender>,
    /// How often the kernel rotates them.
    pub tick: Nanos,
}

impl Queue {
    pub fn new(tick: Nanos) -> Self {
        Self {
            contenders: Vec::new(),
            tick,
        }
    }

    pub fn push(&mut self, group: OpenGroupId, coverage: f64) {
        self.contenders.push(Contender {
            group,
            coverage,
            judged: Reading::ZERO,
        });
    }

    pub fn groups(&self) -> impl Iterator<Item = OpenGroupId> {
        self.contenders.iter().map(|contender| contender.group)
    }

    /// The time in which every group should have had two turns, with some to spare.
    pub fn patience(&self) -> Nanos {
        self.tick * (2 * self.contenders.len() as u64 + 2)
    }

    /// Whether, since it was last judged, some group has had under half of its planned share.
    /// The groups must have just been read.
    pub fn is_starving(&mut self, groups: &OpenGroups) -> bool {
        let patience = self.patience();
        let since =
            |contender: &Contender| groups[contender.group].reading(0).since(contender.judged);
        if self
            .contenders
            .iter()
            .any(|contender| since(contender).enabled < patience)
        {
            return false;
        }
        let mut some_group_starves = false;
        let mut measured = 0.0;
        let mut planned = 0.0;
        for contender in &mut self.contenders {
            let window = since(contender);
            let share = window.running.as_f64() / window.enabled.as_f64();
            some_group_starves |= share < contender.coverage / 2.0 || share == 0.0;
            measured += share;
            planned += contender.coverage;
            contender.judged = groups[contender.group].reading(0);
        }
        // Short-lived processes starve the last groups in favour of the first. Smaller groups would
        // not help there, and it shows in the others gaining what those lose.
        some_group_starves && measured <= 0.9 * planned
    }
}
