//! The events and metrics of one machine: its tables joined with its PMUs.

mod library;
mod suggest;

use std::sync::Arc;
use std::sync::{Mutex, OnceLock};

use regex_lite::Regex;
use wildmatch::WildMatch;

pub use library::Library;
pub use suggest::nearest;

use crate::host::{Class, Host, Pmu, PmuRef, matches_pmu};
use crate::sys::Attr;
use crate::table::{self, Arch, CpuId, Error, Kind, Metric, Table};

pub struct Catalog {
    pub host: Arc<Host>,
    pub library: Arc<Library>,
    /// `--cputype`: the only kind of core to count on.
    only_core: Option<String>,
    cores: OnceLock<Vec<PmuRef>>,
    /// How many core PMUs the kernel has, online or not.
    registered_kinds: OnceLock<usize>,
    /// Each PMU is read from sysfs once.
    pmus: Mutex<Vec<PmuRef>>,
    tables: Mutex<Vec<(CpuId, Option<Table>)>>,
}

/// The PMUs whose types are fixed by the kernel's ABI.
const FIXED_TYPES: [(&str, u32); 3] = [
    ("software", Attr::SOFTWARE),
    ("tracepoint", Attr::TRACEPOINT),
    ("breakpoint", Attr::BREAKPOINT),
];

fn is_hybrid_name(name: &str) -> bool {
    name.starts_with("cpu_")
}

/// Whether `pmu` is a kind of core of which no CPU is online.
pub fn is_offline(pmu: &Pmu) -> bool {
    pmu.class == Class::Core && pmu.cpus.as_ref().is_some_and(|cpus| cpus.first().is_none())
}

impl Catalog {
    pub fn new(host: Host, library: Arc<Library>) -> Self {
        Self {
            host: Arc::new(host),
            library,
            only_core: None,
            cores: OnceLock::new(),
            registered_kinds: OnceLock::new(),
            pmus: Mutex::default(),
            tables: Mutex::default(),
        }
    }

    /// Another machine, known only by its CPU.
    pub fn of_model(id: CpuId, library: Arc<Library>) -> Self {
        Self::new(Host::new(None, Some(id)), library)
    }

    /// Takes `core` or `cpu_core`.
    pub fn restrict_to(&mut self, core: &str) -> Result<(), String> {
        for name in [core.to_owned(), format!("cpu_{core}")] {
            if self.host.is_offline(&name) {
                return Err(format!(
                    "--cputype {core}: none of the CPUs of {name} is online"
                ));
            }
        }
        let cores = self.all_cores().map_err(|error| error.to_string())?;
        let found = cores
            .iter()
            .find(|pmu| pmu.name == core || pmu.name.strip_prefix("cpu_") == Some(core));
        let names = || crate::text::listing(cores.iter().map(|pmu| &pmu.name));
        let name = found
            .ok_or_else(|| format!("--cputype {core}: the core PMUs here are {}", names()))?
            .name
            .clone();
        self.only_core = Some(name);
        Ok(())
    }

    fn table_for(&self, id: Option<&CpuId>) -> Result<Option<Table>, Error> {
        let Some(id) = id else { return Ok(None) };
        if let Some((_, table)) = self
            .tables
            .lock()
            .unwrap_or_else(std::sync::PoisonError::into_inner)
            .iter()
            .find(|(known, _)| known == id)
        {
            return Ok(*table);
        }
        let table = self.library.table_for(id)?;
        self.tables
            .lock()
            .unwrap_or_else(std::sync::PoisonError::into_inner)
            .push((id.clone(), table));
        Ok(table)
    }

    pub fn table(&self) -> Result<Option<Table>, Error> {
        self.table_for(self.host.id())
    }

    /// The table written for this very CPU, if there is one and it loads.
    pub fn own_table(&self) -> Option<Table> {
        self.table()
            .ok()
            .flatten()
            .filter(|table| matches!(table.kind(), Kind::Cpu(_)))
    }

    /// Each distinct table: more than one where an arm64 machine mixes kinds of core.
    fn cpu_tables(&self) -> Result<Vec<Table>, Error> {
        let mut tables: Vec<Table> = Vec::new();
        for pmu in self.all_cores()? {
            tables.extend(
                self.table_for(pmu.cpu_id.as_ref())?
                    .filter(|table| !tables.contains(table)),
            );
        }
        Ok(tables)
    }

