//! `pmuctl plan`.

use std::ffi::OsString;
use std::io::{self, Write};

use anyhow::Result;
use clap_complete::ArgValueCompleter;
use comfy_table::CellAlignment;
use serde::Serialize;

use super::events::{EventArgs, Positions};
use super::terminal::{self, Screen};
use super::{Environment, Exit, SUCCESS, complete};
use crate::cli::diagnosis;
use crate::events::catalog::Catalog;
use crate::events::{ColumnId, Query, Request};
use crate::measure::counters::{Prober, admit};
use crate::plan::{Options, Plan, Schedule, Trials};
use crate::process::{self, Grouping, Target};
use crate::results::Note;
use crate::text::{Printable, counted, listing};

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

#[derive(Serialize)]
struct Summary {
    /// Whether the machine was asked what it has free.
    probed: bool,
    multiplexed: bool,
    /// The runs that `--exact` needs.
    passes: usize,
    pmus: Vec<Turns>,
    groups: Vec<Group>,
    events: Vec<Row>,
    metrics: Vec<Metric>,
    notes: Vec<Note>,
}

#[derive(Serialize)]
struct Turns {
    name: String,
    /// Null where everything fits, and so they were not counted.
    counters: Option<u32>,
    tick_ms: u64,
    groups: Vec<usize>,
    /// The groups on the counters at each tick.
    ticks: Vec<Vec<usize>>,
}

#[derive(Serialize)]
struct Group {
    pmu: String,
    events: Vec<String>,
    pinned: bool,
    pass: usize,
    coverage: f64,
    longest_gap: usize,
}

#[derive(Serialize)]
struct Row {
    name: String,
    groups: Vec<usize>,
    /// A fraction of the time.
    coverage: f64,
    longest_gap: Option<usize>,
    /// Why it would not be counted.
    problem: Option<String>,
}

#[derive(Serialize)]
struct Metric {
    name: String,
    /// Whether its operands are on the counters at the same times.
    together: bool,
    lacking: Option<String>,
}

pub fn main(args: &Args, positions: &Positions, environment: &Environment) -> Result<Exit> {
    let catalog = args.events.catalog(environment, args.model.as_deref())?;
    let target = if args.all_cpus {
        Target::Cpus(None)
    } else {
        Target::Command
    };
    let query = Query {
        coverage: crate::measure::target::coverage(&target, &catalog.host, Grouping::Global),
        ..args.events.query(positions)
    };
    let mut request = Request::new(args.events.resolver(&catalog), &query)?;
    let (mut notes, mut sites) = (Vec::new(), None);
    let absent = request
        .columns
        .iter()
        .flat_map(|column| &column.event.parts)
        .find(|part| part.pmu.is_absent())
        .map(|part| part.pmu.clone());
    if catalog.host.is_local() {
        match absent.filter(|pmu| pmu.class == crate::host::Class::Core) {
            Some(pmu) => notes.push(Note::Hint(format!(
                "planned from the tables, since {}",
                diagnosis::no_pmu(&catalog.host, &pmu.name).cause
            ))),
            None if args.counters.is_some() => {}
            None => {
                let (own, mut tried) = (process::sites(&catalog.host, target)?, request.clone());
                match admit(&*environment.kernel, &mut tried, &own, true) {
                    Ok(_) => (request, sites) = (tried, Some(own)),
                    Err(error) => notes.push(Note::Hint(format!(
                        "planned from the tables: {}",
                        error.to_string().replace('\n', ". ")
                    ))),
                }
            }
        }
    }
    let prober = sites
        .as_ref()
        .map(|sites| Prober::new(&*environment.kernel, sites));
    let trials = prober.as_ref().map(|prober| prober as &dyn Trials);
    let (plan, passes) = process::with_options(&catalog.host, trials, args.all_cpus, |options| {
        let options = Options {
            ungrouped: args.events.no_group,
            counters: args.counters,
            ..options
        };
        let exact = Plan::new(
            &request,
            &Options {
                exact: true,
                ..options
            },
        );
        let passes = exact.passes();
        (
            if args.events.exact {
                exact
            } else {
                Plan::new(&request, &options)
            },
            passes,
        )
    });
    notes.extend(process::shortages(&catalog.host, &plan));
    notes.extend(process::oversized(&request, &plan));
    let summary = summarise(&catalog, &request, &plan, prober.is_some(), passes, notes);
    let mut screen = Screen::new(&environment.stdout);
    if args.json {
        screen.json(&summary)?;
    } else {
        environment.notes(true).show(&summary.notes);
        print(&summary, &mut screen)?;
    }
    Ok(screen.flush().map(|()| SUCCESS)?)
}

fn turns(schedule: &Schedule) -> Turns {
    let on_at = |tick| {
        let rotating = schedule
            .rotating
            .iter()
            .enumerate()
            .filter(|&(at, _)| schedule.rotation.is_on(at, tick))
            .map(|(_, group)| group);
        schedule
            .pinned
            .iter()
            .chain(rotating)
            .map(|group| group.index())
            .collect()
    };
    Turns {
        name: schedule.home.pmu.name.clone(),
        counters: schedule.capacity.map(|capacity| capacity.general),
        tick_ms: schedule.home.pmu.tick().as_millis(),
        groups: schedule
            .pinned
            .iter()
            .chain(&schedule.rotating)
            .map(|group| group.index())
            .collect(),
        ticks: (0..if schedule.rotation.longest_gap() > 0 {
            schedule.rotation.ticks()
        } else {
            1
        })
            .map(on_at)
            .collect(),
    }
}

