//! One quantity's value in each of a command's runs.

use std::sync::Arc;

use serde::Serialize;

use super::definition::{Definition, Likeness};
use super::{PEAK_MEMORY, WALL_TIME};
use crate::results::change::{Change, Verdict, outliers};
use crate::results::reading::Value;
use crate::results::regions::{RegionList, outline};
use crate::results::statistics::Sample;
use crate::results::{
    Frame, Layout, LayoutColumnId, LayoutMetricId, RowId, Sheet, Source, View, When,
};

/// The measurements of whole runs. Each region is a scope of its own, and any other rows are summed.
pub(super) fn of_totals(layout: &Layout, runs: &[&Frame]) -> Vec<Measurement> {
    let whole: Vec<Frame> = runs.iter().map(|run| run.collapsed(layout)).collect();
    if !layout.has_regions() {
        return of_row(layout, &whole, Quantity::all_in(layout));
    }
    let mut measurements = of_row(layout, &whole, Quantity::OF_WHOLE_RUN.to_vec());
    let mut regions = RegionList::default();
    for run in runs {
        regions.enrol(run);
    }
    let aligned: Vec<Frame> = runs.iter().map(|run| regions.align(run, layout)).collect();
    let mut row_frames = whole;
    for (row, _) in outline(regions.rows()) {
        let start = layout.cell_index(row, LayoutColumnId::new(0));
        for (frame, run) in row_frames.iter_mut().zip(&aligned) {
            frame
                .cells
                .copy_from_slice(&run.cells[start..][..layout.columns.len()]);
        }
        for mut measurement in of_row(layout, &row_frames, Quantity::counted_in(layout)) {
            measurement.scope = Some(regions.rows()[row].label.clone());
            measurements.push(measurement);
        }
    }
    measurements
}

/// The measurements of frames that have one row. They scale the counts, however those were first printed.
fn of_row(layout: &Layout, runs: &[Frame], wanted: Vec<Quantity>) -> Vec<Measurement> {
    let mut compared = layout.collapsed();
    compared.view = View::default();
    let mut sheet = Sheet::new(Arc::new(compared));

    let mut quantities = Vec::new();
    let mut measurements = Vec::new();
    for quantity in wanted {
        if let Some(measurement) = Measurement::new(quantity, layout).set_apart(&measurements) {
            quantities.push(quantity);
            measurements.push(measurement);
        }
    }
    for run in runs {
        sheet.fill(run, When::Total);
        for (measurement, quantity) in measurements.iter_mut().zip(&quantities) {
            measurement.add_run(*quantity, &sheet);
        }
    }
    for measurement in &mut measurements {
        measurement.summary = measurement.known_values().as_deref().map(Summary::of);
    }
    measurements
}

/// A measurement is one quantity's value in each run of one command.
#[derive(Debug, Clone, Serialize)]
pub struct Measurement {
    /// The quantity's name, with as much more as it takes to tell it from others of that name.
    pub name: String,
    /// The name by which it is asked for, which others may share.
    #[serde(skip)]
    pub shared_name: String,
    /// The name of the piece of the target that it is confined to, a cgroup or a region. Measurements
    /// are matched only within one scope, and a gate judges each scope by itself.
    pub scope: Option<String>,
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
    #[serde(skip)]
    pub counterpart: Option<Counterpart>,
    #[serde(skip)]
    definition: Definition,
}

/// A counterpart is the baseline's measurement that counts the same as another contender's.
#[derive(Debug, Clone, Copy)]
pub struct Counterpart {
    pub(super) index: usize,
    pub likeness: Likeness,
    /// Whether either side is an estimate with no error bar, which the change's margin then lacks.
    pub is_unbounded: bool,
}

