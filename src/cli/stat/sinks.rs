//! Hands each interval and each run to everything that wants it.

use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use indicatif::ProgressBar;

use super::Options;
use super::destination::expand;
use super::manners::TimedNotes;
use crate::cli::output::terminal::Guide;
use crate::cli::output::{Printer, Prometheus, SavedFile};
use crate::cli::rerun::Rerun;
use crate::cli::wording::Troubled;
use crate::cli::{Environment, Name, status_of_failed_stat, terminal, wording};
use crate::events::catalog::Catalog;
use crate::measure::counters::Trouble;
use crate::measure::{Outcome, Program};
use crate::process::{Ending, Observer, Turn};
use crate::results::saved::{FrameKind, Machine};
use crate::results::{Cover, Frame, Note, Sheet, When};

/// A file that is written beside the printed counts. Its first error is kept for the end, so that
/// a full disk does not cost the counts too.
struct SideFile<W> {
    path: PathBuf,
    writer: io::Result<W>,
}

impl<W> SideFile<W> {
    /// Fails at once, before the command has run.
    fn create(path: PathBuf, create: impl FnOnce(&Path) -> io::Result<W>) -> Result<Self> {
        let writer = create(&path).with_context(|| format!("cannot write {}", path.display()))?;
        Ok(Self {
            path,
            writer: Ok(writer),
        })
    }

    fn write(&mut self, write: impl FnOnce(&mut W) -> io::Result<()>) {
        if let Ok(writer) = &mut self.writer
            && let Err(error) = write(writer)
        {
            self.writer = Err(error);
        }
    }

    fn finish(self, finish: impl FnOnce(W) -> io::Result<()>) -> Result<()> {
        self.writer
            .and_then(finish)
            .with_context(|| format!("cannot write {}", self.path.display()))
    }
}

/// These are all of `stat`'s outputs.
pub struct Sinks {
    pub sheet: Sheet,
    pub notes: TimedNotes,
    printer: Printer,
    prints_each_run: bool,
    /// Why such a run could not be printed, until that has ended the series.
    unprinted: Option<io::Error>,
    name: Name,
    /// This names the bottleneck at the end, where a terminal shows a top-down tree.
    guide: Option<Guide>,
    saver: Option<SideFile<SavedFile>>,
    prometheus: Option<SideFile<Prometheus>>,
    /// Shown only for a count that takes several passes.
    progress: Option<ProgressBar>,
    /// The troubles that were told between intervals, and need not be told again at the end.
    told: Vec<Trouble>,
}

impl Sinks {
    /// `notes` are those that are known before the run, which a saved run keeps.
    pub fn open(
        options: &Options,
        program: &Program,
        catalog: &Catalog,
        notes: &[Note],
        environment: &Environment,
    ) -> Result<Self> {
        let layout = &program.layout;
        let words: Vec<String> = options
            .command
            .iter()
            .map(|word| word.to_string_lossy().into_owned())
            .collect();
        let mut saver = None;
        if let Some(pattern) = &options.save {
            let create =
                |path: &Path| SavedFile::create(path, &words, &Machine::of(catalog), layout, notes);
            saver = Some(SideFile::create(expand(pattern)?, create)?);
        }
        let mut prometheus = None;
        if let Some(pattern) = &options.prometheus {
            prometheus = Some(SideFile::create(expand(pattern)?, |path| {
                Prometheus::create(path, layout)
            })?);
        }
        // This comes last, so that a mistake in the other flags does not cost the file's old contents.
        let stream = options
            .destination
            .open(&options.format, &environment.stderr)?;
        let mut guide = None;
        if Guide::is_wanted(layout, &options.format, &stream) {
            let rerun = Rerun::of_line(layout, &words, environment);
            guide = Some(Guide::new(layout, &stream, Some(catalog), &rerun));
        }
        let shows_progress = program.plan.passes() > 1 && options.format.is_text();
        Ok(Self {
            sheet: Sheet::new(layout.clone()),
            notes: TimedNotes::new(
                environment.notes(options.format.is_text()),
                options.manners.notes,
            ),
            printer: Printer::new(layout, &options.format, stream),
            prints_each_run: options.manners.prints_each_run,
            unprinted: None,
            name: environment.name,
            guide,
            saver,
            prometheus,
            progress: shows_progress.then(|| terminal::progress(&environment.stderr)),
            told: Vec::with_capacity(64),
        })
    }

