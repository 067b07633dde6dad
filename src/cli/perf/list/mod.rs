//! `perf list`: perf's words, flags, layout and keys, with our descriptions.
//!
//! `events` and `metrics` gather all that there is in perf's order. Each word of the command line
//! selects from those, and `text` or `json` prints what was selected.

mod events;
mod glob;
mod json;
mod metrics;
mod select;
mod text;

use std::ffi::OsString;
use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::{CommandFactory, Parser};

use super::forms::{Line, PerfOption, Undoing};
use crate::cli::output::Stream;
use crate::cli::wording::{self, causes};
use crate::cli::{Environment, Exit, Name, SUCCESS, TABLES};
use crate::events::Resolver;
use crate::measure::Availability;
use select::Selector;

static OPTIONS: [PerfOption; 10] = [
    PerfOption::with_value("cputype"),
    PerfOption::switch("debug"),
    PerfOption::switch("deprecated"),
    PerfOption::switch("desc")
        .short(b'd')
        .undoing(Undoing::Means("--no-desc")),
    PerfOption::switch("details"),
    PerfOption::switch("json").short(b'j'),
    PerfOption::switch("long-desc").short(b'v'),
    PerfOption::with_value("output").short(b'o'),
    PerfOption::switch("raw-dump"),
    PerfOption::with_value("unit"),
];

/// List events and metrics as perf does; `pmuctl list` searches their descriptions too
#[derive(Parser)]
#[command(name = "perf list", no_binary_name = true, args_override_self = true)]
pub struct Args {
    /// hw, sw, cache, tracepoint, pmu, metric, metricgroup, or a glob for part of a name or topic
    #[arg(trailing_var_arg = true, value_name = "KIND|PATTERN")]
    words: Vec<String>,

    /// Print descriptions (the default)
    #[arg(short = 'd', long)]
    desc: bool,

    /// Print no descriptions
    #[arg(long, overrides_with = "desc")]
    no_desc: bool,

    /// Print longer descriptions, and each instance of a PMU by itself
    #[arg(short = 'v', long)]
    long_desc: bool,

    /// Print each event's terms and each metric's formula
    #[arg(long)]
    details: bool,

    /// Include deprecated events, and the generic ones that this machine lacks
    #[arg(long)]
    deprecated: bool,

    /// Only the events and metrics of the PMUs that this glob matches
    #[arg(long, value_name = "PMU")]
    unit: Option<String>,

    /// On a hybrid CPU, only those of this kind of core
    #[arg(long, value_name = "core|atom")]
    cputype: Option<String>,

    /// Print one JSON array, with perf's keys
    #[arg(short = 'j', long)]
    json: bool,

    /// Print bare names, with spaces between them
    #[arg(long)]
    raw_dump: bool,

    /// Print to FILE
    #[arg(short = 'o', long, value_name = "FILE")]
    output: Option<PathBuf>,

    /// Say why events were left out
    #[arg(long)]
    debug: bool,

    /// Load event tables from a Linux pmu-events tree, over the built-in ones
    #[arg(long, env = TABLES, value_name = "DIR")]
    tables: Option<OsString>,
}

impl Args {
    pub fn read(words: &[OsString]) -> Result<Self, clap::Error> {
        let line = Line::read(words, &OPTIONS, Self::command, Name::Perf);
        Self::try_parse_from(line.into_words())
    }
}

pub fn main(args: &Args, environment: &Environment) -> Result<Exit> {
    let tables = args.tables.as_ref().filter(|folder| !folder.is_empty());
    let environment = &Environment {
        tables: tables.map(PathBuf::from),
        ..environment.clone()
    };
    let mut catalog = environment.catalog(None)?;
    let mut unit = args.unit.clone();
    if let Some(kind) = &args.cputype {
        catalog.restrict_to(kind)?;
        unit = unit.or(catalog.cores()?.first().map(|pmu| pmu.name.clone()));
    }

    let availability = Availability::new(&*environment.kernel, Resolver::new(&catalog));
    let events = events::gather(&catalog, &availability, args)?;
    let metrics = metrics::gather(&catalog)?;
    let selector = Selector {
        events: &events.listed,
        metrics: &metrics,
        unit: unit.as_deref(),
    };
    let selected = selector.select(&args.words);

    let mut out = BufWriter::with_capacity(64 << 10, open(args, environment)?);
    if args.json {
        json::print(&selected, &catalog, &mut out)?;
    } else {
        text::print(&selected, args, &catalog, &mut out)?;
    }
    out.flush()?;

    let notes = environment.notes(true);
    if let Some(denial) = availability.total_denial() {
        notes.warn(causes::nothing_countable(&catalog.host, denial));
    }
    if select::asks_for_tracepoints(&args.words)
        && let Err(error) = catalog.host.tracefs()
    {
        let why = wording::events::tracefs(&error);
        notes.warn(format!("no tracepoints are listed: {why}"));
    }
    if args.debug {
        for why in &events.obstacles {
            let why = causes::unsupported(&catalog.host, why);
            notes.warn(format!("some events are left out: {why}"));
        }
    }
    Ok(SUCCESS)
}

fn open(args: &Args, environment: &Environment) -> Result<Stream> {
    let Some(path) = &args.output else {
        return Ok(environment.stdout.clone());
    };
    let file = File::create(path).with_context(|| format!("cannot write {}", path.display()))?;
    Ok(file.into())
}
