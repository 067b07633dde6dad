//! Why an event whose name is right cannot be counted.

use super::{Part, Unencodable};
use crate::sys::{Errno, Pid, Site};

/// Why an event cannot be counted on this machine, by this user, or on this target. Each string is
/// the name of a PMU.
#[derive(Debug, Clone, PartialEq)]
pub enum Unsupported {
    /// The kernel would not open it on this PMU.
    Refused(String, Errno),
    /// The machine has no PMU of this name.
    NoPmu(String),
    /// This kind of core has no event of that name.
    NotOnKind(String),
    NoEncoding(Unencodable),
    Forbidden(Denial),
    /// It happens only in the kernel, which this user may not count; it would read 0.
    KernelOnly,
    /// Its PMU counts on none of the target's CPUs, or cannot follow a thread.
    OffTarget(String),
    /// Its PMU counts for whole groups of CPUs, and so knows nothing of cgroups.
    NotInCgroup(String),
    /// Its PMU cannot tell user mode from the kernel.
    NoLevels(String),
    /// Its PMU has the event, but not this modifier.
    Modifier(String, char),
    NoBreakpointSlot,
    /// It is a command's CPU time, and there is no command.
    NoCommand,
}

/// An event's part on a kind of core that cannot count it.
#[derive(Clone)]
pub struct Lacking {
    pub part: Part,
    pub why: Unsupported,
}

/// The kernel's refusal to let this user count something.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Denial {
    pub errno: Errno,
    pub need: Need,
    /// The task that was to be counted, if it was not the caller.
    pub task: Option<Pid>,
}

/// What a user must be allowed, in order to count an event.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Need {
    UserMode,
    KernelMode,
    WholeCpus,
    /// Intel's AnyThread bit, which also counts what the core's other thread does.
    WholeCore,
}

impl Need {
    /// The highest `perf_event_paranoid` that allows it without privilege.
    pub fn paranoid_level(self) -> i32 {
        match self {
            Self::UserMode => 2,
            Self::KernelMode => 1,
            Self::WholeCpus | Self::WholeCore => 0,
        }
    }
}

impl Denial {
    pub fn of(part: &Part, site: &Site, errno: Errno) -> Self {
        let need = if site.task().is_none() {
            Need::WholeCpus
        } else if part.counts_whole_core() {
            Need::WholeCore
        } else if part.flags.exclude_kernel && !part.takes_no_levels() {
            Need::UserMode
        } else {
            Need::KernelMode
        };
        Self {
            errno,
            need,
            task: site.task().filter(|&tid| tid != 0),
        }
    }
}
