//! A case is a few shell commands and a check of what they print. Many share one boot.

use std::os::unix::fs::symlink;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::process::Command;
use std::sync::OnceLock;

use super::model::Model;
use super::output::Output;
use crate::guest::driver::{SCRATCH, run_all};
use crate::support::Run;

const PRELUDE: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/tests/cli/guest/x86/prelude.sh"
);

pub struct Case {
    name: String,
    commands: String,
    check: Box<dyn Fn(&Output)>,
}

impl Case {
    /// `commands` can use all that `prelude.sh` defines.
    pub fn new(name: &str, commands: &str, check: impl Fn(&Output) + 'static) -> Self {
        Self {
            name: name.to_owned(),
            commands: commands.to_owned(),
            check: Box::new(check),
        }
    }

    pub fn with_watchdog(self) -> Self {
        self.after("watchdog_on", "with the watchdog")
    }

    pub fn without_root(self) -> Self {
        self.after("drop_root", "without root")
    }

    fn after(mut self, command: &str, remark: &str) -> Self {
        self.commands = format!("{command}; {}", self.commands);
        self.name = format!("{}, {remark}", self.name);
        self
    }
}

/// A release build, made once, since emulation is slow. `PMUCTL_X86` names one that is built already.
pub fn pmuctl() -> &'static Path {
    static BUILT: OnceLock<std::path::PathBuf> = OnceLock::new();
    BUILT.get_or_init(|| {
        if let Some(path) = std::env::var_os("PMUCTL_X86") {
            return Path::new(&path)
                .canonicalize()
                .expect("PMUCTL_X86 names no file");
        }
        let target = Path::new(SCRATCH).parent().unwrap();
        let mut cargo = Command::new(env!("CARGO"));
        cargo
            .args(["build", "--release", "--target-dir"])
            .arg(target);
        cargo.current_dir(env!("CARGO_MANIFEST_DIR")).succeed();
        target.join("release/pmuctl")
    })
}

/// Boots the model with these options of `x86-guest run`, and fails if any case does.
/// `PMUCTL_CASE` keeps only the cases whose names contain it.
pub fn run(model: &Model, options: &str, mut cases: Vec<Case>) {
    let wanted = std::env::var("PMUCTL_CASE").unwrap_or_default();
    cases.retain(|case| case.name.contains(&wanted));

    let stage = tempfile::tempdir_in(SCRATCH).unwrap();
    let program = stage.path().join("pmuctl");
    symlink(pmuctl(), &program).unwrap();
    // The watchdog is on at boot so that a case can turn it on again.
    let mut all_options = vec!["--cpu", model.name, "--icount", "--perf", "--watchdog"];
    all_options.extend([
        "--timeout",
        "900",
        "--add",
        PRELUDE,
        "--add",
        program.to_str().unwrap(),
    ]);
    all_options.extend(options.split_whitespace());
    if cases.is_empty() {
        return;
    }

    let script = |case: &Case| format!(". /added/prelude.sh\n{}", case.commands);
    let scripts: Vec<String> = cases.iter().map(script).collect();
    let mut failed = Vec::new();
    for (case, printed) in cases
        .iter()
        .zip(run_all("x86-guest", &all_options, &scripts))
    {
        let check = || (case.check)(&Output::parse(&printed.text));
        if catch_unwind(AssertUnwindSafe(check)).is_err() {
            eprintln!(
                "FAILED on {}: {}\n$ {:.2000}",
                model.name, case.name, case.commands
            );
            eprintln!("{}\n", Output::abridged(&printed.text));
            failed.push(&case.name);
        }
    }
    assert!(
        failed.is_empty(),
        "{} of {} cases failed: {failed:#?}",
        failed.len(),
        cases.len()
    );
}
