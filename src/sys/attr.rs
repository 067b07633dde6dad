//! What to count, in the kernel's terms.

use perf_event_open_sys::bindings;

/// What to count: the part of `perf_event_attr` that an event's name decides.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Attr {
    pub kind: u32,
    /// `config` to `config4`.
    pub config: [u64; 5],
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
    pub pinned: bool,
    pub exclusive: bool,
}

impl Flags {
    /// The name of each state that can be left out, and whether it is.
    pub fn excludes(self) -> [(&'static str, bool); 6] {
        let Self {
            exclude_user,
            exclude_kernel,
            exclude_hv,
            exclude_idle,
            exclude_host,
            exclude_guest,
            ..
        } = self;
        [
            ("user", exclude_user),
            ("kernel", exclude_kernel),
            ("hv", exclude_hv),
            ("idle", exclude_idle),
            ("host", exclude_host),
            ("guest", exclude_guest),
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

    pub fn user_only(mut self) -> Self {
        self.flags.exclude_kernel = true;
        self.flags.exclude_hv = true;
        self
    }
}
