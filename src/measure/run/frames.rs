//! Reads a run's counters into frames, and at its end says what they cover.

use std::collections::BTreeSet;

use super::Run;
use super::orders::blank_given_up;
use crate::measure::{CommandUsage, Finding, Outcome, detached};
use crate::results::{Clock, Cover, End, Gap, RowId, Target};
use crate::time::Nanos;

impl Run {
    /// Reads what was counted since the last frame. `cpu_times` are the command's user and system
    /// time from its start.
    pub(super) fn read_frame(&mut self, now: Nanos, cpu_times: Option<(Nanos, Nanos)>) {
        let before = self.total.clock;
        let (user, system) = cpu_times.unzip();
        let counting = self.counters.time_on();
        let elapsed = self.timetable.elapsed(now);
        self.total.clock = Clock {
            elapsed,
            counting,
            user,
            system,
            peak_bytes: None,
        };
        self.frame.clock = Clock {
            counting: counting - before.counting,
            user: user.map(|user| user - before.user.unwrap_or_default()),
            system: system.map(|system| system - before.system.unwrap_or_default()),
            ..self.total.clock
        };
        self.frame.cells.fill(Default::default());
        self.counters.collect(&mut self.frame.cells);
        if self.stopped.is_none() {
            self.lookout.look(now, &mut self.counters);
        }
        // How long a detached task ran is known only from the CPU times of a whole command.
        let detached_time = match (cpu_times, self.counters.task_time()) {
            (Some((user, system)), Some(seen)) if self.timing.interval.is_none() => {
                user + system - seen
            }
            _ => self.frame.clock.counting,
        };
        self.lookout
            .mark(&self.program, &mut self.frame, detached_time);
        self.total.extend(&self.frame, &self.layout);
        self.lookout
            .blank_what_has_ended(&self.layout, &mut self.frame);
        if let Some(table) = &self.task_table {
            let frame = self.timing.interval.and(Some(&mut self.frame));
            self.counters
                .adopt_troubles(table.lock().end_interval(frame));
        }
        blank_given_up(&self.given_up, &mut self.frame);
    }

    /// Freezes the counts. This is apart from reading them, so that a command can be ended in between.
    pub fn stop(&mut self, end: End) {
        let now = self.program.kernel.now();
        self.stopped = Some((now, end));
        self.counters.set_enabled(false);
        // What happens to the target from here on does not bear on the counts.
        self.lookout.look(now, &mut self.counters);
        self.switch_tasks(false);
    }

    fn cover(&self, end: End) -> Cover {
        let has_limit = self.timing.timeout.is_some() || self.timing.interval_count.is_some();
        let mut gaps = BTreeSet::new();
        // Without a command, a run is meant to last until its limit, or else until it is stopped.
        let is_cut_short = match end {
            End::TargetEnded => false,
            End::Killed | End::OutputFailed => true,
            End::Interrupted | End::Stopped => self.command.is_some() || has_limit,
            End::TimedOut | End::IntervalsDone => self.command.is_some(),
        };
        if is_cut_short {
            gaps.insert(Gap::Rest);
        }
        let has_ended_early = end == End::TargetEnded && self.command.is_none() && has_limit;
        if has_ended_early || self.lookout.has_target_ended() {
            gaps.insert(Gap::TargetGone);
        }
        if self.has_paused {
            gaps.insert(Gap::Pauses);
        }
        if !self.program.settings.inherit && !matches!(self.layout.target, Target::Cpus(_)) {
            gaps.insert(Gap::Children);
        }
        Cover {
            end,
            exit_status: None,
            gaps,
            left_orphans: false,
        }
    }

    /// The command's CPU time that escaped its counters, if that is the only way left to tell.
    fn unseen_time(&self, usage: CommandUsage, stopped_at: Nanos) -> Option<Nanos> {
        let counted_all = self.layout.target == Target::Command
            && self.program.settings.inherit
            && !self.has_paused;
        if !counted_all || self.lookout.has_seen_every_exec() || self.lookout.has_seen_a_detach() {
            return None;
        }
        let mut after_stop = Nanos::ZERO;
        if !matches!(self.stopped, Some((_, End::TargetEnded))) {
            let cpus = self.program.host.online().as_slice().len() as u64;
            after_stop = (self.program.kernel.now() - stopped_at) * cpus;
        }
        detached::unseen_time(self.counters.task_time()?, usage, after_stop)
    }

    /// Reads the last counts. `usage` is what the command had used when it was reaped.
    pub fn finish(mut self, usage: Option<CommandUsage>) -> Outcome {
        if self.stopped.is_none() {
            self.stop(End::Stopped);
        }
        let (now, end) = self.stopped.unwrap_or((Nanos::ZERO, End::Stopped));
        // These two ends come just after an interval, and the totals are to be of whole intervals.
        let has_last_interval = !matches!(end, End::IntervalsDone | End::OutputFailed);
        if has_last_interval {
            self.read_frame(now, usage.map(|usage| (usage.user, usage.system)));
            self.total.clock.peak_bytes = usage.and_then(|usage| usage.peak_bytes);
        }
        self.total.cover = Some(self.cover(end));
        let troubles = self.counters.troubles();
        let mut findings: Vec<Finding> = troubles.iter().copied().map(Finding::Trouble).collect();
        if let Some(table) = &self.task_table {
            let of_tasks = table.lock().finish(&mut self.total);
            findings.extend(of_tasks.into_iter().map(Finding::Task));
        }
        if let Some(usage) = usage
            && let Some(lost) = self.unseen_time(usage, now)
        {
            detached::mark(&self.program, &mut self.frame, RowId::FIRST, lost);
            detached::mark(&self.program, &mut self.total, RowId::FIRST, lost);
            findings.push(Finding::DetachedDescendant);
        }
        blank_given_up(&self.given_up, &mut self.total);
        Outcome {
            last_interval: (has_last_interval && self.timing.interval.is_some())
                .then_some(self.frame),
            untold_troubles: troubles[self.troubles_told..].to_vec(),
            findings,
            layout: self.layout,
            total: self.total,
            end,
        }
    }
}
