//! Replays counter traces of real programs through the planner and the estimator, beside perf's way.
//!
//! `cargo bench --bench replay -- DIR [PREFIX [SEED [TICKS]]]`. Each `PREFIX*.csv` in the folder has a
//! header of event names and a row of counts for each tick, with instructions and cycles first.
//! It mounts the program's modules, since neither the planner nor the estimator is public.

#![allow(dead_code, unused_imports)]

#[path = "../../src/built_in.rs"]
mod built_in;
#[path = "../../src/cli/mod.rs"]
mod cli;
#[path = "../../src/events/mod.rs"]
mod events;
#[path = "../../src/grammar/mod.rs"]
mod grammar;
#[path = "../../src/host/mod.rs"]
mod host;
#[path = "../../src/measure/mod.rs"]
mod measure;
#[path = "../../src/plan/mod.rs"]
mod plan;
#[path = "../../src/process/mod.rs"]
mod process;
#[path = "../../src/results/mod.rs"]
mod results;
#[path = "../../src/sys/mod.rs"]
mod sys;
#[path = "../../src/table/mod.rs"]
mod table;
#[path = "../../src/testing.rs"]
mod testing;
#[path = "../../src/text.rs"]
mod text;
#[path = "../../src/time.rs"]
mod time;

mod score;
mod trace;

use std::ops::RangeInclusive;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use fastrand::Rng;

use events::catalog::{Catalog, TableSet};
use events::{EventList, Query, Request, Resolver};
use plan::{Anchor, Options, Plan};
use score::{Score, Seat};
use trace::{Load, Trace};

/// Each has six general counters. arm64 has one more for cycles, and Intel one for each anchor.
const MACHINES: [(&str, &str); 3] = [
    ("AMD", "AuthenticAMD-25-11-1"),
    ("arm64", "0x00000000410fd0c0"),
    ("Intel", "GenuineIntel-6-2C-2"),
];
const GENERAL_COUNTERS: u32 = 6;
const EVENTS: RangeInclusive<usize> = 9..=30;
/// The runs for each trace and each number of events.
const RUNS: usize = 20;
/// The ticks between two reads. The cheaper reads are, the more often they are made.
const READ_PERIODS: RangeInclusive<usize> = 1..=5;

/// A setup is what the command line chose.
struct Setup {
    traces: Vec<Trace>,
    seed: u64,
    ticks: usize,
}

/// Where each of `count` ordinary events sits in the plan that the real planner makes for them.
fn seats(catalog: &Catalog, count: usize, options: &Options) -> Result<Vec<Seat>> {
    let codes: Vec<String> = (0..count).map(|at| format!("r{:x}", 0x80 + at)).collect();
    let query = Query {
        lists: vec![EventList::new(codes.join(","))],
        ..Query::default()
    };
    let plan = Plan::new(&Request::new(Resolver::new(catalog), &query)?, options);
    let schedule = &plan.schedules[0];
    let rotation = &schedule.rotation;
    let mut seats = Vec::new();
    for places in &plan.places {
        let id = places[0].group;
        let group = &plan.groups[id];
        let turn = schedule.rotating.iter().position(|&each| each == id);
        let turn = turn.context("a group is not in the rotation")?;
        seats.push(Seat {
            is_on: (0..rotation.ticks())
                .map(|tick| rotation.is_on(turn, tick))
                .collect(),
            gap: group.gap,
            has_instructions: group.position_of(Anchor::Instructions).is_some(),
            has_cycles: group.position_of(Anchor::Cycles).is_some(),
        });
    }
    Ok(seats)
}

/// Scores perf's single events, pmuctl's groups with no anchor, and pmuctl, all on the same runs.
fn replay(setup: &Setup, catalog: &Catalog, load: Load) -> Result<[Score; 3]> {
    let ours = Options {
        on_cpus: load != Load::Busy,
        counters: Some(GENERAL_COUNTERS),
        ..Options::default()
    };
    let unanchored = Options {
        anchored: false,
        ..ours
    };
    let perfs = Options {
        ungrouped: true,
        ..ours
    };
    let mut random = Rng::with_seed(setup.seed);
    let mut scores = [Score::default(); 3];
    for count in EVENTS {
        let plans = [
            seats(catalog, count, &perfs)?,
            seats(catalog, count, &unanchored)?,
            seats(catalog, count, &ours)?,
        ];
        for trace in &setup.traces {
            for _ in 0..RUNS {
                let run = trace.stretch(setup.ticks, load, &mut random);
                let position = random.usize(..count);
                let first_tick = random.usize(..1 << 20);
                let period = random.usize(READ_PERIODS);
                for (score, seats) in scores.iter_mut().zip(&plans) {
                    score.add_run(&run, &seats[position], first_tick, period);
                }
            }
        }
    }
    Ok(scores)
}

fn setup() -> Result<Option<Setup>> {
    let arguments: Vec<String> = std::env::args()
        .skip(1)
        .filter(|argument| argument != "--bench")
        .collect();
    let Some(folder) = arguments.first() else {
        return Ok(None);
    };
    let argument = |at: usize, default| arguments.get(at).map_or(default, String::as_str);
    let prefix = argument(1, "");
    let seed = argument(2, "1").parse().context("SEED is not a number")?;
    let ticks = argument(3, "250")
        .parse()
        .context("TICKS is not a number")?;
    let mut traces = Trace::read_all(Path::new(folder), prefix)?;
    traces.retain(|trace| trace.ticks() >= ticks);
    ensure!(
        !traces.is_empty(),
        "{folder} has no {prefix}*.csv of {ticks} rows or more"
    );
    Ok(Some(Setup {
        traces,
        seed,
        ticks,
    }))
}

fn main() -> Result<()> {
    let Some(setup) = setup()? else {
        println!("No traces were given: cargo bench --bench replay -- DIR [PREFIX [SEED [TICKS]]]");
        return Ok(());
    };
    println!(
        "{} traces, {} ticks, {} to {} events, seed {}\n",
        setup.traces.len(),
        setup.ticks,
        EVENTS.start(),
        EVENTS.end(),
        setup.seed
    );
    println!(
        "| Counters | Load | perf's error | Groups alone | pmuctl's | perf / pmuctl | The same, no rare events | Within ± | Mean ± | ± / error | Groups alone: within ±, ± / error |"
    );
    println!("|---|---|---|---|---|---|---|---|---|---|---|");
    let tables = Arc::new(TableSet::new(None)?);
    for load in Load::ALL {
        for (name, id) in MACHINES {
            let id = id.parse().map_err(|_| anyhow!("{id} names no CPU"))?;
            let catalog = Catalog::of_model(id, tables.clone());
            let [perf, grouped, ours] = replay(&setup, &catalog, load)?;
            println!(
                "| {name} | {} | {:.2}% | {:.2}% | {:.2}% | {:.2} | {:.2} | {:.1}% | {:.2}% | {:.2} | {:.1}%, {:.2} |",
                load.name(),
                100.0 * perf.mean_error(),
                100.0 * grouped.mean_error(),
                100.0 * ours.mean_error(),
                perf.mean_error() / ours.mean_error(),
                ours.gain_on_common_events(&perf),
                100.0 * ours.share_held(),
                100.0 * ours.mean_margin(),
                ours.mean_margin() / ours.mean_error(),
                100.0 * grouped.share_held(),
                grouped.mean_margin() / grouped.mean_error(),
            );
        }
    }
    Ok(())
}
