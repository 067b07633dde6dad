//! One kernel group, and the totals that it gave when it was last read.

use super::Trouble;
use crate::results::reading::Reading;
use crate::sys::{Attr, Errno, Kernel, KernelGroup};
use crate::time::Nanos;

/// Words before the values in a group's record:
///
/// ```text
/// | members | time enabled | time running | leader's count | member's count ... |
/// ```
pub(super) const HEADER: usize = 3;

/// Members that pmuctl adds at the end of a group, to check on the kernel.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Witnesses {
    None,
    /// An event that counts nothing. A CPU that goes offline dissolves its groups, which only a
    /// group of two or more can show.
    Dummy,
    /// A clock and a count of context switches, by which a cgroup's running time is checked.
    Timekeepers,
}

impl Witnesses {
    pub fn attrs(self) -> Vec<Attr> {
        let software = |config| Attr::new(Attr::SOFTWARE, config);
        match self {
            Self::None => Vec::new(),
            Self::Dummy => vec![Attr::dummy()],
            Self::Timekeepers => vec![
                software(crate::table::generic::CPU_CLOCK),
                software(crate::table::generic::CONTEXT_SWITCHES),
            ],
        }
    }
}

pub(super) struct Reader {
    group: Box<dyn KernelGroup>,
    witnesses: Witnesses,
    /// Whether an exec will turn it on, so that the first order to do so must not.
    starts_on_exec: bool,
    enabled: Nanos,
    running: Nanos,
    /// Each member's count, the witnesses' included.
    counts: Vec<u64>,
    /// The leader's totals, once its CPU has gone offline and dissolved the group. The kernel
    /// no longer gives the other members' counts.
    lone_leader: Option<Reading>,
    /// Whether its totals stand still, although the kernel goes on counting.
    is_paused: bool,
    /// What the pauses have added to each word of the kernel's record.
    skipped: Vec<u64>,
}

impl Reader {
    /// `members` does not count the witnesses.
    pub fn new(
        group: Box<dyn KernelGroup>,
        members: usize,
        witnesses: Witnesses,
        starts_on_exec: bool,
    ) -> Self {
        let counts = members + witnesses.attrs().len();
        Self {
            group,
            witnesses,
            starts_on_exec,
            enabled: Nanos::ZERO,
            running: Nanos::ZERO,
            counts: vec![0; counts],
            lone_leader: None,
            is_paused: false,
            skipped: vec![0; HEADER + counts],
        }
    }

    pub fn is_dissolved(&self) -> bool {
        self.lone_leader.is_some()
    }

    pub fn set_enabled(&mut self, on: bool) -> Result<(), Trouble> {
        if on && std::mem::take(&mut self.starts_on_exec) {
            return Ok(());
        }
        self.group.set_enabled(on).map_err(Trouble::Unreadable)
    }

    /// Reads its totals, and keeps them as they are until [`Self::resume`].
    pub fn pause(&mut self, kernel: &dyn Kernel, record: &mut [u64]) -> Result<(), Trouble> {
        let outcome = self.refresh(kernel, record);
        self.is_paused = true;
        outcome
    }

    /// Goes on from the totals that it had at the pause, or turns the group on if it is off. If it
    /// cannot be read it stays paused, since it could not tell the pause from what follows.
    pub fn resume(&mut self, kernel: &dyn Kernel, record: &mut [u64]) -> Result<(), Trouble> {
        if !self.is_paused {
            return self.set_enabled(true);
        }
        let record = self.read_patiently(kernel, record);
        let record = record.map_err(Trouble::Unreadable)?;
        if record.is_empty() {
            return Err(Trouble::Evicted);
        }
        let header = [record[0], self.enabled.0, self.running.0];
        let kept = header.iter().chain(&self.counts);
        for ((skipped, word), kept) in self.skipped.iter_mut().zip(&*record).zip(kept) {
            *skipped = word.saturating_sub(*kept);
        }
        self.is_paused = false;
        Ok(())
    }

