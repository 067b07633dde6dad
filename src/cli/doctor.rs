//! `pmuctl doctor`: what the checkup found, in words.

use std::io::{self, Write};

use anyhow::Result;
use serde::Serialize;

use super::terminal::{self, Screen};
use super::wording::causes::{self, Diagnosis};
use super::{Environment, Exit, SUCCESS};
use crate::events::catalog::{Catalog, Nicknames};
use crate::host::{Host, PmuRef, Procfs, TracefsError};
use crate::measure::checkup::{Ability, Checkup};
use crate::results::saved::Machine;
use crate::text::listing;

/// The column at which the text after each label starts.
const INDENT: usize = 24;

#[derive(clap::Args)]
pub struct Args {
    /// Print the findings as one JSON object
    #[arg(long)]
    json: bool,
}

/// All that `doctor` says, as `--json` gives it.
#[derive(Serialize)]
struct Report {
    #[serde(flatten)]
    machine: Machine,
    pmus: Vec<PmuReport>,
    hypervisor: Option<String>,
    nmi_watchdog: bool,
    perf_event_paranoid: Option<i32>,
    capabilities: Vec<&'static str>,
    user_namespace: bool,
    seccomp: bool,
    tracefs: String,
    checks: Vec<AbilityReport>,
}

/// One PMU and its counters.
#[derive(Serialize)]
struct PmuReport {
    name: String,
    #[serde(rename = "type")]
    kind: Option<u32>,
    /// Null where it has no counters, or they could not be tried.
    free_counters: Option<u32>,
    /// Who holds the others; null if all are free.
    shortage: Option<Diagnosis>,
}

/// Whether one kind of counting works.
#[derive(Serialize)]
struct AbilityReport {
    name: &'static str,
    ok: bool,
    #[serde(flatten)]
    problem: Option<Diagnosis>,
}

pub fn main(args: &Args, environment: &Environment) -> Result<Exit> {
    let report = examine(&environment.catalog(None)?, environment)?;
    let mut screen = Screen::new(&environment.stdout);
    if args.json {
        screen.json(&report)?;
    } else {
        print_machine(&report, &mut screen)?;
        print_abilities(&report.checks, &mut screen)?;
    }
    screen.flush()?;
    Ok(SUCCESS)
}

fn examine(catalog: &Catalog, environment: &Environment) -> Result<Report> {
    let checkup = Checkup {
        kernel: &environment.kernel,
        catalog,
    };
    let host = &catalog.host;
    let privileges = host.procfs.privileges();
    let mut capabilities = Vec::new();
    if privileges.cap_perfmon {
        capabilities.push("CAP_PERFMON");
    }
    if privileges.cap_sys_admin {
        capabilities.push("CAP_SYS_ADMIN");
    }
    let mut checks = Vec::new();
    for (ability, verdict) in checkup.abilities()? {
        let problem = verdict
            .err()
            .map(|obstacle| causes::obstacle(host, obstacle));
        checks.push(AbilityReport {
            name: name_of(ability),
            ok: problem.is_none(),
            problem,
        });
    }
    Ok(Report {
        machine: Machine::of(catalog),
        pmus: catalog
            .present_pmus()
            .iter()
            .map(|pmu| examine_pmu(&checkup, pmu))
            .collect(),
        hypervisor: host.hypervisor(),
        nmi_watchdog: host.procfs.nmi_watchdog(),
        perf_event_paranoid: privileges.paranoid,
        capabilities,
        user_namespace: privileges.in_user_namespace,
        seccomp: privileges.seccomp,
        tracefs: tracefs_state(host),
        checks,
    })
}

fn examine_pmu(checkup: &Checkup, pmu: &PmuRef) -> PmuReport {
    let free = checkup.free_counters(pmu);
    let shortage = free.as_ref().and_then(|free| free.shortage.as_ref());
    PmuReport {
        name: pmu.name.clone(),
        kind: pmu.kind,
        free_counters: free.as_ref().map(|free| free.general),
        shortage: shortage.map(|shortage| causes::shortage(&checkup.catalog.host, shortage)),
    }
}

