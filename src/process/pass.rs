//! One run of the command under one set of counters, and the read loop at its heart.

use std::io;
use std::os::fd::{AsFd, AsRawFd};

use anyhow::Result;

use super::command::{Family, TERMINATE};
use super::control::Order;
use super::{Control, Ending, Observer, Outcome, Session, Start, Target, command};
use crate::host::{Class, tasks::CpuTimes};
use crate::measure::counters::{Attachment, Counters};
use crate::results::{Clock, Frame, Note, Source};
use crate::sys::{Caught, Child, Exit, Held, Launch, Signals, Watch};
use crate::table::generic::Tool;
use crate::time::Nanos;

/// Intervals that are overdue by less than this are made up for; after a longer stop they are skipped.
const CATCH_UP: u64 = 50_000_000;

const SIGNALS: usize = 0;
const CONTROL: usize = 1;
/// From here on, what the run waits for: the command, or else the attached tasks.
const TASKS: usize = 2;

enum Stop {
    /// The command has ended, or the attached tasks have.
    Ended,
    Interrupted(Caught),
    TimedOut,
    /// `--control` said `stop`.
    Ordered,
    IntervalsDone,
    WriteFailed(io::Error),
}

struct Loop<'a, 'k> {
    session: &'a Session<'k>,
    counters: Counters,
    observer: &'a mut dyn Observer,
    control: Option<&'a mut Control>,
    watches: Vec<Watch>,
    /// The current interval, and the run so far.
    frame: Frame,
    total: Frame,
    cpu_times: Option<CpuTimes>,
    /// Where times are measured from: the start, or the end of `--delay`.
    origin: u64,
    /// When `--timeout` expires.
    timeout: Option<u64>,
    intervals: u64,
    troubles_told: usize,
    /// Whether the command is one that its own counters cannot follow.
    is_setuid: bool,
}

pub(super) fn run(
    session: &Session,
    pass: usize,
    launch: Option<&Launch>,
    signals: &Signals,
    control: Option<&mut Control>,
    observer: &mut dyn Observer,
) -> Result<Outcome> {
    let Session {
        kernel,
        settings,
        layout,
        ..
    } = session;
    let family = launch.map(|_| Family::gather());
    let held = launch.map(command::hold).transpose()?;
    let (pid, at_once) = (
        held.as_ref().map_or(0, Held::pid),
        settings.start == Start::AtOnce,
    );
    let current = session.located.current_sites(settings);
    let sites = current.as_ref().unwrap_or(&session.located.sites);
    let mut counters = Counters::new(kernel.clone());
    counters.attach(Attachment {
        request: &session.request,
        plan: &session.plan,
        pass,
        columns: &session.columns,
        sites,
        command: pid,
        on_exec: at_once,
    })?;
    let wants_cpu_times = settings.interval.is_some()
        && layout
            .columns
            .iter()
            .any(|column| matches!(column.source, Source::Time(Tool::User | Tool::System)));
    let mut watches = vec![
        Watch::new(signals.as_fd().as_raw_fd()),
        control.as_ref().map_or(Watch::NOTHING, |control| {
            control
                .orders()
                .map_or(Watch::NOTHING, |fd| Watch::new(fd.as_raw_fd()))
        }),
    ];
    watches.extend(held.iter().map(|held| Watch::new(held.fd())));
    watches.extend(
        session
            .located
            .endings
            .iter()
            .filter(|_| held.is_none())
            .map(|ending| Watch::new(ending.fd())),
    );
    let (frame, total, cpu_times) = (
        Frame::new(layout),
        Frame::new(layout),
        wants_cpu_times.then(|| CpuTimes::of(pid)).flatten(),
    );
    let is_setuid = settings.target == Target::Command
        && counters.task_time().is_some()
        && launch.is_some_and(|launch| command::changes_identity(&launch.argv[0]));
    let mut state = Loop {
        session,
        counters,
        observer,
        control,
        watches,
        frame,
        total,
        cpu_times,
        origin: 0,
        timeout: None,
        intervals: 0,
        troubles_told: 0,
        is_setuid,
    };

    // The clock starts after the opens, the first of which can take 10 ms.
    state.counters.set_enabled(at_once);
    state.origin = kernel.now().0;
    state.timeout = settings.timeout.map(|timeout| state.origin + timeout);
    let child = held
        .zip(launch)
        .map(|(held, launch)| command::release(held, launch))
        .transpose()?;
    let stop = state.count(signals, child.as_ref());
    state.finish(stop, child.zip(family), signals)
}

