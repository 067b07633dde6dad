//! perf's `-e` syntax, parsed but not looked up.
//!
//! ```text
//! list   = entry ("," entry)*
//! entry  = event | [NAME] "{" event ("," event)* "}" [":" MODIFIERS]
//! event  = ref ["/" terms "/" [MODIFIERS] | ":" MODIFIERS]
//! ref    = NAME | SYSTEM ":" NAME | "mem:" ADDRESS ["/" LENGTH] [":" ACCESS]
//! terms  = [term ("," term)*]
//! term   = NAME ["=" VALUE]
//! ```

mod modifiers;
mod parse;

pub use modifiers::Modifiers;
pub use parse::{parse, parse_terms};

use crate::text::Span;

/// What stands between two commas of an event list: one event, or a group of them in braces.
#[derive(Debug, Clone, PartialEq)]
pub struct ListEntry<'a> {
    pub events: Vec<EventSpec<'a>>,
    /// The group's own modifiers, when the events were in braces.
    pub braces: Option<Modifiers>,
}

/// One event, as it was typed.
#[derive(Debug, Clone, PartialEq)]
pub struct EventSpec<'a> {
    pub span: Span,
    pub refers_to: EventRef<'a>,
    /// What stood between slashes, if there were any.
    pub terms: Option<Vec<Term<'a>>>,
    pub modifiers: Modifiers,
}

/// The part of a typed event that says what to count, before any terms and modifiers.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum EventRef<'a> {
    /// An event or, before slashes, perhaps a PMU: only a lookup can tell.
    Name(&'a str),
    Tracepoint {
        system: &'a str,
        name: &'a str,
    },
    Breakpoint {
        address: u64,
        length: Option<u64>,
        access: BreakpointAccess,
    },
}

/// The accesses that a breakpoint counts. The values are the kernel's `bp_type` bits.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum BreakpointAccess {
    Read = 1,
    Write = 2,
    ReadWrite = 3,
    Execute = 4,
}

/// A setting such as `umask=0x1e`, or a bare word such as `inv` or an event's name.
#[derive(Debug, Clone, PartialEq)]
pub struct Term<'a> {
    pub span: Span,
    pub name: &'a str,
    pub value: Option<&'a str>,
}

#[cfg(test)]
mod tests;
