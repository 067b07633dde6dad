//! pmu-events/own/: our events, metrics and groups, and our corrections to Linux's.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;

use super::formulas::KnownNames;
use super::store::model_of;
use crate::grammar::spec;
use crate::table::contents::{Contents, EventEntry, GroupEntry, MetricEntry, Owner, scale_unit};
use crate::table::files;

/// Additions and corrections that serve a list of models. A file is an array of these.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
struct Section {
    /// On a hybrid CPU, `alderlake:cpu_core` gives that `Unit` to each record that has none.
    models: Vec<String>,
    #[serde(default)]
    events: Vec<EventRecord>,
    #[serde(default)]
    metrics: Vec<MetricRecord>,
    #[serde(default)]
    groups: BTreeMap<String, String>,
    /// The metrics that are shown first, in this order.
    #[serde(default)]
    order: Vec<String>,
    /// The names in this section's formulas that the kernel gives in sysfs.
    #[serde(default)]
    sysfs_events: Vec<String>,
}

/// A new event, or new values for some fields of an event that the table has.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
struct EventRecord {
    event_name: String,
    unit: Option<String>,
    terms: Option<String>,
    topic: Option<String>,
    deprecated: Option<bool>,
    replaced_by: Option<String>,
    miscounts: Option<String>,
    brief_description: Option<String>,
}

/// A new metric, or new values for some fields of a metric that the table has.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
struct MetricRecord {
    metric_name: String,
    unit: Option<String>,
    metric_expr: Option<String>,
    metric_group: Option<String>,
    add_to_group: Option<String>,
    scale_unit: Option<String>,
    metric_threshold: Option<String>,
    metric_constraint: Option<String>,
    brief_description: Option<String>,
}

/// One section as it applies to one of its models.
struct Application<'a> {
    file: &'a Path,
    section: &'a Section,
    unit: Option<&'a str>,
}

/// Applies every file in `dir`, in order of name.
pub fn apply_all(dir: &Path, tables: &mut [Contents]) -> Result<()> {
    let mut sections = Vec::new();
    for file in files::json_files(dir)? {
        for section in files::read_json::<Vec<Section>>(&file)? {
            sections.push((file.clone(), section));
        }
    }

    let mut by_model: BTreeMap<&str, Vec<Application>> = BTreeMap::new();
    for (file, section) in &sections {
        for model in &section.models {
            let (model, unit) = match model.split_once(':') {
                Some((model, unit)) => (model, Some(unit)),
                None => (model.as_str(), None),
            };
            by_model.entry(model).or_default().push(Application {
                file,
                section,
                unit,
            });
        }
    }

    for (model, applications) in by_model {
        let Some(table) = tables.iter_mut().find(|table| model_of(table) == model) else {
            bail!("{}: unknown model {model}", applications[0].file.display());
        };
        for application in &applications {
            application
                .apply(table)
                .with_context(|| application.place(model))?;
        }
        // A formula may use a metric that a later file adds.
        for application in &applications {
            application
                .check(table)
                .with_context(|| application.place(model))?;
        }
        put_in_order(table, &applications);
    }
    Ok(())
}

impl Application<'_> {
    fn place(&self, model: &str) -> String {
        format!("{}: {model}", self.file.display())
    }

    /// The owner that a record names, or else the one that came with the model's name.
    fn owner(&self, unit: &Option<String>) -> Owner {
        Owner::new(unit.as_deref().or(self.unit), None)
    }

    fn apply(&self, table: &mut Contents) -> Result<()> {
        for record in &self.section.events {
            let owner = self.owner(&record.unit);
            record
                .apply(owner, &mut table.events)
                .with_context(|| record.event_name.clone())?;
        }
        for record in &self.section.metrics {
            let owner = self.owner(&record.unit);
            record
                .apply(owner, &mut table.metrics)
                .with_context(|| record.metric_name.clone())?;
        }
        for (name, brief) in &self.section.groups {
            table
                .groups
                .retain(|group| !group.name.eq_ignore_ascii_case(name));
            table.groups.push(GroupEntry {
                name: name.clone(),
                brief: brief.clone(),
            });
        }
        Ok(())
    }

    /// Checks that every name that the section mentions exists.
    fn check(&self, table: &Contents) -> Result<()> {
        for record in &self.section.events {
            if let Some(successor) = &record.replaced_by {
                let exists = table.events.iter().any(|event| event.name == *successor);
                let name = &record.event_name;
                ensure!(
                    exists,
                    "{name}: ReplacedBy names the unknown event {successor}"
                );
            }
        }
        let known = KnownNames {
            table,
            sysfs_events: &self.section.sysfs_events,
        };
        for record in &self.section.metrics {
            for formula in [&record.metric_expr, &record.metric_threshold]
                .into_iter()
                .flatten()
            {
                if !formula.is_empty() {
                    known
                        .check(formula)
                        .with_context(|| record.metric_name.clone())?;
                }
            }
        }
        for name in &self.section.order {
            let exists = table
                .metrics
                .iter()
                .any(|metric| metric.name.eq_ignore_ascii_case(name));
            ensure!(exists, "Order names the unknown metric {name}");
        }
        Ok(())
    }
}

