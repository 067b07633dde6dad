//! The names that `--function` takes, in `stat` and in `compare`.

use anyhow::{Result, ensure};

use crate::host::elf::FunctionName;
use crate::results::Aggregation;
use crate::results::saved::SavedRun;
use crate::text::Printable;

/// These keep their return address, or look at it. A return probe replaces that address, so the
/// program would crash or go astray.
const NEED_THEIR_CALLER: [&str; 17] = [
    "_Unwind_Backtrace",
    "_Unwind_RaiseException",
    "_Unwind_Resume",
    "__cxa_rethrow",
    "__cxa_throw",
    "__restore_rt",
    "__sigsetjmp",
    "_setjmp",
    "backtrace",
    "dlmopen",
    "dlopen",
    "dlsym",
    "dlvsym",
    "getcontext",
    "setjmp",
    "sigsetjmp",
    "swapcontext",
];

/// Each function once, in the order in which the lists have them.
pub fn parse(lists: &[String]) -> Result<Vec<FunctionName>> {
    let mut names = Vec::new();
    for list in lists {
        for name in FunctionName::list(list) {
            ensure!(
                !name.function.is_empty() && name.file.as_deref() != Some(""),
                "--function takes NAME or FILE:NAME, with commas between them, and not `{}`",
                Printable(list)
            );
            ensure!(
                !NEED_THEIR_CALLER.contains(&name.function.as_str()),
                "`{}` uses its return address, which a probe would replace; count its caller",
                name.function
            );
            if !names.contains(&name) {
                names.push(name);
            }
        }
    }
    Ok(names)
}

/// The functions that a saved run has counted, if any. Each has a row, even if it was never called.
pub fn of_saved(run: &SavedRun) -> Result<Vec<FunctionName>> {
    let mut names = Vec::new();
    if run.layout.aggregation == Aggregation::Function {
        for (_, frame) in &run.frames {
            let rows = frame.rows.as_deref().unwrap_or(&run.layout.rows);
            names.extend(rows.iter().map(|row| row.region_name().to_owned()));
        }
    }
    parse(&names)
}
