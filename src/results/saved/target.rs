//! The `target` of a saved run.

use serde::{Deserialize, Serialize};

use crate::results::Target;
use crate::sys::Pid;

/// This is a [`Target`] as a saved run spells it, so that renaming a variant changes no file.
#[derive(Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub(super) enum SavedTarget {
    Command,
    CallingThread,
    Tasks {
        processes: Vec<Pid>,
        threads: Vec<Pid>,
    },
    Cpus {
        cpus: Option<Vec<u32>>,
    },
}

impl From<&Target> for SavedTarget {
    fn from(target: &Target) -> Self {
        match target.clone() {
            Target::Command => Self::Command,
            Target::CallingThread => Self::CallingThread,
            Target::Tasks { processes, threads } => Self::Tasks { processes, threads },
            Target::Cpus(cpus) => Self::Cpus {
                cpus: cpus.map(|cpus| cpus.iter().collect()),
            },
        }
    }
}

impl From<SavedTarget> for Target {
    fn from(saved: SavedTarget) -> Self {
        match saved {
            SavedTarget::Command => Self::Command,
            SavedTarget::CallingThread => Self::CallingThread,
            SavedTarget::Tasks { processes, threads } => Self::Tasks { processes, threads },
            SavedTarget::Cpus { cpus } => Self::Cpus(cpus.map(FromIterator::from_iter)),
        }
    }
}
