//! How each event's rate moved over an interval run.

use super::reading::{Tally, Value};
use super::{Frame, Layout, LayoutColumnId, RowId, Source};

/// A timeline holds a run's intervals in order, each with its rows summed.
pub struct Timeline<'a> {
    layout: &'a Layout,
    intervals: Vec<Frame>,
}

impl<'a> Timeline<'a> {
    pub fn new(layout: &'a Layout, intervals: &[&Frame]) -> Self {
        let intervals = intervals.iter().map(|frame| frame.collapsed(layout));
        Self {
            layout,
            intervals: intervals.collect(),
        }
    }

    pub fn has_estimates(&self, column: LayoutColumnId) -> bool {
        let mut frames = self.intervals.iter();
        frames.any(|frame| matches!(self.tally(frame, column).value(), Value::Estimated { .. }))
    }

    /// An event's rate in each stretch of the run, as a fraction of its peak, or `None` where it is
    /// unknown. Neighbouring intervals share a stretch until there are at most `most_stretches`.
    pub fn trend(&self, column: LayoutColumnId, most_stretches: usize) -> Vec<Option<f64>> {
        let intervals = self.intervals.len();
        let stretches = most_stretches.min(intervals);
        let mut rates = Vec::new();
        for stretch in 0..stretches {
            let start = stretch * intervals / stretches;
            let end = (stretch + 1) * intervals / stretches;
            rates.push(self.rate(&self.intervals[start..end], column));
        }
        let known = rates.iter().flatten().copied();
        let peak = known.fold(f64::MIN_POSITIVE, f64::max);
        for rate in rates.iter_mut().flatten() {
            *rate /= peak;
        }
        rates
    }

    /// Counts are divided by time, since the last interval is usually short. A level is averaged.
    fn rate(&self, frames: &[Frame], column: LayoutColumnId) -> Option<f64> {
        let mut sum = 0.0;
        let mut length = 0.0;
        for frame in frames {
            let tally = self.tally(frame, column);
            if tally.sources == 0 {
                return None;
            }
            sum += tally.value().whole_count()? as f64;
            length += match self.layout.columns[column].source {
                Source::Level => 1.0,
                _ => frame.clock.counting.as_f64(),
            };
        }
        if length == 0.0 {
            return None;
        }
        Some(sum / length)
    }

    fn tally<'f>(&self, frame: &'f Frame, column: LayoutColumnId) -> &'f Tally {
        &frame.cells[self.layout.cell_index(RowId::FIRST, column)]
    }
}
