//! Packs blocks into groups.
//!
//! An estimate's error follows the longest stretch for which its event is off the counters, not
//! the share of time for which it is on. So the shortest gap wins, and coverage breaks ties.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::draft::{Block, CounterId, Counters, Draft, Tie};
use super::judge::Judge;
use super::{Capacity, Counter, Demand, Reach, Rotation, Verdict};

/// With more groups than this, smaller ones that run side by side cannot make up for the cycle.
const FEW_GROUPS: usize = 3;

/// Who is asked whether events fit at once.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Authority {
    Tables,
    /// Trials, if there is a machine to run them on. They are far slower.
    Machine,
}

/// How blocks are shared out among groups.
#[derive(Clone, Copy)]
enum Strategy {
    /// Each goes to the first group with room, and no group takes more than this many counters.
    FirstFit { most: u32 },
    /// This many groups are filled evenly.
    Even { groups: usize },
}

pub(super) struct Packer<'a> {
    pub counters: &'a Counters,
    pub judge: Judge<'a>,
    pub capacity: Capacity,
    /// Counters that are on the PMU all the time: pinned ones, and a reference.
    pub resident: &'a [CounterId],
    /// What every group starts with.
    pub common: &'a Block,
    pub blocks: &'a [Block],
    /// Whether a group that is crowded out now will still get turns, by rotating with its rivals.
    pub shares_turns: bool,
}

