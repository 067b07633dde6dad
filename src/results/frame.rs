//! The tallies of one interval or one run, and of a series of runs.

use serde::{Deserialize, Serialize};

use super::statistics::Sample;
use super::{Layout, Source};
use crate::results::reading::Tally;
use crate::table::generic::Tool;

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Clock {
    /// From the start of the run to the end of this frame.
    pub elapsed_ns: u64,
    /// The time within this frame for which counting was on.
    pub counting_ns: u64,
    /// The command's CPU times, where there is a command.
    pub user_ns: Option<u64>,
    pub system_ns: Option<u64>,
    /// Known only when it was measured apart from pmuctl's own.
    pub peak_bytes: Option<u64>,
}

impl Clock {
    /// A fact is not on the clock: it is the same for one run as for the sum of many.
    pub fn time(&self, tool: Tool) -> Option<u64> {
        match tool {
            Tool::Fact { value, .. } => value,
            Tool::Duration => Some(self.counting_ns),
            Tool::User => self.user_ns,
            Tool::System => self.system_ns,
        }
    }

    fn combine(&mut self, other: &Self, wall: fn(u64, u64) -> u64) {
        let sum = |a: Option<u64>, b: Option<u64>| a.zip(b).map(|(a, b)| a.saturating_add(b));
        *self = Self {
            elapsed_ns: wall(self.elapsed_ns, other.elapsed_ns),
            counting_ns: wall(self.counting_ns, other.counting_ns),
            user_ns: sum(self.user_ns, other.user_ns),
            system_ns: sum(self.system_ns, other.system_ns),
            peak_bytes: None,
        };
    }

    /// Takes in a machine that ran at the same time.
    pub fn merge(&mut self, other: &Self) {
        self.combine(other, u64::max);
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Frame {
    pub clock: Clock,
    /// Each bucket's columns, bucket after bucket.
    #[serde(rename = "counts")]
    pub cells: Vec<Tally>,
}

impl Frame {
    pub fn new(layout: &Layout) -> Self {
        Self {
            clock: Clock::default(),
            cells: vec![Tally::default(); layout.cells()],
        }
    }

    /// Adds the next interval's tallies.
    pub fn extend(&mut self, later: &Self, layout: &Layout) {
        for ((cell, later), column) in self
            .cells
            .iter_mut()
            .zip(&later.cells)
            .zip(layout.columns.iter().cycle())
        {
            if column.source == Source::Level && later.sources > 0 {
                *cell = Tally::default();
            }
            cell.extend(later);
        }
    }

    /// The same frame with all of its buckets summed into one.
    pub fn collapsed(&self, layout: &Layout) -> Self {
        let mut cells = vec![Tally::default(); layout.columns.len()];
        self.cells
            .iter()
            .zip((0..cells.len()).cycle())
            .for_each(|(cell, column)| cells[column].merge(cell));
        Self {
            clock: self.clock,
            cells,
        }
    }
}

/// Sums and spreads over repeats, in space that does not grow with them unless they are listed.
pub struct Runs {
    pub(super) sum: Option<Frame>,
    pub(super) samples: Vec<Sample>,
    pub(super) elapsed: Sample,
    pub(super) listed: Vec<u64>,
}

impl Runs {
    pub fn new(layout: &Layout) -> Self {
        let cells = if layout.view.repeats {
            layout.cells()
        } else {
            0
        };
        Self {
            sum: None,
            samples: vec![Sample::default(); cells],
            elapsed: Sample::default(),
            listed: Vec::new(),
        }
    }

    pub fn count(&self) -> u64 {
        self.elapsed.count()
    }

    pub fn add(&mut self, run: &Frame, layout: &Layout) {
        for ((sample, cell), column) in self
            .samples
            .iter_mut()
            .zip(&run.cells)
            .zip(layout.columns.iter().cycle())
        {
            let value = match column.source {
                Source::Time(tool) => run.clock.time(tool),
                _ => cell.value().count(),
            };
            value.into_iter().for_each(|value| sample.add(value as f64));
        }
        self.elapsed.add(run.clock.elapsed_ns as f64);
        self.listed
            .extend(layout.view.table.then_some(run.clock.elapsed_ns));
        match &mut self.sum {
            None => self.sum = Some(run.clone()),
            Some(sum) => {
                sum.cells
                    .iter_mut()
                    .zip(&run.cells)
                    .for_each(|(cell, later)| cell.extend(later));
                sum.clock.combine(&run.clock, u64::saturating_add);
            }
        }
    }

    /// The sum of every run's tallies.
    pub fn total(&self) -> Option<&Frame> {
        self.sum.as_ref()
    }
}
