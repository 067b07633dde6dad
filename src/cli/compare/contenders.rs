//! Turns the sides of a comparison into contenders, and finds what casts doubt on them.

use std::path::Path;

use index_vec::IndexVec;

use super::measure::{CommandRuns, Measured};
use super::sides::{Origin, Side};
use super::{Options, words};
use crate::cli::wording;
use crate::results::comparison::{Contender, ContenderId, Crashes, Flaw};
use crate::results::saved::{FrameKind, SavedRun, SavedSide};
use crate::results::{Note, baseline};

pub type Contenders = IndexVec<ContenderId, Contender>;

/// A contender for each side, compared with its baseline. `measured` has the commands' runs.
pub fn gather(options: &Options, measured: Option<&Measured>) -> Contenders {
    let mut contenders = Contenders::new();
    let mut commands_seen = 0;
    for side in &options.sides {
        let mut contender = match (&side.origin, measured) {
            (Origin::Saved { path, side: saved }, _) => of_saved(side, path, saved, options),
            (Origin::Command(_), Some(measured)) => {
                commands_seen += 1;
                of_command(side, &measured.commands[commands_seen - 1], measured)
            }
            (Origin::Command(_), None) => unreachable!("a command is always measured"),
        };
        contender.baseline = side.baseline;
        if let Some(baseline) = side.baseline {
            contender.compare_with(&contenders[baseline]);
        }
        contenders.push(contender);
    }
    contenders
}

fn of_command(side: &Side, runs: &CommandRuns, measured: &Measured) -> Contender {
    let mut contender = Contender::new(side.label.clone(), &measured.layout, &runs.frames);
    contender.provenance.cpu_id = measured.host.cpu_id.clone();
    if !measured.is_finished() {
        contender.provenance.flaws.push(Flaw::Unfinished);
    }
    contender
}

fn of_saved(side: &Side, path: &Path, saved: &SavedSide, options: &Options) -> Contender {
    let run = &saved.run;
    let mut contender = Contender::new(side.label.clone(), &run.layout, run.frames(FrameKind::Run));
    contender.saved_in = Some(path.display().to_string());
    contender.provenance.cpu_id = run.host.cpu_id.clone();
    let flaws = &mut contender.provenance.flaws;
    if !saved.finished {
        flaws.push(Flaw::Unfinished);
    }
    let exit_status = exit_status(run);
    if exit_status != 0 && !options.rounds.ignore_failure {
        flaws.push(Flaw::Failed { exit_status });
    }
    contender
}

/// The status with which any of a saved run's repeats failed, or 0.
fn exit_status(run: &SavedRun) -> u8 {
    let mut status = run.exit_status;
    for frame in run.frames(FrameKind::Run) {
        if status == 0
            && let Some(cover) = &frame.cover
        {
            status = cover.exit_status.unwrap_or(0);
        }
    }
    status
}

/// The notes on the saved sides, and on how each contender differs from its baseline.
///
/// A saved run's own warnings are among them, unless they are `known` already.
pub fn doubts(options: &Options, contenders: &Contenders, known: &[Note]) -> Vec<Note> {
    let mut notes = Vec::new();
    for (side, (id, contender)) in options.sides.iter().zip(contenders.iter_enumerated()) {
        if let Origin::Saved { path, side: saved } = &side.origin {
            notes.extend(own_warnings(path, &saved.run, contender, known));
            notes.extend(words::doubts(contender, exit_status(&saved.run)));
            if !contender.provenance.has_cover && !options.gates.is_empty() {
                notes.push(words::lacks_cover(contender));
            }
        }
        notes.extend(words::crashes(contender));
        if let Some(baseline) = contender.baseline {
            notes.extend(odd_pair(side, &options.sides[baseline.index()], options));
            let baseline = &contenders[baseline];
            for mismatch in baseline::mismatches(baseline, contender) {
                notes.push(words::mismatch(&mismatch, baseline, contender));
            }
        } else if contenders.len() > 1 && !contenders.iter().any(|other| other.baseline == Some(id))
        {
            notes.push(Note::Warning(format!(
                "nothing is compared with the baseline `{}`",
                contender.label.title()
            )));
        }
    }
    notes.extend(rows_never_saved(options, contenders));
    notes
}

/// The warnings that a saved run has kept, less those that are `known` or do not hold here.
fn own_warnings(path: &Path, run: &SavedRun, contender: &Contender, known: &[Note]) -> Vec<Note> {
    // Of runs that all crashed, `stat` shows only the first, and its warnings say so.
    let outdated = match contender.provenance.crashes {
        Crashes::Always => wording::cover::notes(&run.runs(), &run.layout),
        Crashes::None | Crashes::LeftOut { .. } => Vec::new(),
    };
    let mut warnings = Vec::new();
    for note in run.notes_before.iter().chain(&run.notes_after) {
        if let Note::Warning(text) = note
            && !known.contains(note)
            && !outdated.contains(note)
        {
            warnings.push(Note::Warning(format!("{}: {text}", path.display())));
        }
    }
    warnings
}

/// The warning for a side that seems to be another benchmark than its baseline.
fn odd_pair(side: &Side, baseline: &Side, options: &Options) -> Option<Note> {
    // Within one sweep or one file, the differences are the point.
    if side.operand == baseline.operand {
        return None;
    }
    let title = side.label.title();
    let baseline_title = baseline.label.title();
    for (name, value) in &side.label.parameters {
        if let Some(baseline_value) = baseline.label.parameters.get(name)
            && baseline_value != value
        {
            return Some(Note::Warning(format!(
                "`{title}` has {name} = {value}, but its baseline has {name} = {baseline_value}"
            )));
        }
    }
    let is_namesake =
        |other: &Side| other.operand == side.operand && other.label.title() == baseline_title;
    if title != baseline_title && options.sides.iter().any(is_namesake) {
        return Some(Note::Warning(format!(
            "`{title}` has no baseline of its own, so it is compared with `{baseline_title}`"
        )));
    }
    None
}

/// The warnings for limits on rows that no file has, when there is no command to count them in.
fn rows_never_saved(options: &Options, contenders: &Contenders) -> Vec<Note> {
    let mut notes = Vec::new();
    if options.sides.iter().any(|side| side.command().is_some()) {
        return notes;
    }
    for gate in &options.gates {
        if !contenders
            .iter()
            .any(|contender| gate.has_row_in(contender))
        {
            notes.push(Note::Warning(format!(
                "no saved run has a row named {}; name one that they have, \
                 or save them again with it in -e or -M",
                gate.name
            )));
        }
    }
    notes
}
