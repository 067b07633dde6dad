//! Orders to turn counting on or off that name one event.
//!
//! Events share groups, clocks and metrics, so one cannot be paused without the others.

use super::Run;
use crate::measure::counters::{ShortName, Trouble};
use crate::results::reading::Tally;
use crate::results::{Frame, LayoutColumn};
use crate::time::Nanos;

impl Run {
    /// Obeys the order if the event is the only one. Otherwise the event is given up, since its
    /// count would be of another time than was asked for. Says whether there is such an event.
    pub fn set_event_enabled(&mut self, name: &[u8], on: bool) -> bool {
        let is_named = |column: &LayoutColumn| {
            column.name.as_bytes() == name || column.spec.as_bytes() == name
        };
        let columns = &self.layout.columns;
        if !columns.iter().any(is_named) {
            return false;
        }
        if columns.iter().all(is_named) {
            self.set_enabled(on);
            return true;
        }
        for (column, is_given_up) in columns.iter().zip(&mut self.given_up) {
            *is_given_up |= is_named(column);
        }
        let event = ShortName::new(name);
        self.counters.note(Trouble::OrderForOneEvent { event });
        true
    }
}

/// Makes every cell of the columns that were given up read as not counted.
pub(super) fn blank_given_up(given_up: &[bool], frame: &mut Frame) {
    for (cell, &is_given_up) in frame.cells.iter_mut().zip(given_up.iter().cycle()) {
        if is_given_up && cell.sources > 0 {
            *cell = Tally {
                lost: frame.clock.counting.max(Nanos(1)),
                sources: cell.sources,
                ..Tally::default()
            };
        }
    }
}
