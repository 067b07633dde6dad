//! `stat --function`, on programs whose work is known: each unit is one write to a watched address.

mod calls;
mod files;
mod mistakes;
mod names;
mod results;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use crate::support::marked::summary;
use crate::support::script::Folder;
use crate::support::{Ran, Run, WORK, probed};

/// The folder that has `app` and its libraries. Each test process has its own, which a later one clears.
fn built() -> &'static Path {
    static BUILT: OnceLock<PathBuf> = OnceLock::new();
    BUILT.get_or_init(|| {
        let all = Path::new(env!("CARGO_TARGET_TMPDIR")).join("probed");
        for old in fs::read_dir(&all).into_iter().flatten().flatten() {
            if !Path::new("/proc").join(old.file_name()).exists() {
                let _ = fs::remove_dir_all(old.path());
            }
        }
        let folder = all.join(std::process::id().to_string());
        fs::create_dir_all(&folder).unwrap();
        probed::build(&["cc"], &folder);
        folder
    })
}

/// A folder that has `app` built with these flags too, as `name`.
fn with_variant(name: &str, flags: &[&str]) -> Folder {
    let folder = Folder::new();
    probed::compile(&["cc"], &folder.join(name))
        .args(flags)
        .args(probed::program_flags(built()))
        .succeed();
    folder
}

/// Runs a script in which `$APP` is the C program, and `$BUILT` its folder.
fn script_in(folder: &Folder, script: &str) -> Ran {
    let mut command = folder.sh(script);
    command
        .env("APP", built().join("app"))
        .env("BUILT", built());
    command.run()
}

fn script(script: &str) -> Ran {
    script_in(&Folder::new(), script)
}

/// Counts the units in these functions, as the program takes these steps.
fn count(functions: &str, steps: &str) -> Ran {
    script(&format!(
        "pmuctl stat -x, -e $WORK --function '{functions}' -- $APP {steps}"
    ))
}

impl Ran {
    #[track_caller]
    fn has_functions(&self, units: &str, calls: &str) -> &Self {
        assert_eq!(summary(&self.stderr, WORK), units, "{self:#?}");
        assert_eq!(summary(&self.stderr, "calls"), calls, "{self:#?}");
        self
    }

    #[track_caller]
    fn is_whole(&self) {
        let has_doubt = self.stderr.contains("warning") || self.stderr.contains("incomplete");
        assert!(self.code == 0 && !has_doubt, "{self:#?}");
    }

    #[track_caller]
    fn tells(&self, text: &str) -> &Self {
        assert!(self.stderr.contains(text), "no `{text}` in {self:#?}");
        self
    }

    #[track_caller]
    fn refuses(&self, text: &str) -> &Self {
        assert_eq!(self.code, 125, "{self:#?}");
        self.tells(text)
    }
}
