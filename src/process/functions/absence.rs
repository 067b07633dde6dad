//! Finds out what may have been meant by a name that is no function's.

use std::collections::BTreeSet;
use std::fs::File;

use super::FunctionError;
use super::finder::Symbols;
use super::log::Log;
use crate::events::catalog::nearest;
use crate::host::elf::{self, Binary, FunctionName, Inlining};
use crate::measure::functions::{Absence, FunctionFinding, FunctionId};

/// What the files that a pass has loaded say about a function that none of them has.
pub(super) fn absence(
    log: &Log,
    function: FunctionId,
    name: &FunctionName,
    is_inlined: bool,
) -> Absence {
    let mut absence = empty_absence(name, is_inlined);
    absence.has_forestalled = !log.hopeless.is_empty();
    let mut modules: Vec<_> = log.modules.values().collect();
    // Programs come before libraries, since only a few names are shown.
    modules.sort_by_key(|module| (module.linkage.soname.is_some(), module.key.name()));
    let mut candidates = BTreeSet::new();
    for module in modules {
        if !module.finds.contains_key(&function) {
            absence.others.push(module.key.name());
            continue;
        }
        absence.searched.push(module.key.name());
        if module.symbols == Symbols::Exported
            && (name.file.is_some() || module.linkage.soname.is_none())
        {
            absence.stripped.push(module.key.name());
        }
        if let Some(binary) = module
            .reopen()
            .and_then(|file| Binary::read(&file, &module.key.path))
        {
            candidates.extend(binary.names());
        }
    }
    // A file that was written again is several modules.
    for names in [
        &mut absence.searched,
        &mut absence.stripped,
        &mut absence.others,
    ] {
        names.dedup();
    }
    absence.near_names = near_names(&name.function, &candidates);
    absence
}

/// A file that is given by its path can be searched before anything runs.
pub(super) fn check_paths(names: &[FunctionName]) -> Result<(), FunctionError> {
    for name in names {
        let Some(path) = name.path() else {
            continue;
        };
        // Opening a FIFO would block.
        if path.exists() && !path.is_file() {
            return Err(FunctionError::NotBinary(path.to_owned()));
        }
        let file = File::open(path).map_err(|error| FunctionError::Unreadable {
            path: path.to_owned(),
            error,
        })?;
        let binary =
            Binary::read(&file, path).ok_or_else(|| FunctionError::NotBinary(path.to_owned()))?;
        if binary.find(name).is_empty() {
            let inlinings = elf::inlinings(&file, path, std::slice::from_ref(name));
            let is_inlined = inlinings == Some(vec![Inlining::Seen]);
            let mut absence = empty_absence(name, is_inlined);
            absence.searched.push(path.display().to_string());
            if binary.is_stripped {
                absence.stripped.clone_from(&absence.searched);
            }
            absence.near_names = near_names(&name.function, &binary.names());
            return Err(FunctionError::Functions(vec![FunctionFinding::Absent(
                absence,
            )]));
        }
    }
    Ok(())
}

fn empty_absence(name: &FunctionName, is_inlined: bool) -> Absence {
    Absence {
        name: name.clone(),
        searched: Vec::new(),
        stripped: Vec::new(),
        others: Vec::new(),
        near_names: Vec::new(),
        is_inlined,
        has_forestalled: false,
    }
}

/// A name that only lacks its namespace is nearer than any slip.
fn near_names(wanted: &str, candidates: &BTreeSet<String>) -> Vec<String> {
    let wanted = wanted.split('(').next().unwrap_or(wanted);
    let with_last_part = |part: &str| -> Vec<String> {
        let ending = format!("::{part}");
        let matching = candidates.iter().filter(|name| name.ends_with(&ending));
        matching.cloned().collect()
    };
    let mut near = with_last_part(wanted);
    if near.is_empty() {
        near = nearest(wanted, candidates);
    }
    // A function that is not mangled has no namespace in its symbol.
    if let Some(bare) = candidates.get(last_part(wanted))
        && bare != wanted
        && !near.contains(bare)
    {
        near.push(bare.clone());
    }
    if near.iter().all(|name| name == last_part(wanted)) {
        let last_parts = candidates.iter().map(|name| last_part(name));
        for part in nearest(last_part(wanted), last_parts) {
            near.extend(with_last_part(&part));
        }
    }
    near
}

fn last_part(path: &str) -> &str {
    path.rsplit("::").next().unwrap_or(path)
}
