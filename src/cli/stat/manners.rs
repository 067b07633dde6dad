//! How `stat` treats failures, repeats and notes, which is not the same under each name.

use std::fmt::Display;

use super::Args;
use crate::cli::Name;
use crate::cli::output::Notes;
use crate::results::Note;

/// The habits of `stat` that scripts for perf expect to be perf's.
#[derive(Debug, Clone, Copy)]
pub(super) struct Manners {
    /// Whether a series goes on after a run that fails.
    pub ignore_failure: bool,
    /// Whether each run is printed as it ends, in place of the mean of them all.
    pub prints_each_run: bool,
    pub notes: NoteTiming,
}

/// When notes are shown.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum NoteTiming {
    /// They come before the totals, since scripts read those from the end of stderr.
    AtOnce,
    /// They wait for the first rows, since scripts that probe a PMU look only at how stderr begins.
    AfterRows,
    Never,
}

impl Args {
    /// `repeats` is `None` for a series that only a signal ends.
    pub(super) fn manners(&self, name: Name, repeats: Option<u64>) -> Manners {
        let is_perf = name == Name::Perf;
        let has_intervals = self.timing.interval_print.is_some();
        let notes = match name {
            Name::Perf if self.output.quiet => NoteTiming::Never,
            Name::Perf if self.format.field_separator.is_some() => NoteTiming::AfterRows,
            _ => NoteTiming::AtOnce,
        };
        Manners {
            ignore_failure: repeats != Some(1) && (is_perf || self.timing.ignore_failure),
            // A saved run is printed again as a mean.
            prints_each_run: is_perf
                && repeats.is_none()
                && !has_intervals
                && self.output.save.is_none(),
            notes,
        }
    }
}

/// This shows notes when their time has come. Those that still wait when it is dropped are shown
/// then, so a run that prints no rows loses none.
pub struct TimedNotes {
    notes: Notes,
    timing: NoteTiming,
    waiting: Vec<Note>,
}

impl TimedNotes {
    pub(super) fn new(notes: Notes, timing: NoteTiming) -> Self {
        Self {
            notes,
            timing,
            waiting: Vec::new(),
        }
    }

    pub fn show<'a>(&mut self, notes: impl IntoIterator<Item = &'a Note>) {
        match self.timing {
            NoteTiming::AtOnce => self.notes.show(notes),
            NoteTiming::AfterRows => self.waiting.extend(notes.into_iter().cloned()),
            NoteTiming::Never => {}
        }
    }

    /// Allocates nothing once the first rows are out.
    pub fn warn(&mut self, text: impl Display) {
        match self.timing {
            NoteTiming::AtOnce => self.notes.warn(text),
            NoteTiming::AfterRows => self.waiting.push(Note::Warning(text.to_string())),
            NoteTiming::Never => {}
        }
    }

    /// Shows the notes that were waiting for the first rows, and holds back no more.
    pub fn rows_are_out(&mut self) {
        if self.timing == NoteTiming::AfterRows {
            self.timing = NoteTiming::AtOnce;
            self.notes.show(&self.waiting);
        }
    }
}

impl Drop for TimedNotes {
    fn drop(&mut self) {
        self.rows_are_out();
    }
}
