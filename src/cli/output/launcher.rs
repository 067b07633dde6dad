//! Finds this process's rank, which the launcher of a parallel job leaves in the environment.

use std::env;

use crate::results::saved::Rank;

/// Each launcher's variables for the rank and for the size of the job.
///
/// Slurm comes last, because any other launcher inside a batch script inherits its rank of 0.
/// PMIx, PALS and ALPS state no size, but when `srun` sets their ranks it sets its step's size too.
const VARIABLES: [(&str, &str); 8] = [
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
    ("PMI_RANK", "PMI_SIZE"),
    ("MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE"),
    ("FLUX_TASK_RANK", "FLUX_JOB_SIZE"),
    ("PMIX_RANK", "SLURM_STEP_NUM_TASKS"),
    ("PALS_RANKID", "SLURM_STEP_NUM_TASKS"),
    ("ALPS_APP_PE", "SLURM_STEP_NUM_TASKS"),
    ("SLURM_PROCID", "SLURM_NTASKS"),
];

/// The rank from the first launcher that has set one.
pub fn rank() -> Option<Rank> {
    for (rank_variable, size_variable) in VARIABLES {
        if let Some(rank) = number_in(rank_variable) {
            let size = number_in(size_variable);
            return Some(Rank { rank, size });
        }
    }
    None
}

fn number_in(variable: &str) -> Option<u32> {
    env::var(variable).ok()?.trim().parse().ok()
}
