//! The rows of all the tasks that there have been, and what each has counted.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::results::reading::Tally;
use crate::results::{Frame, Row, RowId, RowTask, Rows};

/// A ledger keeps a row for each task. The work for an interval depends only on the rows that had a
/// live task in it.
pub(super) struct Ledger {
    columns: usize,
    rows: Rows,
    /// What has been counted in the current interval, for the rows that have been read in it.
    recent: BTreeMap<RowId, Vec<Tally>>,
    /// The sum of the intervals that have ended, for each row that was in one.
    totals: Vec<Tally>,
}

impl Ledger {
    pub fn new(columns: usize) -> Self {
        Self {
            columns,
            rows: Rows::new(),
            recent: BTreeMap::new(),
            totals: Vec::new(),
        }
    }

    pub fn add_row(&mut self, task: RowTask) -> RowId {
        self.rows.push(Row::of_task(task))
    }

    /// Notes that a process's row holds one more thread.
    pub fn add_thread(&mut self, row: RowId) {
        self.rows[row].size += 1;
    }

    pub fn name(&self, row: RowId) -> &str {
        self.rows[row].task.as_ref().map_or("", |task| &task.name)
    }

    pub fn rename(&mut self, row: RowId, name: &str) {
        let row = &mut self.rows[row];
        if let Some(task) = row.task.take_if(|task| task.name != name) {
            let name = name.to_owned();
            *row = Row {
                size: row.size,
                ..Row::of_task(RowTask { name, ..task })
            };
        }
    }

    /// A row's tallies for the current interval, to be added to.
    pub fn recent(&mut self, row: RowId) -> &mut [Tally] {
        let empty = || vec![Tally::default(); self.columns];
        self.recent.entry(row).or_insert_with(empty)
    }

    /// Gives `frame` the rows and tallies of the current interval.
    pub fn copy_interval_to(&self, frame: &mut Frame) {
        let ids: Vec<RowId> = self.recent.keys().copied().collect();
        let mut rows = Rows::with_capacity(ids.len());
        frame.cells.clear();
        for (&id, tallies) in &self.recent {
            let mut row = self.rows[id].clone();
            if let Some(task) = &mut row.task {
                let position = task.parent.and_then(|id| ids.binary_search(&id).ok());
                task.parent = position.map(RowId::new);
            }
            rows.push(row);
            frame.cells.extend(tallies);
        }
        frame.rows = Some(Arc::new(rows));
    }

    /// Adds the current interval to the totals, and begins the next. Every row that has a live task
    /// must have been read.
    pub fn end_interval(&mut self) {
        let cells = self.rows.len() * self.columns;
        self.totals.resize(cells, Tally::default());
        for (row, tallies) in std::mem::take(&mut self.recent) {
            let totals = &mut self.totals[row.index() * self.columns..];
            for (total, tally) in totals.iter_mut().zip(&tallies) {
                total.extend(tally);
            }
        }
    }

    /// Gives `frame` the totals, and leaves the ledger without them. A task that was born after the
    /// last interval has no part in them.
    pub fn move_totals_to(&mut self, frame: &mut Frame) {
        let mut rows = std::mem::take(&mut self.rows);
        if let Some(counted) = self.totals.len().checked_div(self.columns) {
            rows.truncate(counted);
        }
        frame.cells = std::mem::take(&mut self.totals);
        frame.rows = Some(Arc::new(rows));
    }
}
