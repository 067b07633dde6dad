//! Results, typed so that what is unknown cannot be taken for a number.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::names::AskedNames;
use super::{Plan, Target, Warning};
use crate::measure::{self, Run, Timing};
use crate::results::{Aggregation, Frame, Layout, LayoutColumnId, RowId, Sheet, When, reading};

/// What was counted over one run or one interval, with what it covers.
#[derive(Clone)]
pub struct Counts {
    target: Target,
    names: Arc<AskedNames>,
    /// For each row, the id of a thread or CPU in it.
    ids: Vec<u32>,
    by_row: Sheet,
    /// The same with all the rows summed, and the frame that it is filled from.
    summed: Sheet,
    sum: Frame,
    end: Option<End>,
    warnings: Vec<Warning>,
}

/// Why counting ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum End {
    /// The process or thread ended.
    TargetEnded,
    /// The caller stopped counting, or its closure returned.
    Stopped,
}

impl End {
    pub(super) fn of(end: measure::End) -> Self {
        if end == measure::End::TargetEnded {
            Self::TargetEnded
        } else {
            Self::Stopped
        }
    }
}

impl Counts {
    /// Counts in which nothing has been counted.
    pub(super) fn empty(plan: &Plan, run: &Run) -> Self {
        let layout = run.layout();
        let mut ids = vec![0; layout.rows.len()];
        for (id, row) in run.members() {
            ids[row.index()] = id;
        }
        let mut one_row = Layout::clone(layout);
        one_row.rows.truncate(1);
        let mut counts = Self {
            target: plan.target.clone(),
            names: plan.names.clone(),
            ids,
            by_row: Sheet::new(layout.clone()),
            sum: Frame::new(&one_row),
            summed: Sheet::new(Arc::new(one_row)),
            end: None,
            warnings: Vec::new(),
        };
        counts.fill(&Frame::new(layout));
        counts
    }

    pub(super) fn of_run(plan: &Plan, run: Run, timing: Timing) -> Self {
        let mut counts = Self::empty(plan, &run);
        let outcome = run.finish(None);
        counts.fill(&outcome.total);
        counts.end = Some(End::of(outcome.end));
        let mut findings = plan.program.findings_before(timing);
        findings.extend(outcome.findings);
        findings.extend(plan.program.findings_after(&outcome.total, &counts.by_row));
        counts.warnings = Warning::all_of(&findings);
        counts
    }

    /// Takes the counts of `frame`, without allocating.
    pub(super) fn fill(&mut self, frame: &Frame) {
        self.by_row.fill(frame, When::Total);
        frame.collapse_into(&mut self.sum);
        self.summed.fill(&self.sum, When::Total);
    }

    fn total(&self) -> Row<'_> {
        Row {
            counts: self,
            sheet: &self.summed,
            row: RowId::new(0),
        }
    }

    /// The event that was asked for by this name, summed over the rows.
    pub fn event(&self, name: &str) -> Option<Count<'_>> {
        self.total().event(name)
    }

    /// Every event, in the order asked for, summed over the rows.
    pub fn events(&self) -> impl Iterator<Item = Count<'_>> {
        self.total().events()
    }

    /// The metric of this name, worked out from the sums.
    pub fn metric(&self, name: &str) -> Option<Metric<'_>> {
        self.total().metric(name)
    }

    /// Every metric, worked out from the sums.
    pub fn metrics(&self) -> impl Iterator<Item = Metric<'_>> {
        self.total().metrics()
    }

    /// A row for each thread or CPU if the target asked for that, and otherwise one for everything.
    pub fn rows(&self) -> impl ExactSizeIterator<Item = Row<'_>> {
        (0..self.by_row.layout.rows.len()).map(|row| Row {
            counts: self,
            sheet: &self.by_row,
            row: RowId::new(row),
        })
    }

    /// What the plan was made to count.
    pub fn target(&self) -> &Target {
        &self.target
    }

    /// The wall time that these counts cover.
    pub fn duration(&self) -> Duration {
        self.sum.clock.counting.into()
    }

    /// Why counting ended; `None` for an interval.
    pub fn end(&self) -> Option<End> {
        self.end
    }

    /// All that makes a run's counts worth less than they seem. An interval has none of its own.
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }
}

impl fmt::Debug for Counts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Counts")
            .field("events", &Vec::from_iter(self.events()))
            .field("metrics", &Vec::from_iter(self.metrics()))
            .field("end", &self.end)
            .field("warnings", &self.warnings)
            .finish_non_exhaustive()
    }
}

/// The counts of one thread or CPU.
#[derive(Clone, Copy)]
pub struct Row<'a> {
    counts: &'a Counts,
    sheet: &'a Sheet,
    row: RowId,
}

