//! One object of Linux's JSON: its keys, and the event or metric that they stand for.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use serde::de::{self, Deserialize, Deserializer, MapAccess, Visitor};

use super::contents::{Description, EventEntry, MetricEntry, Owner, scale_unit, split_groups};
use super::error::RecordMistake;
use super::limits::Field;
use super::schema::SCHEMA;
use crate::text::{Printable, integer, listing};

/// The keys that this file reads by name. The schema has those that become terms.
const KEYS: [&str; 21] = [
    "ArchStdEvent",
    "BriefDescription",
    "Compat",
    "Counter",
    "Deprecated",
    "EventName",
    "ExtSel",
    "Filter",
    "MSRIndex",
    "MSRValue",
    "MetricConstraint",
    "MetricExpr",
    "MetricGroup",
    "MetricName",
    "MetricThreshold",
    "PEBS",
    "PublicDescription",
    "ReplacedBy",
    "RetirementLatencyMean",
    "ScaleUnit",
    "Unit",
];

/// A record may have millions of unknown keys, and a message needs only the first.
const MOST_UNKNOWN_KEYS: usize = 8;

/// The value of `PEBS` for an event that works only with precise sampling.
const PEBS_REQUIRED: u64 = 2;

/// An object of a table's JSON. It describes an event, a metric, both or neither.
#[derive(Debug, Clone, Default)]
pub(super) struct Record {
    values: BTreeMap<&'static str, String>,
    unknown_keys: Vec<String>,
    terms: String,
}

impl Record {
    pub fn get(&self, key: &str) -> Option<&str> {
        self.values.get(key).map(String::as_str)
    }

    fn owned(&self, key: &str) -> Option<String> {
        self.values.get(key).cloned()
    }

    fn has(&self, key: &str) -> bool {
        self.values.contains_key(key)
    }

    /// About how much memory its texts take.
    pub fn text_bytes(&self) -> usize {
        let texts = self.values.values().chain(&self.unknown_keys);
        let bytes: usize = texts.map(|text| text.len() + size_of::<String>()).sum();
        bytes + self.terms.len()
    }

    /// How many metric groups it names.
    pub fn group_count(&self) -> usize {
        split_groups(self.get("MetricGroup").unwrap_or_default()).count()
    }

    /// The keys that pmuctl does not know, in words, if it has any.
    pub fn unknown_keys(&self) -> Option<String> {
        if self.unknown_keys.is_empty() {
            return None;
        }
        Some(listing(&self.unknown_keys))
    }

    /// Whether it is neither an event, nor a metric, nor a mistake.
    pub fn says_nothing(&self) -> bool {
        self.label().is_none() && !self.has("MetricExpr") && !self.has_code()
    }

    /// What a message or an `ArchStdEvent` calls this record.
    pub fn label(&self) -> Option<&str> {
        self.get("EventName")
            .or(self.get("MetricName"))
            .or(self.get("ArchStdEvent"))
    }

    /// Of a list such as `0xB7, 0xBB`, this gives the first. Every item must be a number.
    fn number(&self, key: &'static str) -> Result<Option<u64>, RecordMistake> {
        let Some(text) = self.get(key) else {
            return Ok(None);
        };
        let mut first = None;
        for item in text.split(',') {
            let Some(number) = integer(item.trim()) else {
                let value = text.to_owned();
                return Err(RecordMistake::NotInteger { key, value });
            };
            first.get_or_insert(number);
        }
        Ok(first)
    }

    fn set(&mut self, key: String, value: Field) -> Result<(), RecordMistake> {
        let Some(key) = known_key(key.trim()) else {
            if self.unknown_keys.len() < MOST_UNKNOWN_KEYS {
                self.unknown_keys.push(key);
            }
            return Ok(());
        };
        let text = match value {
            Field::Text(text) => text,
            Field::Null => return Ok(()),
            Field::Nested => return Err(RecordMistake::NotScalar { key }),
        };
        // Some of Linux's records have two descriptions, which does no harm.
        let is_description = matches!(key, "BriefDescription" | "PublicDescription");
        if !is_description && self.get(key).is_some_and(|earlier| earlier != text) {
            return Err(RecordMistake::RepeatedKey { key });
        }
        if !text.is_empty() {
            self.values.insert(key, text);
        }
        Ok(())
    }

