//! Finds out whether a group can run by running it.
//!
//! Opening proves nothing: the kernel checks a new group against an idle PMU, blind to the NMI
//! watchdog, a hypervisor or another tool.
//!
//! The kernel hands out counters in this order: pinned on a CPU, pinned on a task, flexible on a
//! CPU, flexible on a task. A trial of core events is a flexible group on a thread of our own, so it
//! comes last. It therefore sees all that others hold, and takes nothing from them. A pinned trial
//! would do neither, and a pinned event that it pushed off would never count again.

use std::cell::RefCell;
use std::collections::HashMap;

use super::reader::HEADER;
use super::{Scope, Sites};
use crate::events::Part;
use crate::host::Class;
use crate::plan::{Home, Reach, Trials, Verdict};
use crate::sys::{Attr, Errno, GroupOptions, Kernel, KernelGroup, Site};

/// Of many CPUs, this many are tried. A group that starves on another is split when it does.
const MOST_CPUS: usize = 8;

/// Runs trial groups where the target will run, and remembers what became of them.
pub struct Prober<'a> {
    kernel: &'a dyn Kernel,
    sites: &'a Sites,
    benches: RefCell<Vec<Bench>>,
}

/// Where one home's trials are run, and their results so far.
struct Bench {
    home: Home,
    /// Where groups are opened: our own thread, or for an uncore PMU one of its CPUs.
    site: Site,
    /// The CPUs to try, with the one that last crowded a group out first.
    cpus: Vec<u32>,
    /// Whether the target can run on every CPU that the calling thread can.
    covers_caller: bool,
    verdicts: HashMap<(Vec<Attr>, Reach), Verdict>,
    admitted: HashMap<Vec<Attr>, usize>,
}

impl<'a> Prober<'a> {
    pub fn new(kernel: &'a dyn Kernel, sites: &'a Sites) -> Self {
        Self {
            kernel,
            sites,
            benches: RefCell::default(),
        }
    }

    fn with_bench<T>(&self, leader: &Part, work: impl FnOnce(&mut Bench) -> T) -> T {
        let home = Home {
            pmu: leader.pmu.clone(),
            cpus: leader.cpus.clone(),
            cgroup: None,
        };
        let mut benches = self.benches.borrow_mut();
        let index = benches
            .iter()
            .position(|bench| bench.home == home)
            .unwrap_or(benches.len());
        if index == benches.len() {
            benches.push(self.bench(home));
        }
        work(&mut benches[index])
    }

    fn bench(&self, home: Home) -> Bench {
        let (site, cpus) = match home.pmu.class {
            Class::Core => (Site::CALLER, self.cpus_to_visit(&home)),
            Class::Uncore | Class::Software => {
                let sites = self.sites.of(&home, 0);
                let site = self.sites.stand_in(&home).unwrap_or(Site::CALLER);
                (
                    site,
                    sites.iter().filter_map(|(site, _)| site.cpu()).collect(),
                )
            }
        };
        let covers_caller = home.pmu.class == Class::Core
            && self
                .kernel
                .affinity(0)
                .is_ok_and(|ours| ours.iter().all(|cpu| cpus.contains(cpu)));
        let step = cpus.len().div_ceil(MOST_CPUS).max(1);
        let cpus = cpus.into_iter().step_by(step).collect();
        Bench {
            home,
            site,
            cpus,
            covers_caller,
            verdicts: HashMap::new(),
            admitted: HashMap::new(),
        }
    }

    /// The CPUs of a core PMU on which the target can run.
    fn cpus_to_visit(&self, home: &Home) -> Vec<u32> {
        let ours = self.kernel.affinity(0).unwrap_or_default();
        let mut cpus: Vec<u32> = match &self.sites.scope {
            Scope::Command => ours.clone(),
            Scope::Threads { threads, .. } => threads
                .iter()
                .flat_map(|&(tid, _)| self.kernel.affinity(tid).unwrap_or_default())
                .collect(),
            Scope::Cpus(cpus) => cpus.iter().map(|&(cpu, _)| cpu).collect(),
        };
        cpus.sort_unstable();
        cpus.dedup();
        let limits = || home.pmu.cpus.iter().chain(&home.cpus);
        cpus.retain(|&cpu| limits().all(|list| list.contains(cpu)));
        // A task may yet move to a kind of core that it is not allowed on now.
        if cpus.is_empty() {
            cpus.extend(limits().last().and_then(|list| list.first()));
        }
        // CPUs that we were kept off may be isolated for work that must not be interrupted.
        if cpus.iter().any(|cpu| ours.contains(cpu)) {
            cpus.retain(|cpu| ours.contains(cpu));
        }
        cpus
    }
}

impl Trials for Prober<'_> {
    fn admitted(&self, parts: &[&Part]) -> usize {
        let Some(attrs) = flexible_attrs(parts).filter(|attrs| !attrs.is_empty()) else {
            return 0;
        };
        self.with_bench(parts[0], |bench| {
            let open = |attrs: &Vec<Attr>| {
                open_group(self.kernel, attrs, &bench.site).map_or(0, |(_, size)| size)
            };
            *bench.admitted.entry(attrs).or_insert_with_key(open)
        })
    }

    fn run(&self, parts: &[&Part], reach: Reach) -> Verdict {
        let Some(attrs) = flexible_attrs(parts) else {
            return Verdict::Refused;
        };
        self.with_bench(parts[0], |bench| {
            let key = (attrs, reach);
            if let Some(&known) = bench.verdicts.get(&key) {
                return known;
            }
            let verdict = bench.run(self.kernel, &key.0, reach);
            bench.verdicts.insert(key, verdict);
            verdict
        })
    }
}

