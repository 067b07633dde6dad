//! The step that `stat` and `compare` share before they run anything.

use anyhow::Result;

use super::Environment;
use super::wording::NoSupportedEvents;
use crate::events::{Request, Resolver};
use crate::measure::{Program, Settings};

impl Environment {
    /// Prepares a program, and refuses one that would count nothing.
    pub(super) fn prepare_to_count(
        &self,
        resolver: Resolver,
        request: Request,
        settings: Settings,
    ) -> Result<Program> {
        // Each event takes a descriptor on each CPU or thread, which soon passes the usual 1,024.
        crate::sys::process::raise_file_limit();
        let program = Program::prepare(self.kernel.clone(), resolver, request, settings)?;
        if let Err(nothing) = program.check_countable() {
            return Err(NoSupportedEvents::new(&program, &nothing).into());
        }
        Ok(program)
    }
}
