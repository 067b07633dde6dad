//! Hands each interval and each run to everything that wants it.

use std::io;
use std::path::PathBuf;

use anyhow::{Context, Result};
use indicatif::ProgressBar;

use super::Hooks;
use crate::cli::output::{Notes, Printer, Prometheus};
use crate::measure::counters::Trouble;
use crate::process::Observer;
use crate::results::saved::{FrameKind, Saver};
use crate::results::{Frame, Note, Sheet, When};
use crate::sys::{Signal, Signals};

/// A file that is written beside the printed counts. Its first error is kept for the end, so that
/// a full disk does not cost the counts too.
pub struct Side<T> {
    path: PathBuf,
    state: io::Result<T>,
}

impl<T> Side<T> {
    /// Fails at once, before the command has run.
    pub fn create(
        path: PathBuf,
        create: impl FnOnce(&std::path::Path) -> io::Result<T>,
    ) -> Result<Self> {
        let state = create(&path).with_context(|| format!("cannot write {}", path.display()))?;
        Ok(Self {
            path,
            state: Ok(state),
        })
    }

    fn attempt(&mut self, write: impl FnOnce(&mut T) -> io::Result<()>) {
        if let Ok(Err(error)) = self.state.as_mut().map(write) {
            self.state = Err(error);
        }
    }

    fn finish(self, finish: impl FnOnce(T) -> io::Result<()>) -> Result<()> {
        self.state
            .and_then(finish)
            .with_context(|| format!("cannot write {}", self.path.display()))
    }
}

pub struct Sinks<'a> {
    pub sheet: Sheet,
    pub printer: Printer,
    pub notes: Notes,
    pub saver: Option<Side<Saver>>,
    pub prometheus: Option<Side<Prometheus>>,
    pub progress: Option<ProgressBar>,
    pub hooks: &'a Hooks,
    pub signals: &'a Signals,
}

impl Sinks<'_> {
    fn record(&mut self, kind: FrameKind, frame: &Frame) {
        let sheet = &self.sheet;
        self.saver
            .iter_mut()
            .for_each(|side| side.attempt(|saver| saver.add(kind, frame, sheet)));
        if kind == FrameKind::Interval || !sheet.layout.view.intervals {
            self.prometheus
                .iter_mut()
                .for_each(|side| side.attempt(|prometheus| prometheus.update(sheet)));
        }
    }

    pub fn run(&mut self, total: &Frame) {
        if self.saver.is_some() || self.prometheus.is_some() {
            self.sheet.fill(total, When::Total);
            self.record(FrameKind::Run, total);
        }
    }

    pub fn finish(self, notes: &[Note], exit_status: u8) -> Result<()> {
        let saved = self.saver.map_or(Ok(()), |side| {
            side.finish(|saver| saver.finish(notes, exit_status))
        });
        saved.and(
            self.prometheus
                .map_or(Ok(()), |side| side.finish(|_| Ok(()))),
        )
    }
}

impl Observer for Sinks<'_> {
    fn pass(&mut self, pass: usize, of: usize) {
        if let Some(progress) = &self.progress {
            progress.set_length(of as u64);
            progress.set_position(pass as u64);
            progress.set_message(format!("pass {} of {of}", pass + 1));
            progress.force_draw();
        }
    }

    fn between_passes(&mut self) -> Result<Option<Signal>> {
        self.hooks.after(self.signals)?.map_or_else(
            || self.hooks.before(self.signals),
            |signal| Ok(Some(signal)),
        )
    }

    fn interval(&mut self, frame: &Frame) -> io::Result<()> {
        self.sheet.fill(frame, When::Interval);
        self.record(FrameKind::Interval, frame);
        self.printer.print(&self.sheet)?;
        // A dashboard would go on showing the last good file as if it were current.
        match &self.prometheus {
            Some(Side {
                state: Err(error), ..
            }) => Err(error.kind().into()),
            _ => Ok(()),
        }
    }

    fn trouble(&mut self, trouble: Trouble) {
        self.notes.warn(trouble);
    }
}
