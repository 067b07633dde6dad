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
    has_command: bool,
}

impl Claimed {
    /// Adds a rank's target, and says whether any of it had been counted already.
    fn claim(&mut self, target: &Target) -> bool {
        let mut overlaps = false;
        match target {
            Target::Command | Target::CallingThread => self.has_command = true,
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

    fn has_cpus_and_tasks(&self) -> bool {
        let has_cpus = self.has_every_cpu || !self.cpus.is_empty();
        has_cpus && (self.has_command || !self.tasks.is_empty())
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
        let host = host.to_owned();
        let claimed = self.by_host.entry(host.clone()).or_default();
        if claimed.claim(target) {
            self.finding = Some(match target {
                Target::Cpus(_) => JobFinding::CountedTwice { host },
                _ => JobFinding::SameTasks { host },
            });
        } else if claimed.has_cpus_and_tasks() && self.finding.is_none() {
            self.finding = Some(JobFinding::TasksOnCountedCpus { host });
        }
    }

    /// One of the overlaps, if there has been any.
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
