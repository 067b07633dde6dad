//! Replaces a formula's names with slots, inlines the metrics it uses, and folds constants.

use super::{Expr, Function, MAX_DEPTH, Name, Operator, parse};
use crate::text::Pointed;

/// Metrics that each use the next one twice grow exponentially when inlined.
const MAX_NODES: usize = 100_000;

pub enum Binding {
    Slot(usize),
    /// A time counted in nanoseconds, which formulas see in seconds.
    Seconds(usize),
    /// A value that is known before counting.
    Number(f64),
    /// Another metric's formula.
    Formula(String),
}

#[derive(Debug)]
pub enum BindError {
    /// The formula is wrong.
    Invalid(Pointed),
    /// The formula is fine, but this machine lacks something that it needs.
    Lacking(String),
}

/// What a formula's names mean. In errors, `text` is the formula that `name` stands in.
pub trait Scope {
    fn name(&mut self, name: &Name, text: &str) -> Result<Binding, BindError>;
    fn literal(&mut self, name: &Name, text: &str) -> Result<f64, BindError>;
    /// Answers `source_count`, `has_event` and `strcmp_cpuid_str`.
    fn query(&mut self, function: Function, name: &Name, text: &str) -> Result<f64, BindError>;
}

/// Only the live branch of a constant condition is bound, so the other's events are never opened.
pub fn bind(text: &str, scope: &mut dyn Scope) -> Result<Expr, BindError> {
    Binder {
        scope,
        inlining: Vec::new(),
        nodes: 0,
    }
    .formula(text, 0)
}

struct Binder<'a> {
    scope: &'a mut dyn Scope,
    /// The metrics being inlined, outermost first.
    inlining: Vec<String>,
    nodes: usize,
}

fn invalid(text: &str, span: crate::text::Span, message: impl Into<String>) -> BindError {
    BindError::Invalid(Pointed::new(text, span, message))
}

impl Binder<'_> {
    fn formula(&mut self, text: &str, depth: usize) -> Result<Expr, BindError> {
        self.expr(&parse(text).map_err(BindError::Invalid)?, text, depth)
    }

    fn expr(&mut self, expr: &Expr, text: &str, depth: usize) -> Result<Expr, BindError> {
        self.nodes += 1;
        // Printing the result may add two levels, and it must parse again.
        if depth + 2 > MAX_DEPTH || self.nodes > MAX_NODES {
            let message = format!(
                "with the metrics that it uses, the formula passes {MAX_DEPTH} levels or {MAX_NODES} terms"
            );
            return Err(invalid(text, 0..text.len(), message));
        }
        let depth = depth + 1;
        match expr {
            Expr::Number(number) => Ok(Expr::Number(*number)),
            Expr::Name(name) => self.name(name, text, depth),
            Expr::Literal(name) => self.scope.literal(name, text).map(Expr::Number),
            Expr::Slot(_) => Err(stray_slot(text)),
            Expr::Negate(inner) => Ok(match self.expr(inner, text, depth)? {
                Expr::Number(number) => Expr::Number(-number),
                other => Expr::Negate(Box::new(other)),
            }),
            Expr::Chain(first, rest) => self.chain(first, rest, text, depth),
            Expr::Call(function, arguments) => self.call(*function, arguments, text, depth),
            Expr::If(parts) => self.conditional(parts, text, depth),
        }
    }

    fn name(&mut self, name: &Name, text: &str, depth: usize) -> Result<Expr, BindError> {
        match self.scope.name(name, text)? {
            Binding::Slot(slot) => Ok(Expr::Slot(slot)),
            Binding::Number(number) => Ok(Expr::Number(number)),
            Binding::Seconds(slot) => Ok(Expr::Chain(
                Box::new(Expr::Slot(slot)),
                vec![(Operator::Divide, Expr::Number(1e9))],
            )),
            Binding::Formula(formula) => {
                if let Some(first) = self
                    .inlining
                    .iter()
                    .position(|outer| outer.eq_ignore_ascii_case(&name.text))
                {
                    let cycle = format!("{} -> {}", self.inlining[first..].join(" -> "), name.text);
                    return Err(invalid(
                        text,
                        name.span.clone(),
                        format!("metrics refer to each other in a cycle: {cycle}"),
                    ));
                }
                self.inlining.push(name.text.clone());
                let inlined = self.formula(&formula, depth);
                self.inlining.pop();
                inlined
            }
        }
    }

    fn chain(
        &mut self,
        first: &Expr,
        rest: &[(Operator, Expr)],
        text: &str,
        depth: usize,
    ) -> Result<Expr, BindError> {
        let mut first = self.expr(first, text, depth)?;
        let mut bound = Vec::new();
        for (operator, operand) in rest {
            match (&mut first, self.expr(operand, text, depth)?) {
                (Expr::Number(a), Expr::Number(b)) if bound.is_empty() => {
                    *a = operator.apply(*a, b)
                }
                (_, operand) => bound.push((*operator, operand)),
            }
        }
        Ok(if bound.is_empty() {
            first
        } else {
            Expr::Chain(Box::new(first), bound)
        })
    }

    fn call(
        &mut self,
        function: Function,
        arguments: &[Expr],
        text: &str,
        depth: usize,
    ) -> Result<Expr, BindError> {
        match (function, arguments) {
            (_, [a, b]) => Ok(
                match (self.expr(a, text, depth)?, self.expr(b, text, depth)?) {
                    (Expr::Number(a), Expr::Number(b)) => Expr::Number(function.apply(a, b)),
                    (a, b) => Expr::Call(function, vec![a, b]),
                },
            ),
            (Function::AggregatedCount, [Expr::Name(name)]) => match self.scope.name(name, text)? {
                Binding::Slot(slot) | Binding::Seconds(slot) => {
                    Ok(Expr::Call(function, vec![Expr::Slot(slot)]))
                }
                Binding::Number(_) => Err(invalid(
                    text,
                    name.span.clone(),
                    "aggr_nr takes an event that is counted",
                )),
                Binding::Formula(_) => Err(invalid(
                    text,
                    name.span.clone(),
                    "aggr_nr takes an event, not a metric",
                )),
            },
            (_, [Expr::Name(name)]) => self.scope.query(function, name, text).map(Expr::Number),
            _ => Err(stray_slot(text)),
        }
    }

    fn conditional(
        &mut self,
        [yes, condition, no]: &[Expr; 3],
        text: &str,
        depth: usize,
    ) -> Result<Expr, BindError> {
        match self.expr(condition, text, depth)? {
            Expr::Number(known) if known.is_nan() => Ok(Expr::Number(known)),
            Expr::Number(known) => self.expr(if known == 0.0 { no } else { yes }, text, depth),
            condition => Ok(Expr::If(Box::new([
                self.expr(yes, text, depth)?,
                condition,
                self.expr(no, text, depth)?,
            ]))),
        }
    }
}

/// Slots belong to saved runs, whose formulas are already bound.
fn stray_slot(text: &str) -> BindError {
    let at = text.find('$').unwrap_or(0);
    invalid(text, at..at + 1, "stray `$`")
}
