//! The sentences around a comparison's tables, which the text and the Markdown share.

use std::collections::BTreeSet;

use super::Report;
use super::words::Markup;
use crate::results::change::Verdict;
use crate::results::comparison::{Contender, PEAK_MEMORY};
use crate::text::{counted, listing};

pub fn runs(contender: &Contender) -> String {
    let runs = counted(contender.runs, "run", "runs");
    if contender.cut_short {
        format!("{runs}, cut short")
    } else {
        runs
    }
}

/// Where a contender's figures come from, for its heading.
pub fn origin(report: &Report, contender: &Contender) -> String {
    let mut origin = runs(contender);
    if let Some(path) = &contender.saved_in {
        origin += &format!(", saved in {path}");
    }
    let has_several_baselines = report.contenders.iter().skip(1).any(Contender::is_baseline);
    if let Some(baseline) = contender.baseline
        && has_several_baselines
    {
        origin += &format!(", against command {}", baseline.index() + 1);
    }
    origin
}

/// What the figures come to, and then the caveats.
pub fn on(report: &Report) -> Vec<String> {
    let mut sentences = Vec::new();
    // A limit goes by the mean alone, so "no clear difference" could contradict its verdict.
    if !report.has_gate {
        for (id, contender) in report.contenders.iter_enumerated() {
            if let Some(baseline) = contender.baseline {
                let standing = standing(contender, baseline.index() + 1);
                sentences.push(format!("Command {} {standing}.", id.index() + 1));
            }
        }
    }
    sentences.extend(caveats(report, Markup::Plain));
    sentences
}

/// How a command stands beside the command with the number `baseline`, as the end of a sentence.
fn standing(contender: &Contender, baseline: usize) -> String {
    let higher = listing(contender.titles_judged(Verdict::Higher));
    let lower = listing(contender.titles_judged(Verdict::Lower));
    let unclear = contender.titles_judged(Verdict::NoClearDifference);
    let too_few = contender.titles_judged(Verdict::TooFewRuns);
    if !higher.is_empty() && !lower.is_empty() {
        format!("is higher in {higher}, and lower in {lower}")
    } else if !higher.is_empty() {
        format!("is higher in {higher}")
    } else if !lower.is_empty() {
        format!("is lower in {lower}")
    } else if !unclear.is_empty() {
        format!("shows no clear difference from command {baseline}")
    } else if !too_few.is_empty() {
        "has no verdict: telling a change from noise takes two runs on each side".into()
    } else {
        format!("has no verdict: nothing in it could be compared with command {baseline}")
    }
}

/// What a reader should know before trusting the figures.
pub fn caveats(report: &Report, markup: Markup) -> Vec<String> {
    let mut with_outliers = BTreeSet::new();
    let mut lacks_memory = false;
    let mut has_estimates = false;
    for contender in report.contenders {
        for measurement in &contender.measurements {
            if measurement.has_many_outliers() {
                with_outliers.insert(markup.name(&measurement.title()));
            }
            lacks_memory |= measurement.name == PEAK_MEMORY && measurement.values.contains(&None);
            has_estimates |= measurement.estimated;
        }
    }
    let mut sentences = Vec::new();
    if !with_outliers.is_empty() {
        sentences.push(format!(
            "Over a tenth of the runs are outliers in {}. They are included; \
             a quieter machine or more --warmup may help.",
            listing(with_outliers)
        ));
    }
    if lacks_memory {
        sentences.push(format!(
            "{} is unknown for a command no larger than pmuctl.",
            markup.name(PEAK_MEMORY)
        ));
    }
    if has_estimates {
        sentences.push("~ marks multiplexed estimates; --exact avoids them.".into());
    }
    sentences
}
