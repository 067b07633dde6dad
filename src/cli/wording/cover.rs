//! The words for results that are of only a part of a run, or of only some of the runs.

use crate::results::{Cover, End, Gap, Layout, Note, Runs, Source};
use crate::table::generic::Tool;
use crate::text::{counted, listing};

/// Words that can follow "a run", for one that has this gap and ended in this way.
pub fn gap(gap: Gap, end: End) -> &'static str {
    match (gap, end) {
        (Gap::Rest, End::TimedOut) => "cut short by --timeout",
        (Gap::Rest, End::IntervalsDone) => "cut short by --interval-count",
        (Gap::Rest, End::Stopped) => "cut short by an order to stop",
        (Gap::Rest, End::Interrupted) => "cut short by a signal",
        (Gap::Rest, End::Killed) => "cut short by a signal that killed the command",
        (Gap::Rest, End::OutputFailed) => "cut short by a failed write",
        (Gap::Rest, End::TargetEnded) | (Gap::TargetGone, _) => "in which the target ended early",
        (Gap::Passes, _) => "with passes missing",
        (Gap::Pauses, _) => "with counting off for a part (-D, --control)",
        (Gap::Children, _) => "without the target's children (-i)",
    }
}

/// What must be said beside the totals of a series about the part of it that they are of.
pub fn notes(runs: &Runs, layout: &Layout) -> Vec<Note> {
    let mut warnings = Vec::new();
    if let Some(cover) = runs.total().and_then(|total| total.cover.as_ref()) {
        if let Some(end) = cover.cut_short_by() {
            let runs = counted(runs.count() as usize, "run", "runs");
            let how = gap(Gap::Rest, end);
            warnings.push(format!("the counts are partial: they are of {runs} {how}"));
        }
        if let Some(warning) = cpu_times(cover, layout) {
            warnings.push(warning);
        }
    }
    if let Some(warning) = runs_left_out(runs) {
        warnings.push(warning);
    }
    warnings.into_iter().map(Note::Warning).collect()
}

/// Pauses are warned of before the run, and so not here.
fn cpu_times(cover: &Cover, layout: &Layout) -> Option<String> {
    let mut names = Vec::new();
    for column in &layout.columns {
        let is_cpu_time = matches!(column.source, Source::Time(Tool::User | Tool::System));
        if is_cpu_time && !names.contains(&&column.name) {
            names.push(&column.name);
        }
    }
    let differs = cover.left_orphans
        || cover.gaps.contains(&Gap::Rest)
        || cover.gaps.contains(&Gap::Children);
    if names.is_empty() || !differs {
        return None;
    }
    Some(format!(
        "{}: not of the same span as the counts, but of the command's whole life and the children \
         that it waited for; task-clock is of the same span",
        listing(names)
    ))
}

fn runs_left_out(runs: &Runs) -> Option<String> {
    let mut left_out = Vec::new();
    for (&(lacking, end), count) in runs.left_out() {
        left_out.push(format!("{count} {}", gap(lacking, end)));
    }
    if left_out.is_empty() {
        return None;
    }
    let shown = counted(runs.count() as usize, "run", "runs");
    let left_out = listing(left_out);
    Some(format!(
        "the figures are for {shown}, and leave out {left_out}"
    ))
}

/// The warning for a series that stopped before it had made all the runs that were asked for.
pub fn stopped_series(runs: &Runs, layout: &Layout) -> Option<Note> {
    let asked = layout.view.runs_asked?;
    if runs.made() >= asked {
        return None;
    }
    let shown = counted(runs.count() as usize, "run", "runs");
    Some(Note::Warning(format!(
        "the series stopped early, so the figures are for {shown} of the {asked} that were asked for"
    )))
}
