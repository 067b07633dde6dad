//! Why something cannot be counted, and what would fix it. `stat`, `plan`, `list` and `doctor` share this.

use std::fmt::{self, Display};

use crate::events::{self, Denial, Need, Unsupported};
use crate::host::{Host, Privileges};
use crate::measure::PrepareError;
use crate::measure::checkup::Obstacle;
use crate::measure::counters::OpenError;
use crate::plan::Shortage;
use crate::sys::Errno;

/// A cause, and the next step if there is one.
#[derive(Debug, Clone, PartialEq, serde::Serialize)]
pub struct Diagnosis {
    pub cause: String,
    pub remedy: Option<String>,
}

impl Diagnosis {
    pub fn new(cause: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self {
            cause: cause.into(),
            remedy: Some(remedy.into()),
        }
    }

    pub fn without_remedy(cause: impl Into<String>) -> Self {
        Self {
            cause: cause.into(),
            remedy: None,
        }
    }
}

impl Display for Diagnosis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.remedy {
            Some(remedy) => write!(f, "{}; {remedy}", self.cause),
            None => f.write_str(&self.cause),
        }
    }
}

/// A command that takes the machine's root, as this user would have to type it.
pub fn privileged(privileges: Privileges, command: &str) -> String {
    if privileges.is_root && !privileges.in_user_namespace {
        format!("`{command}`")
    } else {
        format!("`sudo {command}`")
    }
}

/// How this process could get the capability that it lacks. A container's root is root already.
pub(super) fn way_to_get(privileges: Privileges, capability: &str) -> String {
    if privileges.in_user_namespace {
        "run outside this user namespace".to_owned()
    } else if privileges.is_root {
        format!("run with {capability}")
    } else {
        "run as root".to_owned()
    }
}

/// `None` unless it is `perf_event_paranoid` that forbids what is needed.
pub fn paranoid(privileges: Privileges, need: Need) -> Option<Diagnosis> {
    let level = need.paranoid_level();
    if !privileges.paranoid_forbids(level) {
        return None;
    }
    let current = privileges.paranoid?;
    let forbidden = match (current, need) {
        (3.., _) | (_, Need::UserMode) => "all counting",
        (_, Need::KernelMode) => "counting in the kernel",
        (_, Need::WholeCpus) => "counting whole CPUs",
        (_, Need::WholeCore) => "events that count for both threads of a core (AnyThread)",
    };
    // A root that is denied anything is all but surely in a container, where the setting is read-only.
    let place = if privileges.in_user_namespace || privileges.is_root {
        " on the host"
    } else {
        ""
    };
    let sysctl = privileged(
        privileges,
        &format!("sysctl kernel.perf_event_paranoid={level}"),
    );
    let capability = if current > 2 {
        "CAP_SYS_ADMIN"
    } else {
        "CAP_PERFMON"
    };
    Some(Diagnosis::new(
        format!("kernel.perf_event_paranoid is {current}, which denies this user {forbidden}"),
        format!(
            "run {sysctl}{place}, or {}",
            way_to_get(privileges, capability)
        ),
    ))
}

/// The errno does not say who refused, so the likeliest is named.
pub fn denial(privileges: Privileges, denial: Denial) -> Diagnosis {
    let filter = Diagnosis::new(
        "a seccomp filter, as containers have, blocks perf_event_open",
        if privileges.has_capability {
            "start the container with a seccomp profile that allows the call"
        } else {
            "start the container with `--cap-add PERFMON`, or with a seccomp profile that allows the call"
        },
    );
    // Either capability lets a process count any task.
    let is_capable = privileges.cap_perfmon || privileges.cap_sys_admin;
    let to_be_capable = way_to_get(privileges, "CAP_PERFMON");
    // The kernel's own checks answer EACCES; a filter usually answers EPERM or ENOSYS.
    if privileges.seccomp && denial.errno != Errno::ACCESS {
        filter
    } else if denial.errno == Errno::NOSYS {
        Diagnosis::new(
            "this kernel has no perf_event_open",
            "use one built with CONFIG_PERF_EVENTS",
        )
    } else if let Some(setting) = paranoid(privileges, denial.need) {
        setting
    } else if let Some(task) = denial.task
        && !is_capable
    {
        let cause = format!("task {task} belongs to another user, or may not be traced");
        Diagnosis::new(cause, format!("run as that user, or {to_be_capable}"))
    } else if privileges.cap_perfmon && !privileges.cap_sys_admin && denial.need != Need::UserMode {
        Diagnosis::new(
            "either it needs CAP_SYS_ADMIN, as uprobes and breakpoints in the kernel do, or a \
             security module denies it",
            format!(
                "{}, or look for the denial in the audit log",
                way_to_get(privileges, "CAP_SYS_ADMIN")
            ),
        )
    } else if privileges.seccomp {
        filter
    } else {
        let cause = "a security module or the kernel's lockdown denies it";
        let look = "look for the denial in the audit log";
        if is_capable {
            Diagnosis::new(cause, look)
        } else {
            Diagnosis::new(cause, format!("{to_be_capable}, or {look}"))
        }
    }
}

