//! Keeps the upper levels of Intel's top-down on the counters all the time.
//!
//! `slots` and the events that it leads take no general counter, so every group of a rotation gets
//! a copy. Intel's formulas correct their shares by an ordinary event or two, which are copied too.

use super::{Crowding, Scheduler};
use crate::events::{ColumnId, Request, selection};
use crate::plan::Verdict;
use crate::plan::draft::{Block, CounterId};
use crate::plan::judge::demands;
use crate::plan::pool::{Claim, extract_common};

/// The upper levels may take one in this many of the free general counters.
const SHARE_OF_COUNTERS: u32 = 2;

/// These are the columns that the metrics of top-down's levels 1 and 2 read, level by level.
pub(in crate::plan) struct UpperLevels([Vec<ColumnId>; 2]);

impl UpperLevels {
    pub fn of(request: &Request) -> Self {
        let mut first = Vec::new();
        let mut second = Vec::new();
        for metric in &request.metrics {
            let Some(in_table) = metric.formula.in_table() else {
                continue;
            };
            match selection::level_of(in_table) {
                Some(1) => first.extend(&metric.operands),
                Some(2) => second.extend(&metric.operands),
                // The portable group repeats level 1 under other names.
                None if in_table.is_in("topdown") => first.extend(&metric.operands),
                _ => {}
            }
        }
        Self([first, second])
    }
}

impl Scheduler<'_> {
    /// The counters that every group should have. A level has all of its counters there or none.
    pub(super) fn topdown_counters(
        &mut self,
        claims: &[Claim],
        crowding: Crowding,
    ) -> Vec<CounterId> {
        let mut flexible = claims.to_vec();
        flexible.retain(|claim| !claim.is_pinned());
        let blocks = self.pool.blocks(&flexible);
        let Some(mut common) = self.pool.leader_and_followers(&blocks) else {
            return Vec::new();
        };
        // If a rival has the leader's counter, a copy in every group would starve them all.
        if self.verdict(&common, crowding) != Verdict::Runs {
            return Vec::new();
        }
        // A rival's turns leave gaps however many copies there are.
        if self.shares_turns(crowding) {
            return common;
        }
        for columns in &self.levels.0 {
            let grown = union(&common, &counters_of(columns, &blocks));
            if !self.can_spare(&grown, &flexible, crowding) {
                break;
            }
            common = grown;
        }
        common
    }

    /// Whether `common` takes few counters, and leaves room for each claim that cannot be parted.
    fn can_spare(&mut self, common: &[CounterId], claims: &[Claim], crowding: Crowding) -> bool {
        let capacity = crowding.capacity;
        let taken = capacity.general_needed(&demands(&self.pool.get(common)));
        if taken * SHARE_OF_COUNTERS > capacity.general {
            return false;
        }
        for claim in claims {
            if !claim.can_be_parted() && !self.fits_beside(common, claim, crowding) {
                return false;
            }
        }
        self.verdict(common, crowding) == Verdict::Runs
    }

    /// Whether, by the tables, a group can have both the `common` counters and the claim's.
    fn fits_beside(&mut self, common: &[CounterId], claim: &Claim, crowding: Crowding) -> bool {
        let mut all = [&self.resident, common].concat();
        for member in self.pool.block(claim).members {
            if !common.contains(&member) {
                all.push(member);
            }
        }
        crowding.capacity.fits(&demands(&self.pool.get(&all)))
    }

    /// Breaks up the claims that no longer fit once their group has the `common` counters too.
    pub(super) fn make_room<'c>(
        &mut self,
        common: &[CounterId],
        claims: Vec<Claim<'c>>,
        crowding: Crowding,
    ) -> Vec<Claim<'c>> {
        if common.is_empty() {
            return claims;
        }
        let mut kept = Vec::new();
        for claim in claims {
            let may_give_way = claim.can_be_parted() && !claim.is_pinned();
            if may_give_way && !self.fits_beside(common, &claim, crowding) {
                self.break_up(claim, &mut kept);
            } else {
                kept.push(claim);
            }
        }
        kept
    }
}

/// Takes the `common` counters out of the blocks, unless there is nothing else to count.
pub(super) fn common_block(blocks: &mut Vec<Block>, common: Vec<CounterId>) -> Block {
    let mut members = blocks.iter().flat_map(|block| &block.members);
    if common.is_empty() || members.all(|member| common.contains(member)) {
        return Block::default();
    }
    extract_common(blocks, common)
}

/// The counters that these columns read.
fn counters_of(columns: &[ColumnId], blocks: &[Block]) -> Vec<CounterId> {
    let mut counters = Vec::new();
    for block in blocks {
        for reader in &block.readers {
            if columns.contains(&reader.column) {
                counters.push(block.members[reader.position]);
            }
        }
    }
    counters
}

fn union(first: &[CounterId], second: &[CounterId]) -> Vec<CounterId> {
    let mut both = first.to_vec();
    for &counter in second {
        if !both.contains(&counter) {
            both.push(counter);
        }
    }
    both
}
