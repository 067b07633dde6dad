//! Turns tables' contents into the bytes of an [`Image`](super::Image).

use std::collections::{BTreeSet, HashMap};
use std::hash::Hash;

use bytemuck::Pod;

use super::{
    AttributeRow, EventRow, GroupRow, Header, KINDS, MappingRow, MetricRow, NameRow, Number, Prose,
    Rows, TableRow, Word,
};
use crate::table::contents::{Contents, EventEntry, MetricEntry, split_groups};
use crate::table::{Arch, Mapping};

/// Compiles `tables`, and the mapfile rows that lead to them.
pub fn compile<'a>(mappings: &[Mapping<'a>], tables: &'a [Contents]) -> Vec<u8> {
    let mut writer = Writer::default();
    // What every lookup reads comes first in the pool, where it shares a page with the header.
    writer.word("");
    for mapping in mappings {
        writer.add_mapping(mapping);
    }
    // The events' names follow in order, so the last steps of a search stay within one page.
    let event_names = writer.index(tables, event_names);
    let metric_names = writer.index(tables, metric_names);
    for table in tables {
        writer.add_table(table);
    }
    writer.finish(&event_names, &metric_names)
}

fn event_names(table: &Contents) -> Vec<&str> {
    table
        .events
        .iter()
        .map(|event| event.name.as_str())
        .collect()
}

fn metric_names(table: &Contents) -> Vec<&str> {
    let mut names = Vec::new();
    for metric in &table.metrics {
        names.push(metric.name.as_str());
        names.extend(split_groups(&metric.groups));
    }
    names
}

/// Distinct strings, end to end.
#[derive(Default)]
struct Pool<'a> {
    text: String,
    offsets: HashMap<&'a str, Number>,
}

impl<'a> Pool<'a> {
    fn intern(&mut self, text: &'a str) -> Number {
        if let Some(&offset) = self.offsets.get(text) {
            return offset;
        }
        let offset = Number::new(self.text.len());
        // Line breaks in a description are only layout, and no table may drive a terminal.
        self.text.push_str(&text.replace(char::is_control, " "));
        self.text.push('\0');
        self.offsets.insert(text, offset);
        offset
    }
}

/// A section in which no row stands twice.
struct DistinctRows<Row> {
    rows: Vec<Row>,
    positions: HashMap<Row, Number>,
}

impl<Row> Default for DistinctRows<Row> {
    fn default() -> Self {
        Self {
            rows: Vec::new(),
            positions: HashMap::new(),
        }
    }
}

impl<Row: Copy + Eq + Hash> DistinctRows<Row> {
    /// Adds the row if it is new, and returns its position.
    fn intern(&mut self, row: Row) -> Number {
        if let Some(&position) = self.positions.get(&row) {
            return position;
        }
        let position = Number::new(self.rows.len());
        self.rows.push(row);
        self.positions.insert(row, position);
        position
    }
}

/// One table's use of a name, while the index is being sorted.
struct IndexEntry<'a> {
    /// The name in lower case.
    key: String,
    table: usize,
    name: &'a str,
}

/// The sections of an image while they grow.
#[derive(Default)]
struct Writer<'a> {
    words: Pool<'a>,
    prose: Pool<'a>,
    mappings: Vec<MappingRow>,
    tables: Vec<TableRow>,
    pmus: Vec<Word>,
    attributes: DistinctRows<AttributeRow>,
    events: Vec<EventRow>,
    definitions: DistinctRows<MetricRow>,
    metrics: Vec<Number>,
    groups: Vec<GroupRow>,
    owners: Vec<Number>,
    owner_runs: HashMap<Vec<Number>, Rows>,
}

impl<'a> Writer<'a> {
    fn word(&mut self, text: &'a str) -> Word {
        Word(self.words.intern(text))
    }

    fn optional_word(&mut self, text: &'a Option<String>) -> Word {
        match text {
            Some(text) => self.word(text),
            // The pool starts with the empty string.
            None => Word(Number::new(0)),
        }
    }

    fn prose(&mut self, text: &'a str) -> Prose {
        Prose(self.prose.intern(text))
    }

    fn add_mapping(&mut self, mapping: &Mapping<'a>) {
        let row = MappingRow {
            arch: position_in(&Arch::ALL, mapping.arch),
            pattern: self.word(mapping.pattern),
            folder: self.word(mapping.folder),
        };
        self.mappings.push(row);
    }

    fn add_table(&mut self, table: &'a Contents) {
        let pmus: BTreeSet<&str> = table
            .events
            .iter()
            .filter_map(|event| event.owner.pmu.as_deref())
            .collect();
        let row = TableRow {
            kind: position_in(&KINDS, table.kind),
            folder: self.word(&table.folder),
            pmus: next_rows(&self.pmus, pmus.len()),
            events: next_rows(&self.events, table.events.len()),
            metrics: next_rows(&self.metrics, table.metrics.len()),
            groups: next_rows(&self.groups, table.groups.len()),
        };
        self.tables.push(row);
        for pmu in pmus {
            let word = self.word(pmu);
            self.pmus.push(word);
        }

        let mut events: Vec<&EventEntry> = table.events.iter().collect();
        events.sort_by_key(|event| (&event.name, &event.owner.pmu, &event.owner.compat));
        for event in events {
            self.add_event(event);
        }
        for metric in &table.metrics {
            self.add_metric(metric);
        }
        for group in &table.groups {
            let row = GroupRow {
                name: self.word(&group.name),
                brief: self.prose(&group.brief),
            };
            self.groups.push(row);
        }
    }

