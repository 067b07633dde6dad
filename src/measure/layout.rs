//! Describes a planned request in the terms that results use.

use std::collections::HashMap;

use index_vec::{IndexVec, index_vec};

use super::Settings;
use super::target::Located;
use crate::events::{BoundMetric, Column, ColumnId, Part, Request, selection};
use crate::grammar::expr::{self, Expr};
use crate::host::CpuList;
use crate::plan::{Place, Plan};
use crate::results::{Encoding, Layout, LayoutColumn, LayoutColumnId, LayoutMetric, Source};
use crate::table::generic::Tool;

/// For each of the request's columns, the layout's column that has its counts.
type Positions = IndexVec<ColumnId, LayoutColumnId>;

/// Also returns the request's column behind each of the layout's.
pub(super) fn build(
    request: &Request,
    plan: &Plan,
    located: &Located,
    settings: &Settings,
) -> (Layout, Vec<ColumnId>) {
    let (kept, positions) = distinct_columns(request, plan);
    let mut metrics = IndexVec::new();
    for metric in &request.metrics {
        let has_operands = metric
            .operands
            .iter()
            .all(|&operand| request.columns[operand].unsupported.is_none());
        // A rate that nobody asked for is not worth an explanation.
        if metric.requested || has_operands {
            metrics.push(layout_metric(request, plan, metric, &positions));
        }
    }
    let layout = Layout {
        target: settings.target.clone(),
        subject: settings.subject.clone(),
        aggregation: located.aggregation,
        rows: located.rows.clone(),
        columns: kept
            .iter()
            .map(|&id| layout_column(&request.columns[id], pass_of(plan, id)))
            .collect(),
        metrics,
        view: settings.view,
    };
    (layout, kept.raw)
}

/// What makes a column's counts those of another.
#[derive(PartialEq, Eq, Hash)]
enum Identity<'a> {
    /// It has these counters, and adds them up over these cores.
    Counters(&'a [Place], &'a [CpuList]),
    /// The same for an event whose counts are incomplete on the kinds of core that lack it.
    PartialCounters(&'a [Place], &'a [CpuList]),
    Tool(Tool),
    /// It is not counted, and is known by its name in lower case and its cgroup.
    Uncounted(String, &'a Option<String>),
}

fn identity<'a>(request: &'a Request, plan: &'a Plan, id: ColumnId) -> Identity<'a> {
    let column = &request.columns[id];
    match (column.event.tool, &plan.places[id][..]) {
        (Some(tool), _) => Identity::Tool(tool),
        (None, []) => Identity::Uncounted(column.event.name.to_ascii_lowercase(), &column.cgroup),
        (None, places) if !column.lacking.is_empty() => {
            Identity::PartialCounters(places, &column.event.summed_cores)
        }
        (None, places) => Identity::Counters(places, &column.event.summed_cores),
    }
}

/// Every column that is shown, and then a metric's copy of an operand only if the plan gave it a
/// counter of its own.
fn distinct_columns(
    request: &Request,
    plan: &Plan,
) -> (IndexVec<LayoutColumnId, ColumnId>, Positions) {
    let mut kept = IndexVec::new();
    let mut positions: Positions = index_vec![LayoutColumnId::new(0); request.columns.len()];
    let mut known = HashMap::new();
    let (shown, hidden): (Vec<_>, Vec<_>) = request
        .columns
        .indices()
        .partition(|&id| request.columns[id].shown);
    for id in shown {
        positions[id] = kept.push(id);
        known
            .entry(identity(request, plan, id))
            .or_insert(positions[id]);
    }
    for id in hidden {
        positions[id] = *known
            .entry(identity(request, plan, id))
            .or_insert_with(|| kept.push(id));
    }
    (kept, positions)
}

/// The run of the command that counts a column, if there are several.
fn pass_of(plan: &Plan, column: ColumnId) -> Option<usize> {
    if plan.passes() <= 1 {
        return None;
    }
    Some(plan.groups_of(column).next()?.pass)
}

