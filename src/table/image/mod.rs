//! Compiled tables: one block of bytes that is used where it lies.
//!
//! ```text
//! Header | mappings | tables | pmus | words | attributes | events | definitions | metrics | groups | names | owners | prose
//! ```
//!
//! Rows hold offsets into string pools, not pointers, so the loader has nothing to relocate and a
//! page is touched only when a lookup reaches it. Numbers are little-endian and unaligned, so an
//! image that the build script wrote on one machine can be read on any other.

mod view;
mod write;

use std::ffi::CStr;
use std::ops::Range;

use bytemuck::{Pod, Zeroable};

pub use view::{Table, TableEvent, TableMetric};
pub use write::compile;

use super::{Arch, Kind, Mapping};

/// A row stores its table's kind as a position in this list.
const KINDS: [Kind; 7] = [
    Kind::Cpu(Arch::X86),
    Kind::Cpu(Arch::Arm64),
    Kind::Architected(Arch::X86),
    Kind::Architected(Arch::Arm64),
    Kind::System(Arch::X86),
    Kind::System(Arch::Arm64),
    Kind::Common,
];

/// An offset, a length or a position, as it is stored.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Pod, Zeroable)]
#[repr(transparent)]
struct Number([u8; 4]);

impl Number {
    fn new(number: usize) -> Self {
        let number = u32::try_from(number).expect("the tables are smaller than 4 GiB");
        Self(number.to_le_bytes())
    }

    fn get(self) -> usize {
        u32::from_le_bytes(self.0) as usize
    }
}

/// The offset of a NUL-terminated string in the pool of names, terms and formulas.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Pod, Zeroable)]
#[repr(transparent)]
struct Word(Number);

/// The offset of a NUL-terminated string in the pool of descriptions, which counting never reads.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Pod, Zeroable)]
#[repr(transparent)]
struct Prose(Number);

/// A run of rows in one section.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Rows {
    start: Number,
    end: Number,
}

impl Rows {
    fn range(self) -> Range<usize> {
        self.start.get()..self.end.get()
    }
}

/// The start of an image, which gives the bytes that each section takes.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Header {
    mappings: Rows,
    tables: Rows,
    pmus: Rows,
    words: Rows,
    attributes: Rows,
    events: Rows,
    definitions: Rows,
    metrics: Rows,
    groups: Rows,
    event_names: Rows,
    metric_names: Rows,
    owners: Rows,
    prose: Rows,
}

/// One row of a mapfile.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct MappingRow {
    /// A position in [`Arch::ALL`].
    arch: u8,
    pattern: Word,
    folder: Word,
}

/// One table, as its rows in the other sections.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct TableRow {
    /// A position in [`KINDS`].
    kind: u8,
    folder: Word,
    pmus: Rows,
    events: Rows,
    metrics: Rows,
    groups: Rows,
}

/// One event of one table.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct EventRow {
    name: Word,
    terms: Word,
    brief: Prose,
    /// A position in the section of attributes.
    attributes: Number,
}

/// The fields in which many events agree, and which they therefore share.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Pod, Zeroable)]
#[repr(C)]
struct AttributeRow {
    pmu: Word,
    compat: Word,
    topic: Word,
    counters: Word,
    scale_unit: Word,
    retirement_latency: Word,
    replaced_by: Word,
    miscounts: Word,
    unknown_keys: Word,
    detail: Prose,
    deprecated: u8,
    sampling_only: u8,
    names_only_box: u8,
}

/// The definition of a metric, which all the tables that agree on it share.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Pod, Zeroable)]
#[repr(C)]
struct MetricRow {
    name: Word,
    pmu: Word,
    compat: Word,
    formula: Word,
    groups: Word,
    scale_unit: Word,
    threshold: Word,
    constraint: Word,
    amends: Prose,
    file: Prose,
    brief: Prose,
}

/// The description of one metric group of one table.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct GroupRow {
    name: Word,
    brief: Prose,
}

/// An entry of an index across all tables, which is sorted by the names in lower case.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct NameRow {
    name: Word,
    /// The tables that have the name.
    owners: Rows,
}

