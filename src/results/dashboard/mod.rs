//! What a live view knows of each event and metric: its value now, its mean, its peak and its past.

mod gauge;
mod history;
mod indicate;

use std::collections::HashMap;
use std::sync::Arc;

pub use gauge::{Doubts, Gauge, Indication, Magnitude};

use super::reading::Tally;
use super::{
    Clock, Frame, Layout, LayoutColumnId, LayoutMetric, LayoutMetricId, Row, RowId, Sheet, When,
};
use crate::sys::Pid;
use crate::time::Nanos;
use indicate::indicate;

/// A task stays on the dashboard for this many intervals after its end.
const INTERVALS_AFTER_END: u32 = 10;

/// A quantity is something that can be followed over time in each row.
#[derive(Debug, Clone)]
pub enum Quantity {
    /// An event's count for each second of wall time, in its unit. A level is taken as it is.
    Event(LayoutColumnId),
    Metric(LayoutMetricId),
    /// A metric that is not one of the layout's, but reads its columns.
    Ratio(Box<LayoutMetric>),
}

/// A dashboard has a panel for each row of a run. Its size depends on how many rows there are now,
/// and not on how long the run has lasted or how many tasks have come and gone.
#[derive(Clone, Default)]
pub struct Dashboard {
    /// The time from the start of the run to the end of the latest interval.
    pub elapsed: Nanos,
    /// These are in the order in which their rows first appeared.
    pub panels: Vec<Panel>,
}

/// A panel holds the gauges of one row.
#[derive(Clone)]
pub struct Panel {
    pub row: Row,
    /// There is one for each of the recorder's quantities.
    pub gauges: Vec<Gauge>,
    /// The sum of the intervals that had this row, in which levels are added up like counts.
    sum: Frame,
    intervals: u64,
    /// How many of the latest intervals lacked this row.
    intervals_missed: u32,
}

impl Panel {
    pub fn has_ended(&self) -> bool {
        self.intervals_missed > 0
    }

    fn add_to_sum(&mut self, clock: &Clock, tallies: &[Tally]) {
        if self.intervals == 0 {
            self.sum.clock = *clock;
        } else {
            let sum = &mut self.sum.clock;
            sum.counting += clock.counting;
            sum.user = sum.user.zip(clock.user).map(|(sum, more)| sum + more);
            sum.system = sum.system.zip(clock.system).map(|(sum, more)| sum + more);
        }
        for (sum, tally) in self.sum.cells.iter_mut().zip(tallies) {
            sum.extend(tally);
        }
        self.intervals += 1;
    }
}

/// A row's identity is what stays the same from one interval to the next. A task's name does not.
#[derive(PartialEq, Eq, Hash)]
enum RowIdentity<'a> {
    Task(Pid),
    Label(&'a str),
}

impl<'a> RowIdentity<'a> {
    fn of(row: &'a Row) -> Self {
        match &row.task {
            Some(task) => Self::Task(task.id),
            None => Self::Label(&row.label),
        }
    }
}

/// A recorder keeps a dashboard up to date with a run's intervals.
pub struct Recorder {
    pub dashboard: Dashboard,
    quantities: Vec<Quantity>,
    /// An interval that is shorter than this counts only towards the means. One can be very short
    /// after the process has been stopped, and a burst in it would make a false peak.
    shortest: Nanos,
    /// This is filled from each interval.
    latest: Sheet,
    /// This has one row, and is filled from each panel's sum in turn.
    mean: Sheet,
}

impl Recorder {
    /// `period` is how long an interval is meant to be.
    pub fn new(layout: &Arc<Layout>, quantities: Vec<Quantity>, period: Nanos) -> Self {
        let mut recorder = Self {
            dashboard: Dashboard::default(),
            quantities,
            shortest: period / 10,
            latest: Sheet::new(layout.clone()),
            mean: Sheet::new(Arc::new(layout.collapsed())),
        };
        recorder.find_panels();
        recorder
    }

    /// Takes in the next interval, which may have rows of its own.
    pub fn add(&mut self, interval: &Frame) {
        self.latest.fill(interval, When::Interval);
        self.dashboard.elapsed = interval.clock.elapsed;
        let places = self.find_panels();
        for panel in &mut self.dashboard.panels {
            panel.intervals_missed += 1;
        }
        for (row, place) in places.into_iter().enumerate() {
            self.update(place, interval, RowId::new(row));
        }

        let panels = &mut self.dashboard.panels;
        panels.retain(|panel| panel.intervals_missed <= INTERVALS_AFTER_END);
        for panel in panels.iter_mut().filter(|panel| panel.has_ended()) {
            for gauge in &mut panel.gauges {
                gauge.add(Indication::Absent);
            }
        }
    }

    /// The place of the panel for each of the latest rows. A row that is new gets a new panel, even
    /// if it has the id of a task that has ended.
    fn find_panels(&mut self) -> Vec<usize> {
        let panels = &mut self.dashboard.panels;
        let mut living = HashMap::new();
        for (place, panel) in panels.iter().enumerate() {
            if !panel.has_ended() {
                living.insert(RowIdentity::of(&panel.row), place);
            }
        }
        let mut places = Vec::new();
        let mut newcomers = Vec::new();
        for row in &self.latest.layout.rows {
            if let Some(place) = living.remove(&RowIdentity::of(row)) {
                places.push(place);
                continue;
            }
            places.push(panels.len() + newcomers.len());
            newcomers.push(Panel {
                row: row.clone(),
                gauges: vec![Gauge::default(); self.quantities.len()],
                sum: Frame::new(&self.mean.layout),
                intervals: 0,
                intervals_missed: 0,
            });
        }
        panels.append(&mut newcomers);
        places
    }

    /// Adds one row of an interval to the panel in this place.
    fn update(&mut self, place: usize, interval: &Frame, row: RowId) {
        let layout = &self.latest.layout;
        let panel = &mut self.dashboard.panels[place];
        panel.intervals_missed = 0;
        if panel.row != layout.rows[row] {
            panel.row = layout.rows[row].clone();
        }
        let first_cell = layout.cell_index(row, LayoutColumnId::new(0));
        panel.add_to_sum(&interval.clock, &interval.cells[first_cell..]);
        // A ratio of mean counts is the ratio of their sums. A metric that is no ratio, and grows
        // with time, comes out as that of a mean interval, and so can be set beside its value now.
        self.mean
            .fill_mean(&panel.sum, When::Total, panel.intervals);

        for (gauge, quantity) in panel.gauges.iter_mut().zip(&self.quantities) {
            let now = indicate(quantity, &self.latest, interval, row);
            if interval.clock.counting >= self.shortest {
                gauge.add(now);
            }
            if now != Indication::Absent {
                gauge.set_mean(indicate(quantity, &self.mean, &panel.sum, RowId::FIRST));
            }
        }
    }
}