/// The words for a denial of even the least that there is to ask.
pub fn nothing_countable(host: &Host, why: Denial) -> String {
    let diagnosis = denial(host.procfs.privileges(), why);
    format!("nothing can be counted here: {diagnosis}")
}

pub fn no_pmu(host: &Host, pmu: &str) -> Diagnosis {
    let cause = format!("this machine has no {pmu} PMU");
    let as_root = |command| privileged(host.procfs.privileges(), command);
    match host.hypervisor() {
        Some(hypervisor) => Diagnosis::new(
            format!("{cause}, which its hypervisor ({hypervisor}) does not pass through"),
            "enable the VM's virtual PMU (QEMU: `-cpu host,pmu=on`), or use bare metal",
        ),
        None if pmu.starts_with("amd_") => {
            Diagnosis::new(cause, format!("try {}", as_root("modprobe amd_uncore")))
        }
        None => Diagnosis::new(
            cause,
            format!("{} may say why", as_root("dmesg | grep -i -e pmu -e perf")),
        ),
    }
}

/// The command that frees the NMI watchdog's counter.
pub fn stop_watchdog(privileges: Privileges) -> String {
    privileged(privileges, "sysctl kernel.nmi_watchdog=0")
}

/// Names only those who can be holding the counters that are missing.
pub fn shortage(host: &Host, shortage: &Shortage) -> Diagnosis {
    let Shortage {
        pmu,
        capacity,
        made_with,
        ..
    } = shortage;
    let mut holders = Vec::new();
    let mut remedies = Vec::new();
    if shortage.watchdog {
        holders.push("the NMI watchdog holds one".to_owned());
        remedies.push(format!("run {}", stop_watchdog(host.procfs.privileges())));
    }
    if shortage.rival {
        holders.push("another program is counting".to_owned());
        remedies.push("stop the other perf, profiler or monitoring agent".to_owned());
    }
    if capacity.installed < *made_with {
        let holder = if host.hypervisor().is_some() {
            "the hypervisor"
        } else {
            "the firmware or a hypervisor"
        };
        holders.push(format!(
            "{holder} gives the kernel only {}",
            capacity.installed
        ));
        remedies.push("give this machine the whole PMU".to_owned());
    }
    let verb = if capacity.general == 1 { "is" } else { "are" };
    let mut state = format!(
        "{} of the {made_with} general counters of {} {verb} free",
        capacity.general,
        pmu.family()
    );
    if capacity.held_dedicated != 0 {
        state += ", and a fixed counter is taken";
    }
    Diagnosis::new(
        format!("{state}: {}", holders.join(", and ")),
        format!("for more, {}", remedies.join(", or ")),
    )
}

pub fn unsupported(host: &Host, why: &Unsupported) -> Diagnosis {
    match why {
        Unsupported::NoPmu(pmu) => {
            let missing = no_pmu(host, pmu);
            Diagnosis {
                cause: format!("the name is right, but {}", missing.cause),
                ..missing
            }
        }
        Unsupported::NotOnKind(pmu) => {
            Diagnosis::without_remedy(format!("{pmu} has no event of that name"))
        }
        Unsupported::NoEncoding(why) => {
            Diagnosis::without_remedy(format!("it cannot be encoded here: {why}"))
        }
        Unsupported::Refused(pmu, errno) => refusal(pmu, *errno),
        Unsupported::NoBreakpointSlot => refusal("breakpoint", Errno::NOSPC),
        Unsupported::Forbidden(why) => denial(host.procfs.privileges(), *why),
        Unsupported::NotInCgroup(pmu) => Diagnosis::new(
            format!(
                "the {pmu} PMU counts for all that runs on its CPUs, and cannot be limited to a cgroup"
            ),
            "count it in a run without cgroups",
        ),
        Unsupported::NoLevels(pmu) => Diagnosis::new(
            format!("the {pmu} PMU cannot tell privilege levels apart"),
            "count it without :u, :k, --all-user and --all-kernel",
        ),
        Unsupported::Modifier(pmu, letter) => Diagnosis::new(
            format!("the {pmu} PMU has it, but not the modifier :{letter}"),
            "leave that out",
        ),
        Unsupported::KernelOnly => Diagnosis {
            cause: "it happens only in the kernel, which this user may not count".into(),
            remedy: paranoid(host.procfs.privileges(), Need::KernelMode)
                .and_then(|setting| setting.remedy),
        },
        Unsupported::OffTarget(pmu) if host.is_offline(pmu) => {
            Diagnosis::without_remedy(format!("none of the CPUs of {pmu} is online"))
        }
        Unsupported::OffTarget(pmu) => Diagnosis::new(
            format!("the {pmu} PMU does not count on the chosen CPUs or threads"),
            "try -a",
        ),
        Unsupported::NoCommand => {
            Diagnosis::without_remedy("it is known only for a command that pmuctl runs")
        }
    }
}

