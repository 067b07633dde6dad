//! A file for node_exporter's textfile collector, replaced whole at each interval.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::io::{self, Write};
use std::path::Path;

use super::whole_file::WholeFile;
use crate::results::reading::Value;
use crate::results::running_total::RunningTotal;
use crate::results::{Cell, End, Figure, Layout, LayoutMetricId, Roster, RowId, Rows, Sheet, When};

/// A family is what Prometheus calls all the series that have one name.
struct Family<S> {
    /// The name, after `pmuctl_`.
    name: &'static str,
    kind: &'static str,
    help: &'static str,
    /// A series with no value is left out, and never written as 0.
    value: fn(&S, &Sheet) -> Option<f64>,
}

const EVENT_FAMILIES: [Family<RunningTotal>; 4] = [
    Family {
        name: "events_total",
        kind: "counter",
        help: "Events counted, scaled up where multiplexed.",
        value: events_total,
    },
    Family {
        name: "level",
        kind: "gauge",
        help: "The latest value of an event that is a level.",
        value: level,
    },
    Family {
        name: "running_ratio",
        kind: "gauge",
        help: "Share of the last interval that was counted; below 1, the count is an estimate.",
        value: running_ratio,
    },
    Family {
        name: "inexact_intervals_total",
        kind: "counter",
        help: "Intervals whose count was estimated, incomplete or missing.",
        value: inexact_intervals,
    },
];

const METRIC_FAMILIES: [Family<MetricInRow>; 3] = [
    Family {
        name: "metric",
        kind: "gauge",
        help: "A metric over the last interval.",
        value: metric_value,
    },
    Family {
        name: "metric_estimated",
        kind: "gauge",
        help: "1 if the metric is an estimate.",
        value: metric_estimated,
    },
    Family {
        name: "metric_assumes_latency",
        kind: "gauge",
        help: "1 for a metric that takes a latency from the CPU's table and does not measure it.",
        value: metric_assumes_latency,
    },
];

/// This picks one figure of a sheet.
struct MetricInRow {
    row: RowId,
    metric: LayoutMetricId,
}

/// This is an event or a metric in one row, with the labels that its series have in every family.
struct Labelled<S> {
    labels: String,
    source: S,
}

/// This keeps a Prometheus file up to date with a run's counts.
pub struct Prometheus {
    file: WholeFile,
    /// The rows that the series are of.
    rows: Rows,
    /// This matches the rows of one repeat with those of the others.
    roster: Roster,
    events: Vec<Labelled<RunningTotal>>,
    metrics: Vec<Labelled<MetricInRow>>,
    /// What has cut short any of the runs that the counters hold.
    cut_short_by: BTreeSet<End>,
    /// The file's next contents are put together here.
    text: Vec<u8>,
}

impl Prometheus {
    pub fn create(path: &Path, layout: &Layout) -> io::Result<Self> {
        let Some(file) = WholeFile::new(path)? else {
            return Err(io::Error::other("not a regular file"));
        };
        let events = without_repeats(events(layout));
        let metrics = without_repeats(metrics(layout));
        let room = 1024 + room_for(&events) + room_for(&metrics);
        Ok(Self {
            file,
            rows: layout.rows.clone(),
            roster: Roster::default(),
            events,
            metrics,
            cut_short_by: BTreeSet::new(),
            text: Vec::with_capacity(room),
        })
    }

    /// Takes the sheet of one interval, or of a whole run that had none.
    pub fn update(&mut self, sheet: &Sheet) -> io::Result<()> {
        if self.rows != sheet.layout.rows {
            self.change_rows(sheet);
        }
        for event in &mut self.events {
            event.source.add(sheet);
        }
        self.text.clear();
        for family in &EVENT_FAMILIES {
            family.write(&self.events, sheet, &mut self.text)?;
        }
        for family in &METRIC_FAMILIES {
            family.write(&self.metrics, sheet, &mut self.text)?;
        }
        self.cut_short_by.extend(sheet.cut_short_by());
        self.publish()
    }

