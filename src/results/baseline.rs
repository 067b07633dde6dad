//! Counting again what a saved run counted, and noticing where that fails.

use std::collections::BTreeSet;

use super::saved::{Machine, SavedRun};
use super::{Layout, LayoutColumn, Source, Target};
use crate::events::{EventList, PrivilegeLevels, Query};

/// A mismatch is a way in which a saved run may not have measured the same thing as a new one.
#[derive(Debug, Clone, PartialEq)]
pub enum Mismatch {
    /// The CPUs' ids differ.
    OtherCpu {
        saved: Option<String>,
        here: Option<String>,
    },
    /// These events had another encoding, or these metrics another formula.
    OtherEncoding(BTreeSet<String>),
    /// The saved run does not have these events or metrics.
    NotCounted(BTreeSet<String>),
    /// The saved run counted CPUs or running tasks.
    NotACommand {
        subject: String,
    },
    Failed {
        exit_status: u8,
    },
}

fn compared_columns(layout: &Layout) -> impl Iterator<Item = &LayoutColumn> {
    layout
        .shown_columns()
        .filter(|column| column.source != Source::Unsupported)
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

/// How a saved run differs from one that is about to count `layout` on the machine `here`.
pub fn mismatches(saved: &SavedRun, here: &Machine, layout: &Layout) -> Vec<Mismatch> {
    let mut mismatches = Vec::new();
    if saved.host.cpu_id != here.cpu_id {
        mismatches.push(Mismatch::OtherCpu {
            saved: saved.host.cpu_id.clone(),
            here: here.cpu_id.clone(),
        });
    }

    let mut names = UnmatchedNames::default();
    names.add_events(&saved.layout, layout);
    names.add_metrics(&saved.layout, layout);
    if !names.changed.is_empty() {
        mismatches.push(Mismatch::OtherEncoding(names.changed));
    }
    if !names.absent.is_empty() {
        mismatches.push(Mismatch::NotCounted(names.absent));
    }

    if saved.layout.target != Target::Command {
        let subject = saved.layout.subject.clone();
        mismatches.push(Mismatch::NotACommand { subject });
    }
    if saved.exit_status != 0 {
        let exit_status = saved.exit_status;
        mismatches.push(Mismatch::Failed { exit_status });
    }
    mismatches
}

/// These are the events and metrics of a new run that have no equal in a saved one.
#[derive(Default)]
struct UnmatchedNames {
    changed: BTreeSet<String>,
    absent: BTreeSet<String>,
}

impl UnmatchedNames {
    fn add_events(&mut self, saved: &Layout, layout: &Layout) {
        let saved_columns: Vec<(String, &LayoutColumn)> = compared_columns(saved)
            .map(|old| (saved.distinct_name(old), old))
            .collect();
        for column in compared_columns(layout) {
            let name = layout.distinct_name(column);
            let namesake = saved_columns
                .iter()
                .find(|(old_name, _)| old_name.eq_ignore_ascii_case(&name));
            let Some((_, old)) = namesake else {
                self.absent.insert(name);
                continue;
            };
            if !old.is_encoded_like(column) {
                self.changed.insert(name);
            }
        }
    }

    fn add_metrics(&mut self, saved: &Layout, layout: &Layout) {
        for metric in layout.requested_metrics() {
            let namesake = saved
                .requested_metrics()
                .find(|old| old.name.eq_ignore_ascii_case(&metric.name));
            let Some(old) = namesake else {
                self.absent.insert(metric.name.clone());
                continue;
            };
            if old.definition != metric.definition {
                self.changed.insert(metric.name.clone());
            }
        }
    }
}
