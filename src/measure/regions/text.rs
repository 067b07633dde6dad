//! Regions whose markers come as text, and which count all that the command does between them.

use std::collections::HashMap;

use super::Marker;
use super::finding::Doubts;
use crate::measure::Program;
use crate::results::reading::Tally;
use crate::results::regions::{RegionTotal, not_counted};
use crate::results::{Frame, Source};
use crate::time::Nanos;

/// The most names that are kept, so that a command cannot take all of pmuctl's memory.
const MOST_REGIONS: usize = 100_000;

/// These are the regions that have been named in text so far.
pub(super) struct TextRegions {
    /// What the command's counters and clock read at the latest marker.
    now: Progress,
    regions: Vec<TextRegion>,
    by_name: HashMap<String, usize>,
    /// The regions that have begun and not ended, the innermost last.
    open: Vec<usize>,
}

/// Progress is how far the command's counters and clock have got, at one moment or between two.
#[derive(Clone)]
struct Progress {
    time: Nanos,
    columns: Vec<ColumnProgress>,
}

/// This is one column's part of some progress.
#[derive(Clone, Copy, Default)]
struct ColumnProgress {
    raw: u64,
    /// How long its counters ran.
    running: Nanos,
    /// How long they should have been running, and were not.
    missed: Nanos,
    /// How long some of the work may have escaped them while they ran, as after a detach.
    lost: Nanos,
    /// How long the command ran on kinds of core that they are not meant to cover.
    away: Nanos,
    has_counters: bool,
}

/// A text region is one name, with what its finished calls have counted.
struct TextRegion {
    name: String,
    parent: Option<usize>,
    /// How many beginnings have yet to be ended.
    depth: u64,
    calls: u64,
    start: Progress,
    sum: Progress,
}

impl TextRegions {
    pub fn new(columns: usize) -> Self {
        Self {
            now: Progress::zero(columns),
            regions: Vec::new(),
            by_name: HashMap::new(),
            open: Vec::new(),
        }
    }

    /// Takes in what has been counted since the last marker.
    pub fn advance(&mut self, interval: &Frame) {
        self.now.time = interval.clock.elapsed;
        for (count, tally) in self.now.columns.iter_mut().zip(&interval.cells) {
            count.raw = count.raw.saturating_add(tally.raw);
            count.running += tally.running;
            count.missed += tally.enabled - tally.running;
            count.lost += tally.lost;
            count.away += tally.away;
            count.has_counters |= tally.sources > 0;
        }
    }

    pub fn mark(&mut self, marker: Marker, name: String, doubts: &mut Doubts) {
        let is_full = self.regions.len() == MOST_REGIONS;
        match (marker, self.by_name.get(&name)) {
            (_, None) if is_full => doubts.dropped_markers += 1,
            (Marker::Begin, Some(&known)) => self.begin(known),
            (Marker::Begin, None) => {
                let new = self.add(name);
                self.begin(new);
            }
            (Marker::End, Some(&known)) if self.regions[known].depth > 0 => self.end(known),
            (Marker::End, _) if doubts.stray_ends.len() < MOST_REGIONS => {
                doubts.stray_ends.insert(name);
            }
            (Marker::End, _) => {}
        }
    }

    fn add(&mut self, name: String) -> usize {
        self.by_name.insert(name.clone(), self.regions.len());
        self.regions.push(TextRegion {
            name,
            parent: self.open.last().copied(),
            depth: 0,
            calls: 0,
            start: self.now.clone(),
            sum: Progress::zero(self.now.columns.len()),
        });
        self.regions.len() - 1
    }

    fn begin(&mut self, index: usize) {
        let region = &mut self.regions[index];
        region.depth += 1;
        if region.depth > 1 {
            return;
        }
        region.start.clone_from(&self.now);
        if region.parent != self.open.last().copied() {
            region.parent = None;
        }
        self.open.push(index);
    }

    fn end(&mut self, index: usize) {
        let region = &mut self.regions[index];
        region.depth -= 1;
        if region.depth > 0 {
            return;
        }
        region.calls += 1;
        region.sum.add(&region.start, &self.now);
        if let Some(position) = self.open.iter().rposition(|&open| open == index) {
            self.open.remove(position);
            // A region that outlasts the one that it began in is not nested in it.
            if let Some(&outlasting) = self.open.get(position) {
                self.regions[outlasting].parent = None;
            }
        }
    }

    pub fn finish(&self, program: &Program, doubts: &mut Doubts) -> Vec<RegionTotal> {
        let mut totals = Vec::new();
        for region in &self.regions {
            if region.depth > 0 {
                doubts.unended.insert(region.name.clone());
            }
            let time = region.sum.time;
            let mut total = super::empty_total(region.name.clone(), region.sum.columns.len());
            total.parent = region
                .parent
                .map(|parent| self.regions[parent].name.clone());
            total.calls = region.calls;
            total.time = Some(time);
            for (id, column) in program.layout.columns.iter_enumerated() {
                let count = region.sum.columns[id.index()];
                if !self.now.columns[id.index()].has_counters {
                    continue;
                }
                total.tallies[id.index()] = if column.source == Source::Level {
                    doubts.not_per_region.insert(column.name.clone());
                    not_counted(time)
                } else if !count.missed.is_zero() {
                    doubts.off_counters.insert(column.name.clone());
                    not_counted(time)
                } else {
                    Tally {
                        lost: count.lost,
                        away: count.away,
                        ..Tally::exactly(count.raw, count.running)
                    }
                };
            }
            totals.push(total);
        }
        totals
    }
}

impl Progress {
    fn zero(columns: usize) -> Self {
        Self {
            time: Nanos::ZERO,
            columns: vec![ColumnProgress::default(); columns],
        }
    }

    /// Adds what happened between two moments.
    fn add(&mut self, start: &Self, end: &Self) {
        self.time += end.time - start.time;
        for ((sum, start), end) in self
            .columns
            .iter_mut()
            .zip(&start.columns)
            .zip(&end.columns)
        {
            sum.raw = sum.raw.saturating_add(end.raw - start.raw);
            sum.running += end.running - start.running;
            sum.missed += end.missed - start.missed;
            sum.lost += end.lost - start.lost;
            sum.away += end.away - start.away;
        }
    }
}
