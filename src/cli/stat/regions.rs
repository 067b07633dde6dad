//! Checks what goes with `--regions` and `--function`.

use anyhow::{Result, ensure};

use super::args::Args;
use crate::measure::{Start, Timing};
use crate::results::Target;
use crate::results::regions::Split;

impl Args {
    /// How the rows of regions are split, if regions are to be counted.
    pub(super) fn region_split(&self, target: &Target, timing: Timing) -> Result<Option<Split>> {
        let flag = if self.regions {
            "--regions"
        } else if !self.function.is_empty() {
            "--function"
        } else {
            return Ok(None);
        };
        ensure!(
            *target == Target::Command,
            "{flag} counts a command that pmuctl starts, so it needs one, and cannot go with -a, -C, -p or -t"
        );
        ensure!(
            timing.interval.is_none(),
            "these rows are read when the command ends; leave out -I or {flag}"
        );
        ensure!(
            timing.start == Start::AtOnce,
            "every call is counted, from its start; leave out -D or {flag}"
        );
        ensure!(
            !self.target.no_inherit,
            "calls are counted in every thread and child; leave out -i or {flag}"
        );
        Ok(Some(if self.rows.per_thread {
            Split::PerThread
        } else if self.rows.per_process {
            Split::PerProcess
        } else {
            Split::Summed
        }))
    }
}
