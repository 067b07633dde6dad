//! Saved runs: one JSON document, specified in docs/formats.md.
//!
//! Every released version must stay readable. A change that an older reader would misread needs a
//! new version number, and a migration from the old one.

mod file;
mod job;
mod read;
mod record;
mod target;
mod write;

use std::env;

use serde::{Deserialize, Serialize};

pub use file::replaceable;
pub use job::Job;
pub use read::Run;
pub use write::Saver;

use crate::events::catalog::Catalog;
use crate::sys::machine;

const FORMAT: &str = "pmuctl-run";
const VERSION: u64 = 1;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Machine {
    pub name: String,
    pub kernel: String,
    pub cpu_id: Option<String>,
    pub table: Option<String>,
}

impl Machine {
    pub fn of(catalog: &Catalog) -> Self {
        let (name, kernel) = machine::uname();
        let table = catalog
            .table()
            .ok()
            .flatten()
            .map(|table| table.name().to_owned())
            .filter(|name| !name.is_empty());
        Self {
            name,
            kernel,
            cpu_id: catalog.host.id().map(ToString::to_string),
            table,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Rank {
    pub rank: u32,
    /// The ranks in the job, where the launcher says.
    pub size: Option<u32>,
}

impl Rank {
    /// The first launcher whose rank is set wins. Slurm comes last, because any other launcher
    /// inside a batch script inherits its rank of 0.
    pub fn from_environment() -> Option<Self> {
        // PMIx, PALS and ALPS state no size. When `srun` sets their ranks, it sets its step's size too.
        const LAUNCHERS: [(&str, &str); 8] = [
            ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
            ("PMI_RANK", "PMI_SIZE"),
            ("MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE"),
            ("FLUX_TASK_RANK", "FLUX_JOB_SIZE"),
            ("PMIX_RANK", "SLURM_STEP_NUM_TASKS"),
            ("PALS_RANKID", "SLURM_STEP_NUM_TASKS"),
            ("ALPS_APP_PE", "SLURM_STEP_NUM_TASKS"),
            ("SLURM_PROCID", "SLURM_NTASKS"),
        ];
        let number = |name| env::var(name).ok()?.trim().parse().ok();
        let (rank, size) = LAUNCHERS
            .into_iter()
            .find_map(|(rank, size)| Some((number(rank)?, number(size))))?;
        Some(Self { rank, size })
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FrameKind {
    Interval,
    /// One repeat's totals, which follow its intervals.
    Run,
}

#[cfg(test)]
mod tests;
