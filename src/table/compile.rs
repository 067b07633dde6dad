//! Turns a table's records into the sorted rows of an [`Image`].

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::image::{EventRow, GroupRow, MappingRow, MetricRow, Prose, TableRow, Word};
use super::record::Record;
use super::tree::read_json;
use super::{Error, Image, Kind, Mapping, Strictness};
use crate::text::{Printable, listing};

/// Distinct strings, end to end.
#[derive(Default)]
struct Pool {
    text: String,
    offsets: HashMap<String, u32>,
}

impl Pool {
    fn intern(&mut self, text: &str) -> u32 {
        *self.offsets.entry(text.to_owned()).or_insert_with(|| {
            let offset = self.text.len() as u32;
            // Line breaks in a description are only layout, and no table may drive a terminal.
            self.text
                .extend(text.chars().map(|c| if c.is_control() { ' ' } else { c }));
            self.text.push('\0');
            offset
        })
    }
}

pub(super) struct Compiler {
    strictness: Strictness,
    words: Pool,
    prose: Pool,
    mappings: Vec<MappingRow>,
    tables: Vec<TableRow>,
    events: Vec<EventRow>,
    metrics: Vec<MetricRow>,
    groups: Vec<GroupRow>,
}

/// Name, PMU and `Compat`: what makes an event or a metric distinct within its table.
type Key = (String, String, String);

fn key(record: &Record, name: &str) -> Key {
    (
        name.to_ascii_lowercase(),
        record.pmu(),
        record.get("Compat").unwrap_or_default().to_owned(),
    )
}

fn is_group_file(file: &Path) -> bool {
    file.file_stem()
        .is_some_and(|stem| stem.eq_ignore_ascii_case("metricgroups"))
}

