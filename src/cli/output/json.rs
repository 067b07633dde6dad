//! `-j`: one object on each line, with perf's keys and types.

use std::io::{self, Write};

use index_vec::IndexVec;

use super::numbers::{self, Digits, Places};
use super::{Out, Writer, metric_label};
use crate::results::reading::Value;
use crate::results::{
    Cell, Cover, Figure, Gap, Layout, LayoutColumn, LayoutColumnId, LayoutMetricId, Line, RowId,
    Sheet, Spread, When,
};

/// JSON lets DEL and the C1 controls stand bare in a string, but a terminal would act on them.
pub fn escape_controls(json: &str) -> String {
    let mut escaped = String::with_capacity(json.len());
    for character in json.chars() {
        if character.is_control() && character != '\n' {
            escaped += &format!("\\u{:04x}", u32::from(character));
        } else {
            escaped.push(character);
        }
    }
    escaped
}

fn quoted(text: &str) -> String {
    escape_controls(&serde_json::Value::from(text).to_string())
}

/// This is the writer for `-j`. It keeps the keys and values that never change ready to be copied.
pub(super) struct Json {
    rows: IndexVec<RowId, String>,
    columns: IndexVec<LayoutColumnId, String>,
    /// Each metric's label, quoted.
    metrics: IndexVec<LayoutMetricId, String>,
    /// The time of the sheet that is being written.
    time: Digits,
}

impl Json {
    pub fn new(layout: &Layout) -> Self {
        let has_cgroups = layout.has_cgroups();
        let rows = layout.rows.indices();
        let columns = layout.columns.iter();
        let metrics = layout.metrics.iter();
        Self {
            rows: rows.map(|row| row_keys(layout, row)).collect(),
            columns: columns
                .map(|column| column_keys(column, has_cgroups))
                .collect(),
            metrics: metrics
                .map(|metric| quoted(&metric_label(layout, metric)))
                .collect(),
            time: Digits::new(),
        }
    }

    /// Opens an object, with the keys that say when and where its numbers were counted.
    fn open(&self, sheet: &Sheet, row: RowId, sources: u32, out: &mut Out) -> io::Result<()> {
        out.write_all(b"{")?;
        if sheet.when == When::Interval {
            write!(out, "\"interval\" : {}, ", self.time)?;
        }
        out.write_all(self.rows[row].as_bytes())?;
        if sheet.layout.aggregation.is_domain() {
            write!(out, "\"counters\" : {sources}, ")?;
        }
        Ok(())
    }

    fn line(&self, sheet: &Sheet, line: Line, out: &mut Out) -> io::Result<()> {
        // A metric with no value has no keys, and a warning gives the reason.
        let metric = line.known_metric();
        if line.event.is_none() && metric.is_none() {
            return Ok(());
        }
        self.open(sheet, line.row, line.sources, out)?;
        if let Some((column, cell)) = line.event {
            self.event(sheet, column, cell, out)?;
        }
        if let Some((metric, value)) = metric {
            if line.event.is_some() {
                out.write_all(b", ")?;
            }
            write!(out, "\"metric-value\" : \"{}\"", numbers::figure(value))?;
            write!(out, ", \"metric-unit\" : {}", self.metrics[metric])?;
            if sheet.layout.metrics[metric].assumes_latency() {
                out.write_all(b", \"metric-assumes-latency\" : true")?;
            }
        }
        if let Some((_, figure)) = line.metric
            && sheet.layout.view.marks
        {
            figure_marks(figure, out)?;
        }
        close(sheet, out)
    }

    fn event(
        &self,
        sheet: &Sheet,
        id: LayoutColumnId,
        cell: &Cell,
        out: &mut Out,
    ) -> io::Result<()> {
        let column = &sheet.layout.columns[id];
        let mut value = Digits::new();
        numbers::push_value(&mut value, cell.value, column, Places::AlwaysSix);
        write!(out, "\"counter-value\" : \"{value}\", {}", self.columns[id])?;
        if let Some(noise) = cell.noise {
            write!(out, ", \"variance\" : {noise:.2}")?;
        } else if sheet.has_noise() {
            out.write_all(b", \"variance\" : null")?;
        }
        write!(out, ", \"event-runtime\" : {}", cell.running.0)?;
        write!(out, ", \"pcnt-running\" : {}", numbers::share(cell.share))?;
        if let Some(spread) = cell.spread {
            spread_keys(spread, column, out)?;
        }
        if sheet.layout.view.marks {
            value_marks(cell.value, out)?;
        }
        Ok(())
    }

