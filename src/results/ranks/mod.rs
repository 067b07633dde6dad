//! Merges the saved runs of a parallel job's ranks, one at a time, in constant space per event.

mod overlap;
mod sum;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use super::saved::{FrameKind, Rank, SavedRun};
use super::{Cover, End, Note, Sheet};
use crate::time::Nanos;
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
    /// One rank ended well before another began.
    Apart { early: u32, late: u32, seconds: u64 },
    /// Several ranks counted the same CPUs.
    CountedTwice { host: String },
    /// Several ranks were attached to the same tasks.
    SameTasks { host: String },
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
    overlap: Overlap,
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
            overlap: Overlap::default(),
        }
    }

    pub fn add(&mut self, rank: Rank, run: &SavedRun) -> Result<(), MergeError> {
        let columns = self.sum.match_columns(&run.layout)?;
        let runs = run.runs();
        let made = runs.made();
        let mut total = match runs.total() {
            Some(total) if made == self.repeats() => total.clone(),
            _ => {
                return Err(MergeError::OtherRepeats {
                    runs: made,
                    expected: self.repeats(),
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

    /// How many times each rank ran the command.
    pub fn repeats(&self) -> u64 {
        self.sum.repeats()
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
        self.sum.sheet()
    }
}
