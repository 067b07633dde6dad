//! Opens one of the plan's groups at one site, with all that watches over it.

use std::ffi::CString;

use super::clocks::{ClockId, Clocks};
use super::group::{Arrangement, Check, OpenGroup, Yardstick};
use super::reader::{HEADER, Reader, Witnesses};
use super::{OpenError, Scope, Sites};
use crate::host::{Class, Pmu};
use crate::plan::{Counter, Group};
use crate::sys::{Errno, GroupOptions, Kernel, KernelGroup, Site};

pub(super) struct Opener<'a> {
    pub kernel: &'a dyn Kernel,
    pub sites: &'a Sites,
    pub clocks: &'a mut Clocks,
    /// Whether groups on the held command start at its exec.
    pub on_exec: bool,
    /// Whether to open the smaller groups that a starved one is split into.
    pub with_fallbacks: bool,
}

/// The task whose clocks a group is held against. Software events need none unless they are bound
/// to a CPU, since they are always on.
fn timed_task(group: &Group, site: &Site) -> Option<Site> {
    let needs_clocks = group.home.pmu.class == Class::Core || site.cpu().is_some();
    site.task().filter(|_| needs_clocks).map(Site::Task)
}

/// The task on each CPU where `pmu` counts it; `None` if that is everywhere, or it is not a task.
pub(super) fn own_cpus(pmu: &Pmu, site: &Site) -> Option<Vec<Site>> {
    match (site, &pmu.cpus) {
        (Site::TaskOnCpu(..), _) => Some(vec![site.clone()]),
        (Site::Task(tid), Some(cpus)) if pmu.is_partial() => {
            Some(cpus.iter().map(|cpu| Site::TaskOnCpu(*tid, cpu)).collect())
        }
        _ => None,
    }
}

/// Whether the group's enabled time on a CPU advances with the wall clock. A cgroup's stops when it
/// is idle, and a host's may leave out the time of its guests.
fn keeps_wall_time(group: &Group, site: &Site) -> bool {
    matches!(site, Site::Cpu(_)) && !group.counters[0].part.flags.exclude_guest
}

fn witnesses(group: &Group, site: &Site, members: usize) -> Witnesses {
    let class = group.home.pmu.class;
    if matches!(site, Site::Cgroup(..)) && class == Class::Core {
        Witnesses::Timekeepers
    } else if site.task().is_none() && members == 1 && class != Class::Uncore {
        Witnesses::Dummy
    } else {
        Witnesses::None
    }
}

/// The descriptors that a group takes at a site, without its fallback, and the clocks that it uses.
pub(super) fn descriptors(group: &Group, site: &Site) -> (usize, Vec<Site>) {
    let members = group.counters.len();
    let clocks = own_cpus(&group.home.pmu, site)
        .into_iter()
        .flatten()
        .chain(timed_task(group, site));
    (
        members + witnesses(group, site, members).attrs().len(),
        clocks.collect(),
    )
}

