//! Compiled tables, and the views that read them.
//!
//! Rows hold offsets into string pools, not pointers, so the loader has nothing to relocate and
//! a page is touched only when a lookup reaches it. The build script writes rows out with their
//! `Debug` form, which is also their Rust syntax.

use std::ops::Range;

use super::{Arch, Mapping};

/// The offset of a NUL-terminated string in [`Image::words`].
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Word(pub u32);

/// The same for [`Image::prose`], which counting never reads.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Prose(pub u32);

#[derive(Debug)]
pub struct Image {
    pub words: &'static str,
    pub prose: &'static str,
    pub mappings: &'static [MappingRow],
    pub tables: &'static [TableRow],
    /// Sorted by name within each table.
    pub events: &'static [EventRow],
    pub metrics: &'static [MetricRow],
    pub groups: &'static [GroupRow],
}

#[derive(Debug)]
pub struct MappingRow(pub Arch, pub Word, pub Word);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// One CPU model's folder.
    Cpu(Arch),
    /// The files at the top of an architecture's folder, which `ArchStdEvent` refers to.
    Architected(Arch),
    /// Every `sys` folder: PMUs that are told apart by their identifier, not by the CPU.
    System(Arch),
    /// Metrics over generic events.
    Common,
}

#[derive(Debug)]
pub struct TableRow {
    pub kind: Kind,
    pub folder: Word,
    pub events: Range<usize>,
    pub metrics: Range<usize>,
    pub groups: Range<usize>,
}

#[derive(Debug)]
pub struct EventRow {
    pub name: Word,
    pub pmu: Word,
    pub terms: Word,
    pub topic: Word,
    pub counters: Word,
    pub scale_unit: Word,
    pub compat: Word,
    pub replaced_by: Word,
    pub unknown_keys: Word,
    pub brief: Prose,
    pub detail: Prose,
    pub deprecated: bool,
    pub sampling_only: bool,
}

#[derive(Debug)]
pub struct MetricRow {
    pub name: Word,
    pub pmu: Word,
    pub formula: Word,
    pub groups: Word,
    pub scale_unit: Word,
    pub threshold: Word,
    pub constraint: Word,
    pub compat: Word,
    pub brief: Prose,
}

#[derive(Debug)]
pub struct GroupRow(pub Word, pub Prose);

fn string_at(pool: &'static str, offset: u32) -> &'static str {
    pool[offset as usize..]
        .split('\0')
        .next()
        .unwrap_or_default()
}

impl Image {
    fn word(&self, word: Word) -> &'static str {
        string_at(self.words, word.0)
    }

    fn optional(&self, word: Word) -> Option<&'static str> {
        Some(self.word(word)).filter(|text| !text.is_empty())
    }

    fn prose(&self, prose: Prose) -> &'static str {
        string_at(self.prose, prose.0)
    }

    pub fn mappings(&self) -> impl Iterator<Item = Mapping<'static>> {
        self.mappings
            .iter()
            .map(|&MappingRow(arch, pattern, folder)| Mapping {
                arch,
                pattern: self.word(pattern),
                folder: self.word(folder),
            })
    }

    pub fn tables(&'static self) -> impl Iterator<Item = Table> {
        self.tables
            .iter()
            .map(move |row| Table { image: self, row })
    }
}

#[derive(Clone, Copy)]
pub struct Table {
    image: &'static Image,
    row: &'static TableRow,
}

impl PartialEq for Table {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.row, other.row)
    }
}

impl Table {
    pub fn kind(self) -> Kind {
        self.row.kind
    }

    pub fn folder(self) -> &'static str {
        self.image.word(self.row.folder)
    }

    /// The last part of the folder: `monaka` for `fujitsu/monaka`.
    pub fn name(self) -> &'static str {
        self.folder().rsplit('/').next().unwrap_or_default()
    }

    fn rows(self) -> &'static [EventRow] {
        &self.image.events[self.row.events.clone()]
    }

    fn event(self, row: &'static EventRow) -> Event {
        Event {
            image: self.image,
            row,
            kind: self.kind(),
        }
    }

    pub fn events(self) -> impl ExactSizeIterator<Item = Event> {
        self.rows().iter().map(move |row| self.event(row))
    }

    /// The events of this lower-case name: one for each PMU that has it.
    pub fn named(self, name: &str) -> impl Iterator<Item = Event> {
        let first = self
            .rows()
            .partition_point(|row| self.image.word(row.name) < name);
        self.rows()[first..]
            .iter()
            .map(move |row| self.event(row))
            .take_while(move |event| event.name() == name)
    }

    pub fn metrics(self) -> impl Iterator<Item = Metric> {
        self.image.metrics[self.row.metrics.clone()]
            .iter()
            .map(move |row| Metric {
                image: self.image,
                row,
            })
    }

    /// Metric groups that have a description, as name and text.
    pub fn groups(self) -> impl Iterator<Item = (&'static str, &'static str)> {
        let image = self.image;
        image.groups[self.row.groups.clone()]
            .iter()
            .map(|&GroupRow(name, text)| (image.word(name), image.prose(text)))
    }
}

