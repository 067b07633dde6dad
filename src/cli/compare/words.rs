//! The words for rulings, and for what casts doubt on a side of a comparison.

use std::time::Duration;

use super::gate::Judgement;
use super::{cells, markdown};
use crate::results::baseline::Mismatch;
use crate::results::change::Change;
use crate::results::comparison::{Contender, Crashes, Flaw};
use crate::results::gate::{Certainty, GateStatus, Obstacle, Ruling};
use crate::results::{Gap, Note, Target};
use crate::text::{Printable, counted, listing};

const BASELINE: &str = "the baseline";

/// A markup is a way to set other people's text within a sentence.
#[derive(Clone, Copy)]
pub enum Markup {
    Plain,
    Markdown,
}

impl Markup {
    pub fn name(self, text: &str) -> String {
        match self {
            Self::Plain => Printable(text).to_string(),
            Self::Markdown => markdown::code(text),
        }
    }

    fn command(self, text: &str) -> String {
        match self {
            Self::Plain => format!("`{}`", Printable(text)),
            Self::Markdown => markdown::code(text),
        }
    }
}

/// The words beside a row that has a limit.
pub fn standing(judgement: &Judgement) -> &'static str {
    match judgement.status() {
        GateStatus::Within => "within the limit",
        GateStatus::Above => "above the limit",
        GateStatus::Below => "below the limit",
        GateStatus::Unmeasured => "not judged",
    }
}

pub fn ruling(judgement: &Judgement, markup: Markup) -> String {
    let name = markup.name(&gated_name(judgement));
    let command = markup.command(judgement.contender.label.title());
    match judgement.case.ruling {
        Ruling::Measured {
            change, certainty, ..
        } => {
            let moved = movement(change, judgement);
            let mark = if certainty == Certainty::Counted {
                ""
            } else {
                " (an estimate)"
            };
            let standing = standing(judgement);
            let limit = judgement.gate.bound_percent();
            let doubt = match certainty {
                Certainty::Counted | Certainty::Clear => "",
                Certainty::Straddles => {
                    "; its error bar straddles the limit, and --exact would settle it"
                }
                Certainty::Unbounded => "; it has no error bar, so the truth may be on either side",
            };
            let crashes = if judgement.rests_on_cut_short_runs() {
                "; that rests on runs that a signal cut short"
            } else {
                ""
            };
            format!("{name} {moved}{mark} for {command}, {standing} of {limit}%{doubt}{crashes}")
        }
        Ruling::Unmeasured(Obstacle::BaselineUnknown) => {
            format!("{name} could not be measured: the baseline has no value for it")
        }
        Ruling::Unmeasured(Obstacle::ContenderUnknown) => {
            format!("{name} could not be measured for {command}")
        }
        Ruling::Unmeasured(Obstacle::Unlike) => format!(
            "{name} could not be judged: {command} and the baseline did not count the same \
             target, or the same part of it"
        ),
        Ruling::Unmeasured(Obstacle::FlawedBaseline(what)) => {
            format!("{name} could not be judged: {}", flaw(what, BASELINE))
        }
        Ruling::Unmeasured(Obstacle::FlawedContender(what)) => {
            format!("{name} could not be judged: {}", flaw(what, &command))
        }
    }
}

/// The name as the gate gives it, unless that could stand for several rows.
fn gated_name(judgement: &Judgement) -> String {
    match judgement.measurement() {
        Some(row) if row.scope.is_some() || row.name != row.shared_name => row.title(),
        _ => judgement.gate.name.clone(),
    }
}

fn movement(change: Change, judgement: &Judgement) -> String {
    match change.percent {
        Some(percent) => {
            let places = cells::places_to_agree(change, 2, &[judgement]);
            format!("changed by {percent:+.places$}%")
        }
        None if change.difference > 0.0 => "rose from 0".into(),
        None => "fell from 0".into(),
    }
}

/// What a note calls a side.
fn side(contender: &Contender) -> String {
    match &contender.saved_in {
        _ if contender.is_baseline() => BASELINE.into(),
        Some(path) => path.clone(),
        None => format!("`{}`", contender.label.title()),
    }
}

