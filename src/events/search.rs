//! Everything that can be named on a machine, and searching it by words and globs.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use serde::Serialize;
use wildmatch::WildMatch;

use super::catalog::Catalog;
use super::{Error, NamedEvent, Origin, Resolver, Unsupported};
use crate::table::{Table, TableMetric};
use crate::text::listing;

/// The sort of thing that a name stands for. Listings are in this order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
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
    /// Why the event cannot be counted here, once the kernel has been asked.
    pub obstacle: Option<Unsupported>,
    /// The group, if it is one.
    pub group: Option<Group>,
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
            obstacle: None,
            group: None,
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

    fn of_group(group: Group) -> Self {
        let mut item = Self::new(
            ItemKind::Group,
            group.name,
            "metric group",
            group.description(),
        );
        item.group = Some(group);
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
    check_room(catalog)?;
    let events = Resolver::new(catalog).named_events()?;
    Ok(events.into_iter().map(Item::of_event).collect())
}

/// A list takes more memory than the tables that it is of, and an allocation that fails would abort
/// the process. A list of everything starts with the events, so all of its room is asked for then.
fn check_room(catalog: &Catalog) -> Result<(), Error> {
    /// An item is moved from list to list while it is ranked, and each of those grows by doubling.
    const BYTES_OF_ITEM: usize = 8 * size_of::<Item>();
    let Some(tree) = catalog.tables.tree() else {
        return Ok(());
    };
    let mut items = 0;
    // A table that cannot be read is an error only for a list that needs it.
    for table in catalog.metric_tables().unwrap_or_default() {
        let mut groups: HashSet<&str> = table.groups().map(|(name, _)| name).collect();
        groups.extend(table.metrics().flat_map(TableMetric::groups));
        items += table.events().len() + table.metrics().count() + groups.len();
    }
    Ok(tree.check_room_to_list(items * BYTES_OF_ITEM)?)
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

    let mut groups = BTreeMap::new();
    for table in catalog.metric_tables()? {
        for (key, group) in groups_of(catalog, table) {
            groups.entry(key).or_insert(group);
        }
    }
    items.extend(groups.into_values().map(Item::of_group));
    Ok(items)
}

/// One table's group of metrics, as this machine has it.
pub struct Group {
    name: &'static str,
    /// What its metrics are for, or why it has none. Most of Linux's groups have no such words.
    pub brief: &'static str,
    members: Vec<&'static str>,
}

impl Group {
    fn new(name: &'static str) -> Self {
        Self {
            name,
            brief: "",
            members: Vec::new(),
        }
    }

    /// The description names the members, so that a search for a metric finds its groups too.
    fn description(&self) -> String {
        if self.members.is_empty() {
            return format!("Not available: {}", self.brief);
        }
        let text = format!("{} Metrics: {}.", self.brief, listing(&self.members));
        text.trim_start().to_owned()
    }
}

/// The table's groups by their names in lower case. A group whose metrics are all for PMUs that
/// this machine lacks is left out, and one with no metrics at all stays to give its reason.
fn groups_of(catalog: &Catalog, table: Table) -> BTreeMap<String, Group> {
    let mut groups = BTreeMap::new();
    let mut for_other_pmus = BTreeSet::new();
    for metric in table.metrics() {
        let is_offered = catalog.offers(metric);
        for name in metric.groups() {
            let key = name.to_ascii_lowercase();
            if is_offered {
                groups
                    .entry(key)
                    .or_insert(Group::new(name))
                    .members
                    .push(metric.name());
            } else {
                for_other_pmus.insert(key);
            }
        }
    }
    for (name, brief) in table.groups() {
        let key = name.to_ascii_lowercase();
        if groups.contains_key(&key) || !for_other_pmus.contains(&key) {
            groups.entry(key).or_insert(Group::new(name)).brief = brief;
        }
    }
    groups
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

    /// The words, in lower case and in their order.
    #[cfg(feature = "cli")]
    pub fn words(&self) -> &[String] {
        &self.words
    }

    pub fn finds(&self, item: &Item) -> bool {
        self.has_a_glob_for(item) && self.has_every_word(item)
    }

    fn has_every_word(&self, item: &Item) -> bool {
        if self.words.is_empty() {
            return true;
        }
        let names = lower_names(item);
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

    /// Whether one of the globs matches one of the item's names, or there are no globs.
    pub fn has_a_glob_for(&self, item: &Item) -> bool {
        if self.globs.is_empty() {
            return true;
        }
        let names = lower_names(item);
        let matches = |glob: &WildMatch| names.iter().any(|name| glob.matches(name));
        self.globs.iter().any(matches)
    }
}

fn lower_names(item: &Item) -> Vec<String> {
    let mut names = vec![item.name.to_lowercase()];
    names.extend(item.aliases.iter().map(|alias| alias.to_lowercase()));
    names
}
