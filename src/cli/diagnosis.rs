//! Why something cannot be counted, and what would fix it. `stat`, `list` and `doctor` share this.

use std::fmt::{self, Display};

use crate::events::{Denial, Need, Unsupported};
use crate::host::{Host, Privileges};
use crate::measure::counters::{OpenError, Trouble};
use crate::plan::Shortage;
use crate::sys::{Errno, Site};
use crate::text::Printable;

#[derive(Debug, Clone, PartialEq, serde::Serialize)]
pub struct Diagnosis {
    pub cause: String,
    pub remedy: Option<String>,
}

impl Diagnosis {
    fn new(cause: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self {
            cause: cause.into(),
            remedy: Some(remedy.into()),
        }
    }

    /// From an error, whose next step follows a semicolon.
    pub fn of(error: &dyn Display) -> Self {
        let text = error.to_string();
        text.split_once("; ").map_or_else(
            || Self::cause(&text),
            |(cause, remedy)| Self::new(cause, remedy),
        )
    }

    fn cause(cause: impl Into<String>) -> Self {
        Self {
            cause: cause.into(),
            remedy: None,
        }
    }
}

impl Display for Diagnosis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.cause)?;
        self.remedy
            .iter()
            .try_for_each(|remedy| write!(f, "; {remedy}"))
    }
}

/// The setting forbids what is needed.
pub fn paranoid(privileges: Privileges, need: Need) -> Option<Diagnosis> {
    let level = need.paranoid_level();
    let current = privileges
        .paranoid
        .filter(|_| privileges.paranoid_forbids(level))?;
    let forbidden = match (current, need) {
        (3.., _) | (_, Need::UserMode) => "all counting",
        (_, Need::KernelMode) => "counting in the kernel",
        (_, Need::WholeCpus) => "counting whole CPUs",
        (_, Need::WholeCore) => "events that count for both threads of a core (AnyThread)",
    };
    let place = if privileges.in_user_namespace {
        " on the host"
    } else {
        ""
    };
    let remedy =
        format!("run `sudo sysctl kernel.perf_event_paranoid={level}`{place}, or run as root");
    Some(Diagnosis::new(
        format!("kernel.perf_event_paranoid is {current}, which denies this user {forbidden}"),
        remedy,
    ))
}

/// For EACCES, EPERM and ENOSYS.
pub fn denial(privileges: Privileges, Denial { errno, need, task }: Denial) -> Diagnosis {
    let filter = || {
        let remedy = "start the container with `--cap-add PERFMON`, or with a seccomp profile that allows the call";
        Diagnosis::new(
            "a seccomp filter, as containers have, blocks perf_event_open",
            remedy,
        )
    };
    match (paranoid(privileges, need), task) {
        // The kernel's own checks answer EACCES; a filter usually answers EPERM or ENOSYS.
        _ if privileges.seccomp && errno != Errno::ACCESS => filter(),
        _ if errno == Errno::NOSYS => Diagnosis::new(
            "this kernel has no perf_event_open",
            "use one built with CONFIG_PERF_EVENTS",
        ),
        (Some(diagnosis), _) => diagnosis,
        (None, Some(tid)) => Diagnosis::new(
            format!("task {tid} belongs to another user, or may not be traced"),
            "run as that user, or as root",
        ),
        _ if privileges.seccomp => filter(),
        _ => Diagnosis::new(
            "a security module or the kernel's lockdown denies it",
            "run as root, or look for the denial in the audit log",
        ),
    }
}

pub fn no_pmu(host: &Host, pmu: &str) -> Diagnosis {
    let cause = format!("this machine has no {pmu} PMU");
    match host.hypervisor() {
        Some(hypervisor) => Diagnosis::new(
            format!("{cause}, which its hypervisor ({hypervisor}) does not pass through"),
            "enable the VM's virtual PMU (QEMU: `-cpu host,pmu=on`), or use bare metal",
        ),
        None if pmu.starts_with("amd_") => Diagnosis::new(cause, "try `sudo modprobe amd_uncore`"),
        None => Diagnosis::new(cause, "`sudo dmesg | grep -i -e pmu -e perf` may say why"),
    }
}