fn flaw(flaw: Flaw, side: &str) -> String {
    match flaw {
        Flaw::CutShort { runs } => {
            let runs = counted(runs, "run that was", "runs that were");
            format!("{side} has {runs} cut short")
        }
        Flaw::Failed { exit_status } => {
            format!("{side} ended with status {exit_status}, and --ignore-failure is not given")
        }
        Flaw::Unfinished => format!("{side} is from a comparison that stopped early"),
    }
}

/// The notes on what a saved side lacks. `exit_status` is that of its command.
pub fn doubts(contender: &Contender, exit_status: u8) -> Vec<Note> {
    let side = side(contender);
    let provenance = &contender.provenance;
    let mut warnings = Vec::new();
    for &what in &provenance.flaws {
        match what {
            Flaw::CutShort { .. } if provenance.gaps.contains(&Gap::Rest) => {
                warnings.push(format!(
                    "{}, so it is not compared; save it again, counting to the end",
                    flaw(what, &side)
                ))
            }
            Flaw::CutShort { .. } => warnings.push(format!(
                "{}, so its figures are for the others only",
                flaw(what, &side)
            )),
            Flaw::Unfinished => warnings.push(flaw(what, &side)),
            // This is told below, whether or not it keeps a limit from being judged.
            Flaw::Failed { .. } => {}
        }
    }
    for (gap, how) in [
        (
            Gap::Pauses,
            "was counted only part of the time (-D, --control)",
        ),
        (
            Gap::Children,
            "left out the tasks that it started (--no-inherit)",
        ),
    ] {
        if provenance.gaps.contains(&gap) {
            warnings.push(format!(
                "{side} {how}, so it is compared only with a run that did the same"
            ));
        }
    }
    if exit_status != 0 {
        warnings.push(format!("{side}'s run ended with status {exit_status}"));
    }
    warnings.into_iter().map(Note::Warning).collect()
}

/// The warning for a side whose command died of a signal.
pub fn crashes(contender: &Contender) -> Option<Note> {
    let side = side(contender);
    let runs = counted(contender.runs, "run", "runs");
    let text = match contender.provenance.crashes {
        Crashes::None => return None,
        Crashes::LeftOut { runs: left_out } => format!(
            "the figures of {side} are for {runs}, and leave out {left_out} that a signal killed"
        ),
        Crashes::Always => {
            format!("the figures of {side} are partial: they are of {runs} that a signal killed")
        }
    };
    Some(Note::Warning(text))
}

/// The note on a saved side that cannot say whether it is whole.
pub fn lacks_cover(contender: &Contender) -> Note {
    Note::Hint(format!(
        "{} is from a release that did not record -D or --no-inherit; if it had either, save it again",
        side(contender)
    ))
}

pub fn mismatch(mismatch: &Mismatch, baseline: &Contender, contender: &Contender) -> Note {
    let (before, after) = (&baseline.provenance, &contender.provenance);
    Note::Warning(match mismatch {
        Mismatch::OtherCpu => {
            let saved = before.cpu_id.as_deref().unwrap_or("unknown");
            let here = after.cpu_id.as_deref().unwrap_or("unknown");
            match &contender.saved_in {
                Some(path) => {
                    format!("the baseline was counted on another CPU ({saved}; {path} on {here})")
                }
                None => {
                    format!("the baseline was counted on another CPU ({saved}; this is {here})")
                }
            }
        }
        Mismatch::OtherTarget => format!(
            "the baseline counted {} and {} counted {}, so they are not compared",
            target(baseline),
            side(contender),
            target(contender)
        ),
        Mismatch::OtherTasks => format!(
            "the baseline counted {} and {} counted {}; they are taken for the same program",
            target(baseline),
            side(contender),
            target(contender)
        ),
        Mismatch::OtherWindow { before, after } => format!(
            "the baseline was counted for {:.3} s and {} for {:.3} s, so the counts may not be comparable",
            Duration::from(*before).as_secs_f64(),
            side(contender),
            Duration::from(*after).as_secs_f64()
        ),
        Mismatch::OtherEncoding(names) => format!(
            "the baseline has another encoding of {}, so the counts may not be comparable",
            listing(names)
        ),
        Mismatch::NotCounted(names) => format!(
            "the baseline did not count {}; save it again with the same events and privileges",
            listing(names)
        ),
    })
}

fn target(contender: &Contender) -> &str {
    match contender.provenance.target {
        Target::Command => "a command",
        _ => &contender.provenance.subject,
    }
}