fn name_of(ability: Ability) -> &'static str {
    match ability {
        Ability::SoftwareEvents => "software events",
        Ability::KernelMode => "kernel mode",
        Ability::WholeCpus => "whole CPUs",
        Ability::HardwareEvents => "hardware events",
        Ability::UncoreEvents => "uncore events",
        Ability::Tracepoints => "tracepoints",
        Ability::Breakpoints => "breakpoints",
    }
}

fn tracefs_state(host: &Host) -> String {
    match host.tracefs().map(|tracefs| tracefs.mount_point()) {
        Ok(Some(path)) => path.display().to_string(),
        Ok(None) => "not mounted; pmuctl uses a private mount".to_owned(),
        Err(TracefsError::Denied(path)) => format!("{path}, not readable"),
        Err(_) => "not mounted".to_owned(),
    }
}

/// Those with counters come first, since a long list is cut short.
fn list_pmus(pmus: &[PmuReport]) -> String {
    let mut with_counters = Vec::new();
    let mut others = Vec::new();
    for pmu in pmus {
        match pmu.free_counters {
            Some(free) => {
                with_counters.push(format!("{} ({free} general counters free)", pmu.name))
            }
            None => others.push(pmu.name.clone()),
        }
    }
    if pmus.is_empty() {
        "none".to_owned()
    } else {
        listing([with_counters, others].concat())
    }
}

/// The name of the CPU's table, and the other names that `--model` takes for it.
fn event_table(machine: &Machine) -> String {
    let Some(table) = &machine.table else {
        return "none; --tables DIR loads one from a Linux source tree".to_owned();
    };
    match Nicknames::find().of(table).as_slice() {
        [] => table.clone(),
        nicknames => format!("{table} (for {})", nicknames.join(", ")),
    }
}

fn print_machine(report: &Report, screen: &mut Screen) -> io::Result<()> {
    let machine = &report.machine;
    let watchdog = match report.nmi_watchdog {
        true => {
            let command = causes::stop_watchdog(Procfs::default().privileges());
            format!("on, and may hold a counter; {command} frees it")
        }
        false => "off".to_owned(),
    };
    let paranoid = report.perf_event_paranoid.map(|level| level.to_string());
    let capabilities = match &report.capabilities[..] {
        [] if report.user_namespace => "none that count: this is a user namespace".to_owned(),
        [] => "none".to_owned(),
        held => held.join(", "),
    };
    let facts = [
        ("CPU", machine.cpu_id.as_deref().unwrap_or("unknown")),
        ("Event table", &event_table(machine)),
        ("Kernel", &machine.kernel),
        ("PMUs", &list_pmus(&report.pmus)),
        (
            "Hypervisor",
            report
                .hypervisor
                .as_deref()
                .filter(|name| !name.is_empty())
                .unwrap_or("none seen"),
        ),
        ("NMI watchdog", &watchdog),
        (
            "perf_event_paranoid",
            paranoid.as_deref().unwrap_or("unknown"),
        ),
        ("Capabilities", &capabilities),
        (
            "seccomp",
            if report.seccomp {
                "a filter is in force"
            } else {
                "off"
            },
        ),
        ("tracefs", &report.tracefs),
    ];
    writeln!(
        screen,
        "{}",
        screen.paint(terminal::HEADING, "This machine")
    )?;
    for (label, text) in facts {
        screen.hang(&format!("  {label}"), INDENT, text)?;
    }
    // Every instance of an uncore PMU is likely to say the same.
    let mut shortages: Vec<&Diagnosis> = report
        .pmus
        .iter()
        .filter_map(|pmu| pmu.shortage.as_ref())
        .collect();
    shortages.dedup();
    for shortage in shortages {
        screen.hang("  Counters", INDENT, &shortage.to_string())?;
    }
    Ok(())
}

fn print_abilities(checks: &[AbilityReport], screen: &mut Screen) -> io::Result<()> {
    writeln!(
        screen,
        "\n{}",
        screen.paint(terminal::HEADING, "This user can count")
    )?;
    for check in checks {
        match &check.problem {
            None => writeln!(
                screen,
                "  {} {}",
                screen.paint(terminal::GOOD, "yes"),
                check.name
            )?,
            Some(problem) => {
                let label = format!("  {} {}", screen.paint(terminal::BAD, "no "), check.name);
                screen.hang(&label, INDENT, &problem.to_string())?;
            }
        }
    }
    Ok(())
}
