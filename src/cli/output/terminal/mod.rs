//! The screens that people read: fitted to the terminal, in colour, and free to change.
//!
//! A [`list`] has a line for each event, and a [`grid`] a column. Both measure a sheet before they
//! write it, so they follow a resize, and rows that come and go.

pub mod amount;
mod bottleneck;
pub mod grid;
pub mod legend;
mod list;
pub mod names;
mod next_command;
pub mod pen;
mod regions;
pub mod styles;
mod tasks;
#[cfg(test)]
mod tests;
pub mod totals;
mod tree;

use std::fmt::Display;
use std::io::{self, Write};

pub use bottleneck::Guide;

use super::numbers::Punctuation;
use super::{CLEAR_SCREEN, Out, Stream, Writer};
use crate::results::ranking::{Ranking, Summing};
use crate::results::{Layout, RowId, Sheet, Source, When};
use grid::{Grid, GridLine};
use legend::Legend;
use list::List;
use pen::Pen;
use tree::Tree;

/// The spaces before each line under a heading.
pub const INDENT: usize = 2;

/// A look is how numbers and text appear on one stream.
pub struct Look {
    stream: Stream,
    has_colour: bool,
    pub punctuation: Punctuation,
    /// Whether the screen is wiped before each interval.
    clears: bool,
}

impl Look {
    pub fn new(stream: &Stream, big_numbers: bool, clears: bool) -> Self {
        let mut punctuation = Punctuation::of_locale(big_numbers);
        if big_numbers && stream.is_terminal() {
            punctuation.always_group();
        }
        Self {
            stream: stream.clone(),
            has_colour: stream.takes_colour(),
            punctuation,
            clears,
        }
    }

    /// `out` must lead to the look's stream.
    pub fn pen<'a>(&self, out: &'a mut dyn Write) -> Pen<'a> {
        Pen::new(out, &self.stream, self.has_colour)
    }
}

/// This is how a terminal's writer sets out the counts.
enum Body {
    List { list: List, tree: Option<Tree> },
    Grid(Grid),
    Tasks(Grid),
}

/// This is the writer for a terminal, and for `--wide` anywhere.
pub(super) struct Terminal {
    look: Look,
    body: Body,
    legend: Legend,
}

impl Terminal {
    pub fn new(layout: &Layout, look: Look, is_wide: bool) -> Self {
        let tree = Tree::new(layout);
        let has_many_lines = layout.view.intervals || layout.aggregation.key().is_some();
        let body = if layout.aggregation.is_by_task() {
            let label_heading = layout.aggregation.key().unwrap_or_default();
            Body::Tasks(Grid::new(layout, label_heading, &[]))
        } else if is_wide || layout.has_regions() || (layout.view.metric_only && has_many_lines) {
            let label_heading = layout.aggregation.key().unwrap_or_default();
            let has_cpus = layout.aggregation.is_domain();
            let extra_headings: &[&str] = if has_cpus { &["cpus"] } else { &[] };
            Body::Grid(Grid::new(layout, label_heading, extra_headings))
        } else {
            let list = List::new(layout);
            Body::List { list, tree }
        };
        Self {
            look,
            body,
            legend: Legend::default(),
        }
    }

    fn draw(&mut self, sheet: &Sheet, pen: &mut Pen) -> io::Result<()> {
        let is_total = sheet.when == When::Total;
        if self.look.clears || is_total {
            self.legend = Legend::default();
        }
        let look = &self.look;
        let legend = &mut self.legend;
        if is_total {
            totals::write_heading(sheet, pen)?;
        }
        let mut is_block = false;
        match &mut self.body {
            Body::Grid(grid) if sheet.layout.has_regions() => {
                grid.write(regions::lines(sheet).into_iter(), look, legend, pen)?;
            }
            Body::Grid(grid) => grid.write(grid_lines(sheet), look, legend, pen)?,
            Body::Tasks(grid) => {
                let ranking = Ranking::of(sheet, Summing::WithTotal);
                grid.write(tasks::grid_lines(&ranking), look, legend, pen)?;
                is_block = pen.has_edge();
            }
            Body::List { list, tree } => {
                let lines = list.write(sheet, look, legend, pen)?;
                if let Some(tree) = tree {
                    if lines > 0 {
                        pen.end_line()?;
                    }
                    tree.draw(sheet, lines > 0, look, legend, pen)?;
                }
                is_block = lines > 1 || tree.is_some();
            }
        }
        if is_total {
            return totals::write_ending(sheet, look, legend, pen);
        }
        // Intervals in a pipe are left as a plain table, for whatever reads them.
        if pen.has_edge() {
            legend.write(pen)?;
        }
        if is_block {
            pen.end_line()?;
        }
        Ok(())
    }
}

impl Writer for Terminal {
    /// Nothing is kept of the rows.
    fn change_rows(&mut self, _layout: &Layout) {}

    fn write(&mut self, sheet: &Sheet, out: &mut Out) -> io::Result<()> {
        if self.look.clears && sheet.when == When::Interval {
            out.write_all(CLEAR_SCREEN)?;
        }
        self.draw(sheet, &mut self.look.pen(out))
    }
}

/// Writes a note, wrapped under its label.
pub(super) fn write_note(stream: &Stream, label: &str, text: impl Display) -> io::Result<()> {
    let mut out = stream.clone();
    let mut pen = Pen::new(&mut out, stream, stream.takes_colour());
    let style = match label {
        "warning" => styles::CAUTION,
        _ => styles::FAINT,
    };
    pen.put(style, format_args!("{label}:"))?;
    pen.skip(1);
    pen.hang_here();
    pen.prose(pen::PLAIN, text)?;
    pen.end_line()
}

/// A line for each row, which says how many CPUs it has in case the grid shows that.
fn grid_lines(sheet: &Sheet) -> impl Iterator<Item = GridLine<'_>> + Clone {
    let rows = (0..sheet.layout.rows.len()).map(RowId::new);
    rows.filter(|&row| !is_hidden(sheet, row))
        .map(|row| GridLine::of(sheet, row).with_extra(sheet.layout.rows[row].size))
}

/// Whether the view leaves out a row because nothing happened in it.
fn is_hidden(sheet: &Sheet, row: RowId) -> bool {
    let layout = &sheet.layout;
    if !layout.view.hide_zeros {
        return false;
    }
    for (id, column) in layout.columns.iter_enumerated() {
        let is_counter = matches!(column.source, Source::Counter | Source::Level);
        if let Some(cell) = sheet.cell(row, id)
            && is_counter
            && cell.value.count() != Some(0)
        {
            return false;
        }
    }
    true
}
