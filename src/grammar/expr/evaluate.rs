//! A formula whose names have all been looked up, ready to be evaluated.

use serde::{Deserialize, Serialize};

use super::{Expr, Function, Operator, parse};
use crate::grammar::Problem;

/// The values that a formula's slots have in one row of results.
pub trait SlotValues {
    /// NaN when the slot has no value.
    fn value(&self, slot: usize) -> f64;
    /// How many CPUs or threads the slot is summed over.
    fn aggregated(&self, slot: usize) -> f64;
}

/// An evaluator computes one formula. It is saved as its text, in which `$3` is slot 3.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Evaluator {
    text: String,
    root: Node,
    slots: Vec<usize>,
}

/// What is left of an [`Expr`] once it can hold no name.
#[derive(Debug, Clone)]
enum Node {
    Number(f64),
    Value(usize),
    Aggregated(usize),
    Negate(Box<Node>),
    Chain(Box<Node>, Vec<(Operator, Node)>),
    Call(Function, Box<[Node; 2]>),
    /// The value if true, the condition, and the value if false.
    If(Box<[Node; 3]>),
}

impl Evaluator {
    /// Fails if `expr` still holds a name.
    pub fn new(expr: &Expr) -> Result<Self, Problem> {
        let mut slots = Vec::new();
        let root = Node::new(expr, &mut slots)?;
        Ok(Self {
            text: expr.to_string(),
            root,
            slots,
        })
    }

    /// The slots that are read, in the formula's order and with repeats.
    pub fn slots(&self) -> impl Iterator<Item = usize> {
        self.slots.iter().copied()
    }

    /// Gives `None` when an operand is missing, or the formula divides by zero or overflows. It does
    /// not allocate.
    pub fn evaluate(&self, values: &impl SlotValues) -> Option<f64> {
        let value = self.root.evaluate(values);
        value.is_finite().then_some(value)
    }

    /// Whether the value is too large for a number.
    pub fn overflows(&self, values: &impl SlotValues) -> bool {
        self.root.evaluate(values).is_infinite()
    }
}

impl Node {
    /// Adds each slot that it meets to `slots`.
    fn new(expr: &Expr, slots: &mut Vec<usize>) -> Result<Self, Problem> {
        let not_looked_up = || {
            Err(Problem::NotLookedUp {
                part: expr.to_string(),
            })
        };
        Ok(match expr {
            Expr::Number(number) => Self::Number(*number),
            Expr::Slot(slot) => {
                slots.push(*slot);
                Self::Value(*slot)
            }
            Expr::Negate(inner) => Self::Negate(Box::new(Self::new(inner, slots)?)),
            Expr::Chain(first, rest) => {
                let first = Self::new(first, slots)?;
                let mut links = Vec::new();
                for (operator, operand) in rest {
                    links.push((*operator, Self::new(operand, slots)?));
                }
                Self::Chain(Box::new(first), links)
            }
            Expr::Call(function, arguments) => match (function, arguments.as_slice()) {
                (Function::AggregatedCount, [Expr::Slot(slot)]) => {
                    slots.push(*slot);
                    Self::Aggregated(*slot)
                }
                (_, [a, b]) => Self::Call(
                    *function,
                    Box::new([Self::new(a, slots)?, Self::new(b, slots)?]),
                ),
                _ => return not_looked_up(),
            },
            Expr::If(parts) => {
                let [if_true, condition, if_false] = &**parts;
                Self::If(Box::new([
                    Self::new(if_true, slots)?,
                    Self::new(condition, slots)?,
                    Self::new(if_false, slots)?,
                ]))
            }
            Expr::Name(_) | Expr::Literal(_) => return not_looked_up(),
        })
    }

    /// NaN stands for no value.
    fn evaluate(&self, values: &impl SlotValues) -> f64 {
        match self {
            Self::Number(number) => *number,
            Self::Value(slot) => values.value(*slot),
            Self::Aggregated(slot) => values.aggregated(*slot),
            Self::Negate(inner) => -inner.evaluate(values),
            Self::Chain(first, rest) => {
                let mut value = first.evaluate(values);
                for (operator, operand) in rest {
                    value = operator.apply(value, operand.evaluate(values));
                }
                value
            }
            Self::Call(function, arguments) => {
                let [a, b] = &**arguments;
                function.apply(a.evaluate(values), b.evaluate(values))
            }
            Self::If(parts) => {
                let [if_true, condition, if_false] = &**parts;
                let truth = condition.evaluate(values);
                if truth.is_nan() {
                    f64::NAN
                } else if truth == 0.0 {
                    if_false.evaluate(values)
                } else {
                    if_true.evaluate(values)
                }
            }
        }
    }
}

impl From<Evaluator> for String {
    fn from(evaluator: Evaluator) -> Self {
        evaluator.text
    }
}

impl TryFrom<String> for Evaluator {
    type Error = Problem;

    fn try_from(text: String) -> Result<Self, Problem> {
        Self::new(&parse(&text).map_err(|error| error.problem)?)
    }
}
