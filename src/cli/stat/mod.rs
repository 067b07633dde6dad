//! `pmuctl stat`.

mod args;
mod destination;
pub mod everyday;
mod hooks;
mod sinks;

use std::ffi::OsString;
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Error, Result, ensure};

pub use args::Args;

use super::events::EventArgs;
use super::{Environment, Exit, terminal};
use crate::cli::output::{Format, Printer, Prometheus};
use crate::events::catalog::Catalog;
use crate::events::{Query, Request};
use crate::host::cgroup::Hierarchy;
use crate::process::{Control, Ending, Session, Settings, encoding};
use crate::results::saved::{Machine, Saver};
use crate::results::{Note, Runs, Sheet};
use crate::sys::{Launch, Signals};
use crate::text::{Printable, counted};
use destination::{Destination, expand};
use hooks::Hooks;
use sinks::{Side, Sinks};

#[derive(Debug, Clone, Copy, PartialEq)]
enum Repeats {
    Times(u64),
    Forever,
}

/// Checked: nothing after this asks whether two flags agree.
pub struct Options {
    command: Vec<OsString>,
    events: EventArgs,
    query: Query,
    settings: Settings,
    repeats: Repeats,
    control: Option<String>,
    hooks: Hooks,
    format: Format,
    destination: Destination,
    save: Option<PathBuf>,
    prometheus: Option<PathBuf>,
    verbose: bool,
    notes: Vec<Note>,
}

/// What a series of runs has come to so far.
struct Series {
    runs: Runs,
    ending: Ending,
    notes: Vec<Note>,
    /// The notes that were shown as they happened.
    told: Vec<Note>,
}

pub fn main(options: &Options, environment: &Environment) -> Result<Exit> {
    let signals = Signals::catch()?;
    let mut control = options.control.as_deref().map(Control::open).transpose()?;

    let catalog = options.events.catalog(environment, None)?;
    let resolver = options.events.resolver(&catalog);
    let session = Session::new(
        environment.kernel.clone(),
        resolver,
        Request::new(resolver, &options.query(&catalog)?)?,
        options.settings.clone(),
    )?;
    let layout = &session.layout;
    ensure!(
        !layout.view.metric_only || !layout.metrics.is_empty(),
        "--metric-only leaves nothing to print; choose metrics with -M"
    );
    let before = [options.notes.clone(), session.notes_before()].concat();
    let words: Vec<String> = options
        .command
        .iter()
        .map(|word| word.to_string_lossy().into_owned())
        .collect();
    let save = |path: &PathBuf| {
        Side::create(expand(path)?, |path| {
            Saver::create(path, &words, &Machine::of(&catalog), layout, &before)
        })
    };
    let mut sinks = Sinks {
        sheet: Sheet::new(layout.clone().into()),
        hooks: &options.hooks,
        signals: &signals,
        saver: options.save.as_ref().map(save).transpose()?,
        prometheus: options
            .prometheus
            .clone()
            .map(|path| Side::create(path, |path| Prometheus::create(path, layout)))
            .transpose()?,
        // Last, so that a mistake in the other flags does not cost the file's old contents.
        printer: Printer::new(
            layout,
            &options.format,
            options
                .destination
                .open(&options.format, &environment.stderr)?,
        ),
        notes: environment.notes(options.format.is_text()),
        progress: (session.plan.passes() > 1 && options.format.is_text())
            .then(|| terminal::progress(&environment.stderr)),
    };
    sinks.notes.show(&before);
    options.tell(environment, || groups(&session));

    let mut series = Series {
        runs: Runs::new(layout),
        ending: Ending::default(),
        notes: Vec::new(),
        told: Vec::new(),
    };
    let counted = repeat(
        options,
        &session,
        &signals,
        control.as_mut(),
        &mut sinks,
        &mut series,
    );
    sinks
        .progress
        .take()
        .inspect(|progress| progress.finish_and_clear());
    // Whatever went wrong, the runs before it are not lost.
    if series.runs.count() > 0 {
        options.tell(environment, || raw_counts(&session, &series.runs));
        conclude(&session, sinks, &mut series)?;
    }
    counted?;
    // The exit frees it all at once.
    std::mem::forget(session);
    std::mem::forget(catalog);
    Ok(series
        .ending
        .interrupt
        .map_or(Exit::Code(series.ending.code()), Exit::Signal))
}

