//! Anchors: instructions, and perhaps cycles, counted in every group of a rotation.
//!
//! While just one group is on the counters at a time, the copies of an event add up to its exact
//! total. Each other event can then be estimated from the work that was done, and not from time alone.

use super::draft::{Block, CounterId, Draft, Reader};
use super::pack::Packer;
use super::pool::{Pool, extract_common};
use super::{Demand, GroupId, Place, Plan, Rotation};
use crate::events::Part;
use crate::host::Class;
use crate::sys::{Attr, Flags};
use crate::table::generic;

/// Anchors may add groups only if there are this many general counters for each that they take,
/// and more than this in all.
const COUNTERS_PER_ANCHOR: u32 = 3;

/// An anchor is an event that every group counts, so that the others can be estimated from it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Anchor {
    Instructions,
    Cycles,
}

impl Anchor {
    pub fn name(self) -> &'static str {
        match self {
            Self::Instructions => "instructions",
            Self::Cycles => "cycles",
        }
    }

    fn generic_config(self) -> u64 {
        match self {
            Self::Instructions => generic::INSTRUCTIONS,
            Self::Cycles => generic::CYCLES,
        }
    }
}

/// An anchoring says which anchors a rotation has, and what they cost.
#[derive(Debug, Clone)]
pub struct Anchoring {
    pub anchors: Vec<Anchor>,
    /// The general counters that they take in each group.
    pub counters: u32,
    /// How the events would have taken turns with no anchor.
    pub without: Rotation,
}

/// A candidate is an anchor with the counter that would count it.
pub(super) type Candidate = (Anchor, CounterId);

/// Adds the anchors that the PMU has to the pool, instructions first. Cycles never come alone.
pub(super) fn candidates(pool: &mut Pool) -> Vec<Candidate> {
    let mut candidates = Vec::new();
    let Some(model) = widest_event(pool) else {
        return candidates;
    };
    for anchor in [Anchor::Instructions, Anchor::Cycles] {
        let pmu = &model.pmu;
        let Some(config) = pmu.vendor_config(Some(Attr::HARDWARE), anchor.generic_config()) else {
            break;
        };
        let part = model.with_raw_config(config);
        if part.is_unlisted() {
            break;
        }
        let counter = match dedicated_twin(pool, &part) {
            Some(twin) => twin,
            None => pool.intern(&part, None, anchor.name()),
        };
        candidates.push((anchor, counter));
    }
    candidates
}

/// A core event that counts in every state in which any of the pool's does, and in no other.
fn widest_event(pool: &Pool) -> Option<Part> {
    let pmu = &pool.home.pmu;
    if pmu.class != Class::Core {
        return None;
    }
    let parts: Vec<&Part> = pool
        .counters
        .iter()
        .map(|counter| &counter.part)
        .filter(|part| part.pmu == *pmu)
        .collect();
    let mut widest = Part::clone(parts.first()?);
    widest.flags = Flags {
        exclude_user: parts.iter().all(|part| part.flags.exclude_user),
        exclude_kernel: parts.iter().all(|part| part.flags.exclude_kernel),
        exclude_hv: parts.iter().all(|part| part.flags.exclude_hv),
        exclude_idle: parts.iter().all(|part| part.flags.exclude_idle),
        exclude_host: parts.iter().all(|part| part.flags.exclude_host),
        exclude_guest: parts.iter().all(|part| part.flags.exclude_guest),
        pinned: false,
        exclusive: false,
    };
    Some(widest)
}

/// Intel has a second code for the event of each dedicated counter, which no other counter takes.
fn dedicated_twin(pool: &Pool, part: &Part) -> Option<CounterId> {
    let dedicated = Demand::of(part).dedicated?;
    pool.counters.position(|counter| {
        counter.demand.dedicated == Some(dedicated)
            && counter.demand.mask == 0
            && counter.part.flags == part.flags
    })
}