    fn system_table(&self) -> Result<Option<Table>, Error> {
        match self.host.id().map(CpuId::arch) {
            Some(Arch::Arm64) => Ok(self
                .library
                .all(Kind::System(Arch::Arm64))?
                .into_iter()
                .next()),
            _ => Ok(None),
        }
    }

    fn remember(&self, name: &str, make: impl FnOnce() -> Option<Pmu>) -> Option<PmuRef> {
        let known = self
            .pmus
            .lock()
            .unwrap_or_else(std::sync::PoisonError::into_inner)
            .iter()
            .find(|pmu| pmu.name == name)
            .cloned();
        known.or_else(|| {
            make().map(Arc::new).inspect(|pmu| {
                self.pmus
                    .lock()
                    .unwrap_or_else(std::sync::PoisonError::into_inner)
                    .push(pmu.clone())
            })
        })
    }

    pub fn fixed_pmu(&self, kind: u32) -> PmuRef {
        let name = FIXED_TYPES
            .iter()
            .find(|(_, fixed)| *fixed == kind)
            .map_or("software", |(name, _)| name);
        let make = || Pmu::new(name, Some(kind), Class::Software, None);
        self.remember(name, || Some(make()))
            .unwrap_or_else(|| Arc::new(make()))
    }

    fn present(&self, name: &str) -> Option<PmuRef> {
        self.remember(name, || self.host.pmu(name))
    }

    /// Stands in for a PMU that sysfs does not show, so that its events can still be described.
    fn absent(&self, name: &str, kind: Option<u32>) -> Option<PmuRef> {
        let is_core = name == "cpu" || is_hybrid_name(name) || name.starts_with("armv8");
        self.remember(name, || {
            Some(Pmu::new(
                name,
                kind,
                if is_core { Class::Core } else { Class::Uncore },
                self.host.id().cloned(),
            ))
        })
    }

    /// The core PMUs in sysfs that have a CPU online, or stand-ins for those that the CPU would have.
    pub fn all_cores(&self) -> Result<&[PmuRef], Error> {
        if let Some(cores) = self.cores.get() {
            return Ok(cores);
        }
        let mut cores: Vec<PmuRef> = self
            .host
            .core_pmu_names()
            .into_iter()
            .filter_map(|name| self.present(name))
            .collect();
        if cores.is_empty() {
            let mut names = self.hybrid_names()?;
            if names.is_empty() {
                names.push(if self.host.id().map(CpuId::arch) == Some(Arch::Arm64) {
                    "armv8_pmuv3_0"
                } else {
                    "cpu"
                });
            }
            cores.extend(names.into_iter().filter_map(|name| {
                self.absent(
                    name,
                    matches!(name, "cpu" | "cpu_core").then_some(Attr::RAW),
                )
            }));
        }
        Ok(self.cores.get_or_init(|| cores))
    }