fn repeat(
    options: &Options,
    session: &Session,
    signals: &Signals,
    mut control: Option<&mut Control>,
    sinks: &mut Sinks,
    series: &mut Series,
) -> Result<()> {
    let launch = (!options.command.is_empty()).then(|| Launch {
        argv: options.command.clone(),
        measure_memory: options.save.is_some(),
        ..Launch::default()
    });
    while options.repeats != Repeats::Times(series.runs.count()) {
        series.ending.interrupt = options.hooks.before(signals)?;
        if series.ending.interrupt.is_some() {
            break;
        }
        let outcome = session.run(launch.as_ref(), signals, control.as_deref_mut(), sinks)?;
        let troubles = outcome
            .troubles
            .iter()
            .map(|trouble| Note::Warning(trouble.to_string()));
        series.told.extend(
            troubles
                .clone()
                .filter(|note| session.layout.view.intervals && !series.notes.contains(note)),
        );
        // `--exact` would say the same of each repeat in other numbers.
        let is_new = |note: &Note| !series.notes.contains(note) && series.notes.len() < 100;
        series.notes.extend(
            troubles
                .chain(outcome.notes)
                .filter(is_new)
                .collect::<Vec<_>>(),
        );
        series.ending = outcome.ending;
        let (done, failed) = (series.runs.count(), series.ending.failed());
        // A run that broke off would drag the mean down.
        if !failed || done == 0 {
            series.runs.add(&outcome.frame, &session.layout);
            sinks.run(&outcome.frame);
        }
        if failed && session.layout.view.repeats && series.ending.interrupt.is_none() {
            let shown = if done == 0 {
                "that run".to_owned()
            } else {
                format!("the {} before it", counted(done as usize, "run", "runs"))
            };
            series.notes.push(Note::Warning(format!(
                "run {} failed with status {}, so the series stopped; the figures are for {shown}",
                done + 1,
                series.ending.code()
            )));
        }
        if series.ending.interrupt.is_none() {
            series.ending.interrupt = options.hooks.after(signals)?;
        }
        if failed || series.ending.interrupt.is_some() || series.ending.write_error.is_some() {
            break;
        }
    }
    Ok(())
}

/// Notes come first: scripts read the totals from the end of stderr.
fn conclude(session: &Session, mut sinks: Sinks, series: &mut Series) -> Result<()> {
    sinks.sheet.fill_runs(&series.runs);
    series
        .notes
        .extend(session.notes_after(&series.runs, &sinks.sheet));
    sinks.notes.show(
        series
            .notes
            .iter()
            .filter(|note| !series.told.contains(note)),
    );
    let printed = match series.ending.write_error.take() {
        Some(error) => Err(error),
        None if session.layout.view.has_totals() => sinks.printer.print(&sinks.sheet),
        None => Ok(()),
    };
    sinks.finish(&series.notes, series.ending.code())?;
    printed.context("cannot write the counts")
}

impl Options {
    fn query(&self, catalog: &Catalog) -> Result<Query> {
        let mut query = Query {
            coverage: crate::measure::target::coverage(
                &self.settings.target,
                &catalog.host,
                self.settings.grouping,
            ),
            each_cgroup: Vec::new(),
            ..self.query.clone()
        };
        for pattern in &self.query.each_cgroup {
            query.each_cgroup.extend(
                Hierarchy::find()
                    .and_then(|hierarchy| hierarchy.expand(pattern))
                    .map_err(Error::msg)?,
            );
        }
        Ok(query)
    }

    /// Under `-v`.
    fn tell(&self, environment: &Environment, lines: impl FnOnce() -> Vec<String>) {
        for line in if self.verbose { lines() } else { Vec::new() } {
            let _ = writeln!(
                environment.stderr.clone(),
                "{}{}",
                if self.format.is_text() { "" } else { "# " },
                Printable(&line)
            );
        }
    }
}

fn groups(session: &Session) -> Vec<String> {
    let mut lines = Vec::new();
    for (number, group) in (1..).zip(&session.plan.groups) {
        lines.push(format!(
            "group {number} on {}, pass {}, planned for {:.2}% of the time",
            group.home.pmu.name,
            group.pass + 1,
            100.0 * group.coverage
        ));
        lines.extend(group.counters.iter().map(|counter| {
            format!(
                "  {}: {}",
                counter.name,
                serde_json::json!(encoding(&counter.part))
            )
        }));
    }
    lines
}

/// Count, enabled time and running time, as perf's `-v` has them.
fn raw_counts(session: &Session, runs: &Runs) -> Vec<String> {
    let cells = runs
        .total()
        .map(|total| total.collapsed(&session.layout).cells)
        .unwrap_or_default();
    let counted = session
        .layout
        .columns
        .iter()
        .zip(cells)
        .filter(|(_, tally)| tally.sources > 0);
    counted
        .map(|(column, tally)| {
            format!(
                "{}: {} {} {}",
                column.name, tally.raw, tally.enabled.0, tally.running.0
            )
        })
        .collect()
}
