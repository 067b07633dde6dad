//! A table with a line for each row and a column for each event and metric, as vmstat prints.

mod columns;
mod fit;
mod headings;

use std::fmt::{Display, Write};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;

use arrayvec::{ArrayString, ArrayVec};

use super::legend::Legend;
use super::pen::{PLAIN, Pen, width_of};
use super::{INDENT, Look, amount, styles};
use crate::results::{Layout, RowId, Sheet, When};
use crate::text::Printable;
use columns::GridColumn;
use fit::Density;

/// The spaces between two columns.
const GAP: usize = 2;
const TIME_HEADING: &str = "time(s)";
const MOST_EXTRAS: usize = 4;

/// These are a line's cells in the columns that its caller adds, such as a number of calls.
type Extras = ArrayVec<ArrayString<32>, MOST_EXTRAS>;

/// A grid's line shows one row of a sheet. The lines of one table may come from several sheets, if
/// those have the same columns and metrics.
#[derive(Clone)]
pub struct GridLine<'a> {
    pub sheet: &'a Sheet,
    pub row: RowId,
    /// This may be anybody's text: the grid escapes it.
    pub label: &'a str,
    /// The spaces before the label.
    pub indent: usize,
    /// Whether it is the sum of other lines, and so stands out.
    pub is_total: bool,
    extras: Extras,
}

impl<'a> GridLine<'a> {
    /// A row under its own label.
    pub fn of(sheet: &'a Sheet, row: RowId) -> Self {
        Self {
            sheet,
            row,
            label: &sheet.layout.rows[row].label,
            indent: 0,
            is_total: false,
            extras: Extras::new(),
        }
    }

    /// The same line with a cell in the next of its caller's columns, cut to 32 bytes.
    pub fn with_extra(mut self, text: impl Display) -> Self {
        let mut cell = ArrayString::new();
        let _ = write!(cell, "{text}");
        self.extras.push(cell);
        self
    }
}

/// This is one of the columns that come before the events: the time, the label or an extra.
struct Lead {
    heading: &'static str,
    widest: usize,
}

impl Lead {
    fn new(heading: &'static str) -> Self {
        Self {
            heading,
            widest: width_of(heading),
        }
    }

    fn measure(&mut self, width: usize) {
        self.widest = self.widest.max(width);
    }
}

/// A shape is where the columns of one table are.
#[derive(Clone, Copy)]
struct Shape {
    density: Density,
    /// Only intervals have a time.
    time_end: Option<usize>,
    label_start: usize,
    label_end: usize,
    /// Where the last column before the events ends.
    lead_end: usize,
    bands: usize,
}

/// A grid prints tables of one layout's events and metrics, fitted to the width that there is.
///
/// Successive intervals go on in one table. It allocates nothing once it is made.
pub struct Grid {
    time: Lead,
    label: Lead,
    extras: Vec<Lead>,
    columns: Vec<GridColumn>,
    /// A digest of the positions under the last headings, and the lines that have followed those.
    headed: Option<u64>,
    lines_since_headings: usize,
}

impl Grid {
    /// `label_heading` is empty if the lines have no labels. Each line has a cell for each of
    /// `extra_headings`. An event that is not supported gets no column, since a note has named it.
    pub fn new(
        layout: &Layout,
        label_heading: &'static str,
        extra_headings: &[&'static str],
    ) -> Self {
        Self {
            time: Lead::new(TIME_HEADING),
            label: Lead::new(label_heading),
            extras: extra_headings.iter().copied().map(Lead::new).collect(),
            columns: columns::of(layout),
            headed: None,
            lines_since_headings: 0,
        }
    }

    /// Writes these lines in this order, with headings where they are due. Their marks are added
    /// to `legend`, which the caller must write.
    pub fn write<'a>(
        &mut self,
        lines: impl Iterator<Item = GridLine<'a>> + Clone,
        look: &Look,
        legend: &mut Legend,
        pen: &mut Pen,
    ) -> io::Result<()> {
        let Some(first) = lines.clone().next() else {
            return Ok(());
        };
        let when = first.sheet.when;
        if when == When::Total {
            for column in &mut self.columns {
                column.reset();
            }
        }
        for line in lines.clone() {
            self.measure(&line, look);
        }
        let shape = self.fit(when, pen.width);
        for column in self.columns.iter().filter(|column| column.band.is_some()) {
            legend.add_all(column.marks(shape.density));
        }
        // A stream of intervals has no end for a legend to stand at.
        if when == When::Interval && pen.has_edge() {
            legend.write(pen)?;
        }
        let needs_headings = self.needs_headings(shape, when, look);
        for band in 0..shape.bands {
            let follows_a_table =
                band > 0 || (when == When::Interval && self.headed.is_some() && !look.clears);
            if needs_headings && follows_a_table {
                pen.end_line()?;
            }
            if needs_headings {
                self.write_headings(shape, band, pen)?;
            }
            for line in lines.clone() {
                self.write_line(&line, shape, band, look, legend, pen)?;
            }
        }
        self.headed = Some(self.digest(shape));
        Ok(())
    }

    fn measure(&mut self, line: &GridLine, look: &Look) {
        let time = amount::timestamp(line.sheet.clock.elapsed, &look.punctuation);
        self.time.measure(width_of(time));
        if !self.label.heading.is_empty() {
            let label = Printable(line.label);
            self.label.measure(line.indent + width_of(label));
        }
        for (lead, cell) in self.extras.iter_mut().zip(&line.extras) {
            lead.measure(width_of(Printable(cell)));
        }
        for column in &mut self.columns {
            column.measure(line.sheet, line.row, &look.punctuation);
            if line.sheet.when == When::Interval {
                column.expect_more();
            }
        }
    }

