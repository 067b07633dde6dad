//! perf's `-e` syntax, parsed but not looked up.
//!
//! ```text
//! list   = item ("," item)*
//! item   = event | [NAME] "{" event ("," event)* "}" [":" MODIFIERS]
//! event  = target ["/" terms "/" [MODIFIERS] | ":" MODIFIERS]
//! target = NAME | SYSTEM ":" NAME | "mem:" ADDRESS ["/" LENGTH] [":" ACCESS]
//! terms  = [term ("," term)*]
//! term   = NAME ["=" VALUE]
//! ```

mod modifiers;
mod parse;

pub use modifiers::Modifiers;
pub use parse::{parse, parse_terms};

use crate::text::Span;

#[derive(Debug, Clone, PartialEq)]
pub struct Item<'a> {
    pub events: Vec<EventSpec<'a>>,
    /// The group's own modifiers, when the events were in braces.
    pub braces: Option<Modifiers>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct EventSpec<'a> {
    pub span: Span,
    pub target: Target<'a>,
    /// What stood between slashes, if there were any.
    pub terms: Option<Vec<Term<'a>>>,
    pub modifiers: Modifiers,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Target<'a> {
    /// An event or, before slashes, perhaps a PMU: only a lookup can tell.
    Name(&'a str),
    Tracepoint {
        system: &'a str,
        name: &'a str,
    },
    Breakpoint {
        address: u64,
        length: Option<u64>,
        access: Access,
    },
}

/// The kernel's `bp_type` bits.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Access {
    Read = 1,
    Write = 2,
    ReadWrite = 3,
    Execute = 4,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Term<'a> {
    pub span: Span,
    pub name: &'a str,
    pub value: Option<&'a str>,
}

#[cfg(test)]
mod tests;
