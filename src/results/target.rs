//! Whose events are counted.

use crate::host::CpuList;
use crate::sys::Pid;

/// A target is the set of tasks or CPUs whose events a run counts.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub enum Target {
    /// A command that is started for the run.
    #[default]
    Command,
    /// The thread that opens the counters.
    CallingThread,
    /// Processes and threads that are already running.
    Tasks {
        processes: Vec<Pid>,
        threads: Vec<Pid>,
    },
    /// All that runs on these CPUs, or with `None` on every online CPU.
    Cpus(Option<CpuList>),
}