impl Measurement {
    fn new(quantity: Quantity, layout: &Layout) -> Self {
        let shared_name = quantity.shared_name(layout).to_owned();
        let name = match quantity {
            Quantity::Event(column) => layout.distinct_name(&layout.columns[column]),
            Quantity::Metric(metric) => layout.metrics[metric].name.clone(),
            Quantity::WallTime | Quantity::PeakMemory => shared_name.clone(),
        };
        Self {
            name,
            shared_name,
            scope: quantity.cgroup(layout).map(str::to_owned),
            unit: quantity.unit(layout).to_owned(),
            values: Vec::new(),
            estimated: false,
            estimate_margin: Some(0.0),
            summary: None,
            change: None,
            counterpart: None,
            definition: quantity.definition(layout),
        }
    }

    /// Gives it another name if an earlier measurement has its own, and `None` if it only repeats
    /// that one, as an event does that is both asked for and read by a metric.
    fn set_apart(mut self, earlier: &[Self]) -> Option<Self> {
        for other in earlier {
            if other.name != self.name || other.scope != self.scope {
                continue;
            }
            if self.likeness(other, true) == Likeness::Same {
                return None;
            }
            self.name = self.definition.spelling()?;
        }
        Some(self)
    }

    /// Its name and its scope.
    pub fn title(&self) -> String {
        match &self.scope {
            Some(scope) => format!("{} [{scope}]", self.name),
            None => self.name.clone(),
        }
    }

    /// Whether its values are numbers of events, and not times, sizes or ratios.
    pub fn is_count(&self) -> bool {
        matches!(self.definition, Definition::Event(_)) && self.unit.is_empty()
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

    fn likeness(&self, other: &Self, is_same_cpu: bool) -> Likeness {
        if self.scope != other.scope {
            return Likeness::Different;
        }
        self.definition.likeness(&other.definition, is_same_cpu)
    }

    /// Finds its counterpart among a baseline's measurements, and its change from that. The name
    /// decides only between those that count the same.
    pub(super) fn compare_among(&mut self, baseline: &[Self], is_same_cpu: bool) {
        let mut best = (Likeness::Different, true);
        for (index, candidate) in baseline.iter().enumerate() {
            let likeness = self.likeness(candidate, is_same_cpu);
            let fit = (likeness, candidate.name == self.name);
            if fit > best {
                best = fit;
                self.counterpart = Some(Counterpart {
                    index,
                    likeness,
                    is_unbounded: self.estimate_margin_from(candidate).is_none(),
                });
            }
        }
        if let Some(counterpart) = self.counterpart {
            self.change = self.change_from(&baseline[counterpart.index]);
        }
    }

    fn change_from(&self, earlier: &Self) -> Option<Change> {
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
    const OF_WHOLE_RUN: [Self; 2] = [Self::WallTime, Self::PeakMemory];

    fn all_in(layout: &Layout) -> Vec<Self> {
        [&Self::OF_WHOLE_RUN[..], &Self::counted_in(layout)].concat()
    }

    /// The layout's own events and metrics.
    fn counted_in(layout: &Layout) -> Vec<Self> {
        let mut all = Vec::new();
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
        all
    }

    fn definition(self, layout: &Layout) -> Definition {
        match self {
            Self::WallTime => Definition::WallTime,
            Self::PeakMemory => Definition::PeakMemory,
            Self::Event(column) => Definition::of_event(&layout.columns[column]),
            Self::Metric(metric) => Definition::of_metric(&layout.metrics[metric], layout),
        }
    }

    fn cgroup(self, layout: &Layout) -> Option<&str> {
        match self {
            Self::WallTime | Self::PeakMemory => None,
            Self::Event(column) => layout.columns[column].cgroup.as_deref(),
            Self::Metric(metric) => layout.metrics[metric].cgroup.as_deref(),
        }
    }

    fn shared_name(self, layout: &Layout) -> &str {
        match self {
            Self::WallTime => WALL_TIME,
            Self::PeakMemory => PEAK_MEMORY,
            Self::Event(column) => &layout.columns[column].name,
            Self::Metric(metric) => &layout.metrics[metric].bare_name,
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
