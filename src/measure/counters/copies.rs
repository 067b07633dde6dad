//! The groups at one site that each have a copy of some events, and take turns one at a time.

use super::{OpenGroupId, OpenGroups};
use crate::results::reading::{Reading, Work};
use crate::time::Nanos;

/// A member of an open group.
pub(super) type Member = (OpenGroupId, usize);

/// These are the copies of one event, which add up to its total if just one is on at any time.
pub(super) struct Copies {
    members: Vec<Member>,
    tick: Nanos,
    /// Their sum when it was last taken.
    taken: Reading,
}

impl Copies {
    pub fn new(members: Vec<Member>, tick: Nanos) -> Self {
        Self {
            members,
            tick,
            taken: Reading::ZERO,
        }
    }

    /// What they counted since the last call, if between them they counted all of that time once.
    pub fn take(&mut self, groups: &OpenGroups) -> Option<Reading> {
        let total = sum(&self.members, groups);
        let window = total.since(self.taken);
        self.taken = total;
        let has_gaps =
            !window.lost.is_zero() || window.running + window.running / 1000 < window.enabled;
        (!has_gaps && !self.may_overlap(total, groups)).then_some(window)
    }

    /// The plan makes groups that the kernel refuses to run together, and this checks on it. The
    /// slack is for groups being turned on, and read, one after another.
    fn may_overlap(&self, total: Reading, groups: &OpenGroups) -> bool {
        let mut longest = Nanos::ZERO;
        for &(id, member) in &self.members {
            let group = &groups[id];
            if !group.is_whole() {
                return true;
            }
            longest = longest
                .max(group.enabled())
                .max(group.reading(member).enabled);
        }
        total.running > longest + longest / 100 + self.tick
    }
}

/// The totals of copies that take turns, added up.
pub(super) fn sum(members: &[Member], groups: &OpenGroups) -> Reading {
    members
        .iter()
        .map(|&(group, member)| groups[group].reading(member))
        .reduce(Reading::with_copy)
        .unwrap_or(Reading::ZERO)
}

/// These are the positions of the anchors in one open group.
#[derive(Clone, Copy)]
pub(super) struct GroupAnchors {
    pub group: OpenGroupId,
    pub instructions: usize,
    pub cycles: Option<usize>,
}

impl GroupAnchors {
    fn work(self, groups: &OpenGroups) -> Work {
        let group = &groups[self.group];
        Work {
            instructions: group.reading(self.instructions).count,
            cycles: self.cycles.map(|member| group.reading(member).count),
        }
    }
}

/// These are the anchors as one event sees them: in its own group, and in all groups together.
pub(super) struct Anchors {
    own: GroupAnchors,
    /// What those in its own group had counted at the last read.
    last: Work,
    instructions: Copies,
    cycles: Option<Copies>,
}

impl Anchors {
    /// `all` are those of every group in the rotation, `own` included.
    pub fn new(own: GroupAnchors, all: &[GroupAnchors], tick: Nanos) -> Self {
        let instructions = all.iter().map(|each| (each.group, each.instructions));
        let cycles: Option<Vec<Member>> = all
            .iter()
            .map(|each| Some((each.group, each.cycles?)))
            .collect();
        Self {
            own,
            last: Work::default(),
            instructions: Copies::new(instructions.collect(), tick),
            cycles: cycles.map(|members| Copies::new(members, tick)),
        }
    }

    /// What those in the event's own group counted since the last call.
    pub fn advance(&mut self, groups: &OpenGroups) -> Work {
        let total = self.own.work(groups);
        let window = total.since(self.last);
        self.last = total;
        window
    }

    /// What all of them counted since the last call, if their times add up.
    pub fn take_whole(&mut self, groups: &OpenGroups) -> Option<Work> {
        let instructions = self.instructions.take(groups);
        let cycles = match &mut self.cycles {
            Some(copies) => Some(copies.take(groups)?.count),
            None => None,
        };
        Some(Work {
            instructions: instructions?.count,
            cycles,
        })
    }
}
