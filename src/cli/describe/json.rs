//! The objects of `list --json` and `describe --json`.

use std::collections::BTreeMap;

use serde::Serialize;

use super::Described;
use crate::events::Part;
use crate::measure::encoding;

/// What cannot be known without the machine's sysfs is null.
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
        let (encoding, event) = (part.map(encoding), part.and_then(Part::table_event));
        let (config, config1, config2) = encoding.map_or((None, None, None), |encoding| {
            (encoding.config, encoding.config1, encoding.config2)
        });
        Self {
            name: name.to_owned(),
            pmu: part.and_then(Part::named_pmu).map(str::to_owned),
            kind: part.and_then(|part| part.kind),
            config,
            config1,
            config2,
            description,
            topic,
            terms: part.and_then(Part::terms).map(str::to_owned),
            gap: part
                .and_then(|part| part.config.as_ref().err())
                .map(ToString::to_string),
            deprecated: event.is_some_and(|event| event.deprecated()),
            replaced_by: event.and_then(|event| event.replaced_by()),
        }
    }
}

#[derive(Serialize)]
pub struct Attribute {
    #[serde(skip_serializing_if = "Option::is_none")]
    model: Option<String>,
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
    caveats: Vec<String>,
}

impl Attribute {
    /// `index` is its own place in the array.
    pub(super) fn new(
        described: &Described,
        part: Option<&Part>,
        index: usize,
        leader: usize,
        model: Option<String>,
    ) -> Self {
        let (event, flags) = (
            &described.event,
            part.map(|part| part.flags).unwrap_or_default(),
        );
        let exclusions = flags
            .excludes()
            .map(|(level, excluded)| (format!("exclude_{level}"), excluded));
        let of_leader = [("pinned", flags.pinned), ("exclusive", flags.exclusive)]
            .map(|(name, set)| (name.to_owned(), set && index == leader));
        let fields = part
            .into_iter()
            .flat_map(super::fields::of)
            .map(|(field, value)| (field.name.clone(), format!("{value:#x}")));
        Self {
            model,
            identity: Identity::new(
                &event.name,
                part,
                described.topic(),
                described.description(),
            ),
            bp_type: part.map_or(0, |part| part.bp_type),
            flags: exclusions
                .into_iter()
                .chain(of_leader)
                .map(|(name, set)| (name, set.into()))
                .collect(),
            leader,
            scale: event.scale,
            unit: event.unit.clone(),
            fields: fields.collect(),
            spellings: described.spellings.clone(),
            matches: described
                .matches
                .iter()
                .map(|entry| entry.name.clone())
                .collect(),
            caveats: event
                .caveats()
                .iter()
                .map(crate::cli::wording::events::caveat)
                .collect(),
        }
    }
}
