//! `-x`: perf's columns, with a field quoted where it would otherwise shift them.
//!
//! ```text
//! [time] [id [n]] value unit event [cgroup] [noise%] running-ns percent metric-value metric-unit
//! ```

use std::io::{self, Write};

use super::numbers::{self, Digits};
use super::{Out, Writer, metric_heading, metric_label};
use crate::results::{Aggregation, Layout, Line, Sheet, When};
use crate::text::Printable;

pub(super) struct Csv {
    separator: Separator,
    summary_label: bool,
    /// Ready-quoted fields, each followed by the separator.
    buckets: Vec<String>,
    /// Unit, name and perhaps cgroup.
    columns: Vec<String>,
    metrics: Vec<String>,
    /// The fields of an event, left empty, for a metric on a line of its own.
    no_event: String,
    /// Under `--metric-only`, until it has been written.
    header: Option<String>,
    /// The time field of the sheet being written, or nothing.
    time: Vec<u8>,
    /// The last row's running time and share, and their fields. A group's rows all have the same.
    times: (Option<(u64, u16)>, Vec<u8>),
}

/// The csv crate takes only a single byte as separator; perf takes any string.
struct Separator {
    text: String,
    /// Whether it could turn up in a number or in `<not counted>`.
    may_collide: bool,
}

impl Separator {
    fn quote(&self, field: &str, on_terminal: bool) -> String {
        let field = if on_terminal {
            Printable(field).to_string()
        } else {
            field.to_owned()
        };
        // A field that ends in the start of a longer separator would be cut short too.
        let splits_early = format!("{field}{}", self.text).find(&self.text) != Some(field.len());
        if splits_early || field.contains(['"', '\n', '\r']) || field.starts_with('#') {
            format!("\"{}\"", field.replace('"', "\"\""))
        } else {
            field
        }
    }

    fn number(&self, out: &mut impl Write, field: &str) -> io::Result<()> {
        if self.may_collide && field.contains(&self.text) {
            write!(out, "\"{field}\"")
        } else {
            out.write_all(field.as_bytes())
        }
    }

    /// A number and the separator after it.
    fn field(&self, out: &mut impl Write, field: &str) -> io::Result<()> {
        self.number(out, field)?;
        out.write_all(self.text.as_bytes())
    }
}

impl Csv {
    pub fn new(layout: &Layout, separator: &str, summary_label: bool, on_terminal: bool) -> Self {
        let separator = Separator {
            text: separator.to_owned(),
            may_collide: separator
                .starts_with(|c: char| c.is_ascii_alphanumeric() || " .-%<>".contains(c)),
        };
        let field = |text: &str| separator.quote(text, on_terminal) + &separator.text;
        let has_cgroups = layout.has_cgroups();
        let column = |column: &crate::results::LayoutColumn| {
            let cgroup = has_cgroups.then(|| column.cgroup.as_deref().unwrap_or_default());
            [&column.unit, &column.name]
                .map(String::as_str)
                .into_iter()
                .chain(cgroup)
                .map(field)
                .collect()
        };
        let leading = [
            layout.view.intervals.then_some("time"),
            layout.aggregation.key(),
            layout.aggregation.is_domain().then_some("cpus"),
        ];
        let headings = leading
            .into_iter()
            .flatten()
            .map(str::to_owned)
            .chain(layout.metrics.iter().map(metric_heading));
        Self {
            summary_label,
            time: Vec::with_capacity(64 + separator.text.len()),
            times: (None, Vec::with_capacity(64 + 2 * separator.text.len())),
            buckets: layout
                .rows
                .iter()
                .map(|bucket| field(&bucket.label))
                .collect(),
            columns: layout.columns.iter().map(column).collect(),
            metrics: layout
                .metrics
                .iter()
                .map(|metric| separator.quote(&metric_label(metric), on_terminal))
                .collect(),
            no_event: separator.text.repeat(5 + usize::from(has_cgroups)),
            header: layout
                .view
                .metric_only
                .then(|| headings.map(|heading| field(&heading)).collect::<String>() + "\n"),
            separator,
        }
    }

