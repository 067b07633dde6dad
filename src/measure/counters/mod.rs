//! Opening a plan's groups and reading them. All contact with the kernel goes through [`Kernel`].
//!
//! The share of the time for which an event was counted is always measured here, never taken from
//! the plan: another program can change it at any moment.

mod admission;
mod attach;
mod clocks;
mod copies;
mod each_task;
mod error;
mod group;
mod open;
mod pace;
mod pause;
mod reader;
mod sites;
mod starvation;
mod track;
mod trials;
mod wiring;

use std::sync::Arc;

use index_vec::{IndexVec, define_index_type};

pub use admission::{Admission, admit};
pub use attach::Attachment;
pub use each_task::TaskCounters;
pub use error::{OpenError, ShortName, Trouble};
pub use sites::{Scope, Sites};
pub use trials::Prober;

use crate::results::reading::Tally;
use crate::sys::Kernel;
use crate::time::Nanos;
use clocks::Clocks;
use error::Troubles;
use group::OpenGroup;
use pace::{Pace, Purpose};
use starvation::Queue;
use track::{Totals, Track};

define_index_type! {
    /// One of the plan's groups at one site.
    struct OpenGroupId = usize;
}

type OpenGroups = IndexVec<OpenGroupId, OpenGroup>;

/// The most members that pmuctl adds to a group of the plan's.
const MOST_WITNESSES: usize = 2;

/// The time for which counting has been on.
#[derive(Default)]
struct Stopwatch {
    banked: Nanos,
    /// When it was last started, if it is running.
    since: Option<Nanos>,
}

impl Stopwatch {
    fn read(&self, now: Nanos) -> Nanos {
        self.banked + self.since.map_or(Nanos::ZERO, |since| now - since)
    }
}

/// One pass's open counters. Only [`Counters::attach`] allocates.
pub struct Counters {
    kernel: Arc<dyn Kernel>,
    groups: OpenGroups,
    clocks: Clocks,
    tracks: Vec<Track>,
    /// The sets of groups that are watched for starvation.
    queues: Vec<Queue>,
    /// `None` if there is no reason to read between frames.
    pace: Option<Pace>,
    /// Room for the longest record of any group.
    record: Vec<u64>,
    stopwatch: Stopwatch,
    /// Whether it has had a pause, through which the groups that follow tasks stay on.
    has_been_paused: bool,
    troubles: Troubles,
}

impl Counters {
    /// Counters that are off, and not yet attached to anything.
    pub fn new(kernel: Arc<dyn Kernel>) -> Self {
        Self {
            kernel,
            groups: IndexVec::new(),
            clocks: Clocks::default(),
            tracks: Vec::new(),
            queues: Vec::new(),
            pace: None,
            record: Vec::new(),
            stopwatch: Stopwatch::default(),
            has_been_paused: false,
            troubles: Troubles::new(),
        }
    }

    pub fn is_on(&self) -> bool {
        self.stopwatch.since.is_some()
    }

    /// The time for which counting has been on.
    pub fn time_on(&self) -> Nanos {
        self.stopwatch.read(self.kernel.now())
    }

    /// How long the counters saw tasks on a CPU, as of the last read; `None` if none follows a task.
    pub fn task_time(&self) -> Option<Nanos> {
        self.groups.iter().filter_map(OpenGroup::task_time).max()
    }

    pub fn troubles(&self) -> &[Trouble] {
        self.troubles.as_slice()
    }

    /// Adds a trouble that was noticed elsewhere than in a read.
    pub fn note(&mut self, trouble: Trouble) {
        self.troubles.note(Err(trouble));
    }

    /// Starts every group that its command's exec will not start, or stops them all. Stopping
    /// also freezes the copies in descendants, which may outlive the command.
    pub fn set_enabled(&mut self, on: bool) {
        if on == self.is_on() {
            return;
        }
        // The stopwatch, like the clocks, runs strictly within the time that the groups do.
        self.stopwatch = Stopwatch {
            banked: self.time_on(),
            since: None,
        };
        self.order(on, |_| true);
        if on {
            self.stopwatch.since = Some(self.kernel.now());
            self.restart_pace();
        }
    }

