//! Checks what goes with `--regions`.

use anyhow::{Result, ensure};

use super::args::Args;
use crate::measure::{Start, Timing};
use crate::results::Target;
use crate::results::regions::Split;

impl Args {
    /// How the rows of regions are split, if regions are to be counted.
    pub(super) fn region_split(&self, target: &Target, timing: Timing) -> Result<Option<Split>> {
        if !self.regions {
            return Ok(None);
        }
        ensure!(
            *target == Target::Command,
            "--regions counts a command that pmuctl starts, so it needs one, and cannot go with -a, -C, -p or -t"
        );
        ensure!(
            timing.interval.is_none(),
            "regions are read when the command ends; leave out -I or --regions"
        );
        ensure!(
            timing.start == Start::AtOnce,
            "the markers say when a region is counted; leave out -D or --regions"
        );
        ensure!(
            !self.target.no_inherit,
            "markers work in every thread and child; leave out -i or --regions"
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
