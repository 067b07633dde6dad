//! The saved runs of one parallel job, taken in one at a time.

use std::collections::HashSet;

use super::{FrameKind, Run};
use crate::results::ranks::Merger;
use crate::results::{Note, Sheet, Target};
use crate::text::listing;

/// About a screenful.
const MOST_NOTES: usize = 24;
/// Seconds by which the clocks of a job's nodes may disagree.
const CLOCK_SKEW: u64 = 60;

pub struct Job {
    merger: Merger,
    notes: Vec<Note>,
    failed: Vec<u32>,
    /// In seconds since 1970, each with its rank.
    first_end: (u64, u32),
    last_start: (u64, u32),
    /// The host and CPUs of each rank that counted whole CPUs, and a host where two were the same.
    cpus: HashSet<(String, Target)>,
    counted_twice: Option<String>,
}

impl Job {
    /// `first` is still to be added.
    pub fn like(first: &Run) -> Self {
        Self {
            merger: Merger::new(&first.layout, first.frames(FrameKind::Run).count() as u64),
            notes: Vec::new(),
            failed: Vec::new(),
            first_end: (u64::MAX, 0),
            last_start: (0, 0),
            cpus: HashSet::new(),
            counted_twice: None,
        }
    }

    pub fn add(&mut self, run: &Run) -> Result<(), String> {
        let (rank, size) = run
            .rank
            .map(|own| (own.rank, own.size))
            .ok_or("it has no rank")?;
        let runs = run.runs();
        self.merger.add(rank, size, &run.layout, &runs)?;
        if run.exit_status != 0 {
            self.failed.push(rank);
        }
        for note in run.notes_before.iter().chain(&run.notes_after) {
            if self.notes.len() < MOST_NOTES && !self.notes.contains(note) {
                self.notes.push(note.clone());
            }
        }
        let seconds = runs
            .total()
            .map_or(0, |total| total.clock.elapsed.0 / 1_000_000_000);
        self.first_end = self
            .first_end
            .min((run.started.saturating_add(seconds), rank));
        self.last_start = self.last_start.max((run.started, rank));
        if run.layout.counts_cpus()
            && !self
                .cpus
                .insert((run.host.name.clone(), run.layout.target.clone()))
        {
            self.counted_twice = Some(run.host.name.clone());
        }
        Ok(())
    }

    /// The ranks' own notes, each once, and what casts doubt on their sum.
    pub fn finish(&mut self) -> Vec<Note> {
        let mut doubts = Vec::new();
        if !self.failed.is_empty() {
            self.failed.sort_unstable();
            let ranks = if self.failed.len() == 1 {
                "rank"
            } else {
                "ranks"
            };
            doubts.push(format!(
                "the command failed or was interrupted on {ranks} {}",
                listing(&self.failed)
            ));
        }
        let ((end, early), (start, late)) = (self.first_end, self.last_start);
        if start.saturating_sub(end) > CLOCK_SKEW {
            let gap = start - end;
            doubts.push(format!(
                "rank {early} ended {gap} seconds before rank {late} began, so its file may be left from an earlier job"
            ));
        }
        if let Some(host) = &self.counted_twice {
            doubts.push(format!(
                "several ranks counted the same CPUs of {host}, so the sums hold their events more than once; \
                 use -a in one rank of each host"
            ));
        }
        let doubts = doubts.into_iter().map(Note::Warning);
        self.notes
            .drain(..)
            .chain(doubts)
            .chain(self.merger.finish())
            .collect()
    }

    pub fn sheet(&self) -> Sheet {
        self.merger.sheet()
    }
}
