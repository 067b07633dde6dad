//! What can be wrong with the form of an event list or a formula.

use super::expr::{MAX_BYTES, MAX_DEPTH, MAX_NODES};
use crate::text::Span;

/// A problem, with the place in a text where it lies.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[error("{problem}")]
pub struct SyntaxError {
    pub problem: Problem,
    pub text: String,
    pub span: Span,
}

impl SyntaxError {
    pub fn new(text: &str, span: Span, problem: Problem) -> Self {
        Self {
            problem,
            text: text.to_owned(),
            span,
        }
    }

    /// Points at the character that starts at the byte `at`, or at the end of the text.
    pub(super) fn at(text: &str, at: usize, problem: Problem) -> Self {
        let width = text[at..].chars().next().map_or(0, char::len_utf8);
        Self::new(text, at..at + width, problem)
    }
}

/// A way in which a text is not an event list or a formula.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Problem {
    // These are found in event lists.
    #[error("expected an event's name")]
    NoEventName,
    #[error("expected a comma before this")]
    NoCommaBetweenEvents,
    #[error("expected a comma or `}}`")]
    NoCommaInGroup,
    #[error("this brace is never closed")]
    UnclosedBrace,
    #[error("this brace closes no group")]
    StrayBrace,
    #[error("groups cannot be nested")]
    NestedGroup,

    // These are found in terms.
    #[error("expected a term, such as event=0xc0")]
    NoTerm,
    #[error("`{term}` needs a value after `=`")]
    NoTermValue { term: String },
    #[error("expected a comma between terms")]
    NoCommaBetweenTerms,
    #[error("expected a comma or `/`")]
    NoCommaBetweenSlashes,
    #[error("these terms are never closed")]
    UnclosedTerms,
    #[error("this quote is never closed")]
    UnclosedQuote,

    // These are found in breakpoints.
    #[error("expected an address")]
    NoAddress,
    #[error("expected a length")]
    NoLength,
    #[error("the access must be r, w, rw or x")]
    UnknownAccess,

    // These are found in modifiers.
    #[error("expected a modifier after the colon")]
    NoModifier,
    #[error("`{0}` is not a modifier")]
    UnknownModifier(char),
    #[error("modifier `{0}` is given twice")]
    RepeatedModifier(char),
    #[error("`p` can be given three times at most")]
    TooPrecise,
    #[error("with a member's own, this gives `p` more than three times")]
    TooPreciseWithMember,
    #[error("no colon goes here")]
    ColonAfterSlash,
    #[error("a second list of modifiers")]
    SecondModifiers,

    // These are found in formulas.
    #[error("expected a number, a name or `(`")]
    NoOperand,
    #[error("expected a value before this")]
    NoValueBeforeKeyword,
    #[error("expected an operator")]
    NoOperator,
    #[error("expected `else`")]
    NoElse,
    #[error("expected `{0}`")]
    Missing(char),
    #[error("this parenthesis closes nothing")]
    StrayParenthesis,
    #[error("stray `$`")]
    StraySlot,
    #[error("unknown literal")]
    MalformedLiteral,
    #[error("unknown function")]
    UnknownFunction,
    #[error("this function takes one name")]
    NotOneName,
    #[error("the formula is longer than the limit of {} MiB", MAX_BYTES >> 20)]
    TooLong,
    #[error("the formula nests more than {MAX_DEPTH} levels deep")]
    TooDeep,

    // These are found when a formula's names are looked up.
    #[error(
        "with the metrics that it uses, the formula passes {MAX_DEPTH} levels or {MAX_NODES} terms"
    )]
    TooLargeInlined,
    /// The last of the metrics is the first again.
    #[error("metrics refer to each other in a cycle: {}", metrics.join(" -> "))]
    Cycle { metrics: Vec<String> },
    #[error("aggr_nr takes an event that is counted")]
    AggregatesConstant,
    #[error("aggr_nr takes an event, not a metric")]
    AggregatesMetric,
    /// A formula that should hold only numbers and slots still has this part.
    #[error("`{part}` has not been looked up")]
    NotLookedUp { part: String },
}
