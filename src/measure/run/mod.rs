//! One stretch of counting, whose read loop the caller drives.
//!
//! The caller asks for the next [`Step`] again and again, and does what it likes in between: print
//! an interval, obey a signal, add a row. That is how `stat`, `compare` and a program that uses the
//! library share one loop. A step makes one `ppoll`, reads only what is due, and allocates nothing.

mod frames;
mod orders;

use std::os::fd::{AsRawFd, BorrowedFd};
use std::sync::Arc;

use super::counters::{Attachment, Counters, OpenError, Scope, Sites, Trouble};
use super::lookout::Lookout;
use super::timetable::{Due, Start, Timetable, Timing};
use super::{Program, SharedTaskTable, target};
use crate::host::tasks::CpuTimes;
use crate::results::{Aggregation, End, Frame, Layout, RowId, Source, Target};
use crate::sys::{Pid, TaskEnd, Watch};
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
}

/// A program's counters for one pass, open and ready to be read.
pub struct Run {
    program: Arc<Program>,
    pass: usize,
    layout: Arc<Layout>,
    counters: Counters,
    lookout: Lookout,
    /// If there is one, it has all of the counters and the rows.
    task_table: Option<SharedTaskTable>,
    /// The threads or CPUs that the counters were opened on, each with its row.
    scope: Scope,
    timing: Timing,
    timetable: Timetable,
    command: Option<HeldCommand>,
    /// Opened only if intervals show the command's CPU times.
    cpu_times: Option<CpuTimes>,
    /// The ends of the attached tasks, and after them the caller's descriptors.
    watches: Vec<Watch>,
    /// How many of `watches` are the ends of tasks.
    tasks: usize,
    /// Keeps open the ends of the threads that were added later.
    added_ends: Vec<TaskEnd>,
    /// The latest interval, and the run so far.
    frame: Frame,
    total: Frame,
    troubles_told: usize,
    /// Whether `frame` is an interval that the caller has yet to hear of.
    has_untold_interval: bool,
    /// Whether counting has been off for some of the run.
    has_paused: bool,
    /// For each column, whether an order that named it could not be obeyed.
    given_up: Vec<bool>,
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
        let mut layout = program.layout.clone();
        // Regions are cut from the counts of the whole target.
        if layout.has_regions() {
            layout = Arc::new(layout.collapsed());
        }
        let sites = program
            .located
            .current_sites(&program.host, &program.settings)?;
        let mut run = Self {
            program: program.clone(),
            pass,
            counters: Counters::new(program.kernel.clone()),
            task_table: None,
            lookout: Lookout::new(program, &sites),
            scope: sites.scope.clone(),
            timing,
            timetable: Timetable::new(timing, Nanos::ZERO),
            command,
            cpu_times: None,
            watches: Vec::new(),
            tasks: 0,
            added_ends: Vec::new(),
            frame: Frame::new(&layout),
            total: Frame::new(&layout),
            given_up: vec![false; layout.columns.len()],
            layout,
            troubles_told: 0,
            has_untold_interval: false,
            has_paused: timing.start != Start::AtOnce,
            stopped: None,
        };
        if program.settings.traced {
            run.task_table = Some(SharedTaskTable::new(program, pass));
        } else {
            run.attach(&sites)?;
        }

