//! Makes a sheet from sums of another's rows.

use std::sync::Arc;

use index_vec::IndexVec;

use super::Sheet;
use crate::results::reading::Tally;
use crate::results::{Frame, RowId, Rows};

impl Sheet {
    /// A row's tallies, summed over the runs. Only a sheet of threads or processes keeps them.
    pub(in crate::results) fn tallies(&self, row: RowId) -> &[Tally] {
        let columns = self.layout.columns.len();
        &self.tallies[row.index() * columns..][..columns]
    }

    /// A sheet of the same runs, with these rows and their tallies. A row that has an original in
    /// this sheet keeps its noise. That of a sum is unknown, since its parts may vary together.
    pub(in crate::results) fn regrouped(
        &self,
        rows: Rows,
        tallies: Vec<Tally>,
        originals: &IndexVec<RowId, Option<RowId>>,
    ) -> Self {
        let sum = Frame {
            clock: self.summed_clock,
            cover: self.cover.clone(),
            ..Frame::with_rows(Arc::new(rows), tallies)
        };
        let mut sheet = Self::new(Arc::new(self.layout.with_rows(Rows::new())));
        sheet.fill_mean(&sum, self.when, self.runs);
        sheet.elapsed_error = self.elapsed_error;
        sheet.elapsed_noise = self.elapsed_noise;
        sheet.listed.clone_from(&self.listed);

        for (row, &original) in originals.iter_enumerated() {
            let Some(original) = original else {
                continue;
            };
            for column in self.layout.columns.indices() {
                let index = sheet.layout.cell_index(row, column);
                if let Some(cell) = &mut sheet.entries[index].cell {
                    cell.noise = self.cell(original, column).and_then(|cell| cell.noise);
                }
            }
        }
        sheet
    }
}
