//! Tells the programs whose calls a row may lack from the shells and tools that run around them.
//!
//! Nothing shows what functions a stripped program has. Nearly every command runs some, such as
//! `sh` or `cp`, so they are judged by where they lie and by whether they start other programs.

use std::collections::BTreeSet;

use super::finder::{ModuleKey, Symbols};
use super::log::{Executable, Log};
use crate::host::elf::FunctionName;
use crate::measure::functions::{FunctionFinding, FunctionId, Opacity};

/// A distribution installs its own programs in these folders.
const SYSTEM_FOLDERS: [&str; 9] = [
    "/bin",
    "/lib",
    "/lib64",
    "/sbin",
    "/usr/bin",
    "/usr/lib",
    "/usr/lib64",
    "/usr/libexec",
    "/usr/sbin",
];

/// The names of the programs that may have called a function where no probe could be put.
pub(super) fn unsearched(
    log: &Log,
    function: FunctionId,
    name: &FunctionName,
) -> BTreeSet<(String, Opacity)> {
    let mut programs = BTreeSet::new();
    for executable in log.executables.values() {
        let module = &executable.module;
        let why = match module.symbols {
            Symbols::Unreadable if may_be_in_foreign(log, function, name, executable) => {
                Opacity::Foreign
            }
            Symbols::Exported if may_be_in_stripped(function, executable) => Opacity::Stripped,
            _ => continue,
        };
        programs.insert((module.key.name(), why));
    }
    programs
}

/// The libraries of a foreign program are not seen, so any that is named may be among them.
fn may_be_in_foreign(
    log: &Log,
    function: FunctionId,
    name: &FunctionName,
    executable: &Executable,
) -> bool {
    let mut modules = log.modules.values();
    let is_in_library =
        modules.any(|module| module.linkage.soname.is_some() && module.has(function));
    name.accepts(&executable.module.key.path, None) || (is_in_library && name.path().is_none())
}

fn may_be_in_stripped(function: FunctionId, executable: &Executable) -> bool {
    let module = &executable.module;
    if !module.finds.contains_key(&function) || executable.functions.contains(&function) {
        return false;
    }
    if module.linkage.is_static {
        // It has its own copy of every library, so even a system's tool may have the function.
        !is_systems_wrapper(executable)
    } else {
        !executable.is_wrapper && !is_systems(executable)
    }
}

/// A row looks like that of the user's program, even if only `env` or `sh` made its calls.
pub(super) fn only_in_wrappers(
    log: &Log,
    function: FunctionId,
    name: &str,
    callers: &BTreeSet<&ModuleKey>,
) -> Option<FunctionFinding> {
    let mut wrappers = BTreeSet::new();
    let mut others = BTreeSet::new();
    for (key, executable) in &log.executables {
        if !callers.contains(key) {
            if !executable.is_wrapper {
                others.insert(key.name());
            }
        } else if is_systems_wrapper(executable) && !executable.module.has(function) {
            wrappers.insert(key.name());
        } else {
            return None;
        }
    }
    if wrappers.is_empty() || others.is_empty() {
        return None;
    }
    Some(FunctionFinding::OnlyInWrappers {
        function: name.to_owned(),
        wrappers: wrappers.into_iter().collect(),
        others: others.into_iter().collect(),
    })
}

fn is_systems_wrapper(executable: &Executable) -> bool {
    executable.is_wrapper && is_systems(executable)
}

fn is_systems(executable: &Executable) -> bool {
    let path = &executable.module.key.path;
    SYSTEM_FOLDERS.iter().any(|folder| path.starts_with(folder))
}
