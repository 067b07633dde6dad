//! Binds the names in a metric's formula to this machine's events, facts and other metrics.

use super::{
    AssumedLatency, Error, Event, Fault, Formula, KnownMetrics, Mistake, Origin, Part, Resolver,
    Suggestion, Uncomputable, literals,
};
use crate::grammar::expr::{self, BindError, Binding, Expr, Function, Name, Namespace};
use crate::grammar::spec::{self, Modifiers};
use crate::host::matches_pmu;
use crate::table::generic::Tool;

/// A formula whose names have been looked up.
pub(super) struct BoundFormula {
    /// The expression, whose slots index `events`.
    pub expr: Result<Expr, Uncomputable>,
    /// The events that it reads, which are none if there is no expression.
    pub events: Vec<Event>,
    /// The latencies that it takes from a table, which are none if there is no expression.
    pub assumed: Vec<AssumedLatency>,
    /// A literal that the machine cannot tell. The events can be counted all the same.
    pub unknown_literal: Option<Uncomputable>,
}

/// Binds `text`, which is the formula or the threshold of `metric`. A name in it may refer to one
/// of the `known` metrics.
pub(super) fn bind(
    resolver: Resolver,
    known: &KnownMetrics,
    metric: &Formula,
    text: &str,
) -> Result<BoundFormula, Error> {
    let mut finder = OperandFinder::new(resolver, known, metric);
    let outcome = expr::bind(text, &mut finder);
    let expr = match (outcome, finder.blocker) {
        (Ok(expr), _) => Ok(expr),
        (Err(_), Some(Blocker::Machine(why))) => Err(why),
        (Err(_), Some(Blocker::Error(error))) => return Err(blame(metric, known, error)),
        (Err(BindError::Invalid(error)), None) => return Err(blame(metric, known, error.into())),
        (Err(BindError::Lacking(operand)), None) => Err(Uncomputable::Missing { operand }),
    };
    if expr.is_err() {
        finder.events.clear();
        finder.assumed.clear();
    }
    Ok(BoundFormula {
        expr,
        events: finder.events,
        assumed: finder.assumed,
        unknown_literal: finder.unknown_literal,
    })
}

/// The events that `metric` reads, which are none if it cannot be bound.
pub(super) fn operands(resolver: Resolver, known: &KnownMetrics, metric: &Formula) -> Vec<Event> {
    let mut finder = OperandFinder::new(resolver, known, metric);
    match expr::visit_names(metric.text(), &mut finder) {
        Ok(()) => finder.events,
        Err(_) => Vec::new(),
    }
}

/// Says which metric a mistake is in. That may be one that `metric` refers to, in a user's table.
fn blame(metric: &Formula, known: &KnownMetrics, mut error: Error) -> Error {
    if let Error::Mistake(mistake) = &mut error {
        let mut culprit = metric;
        if mistake.text != metric.text()
            && let Some(referred) = known.in_file_with_text(&mistake.text)
        {
            culprit = referred;
        }
        mistake.metric = Some(culprit.name().to_owned());
        mistake.file = culprit.file();
    }
    error
}

/// What stopped a formula from being bound.
enum Blocker {
    /// The formula is right, but not for this machine.
    Machine(Uncomputable),
    /// The formula is wrong, or a table is broken.
    Error(Error),
}

/// This answers the binder's questions about the names in one metric's formula.
struct OperandFinder<'a> {
    resolver: Resolver<'a>,
    known: &'a KnownMetrics,
    metric: &'a Formula,
    events: Vec<Event>,
    assumed: Vec<AssumedLatency>,
    unknown_literal: Option<Uncomputable>,
    /// Why binding was stopped, which is more than the binder's own error can hold.
    blocker: Option<Blocker>,
}

