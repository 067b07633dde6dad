//! The tallies of one interval or one run, and of a series of runs.

use std::ops::Add;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::reading::Tally;
use super::statistics::Sample;
use super::{Layout, Roster, Rows, Source};
use crate::table::generic::Tool;
use crate::time::Nanos;

/// A clock holds what pmuctl measures of a frame by itself, without a counter.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Clock {
    /// The time from the start of the run to the end of this frame.
    #[serde(rename = "elapsed_ns")]
    pub elapsed: Nanos,
    /// The time within this frame for which counting was on.
    #[serde(rename = "counting_ns")]
    pub counting: Nanos,
    /// The command's CPU time in user mode, where there is a command.
    #[serde(rename = "user_ns")]
    pub user: Option<Nanos>,
    /// The command's CPU time in the kernel, where there is a command.
    #[serde(rename = "system_ns")]
    pub system: Option<Nanos>,
    /// The command's peak memory, where it could be told apart from pmuctl's own.
    pub peak_bytes: Option<u64>,
}

impl Clock {
    /// The count of an event that no counter counts: nanoseconds, or the value of a fact.
    ///
    /// A fact is not on the clock, so it is the same for one run as for the sum of many.
    pub fn count_of(&self, tool: Tool) -> Option<u64> {
        match tool {
            Tool::Fact { value, .. } => value,
            Tool::Duration => Some(self.counting.0),
            Tool::User => Some(self.user?.0),
            Tool::System => Some(self.system?.0),
        }
    }

    /// Takes in a machine that ran at the same time.
    #[cfg(feature = "cli")]
    pub fn merge(&mut self, other: &Self) {
        self.combine(other, Nanos::max);
    }

    /// CPU times always add up, but whether wall times do is for the caller to say.
    fn combine(&mut self, other: &Self, combine_wall_times: fn(Nanos, Nanos) -> Nanos) {
        *self = Self {
            elapsed: combine_wall_times(self.elapsed, other.elapsed),
            counting: combine_wall_times(self.counting, other.counting),
            user: sum_if_known(self.user, other.user),
            system: sum_if_known(self.system, other.system),
            peak_bytes: None,
        };
    }
}

fn sum_if_known(first: Option<Nanos>, second: Option<Nanos>) -> Option<Nanos> {
    Some(first? + second?)
}

/// A frame holds all that was measured in one interval or one run.
#[derive(Debug, Clone, PartialEq)]
pub struct Frame {
    pub clock: Clock,
    /// The tally of each of a row's columns, row after row: see [`Layout::cell_index`].
    pub cells: Vec<Tally>,
    /// The rows that the cells are of, where the layout has none. Two frames need share no row.
    pub rows: Option<Arc<Rows>>,
}

impl Frame {
    pub fn new(layout: &Layout) -> Self {
        Self {
            clock: Clock::default(),
            cells: vec![Tally::default(); layout.cells()],
            rows: None,
        }
    }

    /// A frame with rows of its own, whose clock has yet to be set.
    #[allow(dead_code)]
    pub fn with_rows(rows: Arc<Rows>, cells: Vec<Tally>) -> Self {
        Self {
            clock: Clock::default(),
            cells,
            rows: Some(rows),
        }
    }

    /// Adds empty cells for the rows that `layout` has gained.
    pub fn grow_to(&mut self, layout: &Layout) {
        if self.cells.len() < layout.cells() {
            self.cells.resize(layout.cells(), Tally::default());
        }
    }

    /// Adds the next interval's tallies.
    pub fn extend(&mut self, later: &Self, layout: &Layout) {
        let columns = layout.columns.iter().cycle();
        for ((total, later), column) in self.cells.iter_mut().zip(&later.cells).zip(columns) {
            // A level's latest value replaces the earlier ones.
            if column.source == Source::Level && later.sources > 0 {
                *total = Tally::default();
            }
            total.extend(later);
        }
    }

    /// The same frame with all of its rows summed into one.
    pub fn collapsed(&self, layout: &Layout) -> Self {
        let mut one_row = Self {
            clock: self.clock,
            cells: vec![Tally::default(); layout.columns.len()],
            rows: None,
        };
        self.collapse_into(&mut one_row);
        one_row
    }

    /// Overwrites `one_row`, which has a cell for each column, with the sum of this frame's rows.
    pub fn collapse_into(&self, one_row: &mut Self) {
        one_row.clock = self.clock;
        one_row.cells.fill(Tally::default());
        let columns = (0..one_row.cells.len()).cycle();
        for (tally, column) in self.cells.iter().zip(columns) {
            one_row.cells[column].merge(tally);
        }
    }
}

/// This is a series of repeats, kept as sums and spreads, so that its size does not grow with
/// their number unless the view lists them.
#[derive(Debug, Clone)]
pub struct Runs {
    pub(super) sum: Option<Frame>,
    /// Each cell's counts over the runs. It is empty unless the view shows their noise.
    pub(super) samples: Vec<Sample>,
    /// The wall times, in nanoseconds.
    pub(super) elapsed: Sample,
    /// Each run's wall time, if the view lists them.
    pub(super) listed: Vec<Nanos>,
    /// Matches the runs' rows, if each has its own.
    roster: Roster,
}

impl Runs {
    pub fn new(layout: &Layout) -> Self {
        let mut runs = Self {
            sum: None,
            samples: Vec::new(),
            elapsed: Sample::default(),
            listed: Vec::new(),
            roster: Roster::default(),
        };
        runs.grow_to(&Frame::new(layout), layout);
        runs
    }

    pub fn count(&self) -> u64 {
        self.elapsed.count()
    }

    /// The sum of every run's tallies.
    pub fn total(&self) -> Option<&Frame> {
        self.sum.as_ref()
    }

    pub fn add(&mut self, run: &Frame, layout: &Layout) {
        let run = &self.roster.align(run, layout.columns.len());
        self.grow_to(run, layout);
        self.add_to_samples(run, layout);
        self.elapsed.add(run.clock.elapsed.as_f64());
        if layout.view.table {
            self.listed.push(run.clock.elapsed);
        }

        let Some(sum) = &mut self.sum else {
            self.sum = Some(run.clone());
            return;
        };
        for (total, tally) in sum.cells.iter_mut().zip(&run.cells) {
            total.repeat(tally);
        }
        sum.clock.combine(&run.clock, Nanos::add);
    }

    /// A row that is new counted nothing in the earlier runs.
    fn grow_to(&mut self, run: &Frame, layout: &Layout) {
        let cells = run.cells.len();
        if let Some(sum) = &mut self.sum
            && sum.cells.len() < cells
        {
            sum.cells.resize(cells, Tally::default());
            sum.rows.clone_from(&run.rows);
        }
        if layout.view.repeats && self.samples.len() < cells {
            let zeros = Sample::of_zeros(self.count());
            self.samples.resize(cells, zeros);
        }
    }

    fn add_to_samples(&mut self, run: &Frame, layout: &Layout) {
        let columns = layout.columns.iter().cycle();
        for ((sample, tally), column) in self.samples.iter_mut().zip(&run.cells).zip(columns) {
            let count = match column.source {
                Source::Time(tool) => run.clock.count_of(tool),
                _ => tally.value().count(),
            };
            if let Some(count) = count {
                sample.add(count as f64);
            }
        }
    }
}
