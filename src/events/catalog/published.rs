//! The top-down levels of a CPU whose tables have none, made from the events that its driver
//! publishes in sysfs.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::Catalog;
use crate::host::{Pmu, is_kind_of_core};
use crate::table::contents::{Contents, GroupEntry, MetricEntry, Owner, split_groups};
use crate::table::{Error, Image, Kind, Table, image};

/// This is the tree that pmu-events/published-topdown.json describes.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
struct PublishedTree {
    /// The events that share all of the slots between them.
    whole: Vec<String>,
    nodes: Vec<Node>,
    /// The description of each group.
    groups: BTreeMap<String, String>,
}

/// A node is one metric of the tree: the share that some slots have of the whole.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
struct Node {
    name: String,
    groups: String,
    /// The event that counts its slots.
    slots: String,
    /// An event that counts a part of `slots` which belongs to another node.
    less: Option<String>,
    text: String,
}

impl Catalog {
    /// A table of the levels that sysfs publishes, unless it has none or a CPU's table has its own.
    pub(super) fn published_topdown(&self) -> Result<Option<Table>, Error> {
        if let Some(table) = self.published_topdown.get() {
            return Ok(*table);
        }
        let table = self.compile_published_topdown()?;
        Ok(*self.published_topdown.get_or_init(|| table))
    }

    fn compile_published_topdown(&self) -> Result<Option<Table>, Error> {
        for table in self.cpu_tables()? {
            if table.metrics().any(|metric| metric.is_in("TopdownL1")) {
                return Ok(None);
            }
        }
        let text = include_str!("../../../pmu-events/published-topdown.json");
        let tree: PublishedTree = serde_json::from_str(text).expect("the tests read this file");

        let mut contents = Contents::new(Kind::Common, "");
        for pmu in self.all_cores()? {
            for node in &tree.nodes {
                let mut needed = tree.whole.iter().chain([&node.slots]).chain(&node.less);
                if needed.all(|name| pmu.alias_names().contains(name)) {
                    contents.metrics.push(node.metric(pmu, &tree.whole));
                }
            }
        }
        if contents.metrics.is_empty() {
            return Ok(None);
        }
        for (name, brief) in tree.groups {
            // A described group with no members would read as one that the CPU cannot support.
            let mut metrics = contents.metrics.iter();
            if metrics.any(|metric| split_groups(&metric.groups).any(|own| own == name)) {
                contents.groups.push(GroupEntry { name, brief });
            }
        }
        Ok(Image::leak(image::compile(&[], &[contents]))
            .tables()
            .next())
    }
}

impl Node {
    fn metric(&self, pmu: &Pmu, whole: &[String]) -> MetricEntry {
        let own = operand(pmu, &self.slots);
        let slots = match &self.less {
            Some(less) => format!("max({own} - {}, 0)", operand(pmu, less)),
            None => own,
        };
        // The kernel rounds each share, so their sum is a better whole than `slots` is.
        let whole: Vec<String> = whole.iter().map(|name| operand(pmu, name)).collect();
        let unit = is_kind_of_core(&pmu.name).then_some(pmu.name.as_str());
        MetricEntry {
            name: self.name.clone(),
            owner: Owner::new(unit, None),
            formula: format!("{slots} / ({})", whole.join(" + ")),
            groups: self.groups.clone(),
            scale_unit: Some("100%".to_owned()),
            brief: self.text.clone(),
            ..MetricEntry::default()
        }
    }
}

/// An event of `pmu` as a formula spells it.
fn operand(pmu: &Pmu, event: &str) -> String {
    let event = event.replace('-', "\\-");
    if is_kind_of_core(&pmu.name) {
        format!("{}@{event}@", pmu.name)
    } else {
        event
    }
}
