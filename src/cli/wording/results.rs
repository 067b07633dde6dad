//! The words for what is found in saved runs and merged ranks.

use std::error::Error;
use std::ops::RangeInclusive;

use crate::results::ranks::{Job, JobFinding, MergeError};
use crate::results::saved::{Damage, ReadError};
use crate::results::{End, Gap, Note, Sheet};
use crate::text::{Printable, counted, listing};

const GET_IT_AGAIN: &str = "copy it again, or repeat the run";
const ONE_JOB: &str = "merge the files of one job at a time";

/// The whole message for an error from `results`, or `None` for any other error.
pub fn error(error: &(dyn Error + 'static)) -> Option<String> {
    if let Some(error) = error.downcast_ref() {
        return Some(read_error(error));
    }
    error.downcast_ref().map(merge_error)
}

fn read_error(error: &ReadError) -> String {
    match error {
        ReadError::Io(_) => error.to_string(),
        ReadError::Foreign => format!(
            "{error}; `pmuctl stat --save FILE` writes one (-o, -x and -j write other formats)"
        ),
        ReadError::Utf16 => format!("{error}; convert it with `iconv -f UTF-16 -t UTF-8`"),
        ReadError::Truncated => format!("{error}; {GET_IT_AGAIN}"),
        ReadError::Newer(_) | ReadError::NewerComparison(_) => format!("{error}; upgrade pmuctl"),
        ReadError::Damaged(what) => {
            format!("{error}: {}; {GET_IT_AGAIN}", Printable(&damage(what)))
        }
        ReadError::TooLarge => format!("{error}; save with a longer -I"),
    }
}

fn damage(damage: &Damage) -> String {
    match damage {
        Damage::Json(error) => error.to_string(),
        Damage::VersionZero => "there is no version 0".into(),
        Damage::DanglingOperand { metric } => {
            format!("metric {metric:?} reads an event that is not there")
        }
        Damage::NoRows => "it has no buckets".into(),
        Damage::DanglingParent => "a task's parent is not among the buckets before it".into(),
        Damage::NoTotals => "it holds no totals".into(),
        Damage::WrongFrameSize => {
            "a frame does not have one entry for each event and metric".into()
        }
        Damage::CountsOutOfOrder => {
            "a frame's counts are not in the order of the buckets and events".into()
        }
        Damage::ImpossibleVariance { event } => format!("{event} has an impossible variance"),
    }
}

fn merge_error(error: &MergeError) -> String {
    match error {
        MergeError::OtherEvents { names } => {
            let names = listing(names.iter().map(|name| Printable(name)));
            format!("it counted other events ({names}) than the first file; {ONE_JOB}")
        }
        MergeError::OtherRepeats { runs, expected } => {
            let runs = counted(*runs as usize, "run", "runs");
            format!("it has {runs}, and the first file {expected}; report it by itself")
        }
        MergeError::OtherMetrics
        | MergeError::OtherJobSize { .. }
        | MergeError::RepeatedRank(_) => {
            format!("{error}; {ONE_JOB}")
        }
    }
}

/// The warning for events that some of a series' runs missed.
pub fn means_of_fewer_runs(sheet: &Sheet) -> Option<Note> {
    let mut names = Vec::new();
    for &column in &sheet.of_fewer_runs {
        let name = &sheet.layout.columns[column].name;
        if !names.contains(&name) {
            names.push(name);
        }
    }
    if names.is_empty() || !sheet.has_noise() || !sheet.layout.view.has_totals() {
        return None;
    }
    Some(Note::Warning(format!(
        "{}: not counted throughout in some runs, so the mean is that of the others",
        listing(names)
    )))
}

/// The heading's words for what a job counted, given those for one of its ranks.
pub fn merged_subject(subject: &str, job: &Job) -> String {
    let ranks = counted(job.rank_count(), "rank", "ranks");
    match job.runs_averaged().into_inner() {
        (_, 1) if !job.is_series() => format!("{subject} ({ranks})"),
        (_, 1) => format!("{subject} ({ranks}, 1 run)"),
        (fewest, most) if fewest == most => format!("{subject} ({ranks}, mean of {most} runs)"),
        (fewest, most) => format!("{subject} ({ranks}, mean of {fewest} to {most} runs)"),
    }
}

pub fn job_finding(finding: &JobFinding) -> Note {
    Note::Warning(match finding {
        JobFinding::Failed(ranks) => {
            let noun = if ranks.len() == 1 { "rank" } else { "ranks" };
            let ranks = listing(ranks);
            format!("the command failed or was interrupted on {noun} {ranks}")
        }
        JobFinding::CutShort { end, ranks } => {
            let noun = if ranks.len() == 1 { "rank" } else { "ranks" };
            let ranks = listing(ranks);
            let how = super::cover::gap(Gap::Rest, *end);
            format!("the sums are partial: {noun} {ranks} had a run {how}")
        }
        JobFinding::CountedLess { gap, ranks } => {
            let noun = if ranks.len() == 1 { "rank" } else { "ranks" };
            let ranks = listing(ranks);
            let how = super::cover::gap(*gap, End::TargetEnded);
            format!(
                "the sums are partial and the imbalance is not that of the work: \
                 {noun} {ranks} had a run {how}, unlike the others"
            )
        }
        JobFinding::Apart {
            early,
            late,
            seconds,
        } => format!(
            "rank {early} ended {seconds} seconds before rank {late} began, \
             so its file may be left from an earlier job"
        ),
        JobFinding::CountedTwice { host } => format!(
            "several ranks counted the same CPUs of {host}, so the sums hold their events \
             more than once; use -a in one rank of each host"
        ),
        JobFinding::SameTasks { host } => format!(
            "several ranks counted the same tasks of {host}, so the sums hold their events \
             more than once; attach to each task in one rank only"
        ),
        JobFinding::TasksOnCountedCpus { host } => format!(
            "some ranks counted CPUs of {host} and others counted tasks there, so the sums hold \
             what those tasks did on those CPUs more than once; give the ranks one kind of target"
        ),
        JobFinding::MissingRanks {
            present,
            job_size,
            missing,
        } => {
            let missing = listing(missing.iter().map(rank_range));
            format!("this is only {present} of {job_size} ranks; missing: {missing}")
        }
        JobFinding::LeftOut { event, ranks } => {
            let ranks = counted(*ranks, "rank", "ranks");
            format!("the sum of {event} leaves out {ranks} that did not count it")
        }
        JobFinding::MixedEncodings(names) => {
            let names = listing(names);
            format!("the ranks encoded {names} differently, so the sums may mix different things")
        }
        JobFinding::DisputedFacts(names) => {
            let names = listing(names);
            format!("the ranks differ in {names}, so only the range is shown")
        }
    })
}

fn rank_range(ranks: &RangeInclusive<u32>) -> String {
    if ranks.start() == ranks.end() {
        ranks.start().to_string()
    } else {
        format!("{}-{}", ranks.start(), ranks.end())
    }
}
