//! Describes a metric: its formula, its events, and the counters that they need.

use std::io;

use serde::Serialize;

use super::text::{row, title};
use crate::cli::terminal::Screen;
use crate::events::{
    AssumedLatency, BoundMetric, Error, Event, Formula, KnownMetrics, Part, Query, Request,
    Resolver,
};
use crate::host::Class;
use crate::plan::{Capacity, Demand};
use crate::text::{counted, listing};

/// All that is told about one metric. It is also the metric's object in JSON.
#[derive(Serialize)]
pub struct DescribedMetric {
    pub name: String,
    kind: &'static str,
    pub description: &'static str,
    pub formula: String,
    scale: f64,
    unit: &'static str,
    groups: Vec<&'static str>,
    threshold: Option<&'static str>,
    events: Vec<String>,
    counters: Vec<CountersNeeded>,
    assumed_latencies: Vec<AssumedLatency>,
    /// Why it can have no value on this machine.
    lacking: Option<String>,
}

/// The general counters of one PMU that it takes to count all of a metric's operands at once.
#[derive(Serialize)]
struct CountersNeeded {
    pmu: String,
    needed: u32,
    available: Option<u32>,
}

/// Describes the metrics of `list`, which is anything that `-M` takes.
pub fn describe(resolver: Resolver, list: &str) -> Result<Vec<DescribedMetric>, Error> {
    let query = Query {
        metrics: vec![list.to_owned()],
        no_thresholds: true,
        ..Query::default()
    };
    let request = Request::new(resolver, &query)?;
    let metrics = request.metrics.iter();
    Ok(metrics
        .map(|metric| describe_one(&request, metric))
        .collect())
}

fn describe_one(request: &Request, metric: &BoundMetric) -> DescribedMetric {
    let operands = metric.operands.iter();
    let events: Vec<&Event> = operands.map(|&id| &request.columns[id].event).collect();
    let mut described = DescribedMetric {
        name: metric.formula.name().to_owned(),
        kind: "metric",
        description: "",
        formula: metric.formula.text().to_owned(),
        scale: 1.0,
        unit: "",
        groups: Vec::new(),
        threshold: None,
        events: events.iter().map(|event| event.name.clone()).collect(),
        counters: counters_needed(&events),
        assumed_latencies: metric.assumed.clone(),
        lacking: metric.value.as_ref().err().map(ToString::to_string),
    };
    if let Some(in_table) = metric.formula.in_table() {
        described.description = in_table.brief();
        (described.scale, described.unit) = in_table.scale_unit();
        described.groups = in_table.groups().collect();
        described.threshold = in_table.threshold();
    }
    described
}

fn counters_needed(events: &[&Event]) -> Vec<CountersNeeded> {
    let mut parts: Vec<&Part> = events.iter().flat_map(|event| &event.parts).collect();
    parts.retain(|part| part.pmu.class != Class::Software);
    parts.sort_by_key(|part| &part.pmu.name);

    let mut needs = Vec::new();
    for of_one_pmu in parts.chunk_by(|a, b| a.pmu == b.pmu) {
        let pmu = &of_one_pmu[0].pmu;
        let demands: Vec<Demand> = of_one_pmu.iter().map(|part| Demand::of(part)).collect();
        needs.push(CountersNeeded {
            pmu: pmu.name.clone(),
            needed: Capacity::idle(0).general_needed(&demands),
            available: pmu.nominal_counters(),
        });
    }
    needs
}

pub fn print(screen: &mut Screen, metric: &DescribedMetric) -> io::Result<()> {
    let mut unit = metric.unit.to_owned();
    if metric.scale != 1.0 {
        unit += &format!(" (the formula times {})", metric.scale);
    }
    let mut counters: Vec<String> = metric.counters.iter().map(word_need).collect();
    if counters.is_empty() && metric.lacking.is_none() {
        counters.push("none".to_owned());
    }

    title(screen, &metric.name, metric.description)?;
    row(screen, "Formula", &metric.formula)?;
    row(screen, "Unit", &unit)?;
    row(screen, "Groups", &metric.groups.join(", "))?;
    row(screen, "Threshold", metric.threshold.unwrap_or_default())?;
    row(screen, "Events", &metric.events.join(", "))?;
    row(screen, "Counters", &counters.join("; "))?;
    if !metric.assumed_latencies.is_empty() {
        let latencies = listing(&metric.assumed_latencies);
        let text = format!("{latencies}: the table's typical latency, which is not measured");
        row(screen, "Assumes", &text)?;
    }
    row(
        screen,
        "Caution",
        metric.lacking.as_deref().unwrap_or_default(),
    )
}

fn word_need(need: &CountersNeeded) -> String {
    let counters = counted(need.needed as usize, "general counter", "general counters");
    let mut text = format!("{counters} of {}", need.pmu);
    if let Some(available) = need.available {
        text += &format!(", which has {available}");
        if need.needed > available {
            text += ", so they are multiplexed";
        }
    }
    text
}

/// Every metric of the machine with its operands, for finding those that use an event.
pub struct MetricUsers(Vec<(&'static str, Vec<Event>)>);

impl MetricUsers {
    pub fn new(resolver: Resolver) -> Result<Self, Error> {
        let metrics = resolver.catalog.metrics()?;
        let known: KnownMetrics = metrics.iter().copied().map(Formula::Table).collect();
        let mut users = Vec::new();
        for metric in metrics {
            let operands = Formula::Table(metric).operands(resolver, &known);
            users.push((metric.name(), operands));
        }
        Ok(Self(users))
    }

    /// The names of the metrics that use `event`, whatever its modifiers.
    pub fn of(&self, event: &Event) -> Vec<&'static str> {
        let mut names = Vec::new();
        for (name, operands) in &self.0 {
            if operands.iter().any(|operand| overlap(operand, event)) {
                names.push(*name);
            }
        }
        names
    }
}

/// Whether two events count the same thing on some PMU.
fn overlap(a: &Event, b: &Event) -> bool {
    if a.tool.is_some() {
        return a.tool == b.tool;
    }
    a.parts
        .iter()
        .any(|a| b.parts.iter().any(|b| have_same_code(a, b)))
}

fn have_same_code(a: &Part, b: &Part) -> bool {
    if a.pmu != b.pmu || a.kind != b.kind {
        return false;
    }
    match a.config {
        Ok(_) => a.config == b.config,
        Err(_) => a.terms() == b.terms(),
    }
}
