//! Adds up the ranks' counts, and keeps the least and the most of each event.

use std::collections::BTreeSet;
use std::sync::Arc;

use index_vec::IndexVec;

use super::{JobFinding, MergeError};
use crate::results::reading::{Tally, Value};
use crate::results::regions::RegionList;
use crate::results::{
    Clock, Cover, Frame, Layout, LayoutColumn, LayoutColumnId, Sheet, Source, Spread, When,
};
use crate::table::generic::Tool;
use crate::time::Nanos;

/// For each of the sum's columns, this has the column of one rank's layout that counts the same.
type Counterparts = IndexVec<LayoutColumnId, LayoutColumnId>;

/// This is the sum of the counts of the ranks that have been added so far.
pub(super) struct Sum {
    /// The first rank's layout, with one row or else one for each region.
    layout: Layout,
    regions: RegionList,
    total: Frame,
    repeats: u64,
    ranks: usize,
    /// There is one for each of the total's cells.
    extremes: Vec<Extremes>,
    /// What a count of 0 in each of the ranks so far would have come to.
    zeros: Extremes,
    differently_encoded: BTreeSet<String>,
    disputed_facts: BTreeSet<String>,
}

impl Sum {
    pub fn new(first: &Layout, repeats: u64) -> Self {
        let mut layout = if first.has_regions() {
            first.clone()
        } else {
            first.collapsed()
        };
        layout.view.intervals = false;
        // A sum of means has no noise, nor a column for it.
        layout.view.repeats = false;
        layout.view.table = false;
        Self {
            total: Frame::new(&layout),
            extremes: vec![Extremes::NONE; layout.cells()],
            zeros: Extremes::NONE,
            regions: RegionList::default(),
            layout,
            repeats,
            ranks: 0,
            differently_encoded: BTreeSet::new(),
            disputed_facts: BTreeSet::new(),
        }
    }

    pub fn repeats(&self) -> u64 {
        self.repeats
    }

    /// Hidden copies of an event may differ between nodes that had different counters free, so
    /// columns are matched by name.
    pub fn match_columns(&self, theirs: &Layout) -> Result<Counterparts, MergeError> {
        let ours = &self.layout;
        let our_events = ours.shown_columns().map(identity);
        if our_events.ne(theirs.shown_columns().map(identity)) {
            return Err(other_events(theirs));
        }
        let mut counterparts = Counterparts::new();
        for (id, column) in ours.columns.iter_enumerated() {
            let Some(counterpart) = counterpart(id, column, theirs) else {
                return Err(other_events(theirs));
            };
            counterparts.push(counterpart);
        }
        if requested_formulas(ours).ne(requested_formulas(theirs)) {
            return Err(MergeError::OtherMetrics);
        }
        Ok(counterparts)
    }

    /// Adds a rank, whose `total` is the sum of its repeats.
    pub fn add(&mut self, rank: u32, layout: &Layout, counterparts: &Counterparts, total: &Frame) {
        let total = self.in_own_rows(total, layout);
        self.zeros.add(0, rank);
        if self.ranks == 0 {
            self.total.clock = total.clock;
        } else {
            self.total.clock.merge(&total.clock);
        }
        self.ranks += 1;
        self.add_cover(total.cover.as_ref());

        for (id, &their_id) in counterparts.iter_enumerated() {
            let theirs = &layout.columns[their_id];
            self.reconcile(id, theirs);
            for row in self.layout.rows.indices() {
                let cell = self.layout.cell_index(row, id);
                let tally = &total.cells[layout.cell_index(row, their_id)];
                match theirs.source {
                    Source::Time(Tool::Fact { value: None, .. }) => {}
                    Source::Time(Tool::Fact {
                        value: Some(value), ..
                    }) => self.extremes[cell].add(value, rank),
                    source => self.add_count(cell, rank, source, tally, &total.clock),
                }
            }
        }
        for ours in &mut self.layout.metrics {
            let mut theirs = layout.metrics.iter();
            ours.staggered |= theirs.any(|metric| metric.staggered && metric.name == ours.name);
        }
    }

    /// A rank's total in the sum's rows, which gain any region that is new.
    fn in_own_rows(&mut self, total: &Frame, layout: &Layout) -> Frame {
        if !self.layout.has_regions() {
            return total.collapsed(layout);
        }
        self.regions.enrol(total);
        self.layout.rows.clone_from(self.regions.rows());
        self.total.grow_to(&self.layout);
        self.extremes.resize(self.layout.cells(), self.zeros);
        self.regions.align(total, layout)
    }

    /// The sum has every rank's gaps, and the end of the first rank that was cut short.
    fn add_cover(&mut self, theirs: Option<&Cover>) {
        let Some(theirs) = theirs else {
            return;
        };
        let ours = self.total.cover.get_or_insert_with(|| theirs.clone());
        if ours.cut_short_by().is_none() {
            ours.end = theirs.end;
        }
        ours.gaps.extend(&theirs.gaps);
        ours.left_orphans |= theirs.left_orphans;
    }

    /// Notes how a rank's column differs from the sum's.
    fn reconcile(&mut self, id: LayoutColumnId, theirs: &LayoutColumn) {
        let ours = &mut self.layout.columns[id];
        if !ours.is_encoded_like(theirs) {
            self.differently_encoded.insert(ours.name.clone());
        }
        if ours.source == Source::Unsupported {
            ours.source = theirs.source;
        }
        // A fact is not summed, so ranks that disagree about it leave it with no single value.
        if let Source::Time(Tool::Fact { name, .. }) = theirs.source
            && ours.source != theirs.source
        {
            ours.source = Source::Time(Tool::Fact { name, value: None });
            self.disputed_facts.insert(ours.name.clone());
        }
    }

