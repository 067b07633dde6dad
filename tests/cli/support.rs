//! Running pmuctl, and reading what it printed.

pub mod marked;
pub mod oracle;
pub mod probed;
pub mod python;
pub mod running;
pub mod saved;
pub mod script;
pub mod terminal;

use std::ffi::OsStr;
use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::OnceLock;

pub const PMUCTL: &str = env!("CARGO_BIN_EXE_pmuctl");

/// Where Open MPI, MPICH, MVAPICH2, Flux, PMIx, PALS, ALPS and Slurm put a process's rank.
pub const RANK_VARIABLES: [&str; 8] = [
    "OMPI_COMM_WORLD_RANK",
    "PMI_RANK",
    "MV2_COMM_WORLD_RANK",
    "FLUX_TASK_RANK",
    "PMIX_RANK",
    "PALS_RANKID",
    "ALPS_APP_PE",
    "SLURM_PROCID",
];

pub fn pmuctl<S: AsRef<OsStr>>(args: impl IntoIterator<Item = S>) -> Command {
    let mut command = shielded(PMUCTL);
    command.args(args);
    command
}

/// A command without the variables that would change pmuctl's answers.
fn shielded(program: &str) -> Command {
    let mut command = Command::new(program);
    for variable in [
        "PERF_CPUID",
        "SYSFS_PATH",
        "PMUCTL_TABLES",
        "CLICOLOR_FORCE",
    ] {
        command.env_remove(variable);
    }
    for variable in RANK_VARIABLES {
        command.env_remove(variable);
    }
    command.env("LC_ALL", "C").stdin(Stdio::null());
    command
}

/// How a command ended, and what it printed.
#[derive(Debug)]
pub struct Ran {
    /// As a shell reports it: 128+N after signal N.
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

/// Runs a command to its end.
pub trait Run {
    fn run(&mut self) -> Ran;

    /// Fails the test unless the status is 0.
    #[track_caller]
    fn succeed(&mut self) -> Ran {
        let ran = self.run();
        assert_eq!(ran.code, 0, "{ran:#?}");
        ran
    }
}

impl Run for Command {
    fn run(&mut self) -> Ran {
        self.output().unwrap().into()
    }
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let code = match output.status.signal() {
            Some(signal) => 128 + signal,
            None => output.status.code().unwrap(),
        };
        Self {
            code,
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
        }
    }
}

/// The fields of each line of `-x,` output that is not a comment.
pub fn csv_rows(text: &str) -> Vec<Vec<String>> {
    let mut reader = csv::ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .comment(Some(b'#'))
        .from_reader(text.as_bytes());
    reader
        .records()
        .map(|record| record.unwrap().iter().map(str::to_owned).collect())
        .collect()
}

/// The folder that may hold a copy of Linux's tables, as `linux-pmu-events`. It is the one that
/// `PMUCTL_REFERENCE` names, or else `shared` beside the checkout.
pub fn reference() -> PathBuf {
    match std::env::var_os("PMUCTL_REFERENCE") {
        Some(folder) => PathBuf::from(folder),
        None => Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared"),
    }
}

/// Linux's `pmu-events` tree, which is not ours to ship. If this machine has no copy, this says on
/// the terminal that the running test skips `what`.
pub fn linux_tables_or_skip(what: &str) -> Option<PathBuf> {
    let tables = reference().join("linux-pmu-events");
    if tables.is_dir() {
        return Some(tables);
    }
    let line = format!(
        "{}: skipped for want of Linux's tables: {what} (see tests/oracle/README.md)\n",
        std::thread::current().name().unwrap_or("a test")
    );
    // Unlike `eprintln!`, this is shown even when the test passes.
    std::io::stderr().write_all(line.as_bytes()).unwrap();
    None
}

/// tests/workload.c, compiled once.
pub fn workload() -> &'static str {
    static BUILT: OnceLock<String> = OnceLock::new();
    BUILT.get_or_init(|| {
        let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/workload.c");
        let built = concat!(env!("CARGO_TARGET_TMPDIR"), "/workload");
        // Renamed into place, since another test process may be running the last one.
        let scratch = format!("{built}.{}", std::process::id());
        Command::new("cc")
            .args(["-O1", "-pthread", "-o", &scratch, source])
            .succeed();
        std::fs::rename(scratch, built).unwrap();
        built.to_owned()
    })
}

/// Counts the workload's units of work exactly, with no privilege.
pub const WORK: &str = "mem:0x20000000:w:u";
