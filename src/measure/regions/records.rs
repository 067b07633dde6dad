//! Reads the records that a program has left in its table. Nothing in the file is trusted.

use std::io;
use std::os::unix::fs::FileExt;

use super::finding::{Doubts, as_text};
use super::table::RegionTable;
use crate::results::regions::RegionThread;
use crate::sys::Errno;
use crate::sys::markers::protocol::{LONGEST_NAME, WORD, head, record};

/// A region's record is what one thread's markers have added up for one region.
pub(super) struct RegionRecord {
    pub name: String,
    pub parent: Option<String>,
    pub thread: RegionThread,
    pub calls: u64,
    /// The sum of the calls' readings, if it is sound.
    pub totals: Option<Vec<u64>>,
    /// Whether the thread's counters failed, so that only the clock's total means anything.
    pub has_failed: bool,
}

/// The records of every region that began, in the order in which they first did.
pub(super) fn read(table: &RegionTable, doubts: &mut Doubts) -> Vec<RegionRecord> {
    let Ok(copies) = Copies::of(table, doubts) else {
        doubts.is_damaged = true;
        return Vec::new();
    };
    let mut records = Vec::new();
    for index in 0..copies.first.len() / copies.record_words {
        if let Some(record) = copies.record(index, table.word(head::READING_WORDS), doubts) {
            records.push(record);
        }
    }
    records
}

/// The records are copied twice, since a process that the command left behind may still be writing.
/// A record's totals are whole in the first copy if its calls are the same in the second.
struct Copies {
    first: Vec<u64>,
    second: Vec<u64>,
    record_words: usize,
}

impl Copies {
    fn of(table: &RegionTable, doubts: &mut Doubts) -> io::Result<Self> {
        let start = read_words(table, 0, head::GROUPS)?;
        if start[..head::CLAIMED] != table.head {
            return Err(io::ErrorKind::InvalidData.into());
        }
        doubts.dropped_markers = doubts.dropped_markers.saturating_add(start[head::DROPPED]);
        let records = start[head::CLAIMED].min(table.head[head::CAPACITY]) as usize;
        let record_words = table.word(head::RECORD_SIZE) / WORD;
        let offset = table.head[head::FIRST_RECORD];
        Ok(Self {
            first: read_words(table, offset, records * record_words)?,
            second: read_words(table, offset, records * record_words)?,
            record_words,
        })
    }

    fn words(&self, index: usize) -> &[u64] {
        &self.first[index * self.record_words..][..self.record_words]
    }

    fn record(
        &self,
        index: usize,
        reading_words: usize,
        doubts: &mut Doubts,
    ) -> Option<RegionRecord> {
        let words = self.words(index);
        // A thread may have been killed between claiming a record and filling it.
        if words[record::THREAD] == 0 {
            return None;
        }
        let is_in_place = words[record::NUMBER] == index as u64 + 1;
        let is_possible = is_in_place && i64::try_from(words[record::CALLS]).is_ok();
        let (Some(thread), true) = (thread_of(words), is_possible) else {
            doubts.is_damaged = true;
            return None;
        };
        let name = doubts.checked_name(name_of(words), words[record::LENGTH])?;
        if words[record::STRAY_ENDS] > 0 {
            doubts.stray_ends.insert(name.clone());
        }
        if words[record::DEPTH] > 0 {
            doubts.unended.insert(name.clone());
        }
        let calls = words[record::CALLS];
        if calls == 0 && words[record::DEPTH] == 0 {
            return None;
        }

        let totals = &words[record::totals(calls, reading_words)..][..reading_words];
        let mut totals = Some(totals.to_vec());
        if self.second[index * self.record_words + record::CALLS] != calls {
            doubts.still_running.insert(name.clone());
            totals = None;
        }
        match words[record::ERROR] {
            0 => {}
            errno @ 1..4096 => doubts.failure = Some(Errno::from_raw_os_error(errno as i32)),
            _ => doubts.is_damaged = true,
        }
        Some(RegionRecord {
            name,
            parent: self.parent_of(index),
            thread,
            calls,
            totals,
            has_failed: words[record::ERROR] != 0,
        })
    }

    /// A parent is an earlier record of the same thread.
    fn parent_of(&self, index: usize) -> Option<String> {
        let words = self.words(index);
        let parent = usize::try_from(words[record::PARENT].checked_sub(1)?).ok()?;
        if parent >= index || self.words(parent)[record::THREAD] != words[record::THREAD] {
            return None;
        }
        Some(as_text(name_of(self.words(parent))))
    }
}

fn read_words(table: &RegionTable, offset: u64, length: usize) -> io::Result<Vec<u64>> {
    let mut words = vec![0; length];
    table
        .file
        .read_exact_at(bytemuck::cast_slice_mut(&mut words), offset)?;
    Ok(words)
}

/// As much of a record's name as it keeps.
fn name_of(words: &[u64]) -> &[u8] {
    let length = words[record::LENGTH].min(LONGEST_NAME as u64) as usize;
    &bytemuck::cast_slice(&words[record::NAME..record::START])[..length]
}

fn thread_of(words: &[u64]) -> Option<RegionThread> {
    let padded: &[u8] = bytemuck::cast_slice(&words[record::THREAD_NAME..record::NAME]);
    Some(RegionThread {
        pid: words[record::PID].try_into().ok()?,
        tid: words[record::TID].try_into().ok()?,
        name: as_text(padded.split(|&byte| byte == 0).next()?),
    })
}
