//! The kernel's settings and this process's privileges, from procfs.

use std::path::PathBuf;

/// A procfs file system, which is the one at /proc unless another folder is put in its place.
#[derive(Debug, Clone)]
pub struct Procfs {
    root: PathBuf,
}

/// What decides which events the kernel lets this process count.
#[derive(Debug, Clone, Copy, Default)]
pub struct Privileges {
    /// The level of `perf_event_paranoid`, which may be -1. It is `None` when the kernel has no
    /// perf events, or procfs is hidden.
    pub paranoid: Option<i32>,
    pub cap_perfmon: bool,
    pub cap_sys_admin: bool,
    /// Capabilities inside a user namespace do not count for perf events.
    pub in_user_namespace: bool,
    /// Whether the process has `CAP_PERFMON` or `CAP_SYS_ADMIN`, even if only inside such a namespace.
    pub has_capability: bool,
    /// Whether the effective user is root, who in a container may still lack every capability.
    pub is_root: bool,
    /// Whether a seccomp filter is in force.
    pub seccomp: bool,
}

impl Default for Procfs {
    fn default() -> Self {
        Self::at("/proc")
    }
}

impl Procfs {
    pub fn at(root: impl Into<PathBuf>) -> Self {
        Self { root: root.into() }
    }

    pub(super) fn path(&self, file: &str) -> PathBuf {
        self.root.join(file)
    }

    pub(super) fn read(&self, file: &str) -> Option<String> {
        super::read(self.path(file))
    }

    /// Whether the NMI watchdog is on. It takes one of each core's counters.
    pub fn nmi_watchdog(&self) -> bool {
        self.read("sys/kernel/nmi_watchdog")
            .is_some_and(|on| on != "0")
    }

    pub fn privileges(&self) -> Privileges {
        const CAP_SYS_ADMIN: u64 = 1 << 21;
        const CAP_PERFMON: u64 = 1 << 38;
        let status = self.read("self/status").unwrap_or_default();
        let in_user_namespace = self.is_in_user_namespace();
        let held = match status_field(&status, "CapEff:") {
            Some(hex) => u64::from_str_radix(hex, 16).unwrap_or(0),
            None => 0,
        };
        let capabilities = if in_user_namespace { 0 } else { held };
        // The real user comes first, and then the effective one.
        let user = status_field(&status, "Uid:").and_then(|ids| ids.split_whitespace().nth(1));
        let paranoid = self.read("sys/kernel/perf_event_paranoid");
        Privileges {
            paranoid: paranoid.and_then(|level| level.parse().ok()),
            cap_perfmon: capabilities & CAP_PERFMON != 0,
            cap_sys_admin: capabilities & CAP_SYS_ADMIN != 0,
            in_user_namespace,
            has_capability: held & (CAP_PERFMON | CAP_SYS_ADMIN) != 0,
            is_root: user == Some("0"),
            seccomp: status_field(&status, "Seccomp:").is_some_and(|mode| mode != "0"),
        }
    }

    /// Outside any user namespace, every user id maps to itself.
    fn is_in_user_namespace(&self) -> bool {
        let map = self.read("self/uid_map");
        map.is_some_and(|map| !map.split_whitespace().eq(["0", "0", "4294967295"]))
    }
}

/// The value of the line of a task's `status` file that starts with `label`.
pub(super) fn status_field<'a>(status: &'a str, label: &str) -> Option<&'a str> {
    let value = status.lines().find_map(|line| line.strip_prefix(label))?;
    Some(value.trim())
}

impl Privileges {
    /// Whether `perf_event_paranoid` forbids what needs it to be at most `level`.
    pub fn paranoid_forbids(self, level: i32) -> bool {
        let Some(paranoid) = self.paranoid else {
            return false;
        };
        // The levels above 2, which Debian and Ubuntu add, do not yield to CAP_PERFMON.
        let is_exempt = self.cap_sys_admin || (self.cap_perfmon && paranoid <= 2);
        paranoid > level && !is_exempt
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn capabilities_count_only_outside_a_user_namespace() {
        let root = tempfile::tempdir().unwrap();
        let procfs = Procfs::at(root.path());
        fs::create_dir_all(procfs.path("self")).unwrap();
        fs::create_dir_all(procfs.path("sys/kernel")).unwrap();
        fs::write(procfs.path("sys/kernel/perf_event_paranoid"), "2\n").unwrap();
        fs::write(procfs.path("self/status"), "CapEff:\t0000004000000000\n").unwrap();

        fs::write(procfs.path("self/uid_map"), "0 0 4294967295\n").unwrap();
        assert!(!procfs.privileges().paranoid_forbids(0));

        fs::write(procfs.path("self/uid_map"), "0 1000 1\n").unwrap();
        assert!(procfs.privileges().paranoid_forbids(0));
        assert!(!procfs.privileges().paranoid_forbids(2));
    }
}
