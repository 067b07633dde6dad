//! What sysfs and procfs say about the machine. Nothing is read until it is asked for.

pub mod cgroup;
mod cpu_list;
mod devices;
#[cfg(feature = "cli")]
pub mod elf;
mod facts;
mod format;
#[cfg(feature = "cli")]
mod mappings;
mod pmu;
mod pmu_names;
#[cfg(feature = "cli")]
mod process_list;
mod procfs;
#[cfg(feature = "cli")]
mod same_file;
pub mod tasks;
#[cfg(feature = "cli")]
mod ticks;
mod topology;
mod tracefs;
pub mod tracing;
#[cfg(feature = "cli")]
pub mod uprobes;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

pub use cpu_list::{CpuList, CpuListError};
pub use facts::stand_ins;
pub use format::Field;
#[cfg(feature = "cli")]
pub use mappings::Mapping;
pub use pmu::{Alias, Class, Pmu, PmuRef};
pub use pmu_names::{is_core_name, is_kind_of_core, matches_pmu, usual_name};
#[cfg(feature = "cli")]
pub use process_list::ListedProcess;
pub use procfs::{Privileges, Procfs};
#[cfg(feature = "cli")]
pub use same_file::is_same_file;
pub use topology::TopologyLevel;
pub use tracefs::{Tracefs, TracefsError};

use crate::sys::machine;
use crate::table::CpuId;
use crate::text::integer;

/// A machine, as its kernel's files show it.
pub struct Host {
    /// The root of sysfs. It is `None` for another machine, of which only the CPU is known.
    sysfs: Option<PathBuf>,
    pub procfs: Procfs,
    /// An id that takes the place of what the hardware says.
    given_id: Option<CpuId>,
    id: OnceLock<Option<CpuId>>,
    online: OnceLock<CpuList>,
    pmu_names: OnceLock<Vec<String>>,
    tracefs: OnceLock<Result<Tracefs, TracefsError>>,
}

impl Host {
    pub fn new(sysfs: Option<PathBuf>, given_id: Option<CpuId>) -> Self {
        Self {
            sysfs,
            procfs: Procfs::default(),
            given_id,
            id: OnceLock::new(),
            online: OnceLock::new(),
            pmu_names: OnceLock::new(),
            tracefs: OnceLock::new(),
        }
    }

    /// Whether it is the machine that pmuctl is running on.
    pub fn is_local(&self) -> bool {
        self.sysfs.is_some()
    }

    /// Where a file of sysfs is, if sysfs is at hand.
    fn path(&self, file: &str) -> Option<PathBuf> {
        Some(self.sysfs.as_ref()?.join(file))
    }

    /// Whether sysfs has this file.
    pub fn exists(&self, file: &str) -> bool {
        self.path(file).is_some_and(|path| path.exists())
    }

    fn read(&self, file: &str) -> Option<String> {
        read(self.path(file)?)
    }

    fn read_cpu(&self, cpu: u32, file: &str) -> Option<String> {
        self.read(&format!("devices/system/cpu/cpu{cpu}/{file}"))
    }

    fn list(&self, folder: &str) -> Vec<String> {
        self.path(folder).map(names_in).unwrap_or_default()
    }

    /// The id of the CPU, or of the first core if they differ.
    pub fn id(&self) -> Option<&CpuId> {
        self.id.get_or_init(|| self.identify()).as_ref()
    }

    fn identify(&self) -> Option<CpuId> {
        if self.given_id.is_some() {
            return self.given_id.clone();
        }
        let of_first_core = self.online().first().and_then(|cpu| self.id_of(cpu));
        of_first_core.or_else(|| machine::x86_id().map(CpuId::X86))
    }

    /// The id of one CPU. An arm64 machine may mix kinds of core, each with its own.
    fn id_of(&self, cpu: u32) -> Option<CpuId> {
        if self.given_id.is_some() {
            return self.given_id.clone();
        }
        let midr = self.read_cpu(cpu, "regs/identification/midr_el1")?;
        integer(&midr).map(CpuId::Midr)
    }

    pub fn online(&self) -> &CpuList {
        self.online
            .get_or_init(|| self.cpu_list("online").unwrap_or_default())
    }

    /// Whether a CPU has come or gone since [`Host::online`] was first asked.
    pub fn is_out_of_date(&self) -> bool {
        self.cpu_list("online")
            .is_some_and(|now| now != *self.online())
    }

    /// The CPUs that are `online`, `present` or `possible`.
    pub fn cpu_list(&self, which: &str) -> Option<CpuList> {
        self.read_cpus(&format!("devices/system/cpu/{which}"))
    }

    fn read_cpus(&self, file: &str) -> Option<CpuList> {
        self.read(file)?.parse().ok()
    }

    /// The name of the hypervisor, if the machine is known to be a virtual one.
    pub fn hypervisor(&self) -> Option<String> {
        const VENDORS: [&str; 3] = ["QEMU", "VMware", "Xen"];
        if let Some(name) = machine::x86_hypervisor().or_else(|| self.read("hypervisor/type")) {
            return Some(name);
        }
        let vendor = self.read("class/dmi/id/sys_vendor")?;
        VENDORS
            .iter()
            .any(|known| vendor.contains(known))
            .then_some(vendor)
    }

    pub fn tracefs(&self) -> Result<&Tracefs, TracefsError> {
        let found = self.tracefs.get_or_init(|| Tracefs::find(self));
        found.as_ref().map_err(Clone::clone)
    }
}

/// A small kernel file's text without its newline, or `None` if it cannot be read.
fn read(path: impl AsRef<Path>) -> Option<String> {
    let mut bytes = fs::read(path).ok()?;
    // Intel's hybrid driver pads some of its event files with NULs, so the text ends at the first.
    if let Some(end) = bytes.iter().position(|&byte| byte == 0) {
        bytes.truncate(end);
    }
    Some(String::from_utf8_lossy(bytes.trim_ascii_end()).into_owned())
}

/// The names in a folder, in order. A folder that cannot be read has none.
fn names_in(dir: impl AsRef<Path>) -> Vec<String> {
    let Ok(entries) = fs::read_dir(dir) else {
        return Vec::new();
    };
    let mut names = Vec::new();
    for entry in entries.flatten() {
        if let Ok(name) = entry.file_name().into_string() {
            names.push(name);
        }
    }
    names.sort();
    names
}
