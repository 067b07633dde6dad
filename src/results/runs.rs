//! A series of repeats, of which only those that are alike go into a mean.

use std::collections::BTreeMap;

use super::reading::Tally;
use super::statistics::Sample;
use super::{Clock, End, Frame, Gap, Layout, Roster, Source};
use crate::time::Nanos;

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
    /// For each cell, in how many runs it was not counted at all.
    missed: Vec<u64>,
    /// The sum with an estimate for each such run, if there were any.
    mended_sum: Option<Frame>,
    /// Each cell's counts over the runs. It is empty unless the view shows their noise.
    pub(super) samples: Vec<Sample>,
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

    /// The sum of the runs' tallies.
    pub fn total(&self) -> Option<&Frame> {
        self.mended_sum.as_ref().or(self.sum.as_ref())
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
        self.grow_to(&run, layout);
        self.add_to_samples(&run, layout);
        self.elapsed.add(run.clock.elapsed.as_f64());
        if layout.view.table {
            self.listed.push(run.clock.elapsed);
        }
        match &mut self.sum {
            Some(sum) => sum.repeat(&run),
            None => self.sum = Some(run),
        }
        self.mended_sum = self.mend();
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
        if self.missed.len() < cells {
            self.missed.resize(cells, 0);
        }
        if layout.view.repeats && self.samples.len() < cells {
            let zeros = Sample::of_zeros(self.count());
            self.samples.resize(cells, zeros);
        }
    }

    fn add_to_samples(&mut self, run: &Frame, layout: &Layout) {
        let columns = layout.columns.iter().cycle();
        for (index, (tally, column)) in run.cells.iter().zip(columns).enumerate() {
            let count = match column.source {
                Source::Time(tool) => run.clock.count_of(tool),
                _ if was_missed(tally, &run.clock, layout) => {
                    self.missed[index] += 1;
                    None
                }
                _ => tally.value().count(),
            };
            if let Some(count) = count
                && let Some(sample) = self.samples.get_mut(index)
            {
                sample.add(count as f64);
            }
        }
    }

    /// Takes the runs in which a cell was not counted to be like those in which it was. Its mean is
    /// then theirs, and an estimate.
    fn mend(&self) -> Option<Frame> {
        let sum = self.sum.as_ref()?;
        let mut mended = None;
        for (index, &missed) in self.missed.iter().enumerate() {
            let counted = self.count() - missed;
            if missed == 0 || counted == 0 {
                continue;
            }
            let tally = &mut mended.get_or_insert_with(|| sum.clone()).cells[index];
            let unseen = (tally.enabled / counted * missed).max(Nanos(1));
            tally.merge(&Tally {
                enabled: unseen,
                unseen,
                glimpses: Some(0),
                ..Tally::default()
            });
        }
        mended
    }
}

/// Whether a tally is empty for want of counting, and not because nothing happened.
fn was_missed(tally: &Tally, clock: &Clock, layout: &Layout) -> bool {
    let was_never_on = clock.counting.is_zero() && tally.enabled.is_zero();
    // A thread or a region that has no counters in some run did not exist then, and so did nothing.
    let may_be_absent = layout.aggregation.is_by_task() || layout.has_regions();
    let had_no_counters = tally.sources == 0 && !may_be_absent;
    was_never_on || had_no_counters
}
