//! Chooses the events and metrics that `watch` follows, and names them.

use crate::cli::output::terminal::legend::Mark;
use crate::cli::output::terminal::names::{self, NamedEvent, NamedMetric};
use crate::results::dashboard::Quantity;
use crate::results::{Layout, LayoutMetric, LayoutMetricId, Source};
use crate::text::Printable;

/// A caption is all that the screen says of one quantity, whatever its value. Its text is escaped.
pub struct Caption {
    pub quantity: Quantity,
    pub name: String,
    pub unit: String,
    /// Its depth in the top-down tree, if it is in it.
    pub depth: Option<u8>,
    pub is_percentage: bool,
    pub assumes_latency: bool,
    /// Why it can have no value in any row, if that is so.
    pub excuse: Option<String>,
}

impl Caption {
    pub fn is_event(&self) -> bool {
        matches!(self.quantity, Quantity::Event(_))
    }
}

/// The metrics that were asked for come first, then the events, then the ratios that come unasked.
pub fn captions(layout: &Layout) -> Vec<Caption> {
    let mut captions = Vec::new();
    let mut unasked = Vec::new();
    // The layout's own metrics come first, in their order.
    for (place, named) in names::metrics(layout).into_iter().enumerate() {
        let quantity = if place < layout.metrics.len() {
            Quantity::Metric(LayoutMetricId::new(place))
        } else {
            Quantity::Ratio(Box::new(named.metric.clone()))
        };
        if named.metric.requested {
            captions.push(of_metric(layout, quantity, named));
        } else if !is_rate(&named) && excuse(layout, &named.metric).is_none() {
            unasked.push(of_metric(layout, quantity, named));
        }
    }
    for named in names::events(layout) {
        captions.push(of_event(layout, named));
    }
    captions.append(&mut unasked);
    captions
}

/// An event's own line is a rate already, and one for each CPU second would seem to contradict it.
fn is_rate(named: &NamedMetric) -> bool {
    named.heading.contains(Mark::PerCpuSecond.sign())
}

fn of_event(layout: &Layout, named: NamedEvent) -> Caption {
    let column = &layout.columns[named.column];
    let per_second = if column.is_level() { "" } else { "/s" };
    Caption {
        quantity: Quantity::Event(named.column),
        name: named.name,
        unit: named.unit + per_second,
        depth: None,
        is_percentage: false,
        assumes_latency: false,
        excuse: (column.source == Source::Unsupported).then(|| "not supported".to_owned()),
    }
}

fn of_metric(layout: &Layout, quantity: Quantity, named: NamedMetric) -> Caption {
    let metric = &named.metric;
    let mut caption = Caption {
        quantity,
        name: named.name,
        unit: named.unit,
        depth: metric.depth,
        is_percentage: metric.is_percentage,
        assumes_latency: metric.assumes_latency(),
        excuse: excuse(layout, metric),
    };
    if !metric.requested {
        // Its heading, such as `IPC`, is all the unit that it needs.
        caption.name = named.heading;
        caption.unit.clear();
    } else if metric.is_percentage {
        caption.unit = format!("% {}", caption.unit).trim_end().to_owned();
    }
    caption
}

fn excuse(layout: &Layout, metric: &LayoutMetric) -> Option<String> {
    let Some(formula) = &metric.formula else {
        let lacking = metric.lacking.as_deref().unwrap_or_default();
        return Some(format!("no value: {}", Printable(lacking)));
    };
    let mut operands = formula.slots().map(|slot| &layout.columns[slot]);
    // A formula that has a choice may never read the operand that is missing.
    if operands.all(|column| column.source == Source::Unsupported) {
        let name = &layout.columns[formula.slots().next()?].name;
        return Some(format!("no value: {} is not supported", Printable(name)));
    }
    None
}
