//! The sides of a comparison: commands to run and runs to read, each with its baseline.

use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::split;
use crate::cli::Usage;
use crate::process::is_program;
use crate::results::comparison::{ContenderId, Label};
use crate::results::saved::SavedSide;
use crate::sys::Launch;
use crate::text::{Printable, alternatives};

/// A side is one of the things that are compared, before anything has been run. With its
/// measurements it becomes a contender.
pub struct Side {
    pub label: Label,
    /// Which operand it comes from, counting from 0. A sweep or a file makes several sides of one.
    pub operand: usize,
    /// The side that it is compared with, or `None` if it is a baseline itself.
    pub baseline: Option<ContenderId>,
    pub origin: Origin,
}

/// A side's origin is where its counts come from.
pub enum Origin {
    Command(Command),
    Saved { path: PathBuf, side: Box<SavedSide> },
}

/// This is a command that is to be counted, with what readies the world for it.
pub struct Command {
    pub launch: Launch,
    pub prepare: Option<Launch>,
}

impl Side {
    pub fn command(&self) -> Option<&Command> {
        match &self.origin {
            Origin::Command(command) => Some(command),
            Origin::Saved { .. } => None,
        }
    }

    pub fn saved(&self) -> Option<&SavedSide> {
        match &self.origin {
            Origin::Command(_) => None,
            Origin::Saved { side, .. } => Some(side),
        }
    }
}

/// Whether an operand is meant as a file of saved runs, and not as a command.
pub fn is_file(operand: &str) -> bool {
    let path = Path::new(operand);
    if is_program(operand.as_ref()) {
        // A saved run may have gained execute bits on its way from another job.
        return operand.contains('/') && starts_like_json(path);
    }
    let is_named_json = operand.ends_with(".json");
    match fs::metadata(path) {
        Ok(file) if file.is_file() => is_named_json || starts_like_json(path),
        Ok(file) => file.file_type().is_fifo(),
        // A job that failed to save its run should hear of a missing file, not a missing command.
        Err(_) => is_named_json && split::is_plain_word(operand),
    }
}

fn starts_like_json(path: &Path) -> bool {
    let mut start = Vec::new();
    let read = File::open(path).and_then(|file| file.take(64).read_to_end(&mut start));
    start.retain(u8::is_ascii_graphic);
    read.is_ok() && start.starts_with(b"{\"")
}

/// Gives each side its baseline, which is the first operand.
///
/// If that stands for several sides and others follow, like is compared with like: each of the
/// others gets the one with its title, or else with its parameters.
pub fn pair(sides: &mut [Side]) -> Result<()> {
    let is_first = |side: &&Side| side.operand == sides[0].operand;
    let mut baselines = sides.iter().take_while(is_first).count();
    if baselines == sides.len() {
        baselines = 1;
    }
    let (baselines, others) = sides.split_at_mut(baselines);
    for side in others {
        side.baseline = Some(baseline_of(&side.label, baselines)?);
    }
    Ok(())
}

fn baseline_of(label: &Label, baselines: &[Side]) -> Result<ContenderId> {
    if baselines.len() == 1 {
        return Ok(ContenderId::new(0));
    }
    let mut by_title = Vec::new();
    let mut by_parameters = Vec::new();
    for (index, baseline) in baselines.iter().enumerate() {
        if baseline.label.title() == label.title() {
            by_title.push(ContenderId::new(index));
        }
        if baseline.label.parameters == label.parameters {
            by_parameters.push(ContenderId::new(index));
        }
    }
    if let ([only], _) | (_, [only]) = (&by_title[..], &by_parameters[..]) {
        return Ok(*only);
    }
    let quoted = |side: &Side| format!("`{}`", Printable(side.label.title()));
    bail!(Usage(format!(
        "`{}` could have {} as its baseline; give each pair a name of its own with -n",
        Printable(label.title()),
        alternatives(baselines.iter().map(quoted))
    )))
}
