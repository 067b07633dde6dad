//! A series of repeats, of which only those that are alike go into a mean.

mod cell;

use std::collections::{BTreeMap, BTreeSet};

use super::reading::Tally;
use super::statistics::Sample;
use super::{End, Frame, Gap, Layout, LayoutColumnId, Roster, Source};
use crate::time::Nanos;
use cell::CellRuns;

/// A run's standing says how fit it is to be averaged. A series keeps only its fittest runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Standing {
    /// It ended by accident at no set point, so no other run is like it.
    BrokenOff,
    /// It was cut short at a set limit, as every run of a command that never ends will be.
    Limited(End),
    Finished,
}

impl Standing {
    fn of(run: &Frame) -> Self {
        // The first release recorded no cover, and averaged every run that it saved.
        let Some(cover) = &run.cover else {
            return Self::Finished;
        };
        if cover.mishap().is_none() {
            return Self::Finished;
        }
        match cover.cut_short_by() {
            Some(end @ (End::TimedOut | End::IntervalsDone | End::Stopped))
                if !cover.gaps.contains(&Gap::Passes) =>
            {
                Self::Limited(end)
            }
            _ => Self::BrokenOff,
        }
    }
}

/// This is a series of repeats, kept as sums and spreads, so that its size does not grow with
/// their number unless the view lists them.
///
/// A run that was cut short is left out, unless the series has no better one.
#[derive(Debug, Clone, Default)]
pub struct Runs {
    sum: Option<Frame>,
    /// There is one for each of the sum's cells.
    cells: Vec<CellRuns>,
    /// The wall times, in nanoseconds.
    pub(super) elapsed: Sample,
    /// Each run's wall time, if the view lists them.
    pub(super) listed: Vec<Nanos>,
    /// Matches the runs' rows, if each has its own.
    roster: Roster,
    left_out: BTreeMap<(Gap, End), u64>,
}

impl Runs {
    /// How many runs are in the sum.
    pub fn count(&self) -> u64 {
        self.elapsed.count()
    }

    /// How many runs it has been given, with those that it left out.
    pub fn made(&self) -> u64 {
        self.count() + self.left_out.values().sum::<u64>()
    }

    /// How many other runs there were, by what they lacked and how they ended.
    pub fn left_out(&self) -> &BTreeMap<(Gap, End), u64> {
        &self.left_out
    }

    /// The sum of the runs' tallies, as they were read.
    pub fn total(&self) -> Option<&Frame> {
        self.sum.as_ref()
    }

    /// The sum to take means from, with an estimate for each run in which a cell was missed.
    pub(super) fn filled_in(&self) -> Option<Frame> {
        let mut sum = self.sum.clone()?;
        for (tally, cell) in sum.cells.iter_mut().zip(&self.cells) {
            if let Some(estimate) = cell.estimate() {
                *tally = estimate;
            }
        }
        Some(sum)
    }

    /// The columns in which some cell needed such an estimate.
    pub(super) fn columns_filled_in(&self, layout: &Layout) -> BTreeSet<LayoutColumnId> {
        let mut columns = BTreeSet::new();
        for (cell, column) in self.cells.iter().zip(layout.columns.indices().cycle()) {
            if cell.estimate().is_some() {
                columns.insert(column);
            }
        }
        columns
    }

    /// The noise of each cell's mean.
    pub(super) fn noises(&self) -> impl Iterator<Item = Option<f64>> {
        self.cells.iter().map(CellRuns::noise)
    }

    pub fn add(&mut self, run: &Frame, layout: &Layout) {
        let standing = Standing::of(run);
        if let Some(best) = self.sum.as_ref().map(Standing::of) {
            if standing > best {
                self.start_again();
            } else if standing < best || standing == Standing::BrokenOff {
                self.leave_out(run, 1);
                return;
            }
        }
        self.average(run, layout);
    }

    fn start_again(&mut self) {
        let earlier = std::mem::take(self);
        self.left_out.clone_from(&earlier.left_out);
        if let Some(sum) = &earlier.sum {
            self.leave_out(sum, earlier.count());
        }
    }

    fn leave_out(&mut self, like: &Frame, runs: u64) {
        if let Some(cover) = &like.cover
            && let Some(gap) = cover.mishap()
        {
            *self.left_out.entry((gap, cover.end)).or_default() += runs;
        }
    }

    fn average(&mut self, run: &Frame, layout: &Layout) {
        let run = self.roster.align(run, layout.columns.len());
        self.grow_to(&run);
        self.add_to_cells(&run, layout);
        self.elapsed.add(run.clock.elapsed.as_f64());
        if layout.view.table {
            self.listed.push(run.clock.elapsed);
        }
        match &mut self.sum {
            Some(sum) => sum.repeat(&run),
            None => self.sum = Some(run),
        }
    }

    /// A row that is new counted nothing in the earlier runs.
    fn grow_to(&mut self, run: &Frame) {
        let cells = run.cells.len();
        if let Some(sum) = &mut self.sum
            && sum.cells.len() < cells
        {
            sum.cells.resize(cells, Tally::default());
            sum.rows.clone_from(&run.rows);
        }
        if self.cells.len() < cells {
            self.cells.resize(cells, CellRuns::of_zeros(self.count()));
        }
    }

    fn add_to_cells(&mut self, run: &Frame, layout: &Layout) {
        let tallies = run.cells.iter().zip(layout.columns.iter().cycle());
        for (cell, (tally, column)) in self.cells.iter_mut().zip(tallies) {
            match column.source {
                Source::Time(tool) => cell.add_time(run.clock.count_of(tool)),
                _ => cell.add(tally, &run.clock, layout),
            }
        }
    }
}
