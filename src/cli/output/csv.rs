//! `-x`: perf's columns, with a field quoted where it would otherwise shift them.
//!
//! ```text
//! [time] [id [n]] value unit event [cgroup] [noise%] running-ns percent metric-value metric-unit
//! ```

use std::io::{self, Write};

use index_vec::IndexVec;

use super::numbers::{self, Digits, Places};
use super::{Out, Writer, metric_label};
use crate::cli::Name;
use crate::results::reading::Value;
use crate::results::{
    Aggregation, Cell, Layout, LayoutColumn, LayoutColumnId, LayoutMetricId, Line, RowId, Sheet,
    Spread, When,
};
use crate::text::Printable;
use crate::time::Nanos;

const PLACES: Places = Places::IfFractional(2);

/// A separator goes between fields, and knows which of them must be quoted.
///
/// The csv crate takes only a single byte for it, while perf takes any string.
pub(super) struct Separator {
    text: String,
    /// Whether it could turn up in a number or in `<not counted>`.
    may_be_in_numbers: bool,
    /// Whether control characters must be escaped.
    on_terminal: bool,
}

impl Separator {
    pub fn new(text: &str, on_terminal: bool) -> Self {
        Self {
            text: text.to_owned(),
            may_be_in_numbers: text
                .starts_with(|c: char| c.is_ascii_alphanumeric() || " .-%<>".contains(c)),
            on_terminal,
        }
    }

    /// Some text as a field, quoted if it needs to be.
    fn quote(&self, text: &str) -> String {
        let field = if self.on_terminal {
            Printable(text).to_string()
        } else {
            text.to_owned()
        };
        // A field that ends in the start of a longer separator would be cut short too.
        let splits_early = format!("{field}{}", self.text).find(&self.text) != Some(field.len());
        if splits_early || field.contains(['"', '\n', '\r']) || field.starts_with('#') {
            format!("\"{}\"", field.replace('"', "\"\""))
        } else {
            field
        }
    }

    /// Some text as a field, with the separator after it.
    fn text_field(&self, text: &str) -> String {
        self.quote(text) + &self.text
    }

    fn write(&self, out: &mut impl Write) -> io::Result<()> {
        out.write_all(self.text.as_bytes())
    }

    /// Writes a number, quoted if it needs to be.
    fn write_number(&self, out: &mut impl Write, number: &str) -> io::Result<()> {
        if self.may_be_in_numbers && number.contains(&self.text) {
            write!(out, "\"{number}\"")
        } else {
            out.write_all(number.as_bytes())
        }
    }

    /// Writes a number, with the separator after it.
    fn write_field(&self, out: &mut impl Write, number: &str) -> io::Result<()> {
        self.write_number(out, number)?;
        self.write(out)
    }
}

/// These are the two fields for a running time and its share. All of a group's events have the
/// same, so they are formatted again only when they change.
struct RunningFields {
    made_for: Option<(Nanos, u16)>,
    text: Vec<u8>,
}

impl RunningFields {
    fn of(&mut self, cell: &Cell, separator: &Separator) -> io::Result<&[u8]> {
        let wanted = Some((cell.running, cell.share));
        if self.made_for != wanted {
            self.made_for = wanted;
            self.text.clear();
            separator.write_field(&mut self.text, itoa::Buffer::new().format(cell.running.0))?;
            separator.write_field(&mut self.text, &numbers::share(cell.share))?;
        }
        Ok(&self.text)
    }
}

/// This is the writer for `-x`. It keeps the fields that never change ready to be copied.
pub(super) struct Csv {
    separator: Separator,
    summary_label: bool,
    name: Name,
    /// Each row's label, with the separator after it.
    rows: IndexVec<RowId, String>,
    /// Each event's unit, name and perhaps cgroup, with the separator after each.
    columns: IndexVec<LayoutColumnId, String>,
    /// Each metric's label, which ends a line.
    metrics: IndexVec<LayoutMetricId, String>,
    /// The fields of an event, left empty, for a metric on a line of its own.
    no_event: String,
    /// The first line under `--metric-only`, until it has been written.
    header: Option<String>,
    /// The time field of the sheet that is being written, if it has one.
    time: Vec<u8>,
    running: RunningFields,
}

