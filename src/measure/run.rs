//! One stretch of counting, whose read loop the caller drives.
//!
//! The caller asks for the next [`Step`] again and again, and does what it likes in between: print
//! an interval, obey a signal, add a row. That is how `stat`, `compare` and a program that uses the
//! library share one loop. A step makes one `ppoll`, reads only what is due, and allocates nothing.

use std::os::fd::{AsRawFd, BorrowedFd};
use std::sync::Arc;

use super::counters::{Attachment, Counters, OpenError, Scope, Sites, Trouble};
use super::outcome::{CommandUsage, End, Outcome};
use super::timetable::{Due, Start, Timetable, Timing};
use super::{Finding, Program, target};
use crate::host::Class;
use crate::host::tasks::CpuTimes;
use crate::results::{Aggregation, Clock, Frame, Layout, RowId, Source, Target};
use crate::sys::{Pid, Watch};
use crate::table::generic::Tool;
use crate::time::Nanos;

/// Why [`Run::next`] returned.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Step {
    /// An interval has passed. [`Run::interval`] has its counts.
    Interval,
    /// Something has happened that makes some counts worth less.
    Trouble(Trouble),
    /// The caller's descriptor in this slot is ready.
    Ready(usize),
    /// Counting should end. The caller is to call [`Run::stop`].
    Ended(End),
}

/// A command that is held before its exec.
#[derive(Debug, Clone, Copy)]
pub struct HeldCommand {
    pub pid: Pid,
    /// Whether its exec will change its user or group, at which the kernel detaches its counters.
    pub changes_identity: bool,
}

/// A program's counters for one pass, open and ready to be read.
pub struct Run {
    program: Arc<Program>,
    pass: usize,
    layout: Arc<Layout>,
    counters: Counters,
    timing: Timing,
    timetable: Timetable,
    command: Option<HeldCommand>,
    /// Opened only if intervals show the command's CPU times.
    cpu_times: Option<CpuTimes>,
    /// The ends of the attached tasks, and after them the caller's descriptors.
    watches: Vec<Watch>,
    /// How many of `watches` are the ends of tasks.
    tasks: usize,
    /// The latest interval, and the run so far.
    frame: Frame,
    total: Frame,
    troubles_told: usize,
    /// Whether `frame` is an interval that the caller has yet to hear of.
    has_untold_interval: bool,
    /// When counting stopped and why, once it has.
    stopped: Option<(Nanos, End)>,
}

impl Run {
    /// Opens the counters of one pass, turned off.
    pub fn open(
        program: &Arc<Program>,
        pass: usize,
        command: Option<HeldCommand>,
        timing: Timing,
    ) -> Result<Self, OpenError> {
        let layout = program.layout.clone();
        let mut run = Self {
            program: program.clone(),
            pass,
            counters: Counters::new(program.kernel.clone()),
            timing,
            timetable: Timetable::new(timing, Nanos::ZERO),
            command,
            cpu_times: None,
            watches: Vec::new(),
            tasks: 0,
            frame: Frame::new(&layout),
            total: Frame::new(&layout),
            layout,
            troubles_told: 0,
            has_untold_interval: false,
            stopped: None,
        };
        run.attach(
            &program
                .located
                .current_sites(&program.host, &program.settings),
        )?;

        let is_cpu_time = |source| matches!(source, Source::Time(Tool::User | Tool::System));
        match command {
            Some(command) => {
                let has_cpu_times = run
                    .layout
                    .columns
                    .iter()
                    .any(|column| is_cpu_time(column.source));
                if has_cpu_times && timing.interval.is_some() {
                    run.cpu_times = program.host.procfs.cpu_times(command.pid);
                }
            }
            // With a command, the tasks are counted for as long as it runs.
            None => {
                run.watches.extend(
                    program
                        .located
                        .endings
                        .iter()
                        .map(|end| Watch::new(end.fd())),
                );
                run.tasks = run.watches.len();
            }
        }
        Ok(run)
    }

