//! pmu-events/descriptions/: our words for Linux's events, metrics and groups.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;

use anyhow::Result;
use serde::Deserialize;

use super::store::model_of;
use crate::table::contents::{Contents, EventEntry, GroupEntry, Owner, split_groups};
use crate::table::{Arch, Kind, files};

/// One text for one name.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
struct Entry {
    name: String,
    text: String,
    /// With no models, the text serves each model that has none of its own.
    #[serde(default)]
    models: Vec<String>,
}

/// The model, and on a hybrid CPU the kind of core, for which a text is wanted.
#[derive(Clone, Copy)]
struct Audience<'a> {
    model: &'a str,
    core_kind: Option<&'a str>,
}

impl<'a> Audience<'a> {
    fn new(model: &'a str, owner: &'a Owner) -> Self {
        Self {
            model,
            core_kind: owner.core_kind(),
        }
    }

    /// Whether `listed` is `MODEL` or `MODEL:KIND` for this audience.
    fn is(self, listed: &str) -> bool {
        match listed.strip_prefix(self.model) {
            None => false,
            Some("") => true,
            Some(rest) => self.core_kind.is_some() && rest.strip_prefix(':') == self.core_kind,
        }
    }

    fn is_listed_in(self, entry: &Entry) -> bool {
        entry.models.iter().any(|listed| self.is(listed))
    }
}

/// Entries that can be looked up by name.
#[derive(Default, Deserialize)]
#[serde(from = "Vec<Entry>")]
struct Texts {
    exact: HashMap<String, Vec<Entry>>,
    /// In these names, `#` stands for a run of digits.
    numbered: Vec<Entry>,
}

impl From<Vec<Entry>> for Texts {
    fn from(entries: Vec<Entry>) -> Self {
        let mut texts = Self::default();
        for entry in entries {
            if entry.name.contains('#') {
                texts.numbered.push(entry);
            } else {
                texts
                    .exact
                    .entry(entry.name.to_ascii_lowercase())
                    .or_default()
                    .push(entry);
            }
        }
        texts
    }
}

impl Texts {
    fn read(dir: &Path) -> Result<Self> {
        let mut entries: Vec<Entry> = Vec::new();
        for file in files::json_files(dir)? {
            entries.append(&mut files::read_json(&file)?);
        }
        Ok(entries.into())
    }

    /// `name` is in lower case.
    fn find(&self, name: &str, audience: Audience) -> Option<String> {
        if let Some(entries) = self.exact.get(name) {
            let own = entries.iter().find(|entry| audience.is_listed_in(entry));
            let general = entries.iter().find(|entry| entry.models.is_empty());
            if let Some(entry) = own.or(general) {
                return Some(entry.text.clone());
            }
        }
        for entry in &self.numbered {
            if let Some(numbers) = numbers_in(name, &entry.name)
                && audience.is_listed_in(entry)
            {
                return Some(filled_in(&entry.text, &numbers));
            }
        }
        None
    }
}

/// The digits for which each `#` of `pattern` stands, if `name` matches it.
fn numbers_in<'a>(name: &'a str, pattern: &str) -> Option<Vec<&'a str>> {
    // This dismisses nearly every pair cheaply, which matters in an unoptimized build script.
    if name.len() < pattern.len() || name.as_bytes()[..1] != pattern.as_bytes()[..1] {
        return None;
    }
    let mut literals = pattern.split('#');
    let mut rest = name.strip_prefix(literals.next()?)?;
    let mut numbers = Vec::new();
    for literal in literals {
        let digits = rest.bytes().take_while(u8::is_ascii_digit).count();
        if digits == 0 {
            return None;
        }
        numbers.push(&rest[..digits]);
        rest = rest[digits..].strip_prefix(literal)?;
    }
    rest.is_empty().then_some(numbers)
}

/// Replaces `{1}`, `{2}` and so on.
fn filled_in(template: &str, values: &[&str]) -> String {
    let mut text = template.to_owned();
    for (number, value) in (1..).zip(values) {
        text = text.replace(&format!("{{{number}}}"), value);
    }
    text
}

/// The phrases for Intel's offcore events, whose names are `PREFIX.REQUEST.RESPONSE`.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
struct OffcorePhrases {
    prefixes: Vec<String>,
    requests: Texts,
    responses: Texts,
}

impl OffcorePhrases {
    fn compose(&self, name: &str, audience: Audience) -> Option<String> {
        let (prefix, rest) = name.split_once('.')?;
        if !self.prefixes.iter().any(|known| known == prefix) {
            return None;
        }
        let (request, response) = rest.split_once('.')?;
        let request = self.requests.find(request, audience)?;
        let response = self.responses.find(response, audience)?;
        Some(format!("{request} {response}"))
    }
}

/// The phrases for the events of Intel's table of requests, whose names are `MEASURE.REQUEST`.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
struct TorPhrases {
    measures: Texts,
    requests: Texts,
}

