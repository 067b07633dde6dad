//! Linux's `MetricExpr` language.
//!
//! Text is parsed to an [`Expr`], [`bind()`] replaces its names with slots and folds what is known,
//! and an [`Evaluator`] evaluates the result without allocating.

mod bind;
mod evaluate;
mod parse;
mod print;

pub use bind::{BindError, Binding, Namespace, bind, visit_names};
pub use evaluate::{Evaluator, SlotValues};
pub use parse::parse;

use crate::text::Span;

/// This bounds every recursion over a formula. Linux's deepest, with all the metrics that it uses
/// inlined, is under 100.
pub(super) const MAX_DEPTH: usize = 200;

/// Metrics that each use the next one twice grow exponentially when inlined.
pub(super) const MAX_NODES: usize = 100_000;

pub(super) const MAX_BYTES: usize = 1 << 20;

/// A formula, or a part of one, as a tree.
#[derive(Debug, Clone, PartialEq)]
pub enum Expr {
    Number(f64),
    /// An event or another metric.
    Name(Name),
    /// `#smt_on`, without the `#`.
    Literal(Name),
    /// `$3`: an operand that has been looked up.
    Slot(usize),
    Negate(Box<Expr>),
    /// Operators of one precedence, applied left to right. A long sum stays one level deep.
    Chain(Box<Expr>, Vec<(Operator, Expr)>),
    Call(Function, Vec<Expr>),
    /// The value if true, the condition, the value if false.
    If(Box<[Expr; 3]>),
}

/// A name in a formula, and where it stands. Two names are equal wherever they stand.
#[derive(Debug, Clone)]
pub struct Name {
    /// This is in an event list's syntax: escapes are removed and `@` has become `/`.
    pub text: String,
    pub span: Span,
}

impl PartialEq for Name {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

/// An operator between two values. The logical ones take any value but 0 as true, and give 0 or 1.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Operator {
    Or,
    Xor,
    And,
    Less,
    Greater,
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

impl Operator {
    const ALL: [Self; 10] = [
        Self::Or,
        Self::Xor,
        Self::And,
        Self::Less,
        Self::Greater,
        Self::Add,
        Self::Subtract,
        Self::Multiply,
        Self::Divide,
        Self::Remainder,
    ];

    fn sign(self) -> char {
        match self {
            Self::Or => '|',
            Self::Xor => '^',
            Self::And => '&',
            Self::Less => '<',
            Self::Greater => '>',
            Self::Add => '+',
            Self::Subtract => '-',
            Self::Multiply => '*',
            Self::Divide => '/',
            Self::Remainder => '%',
        }
    }

    /// An operator with a higher precedence binds more tightly.
    fn precedence(self) -> u8 {
        match self {
            Self::Or => 0,
            Self::Xor => 1,
            Self::And => 2,
            Self::Less | Self::Greater => 3,
            Self::Add | Self::Subtract => 4,
            Self::Multiply | Self::Divide | Self::Remainder => 5,
        }
    }

    /// NaN stands for "no value" and spreads through every operator.
    fn apply(self, a: f64, b: f64) -> f64 {
        if a.is_nan() || b.is_nan() {
            return f64::NAN;
        }
        match self {
            Self::Or => f64::from(a != 0.0 || b != 0.0),
            Self::Xor => f64::from((a != 0.0) != (b != 0.0)),
            Self::And => f64::from(a != 0.0 && b != 0.0),
            Self::Less => f64::from(a < b),
            Self::Greater => f64::from(a > b),
            Self::Add => a + b,
            Self::Subtract => a - b,
            Self::Multiply => a * b,
            Self::Divide if b == 0.0 => f64::NAN,
            Self::Divide => a / b,
            Self::Remainder => a.trunc() % b.trunc(),
        }
    }
}

/// A function that a formula can call.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Function {
    Min,
    Max,
    /// Division that gives 0 for a zero divisor.
    Ratio,
    /// How many PMUs an event is summed over.
    SourceCount,
    /// How many CPUs or threads a row is summed over.
    AggregatedCount,
    /// Whether the machine has an event.
    HasEvent,
    /// Whether the CPU matches a mapfile pattern.
    MatchesCpu,
}

impl Function {
    pub const ALL: [Self; 7] = [
        Self::Min,
        Self::Max,
        Self::Ratio,
        Self::SourceCount,
        Self::AggregatedCount,
        Self::HasEvent,
        Self::MatchesCpu,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Min => "min",
            Self::Max => "max",
            Self::Ratio => "d_ratio",
            Self::SourceCount => "source_count",
            Self::AggregatedCount => "aggr_nr",
            Self::HasEvent => "has_event",
            Self::MatchesCpu => "strcmp_cpuid_str",
        }
    }

    /// Ignores letter case.
    fn named(name: &str) -> Option<Self> {
        Self::ALL
            .into_iter()
            .find(|function| function.name().eq_ignore_ascii_case(name))
    }

    /// Arithmetic functions take two values; the others ask about one name.
    fn is_arithmetic(self) -> bool {
        matches!(self, Self::Min | Self::Max | Self::Ratio)
    }

    /// Only an arithmetic function has a value here.
    fn apply(self, a: f64, b: f64) -> f64 {
        if a.is_nan() || b.is_nan() {
            return f64::NAN;
        }
        match self {
            Self::Min => a.min(b),
            Self::Max => a.max(b),
            Self::Ratio if b == 0.0 => 0.0,
            Self::Ratio => a / b,
            Self::SourceCount | Self::AggregatedCount | Self::HasEvent | Self::MatchesCpu => {
                f64::NAN
            }
        }
    }
}

impl Expr {
    /// Gives every slot a new number.
    pub fn renumber(&mut self, new: &impl Fn(usize) -> usize) {
        if let Self::Slot(slot) = self {
            *slot = new(*slot);
        }
        for operand in self.operands_mut() {
            operand.renumber(new);
        }
    }

    /// The expressions directly below this one, from left to right.
    pub fn operands_mut(&mut self) -> Vec<&mut Self> {
        match self {
            Self::Number(_) | Self::Name(_) | Self::Literal(_) | Self::Slot(_) => Vec::new(),
            Self::Negate(inner) => vec![inner],
            Self::Chain(first, rest) => {
                let mut operands = vec![first.as_mut()];
                operands.extend(rest.iter_mut().map(|(_, operand)| operand));
                operands
            }
            Self::Call(_, arguments) => arguments.iter_mut().collect(),
            Self::If(parts) => parts.iter_mut().collect(),
        }
    }
}

#[cfg(test)]
mod tests;