    fn attach(&mut self, sites: &Sites) -> Result<(), OpenError> {
        self.counters.attach(Attachment {
            request: &self.program.request,
            plan: &self.program.plan,
            pass: self.pass,
            columns: &self.program.columns,
            sites,
            command: self.command.map_or(0, |command| command.pid),
            on_exec: self.timing.start == Start::AtOnce,
        })
    }

    /// Starts the clock, and the counters unless they are to start later. This is apart from
    /// opening them, since the first open can take 10 ms.
    pub fn begin(&mut self) {
        self.counters
            .set_enabled(self.timing.start == Start::AtOnce);
        self.timetable = Timetable::new(self.timing, self.program.kernel.now());
    }

    /// Counts one more thread from now on, in a row of its own if threads have rows.
    ///
    /// This allocates. Frames grow by a row, and [`Run::layout`] is replaced.
    pub fn add_thread(&mut self, tid: Pid) -> Result<RowId, OpenError> {
        let has_own_row = self.layout.aggregation == Aggregation::Thread;
        let row = RowId::new(if has_own_row {
            self.layout.rows.len()
        } else {
            0
        });
        let scope = Scope::Threads {
            threads: vec![(tid, row)],
            with_uncore: false,
        };
        self.attach(&Sites {
            scope,
            ..self.program.located.sites.clone()
        })?;

        let layout = Arc::make_mut(&mut self.layout);
        if has_own_row {
            layout
                .rows
                .push(target::thread_row(&self.program.host, tid));
            self.frame.grow_to(layout);
            self.total.grow_to(layout);
        } else {
            layout.rows[row].size += 1;
        }
        Ok(row)
    }

    /// What the cells of this run's frames mean.
    pub fn layout(&self) -> &Arc<Layout> {
        &self.layout
    }

    /// Has [`Run::next`] also return when `fd` is ready, or with `None` no longer. The descriptor
    /// must stay open for as long as it is watched. Slots are numbered from 0, and only the first
    /// use of one allocates.
    pub fn watch(&mut self, slot: usize, fd: Option<BorrowedFd>) {
        let index = self.tasks + slot;
        if index >= self.watches.len() {
            self.watches.resize(index + 1, Watch::NOTHING);
        }
        self.watches[index] = fd.map_or(Watch::NOTHING, |fd| Watch::new(fd.as_raw_fd()));
    }

    /// Pauses or resumes counting.
    pub fn set_enabled(&mut self, on: bool) {
        self.counters.switch(on);
    }

    /// The counts of the latest interval.
    pub fn interval(&self) -> &Frame {
        &self.frame
    }

    /// When `timing.timeout` expires.
    pub fn deadline(&self) -> Option<Nanos> {
        self.timetable.timeout()
    }

    /// Waits for the next thing that the caller should know of, reading the counters as it goes.
    pub fn next(&mut self) -> Step {
        loop {
            // What casts doubt on an interval is told before the interval is.
            if let Some(&trouble) = self.counters.troubles().get(self.troubles_told) {
                self.troubles_told += 1;
                return Step::Trouble(trouble);
            }
            if std::mem::take(&mut self.has_untold_interval) {
                return Step::Interval;
            }
            if self.timetable.has_had_all_intervals() {
                return Step::Ended(End::IntervalsDone);
            }
            if let Some(step) = self.wait_and_attend() {
                return step;
            }
        }
    }

    fn wait_and_attend(&mut self) -> Option<Step> {
        let kernel = &*self.program.kernel;
        let is_waiting_for_tasks =
            self.command.is_none() && matches!(self.layout.target, Target::Tasks { .. });
        let have_all_ended =
            |watches: &[Watch]| watches[..self.tasks].iter().all(|watch| watch.is_nothing());
        if is_waiting_for_tasks && have_all_ended(&self.watches) {
            return Some(Step::Ended(End::TargetEnded));
        }

        let poll = self.counters.poll_due();
        kernel.wait(
            &mut self.watches,
            self.timetable.next_due().into_iter().chain(poll).min(),
        );
        for watch in self.watches[..self.tasks]
            .iter_mut()
            .filter(|watch| watch.is_ready())
        {
            *watch = Watch::NOTHING;
        }
        let now = kernel.now();
        if let Some(slot) = self.watches[self.tasks..]
            .iter()
            .position(|watch| watch.is_ready())
            && self.timetable.can_wait(now)
        {
            return Some(Step::Ready(slot));
        }
        match self.timetable.take_due(now) {
            Some(Due::Start) => self.counters.switch(true),
            Some(Due::Timeout) => return Some(Step::Ended(End::TimedOut)),
            Some(Due::Interval) => {
                self.read_frame(now, self.cpu_times.as_ref().and_then(CpuTimes::read));
                self.has_untold_interval = true;
            }
            None if poll.is_some_and(|due| due <= now) => self.counters.poll(),
            None => {}
        }
        None
    }