    fn prefix(
        &self,
        layout: &Layout,
        bucket: usize,
        sources: u32,
        out: &mut Out,
    ) -> io::Result<()> {
        out.write_all(&self.time)?;
        if layout.aggregation != Aggregation::Global {
            out.write_all(self.buckets[bucket].as_bytes())?;
        }
        if layout.aggregation.is_domain() {
            self.separator
                .field(out, itoa::Buffer::new().format(sources))
        } else {
            Ok(())
        }
    }

    fn line(&mut self, sheet: &Sheet, line: Line, out: &mut Out) -> io::Result<()> {
        let (separator, mut text) = (&self.separator, Digits::new());
        match line.event {
            None => {
                out.write_all(self.no_event.as_bytes())?;
                if sheet.layout.view.repeats && sheet.when == When::Total {
                    out.write_all(separator.text.as_bytes())?;
                }
            }
            Some((column, row)) => {
                numbers::push_value(
                    &mut text,
                    row.value,
                    sheet.layout.columns[column].scale,
                    2,
                    false,
                );
                separator.field(out, &text)?;
                out.write_all(self.columns[usize::from(column)].as_bytes())?;
                if let Some(noise) = row.noise {
                    text = numbers::fixed(noise, 2);
                    text.push('%');
                    separator.field(out, &text)?;
                }
                let (known, fields) = &mut self.times;
                if known.replace((row.running.0, row.share)) != *known {
                    fields.clear();
                    separator.field(fields, itoa::Buffer::new().format(row.running.0))?;
                    separator.field(fields, &numbers::share(row.share))?;
                }
                out.write_all(fields)?;
            }
        }
        if let Some(value) = line.metric.and_then(|(_, figure)| figure.value()) {
            separator.number(out, &numbers::figure(value))?;
        }
        out.write_all(separator.text.as_bytes())?;
        if let Some((metric, _)) = line.metric {
            out.write_all(self.metrics[usize::from(metric)].as_bytes())?;
        }
        // Merged ranks add four columns after perf's.
        if let Some((column, spread)) = line
            .event
            .and_then(|(column, row)| Some((column, row.spread?)))
        {
            out.write_all(separator.text.as_bytes())?;
            for count in [spread.minimum, spread.maximum] {
                text.clear();
                numbers::push_count(
                    &mut text,
                    count,
                    sheet.layout.columns[column].scale,
                    2,
                    false,
                );
                separator.field(out, &text)?;
            }
            separator.field(out, &numbers::fixed(spread.imbalance, 2))?;
            separator.number(out, itoa::Buffer::new().format(spread.worst_rank))?;
        }
        out.write_all(b"\n")
    }
}

impl Writer for Csv {
    fn write(&mut self, sheet: &Sheet, out: &mut Out) -> io::Result<()> {
        let layout = &sheet.layout;
        self.time.clear();
        if sheet.when == When::Interval {
            self.separator
                .field(&mut self.time, &numbers::seconds(sheet.clock.elapsed.0))?;
        } else if layout.view.intervals && self.summary_label {
            self.separator.field(&mut self.time, "summary")?;
        }
        if !layout.view.metric_only {
            return sheet.lines().try_for_each(|line| {
                self.prefix(layout, line.row.index(), line.sources, out)
                    .and_then(|()| self.line(sheet, line, out))
            });
        }
        out.write_all(self.header.take().unwrap_or_default().as_bytes())?;
        for (index, bucket) in layout.rows.iter().enumerate() {
            self.prefix(layout, index, bucket.size, out)?;
            for metric in 0..layout.metrics.len() {
                self.separator.field(
                    out,
                    &sheet
                        .figure(index.into(), metric.into())
                        .value()
                        .map(numbers::figure)
                        .unwrap_or_default(),
                )?;
            }
            out.write_all(b"\n")?;
        }
        Ok(())
    }
}
