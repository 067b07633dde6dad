//! Shell scripts that run pmuctl as a user would, each in a folder of its own.

use std::io::{BufRead, BufReader, Read};
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;

use super::{PMUCTL, Ran, Run, WORK, csv_rows, shielded, workload};

/// `await CONDITION...` polls until the condition holds, and fails the script after a minute.
const PRELUDE: &str = r#"
await() { n=0; until "$@"; do [ $((n += 1)) -lt 6000 ] || { echo "never: $*" >&2; exit 99; }; sleep 0.01; done; }
"#;

/// `pmuctl`, `perf` (the same program) and `workload` are on its PATH, and `$WORK` is [`WORK`].
pub struct Folder(TempDir);

impl Folder {
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        for (name, target) in [
            ("pmuctl", PMUCTL),
            ("perf", PMUCTL),
            ("workload", workload()),
        ] {
            std::os::unix::fs::symlink(target, folder.path().join(name)).unwrap();
        }
        Self(folder)
    }

    pub fn sh(&self, script: &str) -> Command {
        let path = format!(
            "{}:{}",
            self.0.path().display(),
            std::env::var("PATH").unwrap()
        );
        let mut command = shielded("sh");
        command
            .args(["-c", &format!("{PRELUDE}{script}")])
            .current_dir(&self.0)
            .env("PATH", path)
            .env("WORK", WORK);
        command
    }

    /// Empty if there is no such file.
    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.0.path().join(name)).unwrap_or_default()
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

/// A process that runs beside the test, and is killed if the test fails first.
pub struct Running {
    child: Child,
    stderr: BufReader<std::process::ChildStderr>,
    seen: String,
}

impl Running {
    pub fn start(command: &mut Command) -> Self {
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        Self {
            stderr: BufReader::new(child.stderr.take().unwrap()),
            child,
            seen: String::new(),
        }
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// Waits for the next line on stderr.
    #[track_caller]
    pub fn line(&mut self) -> String {
        let start = self.seen.len();
        assert_ne!(
            self.stderr.read_line(&mut self.seen).unwrap(),
            0,
            "it ended after:\n{}",
            self.seen
        );
        self.seen[start..].trim_end().to_owned()
    }

    pub fn signal(&self, name: &str) {
        shielded("sh")
            .args(["-c", &format!("kill -{name} {}", self.pid())])
            .succeed();
    }

    pub fn close_stdin(&mut self) {
        self.child.stdin.take();
    }

    /// Waits for the end. The result has all of stderr, with the lines already read.
    pub fn finish(mut self) -> Ran {
        self.stderr.read_to_string(&mut self.seen).unwrap();
        let status = self.child.wait().unwrap();
        std::process::Output {
            status,
            stdout: Vec::new(),
            stderr: self.seen.clone().into(),
        }
        .into()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}
