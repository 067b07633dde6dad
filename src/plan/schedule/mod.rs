//! Turns the claims on one PMU into groups, and adds them to the plan.

mod topdown;
mod viable;

pub(super) use topdown::UpperLevels;

use super::anchors::{self, Anchoring};
use super::draft::{Block, CounterId, Draft, Tie};
use super::judge::{Judge, demands};
use super::pack::{Authority, Packer};
use super::pool::{Claim, Pool};
use super::{
    Capacity, Group, GroupId, Home, Options, Plan, Reach, Rotation, Schedule, Shortage, Verdict,
    pairs,
};
use crate::host::Class;

/// A read of a larger group more often meets a child's half-built copy, and has to be retried.
const MAX_GROUP: usize = 128;

pub(super) fn schedule(
    home: &Home,
    claims: Vec<Claim>,
    levels: &UpperLevels,
    options: &Options,
    plan: &mut Plan,
) {
    let mut pool = Pool::new(home.clone(), &claims);
    let mut resident = Vec::new();
    if let Some(reserved) = options.reserved.filter(|part| part.pmu == home.pmu) {
        resident.push(pool.intern(reserved, None, ""));
    }
    let judge = Judge::new(&home.pmu, options);
    let mut scheduler = Scheduler {
        pool,
        judge,
        levels,
        options,
        plan,
        resident,
    };
    if !scheduler.count_all_at_once(&claims) {
        scheduler.share_counters(claims);
    }
}

struct Scheduler<'a> {
    pool: Pool,
    judge: Judge<'a>,
    levels: &'a UpperLevels,
    options: &'a Options<'a>,
    plan: &'a mut Plan,
    /// Counters that are on the PMU all the time: a reference, and then those that are pinned.
    resident: Vec<CounterId>,
}

/// What is known once everything has turned out not to fit.
#[derive(Clone, Copy)]
struct Crowding {
    capacity: Capacity,
    /// Whether another program holds some of the counters.
    has_rival: bool,
}

/// A packing is a home's flexible groups, and how they take turns.
struct Packing {
    drafts: Vec<Draft>,
    rotation: Rotation,
    anchoring: Option<Anchoring>,
}

impl Packing {
    fn plain(drafts: Vec<Draft>, rotation: Rotation) -> Self {
        Self {
            drafts,
            rotation,
            anchoring: None,
        }
    }
}