fn layout_column(column: &Column, pass: Option<usize>) -> LayoutColumn {
    let event = &column.event;
    let source = match event.tool {
        _ if column.unsupported.is_some() => Source::Unsupported,
        Some(tool) => Source::Time(tool),
        None if event.parts.iter().any(Part::is_snapshot) => Source::Level,
        None => Source::Counter,
    };
    let with_filter = |part| Encoding {
        filter: column.filter.clone(),
        ..encoding(part)
    };
    LayoutColumn {
        name: event.name.clone(),
        spec: event.spec.clone(),
        unit: event.unit.clone(),
        scale: event.scale,
        shown: column.shown,
        cgroup: column.cgroup.clone(),
        source,
        encodings: event.parts.iter().map(with_filter).collect(),
        pass,
    }
}

/// What the kernel is asked for, in the form that saved runs and `describe` give it.
pub fn encoding(part: &Part) -> Encoding {
    let word = |index: usize| {
        part.config
            .as_ref()
            .ok()
            .map(|config| format!("{:#x}", config[index]))
    };
    let excluded = part
        .flags
        .excludes()
        .into_iter()
        .filter(|(_, is_excluded)| *is_excluded);
    Encoding {
        pmu: part.pmu.name.clone(),
        kind: part.kind,
        config: word(0),
        config1: word(1),
        config2: word(2),
        excludes: excluded.map(|(state, _)| state.to_owned()).collect(),
        filter: None,
    }
}

fn compile(expr: &Expr, positions: &Positions) -> Option<expr::Evaluator> {
    let mut expr = expr.clone();
    expr.renumber(&|slot| positions[slot].index());
    expr::Evaluator::new(&expr).ok()
}

/// Each kind of core has its own metric of a name, and then the kind follows the name.
fn distinct_name(request: &Request, metric: &BoundMetric) -> String {
    let name = metric.formula.name();
    let is_namesake = |other: &BoundMetric| {
        other.formula.name() == name && other.formula.pmu() != metric.formula.pmu()
    };
    match metric.formula.pmu() {
        Some(pmu) if request.metrics.iter().any(is_namesake) => format!("{name} [{pmu}]"),
        _ => name.to_owned(),
    }
}

/// The column on whose line a metric is shown, which must show a count that it uses. The line that
/// has an operand's name may be that of another counter, which ran at other times or never.
fn column_beside(request: &Request, plan: &Plan, metric: &BoundMetric) -> Option<ColumnId> {
    let is_used = |&shown: &ColumnId| {
        metric.operands.iter().any(|&operand| {
            let mut places = plan.places[operand].iter();
            identity(request, plan, operand) == identity(request, plan, shown)
                || places.any(|place| plan.places[shown].contains(place))
        })
    };
    let named = metric.row?;
    if is_used(&named) {
        return Some(named);
    }
    // A time has no line of its own on each CPU.
    let mut counters = request.columns.indices().filter(|&id| {
        let column = &request.columns[id];
        column.shown && column.event.tool.is_none()
    });
    counters.find(is_used)
}

fn layout_metric(
    request: &Request,
    plan: &Plan,
    metric: &BoundMetric,
    positions: &Positions,
) -> LayoutMetric {
    let in_table = metric.formula.in_table();
    let (scale, unit) = in_table.map_or((1.0, ""), |in_table| in_table.scale_unit());
    let level = if metric.in_tree {
        in_table.and_then(selection::level_of)
    } else {
        None
    };
    LayoutMetric {
        name: distinct_name(request, metric),
        bare_name: metric.formula.name().to_owned(),
        unit: unit.to_owned(),
        is_percentage: unit.starts_with('%') || unit.starts_with("percent"),
        scale,
        definition: metric.formula.text().to_owned(),
        typed: in_table.is_none(),
        formula: metric
            .value
            .as_ref()
            .ok()
            .and_then(|value| compile(value, positions)),
        lacking: metric.value.as_ref().err().map(ToString::to_string),
        threshold: metric
            .threshold
            .as_ref()
            .and_then(|threshold| compile(threshold, positions)),
        beside: column_beside(request, plan, metric).map(|column| positions[column]),
        cgroup: metric.cgroup.clone(),
        staggered: plan.is_staggered(request, &metric.operands),
        assumed_latencies: metric.assumed.clone(),
        requested: metric.requested,
        depth: level.map(|level| level as u8 - 1),
    }
}