    fn add_event(&mut self, event: &'a EventEntry) {
        let row = EventRow {
            name: self.word(&event.name),
            terms: self.word(&event.terms),
            brief: self.prose(&event.description.brief),
            attributes: self.attributes_of(event),
        };
        self.events.push(row);
    }

    fn attributes_of(&mut self, event: &'a EventEntry) -> Number {
        let row = AttributeRow {
            pmu: self.optional_word(&event.owner.pmu),
            compat: self.optional_word(&event.owner.compat),
            topic: self.word(&event.topic),
            counters: self.optional_word(&event.counters),
            scale_unit: self.optional_word(&event.scale_unit),
            retirement_latency: self.optional_word(&event.retirement_latency),
            replaced_by: self.optional_word(&event.replaced_by),
            miscounts: self.optional_word(&event.miscounts),
            unknown_keys: self.optional_word(&event.unknown_keys),
            detail: self.prose(&event.description.detail),
            deprecated: event.deprecated.into(),
            sampling_only: event.sampling_only.into(),
            names_only_box: event.description.names_only_box.into(),
        };
        self.attributes.intern(row)
    }

    fn add_metric(&mut self, metric: &'a MetricEntry) {
        let row = MetricRow {
            name: self.word(&metric.name),
            pmu: self.optional_word(&metric.owner.pmu),
            compat: self.optional_word(&metric.owner.compat),
            formula: self.word(&metric.formula),
            groups: self.word(&metric.groups),
            scale_unit: self.optional_word(&metric.scale_unit),
            threshold: self.optional_word(&metric.threshold),
            constraint: self.optional_word(&metric.constraint),
            amends: self.prose(metric.amends.as_deref().unwrap_or_default()),
            file: self.prose(metric.file.as_deref().unwrap_or_default()),
            brief: self.prose(&metric.brief),
        };
        let position = self.definitions.intern(row);
        self.metrics.push(position);
    }

    /// Lists each name that `names_of` gives, with the tables that have it.
    fn index(
        &mut self,
        tables: &'a [Contents],
        names_of: fn(&Contents) -> Vec<&str>,
    ) -> Vec<NameRow> {
        let mut entries = Vec::new();
        for (position, table) in tables.iter().enumerate() {
            for name in names_of(table) {
                entries.push(IndexEntry {
                    key: name.to_ascii_lowercase(),
                    table: position,
                    name,
                });
            }
        }
        entries.sort_by(|a, b| a.key.cmp(&b.key));
        entries.dedup_by(|a, b| a.table == b.table && a.key == b.key);
        let mut rows = Vec::new();
        for namesakes in entries.chunk_by(|a, b| a.key == b.key) {
            let owners = namesakes.iter().map(|entry| Number::new(entry.table));
            rows.push(NameRow {
                name: self.word(namesakes[0].name),
                owners: self.run_of_owners(owners.collect()),
            });
        }
        rows
    }

    fn run_of_owners(&mut self, owners: Vec<Number>) -> Rows {
        if let Some(&run) = self.owner_runs.get(&owners) {
            return run;
        }
        let run = next_rows(&self.owners, owners.len());
        self.owners.extend(&owners);
        self.owner_runs.insert(owners, run);
        run
    }

    fn finish(self, event_names: &[NameRow], metric_names: &[NameRow]) -> Vec<u8> {
        let mut bytes = vec![0; size_of::<Header>()];
        let header = Header {
            mappings: append(&mut bytes, &self.mappings),
            tables: append(&mut bytes, &self.tables),
            pmus: append(&mut bytes, &self.pmus),
            words: append(&mut bytes, self.words.text.as_bytes()),
            attributes: append(&mut bytes, &self.attributes.rows),
            events: append(&mut bytes, &self.events),
            definitions: append(&mut bytes, &self.definitions.rows),
            metrics: append(&mut bytes, &self.metrics),
            groups: append(&mut bytes, &self.groups),
            event_names: append(&mut bytes, event_names),
            metric_names: append(&mut bytes, metric_names),
            owners: append(&mut bytes, &self.owners),
            prose: append(&mut bytes, self.prose.text.as_bytes()),
        };
        bytes[..size_of::<Header>()].copy_from_slice(bytemuck::bytes_of(&header));
        bytes
    }
}

/// Where `count` rows will lie when they are added to `section`.
fn next_rows<T>(section: &[T], count: usize) -> Rows {
    Rows {
        start: Number::new(section.len()),
        end: Number::new(section.len() + count),
    }
}

/// Adds a section to the image, and returns the bytes that it takes.
fn append<T: Pod>(bytes: &mut Vec<u8>, section: &[T]) -> Rows {
    let section: &[u8] = bytemuck::cast_slice(section);
    let place = next_rows(bytes, section.len());
    bytes.extend_from_slice(section);
    place
}

fn position_in<T: PartialEq>(all: &[T], wanted: T) -> u8 {
    let position = all.iter().position(|value| *value == wanted);
    position.expect("the list has every value") as u8
}
