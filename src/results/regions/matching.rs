//! Matches the regions of runs that are to be compared or added up.

use std::collections::HashMap;
use std::sync::Arc;

use crate::results::reading::Tally;
use crate::results::{Frame, Layout, Row, RowId, RowRegion, Rows};
use crate::time::Nanos;

/// This is a list of regions by name, which grows as frames bring new ones.
#[derive(Default)]
pub struct RegionList {
    rows: Rows,
    by_name: HashMap<String, RowId>,
}

impl RegionList {
    pub fn rows(&self) -> &Rows {
        &self.rows
    }

    /// Adds those of a frame's regions that are new.
    pub fn enrol(&mut self, frame: &Frame) {
        for row in frame.rows.iter().flat_map(|rows| rows.iter()) {
            let name = row.region_name();
            let parent = row.region.as_ref().and_then(|region| region.parent.clone());
            let Some(&known) = self.by_name.get(name) else {
                let region = RowRegion {
                    name: name.to_owned(),
                    parent,
                    task: None,
                };
                let id = self.rows.push(Row {
                    region: Some(region),
                    ..Row::new(name.to_owned(), row.size)
                });
                self.by_name.insert(name.to_owned(), id);
                continue;
            };
            if let Some(region) = &mut self.rows[known].region
                && region.parent != parent
            {
                region.parent = None;
            }
        }
    }

    /// An enrolled frame with a row for each region of the list, in which its threads are summed.
    /// A region that it lacks was never called, and so counted 0.
    pub fn align(&self, frame: &Frame, layout: &Layout) -> Frame {
        let columns = layout.columns.len();
        let mut sums: Vec<Option<Vec<Tally>>> = vec![None; self.rows.len()];
        let rows = frame.rows.iter().flat_map(|rows| rows.iter());
        for (row, tallies) in rows.zip(frame.cells.chunks(columns.max(1))) {
            let sum = &mut sums[self.by_name[row.region_name()].index()];
            let sum = sum.get_or_insert_with(|| vec![Tally::default(); columns]);
            for (sum, tally) in sum.iter_mut().zip(tallies) {
                sum.merge(tally);
            }
        }
        let zeros = || vec![Tally::exactly(0, Nanos::ZERO); columns];
        let cells = sums.into_iter().flat_map(|sum| sum.unwrap_or_else(zeros));
        let mut aligned = Frame::with_rows(Arc::new(self.rows.clone()), cells.collect());
        aligned.clock = frame.clock;
        aligned.cover.clone_from(&frame.cover);
        aligned
    }
}