impl Namespace for OperandFinder<'_> {
    fn name(&mut self, name: &Name, text: &str) -> Result<Binding, BindError> {
        if let Some(metric) = self.metric_named(&name.text) {
            // A metric may be named after the event that it rescales, so within itself the event
            // wins.
            let is_itself = metric.text() == text;
            if !is_itself || self.event(self.resolver.quietly(), &name.text).is_err() {
                return Ok(Binding::Formula(metric.text().to_owned()));
            }
        }
        let resolver = if self.known.is_typed(text) {
            self.resolver
        } else {
            self.resolver.quietly()
        };
        let timed = event_of_latency(&name.text);
        let event = match self.event(resolver, timed.unwrap_or(&name.text)) {
            Ok(event) => event,
            Err(error) => return Err(self.refuse(error, name, text)),
        };
        if timed.is_some() {
            return self.assume_latency(&event, name).map(Binding::Number);
        }
        match event.tool {
            Some(Tool::Fact { name: fact, .. }) => {
                let literal = Name {
                    text: fact.name().to_owned(),
                    span: name.span.clone(),
                };
                self.literal(&literal, text).map(Binding::Number)
            }
            Some(_) => Ok(Binding::Seconds(self.slot_for(event))),
            None => Ok(Binding::Slot(self.slot_for(event))),
        }
    }

    fn literal(&mut self, name: &Name, text: &str) -> Result<f64, BindError> {
        match literals::value(&name.text, self.resolver.catalog, self.resolver.extent) {
            Some(Ok(value)) => Ok(value),
            Some(Err(why)) => {
                let name = name.text.clone();
                self.unknown_literal = Some(Uncomputable::UnknownLiteral { name, why });
                Ok(f64::NAN)
            }
            None => {
                let mistake = Mistake::new(text, &name.span, Fault::UnknownLiteral);
                Err(self.stop(name, Blocker::Error(mistake.into())))
            }
        }
    }

    fn query(&mut self, function: Function, name: &Name, text: &str) -> Result<f64, BindError> {
        let resolver = self.resolver.quietly();
        match function {
            Function::MatchesCpu => {
                let id = resolver.catalog.host.id();
                Ok(id.is_some_and(|id| id.matches(&name.text)).into())
            }
            Function::HasEvent => {
                let events = self.meanings(resolver, &name.text).unwrap_or_default();
                Ok(events.iter().any(|event| self.is_offered(event)).into())
            }
            // What is left is `source_count`: the number of PMUs that an event is summed over.
            _ => match self.event(resolver, &name.text) {
                Ok(event) => Ok(event.parts.len().max(1) as f64),
                Err(error) => Err(self.refuse(error, name, text)),
            },
        }
    }
}

impl<'a> OperandFinder<'a> {
    fn new(resolver: Resolver<'a>, known: &'a KnownMetrics, metric: &'a Formula) -> Self {
        Self {
            resolver,
            known,
            metric,
            events: Vec::new(),
            assumed: Vec::new(),
            unknown_literal: None,
            blocker: None,
        }
    }

