//! What a run came to.

use std::sync::Arc;

use super::Finding;
use super::counters::Trouble;
#[cfg(feature = "cli")]
use crate::results::Gap;
use crate::results::{End, Frame, Layout};
use crate::time::Nanos;

/// What a command had used when it was reaped.
#[derive(Debug, Clone, Copy)]
pub struct CommandUsage {
    pub user: Nanos,
    pub system: Nanos,
    pub peak_bytes: Option<u64>,
}

/// An outcome is a run's counts. The target is in the layout, and the total's cover says how much of
/// the run they are of.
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

#[cfg(feature = "cli")]
impl Outcome {
    /// Records how the command ended, which only the caller that reaped it knows.
    pub fn record_exit(&mut self, status: u8, died_of_signal: bool) {
        if died_of_signal && self.end == End::TargetEnded {
            self.end = End::Killed;
            self.record_gap(Gap::Rest);
        }
        if let Some(cover) = &mut self.total.cover {
            cover.end = self.end;
            cover.exit_status = Some(status);
        }
    }

    pub fn record_gap(&mut self, gap: Gap) {
        if let Some(cover) = &mut self.total.cover {
            cover.gaps.insert(gap);
        }
    }
}
