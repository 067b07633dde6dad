//! `pmuctl report`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use super::format::FormatArgs;
use super::output::terminal::Guide;
use super::output::{Format, Printer, sparkline};
use super::rerun::Rerun;
use super::terminal::Screen;
use super::wording::results::{job_finding, merged_subject};
use super::{Environment, Exit, SUCCESS};
use crate::results::ranks::Job;
use crate::results::saved::{self, FrameKind, SavedRun, SavedSide};
use crate::results::{Frame, Sheet, When};

const EXAMPLES: &str = "Examples:
  pmuctl report run.json
  pmuctl report -x, run.*.json";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Files written by --save of `stat` or `compare`; those that carry a rank are merged
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,

    #[command(flatten)]
    format: FormatArgs,
}

/// The runs in a file: one from `stat`, or one for each command from `compare`.
pub fn open(path: &Path) -> Result<Vec<SavedSide>> {
    saved::open_sides(path).with_context(|| format!("cannot read {}", path.display()))
}

pub fn main(args: &Args, environment: &Environment) -> Result<Exit> {
    let format = args.format.format(environment.name);
    let mut job = None;
    let mut job_guide = None;
    let mut only_rank = None;
    for path in &args.files {
        for run in open_with_flags(path, &args.format)? {
            let Some(rank) = run.rank else {
                show_run(&run, &format, environment)?;
                continue;
            };
            if job.is_none() {
                job_guide = guide(&run, &format, environment);
            }
            let job = job.get_or_insert_with(|| Job::like(&run));
            job.add(rank, &run)
                .with_context(|| format!("cannot merge {}", path.display()))?;
            // A rank that stays alone is shown whole, as it was first printed.
            only_rank = match job.rank_count() {
                1 => Some(run),
                _ => None,
            };
        }
    }

    match (job, only_rank) {
        (Some(job), Some(run)) => {
            if let Some(missing) = job.missing_ranks() {
                let notes = environment.notes(format.is_text());
                notes.show([&job_finding(&missing)]);
            }
            show_run(&run, &format, environment)?;
        }
        (Some(job), None) => show_job(&job, job_guide, &format, environment)?,
        (None, _) => {}
    }
    Ok(SUCCESS)
}

fn open_with_flags(path: &Path, flags: &FormatArgs) -> Result<Vec<SavedRun>> {
    let mut runs = Vec::new();
    for SavedSide { mut run, .. } in open(path)? {
        flags.check_rows(run.layout.aggregation.is_by_task())?;
        run.layout.view = flags.over(run.layout.view);
        ensure!(
            !run.layout.view.metric_only || !run.layout.metrics.is_empty(),
            "--metric-only leaves nothing to print: {} has no metrics",
            path.display()
        );
        runs.push(run);
    }
    Ok(runs)
}

/// Prints a run by making the same calls that `stat` made.
fn show_run(run: &SavedRun, format: &Format, environment: &Environment) -> io::Result<()> {
    let layout = &run.layout;
    let stdout = &environment.stdout;
    let notes = environment.notes(format.is_text());
    let mut sheet = Sheet::new(Arc::new(layout.clone()));
    let mut printer = Printer::new(layout, format, stdout.clone());

    notes.show(&run.notes_before);
    let intervals: Vec<&Frame> = run.frames(FrameKind::Interval).collect();
    for frame in &intervals {
        sheet.fill(frame, When::Interval);
        printer.print(&sheet)?;
    }
    notes.show(&run.notes_after);
    if layout.view.has_totals() {
        sheet.fill_runs(&run.runs());
        printer.print(&sheet)?;
    }

    if let Some(guide) = guide(run, format, environment) {
        sheet.fill_runs(&run.runs());
        guide.write(&sheet)?;
    }

    let mut screen = Screen::new(stdout);
    if let Some(width) = screen.width
        && format.is_text()
        && !intervals.is_empty()
    {
        sparkline::draw(layout, &intervals, width, &mut screen)?;
    }
    screen.flush()
}

/// The guide to a run's top-down tree, which knows the CPU that the run was counted on.
fn guide(run: &SavedRun, format: &Format, environment: &Environment) -> Option<Guide> {
    if !Guide::is_wanted(&run.layout, format, &environment.stdout) {
        return None;
    }
    let model = run.host.cpu_id.as_deref();
    let catalog = model.and_then(|id| environment.catalog_without_warnings(Some(id)).ok());
    Some(Guide::new(
        &run.layout,
        &environment.stdout,
        catalog.as_ref(),
        &Rerun::of_layout(&run.layout, &run.command, environment),
    ))
}

fn show_job(
    job: &Job,
    guide: Option<Guide>,
    format: &Format,
    environment: &Environment,
) -> io::Result<()> {
    let notes = environment.notes(format.is_text());
    notes.show(job.notes());
    for finding in job.findings() {
        notes.show([&job_finding(&finding)]);
    }
    let mut sheet = job.sheet();
    let layout = Arc::make_mut(&mut sheet.layout);
    layout.subject = merged_subject(&layout.subject, job);
    if format.is_text() {
        // The subject has just said how many runs there were.
        layout.view.runs_asked = None;
    }
    Printer::new(layout, format, environment.stdout.clone()).print(&sheet)?;
    match guide {
        Some(guide) => guide.write(&sheet),
        None => Ok(()),
    }
}
