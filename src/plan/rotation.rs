//! How the kernel lets groups take turns on the counters.

/// Which groups are on the counters at each tick of one full cycle.
///
/// The kernel puts groups on the counters in order until one does not fit, and at each tick moves
/// the first to the back. So a cycle has a tick for each group, and tick `t` starts with group `t`.
/// Groups are known here by their place in that order.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Rotation {
    /// How many groups run at each tick.
    widths: Vec<usize>,
}

impl Rotation {
    /// The rotation of groups that all fit at once.
    pub(super) fn all_on(groups: usize) -> Self {
        Self {
            widths: vec![groups; groups],
        }
    }

    /// The rotation of groups of which no two fit at once.
    pub(super) fn one_at_a_time(groups: usize) -> Self {
        Self {
            widths: vec![1; groups],
        }
    }

    pub(super) fn is_one_at_a_time(&self) -> bool {
        self.widths.iter().all(|&width| width == 1)
    }

    /// Follows the kernel's rule. `run_together` says whether these groups fit at once.
    pub(super) fn simulate(groups: usize, run_together: impl Fn(&[usize]) -> bool) -> Self {
        let mut widths = Vec::with_capacity(groups);
        for first in 0..groups {
            let mut running = Vec::new();
            for next in first..first + groups {
                running.push(next % groups);
                if !run_together(&running) {
                    running.pop();
                    break;
                }
            }
            widths.push(running.len());
        }
        Self { widths }
    }

    pub fn ticks(&self) -> usize {
        self.widths.len()
    }

    pub fn is_on(&self, group: usize, tick: usize) -> bool {
        (group + self.ticks() - tick) % self.ticks() < self.widths[tick]
    }

    /// A group's ticks end with its own, and a group behind it runs only while it does too. So its
    /// ticks are one unbroken run, which can be counted backwards from there.
    fn ticks_on(&self, group: usize) -> usize {
        let earlier = |back: usize| (group + self.ticks() - back) % self.ticks();
        (0..self.ticks())
            .take_while(|&back| self.is_on(group, earlier(back)))
            .count()
    }

    /// The share of the time for which a group is on the counters.
    pub fn coverage(&self, group: usize) -> f64 {
        self.ticks_on(group) as f64 / self.ticks() as f64
    }

    /// The ticks in a row for which a group is off the counters.
    pub fn gap(&self, group: usize) -> usize {
        self.ticks() - self.ticks_on(group)
    }

    /// The coverage of the group that has the least.
    pub fn least_coverage(&self) -> f64 {
        (0..self.ticks())
            .map(|group| self.coverage(group))
            .fold(1.0, f64::min)
    }

    pub fn longest_gap(&self) -> usize {
        (0..self.ticks())
            .map(|group| self.gap(group))
            .max()
            .unwrap_or(0)
    }

    /// Whether a group is ever on the counters together with another.
    pub(super) fn has_company(&self, group: usize) -> bool {
        (0..self.ticks()).any(|tick| self.widths[tick] > 1 && self.is_on(group, tick))
    }
}
