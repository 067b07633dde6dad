//! A row for each thread or process. tests/tasks.c says how much each of its tasks does.

mod attached;
mod rows;
mod table;
mod unnoticed;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;
use std::sync::OnceLock;

use crate::support::script::Folder;
use crate::support::{PMUCTL, Ran, Run, csv_rows};

/// tests/tasks.c, compiled once.
fn program() -> &'static str {
    static BUILT: OnceLock<String> = OnceLock::new();
    BUILT.get_or_init(|| {
        let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/tasks.c");
        let built = concat!(env!("CARGO_TARGET_TMPDIR"), "/tasks");
        // Renamed into place, since another test process may be running the last one.
        let scratch = format!("{built}.{}", std::process::id());
        Command::new("cc")
            .args(["-O1", "-Wall", "-Wextra", "-Werror", "-pthread"])
            .args(["-o", &scratch, source])
            .succeed();
        fs::rename(scratch, built).unwrap();
        built.to_owned()
    })
}

/// What `tasks family` does, thread by thread in order of birth.
pub const FAMILY: &str = "main=1 thread=2 nested=3 forked=4 its-thread=5 vforked=6 killed=7 \
                      displaced=8 reborn=19";

/// A folder that also has `tasks`.
fn folder() -> Folder {
    let folder = Folder::new();
    // A file that one of our own threads had open for writing could not be run after another's fork.
    Command::new("cp")
        .arg(program())
        .arg(folder.join("tasks"))
        .succeed();
    folder
}

/// A folder that anybody can use, with the words that run a command there without root.
fn folder_for_anybody() -> (Folder, &'static str) {
    let folder = folder();
    fs::remove_file(folder.join("pmuctl")).unwrap();
    Command::new("cp")
        .arg(PMUCTL)
        .arg(folder.join("pmuctl"))
        .succeed();
    fs::set_permissions(&folder, fs::Permissions::from_mode(0o777)).unwrap();
    if rustix::process::geteuid().is_root() {
        (folder, "setpriv --reuid 65534 --regid 65534 --clear-groups")
    } else {
        (folder, "")
    }
}

/// The name in a label, which must end in an id.
#[track_caller]
fn name(label: &str) -> &str {
    let (name, id) = label.rsplit_once('-').unwrap();
    assert!(id.parse::<u32>().is_ok(), "{label}");
    name
}

/// Each row of `-x,` output, as `NAME=COUNT`.
#[track_caller]
fn counts(text: &str) -> String {
    let rows = csv_rows(text);
    let rows = rows
        .iter()
        .map(|row| format!("{}={}", name(&row[0]), row[1]));
    rows.collect::<Vec<_>>().join(" ")
}

/// Runs `pmuctl stat -x, -e WORK` with more words, and expects no warning.
#[track_caller]
fn stat(folder: &Folder, words: &str) -> Ran {
    let ran = folder
        .pmuctl(&format!("stat -x, -e WORK {words}"))
        .succeed();
    assert!(!ran.stderr.contains("warning"), "{}", ran.stderr);
    ran
}
