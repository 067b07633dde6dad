//! `perf list --json`: one array, with perf's keys. Each key has a line to itself, as in perf, since
//! scripts also read this with grep.

use std::io::{self, Write};

use super::events::{EventType, ListedEvent};
use super::metrics::ListedMetric;
use super::select::Selected;
use super::text::without_full_stop;
use crate::cli::output::escape_controls;
use crate::events::catalog::Catalog;
use crate::host::Host;

pub fn print(selected: &[Selected], catalog: &Catalog, out: &mut dyn Write) -> io::Result<()> {
    out.write_all(b"[")?;
    let mut comma = "";
    for each in selected {
        let object = match each {
            Selected::Event(event) => of_event(event, &catalog.host),
            Selected::Metric(entry, _) => of_metric(entry),
        };
        write!(out, "{comma}\n{{\n{}\n}}", object.lines.join(",\n"))?;
        comma = ",";
    }
    out.write_all(b"\n]\n")
}

/// An object's members, all of which are strings.
#[derive(Default)]
struct Object {
    lines: Vec<String>,
}

impl Object {
    /// A key with nothing to say is left out.
    fn add(&mut self, key: &str, value: &str) {
        if !value.is_empty() {
            let quoted = serde_json::Value::from(value).to_string();
            self.lines
                .push(format!("\t\"{key}\": {}", escape_controls(&quoted)));
        }
    }
}

fn of_event(event: &ListedEvent, host: &Host) -> Object {
    let mut object = Object::default();
    object.add("Unit", event.unit.as_deref().unwrap_or_default());
    object.add("Topic", event.topic.unwrap_or_default());
    object.add("EventName", &event.name);
    object.add("EventAlias", event.alias.as_deref().unwrap_or_default());
    if let Some((scale, unit)) = event.scale_unit {
        object.add("ScaleUnit", &scale_unit(scale, unit));
    }
    object.add("EventType", event.event_type.label());
    if event.deprecated {
        object.add("Deprecated", "1");
    }
    object.add("BriefDescription", without_full_stop(&event.brief));
    if event.event_type == EventType::Tracepoint {
        object.add(
            "PublicDescription",
            &event.tracepoint_format(host).unwrap_or_default(),
        );
    } else {
        object.add("PublicDescription", event.detail);
    }
    object.add("Encoding", &event.encoding(host).unwrap_or_default());
    object
}

fn of_metric(entry: &ListedMetric) -> Object {
    let metric = entry.metric;
    let mut object = Object::default();
    object.add("MetricGroup", entry.group);
    object.add("MetricName", metric.name());
    object.add("MetricExpr", metric.formula());
    object.add("MetricThreshold", metric.threshold().unwrap_or_default());
    let (scale, unit) = metric.scale_unit();
    if scale != 1.0 || !unit.is_empty() {
        object.add("ScaleUnit", &scale_unit(scale, unit));
    }
    object.add("BriefDescription", without_full_stop(metric.brief()));
    object.add("Unit", entry.unit());
    object
}

/// A scale and its unit in one word, such as `100%`. A small scale is written as C's `%G` has it.
fn scale_unit(scale: f64, unit: &str) -> String {
    match format!("{scale:E}").split_once("E-") {
        Some((digits, exponent)) if scale < 1e-4 => format!("{digits}E-{exponent:0>2}{unit}"),
        _ => format!("{scale}{unit}"),
    }
}
