//! Linux's `MetricExpr` language.
//!
//! Text is parsed to an [`Expr`], [`bind()`] replaces its names with slots and folds what is known,
//! and a [`Program`] evaluates the result without allocating.

mod bind;
mod parse;
mod program;

use std::fmt::{self, Display};

pub use bind::{BindError, Binding, Scope, bind};
pub use parse::parse;
pub use program::{Operands, Program};

use crate::text::Span;

/// Bounds every recursion over a formula. Linux's deepest, with all references expanded, is under 100.
const MAX_DEPTH: usize = 200;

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

#[derive(Debug, Clone)]
pub struct Name {
    /// In `-e` syntax: escapes are removed and `@` has become `/`.
    pub text: String,
    pub span: Span,
}

impl PartialEq for Name {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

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
    /// Each operator's sign and precedence, loosest first.
    const ALL: [(Self, char, u8); 10] = [
        (Self::Or, '|', 0),
        (Self::Xor, '^', 1),
        (Self::And, '&', 2),
        (Self::Less, '<', 3),
        (Self::Greater, '>', 3),
        (Self::Add, '+', 4),
        (Self::Subtract, '-', 4),
        (Self::Multiply, '*', 5),
        (Self::Divide, '/', 5),
        (Self::Remainder, '%', 5),
    ];

    /// NaN stands for "no value" and spreads through every operator.
    fn apply(self, a: f64, b: f64) -> f64 {
        match self {
            _ if a.is_nan() || b.is_nan() => f64::NAN,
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
    HasEvent,
    MatchesCpu,
}

impl Function {
    const ALL: [(Self, &str); 7] = [
        (Self::Min, "min"),
        (Self::Max, "max"),
        (Self::Ratio, "d_ratio"),
        (Self::SourceCount, "source_count"),
        (Self::AggregatedCount, "aggr_nr"),
        (Self::HasEvent, "has_event"),
        (Self::MatchesCpu, "strcmp_cpuid_str"),
    ];

    /// Arithmetic functions take two values; the others ask about one name.
    fn is_arithmetic(self) -> bool {
        matches!(self, Self::Min | Self::Max | Self::Ratio)
    }

    fn apply(self, a: f64, b: f64) -> f64 {
        match self {
            _ if a.is_nan() || b.is_nan() => f64::NAN,
            Self::Min => a.min(b),
            Self::Max => a.max(b),
            _ if b == 0.0 => 0.0,
            _ => a / b,
        }
    }
}

impl Expr {
    /// The expressions directly below this one, from left to right.
    #[allow(dead_code, reason = "the build script's")]
    pub fn operands(&self) -> Vec<&Self> {
        match self {
            Self::Number(_) | Self::Name(_) | Self::Literal(_) | Self::Slot(_) => Vec::new(),
            Self::Negate(inner) => vec![inner],
            Self::Chain(first, rest) => {
                let mut operands = vec![first.as_ref()];
                operands.extend(rest.iter().map(|(_, operand)| operand));
                operands
            }
            Self::Call(_, arguments) => arguments.iter().collect(),
            Self::If(parts) => parts.iter().collect(),
        }
    }

    /// Gives every slot a new number.
    pub fn renumber(&mut self, new: &impl Fn(usize) -> usize) {
        match self {
            Self::Slot(slot) => *slot = new(*slot),
            Self::Number(_) | Self::Name(_) | Self::Literal(_) => {}
            Self::Negate(inner) => inner.renumber(new),
            Self::Chain(first, rest) => {
                first.renumber(new);
                rest.iter_mut()
                    .for_each(|(_, operand)| operand.renumber(new));
            }
            Self::Call(_, arguments) => arguments
                .iter_mut()
                .for_each(|argument| argument.renumber(new)),
            Self::If(parts) => parts.iter_mut().for_each(|part| part.renumber(new)),
        }
    }
}

/// Prints text that parses back to the same tree.
impl Display for Expr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            // Both are computed, since earlier versions read saved formulas without knowing `NaN`.
            Self::Number(number) if number.is_nan() => f.write_str("(0 / 0)"),
            Self::Number(number) if number.is_infinite() => {
                write!(f, "({}1e999)", if *number < 0.0 { "-" } else { "" })
            }
            Self::Number(number) => write!(f, "{number}"),
            Self::Name(name) => name.text.chars().try_for_each(|c| match c {
                '/' => f.write_str("@"),
                '-' | ',' | '=' => write!(f, "\\{c}"),
                _ => write!(f, "{c}"),
            }),
            Self::Literal(name) => write!(f, "#{}", name.text),
            Self::Slot(slot) => write!(f, "${slot}"),
            Self::Negate(inner) => write!(f, "-{}", Nested(inner)),
            Self::Chain(first, rest) => {
                Nested(first).fmt(f)?;
                rest.iter().try_for_each(|(operator, operand)| {
                    write!(
                        f,
                        " {} {}",
                        Operator::ALL[*operator as usize].1,
                        Nested(operand)
                    )
                })
            }
            Self::Call(function, arguments) => {
                let arguments: Vec<String> = arguments.iter().map(Self::to_string).collect();
                write!(
                    f,
                    "{}({})",
                    Function::ALL[*function as usize].1,
                    arguments.join(", ")
                )
            }
            Self::If(parts) => write!(
                f,
                "{} if {} else {}",
                Nested(&parts[0]),
                Nested(&parts[1]),
                Nested(&parts[2])
            ),
        }
    }
}

struct Nested<'a>(&'a Expr);

impl Display for Nested<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Expr::Chain(..) | Expr::If(_) => write!(f, "({})", self.0),
            simple => simple.fmt(f),
        }
    }
}

#[cfg(test)]
mod tests;