#[derive(Clone, Copy)]
pub struct Event {
    image: &'static Image,
    row: &'static EventRow,
    kind: Kind,
}

impl Event {
    pub fn name(self) -> &'static str {
        self.image.word(self.row.name)
    }

    /// The PMU's name without its instance number; `None` for every core PMU.
    pub fn pmu(self) -> Option<&'static str> {
        self.image.optional(self.row.pmu)
    }

    /// `event=0x1a0,umask=0x1e`. Where the bits go is the PMU's business.
    pub fn terms(self) -> &'static str {
        self.image.word(self.row.terms)
    }

    pub fn topic(self) -> &'static str {
        self.image.word(self.row.topic)
    }

    /// The general counters that the vendor allows, as a bit mask.
    pub fn counters(self) -> Option<u64> {
        let counters = self.image.optional(self.row.counters)?.split(',');
        counters
            .map(|counter| 1u64.checked_shl(counter.trim().parse().ok()?))
            .try_fold(0, |mask, bit| Some(mask | bit?))
    }

    pub fn scale_unit(self) -> Option<(f64, &'static str)> {
        super::scale_unit(self.image.word(self.row.scale_unit))
    }

    /// A regular expression over the PMU's `identifier` file.
    pub fn compat(self) -> Option<&'static str> {
        self.image.optional(self.row.compat)
    }

    /// Whether only the architecture vouches for it, there being no table for the CPU.
    pub fn is_architected(self) -> bool {
        matches!(self.kind, Kind::Architected(_))
    }

    pub fn deprecated(self) -> bool {
        self.row.deprecated
    }

    pub fn replaced_by(self) -> Option<&'static str> {
        self.image.optional(self.row.replaced_by)
    }

    /// Whether the vendor defines the event only for precise sampling (`PEBS` is 2).
    pub fn sampling_only(self) -> bool {
        self.row.sampling_only
    }

    pub fn unknown_keys(self) -> Option<&'static str> {
        self.image.optional(self.row.unknown_keys)
    }

    pub fn brief(self) -> &'static str {
        self.image.prose(self.row.brief)
    }

    /// The longer description that Linux's tables often add.
    pub fn detail(self) -> &'static str {
        self.image.prose(self.row.detail)
    }
}

#[derive(Clone, Copy)]
pub struct Metric {
    image: &'static Image,
    row: &'static MetricRow,
}

impl PartialEq for Metric {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.row, other.row)
    }
}

impl Metric {
    pub fn name(self) -> &'static str {
        self.image.word(self.row.name)
    }

    pub fn pmu(self) -> Option<&'static str> {
        self.image.optional(self.row.pmu)
    }

    pub fn formula(self) -> &'static str {
        self.image.word(self.row.formula)
    }

    pub fn groups(self) -> impl Iterator<Item = &'static str> {
        self.image
            .word(self.row.groups)
            .split(';')
            .map(str::trim)
            .filter(|group| !group.is_empty())
    }

    pub fn is_in(self, group: &str) -> bool {
        self.groups().any(|own| own.eq_ignore_ascii_case(group))
    }

    pub fn scale_unit(self) -> (f64, &'static str) {
        super::scale_unit(self.image.word(self.row.scale_unit)).unwrap_or((1.0, ""))
    }

    pub fn threshold(self) -> Option<&'static str> {
        self.image.optional(self.row.threshold)
    }

    pub fn constraint(self) -> Option<&'static str> {
        self.image.optional(self.row.constraint)
    }

    pub fn compat(self) -> Option<&'static str> {
        self.image.optional(self.row.compat)
    }

    pub fn brief(self) -> &'static str {
        self.image.prose(self.row.brief)
    }
}
