//! What a user should know about a count of regions.

use std::collections::BTreeSet;

use crate::sys::Errno;
use crate::sys::markers::protocol::LONGEST_NAME;

/// A region's finding is a fact that bears on the rows of regions. Regions and events are given by name.
#[derive(Debug, Clone, PartialEq)]
pub enum RegionFinding {
    /// The command made no marker.
    NoneSeen,
    /// These events do not fit on the counters beside the others.
    DoNotFit { events: Vec<String> },
    /// These events cannot be counted for the kind of marker that was used.
    NotPerRegion { events: Vec<String> },
    /// These events were off the counters for some of a region.
    OffCounters { events: Vec<String> },
    /// A thread of the program could not open or read its counters.
    CountersFailed(Errno),
    /// A call of each of these regions began, and never ended.
    Unended { regions: Vec<String> },
    /// Each of these regions was ended where it had not begun.
    StrayEnds { regions: Vec<String> },
    /// Calls of these regions were still being made as they were read.
    StillRunning { regions: Vec<String> },
    /// The passes of an exact count called these regions unequally often.
    CallsDiffer { regions: Vec<String> },
    /// The time inside each of these regions is a sum over several threads.
    SummedTime { regions: Vec<String> },
    /// The CPUs' clocks cannot be trusted to time a region.
    NoClock,
    /// Markers whose names were empty or too long were ignored. These are the starts of those names.
    BadNames { starts: Vec<String> },
    /// Some text that came on the channel for markers was not a marker.
    NotMarkers,
    /// The command wrote markers as text, and did not wait for every answer.
    AnswersUnread,
    /// There was no room to record this many markers.
    Dropped { markers: u64 },
    /// Some process made markers, and could not map the table.
    MissedProcess,
    /// Something other than markers wrote to the table.
    Damaged,
}

/// Doubts are the findings of one pass, as they are being gathered.
#[derive(Default)]
pub(super) struct Doubts {
    pub not_per_region: BTreeSet<String>,
    pub off_counters: BTreeSet<String>,
    pub failure: Option<Errno>,
    pub unended: BTreeSet<String>,
    pub stray_ends: BTreeSet<String>,
    pub still_running: BTreeSet<String>,
    pub lacks_clock: bool,
    pub dropped_markers: u64,
    pub has_missed_process: bool,
    pub is_damaged: bool,
    bad_names: BTreeSet<String>,
}

impl Doubts {
    /// A region's name as text, if it has a length that is allowed. `start` is all of such a name.
    pub fn checked_name(&mut self, start: &[u8], length: u64) -> Option<String> {
        const SHOWN_BYTES: usize = 32;
        const MOST_SHOWN: usize = 8;
        if (1..=LONGEST_NAME as u64).contains(&length) {
            return Some(as_text(start));
        }
        if self.bad_names.len() < MOST_SHOWN {
            self.bad_names
                .insert(as_text(&start[..start.len().min(SHOWN_BYTES)]));
        }
        None
    }

    pub fn into_findings(self) -> Vec<RegionFinding> {
        use RegionFinding as Finding;
        type OfNames = fn(Vec<String>) -> Finding;
        let mut findings = Vec::new();
        if self.is_damaged {
            findings.push(Finding::Damaged);
        }
        if self.dropped_markers > 0 {
            let markers = self.dropped_markers;
            findings.push(Finding::Dropped { markers });
        }
        if self.has_missed_process {
            findings.push(Finding::MissedProcess);
        }
        if let Some(errno) = self.failure {
            findings.push(Finding::CountersFailed(errno));
        }
        if self.lacks_clock {
            findings.push(Finding::NoClock);
        }
        let named: [(_, OfNames); 6] = [
            (self.not_per_region, |events| Finding::NotPerRegion {
                events,
            }),
            (self.off_counters, |events| Finding::OffCounters { events }),
            (self.bad_names, |starts| Finding::BadNames { starts }),
            (self.unended, |regions| Finding::Unended { regions }),
            (self.stray_ends, |regions| Finding::StrayEnds { regions }),
            (self.still_running, |regions| Finding::StillRunning {
                regions,
            }),
        ];
        for (names, finding) in named {
            if !names.is_empty() {
                findings.push(finding(names.into_iter().collect()));
            }
        }
        findings
    }
}

/// Bytes that are not UTF-8 are written as `\xff`, so that two names do not become one.
pub(super) fn as_text(bytes: &[u8]) -> String {
    let mut text = String::new();
    for chunk in bytes.utf8_chunks() {
        text += chunk.valid();
        text += &chunk.invalid().escape_ascii().to_string();
    }
    text
}
