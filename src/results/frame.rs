//! The tallies of one interval or one run.

use std::ops::Add;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::reading::Tally;
use super::{Cover, Layout, Roster, Rows, Source};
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
    /// How much of its run a total is of. An interval has none, nor has a run that the first
    /// release saved.
    pub cover: Option<Cover>,
}

impl Frame {
    pub fn new(layout: &Layout) -> Self {
        Self {
            clock: Clock::default(),
            cells: vec![Tally::default(); layout.cells()],
            rows: None,
            cover: None,
        }
    }

    /// A frame with rows of its own, whose clock has yet to be set.
    pub fn with_rows(rows: Arc<Rows>, cells: Vec<Tally>) -> Self {
        Self {
            clock: Clock::default(),
            cells,
            rows: Some(rows),
            cover: None,
        }
    }

    /// Adds empty cells for the rows that `layout` has gained.
    pub fn grow_to(&mut self, layout: &Layout) {
        if self.cells.len() < layout.cells() {
            self.cells.resize(layout.cells(), Tally::default());
        }
    }

    /// Adds the tallies of another pass of the same run, and says whether both had the same rows.
    #[cfg(feature = "cli")]
    pub fn add_pass(&mut self, pass: &Self, layout: &Layout) -> bool {
        let mut roster = Roster::default();
        roster.align(self, layout.columns.len());
        let aligned = roster.align(pass, layout.columns.len());
        let cells = aligned.cells.len();
        let had_same_rows = self.cells.len() == cells && pass.cells.len() == cells;
        self.cells.resize(cells, Tally::default());
        for (cell, more) in self.cells.iter_mut().zip(&aligned.cells) {
            cell.merge(more);
        }
        self.rows = aligned.rows;
        had_same_rows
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

    /// Adds another run of the same command.
    pub(super) fn repeat(&mut self, again: &Self) {
        for (total, tally) in self.cells.iter_mut().zip(&again.cells) {
            total.repeat(tally);
        }
        self.clock.combine(&again.clock, Nanos::add);
        if let (Some(ours), Some(theirs)) = (&mut self.cover, &again.cover) {
            ours.gaps.extend(&theirs.gaps);
            ours.left_orphans |= theirs.left_orphans;
        }
    }

    /// Turns the sum of `from` runs into that of `to` runs with the same mean.
    #[cfg(feature = "cli")]
    pub(super) fn reweigh(&mut self, from: u64, to: u64) {
        let time = |time: Nanos| Nanos(super::reading::reweighed(time.0, from, to));
        self.clock = Clock {
            elapsed: time(self.clock.elapsed),
            counting: time(self.clock.counting),
            user: self.clock.user.map(time),
            system: self.clock.system.map(time),
            peak_bytes: None,
        };
        for tally in &mut self.cells {
            tally.reweigh(from, to);
        }
    }

    /// The same frame with all of its rows summed into one.
    pub fn collapsed(&self, layout: &Layout) -> Self {
        let mut one_row = Self {
            clock: self.clock,
            cells: vec![Tally::default(); layout.columns.len()],
            rows: None,
            cover: self.cover.clone(),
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
