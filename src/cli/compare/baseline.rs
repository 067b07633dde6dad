//! `--baseline`: counting what a saved run counted, and noticing where that fails.

use std::collections::BTreeSet;

use crate::events::{EventList, PrivilegeLevels, Query};
use crate::results::saved::{Machine, Run};
use crate::results::{Layout, LayoutColumn, LayoutMetric, Note, Source};
use crate::text::listing;

fn is_compared(column: &&LayoutColumn) -> bool {
    column.shown && column.source != Source::Unsupported
}

pub fn wish_for(saved: &Layout, query: &mut Query) {
    for column in saved.columns.iter().filter(is_compared) {
        let mut list = EventList::new(&column.spec);
        if let Some(filter) = column.filter() {
            list.filters.push(filter.to_owned());
        }
        query.lists.push(list);
    }
    for metric in saved.metrics.iter().filter(|metric| metric.requested) {
        // On a hybrid CPU, the kind of core follows the name.
        let name = metric.name.split(" [").next().unwrap_or_default();
        query.metrics.push(if metric.typed {
            format!("{name}={}", metric.definition)
        } else {
            name.to_owned()
        });
    }
}

/// `--all-user` and `--all-kernel` show only in the encodings: unlike `:u` and `:k`, they leave the hypervisor in.
pub fn levels(saved: &Layout) -> PrivilegeLevels {
    let excluding = |level: &'static str| {
        let encodings = saved.columns.iter().flat_map(|column| &column.encodings);
        encodings.map(move |encoding| encoding.excludes.iter().any(|excluded| excluded == level))
    };
    let all_exclude = |level| excluding(level).all(|is_excluded| is_excluded);
    match (
        all_exclude("hv"),
        all_exclude("kernel"),
        all_exclude("user"),
    ) {
        (false, true, false) => PrivilegeLevels::User,
        (false, false, true) => PrivilegeLevels::Kernel,
        _ => PrivilegeLevels::AsTyped,
    }
}

/// An event that fell back to user mode gained `:u` in its name, which counting its spec does not bring back.
pub fn adopt_names(saved: &Layout, layout: &mut Layout) {
    for own in &mut layout.columns {
        let fell_back = |old: &&LayoutColumn| {
            old.spec == own.spec && matches!(old.name.strip_prefix(&own.name), Some(":u" | "u"))
        };
        if let Some(old) = saved.columns.iter().find(fell_back) {
            own.name.clone_from(&old.name);
        }
    }
}

/// Ways in which a saved run may not have measured the same thing.
pub fn mismatches(saved: &Run, here: &Machine, layout: &Layout) -> Vec<Note> {
    let mut texts = Vec::new();
    if saved.host.cpu_id != here.cpu_id {
        let [then, now] =
            [&saved.host, here].map(|machine| machine.cpu_id.as_deref().unwrap_or("unknown"));
        texts.push(format!(
            "the baseline was counted on another CPU ({then}; this is {now})"
        ));
    }

    let (mut changed, mut absent) = (BTreeSet::new(), BTreeSet::new());
    let olds = saved.layout.columns.iter().filter(is_compared);
    let olds: Vec<_> = olds
        .map(|old| (saved.layout.distinct_name(old), old))
        .collect();
    for own in layout.columns.iter().filter(is_compared) {
        let name = layout.distinct_name(own);
        match olds
            .iter()
            .find(|(old_name, _)| old_name.eq_ignore_ascii_case(&name))
        {
            None => absent.insert(name),
            Some((_, old)) => !old.is_encoded_like(own) && changed.insert(name),
        };
    }
    let is_requested = |metric: &&LayoutMetric| metric.requested;
    for own in layout.metrics.iter().filter(is_requested) {
        match saved
            .layout
            .metrics
            .iter()
            .filter(is_requested)
            .find(|old| old.name.eq_ignore_ascii_case(&own.name))
        {
            None => absent.insert(own.name.clone()),
            Some(old) => old.definition != own.definition && changed.insert(own.name.clone()),
        };
    }
    if !changed.is_empty() {
        let names = listing(changed);
        texts.push(format!(
            "the baseline has another encoding of {names}, so the counts may not be comparable"
        ));
    }
    if !absent.is_empty() {
        let names = listing(absent);
        texts.push(format!(
            "the baseline did not count {names}; save it again with the same events and privileges"
        ));
    }

    if saved.layout.target != crate::results::Target::Command {
        texts.push(format!(
            "the baseline counted {}, and not a command",
            saved.layout.subject
        ));
    }
    if saved.exit_status != 0 {
        texts.push(format!(
            "the baseline's run ended with status {}",
            saved.exit_status
        ));
    }
    texts.into_iter().map(Note::Warning).collect()
}
