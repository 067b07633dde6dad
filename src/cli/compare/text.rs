//! A comparison as text: a block for each command, and a line for each measurement.

use std::io::{self, Write};

use anstyle::Style;
use comfy_table::{CellAlignment, ColumnConstraint, Table, Width, presets};
use unicode_width::UnicodeWidthStr;

use super::cells::{Cells, NAME, RANGE, VERDICT};
use super::words::Markup;
use super::{Report, remarks};
use crate::cli::terminal::{self, Screen};
use crate::results::gate::GateStatus;
use crate::text::Printable;

/// The spaces before each column of text.
const GAP: u16 = 2;
/// A name that is longer than this always gets a line to itself.
const MAX_NAME_WIDTH: usize = 1000;

pub fn print(report: &Report, screen: &mut Screen) -> io::Result<()> {
    let ids = report.contenders.indices();
    let blocks: Vec<Vec<Cells>> = ids.map(|id| Cells::block(report, id)).collect();
    let all: Vec<&Cells> = blocks.iter().flatten().collect();
    // All the blocks are laid out as one table, so that their columns line up.
    let mut lines = lay_out(&all, screen.width).into_iter();
    for (index, (contender, block)) in report.contenders.iter().zip(&blocks).enumerate() {
        let heading = screen.paint(terminal::HEADING, format_args!("Command {}", index + 1));
        let origin = remarks::origin(report, contender);
        let title = Printable(contender.label.title());
        writeln!(screen, "{heading} ({}): {title}", Printable(&origin))?;
        for (number, (cells, line)) in block.iter().zip(&mut lines).enumerate() {
            let style = if number == 0 {
                terminal::FAINT
            } else {
                style_of(cells)
            };
            writeln!(screen, "{}", screen.paint(style, line))?;
        }
        writeln!(screen)?;
    }
    for sentence in remarks::on(report) {
        screen.hang("", 0, &Printable(&sentence).to_string())?;
    }
    if let Some(decision) = report.decision(Markup::Plain) {
        screen.hang("", 0, &decision.to_string())?;
    }
    Ok(())
}

fn style_of(cells: &Cells) -> Style {
    match cells.status {
        Some(GateStatus::Within) => terminal::GOOD,
        Some(_) => terminal::BAD,
        None if cells.verdict.is_empty() => Style::new(),
        None => terminal::NAME,
    }
}

/// The text for each of `all`. A name that is too long for its column gets a line to itself.
fn lay_out(all: &[&Cells], room: Option<usize>) -> Vec<String> {
    let fit = Fit::new(all, room);
    let mut table = Table::new();
    table.load_style(presets::NOTHING).force_no_tty();
    for cells in all {
        let mut texts = cells.in_order();
        if !fit.holds_name(cells) {
            texts[NAME] = "";
        }
        table.add_row(texts);
    }
    for column in table.column_iter_mut() {
        column.set_padding((GAP, 0));
        if column.index == NAME {
            let width = Width::Fixed(GAP + fit.name_width as u16);
            column.set_constraint(ColumnConstraint::Absolute(width));
        } else if column.index == RANGE && !fit.shows_range {
            column.set_constraint(ColumnConstraint::Hidden);
        } else {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }

    let gap = " ".repeat(GAP.into());
    let mut lines = Vec::new();
    for (cells, line) in all.iter().zip(table.lines()) {
        if fit.holds_name(cells) {
            lines.push(line.trim_end().to_owned());
        } else {
            lines.push(format!("{gap}{}\n{}", cells.name, line.trim_end()));
        }
    }
    lines
}

/// This is how the table is fitted to a narrow terminal: the range gives way, and then the names.
struct Fit {
    name_width: usize,
    shows_range: bool,
}

impl Fit {
    fn new(all: &[&Cells], room: Option<usize>) -> Self {
        let mut widths = [0; VERDICT + 1];
        for cells in all {
            for (width, text) in widths.iter_mut().zip(cells.in_order()) {
                *width = text.width().max(*width);
            }
        }
        let room = room.unwrap_or(usize::MAX);
        let shows_range = total_width(&widths) <= room;
        if !shows_range {
            widths[RANGE] = 0;
        }
        let excess = total_width(&widths).saturating_sub(room);
        let heading_width = Cells::headings(true).name.width();
        let name_width = widths[NAME].saturating_sub(excess);
        Self {
            name_width: name_width.clamp(heading_width, MAX_NAME_WIDTH),
            shows_range,
        }
    }

    fn holds_name(&self, cells: &Cells) -> bool {
        cells.name.width() <= self.name_width
    }
}

fn total_width(widths: &[usize]) -> usize {
    let used = widths.iter().filter(|&&width| width > 0);
    used.map(|width| usize::from(GAP) + width).sum()
}
