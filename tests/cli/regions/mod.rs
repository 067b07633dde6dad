//! `stat --regions`, on programs whose work is known: each unit is one write to a watched address.

mod criterion;
mod header;
mod markers;
mod results;
mod table;
mod text;

use crate::support::marked::{self, summary};
use crate::support::script::Folder;
use crate::support::{Ran, Run, WORK};

/// Runs a script in which `$MARKED` is the C program.
fn script(script: &str) -> Ran {
    Folder::new().sh(script).env("MARKED", marked::in_c()).run()
}

/// Counts the units in each region of a program that takes these steps.
fn count(program: &str, steps: &str) -> Ran {
    script(&format!(
        "pmuctl stat --regions -x, -e $WORK -- {program} {steps}"
    ))
}

impl Ran {
    #[track_caller]
    fn has_regions(&self, units: &str, calls: &str) -> &Self {
        assert_eq!(summary(&self.stderr, WORK), units, "{self:#?}");
        assert_eq!(summary(&self.stderr, "calls"), calls, "{self:#?}");
        self
    }

    #[track_caller]
    fn is_clean(&self) {
        assert!(
            self.code == 0 && !self.stderr.contains("warning"),
            "{self:#?}"
        );
    }

    #[track_caller]
    fn warns_that(&self, text: &str) -> &Self {
        let mut warnings = self
            .stderr
            .lines()
            .filter(|line| line.contains("warning: "));
        assert!(
            warnings.any(|line| line.contains(text)),
            "no `{text}` in {self:#?}"
        );
        self
    }
}
