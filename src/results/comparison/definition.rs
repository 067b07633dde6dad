//! What a measurement counts, whatever it is called.

use std::collections::BTreeSet;

use perf_event_open_sys::bindings::{PERF_TYPE_MAX, PERF_TYPE_RAW};

use crate::grammar::spec::{self, BreakpointAccess, EventRef, EventSpec};
use crate::results::{Layout, LayoutColumn, LayoutColumnId, LayoutMetric};

/// A likeness says how nearly two measurements count the same thing. They are in order of nearness.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Likeness {
    Different,
    /// They were asked for in the same way, but another CPU or table gave them other codes.
    OtherEncoding,
    Same,
}

/// A definition says what a measurement counts: the event and its modifiers, or a formula over such.
#[derive(Debug, Clone)]
pub(super) enum Definition {
    WallTime,
    PeakMemory,
    Event(Box<EventDefinition>),
    Metric(Box<MetricDefinition>),
}

impl Definition {
    pub fn of_event(column: &LayoutColumn) -> Self {
        Self::Event(Box::new(EventDefinition::of(column)))
    }

    pub fn of_metric(metric: &LayoutMetric, layout: &Layout) -> Self {
        let mut operands = Vec::new();
        if let Some(formula) = &metric.formula {
            for slot in formula.slots() {
                let column = &layout.columns[LayoutColumnId::new(slot)];
                operands.push(EventDefinition::of(column));
            }
        }
        let metric = metric.clone();
        Self::Metric(Box::new(MetricDefinition { metric, operands }))
    }

    pub fn likeness(&self, other: &Self, is_same_cpu: bool) -> Likeness {
        match (self, other) {
            (Self::WallTime, Self::WallTime) | (Self::PeakMemory, Self::PeakMemory) => {
                Likeness::Same
            }
            (Self::Event(ours), Self::Event(theirs)) => ours.likeness(theirs, is_same_cpu),
            (Self::Metric(ours), Self::Metric(theirs)) => ours.likeness(theirs, is_same_cpu),
            _ => Likeness::Different,
        }
    }

    /// The text that asks for it, which tells it from others of its name.
    pub fn spelling(&self) -> Option<String> {
        match self {
            Self::WallTime | Self::PeakMemory => None,
            Self::Event(event) => Some(event.column.spec.clone()),
            Self::Metric(definition) => {
                let metric = &definition.metric;
                Some(format!("{}={}", metric.name, metric.definition))
            }
        }
    }
}

/// This is an event's column, with what its spec says that its encodings do not.
#[derive(Debug, Clone)]
pub(super) struct EventDefinition {
    column: LayoutColumn,
    referent: Referent,
}

/// A referent is the event that a spec asks for, without its modifiers and the name that it is given.
#[derive(Debug, Clone, PartialEq)]
enum Referent {
    /// An event's or a PMU's name in lower case, followed by the terms.
    Named(Vec<String>),
    /// A tracepoint's number changes from one boot to the next, so only its name is lasting.
    Tracepoint(String),
    Breakpoint {
        address: u64,
        length: Option<u64>,
        access: BreakpointAccess,
    },
}

impl Referent {
    fn of(column: &LayoutColumn) -> Self {
        let entries = spec::parse(&column.spec).unwrap_or_default();
        match entries.first().and_then(|entry| entry.events.first()) {
            Some(event) => Self::of_parsed(event),
            None => Self::Named(vec![column.spec.clone()]),
        }
    }

    fn of_parsed(event: &EventSpec) -> Self {
        match event.refers_to {
            EventRef::Tracepoint { system, name } => Self::Tracepoint(format!("{system}:{name}")),
            EventRef::Breakpoint {
                address,
                length,
                access,
            } => Self::Breakpoint {
                address,
                length,
                access,
            },
            EventRef::Name(name) => {
                let mut words = vec![name.to_ascii_lowercase()];
                for term in event.terms.iter().flatten() {
                    if term.name != "name" {
                        words.push(format!("{}={}", term.name, term.value.unwrap_or_default()));
                    }
                }
                Self::Named(words)
            }
        }
    }
}

