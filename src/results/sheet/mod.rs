//! A frame, worked out: a value for each event and a figure for each metric, in every row.

mod formulas;
mod lines;
#[cfg(feature = "cli")]
mod regroup;

use std::collections::BTreeSet;
use std::sync::Arc;

pub use formulas::{Figure, Missing};
pub use lines::Line;

use super::reading::{FULL_SHARE, Tally, Value};
use super::{
    Clock, Cover, End, Frame, Layout, LayoutColumnId, LayoutMetricId, RowId, Runs, Source,
};
use crate::table::generic::Tool;
use crate::time::Nanos;

/// A cell is what is known of one event in one row, ready to be printed.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Cell {
    pub value: Value,
    /// Over repeats, the mean that was rounded to give the count, unless it is a whole number.
    pub unrounded: Option<f64>,
    /// The time for which its counters were on the PMU.
    pub running: Nanos,
    /// That time as a share of all there was to count, in hundredths of a percent.
    pub share: u16,
    /// How many counters were summed.
    pub sources: u32,
    /// Over repeats, the standard error as a percentage of the mean, if two or more had a count.
    pub noise: Option<f64>,
    /// For a parallel job, how the count is shared out among the ranks.
    pub spread: Option<Spread>,
}

impl Cell {
    /// perf gives such a cell a full share, and scripts take any other for a sign of multiplexing.
    const UNSUPPORTED: Self = Self {
        value: Value::NotSupported,
        unrounded: None,
        running: Nanos::ZERO,
        share: FULL_SHARE,
        sources: 0,
        noise: None,
        spread: None,
    };

    /// The running share as a fraction.
    pub fn running_ratio(&self) -> f64 {
        f64::from(self.share) / f64::from(FULL_SHARE)
    }

    fn not_counted(sources: u32) -> Self {
        Self {
            value: Value::NotCounted,
            share: 0,
            sources,
            ..Self::UNSUPPORTED
        }
    }
}

/// A spread says how one event's count is shared out among the ranks of a parallel job.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Spread {
    pub minimum: u64,
    pub maximum: u64,
    /// The rank that has the maximum.
    pub worst_rank: u32,
    /// How far the maximum is above the mean, in percent.
    pub imbalance: f64,
}

/// A listed run is one repeat's wall time, set beside those of the others.
#[derive(Debug, Clone, Copy)]
pub struct ListedRun {
    pub elapsed: Nanos,
    pub is_below_mean: bool,
    pub distance_from_mean: Nanos,
    /// Its wall time as a fraction of the longest.
    pub share_of_longest: f64,
}

/// This says which stretch of a run a sheet covers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum When {
    Interval,
    Total,
}

/// An entry is one event in one row, both as it is printed and as formulas see it.
#[derive(Debug, Clone, Copy)]
struct Entry {
    /// This is `None` where the event does not apply to the row.
    cell: Option<Cell>,
    /// The count, unrounded and scaled whatever the view. It is NaN unless it is wholly known.
    operand: f64,
    /// Half the width of the operand's 95% interval: 0 if it is exact, `None` if that is unknown.
    margin: Option<f64>,
}

impl Entry {
    const ABSENT: Self = Self {
        cell: None,
        operand: f64::NAN,
        margin: None,
    };

    fn unknown(cell: Cell) -> Self {
        Self {
            cell: Some(cell),
            operand: f64::NAN,
            margin: None,
        }
    }

    /// Tasks that stayed on another kind of core have no count here, but add a true 0 to a sum.
    fn away(sources: u32) -> Self {
        Self {
            cell: Some(Cell::not_counted(sources)),
            operand: 0.0,
            margin: Some(0.0),
        }
    }

    fn value(&self) -> Option<Value> {
        Some(self.cell?.value)
    }

    fn is_away(&self) -> bool {
        self.value() == Some(Value::NotCounted) && self.operand == 0.0
    }

    fn is_known(&self) -> bool {
        !self.operand.is_nan()
    }

    fn is_estimate(&self) -> bool {
        matches!(self.value(), Some(Value::Estimated { .. }))
    }
}

