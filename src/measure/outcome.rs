//! What a run came to.

use std::sync::Arc;

use super::Finding;
use super::counters::Trouble;
use crate::results::{Frame, Layout};
use crate::time::Nanos;

/// Why counting ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum End {
    /// The command ended, or all the attached tasks did.
    TargetEnded,
    TimedOut,
    /// As many intervals had passed as were asked for.
    IntervalsDone,
    /// The caller stopped it, by its own choice or on an order.
    Stopped,
    /// A signal asked the process to stop.
    Interrupted,
    /// An interval could not be written.
    OutputFailed,
}

/// What a command had used when it was reaped.
#[derive(Debug, Clone, Copy)]
pub struct CommandUsage {
    pub user: Nanos,
    pub system: Nanos,
    pub peak_bytes: Option<u64>,
}

/// A run's counts, with what they cover: the target is in the layout, the span is in the frame's
/// clock, and `end` says why that span ended.
pub struct Outcome {
    pub layout: Arc<Layout>,
    pub total: Frame,
    pub end: End,
    /// What was counted after the last whole interval, if there were intervals.
    pub last_interval: Option<Frame>,
    /// The troubles that came to light after the caller's last step.
    pub untold_troubles: Vec<Trouble>,
    /// All that happened during the run and bears on its counts.
    pub findings: Vec<Finding>,
}
