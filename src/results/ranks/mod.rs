//! Merges the saved runs of a parallel job's ranks, one at a time, in constant space per event.

mod omissions;
mod overlap;
mod sum;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use super::saved::{FrameKind, Rank, SavedRun};
use super::{Cover, End, Gap, Note, Sheet};
use crate::time::Nanos;
use omissions::Omissions;
use overlap::Overlap;
use sum::Sum;

/// The ranks' own notes are kept up to about a screenful.
const MOST_NOTES: usize = 24;
/// The clocks of a job's nodes may disagree by this many seconds.
const CLOCK_SKEW: u64 = 60;

/// This is the reason why a run cannot be merged with the ranks before it.
#[derive(Debug, thiserror::Error)]
pub enum MergeError {
    #[error("it counted other events than the first file")]
    OtherEvents { names: Vec<String> },
    #[error("it has other metrics than the first file")]
    OtherMetrics,
    #[error("it has another number of runs than the first file")]
    OtherRepeats { runs: u64, expected: u64 },
    #[error("its job had a size of {size}, and an earlier file's {expected}")]
    OtherJobSize { size: u32, expected: u32 },
    #[error("rank {0} is in an earlier file too")]
    RepeatedRank(u32),
}

/// A job's finding is something that casts doubt on the sum of its ranks.
#[derive(Debug, Clone, PartialEq)]
pub enum JobFinding {
    /// The command failed or was interrupted on these ranks.
    Failed(BTreeSet<u32>),
    /// These ranks were cut short in this way.
    CutShort { end: End, ranks: BTreeSet<u32> },
    /// These ranks left a part of their runs out on purpose, and the others did not.
    CountedLess { gap: Gap, ranks: BTreeSet<u32> },
    /// One rank ended well before another began.
    Apart { early: u32, late: u32, seconds: u64 },
    /// Several ranks counted the same CPUs.
    CountedTwice { host: String },
    /// Several ranks were attached to the same tasks.
    SameTasks { host: String },
    /// Some ranks counted CPUs, and others counted tasks that may have run on those.
    TasksOnCountedCpus { host: String },
    MissingRanks {
        present: usize,
        job_size: u32,
        missing: Vec<RangeInclusive<u32>>,
    },
    /// This many ranks have no count of an event that others have.
    LeftOut { event: String, ranks: usize },
    /// These events were encoded differently by different ranks.
    MixedEncodings(BTreeSet<String>),
    /// These facts, such as `num_cpus`, differ between ranks.
    DisputedFacts(BTreeSet<String>),
}

/// A moment is when some rank began or ended. They are ordered by time.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Moment {
    unix_seconds: u64,
    rank: u32,
}

/// A job is the ranks of one parallel program, as far as they have been taken in.
pub struct Job {
    sum: Sum,
    ranks: BTreeSet<u32>,
    /// How many ranks the launcher said that there are.
    size: Option<u32>,
    notes: Vec<Note>,
    failed: BTreeSet<u32>,
    first_end: Moment,
    last_start: Moment,
    cut_short: BTreeMap<End, BTreeSet<u32>>,
    omissions: Omissions,
    overlap: Overlap,
    /// The fewest runs that any rank's mean is of.
    fewest_runs: u64,
    most_runs: u64,
    /// Whether the ranks were asked for repeats, however many they made.
    is_series: bool,
}

impl Job {
    /// An empty job whose ranks must all be like `first`, which is still to be added.
    pub fn like(first: &SavedRun) -> Self {
        let repeats = first.frames(FrameKind::Run).count() as u64;
        Self {
            sum: Sum::new(&first.layout, repeats),
            ranks: BTreeSet::new(),
            size: None,
            notes: Vec::new(),
            failed: BTreeSet::new(),
            first_end: Moment {
                unix_seconds: u64::MAX,
                rank: 0,
            },
            last_start: Moment {
                unix_seconds: 0,
                rank: 0,
            },
            cut_short: BTreeMap::new(),
            omissions: Omissions::default(),
            overlap: Overlap::default(),
            fewest_runs: repeats,
            most_runs: 0,
            is_series: repeats > 1 || first.layout.view.runs_asked.is_some(),
        }
    }

