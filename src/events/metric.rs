//! Binds a metric's formula to this machine's events.

use super::literals::{self, Coverage, Literal};
use super::{Error, Event, Origin, Part, Resolver, Unknowable};
use crate::grammar::expr::{self, BindError, Binding, Expr, Function, Name, Scope};
use crate::grammar::spec::{self, Modifiers};
use crate::host::matches_pmu;
use crate::table;
use crate::table::generic::{Code, Tool};
use crate::text::{Pointed, listing};

/// A metric before it is bound: from a table, or from `-M name=formula`.
#[derive(Clone, PartialEq)]
pub enum Formula {
    Table(table::Metric),
    Typed { name: String, text: String },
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

    pub fn in_table(&self) -> Option<table::Metric> {
        match self {
            Self::Table(metric) => Some(*metric),
            Self::Typed { .. } => None,
        }
    }

    pub fn pmu(&self) -> Option<&'static str> {
        self.in_table()?.pmu()
    }

    /// The events that it reads; none if it cannot be bound here.
    pub fn operands(&self, resolver: Resolver, known: &[Self]) -> Vec<Event> {
        let mut scope = Operands::new(resolver, Coverage::default(), known, self);
        if matches!(scope.bind(self.text()), Ok(Ok(_))) {
            scope.events
        } else {
            Vec::new()
        }
    }
}

/// Why a metric whose formula is right can have no value on this machine.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Uncomputable {
    /// perf puts in the table's average, which is not a measurement of this run.
    #[error("it needs {operand}, which is a retirement latency that only sampling can measure")]
    NeedsSampling { operand: String },
    #[error("it needs {operand}, which is in no table; only the machine's own kernel can name it")]
    NamedByKernel { operand: String },
    #[error("it needs {operand}, which this machine lacks")]
    Missing { operand: String },
    #[error("it needs {operand}, which is ambiguous here ({cause})")]
    Ambiguous { operand: String, cause: String },
    #[error("it needs {operand}, which this machine lacks ({cause})")]
    Misfit { operand: String, cause: String },
    #[error("#{name} is unknown: {why}")]
    UnknownLiteral { name: String, why: Unknowable },
}

#[derive(Clone)]
pub struct Metric {
    pub formula: Formula,
    /// Over slots, or what the machine lacks for it.
    pub value: Result<Expr, Uncomputable>,
    /// True when the value is worth attention.
    pub threshold: Option<Expr>,
    /// The request's columns that it reads. Once in a request, slots are columns too.
    pub operands: Vec<super::ColumnId>,
    /// The column whose row shows it.
    pub row: Option<super::ColumnId>,
    pub cgroup: Option<String>,
    /// False for the rates that come with the default events, which are dropped if they cannot be had.
    pub requested: bool,
    /// Whether `--topdown` asked for it.
    pub in_tree: bool,
}

/// What names mean in one metric's formula. Slots index `events`.
pub(super) struct Operands<'a> {
    resolver: Resolver<'a>,
    coverage: Coverage,
    /// The metrics that a name may refer to, in order of precedence.
    known: &'a [Formula],
    formula: &'a Formula,
    pub events: Vec<Event>,
    /// A literal that the machine cannot tell. The events can be counted all the same.
    pub unknown_literal: Option<Uncomputable>,
    /// What the machine lacks, once binding has stopped for it.
    lack: Option<Uncomputable>,
    /// An error that is not about the formula, such as a broken table.
    failure: Option<Error>,
}

impl<'a> Operands<'a> {
    pub fn new(
        resolver: Resolver<'a>,
        coverage: Coverage,
        known: &'a [Formula],
        formula: &'a Formula,
    ) -> Self {
        Self {
            resolver,
            coverage,
            known,
            formula,
            events: Vec::new(),
            unknown_literal: None,
            lack: None,
            failure: None,
        }
    }

