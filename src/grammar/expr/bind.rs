//! Replaces a formula's names with slots, inlines the metrics it uses, and folds constants.

use std::collections::HashMap;

use super::{Expr, Function, MAX_DEPTH, MAX_NODES, Name, Operator, parse};
use crate::grammar::{Problem, SyntaxError};
use crate::text::Span;

const NANOS_PER_SECOND: f64 = 1e9;

/// What one name in a formula stands for.
pub enum Binding {
    /// A count, which will be in this slot.
    Slot(usize),
    /// A time that this slot will hold in nanoseconds, and that formulas see in seconds.
    Seconds(usize),
    /// A value that is known before counting.
    Number(f64),
    /// Another metric's formula.
    Formula(String),
}

/// Why a formula cannot be bound.
#[derive(Debug)]
pub enum BindError {
    /// The formula is wrong.
    Invalid(SyntaxError),
    /// The formula is fine, but this machine lacks the operand of this name.
    Lacking(String),
}

/// A namespace says what a formula's names mean. In each method, `text` is the formula that `name`
/// stands in, which is not the outermost one if a metric is being inlined.
pub trait Namespace {
    fn name(&mut self, name: &Name, text: &str) -> Result<Binding, BindError>;
    fn literal(&mut self, name: &Name, text: &str) -> Result<f64, BindError>;
    /// Answers `source_count`, `has_event` and `strcmp_cpuid_str`.
    fn query(&mut self, function: Function, name: &Name, text: &str) -> Result<f64, BindError>;
}

/// Only the live branch of a constant condition is bound, so the other's events are never opened.
pub fn bind(text: &str, namespace: &mut dyn Namespace) -> Result<Expr, BindError> {
    Binder::new(namespace, None).formula(text)
}

/// Asks `namespace` about the same names as [`bind`] would, but writes no metric out twice. This is
/// for a caller that wants the operands of many formulas, and none of the expressions.
pub fn visit_names(text: &str, namespace: &mut dyn Namespace) -> Result<(), BindError> {
    Binder::new(namespace, Some(HashMap::new())).formula(text)?;
    Ok(())
}

/// A stand-in takes the place of a metric that has been written out once already.
struct StandIn {
    /// The metric's value if that is constant, since it may then decide a condition.
    constant: Option<f64>,
    nodes: usize,
}

/// The state of binding one formula and all that it inlines.
struct Binder<'a> {
    namespace: &'a mut dyn Namespace,
    /// The metrics being inlined, outermost first.
    inlining: Vec<String>,
    /// How many nodes lie above the one being bound.
    depth: usize,
    /// How many nodes have been bound.
    nodes: usize,
    /// The stand-in for each formula so far, or `None` if every metric is to be written out.
    stand_ins: Option<HashMap<String, StandIn>>,
}

fn invalid(text: &str, span: Span, problem: Problem) -> BindError {
    BindError::Invalid(SyntaxError::new(text, span, problem))
}

/// Slots belong to saved runs, whose formulas are already bound.
fn stray_slot(text: &str) -> BindError {
    let at = text.find('$').unwrap_or(0);
    BindError::Invalid(SyntaxError::at(text, at, Problem::StraySlot))
}

impl<'a> Binder<'a> {
    fn new(namespace: &'a mut dyn Namespace, stand_ins: Option<HashMap<String, StandIn>>) -> Self {
        Self {
            namespace,
            inlining: Vec::new(),
            depth: 0,
            nodes: 0,
            stand_ins,
        }
    }

    fn formula(&mut self, text: &str) -> Result<Expr, BindError> {
        let expr = parse(text).map_err(BindError::Invalid)?;
        self.expr(&expr, text)
    }

    fn expr(&mut self, expr: &Expr, text: &str) -> Result<Expr, BindError> {
        self.nodes += 1;
        // Printing the result may add two levels, and it must parse again.
        if self.depth + 2 > MAX_DEPTH || self.nodes > MAX_NODES {
            return Err(invalid(text, 0..text.len(), Problem::TooLargeInlined));
        }
        self.depth += 1;
        let bound = match expr {
            Expr::Number(number) => Ok(Expr::Number(*number)),
            Expr::Name(name) => self.name(name, text),
            Expr::Literal(name) => self.namespace.literal(name, text).map(Expr::Number),
            Expr::Slot(_) => Err(stray_slot(text)),
            Expr::Negate(inner) => self.negation(inner, text),
            Expr::Chain(first, rest) => self.chain(first, rest, text),
            Expr::Call(function, arguments) => self.call(*function, arguments, text),
            Expr::If(parts) => self.conditional(parts, text),
        };
        self.depth -= 1;
        bound
    }

