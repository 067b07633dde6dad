//! Metrics, before and after their formulas are bound to a machine's events.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{ColumnId, Event, Fault, Resolver, Unknowable, bind};
use crate::grammar::expr::Expr;
use crate::table::TableMetric;

/// A metric whose names have not yet been looked up.
#[derive(Clone, PartialEq)]
pub enum Formula {
    Table(TableMetric),
    /// The user defined it, as `name=text`.
    Typed {
        name: String,
        text: String,
    },
}

impl Formula {
    pub fn name(&self) -> &str {
        match self {
            Self::Table(metric) => metric.name(),
            Self::Typed { name, .. } => name,
        }
    }

    pub fn text(&self) -> &str {
        match self {
            Self::Table(metric) => metric.formula(),
            Self::Typed { text, .. } => text,
        }
    }

    pub fn in_table(&self) -> Option<TableMetric> {
        match self {
            Self::Table(metric) => Some(*metric),
            Self::Typed { .. } => None,
        }
    }

    pub(super) fn is_typed(&self) -> bool {
        matches!(self, Self::Typed { .. })
    }

    /// The PMU that it belongs to, as each metric of a hybrid CPU does.
    pub fn pmu(&self) -> Option<&'static str> {
        self.in_table()?.pmu()
    }

    /// The events that it reads, which are none if it cannot be bound on this machine.
    pub fn operands(&self, resolver: Resolver, known: &[Self]) -> Vec<Event> {
        bind::operands(resolver, known, self)
    }
}

/// A metric of a request, whose formula reads the request's columns.
#[derive(Clone)]
pub struct BoundMetric {
    pub formula: Formula,
    /// The expression for its value. Each slot is the index of a column.
    pub value: Result<Expr, Uncomputable>,
    /// An expression over the same slots, which is true when the value is worth attention.
    pub threshold: Option<Expr>,
    /// The latencies that its value takes from a table, in place of measuring them.
    pub assumed: Vec<AssumedLatency>,
    /// The columns that it reads.
    pub operands: Vec<ColumnId>,
    /// The column whose row shows it.
    pub row: Option<ColumnId>,
    pub cgroup: Option<String>,
    /// False for the rates that come with the default events, which are dropped if they cannot be
    /// had.
    pub requested: bool,
    /// Whether it was asked for as a node of the top-down tree.
    pub in_tree: bool,
}

/// This is a table's typical figure for a latency that a formula asks for with `EVENT:R`. Only
/// sampling could measure the real one.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct AssumedLatency {
    pub event: String,
    pub cycles: f64,
}

impl fmt::Display for AssumedLatency {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} cycles for {}", self.cycles, self.event)
    }
}

/// Why a metric whose formula is right can have no value on this machine.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Uncomputable {
    /// perf puts in 0, which gives a believable wrong value.
    #[error("it needs {operand}, a latency that only sampling can measure and no table states")]
    NeedsSampling { operand: String },
    #[error("it needs {operand}, which is in no table; only the machine's own kernel can name it")]
    NamedByKernel { operand: String },
    #[error("it needs {operand}, which this machine lacks")]
    Missing { operand: String },
    #[error("it needs {operand}, which is ambiguous here ({fault})")]
    Ambiguous { operand: String, fault: Box<Fault> },
    /// The machine has the event, but not as the formula spells it.
    #[error("it needs {operand}, which this machine lacks ({fault})")]
    Misfit { operand: String, fault: Box<Fault> },
    #[error("#{name} is unknown: {why}")]
    UnknownLiteral { name: String, why: Unknowable },
}
