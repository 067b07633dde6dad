//! Handles that read one table, event or metric of an [`Image`]. They are cheap to copy.

use super::{AttributeRow, EventRow, Image, KINDS, MetricRow, TableRow, Word};
use crate::table::Kind;
use crate::table::contents::{
    Description, EventEntry, MetricEntry, Owner, model_name, scale_unit, split_groups,
};

/// The events, metrics and metric groups of one CPU model, or of another [`Kind`] of table.
#[derive(Clone, Copy)]
pub struct Table {
    pub(super) image: &'static Image,
    pub(super) row: &'static TableRow,
}

impl PartialEq for Table {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.row, other.row)
    }
}

impl Table {
    pub fn kind(self) -> Kind {
        KINDS[usize::from(self.row.kind)]
    }

    pub fn folder(self) -> &'static str {
        self.image.word(self.row.folder)
    }

    /// The last part of the folder: `monaka` for `fujitsu/monaka`.
    pub fn name(self) -> &'static str {
        model_name(self.folder())
    }

    /// The PMUs that its events name, in order of name.
    pub fn pmus(self) -> impl Iterator<Item = &'static str> {
        let image = self.image;
        image.pmus[self.row.pmus.range()]
            .iter()
            .map(move |&pmu| image.word(pmu))
    }

    fn event_rows(self) -> &'static [EventRow] {
        &self.image.events[self.row.events.range()]
    }

    /// Every event, in order of name.
    pub fn events(self) -> impl ExactSizeIterator<Item = TableEvent> {
        self.event_rows()
            .iter()
            .map(move |row| TableEvent { table: self, row })
    }

    /// The events of this lower-case name: one for each PMU that has it.
    pub fn named(self, name: &str) -> impl Iterator<Item = TableEvent> {
        let rows = self.event_rows();
        let first = rows.partition_point(|row| self.image.word(row.name) < name);
        rows[first..]
            .iter()
            .map(move |row| TableEvent { table: self, row })
            .take_while(move |event| event.name() == name)
    }

    pub fn metrics(self) -> impl Iterator<Item = TableMetric> {
        let image = self.image;
        image.metrics[self.row.metrics.range()]
            .iter()
            .map(move |position| TableMetric {
                image,
                row: &image.definitions[position.get()],
            })
    }

    /// The metric groups that have a description, as name and text.
    pub fn groups(self) -> impl Iterator<Item = (&'static str, &'static str)> {
        let image = self.image;
        let rows = &image.groups[self.row.groups.range()];
        rows.iter()
            .map(move |row| (image.word(row.name), image.prose(row.brief)))
    }
}

/// An event that a table names, for one family of PMUs.
#[derive(Clone, Copy)]
pub struct TableEvent {
    table: Table,
    row: &'static EventRow,
}

