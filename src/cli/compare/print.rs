//! A comparison as text or Markdown: a block for each command, a row for each quantity.

use std::collections::BTreeSet;
use std::io::{self, Write};

use comfy_table::{CellAlignment, Table, presets};

use super::cells::{HEADINGS, cells};
use crate::cli::terminal::{self, Screen};
use crate::results::change::Verdict;
use crate::results::comparison::{Contender, Measurement, PEAK_MEMORY};
use crate::text::{Printable, counted, listing};

const GAP: usize = 2;
/// The place of `min … max` among the cells.
const RANGE: usize = 2;

pub fn text(contenders: &[Contender], screen: &mut Screen) -> io::Result<()> {
    let rows = |index: usize| {
        let own = contenders[index].measurements.iter().map(cells);
        let headings = std::iter::once(HEADINGS.map(str::to_owned));
        headings
            .chain(own)
            .map(move |cells| cells[..columns(index)].to_vec())
    };
    let widths = fit((0..contenders.len()).flat_map(rows), screen.width);
    for (index, contender) in contenders.iter().enumerate() {
        let heading = screen.paint(terminal::HEADING, format_args!("Command {}", index + 1));
        writeln!(
            screen,
            "{heading} ({}): {}",
            Printable(&origin(contender)),
            Printable(&contender.command)
        )?;
        for (number, row) in rows(index).enumerate() {
            let style = match row.get(HEADINGS.len() - 1) {
                _ if number == 0 => terminal::FAINT,
                Some(verdict) if !verdict.is_empty() => terminal::NAME,
                _ => Default::default(),
            };
            writeln!(screen, "{}", screen.paint(style, line(&row, &widths)))?;
        }
        writeln!(screen)?;
    }
    conclusions(contenders)
        .iter()
        .try_for_each(|sentence| screen.hang("", 0, &Printable(sentence).to_string()))
}

pub fn markdown(contenders: &[Contender], screen: &mut Screen) -> io::Result<()> {
    let escape = |text: &str| {
        let backslashed = |c| {
            "\\`*_[]<>|~&#$"
                .contains(c)
                .then_some('\\')
                .into_iter()
                .chain([c])
        };
        Printable(text)
            .to_string()
            .chars()
            .flat_map(backslashed)
            .collect::<String>()
    };
    for (index, contender) in contenders.iter().enumerate() {
        let mut table = Table::new();
        table
            .load_style(presets::ASCII_MARKDOWN)
            .set_header(&HEADINGS[..columns(index)]);
        for measurement in &contender.measurements {
            table.add_row(
                cells(measurement)[..columns(index)]
                    .iter()
                    .map(|cell| escape(cell)),
            );
        }
        table
            .column_iter_mut()
            .skip(1)
            .take(3)
            .for_each(|column| column.set_cell_alignment(CellAlignment::Right));
        let (origin, command) = (escape(&origin(contender)), escape(&contender.command));
        writeln!(
            screen,
            "**Command {}** ({origin}): {command}\n\n{table}\n",
            index + 1
        )?;
    }
    conclusions(contenders)
        .iter()
        .try_for_each(|sentence| writeln!(screen, "{}", escape(sentence)))
}

/// The baseline has no change and no verdict.
fn columns(contender: usize) -> usize {
    HEADINGS.len() - if contender == 0 { 2 } else { 0 }
}

fn origin(contender: &Contender) -> String {
    let runs = counted(contender.runs, "run", "runs");
    contender
        .saved_in
        .iter()
        .fold(runs, |runs, path| format!("{runs}, saved in {path}"))
}

/// One width for each column in every block. On a narrow terminal the range gives way, and then the names.
fn fit(rows: impl Iterator<Item = Vec<String>>, room: Option<usize>) -> [usize; HEADINGS.len()] {
    let mut widths = [0; HEADINGS.len()];
    for row in rows {
        widths
            .iter_mut()
            .zip(row)
            .for_each(|(width, cell)| *width = cell.chars().count().max(*width));
    }
    let excess = |widths: &[usize]| {
        let taken: usize = widths
            .iter()
            .filter(|&&width| width > 0)
            .map(|width| GAP + width)
            .sum();
        room.map_or(0, |room| taken.saturating_sub(room))
    };
    if excess(&widths) > 0 {
        widths[RANGE] = 0;
        widths[0] = widths[0]
            .saturating_sub(excess(&widths))
            .max(HEADINGS[0].len());
    }
    widths
}

/// A name that is too long for its column gets a line to itself.
fn line(row: &[String], widths: &[usize]) -> String {
    let spaces = |count: usize| " ".repeat(count);
    let mut text = spaces(GAP) + &row[0];
    text += &match widths[0].checked_sub(row[0].chars().count()) {
        Some(rest) => spaces(rest),
        None => format!("\n{}", spaces(GAP + widths[0])),
    };
    for (cell, width) in row
        .iter()
        .zip(widths)
        .skip(1)
        .filter(|(_, width)| **width > 0)
    {
        text += &(spaces(GAP + width - cell.chars().count()) + cell);
    }
    text.trim_end().to_owned()
}

/// What the rows come to: a sentence for each command, then the caveats.
fn conclusions(contenders: &[Contender]) -> Vec<String> {
    let mut sentences: Vec<String> = (1..)
        .zip(contenders)
        .skip(1)
        .map(|(number, own)| verdict(number, own))
        .collect();
    let mut stray = BTreeSet::new();
    for contender in contenders {
        let is_stray = |own: &&Measurement| {
            own.summary
                .is_some_and(|summary| summary.outliers * 10 > contender.runs)
        };
        stray.extend(
            contender
                .measurements
                .iter()
                .filter(is_stray)
                .map(|own| &own.name),
        );
    }
    if !stray.is_empty() {
        sentences.push(format!(
            "Over a tenth of the runs are outliers in {}. They are included; a quieter machine or more --warmup may help.",
            listing(stray)
        ));
    }
    let all = || {
        contenders
            .iter()
            .flat_map(|contender| &contender.measurements)
    };
    if all().any(|own| own.name == PEAK_MEMORY && own.values.contains(&None)) {
        sentences.push(format!(
            "{PEAK_MEMORY} is unknown for a command no larger than pmuctl."
        ));
    }
    if all().any(|own| own.estimated) {
        sentences.push("~ marks multiplexed estimates; --exact avoids them.".into());
    }
    sentences
}

fn verdict(number: usize, contender: &Contender) -> String {
    let with = |verdict| {
        let is_so = |own: &&Measurement| own.change.is_some_and(|change| change.verdict == verdict);
        Some(listing(
            contender
                .measurements
                .iter()
                .filter(is_so)
                .map(|own| &own.name),
        ))
        .filter(|all| !all.is_empty())
    };
    let finding = match (with(Verdict::Higher), with(Verdict::Lower)) {
        (Some(higher), Some(lower)) => format!("is higher in {higher}, and lower in {lower}"),
        (Some(higher), None) => format!("is higher in {higher}"),
        (None, Some(lower)) => format!("is lower in {lower}"),
        _ if with(Verdict::NoClearDifference).is_some() => {
            "shows no clear difference from command 1".into()
        }
        _ => "has no verdict: telling a change from noise takes two runs on each side".into(),
    };
    format!("Command {number} {finding}.")
}
