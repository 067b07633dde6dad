//! Watches for the ways in which work escapes counters that still read as if all were well.
//!
//! What a group's own record can show, such as its CPU going offline, is found when it is read.

mod cgroups;
mod cpus;
mod execs;

use super::counters::{Counters, Scope, ShortName, Sites, Trouble};
use super::{Program, detached};
use crate::results::{Aggregation, Frame, Layout, RowId, Target};
use crate::sys::Pid;
use crate::time::Nanos;
use cgroups::{Cgroups, Fate};
use cpus::OnlineCpus;
use execs::{Execs, Tasks};

/// A lookout watches over one run's target, and marks the cells that have missed something.
pub(super) struct Lookout {
    execs: Execs,
    /// The rows of the tasks that were detached. Nothing shows when such a task and all that it
    /// started have ended, so they stay marked.
    detached_rows: Vec<RowId>,
    cgroups: Cgroups,
    online: Option<OnlineCpus>,
    has_uncounted_cpu: bool,
    /// Whether the attached tasks have ended, and whether they had when the last frame ended.
    has_target_ended: bool,
    had_target_ended: bool,
}

impl Lookout {
    pub fn new(program: &Program, sites: &Sites) -> Self {
        let mut online = None;
        if program.settings.target == Target::Cpus(None) && matches!(sites.scope, Scope::Cpus(_)) {
            online = OnlineCpus::follow(&program.host);
        }
        Self {
            execs: Execs::new(),
            detached_rows: Vec::new(),
            cgroups: Cgroups::follow(&sites.cgroups),
            online,
            has_uncounted_cpu: false,
            has_target_ended: false,
            had_target_ended: false,
        }
    }

    /// Follows the execs of the tasks at `sites`, on which counters have just been opened.
    pub fn follow(&mut self, program: &Program, sites: &Sites, command: Option<Pid>) {
        // Under `--function`, the tracer gives a task new counters after a detach.
        #[cfg(feature = "cli")]
        if !program.settings.functions.is_empty() {
            return;
        }
        let threads = match (&program.settings.target, &sites.scope, command) {
            // The library counts its caller in regions so short that the logs would cost more than
            // the counters, and a whole machine has too many threads.
            (Target::CallingThread | Target::Cpus(_), ..) => return,
            (_, Scope::Command, Some(pid)) => &vec![(pid, RowId::FIRST)],
            (_, Scope::Threads { threads, .. }, _) => threads,
            _ => return,
        };
        let tasks = Tasks {
            threads,
            is_held_command: matches!(sites.scope, Scope::Command),
            inherit: sites.inherit,
        };
        let cpus = program.host.online().as_slice();
        self.execs.follow(&*program.kernel, cpus, &tasks);
        // Room is made now, so that the read loop allocates nothing.
        self.detached_rows
            .reserve(self.detached_rows.capacity() + threads.len());
    }

    /// When [`Lookout::read_logs`] should next be called, if it should be.
    pub fn due(&self) -> Option<Nanos> {
        self.execs.due()
    }

    /// Whether it is known of every task whether it was detached.
    pub fn has_seen_every_exec(&self) -> bool {
        self.execs.has_seen_all()
    }

    pub fn has_seen_a_detach(&self) -> bool {
        !self.detached_rows.is_empty()
    }

    /// Takes note that the attached tasks have ended before the command, so that counting goes on.
    pub fn note_end_of_target(&mut self, counters: &mut Counters) {
        self.has_target_ended = true;
        counters.note(Trouble::TargetEnded);
    }

    pub fn has_target_ended(&self) -> bool {
        self.has_target_ended
    }

    pub fn read_logs(&mut self, now: Nanos, counters: &mut Counters) {
        self.execs.read(now, |detached| {
            counters.note(detached.trouble);
            if !self.detached_rows.contains(&detached.row) {
                self.detached_rows.push(detached.row);
            }
        });
    }

    /// Looks at all that it watches, and tells `counters` of any trouble.
    pub fn look(&mut self, now: Nanos, counters: &mut Counters) {
        self.read_logs(now, counters);
        self.cgroups.look();
        for cgroup in &self.cgroups.all {
            let name = ShortName::new(cgroup.name.as_bytes());
            match cgroup.fate {
                Fate::Alive => {}
                Fate::Removed => counters.note(Trouble::CgroupRemoved { name }),
                Fate::Remade => counters.note(Trouble::CgroupRemade { name }),
            }
        }
        if let Some(cpu) = self.online.as_ref().and_then(OnlineCpus::newcomer) {
            counters.note(Trouble::Online { cpu });
            self.has_uncounted_cpu = true;
        }
    }

    /// Marks the cells of `frame` that lack something, by what the last look found. A detached task
    /// is taken to have run for `detached_time`.
    pub fn mark(&self, program: &Program, frame: &mut Frame, detached_time: Nanos) {
        let layout = &program.layout;
        let counting = frame.clock.counting;
        if counting.is_zero() {
            return;
        }
        for &row in &self.detached_rows {
            detached::mark(program, frame, row, detached_time);
        }
        for cgroup in &self.cgroups.all {
            if cgroup.fate == Fate::Remade {
                lose_in_cgroup(layout, frame, &cgroup.name, counting);
            }
        }
        // A CPU's own row is whole, but any larger one may be where the new CPU belongs.
        if self.has_uncounted_cpu && layout.aggregation != Aggregation::Cpu {
            for cell in &mut frame.cells {
                if cell.sources > 0 {
                    cell.lost += counting;
                }
            }
        }
    }

    /// Takes the zeros out of an interval that began when its target was no more. They add nothing
    /// to a total, but by themselves they would pass for a target that is idle.
    pub fn blank_what_has_ended(&mut self, layout: &Layout, interval: &mut Frame) {
        let counting = interval.clock.counting;
        if std::mem::replace(&mut self.had_target_ended, self.has_target_ended) {
            // The children of the target may live on, and still count.
            for cell in &mut interval.cells {
                if cell.sources > 0 && cell.enabled.is_zero() {
                    cell.lost += counting;
                }
            }
        }
        for cgroup in &self.cgroups.all {
            if cgroup.earlier_fate == Fate::Removed && cgroup.fate == Fate::Removed {
                lose_in_cgroup(layout, interval, &cgroup.name, counting);
            }
        }
    }
}

fn lose_in_cgroup(layout: &Layout, frame: &mut Frame, name: &str, lost: Nanos) {
    for (cell, column) in frame.cells.iter_mut().zip(layout.columns.iter().cycle()) {
        if cell.sources > 0 && column.cgroup.as_deref() == Some(name) {
            cell.lost += lost;
        }
    }
}
