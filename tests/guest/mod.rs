//! Runs shell commands in a guest, for the tests and the multiplexing benchmark.

pub mod arm64;

use std::path::Path;
use std::process::Command;

pub const SCRATCH: &str = env!("CARGO_TARGET_TMPDIR");

/// Runs `arm64-guest` or `x86-guest`, and returns its stdout.
pub fn script(guest: &str, args: &[&str]) -> String {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let program = root.join("tests/guest").join(guest);
    let output = Command::new(program)
        .args(args)
        .current_dir(root)
        .output()
        .unwrap();
    let stdout = String::from_utf8_lossy(&output.stdout);
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(
        output.status.success(),
        "{guest} {} failed:\n{stdout}{stderr}",
        args[0]
    );
    stdout.into_owned()
}

/// Runs each command in a subshell, in order and in one boot. `options` are those of `run`.
pub fn run_all(guest: &str, options: &[&str], commands: &[String]) -> Vec<Printed> {
    const END: &str = "@@status ";
    let mut all = String::new();
    for command in commands {
        all += &format!("(\n{command}\n) 2>&1; echo \"{END}$?\"\n");
    }
    // The commands go in a file, since one argument holds only 128 kB.
    let file = tempfile::NamedTempFile::new_in(SCRATCH).unwrap();
    std::fs::write(&file, all).unwrap();
    let path = file.path().to_str().unwrap();
    let run_file = format!("sh '{path}'");
    let output = script(
        guest,
        &[&["run", "--add", path], options, &["--", &run_file]].concat(),
    );

    let mut rest = output.as_str();
    let mut printed = Vec::new();
    for _ in commands {
        let (text, tail) = rest.split_once(END).unwrap();
        let (code, tail) = tail.split_once('\n').unwrap();
        printed.push(Printed {
            code: code.parse().unwrap(),
            text: text.to_owned(),
        });
        rest = tail;
    }
    printed
}

/// What one command printed, on both streams.
#[derive(Debug)]
pub struct Printed {
    pub code: i32,
    pub text: String,
}

/// A row of `stat`'s text output, pmuctl's or perf's. Shares and margins are percentages.
#[derive(Debug)]
pub struct Row {
    /// `None` if it was not counted.
    pub count: Option<f64>,
    pub margin: Option<f64>,
    pub share: f64,
}

impl Printed {
    /// The rows of the events that `wanted` accepts.
    pub fn rows(&self, wanted: impl Fn(&str) -> bool) -> Vec<Row> {
        let row = |line: &str| {
            let line = line.replace("<not counted>", "-");
            let mut words = line.split_whitespace();
            let count = match words.next()? {
                "-" => None,
                number => Some(number.replace(',', "").parse().ok()?),
            };
            words.next().filter(|name| wanted(name))?;
            let percent = |before: char| {
                line.rsplit_once(before)?
                    .1
                    .split_once('%')?
                    .0
                    .trim()
                    .parse()
                    .ok()
            };
            Some(Row {
                count,
                margin: percent('±'),
                share: percent('(').unwrap_or(100.0),
            })
        };
        self.text.lines().filter_map(row).collect()
    }

    #[track_caller]
    pub fn row(&self, event: &str) -> Row {
        let Some(row) = self.rows(|name| name == event).pop() else {
            panic!("no {event} in:\n{}", self.text)
        };
        row
    }
}
