//! Prepares the table that tells a program's markers what to open, and where to put their totals.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use crate::host::Class;
use crate::measure::Program;
use crate::plan::{Counter, Group, GroupId};
use crate::sys::markers::protocol::{self, MOST_EVENTS, WORD, event, group, head, reading, record};
use crate::sys::{Attr, attr_words};

/// The size of a table. Only the pages that markers fill take any memory.
const SIZE: usize = 64 << 20;
/// Threads write to neighbouring records, so those start on cache lines of their own.
const CACHE_LINE: usize = 128;

/// A region table is the file that one pass shares with its command, with all that pmuctl put in it. The
/// command can write anywhere in the file, so none of this is ever read back from there.
pub(super) struct RegionTable {
    pub file: File,
    /// The groups that each thread opens, in the order in which a region's beginning reads them.
    pub groups: Vec<TableGroup>,
    /// The groups of this pass that a thread cannot open for itself.
    pub left_out: Vec<GroupId>,
    /// The words of the head that only pmuctl writes.
    pub head: [u64; head::CLAIMED],
}

/// A table's group is one of the plan's, with the place where its part of a reading starts.
pub(super) struct TableGroup {
    pub id: GroupId,
    pub word: usize,
}

impl RegionTable {
    pub fn create(program: &Program, pass: usize, file: File) -> io::Result<Self> {
        let plan = &program.plan;
        let mut ids: Vec<GroupId> = plan.groups.indices().collect();
        ids.retain(|&id| plan.groups[id].pass == pass);
        // Hardware groups are read innermost, and so do not count the system calls of the others.
        ids.sort_by_key(|&id| plan.groups[id].home.pmu.class == Class::Core);

        let mut preamble = Preamble::new();
        let mut groups = Vec::new();
        let mut left_out = Vec::new();
        for id in ids {
            match preamble.add_group(&plan.groups[id]) {
                Some(word) => groups.push(TableGroup { id, word }),
                None => left_out.push(id),
            }
        }
        let words = preamble.finish();
        file.set_len(SIZE as u64)?;
        file.write_all_at(bytemuck::cast_slice(&words), 0)?;
        Ok(Self {
            file,
            groups,
            left_out,
            head: std::array::from_fn(|position| words[position]),
        })
    }

    pub fn word(&self, position: usize) -> usize {
        self.head[position] as usize
    }
}

/// A preamble is the start of a table as it is built: the head, and then attrs and filters.
struct Preamble {
    words: Vec<u64>,
    groups: usize,
    events: usize,
    reading_words: usize,
}

impl Preamble {
    fn new() -> Self {
        Self {
            words: vec![0; head::WORDS],
            groups: 0,
            events: 0,
            reading_words: reading::TICKS + 1,
        }
    }

    /// Gives the group's place in a reading, unless a thread cannot count it or there is no room.
    fn add_group(&mut self, planned: &Group) -> Option<usize> {
        let members = planned.counters.len();
        if !planned.follows_a_thread() || self.events + members > MOST_EVENTS {
            return None;
        }
        let attrs: Option<Vec<Attr>> = planned.counters.iter().map(thread_attr).collect();
        let attrs = attrs?;

        let word = self.reading_words;
        let entry = &mut self.words[head::GROUPS + self.groups * group::WORDS..];
        entry[group::FIRST] = self.events as u64;
        entry[group::MEMBERS] = members as u64;
        entry[group::WORD] = word as u64;
        entry[group::MAY_MAP] = may_map(planned).into();
        self.groups += 1;
        self.reading_words += reading::COUNTS + members;
        for (member, (attr, counter)) in attrs.into_iter().zip(&planned.counters).enumerate() {
            self.add_event(&attr_words(attr, member == 0), counter.filter.as_deref());
        }
        Some(word)
    }

    fn add_event(&mut self, attr: &[u64], filter: Option<&str>) {
        let entry = head::EVENTS + self.events * event::WORDS;
        self.events += 1;
        self.words[entry + event::ATTR] = self.append(bytemuck::cast_slice(attr));
        if let Some(filter) = filter {
            self.words[entry + event::FILTER] = self.append(filter.as_bytes());
        }
    }

    /// Adds some bytes with at least one NUL after them, and gives their offset.
    fn append(&mut self, bytes: &[u8]) -> u64 {
        let start = self.words.len();
        self.words.resize(start + bytes.len() / WORD + 1, 0);
        bytemuck::cast_slice_mut(&mut self.words[start..])[..bytes.len()].copy_from_slice(bytes);
        (start * WORD) as u64
    }

    fn finish(mut self) -> Vec<u64> {
        let first_record = (self.words.len() * WORD).next_multiple_of(CACHE_LINE);
        let reading_words = self.reading_words.next_multiple_of(2);
        let record_words = record::START + 3 * reading_words;
        let record_size = (record_words * WORD).next_multiple_of(CACHE_LINE);
        self.words[head::MAGIC] = protocol::MAGIC;
        self.words[head::VERSION] = protocol::VERSION;
        for (position, value) in [
            (head::SIZE, SIZE),
            (head::FIRST_RECORD, first_record),
            (head::RECORD_SIZE, record_size),
            (
                head::CAPACITY,
                SIZE.saturating_sub(first_record) / record_size,
            ),
            (head::READING_WORDS, reading_words),
            (head::GROUP_COUNT, self.groups),
        ] {
            self.words[position] = value as u64;
        }
        self.words
    }
}

/// Only plain counters can be read directly. Intel's top-down events share one packed register,
/// and on a hybrid CPU a thread could move to a core that lacks the counter it is about to read.
fn may_map(planned: &Group) -> bool {
    let pmu = &planned.home.pmu;
    let is_plain = |counter: &Counter| counter.part.pmu == *pmu && !counter.is_led();
    pmu.class == Class::Core && !pmu.is_partial() && planned.counters.iter().all(is_plain)
}

fn thread_attr(counter: &Counter) -> Option<Attr> {
    let pmu = &counter.part.pmu;
    let mut attr = counter.part.attr()?;
    // A pinned group that loses its counters stops both of its clocks, and so would seem whole.
    attr.flags.pinned = false;
    // Arm's driver must be asked for direct reads, which few cores allow for a 64-bit event.
    let is_long = pmu
        .field("long")
        .is_some_and(|long| long.get(&attr.config) == 1);
    if let Some(rdpmc) = pmu.field("rdpmc")
        && !is_long
        && !pmu.is_partial()
    {
        rdpmc.set(&mut attr.config, 1)?;
    }
    Some(attr)
}
