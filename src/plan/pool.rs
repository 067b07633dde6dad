//! The events that are counted on one PMU for the same CPUs and cgroup, sorted into blocks.

use std::collections::HashMap;

use index_vec::IndexVec;

use super::draft::{Block, CounterId, Reader, Tie};
use super::{ColumnPart, Counter, Demand, Home};
use crate::events::{BundleKind, Part};
use crate::host::Class;
use crate::sys::{Attr, Flags};

/// Parts that ask to be counted together: those of a bundle, or one by itself.
#[derive(Clone)]
pub(super) struct Claim<'a> {
    pub parts: Vec<ColumnPart<'a>>,
    pub bundle: Option<BundleKind>,
}

impl<'a> Claim<'a> {
    pub fn lone(part: ColumnPart<'a>) -> Self {
        Self {
            parts: vec![part],
            bundle: None,
        }
    }

    pub fn can_be_parted(&self) -> bool {
        matches!(self.bundle, Some(BundleKind::Weak | BundleKind::Metric))
    }

    pub fn is_pinned(&self) -> bool {
        self.parts.iter().any(|each| each.part.flags.pinned)
    }
}

/// Counters with equal keys always read the same, so one serves for all.
#[derive(PartialEq, Eq, Hash)]
struct Key {
    kind: Option<u32>,
    /// The config words or, where they are unknown, the event's name.
    config: Result<[u64; 5], String>,
    bp_type: u32,
    flags: Flags,
    filter: Option<String>,
}

/// The distinct counters that one home's claims need.
pub(super) struct Pool {
    pub home: Home,
    pub counters: IndexVec<CounterId, Counter>,
    by_key: HashMap<Key, CounterId>,
}

impl Pool {
    pub fn new(home: Home, claims: &[Claim]) -> Self {
        let mut pool = Self {
            home,
            counters: IndexVec::new(),
            by_key: HashMap::new(),
        };
        // Numbering the counters in the order typed lets the groups keep that order.
        let mut parts: Vec<&ColumnPart> = claims.iter().flat_map(|claim| &claim.parts).collect();
        parts.sort_by_key(|each| each.id);
        for each in parts {
            pool.counter_for(each);
        }
        pool
    }

    pub fn is_breakpoints(&self) -> bool {
        self.home.pmu.kind == Some(Attr::BREAKPOINT)
    }

    /// Whether the PMU has no counters to run out of.
    pub fn is_unlimited(&self) -> bool {
        self.home.pmu.class == Class::Software && !self.is_breakpoints()
    }

    pub fn get(&self, members: &[CounterId]) -> Vec<&Counter> {
        members
            .iter()
            .map(|&member| &self.counters[member])
            .collect()
    }

    /// The counter for `part`, which is added if the pool has none like it.
    pub fn intern(&mut self, part: &Part, filter: Option<&String>, name: &str) -> CounterId {
        let mut key = Key {
            kind: part.kind,
            config: part.config.clone().map_err(|_| name.to_ascii_lowercase()),
            bp_type: part.bp_type,
            flags: part.flags,
            filter: filter.cloned(),
        };
        // A generic event and the vendor event behind it are one.
        if part.pmu.class == Class::Core
            && let Ok(config) = &mut key.config
            && let Some(vendor) = part.vendor_config()
        {
            key.kind = None;
            config[0] = vendor;
        }
        if let Some(&known) = self.by_key.get(&key) {
            return known;
        }
        let takes_counter = part.pmu == self.home.pmu && !self.is_unlimited();
        let id = self.counters.push(Counter {
            part: part.clone(),
            filter: filter.cloned(),
            name: name.to_owned(),
            demand: if takes_counter {
                Demand::of(part)
            } else {
                Demand::NONE
            },
            must_lead: false,
            anchor: None,
        });
        self.by_key.insert(key, id);
        id
    }

    fn counter_for(&mut self, each: &ColumnPart) -> CounterId {
        self.intern(
            each.part,
            each.column.filter.as_ref(),
            &each.column.event.name,
        )
    }

