//! One of the plan's groups at one site, with its times held against clocks that it cannot affect.

use super::Trouble;
use super::clocks::{ClockId, Clocks};
use super::reader::Reader;
use crate::results::reading::Reading;
use crate::sys::{Errno, Kernel, Site};
use crate::time::Nanos;

/// A set of kernel groups that between them count each member of a planned group once.
pub(super) struct Arrangement {
    pub readers: Vec<Reader>,
    /// For each member, its reader and its position there. A fallback may leave anchors out.
    pub members: Vec<Option<(usize, usize)>>,
}

impl Arrangement {
    fn reading(&self, member: usize) -> Reading {
        match self.members[member] {
            Some((reader, position)) => self.readers[reader].reading(position),
            None => Reading::ZERO,
        }
    }

    fn set_enabled(&mut self, on: bool) -> Result<(), Trouble> {
        let mut outcome = Ok(());
        for reader in &mut self.readers {
            outcome = outcome.and(reader.set_enabled(on));
        }
        outcome
    }

    fn refresh(&mut self, kernel: &dyn Kernel, record: &mut [u64]) -> Result<(), Trouble> {
        let mut outcome = Ok(());
        for reader in &mut self.readers {
            outcome = outcome.and(reader.refresh(kernel, record));
        }
        outcome
    }
}

/// The clocks that a task's group is held against.
pub(super) struct Yardstick {
    /// The task's own.
    pub anywhere: ClockId,
    /// Those of the CPUs on which the group can count, if that is not all of them.
    pub on_own_cpus: Option<Vec<ClockId>>,
}

/// How a group's enabled time is checked.
pub(super) enum Check {
    /// It is held against the task's clocks.
    TaskClocks(Yardstick),
    /// The same for a pinned group, which is on the counters until it loses them for good.
    PinnedTaskClocks(Yardstick),
    /// It must keep pace with the wall clock, as it does for as long as its CPU is online.
    WallClock,
    None,
}

/// Where a task has been running, by its clocks.
#[derive(Clone, Copy, Default)]
struct Whereabouts {
    /// On the CPUs where the group can count.
    present: Nanos,
    away: Nanos,
}

pub(super) struct OpenGroup {
    pub site: Site,
    planned: Arrangement,
    /// Smaller groups, opened but off. They cannot be opened only when they are needed, since by
    /// then the task may have descendants that a new event would not reach.
    fallback: Option<Arrangement>,
    is_split: bool,
    check: Check,
    /// Whether it is read between frames too.
    pub is_polled: bool,
    /// The counting time at the end of the last read.
    pub read_at: Nanos,
    /// As of the last read.
    whereabouts: Whereabouts,
    lost: Nanos,
}

impl OpenGroup {
    pub fn new(
        site: Site,
        planned: Arrangement,
        fallback: Option<Arrangement>,
        check: Check,
    ) -> Self {
        Self {
            site,
            planned,
            fallback,
            is_split: false,
            check,
            is_polled: false,
            read_at: Nanos::ZERO,
            whereabouts: Whereabouts::default(),
            lost: Nanos::ZERO,
        }
    }

    /// Whether all of its members have always been in one kernel group.
    pub fn is_whole(&self) -> bool {
        !self.is_split && self.planned.readers.len() == 1
    }

    pub fn can_split(&self) -> bool {
        self.fallback.is_some() && !self.is_split
    }

    /// The kernel groups that it is counted in once it is split.
    pub fn smallest_groups(&self) -> usize {
        self.fallback
            .as_ref()
            .unwrap_or(&self.planned)
            .readers
            .len()
    }

    fn active(&mut self) -> &mut Arrangement {
        match &mut self.fallback {
            Some(fallback) if self.is_split => fallback,
            _ => &mut self.planned,
        }
    }

    pub fn set_enabled(&mut self, on: bool) -> Result<(), Trouble> {
        let mut outcome = Ok(());
        if self.is_split {
            // A fork in progress may have missed the order that turned this off.
            outcome = self.planned.set_enabled(false);
        }
        outcome = outcome.and(self.active().set_enabled(on));
        if outcome.is_err() {
            // A group that did not start would read as a task that slept.
            self.lost += Nanos(1);
        }
        outcome
    }

    /// Leaves out what happens from now on. Only a group that follows no task is turned off for that.
    pub fn pause(&mut self, kernel: &dyn Kernel, record: &mut [u64]) -> Result<(), Trouble> {
        if self.site.task().is_none() {
            return self.set_enabled(false);
        }
        self.with_each_reader(|reader| reader.pause(kernel, record))
    }

