//! Metrics, before and after their formulas are bound to a machine's events.

use std::collections::HashMap;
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

    /// The file of the user's tables that defines it, if one does.
    pub(super) fn file(&self) -> Option<&'static str> {
        self.in_table()?.file()
    }

    pub(super) fn is_typed(&self) -> bool {
        matches!(self, Self::Typed { .. })
    }

    /// The PMU that it belongs to, as each metric of a hybrid CPU does.
    pub fn pmu(&self) -> Option<&'static str> {
        self.in_table()?.pmu()
    }

    /// The events that it reads, which are none if it cannot be bound on this machine.
    pub fn operands(&self, resolver: Resolver, known: &KnownMetrics) -> Vec<Event> {
        bind::operands(resolver, known, self)
    }
}

/// These are the metrics that a name in a formula may refer to. A table may have very many.
#[derive(Default)]
pub struct KnownMetrics {
    /// The keys are in lower case, and the metrics of each are in order of precedence.
    by_name: HashMap<String, Vec<Formula>>,
    typed_texts: Vec<String>,
}

impl KnownMetrics {
    pub(super) fn named(&self, name: &str) -> &[Formula] {
        let namesakes = self.by_name.get(&name.to_ascii_lowercase());
        namesakes.map_or(&[], Vec::as_slice)
    }

    /// The first by name of the metrics in the user's tables that have this formula.
    pub(super) fn in_file_with_text(&self, text: &str) -> Option<&Formula> {
        let all = self.by_name.values().flatten();
        all.filter(|formula| formula.file().is_some() && formula.text() == text)
            .min_by_key(|formula| formula.name())
    }

    /// Whether `text` is a formula of the user's, as against one from a table.
    pub(super) fn is_typed(&self, text: &str) -> bool {
        self.typed_texts.iter().any(|typed| typed == text)
    }
}

impl FromIterator<Formula> for KnownMetrics {
    fn from_iter<I: IntoIterator<Item = Formula>>(in_order_of_precedence: I) -> Self {
        let mut known = Self::default();
        for formula in in_order_of_precedence {
            if formula.is_typed() {
                known.typed_texts.push(formula.text().to_owned());
            }
            let name = formula.name().to_ascii_lowercase();
            known.by_name.entry(name).or_default().push(formula);
        }
        known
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
    #[error("its table gives it a ScaleUnit of 0, which would make every value 0")]
    ZeroScale,
    #[error("#{name} is unknown: {why}")]
    UnknownLiteral { name: String, why: Unknowable },
}
