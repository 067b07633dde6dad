//! Reads a quantity off a sheet.

use super::{Indication, Magnitude, Quantity};
use crate::results::reading::Value;
use crate::results::{Figure, Frame, LayoutColumnId, Missing, RowId, Sheet, Source};
use crate::time::Nanos;

/// What a quantity comes to in one row of a sheet, which was filled from `frame`.
pub(super) fn indicate(
    quantity: &Quantity,
    sheet: &Sheet,
    frame: &Frame,
    row: RowId,
) -> Indication {
    match quantity {
        Quantity::Event(column) => of_event(sheet, frame, row, *column),
        Quantity::Metric(metric) => of_figure(sheet, row, sheet.figure(row, *metric)),
        Quantity::Ratio(ratio) => of_figure(sheet, row, sheet.evaluate(row, ratio)),
    }
}

fn of_event(sheet: &Sheet, frame: &Frame, row: RowId, id: LayoutColumnId) -> Indication {
    let Some(cell) = sheet.cell(row, id) else {
        return Indication::Absent;
    };
    let column = &sheet.layout.columns[id];
    let tally = &frame.cells[sheet.layout.cell_index(row, id)];
    // A cell's count is a rounded mean, in which a rare event would become 0.
    let count = match column.source {
        _ if column.is_level() => cell.value.count(),
        Source::Time(tool) => frame.clock.count_of(tool),
        _ => cell.value.count().and(tally.value().count()),
    };
    let Some(count) = count else {
        if tally.was_away() && tally.lost.is_zero() {
            return Indication::Undefined;
        }
        return Indication::Unknown;
    };

    let mut magnitude = Magnitude::exactly(column.in_unit(count));
    if !column.is_level() {
        magnitude.value *= Nanos::from_secs(1).as_f64() / frame.clock.counting.as_f64();
    }
    match cell.value {
        Value::Estimated { margin, .. } => {
            magnitude.doubts.is_estimate = true;
            magnitude.margin = margin;
        }
        Value::Incomplete(_) => magnitude.doubts.is_part = true,
        Value::Counted(_) | Value::NotCounted | Value::NotSupported => {}
    }
    Indication::Known(magnitude)
}

fn of_figure(sheet: &Sheet, row: RowId, figure: Figure) -> Indication {
    match figure {
        Figure::Known {
            value,
            estimate,
            margin,
            flagged,
        } => {
            let mut magnitude = Magnitude::exactly(value);
            magnitude.doubts.is_estimate = estimate;
            magnitude.is_past_threshold = flagged;
            if value != 0.0 {
                magnitude.margin = margin.map(|margin| margin / value.abs());
            }
            Indication::Known(magnitude)
        }
        Figure::Missing(Missing::DividesByZero | Missing::Overflows | Missing::Away) => {
            Indication::Undefined
        }
        Figure::Missing(Missing::Operand(column)) if sheet.cell(row, column).is_none() => {
            Indication::Absent
        }
        Figure::Missing(Missing::Operand(_) | Missing::Lacking) => Indication::Unknown,
    }
}
