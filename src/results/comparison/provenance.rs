//! Where and how a contender was counted, which decides what it can be compared with.

use std::collections::BTreeSet;

use crate::results::{Cover, End, Frame, Gap, Layout, Target};
use crate::time::Nanos;

/// A provenance is all that is known of a contender's runs apart from their counts.
#[derive(Debug, Clone, Default)]
pub struct Provenance {
    pub cpu_id: Option<String>,
    pub target: Target,
    /// The heading's words for the target.
    pub subject: String,
    /// What the runs that are compared leave out.
    pub gaps: BTreeSet<Gap>,
    /// Whether the runs say what they cover. Those that the first release saved do not.
    pub has_cover: bool,
    /// For how long a run was counted, on average, if that was a choice and not the command's life.
    pub window: Option<Nanos>,
    pub flaws: Vec<Flaw>,
    pub crashes: Crashes,
}

/// This says in which of a contender's runs the command died of a signal. That is a failure like
/// another, so it is no flaw by itself, but such a run is not whole.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Crashes {
    #[default]
    None,
    /// It did in this many runs, and the figures are for the others.
    LeftOut { runs: usize },
    /// It did in every run that the figures are for, since there were no others.
    Always,
}

/// A flaw is something that went wrong in a contender's runs, so that no limit can be judged on them.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Flaw {
    /// This many runs did not count to the end. The others may be only the quick ones.
    CutShort { runs: usize },
    /// The command failed, perhaps before it had done its work.
    Failed { exit_status: u8 },
    /// The comparison stopped before it had made all its runs.
    Unfinished,
}

impl Provenance {
    /// Describes some runs, and removes those that were cut short if there are others.
    pub(super) fn sift(layout: &Layout, runs: &mut Vec<&Frame>) -> Self {
        let mut provenance = Self {
            target: layout.target.clone(),
            subject: layout.subject.clone(),
            has_cover: runs.iter().all(|run| run.cover.is_some()),
            ..Self::default()
        };
        let cut_short = set_aside(runs, |run| gaps_of(run, layout).contains(&Gap::Rest));
        if cut_short > 0 {
            provenance.flaws.push(Flaw::CutShort { runs: cut_short });
        }
        let crashed = set_aside(runs, has_crashed);
        if runs.iter().any(|run| has_crashed(run)) {
            provenance.crashes = Crashes::Always;
        } else if crashed > 0 {
            provenance.crashes = Crashes::LeftOut { runs: crashed };
        }
        let mut counting = Nanos::ZERO;
        for run in runs.iter() {
            provenance.gaps.extend(gaps_of(run, layout));
            counting += run.clock.counting;
        }
        let is_window = layout.target != Target::Command || provenance.gaps.contains(&Gap::Pauses);
        if is_window && !runs.is_empty() {
            provenance.window = Some(counting / runs.len() as u64);
        }
        provenance
    }

    pub fn has_target_like(&self, other: &Self) -> bool {
        match (&self.target, &other.target) {
            // The same server has another process id each time that it is started.
            (Target::Tasks { .. }, Target::Tasks { .. }) => true,
            (ours, theirs) => ours == theirs,
        }
    }

    /// Whether the two counted the same part of the same kind of target. No two runs that were cut
    /// short need have got as far as each other.
    pub fn is_like(&self, other: &Self) -> bool {
        self.has_target_like(other) && self.gaps == other.gaps && !self.gaps.contains(&Gap::Rest)
    }

    /// Whether the figures are of runs that did not reach their end.
    pub fn is_cut_short(&self) -> bool {
        self.gaps.contains(&Gap::Rest) || self.crashes == Crashes::Always
    }
}

/// Says how many runs are unfit, and removes them if there are others.
fn set_aside(runs: &mut Vec<&Frame>, is_unfit: impl Fn(&Frame) -> bool) -> usize {
    let unfit = runs.iter().filter(|run| is_unfit(run)).count();
    if unfit < runs.len() {
        runs.retain(|run| !is_unfit(run));
    }
    unfit
}

fn has_crashed(run: &Frame) -> bool {
    run.cover.as_ref().and_then(Cover::cut_short_by) == Some(End::Killed)
}

/// What a run leaves out, as far as that bears on a comparison.
fn gaps_of(run: &Frame, layout: &Layout) -> BTreeSet<Gap> {
    let Some(cover) = &run.cover else {
        return gaps_in_clock(run, layout);
    };
    let mut gaps = BTreeSet::new();
    for &gap in &cover.gaps {
        match gap {
            // The events of a lost pass have no value, and the others are whole.
            Gap::Passes => {}
            // All that a command did before it crashed was counted, so `Crashes` tells of it.
            Gap::Rest if cover.end == End::Killed => {}
            Gap::Rest | Gap::TargetGone => {
                gaps.insert(Gap::Rest);
            }
            Gap::Pauses | Gap::Children => {
                gaps.insert(gap);
            }
        }
    }
    gaps
}

/// The gaps that show in a run without a cover. A late start and left-out children do not.
fn gaps_in_clock(run: &Frame, layout: &Layout) -> BTreeSet<Gap> {
    /// The two times are read a moment apart, and the process may be descheduled in between.
    const SLACK: Nanos = Nanos::from_millis(50);
    let mut gaps = BTreeSet::new();
    // A command's CPU times are known only once it has ended.
    if layout.target == Target::Command && run.clock.user.is_none() {
        gaps.insert(Gap::Rest);
    }
    if run.clock.elapsed.0.saturating_sub(run.clock.counting.0) > SLACK.0 {
        gaps.insert(Gap::Pauses);
    }
    gaps
}