    pub fn resume(&mut self, kernel: &dyn Kernel, record: &mut [u64]) -> Result<(), Trouble> {
        self.with_each_reader(|reader| reader.resume(kernel, record))
    }

    /// A reader for which `change` fails misses some of what it should have counted.
    fn with_each_reader(
        &mut self,
        mut change: impl FnMut(&mut Reader) -> Result<(), Trouble>,
    ) -> Result<(), Trouble> {
        let mut outcome = Ok(());
        for reader in &mut self.active().readers {
            outcome = outcome.and(change(reader));
        }
        if outcome.is_err() {
            self.lost += Nanos(1);
        }
        outcome
    }

    /// Counts in the smaller groups from now on. The group must be on.
    pub fn split(&mut self) -> Result<(), Trouble> {
        self.is_split = true;
        self.set_enabled(true)
    }

    /// A member's totals with the kernel's own times, but for a cgroup's.
    fn unchecked_reading(&self, member: usize) -> Reading {
        let planned = self.planned.reading(member);
        match &self.fallback {
            Some(fallback) if self.is_split => planned.plus(fallback.reading(member)),
            _ => planned,
        }
    }

    /// A member's totals as of the last read.
    pub fn reading(&self, member: usize) -> Reading {
        let mut reading = self.unchecked_reading(member);
        reading.lost += self.lost;
        let Whereabouts { present, away } = self.whereabouts;
        match self.check {
            Check::TaskClocks(_) => reading.enabled = present.max(reading.running),
            Check::PinnedTaskClocks(_) => {
                reading.enabled = reading.running;
                reading.lost += present - reading.running;
            }
            Check::WallClock | Check::None => {}
        }
        reading.away = away;
        reading
    }

    /// The enabled time by the kernel's own account.
    pub fn enabled(&self) -> Nanos {
        self.unchecked_reading(0).enabled
    }

    /// The time for which it has seen its task on any CPU; `None` if it follows no task.
    pub fn task_time(&self) -> Option<Nanos> {
        let reading = self.reading(0);
        self.site
            .task()
            .map(|_| (reading.enabled + reading.away).max(self.whereabouts.present))
    }

    /// Reads it, and marks as lost any time since the last read that it did not see. `clocks` must
    /// have just been read, and `time_on` is the counting time now.
    pub fn read(
        &mut self,
        kernel: &dyn Kernel,
        record: &mut [u64],
        clocks: &Clocks,
        time_on: Nanos,
    ) -> Result<(), Trouble> {
        let passed = time_on - self.read_at;
        let enabled_before = self.enabled();
        let mut outcome = self.planned.refresh(kernel, record);
        if self.is_split {
            outcome = outcome.and(self.active().refresh(kernel, record));
        }
        if let Check::TaskClocks(yardstick) | Check::PinnedTaskClocks(yardstick) = &self.check {
            let anywhere = clocks.total(&[yardstick.anywhere]);
            let present = yardstick
                .on_own_cpus
                .as_ref()
                .map_or(anywhere, |own| clocks.total(own));
            self.whereabouts = Whereabouts {
                present,
                away: anywhere - present,
            };
        }

        // The kernel forgets an eviction when the task ends, so only the task's clocks can show it.
        if matches!(self.check, Check::PinnedTaskClocks(_))
            && matches!(outcome, Ok(()) | Err(Trouble::Evicted))
        {
            let has_missed_time = self.whereabouts.present > self.unchecked_reading(0).running;
            return if has_missed_time {
                Err(Trouble::Evicted)
            } else {
                outcome
            };
        }
        if outcome.is_err() {
            self.lost += passed.max(Nanos(1));
            return outcome;
        }

        let advanced = self.enabled() - enabled_before;
        let is_dissolved = self.active().readers.iter().any(Reader::is_dissolved);
        let has_stopped = is_dissolved
            || matches!(self.check, Check::WallClock) && has_fallen_behind(advanced, passed);
        if !has_stopped {
            return Ok(());
        }
        self.lost += (passed - advanced).max(Nanos(1));
        Err(self
            .site
            .cpu()
            .map_or(Trouble::Unreadable(Errno::INVAL), |cpu| Trouble::Offline {
                cpu,
            }))
    }
}

/// A CPU's clock never pauses, unless the CPU goes offline. That stops its events for good, with no
/// error. The slack allows for two different clocks.
fn has_fallen_behind(advanced: Nanos, passed: Nanos) -> bool {
    advanced.is_zero() && !passed.is_zero()
        || advanced + advanced / 50 + Nanos::from_millis(2) < passed
}
