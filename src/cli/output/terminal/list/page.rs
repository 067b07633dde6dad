//! The parts of a list's lines.

use std::io;

use super::stops::Stops;
use crate::cli::output::numbers::{self, Digits, Punctuation};
use crate::cli::output::terminal::amount::{self, Amount, Precision};
use crate::cli::output::terminal::legend::{Legend, Mark};
use crate::cli::output::terminal::names::{NamedEvent, NamedMetric};
use crate::cli::output::terminal::pen::{PLAIN, Pen};
use crate::cli::output::terminal::{INDENT, styles};
use crate::cli::output::why_undefined;
use crate::results::reading::{FULL_SHARE, Value};
use crate::results::{Aggregation, Cell, Figure, Missing, RowId, Sheet};
use crate::text::Printable;

/// A page writes the parts of one sheet's lines, each at its stop.
pub struct Page<'a, 'pen> {
    pub sheet: &'a Sheet,
    pub punctuation: &'a Punctuation,
    pub stops: Stops,
    pub legend: &'a mut Legend,
    pub pen: &'a mut Pen<'pen>,
}

impl Page<'_, '_> {
    /// Writes when and where a line was counted. An interval's time is on its first line only.
    pub fn lead(&mut self, row: RowId, has_row: bool, is_first: bool) -> io::Result<()> {
        if let Some(end) = self.stops.time_end
            && is_first
        {
            let time = amount::timestamp(self.sheet.clock.elapsed, self.punctuation);
            self.pen.put_right(end, PLAIN, format_args!("{time} s"))?;
        }
        self.pen.move_to(self.stops.row_start)?;
        self.pen.hang_here();
        if has_row {
            self.pen.put(PLAIN, Printable(row_label(self.sheet, row)))?;
        }
        self.pen.move_to(self.stops.row_end)
    }

    fn name_and_number(&mut self, name: &str, amount: &Amount) -> io::Result<()> {
        self.pen.move_to(self.stops.name_start)?;
        self.pen.hang_here();
        self.pen.put(styles::NAME, name)?;
        self.pen.move_to(self.stops.name_end)?;
        self.pen
            .put_right(self.stops.number_end, amount.style, amount.number)
    }

    pub fn event(&mut self, event: &NamedEvent, cell: &Cell) -> io::Result<()> {
        let amount = count(self.sheet, event, cell, self.punctuation);
        self.name_and_number(&event.name, &amount)?;
        if cell.value.count().is_none() {
            return Ok(());
        }
        self.legend.add_all(amount.marks);
        self.pen.skip(1);
        self.pen.put(PLAIN, &event.unit)?;
        for (text, end, mark) in [
            (amount.noise, self.stops.noise_end, Some(Mark::Noise)),
            (
                amount.error_bar,
                self.stops.error_bar_end,
                Some(Mark::ErrorBar),
            ),
            (share(cell, self.punctuation), self.stops.share_end, None),
        ] {
            if text.is_empty() {
                continue;
            }
            self.pen.put_right(end, styles::FAINT, text)?;
            if let Some(mark) = mark {
                self.legend.add(mark);
            }
        }
        Ok(())
    }

    pub fn ratio(
        &mut self,
        ratio: &NamedMetric,
        amount: &Amount,
        is_first: bool,
    ) -> io::Result<()> {
        if self.stops.ratio_end.is_none() || !is_first {
            self.pen.end_line()?;
        }
        let end = self.stops.ratio_end.unwrap_or(self.stops.number_end);
        self.pen.put_right(end, amount.style, amount.number)?;
        self.after_figure(ratio, amount)
    }

    pub fn metric(&mut self, row: RowId, metric: &NamedMetric) -> io::Result<()> {
        let amount = figure(self.sheet, row, metric, self.punctuation);
        self.name_and_number(&metric.name, &amount)?;
        let Figure::Missing(why) = metric.figure(self.sheet, row) else {
            return self.after_figure(metric, &amount);
        };
        let (name, reason) = match why {
            Missing::Lacking => (metric.metric.lacking.as_deref().unwrap_or_default(), ""),
            Missing::Operand(column) => (&*self.sheet.layout.columns[column].name, " is missing"),
            Missing::Away => ("", "the target never ran on its CPUs"),
            Missing::Overflows => ("", "it overflows"),
            Missing::DividesByZero => ("", why_undefined(metric.metric.may_give_nan())),
        };
        self.pen.skip(1);
        self.pen.hang_here();
        let name = Printable(name);
        self.pen
            .prose(styles::FAINT, format_args!("({name}{reason})"))
    }

    fn after_figure(&mut self, metric: &NamedMetric, amount: &Amount) -> io::Result<()> {
        self.pen.hang_here();
        amount.write_tail(self.legend, self.pen)?;
        self.pen.skip(1);
        self.pen.put(PLAIN, &metric.unit)
    }

    /// Says how the ranks of a parallel job shared a count.
    pub fn spread(&mut self, event: &NamedEvent, cell: &Cell) -> io::Result<()> {
        let Some(spread) = cell.spread else {
            return Ok(());
        };
        let column = &self.sheet.layout.columns[event.column];
        let least = amount::count(spread.minimum, column, Precision::Full, self.punctuation);
        let most = amount::count(spread.maximum, column, Precision::Full, self.punctuation);
        let imbalance = self.punctuation.apply(&numbers::fixed(spread.imbalance, 1));
        let rank = spread.worst_rank;
        self.pen.end_line()?;
        self.pen.move_to(self.stops.name_start + INDENT)?;
        self.pen.hang_here();
        self.pen.prose(
            styles::FAINT,
            format_args!("min {least}, max {most} on rank {rank}, imbalance {imbalance}%"),
        )
    }
}

pub fn row_label(sheet: &Sheet, row: RowId) -> &str {
    match sheet.layout.aggregation {
        Aggregation::Global => "",
        _ => &sheet.layout.rows[row].label,
    }
}

/// A list has the room to say in words why there is no count.
pub fn count(sheet: &Sheet, event: &NamedEvent, cell: &Cell, punctuation: &Punctuation) -> Amount {
    let layout = &sheet.layout;
    let column = &layout.columns[event.column];
    match cell.value {
        Value::NotSupported => Amount::in_words("not supported"),
        Value::NotCounted => Amount::in_words("not counted"),
        _ => Amount::of_cell(cell, column, layout.view, Precision::Full, punctuation),
    }
}

pub fn figure(
    sheet: &Sheet,
    row: RowId,
    metric: &NamedMetric,
    punctuation: &Punctuation,
) -> Amount {
    match metric.figure(sheet, row) {
        Figure::Missing(_) => Amount::in_words("no value"),
        known => Amount::of_figure(known, &metric.metric, Precision::Full, punctuation),
    }
}

/// The share of the time that was counted, rounded down, unless it is all or there is no count.
pub fn share(cell: &Cell, punctuation: &Punctuation) -> Digits {
    if cell.share == FULL_SHARE || cell.value.count().is_none() {
        return Digits::new();
    }
    match cell.share / 100 {
        0 => {
            let share = punctuation.apply(&numbers::share(cell.share));
            numbers::digits(format_args!("{share}% counted"))
        }
        percent => numbers::digits(format_args!("{percent}% counted")),
    }
}