    fn add_count(&mut self, cell: usize, rank: u32, source: Source, tally: &Tally, clock: &Clock) {
        let count = match source {
            Source::Time(tool) => clock.count_of(tool),
            _ => self.printed_count(tally, clock),
        };
        let total = &mut self.total.cells[cell];
        let Some(count) = count else {
            // Ranks do different work, so one that has no count cannot be guessed from the others.
            total.merge(&Tally {
                lost: tally.enabled.max(clock.elapsed).max(Nanos(1)),
                sources: 1,
                ..Tally::default()
            });
            return;
        };
        total.merge(&with_own_guess(tally));
        let mean = count.saturating_add(self.repeats / 2) / self.repeats;
        self.extremes[cell].add(mean, rank);
    }

    fn printed_count(&self, tally: &Tally, clock: &Clock) -> Option<u64> {
        let was_never_on = tally.enabled.is_zero() && clock.counting.is_zero();
        if tally.sources == 0 || was_never_on {
            return None;
        }
        let scaled = tally.value().count()?;
        if self.layout.view.unscaled {
            Some(tally.raw)
        } else {
            Some(scaled)
        }
    }

    pub fn findings(&self) -> Vec<JobFinding> {
        let mut findings = Vec::new();
        for (column, extremes) in self.layout.columns.iter().cycle().zip(&self.extremes) {
            let finding = JobFinding::LeftOut {
                event: column.name.clone(),
                ranks: self.ranks - extremes.ranks,
            };
            let is_in_part = extremes.ranks > 0 && extremes.ranks < self.ranks;
            if column.shown && is_in_part && !findings.contains(&finding) {
                findings.push(finding);
            }
        }
        if !self.differently_encoded.is_empty() {
            findings.push(JobFinding::MixedEncodings(self.differently_encoded.clone()));
        }
        if !self.disputed_facts.is_empty() {
            findings.push(JobFinding::DisputedFacts(self.disputed_facts.clone()));
        }
        findings
    }

    pub fn sheet(&self) -> Sheet {
        let mut sheet = Sheet::new(Arc::new(self.layout.clone()));
        sheet.fill_mean(&self.total, When::Total, self.repeats);
        for (cell, extremes) in self.extremes.iter().enumerate() {
            sheet.set_spread(cell, extremes.spread());
        }
        sheet
    }
}

/// Columns of different ranks are the same event if they agree in this.
fn identity(column: &LayoutColumn) -> (&str, Option<&str>) {
    (&column.name, column.cgroup.as_deref())
}

/// An event may be there twice, so a match at the same place is preferred.
fn counterpart(id: LayoutColumnId, ours: &LayoutColumn, theirs: &Layout) -> Option<LayoutColumnId> {
    if theirs.columns.get(id).map(identity) == Some(identity(ours)) {
        return Some(id);
    }
    theirs
        .columns
        .position(|column| identity(column) == identity(ours))
}

fn other_events(theirs: &Layout) -> MergeError {
    let names = theirs.shown_columns().map(|column| column.name.clone());
    MergeError::OtherEvents {
        names: names.collect(),
    }
}

fn requested_formulas(layout: &Layout) -> impl Iterator<Item = (&String, &String)> {
    layout
        .requested_metrics()
        .map(|metric| (&metric.name, &metric.definition))
}

/// A rank's tally with its own guess at the parts that never ran, which the sum would otherwise
/// guess again from the other ranks.
fn with_own_guess(tally: &Tally) -> Tally {
    let (Value::Estimated { count, .. } | Value::Incomplete(count)) = tally.value() else {
        return *tally;
    };
    let guess = count.saturating_sub(tally.scaled) as f64;
    Tally {
        scaled: count,
        unseen: Nanos::ZERO,
        variance: tally.variance + guess * guess / 4.0,
        ..*tally
    }
}

/// These are the least and the most of one event's counts, over the ranks that have one.
#[derive(Clone, Copy)]
struct Extremes {
    minimum: u64,
    maximum: u64,
    /// The lowest of the ranks that have the maximum.
    worst_rank: u32,
    sum: f64,
    ranks: usize,
}

impl Extremes {
    const NONE: Self = Self {
        minimum: u64::MAX,
        maximum: 0,
        worst_rank: u32::MAX,
        sum: 0.0,
        ranks: 0,
    };

    fn add(&mut self, count: u64, rank: u32) {
        self.minimum = self.minimum.min(count);
        if count > self.maximum || (count == self.maximum && rank < self.worst_rank) {
            self.maximum = count;
            self.worst_rank = rank;
        }
        self.sum += count as f64;
        self.ranks += 1;
    }

    fn spread(&self) -> Option<Spread> {
        if self.ranks == 0 {
            return None;
        }
        let mut imbalance = 0.0;
        if self.sum > 0.0 {
            let times_the_mean = self.maximum as f64 * self.ranks as f64 / self.sum;
            imbalance = 100.0 * (times_the_mean - 1.0).max(0.0);
        }
        Some(Spread {
            minimum: self.minimum,
            maximum: self.maximum,
            worst_rank: self.worst_rank,
            imbalance,
        })
    }
}
