//! Counting that the caller drives.

use std::fmt;
use std::os::fd::BorrowedFd;

use super::request::task_id;
use super::{Counts, End, Error, ErrorKind, Plan, Warning};
use crate::measure::{self, Run, Timing};
use crate::results::Target;
use crate::sys::{Errno, TaskEnd, is_denial};

/// Counters that are open and counting. Dropping it closes them.
///
/// The kernel counts by itself, so it is enough to call [`stop`](Self::stop) at the end. Calling
/// [`wait`](Self::wait) in between gives intervals and the target's end. It also lets pmuctl look
/// at multiplexed events as they go, which narrows their error bars, and regroup them if another
/// program takes their counters.
///
/// ```
/// use std::time::Duration;
/// use pmuctl::{End, Events, Machine, Step, Target};
///
/// let mut child = std::process::Command::new("sleep").arg("0.1").spawn()?;
/// let events = Events::new().with_events("task-clock");
/// let plan = Machine::local()?.plan(&events, &Target::process(child.id()))?;
/// let mut counting = plan.start_with_interval(Duration::from_millis(20))?;
/// loop {
///     match counting.wait(&[]) {
///         Step::Interval => println!("{:?}", counting.interval().event("task-clock")),
///         Step::Ended(_) => break,
///         _ => {}
///     }
/// }
/// assert_eq!(counting.stop().end(), Some(End::TargetEnded));
/// child.wait()?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Counting {
    plan: Plan,
    timing: Timing,
    run: Run,
    interval: Counts,
    /// The thread that started the counting.
    starter: u32,
    end: Option<End>,
}

/// Why [`Counting::wait`] returned.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Step {
    /// An interval has passed, and [`Counting::interval`] has its counts.
    Interval,
    /// The descriptor at this index is ready to be read.
    Ready(usize),
    /// Something has happened that makes some counts worth less.
    Warning(Warning),
    /// There is no more to count. [`Counting::stop`] gives the totals.
    Ended(End),
}

impl Counting {
    pub(super) fn start(plan: &Plan, timing: Timing) -> Result<Self, Error> {
        let mut run = plan.open(timing)?;
        let interval = Counts::empty(plan, &run);
        let starter = rustix::thread::gettid()
            .as_raw_nonzero()
            .get()
            .unsigned_abs();
        let plan = plan.clone();
        run.begin();
        Ok(Self {
            plan,
            timing,
            run,
            interval,
            starter,
            end: None,
        })
    }

    /// Waits until an interval has passed, the target has ended, or one of `also` is ready to be read.
    ///
    /// If there are intervals, a last short one comes before the end, so they add up to the total.
    /// Only a thread or a process can end, so other targets need an interval or a descriptor for
    /// this to return. It allocates nothing, unless `also` is longer than ever before.
    ///
    /// # Panics
    /// If a seccomp filter forbids `ppoll`.
    pub fn wait(&mut self, also: &[BorrowedFd<'_>]) -> Step {
        if let Some(end) = self.end {
            return Step::Ended(end);
        }
        for (slot, &fd) in also.iter().enumerate() {
            self.run.watch(slot, Some(fd));
        }
        self.run.forget_cpu_time();
        let step = self.run.next();
        for slot in 0..also.len() {
            self.run.watch(slot, None);
        }
        match step {
            measure::Step::Interval => {
                self.interval.fill(self.run.interval());
                Step::Interval
            }
            measure::Step::Ready(slot) => Step::Ready(slot),
            measure::Step::Trouble(trouble) => Step::Warning(Warning::of_trouble(trouble)),
            measure::Step::Ended(end) => {
                self.run.stop(end);
                self.end = Some(End::of(end));
                if self.timing.interval.is_none() {
                    return Step::Ended(End::of(end));
                }
                self.end_interval();
                Step::Interval
            }
        }
    }

    /// Reads the counters now, and gives what was counted since the last interval or the start.
    /// That becomes the latest interval, and counting goes on.
    pub fn end_interval(&mut self) -> &Counts {
        self.run.end_interval();
        self.interval.fill(self.run.interval());
        &self.interval
    }

    /// The counts of the latest interval. Before the first, nothing in them is counted.
    pub fn interval(&self) -> &Counts {
        &self.interval
    }

    /// Counts one more thread from now on. If threads have rows, it gets a new one after the rest.
    ///
    /// The target does not end until this thread has too. A thread that was named before is refused.
    /// One that was started while its parent was being counted is counted already, and would
    /// be counted twice, unless the target is [`without_children`](crate::Target::without_children).
    pub fn add_thread(&mut self, tid: u32) -> Result<(), Error> {
        if matches!(self.run.layout().target, Target::Cpus(_)) {
            return Err(Error::new(
                ErrorKind::InvalidInput,
                "a thread cannot be added to a count of CPUs",
            ));
        }
        if tid == 0 {
            return Err(Error::new(ErrorKind::NoTarget, "there is no thread 0"));
        }
        if self.end.is_some() {
            return Err(Error::new(ErrorKind::InvalidInput, "counting has ended"));
        }
        let is_it = |&(member, _): &(u32, _)| member == tid || member == 0 && tid == self.starter;
        if self.run.members().iter().any(is_it) {
            return Err(Error::new(
                ErrorKind::InvalidInput,
                format!("thread {tid} is counted already"),
            ));
        }
        let end = TaskEnd::of_thread(task_id(tid)).map_err(|errno| {
            let kind = match errno {
                Errno::SRCH => ErrorKind::NoTarget,
                _ if is_denial(errno) => ErrorKind::PermissionDenied,
                _ => ErrorKind::System,
            };
            Error::new(kind, format!("cannot watch thread {tid}: {errno}"))
        })?;
        self.run.add_thread(task_id(tid)).map_err(Error::of_open)?;
        self.run.wait_also_for(end);
        self.interval = Counts::empty(&self.plan, &self.run);
        self.interval.fill(self.run.interval());
        Ok(())
    }

    /// Stops counting, and gives the totals since the start.
    pub fn stop(self) -> Counts {
        Counts::of_run(&self.plan, self.run, self.timing)
    }
}

impl fmt::Debug for Counting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Counting")
            .field("plan", &self.plan)
            .finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use crate::sys::allocations;
    use crate::{Events, Machine, Step, Target};

    #[test]
    fn waiting_for_intervals_and_reading_them_allocates_nothing() {
        let events = Events::new()
            .with_events("task-clock,page-faults")
            .with_metrics("rate=page\\-faults/task\\-clock");
        let plan = Machine::local()
            .unwrap()
            .plan(&events, &Target::calling_thread())
            .unwrap();
        let mut counting = plan.start_with_interval(Duration::from_millis(1)).unwrap();

        let before = allocations::so_far();
        for _ in 0..20 {
            assert_eq!(counting.wait(&[]), Step::Interval);
            assert!(
                counting
                    .interval()
                    .event("task-clock")
                    .unwrap()
                    .value()
                    .exact()
                    > Some(0)
            );
        }
        assert_eq!(allocations::so_far(), before);
    }
}