fn summarise(
    catalog: &Catalog,
    request: &Request,
    plan: &Plan,
    probed: bool,
    passes: usize,
    notes: Vec<Note>,
) -> Summary {
    let group = |group: &crate::plan::Group| Group {
        pmu: group.home.pmu.name.clone(),
        events: group
            .counters
            .iter()
            .map(|counter| counter.name.clone())
            .collect(),
        pinned: group.counters[0].part.flags.pinned,
        pass: group.pass,
        coverage: group.coverage,
        longest_gap: group.gap,
    };
    let row = |(index, column): (ColumnId, &crate::events::Column)| {
        let problem = match &column.unsupported {
            Some(why) => Some(diagnosis::unsupported(&catalog.host, why).cause),
            None if plan.without_slot.contains(&index) => {
                Some("the debug registers are all taken".to_owned())
            }
            None => (plan.places[index].is_empty() && column.event.tool.is_none())
                .then(|| "its group can never run".to_owned()),
        };
        Row {
            name: column.event.name.clone(),
            groups: plan.places[index]
                .iter()
                .map(|place| place.group.index())
                .collect(),
            coverage: if problem.is_none() {
                plan.coverage(index)
            } else {
                0.0
            },
            longest_gap: problem.is_none().then(|| plan.gap(index)),
            problem,
        }
    };
    let metric = |metric: &crate::events::Metric| {
        let unsupported = metric
            .operands
            .iter()
            .map(|&operand| &request.columns[operand])
            .filter(|column| column.unsupported.is_some());
        let missing = Some(listing(unsupported.map(|column| &column.event.name)))
            .filter(|names| !names.is_empty());
        let lacking = metric
            .value
            .as_ref()
            .err()
            .map(ToString::to_string)
            .or(missing.map(|names| format!("it needs {names}, which this machine cannot count")));
        Metric {
            name: metric.formula.name().to_owned(),
            together: !plan.is_staggered(request, &metric.operands),
            lacking,
        }
    };
    Summary {
        probed,
        multiplexed: plan.cycle().is_some(),
        passes,
        pmus: plan.schedules.iter().map(turns).collect(),
        groups: plan.groups.iter().map(group).collect(),
        events: request
            .columns
            .iter_enumerated()
            .filter(|(_, column)| column.shown)
            .map(row)
            .collect(),
        metrics: request
            .metrics
            .iter()
            .filter(|metric| metric.requested)
            .map(metric)
            .collect(),
        notes,
    }
}

fn draw(turns: &Turns, summary: &Summary, screen: &mut Screen) -> io::Result<()> {
    const MOST_TICKS: usize = 12;
    let counters = turns.counters.map_or(String::new(), |counters| {
        format!(
            "{}, ",
            counted(counters as usize, "general counter", "general counters")
        )
    });
    let state = if turns.ticks.len() > 1 {
        format!(
            "{} taking turns every {} ms",
            counted(turns.groups.len(), "group", "groups"),
            turns.tick_ms
        )
    } else if turns.ticks[0].is_empty() {
        "nothing fits".to_owned()
    } else {
        "everything fits".to_owned()
    };
    writeln!(
        screen,
        "{}: {counters}{state}",
        screen.paint(terminal::HEADING, &turns.name)
    )?;
    let shown = &turns.ticks[..turns.ticks.len().min(MOST_TICKS)];
    let more = if shown.len() < turns.ticks.len() {
        " …"
    } else {
        ""
    };
    writeln!(
        screen,
        "  {:<10}{}{more}",
        "tick",
        (1..=shown.len())
            .map(|tick| format!("{tick:>3}"))
            .collect::<String>()
    )?;
    for &group in &turns.groups {
        let cells: String = shown
            .iter()
            .map(|on| {
                if on.contains(&group) {
                    " ██"
                } else {
                    " ··"
                }
            })
            .collect();
        let label = format!("  group {:<4}{cells}{more}", group + 1);
        screen.hang(
            &label,
            label.chars().count() + 2,
            &Printable(&summary.groups[group].events.join(", ")).to_string(),
        )?;
    }
    writeln!(screen)
}

fn print(summary: &Summary, screen: &mut Screen) -> io::Result<()> {
    summary
        .pmus
        .iter()
        .try_for_each(|turns| draw(turns, summary, screen))?;
    let has_passes = summary.groups.iter().any(|group| group.pass > 0);
    let mut table = screen.table(0);
    table.set_header([
        "event",
        "coverage",
        if has_passes { "pass" } else { "longest gap" },
    ]);
    for row in &summary.events {
        let last = match (&row.problem, row.longest_gap) {
            (Some(problem), _) => problem.clone(),
            _ if has_passes => row
                .groups
                .first()
                .map_or(1, |&group| summary.groups[group].pass + 1)
                .to_string(),
            (_, gap) => gap
                .filter(|&gap| gap > 0)
                .map_or("none".to_owned(), |gap| counted(gap, "tick", "ticks")),
        };
        table.add_row([
            Printable(&row.name).to_string(),
            format!("{:.2}%", 100.0 * row.coverage),
            last,
        ]);
    }
    table
        .column_iter_mut()
        .skip(1)
        .take(1)
        .for_each(|column| column.set_cell_alignment(CellAlignment::Right));
    if !summary.events.is_empty() {
        screen.print_table(&table, 0)?;
        writeln!(screen)?;
    }
    for metric in summary
        .metrics
        .iter()
        .filter(|metric| metric.lacking.is_some() || !metric.together)
    {
        let remark = metric.lacking.as_ref().map_or(
            "would be an estimate: its operands run at different times".to_owned(),
            |what| format!("would have no value: {what}"),
        );
        screen.hang("", 0, &format!("{} {remark}", metric.name))?;
    }
    writeln!(
        screen,
        "--exact needs {}.",
        counted(summary.passes, "pass", "passes")
    )
}
