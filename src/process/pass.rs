//! One run of the command under one set of counters.

use std::borrow::Cow;
use std::io;
use std::ops::ControlFlow;
use std::os::fd::AsFd;
use std::os::unix::process::ExitStatusExt;

use anyhow::Result;

use super::command::{self, Family, TERMINATE};
use super::control::Order;
use super::following::Following;
use super::functions::Conclusion;
use super::outlet::Backlog;
use super::regions::Exchange;
use super::{Attempt, Ending, Observer, Ran, Runner, shell_status};
use crate::measure::{CommandUsage, End, HeldCommand, Outcome, Run, Start, Step};
use crate::sys::{Caught, Child, Launch, Reaped};

/// The slots of the descriptors that the run is also to wake for.
const SIGNALS: usize = 0;
const CONTROL: usize = 1;
const COMMAND: usize = 2;
const SUSPENSION: usize = 3;
const OBSERVER: usize = 4;
const MARKERS: usize = 5;

/// Why the loop was left, with what is needed to act on it.
enum Stop {
    Ended(End),
    Interrupted(Caught),
    WriteFailed(io::Error),
}

impl Runner<'_> {
    /// Counts one pass: until the command ends or, without one, until something else ends it.
    pub(super) fn pass(
        &mut self,
        pass: usize,
        launch: Option<&Launch>,
        observer: &mut dyn Observer,
    ) -> Result<Attempt> {
        let mut exchange = Exchange::open(self.program, pass)?;
        let mut timing = self.timing;
        let mut launch = launch.map(Cow::Borrowed);
        if let Some(exchange) = &exchange {
            launch = launch.map(|launch| Cow::Owned(exchange.introduce(&launch)));
            // The command's own counters are needed only once a marker comes as text.
            timing.start = Start::OnRequest;
        }
        if self.probing.is_some() {
            // Each thread gets counters of its own, so those of the command stay off.
            timing.start = Start::OnRequest;
        }
        let mut held = None;
        let mut command = None;
        if let Some(launch) = launch.as_deref() {
            let family = Family::gather();
            let child = command::hold(launch)?;
            command = Some(HeldCommand { pid: child.pid() });
            held = Some((child, launch, family));
        }
        let mut run = Run::open(self.program, pass, command, timing)?;
        let held_command = held
            .as_ref()
            .map(|(child, launch, _)| (child.pid(), *launch));
        let mut session = None;
        let following = match (&self.probing, held_command) {
            (Some(probing), Some((pid, launch))) => {
                self.follow_functions(session.insert(probing.session(pass, pid)?), pid, launch)?
            }
            _ => self.follow(&run, held_command)?,
        };
        if let Some(suspension) = following.suspension() {
            run.watch(SUSPENSION, Some(suspension));
        }
        // Its slot is made now, so that nothing is allocated once counting is on.
        run.watch(COMMAND, None);
        run.watch(OBSERVER, observer.descriptor());
        run.watch(MARKERS, exchange.as_ref().and_then(Exchange::markers));
        run.watch(SIGNALS, Some(self.signals.as_fd()));
        run.watch(
            CONTROL,
            self.control.as_ref().and_then(|control| control.orders()),
        );

        // A Ctrl-C from before the fork has not reached the command, which would run to its end.
        if held.is_some()
            && let Some(caught) = self.signals.take()
        {
            return Ok(Attempt::Forestalled(caught.signal));
        }
        run.begin();
        let mut running = None;
        if let Some((child, launch, family)) = held {
            running = Some((command::release(child, launch)?, family));
        }
        let child = running.as_ref().map(|(child, _)| child);
        run.watch(COMMAND, child.map(Child::as_fd));
        let timeout = run.deadline();
        let (stop, backlog) = Backlog::during(timeout, || {
            self.drive(&mut run, child, &following, exchange.as_mut(), observer)
        });
        let mut ran = self.conclude(run, following, stop, running, observer)?;
        if let Some(exchange) = exchange {
            exchange.close(&mut ran.outcome);
        }
        if let (Some(probing), Some(session)) = (&self.probing, session) {
            match probing.conclude(session, &mut ran.outcome) {
                Conclusion::Counted => {}
                Conclusion::Lacking(error) => ran.error = Some(error.into()),
                Conclusion::Forestalled(error) => return Err(error.into()),
            }
        }
        let written = tell_the_rest(backlog, &ran.outcome, observer);
        ran.ending.write_error = ran.ending.write_error.or(written.err());
        Ok(Attempt::Ran(Box::new(ran)))
    }

    /// The read loop. Nothing in here allocates, but for a marker.
    fn drive(
        &mut self,
        run: &mut Run,
        child: Option<&Child>,
        following: &Following,
        mut exchange: Option<&mut Exchange>,
        observer: &mut dyn Observer,
    ) -> Stop {
        loop {
            match run.next() {
                Step::Interval => {
                    if let Err(error) = observer.interval(run.interval()) {
                        return Stop::WriteFailed(error);
                    }
                    // The time that output takes is no reason to sample the counters less often.
                    run.forget_cpu_time();
                }
                Step::Trouble(trouble) => observer.trouble(trouble),
                Step::Ready(SIGNALS) => match (self.signals.take(), child) {
                    (Some(caught), _) => return Stop::Interrupted(caught),
                    (None, Some(child)) if !following.is_tracing() => child.reap_others(),
                    (None, _) => {}
                },
                Step::Ready(SUSPENSION) => following.suspend(),
                Step::Ready(CONTROL) => {
                    if self.obey(run, exchange.as_deref_mut()) {
                        return Stop::Ended(End::Stopped);
                    }
                }
                Step::Ready(MARKERS) => {
                    if let Some(exchange) = &mut exchange {
                        exchange.serve(run);
                    }
                }
                Step::Ready(COMMAND) => return Stop::Ended(End::TargetEnded),
                Step::Ready(OBSERVER) => match observer.attend(&|| following.suspend()) {
                    Ok(ControlFlow::Continue(())) => run.forget_cpu_time(),
                    Ok(ControlFlow::Break(())) => return Stop::Ended(End::Stopped),
                    Err(error) => return Stop::WriteFailed(error),
                },
                Step::Ready(slot) => unreachable!("nothing is watched in slot {slot}"),
                Step::Ended(end) => return Stop::Ended(end),
            }
        }
    }

    /// Carries out the orders that have come, and says whether one was to stop.
    fn obey(&mut self, run: &mut Run, mut exchange: Option<&mut Exchange>) -> bool {
        let Some(control) = &mut self.control else {
            return false;
        };
        let mut must_stop = false;
        control.receive();
        while let Some(order) = control.next_order() {
            match (order, &mut exchange) {
                (Order::Enable, None) => run.set_enabled(true),
                (Order::Disable, None) => run.set_enabled(false),
                (Order::Switch { event, on }, None) => {
                    let is_known = run.set_event_enabled(event, on);
                    control.had_unknown_order |= !is_known;
                }
                (Order::Mark(marker, name), Some(exchange)) => {
                    exchange.recording.mark(marker, name, run)
                }
                (Order::Stop, _) => must_stop = true,
                (Order::Ping, _) => {}
                _ => control.had_unknown_order = true,
            }
            control.acknowledge();
        }
        run.watch(CONTROL, control.orders());
        must_stop
    }

    /// Stops the counters, sees the command out, and reads the last counts.
    fn conclude(
        &mut self,
        mut run: Run,
        following: Following,
        stop: Stop,
        running: Option<(Child, Family)>,
        observer: &mut dyn Observer,
    ) -> Result<Ran> {
        let mut ending = Ending::default();
        let (end, to_send) = match stop {
            Stop::Ended(end @ (End::TimedOut | End::Stopped)) => (end, Some(TERMINATE)),
            Stop::Ended(end) => (end, None),
            Stop::Interrupted(caught) => {
                ending.interrupt = Some(caught.signal);
                (End::Interrupted, Some(caught))
            }
            Stop::WriteFailed(error) => {
                // With its reader gone, the pipeline is over. A full disk is no reason to kill someone's job.
                let is_reader_gone = error.kind() == io::ErrorKind::BrokenPipe;
                ending.write_error = Some(error);
                (End::OutputFailed, is_reader_gone.then_some(TERMINATE))
            }
        };
        run.stop(end);
        let followed = following.stop(self.program);
        observer.stopped();
        ending.was_told_to_end = matches!(end, End::TimedOut | End::Stopped);

        let mut left_orphans = false;
        let exit: Option<Reaped> = match (running, to_send) {
            (None, _) => None,
            (Some((child, family)), Some(caught)) => {
                Some(family.end(child, caught, self.signals, run.deadline())?)
            }
            (Some((child, family)), None) if end == End::TargetEnded => {
                let (exit, has_orphans) = family.reap(child)?;
                left_orphans = has_orphans;
                Some(exit)
            }
            (Some((child, family)), None) => {
                let (exit, interrupt) = family.wait(child, self.signals, run.deadline())?;
                ending.interrupt = interrupt;
                Some(exit)
            }
        };
        ending.status = exit.map(|exit| exit.status);
        let usage = exit.map(|exit| CommandUsage {
            user: exit.user,
            system: exit.system,
            peak_bytes: exit.peak_bytes,
        });

        let mut outcome = run.finish(usage);
        outcome.findings.extend(followed.findings);
        if let Some(cover) = &mut outcome.total.cover {
            cover.left_orphans = left_orphans;
        }
        if let Some(status) = ending.status {
            outcome.record_exit(shell_status(status), status.signal().is_some());
        }
        Ok(Ran {
            outcome,
            ending,
            incidents: Vec::new(),
            error: followed.error,
        })
    }
}

/// Hands on what the read loop left untold. The command has ended, so this may wait for a reader.
fn tell_the_rest(
    backlog: Backlog,
    outcome: &Outcome,
    observer: &mut dyn Observer,
) -> io::Result<()> {
    let delivered = backlog.deliver();
    for &trouble in &outcome.untold_troubles {
        observer.trouble(trouble);
    }
    match &outcome.last_interval {
        Some(frame) => delivered.and(observer.interval(frame)),
        None => delivered,
    }
}