    /// Says that a run whose intervals it has had was cut short.
    pub fn mark_cut_short(&mut self, end: End) -> io::Result<()> {
        self.cut_short_by.insert(end);
        self.publish()
    }

    fn publish(&mut self) -> io::Result<()> {
        self.file.replace(|file| {
            file.write_all(&self.text)?;
            write_cut_short(&self.cut_short_by, file)
        })
    }

    /// A series is known by its labels, and one that stays keeps its total.
    ///
    /// One whose row is not in an interval ends, so that the file does not grow with every task that
    /// has ever run. One whose row is not in a repeat stays, since it is a sum over the runs.
    fn change_rows(&mut self, sheet: &Sheet) {
        self.rows.clone_from(&sheet.layout.rows);
        let rows = match sheet.when {
            When::Interval => with_distinct_labels(&self.rows),
            When::Total => self.rows_as_first_labelled(),
        };
        let layout = &sheet.layout.with_rows(rows);
        let earlier = std::mem::replace(&mut self.events, without_repeats(events(layout)));
        let mut positions = HashMap::new();
        for (position, event) in self.events.iter().enumerate() {
            positions.insert(event.labels.clone(), position);
        }
        for mut event in earlier {
            if let Some(&position) = positions.get(&event.labels) {
                event.source.row = self.events[position].source.row;
                self.events[position] = event;
            } else if sheet.when == When::Total {
                event.source.row = None;
                self.events.push(event);
            }
        }
        self.metrics = without_repeats(metrics(layout));
    }

    /// A task has another id in each run, so it takes the label of the first that it is matched with.
    fn rows_as_first_labelled(&mut self) -> Rows {
        let places = self.roster.enrol(&self.rows);
        let known = with_distinct_labels(self.roster.rows());
        let mut rows = self.rows.clone();
        for (row, place) in rows.iter_mut().zip(places) {
            row.label.clone_from(&known[place].label);
        }
        rows
    }
}

impl<S> Family<S> {
    fn write(&self, all: &[Labelled<S>], sheet: &Sheet, text: &mut Vec<u8>) -> io::Result<()> {
        let name = self.name;
        let mut has_heading = false;
        for series in all {
            let Some(value) = (self.value)(&series.source, sheet) else {
                continue;
            };
            if !has_heading {
                writeln!(text, "# HELP pmuctl_{name} {}", self.help)?;
                writeln!(text, "# TYPE pmuctl_{name} {}", self.kind)?;
                has_heading = true;
            }
            writeln!(text, "pmuctl_{name}{{{}}} {value}", series.labels)?;
        }
        Ok(())
    }
}

fn write_cut_short(ends: &BTreeSet<End>, out: &mut impl Write) -> io::Result<()> {
    const NAME: &str = "pmuctl_cut_short";
    if !ends.is_empty() {
        writeln!(
            out,
            "# HELP {NAME} 1 if counting ended early, so the totals are partial."
        )?;
        writeln!(out, "# TYPE {NAME} gauge")?;
    }
    for end in ends {
        writeln!(out, "{NAME}{{by=\"{}\"}} 1", end.name())?;
    }
    Ok(())
}

fn events_total(total: &RunningTotal, sheet: &Sheet) -> Option<f64> {
    let column = &sheet.layout.columns[total.column];
    if column.is_level() {
        return None;
    }
    Some(column.in_unit(total.count?))
}

fn level(total: &RunningTotal, sheet: &Sheet) -> Option<f64> {
    let column = &sheet.layout.columns[total.column];
    if !column.is_level() {
        return None;
    }
    Some(column.in_unit(total.count?))
}

fn running_ratio(total: &RunningTotal, sheet: &Sheet) -> Option<f64> {
    supported_cell(total, sheet).map(Cell::running_ratio)
}

