//! A plan, and the ways to count it.

use std::fmt;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use super::{Counting, Counts, Error, ErrorKind, Target, Warning, is_named};
use crate::measure::{Basis, End, Program, Run, Step, Timing};
use crate::time::Nanos;

/// Events that have been tried and packed into groups, ready to be counted any number of times.
///
/// It is cheap to clone, and can be sent to and shared between threads.
///
/// ```
/// use pmuctl::{Events, Machine, Target};
///
/// // Zen 4 has six counters, so twelve events would each be counted for half of the time.
/// let events = Events::new().events("r1,r2,r4,r5,r6,r7,r8,r9,ra,rb,rc,rd");
/// let plan = Machine::model("zen4")?.plan(&events, &Target::calling_thread())?;
/// assert_eq!(plan.predicted_share("r1"), Some(0.5));
/// # Ok::<(), pmuctl::Error>(())
/// ```
#[derive(Clone)]
pub struct Plan {
    pub(super) program: Arc<Program>,
    pub(super) target: Target,
}

impl Plan {
    pub(super) fn new(program: Program, target: Target) -> Self {
        Self {
            program: Arc::new(program),
            target,
        }
    }

    /// Whether some events will take turns on the counters, so that their counts are estimates.
    pub fn is_multiplexed(&self) -> bool {
        self.program.plan.cycle().is_some()
    }

    /// The share of the time, from 0 to 1, for which an event should be counted; `None` if the plan
    /// has no event of that name. [`Count::share`](crate::Count::share) is what it really got.
    pub fn predicted_share(&self, event: &str) -> Option<f64> {
        let columns = &self.program.request.columns;
        let id = columns.position(|column| column.shown && is_named(&column.event.name, event))?;
        let is_counted = columns[id].unsupported.is_none()
            && (columns[id].event.tool.is_some() || !self.program.plan.places[id].is_empty());
        Some(if is_counted {
            self.program.plan.coverage(id)
        } else {
            0.0
        })
    }

    /// What is already known to stand in the way of good counts.
    pub fn warnings(&self) -> Vec<Warning> {
        Warning::all_of(&self.program.findings_before(Timing::default()))
    }

    /// Counts the target for as long as `work` runs, and returns its result with the counts.
    ///
    /// The counts include the return from the system call that starts them, and the entry to the
    /// one that stops them. If the plan is multiplexed, a second thread, which is not counted
    /// unless the target is this whole process, reads the counters meanwhile to find the error bars.
    pub fn count<T>(&self, work: impl FnOnce() -> T) -> Result<(T, Counts), Error> {
        if self.is_multiplexed() {
            return self.count_and_sample(work);
        }
        let mut run = self.open(Timing::default())?;
        run.begin();
        let result = work();
        run.stop(End::Stopped);
        Ok((result, Counts::of_run(self, run, Timing::default())))
    }

    fn count_and_sample<T>(&self, work: impl FnOnce() -> T) -> Result<(T, Counts), Error> {
        // The reading end outlives the sampler, since a write to a pipe without one raises SIGPIPE.
        let (is_done, done) = io::pipe().map_err(Error::of_system)?;
        let is_done = &is_done;
        thread::scope(|scope| {
            // If `work` panics, dropping the writing end lets the sampler finish.
            let mut done = done;
            let (hand_over, handed) = mpsc::channel::<Run>();
            // The thread starts before the counters are opened, so that it does not inherit them.
            let sample = move || {
                let mut run = handed.recv().ok()?;
                run.watch(0, Some(is_done.as_fd()));
                let end = loop {
                    match run.next() {
                        Step::Ready(_) => break End::Stopped,
                        Step::Ended(end) => break end,
                        Step::Interval | Step::Trouble(_) => {}
                    }
                };
                run.stop(end);
                Some(run)
            };
            let sampler = thread::Builder::new()
                .spawn_scoped(scope, sample)
                .map_err(Error::of_system)?;

            let mut run = self.open(Timing::default())?;
            run.begin();
            let _ = hand_over.send(run);
            let result = work();
            // Closing the pipe would not do, since a child that `work` forked may hold it open.
            done.write_all(b"!").map_err(Error::of_system)?;
            match sampler.join() {
                Ok(Some(run)) => Ok((result, Counts::of_run(self, run, Timing::default()))),
                Ok(None) => unreachable!("the run was handed over"),
                Err(panic) => std::panic::resume_unwind(panic),
            }
        })
    }

    /// Starts counting, until [`Counting::stop`].
    pub fn start(&self) -> Result<Counting, Error> {
        Counting::start(self, Timing::default())
    }

    /// The same, with a [`Step::Interval`](crate::Step) each time that `interval` has passed.
    pub fn start_with_interval(&self, interval: Duration) -> Result<Counting, Error> {
        if interval.is_zero() {
            return Err(Error::new(
                ErrorKind::InvalidInput,
                "an interval must be longer than 0",
            ));
        }
        Counting::start(
            self,
            Timing {
                interval: Some(Nanos::from(interval)),
                ..Timing::default()
            },
        )
    }

    pub(super) fn open(&self, timing: Timing) -> Result<Run, Error> {
        if self.program.settings.basis != Basis::Machine {
            return Err(Error::new(
                ErrorKind::InvalidInput,
                "a plan for another machine cannot be counted",
            ));
        }
        Run::open(&self.program, 0, None, timing).map_err(Error::of_open)
    }
}

impl fmt::Debug for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Plan")
            .field("target", &self.target)
            .finish_non_exhaustive()
    }
}