/// A sheet holds the values and figures of one frame, which is all that a writer needs.
///
/// It is made once for a layout, and refilled for every interval without allocating. A frame with
/// rows of its own puts them in the sheet's layout, which allocates if they are not the same as before.
#[derive(Debug, Clone)]
pub struct Sheet {
    pub layout: Arc<Layout>,
    pub when: When,
    pub clock: Clock,
    /// How much of their runs totals are of, where that is known.
    pub cover: Option<Cover>,
    /// How many runs its values are the mean of.
    pub runs: u64,
    /// The columns that were missed in some of those runs, and so have the mean of the others.
    pub of_fewer_runs: BTreeSet<LayoutColumnId>,
    /// Over repeats, the standard error of the wall time.
    pub elapsed_error: Nanos,
    /// That error as a percentage of the mean.
    pub elapsed_noise: f64,
    /// Each repeat's wall time, if the view lists them.
    listed: Vec<Nanos>,
    /// These are in the order of a frame's cells.
    entries: Vec<Entry>,
    /// The figure of each of a row's metrics, row after row.
    figures: Vec<Figure>,
    order: Vec<lines::Position>,
    /// If the rows are tasks, these are the cells and the clock that it was filled from, so that
    /// rows can still be summed.
    tallies: Vec<Tally>,
    summed_clock: Clock,
}

impl Sheet {
    pub fn new(layout: Arc<Layout>) -> Self {
        let figures = layout.rows.len() * layout.metrics.len();
        Self {
            when: When::Total,
            clock: Clock::default(),
            cover: None,
            runs: 1,
            of_fewer_runs: BTreeSet::new(),
            elapsed_error: Nanos::ZERO,
            elapsed_noise: 0.0,
            listed: Vec::new(),
            entries: vec![Entry::ABSENT; layout.cells()],
            figures: vec![Figure::Missing(Missing::Lacking); figures],
            order: lines::printing_order(&layout),
            tallies: match layout.aggregation.is_by_task() {
                true => vec![Tally::default(); layout.cells()],
                false => Vec::new(),
            },
            summed_clock: Clock::default(),
            layout,
        }
    }

    /// The cell of an event in a row, or `None` if the event does not apply there.
    pub fn cell(&self, row: RowId, column: LayoutColumnId) -> Option<&Cell> {
        self.entry(row, column).cell.as_ref()
    }

    /// Half the width of the 95% interval of a count: 0 if it is exact, `None` if that is unknown.
    #[cfg(feature = "cli")]
    pub fn margin(&self, row: RowId, column: LayoutColumnId) -> Option<f64> {
        self.entry(row, column).margin
    }

    pub fn figure(&self, row: RowId, metric: LayoutMetricId) -> Figure {
        self.figures[self.figure_index(row, metric)]
    }

    /// The figure of a metric that is not one of the layout's, but reads its columns.
    #[cfg(feature = "cli")]
    pub fn evaluate(&self, row: RowId, metric: &super::LayoutMetric) -> Figure {
        formulas::evaluate(self, row, metric)
    }

    /// Each repeat's wall time, if the view lists them.
    pub fn listed_runs(&self) -> impl Iterator<Item = ListedRun> {
        let mean = self.clock.elapsed;
        let longest = self.listed.iter().copied().fold(Nanos(1), Nanos::max);
        self.listed.iter().map(move |&elapsed| ListedRun {
            elapsed,
            is_below_mean: elapsed < mean,
            distance_from_mean: elapsed.abs_diff(mean),
            share_of_longest: elapsed.as_f64() / longest.as_f64(),
        })
    }

    /// What cut its runs short, if anything did.
    pub fn cut_short_by(&self) -> Option<End> {
        self.cover.as_ref()?.cut_short_by()
    }

    /// Whether its values are means, and so have a place for their noise, known or not.
    pub fn has_noise(&self) -> bool {
        self.layout.view.repeats && self.when == When::Total
    }

