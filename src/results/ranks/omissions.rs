//! Notices ranks that left a part of their runs out on purpose, where others did not.

use std::collections::{BTreeMap, BTreeSet};

use super::JobFinding;
use crate::results::{Frame, Gap};
use crate::time::Nanos;

/// This follows which of a job's ranks paused their counting, or left out their children.
#[derive(Default)]
pub(super) struct Omissions {
    all_ranks: usize,
    ranks_with: BTreeMap<Gap, BTreeSet<u32>>,
    counting_of_paused_ranks: Option<Nanos>,
}

impl Omissions {
    /// `total` is the sum of `runs` runs of the rank.
    pub fn add(&mut self, rank: u32, total: &Frame, runs: u64) {
        self.all_ranks += 1;
        let Some(cover) = &total.cover else {
            return;
        };
        for gap in [Gap::Pauses, Gap::Children] {
            if cover.gaps.contains(&gap) {
                self.ranks_with.entry(gap).or_default().insert(rank);
            }
        }
        if cover.gaps.contains(&Gap::Pauses) {
            let counting = Some(total.clock.counting / runs);
            self.counting_of_paused_ranks = self.counting_of_paused_ranks.max(counting);
        }
    }

    /// The longest that counting was on in a rank that paused it. Another rank's would hide the pause.
    pub fn counting_of_paused_ranks(&self) -> Option<Nanos> {
        self.counting_of_paused_ranks
    }

    /// What every rank left out is what was asked of the job, and so no finding.
    pub fn findings(&self) -> Vec<JobFinding> {
        let mut findings = Vec::new();
        for (&gap, ranks) in &self.ranks_with {
            if ranks.len() < self.all_ranks {
                let ranks = ranks.clone();
                findings.push(JobFinding::CountedLess { gap, ranks });
            }
        }
        findings
    }
}
