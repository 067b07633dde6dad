//! Several commands' runs, measurement by measurement, against the first's.

use std::collections::HashSet;

use serde::Serialize;

use super::change::{Change, outliers};
use super::statistics::Sample;
use super::{Figure, Frame, Layout, RowId, Sheet, Source, When};
use crate::results::reading::Value;

pub const WALL_TIME: &str = "wall_time";
pub const PEAK_MEMORY: &str = "peak_memory";

/// One quantity's value in each run of one command.
#[derive(Debug, Clone, Serialize)]
pub struct Measurement {
    pub name: String,
    pub unit: String,
    /// `None` where the run gave no value.
    pub values: Vec<Option<f64>>,
    pub estimated: bool,
    pub summary: Option<Summary>,
    pub change: Option<Change>,
}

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
        let extreme =
            |pick: fn(f64, f64) -> f64| values.iter().copied().reduce(pick).unwrap_or_default();
        let (minimum, maximum) = (extreme(f64::min), extreme(f64::max));
        Self {
            mean: sample.mean(),
            deviation: sample.deviation(),
            minimum,
            maximum,
            outliers: outliers(values),
        }
    }
}

impl Measurement {
    fn new(name: &str, unit: &str) -> Self {
        Self {
            name: name.into(),
            unit: unit.into(),
            values: Vec::new(),
            estimated: false,
            summary: None,
            change: None,
        }
    }

    /// A mean of only the runs that gave a value could be biased, so all must have.
    fn known(&self) -> Option<Vec<f64>> {
        self.values
            .iter()
            .copied()
            .collect::<Option<Vec<f64>>>()
            .filter(|values| !values.is_empty())
    }

    fn sample(&self) -> Option<Sample> {
        self.known().map(Sample::from_iter)
    }
}

#[derive(Debug, Clone, Serialize)]
pub struct Contender {
    pub command: String,
    /// The file, for a saved run.
    pub saved_in: Option<String>,
    pub runs: usize,
    pub measurements: Vec<Measurement>,
}

impl Contender {
    pub fn new<'a>(
        command: String,
        layout: &Layout,
        frames: impl IntoIterator<Item = &'a Frame>,
    ) -> Self {
        // Buckets are summed, and counts are scaled whatever `stat` printed.
        let mut whole = layout.clone();
        whole.rows.truncate(1);
        whole.view = Default::default();
        whole
            .columns
            .iter_mut()
            .for_each(|column| column.name = layout.distinct_name(column));
        let mut sheet = Sheet::new(whole.into());
        let mut measurements: Vec<_> = quantities(&sheet)
            .map(|own| Measurement::new(own.name, own.unit))
            .collect();
        let mut runs = 0;
        for frame in frames {
            sheet.fill(&frame.collapsed(layout), When::Total);
            for (measurement, quantity) in measurements.iter_mut().zip(quantities(&sheet)) {
                measurement.values.push(quantity.value);
                measurement.estimated |= quantity.estimated;
            }
            runs += 1;
        }
        // An event may be both typed and read by a metric.
        let mut seen = HashSet::new();
        measurements.retain(|measurement| seen.insert(measurement.name.clone()));
        for measurement in &mut measurements {
            measurement.summary = measurement.known().as_deref().map(Summary::of);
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

    pub fn compare_with(&mut self, baseline: &Self) {
        for measurement in &mut self.measurements {
            let before = baseline
                .measurement(&measurement.name)
                .and_then(Measurement::sample);
            measurement.change = before
                .zip(measurement.sample())
                .map(|(before, after)| Change::between(&before, &after));
        }
    }
}

/// One measurement in one run.
struct Quantity<'a> {
    name: &'a str,
    unit: &'a str,
    value: Option<f64>,
    estimated: bool,
}

fn quantities<'a>(sheet: &'a Sheet) -> impl Iterator<Item = Quantity<'a>> {
    let own = [
        (WALL_TIME, "s", Some(sheet.clock.elapsed.0 as f64 / 1e9)),
        (
            PEAK_MEMORY,
            "B",
            sheet.clock.peak_bytes.map(|bytes| bytes as f64),
        ),
    ];
    let own = own.map(|(name, unit, value)| Quantity {
        name,
        unit,
        value,
        estimated: false,
    });
    let columns = sheet.layout.columns.iter_enumerated();
    let events = columns.filter(|(_, column)| column.shown && column.source != Source::Unsupported);
    let events = events.map(|(at, column)| {
        let (count, estimated) = match sheet.cell(RowId::FIRST, at).map(|row| row.value) {
            Some(Value::Counted(count)) => (Some(count), false),
            Some(Value::Estimated { count, .. }) => (Some(count), true),
            _ => (None, false),
        };
        let value = count.map(|count| column.in_unit(count));
        Quantity {
            name: &column.name,
            unit: &column.unit,
            value,
            estimated,
        }
    });
    // The rates that come with the default events would only repeat them.
    let metrics = sheet
        .layout
        .metrics
        .iter_enumerated()
        .filter(|(_, metric)| metric.requested)
        .map(|(at, metric)| {
            let figure = sheet.figure(RowId::FIRST, at);
            let estimated = matches!(figure, Figure::Known { estimate: true, .. });
            Quantity {
                name: &metric.name,
                unit: &metric.unit,
                value: figure.value(),
                estimated,
            }
        });
    own.into_iter().chain(events).chain(metrics)
}
