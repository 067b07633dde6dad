//! The events and metrics of one machine: its tables joined with its PMUs.

mod cores;
mod memo;
mod models;
mod pmus;
mod published;
mod root_ports;
mod suggest;
mod table_set;

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};
use std::sync::{Arc, OnceLock};

pub use models::Nicknames;
pub use suggest::{Leads, models_with_event, models_with_metric, nearest};
pub use table_set::TableSet;

use crate::host::{Host, PmuRef, is_kind_of_core};
use crate::table::doubt::Doubt;
use crate::table::{Arch, CpuId, Error, Kind, Table, TableEvent, TableMetric};
use memo::Memo;

/// A catalog knows which events and metrics one machine has, and which PMUs count them.
pub struct Catalog {
    pub host: Arc<Host>,
    pub tables: Arc<TableSet>,
    /// The PMU of the only kind of core to count on, if there is such a restriction.
    only_core: Option<String>,
    /// The PMUs to which an event is narrowed if it is counted on any of them.
    pub(super) only_pmus: Vec<PmuRef>,
    cores: OnceLock<Vec<PmuRef>>,
    /// How many core PMUs the kernel has, online or not.
    registered_kinds: OnceLock<usize>,
    /// Each PMU is read from sysfs once.
    pmus: Memo<String, PmuRef>,
    table_of_cpu: Memo<CpuId, Option<Table>>,
    published_topdown: OnceLock<Option<Table>>,
}

impl Catalog {
    pub fn new(host: Host, tables: Arc<TableSet>) -> Self {
        Self {
            host: Arc::new(host),
            tables,
            only_core: None,
            only_pmus: Vec::new(),
            cores: OnceLock::new(),
            registered_kinds: OnceLock::new(),
            pmus: Memo::new(),
            table_of_cpu: Memo::new(),
            published_topdown: OnceLock::new(),
        }
    }

    /// The catalog of another machine, which is known only by its CPU.
    pub fn of_model(id: CpuId, tables: Arc<TableSet>) -> Self {
        Self::new(Host::new(None, Some(id)), tables)
    }

    /// The name of the CPU's table, such as `amdzen4`, or the bare id of a CPU that has none.
    pub fn cpu_name(&self) -> String {
        match (self.own_table(), self.host.id()) {
            (Some(table), _) => table.name().to_owned(),
            (None, Some(id)) => id.to_string(),
            (None, None) => "this CPU".to_owned(),
        }
    }

    fn table_for(&self, id: Option<&CpuId>) -> Result<Option<Table>, Error> {
        let Some(id) = id else {
            return Ok(None);
        };
        if let Some(table) = self.table_of_cpu.get(id) {
            return Ok(table);
        }
        let table = self.tables.table_for(id)?;
        Ok(self.table_of_cpu.keep(id.clone(), table))
    }

    /// The CPU's table, which may be only that of its architecture.
    pub fn table(&self) -> Result<Option<Table>, Error> {
        self.table_for(self.host.id())
    }

    /// The table written for this very CPU, if there is one and it loads.
    pub fn own_table(&self) -> Option<Table> {
        match self.table() {
            Ok(Some(table)) if matches!(table.kind(), Kind::Cpu(_)) => Some(table),
            _ => None,
        }
    }

    /// The table of each kind of core. Only an arm64 machine can have more than one.
    fn cpu_tables(&self) -> Result<Vec<Table>, Error> {
        let mut tables = Vec::new();
        for pmu in self.all_cores()? {
            if let Some(table) = self.table_for(pmu.cpu_id.as_ref())?
                && !tables.contains(&table)
            {
                tables.push(table);
            }
        }
        Ok(tables)
    }

    /// The table of the PMUs that are tied to no CPU, such as an interconnect's. Only arm64 has
    /// one.
    fn system_table(&self) -> Result<Option<Table>, Error> {
        if self.host.id().map(CpuId::arch) != Some(Arch::Arm64) {
            return Ok(None);
        }
        self.tables.general(Kind::System(Arch::Arm64))
    }