    fn fit(&mut self, when: When, width: usize) -> Shape {
        let time_end = (when == When::Interval).then_some(self.time.widest);
        let label_start = time_end.map_or(INDENT, |end| end + GAP);
        // A longer label gets a line to itself.
        let label_end = match self.label.widest.min(width / 5 * 2) {
            0 => label_start - GAP,
            label_width => label_start + label_width,
        };
        let extras = self.extras.iter().map(|lead| GAP + lead.widest);
        let lead_end = label_end + extras.sum::<usize>();
        let density = fit::fit(&mut self.columns, width.saturating_sub(lead_end));
        let last_band = self.columns.iter().filter_map(|column| column.band).max();
        Shape {
            density,
            time_end,
            label_start,
            label_end,
            lead_end,
            bands: last_band.unwrap_or(0) + 1,
        }
    }

    /// A pipe gets its headings once. A terminal gets them again when they move or scroll away.
    fn needs_headings(&self, shape: Shape, when: When, look: &Look) -> bool {
        let Some(headed) = self.headed else {
            return true;
        };
        let Some(size) = look.stream.size() else {
            return when == When::Total;
        };
        let screenful = usize::from(size.lines).saturating_sub(4);
        when == When::Total
            || look.clears
            || shape.bands > 1
            || headed != self.digest(shape)
            || self.lines_since_headings >= screenful
    }

    /// This changes whenever a column moves, comes or goes.
    fn digest(&self, shape: Shape) -> u64 {
        let mut hasher = DefaultHasher::new();
        (shape.density as u8, shape.lead_end).hash(&mut hasher);
        for column in &self.columns {
            (column.band, column.width).hash(&mut hasher);
        }
        hasher.finish()
    }

    /// The headings all end on the last of their lines.
    fn write_headings(&mut self, shape: Shape, band: usize, pen: &mut Pen) -> io::Result<()> {
        let density = shape.density;
        let mut height = 1;
        for column in &mut self.columns {
            column.heading_done = 0;
            if column.band == Some(band) {
                let heading = column.heading(density);
                height = height.max(headings::line_count(heading, column.width));
            }
        }
        for lines_left in (1..=height).rev() {
            if lines_left == 1 {
                self.write_lead_headings(shape, pen)?;
            }
            let mut end = shape.lead_end;
            for column in &mut self.columns {
                if column.band != Some(band) {
                    continue;
                }
                let width = column.width;
                end += GAP + width;
                let rest = &column.heading(density)[column.heading_done..];
                if column.heading_done > 0 || headings::line_count(rest, width) == lines_left {
                    let line = headings::first_line(rest, width);
                    pen.put_right(end, styles::NAME, line.trim_end())?;
                    column.heading_done += line.len();
                }
            }
            pen.end_line()?;
        }
        self.lines_since_headings = height;
        Ok(())
    }

    fn write_lead_headings(&self, shape: Shape, pen: &mut Pen) -> io::Result<()> {
        if let Some(end) = shape.time_end {
            pen.put_right(end, styles::NAME, self.time.heading)?;
        }
        let extras = self.extras.iter().map(|lead| lead.heading);
        if !self.label.heading.is_empty() {
            pen.move_to(shape.label_start)?;
            pen.put(styles::NAME, self.label.heading)?;
        }
        self.write_extras(extras, shape, styles::NAME, pen)
    }

    fn write_extras(
        &self,
        cells: impl Iterator<Item = impl Display>,
        shape: Shape,
        style: anstyle::Style,
        pen: &mut Pen,
    ) -> io::Result<()> {
        let mut end = shape.label_end;
        pen.move_to(end)?;
        for (lead, cell) in self.extras.iter().zip(cells) {
            end += GAP + lead.widest;
            pen.put_right(end, style, cell)?;
        }
        Ok(())
    }

    fn write_line(
        &mut self,
        line: &GridLine,
        shape: Shape,
        band: usize,
        look: &Look,
        legend: &mut Legend,
        pen: &mut Pen,
    ) -> io::Result<()> {
        let punctuation = &look.punctuation;
        let emphasis = if line.is_total {
            styles::HEADING
        } else {
            PLAIN
        };
        if let Some(end) = shape.time_end {
            let time = amount::timestamp(line.sheet.clock.elapsed, punctuation);
            pen.put_right(end, styles::FAINT, time)?;
        }
        if !self.label.heading.is_empty() {
            pen.move_to(shape.label_start + line.indent)?;
            pen.hang_here();
            pen.put(emphasis, Printable(line.label))?;
        }
        let extras = line.extras.iter().map(|cell| Printable(cell));
        self.write_extras(extras, shape, emphasis, pen)?;

        let density = shape.density;
        let mut end = shape.lead_end;
        for column in &self.columns {
            if column.band != Some(band) {
                continue;
            }
            end += GAP + column.width;
            let mut amount = column.amount(line.sheet, line.row, density.precision(), punctuation);
            if density == Density::Bare {
                amount.error_bar.clear();
            }
            // A page of bold numbers would make none of them stand out.
            if amount.style == styles::COUNT {
                amount.style = emphasis;
            }
            pen.put_right(
                end - column.tail_width(density),
                amount.style,
                amount.number,
            )?;
            amount.write_tail(legend, pen)?;
        }
        self.lines_since_headings += 1;
        pen.end_line()
    }
}