    fn hybrid_names(&self) -> Result<Vec<&'static str>, Error> {
        // Only Intel's tables name kinds of core, and reading a whole table would slow every start.
        if !matches!(self.host.id(), Some(CpuId::X86(id)) if id.starts_with("GenuineIntel")) {
            return Ok(Vec::new());
        }
        let mut names: Vec<&str> = self
            .table()?
            .into_iter()
            .flat_map(Table::events)
            .filter_map(|event| event.pmu())
            .filter(|pmu| is_hybrid_name(pmu))
            .collect();
        names.sort_unstable();
        names.dedup();
        Ok(names)
    }

    fn is_wanted(&self, pmu: &Pmu) -> bool {
        pmu.class != Class::Core || self.only_core.as_ref().is_none_or(|only| *only == pmu.name)
    }

    /// The core PMUs that a name without a PMU is counted on.
    pub fn cores(&self) -> Result<Vec<PmuRef>, Error> {
        Ok(self
            .all_cores()?
            .iter()
            .filter(|pmu| self.is_wanted(pmu))
            .cloned()
            .collect())
    }

    /// Whether an attr has to say which kind of core it means. That holds even when only one kind
    /// is online, since the kernel gives an attr that does not say to `cpu_core`.
    pub fn is_hybrid(&self) -> Result<bool, Error> {
        let count_kinds = || self.host.registered_core_pmu_names().len();
        Ok(self.all_cores()?.len() > 1 || *self.registered_kinds.get_or_init(count_kinds) > 1)
    }

    /// Whether `name` is a kind of core that a hybrid CPU's table covers and this machine does
    /// without: none of its CPUs is online, or only other chips of the model have it.
    pub fn lacks_kind(&self, name: &str) -> bool {
        if !is_hybrid_name(name) {
            return false;
        }
        let cores = self.all_cores().unwrap_or_default();
        let has_real_kinds = cores
            .iter()
            .any(|pmu| is_hybrid_name(&pmu.name) && !pmu.is_absent());
        has_real_kinds && cores.iter().all(|pmu| pmu.name != name)
    }

    /// The core PMUs that have no CPU online. A name means them only if no other PMU knows it.
    pub fn offline_cores(&self) -> Vec<PmuRef> {
        let mut offline = Vec::new();
        for name in self.host.registered_core_pmu_names() {
            if let Some(pmu) = self.present(name)
                && is_offline(&pmu)
                && self.is_wanted(&pmu)
            {
                offline.push(pmu);
            }
        }
        offline
    }

    /// Every PMU in sysfs, less the kinds of core that are offline or unwanted.
    pub fn present_pmus(&self) -> Vec<PmuRef> {
        let mut pmus = Vec::new();
        for name in self.host.pmu_names() {
            if let Some(pmu) = self.present(name)
                && self.is_wanted(&pmu)
                && !is_offline(&pmu)
            {
                pmus.push(pmu);
            }
        }
        pmus
    }

    /// The PMUs that a name before a slash means: itself, its instances, or a glob's matches.
    pub fn pmus_named(&self, pattern: &str) -> Result<Vec<PmuRef>, Error> {
        if let Some((_, kind)) = FIXED_TYPES.iter().find(|(name, _)| *name == pattern) {
            return Ok(vec![self.fixed_pmu(*kind)]);
        }
        // This is perf's name for the core PMU, whatever the machine calls it.
        if pattern == "default_core" {
            return self.cores();
        }
        let glob = WildMatch::new(pattern);
        let matches = |name: &str| {
            matches_pmu(pattern, name)
                || glob.matches(name)
                || glob.matches(name.trim_start_matches("uncore_"))
        };
        let mut found: Vec<PmuRef> = self
            .host
            .pmu_names()
            .iter()
            .filter(|name| matches(name))
            .filter_map(|name| self.present(name))
            .collect();
        if found.iter().any(|pmu| !is_offline(pmu)) {
            found.retain(|pmu| !is_offline(pmu));
        }
        if found.is_empty() {
            // Formulas call the one arm64 core PMU by its usual name, whatever the firmware chose.
            let cores = self.all_cores()?;
            let is_usual = |pmu: &Pmu| {
                cores.len() == 1 && pmu.name.starts_with("armv") && matches("armv8_pmuv3_0")
            };
            found.extend(
                cores
                    .iter()
                    .filter(|pmu| matches(&pmu.name) || is_usual(pmu))
                    .cloned(),
            );
        }
        if found.is_empty() {
            let mut families = self
                .table()?
                .into_iter()
                .flat_map(Table::events)
                .filter_map(|event| event.pmu());
            if let Some(family) = families.find(|family| {
                matches(family) || matches(&format!("{family}_0")) || matches_pmu(family, pattern)
            }) {
                // An instance that this machine lacks keeps its number.
                let is_instance = matches_pmu(family, pattern) && !matches(family);
                found.extend(self.absent(if is_instance { pattern } else { family }, None));
            }
        }
        Ok(found)
    }

    /// The PMUs that count a table's event.
    fn pmus_of(&self, table: Table, event: table::Event) -> Result<Vec<PmuRef>, Error> {
        let Some(family) = event.pmu() else {
            let mut cores = Vec::new();
            for pmu in self.all_cores()? {
                cores.extend(
                    (self.table_for(pmu.cpu_id.as_ref())? == Some(table)).then(|| pmu.clone()),
                );
            }
            return Ok(cores);
        };
        // Settles the types of stand-ins for core PMUs first.
        self.all_cores()?;
        let mut pmus = self.instances(family, event.compat());
        if pmus.is_empty() && event.compat().is_none() {
            pmus.extend(self.absent(family, None));
        }
        Ok(pmus)
    }

    fn instances(&self, family: &str, compat: Option<&str>) -> Vec<PmuRef> {
        let is_compatible = |pmu: &PmuRef| {
            compat.is_none_or(|compat| {
                let identifier = pmu.read("identifier").unwrap_or_default();
                Regex::new(&format!("^(?:{compat})$"))
                    .is_ok_and(|regex| regex.is_match(&identifier))
            })
        };
        let names = self
            .host
            .pmu_names()
            .iter()
            .filter(|name| matches_pmu(family, name));
        names
            .filter_map(|name| self.present(name))
            .filter(is_compatible)
            .collect()
    }

    fn with_pmus(
        &self,
        table: Table,
        events: impl Iterator<Item = table::Event>,
        found: &mut Vec<(PmuRef, table::Event)>,
    ) -> Result<(), Error> {
        for event in events {
            found.extend(
                self.pmus_of(table, event)?
                    .into_iter()
                    .map(|pmu| (pmu, event)),
            );
        }
        Ok(())
    }

    /// The table events of this name, each with a PMU that counts it, whatever `--cputype` says.
    pub fn lookup_anywhere(&self, name: &str) -> Result<Vec<(PmuRef, table::Event)>, Error> {
        let (name, mut found) = (name.to_ascii_lowercase(), Vec::new());
        for table in self.cpu_tables()? {
            self.with_pmus(table, table.named(&name), &mut found)?;
        }
        if let Some(table) = if found.is_empty() {
            self.system_table()?
        } else {
            None
        } {
            self.with_pmus(table, table.named(&name), &mut found)?;
        }
        Ok(found)
    }

    /// The table events that a name without a PMU stands for.
    pub fn lookup(&self, name: &str) -> Result<Vec<(PmuRef, table::Event)>, Error> {
        let mut found = self.lookup_anywhere(name)?;
        found.retain(|(pmu, _)| self.is_wanted(pmu));
        // An event that only a missing kind of core has keeps that PMU, so that its row can say why
        // it has no count.
        if found.iter().any(|(pmu, _)| !self.lacks_kind(&pmu.name)) {
            found.retain(|(pmu, _)| !self.lacks_kind(&pmu.name));
        }
        Ok(found)
    }

    /// Every table event of this machine, once for each PMU.
    pub fn table_events(&self) -> Result<Vec<(PmuRef, table::Event)>, Error> {
        let mut found = Vec::new();
        for table in self.cpu_tables()?.into_iter().chain(self.system_table()?) {
            self.with_pmus(table, table.events(), &mut found)?;
        }
        found.retain(|(pmu, _)| !self.lacks_kind(&pmu.name));
        Ok(found)
    }

    /// The tables that have metrics for this machine. A name means what the first to know it says.
    pub fn metric_tables(&self) -> Result<Vec<Table>, Error> {
        let mut tables = self.cpu_tables()?;
        tables.extend(self.system_table()?);
        tables.extend(self.library.all(Kind::Common)?);
        Ok(tables)
    }

    /// A system metric needs its PMU, and a kind of core's metric needs that kind to be online and
    /// not left out by `--cputype`.
    pub fn offers(&self, metric: Metric) -> bool {
        match (metric.pmu(), metric.compat()) {
            (Some(family), Some(compat)) => !self.instances(family, Some(compat)).is_empty(),
            (Some(pmu), None) if self.lacks_kind(pmu) => false,
            (Some(pmu), None) if is_hybrid_name(pmu) => {
                self.only_core.as_deref().is_none_or(|only| only == pmu)
            }
            _ => true,
        }
    }

    /// Every metric of this machine, less those that an earlier table hides.
    pub fn metrics(&self) -> Result<Vec<Metric>, Error> {
        let mut metrics: Vec<Metric> = Vec::new();
        for table in self.metric_tables()? {
            let earlier: std::collections::HashSet<String> = metrics
                .iter()
                .map(|metric| metric.name().to_ascii_lowercase())
                .collect();
            metrics.extend(table.metrics().filter(|&metric| {
                self.offers(metric) && !earlier.contains(&metric.name().to_ascii_lowercase())
            }));
        }
        Ok(metrics)
    }

    /// "amdzen4", or the bare id of a CPU that has no table.
    pub fn cpu_name(&self) -> String {
        match (self.own_table(), self.host.id()) {
            (Some(table), _) => table.name().to_owned(),
            (None, Some(id)) => id.to_string(),
            (None, None) => "this CPU".to_owned(),
        }
    }
}
