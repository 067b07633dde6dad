//! Counts the regions that a command names.
//!
//! A program's markers open and read counters in their own thread, as a table tells them (`table`),
//! and add up each region in that table (`records`). For markers that come as text, the counters of
//! the whole command are read (`text`).

mod finding;
mod fitting;
mod records;
mod table;
mod tallies;
mod text;
mod ticks;

use std::collections::{BTreeSet, HashSet};
use std::fs::File;
use std::io;
use std::sync::Arc;

pub use finding::RegionFinding;
pub(super) use fitting::plan;

use super::counters::Trouble;
use super::{Finding, Outcome, Program, Run};
use crate::results::regions::{self, RegionTotal, Split};
use crate::results::{Frame, Gap, Layout, RowRegion, Source};
use crate::table::generic::Tool;
use crate::time::Nanos;
use finding::Doubts;
use table::RegionTable;
use text::TextRegions;
use ticks::TickRate;

/// A marker is one end of a region.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Marker {
    Begin,
    End,
}

/// A recording gathers the regions of one pass, from both kinds of marker.
pub struct Recording {
    program: Arc<Program>,
    split: Split,
    table: RegionTable,
    tick_rate: TickRate,
    text: TextRegions,
    doubts: Doubts,
}

impl Recording {
    /// Makes the table for a pass in `file`, which must be empty.
    pub fn start(
        program: &Arc<Program>,
        pass: usize,
        split: Split,
        file: File,
    ) -> io::Result<Self> {
        Ok(Self {
            program: program.clone(),
            split,
            table: RegionTable::create(program, pass, file)?,
            tick_rate: TickRate::start(),
            text: TextRegions::new(program.layout.columns.len()),
            doubts: Doubts::default(),
        })
    }

    /// Makes a marker that came as text. `run` has the command's counters, which are off until the
    /// first such marker so that they take nothing from a program's own.
    pub fn mark(&mut self, marker: Marker, name: &[u8], run: &mut Run) {
        if let Some(name) = self.doubts.checked_name(name, name.len() as u64) {
            run.set_enabled(true);
            run.end_interval();
            self.text.advance(run.interval());
            self.text.mark(marker, name, &mut self.doubts);
        }
    }

    /// Takes note that some process made markers, and could not map the table to record them.
    pub fn note_missed_process(&mut self) {
        self.doubts.has_missed_process = true;
    }

    /// Replaces the counts of the whole command, which has ended, with those of its regions.
    pub fn finish(mut self, outcome: &mut Outcome) {
        let program = &*self.program;
        let records = records::read(&self.table, &mut self.doubts);
        let tick = program
            .host
            .has_steady_ticks()
            .then(|| self.tick_rate.finish());
        let mut totals = Vec::new();
        for record in &records {
            totals.push(tallies::total(
                program,
                &self.table,
                record,
                tick,
                &mut self.doubts,
            ));
        }
        let mut text_totals = self.text.finish(program, &mut self.doubts);
        rename_shared(&mut text_totals, &totals);
        totals.extend(text_totals);

        for &column in &program.columns {
            let event = &program.request.columns[column].event;
            if matches!(event.tool, Some(Tool::User | Tool::System)) {
                self.doubts.not_per_region.insert(event.name.clone());
            }
        }

        let mut frame = regions::frame(&program.layout, &totals, self.split);
        // A program that gains privileges ignores the table, and nothing shows whether it had markers.
        let is_detach =
            |finding: &Finding| matches!(finding, Finding::Trouble(Trouble::Detached { .. }));
        let may_lack_any_call = self.doubts.dropped_markers > 0
            || self.doubts.has_missed_process
            || outcome.findings.iter().any(is_detach);
        if may_lack_any_call {
            for cell in frame.cells.iter_mut().filter(|cell| cell.sources > 0) {
                cell.lost += Nanos(1);
            }
        }
        mark_unended(&mut frame, &program.layout, &self.doubts.unended);
        let mut findings = self.doubts.into_findings();
        if findings.is_empty() && totals.is_empty() {
            findings.push(RegionFinding::NoneSeen);
        }
        outcome
            .findings
            .extend(findings.into_iter().map(Finding::Region));
        outcome.replace_with_regions(program, frame);
    }
}

impl Outcome {
    /// Takes a frame that [`regions::frame`] has made, in place of the whole target's.
    pub fn replace_with_regions(&mut self, program: &Program, mut frame: Frame) {
        // The whole target's counters were off, but the regions missed nothing by that.
        frame.clock = self.total.clock;
        frame.clock.counting = frame.clock.elapsed;
        frame.cover = self.total.cover.take();
        if let Some(cover) = &mut frame.cover {
            cover.gaps.remove(&Gap::Pauses);
        }
        let mut columns = program.layout.columns.iter();
        if columns.any(|column| column.source == Source::TimeInside)
            && let Some(rows) = &frame.rows
        {
            let shared = rows.iter().filter(|row| row.size > 1);
            let regions: Vec<String> = shared.map(|row| row.label.clone()).collect();
            if !regions.is_empty() {
                self.findings
                    .push(Finding::Region(RegionFinding::SummedTime { regions }));
            }
        }
        self.layout = program.layout.clone();
        self.total = frame;
    }

    /// Adds the regions of the next pass of an exact count.
    pub fn add_regions_of(&mut self, next: &Self) {
        let regions = regions::add_pass(&mut self.total, &next.total, &self.layout);
        if !regions.is_empty() {
            self.findings
                .push(Finding::Region(RegionFinding::CallsDiffer { regions }));
        }
    }
}

/// Marks the counts of these regions, which lack a call that never ended. Their `calls` stay exact,
/// being those that did end.
fn mark_unended(frame: &mut Frame, layout: &Layout, unended: &BTreeSet<String>) {
    let Some(rows) = &frame.rows else { return };
    let is_unended = |region: &RowRegion| unended.contains(&region.name);
    for (row, cells) in rows
        .iter()
        .zip(frame.cells.chunks_mut(layout.columns.len()))
    {
        if !row.region.as_ref().is_some_and(is_unended) {
            continue;
        }
        for (cell, column) in cells.iter_mut().zip(&layout.columns) {
            if cell.sources > 0 && column.source != Source::Calls {
                cell.lost += Nanos(1);
            }
        }
    }
}

/// A region that is marked as text counts every thread, so adding it to a program's own region of
/// the same name could count the same work twice.
fn rename_shared(text_totals: &mut [RegionTotal], own_totals: &[RegionTotal]) {
    let own_names: HashSet<&String> = own_totals.iter().map(|total| &total.name).collect();
    let rename = |name: &mut String| {
        if own_names.contains(name) {
            name.push_str(" (text)");
        }
    };
    for total in text_totals {
        rename(&mut total.name);
        if let Some(parent) = &mut total.parent {
            rename(parent);
        }
    }
}

/// A total with no calls, whose tallies are empty.
fn empty_total(name: String, columns: usize) -> RegionTotal {
    RegionTotal {
        name,
        parent: None,
        thread: None,
        calls: 0,
        time: None,
        tallies: vec![Default::default(); columns],
    }
}
