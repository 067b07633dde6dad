//! Everything that can be named on a machine, and searching it by words and globs.

use serde::Serialize;
use wildmatch::WildMatch;

use super::catalog::Catalog;
use super::{Error, NamedEvent, Origin, Resolver, selection};
use crate::table::TableMetric;
use crate::text::listing;

/// The sort of thing that a name stands for. Listings are in this order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ItemKind {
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

/// One thing that a search can find: an event on one PMU, a metric, or a group of metrics.
pub struct Item {
    pub kind: ItemKind,
    pub name: String,
    /// Other names for the same thing.
    pub aliases: Vec<String>,
    pub topic: &'static str,
    pub pmu: Option<String>,
    pub description: String,
    pub deprecated: bool,
    /// The event, if it is one.
    pub event: Option<NamedEvent>,
    /// The metric, if it is one.
    pub metric: Option<TableMetric>,
}

impl Item {
    fn new(kind: ItemKind, name: &str, topic: &'static str, description: String) -> Self {
        Self {
            kind,
            name: name.to_owned(),
            aliases: Vec::new(),
            topic,
            pmu: None,
            description,
            deprecated: false,
            event: None,
            metric: None,
        }
    }

    fn of_event(event: NamedEvent) -> Self {
        let origin = &event.origin;
        let mut item = Self::new(
            event.kind,
            &event.name,
            origin.topic(),
            origin.description(),
        );
        match origin {
            Origin::Generic(code) => item.aliases = code.names().split_off(1),
            Origin::Table(event) => item.deprecated = event.deprecated(),
            _ => {}
        }
        item.pmu = event.pmu.as_ref().map(|pmu| pmu.name.clone());
        item.event = Some(event);
        item
    }

    fn of_metric(metric: TableMetric) -> Self {
        let description = metric.brief().to_owned();
        Self {
            pmu: metric.pmu().map(str::to_owned),
            metric: Some(metric),
            ..Self::new(ItemKind::Metric, metric.name(), "metric", description)
        }
    }
}

/// Every event of the machine but its tracepoints, once for each PMU that counts it.
pub fn events(catalog: &Catalog) -> Result<Vec<Item>, Error> {
    let events = Resolver::new(catalog).named_events()?;
    Ok(events.into_iter().map(Item::of_event).collect())
}

/// The kernel's tracepoints. There are thousands, and reading them often takes privilege.
pub fn tracepoints(catalog: &Catalog) -> Result<Vec<Item>, Error> {
    let events = Resolver::new(catalog).named_tracepoints()?;
    Ok(events.into_iter().map(Item::of_event).collect())
}

/// Every metric of the machine, and then every group of them.
pub fn metrics_and_groups(catalog: &Catalog) -> Result<Vec<Item>, Error> {
    let metrics = catalog.metrics()?;
    let mut items: Vec<Item> = metrics.iter().copied().map(Item::of_metric).collect();

    let mut described = Vec::new();
    for table in catalog.metric_tables()? {
        described.extend(table.groups());
    }
    let mut groups: Vec<&str> = metrics.iter().flat_map(|metric| metric.groups()).collect();
    groups.extend(described.iter().map(|(name, _)| *name));
    groups.sort_by_key(|group| group.to_ascii_lowercase());
    groups.dedup_by(|a, b| a.eq_ignore_ascii_case(b));

    for group in groups {
        let brief = described
            .iter()
            .find(|(name, _)| name.eq_ignore_ascii_case(group))
            .map_or("", |(_, brief)| brief);
        let description = describe_group(catalog, group, brief);
        items.push(Item::new(
            ItemKind::Group,
            group,
            "metric group",
            description,
        ));
    }
    Ok(items)
}

/// A group's description names its members, so that a search for a metric finds its groups too.
fn describe_group(catalog: &Catalog, group: &str, brief: &str) -> String {
    let Ok(members) = selection::named(catalog, group) else {
        return format!("Not available: {brief}");
    };
    let members = listing(members.iter().map(|metric| metric.name()));
    format!("{brief} Metrics: {members}.")
        .trim_start()
        .to_owned()
}

/// What someone is looking for. An item must have all of the words, and match one of the globs.
pub struct Search {
    words: Vec<String>,
    globs: Vec<WildMatch>,
}

impl Search {
    pub fn new(patterns: &[String]) -> Self {
        let mut words = Vec::new();
        let mut globs = Vec::new();
        for pattern in patterns {
            for term in pattern.to_lowercase().split_whitespace() {
                if term.contains(['*', '?']) {
                    globs.push(WildMatch::new(term));
                } else {
                    words.push(term.to_owned());
                }
            }
        }
        Self { words, globs }
    }

    pub fn finds(&self, item: &Item) -> bool {
        if self.words.is_empty() && self.globs.is_empty() {
            return true;
        }
        let mut names = vec![item.name.to_lowercase()];
        names.extend(item.aliases.iter().map(|alias| alias.to_lowercase()));
        self.has_every_word(item, &names) && self.matches_a_glob(&names)
    }

    fn has_every_word(&self, item: &Item, names: &[String]) -> bool {
        // Every tracepoint has the same description, which would match any of its words.
        let description = match item.kind {
            ItemKind::Tracepoint => String::new(),
            _ => item.description.to_lowercase(),
        };
        self.words.iter().all(|word| {
            names.iter().any(|name| name.contains(word))
                || description.contains(word)
                || item.metric.is_some_and(|metric| metric.is_in(word))
        })
    }

    fn matches_a_glob(&self, names: &[String]) -> bool {
        let matches = |glob: &WildMatch| names.iter().any(|name| glob.matches(name));
        self.globs.is_empty() || self.globs.iter().any(matches)
    }
}
