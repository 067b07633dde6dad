//! A metric, explained: its formula, its events, and the counters that they need.

use std::io;

use anyhow::Result;
use serde::Serialize;

use super::text::{row, title};
use crate::cli::terminal::Screen;
use crate::events::{Event, Formula, Part, Query, Request, Resolver};
use crate::host::Class;
use crate::plan::{Capacity, Demand};
use crate::text::counted;

#[derive(Serialize)]
pub struct Explained {
    #[serde(skip_serializing_if = "Option::is_none")]
    model: Option<String>,
    pub name: String,
    kind: &'static str,
    pub description: &'static str,
    pub formula: String,
    scale: f64,
    unit: &'static str,
    groups: Vec<&'static str>,
    threshold: Option<&'static str>,
    events: Vec<String>,
    counters: Vec<Need>,
    lacking: Option<String>,
}

impl Explained {
    pub fn of_model(self, model: Option<String>) -> Self {
        Self { model, ..self }
    }
}

/// The general counters of one PMU that it takes to count all of the operands at once.
#[derive(Serialize)]
struct Need {
    pmu: String,
    needed: u32,
    available: Option<u32>,
}

/// `name` is anything that `-M` takes.
pub fn explain(resolver: Resolver, name: &str) -> Result<Vec<Explained>> {
    let request = Request::new(
        resolver,
        &Query {
            metrics: vec![name.to_owned()],
            no_thresholds: true,
            ..Query::default()
        },
    )?;
    let explain = |metric: &crate::events::Metric| {
        let events = || {
            metric
                .operands
                .iter()
                .map(|&operand| &request.columns[operand].event)
        };
        let own = metric.formula.in_table();
        let (scale, unit) = own.map_or((1.0, ""), |own| own.scale_unit());
        Explained {
            model: None,
            name: metric.formula.name().to_owned(),
            kind: "metric",
            description: own.map_or("", |own| own.brief()),
            formula: metric.formula.text().to_owned(),
            scale,
            unit,
            groups: own.into_iter().flat_map(|own| own.groups()).collect(),
            threshold: own.and_then(|own| own.threshold()),
            events: events().map(|event| event.name.clone()).collect(),
            counters: needs(events().flat_map(|event| &event.parts).collect()),
            lacking: metric.value.as_ref().err().map(ToString::to_string),
        }
    };
    Ok(request.metrics.iter().map(explain).collect())
}

fn needs(mut parts: Vec<&Part>) -> Vec<Need> {
    parts.retain(|part| part.pmu.class != Class::Software);
    parts.sort_by_key(|part| &part.pmu.name);
    let need = |same: &[&Part]| {
        let demands: Vec<Demand> = same.iter().map(|part| Demand::of(part)).collect();
        Need {
            pmu: same[0].pmu.name.clone(),
            needed: Capacity::idle(0).general_needed(&demands),
            available: same[0].pmu.nominal_counters(),
        }
    };
    parts.chunk_by(|a, b| a.pmu == b.pmu).map(need).collect()
}

/// Every metric of the machine with its operands, to find those that use an event.
pub struct Users(Vec<(&'static str, Vec<Event>)>);

impl Users {
    pub fn new(resolver: Resolver) -> Result<Self> {
        let metrics = resolver.catalog.metrics()?;
        let known: Vec<Formula> = metrics.iter().copied().map(Formula::Table).collect();
        Ok(Self(
            metrics
                .iter()
                .zip(&known)
                .map(|(metric, formula)| (metric.name(), formula.operands(resolver, &known)))
                .collect(),
        ))
    }

    pub fn of(&self, event: &Event) -> Vec<&'static str> {
        let is_same = |a: &Part, b: &Part| {
            a.pmu == b.pmu
                && a.kind == b.kind
                && if a.config.is_ok() {
                    a.config == b.config
                } else {
                    a.terms() == b.terms()
                }
        };
        let is_it = |operand: &Event| {
            event.tool.is_some() && operand.tool == event.tool
                || operand
                    .parts
                    .iter()
                    .any(|a| event.parts.iter().any(|b| is_same(a, b)))
        };
        self.0
            .iter()
            .filter(|(_, operands)| operands.iter().any(is_it))
            .map(|(name, _)| *name)
            .collect()
    }
}

pub fn print(screen: &mut Screen, metric: &Explained) -> io::Result<()> {
    title(screen, &metric.name, metric.description)?;
    row(screen, "Formula", &metric.formula)?;
    row(
        screen,
        "Unit",
        &if metric.scale == 1.0 {
            metric.unit.to_owned()
        } else {
            format!("{} (the formula times {})", metric.unit, metric.scale)
        },
    )?;
    row(screen, "Groups", &metric.groups.join(", "))?;
    row(screen, "Threshold", metric.threshold.unwrap_or_default())?;
    row(screen, "Events", &metric.events.join(", "))?;
    let need = |Need {
                    pmu,
                    needed,
                    available,
                }: &Need| {
        let text = format!(
            "{} of {pmu}",
            counted(*needed as usize, "general counter", "general counters")
        );
        available.iter().fold(text, |text, all| {
            format!(
                "{text}, which has {all}{}",
                if needed > all {
                    ", so they are multiplexed"
                } else {
                    ""
                }
            )
        })
    };
    let needs: Vec<String> = metric.counters.iter().map(need).collect();
    row(
        screen,
        "Counters",
        &if needs.is_empty() && metric.lacking.is_none() {
            "none".to_owned()
        } else {
            needs.join("; ")
        },
    )?;
    row(
        screen,
        "Caution",
        metric.lacking.as_deref().unwrap_or_default(),
    )
}