    /// Reads what was counted since the last frame. `cpu_times` are the command's user and system
    /// time from its start.
    fn read_frame(&mut self, now: Nanos, cpu_times: Option<(Nanos, Nanos)>) {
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
        if self.is_detached() {
            let lost = self.frame.clock.counting;
            mark_detached(&self.program, &mut self.frame, lost);
        }
        self.total.extend(&self.frame, &self.layout);
    }

    /// Whether the command is one that its own counters cannot follow.
    fn is_detached(&self) -> bool {
        self.command.is_some_and(|command| command.changes_identity)
            && matches!(self.layout.target, Target::Command)
            && self.counters.task_time().is_some()
    }

    /// Freezes the counts. This is apart from reading them, so that a command can be ended in between.
    pub fn stop(&mut self, end: End) {
        self.stopped = Some((self.program.kernel.now(), end));
        self.counters.set_enabled(false);
    }

    /// Reads the last counts. `usage` is what the command had used when it was reaped.
    pub fn finish(mut self, usage: Option<CommandUsage>) -> Outcome {
        if self.stopped.is_none() {
            self.stop(End::Stopped);
        }
        let (now, end) = self.stopped.unwrap_or((Nanos::ZERO, End::Stopped));
        let mut findings = Vec::new();
        // These two ends come just after an interval, and the totals are to be of whole intervals.
        let has_last_interval = !matches!(end, End::IntervalsDone | End::OutputFailed);
        if has_last_interval {
            self.read_frame(now, usage.map(|usage| (usage.user, usage.system)));
            self.total.clock.peak_bytes = usage.and_then(|usage| usage.peak_bytes);
        }
        if self.is_detached() {
            findings.push(Finding::SetuidCommand);
        } else if let (End::TargetEnded, Some(lost)) =
            (end, usage.and_then(|usage| self.unseen_time(usage)))
        {
            mark_detached(&self.program, &mut self.frame, lost);
            mark_detached(&self.program, &mut self.total, lost);
            findings.push(Finding::DetachedDescendant);
        }
        let troubles = self.counters.troubles();
        Outcome {
            last_interval: (has_last_interval && self.timing.interval.is_some())
                .then_some(self.frame),
            untold_troubles: troubles[self.troubles_told..].to_vec(),
            findings: troubles
                .iter()
                .copied()
                .map(Finding::Trouble)
                .chain(findings)
                .collect(),
            layout: self.layout,
            total: self.total,
            end,
        }
    }

    /// The CPU time that the counters did not see, if the command used far more than they saw. That
    /// is the only sign that a descendant changed identity. Tearing a process down accounts for some.
    fn unseen_time(&self, usage: CommandUsage) -> Option<Nanos> {
        let follows_all = matches!(self.layout.target, Target::Command)
            && !self.timing.may_pause()
            && self.program.settings.inherit;
        let seen = self.counters.task_time()?;
        let used = usage.user + usage.system;
        (follows_all && used > seen * 4 + Nanos::from_millis(10)).then(|| used - seen)
    }
}

/// An exec that changes identity silently detaches a task's counters, at 100% running.
fn mark_detached(program: &Program, frame: &mut Frame, lost: Nanos) {
    for (cell, &column) in frame.cells.iter_mut().zip(&program.columns) {
        let follows_task = program
            .plan
            .groups_of(column)
            .all(|group| group.home.pmu.class != Class::Uncore);
        if cell.sources > 0 && follows_task {
            cell.lost += lost.max(Nanos(1));
        }
    }
}
