//! Finds out which of a machine's named events this user could open, without trying each.
//!
//! There are thousands, and what decides is nearly always their PMU and the user's privileges. Only
//! the few dozen generic events are tried one by one, since nothing but the driver knows which of
//! them it has.

use std::cell::OnceCell;
use std::collections::HashMap;

use super::counters::{Scope, Sites, admit};
use crate::events::{Denial, NamedEvent, Need, Origin, Query, Request, Resolver, Unsupported};
use crate::host::{Class, Pmu};
use crate::results::RowId;
use crate::sys::{Attr, Errno, GroupOptions, Kernel, KernelGroup, Site, is_denial};
use crate::table::generic::{self, Code, KERNEL_ONLY};

/// No software event has this code. The kernel checks privileges first, so asking for it shows what
/// is allowed. It also opens nothing, where a task's first event makes the kernel pause for 10 ms.
const NO_SUCH_EVENT: u64 = 1 << 31;

/// What stands between this user and a machine's events. Each question is put to the kernel once.
pub struct Availability<'a> {
    kernel: &'a dyn Kernel,
    resolver: Resolver<'a>,
    user_mode: OnceCell<Option<Denial>>,
    kernel_mode: OnceCell<Option<Denial>>,
    whole_cpus: OnceCell<Option<Denial>>,
    /// x86 sets up every CPU for its first hardware event and undoes that after its last, so one
    /// stays open while the others are tried.
    kept_open: OnceCell<Option<Box<dyn KernelGroup>>>,
}

impl<'a> Availability<'a> {
    pub fn new(kernel: &'a dyn Kernel, resolver: Resolver<'a>) -> Self {
        Self {
            kernel,
            resolver,
            user_mode: OnceCell::new(),
            kernel_mode: OnceCell::new(),
            whole_cpus: OnceCell::new(),
            kept_open: OnceCell::new(),
        }
    }

    /// The refusal that keeps this user from counting anything at all, if there is one.
    pub fn total_denial(&self) -> Option<Denial> {
        if !self.resolver.catalog.host.is_local() {
            return None;
        }
        let attr = Attr::new(Attr::SOFTWARE, NO_SUCH_EVENT).user_only();
        *self
            .user_mode
            .get_or_init(|| self.denial(attr, Site::CALLER, Need::UserMode))
    }

    fn kernel_mode_denial(&self) -> Option<Denial> {
        let attr = Attr::new(Attr::SOFTWARE, NO_SUCH_EVENT);
        *self
            .kernel_mode
            .get_or_init(|| self.denial(attr, Site::CALLER, Need::KernelMode))
    }

    fn whole_cpus_denial(&self) -> Option<Denial> {
        *self
            .whole_cpus
            .get_or_init(|| self.denial(Attr::dummy(), self.first_cpu(), Need::WholeCpus))
    }

    fn first_cpu(&self) -> Site {
        Site::Cpu(self.resolver.catalog.host.online().first().unwrap_or(0))
    }

    fn denial(&self, attr: Attr, site: Site, need: Need) -> Option<Denial> {
        match self.kernel.open(attr, &GroupOptions::at(site)) {
            Err(errno) if is_denial(errno) || errno == Errno::NOSYS => Some(Denial {
                errno,
                need,
                task: None,
            }),
            _ => None,
        }
    }

    /// Why an event cannot be counted here. Nothing is known against another machine's.
    pub fn obstacle(&self, event: &NamedEvent) -> Option<Unsupported> {
        let pmu = event.pmu.as_deref()?;
        if !self.resolver.catalog.host.is_local() {
            return None;
        }
        if pmu.is_absent() {
            return Some(Unsupported::NoPmu(pmu.name.clone()));
        }
        if let Some(denial) = self.total_denial() {
            return Some(Unsupported::Forbidden(denial));
        }
        match (pmu.class, &event.origin) {
            (Class::Uncore, _) => self.whole_cpus_denial().map(Unsupported::Forbidden),
            (Class::Software, _) => self.obstacle_in_software(event),
            (Class::Core, Origin::Generic(_)) => self.try_generic(pmu, &event.name),
            (Class::Core, _) => self
                .whole_core_denial(pmu, event)
                .map(Unsupported::Forbidden),
        }
    }

    fn obstacle_in_software(&self, event: &NamedEvent) -> Option<Unsupported> {
        let denial = self.kernel_mode_denial()?;
        let is_kernel_only = match &event.origin {
            Origin::Generic(Code::Software(config)) => KERNEL_ONLY.contains(config),
            Origin::Tracepoint => !self.fires_in_user_mode(&event.name),
            // A driver such as `msr` cannot leave the kernel out.
            _ => return Some(Unsupported::Forbidden(denial)),
        };
        is_kernel_only.then_some(Unsupported::KernelOnly)
    }

    fn fires_in_user_mode(&self, tracepoint: &str) -> bool {
        let tracefs = self.resolver.catalog.host.tracefs();
        match (tracefs, tracepoint.split_once(':')) {
            (Ok(tracefs), Some((system, name))) => tracefs.fires_in_user_mode(system, name),
            _ => false,
        }
    }

    /// An event that counts for both threads of a core takes the privilege that whole CPUs do.
    fn whole_core_denial(&self, pmu: &Pmu, event: &NamedEvent) -> Option<Denial> {
        pmu.field("any")?;
        let denial = self.whole_cpus_denial()?;
        let part = self.resolver.encode(event).ok()??;
        part.counts_whole_core().then_some(Denial {
            need: Need::WholeCore,
            ..denial
        })
    }

    /// Tries a generic event as `stat` would, on a CPU if that is allowed, since that is quicker.
    fn try_generic(&self, pmu: &Pmu, name: &str) -> Option<Unsupported> {
        let (scope, site) = match self.whole_cpus_denial() {
            Some(_) => (Scope::Command, Site::CALLER),
            None => {
                let online = self.resolver.catalog.host.online().iter();
                let cpus = online.map(|cpu| (cpu, RowId::FIRST)).collect();
                (Scope::Cpus(cpus), self.first_cpu())
            }
        };
        self.kept_open.get_or_init(|| {
            let cycles = Attr::new(Attr::HARDWARE, generic::CYCLES).user_only();
            self.kernel.open(cycles, &GroupOptions::at(site)).ok()
        });
        let sites = Sites {
            scope,
            cgroups: HashMap::new(),
            domains: HashMap::new(),
            inherit: false,
            best_effort: false,
        };
        let query = Query::of_events(&format!("{}/{name}/u", pmu.name));
        let mut request = Request::new(self.resolver.quietly(), &query).ok()?;
        // A refusal is kept in the column, whether or not it is also returned.
        let _ = admit(self.kernel, &mut request, &sites, false);
        request.columns.pop()?.unsupported
    }
}
