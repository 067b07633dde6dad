//! Describes a planned request in the terms that reports use.

use std::collections::HashMap;

use super::target::Located;
use crate::events::{self, ColumnId, Part, Request, selection};
use crate::grammar::expr::{Expr, Program};
use crate::plan::Plan;
use crate::process::Settings;
use crate::results::{Encoding, Layout, LayoutColumn, LayoutMetric, Source};

/// Also returns the request's column behind each of the layout's. A metric's copy of an operand
/// gets a column only if the plan gave it a counter of its own.
pub fn build(
    request: &Request,
    plan: &Plan,
    located: &Located,
    settings: &Settings,
) -> (Layout, Vec<ColumnId>) {
    let mut kept: Vec<ColumnId> = request
        .columns
        .indices()
        .filter(|&index| request.columns[index].shown)
        .collect();
    let key = |index: ColumnId| {
        let column = &request.columns[index];
        let name = (plan.places[index].is_empty() && column.event.tool.is_none())
            .then(|| (column.event.name.to_ascii_lowercase(), &column.cgroup));
        (&plan.places[index], column.event.tool, name)
    };
    let mut by_counter: HashMap<_, usize> = kept
        .iter()
        .enumerate()
        .rev()
        .map(|(at, &index)| (key(index), at))
        .collect();
    let mut position = vec![0; request.columns.len()];
    kept.iter()
        .enumerate()
        .for_each(|(at, &index)| position[index.index()] = at);
    for index in request
        .columns
        .indices()
        .filter(|&index| !request.columns[index].shown)
    {
        position[index.index()] = *by_counter.entry(key(index)).or_insert_with(|| {
            kept.push(index);
            kept.len() - 1
        });
    }
    let can_have = |metric: &&events::Metric| {
        metric.requested
            || metric
                .operands
                .iter()
                .all(|&operand| request.columns[operand].unsupported.is_none())
    };
    let layout = Layout {
        target: settings.target.clone(),
        subject: settings.subject.clone(),
        aggregation: located.aggregation,
        rows: located.buckets.clone().into(),
        columns: kept
            .iter()
            .map(|&index| column(&request.columns[index]))
            .collect(),
        metrics: request
            .metrics
            .iter()
            .filter(can_have)
            .map(|own| metric(request, plan, own, &position))
            .collect(),
        view: settings.view,
    };
    (layout, kept)
}

fn column(column: &events::Column) -> LayoutColumn {
    let event = &column.event;
    let source = match event.tool {
        _ if column.unsupported.is_some() => Source::Unsupported,
        Some(tool) => Source::Time(tool),
        None if event.parts.iter().any(Part::is_snapshot) => Source::Level,
        None => Source::Counter,
    };
    let encodings = event
        .parts
        .iter()
        .map(|part| Encoding {
            filter: column.filter.clone(),
            ..encoding(part)
        })
        .collect();
    LayoutColumn {
        name: event.name.clone(),
        spec: event.spec.clone(),
        unit: event.unit.clone(),
        scale: event.scale,
        shown: column.shown,
        cgroup: column.cgroup.clone(),
        source,
        encodings,
    }
}

pub fn encoding(part: &Part) -> Encoding {
    let [config, config1, config2] = [0, 1, 2].map(|word| {
        part.config
            .as_ref()
            .ok()
            .map(|config| format!("{:#x}", config[word]))
    });
    let excludes = part
        .flags
        .excludes()
        .into_iter()
        .filter(|(_, excluded)| *excluded)
        .map(|(level, _)| level.to_owned())
        .collect();
    Encoding {
        pmu: part.pmu.name.clone(),
        kind: part.kind,
        config,
        config1,
        config2,
        excludes,
        filter: None,
    }
}

fn metric(
    request: &Request,
    plan: &Plan,
    metric: &events::Metric,
    position: &[usize],
) -> LayoutMetric {
    let compile = |expr: &Expr| {
        let mut expr = expr.clone();
        expr.renumber(&|slot| position[slot]);
        Program::new(&expr).ok()
    };
    let (scale, unit) = metric
        .formula
        .in_table()
        .map_or((1.0, ""), |metric| metric.scale_unit());
    // Each kind of core has its own metric of the same name.
    let is_ambiguous = request.metrics.iter().any(|other| {
        other.formula.name() == metric.formula.name() && other.formula.pmu() != metric.formula.pmu()
    });
    let name = metric
        .formula
        .pmu()
        .filter(|_| is_ambiguous)
        .map_or(metric.formula.name().to_owned(), |pmu| {
            format!("{} [{pmu}]", metric.formula.name())
        });
    LayoutMetric {
        name,
        unit: unit.to_owned(),
        scale,
        definition: metric.formula.text().to_owned(),
        typed: metric.formula.in_table().is_none(),
        formula: metric.value.as_ref().ok().and_then(compile),
        lacking: metric.value.as_ref().err().map(ToString::to_string),
        threshold: metric.threshold.as_ref().and_then(compile),
        beside: metric.row.map(|row| position[row.index()].into()),
        cgroup: metric.cgroup.clone(),
        staggered: plan.is_staggered(request, &metric.operands),
        requested: metric.requested,
        depth: metric
            .formula
            .in_table()
            .filter(|_| metric.in_tree)
            .and_then(selection::level_of)
            .map(|level| level as u8 - 1),
    }
}