impl Scheduler<'_> {
    fn capacity(&self) -> Capacity {
        self.judge.capacity(&Vec::from_iter(&self.pool.counters))
    }

    /// Plans to count everything all the time, if that can be done.
    fn count_all_at_once(&mut self, claims: &[Claim]) -> bool {
        let blocks = self.pool.blocks(claims);
        let drafts = self.drafts_if_all_fit(&blocks);
        if !self.pool.is_unlimited() {
            let mut members = self.resident.clone();
            members.extend(drafts.iter().flat_map(|draft| &draft.members));
            let counters = self.pool.get(&members);
            let must_take_turns = drafts.len() > 1 && drafts.iter().any(|draft| draft.exclusive);
            let is_misplaced =
                drafts.len() > 1 && counters.iter().any(|counter| counter.demand.is_unenforced);
            // Nothing could be done for a single event on any other CPU.
            let reach = if members.len() > 1 {
                Reach::AllCpus
            } else {
                Reach::TightestCpu
            };
            if must_take_turns
                || is_misplaced
                || self.judge.verdict(&counters, reach, || self.capacity()) != Verdict::Runs
            {
                return false;
            }
        }
        let capacity = if self.judge.has_trials() {
            None
        } else {
            Some(self.capacity())
        };
        let (pinned, flexible): (Vec<Draft>, Vec<Draft>) =
            drafts.into_iter().partition(|draft| draft.pinned);
        let rotation = Rotation::all_on(flexible.len());
        self.add_schedule(capacity, &pinned, Packing::plain(flexible, rotation));
        true
    }

    /// The user's own groups as they are, and the rest together.
    fn drafts_if_all_fit(&self, blocks: &[Block]) -> Vec<Draft> {
        let mut together: Vec<Draft> = Vec::new();
        let mut apart = Vec::new();
        for block in blocks {
            if self.options.ungrouped || block.tie != Tie::Loose || block.exclusive || block.pinned
            {
                apart.push(Draft::of(block));
                continue;
            }
            let has_room = |draft: &&mut Draft| {
                let mut grown = draft.members.clone();
                grown.extend(draft.newcomers(block));
                draft.members.len() < MAX_GROUP
                    && self.judge.may_share_group(&demands(&self.pool.get(&grown)))
            };
            match together.last_mut().filter(has_room) {
                Some(draft) => draft.add(block),
                None => together.push(Draft::of(block)),
            }
        }
        together.append(&mut apart);
        together
    }

    /// Plans for more events than there are counters.
    fn share_counters(&mut self, mut claims: Vec<Claim>) {
        let capacity = self.capacity();
        let shortage = self.survey(capacity);
        let crowding = Crowding {
            capacity,
            has_rival: shortage.as_ref().is_some_and(|shortage| shortage.rival),
        };
        let exact = self.options.exact;
        let rotates = !exact && !self.pool.is_breakpoints();
        let is_packed = rotates && !self.options.ungrouped;
        if is_packed {
            claims = pairs::join(claims);
        }
        let asked = claims.len();
        let mut claims = self.viable(claims, crowding);
        // Pinned groups outrank whoever holds the counters, so to them alone it is no shortage.
        let is_felt = claims.len() != asked || claims.iter().any(|claim| !claim.is_pinned());
        if is_felt && let Some(shortage) = shortage {
            self.plan.add_shortage(shortage);
        }
        let mut in_every_group = Vec::new();
        if is_packed {
            in_every_group = self.topdown_counters(&claims, crowding);
            claims = self.make_room(&in_every_group, claims, crowding);
        }
        let (pinned, mut blocks): (Vec<Block>, Vec<Block>) = self
            .pool
            .blocks(&claims)
            .into_iter()
            .partition(|block| block.pinned && !exact);
        let common = topdown::common_block(&mut blocks, in_every_group);
        let packer = self.packer(&common, &blocks, crowding);

        if exact {
            for (pass, draft) in packer.for_passes().iter().enumerate() {
                let group = self.add_group(draft);
                self.plan.groups[group].pass = pass;
            }
            return;
        }
        let (drafts, rotation) = if !rotates {
            // The kernel does not multiplex breakpoints, so only the first group is counted.
            let mut drafts = packer.for_passes();
            let late =
                drafts.split_off(drafts.len().min(usize::from(crowding.capacity.general > 0)));
            self.plan.without_slot.extend(
                late.iter()
                    .flat_map(|draft| &draft.readers)
                    .map(|reader| reader.column),
            );
            let rotation = Rotation::all_on(drafts.len());
            (drafts, rotation)
        } else if self.options.ungrouped {
            let drafts: Vec<Draft> = blocks.iter().map(Draft::of).collect();
            let rotation = packer.rotation(&drafts, Authority::Machine);
            (drafts, rotation)
        } else {
            packer.for_rotation()
        };
        let pinned: Vec<Draft> = pinned.iter().map(Draft::of).collect();
        let mut packing = Packing::plain(drafts, rotation);
        if is_packed && packing.rotation.longest_gap() > 0 && self.copies_would_add_up(crowding) {
            self.anchor(&mut packing, &common, &blocks, crowding);
        }
        self.add_schedule(Some(crowding.capacity), &pinned, packing);
    }

    fn packer<'p>(
        &'p self,
        common: &'p Block,
        blocks: &'p [Block],
        crowding: Crowding,
    ) -> Packer<'p> {
        Packer {
            counters: &self.pool.counters,
            judge: self.judge,
            capacity: crowding.capacity,
            resident: &self.resident,
            common,
            blocks,
            shares_turns: self.shares_turns(crowding),
        }
    }

    /// Whether the running times of groups that are on one at a time would show that they missed
    /// nothing. A rival's turns leave gaps, and a cgroup's times are too loose to tell.
    fn copies_would_add_up(&self, crowding: Crowding) -> bool {
        self.options.anchored && !self.shares_turns(crowding) && self.pool.home.cgroup.is_none()
    }

    /// Packs again with anchors if that is better, and has what is in every group read from all.
    fn anchor(
        &mut self,
        packing: &mut Packing,
        common: &Block,
        blocks: &[Block],
        crowding: Crowding,
    ) {
        let candidates = anchors::candidates(&mut self.pool);
        // The anchors may want dedicated counters that nothing has asked about yet.
        let capacity = self.capacity();
        let packer = self.packer(
            common,
            blocks,
            Crowding {
                capacity,
                ..crowding
            },
        );
        match anchors::pack(
            &packer,
            &candidates,
            &packing.rotation,
            self.options.on_cpus,
        ) {
            Some((drafts, anchoring)) => {
                for &(anchor, counter) in &candidates[..anchoring.anchors.len()] {
                    self.pool.counters[counter].anchor = Some(anchor);
                }
                *packing = Packing {
                    rotation: Rotation::one_at_a_time(drafts.len()),
                    drafts,
                    anchoring: Some(anchoring),
                };
            }
            None if packer.never_overlap(&packing.drafts) => {}
            None => return,
        }
        anchors::read_all_copies(&mut packing.drafts);
    }

    /// Corrects the tables' account of which counters each event can use, and says who holds any.
    fn survey(&mut self, capacity: Capacity) -> Option<Shortage> {
        if !self.judge.has_trials() || self.pool.is_breakpoints() {
            return None;
        }
        for counter in &mut self.pool.counters {
            counter.demand.mask = self.judge.true_mask(counter, capacity);
        }
        Shortage::of(
            &self.pool.home.pmu,
            capacity,
            (self.options.watchdog_is_on)(),
        )
    }

    /// Groups on whole CPUs rank with other tools' and rotate with them, where a task's rank below.
    fn shares_turns(&self, crowding: Crowding) -> bool {
        crowding.has_rival && (self.options.on_cpus || self.pool.home.pmu.class == Class::Uncore)
    }

    fn add_schedule(&mut self, capacity: Option<Capacity>, pinned: &[Draft], packing: Packing) {
        let Packing {
            drafts,
            rotation,
            anchoring,
        } = packing;
        let pinned: Vec<GroupId> = pinned.iter().map(|draft| self.add_group(draft)).collect();
        let rotating: Vec<GroupId> = drafts.iter().map(|draft| self.add_group(draft)).collect();
        if anchoring.is_some() {
            anchors::leave_out_of_fallbacks(self.plan, &rotating);
        }
        if !self.pool.is_unlimited() {
            let schedule = Schedule {
                home: self.pool.home.clone(),
                capacity,
                pinned,
                rotating,
                rotation,
                anchoring,
            };
            schedule.predict(&mut self.plan.groups);
            self.plan.schedules.push(schedule);
        }
    }

    /// Adds a draft to the plan, as a group of the first pass that is always on the counters.
    fn add_group(&mut self, draft: &Draft) -> GroupId {
        let finished = draft.finish(&self.pool.counters);
        let mut group = Group::new(self.pool.home.clone(), finished.counters);
        // Only a flexible group on real counters can be kept off them, and so need splitting.
        if !draft.pinned && !draft.exclusive && self.pool.home.pmu.class != Class::Software {
            group.fallback = finished.fallback;
        }
        let id = self.plan.groups.push(group);
        for reader in finished.readers {
            self.plan.places[reader.column].push(reader.in_group(id));
        }
        id
    }
}