    /// Whether it is of another number of runs than a reader of the command line would expect.
    pub fn has_other_runs_than_asked(&self) -> bool {
        let asked = self.layout.view.runs_asked;
        self.when == When::Total && asked.is_some_and(|asked| asked != self.runs)
    }

    pub fn fill(&mut self, frame: &Frame, when: When) {
        self.fill_mean(frame, when, 1);
    }

    /// Fills it with the mean of some runs. Metrics come from the mean counts, and are not averaged.
    pub fn fill_runs(&mut self, runs: &Runs) {
        let Some(sum) = runs.filled_in() else {
            return;
        };
        self.fill_mean(&sum, When::Total, runs.count());
        self.of_fewer_runs = runs.columns_filled_in(&self.layout);
        for (entry, noise) in self.entries.iter_mut().zip(runs.noises()) {
            if let Some(cell) = &mut entry.cell
                && self.layout.view.repeats
            {
                cell.noise = match cell.value {
                    // Like its full share, this is perf's filler for a row that has no number.
                    Value::NotSupported => Some(0.0),
                    Value::NotCounted => None,
                    _ => noise,
                };
            }
        }
        let error = runs.elapsed.standard_error();
        self.elapsed_error = Nanos(error as u64);
        self.elapsed_noise = 100.0 * error / self.clock.elapsed.max(Nanos(1)).as_f64();
        self.listed.clone_from(&runs.listed);
    }

    /// Fills it with the mean of `runs` runs, given their sum.
    pub(super) fn fill_mean(&mut self, sum: &Frame, when: When, runs: u64) {
        if let Some(rows) = &sum.rows
            && **rows != self.layout.rows
        {
            *self = Self::new(Arc::new(self.layout.with_rows((**rows).clone())));
        }
        if self.layout.aggregation.is_by_task() {
            self.tallies.clone_from(&sum.cells);
            self.summed_clock = sum.clock;
        }
        self.when = when;
        self.runs = runs;
        self.cover.clone_from(&sum.cover);
        self.clock = Clock {
            elapsed: mean_time(sum.clock.elapsed, runs),
            counting: mean_time(sum.clock.counting, runs),
            user: sum.clock.user.map(|time| mean_time(time, runs)),
            system: sum.clock.system.map(|time| mean_time(time, runs)),
            peak_bytes: sum.clock.peak_bytes,
        };
        for column in self.layout.columns.indices() {
            self.fill_column(sum, column);
        }
        for row in self.layout.rows.indices() {
            for metric in self.layout.metrics.indices() {
                let index = self.figure_index(row, metric);
                self.figures[index] = formulas::evaluate(self, row, &self.layout.metrics[metric]);
            }
        }
    }

    /// Says how ranks shared out the count at this index of a frame's cells.
    #[cfg(feature = "cli")]
    pub(super) fn set_spread(&mut self, index: usize, spread: Option<Spread>) {
        if let Some(cell) = &mut self.entries[index].cell {
            cell.spread = spread;
        }
    }

    /// Marks each sum over ranks as a part of the truth. A wall time or a fact is no such sum.
    #[cfg(feature = "cli")]
    pub(super) fn mark_sums_incomplete(&mut self) {
        let columns = self.layout.columns.iter().cycle();
        for (entry, column) in self.entries.iter_mut().zip(columns) {
            let is_sum = !matches!(
                column.source,
                Source::Time(Tool::Duration | Tool::Fact { .. })
            );
            if let Some(cell) = &mut entry.cell
                && let Some(count) = cell.value.count()
                && is_sum
            {
                cell.value = Value::Incomplete(count);
            }
        }
    }

    fn entry(&self, row: RowId, column: LayoutColumnId) -> &Entry {
        &self.entries[self.layout.cell_index(row, column)]
    }

    fn figure_index(&self, row: RowId, metric: LayoutMetricId) -> usize {
        row.index() * self.layout.metrics.len() + metric.index()
    }

