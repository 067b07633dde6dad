//! What the kernel lets this process count.

use super::read;

#[derive(Debug, Clone, Copy, Default)]
pub struct Privileges {
    /// `None` when the kernel has no perf events, or /proc is hidden. -1 is a legal level.
    pub paranoid: Option<i32>,
    pub cap_perfmon: bool,
    pub cap_sys_admin: bool,
    /// Capabilities inside a user namespace do not count for perf events.
    pub in_user_namespace: bool,
    pub seccomp: bool,
}

impl Privileges {
    pub fn current() -> Self {
        const CAP_SYS_ADMIN: u32 = 21;
        const CAP_PERFMON: u32 = 38;
        let status = read("/proc/self/status").unwrap_or_default();
        let field = |name: &str| {
            status
                .lines()
                .find_map(|line| line.strip_prefix(name))
                .map(str::trim)
        };
        let capabilities = field("CapEff:")
            .and_then(|hex| u64::from_str_radix(hex, 16).ok())
            .unwrap_or(0);
        let in_user_namespace = read("/proc/self/uid_map")
            .is_some_and(|map| !map.split_whitespace().eq(["0", "0", "4294967295"]));
        let has = |capability: u32| !in_user_namespace && capabilities >> capability & 1 == 1;
        Self {
            paranoid: read("/proc/sys/kernel/perf_event_paranoid")
                .and_then(|level| level.parse().ok()),
            cap_perfmon: has(CAP_PERFMON),
            cap_sys_admin: has(CAP_SYS_ADMIN),
            in_user_namespace,
            seccomp: field("Seccomp:").is_some_and(|mode| mode != "0"),
        }
    }

    /// Whether `perf_event_paranoid` forbids what needs it to be at most `level`.
    pub fn paranoid_forbids(self, level: i32) -> bool {
        // The levels above 2, which Debian and Ubuntu add, do not yield to CAP_PERFMON.
        self.paranoid.is_some_and(|paranoid| {
            paranoid > level && !self.cap_sys_admin && (paranoid > 2 || !self.cap_perfmon)
        })
    }
}

pub fn nmi_watchdog() -> bool {
    read("/proc/sys/kernel/nmi_watchdog").is_some_and(|on| on != "0")
}
