//! Finds out what may have been meant by a name that this machine does not have.

use super::Catalog;
use crate::events::selection::answers_to;
use crate::table::Table;
use crate::table::generic::Code;

/// All that is known about a name that stood where an event belongs, and is no event here.
#[derive(Debug)]
pub struct Leads {
    pub name: String,
    /// This machine's CPU, and whether there is a table for it.
    pub cpu: String,
    pub has_table: bool,
    /// Whether it is the name of a metric, or of a group of them.
    pub is_metric: bool,
    /// The other CPU models that have such an event.
    pub elsewhere: Vec<String>,
    /// The events and the metrics whose names are much like it.
    pub near_events: Vec<String>,
    pub near_metrics: Vec<String>,
}

/// The few candidates that `name` is most likely a slip for, or the start of.
pub fn nearest<S: AsRef<str>>(name: &str, candidates: impl IntoIterator<Item = S>) -> Vec<String> {
    const MOST: usize = 4;
    let name = name.to_ascii_lowercase();
    let mut scored = Vec::new();
    for candidate in candidates {
        let candidate = candidate.as_ref();
        if let Some(distance) = distance(&name, &candidate.to_ascii_lowercase()) {
            scored.push((distance, candidate.to_owned()));
        }
    }
    scored.sort();
    scored.dedup();
    scored.truncate(MOST);
    if let Some(&(best, _)) = scored.first() {
        scored.retain(|(distance, _)| *distance <= best + 1);
    }
    scored.into_iter().map(|(_, candidate)| candidate).collect()
}

/// How many slips lie between two names in lower case, or `None` if they are not alike.
fn distance(name: &str, candidate: &str) -> Option<usize> {
    // An event that lacks its unit mask is as near as one slip.
    if candidate
        .strip_prefix(name)
        .is_some_and(|rest| rest.starts_with('.'))
    {
        return Some(1);
    }
    let allowed = (name.len() / 4).clamp(1, 6);
    if candidate.len().abs_diff(name.len()) <= allowed {
        let slips = strsim::osa_distance(name, candidate);
        if slips <= allowed {
            return Some(slips);
        }
    }
    if name.len() > 3 && candidate.contains(name) {
        return Some(allowed + 1);
    }
    None
}

impl Catalog {
    /// The models whose table passes `has`. A table that does not load has nothing.
    pub fn models_with(&self, has: impl Fn(Table) -> bool) -> Vec<String> {
        let mut names = Vec::new();
        for model in self.tables.models() {
            if let Ok(Some(table)) = self.tables.table_of(&model)
                && has(table)
            {
                names.push(model.name().to_owned());
            }
        }
        names
    }

    pub fn models_with_event(&self, name: &str) -> Vec<String> {
        let name = name.to_ascii_lowercase();
        self.models_with(|table| table.named(&name).next().is_some())
    }

    /// Searches every table for what someone who typed `name` as an event may have meant.
    pub fn leads_for(&self, name: &str) -> Leads {
        let metrics = self.metrics().unwrap_or_default();
        Leads {
            name: name.to_owned(),
            cpu: self.cpu_name(),
            has_table: self.own_table().is_some(),
            is_metric: metrics.iter().any(|&metric| answers_to(metric, name)),
            elsewhere: self.models_with_event(name),
            near_events: nearest(name, self.current_event_names()),
            near_metrics: nearest(name, metrics.iter().map(|metric| metric.name())),
        }
    }

    /// The bare name of every event here that is not deprecated.
    fn current_event_names(&self) -> Vec<String> {
        let mut names: Vec<String> = Code::all().flat_map(Code::names).collect();
        for (_, event) in self.table_events().unwrap_or_default() {
            if !event.deprecated() {
                names.push(event.name().to_owned());
            }
        }
        for pmu in self.present_pmus() {
            names.extend_from_slice(pmu.alias_names());
        }
        names
    }
}
