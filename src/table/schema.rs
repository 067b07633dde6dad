//! What the vendors' keys, registers and units in Linux's JSON mean to the kernel.
//!
//! The facts are in pmu-events/schema.json, which is parsed only when a tree is read.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;

/// The one schema.
pub static SCHEMA: LazyLock<Schema> = LazyLock::new(|| {
    serde_json::from_str(include_str!("../../pmu-events/schema.json"))
        .expect("the build script has read pmu-events/schema.json with this code")
});

/// The translation from Linux's JSON to the kernel's PMU names and terms.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
pub struct Schema {
    /// The keys that choose an event, each with its term. The first one present is used.
    pub selectors: Vec<(String, String)>,
    /// The keys that qualify an event, each with its term.
    pub fields: Vec<(String, String)>,
    /// The keys that are known to have no bearing on a count.
    pub ignored_keys: Vec<String>,
    /// Intel's tables give some fixed-counter events no usable code. These are the terms that the
    /// kernel expects, by the event's lower-case name.
    pub fixed_events: BTreeMap<String, String>,
    /// The term that sets each `MSRIndex`, which is written in lower-case hex.
    pub registers: BTreeMap<String, String>,
    core_units: Vec<String>,
    core_kind_prefix: String,
    renamed_units: BTreeMap<String, String>,
    /// A unit that starts with one of these is already the name of a PMU.
    pmu_prefixes: Vec<String>,
}

impl Schema {
    /// The kernel's name for a `Unit`, without instance numbers. `None` means every core PMU.
    pub fn pmu_of(&self, unit: Option<&str>) -> Option<String> {
        let unit = unit?.to_ascii_lowercase();
        if self.core_units.contains(&unit) {
            return None;
        }
        if let Some(renamed) = self.renamed_units.get(&unit) {
            return Some(renamed.clone());
        }
        if self
            .pmu_prefixes
            .iter()
            .any(|prefix| unit.starts_with(prefix))
        {
            return Some(unit);
        }
        Some(format!("uncore_{unit}"))
    }

    /// Whether `pmu` is one kind of core of a hybrid CPU.
    pub fn is_core_kind(&self, pmu: &str) -> bool {
        pmu.starts_with(&self.core_kind_prefix)
    }
}
