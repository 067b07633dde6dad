//! Which metrics `-M` and `--topdown` ask for.

use super::{Error, Formula};
use crate::events::catalog::{Catalog, nearest};
use crate::table::{self, Table};
use crate::text::{Printable, listing};

/// The groups that every built-in CPU either has or explains the lack of.
const SHORT_GROUPS: [&str; 7] = [
    "ipc", "branch", "cache", "tlb", "flops", "memory", "topdown",
];
const DEEPEST_TOPDOWN: u32 = 6;

/// Splits `ipc,half=max(a, b)/2` at the commas that are neither in parentheses nor escaped.
fn split(list: &str) -> impl Iterator<Item = &str> {
    let (mut depth, mut escaped) = (0, false);
    let parts = list.split(move |c| {
        depth += i32::from(c == '(') - i32::from(c == ')');
        let splits = c == ',' && depth <= 0 && !escaped;
        escaped = c == '\\';
        splits
    });
    parts.map(str::trim)
}

pub(super) fn from_list(catalog: &Catalog, list: &str) -> Result<Vec<Formula>, Error> {
    let mut formulas = Vec::new();
    for item in split(list) {
        let is_name = |name: &str| {
            !name.is_empty()
                && name
                    .chars()
                    .all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c))
        };
        match item
            .split_once('=')
            .map(|(name, text)| (name.trim(), text.trim()))
        {
            Some((name, text)) if is_name(name) => formulas.push(Formula::Typed {
                name: name.to_owned(),
                text: text.to_owned(),
            }),
            Some((name, _)) => {
                return Err(Error::Selection(format!(
                    "`{}` cannot name a metric; use letters, digits and _ . -",
                    Printable(name)
                )));
            }
            None => formulas.extend(named(catalog, item)?.into_iter().map(Formula::Table)),
        }
    }
    Ok(formulas)
}

/// Whether some table of this machine has a metric or a group of this name, supported or not.
pub fn is_known(catalog: &Catalog, name: &str) -> Result<bool, Error> {
    let has = |table: &Table| {
        table.metrics().any(|metric| answers_to(metric, name))
            || table
                .groups()
                .any(|(group, _)| group.eq_ignore_ascii_case(name))
    };
    Ok(catalog.metric_tables()?.iter().any(has))
}

fn answers_to(metric: table::Metric, name: &str) -> bool {
    metric.name().eq_ignore_ascii_case(name) || metric.is_in(name)
}

/// The metric of this name and the members of the group of this name.
pub fn named(catalog: &Catalog, name: &str) -> Result<Vec<table::Metric>, Error> {
    for table in catalog.metric_tables()? {
        let found: Vec<_> = table
            .metrics()
            .filter(|metric| answers_to(*metric, name) && catalog.offers(*metric))
            .collect();
        if !found.is_empty() {
            return Ok(found);
        }
        refuse_if_explained(catalog, table, name)?;
    }
    if name.eq_ignore_ascii_case("topdown") {
        return topdown(catalog, Some(1));
    }
    refuse_if_kind_is_missing(catalog, name)?;
    Err(Error::UnknownMetric(unknown(catalog, name)?))
}

/// The name is right, but belongs to a kind of core that this machine does without.
fn refuse_if_kind_is_missing(catalog: &Catalog, name: &str) -> Result<(), Error> {
    for table in catalog.metric_tables()? {
        for metric in table.metrics() {
            if let Some(pmu) = metric.pmu()
                && answers_to(metric, name)
                && catalog.lacks_kind(pmu)
            {
                let name = Printable(name);
                return Err(Error::Selection(format!(
                    "`{name}` belongs to {pmu}, and none of its CPUs is online"
                )));
            }
        }
    }
    Ok(())
}

/// A group with a description and no members is one that the CPU cannot support.
fn refuse_if_explained(catalog: &Catalog, table: Table, name: &str) -> Result<(), Error> {
    match table.groups().find(|(group, _)| {
        group.eq_ignore_ascii_case(name) && !table.metrics().any(|metric| metric.is_in(group))
    }) {
        Some((group, reason)) => Err(Error::Selection(format!(
            "`{group}` is not available on {}: {reason}",
            catalog.cpu_name()
        ))),
        None => Ok(()),
    }
}

fn unknown(catalog: &Catalog, name: &str) -> Result<String, Error> {
    let (cpu, shown) = (catalog.cpu_name(), Printable(name));
    if SHORT_GROUPS
        .iter()
        .any(|group| group.eq_ignore_ascii_case(name))
    {
        return Ok(format!(
            "`{shown}` is not available on {cpu}: only the built-in tables define it\n`pmuctl list --kind metric` shows what there is."
        ));
    }
    let metrics = catalog.metrics()?;
    let near = nearest(
        name,
        metrics
            .iter()
            .flat_map(|metric| metric.groups().chain([metric.name()])),
    );
    let elsewhere =
        catalog.models_with(|table| table.metrics().any(|metric| answers_to(metric, name)));
    let mut message = format!("unknown metric or group `{shown}`");
    if !elsewhere.is_empty() {
        message += &format!("\nIt belongs to {}, not to {cpu}.", listing(elsewhere));
    }
    if !near.is_empty() {
        message += &format!("\nDid you mean {}?", near.join(", "));
    }
    Ok(message
        + "\n`pmuctl list --kind metric` shows what there is, and -M 'NAME=FORMULA' defines your own.")
}

/// Its level in the top-down tree, from 1.
pub fn level_of(metric: table::Metric) -> Option<u32> {
    (1..=DEEPEST_TOPDOWN).find(|level| {
        metric.is_in(&format!("TopdownL{level}")) || metric.is_in(&format!("PipelineL{level}"))
    })
}

/// Whether `child` is in the group that Linux's tables name after `parent`.
fn is_child(child: table::Metric, parent: table::Metric) -> bool {
    child.pmu() == parent.pmu()
        && child.is_in(&format!("{}_group", parent.name()))
        && level_of(child) > level_of(parent)
}

/// The top-down tree down to `deepest`, or all of it, each node followed by its children.
pub(super) fn topdown(
    catalog: &Catalog,
    deepest: Option<u32>,
) -> Result<Vec<table::Metric>, Error> {
    fn add(node: table::Metric, nodes: &[table::Metric], tree: &mut Vec<table::Metric>) {
        if !tree.contains(&node) {
            tree.push(node);
            nodes
                .iter()
                .filter(|&&child| is_child(child, node))
                .for_each(|&child| add(child, nodes, tree));
        }
    }
    let mut nodes = catalog.metrics()?;
    nodes.retain(|&metric| {
        level_of(metric).is_some_and(|level| deepest.is_none_or(|deepest| level <= deepest))
    });
    nodes.sort_by_key(|&metric| level_of(metric));
    let mut tree = Vec::new();
    nodes.iter().for_each(|&node| add(node, &nodes, &mut tree));
    if tree.is_empty() {
        catalog
            .metric_tables()?
            .into_iter()
            .try_for_each(|table| refuse_if_explained(catalog, table, "topdown"))?;
        return Err(Error::Selection(format!(
            "`topdown` is not available on {}: no table has top-down metrics for it",
            catalog.cpu_name()
        )));
    }
    Ok(tree)
}