    pub fn reading(&self, member: usize) -> Reading {
        let own = Reading {
            count: self.counts[member],
            enabled: self.enabled,
            running: self.running,
            ..Reading::ZERO
        };
        match self.lone_leader {
            None => own,
            Some(leader) if member == 0 => leader,
            Some(leader) => Reading {
                lost: leader.enabled - self.enabled,
                ..own
            },
        }
    }

    /// Whether a read succeeds at the first attempt, as it does unless some copy of the group is partial.
    pub fn is_whole(&self, record: &mut [u64]) -> bool {
        self.group.read(record) != Err(Errno::CHILD)
    }

    pub fn refresh(&mut self, kernel: &dyn Kernel, record: &mut [u64]) -> Result<(), Trouble> {
        if self.is_paused {
            return Ok(());
        }
        let record = self.read_patiently(kernel, record);
        let record = record.map_err(Trouble::Unreadable)?;
        for (word, skipped) in record.iter_mut().zip(&self.skipped) {
            *word = word.saturating_sub(*skipped);
        }
        match *record {
            [] => return Err(Trouble::Evicted),
            [_, enabled, running, ref counts @ ..] if counts.len() == self.counts.len() => {
                self.counts.copy_from_slice(counts);
                self.enabled = Nanos(enabled);
                self.running = self.checked_running(Nanos(running));
            }
            [1, enabled, running, count] => {
                let (enabled, running) = (Nanos(enabled), Nanos(running));
                self.lone_leader = Some(Reading {
                    count,
                    enabled,
                    running,
                    ..Reading::ZERO
                });
            }
            _ => return Err(Trouble::Unreadable(Errno::INVAL)),
        }
        Ok(())
    }

    /// The time for which the group was really on the counters.
    ///
    /// Linux 6.12 does not advance a cgroup's clock when it rotates groups, so all the time since
    /// the last context switch goes to whichever group is on at the next. A clock that is a member
    /// of the group runs just when the group does. It starts and stops a little apart from the
    /// kernel's at every switch, though, and where switches are many the kernel's time is the
    /// better one. So the member is believed only if switches cannot explain the difference.
    fn checked_running(&self, claimed: Nanos) -> Nanos {
        const SLACK_PER_SWITCH: Nanos = Nanos::from_micros(50);
        let (Witnesses::Timekeepers, &[.., clock, switches]) = (self.witnesses, &self.counts[..])
        else {
            return claimed;
        };
        let mut slack = SLACK_PER_SWITCH * (switches + 1);
        if claimed >= self.enabled {
            // A hypervisor can stop the CPU between the readings of the two clocks, whereas a group
            // that was rotated out at all has lost far more than this.
            slack += claimed / 10;
        }
        let running = if Nanos(clock).abs_diff(claimed) > slack {
            Nanos(clock)
        } else {
            claimed
        };
        running.max(self.running).min(self.enabled)
    }

    /// An inherited group cannot be read while some descendant's copy is half built or half
    /// removed. That mostly passes in microseconds, but the other task may need our CPU to finish.
    fn read_patiently<'r>(
        &self,
        kernel: &dyn Kernel,
        record: &'r mut [u64],
    ) -> Result<&'r mut [u64], Errno> {
        const RETRIES_AT_ONCE: u32 = 3;
        const PAUSE: Nanos = Nanos::from_micros(50);
        const PATIENCE: Nanos = Nanos::from_secs(1);
        let mut failures = 0;
        let mut deadline = None;
        loop {
            match self.group.read(record) {
                Err(Errno::CHILD) => failures += 1,
                result => return result.map(|words| &mut record[..words]),
            }
            if failures > RETRIES_AT_ONCE {
                let now = kernel.now();
                if now >= *deadline.get_or_insert(now + PATIENCE) {
                    return Err(Errno::CHILD);
                }
                kernel.wait(&mut [], Some(now + PAUSE));
            }
        }
    }
}
