//! A file for node_exporter's textfile collector, replaced whole at each interval.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::results::reading::Value;
use crate::results::{Figure, Layout, Sheet};

/// The name after `pmuctl_`, the type, and the help text.
struct Family(&'static str, &'static str, &'static str);

const EVENTS: Family = Family(
    "events_total",
    "counter",
    "Events counted, scaled up where multiplexed.",
);
const LEVEL: Family = Family(
    "level",
    "gauge",
    "The latest value of an event that is a level.",
);
const RUNNING: Family = Family(
    "running_ratio",
    "gauge",
    "Share of the last interval that was counted; below 1, the count is an estimate.",
);
const INEXACT: Family = Family(
    "inexact_intervals_total",
    "counter",
    "Intervals whose count was estimated, incomplete or missing.",
);
const METRIC: Family = Family("metric", "gauge", "A metric over the last interval.");
const METRIC_ESTIMATED: Family = Family(
    "metric_estimated",
    "gauge",
    "1 if the metric is an estimate.",
);

/// A column or a metric in one bucket.
struct Series {
    bucket: usize,
    index: usize,
    labels: String,
    /// The sum of the intervals that had a count. Estimates only ever add, so it never falls.
    total: Option<u64>,
    /// A scrape may miss the interval whose running share would have given an estimate away.
    inexact: u64,
}

pub struct Prometheus {
    path: PathBuf,
    /// Beside it, under a name that the collector does not read.
    scratch: PathBuf,
    events: Vec<Series>,
    metrics: Vec<Series>,
    text: Vec<u8>,
}

impl Prometheus {
    pub fn create(path: &Path, layout: &Layout) -> io::Result<Self> {
        let (mut events, mut metrics, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
        let shown = layout
            .columns
            .iter()
            .enumerate()
            .filter(|(_, column)| column.shown);
        let shown: Vec<_> = shown
            .map(|(at, column)| (at, column, layout.distinct_name(column)))
            .collect();
        for bucket in 0..layout.rows.len() {
            // An event that was typed twice must not be two series with the same labels.
            let mut series = |index, labels: String| {
                seen.insert(labels.clone()).then_some(Series {
                    bucket,
                    index,
                    labels,
                    total: None,
                    inexact: 0,
                })
            };
            for (at, column, name) in &shown {
                events.extend(series(
                    *at,
                    labels(
                        layout,
                        bucket,
                        ("event", name),
                        &column.unit,
                        &column.cgroup,
                    ),
                ));
            }
            for (at, own) in layout.metrics.iter().enumerate() {
                metrics.extend(series(
                    at,
                    labels(
                        layout,
                        bucket,
                        ("metric", &own.name),
                        &own.unit,
                        &own.cgroup,
                    ),
                ));
            }
        }
        let path = crate::results::saved::replaceable(path)?
            .ok_or_else(|| io::Error::other("not a regular file"))?;
        let mut scratch = path.clone();
        scratch
            .as_mut_os_string()
            .push(format!(".{}.tmp", std::process::id()));
        // In a container, a pmuctl that was killed had the same pid.
        let _ = fs::remove_file(&scratch);
        // Fails now, and not at the first interval, if the folder cannot be written.
        File::create_new(&scratch).and_then(|_| fs::remove_file(&scratch))?;
        let room = 1024
            + events
                .iter()
                .chain(&metrics)
                .map(|series| 3 * (series.labels.len() + 80))
                .sum::<usize>();
        Ok(Self {
            path,
            scratch,
            events,
            metrics,
            text: Vec::with_capacity(room),
        })
    }

    /// Takes the sheet of one interval, or of a whole run that had none.
    pub fn update(&mut self, sheet: &Sheet) -> io::Result<()> {
        self.events.iter_mut().for_each(|series| series.add(sheet));
        self.compose(sheet)?;
        let replaced = File::create_new(&self.scratch)
            .and_then(|mut file| file.write_all(&self.text))
            .and_then(|()| fs::rename(&self.scratch, &self.path));
        replaced.inspect_err(|_| _ = fs::remove_file(&self.scratch))
    }

    fn compose(&mut self, sheet: &Sheet) -> io::Result<()> {
        let (text, events, metrics) = (&mut self.text, &self.events, &self.metrics);
        let column = |series: &Series| &sheet.layout.columns[series.index];
        let is_level = |series: &Series| column(series).is_level();
        let amount = |series: &Series| series.total.map(|total| column(series).in_unit(total));
        let row = |series: &Series| {
            sheet
                .cell(series.bucket.into(), series.index.into())
                .filter(|row| row.value != Value::NotSupported)
        };
        let figure = |series: &Series| sheet.figure(series.bucket.into(), series.index.into());
        text.clear();
        EVENTS.write(text, events, |series| {
            amount(series).filter(|_| !is_level(series))
        })?;
        LEVEL.write(text, events, |series| {
            amount(series).filter(|_| is_level(series))
        })?;
        RUNNING.write(text, events, |series| {
            row(series).map(|row| f64::from(row.share) / 1e4)
        })?;
        INEXACT.write(text, events, |series| {
            row(series).map(|_| series.inexact as f64)
        })?;
        METRIC.write(text, metrics, |series| figure(series).value())?;
        METRIC_ESTIMATED.write(text, metrics, |series| match figure(series) {
            Figure::Known { estimate, .. } => Some(estimate.into()),
            Figure::Missing(_) => None,
        })
    }
}

impl Series {
    fn add(&mut self, sheet: &Sheet) {
        let value = sheet
            .cell(self.bucket.into(), self.index.into())
            .map(|row| row.value);
        let count = value.and_then(Value::count);
        if sheet.layout.columns[self.index].is_level() {
            self.total = count;
        } else if let Some(count) = count {
            self.total = Some(count.saturating_add(self.total.unwrap_or(0)));
        }
        self.inexact += u64::from(!matches!(value, None | Some(Value::Counted(_))));
    }
}

impl Family {
    /// A series with no value is left out, never written as 0.
    fn write(
        &self,
        text: &mut Vec<u8>,
        all: &[Series],
        value: impl Fn(&Series) -> Option<f64>,
    ) -> io::Result<()> {
        let Self(name, kind, help) = self;
        for (index, (series, value)) in all
            .iter()
            .filter_map(|series| Some((series, value(series)?)))
            .enumerate()
        {
            if index == 0 {
                writeln!(
                    text,
                    "# HELP pmuctl_{name} {help}\n# TYPE pmuctl_{name} {kind}"
                )?;
            }
            writeln!(text, "pmuctl_{name}{{{}}} {value}", series.labels)?;
        }
        Ok(())
    }
}

fn labels(
    layout: &Layout,
    bucket: usize,
    name: (&str, &str),
    unit: &str,
    cgroup: &Option<String>,
) -> String {
    let escape = |value: &str| {
        value
            .replace('\\', "\\\\")
            .replace('"', "\\\"")
            .replace('\n', "\\n")
    };
    let pairs = [
        Some(name),
        (!unit.is_empty()).then_some(("unit", unit)),
        layout
            .aggregation
            .key()
            .map(|key| (key, layout.bare_label(bucket.into()))),
        cgroup.as_deref().map(|cgroup| ("cgroup", cgroup)),
    ];
    pairs
        .into_iter()
        .flatten()
        .map(|(key, value)| format!("{key}=\"{}\"", escape(value)))
        .collect::<Vec<_>>()
        .join(",")
}
