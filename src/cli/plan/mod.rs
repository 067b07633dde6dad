//! `pmuctl plan`.

mod summary;
mod text;

use std::ffi::OsString;
use std::io::Write;

use anyhow::Result;
use clap_complete::ArgValueCompleter;

use super::events::{EventArgs, Positions};
use super::terminal::Screen;
use super::wording::{self, causes};
use super::{Environment, Exit, SUCCESS, complete};
use crate::events::{Query, Request};
use crate::host::Class;
use crate::measure::{self, Basis, PrepareError, Program, RowsBy, Settings};
use crate::results::{Note, Target};
use summary::Summary;

const EXAMPLES: &str = "Examples:
  pmuctl plan -ddd
  pmuctl plan --model zen4 --counters 5 --topdown --td-level 2";

#[derive(clap::Args)]
#[command(args_override_self = true, after_help = EXAMPLES)]
pub struct Args {
    /// Not run; taken so that a `stat` line can be pasted whole
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<OsString>,

    /// Plan for counting on all CPUs
    #[arg(short = 'a', long)]
    all_cpus: bool,

    /// Print the plan as one JSON object
    #[arg(long)]
    json: bool,

    /// Plan for another CPU: a table's name, a CPUID string or a MIDR
    #[arg(long, value_name = "CPU", help_heading = "Tables", add = ArgValueCompleter::new(complete::models))]
    model: Option<String>,

    /// Suppose that this many general counters of the core are free
    #[arg(long, value_name = "N", help_heading = "Tables", value_parser = clap::value_parser!(u32).range(1..=64))]
    counters: Option<u32>,

    #[command(flatten)]
    events: EventArgs,
}

pub fn main(args: &Args, positions: &Positions, environment: &Environment) -> Result<Exit> {
    let catalog = args.events.catalog(environment, args.model.as_deref())?;
    let resolver = args.events.resolver(&catalog);
    let target = if args.all_cpus {
        Target::Cpus(None)
    } else {
        Target::Command
    };
    let extent = measure::extent(&target, &catalog.host, RowsBy::Global);
    let request = Request::new(
        resolver,
        &Query {
            extent,
            ..args.events.query(positions)?
        },
    )?;
    let prepare = |basis, exact| {
        let ungrouped = args.events.no_group;
        let settings = Settings {
            has_command: true,
            basis,
            exact,
            // The plan lists what the user asked for. The reference never adds a pass.
            checks_passes: false,
            ungrouped,
            anchored: !args.events.no_anchors,
            ..Settings::of(target.clone())
        };
        Program::prepare(
            environment.kernel.clone(),
            resolver,
            request.clone(),
            settings,
        )
    };

    let mut notes = Vec::new();
    let from_tables = Basis::Tables {
        counters: args.counters,
    };
    let basis = if !catalog.host.is_local() {
        from_tables
    } else if let Some(pmu) = absent_core_pmu(&request) {
        let cause = causes::no_pmu(&catalog.host, pmu).cause;
        notes.push(Note::Hint(format!(
            "planned from the tables, since {cause}"
        )));
        from_tables
    } else if args.counters.is_some() {
        from_tables
    } else {
        Basis::Machine
    };
    let program = match prepare(basis, args.events.exact) {
        Err(PrepareError::Open(error)) => {
            let why = wording::error(&error.into()).replace('\n', ". ");
            notes.push(Note::Hint(format!("planned from the tables: {why}")));
            prepare(from_tables, args.events.exact)?
        }
        prepared => prepared?,
    };
    let passes = if args.events.exact {
        program.plan.passes()
    } else {
        prepare(program.settings.basis, true)?.plan.passes()
    };
    notes.extend(wording::notes(&program, &program.findings_of_plan()));

    let summary = Summary::new(&program, passes, notes);
    let mut screen = Screen::new(&environment.stdout);
    if args.json {
        screen.json(&summary)?;
    } else {
        environment.notes(true).show(&summary.notes);
        text::print(&summary, &mut screen)?;
    }
    screen.flush()?;
    Ok(SUCCESS)
}

/// A core PMU that the request needs and the machine lacks, as most virtual machines do.
fn absent_core_pmu(request: &Request) -> Option<&str> {
    let mut pmus = request
        .columns
        .iter()
        .flat_map(|column| &column.event.parts)
        .map(|part| &part.pmu);
    pmus.find(|pmu| pmu.is_absent() && pmu.class == Class::Core)
        .map(|pmu| pmu.name.as_str())
}
