//! Several commands' runs, measurement by measurement, against the first's.

use std::collections::HashSet;
use std::sync::Arc;

use serde::Serialize;

use super::change::{Change, Verdict, outliers};
use super::reading::Value;
use super::statistics::Sample;
use super::{Frame, Layout, LayoutColumnId, LayoutMetricId, RowId, Sheet, Source, View, When};

pub const WALL_TIME: &str = "wall_time";
pub const PEAK_MEMORY: &str = "peak_memory";

/// A contender is one of the commands in a comparison, with all that was measured of it.
#[derive(Debug, Clone, Serialize)]
pub struct Contender {
    pub command: String,
    /// The file, for a saved run.
    pub saved_in: Option<String>,
    pub runs: usize,
    pub measurements: Vec<Measurement>,
}

impl Contender {
    /// `frames` has the totals of each of the command's runs.
    pub fn new<'a>(
        command: String,
        layout: &Layout,
        frames: impl IntoIterator<Item = &'a Frame>,
    ) -> Self {
        let mut sheet = Sheet::new(Arc::new(as_compared(layout)));
        let quantities = Quantity::all_in(&sheet.layout);
        let mut measurements: Vec<Measurement> = quantities
            .iter()
            .map(|&quantity| Measurement::new(quantity, &sheet.layout))
            .collect();
        let mut runs = 0;
        for frame in frames {
            sheet.fill(&frame.collapsed(layout), When::Total);
            for (measurement, quantity) in measurements.iter_mut().zip(&quantities) {
                measurement.add_run(*quantity, &sheet);
            }
            runs += 1;
        }
        for measurement in &mut measurements {
            measurement.summary = measurement.known_values().as_deref().map(Summary::of);
        }
        Self {
            command,
            saved_in: None,
            runs,
            measurements,
        }
    }

    pub fn measurement(&self, name: &str) -> Option<&Measurement> {
        self.measurements
            .iter()
            .find(|measurement| measurement.name.eq_ignore_ascii_case(name))
    }

    /// Gives a change to each measurement that is known on both sides.
    pub fn compare_with(&mut self, baseline: &Self) {
        for measurement in &mut self.measurements {
            measurement.change = measurement.change_from(baseline);
        }
    }

    /// The names of the measurements whose change has this verdict.
    pub fn names_judged(&self, verdict: Verdict) -> Vec<&str> {
        self.measurements
            .iter()
            .filter(|measurement| measurement.verdict() == Some(verdict))
            .map(|measurement| measurement.name.as_str())
            .collect()
    }
}

/// A comparison sums the rows, and scales the counts however they were first printed.
fn as_compared(layout: &Layout) -> Layout {
    let mut compared = layout.collapsed();
    compared.view = View::default();
    for column in &mut compared.columns {
        column.name = layout.distinct_name(column);
    }
    compared
}

/// A measurement is one quantity's value in each run of one command.
#[derive(Debug, Clone, Serialize)]
pub struct Measurement {
    pub name: String,
    pub unit: String,
    /// A value is `None` where the run gave none.
    pub values: Vec<Option<f64>>,
    /// Whether any of the values is an estimate.
    pub estimated: bool,
    /// The mean of the values' error bars, which more runs do not shrink. An exact value's is 0,
    /// and the mean is `None` if some value has none.
    pub estimate_margin: Option<f64>,
    pub summary: Option<Summary>,
    pub change: Option<Change>,
}

impl Measurement {
    fn new(quantity: Quantity, layout: &Layout) -> Self {
        Self {
            name: quantity.name(layout).to_owned(),
            unit: quantity.unit(layout).to_owned(),
            values: Vec::new(),
            estimated: false,
            estimate_margin: Some(0.0),
            summary: None,
            change: None,
        }
    }

    fn add_run(&mut self, quantity: Quantity, sheet: &Sheet) {
        self.values.push(quantity.value(sheet));
        self.estimated |= quantity.is_estimate(sheet);
        let runs = self.values.len() as f64;
        self.estimate_margin = match (self.estimate_margin, quantity.margin(sheet)) {
            (Some(mean), Some(margin)) => Some(mean + (margin - mean) / runs),
            _ => None,
        };
    }

    /// How far off the change from `before` may be because either side is an estimate.
    pub fn estimate_margin_from(&self, before: &Self) -> Option<f64> {
        Some(self.estimate_margin?.hypot(before.estimate_margin?))
    }

    pub fn verdict(&self) -> Option<Verdict> {
        Some(self.change?.verdict)
    }

