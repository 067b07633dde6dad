//! Finds the rate of the CPU's own clock, which markers read because that takes one instruction.

use crate::sys::markers::ticks;
use crate::sys::{Kernel, Linux};
use crate::time::Nanos;

/// A tick rate is found by reading the CPU's clock beside the kernel's, before and after a run.
pub(super) struct TickRate {
    start: ClockPair,
}

/// A clock pair is what both clocks read at one time.
struct ClockPair {
    ticks: u64,
    time: Nanos,
}

impl TickRate {
    pub fn start() -> Self {
        Self {
            start: ClockPair::now(),
        }
    }

    /// The nanoseconds in a tick.
    pub fn finish(&self) -> f64 {
        let end = ClockPair::now();
        let ticks = end.ticks.wrapping_sub(self.start.ticks).max(1);
        (end.time - self.start.time).as_f64() / ticks as f64
    }
}

impl ClockPair {
    /// An interrupt may come between the two readings, so the closest of several pairs is taken.
    fn now() -> Self {
        const TRIES: usize = 5;
        let mut best = Self::try_once();
        for _ in 1..TRIES {
            best = std::cmp::min_by_key(best, Self::try_once(), |(_, doubt)| *doubt);
        }
        best.0
    }

    fn try_once() -> (Self, Nanos) {
        let before = Linux.now();
        let ticks = ticks();
        let doubt = Linux.now() - before;
        let time = before + doubt / 2;
        (Self { ticks, time }, doubt)
    }
}