    fn name(&mut self, name: &Name, text: &str) -> Result<Expr, BindError> {
        match self.namespace.name(name, text)? {
            Binding::Slot(slot) => Ok(Expr::Slot(slot)),
            Binding::Number(number) => Ok(Expr::Number(number)),
            Binding::Seconds(slot) => {
                let division = (Operator::Divide, Expr::Number(NANOS_PER_SECOND));
                Ok(Expr::Chain(Box::new(Expr::Slot(slot)), vec![division]))
            }
            Binding::Formula(formula) => self.inline(name, text, &formula),
        }
    }

    /// Binds `formula`, which is that of the metric `name` in `text`.
    fn inline(&mut self, name: &Name, text: &str, formula: &str) -> Result<Expr, BindError> {
        let earlier = self
            .inlining
            .iter()
            .position(|outer| outer.eq_ignore_ascii_case(&name.text));
        self.inlining.push(name.text.clone());
        if let Some(first) = earlier {
            let metrics = self.inlining[first..].to_vec();
            return Err(invalid(text, name.span.clone(), Problem::Cycle { metrics }));
        }
        let inlined = self.formula_or_stand_in(formula)?;
        self.inlining.pop();
        Ok(inlined)
    }

    fn formula_or_stand_in(&mut self, formula: &str) -> Result<Expr, BindError> {
        if let Some(stand_ins) = &self.stand_ins
            && let Some(stand_in) = stand_ins.get(formula)
        {
            self.nodes += stand_in.nodes;
            return Ok(stand_in.constant.map_or(Expr::Slot(0), Expr::Number));
        }
        let nodes_before = self.nodes;
        let bound = self.formula(formula)?;
        if let Some(stand_ins) = &mut self.stand_ins {
            let constant = match bound {
                Expr::Number(number) => Some(number),
                _ => None,
            };
            let nodes = self.nodes - nodes_before;
            stand_ins.insert(formula.to_owned(), StandIn { constant, nodes });
        }
        Ok(bound)
    }

    fn negation(&mut self, inner: &Expr, text: &str) -> Result<Expr, BindError> {
        match self.expr(inner, text)? {
            Expr::Number(number) => Ok(Expr::Number(-number)),
            other => Ok(Expr::Negate(Box::new(other))),
        }
    }

    fn chain(
        &mut self,
        first: &Expr,
        rest: &[(Operator, Expr)],
        text: &str,
    ) -> Result<Expr, BindError> {
        let mut first = self.expr(first, text)?;
        let mut unfolded = Vec::new();
        for (operator, operand) in rest {
            let operand = self.expr(operand, text)?;
            // Operators apply from left to right, so only the constants at the start can be folded.
            if unfolded.is_empty()
                && let (Expr::Number(a), Expr::Number(b)) = (&first, &operand)
            {
                first = Expr::Number(operator.apply(*a, *b));
            } else {
                unfolded.push((*operator, operand));
            }
        }
        if unfolded.is_empty() {
            return Ok(first);
        }
        Ok(Expr::Chain(Box::new(first), unfolded))
    }

    fn call(
        &mut self,
        function: Function,
        arguments: &[Expr],
        text: &str,
    ) -> Result<Expr, BindError> {
        match arguments {
            [a, b] => {
                let a = self.expr(a, text)?;
                let b = self.expr(b, text)?;
                if let (Expr::Number(a), Expr::Number(b)) = (&a, &b) {
                    return Ok(Expr::Number(function.apply(*a, *b)));
                }
                Ok(Expr::Call(function, vec![a, b]))
            }
            [Expr::Name(name)] if function == Function::AggregatedCount => {
                self.aggregated(name, text)
            }
            [Expr::Name(name)] => self.namespace.query(function, name, text).map(Expr::Number),
            _ => Err(stray_slot(text)),
        }
    }

    /// `aggr_nr` differs from row to row, so it is left for the evaluator.
    fn aggregated(&mut self, name: &Name, text: &str) -> Result<Expr, BindError> {
        let problem = match self.namespace.name(name, text)? {
            Binding::Slot(slot) | Binding::Seconds(slot) => {
                return Ok(Expr::Call(
                    Function::AggregatedCount,
                    vec![Expr::Slot(slot)],
                ));
            }
            Binding::Number(_) => Problem::AggregatesConstant,
            Binding::Formula(_) => Problem::AggregatesMetric,
        };
        Err(invalid(text, name.span.clone(), problem))
    }

    fn conditional(&mut self, parts: &[Expr; 3], text: &str) -> Result<Expr, BindError> {
        let [if_true, condition, if_false] = parts;
        match self.expr(condition, text)? {
            Expr::Number(truth) if truth.is_nan() => Ok(Expr::Number(f64::NAN)),
            Expr::Number(0.0) => self.expr(if_false, text),
            Expr::Number(_) => self.expr(if_true, text),
            condition => {
                let if_true = self.expr(if_true, text)?;
                let if_false = self.expr(if_false, text)?;
                Ok(Expr::If(Box::new([if_true, condition, if_false])))
            }
        }
    }
}
