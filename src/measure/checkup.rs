//! Tries each kind of counting, to say what this user can count here. It changes nothing.

use std::sync::Arc;

use super::counters::Prober;
use super::{PrepareError, Program, Settings};
use crate::events::catalog::Catalog;
use crate::events::{self, Query, Request, Resolver, Unsupported};
use crate::host::{Class, PmuRef};
use crate::plan::{Capacity, Shortage};
use crate::results::Target;
use crate::sys::Kernel;

/// A kind of counting that may or may not be open to a user.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ability {
    SoftwareEvents,
    KernelMode,
    WholeCpus,
    HardwareEvents,
    UncoreEvents,
    Tracepoints,
    Breakpoints,
}

/// What stands in the way of a kind of counting.
#[derive(Debug)]
pub enum Obstacle {
    /// The machine has no PMU of this name.
    NoPmu(String),
    Lookup(events::Error),
    Prepare(PrepareError),
    Unsupported(Unsupported),
}

/// What trials show of one PMU's counters.
pub struct FreeCounters {
    pub general: u32,
    pub shortage: Option<Shortage>,
}

/// A machine under examination.
pub struct Checkup<'a> {
    pub kernel: &'a Arc<dyn Kernel>,
    pub catalog: &'a Catalog,
}

/// A kind of counting, with whatever prevents it.
pub type Check = (Ability, Result<(), Obstacle>);

impl Checkup<'_> {
    /// Each kind of counting that the machine could have, with whatever prevents it.
    pub fn abilities(&self) -> Result<Vec<Check>, events::Error> {
        let on_command = |event| self.attempt(event, Target::Command);
        let mut hardware = Ok(());
        for pmu in self.catalog.cores()? {
            hardware =
                hardware.and_then(|()| self.attempt_on(&pmu, &plain_event(&pmu), Target::Command));
        }
        let mut abilities = vec![
            (Ability::SoftwareEvents, on_command("page-faults:u")),
            (Ability::KernelMode, on_command("context-switches:k")),
            (
                Ability::WholeCpus,
                self.attempt("cpu-clock", Target::Cpus(None)),
            ),
            (Ability::HardwareEvents, hardware),
        ];
        if let Some((pmu, event)) = self.an_uncore_event()? {
            abilities.push((
                Ability::UncoreEvents,
                self.attempt_on(&pmu, &event, Target::Cpus(None)),
            ));
        }
        abilities.push((Ability::Tracepoints, on_command("sched:sched_switch:k")));
        abilities.push((Ability::Breakpoints, on_command("mem:0x1000:w:u")));
        Ok(abilities)
    }

    /// Measures a PMU's counters as the planner does; `None` if that cannot be done.
    pub fn free_counters(&self, pmu: &PmuRef) -> Option<FreeCounters> {
        // Other uncore PMUs have no one code that is sure to take a general counter.
        if pmu.class != Class::Core && pmu.plain_config().is_none() {
            return None;
        }
        let program = self.prepare(&plain_event(pmu), Target::Command).ok()?;
        let part = program.request.columns.first()?.event.parts.first()?;
        let capacity = Capacity::measure(
            &Prober::new(&**self.kernel, &program.located.sites),
            &[part],
        );
        Some(FreeCounters {
            general: capacity.general,
            shortage: Shortage::of(pmu, capacity, self.catalog.host.procfs.nmi_watchdog()),
        })
    }

    /// An event of the first uncore PMU that the machine has, or that its table says it should have.
    fn an_uncore_event(&self) -> Result<Option<(PmuRef, String)>, events::Error> {
        let in_tables = self.catalog.table_events()?;
        let present = self.catalog.present_pmus();
        let mut pmus = present.iter().chain(in_tables.iter().map(|(pmu, _)| pmu));
        let Some(pmu) = pmus.find(|pmu| pmu.class == Class::Uncore) else {
            return Ok(None);
        };
        let event = match (
            in_tables.iter().find(|(owner, _)| owner == pmu),
            pmu.alias_names().first(),
        ) {
            (Some((_, event)), _) => event.name().to_owned(),
            (None, Some(alias)) => format!("{}/{alias}/", pmu.name),
            (None, None) => plain_event(pmu),
        };
        Ok(Some((pmu.clone(), event)))
    }

    fn prepare(&self, event: &str, target: Target) -> Result<Program, Obstacle> {
        let resolver = Resolver::new(self.catalog).quietly();
        let query = Query::of_events(event);
        let request = Request::new(resolver, &query).map_err(Obstacle::Lookup)?;
        let program =
            Program::prepare(self.kernel.clone(), resolver, request, Settings::of(target))
                .map_err(Obstacle::Prepare)?;
        match program
            .request
            .columns
            .iter()
            .find_map(|column| column.unsupported.clone())
        {
            Some(why) => Err(Obstacle::Unsupported(why)),
            None => Ok(program),
        }
    }

    fn attempt(&self, event: &str, target: Target) -> Result<(), Obstacle> {
        self.prepare(event, target).map(drop)
    }

    /// A missing PMU is named even where a denial would hide it.
    fn attempt_on(&self, pmu: &PmuRef, event: &str, target: Target) -> Result<(), Obstacle> {
        if pmu.is_absent() {
            return Err(Obstacle::NoPmu(pmu.name.clone()));
        }
        self.attempt(event, target)
    }
}

/// A raw code that any general counter can count.
fn plain_event(pmu: &PmuRef) -> String {
    let modifier = if pmu.class == Class::Core { "u" } else { "" };
    format!(
        "{}/config={:#x}/{modifier}",
        pmu.name,
        pmu.plain_config().unwrap_or(1)
    )
}
