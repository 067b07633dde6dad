//! What to say about a name that this machine does not have.

use super::Catalog;
use crate::table::Table;
use crate::table::generic::Code;
use crate::text::listing;

/// The few candidates that `name` is most likely a slip for, or the start of.
pub fn nearest<S: AsRef<str>>(name: &str, candidates: impl IntoIterator<Item = S>) -> Vec<String> {
    const MOST: usize = 4;
    let name = name.to_ascii_lowercase();
    let allowed = (name.len() / 4).clamp(1, 6);
    let score = |candidate: &str| {
        let candidate = candidate.to_ascii_lowercase();
        if candidate
            .strip_prefix(&name)
            .is_some_and(|rest| rest.starts_with('.'))
        {
            return Some(1);
        }
        let slips = (candidate.len().abs_diff(name.len()) <= allowed)
            .then(|| strsim::osa_distance(&name, &candidate));
        slips
            .filter(|&slips| slips <= allowed)
            .or((name.len() > 3 && candidate.contains(&name)).then_some(allowed + 1))
    };
    let mut scored: Vec<(usize, String)> = candidates
        .into_iter()
        .filter_map(|candidate| Some((score(candidate.as_ref())?, candidate.as_ref().to_owned())))
        .collect();
    scored.sort();
    scored.dedup();
    let best = scored.first().map_or(0, |(score, _)| *score);
    scored
        .into_iter()
        .take_while(|(score, _)| *score <= best + 1)
        .take(MOST)
        .map(|(_, candidate)| candidate)
        .collect()
}

impl Catalog {
    /// The models whose table passes `has`. A table that does not load has nothing.
    pub fn models_with(&self, has: impl Fn(Table) -> bool) -> Vec<String> {
        let models = self.library.models();
        let having = models.iter().filter(|model| {
            self.library
                .table_of(model)
                .ok()
                .flatten()
                .is_some_and(&has)
        });
        having.map(|model| model.name().to_owned()).collect()
    }

    /// A line or two for someone who typed `name` where an event belongs.
    pub fn advice_for_event(&self, name: &str) -> String {
        let lower = name.to_ascii_lowercase();
        let mut advice = Vec::new();
        let metrics = self.metrics().unwrap_or_default();
        if metrics
            .iter()
            .any(|metric| metric.name().eq_ignore_ascii_case(name) || metric.is_in(name))
        {
            advice.push(format!(
                "It is a metric or a group of them: use `-M {name}`."
            ));
        }
        let elsewhere = self.models_with(|table| table.named(&lower).next().is_some());
        if let Some(first) = elsewhere.first() {
            advice.push(format!(
                "It is an event of {}, not of {}: see `pmuctl describe --model {first} {name}`.",
                listing(&elsewhere),
                self.cpu_name()
            ));
        }
        let in_tables = self
            .table_events()
            .unwrap_or_default()
            .into_iter()
            .filter(|(_, event)| !event.deprecated())
            .map(|(_, event)| event.name().to_owned());
        let aliases = self
            .present_pmus()
            .into_iter()
            .flat_map(|pmu| pmu.alias_names().to_vec());
        let mut near = nearest(
            name,
            in_tables
                .chain(aliases)
                .chain(Code::all().flat_map(Code::names)),
        );
        if near.is_empty() && advice.is_empty() {
            near = nearest(name, metrics.iter().map(|metric| metric.name()));
            near.iter_mut()
                .for_each(|name| name.insert_str(0, "the metric "));
        }
        if !near.is_empty() {
            advice.push(format!("Did you mean {}?", near.join(", ")));
        }
        if elsewhere.is_empty() && self.own_table().is_none() {
            advice.push(format!(
                "pmuctl has no event table for {}; --tables DIR loads one from a Linux source tree.",
                self.cpu_name()
            ));
        }
        if advice.is_empty() {
            advice
                .push("`pmuctl list WORD` searches the events' names and descriptions.".to_owned());
        }
        advice.join("\n")
    }
}
