//! `pmuctl report`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Error, Result, ensure};

use super::format::FormatArgs;
use super::terminal::Screen;
use super::{Environment, Exit, SUCCESS};
use crate::cli::output::{Format, Printer, sparkline};
use crate::results::ranks::missing_ranks;
use crate::results::saved::{FrameKind, Job, Run};
use crate::results::{Sheet, When};

const EXAMPLES: &str = "Examples:
  pmuctl report run.json
  pmuctl report -x, run.*.json";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Files written by `stat --save`; those that carry a rank are merged
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,

    #[command(flatten)]
    format: FormatArgs,
}

pub fn open(path: &Path) -> Result<Run> {
    Run::open(path).with_context(|| format!("cannot read {}", path.display()))
}

pub fn main(args: &Args, environment: &Environment) -> Result<Exit> {
    let format = args.format.format();
    // The only rank is kept whole, to be shown as it was printed.
    let (mut job, mut only_rank) = (None, None);
    for path in &args.files {
        let mut run = open(path)?;
        run.layout.view = args.format.over(run.layout.view);
        ensure!(
            !run.layout.view.metric_only || !run.layout.metrics.is_empty(),
            "--metric-only leaves nothing to print: {} has no metrics",
            path.display()
        );
        if run.rank.is_none() {
            show(&run, &format, environment)?;
            continue;
        }
        let is_first = job.is_none();
        let added = job.get_or_insert_with(|| Job::like(&run)).add(&run);
        added
            .map_err(Error::msg)
            .with_context(|| format!("cannot merge {}", path.display()))?;
        only_rank = is_first.then_some(run);
    }
    let notes = environment.notes(format.is_text());
    if let Some(run) = only_rank {
        notes.show(
            &run.rank
                .and_then(|own| missing_ranks(&[own.rank].into(), own.size)),
        );
        show(&run, &format, environment)?;
    } else if let Some(mut job) = job {
        notes.show(&job.finish());
        let sheet = job.sheet();
        Printer::new(&sheet.layout, &format, environment.stdout.clone()).print(&sheet)?;
    }
    Ok(SUCCESS)
}

/// Makes the same calls that `stat` made.
fn show(run: &Run, format: &Format, environment: &Environment) -> io::Result<()> {
    let (layout, notes, out) = (
        &run.layout,
        environment.notes(format.is_text()),
        &environment.stdout,
    );
    let (mut sheet, mut printer) = (
        Sheet::new(layout.clone().into()),
        Printer::new(layout, format, out.clone()),
    );
    notes.show(&run.notes_before);
    let intervals: Vec<_> = run.frames(FrameKind::Interval).collect();
    for frame in &intervals {
        sheet.fill(frame, When::Interval);
        printer.print(&sheet)?;
    }
    notes.show(&run.notes_after);
    if layout.view.has_totals() {
        sheet.fill_runs(&run.runs());
        printer.print(&sheet)?;
    }
    if format.is_text() && !intervals.is_empty() && out.is_terminal() {
        let mut screen = Screen::new(out);
        sparkline::draw(
            layout,
            &intervals,
            screen.width.unwrap_or_default(),
            &mut screen,
        )?;
        screen.flush()?;
    }
    Ok(())
}
