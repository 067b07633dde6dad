//! A frame, evaluated: every row's value and every metric's figure, in the order of printing.

use super::{Clock, Frame, Layout, Metric, Runs, Source};
use crate::grammar::expr::Operands;
use crate::results::reading::{Tally, Value};
use crate::table::generic::Tool;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Row {
    pub value: Value,
    pub running_ns: u64,
    /// In hundredths of a percent.
    pub share: u16,
    /// How many counters were summed.
    pub sources: u32,
    /// Over repeats, the standard error as a percentage of the mean.
    pub noise: Option<f64>,
    pub spread: Option<Spread>,
}

impl Row {
    /// perf gives such a row a full share, and scripts take any other for a sign of multiplexing.
    const UNSUPPORTED: Self = Self {
        value: Value::NotSupported,
        running_ns: 0,
        share: 10_000,
        sources: 0,
        noise: None,
        spread: None,
    };
}

/// How a count is shared out among ranks.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Spread {
    pub minimum: u64,
    pub maximum: u64,
    pub worst_rank: u32,
    /// How far the maximum is above the mean, in percent.
    pub imbalance: f64,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Figure {
    Known {
        value: f64,
        estimate: bool,
        /// Past the metric's threshold.
        flagged: bool,
    },
    Missing(Missing),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Missing {
    /// The metric's `lacking` says what.
    Lacking,
    /// This column has no value, or an incomplete one.
    Operand(usize),
    DividesByZero,
    /// The tasks never ran on the kind of core that it is about.
    Away,
}

impl Figure {
    pub fn value(self) -> Option<f64> {
        match self {
            Self::Known { value, .. } => Some(value),
            Self::Missing(_) => None,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum When {
    Interval,
    Total,
}

/// An event, a metric or both. A row's second metric has a line to itself.
#[derive(Clone, Copy)]
pub struct Line<'a> {
    pub bucket: usize,
    /// The counters summed in the row that this line belongs to.
    pub sources: u32,
    pub event: Option<(usize, &'a Row)>,
    pub metric: Option<(usize, Figure)>,
}

struct Slot {
    bucket: usize,
    column: Option<usize>,
    is_first: bool,
    metric: Option<usize>,
}

/// Refilled for every interval without allocating.
pub struct Sheet<'a> {
    pub layout: &'a Layout,
    pub when: When,
    pub clock: Clock,
    pub runs: u64,
    /// The standard error of the wall time over repeats, and with `--table` each one's wall time.
    pub elapsed_error_ns: f64,
    pub listed: Vec<u64>,
    /// `None` where a column does not apply to a bucket.
    rows: Vec<Option<Row>>,
    /// What formulas see: unrounded, scaled whatever the view, and NaN if not wholly known.
    operands: Vec<f64>,
    figures: Vec<Figure>,
    order: Vec<Slot>,
}

struct InBucket<'a>(&'a Sheet<'a>, usize);

impl InBucket<'_> {
    /// Times have a row in the first bucket only, but hold for all.
    fn cell(&self, column: usize) -> usize {
        let columns = &self.0.layout.columns;
        if matches!(columns[column].source, Source::Time(_)) {
            column
        } else {
            self.1 * columns.len() + column
        }
    }
}

impl Operands for InBucket<'_> {
    fn value(&self, slot: usize) -> f64 {
        self.0.operands[self.cell(slot)]
    }

    fn aggregated(&self, slot: usize) -> f64 {
        self.0.rows[self.cell(slot)].map_or(f64::NAN, |row| row.sources.into())
    }
}

fn mean(sum: u64, runs: u64) -> u64 {
    if runs == 1 {
        sum
    } else {
        sum / runs + u64::from(sum % runs * 2 >= runs)
    }
}

/// perf goes event by event over CPUs and threads, but domain by domain over cores and the like.
fn printing_order(layout: &Layout) -> Vec<Slot> {
    let mut riders: Vec<Vec<usize>> = vec![Vec::new(); layout.columns.len() + 1];
    layout
        .metrics
        .iter()
        .enumerate()
        .for_each(|(index, metric)| riders[metric.row.unwrap_or(layout.columns.len())].push(index));
    let mut order = Vec::new();
    for (at, riders) in riders
        .iter()
        .enumerate()
        .filter(|(at, _)| layout.columns.get(*at).is_none_or(|column| column.shown))
    {
        let column = (at < layout.columns.len()).then_some(at);
        for bucket in 0..layout.buckets.len() {
            let lines = 0..riders.len().max(column.is_some().into());
            order.extend(lines.map(|line| Slot {
                bucket,
                column,
                is_first: line == 0,
                metric: riders.get(line).copied(),
            }));
        }
    }
    if layout.aggregation.is_domain() {
        order.sort_by_key(|slot| slot.bucket);
    }
    order
}

impl<'a> Sheet<'a> {
    pub fn new(layout: &'a Layout) -> Self {
        Self {
            layout,
            when: When::Total,
            clock: Clock::default(),
            runs: 1,
            elapsed_error_ns: 0.0,
            listed: Vec::new(),
            rows: vec![None; layout.cells()],
            operands: vec![f64::NAN; layout.cells()],
            figures: vec![
                Figure::Missing(Missing::Lacking);
                layout.buckets.len() * layout.metrics.len()
            ],
            order: printing_order(layout),
        }
    }

    pub fn fill(&mut self, frame: &Frame, when: When) {
        self.fill_mean(frame, when, 1);
    }

    /// Metrics are worked out from the mean counts, not averaged.
    pub fn fill_runs(&mut self, runs: &Runs) {
        let Some(sum) = &runs.sum else { return };
        self.fill_mean(sum, When::Total, runs.count());
        for (row, sample) in self.rows.iter_mut().zip(&runs.samples) {
            row.iter_mut()
                .for_each(|row| row.noise = Some(sample.noise()));
        }
        self.elapsed_error_ns = runs.elapsed.standard_error();
        self.listed.clone_from(&runs.listed);
    }

    /// `frame` is the sum of `runs` runs.
    pub(super) fn fill_mean(&mut self, frame: &Frame, when: When, runs: u64) {
        let Clock {
            elapsed_ns,
            counting_ns,
            user_ns,
            system_ns,
            peak_bytes,
        } = frame.clock;
        let each = |sum| mean(sum, runs);
        self.clock = Clock {
            elapsed_ns: each(elapsed_ns),
            counting_ns: each(counting_ns),
            user_ns: user_ns.map(each),
            system_ns: system_ns.map(each),
            peak_bytes,
        };
        (self.when, self.runs) = (when, runs);
        (0..self.layout.columns.len()).for_each(|column| self.fill_column(frame, column));
        let metrics = &self.layout.metrics;
        for index in 0..self.figures.len() {
            self.figures[index] =
                self.evaluate(&metrics[index % metrics.len()], index / metrics.len());
        }
    }

    fn fill_column(&mut self, frame: &Frame, column: usize) {
        let layout = self.layout;
        let cell_in = |bucket: usize| bucket * layout.columns.len() + column;
        let was_opened =
            (0..layout.buckets.len()).any(|bucket| frame.cells[cell_in(bucket)].sources > 0);
        for (index, bucket) in layout.buckets.iter().enumerate() {
            let (cell, tally) = (cell_in(index), &frame.cells[cell_in(index)]);
            let unknown = |value, share| {
                (
                    Some(Row {
                        value,
                        running_ns: 0,
                        share,
                        sources: bucket.size,
                        noise: None,
                        spread: None,
                    }),
                    f64::NAN,
                )
            };
            (self.rows[cell], self.operands[cell]) = match layout.columns[column].source {
                Source::Unsupported => (Some(Row::UNSUPPORTED), f64::NAN),
                Source::Time(_) if index > 0 => (None, f64::NAN),
                // The frame is a sum over the runs, and a row is their mean.
                Source::Time(Tool::Fact {
                    value: Some(value), ..
                }) => self.row_and_operand(&Tally::exactly(
                    value.saturating_mul(self.runs),
                    frame.clock.counting_ns,
                )),
                Source::Time(tool) => match frame.clock.time(tool) {
                    Some(time) => self.row_and_operand(&Tally::exactly(time, time)),
                    None => unknown(Value::NotCounted, 0),
                },
                _ if was_opened && tally.sources == 0 => (None, f64::NAN),
                // With counting never on, the kernel's zeros say nothing.
                _ if !was_opened || frame.clock.counting_ns == 0 && tally.enabled == 0 => {
                    unknown(Value::NotCounted, 0)
                }
                _ if tally.was_away() && tally.lost == 0 => (unknown(Value::NotCounted, 0).0, 0.0),
                _ => self.row_and_operand(tally),
            };
        }
    }

    fn row_and_operand(&self, tally: &Tally) -> (Option<Row>, f64) {
        let (value, runs) = (tally.value(), self.runs);
        let operand = value
            .count()
            .filter(|_| tally.lost == 0)
            .map_or(f64::NAN, |count| count as f64 / runs as f64);
        let count = if self.layout.view.unscaled {
            tally.raw
        } else {
            value.count().unwrap_or(0)
        };
        let (value, running_ns) = (
            value.with_count(mean(count, runs)),
            mean(tally.running, runs),
        );
        (
            Some(Row {
                value,
                running_ns,
                share: tally.share(),
                sources: tally.sources,
                noise: None,
                spread: None,
            }),
            operand,
        )
    }

    fn evaluate(&self, metric: &Metric, bucket: usize) -> Figure {
        let Some(formula) = &metric.formula else {
            return Figure::Missing(Missing::Lacking);
        };
        let operands = InBucket(self, bucket);
        // An operand that is not counted and yet is 0 is one whose tasks were on another kind of core.
        let is_away = |slot| {
            let is_uncounted = matches!(
                self.rows[operands.cell(slot)],
                Some(Row {
                    value: Value::NotCounted,
                    ..
                })
            );
            is_uncounted && operands.value(slot) == 0.0
        };
        let is_hardware = |slot: usize| {
            self.layout.columns[slot]
                .encodings
                .iter()
                .any(|own| own.kind != Some(1))
        };
        let is_known = |slot: usize| !operands.value(slot).is_nan();
        if formula.slots().any(is_away)
            && !formula
                .slots()
                .any(|slot| is_hardware(slot) && is_known(slot) && !is_away(slot))
        {
            return Figure::Missing(Missing::Away);
        }
        let Some(value) = formula.evaluate(&operands) else {
            return Figure::Missing(
                formula
                    .slots()
                    .find(|&slot| operands.value(slot).is_nan())
                    .map_or(Missing::DividesByZero, Missing::Operand),
            );
        };
        let is_estimated = |slot| {
            matches!(
                self.rows[operands.cell(slot)],
                Some(Row {
                    value: Value::Estimated { .. },
                    ..
                })
            )
        };
        Figure::Known {
            value: value * metric.scale,
            estimate: metric.staggered || formula.slots().any(is_estimated),
            flagged: metric
                .threshold
                .as_ref()
                .and_then(|threshold| threshold.evaluate(&operands))
                .is_some_and(|verdict| verdict != 0.0),
        }
    }

    pub fn row(&self, bucket: usize, column: usize) -> Option<&Row> {
        self.rows[bucket * self.layout.columns.len() + column].as_ref()
    }

    pub(super) fn row_mut(&mut self, column: usize) -> Option<&mut Row> {
        self.rows[column].as_mut()
    }

    pub fn figure(&self, bucket: usize, metric: usize) -> Figure {
        self.figures[bucket * self.layout.metrics.len() + metric]
    }

    pub fn lines(&self) -> impl Iterator<Item = Line<'_>> {
        self.order.iter().filter_map(|slot| {
            let row = match slot.column {
                Some(column) => Some((column, self.row(slot.bucket, column)?)),
                None => None,
            };
            let is_hidden = row.is_some_and(|(_, row)| self.hides(row));
            // A metric outlives its hidden row only if it has something to say.
            let is_shown = |&(metric, figure): &(usize, Figure)| match figure.value() {
                Some(value) => !is_hidden || value != 0.0,
                None => !is_hidden && self.layout.metrics[metric].requested,
            };
            let metric = slot
                .metric
                .map(|metric| (metric, self.figure(slot.bucket, metric)))
                .filter(is_shown);
            let sources = row.map_or(self.layout.buckets[slot.bucket].size, |(_, row)| {
                row.sources
            });
            let line = Line {
                bucket: slot.bucket,
                sources,
                event: row.filter(|_| slot.is_first && !is_hidden),
                metric,
            };
            (line.event.is_some() || line.metric.is_some()).then_some(line)
        })
    }

    fn hides(&self, row: &Row) -> bool {
        self.layout.view.hide_zeros && row.value.count() == Some(0)
    }
}
