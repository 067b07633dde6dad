//! The lines of a sheet, in the order in which perf prints them.

use index_vec::{IndexVec, index_vec};

use super::{Cell, Figure, Sheet};
use crate::results::{Layout, LayoutColumnId, LayoutMetricId, RowId};

/// A line of output shows an event, a metric or both, for one row.
///
/// The first metric beside an event shares its line, and any other has a line to itself.
#[derive(Clone, Copy)]
pub struct Line<'a> {
    pub row: RowId,
    /// How many counters were summed for the event that it shows or follows.
    pub sources: u32,
    pub event: Option<(LayoutColumnId, &'a Cell)>,
    pub metric: Option<(LayoutMetricId, Figure)>,
}

impl Line<'_> {
    /// Its metric and that metric's value, if it has both.
    pub fn known_metric(&self) -> Option<(LayoutMetricId, f64)> {
        let (metric, figure) = self.metric?;
        Some((metric, figure.value()?))
    }
}

/// A position is a line that is printed if a frame gives it something to show.
#[derive(Debug, Clone)]
pub(super) struct Position {
    row: RowId,
    /// The event that the line shows or follows. Metrics that stand alone have none.
    column: Option<LayoutColumnId>,
    /// Whether the event itself goes on this line.
    shows_event: bool,
    metric: Option<LayoutMetricId>,
}

/// perf goes event by event over CPUs and threads, but domain by domain over cores and the like.
pub(super) fn printing_order(layout: &Layout) -> Vec<Position> {
    let mut beside: IndexVec<LayoutColumnId, _> = index_vec![Vec::new(); layout.columns.len()];
    let mut alone = Vec::new();
    for (id, metric) in layout.metrics.iter_enumerated() {
        match metric.beside {
            Some(column) => beside[column].push(id),
            None => alone.push(id),
        }
    }

    let mut order = Vec::new();
    for (column, metrics) in beside.iter_enumerated() {
        if !layout.columns[column].shown {
            continue;
        }
        for row in layout.rows.indices() {
            for line in 0..metrics.len().max(1) {
                order.push(Position {
                    row,
                    column: Some(column),
                    shows_event: line == 0,
                    metric: metrics.get(line).copied(),
                });
            }
        }
    }
    for row in layout.rows.indices() {
        for &metric in &alone {
            order.push(Position {
                row,
                column: None,
                shows_event: false,
                metric: Some(metric),
            });
        }
    }
    if layout.aggregation.is_domain() {
        order.sort_by_key(|position| position.row);
    }
    order
}

impl Sheet {
    pub fn lines(&self) -> impl Iterator<Item = Line<'_>> {
        self.order.iter().filter_map(|position| self.line(position))
    }

    fn line(&self, position: &Position) -> Option<Line<'_>> {
        let row = position.row;
        let mut line = Line {
            row,
            sources: self.layout.rows[row].size,
            event: None,
            metric: None,
        };
        let mut event_is_hidden = false;
        if let Some(column) = position.column {
            let cell = self.cell(row, column)?;
            line.sources = cell.sources;
            event_is_hidden = self.layout.view.hide_zeros && cell.value.whole_count() == Some(0);
            if position.shows_event && !event_is_hidden {
                line.event = Some((column, cell));
            }
        }
        if let Some(metric) = position.metric {
            let figure = self.figure(row, metric);
            // A metric outlives its hidden event only if it has something to say.
            let is_shown = match figure.value() {
                Some(value) => !event_is_hidden || value != 0.0,
                None => !event_is_hidden && self.layout.metrics[metric].requested,
            };
            if is_shown {
                line.metric = Some((metric, figure));
            }
        }
        if line.event.is_none() && line.metric.is_none() {
            return None;
        }
        Some(line)
    }
}