    /// Pairs each of some events of `table` with each PMU that counts it.
    fn with_pmus(
        &self,
        table: Table,
        events: impl Iterator<Item = TableEvent>,
    ) -> Result<Vec<(PmuRef, TableEvent)>, Error> {
        let mut found = Vec::new();
        // Thousands of events may share a few families, each of which has dozens of instances.
        let mut families = HashMap::new();
        for event in events {
            let pmus = match families.entry((event.pmu(), event.compat())) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => new.insert(self.pmus_of(table, event)?),
            };
            for pmu in pmus {
                found.push((pmu.clone(), event));
            }
        }
        Ok(found)
    }

    /// The table events of this name, each with a PMU that counts it, on any kind of core.
    pub fn lookup_anywhere(&self, name: &str) -> Result<Vec<(PmuRef, TableEvent)>, Error> {
        let name = name.to_ascii_lowercase();
        let mut found = Vec::new();
        for table in self.cpu_tables()? {
            found.extend(self.with_pmus(table, table.named(&name))?);
        }
        if found.is_empty()
            && let Some(table) = self.system_table()?
        {
            return self.with_pmus(table, table.named(&name));
        }
        Ok(found)
    }

    /// The table events that a name without a PMU stands for.
    pub fn lookup(&self, name: &str) -> Result<Vec<(PmuRef, TableEvent)>, Error> {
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
    pub fn table_events(&self) -> Result<Vec<(PmuRef, TableEvent)>, Error> {
        let mut found = Vec::new();
        for table in self.event_tables()? {
            found.extend(self.with_pmus(table, table.events())?);
        }
        found.retain(|(pmu, _)| !self.lacks_kind(&pmu.name));
        Ok(found)
    }

    fn event_tables(&self) -> Result<Vec<Table>, Error> {
        let mut tables = self.cpu_tables()?;
        if let Some(table) = self.system_table()? {
            tables.push(table);
        }
        Ok(tables)
    }

    /// The tables that have metrics for this machine. A name means what the first to know it says.
    pub fn metric_tables(&self) -> Result<Vec<Table>, Error> {
        let mut tables = self.event_tables()?;
        if let Some(published) = self.published_topdown()? {
            tables.push(published);
        }
        if let Some(common) = self.tables.general(Kind::Common)? {
            tables.push(common);
        }
        Ok(tables)
    }

    /// What looks amiss in the user's tables for this machine. A table that cannot be read at all
    /// has no doubts: whatever needs it gets the error.
    pub fn doubts(&self) -> Vec<Doubt> {
        let mut doubts = Vec::new();
        if self.tables.tree().is_none() {
            return doubts;
        }
        for table in self.metric_tables().unwrap_or_default() {
            let mut more = self.tables.doubts_about(table);
            // Each of an architecture's tables has read the files beside its mapfile.
            more.retain(|doubt| !doubts.contains(doubt));
            doubts.extend(more);
        }
        doubts
    }

    /// Whether a metric of one of this machine's tables applies to it. A system metric needs its
    /// PMU, and a kind of core's metric needs that kind to be online and wanted.
    pub fn offers(&self, metric: TableMetric) -> bool {
        let Some(pmu) = metric.pmu() else {
            return true;
        };
        if metric.compat().is_some() {
            return !self.instances(pmu, metric.compat()).is_empty();
        }
        !is_kind_of_core(pmu) || (!self.lacks_kind(pmu) && self.wants_kind(pmu))
    }

    /// Every metric of this machine, less those that an earlier table hides.
    pub fn metrics(&self) -> Result<Vec<TableMetric>, Error> {
        let mut metrics: Vec<TableMetric> = Vec::new();
        for table in self.metric_tables()? {
            let earlier: HashSet<String> = metrics
                .iter()
                .map(|metric| metric.name().to_ascii_lowercase())
                .collect();
            for metric in table.metrics() {
                if self.offers(metric) && !earlier.contains(&metric.name().to_ascii_lowercase()) {
                    metrics.push(metric);
                }
            }
        }
        Ok(metrics)
    }

    /// Every name that stands for some of this machine's metrics, with repeats.
    pub fn metric_and_group_names(&self) -> Result<Vec<&'static str>, Error> {
        let mut names = Vec::new();
        for metric in self.metrics()? {
            names.extend(metric.groups());
            names.push(metric.name());
        }
        Ok(names)
    }
}
