//! The words for what is amiss with a user's tables, where that does not stop the command.

use crate::events::catalog::Catalog;
use crate::results::Note;
use crate::text::counted;

/// A tree from a later Linux may have a new key in every file.
const MOST_DOUBTS: usize = 5;

/// The warnings for all in a user's tables that is missed: a folder, a file, a record or a key.
pub fn table_warnings(catalog: &Catalog) -> Vec<Note> {
    let mut warnings = Vec::from_iter(missing_folder(catalog));
    let doubts = catalog.doubts();
    for doubt in doubts.iter().take(MOST_DOUBTS) {
        warnings.push(match doubt.more {
            0 => doubt.to_string(),
            more => format!("{doubt} ({more} more like it)"),
        });
    }
    if doubts.len() > MOST_DOUBTS {
        let more = counted(doubts.len() - MOST_DOUBTS, "more warning", "more warnings");
        warnings.push(format!(
            "{more} about the tables will show once these are mended"
        ));
    }
    warnings.into_iter().map(Note::Warning).collect()
}

fn missing_folder(catalog: &Catalog) -> Option<String> {
    let id = catalog.host.id()?;
    let folder = catalog.tables.missing_folder(id)?;
    Some(format!(
        "mapfile.csv sends {id} to {}, which is not a folder, so only built-in tables are used",
        folder.display()
    ))
}
