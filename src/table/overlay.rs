//! Lays a user's table over a built-in one, name by name.
//!
//! The user's codes and formulas win. Our descriptions stay wherever they still describe the same
//! thing, and our groups keep their members.

use std::collections::HashMap;

use super::contents::{Contents, EventEntry, GroupEntry, MetricEntry, Owner};
use super::image::Table;

impl Contents {
    /// Adds all that `built_in` has and this table does not override.
    pub fn lay_over(&mut self, built_in: Table) {
        self.add_events(built_in);
        self.add_metrics(built_in);
        self.add_groups(built_in);
    }

    fn add_events(&mut self, built_in: Table) {
        let mut positions: HashMap<String, Vec<usize>> = HashMap::new();
        for (position, event) in self.events.iter().enumerate() {
            positions
                .entry(event.name.clone())
                .or_default()
                .push(position);
        }
        for event in built_in.events() {
            let ours = event.to_entry();
            let mut is_overridden = false;
            for &position in positions.get(&ours.name).into_iter().flatten() {
                let theirs = &mut self.events[position];
                if overlap(&theirs.owner, &ours.owner) {
                    keep_our_words(theirs, &ours);
                    is_overridden = true;
                }
            }
            if !is_overridden {
                self.events.push(ours);
            }
        }
    }

    /// The built-in metrics keep their order, and the new ones follow them.
    fn add_metrics(&mut self, built_in: Table) {
        let mut unplaced = std::mem::take(&mut self.metrics);
        let mut overridden = Vec::new();
        for metric in built_in.metrics() {
            let ours = metric.to_entry();
            let overrides = |theirs: &MetricEntry| {
                theirs.name.eq_ignore_ascii_case(&ours.name) && overlap(&theirs.owner, &ours.owner)
            };
            if let Some(position) = unplaced.iter().position(overrides) {
                let theirs = unplaced.remove(position);
                overridden.push(theirs.clone());
                self.metrics.push(merged_metric(theirs, ours));
            } else if !overridden.iter().any(overrides) {
                self.metrics.push(ours);
            }
        }
        self.metrics.append(&mut unplaced);
    }

    fn add_groups(&mut self, built_in: Table) {
        let mut theirs = std::mem::take(&mut self.groups);
        for (name, brief) in built_in.groups() {
            theirs.retain(|group| !group.name.eq_ignore_ascii_case(name));
            self.groups.push(GroupEntry {
                name: name.to_owned(),
                brief: brief.to_owned(),
            });
        }
        self.groups.append(&mut theirs);
    }
}

/// Whether two entries of one name compete for it. They do not if they are for two kinds of core
/// or for two makes of a system PMU.
fn overlap(theirs: &Owner, ours: &Owner) -> bool {
    match (theirs.core_kind(), ours.core_kind()) {
        (Some(their_kind), Some(our_kind)) => their_kind == our_kind,
        _ => theirs.compat == ours.compat,
    }
}

fn keep_our_words(theirs: &mut EventEntry, ours: &EventEntry) {
    if theirs.terms != ours.terms || theirs.owner.pmu != ours.owner.pmu {
        return;
    }
    let ours_says_more = !ours.description.brief.is_empty() && !ours.description.names_only_box;
    if ours_says_more || theirs.description.brief.is_empty() {
        theirs.description = ours.description.clone();
    }
    theirs.miscounts.clone_from(&ours.miscounts);
    if theirs.replaced_by.is_none() {
        theirs.replaced_by.clone_from(&ours.replaced_by);
    }
}

fn merged_metric(mut theirs: MetricEntry, ours: MetricEntry) -> MetricEntry {
    // A plain copy of Linux's metric says nothing new, and must not undo our corrections to it.
    if ours.amends == Some(theirs.definition()) {
        return ours;
    }
    if theirs.formula == ours.formula && theirs.scale_unit == ours.scale_unit {
        theirs.brief = ours.brief;
    }
    theirs.add_to_groups(&ours.groups);
    theirs
}
