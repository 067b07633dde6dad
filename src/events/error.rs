//! What can go wrong in looking events and metrics up.

use super::Mistake;
use crate::grammar::SyntaxError;
use crate::host::TracefsError;
use crate::table;
use crate::text::{Printable, listing};

/// Why a query cannot be made into a request. Each `cpu` is the CPU's name, as its catalog has it.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Something is wrong at one place in an event list or a formula.
    #[error(transparent)]
    Mistake(Box<Mistake>),
    #[error(transparent)]
    Table(#[from] table::Error),
    #[error(transparent)]
    Tracefs(#[from] TracefsError),

    #[error("unknown metric or group `{}`", Printable(name))]
    UnknownMetric {
        name: String,
        cpu: String,
        /// Whether there is a table for the CPU. Without one, nothing is known of what it lacks.
        has_table: bool,
        /// The other CPU models that have it.
        elsewhere: Vec<String>,
        /// The metrics and groups whose names are much like it.
        near: Vec<String>,
    },
    #[error(
        "`{}` is not available on {cpu}: only the built-in tables define it",
        Printable(name)
    )]
    GroupNotBuiltIn { name: String, cpu: String },
    /// The CPU's table says why it cannot have this group.
    #[error("`{group}` is not available on {cpu}: {reason}")]
    GroupUnavailable {
        group: &'static str,
        cpu: String,
        reason: &'static str,
    },
    #[error("`topdown` is not available on {cpu}: no table has top-down metrics for it")]
    NoTopdown { cpu: String },
    #[error(
        "`{}` belongs to {pmu}, and none of its CPUs is online",
        Printable(name)
    )]
    MetricOfOfflineCore { name: String, pmu: &'static str },
    #[error("`{}` cannot name a metric", Printable(name))]
    BadMetricName { name: String },
    #[error("two different metrics are called `{name}`")]
    DuplicateMetric { name: String },

    #[error("the filter '{}' has no tracepoint to apply to", Printable(filter))]
    FilterWithoutTracepoint { filter: String },
    #[error("there are more cgroups than events")]
    TooManyCgroups,

    #[error("unknown model `{}`", Printable(name))]
    UnknownModel { name: String, known: Vec<String> },
    #[error("`{}` could mean {}", Printable(name), listing(models))]
    AmbiguousModel { name: String, models: Vec<String> },
    /// Every CPU that the model's patterns match gets an earlier model's table.
    #[error("no CPU id leads to {model}")]
    UnreachableModel { model: String },

    /// The kind of core that counting was to be restricted to is offline.
    #[error("none of the CPUs of {pmu} is online")]
    OfflineCoreKind { kind: String, pmu: String },
    #[error("there is no kind of core called `{}`", Printable(kind))]
    UnknownCoreKind { kind: String, pmus: Vec<String> },
    /// Events were to be narrowed to a PMU that the machine does not have.
    #[error("there is no PMU called `{}`", Printable(name))]
    UnknownPmu { name: String, pmus: Vec<String> },

    #[error("no PMU of this machine counts the traffic of a PCIe root port")]
    NoRootPorts,
    #[error("there is no PCIe root port at `{}`", Printable(address))]
    UnknownRootPort { address: String },
}

impl Error {
    /// Whether the text names an event, a PMU, a metric or a group that this machine does not have.
    pub fn is_unknown_name(&self) -> bool {
        match self {
            Self::Mistake(mistake) => mistake.fault.is_unknown_name(),
            Self::UnknownMetric { .. } | Self::GroupNotBuiltIn { .. } => true,
            _ => false,
        }
    }
}

impl From<Mistake> for Error {
    fn from(mistake: Mistake) -> Self {
        Self::Mistake(Box::new(mistake))
    }
}

impl From<SyntaxError> for Error {
    fn from(error: SyntaxError) -> Self {
        Mistake::from(error).into()
    }
}
