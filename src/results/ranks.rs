//! Merges the runs of a parallel job's ranks, one at a time, in constant space per event.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::{
    Aggregation, Frame, Layout, LayoutColumn, LayoutMetric, Note, Row, Runs, Sheet, Source, Spread,
    When,
};
use crate::results::reading::{Tally, Value};
use crate::table::generic::Tool;
use crate::text::{Printable, counted, listing};
use crate::time::Nanos;

/// One event's counts over the ranks that have one.
#[derive(Clone, Copy)]
struct Extremes {
    minimum: u64,
    /// With its rank; the lowest wins a tie.
    maximum: (u64, Reverse<u32>),
    sum: f64,
    ranks: u32,
}

impl Extremes {
    const NONE: Self = Self {
        minimum: u64::MAX,
        maximum: (0, Reverse(u32::MAX)),
        sum: 0.0,
        ranks: 0,
    };

    fn add(&mut self, count: u64, rank: u32) {
        self.minimum = self.minimum.min(count);
        self.maximum = self.maximum.max((count, Reverse(rank)));
        self.sum += count as f64;
        self.ranks += 1;
    }

    fn spread(&self) -> Option<Spread> {
        let (maximum, Reverse(worst_rank)) = self.maximum;
        let over_mean = if self.sum == 0.0 {
            1.0
        } else {
            maximum as f64 * f64::from(self.ranks) / self.sum
        };
        let imbalance = 100.0 * (over_mean - 1.0).max(0.0);
        (self.ranks > 0).then_some(Spread {
            minimum: self.minimum,
            maximum,
            worst_rank,
            imbalance,
        })
    }
}

pub struct Merger {
    /// The first rank's, with one bucket.
    layout: Layout,
    total: Frame,
    /// The repeats in each rank's run.
    runs: u64,
    extremes: Vec<Extremes>,
    ranks: BTreeSet<u32>,
    job_size: Option<u32>,
    differently_encoded: BTreeSet<String>,
    /// The facts, such as `num_cpus`, that differ between ranks.
    disputed: BTreeSet<String>,
}

impl Merger {
    pub fn new(first: &Layout, runs: u64) -> Self {
        let mut layout = first.clone();
        layout.aggregation = Aggregation::Global;
        layout.rows = index_vec::index_vec![Row {
            label: String::new(),
            size: 1,
        }];
        (
            layout.view.intervals,
            layout.view.repeats,
            layout.view.table,
        ) = (false, false, false);
        Self {
            total: Frame::new(&layout),
            extremes: vec![Extremes::NONE; layout.columns.len()],
            layout,
            runs,
            ranks: BTreeSet::new(),
            job_size: None,
            differently_encoded: BTreeSet::new(),
            disputed: BTreeSet::new(),
        }
    }

    pub fn add(
        &mut self,
        rank: u32,
        job_size: Option<u32>,
        layout: &Layout,
        runs: &Runs,
    ) -> Result<(), String> {
        const ONE_JOB: &str = "merge the files of one job at a time";
        let columns =
            match_columns(&self.layout, layout).map_err(|why| format!("{why}; {ONE_JOB}"))?;
        let Some(total) = runs.total().filter(|_| runs.count() == self.runs) else {
            let own = counted(runs.count() as usize, "run", "runs");
            return Err(format!(
                "it has {own}, and the first file {}; report it by itself",
                self.runs
            ));
        };
        if let Some((own, earlier)) = job_size
            .zip(self.job_size)
            .filter(|(own, earlier)| own != earlier)
        {
            return Err(format!(
                "its job had a size of {own}, and an earlier file's {earlier}; {ONE_JOB}"
            ));
        }
        if !self.ranks.insert(rank) {
            return Err(format!("rank {rank} is in an earlier file too; {ONE_JOB}"));
        }
        self.job_size = self.job_size.or(job_size);

        let frame = total.collapsed(layout);
        if self.ranks.len() == 1 {
            self.total.clock = frame.clock;
        } else {
            self.total.clock.merge(&frame.clock);
        }
        for (at, theirs) in columns.into_iter().enumerate() {
            self.add_count(
                at,
                rank,
                &layout.columns[theirs],
                &frame,
                frame.cells[theirs],
            );
        }
        for own in &mut self.layout.metrics {
            own.staggered |= layout
                .metrics
                .iter()
                .any(|theirs| theirs.staggered && theirs.name == own.name);
        }
        Ok(())
    }

    fn add_count(
        &mut self,
        at: usize,
        rank: u32,
        column: &LayoutColumn,
        frame: &Frame,
        tally: Tally,
    ) {
        let own = &mut self.layout.columns[at];
        if !own.is_encoded_like(column) {
            self.differently_encoded.insert(own.name.clone());
        }
        if own.source == Source::Unsupported {
            own.source = column.source;
        }
        // A fact is not summed, so ranks that disagree about it leave it with no single value.
        if let Source::Time(Tool::Fact { name, value }) = column.source {
            if own.source != column.source {
                own.source = Source::Time(Tool::Fact { name, value: None });
                self.disputed.insert(own.name.clone());
            }
            if let Some(value) = value {
                self.extremes[at].add(value, rank);
            }
            return;
        }
        let was_on = tally.sources > 0 && (tally.enabled.0 > 0 || frame.clock.counting.0 > 0);
        let count = match column.source {
            Source::Time(tool) => frame.clock.count_of(tool),
            _ if !was_on => None,
            _ if self.layout.view.unscaled => tally.value().count().map(|_| tally.raw),
            _ => tally.value().count(),
        };
        let Some(count) = count else {
            // Ranks do different work, so one that has no count cannot be guessed from the others.
            let lost = tally.enabled.max(frame.clock.elapsed).max(Nanos(1));
            return self.total.cells[at].merge(&Tally {
                lost,
                sources: 1,
                ..Tally::default()
            });
        };
        self.total.cells[at].merge(&settled(tally));
        self.extremes[at].add(count.saturating_add(self.runs / 2) / self.runs, rank);
    }