        let is_cpu_time = |source| matches!(source, Source::Time(Tool::User | Tool::System));
        let mut columns = run.layout.columns.iter();
        if let Some(command) = command
            && timing.interval.is_some()
            && columns.any(|column| is_cpu_time(column.source))
        {
            run.cpu_times = program.host.procfs.cpu_times(command.pid);
        }
        for end in &program.located.task_ends {
            run.watches.push(Watch::new(end.fd()));
        }
        run.tasks = run.watches.len();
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
            on_exec: self.timing.start == Start::AtOnce && matches!(sites.scope, Scope::Command),
            with_fallbacks: true,
        })?;
        let command = self.command.map(|command| command.pid);
        self.lookout.follow(&self.program, sites, command);
        Ok(())
    }

    /// Starts the clock, and the counters unless they are to start later. This is apart from
    /// opening them, since the first open can take 10 ms.
    pub fn begin(&mut self) {
        let on = self.timing.start == Start::AtOnce;
        self.counters.set_enabled(on);
        self.switch_tasks(on);
        self.timetable = Timetable::new(self.timing, self.program.kernel.now());
        // Unlike a held command and the calling thread, other tasks may be forking just now.
        if on && self.program.settings.inherit && matches!(self.layout.target, Target::Tasks { .. })
        {
            self.counters.repeat_order();
        }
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

        if let Scope::Threads { threads, .. } = &mut self.scope {
            threads.push((tid, row));
        }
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

    /// Keeps the target from counting as ended until this task has ended too.
    pub fn wait_also_for(&mut self, end: TaskEnd) {
        self.watches.insert(self.tasks, Watch::new(end.fd()));
        self.tasks += 1;
        self.added_ends.push(end);
    }

    /// The id of each thread or CPU that is counted, with its row. The calling thread's is 0.
    pub fn members(&self) -> Vec<(u32, RowId)> {
        match &self.scope {
            Scope::Command => Vec::new(),
            Scope::Threads { threads, .. } => threads
                .iter()
                .map(|&(tid, row)| (tid.unsigned_abs(), row))
                .collect(),
            Scope::Cpus(cpus) => cpus.clone(),
        }
    }

    /// Tells the read loop that this thread's CPU time so far was the caller's own. The loop reads
    /// less often the more that reading seems to cost.
    pub fn forget_cpu_time(&mut self) {
        self.counters.forget_cpu_time();
    }

    /// Reads between frames if that is due, for a caller that does its own waiting. Gives the time
    /// until it is next due, which is `None` while counting is off.
    pub fn poll_if_due(&mut self) -> Option<Nanos> {
        if self.counters.poll_due()? <= self.program.kernel.now() {
            self.counters.poll();
        }
        Some(self.counters.poll_due()? - self.program.kernel.now())
    }

    /// Ends the current interval now, whatever the timetable says. [`Run::interval`] has its counts.
    pub fn end_interval(&mut self) {
        self.read_frame(self.program.kernel.now(), None);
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
        self.has_paused |= !on;
        self.counters.switch(on);
        self.switch_tasks(on);
    }

    /// The table to which the caller must add each task, if the settings ask for one.
    pub fn task_table(&self) -> Option<&SharedTaskTable> {
        self.task_table.as_ref()
    }

    fn switch_tasks(&self, on: bool) {
        if let Some(table) = &self.task_table {
            table.lock().counters.set_enabled(on);
        }
    }

    fn poll_due(&self) -> Option<Nanos> {
        match &self.task_table {
            Some(table) => table.lock().counters.poll_due(),
            None => self.counters.poll_due(),
        }
    }

    fn poll(&mut self) {
        match &self.task_table {
            Some(table) => table.lock().counters.poll(),
            None => self.counters.poll(),
        }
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

    /// Whether only some of the target's tasks have ended, where their zeros could pass for idleness.
    /// A count that lasts until all have ended has no such zeros, and traced rows end with their tasks.
    fn has_lost_a_named_task(&self) -> bool {
        let is_timed = self.command.is_some()
            || self.timing.timeout.is_some()
            || self.timing.interval.is_some();
        let named = &self.watches[..self.program.located.task_ends.len()];
        let ended = named.iter().filter(|watch| watch.is_nothing()).count();
        is_timed && self.task_table.is_none() && 0 < ended && ended < named.len()
    }

    fn wait_and_attend(&mut self) -> Option<Step> {
        let kernel = &*self.program.kernel;
        let has_target_ended = matches!(self.layout.target, Target::Tasks { .. })
            && self.watches[..self.tasks]
                .iter()
                .all(|watch| watch.is_nothing());
        if has_target_ended && self.command.is_none() {
            return Some(Step::Ended(End::TargetEnded));
        }
        // With a command, counting goes on for as long as that runs.
        if has_target_ended && !self.lookout.has_target_ended() {
            self.lookout.note_end_of_target(&mut self.counters);
            return None;
        }

        if self.has_lost_a_named_task() {
            self.counters.note(Trouble::OneTargetEnded);
            if self.troubles_told < self.counters.troubles().len() {
                return None;
            }
        }

        let poll = self.poll_due();
        let logs = self.lookout.due();
        let deadlines = [self.timetable.next_due(), poll, logs];
        kernel.wait(&mut self.watches, deadlines.into_iter().flatten().min());
        for watch in self.watches[..self.tasks]
            .iter_mut()
            .filter(|watch| watch.is_ready())
        {
            *watch = Watch::NOTHING;
        }
        let now = kernel.now();
        if logs.is_some_and(|due| due <= now) {
            self.lookout.read_logs(now, &mut self.counters);
            // Charged to the next poll, this would make polls seem dear and the estimates rougher.
            self.forget_cpu_time();
        }
        if let Some(slot) = self.watches[self.tasks..]
            .iter()
            .position(|watch| watch.is_ready())
            && self.timetable.defer_once(now)
        {
            return Some(Step::Ready(slot));
        }
        match self.timetable.take_due(now) {
            Some(Due::Start) => self.set_enabled(true),
            Some(Due::Timeout) => return Some(Step::Ended(End::TimedOut)),
            Some(Due::Interval) => {
                self.read_frame(now, self.cpu_times.as_ref().and_then(CpuTimes::read));
                self.has_untold_interval = true;
            }
            None if poll.is_some_and(|due| due <= now) => self.poll(),
            None => {}
        }
        None
    }
}
