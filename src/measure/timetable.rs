//! When counting starts, when intervals fall due, and when it stops.

use crate::time::Nanos;

/// Intervals that are overdue by less than this are made up for; after a longer stop they are skipped.
const CATCH_UP: Nanos = Nanos::from_millis(50);

/// When counting starts.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Start {
    #[default]
    AtOnce,
    After(Nanos),
    /// Only when the caller turns it on.
    OnRequest,
}

/// How a run is to be timed.
#[derive(Debug, Clone, Copy, Default)]
pub struct Timing {
    pub start: Start,
    /// Whether the caller may turn counting off and on.
    pub is_controlled: bool,
    /// How often the counts so far are reported.
    pub interval: Option<Nanos>,
    /// After how many intervals counting ends.
    pub interval_count: Option<u64>,
    /// After how long counting ends.
    pub timeout: Option<Nanos>,
}

impl Timing {
    /// Whether counting may be off for some of the time that the target runs.
    pub fn may_pause(self) -> bool {
        self.start != Start::AtOnce || self.is_controlled
    }
}

/// Something whose time has come.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Due {
    Start,
    Timeout,
    Interval,
}

/// The deadlines of one run, as moments on the monotonic clock.
pub(super) struct Timetable {
    timing: Timing,
    /// Where times are measured from: the beginning, or the end of the delay.
    origin: Nanos,
    start: Option<Nanos>,
    timeout: Option<Nanos>,
    interval: Option<Nanos>,
    intervals: u64,
    /// Whether a deadline has been put off, because one of the caller's descriptors was ready too.
    is_passed_over: bool,
}

impl Timetable {
    pub fn new(timing: Timing, now: Nanos) -> Self {
        let start = match timing.start {
            Start::After(delay) => Some(now + delay),
            Start::AtOnce | Start::OnRequest => None,
        };
        Self {
            timing,
            origin: now,
            start,
            timeout: timing.timeout.map(|timeout| now + timeout),
            interval: timing
                .interval
                .map(|interval| start.unwrap_or(now) + interval),
            intervals: 0,
            is_passed_over: false,
        }
    }

    pub fn elapsed(&self, now: Nanos) -> Nanos {
        now - self.origin
    }

    pub fn timeout(&self) -> Option<Nanos> {
        self.timeout
    }

    pub fn has_had_all_intervals(&self) -> bool {
        self.timing.interval_count == Some(self.intervals)
    }

    /// The earliest deadline.
    pub fn next_due(&self) -> Option<Nanos> {
        [self.start, self.timeout, self.interval]
            .into_iter()
            .flatten()
            .min()
    }

    /// Puts off what is due while the caller attends to a descriptor, and says whether it could.
    /// It can once, so that a command's end is noticed before a deadline that fell with it. It cannot
    /// twice in a row, or a descriptor that is always ready would hold up every deadline.
    pub fn defer_once(&mut self, now: Nanos) -> bool {
        let is_due = self.next_due().is_some_and(|due| due <= now);
        let must_not_wait = is_due && self.is_passed_over;
        self.is_passed_over = is_due && !must_not_wait;
        !must_not_wait
    }

    /// The first thing that is due, which is then struck off or rescheduled.
    pub fn take_due(&mut self, now: Nanos) -> Option<Due> {
        self.is_passed_over = false;
        if let Some(start) = self.start.take_if(|start| *start <= now) {
            self.origin = start;
            return Some(Due::Start);
        }
        if self.timeout.is_some_and(|timeout| timeout <= now) {
            return Some(Due::Timeout);
        }
        let due = self.interval.filter(|&due| due <= now)?;
        let period = self.timing.interval?;
        let late = now - due;
        let skipped = if late > CATCH_UP {
            late.0 / period.0
        } else {
            0
        };
        // The schedule is absolute, so the time that reading and printing take does not add up.
        self.interval = Some(due + period * (1 + skipped));
        self.intervals += 1;
        Some(Due::Interval)
    }
}
