//! One column at one site on one PMU: the unit that is scaled, before anything is added up.

use super::clocks::{ClockId, Clocks};
use super::copies::{self, Anchors, Copies, Member};
use super::{OpenGroupId, OpenGroups};
use crate::results::reading::{RateSeries, Reading, Tally};
use crate::time::Nanos;

/// Where a track's totals come from.
pub(super) enum Source {
    /// A member of an open group, or one of each where the hardware lets only one count at a time.
    Counters(Vec<Member>),
    /// The same for an event whose value is a level, such as cache occupancy.
    Level(OpenGroupId, usize),
    /// A kind of core that lacks the event. The task's time on these clocks' CPUs is lost.
    LackingForTask(Vec<ClockId>),
    /// A CPU that lacks the event, all of whose time is lost.
    LackingOnCpu,
}

/// An aid is what may give a better count than scaling the source by time, if its times add up.
pub(super) enum Aid {
    None,
    /// The event is estimated from the anchors.
    Anchors(Anchors),
    /// Every group has a copy of the event. The source is the first of them.
    Copies(Copies),
}

/// An estimator is kept for a count that is, or may come to be, multiplexed.
pub(super) struct Estimator {
    pub series: RateSeries,
    pub aid: Aid,
}

impl Estimator {
    fn add(&mut self, window: Reading, groups: &OpenGroups) {
        let work = match &mut self.aid {
            Aid::Anchors(anchors) => Some(anchors.advance(groups)),
            Aid::None | Aid::Copies(_) => None,
        };
        self.series.add(window, work);
    }

    fn take(&mut self, groups: &OpenGroups) -> Tally {
        match &mut self.aid {
            Aid::None => self.series.take(None),
            Aid::Anchors(anchors) => self.series.take(anchors.take_whole(groups)),
            Aid::Copies(copies) => {
                let of_first = self.series.take(None);
                copies.take(groups).map_or(of_first, Tally::from)
            }
        }
    }
}

/// A track follows one event at one site, and adds to one cell.
pub(super) struct Track {
    /// The cell of a frame that it adds to.
    pub cell: usize,
    source: Source,
    last: Reading,
    pub estimator: Option<Box<Estimator>>,
}

/// All that tracks take their totals from.
pub(super) struct Totals<'a> {
    pub groups: &'a OpenGroups,
    pub clocks: &'a Clocks,
    pub time_on: Nanos,
}

impl Track {
    pub fn new(cell: usize, source: Source, estimator: Option<Estimator>) -> Self {
        Self {
            cell,
            source,
            last: Reading::ZERO,
            estimator: estimator.map(Box::new),
        }
    }

    pub fn reads(&self, group: OpenGroupId) -> bool {
        matches!(&self.source, Source::Counters(copies) if copies.iter().any(|&(own, _)| own == group))
    }

    fn total(&self, totals: &Totals) -> Reading {
        match &self.source {
            Source::Counters(members) => copies::sum(members, totals.groups),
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
        if self.estimator.is_some() {
            let window = self.advance(totals);
            if let Some(estimator) = &mut self.estimator {
                estimator.add(window, totals.groups);
            }
        }
    }

    /// What was counted since the last call, scaled.
    pub fn take(&mut self, totals: &Totals) -> Tally {
        let window = self.advance(totals);
        match &mut self.estimator {
            Some(estimator) => {
                estimator.add(window, totals.groups);
                estimator.take(totals.groups)
            }
            None => Tally::from(window),
        }
    }
}