impl TorPhrases {
    fn compose(&self, name: &str, audience: Audience) -> Option<String> {
        let (measure, request) = name.split_once('.')?;
        let measure = self.measures.find(measure, audience)?;
        let request = self.requests.find(request, audience)?;
        Some(filled_in(&measure, &[&request]))
    }
}

/// All of our texts.
pub struct Descriptions {
    events: Texts,
    metrics: Texts,
    offcore: OffcorePhrases,
    tor: TorPhrases,
    /// The text for an uncore event that has no other, by its `Unit` as Linux spells it.
    boxes: HashMap<String, String>,
    /// In a group's name, `*` stands for any text.
    groups: BTreeMap<String, String>,
}

impl Descriptions {
    pub fn read(dir: &Path) -> Result<Self> {
        Ok(Self {
            events: Texts::read(&dir.join("events"))?,
            metrics: Texts::read(&dir.join("metrics"))?,
            offcore: files::read_json(&dir.join("offcore-phrases.json"))?,
            tor: files::read_json(&dir.join("tor-phrases.json"))?,
            boxes: files::read_json(&dir.join("boxes.json"))?,
            groups: files::read_json(&dir.join("groups.json"))?,
        })
    }

    /// Describes everything in `table` that has no text yet and for which there is one.
    pub fn fill_in(&self, table: &mut Contents) {
        let model = model_of(table).to_owned();
        for event in &mut table.events {
            if event.description.brief.is_empty() {
                self.describe_event(event, &model);
            }
        }
        for metric in &mut table.metrics {
            let audience = Audience::new(&model, &metric.owner);
            if metric.brief.is_empty()
                && let Some(text) = self
                    .metrics
                    .find(&metric.name.to_ascii_lowercase(), audience)
            {
                metric.brief = text;
            }
        }
        for name in undescribed_groups(table) {
            if let Some(brief) = self.group_text(&name) {
                table.groups.push(GroupEntry { name, brief });
            }
        }
    }

    fn describe_event(&self, event: &mut EventEntry, model: &str) {
        if let Some(text) = self.event_text(&event.name, Audience::new(model, &event.owner)) {
            event.description.brief = text;
        } else if let Some(unit) = &event.owner.unit
            && let Some(text) = self.boxes.get(unit)
        {
            event.description.brief.clone_from(text);
            event.description.names_only_box = true;
        }
    }

    fn event_text(&self, name: &str, audience: Audience) -> Option<String> {
        if let Some(text) = self.events.find(name, audience) {
            return Some(text);
        }
        if let Some(text) = self.offcore.compose(name, audience) {
            return Some(text);
        }
        self.tor.compose(name, audience)
    }

    fn group_text(&self, name: &str) -> Option<String> {
        if let Some(text) = self.groups.get(name) {
            return Some(text.clone());
        }
        for (pattern, text) in &self.groups {
            if let Some((start, end)) = pattern.split_once('*')
                && let Some(rest) = name.strip_prefix(start)
                && let Some(middle) = rest.strip_suffix(end)
            {
                return Some(filled_in(text, &[middle]));
            }
        }
        None
    }
}

/// An arm64 CPU's event or metric that has no text of its own takes the architecture's, if the two
/// agree in name and in code or formula.
pub fn inherit_architected(tables: &mut [Contents]) {
    let architected = tables
        .iter()
        .find(|table| table.kind == Kind::Architected(Arch::Arm64));
    let Some(architected) = architected.cloned() else {
        return;
    };
    let events: HashMap<&String, &EventEntry> = architected
        .events
        .iter()
        .map(|event| (&event.name, event))
        .collect();
    for table in tables {
        if table.kind != Kind::Cpu(Arch::Arm64) {
            continue;
        }
        for event in &mut table.events {
            if event.description.brief.is_empty()
                && let Some(common) = events.get(&event.name)
                && common.terms == event.terms
            {
                event.description = common.description.clone();
            }
        }
        for metric in &mut table.metrics {
            for common in &architected.metrics {
                if metric.brief.is_empty()
                    && common.name == metric.name
                    && common.formula == metric.formula
                    && common.scale_unit == metric.scale_unit
                {
                    metric.brief.clone_from(&common.brief);
                }
            }
        }
    }
}

/// The groups that have a metric in `table` and no text.
pub fn undescribed_groups(table: &Contents) -> Vec<String> {
    let names: BTreeSet<&str> = table
        .metrics
        .iter()
        .flat_map(|metric| split_groups(&metric.groups))
        .collect();
    let mut undescribed: Vec<String> = Vec::new();
    for name in names {
        let is_described = table
            .groups
            .iter()
            .any(|group| group.name.eq_ignore_ascii_case(name));
        if !is_described
            && !undescribed
                .iter()
                .any(|other| other.eq_ignore_ascii_case(name))
        {
            undescribed.push(name.to_owned());
        }
    }
    undescribed
}