    /// Checks the form of each value, and works out the terms.
    fn finish(&mut self) -> Result<(), RecordMistake> {
        self.number("Deprecated")?;
        self.number("PEBS")?;
        if let Some(value) = self.owned("ScaleUnit")
            && scale_unit(&value).is_none()
        {
            return Err(RecordMistake::BadScaleUnit { value });
        }
        if let Some(value) = self.owned("RetirementLatencyMean")
            && !value
                .parse()
                .is_ok_and(|cycles: f64| cycles.is_finite() && cycles >= 0.0)
        {
            return Err(RecordMistake::BadLatency { value });
        }
        // A file may hold millions of empty records.
        if !self.values.is_empty() {
            self.terms = self.encode()?;
        }
        Ok(())
    }

    fn encode(&self) -> Result<String, RecordMistake> {
        let mut terms = vec![self.selector_term()?];
        for (key, term) in &SCHEMA.fields {
            if let Some(value @ 1..) = self.number(key)? {
                terms.push(format!("{term}={value:#x}"));
            }
        }
        let register_value = self.number("MSRValue")?;
        if let Some(index @ 1..) = self.number("MSRIndex")? {
            let Some(term) = SCHEMA.registers.get(&format!("{index:#x}")) else {
                return Err(RecordMistake::UnknownRegister { index });
            };
            if let Some(value @ 1..) = register_value {
                terms.push(format!("{term}={value:#x}"));
            }
        }
        if let Some(filter) = self.owned("Filter") {
            terms.push(filter);
        }
        Ok(terms.join(","))
    }

    fn selector_term(&self) -> Result<String, RecordMistake> {
        // `ExtSel` holds the bits of the code above the first eight.
        let extension = self.number("ExtSel")?.unwrap_or(0);
        let extension = extension
            .checked_mul(0x100)
            .ok_or(RecordMistake::ExtSelTooLarge)?;
        for (key, term) in &SCHEMA.selectors {
            if let Some(code) = self.number(key)? {
                return Ok(format!("{term}={:#x}", code | extension));
            }
        }
        // Intel's tables leave out an event code of zero.
        Ok(format!("event={extension:#x}"))
    }

