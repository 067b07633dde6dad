//! Exact counting where each kind of core has its own PMU.
//!
//! A task moves between the kinds differently in each run, so an event's parts add up only if they
//! are counted in the same pass. Packing each PMU by itself does not see to that.

use super::{Group, Options, Place, Plan};
use crate::events::{BundleKind, ColumnId, Request};

/// Earlier passes than these are nearly always full, and asking again takes a trial each.
const OPEN_PASSES: usize = 8;

pub(super) fn splits_an_event_between_passes(plan: &Plan) -> bool {
    plan.places.indices().any(|column| {
        let on_one_kind = plan
            .groups_of(column)
            .filter(|group| group.home.pmu.is_partial());
        let passes: Vec<usize> = on_one_kind.map(|group| group.pass).collect();
        passes.iter().any(|&pass| pass != passes[0])
    })
}

/// Puts each bundle or event in the first pass where all of it fits, on every PMU at once.
pub(super) fn pass_by_pass(request: &Request, options: &Options) -> Plan {
    let plan_of = |columns: &[ColumnId]| {
        Plan::of_columns(request, options, &|column| columns.contains(&column))
    };
    let fits = |columns: &[ColumnId]| plan_of(columns).passes() == 1;

    let mut items: Vec<Vec<ColumnId>> = Vec::new();
    for bundle in &request.bundles {
        if bundle.kind == BundleKind::Braces || fits(&bundle.columns) {
            items.push(bundle.columns.clone());
        }
    }
    let bundled = items.concat();
    for column in request
        .columns
        .indices()
        .filter(|column| !bundled.contains(column))
    {
        items.push(vec![column]);
    }

    let mut passes: Vec<Vec<ColumnId>> = Vec::new();
    for item in items {
        let closed = passes.len().saturating_sub(OPEN_PASSES);
        match passes[closed..]
            .iter_mut()
            .find(|pass| fits(&[&pass[..], &item].concat()))
        {
            Some(pass) => pass.extend(item),
            None => passes.push(item),
        }
    }

    let mut whole = Plan::empty(request);
    for (pass, columns) in passes.iter().enumerate() {
        let own = plan_of(columns);
        for (column, places) in own.places.iter_enumerated() {
            for place in places {
                whole.places[column].push(Place {
                    group: place.group + whole.groups.len(),
                    ..*place
                });
            }
        }
        whole
            .groups
            .extend(own.groups.into_iter().map(|group| Group { pass, ..group }));
        whole.oversized.extend(own.oversized);
    }
    whole
}
