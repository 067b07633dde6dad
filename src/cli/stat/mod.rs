//! `pmuctl stat`.
//!
//! The flags as typed (`args`) are checked and become [`Options`] (`check`). From those a program
//! is prepared and run, and `sinks` hands its counts to the outputs.

mod args;
mod check;
mod collision;
mod control;
mod destination;
pub mod everyday;
pub mod functions;
mod hooks;
mod idle;
mod live;
mod manners;
mod process_names;
mod regions;
mod sinks;
mod studies;
mod verbose;

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, ensure};

pub use args::Args;
pub use destination::expand;
pub use live::LiveArgs;

use super::events::EventArgs;
use super::output::Format;
use super::{Environment, Exit, SUCCESS, wording};
use crate::events::catalog::Catalog;
use crate::events::{Query, Request};
use crate::host::cgroup::Hierarchy;
use crate::measure::{self, Program, Settings, Timing};
use crate::process::{Incident, Observer, Probing, Rounds, Runner, Series};
use crate::results::Note;
use crate::sys::{Launch, Signals};
use destination::Destination;
use hooks::ShellHooks;
use manners::Manners;
use sinks::Sinks;
use studies::{FreezeOnSmi, StudyArgs};

/// What `stat` is to do. Nothing that reads these need ask whether two flags agree.
pub struct Options {
    command: Vec<OsString>,
    /// Only for the catalogue and the resolver that they choose; `query` has the events.
    events: EventArgs,
    query: Query,
    settings: Settings,
    timing: Timing,
    /// `None` repeats until a signal comes.
    repeats: Option<u64>,
    manners: Manners,
    /// Only for what they do beside choosing events.
    studies: StudyArgs,
    control: Option<String>,
    hooks: ShellHooks,
    format: Format,
    destination: Destination,
    save: Option<PathBuf>,
    prometheus: Option<PathBuf>,
    verbose: bool,
    /// What there is to say about the flags themselves.
    notes: Vec<Note>,
}

/// This is a count that has been prepared, and has only to be run.
pub struct Prepared<'a> {
    pub runner: Runner<'a>,
    /// The command, if there is one.
    pub launches: Vec<Launch>,
    rounds: Rounds,
    /// What has been said about it so far.
    pub notes: &'a [Note],
}

impl Prepared<'_> {
    pub fn run(&mut self, observer: &mut dyn Observer) -> Series {
        self.runner.repeat(&self.launches, self.rounds, observer)
    }
}

pub fn main(options: &Options, environment: &Environment) -> Result<Exit> {
    count_with(
        options,
        environment,
        |mut count, sinks| Ok(count.run(sinks)),
    )
}

/// Prepares a count, has `run` carry it out, and prints its totals. `run` is also given the
/// observer that prints and saves intervals.
pub fn count_with(
    options: &Options,
    environment: &Environment,
    run: impl FnOnce(Prepared, &mut dyn Observer) -> Result<Series>,
) -> Result<Exit> {
    if options.studies.lists_root_ports() {
        studies::list_root_ports(environment)?;
        return Ok(SUCCESS);
    }
    collision::refuse(options, environment)?;
    let signals = Signals::catch()?;
    let control = options.control.as_deref().map(control::open).transpose()?;
    let mut catalog = environment.catalog_without_warnings(None)?;
    options.events.restrict(&mut catalog)?;
    let program = Arc::new(prepare(options, &catalog, environment)?);
    let _until_the_end = if options.studies.smi_cost {
        Some(FreezeOnSmi::turn_on(&catalog, environment)?)
    } else {
        None
    };

    let probing = Probing::start(&program)?;

    let mut notes = options.notes.clone();
    notes.extend(wording::table_warnings(&catalog));
    notes.extend(idle::missing_cache(options.settings.rows_by, &catalog.host));
    notes.extend(wording::notes(
        &program,
        &program.findings_before(options.timing),
    ));
    let mut sinks = Sinks::open(options, &program, &catalog, &notes, environment)?;
    sinks.notes.show(&notes);
    if options.verbose {
        verbose::show_groups(&program, &options.format, environment);
    }

    let mut launches = Vec::new();
    if !options.command.is_empty() {
        let measure_memory = options.save.is_some();
        launches.push(Launch {
            argv: options.command.clone(),
            measure_memory,
            ..Launch::default()
        });
    }
    let rounds = Rounds {
        warmup: 0,
        counted: options.repeats,
        ignore_failure: options.manners.ignore_failure,
    };
    let runner = Runner {
        program: &program,
        timing: options.timing,
        signals: &signals,
        control,
        probing,
        hooks: &options.hooks,
    };
    let count = Prepared {
        runner,
        launches,
        rounds,
        notes: &notes,
    };
    let mut series = run(count, &mut sinks)?;
    sinks.clear_progress();

    // Whatever went wrong, the runs before it are not lost.
    if let Some(total) = series.runs.total() {
        // Raw counts are summed over the rows, and regions may be inside each other.
        if options.verbose && !program.layout.has_regions() {
            verbose::show_raw_counts(&program.layout, total, &options.format, environment);
        }
        conclude(options, &program, sinks, &mut series)?;
    }
    if let Some((_, error)) = series.error {
        return Err(error);
    }
    Ok(series
        .ending
        .interrupt
        .map_or(Exit::Code(series.ending.code()), Exit::Signal))
}

fn prepare(options: &Options, catalog: &Catalog, environment: &Environment) -> Result<Program> {
    let settings = &options.settings;
    let mut query = options.query.clone();
    query.extent = measure::extent(&settings.target, &catalog.host, settings.rows_by);
    for pattern in std::mem::take(&mut query.each_cgroup) {
        let hierarchy = Hierarchy::find(&catalog.host.procfs)?;
        query.each_cgroup.extend(hierarchy.expand(&pattern)?);
    }
    let resolver = options.events.resolver(catalog);
    let program = environment.prepare_to_count(
        resolver,
        Request::new(resolver, &query)?,
        settings.clone(),
    )?;
    ensure!(
        !settings.view.metric_only || !program.layout.metrics.is_empty(),
        "--metric-only leaves nothing to print; choose metrics with -M"
    );
    Ok(program)
}

fn conclude(
    options: &Options,
    program: &Program,
    mut sinks: Sinks,
    series: &mut Series,
) -> Result<()> {
    sinks.sheet.fill_runs(&series.runs);
    let mut notes = wording::notes(program, &series.findings);
    let command = options.command.join(" ".as_ref());
    let commands = [command.to_string_lossy().into_owned()];
    for &incident in &series.incidents {
        // One run's failure is plain from the exit status.
        if program.layout.view.repeats || !matches!(incident, Incident::SeriesStopped { .. }) {
            notes.push(wording::incident(incident, &commands));
        }
    }
    if let Some(total) = series.runs.total() {
        notes.extend(wording::notes(
            program,
            &program.findings_after(total, &sinks.sheet),
        ));
    }
    // Intervals give their own times, so only totals can be taken for more than they are.
    if program.layout.view.has_totals() {
        notes.extend(wording::cover::notes(&series.runs, &program.layout));
    }
    let mut incidents = series.incidents.iter();
    if !incidents.any(|incident| matches!(incident, Incident::SeriesStopped { .. })) {
        notes.extend(wording::cover::stopped_series(
            &series.runs,
            &program.layout,
        ));
    }
    let error = series.error.as_ref().map(|(_, error)| error);
    sinks.finish(&notes, &mut series.ending, error)
}
