//! Finds out what may have been meant by a name that this machine does not have.

use super::Catalog;
use crate::built_in::IMAGES;
use crate::events::selection::answers_to;
use crate::table::generic::Code;
use crate::table::{Arch, Kind, Table};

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

/// The built-in models that have an event of this name. A user's tree is not searched, since that
/// would mean reading all of it.
pub fn models_with_event(name: &str) -> Vec<String> {
    model_names(
        IMAGES
            .iter()
            .flat_map(|image| image.tables_with_event(name)),
    )
}

/// The built-in models that have a metric or a group of this name.
pub fn models_with_metric(name: &str) -> Vec<String> {
    model_names(
        IMAGES
            .iter()
            .flat_map(|image| image.tables_with_metric(name)),
    )
}

/// The names of the tables that are a CPU's own, in the order of `list --models`.
fn model_names(tables: impl Iterator<Item = Table>) -> Vec<String> {
    let mut tables: Vec<Table> = tables
        .filter(|table| matches!(table.kind(), Kind::Cpu(_)))
        .collect();
    tables.sort_by_key(|table| (table.kind() == Kind::Cpu(Arch::Arm64), table.folder()));
    tables.dedup_by_key(|table| table.folder());
    tables.iter().map(|table| table.name().to_owned()).collect()
}

impl Catalog {
    /// Finds what someone who typed `name` as an event may have meant.
    pub fn leads_for(&self, name: &str) -> Leads {
        let metrics = self.metrics().unwrap_or_default();
        Leads {
            name: name.to_owned(),
            cpu: self.cpu_name(),
            has_table: self.own_table().is_some(),
            is_metric: metrics.iter().any(|&metric| answers_to(metric, name)),
            elsewhere: models_with_event(name),
            near_events: nearest(name, self.current_event_names()),
            near_metrics: nearest(name, metrics.iter().map(|metric| metric.name())),
        }
    }

    /// The bare name of every event here that is not deprecated.
    fn current_event_names(&self) -> Vec<String> {
        let mut names: Vec<String> = Code::all().flat_map(Code::names).collect();
        let mut events = self.table_events().unwrap_or_default();
        // An uncore event comes once for each instance of its PMU.
        events.dedup_by_key(|(_, event)| event.name());
        for (_, event) in events {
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