    /// The claim's counters, with the leader that they need if the user left it out.
    pub fn block(&mut self, claim: &Claim) -> Block {
        let mut block = Block {
            tie: match claim.bundle {
                Some(BundleKind::Braces) => Tie::Braces,
                Some(BundleKind::Weak) => Tie::Weak,
                Some(BundleKind::Metric) | None => Tie::Loose,
            },
            exclusive: claim.parts.iter().any(|each| each.part.flags.exclusive),
            pinned: claim.is_pinned(),
            ..Block::default()
        };
        for (position, each) in claim.parts.iter().enumerate() {
            block.members.push(self.counter_for(each));
            block.readers.push(Reader {
                column: each.id,
                position,
            });
        }
        if let Some(leader) = claim
            .parts
            .iter()
            .find_map(|each| each.part.required_leader())
        {
            let leader = self.intern(&leader, None, "slots");
            self.counters[leader].must_lead = true;
            if !block.members.contains(&leader) {
                block.members.push(leader);
            }
        }
        block
    }

    /// A block for each claim, but for lone events that can read another block's counter.
    pub fn blocks(&mut self, claims: &[Claim]) -> Vec<Block> {
        let mut blocks: Vec<Block> = Vec::new();
        let mut lone_blocks = Vec::new();
        for claim in claims {
            let block = self.block(claim);
            if claim.bundle.is_some() {
                blocks.push(block)
            } else {
                lone_blocks.push(block)
            }
        }

        // Where each counter first appears: the block, and the position in it.
        let mut first_seen: HashMap<CounterId, (usize, usize)> = HashMap::new();
        for (index, block) in blocks.iter().enumerate() {
            for (position, &member) in block.members.iter().enumerate() {
                first_seen.entry(member).or_insert((index, position));
            }
        }
        // Only one group with a given leader runs at a time, so its lone followers stay together.
        let mut led_by: HashMap<CounterId, usize> = HashMap::new();
        for lone in lone_blocks {
            let (member, column) = (lone.members[0], lone.readers[0].column);
            if let Some(&(index, position)) = first_seen.get(&member) {
                blocks[index].readers.push(Reader { column, position });
                continue;
            }
            let leader = lone
                .members
                .iter()
                .copied()
                .find(|&each| self.counters[each].must_lead);
            if let Some(&index) = leader.and_then(|leader| led_by.get(&leader)) {
                let position = blocks[index].members.len();
                blocks[index].members.push(member);
                blocks[index].readers.push(Reader { column, position });
                first_seen.insert(member, (index, position));
                continue;
            }
            if let Some(leader) = leader {
                led_by.insert(leader, blocks.len());
            }
            for (position, &each) in lone.members.iter().enumerate() {
                first_seen.entry(each).or_insert((blocks.len(), position));
            }
            blocks.push(lone);
        }
        blocks
    }

    /// The one leader that the blocks need, with all of its followers; `None` if they need none or
    /// several. These take no general counter, so every group can have a copy.
    pub fn leader_and_followers(&self, blocks: &[Block]) -> Option<Vec<CounterId>> {
        let mut leaders = Vec::new();
        let mut followers = Vec::new();
        for &member in blocks.iter().flat_map(|block| &block.members) {
            let counter = &self.counters[member];
            if counter.must_lead && !leaders.contains(&member) {
                leaders.push(member);
            } else if counter.part.required_leader().is_some() && !followers.contains(&member) {
                followers.push(member);
            }
        }
        (leaders.len() == 1).then(|| [leaders, followers].concat())
    }
}

/// Takes `members` out of the loose blocks, and makes of them the block that every group gets.
pub(super) fn extract_common(blocks: &mut Vec<Block>, members: Vec<CounterId>) -> Block {
    let mut common = Block {
        members,
        ..Block::default()
    };
    for block in blocks.iter_mut().filter(|block| block.tie == Tie::Loose) {
        let all = std::mem::take(&mut block.members);
        block.members = all
            .iter()
            .copied()
            .filter(|member| !common.members.contains(member))
            .collect();
        for reader in std::mem::take(&mut block.readers) {
            let position_in = |members: &[CounterId]| {
                members
                    .iter()
                    .position(|&each| each == all[reader.position])
            };
            if let Some(position) = position_in(&common.members) {
                common.readers.push(Reader { position, ..reader });
            } else if let Some(position) = position_in(&block.members) {
                block.readers.push(Reader { position, ..reader });
            }
        }
    }
    blocks.retain(|block| !block.members.is_empty());
    common
}
