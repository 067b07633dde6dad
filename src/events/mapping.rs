//! Which vendor event the kernel counts for a generic one, such as `LLC-loads`.
//!
//! The kernel makes this choice by itself and tells only some of it in sysfs. The rest is in
//! pmu-events/generic.json. It only explains a count, and is never used to open an event.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;

use super::{Error, Origin, Part, Resolver};
use crate::host::{Pmu, is_kind_of_core};
use crate::table::generic::{self, Code};
use crate::text::integer;

/// This is what the kernel makes of a generic hardware or cache event on one PMU.
#[derive(Clone)]
pub enum Mapping {
    /// It counts this vendor event.
    To(Box<Part>, Evidence),
    /// It has no vendor event for it, and refuses to open it.
    Absent(Evidence),
    Unknown,
}

/// This says how a mapping is known.
#[derive(Clone, Copy)]
pub enum Evidence {
    /// The running kernel tells it.
    Sysfs,
    /// The driver of this version of Linux has it so. Another version may differ.
    Linux(&'static str),
}

/// These are the contents of generic.json.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
struct MappingsFile {
    linux: String,
    records: Vec<Record>,
}

/// A record holds some of the mappings of some core PMUs.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
struct Record {
    /// The CPU patterns for each kind of core. `cpu` is the PMU of a CPU that has no kinds.
    cpus: BTreeMap<String, Vec<String>>,
    except_cpus: Option<String>,
    #[serde(default)]
    events: BTreeMap<String, Choices>,
    /// The generic events whose code the driver settles only as it starts.
    #[serde(default)]
    unknown: Vec<String>,
    /// Whether the driver may map events that no record lists.
    #[serde(default)]
    may_have_others: bool,
}

/// These are the config words that a driver tries for one generic event, in its order.
#[derive(Deserialize)]
#[serde(try_from = "String")]
struct Choices(Vec<[u64; 5]>);

impl TryFrom<String> for Choices {
    type Error = String;

    /// Reads `0x21 or 0xc`, in which each choice is a `config` and perhaps a `config1`.
    fn try_from(text: String) -> Result<Self, String> {
        let mut choices = Vec::new();
        for choice in text.split(" or ") {
            let mut config = [0; 5];
            for (word, number) in config.iter_mut().zip(choice.split(' ')) {
                *word = integer(number).ok_or_else(|| format!("`{number}` is not a number"))?;
            }
            choices.push(config);
        }
        Ok(Self(choices))
    }
}

static FILE: LazyLock<MappingsFile> = LazyLock::new(|| {
    let text = include_str!("../../pmu-events/generic.json");
    serde_json::from_str(text).expect("the tests read this file")
});

impl Record {
    fn covers(&self, pmu: &Pmu) -> bool {
        let kind = if is_kind_of_core(&pmu.name) {
            &pmu.name
        } else {
            "cpu"
        };
        let (Some(id), Some(patterns)) = (&pmu.cpu_id, self.cpus.get(kind)) else {
            return false;
        };
        let is_excepted = self
            .except_cpus
            .as_ref()
            .is_some_and(|cpus| id.matches(cpus));
        patterns.iter().any(|cpus| id.matches(cpus)) && !is_excepted
    }
}

impl Resolver<'_> {
    /// What the kernel counts for `part`, or `None` if that is no generic hardware or cache event.
    pub fn mapping(self, part: &Part) -> Result<Option<Mapping>, Error> {
        let code = match &part.origin {
            Origin::Generic(code) => Some(*code),
            Origin::Sysfs(alias) => generic::lookup(&alias.name),
            _ => None,
        };
        let Some(code @ (Code::Hardware(_) | Code::Cache(_))) = code else {
            return Ok(None);
        };
        // The user's terms may have changed a driver's event, so it stands for itself.
        if !part.is_generic() {
            return Ok(Some(Mapping::To(Box::new(part.clone()), Evidence::Sysfs)));
        }
        if let Some(alias) = code.names().iter().find_map(|name| part.pmu.alias(name)) {
            let published = self.part("", part.pmu.clone(), Origin::Sysfs(alias), &[])?;
            return Ok(Some(Mapping::To(Box::new(published), Evidence::Sysfs)));
        }
        self.recorded_mapping(part, code).map(Some)
    }

    fn recorded_mapping(self, part: &Part, code: Code) -> Result<Mapping, Error> {
        let pmu = &part.pmu;
        let name = code.names().swap_remove(0);
        let records: Vec<&Record> = FILE.records.iter().filter(|own| own.covers(pmu)).collect();
        if records.is_empty() || records.iter().any(|own| own.unknown.contains(&name)) {
            return Ok(Mapping::Unknown);
        }
        // A driver that publishes one hardware event under its generic name publishes all it has.
        if matches!(code, Code::Hardware(_)) && pmu.alias("cpu-cycles").is_some() {
            return Ok(Mapping::Absent(Evidence::Sysfs));
        }

        let linux = Evidence::Linux(&FILE.linux);
        if let Some(choices) = records.iter().find_map(|own| own.events.get(&name)) {
            for &config in &choices.0 {
                let specific = Part::new(pmu.clone(), Ok(config), Origin::Raw);
                match self.core_has(&specific)? {
                    Some(true) => return Ok(Mapping::To(Box::new(specific), linux)),
                    Some(false) => {}
                    None => return Ok(Mapping::Unknown),
                }
            }
        }
        if records.iter().any(|own| own.may_have_others) {
            return Ok(Mapping::Unknown);
        }
        Ok(Mapping::Absent(linux))
    }

    /// Whether the core has a code that its driver would choose, if that can be told. Arm leaves
    /// most of its events optional.
    fn core_has(self, specific: &Part) -> Result<Option<bool>, Error> {
        if specific.pmu.listed_codes().is_empty() {
            return Ok(Some(true));
        }
        if !specific.pmu.is_absent() {
            return Ok(Some(!specific.is_unlisted()));
        }
        // A table may leave out what the core has, so it can only vouch for a code.
        let Some(table) = self.catalog.own_table() else {
            return Ok(None);
        };
        for event in table.events().filter(|event| event.pmu().is_none()) {
            let in_table = self.part("", specific.pmu.clone(), Origin::Table(event), &[])?;
            if in_table.config == specific.config {
                return Ok(Some(true));
            }
        }
        Ok(None)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_file_spells_each_event_by_its_usual_name() {
        for record in &FILE.records {
            for name in record.events.keys().chain(&record.unknown) {
                let code = generic::lookup(name).expect(name);
                assert_eq!(&code.names()[0], name);
            }
        }
    }
}
