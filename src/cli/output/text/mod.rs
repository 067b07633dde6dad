//! Text for pipes and files. Scripts parse it, so it keeps perf's landmarks: the heading, the empty
//! lines around the counts, value before name, `#` before any remark, and the `seconds` phrases.

mod footer;
mod labels;

use std::io::{self, Write};

use unicode_width::UnicodeWidthStr;

use super::numbers::{self, Digits, Places, Punctuation};
use super::padding::spaces;
use super::{CLEAR_SCREEN, Out, Writer, why_undefined};
use crate::results::reading::{FULL_SHARE, Value};
use crate::results::{
    Aggregation, Cell, Figure, Layout, LayoutColumn, LayoutColumnId, LayoutMetric, LayoutMetricId,
    Line, Missing, RowId, Sheet, When,
};
use crate::text::Printable;
use labels::Labels;

const PLACES: Places = Places::IfFractional(2);
const VALUE_WIDTH: usize = 18;
/// Under `--metric-only`, each metric's column is at least this wide.
const METRIC_WIDTH: usize = 12;
/// perf repeats the headings of an interval run this often.
const INTERVALS_PER_HEADING: u32 = 25;

/// This is the writer for text in perf's layout.
pub(super) struct Text {
    marks: Punctuation,
    labels: Labels,
    /// Whether the screen is wiped before each interval.
    clear: bool,
    intervals_since_heading: u32,
}

impl Writer for Text {
    fn change_rows(&mut self, layout: &Layout) {
        self.labels = Labels::new(layout);
    }

    fn write(&mut self, sheet: &Sheet, out: &mut Out) -> io::Result<()> {
        match sheet.when {
            When::Interval => self.interval(sheet, out),
            When::Total => self.totals(sheet, out),
        }
    }
}

impl Text {
    pub fn new(layout: &Layout, marks: Punctuation, clear: bool) -> Self {
        Self {
            marks,
            labels: Labels::new(layout),
            clear,
            intervals_since_heading: 0,
        }
    }

    fn interval(&mut self, sheet: &Sheet, out: &mut Out) -> io::Result<()> {
        if self.clear {
            out.write_all(CLEAR_SCREEN)?;
        }
        if self.clear || self.intervals_since_heading == 0 {
            self.headings(sheet, out)?;
        }
        self.intervals_since_heading = (self.intervals_since_heading + 1) % INTERVALS_PER_HEADING;
        self.body(sheet, out)
    }

    fn totals(&self, sheet: &Sheet, out: &mut Out) -> io::Result<()> {
        let layout = &sheet.layout;
        let subject = Printable(&layout.subject);
        write!(out, "\n Performance counter stats for {subject}")?;
        if layout.view.repeats && sheet.runs > 1 {
            write!(out, " ({} runs)", sheet.runs)?;
        } else if sheet.has_other_runs_than_asked() {
            out.write_all(b" (1 run)")?;
        }
        if sheet.cut_short_by().is_some() {
            out.write_all(b" (cut short)")?;
        }
        out.write_all(b":\n\n")?;
        if layout.view.metric_only {
            self.headings(sheet, out)?;
        }
        self.body(sheet, out)?;
        out.write_all(b"\n")?;
        footer::write(sheet, &self.marks, out)
    }

    fn headings(&self, sheet: &Sheet, out: &mut Out) -> io::Result<()> {
        if sheet.when == When::Interval {
            write!(out, "#{:>15} ", "time")?;
        }
        out.write_all(self.labels.row_heading.as_bytes())?;
        if !sheet.layout.view.metric_only {
            return writeln!(out, "{:>VALUE_WIDTH$} unit events", "counts");
        }
        for heading in &self.labels.metrics {
            write_under(heading, heading, out)?;
        }
        out.write_all(b"\n")
    }

    fn body(&self, sheet: &Sheet, out: &mut Out) -> io::Result<()> {
        if sheet.layout.view.metric_only {
            for row in sheet.layout.rows.indices() {
                self.metrics_of(sheet, row, out)?;
            }
            return Ok(());
        }
        for line in sheet.lines() {
            self.line(sheet, line, out)?;
        }
        Ok(())
    }

