//! One event's count over all the intervals so far, as a monitoring system wants it.

use super::reading::Value;
use super::{Cell, LayoutColumnId, RowId, Sheet};

/// A running total follows one event in one row from interval to interval.
pub struct RunningTotal {
    /// This is `None` while the sheets lack its row.
    pub row: Option<RowId>,
    pub column: LayoutColumnId,
    /// The sum of the intervals that had a count, which never falls, or a level's latest value.
    pub count: Option<u64>,
    /// How many intervals were estimated, incomplete or missing. Whoever looks only now and then
    /// may miss the interval whose running share would have given that away.
    pub inexact_intervals: u64,
}

impl RunningTotal {
    pub fn new(row: RowId, column: LayoutColumnId) -> Self {
        Self {
            row: Some(row),
            column,
            count: None,
            inexact_intervals: 0,
        }
    }

    pub fn cell_in<'a>(&self, sheet: &'a Sheet) -> Option<&'a Cell> {
        sheet.cell(self.row?, self.column)
    }

    /// Takes in the sheet of the next interval.
    pub fn add(&mut self, sheet: &Sheet) {
        let value = self.cell_in(sheet).map(|cell| cell.value);
        if !matches!(value, None | Some(Value::Counted(_))) {
            self.inexact_intervals += 1;
        }
        let count = value.and_then(Value::count);
        if sheet.layout.columns[self.column].is_level() {
            self.count = count;
        } else if let Some(count) = count {
            self.count = Some(count.saturating_add(self.count.unwrap_or(0)));
        }
    }
}
