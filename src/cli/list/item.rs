//! What can be listed.

use anyhow::Result;
use clap::ValueEnum;
use serde::Serialize;

use super::Args;
use crate::events::catalog::Catalog;
use crate::events::{Entry, EntryKind, Origin, Resolver, selection};
use crate::text::listing;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, ValueEnum, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Hardware,
    Cache,
    Software,
    Tool,
    Vendor,
    Sysfs,
    Tracepoint,
    Metric,
    Group,
}

/// An event on one PMU, a metric, or a group of metrics.
pub struct Item {
    pub kind: Kind,
    pub name: String,
    /// Other names for the same thing.
    pub aliases: Vec<String>,
    pub topic: &'static str,
    pub pmu: Option<String>,
    pub description: String,
    pub deprecated: bool,
    pub entry: Option<Entry>,
    pub metric: Option<crate::table::Metric>,
}

impl Item {
    fn new(kind: Kind, name: &str, topic: &'static str, description: String) -> Self {
        Self {
            kind,
            name: name.to_owned(),
            aliases: vec![],
            topic,
            pmu: None,
            description,
            deprecated: false,
            entry: None,
            metric: None,
        }
    }

    fn of_event(entry: Entry) -> Self {
        let kind = match entry.kind {
            EntryKind::Hardware => Kind::Hardware,
            EntryKind::Cache => Kind::Cache,
            EntryKind::Software => Kind::Software,
            EntryKind::Tool => Kind::Tool,
            EntryKind::Vendor => Kind::Vendor,
            EntryKind::Sysfs => Kind::Sysfs,
            EntryKind::Tracepoint => Kind::Tracepoint,
        };
        let mut item = Self::new(
            kind,
            &entry.name,
            entry.origin.topic(),
            entry.origin.description(),
        );
        match entry.origin {
            Origin::Generic(code) => item.aliases = code.names().split_off(1),
            Origin::Table(event) => item.deprecated = event.deprecated(),
            _ => {}
        }
        Self {
            pmu: entry.pmu.as_ref().map(|pmu| pmu.name.clone()),
            entry: Some(entry),
            ..item
        }
    }

    pub fn summary(&self) -> String {
        let replacement = self
            .entry
            .as_ref()
            .and_then(|entry| entry.origin.table_event()?.replaced_by());
        let mut text = self.description.clone();
        if !self.aliases.is_empty() {
            text += &format!(" Also: {}.", self.aliases.join(", "));
        }
        if self.deprecated {
            text += &replacement.map_or(" Deprecated.".to_owned(), |new| {
                format!(" Deprecated: use {new}.")
            });
        }
        text
    }
}

pub fn gather(args: &Args, catalog: &Catalog) -> Result<Vec<Item>> {
    let resolver = Resolver::new(catalog);
    let mut entries = resolver.entries()?;
    if args.wants(Kind::Tracepoint) {
        match resolver.tracepoint_entries() {
            Ok(tracepoints) => entries.extend(tracepoints),
            Err(error) if args.kind.contains(&Kind::Tracepoint) => return Err(error.into()),
            Err(_) => {}
        }
    }
    let mut items: Vec<Item> = entries.into_iter().map(Item::of_event).collect();
    if !args.wants(Kind::Metric) && !args.wants(Kind::Group) {
        return Ok(items);
    }
    let metrics = catalog.metrics()?;
    for &metric in &metrics {
        items.push(Item {
            pmu: metric.pmu().map(str::to_owned),
            metric: Some(metric),
            ..Item::new(
                Kind::Metric,
                metric.name(),
                "metric",
                metric.brief().to_owned(),
            )
        });
    }
    let described: Vec<(&str, &str)> = catalog
        .metric_tables()?
        .into_iter()
        .flat_map(|table| table.groups())
        .collect();
    let mut groups: Vec<&str> = metrics
        .iter()
        .flat_map(|metric| metric.groups())
        .chain(described.iter().map(|(name, _)| *name))
        .collect();
    groups.sort_by_key(|group| group.to_ascii_lowercase());
    groups.dedup_by(|a, b| a.eq_ignore_ascii_case(b));
    for group in groups {
        let text = described
            .iter()
            .find(|(name, _)| name.eq_ignore_ascii_case(group))
            .map_or("", |(_, text)| text);
        let description = match selection::named(catalog, group) {
            Ok(members) => format!(
                "{text} Metrics: {}.",
                listing(members.iter().map(|metric| metric.name()))
            ),
            Err(_) => format!("Not available: {text}"),
        };
        items.push(Item::new(
            Kind::Group,
            group,
            "metric group",
            description.trim_start().to_owned(),
        ));
    }
    Ok(items)
}
