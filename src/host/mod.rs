//! What sysfs and procfs say about the machine. Nothing is read until it is asked for.

pub mod cgroup;
mod cpu_list;
mod format;
mod pmu;
mod privileges;
pub mod tasks;
mod topology;
mod tracefs;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::OnceLock;

pub use cpu_list::CpuList;
pub use format::Field;
pub use pmu::{Alias, Class, Pmu, matches_pmu};
pub use privileges::{Privileges, nmi_watchdog};
pub use topology::Level;
pub use tracefs::{Tracefs, TracefsError};

use crate::sys::machine;
use crate::table::CpuId;
use crate::text::integer;

pub struct Host {
    /// `None` when looking at another machine, whose sysfs is not at hand.
    sysfs: Option<PathBuf>,
    /// Stands in for what the hardware says.
    given_id: Option<CpuId>,
    id: OnceLock<Option<CpuId>>,
    online: OnceLock<CpuList>,
    pmu_names: OnceLock<Vec<String>>,
    tracefs: OnceLock<Result<Tracefs, TracefsError>>,
}

/// A small kernel file's text, less its newline; `None` if it cannot be read.
fn read(path: impl AsRef<Path>) -> Option<String> {
    let mut bytes = fs::read(path).ok()?;
    // Intel's hybrid driver pads some of its event files with NULs, so the text ends at the first.
    if let Some(end) = bytes.iter().position(|&byte| byte == 0) {
        bytes.truncate(end);
    }
    Some(String::from_utf8_lossy(bytes.trim_ascii_end()).into_owned())
}

/// The names in a folder, in order.
fn names_in(dir: impl AsRef<Path>) -> Vec<String> {
    let mut names: Vec<String> = fs::read_dir(dir)
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(|entry| entry.file_name().into_string().ok())
        .collect();
    names.sort();
    names
}

impl Host {
    pub fn new(sysfs: Option<PathBuf>, given_id: Option<CpuId>) -> Self {
        Self {
            sysfs,
            given_id,
            id: OnceLock::new(),
            online: OnceLock::new(),
            pmu_names: OnceLock::new(),
            tracefs: OnceLock::new(),
        }
    }

    pub fn is_local(&self) -> bool {
        self.sysfs.is_some()
    }

    fn read(&self, path: &str) -> Option<String> {
        read(self.sysfs.as_ref()?.join(path))
    }

    fn read_cpu(&self, cpu: u32, file: &str) -> Option<String> {
        self.read(&format!("devices/system/cpu/cpu{cpu}/{file}"))
    }

    pub fn id(&self) -> Option<&CpuId> {
        let detect = || {
            self.id_of(self.online().first())
                .or_else(|| machine::x86_id().map(CpuId::X86))
        };
        self.id
            .get_or_init(|| self.given_id.clone().or_else(detect))
            .as_ref()
    }

    /// An arm64 machine may mix kinds of core, each with its own id.
    fn id_of(&self, cpu: Option<u32>) -> Option<CpuId> {
        self.given_id.clone().or_else(|| {
            integer(&self.read_cpu(cpu?, "regs/identification/midr_el1")?).map(CpuId::Midr)
        })
    }

    pub fn online(&self) -> &CpuList {
        self.online
            .get_or_init(|| self.cpu_list("online").unwrap_or_default())
    }

    /// `online`, `present` or `possible`.
    pub fn cpu_list(&self, which: &str) -> Option<CpuList> {
        self.read(&format!("devices/system/cpu/{which}"))?
            .parse()
            .ok()
    }

    pub fn exists(&self, path: &str) -> bool {
        self.sysfs
            .as_ref()
            .is_some_and(|root| root.join(path).exists())
    }

    pub fn hypervisor(&self) -> Option<String> {
        let firmware = || {
            self.read("class/dmi/id/sys_vendor").filter(|vendor| {
                ["QEMU", "VMware", "Xen"]
                    .iter()
                    .any(|known| vendor.contains(known))
            })
        };
        machine::x86_hypervisor()
            .or_else(|| self.read("hypervisor/type"))
            .or_else(firmware)
    }

    fn devices(&self) -> Option<PathBuf> {
        Some(self.sysfs.as_ref()?.join("bus/event_source/devices"))
    }

    /// Sorted so that `amd_umc_2` comes before `amd_umc_10`.
    pub fn pmu_names(&self) -> &[String] {
        self.pmu_names.get_or_init(|| {
            let mut names = self.devices().map(names_in).unwrap_or_default();
            names.sort_by_cached_key(|name| {
                (
                    name.trim_end_matches(|c: char| c.is_ascii_digit())
                        .to_owned(),
                    name.len(),
                )
            });
            names
        })
    }

    pub fn pmu(&self, name: &str) -> Option<Pmu> {
        let dir = self.devices()?.join(name);
        let kind = read(dir.join("type"))?.parse().ok()?;
        let cpus = |file: &str| read(dir.join(file)).and_then(|list| list.parse::<CpuList>().ok());
        let (class, cpus) = match cpus("cpumask") {
            Some(owners) => (Class::Uncore, Some(owners)),
            None => match cpus("cpus") {
                None if name != "cpu" => (Class::Software, None),
                covered => (Class::Core, covered),
            },
        };
        let own_id = cpus
            .as_ref()
            .filter(|_| class == Class::Core)
            .and_then(|cpus| self.id_of(cpus.first()));
        let id = own_id.or_else(|| self.id().filter(|_| class != Class::Software).cloned());
        let mut pmu = Pmu::new(name, Some(kind), class, id).in_sysfs(dir, cpus);
        if class == Class::Core {
            pmu.kinds_of_core = self.core_pmu_names().len();
        }
        Some(pmu)
    }

    /// The PMUs that count on the cores: one, or one for each kind of core that is online.
    pub fn core_pmu_names(&self) -> Vec<&str> {
        let mut names = self.registered_core_pmu_names();
        names.retain(|name| !self.is_offline(name));
        names
    }

    /// Whether `pmu` is a core PMU with no CPU online. Intel's driver registers a PMU for each kind
    /// of core that the model can have, even if this chip has none or the firmware disabled them.
    pub fn is_offline(&self, pmu: &str) -> bool {
        match self.read(&format!("bus/event_source/devices/{pmu}/cpus")) {
            Some(cpus) => cpus.is_empty(),
            None => false,
        }
    }

    /// Every core PMU that the kernel has registered, with or without CPUs.
    pub fn registered_core_pmu_names(&self) -> Vec<&str> {
        match self.devices() {
            Some(devices) if devices.join("cpu").exists() => vec!["cpu"],
            Some(devices) => self
                .pmu_names()
                .iter()
                .map(String::as_str)
                .filter(|name| devices.join(name).join("cpus").exists())
                .collect(),
            None => Vec::new(),
        }
    }

    pub fn tracefs(&self) -> Result<&Tracefs, TracefsError> {
        self.tracefs
            .get_or_init(|| Tracefs::find(self.sysfs.as_deref()))
            .as_ref()
            .map_err(Clone::clone)
    }
}

/// PMUs are shared, and compared by name.
pub type PmuRef = Arc<Pmu>;