impl<'a> Row<'a> {
    /// `CPU3` for a CPU, `name-tid` for a thread, and empty for a row of everything.
    pub fn label(self) -> &'a str {
        &self.sheet.layout.rows[self.row].label
    }

    /// The id of its thread, if each thread has a row.
    pub fn thread(self) -> Option<u32> {
        self.id_if(Aggregation::Thread)
    }

    /// The number of its CPU, if each CPU has a row.
    pub fn cpu(self) -> Option<u32> {
        self.id_if(Aggregation::Cpu)
    }

    fn id_if(self, aggregation: Aggregation) -> Option<u32> {
        (self.sheet.layout.aggregation == aggregation).then(|| self.counts.ids[self.row.index()])
    }

    /// The event that was asked for by this name.
    pub fn event(self, name: &str) -> Option<Count<'a>> {
        self.count(self.counts.names.find(&self.sheet.layout, name)?)
    }

    /// Every event that applies to this row, in the order asked for.
    pub fn events(self) -> impl Iterator<Item = Count<'a>> {
        self.sheet
            .layout
            .columns
            .indices()
            .filter_map(move |id| self.count(id))
    }

    fn count(self, id: LayoutColumnId) -> Option<Count<'a>> {
        let column = &self.sheet.layout.columns[id];
        if !column.shown {
            return None;
        }
        let cell = self.sheet.cell(self.row, id)?;
        // The sheet gives an unsupported event a full share, as perf's formats have it.
        let share = if cell.value.count().is_some() {
            f64::from(cell.share) / 1e4
        } else {
            0.0
        };
        Some(Count {
            name: &column.name,
            unit: &column.unit,
            scale: column.scale,
            value: Value::of(cell.value),
            share,
        })
    }

    /// The metric of this name.
    pub fn metric(self, name: &str) -> Option<Metric<'a>> {
        self.metrics()
            .find(|metric| metric.name.eq_ignore_ascii_case(name))
    }

    /// Every metric.
    pub fn metrics(self) -> impl Iterator<Item = Metric<'a>> {
        self.sheet
            .layout
            .metrics
            .iter_enumerated()
            .map(move |(id, metric)| {
                let figure = self.sheet.figure(self.row, id);
                Metric {
                    name: &metric.name,
                    unit: &metric.unit,
                    assumes_latency: metric.assumes_latency(),
                    value: figure.value(),
                    is_estimate: figure.is_estimate(),
                    margin: figure.margin(),
                }
            })
    }
}

impl fmt::Debug for Row<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let events = Vec::from_iter(self.events());
        f.debug_struct("Row")
            .field("label", &self.label())
            .field("events", &events)
            .finish_non_exhaustive()
    }
}

/// One event's result.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Count<'a> {
    name: &'a str,
    unit: &'a str,
    scale: f64,
    value: Value,
    share: f64,
}

impl<'a> Count<'a> {
    /// Its name as it was asked for, with the modifier `u` added if only user mode was counted.
    pub fn name(self) -> &'a str {
        self.name
    }

    /// The count, and what it is worth.
    pub fn value(self) -> Value {
        self.value
    }

    /// The measured share of the time, from 0 to 1, for which it was counted. Only an exact count has 1.
    pub fn share(self) -> f64 {
        self.share
    }

    /// The unit of the count times [`scale`](Self::scale), such as `msec` or `Joules`; mostly empty.
    pub fn unit(self) -> &'a str {
        self.unit
    }

    /// What one count is worth in its [`unit`](Self::unit); mostly 1.
    pub fn scale(self) -> f64 {
        self.scale
    }
}

/// A count and what it is worth. Zero never stands for unknown.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub enum Value {
    /// It was counted all the time.
    Counted(u64),
    /// It was counted for some of the time, and scaled up.
    #[non_exhaustive]
    Estimated {
        /// The estimate.
        count: u64,
        /// Half the width of its 95% interval, as a fraction of it. An estimate of 0 has none, nor
        /// has one that rests on a single look.
        margin: Option<f64>,
    },
    /// Some of the time could be neither counted nor estimated, so the truth may be more.
    Incomplete(u64),
    /// It could have been counted, but never was.
    NotCounted,
    /// This machine or this user cannot count it.
    NotSupported,
}

impl Value {
    fn of(value: reading::Value) -> Self {
        match value {
            reading::Value::Counted(count) => Self::Counted(count),
            reading::Value::Estimated { count, margin } => Self::Estimated { count, margin },
            reading::Value::Incomplete(count) => Self::Incomplete(count),
            reading::Value::NotCounted => Self::NotCounted,
            reading::Value::NotSupported => Self::NotSupported,
        }
    }

    /// The count, if it is exact.
    pub fn exact(self) -> Option<u64> {
        match self {
            Self::Counted(count) => Some(count),
            _ => None,
        }
    }

    /// The count, if it is exact or an estimate of the whole.
    pub fn count(self) -> Option<u64> {
        match self {
            Self::Counted(count) | Self::Estimated { count, .. } => Some(count),
            _ => None,
        }
    }
}

/// One metric's result.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Metric<'a> {
    name: &'a str,
    unit: &'a str,
    value: Option<f64>,
    is_estimate: bool,
    assumes_latency: bool,
    margin: Option<f64>,
}

impl<'a> Metric<'a> {
    /// Its name.
    pub fn name(self) -> &'a str {
        self.name
    }

    /// Its value in its [`unit`](Self::unit); `None` if an operand has none, or it divides by zero.
    pub fn value(self) -> Option<f64> {
        self.value
    }

    /// Its unit, such as `%`; empty for a plain number.
    pub fn unit(self) -> &'a str {
        self.unit
    }

    /// Whether its value rests on a typical latency from the CPU's table, which was not measured.
    pub fn assumes_latency(self) -> bool {
        self.assumes_latency
    }

    /// Whether its operands were not all counted all the time.
    pub fn is_estimate(self) -> bool {
        self.is_estimate
    }

    /// How far off an estimate may be, in its [`unit`](Self::unit), by its operands' 95% intervals.
    /// `None` if no operand is an estimate, or one of them has no interval.
    pub fn margin(self) -> Option<f64> {
        self.margin
    }
}
