//! Version 1 of the table that pmuctl and a program share. Nothing here may ever change, since
//! programs are built with it.
//!
//! The table is a file of 64-bit words, and each of these modules gives the positions of one
//! structure's words.

/// The environment variable that holds the table's path.
pub const VARIABLE: &str = "PMUCTL_REGIONS";
/// The one that holds the path of a folder, which a process makes if it cannot map the table.
pub const MISSED_VARIABLE: &str = "PMUCTL_MISSED";
pub const MAGIC: u64 = u64::from_ne_bytes(*b"pmuctlRG");
pub const VERSION: u64 = 1;

/// The bytes in a word.
pub const WORD: usize = size_of::<u64>();
/// The most events, and so the most groups, in one table.
pub const MOST_EVENTS: usize = 64;
/// The most bytes in a region's name.
pub const LONGEST_NAME: usize = 255;

/// The start of the table.
pub mod head {
    use super::{MOST_EVENTS, event, group};

    pub const MAGIC: usize = 0;
    pub const VERSION: usize = 1;
    /// The size of the file, in bytes.
    pub const SIZE: usize = 2;
    /// The offset of the first record, in bytes.
    pub const FIRST_RECORD: usize = 3;
    /// The distance between records, in bytes.
    pub const RECORD_SIZE: usize = 4;
    /// How many records there is room for.
    pub const CAPACITY: usize = 5;
    /// How many words a reading has, which is an even number.
    pub const READING_WORDS: usize = 6;
    pub const GROUP_COUNT: usize = 7;
    /// How many records have been asked for. Like the next two, it is the program's to add to.
    pub const CLAIMED: usize = 8;
    /// The last serial number that was taken.
    pub const SERIAL: usize = 9;
    /// How many markers could not be recorded.
    pub const DROPPED: usize = 10;
    pub const GROUPS: usize = 11;
    pub const EVENTS: usize = GROUPS + MOST_EVENTS * group::WORDS;
    #[cfg(feature = "cli")]
    pub const WORDS: usize = EVENTS + MOST_EVENTS * event::WORDS;
}

/// A kernel group that each thread is to open.
pub mod group {
    /// The index of its leader among the events. The other members follow.
    pub const FIRST: usize = 0;
    pub const MEMBERS: usize = 1;
    /// Where in a reading its part starts.
    pub const WORD: usize = 2;
    /// Whether it may be read without a system call, if the kernel agrees.
    pub const MAY_MAP: usize = 3;
    pub const WORDS: usize = 4;
}

/// One member of a group.
pub mod event {
    /// The offset of its `perf_event_attr`, in bytes.
    pub const ATTR: usize = 0;
    /// The offset of its filter, in bytes, or 0.
    pub const FILTER: usize = 1;
    pub const WORDS: usize = 2;
}

/// A reading is the CPU's clock, and then for each group a part like the record that `read` gives.
pub mod reading {
    pub const TICKS: usize = 0;
    /// These are positions within a group's part, whose first word means nothing.
    pub const ENABLED: usize = 1;
    pub const RUNNING: usize = 2;
    pub const COUNTS: usize = 3;
}

/// One region in one thread.
pub mod record {
    /// The thread's serial number. It is stored last, and is 0 until the record is ready.
    pub const THREAD: usize = 0;
    pub const PID: usize = 1;
    pub const TID: usize = 2;
    /// The record's own index, plus 1.
    pub const NUMBER: usize = 3;
    /// The number of the record directly inside which every call was made, or 0.
    pub const PARENT: usize = 4;
    /// How many beginnings have yet to be ended.
    pub const DEPTH: usize = 5;
    pub const STRAY_ENDS: usize = 6;
    /// The errno with which the counters failed, or 0.
    pub const ERROR: usize = 7;
    pub const CALLS: usize = 8;
    /// The length of the whole name, even if that is too long to be kept.
    pub const LENGTH: usize = 9;
    /// This word and the next are the program's own.
    pub const NEXT: usize = 10;
    pub const OUTER: usize = 11;
    pub const THREAD_NAME: usize = 12;
    pub const NAME: usize = 14;
    /// The reading at the start of the open call. Two totals follow it.
    pub const START: usize = 46;

    /// Where the totals are once `calls` calls have ended. They alternate between two places, so
    /// that the one store to [`CALLS`] replaces them whole.
    pub fn totals(calls: u64, reading_words: usize) -> usize {
        START + reading_words * (1 + calls as usize % 2)
    }
}