    pub fn add(&mut self, rank: Rank, run: &SavedRun) -> Result<(), MergeError> {
        let columns = self.sum.match_columns(&run.layout)?;
        let runs = run.runs();
        let made = runs.made();
        let mut total = match runs.filled_in() {
            Some(total) if made == self.sum.repeats() => total,
            _ => {
                return Err(MergeError::OtherRepeats {
                    runs: made,
                    expected: self.sum.repeats(),
                });
            }
        };
        // A rank that left some of its runs out of its mean must weigh as much as the others.
        if runs.count() != made {
            total.reweigh(runs.count(), made);
        }
        self.enrol(rank)?;
        self.sum.add(rank.rank, &run.layout, &columns, &total);

        if let Some(end) = total.cover.as_ref().and_then(Cover::cut_short_by) {
            self.cut_short.entry(end).or_default().insert(rank.rank);
        }
        self.omissions.add(rank.rank, &total, made);
        self.fewest_runs = self.fewest_runs.min(runs.count());
        self.most_runs = self.most_runs.max(runs.count());
        if run.exit_status != 0 {
            self.failed.insert(rank.rank);
        }
        self.add_notes(run);
        self.add_span(rank.rank, run.started, total.clock.elapsed);
        self.overlap.add(&run.host.name, &run.layout.target);
        Ok(())
    }

    fn enrol(&mut self, rank: Rank) -> Result<(), MergeError> {
        if let (Some(size), Some(expected)) = (rank.size, self.size)
            && size != expected
        {
            return Err(MergeError::OtherJobSize { size, expected });
        }
        if !self.ranks.insert(rank.rank) {
            return Err(MergeError::RepeatedRank(rank.rank));
        }
        self.size = self.size.or(rank.size);
        Ok(())
    }

    fn add_notes(&mut self, run: &SavedRun) {
        for note in run.notes_before.iter().chain(&run.notes_after) {
            if self.notes.len() < MOST_NOTES && !self.notes.contains(note) {
                self.notes.push(note.clone());
            }
        }
    }

    fn add_span(&mut self, rank: u32, started: u64, elapsed: Nanos) {
        let start = Moment {
            unix_seconds: started,
            rank,
        };
        let end = Moment {
            unix_seconds: started.saturating_add(elapsed.as_millis() / 1000),
            rank,
        };
        self.last_start = self.last_start.max(start);
        self.first_end = self.first_end.min(end);
    }

    /// How many ranks have been added.
    pub fn rank_count(&self) -> usize {
        self.ranks.len()
    }

    /// How many runs the ranks' means are of.
    pub fn runs_averaged(&self) -> RangeInclusive<u64> {
        self.fewest_runs..=self.most_runs
    }

    pub fn is_series(&self) -> bool {
        self.is_series
    }

    /// The ranks' own notes, each once.
    pub fn notes(&self) -> &[Note] {
        &self.notes
    }

    pub fn findings(&self) -> Vec<JobFinding> {
        let mut findings = Vec::new();
        if !self.failed.is_empty() {
            findings.push(JobFinding::Failed(self.failed.clone()));
        }
        for (&end, ranks) in &self.cut_short {
            let ranks = ranks.clone();
            findings.push(JobFinding::CutShort { end, ranks });
        }
        findings.extend(self.omissions.findings());
        let last_start = self.last_start.unix_seconds;
        let seconds = last_start.saturating_sub(self.first_end.unix_seconds);
        if seconds > CLOCK_SKEW {
            findings.push(JobFinding::Apart {
                early: self.first_end.rank,
                late: self.last_start.rank,
                seconds,
            });
        }
        if let Some(overlap) = self.overlap.finding() {
            findings.push(overlap.clone());
        }
        if let Some(missing) = self.missing_ranks() {
            findings.push(missing);
        }
        findings.extend(self.sum.findings());
        findings
    }

    /// Without the job's size, only the ranks below the highest can be seen to be missing.
    pub fn missing_ranks(&self) -> Option<JobFinding> {
        let mut missing = Vec::new();
        let mut expected = 0;
        for &rank in &self.ranks {
            if expected < rank {
                missing.push(expected..=rank - 1);
            }
            expected = rank.saturating_add(1);
        }
        let job_size = self.size.unwrap_or(0).max(expected);
        if expected < job_size {
            missing.push(expected..=job_size - 1);
        }
        if missing.is_empty() {
            return None;
        }
        Some(JobFinding::MissingRanks {
            present: self.ranks.len(),
            job_size,
            missing,
        })
    }

    /// The sums over the ranks, each with its spread.
    pub fn sheet(&self) -> Sheet {
        let mut sheet = self.sum.sheet();
        // The means have been taken, and their sum rests on no more runs than the weakest of them.
        sheet.runs = self.fewest_runs;
        if let Some(counting) = self.omissions.counting_of_paused_ranks() {
            sheet.clock.counting = counting;
        }
        let is_partial = self.missing_ranks().is_some() || !self.omissions.findings().is_empty();
        if is_partial && sheet.layout.view.marks {
            sheet.mark_sums_incomplete();
        }
        sheet
    }
}
