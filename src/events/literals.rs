//! The `#name` values that formulas may ask of the machine.

use crate::events::catalog::Catalog;
use crate::host::{CpuList, Level};
use crate::sys::machine;
use crate::text::integer;

/// What is being counted, as far as a formula can tell.
#[derive(Debug, Clone, Copy, Default)]
pub struct Coverage {
    /// Whole CPUs, and not tasks.
    pub target_cpu: bool,
    /// Every thread of each core that is counted.
    pub core_wide: bool,
}

pub(super) const NAMES: &str = "smt_on, core_wide, target_cpu, num_cpus, num_cpus_online, num_cores, num_dies, num_packages, has_pmem, system_tsc_freq, slots, sve_bits";

pub(super) enum Literal {
    Known(f64),
    /// Why this machine cannot tell.
    Unknown(&'static str),
}

/// `None` if there is no such literal.
pub(super) fn value(name: &str, catalog: &Catalog, coverage: Coverage) -> Option<Literal> {
    let host = &catalog.host;
    let count = |cpus: &CpuList| Some(cpus.as_slice().len() as f64).filter(|&count| count > 0.0);
    let topology = |cpus: &CpuList| (count(cpus), "sysfs does not show the machine's CPUs");
    let (value, reason) = match name.to_ascii_lowercase().as_str() {
        "target_cpu" => (Some(coverage.target_cpu.into()), ""),
        "core_wide" => (Some((coverage.core_wide || !host.smt_on()).into()), ""),
        "smt_on" => (Some(host.smt_on().into()), ""),
        "has_pmem" => (Some(host.exists("firmware/acpi/tables/NFIT").into()), ""),
        "num_cpus" => topology(&host.cpu_list("present").unwrap_or_default()),
        "num_cpus_online" => topology(host.online()),
        "num_cores" => topology(&host.one_cpu_per(Level::Core)),
        "num_dies" => topology(&host.one_cpu_per(Level::Die)),
        "num_packages" => topology(&host.one_cpu_per(Level::Socket)),
        // One CPU's rate, despite the name: Intel's formulas turn it into a clock frequency.
        "system_tsc_freq" => (
            machine::x86_tsc_hertz().filter(|_| host.is_local()),
            "the CPU does not state the rate of its time-stamp counter",
        ),
        "slots" => {
            let stated = catalog
                .cores()
                .unwrap_or_default()
                .iter()
                .find_map(|pmu| integer(&pmu.read("caps/slots")?));
            (
                stated.filter(|&slots| slots > 0).map(|slots| slots as f64),
                "the PMU does not state its pipeline width in caps/slots",
            )
        }
        "sve_bits" => (
            machine::sve_bits()
                .filter(|_| host.is_local())
                .map(f64::from),
            "the kernel reports no SVE vector length",
        ),
        _ => return None,
    };
    Some(value.map_or(
        Literal::Unknown(if host.is_local() {
            reason
        } else {
            "only the machine itself can tell"
        }),
        Literal::Known,
    ))
}
