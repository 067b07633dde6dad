//! The default format. Scripts parse it too, so it keeps perf's landmarks: the heading, the empty
//! lines around the rows, value before name, `#` before any remark, and the `seconds` phrases.

use std::fmt::Write as _;
use std::io::{self, Write};

use super::numbers::{self, Digits};
use super::{Out, Punctuation, Writer, metric_heading, metric_label, tree};
use crate::results::reading::Value;
use crate::results::{Aggregation, Cell, Figure, Layout, Line, Missing, Sheet, When};
use crate::text::Printable;

const VALUE_WIDTH: usize = 18;
/// perf repeats the heading of an interval run this often.
const INTERVALS_PER_HEADING: u32 = 25;

pub(super) struct Text {
    marks: Punctuation,
    /// Escaped, and padded to one width.
    buckets: Vec<String>,
    /// Unit, name and cgroup, escaped.
    columns: Vec<String>,
    column_width: usize,
    metrics: Vec<String>,
    /// Top-down metrics are drawn as a tree and not beside their rows.
    draws_tree: bool,
    clear: bool,
    intervals: u32,
}

fn widest<'a>(texts: impl Iterator<Item = &'a String>) -> usize {
    texts.map(|text| text.chars().count()).max().unwrap_or(0)
}

/// `write!` pads only up to 65,535 columns, and a name may be longer.
fn spaces(out: &mut Out, count: usize) -> io::Result<()> {
    (0..count).try_for_each(|_| out.write_all(b" "))
}

fn padded(text: &str, width: usize) -> String {
    text.to_owned() + &" ".repeat(width.saturating_sub(text.chars().count()))
}

impl Text {
    pub fn new(layout: &Layout, marks: Punctuation, on_terminal: bool, clear: bool) -> Self {
        let escaped = |text: &str| Printable(text).to_string();
        let labels: Vec<String> = layout
            .rows
            .iter()
            .map(|bucket| escaped(&bucket.label))
            .collect();
        let shown = || layout.columns.iter().filter(|column| column.shown);
        let unit_width = widest(shown().map(|column| &column.unit)).max(4);
        let name_width = widest(shown().map(|column| &column.name)).clamp(18, 60);
        let column = |column: &crate::results::LayoutColumn| {
            let name = column
                .cgroup
                .as_ref()
                .map_or(escaped(&column.name), |cgroup| {
                    padded(&escaped(&column.name), name_width) + " " + &escaped(cgroup)
                });
            padded(&escaped(&column.unit), unit_width) + " " + &name
        };
        let columns: Vec<String> = layout.columns.iter().map(column).collect();
        let label = if layout.view.metric_only {
            metric_heading
        } else {
            metric_label
        };
        let label_width = widest(labels.iter());
        Self {
            marks,
            buckets: labels
                .iter()
                .map(|label| padded(label, label_width))
                .collect(),
            column_width: if layout.has_cgroups() {
                widest(columns.iter())
            } else {
                unit_width + 1 + name_width
            },
            columns,
            metrics: layout
                .metrics
                .iter()
                .map(|metric| escaped(&label(metric)))
                .collect(),
            draws_tree: on_terminal
                && !layout.view.metric_only
                && layout.metrics.iter().any(|metric| metric.depth.is_some()),
            clear,
            intervals: 0,
        }
    }

    fn prefix(&self, sheet: &Sheet, bucket: usize, sources: u32, out: &mut Out) -> io::Result<()> {
        if sheet.when == When::Interval {
            write!(out, "{:>16} ", numbers::seconds(sheet.clock.elapsed.0))?;
        }
        match sheet.layout.aggregation {
            Aggregation::Global => Ok(()),
            Aggregation::Cpu | Aggregation::Thread => write!(out, "{} ", self.buckets[bucket]),
            _ => write!(out, "{} {sources:>8} ", self.buckets[bucket]),
        }
    }

    /// The headings over what `prefix` writes.
    fn prefix_headings(&self, sheet: &Sheet, out: &mut Out) -> io::Result<()> {
        if sheet.when == When::Interval {
            write!(out, "#{:>15} ", "time")?;
        }
        if let Some(key) = sheet.layout.aggregation.key() {
            let width = self.buckets[0].chars().count()
                + if sheet.layout.aggregation.is_domain() {
                    5
                } else {
                    1
                };
            write!(out, "{key} ")?;
            spaces(out, width.saturating_sub(key.len() + 1))?;
        }
        out.write_all(if sheet.layout.aggregation.is_domain() {
            b"cpus "
        } else {
            b""
        })
    }

    fn count(&self, count: u64, scale: f64) -> Digits {
        let mut text = Digits::new();
        numbers::push_count(&mut text, count, scale, 2, false);
        self.marks.apply(&text)
    }