/// Packs the blocks again with the anchors that are worth their cost, if any are.
///
/// `without` is the best rotation with no anchor. `may_idle` says that the target has pauses in
/// which time passes and nothing is counted, which only anchors can see.
pub(super) fn pack(
    packer: &Packer,
    candidates: &[Candidate],
    without: &Rotation,
    may_idle: bool,
) -> Option<(Vec<Draft>, Anchoring)> {
    let mut chosen = candidates.get(..1)?;
    let mut drafts = pack_with(packer, chosen)?;

    let is_free = without.is_one_at_a_time() && drafts.len() <= without.ticks();
    // With few events, each is on the counters for most of the time, and that is worth more.
    let is_crowded = without.longest_gap() > 1;
    let is_worth_a_cost = (may_idle || is_crowded) && are_affordable(packer, chosen);
    if !is_free && !is_worth_a_cost {
        return None;
    }
    if candidates.len() > chosen.len()
        && let Some(with_cycles) = pack_with(packer, candidates)
        && (with_cycles.len() <= drafts.len() || may_idle && are_affordable(packer, candidates))
    {
        chosen = candidates;
        drafts = with_cycles;
    }

    let anchoring = Anchoring {
        anchors: chosen.iter().map(|&(anchor, _)| anchor).collect(),
        counters: load(packer, chosen),
        without: without.clone(),
    };
    Some((drafts, anchoring))
}

/// The general counters that these anchors take.
fn load(packer: &Packer, anchors: &[Candidate]) -> u32 {
    let members: Vec<CounterId> = anchors.iter().map(|&(_, counter)| counter).collect();
    packer.load(&members)
}

fn are_affordable(packer: &Packer, anchors: &[Candidate]) -> bool {
    let general = packer.capacity.general;
    general > COUNTERS_PER_ANCHOR && load(packer, anchors) * COUNTERS_PER_ANCHOR <= general
}

fn pack_with(packer: &Packer, anchors: &[Candidate]) -> Option<Vec<Draft>> {
    let mut blocks: Vec<Block> = packer.blocks.to_vec();
    let mut members = packer.common.members.clone();
    members.extend(anchors.iter().map(|&(_, counter)| counter));
    // The members that were common already keep their positions, and so their readers.
    let mut common = extract_common(&mut blocks, members);
    common.readers.extend(&packer.common.readers);
    let anchored = Packer {
        common: &common,
        blocks: &blocks,
        ..*packer
    };
    anchored.for_single_turns()
}

/// Has each column whose counter is in every draft read all of the copies.
/// The drafts must never be on the counters together.
pub(super) fn read_all_copies(drafts: &mut [Draft]) {
    let mut wanted = Vec::new();
    for draft in drafts.iter() {
        for reader in &draft.readers {
            let member = draft.members[reader.position];
            let is_everywhere = drafts.iter().all(|other| other.members.contains(&member));
            if is_everywhere && !wanted.contains(&(reader.column, member)) {
                wanted.push((reader.column, member));
            }
        }
    }
    for draft in drafts {
        for &(column, member) in &wanted {
            let is_read = draft.readers.iter().any(|reader| reader.column == column);
            if !is_read && let Some(position) = draft.members.iter().position(|&own| own == member)
            {
                draft.readers.push(Reader { column, position });
            }
        }
    }
}

/// Once groups are split, copies no longer add up, and would only take turns from other events.
/// So the only ones kept are those in braces, and the first of an anchor that a column reads.
pub(super) fn leave_out_of_fallbacks(plan: &mut Plan, rotating: &[GroupId]) {
    for (turn, &id) in rotating.iter().enumerate() {
        let group = &mut plan.groups[id];
        group.fallback.retain(|members| {
            let &[member] = &members[..] else {
                return true;
            };
            let place = Place { group: id, member };
            let is_read = || plan.places.iter().any(|places| places.contains(&place));
            member == 0 || group.counters[member].anchor.is_none() || turn == 0 && is_read()
        });
    }
}
