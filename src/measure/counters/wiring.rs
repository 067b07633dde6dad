//! Ties a column to its open counters, and to the anchors that it is estimated from.

use std::collections::HashMap;

use index_vec::IndexVec;

use super::copies::{Anchors, Copies, GroupAnchors, Member};
use super::track::{Aid, Estimator, Source, Track};
use super::{OpenGroupId, OpenGroups};
use crate::host::{Class, CpuList};
use crate::plan::{Anchor, GroupId, Place, Plan};
use crate::results::RowId;
use crate::results::reading::{RateSeries, Turns};
use crate::sys::Site;

/// Where each of the plan's groups was opened, with the row that it adds to there.
pub(super) type Opened = IndexVec<GroupId, Vec<(OpenGroupId, RowId)>>;

/// A wiring knows where a plan's groups are open, and makes the tracks that read them.
pub(super) struct Wiring<'a> {
    plan: &'a Plan,
    opened: &'a Opened,
    groups: &'a OpenGroups,
    at_site: HashMap<(GroupId, &'a Site), OpenGroupId>,
}

impl<'a> Wiring<'a> {
    pub fn new(plan: &'a Plan, opened: &'a Opened, groups: &'a OpenGroups) -> Self {
        let mut at_site = HashMap::new();
        for (planned, at_sites) in opened.iter_enumerated() {
            for &(id, _) in at_sites {
                at_site.insert((planned, &groups[id].site), id);
            }
        }
        Self {
            plan,
            opened,
            groups,
            at_site,
        }
    }

    /// A track at each site for one PMU's copies of an event.
    pub fn tracks(&self, copies: &[Place], cell: impl Fn(RowId) -> usize) -> Vec<Track> {
        let mut tracks = Vec::new();
        for &(id, row) in &self.opened[copies[0].group] {
            tracks.push(self.track(copies, id, cell(row)));
        }
        tracks
    }

    /// Further tracks, by which each CPU of these cores also adds to the rows of the others.
    pub fn tracks_to_siblings(
        &self,
        copies: &[Place],
        cores: &[CpuList],
        cell: impl Fn(RowId) -> usize,
    ) -> Vec<Track> {
        let mut tracks = Vec::new();
        for core in cores {
            let mut threads = self.opened[copies[0].group].clone();
            threads.retain(|&(id, _)| {
                self.groups[id]
                    .site
                    .cpu()
                    .is_some_and(|cpu| core.contains(cpu))
            });
            for &(id, own_row) in &threads {
                for &(_, row) in threads.iter().filter(|(_, row)| *row != own_row) {
                    tracks.push(self.track(copies, id, cell(row)));
                }
            }
        }
        tracks
    }

    /// The track at the site of `id`, which is the open group of the first copy.
    fn track(&self, copies: &[Place], id: OpenGroupId, cell: usize) -> Track {
        let first = copies[0];
        let group = &self.plan.groups[first.group];
        let counter = &group.counters[first.member];
        let own = vec![(id, first.member)];
        if counter.part.is_snapshot() {
            return Track::new(cell, Source::Level(id, first.member), None);
        }
        if group.home.pmu.class == Class::Software || group.is_pinned() {
            return Track::new(cell, Source::Counters(own), None);
        }

        let site = &self.groups[id].site;
        let tick = group.home.pmu.tick();
        let estimator = |gap: usize, aid| {
            let gap = tick * gap as u64;
            let series = RateSeries::new(Turns { tick, gap });
            Some(Estimator { series, aid })
        };
        if copies.len() == 1 {
            let aid = self.anchors(first, site).map_or(Aid::None, Aid::Anchors);
            return Track::new(cell, Source::Counters(own), estimator(group.gap, aid));
        }
        let members = self.members(copies, site);
        if counter.is_led() {
            return Track::new(cell, Source::Counters(members), estimator(0, Aid::None));
        }
        let aid = Aid::Copies(Copies::new(members, tick));
        Track::new(cell, Source::Counters(own), estimator(group.gap, aid))
    }

    /// A thread that ends while the groups are opened has the first of them and not the rest.
    fn members(&self, copies: &[Place], site: &Site) -> Vec<Member> {
        let mut members = Vec::new();
        for place in copies {
            if let Some(&id) = self.at_site.get(&(place.group, site)) {
                members.push((id, place.member));
            }
        }
        members
    }

    /// The anchors that the counter at `place` can be estimated from.
    fn anchors(&self, place: Place, site: &Site) -> Option<Anchors> {
        let own = self.anchors_in(place.group, site)?;
        let group = &self.plan.groups[place.group];
        // A software event, or one that counts for the sibling too, goes on while this thread halts.
        let part = &group.counters[place.member].part;
        if part.pmu != group.home.pmu || part.counts_whole_core() {
            return None;
        }
        let mut schedules = self.plan.schedules.iter();
        let schedule = schedules.find(|schedule| schedule.rotating.contains(&place.group))?;
        let all: Option<Vec<GroupAnchors>> = schedule
            .rotating
            .iter()
            .map(|&other| self.anchors_in(other, site))
            .collect();
        Some(Anchors::new(own, &all?, group.home.pmu.tick()))
    }

    fn anchors_in(&self, planned: GroupId, site: &Site) -> Option<GroupAnchors> {
        let group = &self.plan.groups[planned];
        Some(GroupAnchors {
            instructions: group.position_of(Anchor::Instructions)?,
            cycles: group.position_of(Anchor::Cycles),
            group: *self.at_site.get(&(planned, site))?,
        })
    }
}