    /// The metric of this name: the one for the same kind of core, if there is one.
    fn metric_named(&self, name: &str) -> Option<&'a Formula> {
        let namesakes = self.known.named(name);
        let mut of_same_kind = namesakes.iter();
        of_same_kind
            .find(|known| known.pmu() == self.metric.pmu())
            .or(namesakes.first())
    }

    /// The table's figure for the latency of `event`, which `name` asks for.
    fn assume_latency(&mut self, event: &Event, name: &Name) -> Result<f64, BindError> {
        let Some(latency) = stated_latency(event) else {
            let operand = name.text.clone();
            let why = Uncomputable::NeedsSampling { operand };
            return Err(self.stop(name, Blocker::Machine(why)));
        };
        let cycles = latency.cycles;
        if !self.assumed.contains(&latency) {
            self.assumed.push(latency);
        }
        Ok(cycles)
    }

    fn slot_for(&mut self, event: Event) -> usize {
        if let Some(slot) = self
            .events
            .iter()
            .position(|known| known.counts_same_as(&event))
        {
            return slot;
        }
        self.events.push(event);
        self.events.len() - 1
    }

    /// All the events that a name may mean.
    fn meanings(&self, resolver: Resolver, name: &str) -> Result<Vec<Event>, Error> {
        let mut events = match &spec::parse(name)?[..] {
            [item] if item.braces.is_none() => {
                resolver.resolve(name, &item.events[0], Modifiers::default())?
            }
            _ => return Err(Mistake::new(name, &(0..name.len()), Fault::OperandIsAList).into()),
        };
        if let Some(pmu) = self.metric.pmu() {
            prefer_pmu(&mut events, pmu);
        }
        // A table's formula is written for the kinds of core that have its events.
        if !self.metric.is_typed() {
            for event in &mut events {
                event.absent_from.clear();
            }
        }
        Ok(events)
    }

    /// The one event that a name means.
    fn event(&self, resolver: Resolver, name: &str) -> Result<Event, Error> {
        let mut events = self.meanings(resolver, name)?;
        if events.len() == 1 {
            return Ok(events.remove(0));
        }
        let events = events.into_iter().map(|event| event.name).collect();
        Err(Mistake::new(name, &(0..name.len()), Fault::AmbiguousOperand { events }).into())
    }

    /// Stops at an operand that could not be looked up. In the user's formula that is a mistake; in
    /// a table's, it only means that this machine cannot have the metric.
    fn refuse(&mut self, error: Error, name: &Name, text: &str) -> BindError {
        let blocker = match error {
            Error::Mistake(mistake) if self.known.is_typed(text) => {
                Blocker::Error(place_in_formula(*mistake, name, text).into())
            }
            Error::Mistake(mistake) => Blocker::Machine(self.lack_of(&name.text, mistake.fault)),
            error => Blocker::Error(error),
        };
        self.stop(name, blocker)
    }

    fn stop(&mut self, name: &Name, blocker: Blocker) -> BindError {
        self.blocker = Some(blocker);
        BindError::Lacking(name.text.clone())
    }

    fn lack_of(&self, operand: &str, fault: Fault) -> Uncomputable {
        let operand = operand.to_owned();
        if fault.is_unknown_name() {
            return if self.resolver.catalog.host.is_local() {
                Uncomputable::Missing { operand }
            } else {
                Uncomputable::NamedByKernel { operand }
            };
        }
        let fault = Box::new(fault);
        match *fault {
            Fault::AmbiguousOperand { .. } => Uncomputable::Ambiguous { operand, fault },
            _ => Uncomputable::Misfit { operand, fault },
        }
    }

    /// Whether the machine really has an event whose name resolves, as generic names always do.
    fn is_offered(&self, event: &Event) -> bool {
        if let Some(Tool::Fact { value, .. }) = event.tool {
            return value.is_some();
        }
        !self.resolver.catalog.host.is_local() || event.parts.iter().all(is_on_this_machine)
    }
}

/// The event whose latency an operand asks for, if it is written `EVENT:R` or `pmu/EVENT/R`.
fn event_of_latency(operand: &str) -> Option<&str> {
    if operand.ends_with("/R") {
        operand.strip_suffix('R')
    } else {
        operand.strip_suffix(":R")
    }
}

/// An event on several kinds of core has no one latency, so it gets none.
fn stated_latency(event: &Event) -> Option<AssumedLatency> {
    let [part] = &event.parts[..] else {
        return None;
    };
    let in_table = part.table_event()?;
    Some(AssumedLatency {
        event: in_table.name().to_owned(),
        cycles: in_table.retirement_latency()?,
    })
}

fn is_on_this_machine(part: &Part) -> bool {
    if part.pmu.is_absent() || part.pmu.is_offline() {
        return false;
    }
    match part.origin {
        Origin::Generic(code) => part.pmu.may_have_generic(code),
        _ => true,
    }
}

/// A metric that belongs to a PMU means that PMU's events, unless its formula says otherwise.
fn prefer_pmu(events: &mut Vec<Event>, pmu: &str) {
    let is_on_pmu = |event: &Event| {
        event
            .parts
            .iter()
            .any(|part| matches_pmu(pmu, &part.pmu.name))
    };
    if events.iter().any(is_on_pmu) {
        events.retain(is_on_pmu);
    }
    for event in events {
        if event.parts.iter().any(|part| part.pmu.name == pmu) {
            event.parts.retain(|part| part.pmu.name == pmu);
        }
    }
}

/// Moves a mistake in an operand to where the operand stands in its formula.
fn place_in_formula(mut mistake: Mistake, name: &Name, formula: &str) -> Mistake {
    mistake.text = formula.to_owned();
    mistake.span = name.span.clone();
    if formula[name.span.end..].starts_with('-') || formula[..name.span.start].ends_with('-') {
        mistake.suggestion = Some(Suggestion::Hyphen);
    }
    mistake
}