impl Loop<'_, '_> {
    /// Waits, reads and reports until something ends the run. Nothing in here allocates.
    fn count(&mut self, signals: &Signals, child: Option<&Child>) -> Stop {
        let (kernel, settings, timeout) =
            (&*self.session.kernel, &self.session.settings, self.timeout);
        let mut delay = if let Start::After(delay) = settings.start {
            Some(self.origin + delay)
        } else {
            None
        };
        let mut interval = settings
            .interval
            .map(|interval| delay.unwrap_or(self.origin) + interval);
        loop {
            let sample = self.counters.poll_due().map(|due| due.0);
            kernel.wait(
                &mut self.watches,
                [timeout, delay, interval, sample]
                    .into_iter()
                    .flatten()
                    .min()
                    .map(Nanos),
            );
            if let Some(stop) = self.attend(signals, child) {
                return stop;
            }
            let now = kernel.now().0;
            let is_due = |deadline: &u64| *deadline <= now;
            if let Some(due) = delay.take_if(|due| is_due(due)) {
                self.counters.switch(true);
                self.origin = due;
            }
            if timeout.filter(is_due).is_some() {
                return Stop::TimedOut;
            }
            if let Some((due, period)) = interval.filter(is_due).zip(settings.interval) {
                let times = self.cpu_times.as_ref().and_then(CpuTimes::read);
                self.read_frame(now, times.map(|(user, system)| (user.0, system.0)));
                if let Err(error) = self.report_interval() {
                    return Stop::WriteFailed(error);
                }
                if Some(self.intervals) == settings.interval_count {
                    return Stop::IntervalsDone;
                }
                // The schedule is absolute, so the time spent here does not add up.
                interval = Some(
                    due + period
                        * (1 + if now - due > CATCH_UP {
                            (now - due) / period
                        } else {
                            0
                        }),
                );
            } else if sample.filter(is_due).is_some() {
                self.counters.poll();
            }
        }
    }

    /// Deals with whatever became ready.
    fn attend(&mut self, signals: &Signals, child: Option<&Child>) -> Option<Stop> {
        if self.watches[SIGNALS].is_ready() {
            if let Some(caught) = signals.take() {
                return Some(Stop::Interrupted(caught));
            }
            child.inspect(|child| child.reap_others());
        }
        if self.watches[CONTROL].is_ready() && self.obey() {
            return Some(Stop::Ordered);
        }
        let tasks = &mut self.watches[TASKS..];
        tasks
            .iter_mut()
            .filter(|watch| watch.is_ready())
            .for_each(|watch| *watch = Watch::NOTHING);
        let waits_for_tasks =
            !tasks.is_empty() || matches!(self.session.settings.target, Target::Tasks { .. });
        (waits_for_tasks && tasks.iter().all(|watch| watch.is_nothing())).then_some(Stop::Ended)
    }

    /// Carries out the orders that have come, and says whether one was to stop.
    fn obey(&mut self) -> bool {
        let Some(control) = self.control.take() else {
            return false;
        };
        let mut stop = false;
        control.receive();
        while let Some(order) = control.next_order() {
            match order {
                Order::Enable | Order::Disable => self.counters.switch(order == Order::Enable),
                Order::Stop => stop = true,
                Order::Ping => {}
                Order::Unknown => control.had_unknown_order = true,
            }
            control.acknowledge();
        }
        self.watches[CONTROL] = control
            .orders()
            .map_or(Watch::NOTHING, |fd| Watch::new(fd.as_raw_fd()));
        self.control = Some(control);
        stop
    }

    /// Reads what was counted since the last frame. `cpu_times` are the command's, from its start.
    fn read_frame(&mut self, now: u64, cpu_times: Option<(u64, u64)>) {
        let before = self.total.clock;
        use crate::time::Nanos;
        let (user, system) = cpu_times.map(|(a, b)| (Nanos(a), Nanos(b))).unzip();
        self.total.clock = Clock {
            elapsed: Nanos(now - self.origin),
            counting: self.counters.time_on(),
            user,
            system,
            peak_bytes: None,
        };
        let since = |now: Option<Nanos>, before: Option<Nanos>| {
            now.map(|now| now - before.unwrap_or_default())
        };
        self.frame.clock = Clock {
            counting: self.total.clock.counting - before.counting,
            user: since(user, before.user),
            system: since(system, before.system),
            ..self.total.clock
        };
        self.frame.cells.fill(Default::default());
        self.counters.collect(&mut self.frame.cells);
        if self.is_setuid {
            let lost = self.frame.clock.counting.0;
            mark_detached(self.session, &mut self.frame, lost);
        }
        self.total.extend(&self.frame, &self.session.layout);
    }