    /// Writes to the side files. The sheet must have been filled from `frame`.
    fn record(&mut self, kind: FrameKind, frame: &Frame) {
        let sheet = &self.sheet;
        if let Some(saver) = &mut self.saver {
            saver.write(|saver| saver.add(kind, frame, sheet));
        }
        // Its counters are sums of what it is given, so it gets intervals or totals but never both.
        if let Some(prometheus) = &mut self.prometheus
            && (kind == FrameKind::Interval || !sheet.layout.view.intervals)
        {
            prometheus.write(|prometheus| prometheus.update(sheet));
        }
    }

    /// Prometheus has had this run's intervals, if there were any, and must hear if it was cut short.
    fn end_intervals(&mut self, outcome: &Outcome) {
        if let Some(prometheus) = &mut self.prometheus
            && let Some(end) = outcome.total.cover.as_ref().and_then(Cover::cut_short_by)
            && self.sheet.layout.view.intervals
        {
            prometheus.write(|prometheus| prometheus.mark_cut_short(end));
        }
    }

    pub fn clear_progress(&mut self) {
        if let Some(progress) = self.progress.take() {
            progress.finish_and_clear();
        }
    }

    /// Shows the last notes and the totals, which must be in the sheet, and completes the files.
    /// `error` is what broke the series off, if anything did.
    pub fn finish(
        mut self,
        notes: &[Note],
        ending: &mut Ending,
        error: Option<&anyhow::Error>,
    ) -> Result<()> {
        let mut notes = notes.to_vec();
        notes.extend(wording::results::means_of_fewer_runs(&self.sheet));
        let told: Vec<Note> = self
            .told
            .iter()
            .map(|&trouble| Note::Warning(Troubled(trouble).to_string()))
            .collect();
        self.notes
            .show(notes.iter().filter(|note| !told.contains(note)));
        let mut printed = match ending.write_error.take() {
            Some(error) => Err(error),
            None if self.prints_each_run => Ok(()),
            None if self.sheet.layout.view.has_totals() => self.printer.print(&self.sheet),
            None => Ok(()),
        };
        if let (Ok(()), Some(guide)) = (&printed, &self.guide) {
            printed = guide.write(&self.sheet);
        }
        let mut written = printed.context("cannot write the counts");
        if let Some(prometheus) = self.prometheus {
            written = prometheus.finish(|_| Ok(())).and(written);
        }
        if let Some(saver) = self.saver {
            // The file is to tell of a failure as the status and the last line of stderr will.
            let mut status = ending.code();
            if let Some(error) = written.as_ref().err().or(error) {
                // A note is one line, where an error has its next step on a second.
                notes.push(Note::Warning(wording::error(error).replace('\n', ". ")));
                status = status_of_failed_stat(error, self.name);
            }
            saver.finish(|saver| saver.finish(&notes, status))?;
        }
        written
    }
}

impl Observer for Sinks {
    fn pass(&mut self, pass: usize, of: usize) {
        if let Some(progress) = &self.progress {
            progress.set_length(of as u64);
            progress.set_position(pass as u64);
            progress.set_message(format!("pass {} of {of}", pass + 1));
            progress.force_draw();
        }
    }

    fn take_write_error(&mut self) -> Option<io::Error> {
        self.unprinted.take()
    }

    fn interval(&mut self, frame: &Frame) -> io::Result<()> {
        self.sheet.fill(frame, When::Interval);
        self.record(FrameKind::Interval, frame);
        self.printer.print(&self.sheet)?;
        self.notes.rows_are_out();
        // A dashboard would go on showing the last good file as if it were current.
        match &self.prometheus {
            Some(SideFile {
                writer: Err(error), ..
            }) => Err(error.kind().into()),
            _ => Ok(()),
        }
    }

    /// Without intervals it can wait for the totals, and so not break into the command's output.
    fn trouble(&mut self, trouble: Trouble) {
        if self.sheet.layout.view.intervals {
            self.notes.warn(Troubled(trouble));
            if !self.told.contains(&trouble) && self.told.len() < self.told.capacity() {
                self.told.push(trouble);
            }
        }
    }

    fn counted(&mut self, _turn: Turn, outcome: &Outcome) {
        if self.prints_each_run {
            self.sheet.fill(&outcome.total, When::Total);
            self.unprinted = self.printer.print(&self.sheet).err();
            self.notes.rows_are_out();
        }
        if self.saver.is_some() || self.prometheus.is_some() {
            self.sheet.fill(&outcome.total, When::Total);
            self.record(FrameKind::Run, &outcome.total);
        }
        self.end_intervals(outcome);
    }

    fn left_out(&mut self, outcome: &Outcome) {
        self.end_intervals(outcome);
    }
}
