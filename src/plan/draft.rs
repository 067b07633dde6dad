//! Groups in the making, and the blocks of counters that they are made of.

use index_vec::{IndexSlice, define_index_type};

use super::{Counter, Place};
use crate::events::ColumnId;

define_index_type! {
    /// One of a pool's distinct counters. They are numbered in the order typed.
    pub(super) struct CounterId = usize;
}

pub(super) type Counters = IndexSlice<CounterId, [Counter]>;

/// A column, and the position of the counter that it reads.
#[derive(Debug, Clone, Copy)]
pub(super) struct Reader {
    pub column: ColumnId,
    pub position: usize,
}

/// How firmly the counters of a block are tied together.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Tie {
    /// They should share a group, and may share counters with the rest of it.
    #[default]
    Loose,
    /// Braces with `:W`. Each gets a counter of its own, and they may be parted if they must.
    Weak,
    /// Braces. Each gets a counter of its own, and they are never parted.
    Braces,
}

/// Counters that the packer keeps in one group.
#[derive(Debug, Clone, Default)]
pub(super) struct Block {
    pub members: Vec<CounterId>,
    pub readers: Vec<Reader>,
    pub tie: Tie,
    pub exclusive: bool,
    pub pinned: bool,
}

/// A group that is still being packed.
#[derive(Debug, Clone, Default)]
pub(super) struct Draft {
    pub members: Vec<CounterId>,
    pub readers: Vec<Reader>,
    pub exclusive: bool,
    pub pinned: bool,
    /// The positions of each set of members that stood in braces.
    braces: Vec<Vec<usize>>,
    /// How many of the first members are there because every group has them.
    common: usize,
    blocks: usize,
}

impl Draft {
    /// A draft with nothing in it but the block that every group gets.
    pub fn starting_with(common: &Block) -> Self {
        let mut draft = Self::of(common);
        draft.common = draft.members.len();
        draft.blocks = 0;
        draft
    }

    pub fn of(block: &Block) -> Self {
        let mut draft = Self::default();
        draft.add(block);
        draft
    }

    /// Whether it has nothing that the other groups do not have too.
    pub fn is_bare(&self) -> bool {
        self.blocks == 0
    }

    /// The lowest of its own counters, which is the one that was typed first.
    pub fn first_typed(&self) -> Option<CounterId> {
        self.members[self.common..].iter().copied().min()
    }

    /// The position of a counter that `block` could read here in place of opening its own.
    fn reusable(&self, member: CounterId, block: &Block) -> Option<usize> {
        let shared = if block.tie == Tie::Loose {
            &self.members[..]
        } else {
            &self.members[..self.common]
        };
        shared.iter().position(|&known| known == member)
    }

    /// The counters that it would gain from `block`.
    pub fn newcomers<'a>(&'a self, block: &'a Block) -> impl Iterator<Item = CounterId> + 'a {
        block
            .members
            .iter()
            .copied()
            .filter(|&member| self.reusable(member, block).is_none())
    }

    pub fn add(&mut self, block: &Block) {
        let mut positions = Vec::with_capacity(block.members.len());
        for &member in &block.members {
            match self.reusable(member, block) {
                Some(position) => positions.push(position),
                None => {
                    positions.push(self.members.len());
                    self.members.push(member);
                }
            }
        }
        for reader in &block.readers {
            self.readers.push(Reader {
                column: reader.column,
                position: positions[reader.position],
            });
        }
        if block.tie == Tie::Braces {
            self.braces.push(positions);
        }
        self.pinned |= block.pinned;
        self.exclusive |= block.exclusive;
        self.blocks += 1;
    }

    /// Puts the members in the order in which they are opened.
    pub fn finish(&self, counters: &Counters) -> Finished {
        // The kernel hands out the lowest counters in group order, so an event that it does not
        // know to be confined to them has to come early. Anchors come last, since a split group
        // may drop them and is timed by its first member.
        let mut order: Vec<usize> = (0..self.members.len()).collect();
        order.sort_by_key(|&position| {
            let counter = &counters[self.members[position]];
            (
                !counter.must_lead,
                !counter.demand.is_unenforced,
                counter.anchor.is_some(),
            )
        });
        let mut moved_to = vec![0; order.len()];
        for (new, &old) in order.iter().enumerate() {
            moved_to[old] = new;
        }

        let mut opened: Vec<Counter> = order
            .iter()
            .map(|&old| counters[self.members[old]].clone())
            .collect();
        opened[0].part.flags.pinned = self.pinned;
        opened[0].part.flags.exclusive = self.exclusive;
        let readers = self.readers.iter().map(|reader| Reader {
            position: moved_to[reader.position],
            ..*reader
        });
        let braces = self
            .braces
            .iter()
            .map(|old| old.iter().map(|&position| moved_to[position]).collect());
        Finished {
            fallback: fallback(&opened, braces.collect()),
            counters: opened,
            readers: readers.collect(),
        }
    }
}

/// A draft with its members in their final order.
pub(super) struct Finished {
    pub counters: Vec<Counter>,
    pub readers: Vec<Reader>,
    pub fallback: Vec<Vec<usize>>,
}

impl Reader {
    pub fn in_group(self, group: super::GroupId) -> Place {
        Place {
            group,
            member: self.position,
        }
    }
}

/// The smallest groups that `counters` can be split into: single events, but for those in `braces`
/// and those that need their leader. Empty if there is nothing to split.
fn fallback(counters: &[Counter], braces: Vec<Vec<usize>>) -> Vec<Vec<usize>> {
    let is_led = |position: &usize| counters[*position].is_led();
    let mut led: Vec<usize> = (0..counters.len()).filter(is_led).collect();
    let mut groups = Vec::new();
    for tied in braces {
        if tied.iter().any(is_led) {
            led.extend(tied);
        } else {
            groups.push(tied);
        }
    }
    if !led.is_empty() {
        groups.push(led);
    }
    for position in 0..counters.len() {
        if !groups.iter().flatten().any(|&taken| taken == position) {
            groups.push(vec![position]);
        }
    }
    for group in &mut groups {
        group.sort_unstable();
        group.dedup();
    }
    groups.sort();
    if groups.len() > 1 { groups } else { Vec::new() }
}