    fn report_interval(&mut self) -> io::Result<()> {
        self.intervals += 1;
        self.counters.troubles()[self.troubles_told..]
            .iter()
            .for_each(|&trouble| self.observer.trouble(trouble));
        self.troubles_told = self.counters.troubles().len();
        self.observer.interval(&self.frame)
    }

    fn finish(
        mut self,
        stop: Stop,
        child: Option<(Child, Family)>,
        signals: &Signals,
    ) -> Result<Outcome> {
        let (session, now) = (self.session, self.session.kernel.now().0);
        self.counters.set_enabled(false);
        let mut ending = Ending {
            timed_out: matches!(stop, Stop::TimedOut | Stop::Ordered),
            ..Ending::default()
        };
        let (wants_last_frame, ran_to_its_end) = (
            !matches!(stop, Stop::IntervalsDone | Stop::WriteFailed(_)),
            matches!(stop, Stop::Ended),
        );
        let to_send = match stop {
            Stop::Interrupted(caught) => {
                Some(caught).inspect(|caught| ending.interrupt = Some(caught.signal))
            }
            Stop::TimedOut | Stop::Ordered => Some(TERMINATE),
            // With its reader gone, the pipeline is over. A full disk is no reason to kill someone's job.
            Stop::WriteFailed(error) => (ending.write_error.insert(error).kind()
                == io::ErrorKind::BrokenPipe)
                .then_some(TERMINATE),
            Stop::Ended | Stop::IntervalsDone => None,
        };
        let exit = match (child, to_send) {
            (None, _) => None,
            (Some((child, family)), Some(caught)) => Some(family.end(child, caught, signals)?),
            (Some((child, _)), None) if ran_to_its_end => Some(child.reap()?),
            (Some((child, family)), None) => {
                let (exit, interrupt) = family.wait(child, signals, self.timeout.map(Nanos))?;
                ending.interrupt = interrupt;
                Some(exit)
            }
        };
        ending.status = exit.map(|exit| exit.status);
        let mut notes = Vec::new();
        if wants_last_frame {
            self.read_frame(now, exit.map(|exit| (exit.user.0, exit.system.0)));
            self.total.clock.peak_bytes = exit.and_then(|exit| exit.peak_bytes);
            if let Some(lost) = exit
                .filter(|_| ran_to_its_end && !self.is_setuid)
                .and_then(|exit| self.unseen_time(exit))
            {
                mark_detached(session, &mut self.frame, lost);
                mark_detached(session, &mut self.total, lost);
                notes.push(detached(
                    "the counters saw little of the command's CPU time, probably because the kernel detached them \
                     from a setuid or setgid program",
                ));
            }
            if session.settings.interval.is_some() {
                ending.write_error = self.report_interval().err();
            }
        }
        if self.is_setuid {
            notes.push(detached(
                "the command is setuid or setgid, and the kernel detaches counters from such a program",
            ));
        }
        if self
            .control
            .as_ref()
            .is_some_and(|control| control.had_unknown_order)
        {
            notes.push(Note::Warning(
                "--control ignored an order that was not enable, disable, ping or stop".into(),
            ));
        }
        Ok(Outcome {
            troubles: self.counters.troubles().to_vec(),
            frame: self.total,
            ending,
            notes,
        })
    }

    /// Whether the command used far more CPU time than its counters saw, which is the only sign
    /// that a descendant changed identity. Tearing a process down accounts for some.
    fn unseen_time(&self, exit: Exit) -> Option<u64> {
        let settings = &self.session.settings;
        let follows_all = settings.target == Target::Command
            && settings.start == Start::AtOnce
            && self.control.is_none()
            && !settings.no_inherit;
        let (seen, used) = (self.counters.task_time()?.0, exit.user.0 + exit.system.0);
        (follows_all && used > 4 * seen + 10_000_000).then(|| used - seen)
    }
}

/// An exec that changes identity silently detaches a task's counters, at 100% running.
fn mark_detached(session: &Session, frame: &mut Frame, lost: u64) {
    for (cell, &column) in frame.cells.iter_mut().zip(&session.columns) {
        if cell.sources > 0
            && session
                .plan
                .groups_of(column)
                .all(|group| group.home.pmu.class != Class::Uncore)
        {
            cell.lost.0 += lost.max(1);
        }
    }
}

fn detached(cause: &str) -> Note {
    Note::Warning(format!(
        "{cause}; the counts are incomplete (-a counts whole CPUs)"
    ))
}
