//! What to count, in the kernel's terms.

use perf_event_open_sys::bindings;

/// What to count: the part of `perf_event_attr` that an event's name decides.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Attr {
    /// The kernel's `type`: one of the constants below, or the number of a PMU.
    pub kind: u32,
    /// The words `config` to `config4`, whose meaning depends on the kind.
    pub config: [u64; 5],
    /// Which accesses a breakpoint counts.
    pub bp_type: u32,
    pub flags: Flags,
}

/// The modifiers of an event: when it does not count, and how its group is scheduled.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Flags {
    pub exclude_user: bool,
    pub exclude_kernel: bool,
    pub exclude_hv: bool,
    pub exclude_idle: bool,
    pub exclude_host: bool,
    pub exclude_guest: bool,
    /// Whether the group stays on the counters, and does not take turns.
    pub pinned: bool,
    /// Whether no other group may be on the counters beside it.
    pub exclusive: bool,
}

impl Flags {
    /// The name of each state that can be left out, and whether it is.
    pub fn excludes(self) -> [(&'static str, bool); 6] {
        [
            ("user", self.exclude_user),
            ("kernel", self.exclude_kernel),
            ("hv", self.exclude_hv),
            ("idle", self.exclude_idle),
            ("host", self.exclude_host),
            ("guest", self.exclude_guest),
        ]
    }
}

impl Attr {
    pub const HARDWARE: u32 = bindings::PERF_TYPE_HARDWARE;
    pub const SOFTWARE: u32 = bindings::PERF_TYPE_SOFTWARE;
    pub const TRACEPOINT: u32 = bindings::PERF_TYPE_TRACEPOINT;
    pub const CACHE: u32 = bindings::PERF_TYPE_HW_CACHE;
    pub const RAW: u32 = bindings::PERF_TYPE_RAW;
    pub const BREAKPOINT: u32 = bindings::PERF_TYPE_BREAKPOINT;

    pub fn new(kind: u32, config: u64) -> Self {
        Self {
            kind,
            config: [config, 0, 0, 0, 0],
            ..Self::default()
        }
    }

    /// A software event that never counts anything. Its enabled and running times still advance,
    /// and opening it on a task needs the least privilege that any event does.
    pub fn dummy() -> Self {
        Self::new(Self::SOFTWARE, bindings::PERF_COUNT_SW_DUMMY.into()).user_only()
    }

    /// The same event, counted only in user mode.
    pub fn user_only(mut self) -> Self {
        self.flags.exclude_kernel = true;
        self.flags.exclude_hv = true;
        self
    }
}
