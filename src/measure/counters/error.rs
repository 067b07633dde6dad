//! What can go wrong in opening counters, and while they count.

use std::fmt;

use arrayvec::ArrayString;

use crate::events::{Denial, Part};
use crate::sys::{Errno, Site};
use crate::text::Printable;

/// Why a target cannot be counted at all.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum OpenError {
    #[error("no permission to count {}", Printable(event))]
    Forbidden { event: String, denial: Denial },
    /// The kernel took the event by itself, but not on this target or in its group.
    #[error(
        "cannot count {} on this target or in its group: {errno}",
        Printable(event)
    )]
    Refused {
        event: String,
        site: Site,
        errno: Errno,
    },
    #[error(
        "the kernel refused the filter `{}` on {}",
        Printable(filter),
        Printable(event)
    )]
    BadFilter { event: String, filter: String },
    /// There was no descriptor left even to try an event with.
    #[error("cannot count {}: out of file descriptors", Printable(event))]
    NoDescriptor { event: String },
    #[error("these counters need {needed} file descriptors, and the limit is {limit} in all")]
    OutOfDescriptors { needed: usize, limit: u64 },
    /// Every thread of the target had ended.
    #[error("the target ended before it could be counted")]
    Gone,
    #[error("the cgroup `{}` has been removed", Printable(name))]
    CgroupGone { name: String },
}

impl OpenError {
    pub(super) fn of(event: &str, part: &Part, site: &Site, errno: Errno) -> Self {
        let event = event.to_owned();
        if crate::sys::is_denial(errno) || errno == Errno::NOSYS {
            Self::Forbidden {
                event,
                denial: Denial::of(part, site, errno),
            }
        } else {
            Self::Refused {
                event,
                site: site.clone(),
                errno,
            }
        }
    }

    pub(super) fn errno(&self) -> Option<Errno> {
        match self {
            Self::Forbidden { denial, .. } => Some(denial.errno),
            Self::Refused { errno, .. } => Some(*errno),
            _ => None,
        }
    }
}

/// Something that happened while counting, and makes some counts worth less.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Trouble {
    Offline {
        cpu: u32,
    },
    /// A CPU came online while every CPU was to be counted.
    Online {
        cpu: u32,
    },
    /// The kernel took the counters off a task when it ran this program.
    Detached {
        program: ShortName,
    },
    /// A cgroup was removed, and nothing has taken its place.
    CgroupRemoved {
        name: ShortName,
    },
    /// A cgroup was removed, and another was given its name.
    CgroupRemade {
        name: ShortName,
    },
    /// The attached tasks ended while the command was still running.
    TargetEnded,
    /// Some of the attached tasks ended while others were still counted.
    OneTargetEnded,
    /// An order was given for this event alone, which is counted together with others.
    OrderForOneEvent {
        event: ShortName,
    },
    /// A pinned group lost its counters.
    Evicted,
    /// Groups were kept off the counters, and were split into smaller ones.
    Split,
    Unreadable(Errno),
}

/// A short name is a name, or the end of a long one, that can be kept without allocating.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ShortName(ArrayString<72>);

impl ShortName {
    /// `bytes` end at the first NUL, if they have one.
    pub fn new(bytes: &[u8]) -> Self {
        const CUT: &str = "...";
        let mut name = ArrayString::new();
        let mut bytes = bytes.split(|&byte| byte == 0).next().unwrap_or_default();
        if bytes.len() > name.capacity() {
            name.push_str(CUT);
            bytes = &bytes[bytes.len() - name.remaining_capacity()..];
        }
        for chunk in bytes.utf8_chunks() {
            name.push_str(chunk.valid());
            if !chunk.invalid().is_empty() {
                name.push('?');
            }
        }
        Self(name)
    }
}

impl fmt::Display for ShortName {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        Printable(&self.0).fmt(out)
    }
}

/// Each kind of trouble once, in order of first sight. It never allocates after it is made.
pub(super) struct Troubles(Vec<Trouble>);

impl Troubles {
    pub fn new() -> Self {
        Self(Vec::with_capacity(64))
    }

    pub fn note(&mut self, outcome: Result<(), Trouble>) {
        if let Err(trouble) = outcome
            && !self.0.contains(&trouble)
            && self.0.len() < self.0.capacity()
        {
            self.0.push(trouble);
        }
    }

    pub fn as_slice(&self) -> &[Trouble] {
        &self.0
    }
}
