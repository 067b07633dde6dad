//! `pmuctl doctor`: tries each kind of counting, and changes nothing.

use std::io::{self, Write};

use anyhow::Result;
use serde::Serialize;

use super::terminal::{self, Screen};
use super::{Environment, Exit, SUCCESS};
use crate::cli::diagnosis::{self, Diagnosis};
use crate::events::catalog::Catalog;
use crate::events::{Query, Request, Resolver};
use crate::host::{Class, PmuRef, Privileges, nmi_watchdog};
use crate::measure::counters::{OpenError, Prober, admit};
use crate::plan::{Capacity, Shortage};
use crate::process::{self, Target};
use crate::results::saved::Machine;
use crate::text::listing;

#[derive(clap::Args)]
pub struct Args {
    /// Print the findings as one JSON object
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Findings {
    #[serde(flatten)]
    machine: Machine,
    pmus: Vec<Pmu>,
    hypervisor: Option<String>,
    nmi_watchdog: bool,
    perf_event_paranoid: Option<i32>,
    capabilities: Vec<&'static str>,
    user_namespace: bool,
    seccomp: bool,
    tracefs: String,
    checks: Vec<Check>,
}

#[derive(Serialize)]
struct Pmu {
    name: String,
    #[serde(rename = "type")]
    kind: Option<u32>,
    /// Null where it has no counters, or they could not be probed.
    free_counters: Option<u32>,
    /// Who holds the others; null if all are free.
    shortage: Option<Diagnosis>,
}

#[derive(Serialize)]
struct Check {
    name: &'static str,
    ok: bool,
    #[serde(flatten)]
    problem: Option<Diagnosis>,
}

struct Examiner<'a> {
    environment: &'a Environment,
    catalog: &'a Catalog,
}

