//! `-j`: one object on each line, with perf's keys and types.

use std::io::{self, Write};

use super::numbers::{self, Digits};
use super::{Out, Writer, metric_heading, metric_label};
use crate::results::{Cell, Layout, Sheet, When};

/// JSON lets DEL and the C1 controls stand bare in a string, but a terminal would act on them.
pub fn escape_controls(json: &str) -> String {
    let mut escaped = String::with_capacity(json.len());
    for c in json.chars() {
        if c.is_control() && c != '\n' {
            escaped += &format!("\\u{:04x}", c as u32)
        } else {
            escaped.push(c)
        }
    }
    escaped
}

fn quoted(text: &str) -> String {
    escape_controls(&serde_json::Value::from(text).to_string())
}

pub(super) struct Json {
    /// Ready-made runs of keys and values.
    buckets: Vec<String>,
    columns: Vec<String>,
    metrics: Vec<String>,
}

impl Json {
    pub fn new(layout: &Layout) -> Self {
        let bucket = |index: usize| {
            layout.aggregation.key().map_or(String::new(), |key| {
                format!("\"{key}\" : {}, ", quoted(layout.bare_label(index.into())))
            })
        };
        let has_cgroups = layout.has_cgroups();
        let column = |column: &crate::results::LayoutColumn| {
            let cgroup = has_cgroups.then(|| {
                format!(
                    ", \"cgroup\" : {}",
                    quoted(column.cgroup.as_deref().unwrap_or_default())
                )
            });
            format!(
                "\"unit\" : {}, \"event\" : {}{}",
                quoted(&column.unit),
                quoted(&column.name),
                cgroup.unwrap_or_default()
            )
        };
        let label = if layout.view.metric_only {
            metric_heading
        } else {
            metric_label
        };
        Self {
            buckets: (0..layout.rows.len()).map(bucket).collect(),
            columns: layout.columns.iter().map(column).collect(),
            metrics: layout
                .metrics
                .iter()
                .map(|metric| quoted(&label(metric)))
                .collect(),
        }
    }

    fn open(
        &self,
        sheet: &Sheet,
        time: &str,
        bucket: usize,
        sources: u32,
        out: &mut Out,
    ) -> io::Result<()> {
        out.write_all(b"{")?;
        if sheet.when == When::Interval {
            write!(out, "\"interval\" : {time}, ")?;
        }
        out.write_all(self.buckets[bucket].as_bytes())?;
        if sheet.layout.aggregation.is_domain() {
            write!(out, "\"counters\" : {sources}, ")
        } else {
            Ok(())
        }
    }

    fn event(
        &self,
        scale: f64,
        column: crate::results::LayoutColumnId,
        row: &Cell,
        out: &mut Out,
    ) -> io::Result<()> {
        let mut text = Digits::new();
        numbers::push_value(&mut text, row.value, scale, 6, true);
        write!(
            out,
            "\"counter-value\" : \"{text}\", {}",
            self.columns[usize::from(column)]
        )?;
        if let Some(noise) = row.noise {
            write!(out, ", \"variance\" : {noise:.2}")?;
        }
        write!(
            out,
            ", \"event-runtime\" : {}, \"pcnt-running\" : {}",
            row.running.0,
            numbers::share(row.share)
        )?;
        let Some(spread) = row.spread else {
            return Ok(());
        };
        for (key, count) in [("rank-min", spread.minimum), ("rank-max", spread.maximum)] {
            text.clear();
            numbers::push_count(&mut text, count, scale, 6, false);
            write!(out, ", \"{key}\" : {text}")?;
        }
        write!(
            out,
            ", \"imbalance\" : {:.2}, \"worst-rank\" : {}",
            spread.imbalance, spread.worst_rank
        )
    }

    fn metrics_only(&self, sheet: &Sheet, time: &str, out: &mut Out) -> io::Result<()> {
        for (index, bucket) in sheet
            .layout
            .rows
            .iter()
            .enumerate()
            .filter(|_| !self.metrics.is_empty())
        {
            self.open(sheet, time, index, bucket.size, out)?;
            for (metric, heading) in self.metrics.iter().enumerate() {
                let value = sheet
                    .figure(index.into(), metric.into())
                    .value()
                    .map(numbers::figure);
                write!(
                    out,
                    "{}{heading} : \"{}\"",
                    if metric > 0 { ", " } else { "" },
                    value.as_deref().unwrap_or("none")
                )?;
            }
            out.write_all(b"}\n")?;
        }
        Ok(())
    }
}

impl Writer for Json {
    fn write(&mut self, sheet: &Sheet, out: &mut Out) -> io::Result<()> {
        let time = numbers::seconds(sheet.clock.elapsed.0);
        if sheet.layout.view.metric_only {
            return self.metrics_only(sheet, &time, out);
        }
        for line in sheet.lines() {
            // A metric with no value has no keys; a warning gives the reason.
            let metric = line
                .metric
                .and_then(|(metric, figure)| Some((metric, figure.value()?)));
            if line.event.is_none() && metric.is_none() {
                continue;
            }
            self.open(sheet, &time, line.row.index(), line.sources, out)?;
            if let Some((column, row)) = line.event {
                self.event(sheet.layout.columns[column].scale, column, row, out)?;
            }
            if let Some((metric, value)) = metric {
                let comma = if line.event.is_some() { ", " } else { "" };
                write!(
                    out,
                    "{comma}\"metric-value\" : \"{}\", \"metric-unit\" : {}",
                    numbers::figure(value),
                    self.metrics[usize::from(metric)]
                )?;
            }
            out.write_all(b"}\n")?;
        }
        Ok(())
    }
}
