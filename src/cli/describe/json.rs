//! The objects of `list --json` and `describe --json`.

use std::collections::BTreeMap;

use serde::Serialize;

use super::Subject;
use super::event::{DescribedEvent, Describer};
use super::mapping::DescribedMapping;
use super::metric::DescribedMetric;
use crate::cli::wording;
use crate::events::{ColumnId, Error, Event, Part, Request, fields};
use crate::plan::kernel_groups;

/// An event's name, meaning and encoding. What cannot be known without the machine's sysfs is null.
#[derive(Serialize)]
pub struct Identity {
    name: String,
    pmu: Option<String>,
    #[serde(rename = "type")]
    kind: Option<u32>,
    config: Option<String>,
    config1: Option<String>,
    config2: Option<String>,
    description: String,
    topic: &'static str,
    terms: Option<String>,
    /// Why `config` is null.
    gap: Option<String>,
    deprecated: bool,
    replaced_by: Option<&'static str>,
}

impl Identity {
    pub fn new(name: &str, part: Option<&Part>, topic: &'static str, description: String) -> Self {
        let event = part.and_then(Part::table_event);
        let words = part.and_then(|part| part.config.as_ref().ok());
        let word = |index: usize| words.map(|words| format!("{:#x}", words[index]));
        let gap = part.and_then(|part| part.config.as_ref().err());
        Self {
            name: name.to_owned(),
            pmu: part.and_then(Part::named_pmu).map(str::to_owned),
            kind: part.and_then(|part| part.kind),
            config: word(0),
            config1: word(1),
            config2: word(2),
            description,
            topic,
            terms: part.and_then(Part::terms).map(str::to_owned),
            gap: gap.map(ToString::to_string),
            deprecated: event.is_some_and(|event| event.deprecated()),
            replaced_by: event.and_then(|event| event.replaced_by()),
        }
    }
}

/// An event on one PMU, with all that the kernel would be told about it.
#[derive(Serialize)]
struct Attribute {
    #[serde(flatten)]
    identity: Identity,
    bp_type: u32,
    /// The exclusions, `pinned` and `exclusive`, as 0 or 1.
    #[serde(flatten)]
    flags: BTreeMap<String, u8>,
    /// The index of its group's leader in the array.
    leader: usize,
    scale: f64,
    unit: String,
    fields: BTreeMap<String, String>,
    spellings: Vec<String>,
    /// The named events with this same encoding.
    matches: Vec<String>,
    /// It is null for all but the generic hardware and cache events.
    kernel_counts: Option<DescribedMapping>,
    caveats: Vec<String>,
}

impl Attribute {
    /// `described` is on one PMU at most. `leader` is the index of its group's leader.
    fn new(described: &DescribedEvent, leader: usize, is_leader: bool) -> Self {
        let event = &described.event;
        let part = event.parts.first();
        let matches = described.matches.iter().map(|named| named.name.clone());
        let caveats = event.caveats();
        Self {
            identity: Identity::new(
                &event.name,
                part,
                described.topic(),
                described.description(),
            ),
            bp_type: part.map_or(0, |part| part.bp_type),
            flags: flags(part, is_leader),
            leader,
            scale: event.scale,
            unit: event.unit.clone(),
            fields: part.map(field_values).unwrap_or_default(),
            spellings: described.spellings.clone(),
            matches: matches.collect(),
            kernel_counts: described.mapping.as_ref().map(DescribedMapping::new),
            caveats: caveats.iter().map(wording::events::caveat).collect(),
        }
    }
}

fn flags(part: Option<&Part>, is_leader: bool) -> BTreeMap<String, u8> {
    let flags = part.map(|part| part.flags).unwrap_or_default();
    let mut by_name = BTreeMap::new();
    for (level, is_excluded) in flags.excludes() {
        by_name.insert(format!("exclude_{level}"), is_excluded.into());
    }
    // The kernel takes these two only from a group's leader.
    by_name.insert("pinned".to_owned(), (flags.pinned && is_leader).into());
    by_name.insert(
        "exclusive".to_owned(),
        (flags.exclusive && is_leader).into(),
    );
    by_name
}

fn field_values(part: &Part) -> BTreeMap<String, String> {
    let fields = fields::decode(part).into_iter();
    fields
        .map(|(field, value)| (field.name.clone(), format!("{value:#x}")))
        .collect()
}

/// All that `describe --json` prints.
#[derive(Default, Serialize)]
pub(super) struct Array(Vec<Element>);

/// One event or metric of the array. It names its CPU model if there are several.
#[derive(Serialize)]
struct Element {
    #[serde(skip_serializing_if = "Option::is_none")]
    model: Option<String>,
    #[serde(flatten)]
    content: Content,
}

/// The fields of an element, which differ between events and metrics.
#[derive(Serialize)]
#[serde(untagged)]
enum Content {
    Event(Box<Attribute>),
    Metric(Box<DescribedMetric>),
}

impl Array {
    /// Adds events in the order that perf would open them, which is a group's members PMU by PMU.
    pub fn add(
        &mut self,
        subject: Subject,
        describer: &Describer,
        model: Option<&str>,
    ) -> Result<(), Error> {
        match subject {
            Subject::Metrics(metrics) => {
                for metric in metrics {
                    self.push(model, Content::Metric(Box::new(metric)));
                }
            }
            Subject::Events(request) => {
                for column in request.columns.indices() {
                    for group in groups_starting_at(&request, column) {
                        self.add_group(group, describer, model)?;
                    }
                }
            }
        }
        Ok(())
    }

    fn add_group(
        &mut self,
        group: Vec<Event>,
        describer: &Describer,
        model: Option<&str>,
    ) -> Result<(), Error> {
        let leader = self.0.len();
        for (position, event) in group.into_iter().enumerate() {
            let attribute = Attribute::new(&describer.describe(event)?, leader, position == 0);
            self.push(model, Content::Event(Box::new(attribute)));
        }
        Ok(())
    }

    fn push(&mut self, model: Option<&str>, content: Content) {
        let model = model.map(str::to_owned);
        self.0.push(Element { model, content });
    }
}

/// The kernel groups of a column, or of the braces that it is the first in. Each member is an event
/// on one PMU. What pmuctl finds out by itself has no PMU, and is a group of its own.
fn groups_starting_at(request: &Request, column: ColumnId) -> Vec<Vec<Event>> {
    let on_one_pmu = |event: &Event, part| event.on(std::slice::from_ref(part));
    let event = &request.columns[column].event;
    let mut groups = Vec::new();
    match request
        .bundles
        .iter()
        .find(|bundle| bundle.columns.contains(&column))
    {
        Some(bundle) if bundle.columns[0] == column => {
            for group in kernel_groups(request, &bundle.columns) {
                let members = group.iter();
                groups.push(
                    members
                        .map(|member| on_one_pmu(&member.column.event, member.part))
                        .collect(),
                );
            }
        }
        Some(_) => {}
        None => {
            for part in &event.parts {
                groups.push(vec![on_one_pmu(event, part)]);
            }
        }
    }
    if event.tool.is_some() {
        groups.push(vec![event.clone()]);
    }
    groups
}
