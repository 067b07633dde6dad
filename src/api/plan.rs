//! A plan, and the ways to count it.

use std::fmt;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use super::names::AskedNames;
use super::{Counting, Counts, Error, ErrorKind, Target, Warning};
use crate::measure::counters::OpenError;
use crate::measure::{Basis, End, Program, Run, Timing};
use crate::results;
use crate::time::Nanos;

/// Events that have been tried and packed into groups, ready to be counted any number of times.
///
/// It is cheap to clone, and can be sent to and shared between threads. It keeps its tracepoints
/// registered, so that counts start and stop quickly; dropping it can take tens of milliseconds for each.
///
/// ```
/// use pmuctl::{Events, Machine, Target};
///
/// // Zen 4 has six counters, so twelve events would each be counted for half of the time.
/// let events = Events::new().with_events("r1,r2,r4,r5,r6,r7,r8,r9,ra,rb,rc,rd");
/// let plan = Machine::model("zen4")?.plan(&events, &Target::calling_thread())?;
/// assert_eq!(plan.predicted_share("r1"), Some(0.5));
/// # Ok::<(), pmuctl::Error>(())
/// ```
#[derive(Clone)]
pub struct Plan {
    pub(super) program: Arc<Program>,
    pub(super) target: Target,
    pub(super) names: Arc<AskedNames>,
}

impl Plan {
    pub(super) fn new(program: Program, target: Target, names: AskedNames) -> Self {
        Self {
            names: Arc::new(names),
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
        let id = self.program.columns[self.names.find(&self.program.layout, event)?.index()];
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
    /// Stopping then waits for a read that is under way.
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
        let shared = Mutex::new(None);
        let result = thread::scope(|scope| {
            // Dropping the sender ends the sampler, also if `work` panics.
            let (_keeps_sampling, is_done) = mpsc::channel();
            // The thread starts before the counters are opened, so that it does not inherit them.
            let sampler = thread::Builder::new().spawn_scoped(scope, || sample(&shared, is_done));
            sampler.map_err(Error::of_system)?;

            let run = self.open(Timing::default())?;
            lock(&shared).insert(run).begin();
            let result = work();
            if let Some(run) = &mut *lock(&shared) {
                run.stop(End::Stopped);
            }
            Ok(result)
        })?;
        let run = lock(&shared).take().expect("it was opened before the work");
        Ok((result, Counts::of_run(self, run, Timing::default())))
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
        let counts_all_cpus = self.program.settings.target == results::Target::Cpus(None);
        if counts_all_cpus && self.program.host.is_out_of_date() {
            return Err(Error::new(
                ErrorKind::NoTarget,
                "the online CPUs have changed since the plan was made",
            ));
        }
        // They are listed first, since a thread that is born after the opening inherits counters.
        let newcomers = self.program.threads_without_rows();
        let mut run = Run::open(&self.program, 0, None, timing).map_err(Error::of_open)?;
        for tid in newcomers {
            match run.add_thread(tid) {
                Ok(_) | Err(OpenError::Gone) => {}
                Err(error) => return Err(Error::of_open(error)),
            }
        }
        Ok(run)
    }
}

fn lock(shared: &Mutex<Option<Run>>) -> MutexGuard<'_, Option<Run>> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Reads the counters whenever that is due, until the sender of `is_done` is dropped.
fn sample(shared: &Mutex<Option<Run>>, is_done: Receiver<()>) {
    // Waking this thread would be counted as part of the work, so it looks for the start by itself.
    const LOOK_AGAIN: Duration = Duration::from_millis(1);
    let mut pause = LOOK_AGAIN;
    let mut is_first_look = true;
    while is_done.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
        let Some(run) = &mut *lock(shared) else {
            continue;
        };
        if std::mem::take(&mut is_first_look) {
            run.forget_cpu_time();
        }
        match run.poll_if_due() {
            Some(left) => pause = left.into(),
            None => return,
        }
    }
}

impl fmt::Debug for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Plan")
            .field("target", &self.target)
            .finish_non_exhaustive()
    }
}
