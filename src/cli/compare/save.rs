//! `--save`: keeps the runs of a comparison's commands.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use anyhow::{Context, Result};

use super::measure::{CommandRuns, Measured};
use super::sides::Side;
use crate::cli::output::{Stream, WholeFile};
use crate::cli::wording;
use crate::process::outlet;
use crate::results::saved::{self, FrameKind, Head, SavedSide, Saver};
use crate::results::{Layout, Note, Runs, Sheet, When};
use crate::sys::Launch;
use crate::sys::blocking::OldContents;

/// This is the file that a comparison is to be saved in. Until then it stays as it was.
pub struct ComparisonFile {
    path: PathBuf,
    sink: Sink,
    /// When the comparison began, in seconds since 1970.
    started: u64,
}

/// A sink is a file that is replaced whole, or else a pipe or a device, which is written in place.
enum Sink {
    Whole(Box<WholeFile>),
    InPlace(File),
}

impl Sink {
    fn open(path: &Path) -> io::Result<Self> {
        Ok(match WholeFile::new(path)? {
            Some(whole) => Self::Whole(Box::new(whole)),
            None => Self::InPlace(outlet::open(path, OldContents::Keep)?),
        })
    }
}

impl ComparisonFile {
    /// Fails at once, before any command has run.
    pub fn create(path: &Path) -> Result<Self> {
        let since_1970 = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        Ok(Self {
            path: path.to_owned(),
            sink: Sink::open(path).with_context(|| cannot_write(path))?,
            started: since_1970.as_secs(),
        })
    }

    /// Saves each command that has a counted run. If none has, the file is left alone.
    pub fn finish(self, sides: &[Side], measured: &Measured) -> Result<()> {
        let context = cannot_write(&self.path);
        self.write(sides, measured).context(context)
    }

    fn write(self, sides: &[Side], measured: &Measured) -> io::Result<()> {
        let mut saved_sides = Vec::new();
        let commands = sides
            .iter()
            .filter_map(|side| Some((side, side.command()?)));
        for ((side, command), runs) in commands.zip(&measured.commands) {
            if !runs.frames.is_empty() {
                saved_sides.push(SavedSide {
                    label: side.label.clone(),
                    operand: side.operand,
                    finished: measured.is_finished(),
                    run: self.saved_run(side, &command.launch, runs, measured)?,
                });
            }
        }
        if saved_sides.is_empty() {
            return Ok(());
        }
        match self.sink {
            Sink::InPlace(file) => saved::write_sides(&mut Stream::from(file), &saved_sides),
            Sink::Whole(mut whole) => whole.replace(|file| {
                saved::write_sides(file, &saved_sides)?;
                // A network file system may report a full disk only now.
                file.sync_data()
            }),
        }
    }

    /// One command's runs as `stat` would have saved them.
    fn saved_run(
        &self,
        side: &Side,
        launch: &Launch,
        runs: &CommandRuns,
        measured: &Measured,
    ) -> io::Result<serde_json::Value> {
        let mut layout = Layout::clone(&measured.layout);
        layout.subject = format!("'{}'", side.label.title());
        layout.view.repeats = runs.frames.len() > 1;
        layout.view.runs_asked = layout.view.repeats.then_some(runs.frames.len() as u64);
        layout.view.marks = true;
        layout.view.cpu_times = true;
        let words = launch.argv.iter();
        let words: Vec<String> = words.map(|word| word.display().to_string()).collect();
        let head = Head {
            started: self.started,
            command: &words,
            host: &measured.host,
            rank: None,
            layout: &layout,
            notes_before: &measured.notes_before,
        };
        let mut saver = Saver::new(Vec::new(), &head)?;
        let mut sheet = Sheet::new(Arc::new(layout));
        let mut series = Runs::default();
        for frame in &runs.frames {
            series.add(frame, &measured.layout);
            sheet.fill(frame, When::Total);
            saver.add(FrameKind::Run, frame, &sheet)?;
        }
        let mut notes = measured.notes_after.clone();
        notes.extend(wording::cover::notes(&series, &measured.layout));
        if !measured.is_finished() {
            notes.push(Note::Warning(
                "the comparison stopped early; these are the runs before that".into(),
            ));
        }
        let text = saver.finish(&notes, runs.exit_status)?;
        Ok(serde_json::from_slice(&text)?)
    }
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}
