//! Runs pmuctl as a user would, from a shell or a command line, in a folder of the test's own.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use super::{PMUCTL, Ran, Run, WORK, csv_rows, pmuctl, shielded, workload};

/// `await CONDITION...` polls until the condition holds, and fails the script after a minute.
const PRELUDE: &str = r#"
await() {
    n=0
    until "$@"; do
        [ $((n += 1)) -lt 6000 ] || { echo "never: $*" >&2; exit 99; }
        sleep 0.01
    done
}
"#;

/// The links that every [`Folder`] starts with, each with the program that it points to.
fn links() -> [(&'static str, &'static str); 4] {
    [
        ("pmuctl", PMUCTL),
        ("perf", PMUCTL),
        ("workload", workload()),
        ("work", workload()),
    ]
}

/// A temporary folder to run commands in. It holds pmuctl as `pmuctl` and `perf`, and
/// tests/workload.c as `workload` and `work`.
pub struct Folder(TempDir);

impl Folder {
    pub fn new() -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        for (name, target) in links() {
            std::os::unix::fs::symlink(target, folder.join(name)).unwrap();
        }
        folder
    }

    /// A shell script. The folder is first on its PATH, and `$WORK` is [`WORK`].
    pub fn sh(&self, script: &str) -> Command {
        let path = format!(
            "{}:{}",
            self.0.path().display(),
            std::env::var("PATH").unwrap()
        );
        let mut command = shielded("sh");
        command
            .args(["-c", &format!("{PRELUDE}{script}")])
            .current_dir(self)
            .env("PATH", path)
            .env("WORK", WORK);
        command
    }

    /// pmuctl with no shell around it. `line` is split as a shell would split it, and the word
    /// `WORK` in it stands for [`WORK`].
    pub fn pmuctl(&self, line: &str) -> Command {
        let mut command = pmuctl(shlex::split(&line.replace("WORK", WORK)).unwrap());
        command.current_dir(self);
        command
    }

    /// pmuctl on a terminal of this width, which `script` copies to stdout. Colour is off.
    pub fn pmuctl_on_terminal(&self, columns: usize, line: &str) -> Command {
        let script = format!("stty cols {columns} rows 50; ./pmuctl {line}");
        let mut command = shielded("script");
        command
            .args(["-qec", &script, "/dev/null"])
            .envs([("NO_COLOR", "1"), ("TERM", "xterm"), ("SHELL", "/bin/sh")])
            .current_dir(self);
        command
    }

    /// What pmuctl shows on a terminal of 80 columns.
    #[track_caller]
    pub fn screen(&self, line: &str) -> String {
        let sent = self.pmuctl_on_terminal(80, line).succeed().stdout;
        sent.replace("\r\n", "\n")
    }

    pub fn join(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// The text of a file, which is empty if there is no such file.
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.join(name)).unwrap_or_default()
    }

    /// The names of the files that have been made here.
    pub fn files(&self) -> Vec<String> {
        let mut files = Vec::new();
        for entry in fs::read_dir(self).unwrap() {
            let name = entry.unwrap().file_name().into_string().unwrap();
            if !links().iter().any(|&(link, _)| link == name) {
                files.push(name);
            }
        }
        files
    }
}

impl AsRef<Path> for Folder {
    fn as_ref(&self) -> &Path {
        self.0.path()
    }
}

pub fn sh(script: &str) -> Ran {
    Folder::new().sh(script).run()
}

/// The rows that a successful script printed to stderr with `-x,`.
#[track_caller]
pub fn rows(script: &str) -> Vec<Vec<String>> {
    csv_rows(&Folder::new().sh(script).succeed().stderr)
}

/// An event's name without the `:u` that it gains for an ordinary user.
pub fn bare(name: &str) -> &str {
    name.strip_suffix(":u").unwrap_or(name)
}

#[track_caller]
pub fn assert_matches(text: &str, pattern: &str) {
    assert!(
        regex_lite::Regex::new(pattern).unwrap().is_match(text),
        "no match for {pattern} in:\n{text}"
    );
}
