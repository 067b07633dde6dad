//! What happens around each run of the command: `--pre`, `--sync` and `--post`.

use std::ffi::OsString;

use anyhow::{Result, bail};

use crate::process::{Hooks, run_uncounted};
use crate::sys::{Launch, Signal, Signals, machine};

/// These are the user's shell commands for before and after each run.
pub struct ShellHooks {
    pub pre: Option<OsString>,
    pub post: Option<OsString>,
    /// Whether `post` is also run after a run that failed. In perf it is not.
    pub post_follows_failure: bool,
    /// Whether dirty pages are flushed to disk before each run.
    pub sync: bool,
}

impl Hooks for ShellHooks {
    fn before(&self, _command: usize, signals: &Signals) -> Result<Option<Signal>> {
        let interrupt = run("--pre", self.pre.as_ref(), signals)?;
        if self.sync && interrupt.is_none() {
            machine::sync();
        }
        Ok(interrupt)
    }

    fn follows_failure(&self) -> bool {
        self.post_follows_failure
    }

    fn after(&self, signals: &Signals) -> Result<Option<Signal>> {
        run("--post", self.post.as_ref(), signals)
    }
}

fn run(flag: &str, script: Option<&OsString>, signals: &Signals) -> Result<Option<Signal>> {
    let Some(script) = script else {
        return Ok(None);
    };
    let launch = Launch {
        argv: vec!["/bin/sh".into(), "-c".into(), script.clone()],
        ..Launch::default()
    };
    let ending = run_uncounted(&launch, signals)?;
    if ending.has_failed() && ending.interrupt.is_none() {
        bail!("the {flag} command failed with status {}", ending.code());
    }
    Ok(ending.interrupt)
}
