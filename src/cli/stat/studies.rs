//! perf's ready-made studies: transactions, system management interrupts and PCIe traffic.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Error, Result, bail};

use super::Options;
use crate::cli::{Environment, Usage, wording};
use crate::events::catalog::Catalog;
use crate::events::{self, Query};
use crate::text::Printable;

// clap would show a doc comment here as help.
#[derive(clap::Args, Default, PartialEq)]
#[command(next_help_heading = "Events and metrics")]
pub(super) struct StudyArgs {
    /// Measure Intel's hardware transactions, as -M transaction does
    #[arg(short = 'T', long)]
    transaction: bool,

    /// Measure the cycles lost to system management interrupts on Intel CPUs; needs root
    #[arg(long)]
    pub smi_cost: bool,

    /// Measure the traffic of an Intel server's PCIe root ports: all, `0000:17,0000:3a`, or `list`
    #[arg(long, value_name = "PORTS", require_equals = true)]
    pub iostat: Option<Option<String>>,
}

impl StudyArgs {
    pub fn add_to(&self, query: &mut Query) {
        if self.transaction {
            query.metrics.push("transaction".to_owned());
        }
        if self.smi_cost {
            query.metrics.push("smi".to_owned());
        }
        query.root_ports = match &self.iostat {
            None => None,
            Some(None) => Some(Vec::new()),
            Some(Some(ports)) => Some(ports.split(',').map(str::to_owned).collect()),
        };
    }

    pub fn lists_root_ports(&self) -> bool {
        matches!(&self.iostat, Some(Some(word)) if word == "list")
    }
}

impl Options {
    /// Marks the lack of the metrics behind `--topdown`, `-T` or `--smi-cost` as a complaint about
    /// that flag. perf has another status for it than for an unknown name after `-M`.
    pub fn blame_study(&self, error: Error) -> Error {
        let lacking = match error.downcast_ref() {
            Some(events::Error::UnknownMetric { name, .. })
            | Some(events::Error::GroupNotBuiltIn { name, .. }) => name.as_str(),
            Some(events::Error::GroupUnavailable { group, .. }) => group,
            Some(events::Error::NoTopdown { .. }) => "topdown",
            _ => return error,
        };
        let is_of_a_flag = match lacking {
            "topdown" => self.query.topdown.is_some(),
            "transaction" => self.studies.transaction,
            "smi" => self.studies.smi_cost,
            _ => false,
        };
        if is_of_a_flag {
            Usage(wording::error(&error)).into()
        } else {
            error
        }
    }
}

/// Prints each root port as perf does: `S0-uncore_iio_1<0000:17>`.
pub(super) fn list_root_ports(environment: &Environment) -> Result<()> {
    let mut out = environment.stderr.clone();
    for port in environment.catalog(None)?.root_ports(&[])? {
        let address = Printable(&port.address);
        writeln!(out, "S{}-{}<{address}>", port.die, port.pmu.name)?;
    }
    Ok(())
}

/// While this lives, the core's counters stop during system management interrupts. APERF does not,
/// and the difference is the cost. The setting is the whole machine's, so it is put back.
pub(super) struct FreezeOnSmi {
    /// The setting's file, if it was off and has been turned on.
    turned_on: Option<PathBuf>,
}

impl FreezeOnSmi {
    pub fn turn_on(catalog: &Catalog, environment: &Environment) -> Result<Self> {
        const SETTING: &str = "freeze_on_smi";
        let cores = catalog.all_cores()?;
        let Some(pmu) = cores.iter().find(|pmu| pmu.read(SETTING).is_some()) else {
            bail!(Usage(format!(
                "--smi-cost needs Intel's {SETTING}, which this machine's PMU does not have"
            )));
        };
        if pmu.read(SETTING).is_some_and(|state| state != "0") {
            return Ok(Self { turned_on: None });
        }
        let sysfs = environment.sysfs.as_deref().unwrap_or(Path::new("/sys"));
        let path = sysfs.join(format!("bus/event_source/devices/{}/{SETTING}", pmu.name));
        if let Err(error) = fs::write(&path, "1") {
            let path = path.display();
            bail!(Usage(format!(
                "--smi-cost has to write 1 to {path}: {error}"
            )));
        }
        Ok(Self {
            turned_on: Some(path),
        })
    }
}

impl Drop for FreezeOnSmi {
    fn drop(&mut self) {
        if let Some(path) = &self.turned_on {
            // The same file took a write a moment ago, and there is nobody left to tell.
            let _ = fs::write(path, "0");
        }
    }
}