impl Opener<'_> {
    /// Whether the site is a thread that is running already, and so may fork or end at any moment.
    fn is_live(&self, site: &Site) -> bool {
        site.task().is_some() && matches!(self.sites.scope, Scope::Threads { .. })
    }

    /// Whether `errno` only means that the site's thread is to be passed over.
    pub fn is_skipped(&self, site: &Site, errno: Errno) -> bool {
        self.is_live(site)
            && (errno == Errno::SRCH || crate::sys::is_denial(errno) && self.sites.best_effort)
    }

    fn options(&self, site: &Site, on_exec: bool) -> GroupOptions {
        let is_task = site.task().is_some();
        GroupOptions {
            site: site.clone(),
            inherit: is_task && self.sites.inherit,
            enable_on_exec: is_task && on_exec,
        }
    }

    pub fn clocks_at(&mut self, sites: &[Site]) -> Result<Vec<ClockId>, Errno> {
        sites
            .iter()
            .map(|site| {
                self.clocks
                    .at(self.kernel, &self.options(site, self.on_exec))
            })
            .collect()
    }

    /// `None` if the thread has ended.
    pub fn open(&mut self, group: &Group, site: &Site) -> Result<Option<OpenGroup>, OpenError> {
        match self.open_all(group, site) {
            Err(error)
                if error
                    .errno()
                    .is_some_and(|errno| self.is_skipped(site, errno)) =>
            {
                Ok(None)
            }
            opened => opened.map(Some),
        }
    }

    /// The planned group is opened last, so a thread that is born meanwhile and inherits it has
    /// inherited the rest too.
    fn open_all(&mut self, group: &Group, site: &Site) -> Result<OpenGroup, OpenError> {
        let leader = &group.counters[0];
        let check = self
            .check(group, site)
            .map_err(|errno| OpenError::of(&leader.name, &leader.part, site, errno))?;
        let mut fallback = None;
        if self.with_fallbacks && !group.fallback.is_empty() {
            fallback = Some(self.arrange(group, &group.fallback, &self.options(site, false))?);
        }
        let whole = [(0..group.counters.len()).collect()];
        let planned = self.arrange(group, &whole, &self.options(site, self.on_exec))?;
        Ok(OpenGroup::new(site.clone(), planned, fallback, check))
    }

    fn check(&mut self, group: &Group, site: &Site) -> Result<Check, Errno> {
        let Some(task) = timed_task(group, site) else {
            return Ok(if keeps_wall_time(group, site) {
                Check::WallClock
            } else {
                Check::None
            });
        };
        let yardstick = Yardstick {
            anywhere: self.clocks_at(&[task])?[0],
            on_own_cpus: own_cpus(&group.home.pmu, site)
                .map(|sites| self.clocks_at(&sites))
                .transpose()?,
        };
        Ok(if group.is_pinned() {
            Check::PinnedTaskClocks(yardstick)
        } else {
            Check::TaskClocks(yardstick)
        })
    }

    /// Opens a kernel group for each of `subsets`, which are positions among the group's counters.
    fn arrange(
        &self,
        group: &Group,
        subsets: &[Vec<usize>],
        options: &GroupOptions,
    ) -> Result<Arrangement, OpenError> {
        let mut arrangement = Arrangement {
            readers: Vec::new(),
            members: vec![None; group.counters.len()],
        };
        let mut add = |subset: &[usize], reader: Reader| {
            for (position, &member) in subset.iter().enumerate() {
                arrangement.members[member] = Some((arrangement.readers.len(), position));
            }
            arrangement.readers.push(reader);
        };
        for subset in subsets {
            if !self.is_live(&options.site) {
                add(subset, self.build(group, subset, options)?);
            } else if let Some(reader) = self.build_on_live_thread(group, subset, options)? {
                add(subset, reader);
            } else {
                // The thread kept forking while the group was built. An event by itself is inherited
                // whole, so each is opened alone, except those that need their leader.
                let (led, singles): (Vec<usize>, Vec<usize>) = subset
                    .iter()
                    .partition(|&&member| group.counters[member].is_led());
                for smaller in singles
                    .chunks(1)
                    .chain([&led[..]])
                    .filter(|smaller| !smaller.is_empty())
                {
                    add(smaller, self.build(group, smaller, options)?);
                }
            }
        }
        Ok(arrangement)
    }

    /// A thread born between two of the opens inherits part of the group, and every read fails for
    /// as long as it lives. So the group is read once, and built again if need be. `None` if that
    /// went wrong every time.
    fn build_on_live_thread(
        &self,
        group: &Group,
        subset: &[usize],
        options: &GroupOptions,
    ) -> Result<Option<Reader>, OpenError> {
        const REBUILDS: usize = 20;
        let mut record = vec![0; HEADER + subset.len()];
        for _ in 0..REBUILDS {
            match self.build(group, subset, options) {
                Ok(reader) if subset.len() == 1 || reader.is_whole(&mut record) => {
                    return Ok(Some(reader));
                }
                Ok(_) => {}
                // A leader whose thread has just ended gives ENODEV; the next try then finds it gone.
                Err(error) if matches!(error.errno(), Some(Errno::INVAL | Errno::NODEV)) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(None)
    }

    fn build(
        &self,
        group: &Group,
        subset: &[usize],
        options: &GroupOptions,
    ) -> Result<Reader, OpenError> {
        let refused = |counter: &Counter, errno| {
            OpenError::of(&counter.name, &counter.part, &options.site, errno)
        };
        let attr = |counter: &Counter| {
            counter
                .part
                .attr()
                .ok_or_else(|| refused(counter, Errno::NOENT))
        };

        let leader = &group.counters[subset[0]];
        let mut opened = self
            .kernel
            .open(attr(leader)?, options)
            .map_err(|errno| refused(leader, errno))?;
        apply_filter(&mut *opened, leader)?;
        for &member in &subset[1..] {
            let counter = &group.counters[member];
            opened
                .add(attr(counter)?)
                .map_err(|errno| refused(counter, errno))?;
            apply_filter(&mut *opened, counter)?;
        }
        let witnesses = witnesses(group, &options.site, subset.len());
        for witness in witnesses.attrs() {
            opened
                .add(witness)
                .map_err(|errno| refused(leader, errno))?;
        }
        Ok(Reader::new(
            opened,
            subset.len(),
            witnesses,
            options.enable_on_exec,
        ))
    }
}

fn apply_filter(group: &mut dyn KernelGroup, newest: &Counter) -> Result<(), OpenError> {
    let Some(filter) = &newest.filter else {
        return Ok(());
    };
    match CString::new(filter.as_str()) {
        Ok(text) if group.set_filter(&text).is_ok() => Ok(()),
        _ => Err(OpenError::BadFilter {
            event: newest.name.clone(),
            filter: filter.clone(),
        }),
    }
}
