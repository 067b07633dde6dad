//! Tracepoints and breakpoints.

use super::{Meaning, Resolver, TypedEvent};
use crate::events::catalog::nearest;
use crate::events::encode::is_raw_code;
use crate::events::{Error, Event, Fault, Mistake, Origin, Part, Suggestion};
use crate::grammar::spec::{BreakpointAccess, Modifiers};
use crate::grammar::{Problem, SyntaxError};
use crate::sys::Attr;
use crate::table::generic;

impl Resolver<'_> {
    pub(super) fn breakpoint(
        self,
        address: u64,
        length: Option<u64>,
        access: BreakpointAccess,
    ) -> Event {
        // x86 wants an instruction breakpoint to be as long as a pointer, arm64 as an instruction.
        let is_x86_instruction =
            access == BreakpointAccess::Execute && cfg!(target_arch = "x86_64");
        let length = length.unwrap_or(if is_x86_instruction { 8 } else { 4 });
        let pmu = self.catalog.fixed_pmu(Attr::BREAKPOINT);
        let mut part = Part::new(pmu, Ok([0, address, length, 0, 0]), Origin::Breakpoint);
        part.bp_type = access as u32;
        Event::new(vec![part])
    }

    pub(in crate::events) fn tracepoint(self, id: u64) -> Part {
        let pmu = self.catalog.fixed_pmu(Attr::TRACEPOINT);
        Part::new(pmu, Ok([id, 0, 0, 0, 0]), Origin::Tracepoint)
    }

    /// The tracepoints that `system:name` matches. Either half may have wildcards.
    pub(super) fn tracepoints(
        self,
        typed: &TypedEvent,
        system: &str,
        name: &str,
    ) -> Result<Vec<Meaning>, Error> {
        let start = typed.spec.span.start;
        let name_start = start + system.len() + 1;
        let name_end = name_start + name.len();
        let suffix = &typed.list[name_end..typed.spec.span.end];

        let mut meanings = Vec::new();
        if let Ok(tracefs) = self.catalog.host.tracefs() {
            for (system, name) in tracefs.matching(system, name) {
                let Some(id) = tracefs.id(&system, &name)? else {
                    continue;
                };
                let mut event = Event::new(vec![self.tracepoint(id)]);
                event.fires_in_user_mode = tracefs.fires_in_user_mode(&system, &name);
                meanings.push(Meaning::new(format!("{system}:{name}{suffix}"), event));
            }
        }
        if !meanings.is_empty() {
            return Ok(meanings);
        }

        // `cycles:z` has the shape of a tracepoint, but is an event with a mistyped modifier.
        if generic::lookup(system).is_some()
            || is_raw_code(system)
            || !self.find(system)?.is_empty()
        {
            return Err(bad_modifiers(typed.list, name, name_start).into());
        }
        let tracefs = self.catalog.host.tracefs()?;
        let pattern = &typed.list[start..name_end];
        let fault = Fault::UnknownTracepoint {
            pattern: pattern.to_owned(),
        };
        let mistake = Mistake::new(typed.list, &(start..name_end), fault);
        Err(self.unknown(mistake, || {
            Suggestion::NearTracepoints(nearest(pattern, tracefs.all()))
        }))
    }
}

/// The syntax error for `letters`, which start at `start` in `list` and were meant as modifiers.
fn bad_modifiers(list: &str, letters: &str, start: usize) -> SyntaxError {
    let span = start..start + letters.len();
    match Modifiers::parse(list, span.clone()) {
        Err(error) => error,
        Ok(_) => SyntaxError::new(list, span, Problem::SecondModifiers),
    }
}
