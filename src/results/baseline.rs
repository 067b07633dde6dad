//! Counting again what a saved run counted, and noticing where that fails.

use std::collections::BTreeSet;

use super::comparison::{Contender, Likeness};
use super::{Layout, LayoutColumn, Source};
use crate::events::{EventList, PrivilegeLevels, Query};
use crate::time::Nanos;

/// A mismatch is a way in which a baseline may not have measured the same thing as a contender.
#[derive(Debug, Clone, PartialEq)]
pub enum Mismatch {
    /// The CPUs' ids differ.
    OtherCpu,
    /// One counted a command, running tasks or some CPUs, and the other something else.
    OtherTarget,
    /// Both counted running tasks, but with other ids. These may or may not be the same program.
    OtherTasks,
    /// The times for which the two were counted differ by over a tenth of the baseline's.
    OtherWindow { before: Nanos, after: Nanos },
    /// These events had another encoding, or these metrics another formula.
    OtherEncoding(BTreeSet<String>),
    /// The baseline does not have these events or metrics.
    NotCounted(BTreeSet<String>),
}

fn compared_columns(layout: &Layout) -> impl Iterator<Item = &LayoutColumn> {
    layout
        .shown_columns()
        .filter(|column| !matches!(column.source, Source::Unsupported | Source::Calls))
}

/// Adds a saved run's events and metrics to a query.
pub fn ask_again(saved: &Layout, query: &mut Query) {
    for column in compared_columns(saved) {
        let mut list = EventList::new(&column.spec);
        if let Some(filter) = column.filter() {
            list.filters.push(filter.to_owned());
        }
        query.lists.push(list);
    }
    for metric in saved.requested_metrics() {
        let name = &metric.bare_name;
        if metric.typed {
            query.metrics.push(format!("{name}={}", metric.definition));
        } else {
            query.metrics.push(name.clone());
        }
    }
}

/// The privilege levels that were chosen for all of a saved run's events at once.
///
/// Such a choice shows only in the encodings: unlike `:u` and `:k`, it leaves the hypervisor in.
pub fn levels(saved: &Layout) -> PrivilegeLevels {
    if all_exclude(saved, "hv") {
        return PrivilegeLevels::AsTyped;
    }
    match (all_exclude(saved, "kernel"), all_exclude(saved, "user")) {
        (true, false) => PrivilegeLevels::User,
        (false, true) => PrivilegeLevels::Kernel,
        _ => PrivilegeLevels::AsTyped,
    }
}

fn all_exclude(layout: &Layout, level: &str) -> bool {
    let mut encodings = layout.columns.iter().flat_map(|column| &column.encodings);
    encodings.all(|encoding| encoding.excludes.iter().any(|excluded| excluded == level))
}

/// Gives events the names that they had in the saved run.
///
/// One that fell back to user mode gained `:u` in its name, which asking for it again does not add.
pub fn adopt_names(saved: &Layout, layout: &mut Layout) {
    for column in &mut layout.columns {
        if let Some(old) = saved.columns.iter().find(|old| fell_back(old, column)) {
            column.name.clone_from(&old.name);
        }
    }
}

fn fell_back(old: &LayoutColumn, new: &LayoutColumn) -> bool {
    old.spec == new.spec && matches!(old.name.strip_prefix(&new.name), Some(":u" | "u"))
}

/// How a baseline differs from a contender that has been compared with it.
pub fn mismatches(baseline: &Contender, contender: &Contender) -> Vec<Mismatch> {
    let mut mismatches = Vec::new();
    if baseline.provenance.cpu_id != contender.provenance.cpu_id {
        mismatches.push(Mismatch::OtherCpu);
    }
    if !baseline.provenance.has_target_like(&contender.provenance) {
        mismatches.push(Mismatch::OtherTarget);
    }
    if !baseline.provenance.is_like(&contender.provenance) {
        return mismatches;
    }
    if baseline.provenance.target != contender.provenance.target {
        mismatches.push(Mismatch::OtherTasks);
    }
    if let Some(before) = baseline.provenance.window
        && let Some(after) = contender.provenance.window
        && before.abs_diff(after) > before / 10
    {
        mismatches.push(Mismatch::OtherWindow { before, after });
    }

    let mut changed = BTreeSet::new();
    let mut absent = BTreeSet::new();
    for measurement in &contender.measurements {
        let Some(counterpart) = measurement.counterpart else {
            absent.insert(measurement.title());
            continue;
        };
        if counterpart.likeness != Likeness::Same {
            changed.insert(measurement.title());
        }
    }
    if !changed.is_empty() {
        mismatches.push(Mismatch::OtherEncoding(changed));
    }
    if !absent.is_empty() {
        mismatches.push(Mismatch::NotCounted(absent));
    }
    mismatches
}
