//! Turns counting off and on while the tasks are running.
//!
//! A fork in progress copies a group's old state and is missed by the ioctl that changes it, and the
//! kernel may then swap that copy with its parent's. So a task's groups are turned on only once.
//! After that they stay on, and what they count during a pause is read and left out. A read has no
//! such race: a copy that it misses has counted nothing yet.

use super::group::OpenGroup;
use super::{Counters, Stopwatch};
use crate::time::Nanos;

impl Counters {
    /// Turns counting on or off while the tasks are running, and may be forking.
    pub fn switch(&mut self, on: bool) {
        if on == self.is_on() {
            return;
        }
        if !on {
            self.pause();
        } else if self.has_been_paused {
            self.resume();
        } else {
            self.set_enabled(true);
            self.repeat_order();
        }
    }

    /// The stopwatch and the clocks run strictly within the time that the groups do.
    fn pause(&mut self) {
        self.has_been_paused = true;
        self.stopwatch = Stopwatch {
            banked: self.time_on(),
            since: None,
        };
        let kernel = &*self.kernel;
        self.clocks
            .pause(kernel, &mut self.record, &mut self.troubles);
        for group in &mut self.groups {
            self.troubles.note(group.pause(kernel, &mut self.record));
        }
    }

    fn resume(&mut self) {
        let kernel = &*self.kernel;
        for group in &mut self.groups {
            self.troubles.note(group.resume(kernel, &mut self.record));
        }
        self.clocks
            .resume(kernel, &mut self.record, &mut self.troubles);
        self.stopwatch.since = Some(kernel.now());
        self.restart_pace();
    }

    /// Gives the last ioctls again, once the forks that they missed have had time to finish.
    pub fn repeat_order(&mut self) {
        const WAITS: [Nanos; 2] = [Nanos::from_micros(200), Nanos::from_millis(1)];
        let follows_task = |group: &OpenGroup| group.site.task().is_some();
        if !self.groups.iter().any(follows_task) {
            return;
        }
        for wait in WAITS {
            self.kernel.wait(&mut [], Some(self.kernel.now() + wait));
            self.order(self.is_on(), follows_task);
        }
    }
}