/// Names only those who can hold the counters that are missing.
pub fn shortage(host: &Host, shortage: &Shortage) -> Diagnosis {
    let Shortage {
        pmu,
        capacity,
        made_with,
        watchdog,
        rival,
    } = shortage;
    let mut holders = Vec::new();
    let mut remedies = Vec::new();
    if *watchdog {
        holders.push("the NMI watchdog holds one".to_owned());
        remedies.push("run `sudo sysctl kernel.nmi_watchdog=0`");
    }
    if *rival {
        holders.push("another program is counting".to_owned());
        remedies.push("stop the other perf, profiler or monitoring agent");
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
        remedies.push("give this machine the whole PMU");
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
        Unsupported::NoEncoding(gap) => {
            Diagnosis::cause(format!("it cannot be encoded here: {gap}"))
        }
        Unsupported::Refused(pmu, Errno::NOENT | Errno::NODEV | Errno::OPNOTSUPP) => {
            Diagnosis::new(
                format!("the {pmu} PMU does not have it"),
                "`pmuctl list` shows what there is",
            )
        }
        Unsupported::Refused(pmu, Errno::NXIO) => Diagnosis::cause(format!(
            "the {pmu} PMU cannot reach a register that it needs, as happens in a VM"
        )),
        Unsupported::Refused(pmu, Errno::BUSY) => Diagnosis::new(
            format!("another program has the {pmu} PMU to itself"),
            "stop that one first",
        ),
        Unsupported::Refused(_, Errno::NOSPC) | Unsupported::NoBreakpointSlot => Diagnosis::new(
            "the debug registers are all taken",
            "--exact counts breakpoints over several runs",
        ),
        Unsupported::Refused(pmu, errno) => Diagnosis::new(
            format!("the {pmu} PMU refused it: {errno}"),
            "check its terms and modifiers with `pmuctl describe`",
        ),
        Unsupported::Forbidden(why) => denial(Privileges::current(), *why),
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
            remedy: paranoid(Privileges::current(), Need::KernelMode)
                .and_then(|diagnosis| diagnosis.remedy),
        },
        Unsupported::OffTarget(pmu) if host.is_offline(pmu) => {
            Diagnosis::cause(format!("none of the CPUs of {pmu} is online"))
        }
        Unsupported::OffTarget(pmu) => Diagnosis::new(
            format!("the {pmu} PMU does not count on the chosen CPUs or threads"),
            "try -a",
        ),
        Unsupported::NoCommand => {
            Diagnosis::cause("it is known only for a command that pmuctl runs")
        }
    }
}

impl Display for OpenError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Forbidden { event, denial: why } => {
                let Diagnosis { cause, remedy } = denial(Privileges::current(), *why);
                let (event, remedy) = (Printable(event), remedy.unwrap_or_default());
                write!(
                    f,
                    "no permission to count {event}: {cause}\nTo fix it, {remedy}. `pmuctl doctor` says more."
                )
            }
            Self::NoDescriptor { event } => {
                write!(
                    f,
                    "cannot count {}: out of file descriptors; raise the limit with `ulimit -n`",
                    Printable(event)
                )
            }
            Self::Refused { event, site, errno } => {
                let event = Printable(event);
                match (*errno, site) {
                    (Errno::NODEV, Site::Cpu(cpu)) => {
                        write!(f, "cannot count {event}: CPU {cpu} has gone offline")
                    }
                    (Errno::BADF | Errno::NOENT, Site::Cgroup(..)) => {
                        write!(
                            f,
                            "cannot count {event} in that cgroup: it does not have the perf_event controller"
                        )
                    }
                    (Errno::NOSPC, _) => write!(
                        f,
                        "cannot count {event}: the debug registers are all taken; count fewer breakpoints at once"
                    ),
                    (errno, _) => write!(
                        f,
                        "cannot count {event} on this target or in its group: {errno}"
                    ),
                }
            }
            Self::BadFilter { event, filter } => {
                write!(
                    f,
                    "the kernel refused the filter `{}` on {}\nThe tracepoint's `format` file in tracefs lists its fields.",
                    Printable(filter),
                    Printable(event)
                )
            }
            Self::OutOfDescriptors { needed, limit } => {
                write!(
                    f,
                    "these counters need {needed} file descriptors, and the hard limit is {limit} in all\nRaise it with `ulimit -n {}`, or count fewer events, CPUs or threads.",
                    needed + 64
                )
            }
            Self::Gone => f.write_str("the target ended before it could be counted"),
        }
    }
}

impl std::error::Error for OpenError {}

impl Display for Trouble {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Offline { cpu } => write!(
                f,
                "CPU {cpu} went offline, which stops its counters for good; counts that include it are incomplete"
            ),
            Self::Evicted => {
                f.write_str("a pinned group lost its counters to another user of the PMU; its counts are incomplete")
            }
            Self::Split => f.write_str(
                "some groups were kept off the counters, so their events went on in smaller groups; the time before that is estimated",
            ),
            Self::Unreadable(errno) => {
                write!(f, "a group could not be read (errno {}), so some counts are incomplete", errno.raw_os_error())
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cause(privileges: Privileges, errno: Errno, site: Site, need: Need) -> String {
        denial(
            privileges,
            Denial {
                errno,
                need,
                task: site.task(),
            },
        )
        .to_string()
    }

    #[test]
    fn a_setting_a_filter_and_a_foreign_process_are_told_apart() {
        let user = Privileges {
            paranoid: Some(2),
            ..Privileges::default()
        };
        assert!(cause(user, Errno::ACCESS, Site::Cpu(0), Need::WholeCpus).contains(
            "is 2, which denies this user counting whole CPUs; run `sudo sysctl kernel.perf_event_paranoid=0`"
        ));
        assert!(
            cause(user, Errno::ACCESS, Site::Task(7), Need::UserMode)
                .starts_with("task 7 belongs to another user")
        );
        assert!(
            cause(
                Privileges {
                    seccomp: true,
                    ..user
                },
                Errno::PERM,
                Site::Cpu(0),
                Need::WholeCpus
            )
            .contains("seccomp")
        );
        assert!(
            cause(
                Privileges {
                    seccomp: true,
                    ..user
                },
                Errno::ACCESS,
                Site::Cpu(0),
                Need::WholeCpus
            )
            .contains("paranoid")
        );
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