impl Packer<'_> {
    fn demands(&self, members: &[CounterId]) -> Vec<Demand> {
        members
            .iter()
            .map(|&member| self.counters[member].demand)
            .collect()
    }

    /// The general counters that these take.
    pub fn load(&self, members: &[CounterId]) -> u32 {
        self.capacity.general_needed(&self.demands(members))
    }

    pub fn fits(&self, members: &[CounterId], authority: Authority) -> bool {
        let all = [self.resident, members].concat();
        if authority == Authority::Tables {
            return self.capacity.fits(&self.demands(&all));
        }
        let counters: Vec<&Counter> = all.iter().map(|&member| &self.counters[member]).collect();
        self.judge
            .verdict(&counters, Reach::TightestCpu, || self.capacity)
            == Verdict::Runs
    }

    /// Whether `draft` can take `block` without growing past `most` counters.
    fn takes(&self, draft: &Draft, block: &Block, most: u32, authority: Authority) -> bool {
        if draft.is_bare() {
            return true;
        }
        if draft.exclusive || block.exclusive {
            return false;
        }
        let mut grown = draft.members.clone();
        grown.extend(draft.newcomers(block));
        self.load(&grown) <= most.max(self.load(&draft.members))
            && self.judge.may_share_group(&self.demands(&grown))
            && self.fits(&grown, Authority::Tables)
            && (authority == Authority::Tables || self.fits(&grown, authority))
    }

    fn hardest_first(&self) -> Vec<&Block> {
        let mut blocks: Vec<&Block> = self.blocks.iter().collect();
        blocks.sort_by_cached_key(|block| {
            let fussiest = self
                .demands(&block.members)
                .into_iter()
                .map(Demand::ease)
                .min();
            (
                block.tie == Tie::Loose,
                Reverse(self.load(&block.members)),
                fussiest,
            )
        });
        blocks
    }

    fn pack(&self, strategy: Strategy, authority: Authority) -> Vec<Draft> {
        let (most, start) = match strategy {
            Strategy::FirstFit { most } => (most, 0),
            Strategy::Even { groups } => (self.capacity.general, groups),
        };
        // Less is better: a group that has some of the block's events already, then the emptiest.
        let rank = |index: usize, draft: &Draft, newcomers: usize| {
            let load = if start > 0 {
                self.load(&draft.members)
            } else {
                0
            };
            Reverse((newcomers, load, index))
        };

        let mut drafts = vec![Draft::starting_with(self.common); start];
        let mut candidates = BinaryHeap::new();
        let mut is_placed = vec![false; self.counters.len()];
        let mut previous: Option<Demand> = None;
        for block in self.hardest_first() {
            // Groups only grow, so one that has refused a lone event will refuse the next of its
            // kind. Not asking it again keeps the packing of hundreds of events near linear.
            let lone = match block.members[..] {
                [only] if !is_placed[only.index()] && !block.exclusive => {
                    Some(self.counters[only].demand)
                }
                _ => None,
            };
            if !lone
                .zip(previous)
                .is_some_and(|(lone, previous)| lone.is_like(previous))
            {
                candidates.clear();
                for (index, draft) in drafts.iter().enumerate() {
                    candidates.push(rank(index, draft, draft.newcomers(block).count()));
                }
            }
            previous = lone;

            let mut chosen = drafts.len();
            while let Some(Reverse((_, _, index))) = candidates.pop() {
                if self.takes(&drafts[index], block, most, authority) {
                    chosen = index;
                    break;
                }
            }
            if chosen == drafts.len() {
                drafts.push(Draft::starting_with(self.common));
            }
            drafts[chosen].add(block);
            candidates.push(rank(chosen, &drafts[chosen], 1));
            for member in &block.members {
                is_placed[member.index()] = true;
            }
        }
        drafts.retain(|draft| !draft.is_bare());
        // The group of the first event typed starts on the counters.
        drafts.sort_by_key(Draft::first_typed);
        drafts
    }

    /// The fewest groups that could be found.
    fn tightest(&self, authority: Authority) -> Vec<Draft> {
        let first_fit = self.pack(
            Strategy::FirstFit {
                most: self.capacity.general,
            },
            authority,
        );
        let even = self.pack(
            Strategy::Even {
                groups: first_fit.len().saturating_sub(1),
            },
            authority,
        );
        if even.len() < first_fit.len() {
            even
        } else {
            first_fit
        }
    }

    fn all_run(&self, drafts: &[Draft]) -> bool {
        drafts
            .iter()
            .all(|draft| draft.members.len() == 1 || self.fits(&draft.members, Authority::Machine))
    }

    /// Groups that are each counted in a run of their own.
    pub fn for_passes(&self) -> Vec<Draft> {
        let drafts = self.tightest(Authority::Tables);
        if self.all_run(&drafts) {
            drafts
        } else {
            self.tightest(Authority::Machine)
        }
    }

    /// Groups that take turns, and how they will.
    pub fn for_rotation(&self) -> (Vec<Draft>, Rotation) {
        let drafts = self.best_by_the_tables();
        let rotation = self.rotation(&drafts, Authority::Machine);
        let is_sound = self.all_run(&drafts);
        if is_sound && rotation == self.rotation(&drafts, Authority::Tables) {
            return (drafts, rotation);
        }
        // The kernel knows limits that the tables do not, so now it is asked at every step.
        let tried = self.tightest(Authority::Machine);
        let tried_rotation = self.rotation(&tried, Authority::Machine);
        if is_sound && cost(&drafts, &rotation) <= cost(&tried, &tried_rotation) {
            (drafts, rotation)
        } else {
            (tried, tried_rotation)
        }
    }

    /// The fewest groups that take turns strictly one at a time, if there are such.
    pub fn for_single_turns(&self) -> Option<Vec<Draft>> {
        let mut drafts = self.tightest(Authority::Tables);
        let groups = drafts.len();
        let even = self.pack(Strategy::Even { groups }, Authority::Tables);
        if even.len() == groups && self.all_run(&even) && self.never_overlap(&even) {
            return Some(even);
        }
        if !self.all_run(&drafts) {
            drafts = self.tightest(Authority::Machine);
        }
        (self.all_run(&drafts) && self.never_overlap(&drafts)).then_some(drafts)
    }

    /// Whether no group can be on the counters with the next, even once all other users have left.
    pub fn never_overlap(&self, drafts: &[Draft]) -> bool {
        let idle = Capacity::idle(self.capacity.installed);
        let next = drafts.iter().cycle().skip(1);
        drafts.len() > 1
            && drafts.iter().zip(next).all(|(draft, next)| {
                let both = draft.members.iter().chain(&next.members);
                let counters: Vec<&Counter> = both.map(|&member| &self.counters[member]).collect();
                self.judge.verdict(&counters, Reach::TightestCpu, || idle) == Verdict::Refused
            })
    }

    fn best_by_the_tables(&self) -> Vec<Draft> {
        let general = self.capacity.general;
        let tightest = self.tightest(Authority::Tables);
        let fewest = tightest.len();
        let mut candidates = vec![
            self.pack(Strategy::Even { groups: fewest }, Authority::Tables),
            tightest,
        ];
        if fewest <= FEW_GROUPS {
            for groups in fewest + 1..=self.blocks.len().min(FEW_GROUPS * general as usize) {
                candidates.push(self.pack(Strategy::Even { groups }, Authority::Tables));
            }
            for most in 1..general {
                candidates.push(self.pack(Strategy::FirstFit { most }, Authority::Tables));
            }
        }
        let cost_of = |drafts: &Vec<Draft>| cost(drafts, &self.rotation(drafts, Authority::Tables));
        candidates
            .into_iter()
            .min_by_key(cost_of)
            .unwrap_or_default()
    }

    pub fn rotation(&self, drafts: &[Draft], authority: Authority) -> Rotation {
        Rotation::simulate(drafts.len(), |running| {
            if running.len() == 1 && self.shares_turns {
                return true;
            }
            if running.len() > 1 && running.iter().any(|&group| drafts[group].exclusive) {
                return false;
            }
            let members: Vec<CounterId> = running
                .iter()
                .flat_map(|&group| &drafts[group].members)
                .copied()
                .collect();
            self.fits(&members, authority)
        })
    }
}

/// What a packing costs. The fields are compared in order, and less is better.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Cost {
    longest_gap: usize,
    /// The share of the time for which each column is not counted, summed, in millionths.
    uncounted: usize,
    counters: usize,
    reads: usize,
}

fn cost(drafts: &[Draft], rotation: &Rotation) -> Cost {
    let mut cost = Cost {
        longest_gap: rotation.longest_gap(),
        uncounted: 0,
        counters: 0,
        reads: drafts.len(),
    };
    for (group, draft) in drafts.iter().enumerate() {
        cost.uncounted += rotation.gap(group) * draft.readers.len();
        cost.counters += draft.members.len();
    }
    cost.uncounted = cost.uncounted * 1_000_000 / drafts.len().max(1);
    cost
}
