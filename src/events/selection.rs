//! Finds the metrics that a name, a list or the top-down tree stands for.

use super::catalog::{Catalog, models_with_metric, nearest};
use super::{Error, Formula};
use crate::table::{Table, TableMetric};

/// The groups that every built-in CPU either has or explains the lack of.
const SHORT_GROUPS: [&str; 8] = [
    "ipc", "branch", "cache", "tlb", "flops", "memory", "topdown", "power",
];
const DEEPEST_TOPDOWN: u32 = 6;

/// The metrics of a list of names, groups and `NAME=FORMULA` definitions.
pub(super) fn from_list(catalog: &Catalog, list: &str) -> Result<Vec<Formula>, Error> {
    let mut formulas = Vec::new();
    for item in split(list) {
        match item.split_once('=') {
            Some((name, text)) => formulas.push(define(name.trim(), text.trim())?),
            None => formulas.extend(named(catalog, item)?.into_iter().map(Formula::Table)),
        }
    }
    Ok(formulas)
}

/// Splits `ipc,half=max(a, b)/2` at the commas that are neither in parentheses nor escaped.
fn split(list: &str) -> Vec<&str> {
    let mut items = Vec::new();
    let mut start = 0;
    let mut depth = 0;
    for (at, c) in list.char_indices() {
        match c {
            '(' => depth += 1,
            ')' => depth -= 1,
            ',' if depth <= 0 && !list[..at].ends_with('\\') => {
                items.push(list[start..at].trim());
                start = at + 1;
            }
            _ => {}
        }
    }
    items.push(list[start..].trim());
    items
}

fn define(name: &str, text: &str) -> Result<Formula, Error> {
    let name = name.to_owned();
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "_.-".contains(c);
    if name.is_empty() || !name.chars().all(is_allowed) {
        return Err(Error::BadMetricName { name });
    }
    Ok(Formula::Typed {
        name,
        text: text.to_owned(),
    })
}

/// Whether some table of this machine has a metric or a group of this name, supported or not.
pub fn is_known(catalog: &Catalog, name: &str) -> Result<bool, Error> {
    for table in catalog.metric_tables()? {
        let mut groups = table.groups();
        if has_metrics_called(table, name)
            || groups.any(|(group, _)| group.eq_ignore_ascii_case(name))
        {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Whether `name` is the metric's own, or that of one of its groups.
pub(super) fn answers_to(metric: TableMetric, name: &str) -> bool {
    metric.name().eq_ignore_ascii_case(name) || metric.is_in(name)
}

fn has_metrics_called(table: Table, name: &str) -> bool {
    table.metrics().any(|metric| answers_to(metric, name))
}

/// The metric of this name and the members of the group of this name.
pub fn named(catalog: &Catalog, name: &str) -> Result<Vec<TableMetric>, Error> {
    for table in catalog.metric_tables()? {
        let is_meant = |&metric: &TableMetric| answers_to(metric, name) && catalog.offers(metric);
        let found: Vec<TableMetric> = table.metrics().filter(is_meant).collect();
        if !found.is_empty() {
            return Ok(found);
        }
        refuse_if_explained(catalog, table, name)?;
    }
    if name.eq_ignore_ascii_case("topdown") {
        return topdown(catalog, Some(1));
    }
    refuse_if_kind_is_missing(catalog, name)?;

    let cpu = catalog.cpu_name();
    if SHORT_GROUPS
        .iter()
        .any(|group| group.eq_ignore_ascii_case(name))
    {
        return Err(Error::GroupNotBuiltIn {
            name: name.to_owned(),
            cpu,
        });
    }
    Err(Error::UnknownMetric {
        name: name.to_owned(),
        cpu,
        near: nearest(name, catalog.metric_and_group_names()?),
        elsewhere: models_with_metric(name),
        has_table: catalog.own_table().is_some(),
    })
}

/// The name may be right, but belong to a kind of core that this machine does without.
fn refuse_if_kind_is_missing(catalog: &Catalog, name: &str) -> Result<(), Error> {
    for table in catalog.metric_tables()? {
        for metric in table.metrics() {
            if let Some(pmu) = metric.pmu()
                && answers_to(metric, name)
                && catalog.lacks_kind(pmu)
            {
                return Err(Error::MetricOfOfflineCore {
                    name: name.to_owned(),
                    pmu,
                });
            }
        }
    }
    Ok(())
}

/// A group with a description and no members is one that the CPU cannot support.
fn refuse_if_explained(catalog: &Catalog, table: Table, name: &str) -> Result<(), Error> {
    for (group, reason) in table.groups() {
        if group.eq_ignore_ascii_case(name) && !table.metrics().any(|metric| metric.is_in(group)) {
            return Err(Error::GroupUnavailable {
                group,
                cpu: catalog.cpu_name(),
                reason,
            });
        }
    }
    Ok(())
}

/// A metric's level in the top-down tree, from 1.
pub fn level_of(metric: TableMetric) -> Option<u32> {
    (1..=DEEPEST_TOPDOWN).find(|level| {
        metric.is_in(&format!("TopdownL{level}")) || metric.is_in(&format!("PipelineL{level}"))
    })
}

/// The top-down tree down to `deepest`, or all of it, with each node followed by its children.
pub(super) fn topdown(catalog: &Catalog, deepest: Option<u32>) -> Result<Vec<TableMetric>, Error> {
    let deepest = deepest.unwrap_or(DEEPEST_TOPDOWN);
    let mut nodes = catalog.metrics()?;
    nodes.retain(|&metric| level_of(metric).is_some_and(|level| level <= deepest));
    if nodes.is_empty() {
        for table in catalog.metric_tables()? {
            refuse_if_explained(catalog, table, "topdown")?;
        }
        return Err(Error::NoTopdown {
            cpu: catalog.cpu_name(),
        });
    }

    nodes.sort_by_key(|&metric| level_of(metric));
    let mut tree = Vec::new();
    for &node in &nodes {
        add_subtree(node, &nodes, &mut tree);
    }
    Ok(tree)
}

fn add_subtree(root: TableMetric, nodes: &[TableMetric], tree: &mut Vec<TableMetric>) {
    if tree.contains(&root) {
        return;
    }
    tree.push(root);
    for &node in nodes {
        if is_child(node, root) {
            add_subtree(node, nodes, tree);
        }
    }
}

/// Whether `child` is in the group that Linux's tables name after `parent`.
fn is_child(child: TableMetric, parent: TableMetric) -> bool {
    child.pmu() == parent.pmu()
        && child.is_in(&format!("{}_group", parent.name()))
        && level_of(child) > level_of(parent)
}
