//! One column at one site on one PMU: the unit that is scaled, before anything is added up.

use super::clocks::{ClockId, Clocks};
use super::{OpenGroupId, OpenGroups};
use crate::results::reading::{Reading, Series, Tally};
use crate::time::Nanos;

/// Where a track's totals come from.
pub(super) enum Source {
    /// A member of an open group or, where every group has a copy of the event, one of each.
    Counters(Vec<(OpenGroupId, usize)>),
    /// The same for an event whose value is a level, such as cache occupancy.
    Level(OpenGroupId, usize),
    /// A kind of core that lacks the event. The task's time on these clocks' CPUs is lost.
    LackingForTask(Vec<ClockId>),
    /// A CPU that lacks the event, all of whose time is lost.
    LackingOnCpu,
}

pub(super) struct Track {
    /// The cell of a frame that it adds to.
    pub cell: usize,
    source: Source,
    last: Reading,
    /// Kept only for a count that is, or may come to be, multiplexed.
    pub series: Option<Box<Series>>,
}

/// All that tracks take their totals from.
pub(super) struct Totals<'a> {
    pub groups: &'a OpenGroups,
    pub clocks: &'a Clocks,
    pub time_on: Nanos,
}

impl Track {
    pub fn new(cell: usize, source: Source, series: Option<Series>) -> Self {
        Self {
            cell,
            source,
            last: Reading::ZERO,
            series: series.map(Box::new),
        }
    }

    pub fn reads(&self, group: OpenGroupId) -> bool {
        matches!(&self.source, Source::Counters(copies) if copies.iter().any(|&(own, _)| own == group))
    }

    fn total(&self, totals: &Totals) -> Reading {
        match &self.source {
            Source::Counters(copies) => {
                let readings = copies
                    .iter()
                    .map(|&(group, member)| totals.groups[group].reading(member));
                readings.reduce(Reading::with_copy).unwrap_or(Reading::ZERO)
            }
            Source::Level(group, member) => totals.groups[*group].reading(*member),
            Source::LackingForTask(clocks) => Reading {
                lost: totals.clocks.total(clocks),
                ..Reading::ZERO
            },
            Source::LackingOnCpu => Reading {
                lost: totals.time_on,
                ..Reading::ZERO
            },
        }
    }

    /// What was counted since the last call.
    fn advance(&mut self, totals: &Totals) -> Reading {
        let total = self.total(totals);
        let window = total.since(self.last);
        self.last = total;
        match self.source {
            Source::Level(..) => Reading {
                count: total.count,
                enabled: window.running,
                ..window
            },
            _ => window,
        }
    }

    /// Takes note of how a multiplexed count's rate varies.
    pub fn sample(&mut self, totals: &Totals) {
        if self.series.is_some() {
            let window = self.advance(totals);
            if let Some(series) = &mut self.series {
                series.add(window);
            }
        }
    }

    /// What was counted since the last call, scaled.
    pub fn take(&mut self, totals: &Totals) -> Tally {
        let window = self.advance(totals);
        match &mut self.series {
            Some(series) => {
                series.add(window);
                series.take()
            }
            None => Tally::from(window),
        }
    }
}