/// Why a trial failed.
enum Failure {
    Refused,
    /// It did not get on the counters of the CPU at this index.
    CrowdedOut(usize),
}

impl Bench {
    fn run(&mut self, kernel: &dyn Kernel, attrs: &[Attr], reach: Reach) -> Verdict {
        // A first trial of one event may be on any CPU, and this one saves starting a thread.
        let is_first_and_lone = self.verdicts.is_empty() && attrs.len() == 1;
        if is_first_and_lone
            && reach == Reach::TightestCpu
            && self.covers_caller
            && runs_here(kernel, attrs)
        {
            return Verdict::Runs;
        }
        let count = if reach == Reach::AllCpus {
            self.cpus.len()
        } else {
            self.cpus.len().min(1)
        };
        let cpus = &self.cpus[..count];
        let outcome = match self.site {
            Site::Cpu(_) => try_on_whole_cpus(kernel, attrs, cpus),
            _ if self.home.pmu.class == Class::Core => {
                try_on_a_thread_of_its_own(kernel, attrs, cpus)
            }
            _ => try_on_this_thread(kernel, attrs, &[]),
        };
        match outcome {
            Ok(()) => Verdict::Runs,
            Err(Failure::Refused) => Verdict::Refused,
            Err(Failure::CrowdedOut(index)) => {
                if index > 0 {
                    self.cpus.swap(0, index);
                    self.verdicts
                        .retain(|(_, reach), _| *reach == Reach::AllCpus);
                }
                Verdict::CrowdedOut
            }
        }
    }
}

/// Whether the group gets on the counters of the CPU that the caller is on.
fn runs_here(kernel: &dyn Kernel, attrs: &[Attr]) -> bool {
    match Trial::open(kernel, attrs, &Site::CALLER) {
        Ok(mut trial) => matches!(trial.gets_on(), Ok(true)),
        Err(_) => false,
    }
}

/// Uncore events cannot follow a thread. A flexible group on a CPU goes behind those already there.
fn try_on_whole_cpus(kernel: &dyn Kernel, attrs: &[Attr], cpus: &[u32]) -> Result<(), Failure> {
    for (index, &cpu) in cpus.iter().enumerate() {
        let mut trial = Trial::open(kernel, attrs, &Site::Cpu(cpu))?;
        if !trial.gets_on()? {
            return Err(Failure::CrowdedOut(index));
        }
    }
    Ok(())
}

/// Moving the caller between CPUs would change its affinity, which the command would inherit.
fn try_on_a_thread_of_its_own(
    kernel: &dyn Kernel,
    attrs: &[Attr],
    cpus: &[u32],
) -> Result<(), Failure> {
    std::thread::scope(|scope| {
        match std::thread::Builder::new()
            .spawn_scoped(scope, || try_on_this_thread(kernel, attrs, cpus))
        {
            Ok(thread) => thread
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
            // At its limit of tasks, the process can still learn what an idle PMU would take.
            Err(_) => try_on_this_thread(kernel, attrs, &[]),
        }
    })
}

/// With no CPU that the thread can reach, the group is only opened.
fn try_on_this_thread(kernel: &dyn Kernel, attrs: &[Attr], cpus: &[u32]) -> Result<(), Failure> {
    let mut trial = Trial::open(kernel, attrs, &Site::CALLER)?;
    for (index, &cpu) in cpus.iter().enumerate() {
        if kernel.move_to(cpu).is_ok() && !trial.gets_on()? {
            return Err(Failure::CrowdedOut(index));
        }
    }
    Ok(())
}

/// An open trial group.
struct Trial {
    group: Box<dyn KernelGroup>,
    record: Vec<u64>,
}

impl Trial {
    fn open(kernel: &dyn Kernel, attrs: &[Attr], site: &Site) -> Result<Self, Failure> {
        match open_group(kernel, attrs, site) {
            Ok((group, size)) if size == attrs.len() => Ok(Self {
                group,
                record: vec![0; HEADER + size],
            }),
            _ => Err(Failure::Refused),
        }
    }

    /// Turns the group on for an instant, and says whether it was on the counters.
    fn gets_on(&mut self) -> Result<bool, Failure> {
        let (enabled, running) = (self.record[1], self.record[2]);
        let blink = self
            .group
            .set_enabled(true)
            .and_then(|()| self.group.set_enabled(false));
        blink
            .and_then(|()| self.group.read(&mut self.record))
            .map_err(|_| Failure::Refused)?;
        // A coarse clock may not have moved at all, and then shows nothing either way.
        Ok(self.record[2] > running || self.record[1] == enabled)
    }
}

/// Opens as many of `attrs` as the kernel admits to one group, and says how many that is.
fn open_group(
    kernel: &dyn Kernel,
    attrs: &[Attr],
    site: &Site,
) -> Result<(Box<dyn KernelGroup>, usize), Errno> {
    // Arm's check at open leaves out a disabled leader, unless it is to start on exec.
    let options = GroupOptions {
        enable_on_exec: true,
        ..GroupOptions::at(site.clone())
    };
    let mut group = kernel.open(attrs[0], &options)?;
    let members = attrs[1..]
        .iter()
        .take_while(|&&member| group.add(member).is_ok())
        .count();
    Ok((group, 1 + members))
}

fn flexible_attrs(parts: &[&Part]) -> Option<Vec<Attr>> {
    let mut attrs = Vec::with_capacity(parts.len());
    for part in parts {
        let mut attr = part.attr()?;
        attr.flags.pinned = false;
        attr.flags.exclusive = false;
        attrs.push(attr);
    }
    Some(attrs)
}