    /// Writes when and where a line's numbers were counted.
    fn prefix(&self, sheet: &Sheet, row: RowId, sources: u32, out: &mut Out) -> io::Result<()> {
        if sheet.when == When::Interval {
            write!(out, "{:>16} ", numbers::seconds(sheet.clock.elapsed))?;
        }
        let label = &self.labels.rows[row];
        match sheet.layout.aggregation {
            Aggregation::Global => Ok(()),
            Aggregation::Cpu
            | Aggregation::Thread
            | Aggregation::Region
            | Aggregation::Function
            | Aggregation::Process => {
                write!(out, "{label} ")
            }
            _ => write!(out, "{label} {sources:>8} "),
        }
    }

    /// Under `--metric-only`, a row is one line with a column for each metric.
    fn metrics_of(&self, sheet: &Sheet, row: RowId, out: &mut Out) -> io::Result<()> {
        self.prefix(sheet, row, sheet.layout.rows[row].size, out)?;
        for (metric, heading) in self.labels.metrics.iter_enumerated() {
            let figure = sheet.figure(row, metric);
            let Some(value) = figure.value() else {
                write_under(heading, "none", out)?;
                continue;
            };
            let mark = if figure.is_estimate() { "~" } else { "" };
            let assumes_latency = sheet.layout.metrics[metric].assumes_latency();
            let star = if assumes_latency { "*" } else { "" };
            let value = self.marks.apply(&numbers::figure(value));
            let mut text = Digits::new();
            numbers::push(&mut text, format_args!("{star}{mark}{value}"));
            write_under(heading, &text, out)?;
        }
        out.write_all(b"\n")
    }

    fn line(&self, sheet: &Sheet, line: Line, out: &mut Out) -> io::Result<()> {
        let layout = &sheet.layout;
        let mut metric = line.metric;
        if let Some((column, cell)) = line.event {
            self.prefix(sheet, line.row, line.sources, out)?;
            let remark = self.remark(layout, column, cell);
            let goes_on = !remark.is_empty() || metric.is_some() || has_tail(cell);
            self.count_and_name(layout, column, cell, out)?;
            if goes_on {
                spaces(out, self.labels.padding_after(column))?;
            }
            // There is room for a remark or a metric, and a remark moves the metric down a line.
            if !remark.is_empty() {
                let width = if has_tail(cell) { 9 } else { 0 };
                write!(out, " #  {remark:<width$}")?;
            } else if let Some((metric, figure)) = metric.take() {
                self.metric(layout, metric, figure, out)?;
            }
            self.tail(cell, out)?;
            out.write_all(b"\n")?;
        }
        if let Some((metric, figure)) = metric {
            self.prefix(sheet, line.row, line.sources, out)?;
            spaces(out, VALUE_WIDTH + 2 + self.labels.column_width)?;
            self.metric(layout, metric, figure, out)?;
            out.write_all(b"\n")?;
        }
        Ok(())
    }

    fn count_and_name(
        &self,
        layout: &Layout,
        column: LayoutColumnId,
        cell: &Cell,
        out: &mut Out,
    ) -> io::Result<()> {
        let mut value = Digits::new();
        numbers::push_value(&mut value, cell.value, &layout.columns[column], PLACES);
        let value = self.marks.apply(&value);
        // Scripts look for a space after the name, even at the end of the line.
        write!(
            out,
            "{value:>VALUE_WIDTH$} {} ",
            self.labels.columns[column]
        )
    }

