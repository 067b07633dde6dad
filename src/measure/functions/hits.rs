//! Puts together the samples that the lanes write when one probe fires.

use std::collections::HashMap;
use std::sync::Arc;

use super::calls::Calls;
use super::recipe::{LaneId, Moment, Recipe, SOFTWARE};
use super::{FunctionId, Role};
use crate::sys::sampling::{Record, Registers, Sample};
use crate::time::Nanos;

/// A source is the event that has written a sample.
#[derive(Debug, Clone, Copy)]
pub(super) enum Source {
    /// A lane's copy of the probe with this number among the thread's.
    Probe {
        lane: LaneId,
        probe: usize,
        role: Role,
        joining: Joining,
    },
    /// The thread has left a CPU on which this lane counts.
    Departure(LaneId),
}

/// A sample has the times of the probe, which are not those of its lane if it joined that later.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Joining {
    /// For how long the lane had been off the counters by then.
    pub missed_before: Nanos,
    /// The most time for which the probe may have been off while its lane was on. This is 0 unless
    /// the thread was running, and the probe's first sample tells what it really was.
    pub lag: Nanos,
}

impl Joining {
    /// For how long the lane has been off the counters, by a sample of this probe.
    fn missed_by_lane(&mut self, sample: &Sample) -> Nanos {
        self.lag = self.lag.min(sample.missed);
        self.missed_before + (sample.missed - self.lag)
    }
}

/// A choice is the code that an IFUNC's resolver has picked for a function.
#[derive(Debug, Clone, Copy)]
pub struct Choice {
    pub function: FunctionId,
    pub address: u64,
}

/// A hit is one firing of a probe.
#[derive(Clone, Copy, PartialEq)]
struct Hit {
    probe: usize,
    role: Role,
    registers: Registers,
}

/// This turns one thread's records into its calls.
pub(super) struct Hits {
    recipe: Arc<Recipe>,
    /// What each id in a sample stands for.
    pub sources: HashMap<u64, Source>,
    now: Moment,
    /// The latest hit, for which other lanes may still have samples.
    pending: Option<Hit>,
    pub calls: Calls,
    pub choices: Vec<Choice>,
    /// How many samples the software lane has written.
    pub seen: u64,
    pub has_lost: bool,
}

impl Hits {
    pub fn new(recipe: &Arc<Recipe>, functions: usize) -> Self {
        Self {
            recipe: recipe.clone(),
            sources: HashMap::new(),
            now: recipe.first_moment(),
            pending: None,
            calls: Calls::new(recipe.clone(), functions),
            choices: Vec::new(),
            seen: 0,
            has_lost: false,
        }
    }

    pub fn add(&mut self, record: &Record) {
        match record {
            Record::Sample(sample) => self.add_sample(sample),
            Record::Loss => {
                // The next return may be that of a later call from the same place.
                self.settle();
                self.calls.abandon_all();
                self.has_lost = true;
            }
            Record::Other => {}
        }
    }

    fn add_sample(&mut self, sample: &Sample) {
        match self.sources.get_mut(&sample.id) {
            Some(&mut Source::Probe {
                lane,
                probe,
                role,
                ref mut joining,
            }) => {
                let missed = joining.missed_by_lane(sample);
                let registers = sample.registers;
                let hit = Hit {
                    probe,
                    role,
                    registers,
                };
                if self.pending != Some(hit) || self.now.missed[lane].is_some() {
                    self.settle();
                }
                self.pending = Some(hit);
                self.now.missed[lane] = Some(missed);
                self.note_counts(lane, sample);
                if lane == SOFTWARE {
                    self.seen += 1;
                    self.now.time = sample.time;
                    if let Role::Resolver(function) = role {
                        let address = registers.result;
                        self.choices.push(Choice { function, address });
                    }
                }
            }
            Some(&mut Source::Departure(lane)) => {
                self.settle();
                self.note_counts(lane, sample);
            }
            None => {}
        }
    }

    /// A sample also has the counts of the probes themselves, which come after the lane's members.
    fn note_counts(&mut self, lane: LaneId, sample: &Sample) {
        let lane = &self.recipe.lanes[lane];
        let counts = &mut self.now.counts[lane.start..][..lane.members.len()];
        for (count, sampled) in counts.iter_mut().zip(sample.counts) {
            *count = *sampled;
        }
    }

    /// Acts on the latest hit, which must have had all of its samples.
    pub fn settle(&mut self) {
        if let Some(hit) = self.pending.take()
            && self.now.missed[SOFTWARE].is_some()
        {
            match hit.role {
                Role::Entry(function) => self.calls.enter(function, hit.registers, &self.now),
                Role::Return(_) => self.calls.leave(hit.registers, &self.now),
                Role::Resolver(_) => {}
            }
        }
        self.now.missed.raw.fill(None);
    }
}

#[cfg(test)]
mod tests {
    use index_vec::index_vec;

    use super::super::recipe::{Feed, Lane, Member};
    use super::*;
    use crate::sys::Attr;

    const ENTRY: u64 = 1;
    const RETURN: u64 = 2;

    /// One function, with one counter in the software lane.
    fn hits() -> Hits {
        let member = Member {
            attr: Attr::dummy(),
            filter: None,
        };
        let lane = Lane {
            members: vec![member],
            start: 0,
            kind_of_core: None,
        };
        let feed = Feed::Counters {
            counters: vec![(SOFTWARE, 0)],
            lacks_some_cores: false,
        };
        let recipe = Recipe {
            lanes: index_vec![lane],
            feeds: vec![feed],
        };
        let mut hits = Hits::new(&Arc::new(recipe), 1);
        for (id, role) in [
            (ENTRY, Role::Entry(FunctionId::new(0))),
            (RETURN, Role::Return(FunctionId::new(0))),
        ] {
            let probe = id as usize;
            hits.sources.insert(
                id,
                Source::Probe {
                    lane: SOFTWARE,
                    probe,
                    role,
                    joining: Joining::default(),
                },
            );
        }
        hits
    }

    /// Every call is made from the same place, and with the same stack.
    fn fire(hits: &mut Hits, id: u64, count: u64) {
        let after_return = Registers {
            instruction: 0x1234,
            stack: 0x8000,
            ..Registers::default()
        };
        let at_entry = Registers {
            instruction: 0x2000,
            stack: after_return.stack_at_entry(),
            return_address: 0x1234,
            result: 0,
        };
        hits.add(&Record::Sample(Sample {
            id,
            time: Nanos(count),
            missed: Nanos::ZERO,
            counts: &[count],
            registers: if id == ENTRY { at_entry } else { after_return },
        }));
    }

    #[test]
    fn an_entry_is_not_paired_with_a_return_from_after_a_loss() {
        let mut hits = hits();
        fire(&mut hits, ENTRY, 0);
        hits.add(&Record::Loss);
        fire(&mut hits, RETURN, 5000);
        fire(&mut hits, ENTRY, 6000);
        fire(&mut hits, RETURN, 6007);
        hits.settle();
        let sum = &hits.calls.take_sums()[0];
        assert_eq!(
            (sum.calls, sum.columns[0].count, hits.has_lost),
            (1, 7, true)
        );
    }
}