impl TableEvent {
    fn attributes(self) -> &'static AttributeRow {
        &self.table.image.attributes[self.row.attributes.get()]
    }

    fn optional(self, word: Word) -> Option<&'static str> {
        self.table.image.optional_word(word)
    }

    /// The name, in lower case.
    pub fn name(self) -> &'static str {
        self.table.image.word(self.row.name)
    }

    /// The PMU's name without its instance number. `None` means every core PMU.
    pub fn pmu(self) -> Option<&'static str> {
        self.optional(self.attributes().pmu)
    }

    /// The terms, such as `event=0x1a0,umask=0x1e`. Where their bits go is the PMU's business.
    pub fn terms(self) -> &'static str {
        self.table.image.word(self.row.terms)
    }

    /// The heading under which the event is listed.
    pub fn topic(self) -> &'static str {
        self.table.image.word(self.attributes().topic)
    }

    /// The general counters that the vendor allows, as a bit mask. It is `None` if the vendor
    /// does not say, or names a fixed counter.
    pub fn counters(self) -> Option<u64> {
        let mut mask = 0;
        for counter in self.optional(self.attributes().counters)?.split(',') {
            let counter: u32 = counter.trim().parse().ok()?;
            mask |= 1u64.checked_shl(counter)?;
        }
        Some(mask)
    }

    /// What to multiply a count by, and the unit of the product.
    pub fn scale_unit(self) -> Option<(f64, &'static str)> {
        scale_unit(self.optional(self.attributes().scale_unit)?)
    }

    /// The vendor's figure for the mean cycles that such an instruction takes to retire. A formula
    /// asks for it with `EVENT:R`.
    pub fn retirement_latency(self) -> Option<f64> {
        self.optional(self.attributes().retirement_latency)?
            .parse()
            .ok()
    }

    /// A regular expression over the PMU's `identifier` file.
    pub fn compat(self) -> Option<&'static str> {
        self.optional(self.attributes().compat)
    }

    /// Whether only the architecture vouches for it, there being no table for the CPU.
    pub fn is_architected(self) -> bool {
        matches!(self.table.kind(), Kind::Architected(_))
    }

    pub fn deprecated(self) -> bool {
        self.attributes().deprecated != 0
    }

    /// The event to use in place of a deprecated one.
    pub fn replaced_by(self) -> Option<&'static str> {
        self.optional(self.attributes().replaced_by)
    }

    /// Why the count misleads, if the table's code is not what the name promises. The code itself
    /// may be sound under another name, so this is not a rule of the PMU.
    pub fn miscounts(self) -> Option<&'static str> {
        self.optional(self.attributes().miscounts)
    }

    /// Whether the vendor defines the event only for precise sampling (`PEBS` is 2).
    pub fn sampling_only(self) -> bool {
        self.attributes().sampling_only != 0
    }

    /// The keys of its record that pmuctl does not know, and which may have been meant as terms.
    /// They are put into words with the file that has them: `UMsk in x86/toy/core.json`.
    pub fn unknown_keys(self) -> Option<&'static str> {
        self.optional(self.attributes().unknown_keys)
    }

    pub fn brief(self) -> &'static str {
        self.table.image.prose(self.row.brief)
    }

    /// The longer description that a user's table may add. It is empty if there is none.
    pub fn detail(self) -> &'static str {
        self.table.image.prose(self.attributes().detail)
    }

    /// A copy that can be edited.
    pub fn to_entry(self) -> EventEntry {
        let attributes = self.attributes();
        let owned = |word| self.optional(word).map(str::to_owned);
        EventEntry {
            name: self.name().to_owned(),
            owner: Owner::new(self.pmu(), self.compat()),
            terms: self.terms().to_owned(),
            topic: self.topic().to_owned(),
            counters: owned(attributes.counters),
            scale_unit: owned(attributes.scale_unit),
            retirement_latency: owned(attributes.retirement_latency),
            deprecated: self.deprecated(),
            sampling_only: self.sampling_only(),
            replaced_by: owned(attributes.replaced_by),
            miscounts: self.miscounts().map(str::to_owned),
            unknown_keys: owned(attributes.unknown_keys),
            description: Description {
                brief: self.brief().to_owned(),
                detail: self.detail().to_owned(),
                names_only_box: attributes.names_only_box != 0,
            },
        }
    }
}

/// A named formula of a table.
#[derive(Clone, Copy)]
pub struct TableMetric {
    image: &'static Image,
    row: &'static MetricRow,
}

impl PartialEq for TableMetric {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.row, other.row)
    }
}

impl TableMetric {
    pub fn name(self) -> &'static str {
        self.image.word(self.row.name)
    }

    /// The kind of core or the system PMU that the formula is for, if it is for only one.
    pub fn pmu(self) -> Option<&'static str> {
        self.image.optional_word(self.row.pmu)
    }

    pub fn formula(self) -> &'static str {
        self.image.word(self.row.formula)
    }

    pub fn groups(self) -> impl Iterator<Item = &'static str> {
        split_groups(self.image.word(self.row.groups))
    }

    /// Ignores letter case.
    pub fn is_in(self, group: &str) -> bool {
        self.groups().any(|own| own.eq_ignore_ascii_case(group))
    }

    /// What to multiply the formula's value by, and the unit of the product.
    pub fn scale_unit(self) -> (f64, &'static str) {
        scale_unit(self.image.word(self.row.scale_unit)).unwrap_or((1.0, ""))
    }

    /// A formula that is true when the metric's value deserves attention.
    pub fn threshold(self) -> Option<&'static str> {
        self.image.optional_word(self.row.threshold)
    }

    /// Linux's hint about when the events do not fit in one group, such as `NO_GROUP_EVENTS`.
    pub fn constraint(self) -> Option<&'static str> {
        self.image.optional_word(self.row.constraint)
    }

    /// A regular expression over the PMU's `identifier` file.
    pub fn compat(self) -> Option<&'static str> {
        self.image.optional_word(self.row.compat)
    }

    pub fn brief(self) -> &'static str {
        self.image.prose(self.row.brief)
    }

    /// The file of a user's tree that defines it. A built-in metric has none.
    pub fn file(self) -> Option<&'static str> {
        Some(self.image.prose(self.row.file)).filter(|file| !file.is_empty())
    }

    /// A copy that can be edited.
    pub fn to_entry(self) -> MetricEntry {
        let owned = |word| self.image.optional_word(word).map(str::to_owned);
        MetricEntry {
            name: self.name().to_owned(),
            owner: Owner::new(self.pmu(), self.compat()),
            formula: self.formula().to_owned(),
            groups: self.image.word(self.row.groups).to_owned(),
            scale_unit: owned(self.row.scale_unit),
            threshold: owned(self.row.threshold),
            constraint: owned(self.row.constraint),
            brief: self.brief().to_owned(),
            file: self.file().map(str::to_owned),
            amends: match self.image.prose(self.row.amends) {
                "" => None,
                definition => Some(definition.to_owned()),
            },
        }
    }
}