    fn order(&mut self, on: bool, wanted: impl Fn(&OpenGroup) -> bool) {
        if !on {
            self.clocks.set_enabled(0, false, &mut self.troubles);
        }
        for group in self.groups.iter_mut().filter(|group| wanted(group)) {
            self.troubles.note(group.set_enabled(on));
        }
        if on {
            self.clocks.set_enabled(0, true, &mut self.troubles);
        }
    }

    /// Has `group` read between frames, as often as the most pressing purpose so far needs.
    fn poll_for(&mut self, group: OpenGroupId, purpose: Purpose) {
        self.groups[group].is_polled = true;
        let pace = self.pace.get_or_insert_with(|| Pace::new(purpose));
        pace.purpose = pace.purpose.min(purpose);
    }

    fn restart_pace(&mut self) {
        if let Some(pace) = &mut self.pace {
            pace.restart(&*self.kernel, self.stopwatch.read(self.kernel.now()));
        }
    }

    pub fn forget_cpu_time(&mut self) {
        if let Some(pace) = &mut self.pace {
            pace.forget_cpu_time(&*self.kernel);
        }
    }

    /// When [`Counters::poll`] should next be called, if it should be.
    pub fn poll_due(&self) -> Option<Nanos> {
        self.pace.as_ref().filter(|_| self.is_on()).map(Pace::due)
    }

    /// Reads between frames, to learn how rates vary and to notice groups that starve.
    pub fn poll(&mut self) {
        self.read(|group| group.is_polled);
        let totals = Totals {
            groups: &self.groups,
            clocks: &self.clocks,
            time_on: self.time_on(),
        };
        for track in &mut self.tracks {
            track.sample(&totals);
        }
        let time_on = totals.time_on;
        self.split_starving_groups();
        if let Some(pace) = &mut self.pace {
            pace.polled(&*self.kernel, time_on);
        }
    }

    /// Reads everything, and adds what was counted since the last call to `cells`.
    pub fn collect(&mut self, cells: &mut [Tally]) {
        self.read(|_| true);
        let totals = Totals {
            groups: &self.groups,
            clocks: &self.clocks,
            time_on: self.time_on(),
        };
        for track in &mut self.tracks {
            cells[track.cell].merge(&track.take(&totals));
        }
        if self.is_on() {
            self.split_starving_groups();
            self.restart_pace();
        }
    }

    fn read(&mut self, wanted: impl Fn(&OpenGroup) -> bool) {
        let kernel = &*self.kernel;
        self.clocks
            .read(kernel, &mut self.record, &mut self.troubles);
        let mut time_on = self.stopwatch.read(kernel.now());
        for group in self.groups.iter_mut().filter(|group| wanted(group)) {
            self.troubles
                .note(group.read(kernel, &mut self.record, &self.clocks, time_on));
            time_on = self.stopwatch.read(kernel.now());
            group.read_at = time_on;
        }
    }

    /// The groups must have just been read.
    fn split_starving_groups(&mut self) {
        let mut has_split = false;
        for queue in &mut self.queues {
            if !queue.groups().any(|id| self.groups[id].can_split())
                || !queue.is_starving(&self.groups)
            {
                continue;
            }
            // At worst, one of the smaller groups runs at a time.
            let smallest: usize = queue
                .groups()
                .map(|id| self.groups[id].smallest_groups())
                .sum();
            for id in queue.groups() {
                if self.groups[id].can_split() {
                    self.troubles.note(self.groups[id].split());
                }
                for estimator in self
                    .tracks
                    .iter_mut()
                    .filter(|track| track.reads(id))
                    .flat_map(|track| &mut track.estimator)
                {
                    estimator
                        .series
                        .expect_gaps_of(queue.tick * (smallest as u64 - 1));
                }
            }
            if let Some(pace) = &mut self.pace {
                pace.purpose = pace.purpose.min(Purpose::Sample { tick: queue.tick });
            }
            has_split = true;
        }
        if has_split {
            self.troubles.note(Err(Trouble::Split));
            self.repeat_order();
        }
    }
}