    pub fn finish(&mut self) -> Vec<Note> {
        let mut about = counted(self.ranks.len(), "rank", "ranks");
        if self.runs > 1 {
            about += &format!(", mean of {} runs", self.runs);
        }
        self.layout.subject += &format!(" ({about})");

        let mut notes = Vec::from_iter(missing_ranks(&self.ranks, self.job_size));
        for (column, extremes) in self.layout.columns.iter().zip(&self.extremes) {
            let without = self.ranks.len() - extremes.ranks as usize;
            if column.shown && extremes.ranks > 0 && without > 0 {
                let (name, without) = (&column.name, counted(without, "rank", "ranks"));
                notes.push(Note::Warning(format!(
                    "the sum of {name} leaves out {without} that did not count it"
                )));
            }
        }
        if !self.differently_encoded.is_empty() {
            let names = listing(&self.differently_encoded);
            let text = format!(
                "the ranks encoded {names} differently, so the sums may mix different things"
            );
            notes.push(Note::Warning(text));
        }
        if !self.disputed.is_empty() {
            let names = listing(&self.disputed);
            notes.push(Note::Warning(format!(
                "the ranks differ in {names}, so only the range is shown"
            )));
        }
        notes
    }

    pub fn sheet(&self) -> Sheet {
        let mut sheet = Sheet::new(self.layout.clone().into());
        sheet.fill_mean(&self.total, When::Total, self.runs);
        for (column, extremes) in self.extremes.iter().enumerate() {
            sheet.set_spread(column.into(), extremes.spread());
        }
        sheet
    }
}

/// A rank's tally with its own guess at the parts that never ran, which the sum would otherwise
/// guess again from the other ranks.
fn settled(tally: Tally) -> Tally {
    let (Value::Estimated { count, .. } | Value::Incomplete(count)) = tally.value() else {
        return tally;
    };
    let guess = count.saturating_sub(tally.scaled) as f64;
    Tally {
        scaled: count,
        unseen: Nanos::ZERO,
        variance: tally.variance + guess * guess / 4.0,
        ..tally
    }
}

/// For each of `first`'s columns, the one in `other` that counts the same. Hidden copies may differ
/// between nodes that had different counters free.
fn match_columns(first: &Layout, other: &Layout) -> Result<Vec<usize>, String> {
    fn key(column: &LayoutColumn) -> (&String, &Option<String>) {
        (&column.name, &column.cgroup)
    }
    fn formula(metric: &LayoutMetric) -> Option<(&String, &String)> {
        metric
            .requested
            .then_some((&metric.name, &metric.definition))
    }
    let shown = |column: &&LayoutColumn| column.shown;
    let counterpart = |(at, own)| {
        let is_same = |theirs: &LayoutColumn| key(theirs) == key(own);
        if other.columns.raw.get(at).is_some_and(is_same) {
            Some(at)
        } else {
            other.columns.iter().position(is_same)
        }
    };
    let columns: Option<Vec<usize>> = first.columns.iter().enumerate().map(counterpart).collect();
    let shows_the_same = first.columns.iter().filter(shown).map(key).eq(other
        .columns
        .iter()
        .filter(shown)
        .map(key));
    let Some(columns) = columns.filter(|_| shows_the_same) else {
        let names = listing(
            other
                .columns
                .iter()
                .filter(shown)
                .map(|column| Printable(&column.name)),
        );
        return Err(format!(
            "it counted other events ({names}) than the first file"
        ));
    };
    if first
        .metrics
        .iter()
        .filter_map(formula)
        .ne(other.metrics.iter().filter_map(formula))
    {
        return Err("it has other metrics than the first file".into());
    }
    Ok(columns)
}

/// Without the job's size, only the ranks below the highest can be seen to be missing.
pub fn missing_ranks(present: &BTreeSet<u32>, job_size: Option<u32>) -> Option<Note> {
    let size = job_size.unwrap_or(0).max(present.last()?.saturating_add(1));
    let starts = [0]
        .into_iter()
        .chain(present.iter().map(|rank| rank.saturating_add(1)));
    let gaps = starts
        .zip(present.iter().copied().chain([size]))
        .filter(|(start, end)| start < end);
    let names: Vec<String> = gaps
        .map(|(start, end)| {
            if end - start == 1 {
                start.to_string()
            } else {
                format!("{start}-{}", end - 1)
            }
        })
        .collect();
    let text = format!(
        "this is only {} of {size} ranks; missing: {}",
        present.len(),
        listing(&names)
    );
    (!names.is_empty()).then_some(Note::Warning(text))
}
