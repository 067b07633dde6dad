//! Finds an event by the name that it was asked for.

use index_vec::IndexVec;

use crate::events::ColumnId;
use crate::measure::Program;
use crate::results::{Layout, LayoutColumnId};

/// What each of a layout's columns was asked for as. Its name may since have gained the modifier
/// `u`, if the user may count only user mode.
pub(super) struct AskedNames(IndexVec<LayoutColumnId, String>);

impl AskedNames {
    /// `before` has the names that the request's columns had before it was prepared.
    pub fn new(program: &Program, before: &IndexVec<ColumnId, String>) -> Self {
        let name_of = |&column: &ColumnId| before.get(column).cloned().unwrap_or_default();
        Self(program.columns.iter().map(name_of).collect())
    }

    /// The first column that was asked for by this name, or failing that, the first that has it now.
    pub fn find(&self, layout: &Layout, name: &str) -> Option<LayoutColumnId> {
        let mut renamed = None;
        for (id, column) in layout.columns.iter_enumerated() {
            if !column.shown {
                continue;
            }
            if self.0[id].eq_ignore_ascii_case(name) {
                return Some(id);
            }
            if column.name == name && renamed.is_none() {
                renamed = Some(id);
            }
        }
        renamed
    }
}
