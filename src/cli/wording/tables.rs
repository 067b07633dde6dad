//! The words for what is amiss with a user's tables, where that does not stop the command.

use crate::events::catalog::Catalog;
use crate::results::Note;

/// The warning for a mapfile that sends the CPU to a folder that is not there.
pub fn missing_table(catalog: &Catalog) -> Option<Note> {
    let id = catalog.host.id()?;
    let folder = catalog.tables.missing_folder(id)?;
    Some(Note::Warning(format!(
        "mapfile.csv sends {id} to {}, which is not a folder, so only built-in tables are used",
        folder.display()
    )))
}
