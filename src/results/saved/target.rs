//! The `target` of a saved run.

use serde::{Deserialize, Serialize};

use crate::results::{Target, View};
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

/// Works out the target of a file that has no `target`, whose heading is the only record of it.
pub(super) fn migrate(view: View, subject: &str) -> Target {
    // Only a command has CPU times, so one that is named `system wide` is still a command.
    if view.cpu_times {
        return Target::Command;
    }
    if subject == "'system wide'" {
        return Target::Cpus(None);
    }
    if let Some(cpus) = subject.strip_prefix("'CPU(s) ") {
        return Target::Cpus(cpus.trim_end_matches('\'').parse().ok());
    }
    Target::Tasks {
        processes: ids_after("process id '", subject),
        threads: ids_after("thread id '", subject),
    }
}

fn ids_after(label: &str, subject: &str) -> Vec<Pid> {
    let Some((_, rest)) = subject.split_once(label) else {
        return Vec::new();
    };
    let ids = rest.split('\'').next().unwrap_or_default();
    ids.split(',').filter_map(|id| id.parse().ok()).collect()
}