    /// Whether over a tenth of the runs are outliers.
    pub fn has_many_outliers(&self) -> bool {
        self.summary
            .is_some_and(|summary| summary.outliers * 10 > self.values.len())
    }

    /// A mean of only the runs that gave a value could be biased, so all must have given one.
    fn known_values(&self) -> Option<Vec<f64>> {
        if self.values.is_empty() {
            return None;
        }
        self.values.iter().copied().collect()
    }

    fn change_from(&self, baseline: &Contender) -> Option<Change> {
        let earlier = baseline.measurement(&self.name)?;
        let before = Sample::from_iter(earlier.known_values()?);
        let after = Sample::from_iter(self.known_values()?);
        // A side with no error bar still leaves the other's to go by.
        let [own, other] = [self, earlier].map(|side| side.estimate_margin.unwrap_or(0.0));
        Some(Change::between(&before, &after, own.hypot(other)))
    }
}

/// A summary describes the values of a measurement that every run gave.
#[derive(Debug, Clone, Copy, Serialize)]
pub struct Summary {
    pub mean: f64,
    pub deviation: Option<f64>,
    pub minimum: f64,
    pub maximum: f64,
    pub outliers: usize,
}

impl Summary {
    fn of(values: &[f64]) -> Self {
        let sample: Sample = values.iter().copied().collect();
        Self {
            mean: sample.mean(),
            deviation: sample.deviation(),
            minimum: values.iter().copied().fold(f64::INFINITY, f64::min),
            maximum: values.iter().copied().fold(f64::NEG_INFINITY, f64::max),
            outliers: outliers(values),
        }
    }
}

/// A quantity is something that each run has one number for.
#[derive(Clone, Copy)]
enum Quantity {
    WallTime,
    PeakMemory,
    Event(LayoutColumnId),
    Metric(LayoutMetricId),
}

impl Quantity {
    fn all_in(layout: &Layout) -> Vec<Self> {
        let mut all = vec![Self::WallTime, Self::PeakMemory];
        for (id, column) in layout.columns.iter_enumerated() {
            if column.shown && column.source != Source::Unsupported {
                all.push(Self::Event(id));
            }
        }
        for (id, metric) in layout.metrics.iter_enumerated() {
            // The rates that come with the default events would only repeat them.
            if metric.requested {
                all.push(Self::Metric(id));
            }
        }
        // An event may be both asked for and read by a metric.
        let mut seen = HashSet::new();
        all.retain(|quantity| seen.insert(quantity.name(layout)));
        all
    }

    fn name(self, layout: &Layout) -> &str {
        match self {
            Self::WallTime => WALL_TIME,
            Self::PeakMemory => PEAK_MEMORY,
            Self::Event(column) => &layout.columns[column].name,
            Self::Metric(metric) => &layout.metrics[metric].name,
        }
    }

    fn unit(self, layout: &Layout) -> &str {
        match self {
            Self::WallTime => "s",
            Self::PeakMemory => "B",
            Self::Event(column) => &layout.columns[column].unit,
            Self::Metric(metric) => &layout.metrics[metric].unit,
        }
    }

    fn value(self, sheet: &Sheet) -> Option<f64> {
        match self {
            Self::WallTime => Some(sheet.clock.elapsed.as_f64() / 1e9),
            Self::PeakMemory => Some(sheet.clock.peak_bytes? as f64),
            Self::Event(column) => {
                let count = sheet.cell(RowId::FIRST, column)?.value.whole_count()?;
                Some(sheet.layout.columns[column].in_unit(count))
            }
            Self::Metric(metric) => sheet.figure(RowId::FIRST, metric).value(),
        }
    }

    /// Half the width of the value's 95% interval: 0 if it is exact, `None` if that is unknown.
    fn margin(self, sheet: &Sheet) -> Option<f64> {
        match self {
            Self::Event(column) => {
                Some(sheet.margin(RowId::FIRST, column)? * sheet.layout.columns[column].scale)
            }
            Self::Metric(metric) if self.is_estimate(sheet) => {
                sheet.figure(RowId::FIRST, metric).margin()
            }
            Self::WallTime | Self::PeakMemory | Self::Metric(_) => self.value(sheet).and(Some(0.0)),
        }
    }

    fn is_estimate(self, sheet: &Sheet) -> bool {
        match self {
            Self::WallTime | Self::PeakMemory => false,
            Self::Event(column) => sheet
                .cell(RowId::FIRST, column)
                .is_some_and(|cell| matches!(cell.value, Value::Estimated { .. })),
            Self::Metric(metric) => sheet.figure(RowId::FIRST, metric).is_estimate(),
        }
    }
}
