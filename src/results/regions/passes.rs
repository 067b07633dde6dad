//! Puts together the passes of an exact count, in which the regions need not have been the same.

use super::not_counted;
use crate::results::reading::Tally;
use crate::results::{Frame, Layout, Roster, Source};
use crate::time::Nanos;

/// Adds the columns that `next` counted to those of the earlier passes, whose calls and times stand.
/// Gives the regions that the two did not call equally often.
pub fn add_pass(earlier: &mut Frame, next: &Frame, layout: &Layout) -> Vec<String> {
    let columns = layout.columns.len();
    let mut roster = Roster::default();
    roster.align(earlier, columns);
    let mut next = roster.align(next, columns);
    *earlier = roster.align(earlier, columns);
    let rows = earlier.rows.clone().unwrap_or_default();

    let mut unlike = Vec::new();
    for (position, column) in layout.columns.iter().enumerate() {
        if column.source != Source::Calls {
            mark_absences(&mut earlier.cells, position, columns);
            mark_absences(&mut next.cells, position, columns);
        }
        for (id, row) in rows.iter_enumerated() {
            let index = id.index() * columns + position;
            let cell = &mut earlier.cells[index];
            if column.source == Source::Calls && cell.raw != next.cells[index].raw {
                unlike.push(row.region_name().to_owned());
            }
            if cell.sources == 0 {
                *cell = next.cells[index];
            }
        }
    }
    unlike.dedup();
    unlike
}

/// If a pass counted a column, the regions that it lacked have no count in it.
fn mark_absences(cells: &mut [Tally], column: usize, columns: usize) {
    let mut in_column = cells.iter().skip(column).step_by(columns);
    if in_column.all(|cell| cell.sources == 0) {
        return;
    }
    for cell in cells.iter_mut().skip(column).step_by(columns) {
        if cell.sources == 0 {
            *cell = not_counted(Nanos::ZERO);
        }
    }
}
