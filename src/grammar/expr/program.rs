//! A bound formula as a flat postfix program.

use std::cell::RefCell;

use serde::{Deserialize, Serialize};

use super::{Expr, Function, Operator, parse};

/// Where a program finds its slots' values.
pub trait Operands {
    /// NaN when the slot has no value.
    fn value(&self, slot: usize) -> f64;
    fn aggregated(&self, slot: usize) -> f64;
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Op {
    Number(f64),
    Value(usize),
    Aggregated(usize),
    Negate,
    Binary(Operator),
    Call(Function),
    Select,
}

/// Saved as its text, in which `$3` is slot 3.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Program {
    text: String,
    ops: Vec<Op>,
    /// Sized once, so that evaluating allocates nothing.
    stack: RefCell<Vec<f64>>,
}

impl Program {
    /// Fails if `expr` still holds a name.
    pub fn new(expr: &Expr) -> Result<Self, String> {
        let mut ops = Vec::new();
        flatten(expr, &mut ops)?;
        Ok(Self {
            text: expr.to_string(),
            stack: RefCell::new(vec![0.0; ops.len()]),
            ops,
        })
    }

    /// The slots that are read, in the formula's order and with repeats.
    pub fn slots(&self) -> impl Iterator<Item = usize> {
        self.ops.iter().filter_map(|op| match op {
            Op::Value(slot) | Op::Aggregated(slot) => Some(*slot),
            _ => None,
        })
    }

    /// `None` when an operand is missing or the formula divides by zero.
    pub fn evaluate(&self, operands: &impl Operands) -> Option<f64> {
        let stack = &mut self.stack.borrow_mut()[..];
        let mut top = 0;
        for op in &self.ops {
            let (taken, result) = match *op {
                Op::Number(number) => (0, number),
                Op::Value(slot) => (0, operands.value(slot)),
                Op::Aggregated(slot) => (0, operands.aggregated(slot)),
                Op::Negate => (1, -stack[top - 1]),
                Op::Binary(operator) => (2, operator.apply(stack[top - 2], stack[top - 1])),
                Op::Call(function) => (2, function.apply(stack[top - 2], stack[top - 1])),
                Op::Select if stack[top - 2].is_nan() => (3, f64::NAN),
                Op::Select => (
                    3,
                    stack[if stack[top - 2] == 0.0 {
                        top - 1
                    } else {
                        top - 3
                    }],
                ),
            };
            top = top - taken + 1;
            stack[top - 1] = result;
        }
        Some(stack[0]).filter(|value| value.is_finite())
    }
}

fn flatten(expr: &Expr, ops: &mut Vec<Op>) -> Result<(), String> {
    let op = match expr {
        Expr::Number(number) => Op::Number(*number),
        Expr::Slot(slot) => Op::Value(*slot),
        Expr::Negate(inner) => flatten(inner, ops).map(|()| Op::Negate)?,
        Expr::Chain(first, rest) => {
            flatten(first, ops)?;
            return rest.iter().try_for_each(|(operator, operand)| {
                flatten(operand, ops).map(|()| ops.push(Op::Binary(*operator)))
            });
        }
        Expr::Call(function, arguments) => match (function, arguments.as_slice()) {
            (Function::AggregatedCount, [Expr::Slot(slot)]) => Op::Aggregated(*slot),
            (_, [a, b]) => flatten(a, ops)
                .and_then(|()| flatten(b, ops))
                .map(|()| Op::Call(*function))?,
            _ => return Err(format!("`{expr}` has not been looked up")),
        },
        Expr::If(parts) => parts
            .iter()
            .try_for_each(|part| flatten(part, ops))
            .map(|()| Op::Select)?,
        Expr::Name(_) | Expr::Literal(_) => return Err(format!("`{expr}` has not been looked up")),
    };
    ops.push(op);
    Ok(())
}

impl From<Program> for String {
    fn from(program: Program) -> Self {
        program.text
    }
}

impl TryFrom<String> for Program {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        Self::new(&parse(&text).map_err(|error| error.message)?)
    }
}
