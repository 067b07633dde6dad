//! Draws a config word as a row of boxes, one for each field.

use std::cmp::Reverse;

use comfy_table::{CellAlignment, Table, presets};
use textwrap::core::display_width;

use crate::host::Field;

/// Some neighbouring bits of one field. A field that is scattered over its word has several.
struct BitRun<'a> {
    field: &'a str,
    low: u32,
    high: u32,
    value: u64,
}

/// A diagram of `word`, which has these fields, if it fits into `room` columns. Its empty upper
/// fields are left out if that is what it takes.
pub fn of_word(word: u64, fields: &[&Field], room: usize) -> Option<Table> {
    let mut runs: Vec<BitRun> = fields
        .iter()
        .flat_map(|field| runs_of(field, word))
        .collect();
    runs.sort_by_key(|run| Reverse(run.low));
    if let Some(table) = draw(&runs, room) {
        return Some(table);
    }
    runs.retain(|run| run.value != 0 || run.low < 16);
    draw(&runs, room)
}

fn runs_of(field: &Field, word: u64) -> Vec<BitRun<'_>> {
    let mut runs = Vec::new();
    let mut left = field.mask;
    while left != 0 {
        let low = left.trailing_zeros();
        let width = (left >> low).trailing_ones();
        let mask = u64::MAX >> (64 - width);
        runs.push(BitRun {
            field: &field.name,
            low,
            high: low + width - 1,
            value: word >> low & mask,
        });
        left &= !(mask << low);
    }
    runs
}

/// Draws a row of bit numbers, one of names and one of values, if there are any and they fit.
fn draw(runs: &[BitRun], room: usize) -> Option<Table> {
    if runs.is_empty() {
        return None;
    }
    let mut bits = Vec::new();
    let mut values = Vec::new();
    for run in runs {
        if run.low == run.high {
            bits.push(run.low.to_string());
            values.push(run.value.to_string());
        } else {
            bits.push(format!("{}-{}", run.high, run.low));
            values.push(format!("{:#x}", run.value));
        }
    }

    let mut table = Table::new();
    table.load_style(presets::UTF8_FULL_CONDENSED);
    table.add_row(bits);
    table.add_row(runs.iter().map(|run| run.field));
    table.add_row(values);
    for column in table.column_iter_mut() {
        column.set_cell_alignment(CellAlignment::Center);
    }
    let fits = table.lines().all(|line| display_width(&line) <= room);
    fits.then_some(table)
}