    fn fixed_terms(&self) -> Option<&'static String> {
        SCHEMA
            .fixed_events
            .get(&self.get("EventName")?.to_ascii_lowercase())
    }

    fn has_code(&self) -> bool {
        self.fixed_terms().is_some() || SCHEMA.selectors.iter().any(|(key, _)| self.has(key))
    }

    /// Fills in this reference from the architected record. The encoding always comes from there,
    /// and for any other key a local value wins.
    pub fn inherit(&mut self, architected: &Self) {
        let has_own_text = self.has("BriefDescription");
        for (&key, value) in &architected.values {
            let would_hide_own_text = has_own_text && key == "PublicDescription";
            if !self.has(key) && !would_hide_own_text {
                self.values.insert(key, value.clone());
            }
        }
        self.terms.clone_from(&architected.terms);
    }

    /// Checks that no key is missing, once the record has inherited what it can.
    pub fn check_whole(&self) -> Result<(), RecordMistake> {
        if self.has("EventName") && !self.has_code() {
            // One of these is probably the code, misspelt.
            if !self.unknown_keys.is_empty() {
                return Err(RecordMistake::UnknownKeys {
                    keys: self.unknown_keys.clone(),
                });
            }
            // Intel leaves out a code of zero, but only for uncore clocks and for fixed counters,
            // which have a mask.
            if !self.owner().is_uncore() && !self.has("UMask") {
                return Err(RecordMistake::NoCode);
            }
        }
        if self
            .label()
            .is_some_and(|name| name.contains(char::is_control))
        {
            return Err(RecordMistake::ControlCharacter);
        }
        if !self.has("EventName") && self.has_code() {
            return Err(RecordMistake::NoName);
        }
        if self.has("MetricName") != self.has("MetricExpr") {
            return Err(RecordMistake::HalfMetric);
        }
        Ok(())
    }

    fn owner(&self) -> Owner {
        Owner::new(self.get("Unit"), self.get("Compat"))
    }

    fn brief(&self) -> String {
        self.owned("BriefDescription")
            .or(self.owned("PublicDescription"))
            .unwrap_or_default()
    }

    /// The event that this record describes, if it names one.
    pub fn event(&self, file: &Path, topic: &str) -> Option<EventEntry> {
        let name = self.get("EventName")?;
        let unknown_keys = self.unknown_keys();
        let unknown_keys = unknown_keys.map(|keys| format!("{keys} in {}", file.display()));
        Some(EventEntry {
            name: name.to_ascii_lowercase(),
            owner: self.owner(),
            terms: self.fixed_terms().unwrap_or(&self.terms).clone(),
            topic: topic.to_owned(),
            counters: self.owned("Counter"),
            scale_unit: self.owned("ScaleUnit"),
            retirement_latency: self.owned("RetirementLatencyMean"),
            deprecated: matches!(self.number("Deprecated"), Ok(Some(1..))),
            sampling_only: matches!(self.number("PEBS"), Ok(Some(PEBS_REQUIRED))),
            replaced_by: self.owned("ReplacedBy"),
            miscounts: None,
            unknown_keys,
            description: Description {
                brief: self.brief(),
                detail: self.owned("PublicDescription").unwrap_or_default(),
                names_only_box: false,
            },
        })
    }

    /// The metric that this record describes, if it names one.
    pub fn metric(&self, file: &Path) -> Option<MetricEntry> {
        Some(MetricEntry {
            name: self.owned("MetricName")?,
            owner: self.owner(),
            formula: self.owned("MetricExpr")?,
            groups: self.owned("MetricGroup").unwrap_or_default(),
            scale_unit: self.owned("ScaleUnit"),
            threshold: self.owned("MetricThreshold"),
            constraint: self.owned("MetricConstraint"),
            brief: self.brief(),
            amends: None,
            file: Some(file.display().to_string()),
        })
    }
}

/// The usual spelling of `key`, whatever its letter case.
fn known_key(key: &str) -> Option<&'static str> {
    let term_keys = SCHEMA
        .selectors
        .iter()
        .chain(&SCHEMA.fields)
        .map(|(key, _)| key.as_str());
    let ignored_keys = SCHEMA.ignored_keys.iter().map(String::as_str);
    let mut all = KEYS.into_iter().chain(term_keys).chain(ignored_keys);
    all.find(|known| known.eq_ignore_ascii_case(key))
}

impl<'de> Deserialize<'de> for Record {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(RecordVisitor)
    }
}

/// Checks a record while it is read, so that serde_json adds the line and column to a mistake.
struct RecordVisitor;

impl<'de> Visitor<'de> for RecordVisitor {
    type Value = Record;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an event or a metric in braces")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Record, A::Error> {
        let mut record = Record::default();
        while let Some((key, value)) = map.next_entry()? {
            record
                .set(key, value)
                .map_err(|mistake| labelled(&record, &mistake))?;
        }
        record
            .finish()
            .map_err(|mistake| labelled(&record, &mistake))?;
        Ok(record)
    }
}

fn labelled<E: de::Error>(record: &Record, mistake: &RecordMistake) -> E {
    match record.label() {
        Some(label) => E::custom(format!("{}: {mistake}", Printable(label))),
        None => E::custom(mistake),
    }
}
