//! What a layout's events and metrics are called on a terminal. All of it is escaped.

use crate::results::{
    Figure, Layout, LayoutColumn, LayoutColumnId, LayoutMetric, LayoutMetricId, RowId, Sheet,
    Target, ratios,
};
use crate::text::Printable;

/// A named event is one of a layout's shown columns, with the words that go with its counts.
pub struct NamedEvent {
    pub column: LayoutColumnId,
    /// This tells it from the other events, by its modifiers, filter or cgroup if need be.
    pub name: String,
    pub unit: String,
}

/// A named metric is one of a layout's metrics or an obvious ratio, with the words that go with
/// its figures.
pub struct NamedMetric {
    pub metric: LayoutMetric,
    /// An obvious ratio is not in the layout, and has none.
    id: Option<LayoutMetricId>,
    pub name: String,
    /// What follows a figure, and says what it is per: `per CPU-second`, `of branches`.
    pub unit: String,
    /// A heading that says all of that in few letters, with no space in it but a name's own.
    pub heading: String,
}

impl NamedMetric {
    pub fn figure(&self, sheet: &Sheet, row: RowId) -> Figure {
        match self.id {
            Some(id) => sheet.figure(row, id),
            None => sheet.evaluate(row, &self.metric),
        }
    }

    /// Whether it comes with this event, without having been asked for.
    pub fn goes_with(&self, event: &NamedEvent) -> bool {
        !self.metric.requested && self.metric.beside == Some(event.column)
    }
}

pub fn events(layout: &Layout) -> Vec<NamedEvent> {
    let mut events = Vec::new();
    for (id, column) in layout.columns.iter_enumerated() {
        if !column.shown {
            continue;
        }
        let unit = match column.unit.as_str() {
            "msec" => "ms",
            unit => unit,
        };
        events.push(NamedEvent {
            column: id,
            name: in_cgroup(&layout.distinct_name(column), &column.cgroup),
            unit: Printable(unit).to_string(),
        });
    }
    events
}

/// The layout's metrics, and then the obvious ratios of its events.
pub fn metrics(layout: &Layout) -> Vec<NamedMetric> {
    let mut metrics = Vec::new();
    for (id, metric) in layout.metrics.iter_enumerated() {
        metrics.push(named(layout, metric.clone(), Some(id)));
    }
    if !layout.view.metric_only {
        for ratio in ratios::unasked(layout) {
            metrics.push(named(layout, ratio, None));
        }
    }
    metrics
}

fn named(layout: &Layout, metric: LayoutMetric, id: Option<LayoutMetricId>) -> NamedMetric {
    let words = words_for(layout, &metric);
    let heading = match words.heading {
        Some(heading) if !metric.requested => heading,
        _ if words.unit.is_empty() => metric.name.clone(),
        _ => format!("{}({})", metric.name, words.unit.replace(' ', "-")),
    };
    NamedMetric {
        id,
        name: in_cgroup(&metric.name, &metric.cgroup),
        unit: Printable(&words.unit).to_string(),
        heading: in_cgroup(&heading, &metric.cgroup),
        metric,
    }
}

/// These are a metric's unit and, for a ratio that comes unasked, a heading in place of its name.
struct Words {
    unit: String,
    heading: Option<String>,
}

impl Words {
    fn new(unit: impl Into<String>, heading: impl Into<String>) -> Self {
        Self {
            unit: unit.into(),
            heading: Some(heading.into()),
        }
    }
}

/// The common table's units are perf's, which scripts read, and which do not say what a rate is per.
fn words_for(layout: &Layout, metric: &LayoutMetric) -> Words {
    let Some((dividend, divisor)) = first_and_last_operands(layout, metric) else {
        return own_words(metric);
    };
    let event = &dividend.name;
    match metric.bare_name.as_str() {
        _ if metric.typed => own_words(metric),
        "CPUs_utilized" if has_idle_time(layout, metric) => {
            Words::new("CPUs, busy or idle", "CPUs-counted")
        }
        "CPUs_utilized" => Words::new("CPUs busy", "CPUs-busy"),
        "cs_per_second" | "migrations_per_second" | "page_faults_per_second" => {
            Words::new("per CPU-second", format!("{event}/CPU-s"))
        }
        "cycles_frequency" if counts_all_modes(dividend) && !has_idle_time(layout, metric) => {
            Words::new("GHz", "GHz")
        }
        "cycles_frequency" => Words::new("billion per CPU-second", format!("{event}(G)/CPU-s")),
        "branch_frequency" => Words::new("million per CPU-second", format!("{event}(M)/CPU-s")),
        "insn_per_cycle" => Words::new("per cycle (IPC)", "IPC"),
        _ if metric.is_percentage && !metric.requested => {
            Words::new(format!("of {}", divisor.name), format!("{event}(%)"))
        }
        _ if !metric.requested => Words {
            unit: format!("{} {}", metric.unit, metric.name).trim().to_owned(),
            heading: Some(metric.name.clone()),
        },
        _ => own_words(metric),
    }
}

/// The table's unit, less the percent sign that the figure carries.
fn own_words(metric: &LayoutMetric) -> Words {
    let unit = metric.unit.trim_start_matches('%');
    Words {
        unit: unit.trim_start_matches("percent").trim().to_owned(),
        heading: None,
    }
}

fn first_and_last_operands<'a>(
    layout: &'a Layout,
    metric: &LayoutMetric,
) -> Option<(&'a LayoutColumn, &'a LayoutColumn)> {
    let formula = metric.formula.as_ref()?;
    let first = formula.slots().next()?;
    let last = formula.slots().last()?;
    Some((&layout.columns[first], &layout.columns[last]))
}

/// Whether a metric's CPU time is that of whole CPUs, whose clock runs on while they are idle and
/// count no cycles.
fn has_idle_time(layout: &Layout, metric: &LayoutMetric) -> bool {
    matches!(layout.target, Target::Cpus(_))
        && !layout.aggregation.is_by_task()
        && metric.cgroup.is_none()
}

/// The cycles of one mode over the time of both are not a clock rate.
fn counts_all_modes(column: &LayoutColumn) -> bool {
    let mut excludes = column.encodings.iter().flat_map(|part| &part.excludes);
    !excludes.any(|mode| mode == "user" || mode == "kernel")
}

pub fn in_cgroup(name: &str, cgroup: &Option<String>) -> String {
    match cgroup {
        Some(cgroup) => format!("{}[{}]", Printable(name), Printable(cgroup)),
        None => Printable(name).to_string(),
    }
}