    /// The inner error says what the machine lacks.
    pub fn bind(&mut self, text: &str) -> Result<Result<Expr, Uncomputable>, Error> {
        let bound = expr::bind(text, self);
        match (self.failure.take(), bound) {
            (Some(failure), _) => Err(failure),
            (None, Err(BindError::Invalid(mut error))) => {
                error.message = format!("metric {}: {}", self.formula.name(), error.message);
                Err(error.into())
            }
            (None, Err(BindError::Lacking(operand))) => Ok(Err(self
                .lack
                .take()
                .unwrap_or(Uncomputable::Missing { operand }))),
            (None, Ok(expr)) => Ok(Ok(expr)),
        }
    }

    fn is_typed(&self, text: &str) -> bool {
        self.known
            .iter()
            .any(|known| known.in_table().is_none() && known.text() == text)
    }

    /// All that a name may mean. A metric that belongs to a PMU, as each of a hybrid CPU's does,
    /// means that PMU unless the formula says otherwise.
    fn meanings(&self, name: &str, advises: bool) -> Result<Vec<Event>, Error> {
        let resolver = if advises {
            self.resolver
        } else {
            self.resolver.quietly()
        };
        let mut events = match &spec::parse(name)?[..] {
            [item] if item.braces.is_none() => {
                resolver.resolve(name, &item.events[0], Modifiers::default())?
            }
            _ => {
                return Err(
                    Pointed::new(name, 0..name.len(), "an operand must be one event").into(),
                );
            }
        };
        let Some(own) = self.formula.pmu() else {
            return Ok(events);
        };
        let is_own = |event: &Event| {
            event
                .parts
                .iter()
                .any(|part| matches_pmu(own, &part.pmu.name))
        };
        if events.iter().any(is_own) {
            events.retain(is_own);
        }
        for event in &mut events {
            if event.parts.iter().any(|part| part.pmu.name == own) {
                event.parts.retain(|part| part.pmu.name == own);
            }
        }
        Ok(events)
    }

    /// The one event that a name means.
    fn event(&self, name: &str, advises: bool) -> Result<Event, Error> {
        let mut events = self.meanings(name, advises)?;
        if events.len() == 1 {
            return Ok(events.remove(0));
        }
        let names = listing(events.iter().map(|event| &event.name));
        let error = Pointed::new(
            name,
            0..name.len(),
            format!("an operand must be one event, but this means {names}"),
        );
        Err(error
            .advise("Name one of them, with `@` for `/` and `\\-` for `-`.")
            .into())
    }

    fn refusal(&mut self, error: Error, name: &Name, text: &str) -> BindError {
        let (is_typed, is_unknown) = (self.is_typed(text), matches!(error, Error::Unknown(_)));
        match error {
            Error::Invalid(inner) | Error::Unknown(inner) if is_typed => {
                let minus = text[name.span.end..].starts_with('-')
                    || text[..name.span.start].ends_with('-');
                let advice = if minus {
                    Some("In a formula `-` subtracts; within a name write `\\-`, as in page\\-faults.".to_owned())
                } else {
                    inner.advice
                };
                BindError::Invalid(Pointed {
                    advice,
                    ..Pointed::new(text, name.span.clone(), inner.message)
                })
            }
            Error::Invalid(inner) | Error::Unknown(inner) => {
                let operand = name.text.clone();
                self.lack = Some(match inner.message {
                    _ if operand.ends_with(":R") || operand.ends_with("/R") => {
                        Uncomputable::NeedsSampling { operand }
                    }
                    _ if is_unknown && !self.resolver.catalog.host.is_local() => {
                        Uncomputable::NamedByKernel { operand }
                    }
                    _ if is_unknown => Uncomputable::Missing { operand },
                    cause if self.meanings(&operand, false).is_ok() => {
                        Uncomputable::Ambiguous { operand, cause }
                    }
                    cause => Uncomputable::Misfit { operand, cause },
                });
                BindError::Lacking(name.text.clone())
            }
            other => {
                self.failure = Some(other);
                BindError::Lacking(String::new())
            }
        }
    }
}