    /// What must be said of the count itself.
    fn remark(&self, row: &Cell, scale: f64, unscaled: bool) -> Digits {
        let mut text = Digits::new();
        let _ = match row.value {
            Value::Estimated { .. } if unscaled => write!(text, "unscaled "),
            // Rounded up, so that an estimate never claims to be exact.
            Value::Estimated {
                margin: Some(margin),
                ..
            } => {
                write!(
                    text,
                    "±{}% ",
                    self.marks
                        .apply(&numbers::fixed((margin * 1000.0).ceil().max(1.0) / 10.0, 1))
                )
            }
            Value::Estimated { margin: None, .. } => write!(text, "±? "),
            Value::Incomplete(_) => write!(text, "incomplete "),
            _ => Ok(()),
        };
        if let Some(spread) = row.spread {
            let (minimum, maximum) = (
                self.count(spread.minimum, scale),
                self.count(spread.maximum, scale),
            );
            let imbalance = self.marks.apply(&numbers::fixed(spread.imbalance, 1));
            let _ = write!(
                text,
                "min {minimum}  max {maximum} on rank {}  imbalance {imbalance}%",
                spread.worst_rank
            );
        }
        text.truncate(text.trim_end().len());
        text
    }

    fn metric(
        &self,
        layout: &Layout,
        metric: crate::results::LayoutMetricId,
        figure: Figure,
        out: &mut Out,
    ) -> io::Result<()> {
        let label = &self.metrics[usize::from(metric)];
        match figure {
            Figure::Known {
                value,
                estimate,
                flagged,
            } => {
                write!(
                    out,
                    " # {:>10} {label}",
                    self.marks.apply(&numbers::figure(value))
                )?;
                out.write_all(if estimate { b" (estimate)" } else { b"" })?;
                out.write_all(if flagged {
                    b" (past its threshold)"
                } else {
                    b""
                })
            }
            Figure::Missing(why) => {
                write!(
                    out,
                    " # {} has no value: ",
                    Printable(&layout.metrics[metric].name)
                )?;
                match why {
                    Missing::Lacking => {
                        write!(
                            out,
                            "{}",
                            Printable(
                                layout.metrics[metric]
                                    .lacking
                                    .as_deref()
                                    .unwrap_or_default()
                            )
                        )
                    }
                    Missing::Operand(column) => write!(
                        out,
                        "{} is missing",
                        Printable(&layout.columns[column].name)
                    ),
                    Missing::Away => out.write_all(b"the target never ran on its CPUs"),
                    Missing::DividesByZero => out.write_all(
                        super::why_undefined(layout.metrics[metric].may_give_nan()).as_bytes(),
                    ),
                }
            }
        }
    }

    fn line(&self, sheet: &Sheet, line: Line, out: &mut Out) -> io::Result<()> {
        let layout = &sheet.layout;
        let mut metric = line
            .metric
            .filter(|&(metric, _)| !self.draws_tree || layout.metrics[metric].depth.is_none());
        if let Some((column, row)) = line.event {
            let (mut value, scale) = (Digits::new(), layout.columns[column].scale);
            numbers::push_value(&mut value, row.value, scale, 2, false);
            self.prefix(sheet, line.row.index(), line.sources, out)?;
            write!(
                out,
                "{:>VALUE_WIDTH$} {}",
                self.marks.apply(&value),
                self.columns[usize::from(column)]
            )?;
            let remark = self.remark(row, scale, layout.view.unscaled);
            let noise = row.noise.filter(|_| row.value.count().is_some());
            let has_tail = noise.is_some() || row.share < 10_000;
            let is_bare = remark.is_empty() && metric.is_none() && !has_tail;
            let padding = self
                .column_width
                .saturating_sub(self.columns[usize::from(column)].chars().count());
            // Scripts look for a space after the name.
            spaces(out, if is_bare { 1 } else { 1 + padding })?;
            if !remark.is_empty() {
                write!(out, " #  {remark:<0$}", if has_tail { 9 } else { 0 })?;
            } else if let Some((metric, figure)) = metric.take() {
                self.metric(layout, metric, figure, out)?;
            }
            if let Some(noise) = noise {
                write!(
                    out,
                    "  ( +-{:>6}% )",
                    self.marks.apply(&numbers::fixed(noise, 2))
                )?;
            }
            if row.share < 10_000 {
                write!(out, "  ({}%)", self.marks.apply(&numbers::share(row.share)))?;
            }
            out.write_all(b"\n")?;
        }
        let Some((metric, figure)) = metric else {
            return Ok(());
        };
        self.prefix(sheet, line.row.index(), line.sources, out)?;
        spaces(out, VALUE_WIDTH + 2 + self.column_width)?;
        self.metric(layout, metric, figure, out)?;
        out.write_all(b"\n")
    }

