//! Hands a command line to a real perf, so that the link is safe to leave in place.
//!
//! Not every `perf` on PATH is a real one. Links to this program are known by their inode. A copy of
//! it, or a script that runs it, shows itself only by coming back with the same arguments, so each
//! hand-over leaves a mark in the environment, and none is made twice. A command that the real perf
//! runs inherits the marks, but has other arguments, and so still reaches the real perf.
//!
//! A script may empty the environment, so the hand-overs are also counted in a place that outlasts
//! that. The count does not say who was tried, but rules out one more program every few times.

use std::ffi::OsString;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Error, anyhow};
use rustix::fs::{Access, access};

use crate::cli::environment::variable;
use crate::host::is_same_file;
use crate::sys::process::lineage;
use crate::text::Printable;

/// This variable holds the marks, with spaces between them.
const MARKS: &str = "PMUCTL_HANDED_OVER";

/// A script that adds arguments or drops the marks looks like a command that the real perf runs. It
/// is given up after this many hand-overs, which is deeper than anyone nests one perf in another.
const MOST_NESTED: usize = 4;

/// Replaces this process with the next real perf, and returns only if that cannot be done. `asked`
/// is what we lack, for the message.
pub fn hand_over(args: &[OsString], asked: &str) -> Error {
    let words = args.get(1..).unwrap_or_default();
    let earlier = variable(MARKS).unwrap_or_default();
    let earlier = earlier.to_string_lossy();
    let made = lineage::inherited_count();
    for program in other_perfs().into_iter().skip(made / MOST_NESTED) {
        let program_mark = format!("{:x}:", hash(&program));
        let mark = format!("{program_mark}{:x}", hash(words));
        if earlier.contains(&mark) || earlier.matches(&program_mark).count() >= MOST_NESTED {
            continue;
        }
        lineage::leave_count(made + 1);
        let error = Command::new(&program)
            .args(words)
            .env(MARKS, format!("{earlier} {mark}").trim_start())
            .exec();
        return Error::new(error).context(format!("cannot run {}", program.display()));
    }
    let advice = match asked {
        "report" | "stat report" => "For a run that pmuctl saved, use `pmuctl report FILE`.",
        "stat record" => "`pmuctl stat --save FILE` keeps a run for `pmuctl report FILE`.",
        _ => {
            "Install one (linux-perf, linux-tools or perf), and pmuctl will hand such commands to it."
        }
    };
    anyhow!(
        "this perf is pmuctl, which has no `{}`, and there is no real perf on PATH\n{advice}",
        Printable(asked)
    )
}

/// The last of the arguments, if they have been handed over. A script may have put its own first.
pub fn handed_over(args: &[OsString]) -> Option<&[OsString]> {
    let marks = variable(MARKS)?;
    let marks = marks.to_string_lossy();
    let mut tails = (1..args.len()).map(|start| &args[start..]);
    tails.find(|words| marks.contains(&format!(":{:x}", hash(words))))
}

/// Each program on PATH that is called `perf` and is not a link to a pmuctl, once and in order.
fn other_perfs() -> Vec<PathBuf> {
    // This is where the C library looks when PATH is not set.
    let path = env::var_os("PATH").unwrap_or_else(|| "/bin:/usr/bin".into());
    let mut programs: Vec<PathBuf> = Vec::new();
    for folder in env::split_paths(&path) {
        // An empty entry means the working folder, and a name without a slash would be searched for.
        let program = Path::new(".").join(folder).join("perf");
        let can_run = program.is_file() && access(&program, Access::EXEC_OK).is_ok();
        let is_known = programs.iter().any(|known| is_same_file(known, &program));
        if can_run && !is_known && !is_pmuctl(&program) {
            programs.push(program);
        }
    }
    programs
}

fn is_pmuctl(program: &Path) -> bool {
    let is_this_one = env::current_exe().is_ok_and(|this| is_same_file(&this, program));
    is_this_one || fs::canonicalize(program).is_ok_and(|target| target.ends_with("pmuctl"))
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