fn refusal(pmu: &str, errno: Errno) -> Diagnosis {
    match errno {
        Errno::NOENT | Errno::NODEV | Errno::OPNOTSUPP => Diagnosis::new(
            format!("the {pmu} PMU does not have it"),
            "`pmuctl list` shows what there is",
        ),
        Errno::NXIO => Diagnosis::without_remedy(format!(
            "the {pmu} PMU cannot reach a register that it needs, as happens in a VM"
        )),
        Errno::BUSY => Diagnosis::new(
            format!("another program has the {pmu} PMU to itself"),
            "stop that one first",
        ),
        Errno::NOSPC => Diagnosis::new(
            "the debug registers are all taken",
            "--exact counts breakpoints over several runs",
        ),
        _ => Diagnosis::new(
            format!("the {pmu} PMU refused it: {errno}"),
            "check its terms and modifiers with `pmuctl describe`",
        ),
    }
}

/// Why one of `doctor`'s checks failed.
pub fn obstacle(host: &Host, obstacle: Obstacle) -> Diagnosis {
    match obstacle {
        Obstacle::NoPmu(pmu) => no_pmu(host, &pmu),
        Obstacle::Unsupported(why) => unsupported(host, &why),
        Obstacle::Prepare(PrepareError::Open(OpenError::Forbidden { denial: why, .. })) => {
            denial(host.procfs.privileges(), why)
        }
        Obstacle::Lookup(events::Error::Tracefs(error)) => super::events::tracefs(&error),
        Obstacle::Prepare(error) => Diagnosis::without_remedy(super::error(&error.into())),
        Obstacle::Lookup(error) => Diagnosis::without_remedy(super::error(&error.into())),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cause(privileges: Privileges, errno: Errno, need: Need, task: Option<i32>) -> String {
        denial(privileges, Denial { errno, need, task }).to_string()
    }

    #[test]
    fn a_setting_a_filter_and_a_foreign_process_are_told_apart() {
        let user = Privileges {
            paranoid: Some(2),
            ..Privileges::default()
        };
        let filtered = Privileges {
            seccomp: true,
            ..user
        };
        assert!(cause(user, Errno::ACCESS, Need::WholeCpus, None).contains(
            "is 2, which denies this user counting whole CPUs; run `sudo sysctl kernel.perf_event_paranoid=0`"
        ));
        assert!(
            cause(user, Errno::ACCESS, Need::UserMode, Some(7))
                .starts_with("task 7 belongs to another user")
        );
        assert!(cause(filtered, Errno::PERM, Need::WholeCpus, None).contains("seccomp"));
        assert!(cause(filtered, Errno::ACCESS, Need::WholeCpus, None).contains("paranoid"));
    }

    #[test]
    fn nobody_is_advised_a_privilege_that_they_have() {
        let errnos = [Errno::ACCESS, Errno::PERM, Errno::NOSYS];
        for bits in 0..64 {
            let bit = |index: u32| bits >> index & 1 == 1;
            let privileges = Privileges {
                paranoid: Some(if bit(0) { 2 } else { 3 }),
                has_capability: bit(1),
                cap_perfmon: bit(1) && !bit(2),
                cap_sys_admin: false,
                in_user_namespace: bit(2),
                is_root: bit(3),
                seccomp: bit(4),
            };
            let task = bit(5).then_some(7);
            for errno in errnos {
                for need in [Need::UserMode, Need::WholeCpus] {
                    let said = cause(privileges, errno, need, task);
                    assert!(!(privileges.is_root && said.contains("as root")), "{said}");
                    assert!(
                        !(privileges.has_capability && said.contains("PERFMON")),
                        "{said}"
                    );
                }
            }
        }
    }

    #[test]
    fn cap_perfmon_is_not_enough_for_a_uprobe() {
        let capable = Privileges {
            paranoid: Some(2),
            cap_perfmon: true,
            has_capability: true,
            is_root: true,
            ..Privileges::default()
        };
        let said = cause(capable, Errno::ACCESS, Need::KernelMode, None);
        assert!(said.contains("uprobes") && said.contains("run with CAP_SYS_ADMIN"));
    }

    #[test]
    fn debians_level_3_does_not_yield_to_cap_perfmon() {
        let capable = |level| Privileges {
            paranoid: Some(level),
            cap_perfmon: true,
            ..Privileges::default()
        };
        assert_eq!(paranoid(capable(2), Need::WholeCpus), None);
        assert!(
            paranoid(capable(3), Need::UserMode)
                .unwrap()
                .cause
                .contains("all counting")
        );
    }
}