fn inexact_intervals(total: &RunningTotal, sheet: &Sheet) -> Option<f64> {
    let is_kept_from_earlier_runs = total.row.is_none() && total.count.is_some();
    if !is_kept_from_earlier_runs {
        supported_cell(total, sheet)?;
    }
    Some(total.inexact_intervals as f64)
}

fn supported_cell<'a>(total: &RunningTotal, sheet: &'a Sheet) -> Option<&'a Cell> {
    total
        .cell_in(sheet)
        .filter(|cell| cell.value != Value::NotSupported)
}

fn metric_value(place: &MetricInRow, sheet: &Sheet) -> Option<f64> {
    sheet.figure(place.row, place.metric).value()
}

fn metric_assumes_latency(place: &MetricInRow, sheet: &Sheet) -> Option<f64> {
    metric_value(place, sheet)?;
    let metric = &sheet.layout.metrics[place.metric];
    metric.assumes_latency().then_some(1.0)
}

fn metric_estimated(place: &MetricInRow, sheet: &Sheet) -> Option<f64> {
    match sheet.figure(place.row, place.metric) {
        Figure::Known { estimate, .. } => Some(estimate.into()),
        Figure::Missing(_) => None,
    }
}

fn events(layout: &Layout) -> Vec<Labelled<RunningTotal>> {
    let mut names = Vec::new();
    for (id, column) in layout.columns.iter_enumerated() {
        if column.shown {
            names.push((id, label("event", &layout.distinct_name(column))));
        }
    }
    let mut events = Vec::new();
    for row in layout.rows.indices() {
        for (id, name) in &names {
            let column = &layout.columns[*id];
            events.push(Labelled {
                labels: labels(name, &column.unit, layout, row, column.cgroup.as_deref()),
                source: RunningTotal::new(row, *id),
            });
        }
    }
    events
}

fn metrics(layout: &Layout) -> Vec<Labelled<MetricInRow>> {
    let mut metrics = Vec::new();
    for row in layout.rows.indices() {
        for (id, metric) in layout.metrics.iter_enumerated() {
            let name = label("metric", &metric.name);
            metrics.push(Labelled {
                labels: labels(&name, &metric.unit, layout, row, metric.cgroup.as_deref()),
                source: MetricInRow { row, metric: id },
            });
        }
    }
    metrics
}

/// Two tasks may have had the same name and id, and would then be taken for one series.
fn with_distinct_labels(rows: &Rows) -> Rows {
    let mut distinct = rows.clone();
    let mut uses: HashMap<&str, u32> = HashMap::new();
    for (row, original) in distinct.iter_mut().zip(rows) {
        let count = uses.entry(&original.label).or_default();
        *count += 1;
        if *count > 1 {
            row.label += &format!("#{count}");
        }
    }
    distinct
}

/// An event that was typed twice must not be two series with the same labels.
fn without_repeats<S>(mut all: Vec<Labelled<S>>) -> Vec<Labelled<S>> {
    let mut seen = HashSet::new();
    all.retain(|series| seen.insert(series.labels.clone()));
    all
}

/// Each has a line in at most three families, with a name and a value beside its labels.
fn room_for<S>(all: &[Labelled<S>]) -> usize {
    let lengths = all.iter().map(|series| 3 * (series.labels.len() + 80));
    lengths.sum()
}

/// The label that names an event or a metric, followed by those others that apply.
fn labels(name: &str, unit: &str, layout: &Layout, row: RowId, cgroup: Option<&str>) -> String {
    let mut labels = vec![name.to_owned()];
    if !unit.is_empty() {
        labels.push(label("unit", unit));
    }
    if let Some(key) = layout.aggregation.key() {
        labels.push(label(key, layout.bare_label(row)));
    }
    if let Some(cgroup) = cgroup {
        labels.push(label("cgroup", cgroup));
    }
    labels.join(",")
}

fn label(key: &str, value: &str) -> String {
    let escaped = value
        .replace('\\', "\\\\")
        .replace('"', "\\\"")
        .replace('\n', "\\n");
    format!("{key}=\"{escaped}\"")
}