/// These are an event's modifiers as they took effect: the levels that it leaves out, and its filter.
type Restrictions<'a> = BTreeSet<(&'a [String], Option<&'a str>)>;

impl EventDefinition {
    fn of(column: &LayoutColumn) -> Self {
        Self {
            column: column.clone(),
            referent: Referent::of(column),
        }
    }

    fn likeness(&self, other: &Self, is_same_cpu: bool) -> Likeness {
        // One table may give an event in MiB where another gives a bare count.
        if self.column.unit != other.column.unit || self.restrictions() != other.restrictions() {
            return Likeness::Different;
        }
        let is_encoded_alike =
            self.column.source == other.column.source && self.column.is_encoded_like(&other.column);
        if self.referent == other.referent {
            return if is_encoded_alike {
                Likeness::Same
            } else {
                Likeness::OtherEncoding
            };
        }
        if is_encoded_alike && self.is_settled_by_encoding(other, is_same_cpu) {
            Likeness::Same
        } else {
            Likeness::Different
        }
    }

    /// Whether events that are spelt differently are one if their encodings agree, as `faults` and
    /// `page-faults` are.
    fn is_settled_by_encoding(&self, other: &Self, is_same_cpu: bool) -> bool {
        match (&self.referent, &other.referent) {
            (Referent::Named(_), Referent::Named(_)) => {
                let mut encodings = self.column.encodings.iter();
                let is_tracepoint = encodings.any(|encoding| encoding.pmu == "tracepoint");
                !is_tracepoint && (is_same_cpu || self.is_generic())
            }
            (
                Referent::Breakpoint { access: ours, .. },
                Referent::Breakpoint { access: theirs, .. },
            ) => ours == theirs,
            _ => false,
        }
    }

    /// Whether its codes are the kernel's own, and so mean the same on every CPU.
    fn is_generic(&self) -> bool {
        let is_fixed = |kind: u32| kind < PERF_TYPE_MAX && kind != PERF_TYPE_RAW;
        let mut encodings = self.column.encodings.iter();
        encodings.all(|encoding| encoding.kind.is_some_and(is_fixed))
    }

    fn restrictions(&self) -> Restrictions<'_> {
        let encodings = self.column.encodings.iter();
        encodings
            .map(|encoding| (&encoding.excludes[..], encoding.filter.as_deref()))
            .collect()
    }
}

/// This is a metric with the events that its formula reads, in the formula's order.
#[derive(Debug, Clone)]
pub(super) struct MetricDefinition {
    metric: LayoutMetric,
    operands: Vec<EventDefinition>,
}

impl MetricDefinition {
    fn likeness(&self, other: &Self, is_same_cpu: bool) -> Likeness {
        let (ours, theirs) = (&self.metric, &other.metric);
        if ours.unit != theirs.unit {
            return Likeness::Different;
        }
        let mut likeness = Likeness::Different;
        if without_spaces(&ours.definition) == without_spaces(&theirs.definition)
            && ours.scale == theirs.scale
            && self.operands.len() == other.operands.len()
        {
            likeness = Likeness::Same;
            for (operand, other_operand) in self.operands.iter().zip(&other.operands) {
                likeness = likeness.min(operand.likeness(other_operand, is_same_cpu));
            }
        }
        // A table's name stands for one meaning on every CPU. A user's own can stand for anything.
        let is_namesake = !ours.typed && !theirs.typed && ours.name == theirs.name;
        if is_namesake && self.restrictions() == other.restrictions() {
            likeness = likeness.max(Likeness::OtherEncoding);
        }
        likeness
    }

    fn restrictions(&self) -> Restrictions<'_> {
        let operands = self.operands.iter();
        operands.flat_map(EventDefinition::restrictions).collect()
    }
}

fn without_spaces(formula: &str) -> String {
    formula.split_whitespace().collect()
}