    /// What must be said of the count itself, if anything.
    fn remark(&self, layout: &Layout, column: LayoutColumnId, cell: &Cell) -> Digits {
        let mut text = Digits::new();
        match cell.value {
            Value::Estimated { .. } if layout.view.unscaled => text.push_str("unscaled"),
            Value::Estimated { margin: None, .. } => text.push_str("±?"),
            Value::Estimated {
                margin: Some(margin),
                ..
            } => {
                let margin = self.marks.apply(&numbers::margin(margin));
                numbers::push(&mut text, format_args!("±{margin}%"));
            }
            Value::Incomplete(_) => text.push_str("incomplete"),
            Value::Counted(_) | Value::NotCounted | Value::NotSupported => {}
        }
        if let Some(spread) = cell.spread {
            let space = if text.is_empty() { "" } else { " " };
            let minimum = self.count(spread.minimum, &layout.columns[column]);
            let maximum = self.count(spread.maximum, &layout.columns[column]);
            let imbalance = self.marks.apply(&numbers::fixed(spread.imbalance, 1));
            let rank = spread.worst_rank;
            numbers::push(
                &mut text,
                format_args!(
                    "{space}min {minimum}  max {maximum} on rank {rank}  imbalance {imbalance}%"
                ),
            );
        }
        text
    }

    fn count(&self, count: u64, column: &LayoutColumn) -> Digits {
        let mut text = Digits::new();
        numbers::push_count(&mut text, count, column, PLACES);
        self.marks.apply(&text)
    }

    fn metric(
        &self,
        layout: &Layout,
        metric: LayoutMetricId,
        figure: Figure,
        out: &mut Out,
    ) -> io::Result<()> {
        match figure {
            Figure::Known {
                value,
                estimate,
                margin,
                flagged,
            } => {
                let figure = numbers::figure(value);
                let value = self.marks.apply(&figure);
                write!(out, " # {value:>10} {}", self.labels.metrics[metric])?;
                if estimate {
                    out.write_all(b" (estimate)")?;
                }
                if let Some(margin) = margin {
                    let places = figure.split_once('.').map_or(0, |(_, places)| places.len());
                    write!(
                        out,
                        " ±{}",
                        self.marks.apply(&numbers::rounded_up(margin, places))
                    )?;
                }
                if layout.metrics[metric].assumes_latency() {
                    out.write_all(b" (assumed latency)")?;
                }
                if flagged {
                    out.write_all(b" (past its threshold)")?;
                }
                Ok(())
            }
            Figure::Missing(why) => missing_metric(layout, &layout.metrics[metric], why, out),
        }
    }

    /// Writes the noise and the running share, which end a line where they apply.
    fn tail(&self, cell: &Cell, out: &mut Out) -> io::Result<()> {
        if let Some(noise) = shown_noise(cell) {
            let noise = self.marks.apply(&numbers::fixed(noise, 2));
            write!(out, "  ( +-{noise:>6}% )")?;
        }
        if cell.share < FULL_SHARE {
            let share = self.marks.apply(&numbers::share(cell.share));
            write!(out, "  ({share}%)")?;
        }
        Ok(())
    }
}

fn has_tail(cell: &Cell) -> bool {
    shown_noise(cell).is_some() || cell.share < FULL_SHARE
}

/// What has no count has no noise either.
fn shown_noise(cell: &Cell) -> Option<f64> {
    cell.value.count()?;
    cell.noise
}

fn missing_metric(
    layout: &Layout,
    metric: &LayoutMetric,
    why: Missing,
    out: &mut Out,
) -> io::Result<()> {
    write!(out, " # {} has no value: ", Printable(&metric.name))?;
    match why {
        Missing::Lacking => {
            let lacking = metric.lacking.as_deref().unwrap_or_default();
            write!(out, "{}", Printable(lacking))
        }
        Missing::Operand(column) => {
            let name = Printable(&layout.columns[column].name);
            write!(out, "{name} is missing")
        }
        Missing::Away => write!(out, "the target never ran on its CPUs"),
        Missing::Overflows => write!(out, "it overflows"),
        Missing::DividesByZero => write!(out, "{}", why_undefined(metric.may_give_nan())),
    }
}

/// Writes `text` at the right of the column that has this heading.
fn write_under(heading: &str, text: &str, out: &mut Out) -> io::Result<()> {
    let width = heading.width().max(METRIC_WIDTH);
    spaces(out, 2 + width.saturating_sub(text.width()))?;
    out.write_all(text.as_bytes())
}