fn put_in_order(table: &mut Contents, applications: &[Application]) {
    let order: Vec<&String> = applications
        .iter()
        .flat_map(|application| &application.section.order)
        .collect();
    table.metrics.sort_by_cached_key(|metric| {
        let position = order
            .iter()
            .position(|name| name.eq_ignore_ascii_case(&metric.name));
        position.unwrap_or(order.len())
    });
}

/// A record with no unit means the entries of its name on every PMU.
fn is_meant(wanted: &Owner, owner: &Owner) -> bool {
    wanted.pmu.is_none() || wanted.pmu == owner.pmu
}

fn replace(field: &mut String, value: &Option<String>) {
    if let Some(value) = value {
        field.clone_from(value);
    }
}

/// An empty value removes the field.
fn replace_optional(field: &mut Option<String>, value: &Option<String>) {
    match value.as_deref() {
        None => {}
        Some("") => *field = None,
        Some(value) => *field = Some(value.to_owned()),
    }
}

impl EventRecord {
    fn apply(&self, owner: Owner, events: &mut Vec<EventEntry>) -> Result<()> {
        if let Some(terms) = &self.terms {
            spec::parse_terms(terms)?;
        }
        let name = self.event_name.to_ascii_lowercase();
        let mut is_new = true;
        for event in events.iter_mut() {
            if event.name == name && is_meant(&owner, &event.owner) {
                self.amend(event);
                is_new = false;
            }
        }
        if is_new {
            ensure!(
                self.terms.is_some() && self.topic.is_some(),
                "a new event needs Terms and Topic"
            );
            let mut event = EventEntry {
                name,
                owner,
                ..EventEntry::default()
            };
            self.amend(&mut event);
            events.push(event);
        }
        Ok(())
    }

    fn amend(&self, event: &mut EventEntry) {
        replace(&mut event.terms, &self.terms);
        replace(&mut event.topic, &self.topic);
        replace(&mut event.description.brief, &self.brief_description);
        replace_optional(&mut event.replaced_by, &self.replaced_by);
        replace_optional(&mut event.miscounts, &self.miscounts);
        if let Some(deprecated) = self.deprecated {
            event.deprecated = deprecated;
        }
    }
}

impl MetricRecord {
    fn apply(&self, owner: Owner, metrics: &mut Vec<MetricEntry>) -> Result<()> {
        if let Some(text) = &self.scale_unit {
            let is_valid = text.is_empty() || scale_unit(text).is_some();
            ensure!(is_valid, "ScaleUnit `{text}` must start with a number");
        }
        let name = &self.metric_name;
        let mut is_new = true;
        for metric in metrics.iter_mut() {
            if metric.name.eq_ignore_ascii_case(name) && is_meant(&owner, &metric.owner) {
                if metric.amends.is_none() {
                    metric.amends = Some(metric.definition());
                }
                self.amend(metric);
                is_new = false;
            }
        }
        if is_new {
            ensure!(self.metric_expr.is_some(), "a new metric needs MetricExpr");
            let mut metric = MetricEntry {
                name: name.clone(),
                owner,
                ..MetricEntry::default()
            };
            self.amend(&mut metric);
            metrics.push(metric);
        }
        Ok(())
    }

    fn amend(&self, metric: &mut MetricEntry) {
        replace(&mut metric.formula, &self.metric_expr);
        replace(&mut metric.groups, &self.metric_group);
        replace(&mut metric.brief, &self.brief_description);
        replace_optional(&mut metric.scale_unit, &self.scale_unit);
        replace_optional(&mut metric.threshold, &self.metric_threshold);
        replace_optional(&mut metric.constraint, &self.metric_constraint);
        if let Some(groups) = &self.add_to_group {
            metric.add_to_groups(groups);
        }
    }
}