impl Csv {
    pub fn new(layout: &Layout, separator: Separator, summary_label: bool, name: Name) -> Self {
        let has_cgroups = layout.has_cgroups();
        let columns = layout.columns.iter();
        let metrics = layout.metrics.iter();
        let event_fields = if has_cgroups { 6 } else { 5 };
        let room_for_two_numbers = 64 + 2 * separator.text.len();
        Self {
            summary_label,
            name,
            rows: row_fields(layout, &separator),
            columns: columns
                .map(|column| column_fields(column, has_cgroups, &separator))
                .collect(),
            metrics: metrics
                .map(|metric| separator.quote(&metric_label(layout, metric)))
                .collect(),
            no_event: separator.text.repeat(event_fields),
            header: header(layout, &separator, name),
            time: Vec::with_capacity(room_for_two_numbers),
            running: RunningFields {
                made_for: None,
                text: Vec::with_capacity(room_for_two_numbers),
            },
            separator,
        }
    }

    fn set_time(&mut self, sheet: &Sheet) -> io::Result<()> {
        self.time.clear();
        if sheet.when == When::Interval {
            let time = numbers::seconds(sheet.clock.elapsed);
            self.separator.write_field(&mut self.time, &time)?;
        } else if sheet.layout.view.intervals && self.summary_label {
            self.separator.write_field(&mut self.time, "summary")?;
        }
        Ok(())
    }

    /// Writes the fields that say when and where a line's numbers were counted.
    fn prefix(&self, layout: &Layout, row: RowId, sources: u32, out: &mut Out) -> io::Result<()> {
        out.write_all(&self.time)?;
        if layout.aggregation != Aggregation::Global {
            out.write_all(self.rows[row].as_bytes())?;
        }
        if layout.aggregation.is_domain() {
            self.separator
                .write_field(out, itoa::Buffer::new().format(sources))?;
        }
        Ok(())
    }

    fn line(&mut self, sheet: &Sheet, line: Line, out: &mut Out) -> io::Result<()> {
        let layout = &sheet.layout;
        if let Some((_, cell)) = line.event
            && layout.view.marks
            && matches!(cell.value, Value::Incomplete(_))
        {
            // Its share alone would pass it off as an estimate of the whole.
            out.write_all(b"# incomplete:\n")?;
        }
        self.prefix(layout, line.row, line.sources, out)?;
        match line.event {
            Some((column, cell)) => self.event(sheet, column, cell, out)?,
            None => self.empty_event(sheet, out)?,
        }
        if let Some((_, value)) = line.known_metric() {
            self.separator.write_number(out, &numbers::figure(value))?;
        }
        self.separator.write(out)?;
        if let Some((metric, _)) = line.metric {
            out.write_all(self.metrics[metric].as_bytes())?;
        }
        if let Some((column, cell)) = line.event
            && let Some(spread) = cell.spread
        {
            self.spread(spread, &layout.columns[column], out)?;
        }
        out.write_all(b"\n")
    }

    fn event(
        &mut self,
        sheet: &Sheet,
        column: LayoutColumnId,
        cell: &Cell,
        out: &mut Out,
    ) -> io::Result<()> {
        let mut value = Digits::new();
        numbers::push_value(
            &mut value,
            cell.value,
            &sheet.layout.columns[column],
            PLACES,
        );
        self.separator.write_field(out, &value)?;
        out.write_all(self.columns[column].as_bytes())?;
        if let Some(noise) = cell.noise {
            let mut noise = numbers::fixed(noise, 2);
            noise.push('%');
            self.separator.write_field(out, &noise)?;
        } else if self.has_noise_field(sheet) {
            self.separator.write(out)?;
        }
        out.write_all(self.running.of(cell, &self.separator)?)
    }

    fn empty_event(&self, sheet: &Sheet, out: &mut Out) -> io::Result<()> {
        out.write_all(self.no_event.as_bytes())?;
        if self.has_noise_field(sheet) {
            self.separator.write(out)?;
        }
        Ok(())
    }