impl Scope for Operands<'_> {
    fn name(&mut self, name: &Name, text: &str) -> Result<Binding, BindError> {
        let is_named = |known: &&Formula| known.name().eq_ignore_ascii_case(&name.text);
        let own_kind = self
            .known
            .iter()
            .filter(is_named)
            .find(|known| known.pmu() == self.formula.pmu());
        let metric = own_kind.or_else(|| self.known.iter().find(is_named));
        // A metric may be named after the event that it rescales, so within itself the event wins.
        if let Some(metric) =
            metric.filter(|metric| metric.text() != text || self.event(&name.text, false).is_err())
        {
            return Ok(Binding::Formula(metric.text().to_owned()));
        }
        let event = self
            .event(&name.text, self.is_typed(text))
            .map_err(|error| self.refusal(error, name, text))?;
        if let Some(Tool::Fact { name: fact, .. }) = event.tool {
            let literal = Name {
                text: fact.name().to_owned(),
                span: name.span.clone(),
            };
            return self.literal(&literal, text).map(Binding::Number);
        }
        let is_time = event.tool.is_some();
        let slot = self
            .events
            .iter()
            .position(|known| known.counts_same_as(&event))
            .unwrap_or_else(|| {
                self.events.push(event);
                self.events.len() - 1
            });
        Ok(if is_time {
            Binding::Seconds(slot)
        } else {
            Binding::Slot(slot)
        })
    }

    fn literal(&mut self, name: &Name, text: &str) -> Result<f64, BindError> {
        match literals::value(&name.text, self.resolver.catalog, self.coverage) {
            Some(Literal::Known(value)) => Ok(value),
            Some(Literal::Unknown(reason)) => {
                self.unknown_literal = Some(Uncomputable::UnknownLiteral {
                    name: name.text.clone(),
                    why: reason,
                });
                Ok(f64::NAN)
            }
            None => Err(BindError::Invalid(
                Pointed::new(text, name.span.clone(), "unknown literal")
                    .advise(format!("The literals are {}.", literals::NAMES)),
            )),
        }
    }

    fn query(&mut self, function: Function, name: &Name, text: &str) -> Result<f64, BindError> {
        if function == Function::MatchesCpu {
            return Ok(self
                .resolver
                .catalog
                .host
                .id()
                .is_some_and(|id| id.matches(&name.text))
                .into());
        }
        if function == Function::HasEvent {
            let events = self.meanings(&name.text, false).unwrap_or_default();
            let is_offered = |event: &Event| match event.tool {
                Some(Tool::Fact { value, .. }) => value.is_some(),
                _ => event.parts.iter().all(|part| self.is_offered(part)),
            };
            return Ok(events.iter().any(is_offered).into());
        }
        let event = self.event(&name.text, false);
        event
            .map(|event| event.parts.len().max(1) as f64)
            .map_err(|error| self.refusal(error, name, text))
    }
}

impl Operands<'_> {
    /// Generic names resolve everywhere. An x86 driver lists in sysfs those that it has; an Arm
    /// driver has the two stall events if it lists their architected namesakes.
    fn is_offered(&self, part: &Part) -> bool {
        let host = &self.resolver.catalog.host;
        match part.origin {
            _ if !host.is_local() => true,
            _ if part.pmu.is_absent() || crate::events::catalog::is_offline(&part.pmu) => false,
            Origin::Generic(code @ Code::Hardware(7 | 8)) => {
                let architected = if code == Code::Hardware(7) {
                    "stall_frontend"
                } else {
                    "stall_backend"
                };
                code.names()
                    .iter()
                    .map(String::as_str)
                    .chain([architected])
                    .any(|name| part.pmu.alias(name).is_some())
            }
            _ => true,
        }
    }
}