impl Examiner<'_> {
    fn request(
        &self,
        event: &str,
        target: Target,
    ) -> Result<(Request, crate::measure::counters::Sites), Diagnosis> {
        let mut request = Request::new(
            Resolver::new(self.catalog).quietly(),
            &Query {
                lists: vec![event.into()],
                ..Query::default()
            },
        )
        .map_err(|error| Diagnosis::of(&error))?;
        let sites =
            process::sites(&self.catalog.host, target).map_err(|error| Diagnosis::of(&error))?;
        admit(&*self.environment.kernel, &mut request, &sites, true).map_err(
            |error| match error {
                OpenError::Forbidden { denial, .. } => {
                    diagnosis::denial(Privileges::current(), denial)
                }
                other => Diagnosis::of(&other),
            },
        )?;
        match request
            .columns
            .iter()
            .find_map(|column| column.unsupported.as_ref())
        {
            Some(why) => Err(diagnosis::unsupported(&self.catalog.host, why)),
            None => Ok((request, sites)),
        }
    }

    fn attempt(&self, event: &str, target: Target) -> Option<Diagnosis> {
        self.request(event, target).err()
    }

    /// A missing PMU is named even where a denial would hide it.
    fn hardware(&self, pmu: &PmuRef, event: &str, target: Target) -> Option<Diagnosis> {
        if pmu.is_absent() {
            Some(diagnosis::no_pmu(&self.catalog.host, &pmu.name))
        } else {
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

    /// Measures a PMU's counters as `stat` and `plan` do.
    fn capacity(&self, pmu: &PmuRef) -> Option<Capacity> {
        // Other uncore PMUs have no one code that is sure to take a general counter.
        if pmu.class != Class::Core && pmu.plain_config().is_none() {
            return None;
        }
        let (request, sites) = self
            .request(&Self::plain_event(pmu), Target::Command)
            .ok()?;
        let part = request.columns.first()?.event.parts.first()?;
        Some(Capacity::measure(
            &Prober::new(&*self.environment.kernel, &sites),
            &[part],
        ))
    }

    fn pmu(&self, pmu: &PmuRef) -> Pmu {
        let capacity = self.capacity(pmu);
        let shortage = capacity.and_then(|capacity| Shortage::of(pmu, capacity, nmi_watchdog()));
        Pmu {
            name: pmu.name.clone(),
            kind: pmu.kind,
            free_counters: capacity.map(|capacity| capacity.general),
            shortage: shortage.map(|shortage| diagnosis::shortage(&self.catalog.host, &shortage)),
        }
    }

    fn checks(&self) -> Result<Vec<Check>> {
        let catalog = self.catalog;
        let (cores, tables, present) = (
            catalog.cores()?,
            catalog.table_events()?,
            catalog.present_pmus(),
        );
        let uncore = present
            .iter()
            .chain(tables.iter().map(|(pmu, _)| pmu))
            .find(|pmu| pmu.class == Class::Uncore);
        let named = uncore.map(|pmu| match tables.iter().find(|(owner, _)| owner == pmu) {
            Some((_, event)) => event.name().to_owned(),
            None => pmu
                .alias_names()
                .first()
                .map_or(Self::plain_event(pmu), |alias| {
                    format!("{}/{alias}/", pmu.name)
                }),
        });
        let tracepoints = match catalog.host.tracefs() {
            Ok(_) => self.attempt("sched:sched_switch:k", Target::Command),
            Err(error) => Some(Diagnosis::of(&error)),
        };
        let mut checks = vec![
            (
                "software events",
                self.attempt("page-faults:u", Target::Command),
            ),
            (
                "kernel mode",
                self.attempt("context-switches:k", Target::Command),
            ),
            ("whole CPUs", self.attempt("cpu-clock", Target::Cpus(None))),
            (
                "hardware events",
                cores
                    .iter()
                    .find_map(|pmu| self.hardware(pmu, &Self::plain_event(pmu), Target::Command)),
            ),
        ];
        checks.extend(uncore.zip(named).map(|(pmu, event)| {
            (
                "uncore events",
                self.hardware(pmu, &event, Target::Cpus(None)),
            )
        }));
        checks.extend([
            ("tracepoints", tracepoints),
            (
                "breakpoints",
                self.attempt("mem:0x1000:w:u", Target::Command),
            ),
        ]);
        Ok(checks
            .into_iter()
            .map(|(name, problem)| Check {
                name,
                ok: problem.is_none(),
                problem,
            })
            .collect())
    }
}

pub fn main(args: &Args, environment: &Environment) -> Result<Exit> {
    let catalog = environment.catalog(None)?;
    let (examiner, privileges) = (
        Examiner {
            environment,
            catalog: &catalog,
        },
        Privileges::current(),
    );
    let capabilities = [
        ("CAP_PERFMON", privileges.cap_perfmon),
        ("CAP_SYS_ADMIN", privileges.cap_sys_admin),
    ];
    let findings = Findings {
        machine: Machine::of(&catalog),
        pmus: catalog
            .present_pmus()
            .iter()
            .map(|pmu| examiner.pmu(pmu))
            .collect(),
        hypervisor: catalog.host.hypervisor(),
        nmi_watchdog: nmi_watchdog(),
        perf_event_paranoid: privileges.paranoid,
        capabilities: capabilities
            .into_iter()
            .filter(|(_, held)| *held)
            .map(|(name, _)| name)
            .collect(),
        user_namespace: privileges.in_user_namespace,
        seccomp: privileges.seccomp,
        tracefs: match catalog.host.tracefs() {
            Ok(tracefs) => tracefs.mount_point().map_or(
                "not mounted; pmuctl uses a private mount".to_owned(),
                |path| path.display().to_string(),
            ),
            Err(crate::host::TracefsError::Denied(path)) => format!("{path}, not readable"),
            Err(_) => "not mounted".to_owned(),
        },
        checks: examiner.checks()?,
    };
    let mut screen = Screen::new(&environment.stdout);
    if args.json {
        screen.json(&findings)
    } else {
        print(&findings, &mut screen)
    }?;
    Ok(screen.flush().map(|()| SUCCESS)?)
}

fn print(findings: &Findings, screen: &mut Screen) -> io::Result<()> {
    const INDENT: usize = 24;
    let or = |value: Option<String>, none: &str| {
        value
            .filter(|text| !text.is_empty())
            .unwrap_or_else(|| none.to_owned())
    };
    let pmu = |pmu: &Pmu| {
        pmu.free_counters.map_or(pmu.name.clone(), |free| {
            format!("{} ({free} general counters free)", pmu.name)
        })
    };
    let mut pmus: Vec<&Pmu> = findings.pmus.iter().collect();
    pmus.sort_by_key(|pmu| pmu.free_counters.is_none());
    let facts = [
        ("CPU", or(findings.machine.cpu_id.clone(), "unknown")),
        (
            "Event table",
            or(
                findings.machine.table.clone(),
                "none; --tables DIR loads one from a Linux source tree",
            ),
        ),
        ("Kernel", findings.machine.kernel.clone()),
        ("PMUs", or(Some(listing(pmus.into_iter().map(pmu))), "none")),
        ("Hypervisor", or(findings.hypervisor.clone(), "none seen")),
        (
            "NMI watchdog",
            if findings.nmi_watchdog {
                "on, and may hold a counter; `sudo sysctl kernel.nmi_watchdog=0` frees it"
            } else {
                "off"
            }
            .to_owned(),
        ),
        (
            "perf_event_paranoid",
            or(
                findings.perf_event_paranoid.map(|level| level.to_string()),
                "unknown",
            ),
        ),
        (
            "Capabilities",
            or(
                Some(findings.capabilities.join(", ")),
                if findings.user_namespace {
                    "none that count: this is a user namespace"
                } else {
                    "none"
                },
            ),
        ),
        (
            "seccomp",
            if findings.seccomp {
                "a filter is in force"
            } else {
                "off"
            }
            .to_owned(),
        ),
        ("tracefs", findings.tracefs.clone()),
    ];
    writeln!(
        screen,
        "{}",
        screen.paint(terminal::HEADING, "This machine")
    )?;
    facts
        .iter()
        .try_for_each(|(label, text)| screen.hang(&format!("  {label}"), INDENT, text))?;
    let mut shortages: Vec<&Diagnosis> = findings
        .pmus
        .iter()
        .filter_map(|pmu| pmu.shortage.as_ref())
        .collect();
    shortages.dedup();
    for shortage in shortages {
        screen.hang("  Counters", INDENT, &shortage.to_string())?;
    }
    writeln!(
        screen,
        "\n{}",
        screen.paint(terminal::HEADING, "This user can count")
    )?;
    for Check { name, problem, .. } in &findings.checks {
        let verdict = if problem.is_none() {
            screen.paint(terminal::GOOD, "yes")
        } else {
            screen.paint(terminal::BAD, "no ")
        };
        match problem {
            Some(problem) => {
                screen.hang(&format!("  {verdict} {name}"), INDENT, &problem.to_string())?
            }
            None => writeln!(screen, "  {verdict} {name}")?,
        }
    }
    Ok(())
}