    /// Only a mean has noise, but under `-r` perf gives intervals the field too.
    fn has_noise_field(&self, sheet: &Sheet) -> bool {
        match self.name {
            Name::Pmuctl => sheet.has_noise(),
            Name::Perf => sheet.layout.view.repeats,
        }
    }

    /// Merged ranks add four fields after perf's.
    fn spread(&self, spread: Spread, column: &LayoutColumn, out: &mut Out) -> io::Result<()> {
        let separator = &self.separator;
        separator.write(out)?;
        for count in [spread.minimum, spread.maximum] {
            let mut text = Digits::new();
            numbers::push_count(&mut text, count, column, PLACES);
            separator.write_field(out, &text)?;
        }
        separator.write_field(out, &numbers::fixed(spread.imbalance, 2))?;
        separator.write_number(out, itoa::Buffer::new().format(spread.worst_rank))
    }

    /// Under `--metric-only`, a row is one line with a field for each metric.
    fn metrics_of(&self, sheet: &Sheet, row: RowId, out: &mut Out) -> io::Result<()> {
        let layout = &sheet.layout;
        self.prefix(layout, row, layout.rows[row].size, out)?;
        for metric in layout.metrics.indices() {
            if let Some(value) = sheet.figure(row, metric).value() {
                self.separator.write_number(out, &numbers::figure(value))?;
            }
            self.separator.write(out)?;
        }
        out.write_all(b"\n")
    }
}

impl Writer for Csv {
    fn change_rows(&mut self, layout: &Layout) {
        self.rows = row_fields(layout, &self.separator);
    }

    fn write(&mut self, sheet: &Sheet, out: &mut Out) -> io::Result<()> {
        // perf has nothing before its rows.
        let are_rows_first = self.name == Name::Perf;
        if !are_rows_first {
            comments(sheet, out)?;
        }
        if let Some(header) = self.header.take() {
            writeln!(out, "{header}")?;
        }
        self.set_time(sheet)?;
        if sheet.layout.view.metric_only {
            for row in sheet.layout.rows.indices() {
                self.metrics_of(sheet, row, out)?;
            }
        } else {
            for line in sheet.lines() {
                self.line(sheet, line, out)?;
            }
        }
        if are_rows_first {
            comments(sheet, out)?;
        }
        Ok(())
    }
}

/// A new field would shift perf's, and a warning does not follow the counts into a file.
fn comments(sheet: &Sheet, out: &mut Out) -> io::Result<()> {
    if let Some(end) = sheet.cut_short_by() {
        writeln!(out, "# cut-short: {}", end.name())?;
    }
    if sheet.has_other_runs_than_asked() {
        writeln!(out, "# runs: {}", sheet.runs)?;
    }
    Ok(())
}

fn row_fields(layout: &Layout, separator: &Separator) -> IndexVec<RowId, String> {
    let rows = layout.rows.iter();
    rows.map(|row| separator.text_field(&row.label)).collect()
}

fn column_fields(column: &LayoutColumn, has_cgroups: bool, separator: &Separator) -> String {
    let mut fields = separator.text_field(&column.unit) + &separator.text_field(&column.name);
    if has_cgroups {
        fields += &separator.text_field(column.cgroup.as_deref().unwrap_or_default());
    }
    fields
}

/// Only `--metric-only` has a header, since its lines do not name their metrics.
fn header(layout: &Layout, separator: &Separator, name: Name) -> Option<String> {
    if !layout.view.metric_only {
        return None;
    }
    let mut header = String::new();
    if layout.view.intervals {
        header += &separator.text_field("time");
    }
    if let Some(key) = layout.aggregation.key() {
        header += &separator.text_field(key);
    }
    if layout.aggregation.is_domain() {
        header += &separator.text_field(match name {
            Name::Pmuctl => "cpus",
            Name::Perf => "ctrs",
        });
    }
    for metric in &layout.metrics {
        header += &separator.text_field(&metric_label(layout, metric));
    }
    Some(header)
}