    /// Under `--metric-only`, a row is one object with a key for each metric.
    fn metrics_of(&self, sheet: &Sheet, row: RowId, out: &mut Out) -> io::Result<()> {
        self.open(sheet, row, sheet.layout.rows[row].size, out)?;
        let mut comma = "";
        for (metric, label) in self.metrics.iter_enumerated() {
            match sheet.figure(row, metric).value() {
                Some(value) => write!(out, "{comma}{label} : \"{}\"", numbers::figure(value))?,
                None => write!(out, "{comma}{label} : \"none\"")?,
            }
            comma = ", ";
        }
        close(sheet, out)
    }
}

impl Writer for Json {
    fn change_rows(&mut self, layout: &Layout) {
        *self = Self::new(layout);
    }

    fn write(&mut self, sheet: &Sheet, out: &mut Out) -> io::Result<()> {
        self.time = numbers::seconds(sheet.clock.elapsed);
        if !sheet.layout.view.metric_only {
            for line in sheet.lines() {
                self.line(sheet, line, out)?;
            }
        } else if !self.metrics.is_empty() {
            for row in sheet.layout.rows.indices() {
                self.metrics_of(sheet, row, out)?;
            }
        }
        Ok(())
    }
}

/// Closes an object, with the keys that say how much of the series its numbers are of.
fn close(sheet: &Sheet, out: &mut Out) -> io::Result<()> {
    if sheet.has_other_runs_than_asked() {
        write!(out, ", \"runs\" : {}", sheet.runs)?;
    }
    if let Some(end) = sheet.cut_short_by() {
        write!(out, ", \"cut-short\" : \"{}\"", end.name())?;
    }
    if let Some(cover) = &sheet.cover {
        other_gaps(cover, out)?;
    }
    out.write_all(b"}\n")
}

/// Lists what the counts leave out, but for the rest of a run that `cut-short` has told of.
fn other_gaps(cover: &Cover, out: &mut Out) -> io::Result<()> {
    let mut gaps = cover.gaps.iter().filter(|&&gap| gap != Gap::Rest);
    let Some(first) = gaps.next() else {
        return Ok(());
    };
    write!(out, ", \"gaps\" : [\"{}\"", first.name())?;
    for gap in gaps {
        write!(out, ", \"{}\"", gap.name())?;
    }
    out.write_all(b"]")
}

/// An exact count has perf's keys and no others.
fn value_marks(value: Value, out: &mut Out) -> io::Result<()> {
    match value {
        Value::Estimated { margin, .. } => {
            out.write_all(b", \"status\" : \"estimated\"")?;
            if let Some(margin) = margin {
                let percent = numbers::rounded_up(100.0 * margin, 2);
                write!(out, ", \"margin-percent\" : {percent}")?;
            }
            Ok(())
        }
        Value::Incomplete(_) => out.write_all(b", \"status\" : \"incomplete\""),
        Value::Counted(_) | Value::NotCounted | Value::NotSupported => Ok(()),
    }
}

fn figure_marks(figure: Figure, out: &mut Out) -> io::Result<()> {
    if figure.is_estimate() {
        out.write_all(b", \"metric-status\" : \"estimated\"")?;
    }
    if let Some(margin) = figure.margin() {
        write!(
            out,
            ", \"metric-margin\" : {}",
            serde_json::Value::from(margin)
        )?;
    }
    if matches!(figure, Figure::Known { flagged: true, .. }) {
        out.write_all(b", \"metric-past-threshold\" : true")?;
    }
    Ok(())
}

fn row_keys(layout: &Layout, row: RowId) -> String {
    let Some(key) = layout.aggregation.key() else {
        return String::new();
    };
    if let Some(region) = &layout.rows[row].region
        && let Some(task) = &region.task
    {
        let task = quoted(&format!("{}-{}", task.name, task.id));
        return format!(
            "\"{key}\" : {}, \"thread\" : {task}, ",
            quoted(&region.name)
        );
    }
    format!("\"{key}\" : {}, ", quoted(layout.bare_label(row)))
}

fn column_keys(column: &LayoutColumn, has_cgroups: bool) -> String {
    let unit = quoted(&column.unit);
    let mut keys = format!("\"unit\" : {unit}, \"event\" : {}", quoted(&column.name));
    if has_cgroups {
        let cgroup = column.cgroup.as_deref().unwrap_or_default();
        keys += &format!(", \"cgroup\" : {}", quoted(cgroup));
    }
    keys
}

/// Merged ranks add four keys to perf's.
fn spread_keys(spread: Spread, column: &LayoutColumn, out: &mut Out) -> io::Result<()> {
    for (key, count) in [("rank-min", spread.minimum), ("rank-max", spread.maximum)] {
        let mut text = Digits::new();
        numbers::push_count(&mut text, count, column, Places::IfFractional(6));
        write!(out, ", \"{key}\" : {text}")?;
    }
    write!(out, ", \"imbalance\" : {:.2}", spread.imbalance)?;
    write!(out, ", \"worst-rank\" : {}", spread.worst_rank)
}
