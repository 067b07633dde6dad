//! Finds the claims that could never get on the counters, and breaks them up or leaves them out.

use super::{Crowding, Scheduler, schedule};
use crate::events::{BundleKind, ColumnId};
use crate::plan::draft::CounterId;
use crate::plan::judge::demands;
use crate::plan::pool::Claim;
use crate::plan::{Oversized, Reach, Verdict};

impl Scheduler<'_> {
    /// Whether `members` can be on the counters beside the resident ones.
    pub(super) fn verdict(&self, members: &[CounterId], crowding: Crowding) -> Verdict {
        let all = [&self.resident, members].concat();
        self.judge
            .verdict(&self.pool.get(&all), Reach::TightestCpu, || {
                crowding.capacity
            })
    }

    /// Whether the claim would get on the counters as one group.
    fn can_run(&mut self, claim: &Claim, crowding: Crowding) -> bool {
        let members = self.pool.block(claim).members;
        let can_be_parted = claim.can_be_parted();
        if can_be_parted
            && !self
                .judge
                .may_share_group(&demands(&self.pool.get(&members)))
        {
            return false;
        }
        if claim.bundle.is_none() && !claim.is_pinned() {
            // One event needs no trial unless it looks too large. With no counter free at all it
            // starves nobody, and may yet get one.
            let all = [&self.resident[..], &members].concat();
            if crowding.capacity.general == 0
                || crowding.capacity.fits(&demands(&self.pool.get(&all)))
            {
                return true;
            }
        }
        match self.verdict(&members, crowding) {
            Verdict::Runs => true,
            Verdict::Refused => false,
            // A trial ranks below every other user, so as to disturb none. The real group may not.
            Verdict::CrowdedOut if claim.is_pinned() => crowding.has_rival,
            Verdict::CrowdedOut => !can_be_parted && self.shares_turns(crowding),
        }
    }

    /// Breaks up, or leaves out, what could never run: an open group that does not fit would
    /// starve those behind it. Pinned groups choose first, and become resident.
    pub(super) fn viable<'c>(
        &mut self,
        mut claims: Vec<Claim<'c>>,
        crowding: Crowding,
    ) -> Vec<Claim<'c>> {
        claims.sort_by_key(|claim| !claim.is_pinned());
        let mut kept = Vec::new();
        for claim in claims {
            if self.can_run(&claim, crowding) {
                if claim.is_pinned() && !self.options.exact {
                    let members = self.pool.block(&claim).members;
                    self.resident.extend(members);
                }
                kept.push(claim);
            } else if claim.is_pinned() || matches!(claim.bundle, None | Some(BundleKind::Braces)) {
                let oversized = Oversized {
                    columns: claim.parts.iter().map(|each| each.id).collect(),
                    pmu: self.pool.home.pmu.clone(),
                    free: crowding.capacity.general,
                    split: self.split(&claim, crowding),
                };
                self.plan.add_oversized(oversized);
            } else {
                self.break_up(claim, &mut kept);
            }
        }
        kept
    }

    /// Adds each of the claim's events to `kept` as a claim of its own.
    pub(super) fn break_up<'c>(&mut self, claim: Claim<'c>, kept: &mut Vec<Claim<'c>>) {
        for each in claim.parts {
            if each.part.pmu == self.pool.home.pmu {
                kept.push(Claim::lone(each));
            } else {
                // A software event was in this group only for its company.
                let lone = vec![Claim::lone(each)];
                schedule(&each.home(), lone, self.levels, self.options, self.plan);
            }
        }
    }

    /// Cuts a claim, in the order typed, into groups that run.
    fn split(&mut self, claim: &Claim, crowding: Crowding) -> Vec<Vec<ColumnId>> {
        let columns = |claim: &Claim| claim.parts.iter().map(|each| each.id).collect::<Vec<_>>();
        let mut groups = Vec::new();
        let mut growing = Claim {
            parts: Vec::new(),
            bundle: claim.bundle,
        };
        for &each in &claim.parts {
            growing.parts.push(each);
            if growing.parts.len() > 1 && !self.can_run(&growing, crowding) {
                growing.parts.pop();
                groups.push(columns(&growing));
                growing.parts = vec![each];
            }
        }
        groups.push(columns(&growing));
        groups
    }
}