impl Compiler {
    pub fn new<'a>(strictness: Strictness, mappings: impl Iterator<Item = Mapping<'a>>) -> Self {
        let mut words = Pool::default();
        let mappings = mappings
            .map(|row| {
                MappingRow(
                    row.arch,
                    Word(words.intern(row.pattern)),
                    Word(words.intern(row.folder)),
                )
            })
            .collect();
        Self {
            strictness,
            words,
            prose: Pool::default(),
            mappings,
            tables: vec![],
            events: vec![],
            metrics: vec![],
            groups: vec![],
        }
    }

    pub fn add_table(
        &mut self,
        kind: Kind,
        folder: &str,
        files: &[PathBuf],
        architected: &[PathBuf],
    ) -> Result<(), Error> {
        let architected = by_name(architected)?;
        let (first_event, first_metric, first_group) =
            (self.events.len(), self.metrics.len(), self.groups.len());
        let mut events: BTreeMap<Key, EventRow> = BTreeMap::new();
        let mut metrics = HashSet::new();
        for file in files {
            if is_group_file(file) {
                for (name, text) in read_json::<BTreeMap<String, String>>(file)? {
                    self.groups.push(GroupRow(
                        Word(self.words.intern(&name)),
                        Prose(self.prose.intern(&text)),
                    ));
                }
                continue;
            }
            let topic = file
                .file_stem()
                .unwrap_or_default()
                .to_string_lossy()
                .replace(['-', '_'], " ");
            for (number, mut record) in (1..).zip(read_json::<Vec<Record>>(file)?) {
                let label = record.label().map_or_else(
                    || format!("record {number}"),
                    |label| Printable(label).to_string(),
                );
                let mistake = |cause: String| Error::new(file, format!("{label}: {cause}"));
                // The common folder's events are the kernel's own, which need no table.
                if kind == Kind::Common && record.get("EventName").is_some() {
                    continue;
                }
                self.complete(&mut record, &architected).map_err(mistake)?;
                if let Some(name) = record.get("EventName") {
                    let row = self.event_row(&record, name, &topic);
                    let terms = row.terms;
                    if events.entry(key(&record, name)).or_insert(row).terms != terms {
                        return Err(mistake("defined twice, with different codes".into()));
                    }
                }
                // Linux repeats a few metrics; the first wins.
                if let Some(name) = record
                    .get("MetricName")
                    .filter(|name| metrics.insert(key(&record, name)))
                {
                    let row = self.metric_row(&record, name);
                    self.metrics.push(row);
                }
            }
        }
        self.events.extend(events.into_values());
        self.tables.push(TableRow {
            kind,
            folder: Word(self.words.intern(folder)),
            events: first_event..self.events.len(),
            metrics: first_metric..self.metrics.len(),
            groups: first_group..self.groups.len(),
        });
        Ok(())
    }

    /// Resolves `ArchStdEvent`, and checks that the record is whole.
    fn complete(
        &self,
        record: &mut Record,
        architected: &HashMap<String, Record>,
    ) -> Result<(), String> {
        if let Some(name) = record.get("ArchStdEvent") {
            let found = architected.get(&name.to_ascii_lowercase());
            record.inherit(
                found.ok_or("ArchStdEvent names nothing in the JSON files beside mapfile.csv")?,
            );
        }
        let (name, metric) = (record.get("EventName"), record.get("MetricName"));
        let own = self.strictness == Strictness::Own;
        let lacks_code = name.is_some() && !record.has_code();
        // Intel leaves out a code of zero, but only for uncore clocks and for fixed counters, which have a mask.
        let may_lack_code = !own && (record.is_uncore() || record.get("UMask").is_some());
        if (own || lacks_code) && !record.unknown_keys.is_empty() {
            Err(format!(
                "unknown key {}",
                listing(record.unknown_keys.iter().map(|key| Printable(key)))
            ))
        } else if lacks_code && !may_lack_code {
            Err("has no EventCode".into())
        } else if name
            .or(metric)
            .is_some_and(|name| name.contains(char::is_control))
        {
            Err("the name has a control character".into())
        } else if name.is_none() && record.has_code() {
            Err("has a code but no EventName".into())
        } else if metric.is_some() != record.get("MetricExpr").is_some() {
            Err("a metric needs both MetricName and MetricExpr".into())
        } else {
            Ok(())
        }
    }

    fn word(&mut self, record: &Record, key: &str) -> Word {
        Word(self.words.intern(record.get(key).unwrap_or_default()))
    }

    fn brief(&mut self, record: &Record) -> Prose {
        Prose(
            self.prose.intern(
                record
                    .get("BriefDescription")
                    .or(record.get("PublicDescription"))
                    .unwrap_or_default(),
            ),
        )
    }

    fn event_row(&mut self, record: &Record, name: &str, topic: &str) -> EventRow {
        EventRow {
            name: Word(self.words.intern(&name.to_ascii_lowercase())),
            pmu: Word(self.words.intern(&record.pmu())),
            terms: Word(self.words.intern(record.terms())),
            topic: Word(self.words.intern(topic)),
            counters: self.word(record, "Counter"),
            scale_unit: self.word(record, "ScaleUnit"),
            compat: self.word(record, "Compat"),
            replaced_by: self.word(record, "ReplacedBy"),
            unknown_keys: Word(self.words.intern(&listing(&record.unknown_keys))),
            brief: self.brief(record),
            detail: Prose(
                self.prose
                    .intern(record.get("PublicDescription").unwrap_or_default()),
            ),
            deprecated: matches!(record.number("Deprecated"), Ok(Some(1..))),
            sampling_only: record.number("PEBS") == Ok(Some(2)),
        }
    }

    fn metric_row(&mut self, record: &Record, name: &str) -> MetricRow {
        MetricRow {
            name: Word(self.words.intern(name)),
            pmu: Word(self.words.intern(&record.pmu())),
            formula: self.word(record, "MetricExpr"),
            groups: self.word(record, "MetricGroup"),
            scale_unit: self.word(record, "ScaleUnit"),
            threshold: self.word(record, "MetricThreshold"),
            constraint: self.word(record, "MetricConstraint"),
            compat: self.word(record, "Compat"),
            brief: self.brief(record),
        }
    }

    /// Tables live as long as the process, so that loaded and built-in ones have one type.
    pub fn finish(self) -> Image {
        Image {
            words: self.words.text.leak(),
            prose: self.prose.text.leak(),
            mappings: self.mappings.leak(),
            tables: self.tables.leak(),
            events: self.events.leak(),
            metrics: self.metrics.leak(),
            groups: self.groups.leak(),
        }
    }
}

fn by_name(files: &[PathBuf]) -> Result<HashMap<String, Record>, Error> {
    let mut records = HashMap::new();
    for file in files.iter().filter(|file| !is_group_file(file)) {
        for record in read_json::<Vec<Record>>(file)? {
            records.extend(
                record
                    .label()
                    .map(str::to_ascii_lowercase)
                    .map(|name| (name, record.clone())),
            );
        }
    }
    Ok(records)
}
