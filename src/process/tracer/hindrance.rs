//! Recognises the programs that tracing would change.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::Read;
use std::path::Path;

use object::elf::FileHeader64;
use object::read::elf::{FileHeader, SectionHeader};
use object::{Endianness, ReadCache};

use crate::host::Procfs;
use crate::host::elf::FileVersion;
use crate::host::tracing::{Hindrance, TaskStatus};
use crate::sys::Pid;

/// Many programs can call `ptrace` and never do, so those that live by it are known by name.
const DEBUGGERS: [&str; 9] = [
    "dlv",
    "gdb",
    "gdb-multiarch",
    "gdbserver",
    "lldb",
    "lldb-server",
    "ltrace",
    "rr",
    "strace",
];

/// A program with LeakSanitizer has a dynamic symbol or library whose name starts with one of these.
const LEAK_CHECKER_NAMES: [&[u8]; 4] = [b"__asan_init", b"__lsan_init", b"libasan.", b"liblsan."];

/// An inspector looks into programs, and remembers what it found in each file.
#[derive(Default)]
pub(super) struct Inspector {
    has_leak_checker: HashMap<FileVersion, bool>,
}

/// A candidate is a program that a task has just begun to run, or is about to.
pub(super) struct Candidate<'a> {
    pub tid: Pid,
    pub status: &'a TaskStatus,
    pub program: &'a Path,
    pub name: &'a str,
}

impl Inspector {
    pub fn hindrance(&mut self, procfs: &Procfs, candidate: &Candidate) -> Option<Hindrance> {
        if DEBUGGERS.contains(&candidate.name) {
            return Some(Hindrance::Debugger);
        }
        let program = candidate.program;
        let file = fs::metadata(program).ok()?;
        if candidate.status.lacks_privileges_of(program, &file) && !is_script(program) {
            return Some(Hindrance::Privileges);
        }
        let known = self.has_leak_checker.entry(FileVersion::of(&file));
        let has_leak_checker = *known.or_insert_with(|| has_leak_checker(program) == Some(true));
        if has_leak_checker && checks_leaks(&procfs.environment_of(candidate.tid)) {
            return Some(Hindrance::LeakChecker);
        }
        None
    }
}

/// The kernel heeds no setuid bit on a script.
fn is_script(program: &Path) -> bool {
    let mut start = [0; 2];
    let read = File::open(program).and_then(|mut file| file.read_exact(&mut start));
    read.is_ok() && start == *b"#!"
}

/// This is `None` for a file that is unreadable, or is no dynamically linked 64-bit program.
fn has_leak_checker(program: &Path) -> Option<bool> {
    let data = &ReadCache::new(File::open(program).ok()?);
    let header = FileHeader64::<Endianness>::parse(data).ok()?;
    let endian = header.endian().ok()?;
    let sections = header.sections(endian, data).ok()?;
    let (_, section) = sections.section_by_name(endian, b".dynstr")?;
    let mut names = section.data(endian, data).ok()?.split(|&byte| byte == 0);
    Some(names.any(is_leak_checker_name))
}

fn is_leak_checker_name(name: &[u8]) -> bool {
    let mut known = LEAK_CHECKER_NAMES.iter();
    known.any(|start| name.starts_with(start))
}

/// Whether the sanitizers' options in this environment leave the check on.
fn checks_leaks(environment: &[String]) -> bool {
    let mut is_on = true;
    // The second is read last, and so has the last word.
    for variable in ["ASAN_OPTIONS=", "LSAN_OPTIONS="] {
        let mut entries = environment.iter();
        let Some(options) = entries.find_map(|entry| entry.strip_prefix(variable)) else {
            continue;
        };
        for option in options.split([':', ',', ' ']) {
            if let Some(value) = option.strip_prefix("detect_leaks=") {
                is_on = !matches!(value, "0" | "false" | "no");
            }
        }
    }
    is_on
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_last_word_on_leaks_counts() {
        for (environment, expected) in [
            (&["HOME=/"][..], true),
            (&["ASAN_OPTIONS=verbosity=1:detect_leaks=0"], false),
            (&["ASAN_OPTIONS=detect_leaks=0,detect_leaks=1"], true),
            (
                &[
                    "LSAN_OPTIONS=detect_leaks=false",
                    "ASAN_OPTIONS=detect_leaks=1",
                ],
                false,
            ),
            (&["MY_ASAN_OPTIONS=detect_leaks=0"], true),
        ] {
            let entries: Vec<String> = environment.iter().map(|&entry| entry.into()).collect();
            assert_eq!(super::checks_leaks(&entries), expected, "{environment:?}");
        }
    }
}
