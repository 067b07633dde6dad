//! Where groups are opened, and which row each site adds to.

use std::collections::HashMap;

use crate::host::{Class, CpuList, Pmu};
use crate::plan::Home;
use crate::results::RowId;
use crate::sys::{CgroupFolder, Pid, Site};

/// What is counted. Threads and CPUs each come with the row that they add to.
#[derive(Clone)]
pub enum Scope {
    /// A command that is held before its exec, with its threads and children.
    Command,
    Threads {
        threads: Vec<(Pid, RowId)>,
        /// Whether uncore events are counted beside them, in the first row.
        with_uncore: bool,
    },
    Cpus(Vec<(u32, RowId)>),
}

/// A target, in the terms in which the kernel is asked to count it.
#[derive(Clone)]
pub struct Sites {
    pub scope: Scope,
    pub cgroups: HashMap<String, CgroupFolder>,
    /// For an uncore PMU, the CPUs that share each of its domains, by the CPU that owns the domain.
    /// Only a target of chosen CPUs needs to know.
    pub domains: HashMap<String, HashMap<u32, CpuList>>,
    /// Whether the threads and children that a task starts are counted too.
    pub inherit: bool,
    /// Whether threads that cannot be opened are passed over, as when counting every thread there is.
    pub best_effort: bool,
}

impl Sites {
    /// The sites of a group, each with its row. `command` is the held child.
    pub(super) fn of(&self, home: &Home, command: Pid) -> Vec<(Site, RowId)> {
        let is_wanted = |cpu: u32| home.cpus.as_ref().is_none_or(|cpus| cpus.contains(cpu));
        let is_covered = |cpu: u32| {
            is_wanted(cpu) && home.pmu.cpus.as_ref().is_none_or(|cpus| cpus.contains(cpu))
        };
        if home.pmu.class == Class::Uncore {
            // The kernel redirects any other CPU to its domain's owner, which would count it twice.
            let owners = home
                .pmu
                .cpus
                .iter()
                .flat_map(CpuList::iter)
                .filter(|&owner| is_wanted(owner));
            return owners
                .filter_map(|owner| Some((Site::Cpu(owner), self.row_of_domain(&home.pmu, owner)?)))
                .collect();
        }
        let threads = match &self.scope {
            Scope::Command => &vec![(command, RowId::new(0))],
            Scope::Threads { threads, .. } => threads,
            Scope::Cpus(cpus) => {
                let folder = home.cgroup.as_ref().and_then(|name| self.cgroups.get(name));
                let site =
                    |cpu| folder.map_or(Site::Cpu(cpu), |folder| Site::Cgroup(folder.clone(), cpu));
                return cpus
                    .iter()
                    .filter(|(cpu, _)| is_covered(*cpu))
                    .map(|&(cpu, row)| (site(cpu), row))
                    .collect();
            }
        };
        let mut sites = Vec::new();
        for &(tid, row) in threads {
            match &home.cpus {
                None => sites.push((Site::Task(tid), row)),
                Some(cpus) => {
                    let covered = cpus.iter().filter(|&cpu| is_covered(cpu));
                    sites.extend(covered.map(|cpu| (Site::TaskOnCpu(tid, cpu), row)));
                }
            }
        }
        sites
    }

    /// The row that an uncore domain adds to; `None` if the target has no part in the domain.
    fn row_of_domain(&self, pmu: &Pmu, owner: u32) -> Option<RowId> {
        match &self.scope {
            Scope::Command
            | Scope::Threads {
                with_uncore: true, ..
            } => Some(RowId::new(0)),
            Scope::Threads {
                with_uncore: false, ..
            } => None,
            Scope::Cpus(cpus) => {
                let sharers = self
                    .domains
                    .get(&pmu.name)
                    .and_then(|domains| domains.get(&owner));
                let own = cpus.iter().find(|(cpu, _)| *cpu == owner);
                let any = || {
                    cpus.iter()
                        .find(|(cpu, _)| sharers.is_some_and(|sharers| sharers.contains(*cpu)))
                };
                own.or_else(any).map(|(_, row)| *row)
            }
        }
    }

    /// Whether the target has some but not all of the CPUs that share one of `pmu`'s domains.
    pub fn splits_a_domain(&self, pmu: &Pmu) -> bool {
        let (Scope::Cpus(cpus), Some(domains)) = (&self.scope, self.domains.get(&pmu.name)) else {
            return false;
        };
        domains.values().any(|sharers| {
            let chosen = cpus
                .iter()
                .filter(|(cpu, _)| sharers.contains(*cpu))
                .count();
            chosen > 0 && chosen < sharers.as_slice().len()
        })
    }

    /// A site at which opening an event tells what opening it on the target would: one of the
    /// target's CPUs, or for any task our own thread. `None` if the target is nowhere in `home`.
    pub(super) fn stand_in(&self, home: &Home) -> Option<Site> {
        let (site, _) = self.of(home, 0).into_iter().next()?;
        Some(match site {
            Site::Task(_) | Site::TaskOnCpu(..) => Site::CALLER,
            Site::Cpu(cpu) | Site::Cgroup(_, cpu) => Site::Cpu(cpu),
        })
    }
}