    fn headings(&self, sheet: &Sheet, out: &mut Out) -> io::Result<()> {
        self.prefix_headings(sheet, out)?;
        if !sheet.layout.view.metric_only {
            return writeln!(out, "{:>VALUE_WIDTH$} unit events", "counts");
        }
        self.metrics
            .iter()
            .try_for_each(|heading| write!(out, "  {heading:>12}"))?;
        out.write_all(b"\n")
    }

    fn body(&self, sheet: &Sheet, out: &mut Out) -> io::Result<()> {
        if !sheet.layout.view.metric_only {
            sheet
                .lines()
                .try_for_each(|line| self.line(sheet, line, out))?;
            return if self.draws_tree {
                tree::draw(sheet, &self.marks, out)
            } else {
                Ok(())
            };
        }
        for (index, bucket) in sheet.layout.rows.iter().enumerate() {
            self.prefix(sheet, index, bucket.size, out)?;
            for (metric, heading) in self.metrics.iter().enumerate() {
                let mut text = Digits::new();
                let _ = match sheet.figure(index.into(), metric.into()) {
                    Figure::Known {
                        value, estimate, ..
                    } => {
                        write!(
                            text,
                            "{}{}",
                            if estimate { "~" } else { "" },
                            self.marks.apply(&numbers::figure(value))
                        )
                    }
                    Figure::Missing(_) => write!(text, "none"),
                };
                spaces(
                    out,
                    2 + heading
                        .chars()
                        .count()
                        .max(12)
                        .saturating_sub(text.chars().count()),
                )?;
                out.write_all(text.as_bytes())?;
            }
            out.write_all(b"\n")?;
        }
        Ok(())
    }

    fn footer(&self, sheet: &Sheet, out: &mut Out) -> io::Result<()> {
        let (view, clock) = (sheet.layout.view, sheet.clock);
        let seconds = |nanoseconds| self.marks.apply(&numbers::seconds(nanoseconds));
        if view.table {
            writeln!(out, "{:10}# Table of individual measurements:", "")?;
            let longest = sheet
                .listed
                .iter()
                .max()
                .map_or(1.0, |&longest| longest.0.max(1) as f64);
            for &crate::time::Nanos(elapsed) in &sheet.listed {
                let (sign, bar) = (
                    if elapsed < clock.elapsed.0 { '-' } else { '+' },
                    (8.0 * elapsed as f64 / longest).ceil() as usize,
                );
                writeln!(
                    out,
                    "{:>VALUE_WIDTH$} ({sign}{}) {:#<bar$}",
                    seconds(elapsed),
                    seconds(elapsed.abs_diff(clock.elapsed.0)),
                    ""
                )?;
            }
            writeln!(out, "\n{:10}# Final result:", "")?;
        }
        write!(out, "{:>VALUE_WIDTH$} ", seconds(clock.elapsed.0))?;
        if view.repeats && sheet.runs > 1 {
            let noise = self.marks.apply(&numbers::fixed(sheet.elapsed_noise, 2));
            return writeln!(
                out,
                "+- {} seconds time elapsed  ( +-{noise:>6}% )\n",
                seconds(sheet.elapsed_error.0)
            );
        }
        writeln!(out, "seconds time elapsed\n")?;
        match clock.user.zip(clock.system).filter(|_| view.cpu_times) {
            Some((user, system)) => writeln!(
                out,
                "{:>VALUE_WIDTH$} seconds user\n{:>VALUE_WIDTH$} seconds sys\n\n",
                seconds(user.0),
                seconds(system.0)
            ),
            None => Ok(()),
        }
    }
}

impl Writer for Text {
    fn write(&mut self, sheet: &Sheet, out: &mut Out) -> io::Result<()> {
        if sheet.when == When::Interval {
            if self.clear {
                out.write_all(b"\x1b[H\x1b[2J")?;
            }
            if self.clear || self.intervals == 0 {
                self.headings(sheet, out)?;
            }
            self.intervals = (self.intervals + 1) % INTERVALS_PER_HEADING;
            return self.body(sheet, out);
        }
        write!(
            out,
            "\n Performance counter stats for {}",
            Printable(&sheet.layout.subject)
        )?;
        if sheet.layout.view.repeats && sheet.runs > 1 {
            write!(out, " ({} runs)", sheet.runs)?;
        }
        out.write_all(b":\n\n")?;
        if sheet.layout.view.metric_only {
            self.headings(sheet, out)?;
        }
        self.body(sheet, out)?;
        out.write_all(b"\n")?;
        self.footer(sheet, out)
    }
}
