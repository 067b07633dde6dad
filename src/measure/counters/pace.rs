//! Says when to read the counters between frames.

use crate::sys::Kernel;
use crate::time::Nanos;

/// Polling may take this much of a CPU: one part in 250, which leaves a margin below 0.5%.
const BUDGET: u64 = 250;

/// Intel's top-down counts are rounded between reads, and so should be read about this often.
pub(super) const LONGEST_PERIOD: Nanos = Nanos::from_secs(1);

/// Why the counters are read between frames.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Purpose {
    /// To see how multiplexed events vary. That is done once a tick where it is cheap.
    Sample { tick: Nanos },
    /// To see that no group is kept off the counters. That is done less often as the run goes on,
    /// so that no more than about an eighth of it can be missed.
    Check { patience: Nanos },
}

/// Spaces the reads so that they stay within the budget, however many CPUs and groups there are,
/// and however dear it is to wake up.
pub(super) struct Pace {
    pub purpose: Purpose,
    /// What one wake-up and its reads have lately cost.
    cost: Option<Nanos>,
    /// This thread's CPU time when `due` was set.
    cpu_time: Nanos,
    due: Nanos,
}

impl Pace {
    pub fn new(purpose: Purpose) -> Self {
        Self {
            purpose,
            cost: None,
            cpu_time: Nanos::ZERO,
            due: Nanos::ZERO,
        }
    }

    pub fn due(&self) -> Nanos {
        self.due
    }

    /// Keeps the CPU time that this thread has used so far from being charged to the next poll.
    pub fn forget_cpu_time(&mut self, kernel: &dyn Kernel) {
        self.cpu_time = kernel.cpu_time();
    }

    /// After a poll: charges to it all the CPU time since it was scheduled.
    pub fn polled(&mut self, kernel: &dyn Kernel, time_on: Nanos) {
        let spent = kernel.cpu_time() - self.cpu_time;
        self.cost = Some(match self.cost {
            Some(cost) => (cost * 3 + spent) / 4,
            // The first poll also pays for page faults and cold caches, which the next will not.
            None => spent / 2,
        });
        self.restart(kernel, time_on);
    }

    /// When counting starts, and after a frame, whose reads serve as a poll at no cost to us.
    pub fn restart(&mut self, kernel: &dyn Kernel, time_on: Nanos) {
        let period = match self.purpose {
            Purpose::Sample { tick } => tick,
            // A little more than the patience, since the task's clock runs behind the wall's.
            Purpose::Check { patience } => {
                (patience + patience / 4).max((time_on / 8).min(LONGEST_PERIOD))
            }
        };
        self.cpu_time = kernel.cpu_time();
        self.due = kernel.now() + period.max(self.cost.unwrap_or_default() * BUDGET);
    }
}
