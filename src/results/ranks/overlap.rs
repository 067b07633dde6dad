//! Notices ranks that counted the same CPUs or the same tasks, whose events a sum would hold twice.

use std::collections::{HashMap, HashSet};

use super::JobFinding;
use crate::results::Target;
use crate::sys::Pid;

/// This is what the ranks so far have counted on one host.
#[derive(Default)]
struct Claimed {
    has_every_cpu: bool,
    cpus: HashSet<u32>,
    tasks: HashSet<Pid>,
}

impl Claimed {
    /// Adds a rank's target, and says whether any of it had been counted already.
    fn claim(&mut self, target: &Target) -> bool {
        let mut overlaps = false;
        match target {
            Target::Command | Target::CallingThread => {}
            Target::Cpus(None) => {
                overlaps = self.has_every_cpu || !self.cpus.is_empty();
                self.has_every_cpu = true;
            }
            Target::Cpus(Some(cpus)) => {
                overlaps = self.has_every_cpu || cpus.iter().any(|cpu| self.cpus.contains(&cpu));
                self.cpus.extend(cpus.iter());
            }
            Target::Tasks { processes, threads } => {
                let ids = || processes.iter().chain(threads);
                overlaps = ids().any(|id| self.tasks.contains(id));
                self.tasks.extend(ids());
            }
        }
        overlaps
    }
}

/// This follows what a job's ranks counted on each host.
#[derive(Default)]
pub(super) struct Overlap {
    by_host: HashMap<String, Claimed>,
    finding: Option<JobFinding>,
}

impl Overlap {
    pub fn add(&mut self, host: &str, target: &Target) {
        if *target == Target::Command {
            return;
        }
        let host = host.to_owned();
        if self.by_host.entry(host.clone()).or_default().claim(target) {
            self.finding = Some(match target {
                Target::Cpus(_) => JobFinding::CountedTwice { host },
                _ => JobFinding::SameTasks { host },
            });
        }
    }

    /// The latest overlap, if there has been one.
    pub fn finding(&self) -> Option<&JobFinding> {
        self.finding.as_ref()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn overlaps(ranks: &[(&str, &str)]) -> bool {
        let mut overlap = Overlap::default();
        for &(host, cpus) in ranks {
            overlap.add(host, &Target::Cpus(cpus.parse().ok()));
        }
        overlap.finding().is_some()
    }

    #[test]
    fn sets_of_cpus_overlap_however_they_are_spelt() {
        assert!(overlaps(&[("a", "every"), ("a", "3")]));
        assert!(overlaps(&[("a", "3"), ("a", "every")]));
        assert!(overlaps(&[("a", "0-3"), ("a", "8"), ("a", "3,4")]));
        assert!(!overlaps(&[("a", "0-3"), ("a", "4-7"), ("b", "every")]));
    }
}
