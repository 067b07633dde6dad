//! The `#name` values that formulas may ask of the machine.

use crate::events::catalog::Catalog;
use crate::host::{CpuList, TopologyLevel};
use crate::sys::machine;
use crate::text::integer;

/// What is being counted, as far as a formula can tell.
#[derive(Debug, Clone, Copy, Default)]
pub struct Extent {
    /// Whether whole CPUs are counted, and not tasks.
    pub target_cpu: bool,
    /// Whether every thread of each counted core is counted.
    pub core_wide: bool,
}

/// The name of every literal.
pub const LITERALS: [&str; 12] = [
    "smt_on",
    "core_wide",
    "target_cpu",
    "num_cpus",
    "num_cpus_online",
    "num_cores",
    "num_dies",
    "num_packages",
    "has_pmem",
    "system_tsc_freq",
    "slots",
    "sve_bits",
];

/// Why a fact about the machine has no value.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Unknowable {
    #[error("only the machine itself can tell")]
    OtherMachine,
    #[error("sysfs does not show the machine's CPUs")]
    NoTopology,
    #[error("the CPU does not state the rate of its time-stamp counter")]
    NoTscRate,
    #[error("the PMU does not state its pipeline width in caps/slots")]
    NoPipelineWidth,
    #[error("the kernel reports no SVE vector length")]
    NoSve,
}

/// A literal's value on this machine, or `None` if there is no such literal.
pub(super) fn value(
    name: &str,
    catalog: &Catalog,
    extent: Extent,
) -> Option<Result<f64, Unknowable>> {
    let host = &catalog.host;
    let value = match name.to_ascii_lowercase().as_str() {
        "target_cpu" => Ok(extent.target_cpu.into()),
        "core_wide" => Ok((extent.core_wide || !host.smt_on()).into()),
        "smt_on" => Ok(host.smt_on().into()),
        "has_pmem" => Ok(host.exists("firmware/acpi/tables/NFIT").into()),
        "num_cpus" => count(&host.cpu_list("present").unwrap_or_default()),
        "num_cpus_online" => count(host.online()),
        "num_cores" => count(&host.one_cpu_per(TopologyLevel::Core)),
        "num_dies" => count(&host.one_cpu_per(TopologyLevel::Die)),
        "num_packages" => count(&host.one_cpu_per(TopologyLevel::Socket)),
        "slots" => pipeline_width(catalog),
        "system_tsc_freq" | "sve_bits" if !host.is_local() => Err(Unknowable::OtherMachine),
        // This is one CPU's rate, despite the name: Intel's formulas turn it into a clock
        // frequency.
        "system_tsc_freq" => machine::x86_tsc_hertz().ok_or(Unknowable::NoTscRate),
        "sve_bits" => machine::sve_bits().map(f64::from).ok_or(Unknowable::NoSve),
        _ => return None,
    };
    if value.is_err() && !host.is_local() {
        return Some(Err(Unknowable::OtherMachine));
    }
    Some(value)
}

fn count(cpus: &CpuList) -> Result<f64, Unknowable> {
    match cpus.as_slice().len() {
        0 => Err(Unknowable::NoTopology),
        count => Ok(count as f64),
    }
}

fn pipeline_width(catalog: &Catalog) -> Result<f64, Unknowable> {
    let cores = catalog.cores().unwrap_or_default();
    let stated = cores
        .iter()
        .find_map(|pmu| integer(&pmu.read("caps/slots")?));
    match stated {
        None | Some(0) => Err(Unknowable::NoPipelineWidth),
        Some(slots) => Ok(slots as f64),
    }
}
