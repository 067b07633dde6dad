//! Processes that run beside a test, and waiting for what they do.

use std::fs;
use std::io::{BufRead, BufReader, Read};
use std::process::{Child, ChildStderr, Command, Output, Stdio};
use std::time::{Duration, Instant};

use tempfile::NamedTempFile;

use super::{Ran, Run, shielded};

/// A process that runs beside the test, and is killed if the test fails first.
pub struct Running {
    child: Child,
    /// A file, since a pipe could fill while the test waits on stderr.
    stdout: NamedTempFile,
    stderr: BufReader<ChildStderr>,
    stderr_so_far: String,
}

impl Running {
    /// Its stdin is a pipe that stays open until [`Self::close_stdin`].
    pub fn start(command: &mut Command) -> Self {
        Self::start_with_stdin(command, Stdio::piped())
    }

    pub fn start_with_stdin(command: &mut Command, stdin: impl Into<Stdio>) -> Self {
        let stdout = NamedTempFile::new().unwrap();
        let mut child = command
            .stdin(stdin)
            .stdout(stdout.reopen().unwrap())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let stderr = BufReader::new(child.stderr.take().unwrap());
        Self {
            child,
            stdout,
            stderr,
            stderr_so_far: String::new(),
        }
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// Waits for the next line on stderr.
    #[track_caller]
    pub fn line(&mut self) -> String {
        let start = self.stderr_so_far.len();
        let length = self.stderr.read_line(&mut self.stderr_so_far).unwrap();
        assert_ne!(length, 0, "it ended after:\n{}", self.stderr_so_far);
        self.stderr_so_far[start..].trim_end().to_owned()
    }

    pub fn signal(&self, name: &str) {
        shielded("sh")
            .args(["-c", &format!("kill -{name} {}", self.pid())])
            .succeed();
    }

    pub fn close_stdin(&mut self) {
        self.child.stdin = None;
    }

    /// Waits for the end. The result has all of stderr, with the lines already read.
    pub fn finish(mut self) -> Ran {
        self.stderr.read_to_string(&mut self.stderr_so_far).unwrap();
        let status = self.child.wait().unwrap();
        Ran::from(Output {
            status,
            stdout: fs::read(&self.stdout).unwrap(),
            stderr: self.stderr_so_far.clone().into_bytes(),
        })
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if self.child.kill().is_ok() {
            let _ = self.child.wait();
        }
    }
}

/// Polls until the condition holds, and fails the test after two minutes.
#[track_caller]
pub fn wait_until(mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(
            start.elapsed() < Duration::from_secs(120),
            "it never happened"
        );
        std::thread::sleep(Duration::from_millis(10));
    }
}
