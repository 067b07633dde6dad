//! Matches the rows of one run with those of another, where each run has rows of its own.

use std::collections::HashMap;
use std::sync::Arc;

use index_vec::IndexVec;

use super::reading::Tally;
use super::{Frame, Row, RowId, Rows};
use crate::sys::Pid;

/// A kind is what rows must share to stand for the same thing in different runs.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
enum Kind {
    Labelled(String),
    /// A region in one of the tasks of some name.
    RegionInTask {
        region: String,
        task: String,
    },
    /// A task that was there before any of the runs.
    Running(Pid),
    /// A task that was born in the run, and so has another id each time.
    Born {
        parent: Option<RowId>,
        name: String,
    },
}

impl Kind {
    /// The row's parent must be one of the roster's rows.
    fn of(row: &Row) -> Self {
        if let Some(region) = &row.region
            && let Some(task) = &region.task
        {
            return Self::RegionInTask {
                region: region.name.clone(),
                task: task.name.clone(),
            };
        }
        match &row.task {
            None => Self::Labelled(row.label.clone()),
            Some(task) if task.was_running => Self::Running(task.id),
            Some(task) => Self::Born {
                parent: task.parent,
                name: task.name.clone(),
            },
        }
    }
}

/// A roster has a row for everything that has had one in any run of a series. A run's `n`th row of
/// some kind is matched with the roster's `n`th of that kind.
#[derive(Debug, Clone, Default)]
pub struct Roster {
    rows: Rows,
    by_kind: HashMap<Kind, Vec<RowId>>,
}

impl Roster {
    /// The same tallies in the roster's rows, to which any that are new are added. Rows that the
    /// frame lacks have empty tallies. A frame without rows of its own is copied as it is.
    pub fn align(&mut self, frame: &Frame, columns: usize) -> Frame {
        let mut aligned = frame.clone();
        let Some(rows) = &frame.rows else {
            return aligned;
        };
        let places = self.enrol(rows);
        aligned.rows = Some(Arc::new(self.rows.clone()));
        aligned.cells = vec![Tally::default(); self.rows.len() * columns];
        for (row, place) in places.iter_enumerated() {
            let tallies = &frame.cells[row.index() * columns..][..columns];
            aligned.cells[place.index() * columns..][..columns].copy_from_slice(tallies);
        }
        aligned
    }

    #[cfg(feature = "cli")]
    pub fn rows(&self) -> &Rows {
        &self.rows
    }

    /// Finds or makes the roster's row for each of `rows`.
    pub fn enrol(&mut self, rows: &Rows) -> IndexVec<RowId, RowId> {
        let mut places: IndexVec<RowId, RowId> = IndexVec::with_capacity(rows.len());
        // How many rows of each kind have been met, by the roster's first row of that kind.
        let mut met: HashMap<RowId, usize> = HashMap::new();
        for row in rows {
            let mut row = row.clone();
            if let Some(task) = &mut row.task {
                task.parent = task.parent.map(|parent| places[parent]);
            }
            let known = self.by_kind.entry(Kind::of(&row)).or_default();
            let first = known.first().copied().unwrap_or(self.rows.next_idx());
            let position = met.entry(first).or_default();
            if *position == known.len() {
                known.push(self.rows.push(row));
            }
            places.push(known[*position]);
            *position += 1;
        }
        places
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::results::RowTask;
    use crate::time::Nanos;

    /// Each task is its name, its id, its parent's position and its count.
    fn frame(tasks: &[(&str, Pid, Option<usize>, u64)]) -> Frame {
        let mut rows = Rows::new();
        let mut cells = Vec::new();
        for &(name, id, parent, count) in tasks {
            let task = RowTask {
                id,
                name: name.to_owned(),
                parent: parent.map(RowId::new),
                was_running: false,
            };
            rows.push(Row {
                task: Some(task),
                ..Row::new(format!("{name}-{id}"), 1)
            });
            cells.push(Tally::exactly(count, Nanos(1)));
        }
        Frame::with_rows(Arc::new(rows), cells)
    }

    #[test]
    fn tasks_are_matched_by_parent_name_and_order_of_birth() {
        let mut roster = Roster::default();
        let first = [
            ("make", 10, None, 1),
            ("cc", 11, Some(0), 2),
            ("cc", 12, Some(0), 3),
            ("as", 13, Some(1), 4),
            ("as", 14, Some(2), 5),
            ("rm", 15, Some(0), 6),
        ];
        roster.align(&frame(&first), 1);
        let second = [
            ("make", 20, None, 10),
            ("ld", 21, Some(0), 70),
            ("cc", 22, Some(0), 20),
            ("cc", 23, Some(0), 30),
            ("as", 24, Some(3), 50),
            ("as", 25, Some(2), 40),
        ];
        let aligned = roster.align(&frame(&second), 1);

        let counts: Vec<u64> = aligned.cells.iter().map(|tally| tally.raw).collect();
        assert_eq!(counts, [10, 20, 30, 40, 50, 0, 70]);
        let rows = aligned.rows.unwrap();
        let labels: Vec<&str> = rows.iter().map(|row| row.label.as_str()).collect();
        assert_eq!(
            labels.join(" "),
            "make-10 cc-11 cc-12 as-13 as-14 rm-15 ld-21"
        );
    }
}