    fn fill_column(&mut self, sum: &Frame, column: LayoutColumnId) {
        let layout = &self.layout;
        let mut rows = layout.rows.indices();
        let was_opened = rows.any(|row| sum.cells[layout.cell_index(row, column)].sources > 0);
        for row in layout.rows.indices() {
            let index = layout.cell_index(row, column);
            let size = layout.rows[row].size;
            self.entries[index] = match layout.columns[column].source {
                Source::Unsupported => Entry::unknown(Cell::UNSUPPORTED),
                // These are of the whole command, and under one task's label would pass for its own.
                Source::Time(Tool::User | Tool::System)
                    if row == RowId::FIRST && layout.rows[row].task.is_some() =>
                {
                    Entry::unknown(Cell::not_counted(size))
                }
                Source::Time(tool) if row == RowId::FIRST => self.of_tool(tool, &sum.clock, size),
                Source::Time(_) => Entry::ABSENT,
                // A traced task lacks an event only if the pass that counted it had no such task.
                Source::Counter
                    if layout.rows[row].task.is_some() && sum.cells[index].sources == 0 =>
                {
                    Entry::unknown(Cell::not_counted(size))
                }
                Source::Counter | Source::Level | Source::Calls | Source::TimeInside
                    if was_opened =>
                {
                    self.of_counters(&sum.cells[index], &sum.clock, size)
                }
                Source::Counter | Source::Level | Source::Calls | Source::TimeInside => {
                    Entry::unknown(Cell::not_counted(size))
                }
            };
        }
    }

    /// The entry of an event that no counter counts.
    fn of_tool(&self, tool: Tool, clock: &Clock, row_size: u32) -> Entry {
        let Some(count) = clock.count_of(tool) else {
            return Entry::unknown(Cell::not_counted(row_size));
        };
        let tally = match tool {
            // A fact was not summed over the runs as the rest was, yet it too will be divided.
            Tool::Fact { .. } => Tally::exactly(count.saturating_mul(self.runs), clock.counting),
            Tool::Duration | Tool::User | Tool::System => Tally::exactly(count, Nanos(count)),
        };
        self.of_tally(&tally)
    }

    /// The entry of an event whose counters were opened, though perhaps only in other rows.
    fn of_counters(&self, tally: &Tally, clock: &Clock, row_size: u32) -> Entry {
        if tally.sources == 0 {
            return Entry::ABSENT;
        }
        // With counting never on, the kernel's zeros say nothing.
        if clock.counting.is_zero() && tally.enabled.is_zero() {
            return Entry::unknown(Cell::not_counted(row_size));
        }
        if tally.was_away() && tally.lost.is_zero() {
            return Entry::away(row_size);
        }
        self.of_tally(tally)
    }

    fn of_tally(&self, tally: &Tally) -> Entry {
        let value = tally.value();
        let operand = match value.count() {
            Some(count) if tally.lost.is_zero() => count as f64 / self.runs as f64,
            _ => f64::NAN,
        };
        let margin = match value {
            Value::Counted(_) => Some(0.0),
            Value::Estimated {
                margin: Some(margin),
                ..
            } if tally.glimpses.is_some() => Some(margin * operand),
            _ => None,
        };
        let printed = if self.layout.view.unscaled {
            tally.raw
        } else {
            value.count().unwrap_or(0)
        };
        let has_fraction = self.runs > 1 && !printed.is_multiple_of(self.runs);
        let cell = Cell {
            value: value.with_count(mean(printed, self.runs)),
            unrounded: has_fraction.then(|| printed as f64 / self.runs as f64),
            running: mean_time(tally.running, self.runs),
            share: tally.share(),
            sources: tally.sources,
            noise: None,
            spread: None,
        };
        Entry {
            cell: Some(cell),
            operand,
            margin,
        }
    }
}

/// The mean, rounded to the nearest. Adding half of `runs` first could overflow.
fn mean(sum: u64, runs: u64) -> u64 {
    // This spares every cell of every interval a division.
    if runs == 1 {
        return sum;
    }
    let rounds_up = sum % runs * 2 >= runs;
    sum / runs + u64::from(rounds_up)
}

fn mean_time(sum: Nanos, runs: u64) -> Nanos {
    Nanos(mean(sum.0, runs))
}
