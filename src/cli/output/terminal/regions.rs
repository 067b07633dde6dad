//! The lines of a table of regions.

use super::grid::GridLine;
use crate::results::Sheet;
use crate::results::regions::outline;

/// The spaces by which a region is indented under the one that it is nested in.
const STEP: usize = 2;
/// Regions that are nested more deeply than this line up, and so leave room for their counts.
const DEEPEST: usize = 12;

pub(super) fn lines(sheet: &Sheet) -> Vec<GridLine<'_>> {
    let mut lines = Vec::new();
    for (row, depth) in outline(&sheet.layout.rows) {
        let mut line = GridLine::of(sheet, row);
        line.indent = STEP * depth.min(DEEPEST);
        lines.push(line);
    }
    lines
}
