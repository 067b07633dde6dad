//! Prints a formula as text that parses back to the same tree.

use std::fmt::{self, Display, Write};

use super::Expr;

impl Display for Expr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => write_number(f, *number),
            Self::Name(name) => write_name(f, &name.text),
            Self::Literal(name) => write!(f, "#{}", name.text),
            Self::Slot(slot) => write!(f, "${slot}"),
            Self::Negate(inner) => write!(f, "-{}", Nested(inner)),
            Self::Chain(first, rest) => {
                write!(f, "{}", Nested(first))?;
                for (operator, operand) in rest {
                    write!(f, " {} {}", operator.sign(), Nested(operand))?;
                }
                Ok(())
            }
            Self::Call(function, arguments) => {
                let arguments: Vec<String> = arguments.iter().map(Self::to_string).collect();
                write!(f, "{}({})", function.name(), arguments.join(", "))
            }
            Self::If(parts) => {
                let [if_true, condition, if_false] = parts.each_ref().map(Nested);
                write!(f, "{if_true} if {condition} else {if_false}")
            }
        }
    }
}

/// NaN and the infinities are computed, since released versions read saved formulas without
/// knowing their names.
fn write_number(f: &mut fmt::Formatter<'_>, number: f64) -> fmt::Result {
    match number {
        _ if number.is_nan() => f.write_str("(0 / 0)"),
        f64::INFINITY => f.write_str("(1e999)"),
        f64::NEG_INFINITY => f.write_str("(-1e999)"),
        _ => write!(f, "{number}"),
    }
}

/// Hides the characters of an event's name that mean something else in a formula.
fn write_name(f: &mut fmt::Formatter<'_>, name: &str) -> fmt::Result {
    for c in name.chars() {
        match c {
            '/' => f.write_char('@')?,
            '-' | ',' | '=' => write!(f, "\\{c}")?,
            _ => f.write_char(c)?,
        }
    }
    Ok(())
}

/// An operand, which is printed in parentheses if it has operators of its own.
struct Nested<'a>(&'a Expr);

impl Display for Nested<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Expr::Chain(..) | Expr::If(_) => write!(f, "({})", self.0),
            simple => simple.fmt(f),
        }
    }
}
