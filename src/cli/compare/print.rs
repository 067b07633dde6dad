//! A comparison as text or Markdown: a block for each command, and a line for each measurement.

use std::collections::BTreeSet;
use std::io::{self, Write};

use anstyle::Style;
use comfy_table::{CellAlignment, ColumnConstraint, Table, Width, presets};
use unicode_width::UnicodeWidthStr;

use super::cells::Cells;
use crate::cli::terminal::{self, Screen};
use crate::results::change::Verdict;
use crate::results::comparison::{Contender, PEAK_MEMORY};
use crate::text::{Printable, counted, listing};

/// The spaces before each column of text.
const GAP: u16 = 2;
/// A name that is longer than this always gets a line to itself.
const MAX_NAME_WIDTH: usize = 1000;

// These are places in `Cells::in_order`.
const NAME: usize = 0;
const RANGE: usize = 2;
const CHANGE: usize = 3;
const VERDICT: usize = 4;

pub fn text(contenders: &[Contender], screen: &mut Screen) -> io::Result<()> {
    let blocks = blocks(contenders);
    let all: Vec<&Cells> = blocks.iter().flatten().collect();
    // All the blocks are laid out as one table, so that their columns line up.
    let mut lines = lay_out(&all, screen.width).into_iter();
    for (index, (contender, block)) in contenders.iter().zip(&blocks).enumerate() {
        let title = screen.paint(terminal::HEADING, format_args!("Command {}", index + 1));
        let origin = origin(contender);
        let command = Printable(&contender.command);
        writeln!(screen, "{title} ({}): {command}", Printable(&origin))?;
        for (number, (cells, line)) in block.iter().zip(&mut lines).enumerate() {
            let style = if number == 0 {
                terminal::FAINT
            } else if cells.verdict.is_empty() {
                Style::new()
            } else {
                terminal::NAME
            };
            writeln!(screen, "{}", screen.paint(style, line))?;
        }
        writeln!(screen)?;
    }
    for sentence in conclusions(contenders) {
        screen.hang("", 0, &Printable(&sentence).to_string())?;
    }
    Ok(())
}

pub fn markdown(contenders: &[Contender], screen: &mut Screen) -> io::Result<()> {
    for (index, (contender, block)) in contenders.iter().zip(blocks(contenders)).enumerate() {
        // The baseline has no change and no verdict.
        let last_column = if index == 0 { RANGE } else { VERDICT };
        let mut table = Table::new();
        table.load_style(presets::ASCII_MARKDOWN);
        table.set_header(&block[0].in_order()[..=last_column]);
        for cells in &block[1..] {
            table.add_row(&cells.in_order().map(escape_markdown)[..=last_column]);
        }
        for column in table.column_iter_mut() {
            if column.index != NAME && column.index <= CHANGE {
                column.set_cell_alignment(CellAlignment::Right);
            }
        }
        let origin = escape_markdown(&origin(contender));
        let command = escape_markdown(&contender.command);
        writeln!(screen, "**Command {}** ({origin}): {command}\n", index + 1)?;
        writeln!(screen, "{table}\n")?;
    }
    for sentence in conclusions(contenders) {
        writeln!(screen, "{}", escape_markdown(&sentence))?;
    }
    Ok(())
}

/// For each contender, its headings and then its measurements.
fn blocks(contenders: &[Contender]) -> Vec<Vec<Cells>> {
    let mut blocks = Vec::new();
    for (index, contender) in contenders.iter().enumerate() {
        let mut block = vec![Cells::headings(index == 0)];
        block.extend(contender.measurements.iter().map(Cells::of));
        blocks.push(block);
    }
    blocks
}

fn origin(contender: &Contender) -> String {
    let runs = counted(contender.runs, "run", "runs");
    match &contender.saved_in {
        Some(path) => format!("{runs}, saved in {path}"),
        None => runs,
    }
}

fn escape_markdown(text: &str) -> String {
    let mut escaped = String::new();
    for character in Printable(text).to_string().chars() {
        if "\\`*_[]<>|~&#$".contains(character) {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    escaped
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

/// What the figures come to: a sentence for each command but the baseline, and then the caveats.
fn conclusions(contenders: &[Contender]) -> Vec<String> {
    let mut sentences = Vec::new();
    for (index, contender) in contenders.iter().enumerate().skip(1) {
        sentences.push(format!("Command {} {}.", index + 1, standing(contender)));
    }

    let mut with_outliers = BTreeSet::new();
    let mut lacks_memory = false;
    let mut has_estimates = false;
    for contender in contenders {
        for measurement in &contender.measurements {
            if measurement.has_many_outliers() {
                with_outliers.insert(&measurement.name);
            }
            lacks_memory |= measurement.name == PEAK_MEMORY && measurement.values.contains(&None);
            has_estimates |= measurement.estimated;
        }
    }
    if !with_outliers.is_empty() {
        sentences.push(format!(
            "Over a tenth of the runs are outliers in {}. They are included; \
             a quieter machine or more --warmup may help.",
            listing(with_outliers)
        ));
    }
    if lacks_memory {
        sentences.push(format!(
            "{PEAK_MEMORY} is unknown for a command no larger than pmuctl."
        ));
    }
    if has_estimates {
        sentences.push("~ marks multiplexed estimates; --exact avoids them.".into());
    }
    sentences
}

/// How a command stands beside the baseline, as the end of a sentence.
fn standing(contender: &Contender) -> String {
    let higher = listing(contender.names_judged(Verdict::Higher));
    let lower = listing(contender.names_judged(Verdict::Lower));
    let unclear = contender.names_judged(Verdict::NoClearDifference);
    if !higher.is_empty() && !lower.is_empty() {
        format!("is higher in {higher}, and lower in {lower}")
    } else if !higher.is_empty() {
        format!("is higher in {higher}")
    } else if !lower.is_empty() {
        format!("is lower in {lower}")
    } else if !unclear.is_empty() {
        "shows no clear difference from command 1".into()
    } else {
        "has no verdict: telling a change from noise takes two runs on each side".into()
    }
}
