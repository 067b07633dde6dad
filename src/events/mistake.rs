//! Mistakes at one place in an event list or a formula.

use std::fmt::{self, Display};

use super::catalog::Leads;
use crate::grammar::{Problem, SyntaxError};
use crate::host::CpuListError;
use crate::text::{Printable, Span, listing};

/// A fault, with the place in a text where it lies.
#[derive(Debug)]
pub struct Mistake {
    pub fault: Fault,
    pub text: String,
    pub span: Span,
    /// The metric that was being bound, if the text is a formula.
    pub metric: Option<String>,
    /// The file of the user's tables that has the text, if it comes from there.
    pub file: Option<&'static str>,
    pub suggestion: Option<Suggestion>,
}

/// What is wrong with a piece of an event list or a formula.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Fault {
    #[error("{0}")]
    Syntax(Problem),

    #[error("unknown event `{name}`")]
    UnknownEvent { name: String },
    #[error("unknown PMU or event `{name}`")]
    UnknownPmuOrEvent { name: String },
    #[error("{pmu} has no event or field `{name}`")]
    UnknownOnPmu { pmu: String, name: String },
    #[error("tool has no event `{name}`")]
    UnknownToolEvent { name: String },
    #[error("no tracepoint matches `{pattern}`")]
    UnknownTracepoint { pattern: String },

    #[error("expected an event between the slashes")]
    NoToolEvent,
    #[error("a second event between one pair of slashes")]
    SecondEvent,
    #[error("{0}")]
    NotCpus(CpuListError),
    /// No PMU format describes the event, so it has no fields at all.
    #[error("this kind of event has no field `{field}`")]
    TakesNoFields { field: String },
    #[error("{pmu} has no field `{field}`")]
    NoSuchField { pmu: String, field: String },
    /// The driver's own terms for the event leave this field to the user.
    #[error("this event needs a value for `{field}`: add {field}=N")]
    NeedsValue { field: String },
    #[error(
        "`{}` is not a number of up to 64 bits (hex needs 0x)",
        Printable(value)
    )]
    NotANumber { value: String },
    #[error("{value:#x} is too wide for `{field}`, which goes up to {most:#x} on {pmu}")]
    TooWide {
        pmu: String,
        field: String,
        value: u64,
        most: u64,
    },
    #[error("a raw code has 64 bits at most")]
    RawCodeTooLong,

    #[error("an operand must be one event")]
    OperandIsAList,
    #[error("an operand must be one event, but this means {}", listing(events))]
    AmbiguousOperand { events: Vec<String> },
    #[error("unknown literal")]
    UnknownLiteral,
}

/// What was found out about what the author of a mistake may have meant.
#[derive(Debug)]
pub enum Suggestion {
    /// An event was meant.
    Event(Leads),
    /// Either an event was meant, or one of these PMUs.
    PmuOrEvent { pmus: Vec<String>, leads: Leads },
    /// This field's name is much like the one that was typed.
    NearField(String),
    /// No field's name is like it; these are all that the PMU has.
    AllFields(Vec<String>),
    /// These tracepoints' names, of which there may be none, are much like it.
    NearTracepoints(Vec<String>),
    /// One of the events that pmuctl measures by itself was meant.
    ToolEvent,
    /// A minus sign touches the name, so it may have been meant as a hyphen within the name.
    Hyphen,
}

impl Mistake {
    pub(super) fn new(text: &str, span: &Span, fault: Fault) -> Self {
        Self {
            fault,
            text: text.to_owned(),
            span: span.clone(),
            metric: None,
            file: None,
            suggestion: None,
        }
    }

    pub(super) fn suggesting(mut self, suggestion: Suggestion) -> Self {
        self.suggestion = Some(suggestion);
        self
    }
}

impl Fault {
    /// Whether the text might be right on another machine, which has the name that this one lacks.
    pub fn is_unknown_name(&self) -> bool {
        matches!(
            self,
            Self::UnknownEvent { .. }
                | Self::UnknownPmuOrEvent { .. }
                | Self::UnknownOnPmu { .. }
                | Self::UnknownToolEvent { .. }
                | Self::UnknownTracepoint { .. }
        )
    }
}

impl From<SyntaxError> for Mistake {
    fn from(error: SyntaxError) -> Self {
        Self::new(&error.text, &error.span, Fault::Syntax(error.problem))
    }
}

impl Display for Mistake {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(file) = self.file {
            write!(f, "{file}: ")?;
        }
        if let Some(metric) = &self.metric {
            write!(f, "metric {metric}: ")?;
        }
        write!(f, "{}", self.fault)
    }
}

impl std::error::Error for Mistake {}