/// A set of compiled tables, with the mapfile rows that lead to them.
pub struct Image {
    mappings: &'static [MappingRow],
    tables: &'static [TableRow],
    /// The PMUs that each table's events name.
    pmus: &'static [Word],
    words: &'static [u8],
    attributes: &'static [AttributeRow],
    /// Each table's events lie together, sorted by name.
    events: &'static [EventRow],
    definitions: &'static [MetricRow],
    /// Each table's metrics lie together, as positions among the definitions.
    metrics: &'static [Number],
    groups: &'static [GroupRow],
    event_names: &'static [NameRow],
    /// These are the names of metrics and of their groups.
    metric_names: &'static [NameRow],
    /// Runs of positions of tables. Names that the same tables have share a run.
    owners: &'static [Number],
    prose: &'static [u8],
}

impl Image {
    /// Takes bytes that [`compile`] gave. Only their header is read.
    pub fn new(bytes: &'static [u8]) -> Self {
        let header: &Header = bytemuck::from_bytes(&bytes[..size_of::<Header>()]);
        Self {
            mappings: bytemuck::cast_slice(&bytes[header.mappings.range()]),
            tables: bytemuck::cast_slice(&bytes[header.tables.range()]),
            pmus: bytemuck::cast_slice(&bytes[header.pmus.range()]),
            words: &bytes[header.words.range()],
            attributes: bytemuck::cast_slice(&bytes[header.attributes.range()]),
            events: bytemuck::cast_slice(&bytes[header.events.range()]),
            definitions: bytemuck::cast_slice(&bytes[header.definitions.range()]),
            metrics: bytemuck::cast_slice(&bytes[header.metrics.range()]),
            groups: bytemuck::cast_slice(&bytes[header.groups.range()]),
            event_names: bytemuck::cast_slice(&bytes[header.event_names.range()]),
            metric_names: bytemuck::cast_slice(&bytes[header.metric_names.range()]),
            owners: bytemuck::cast_slice(&bytes[header.owners.range()]),
            prose: &bytes[header.prose.range()],
        }
    }

    /// Keeps `bytes` until the process ends, so that loaded and built-in tables have one type.
    pub fn leak(bytes: Vec<u8>) -> &'static Self {
        Box::leak(Box::new(Self::new(bytes.leak())))
    }

    pub fn mappings(&self) -> impl Iterator<Item = Mapping<'static>> {
        self.mappings.iter().map(|row| Mapping {
            arch: Arch::ALL[usize::from(row.arch)],
            pattern: self.word(row.pattern),
            folder: self.word(row.folder),
        })
    }

    pub fn tables(&'static self) -> impl Iterator<Item = Table> {
        self.tables
            .iter()
            .map(move |row| Table { image: self, row })
    }

    pub fn table(&'static self, kind: Kind, folder: &str) -> Option<Table> {
        self.tables()
            .find(|table| table.kind() == kind && table.folder() == folder)
    }

    /// The tables that have an event of this name, in any letter case.
    pub fn tables_with_event(&'static self, name: &str) -> Vec<Table> {
        self.tables_in(self.event_names, name)
    }

    /// The tables that have a metric, or a group of them, of this name in any letter case.
    pub fn tables_with_metric(&'static self, name: &str) -> Vec<Table> {
        self.tables_in(self.metric_names, name)
    }

    fn tables_in(&'static self, index: &[NameRow], name: &str) -> Vec<Table> {
        let name = name.to_ascii_lowercase();
        let key = |row: &NameRow| self.word(row.name).to_ascii_lowercase();
        let Ok(found) = index.binary_search_by_key(&name, key) else {
            return Vec::new();
        };
        let mut tables = Vec::new();
        for position in &self.owners[index[found].owners.range()] {
            tables.push(Table {
                image: self,
                row: &self.tables[position.get()],
            });
        }
        tables
    }

    fn word(&self, word: Word) -> &'static str {
        string_at(self.words, word.0)
    }

    /// An absent value is stored as the empty string.
    fn optional_word(&self, word: Word) -> Option<&'static str> {
        match self.word(word) {
            "" => None,
            text => Some(text),
        }
    }

    fn prose(&self, prose: Prose) -> &'static str {
        string_at(self.prose, prose.0)
    }
}

fn string_at(pool: &'static [u8], offset: Number) -> &'static str {
    let string = CStr::from_bytes_until_nul(&pool[offset.get()..]);
    let string = string.expect("every string in a pool ends with NUL");
    string.to_str().expect("a pool is written from UTF-8")
}
