//! The PMUs that count on a machine's cores. A hybrid CPU has one for each kind of core.

use super::Catalog;
use crate::events;
use crate::host::{Class, Pmu, PmuRef, is_kind_of_core, stand_ins};
use crate::sys::Attr;
use crate::table::Error;

impl Catalog {
    /// Counts on one kind of core only, which may be given as `core` or as `cpu_core`.
    pub fn restrict_to(&mut self, kind: &str) -> Result<(), events::Error> {
        let spellings = [kind.to_owned(), format!("cpu_{kind}")];
        let kind = kind.to_owned();
        if let Some(pmu) = spellings.iter().find(|pmu| self.host.is_offline(pmu)) {
            return Err(events::Error::OfflineCoreKind {
                kind,
                pmu: pmu.clone(),
            });
        }
        let pmus: Vec<String> = self
            .all_cores()?
            .iter()
            .map(|pmu| pmu.name.clone())
            .collect();
        let Some(pmu) = pmus.iter().find(|pmu| spellings.contains(pmu)) else {
            return Err(events::Error::UnknownCoreKind { kind, pmus });
        };
        self.only_core = Some(pmu.clone());
        Ok(())
    }

    pub(super) fn wants_kind(&self, pmu: &str) -> bool {
        self.only_core.as_ref().is_none_or(|only| only == pmu)
    }

    pub(super) fn is_wanted(&self, pmu: &Pmu) -> bool {
        pmu.class != Class::Core || self.wants_kind(&pmu.name)
    }

    /// The core PMUs in sysfs that have a CPU online, or stand-ins for those that the CPU would
    /// have.
    pub fn all_cores(&self) -> Result<&[PmuRef], Error> {
        if let Some(cores) = self.cores.get() {
            return Ok(cores);
        }
        let names = self.host.core_pmu_names();
        let mut cores: Vec<PmuRef> = names.iter().filter_map(|name| self.present(name)).collect();
        if cores.is_empty() {
            cores = self.absent_cores()?;
        }
        Ok(self.cores.get_or_init(|| cores))
    }

    /// Stand-ins for the core PMUs, from the first record of pmus.json that has some for this CPU.
    fn absent_cores(&self) -> Result<Vec<PmuRef>, Error> {
        for record in stand_ins(self.host.id()) {
            let mut cores = Vec::new();
            for stand_in in record {
                // Which kinds of core a model has, if any, shows in its table.
                if !is_kind_of_core(stand_in.name) || self.has_events_for(stand_in.name)? {
                    cores.push(self.absent(stand_in.name, stand_in.fixed_type));
                }
            }
            if !cores.is_empty() {
                return Ok(cores);
            }
        }
        // Even a CPU that cannot be identified has generic events and raw codes.
        Ok(vec![self.absent("cpu", Some(Attr::RAW))])
    }

    fn has_events_for(&self, pmu: &str) -> Result<bool, Error> {
        let Some(table) = self.table()? else {
            return Ok(false);
        };
        Ok(table.pmus().any(|named| named == pmu))
    }

    /// The core PMUs that a name without a PMU is counted on.
    pub fn cores(&self) -> Result<Vec<PmuRef>, Error> {
        let mut cores = self.all_cores()?.to_vec();
        cores.retain(|pmu| self.is_wanted(pmu));
        Ok(cores)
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
        if !is_kind_of_core(name) {
            return false;
        }
        let cores = self.all_cores().unwrap_or_default();
        let has_real_kinds = cores
            .iter()
            .any(|pmu| is_kind_of_core(&pmu.name) && !pmu.is_absent());
        has_real_kinds && cores.iter().all(|pmu| pmu.name != name)
    }

    /// The core PMUs that have no CPU online. A name means them only if no other PMU knows it.
    pub fn offline_cores(&self) -> Vec<PmuRef> {
        let mut offline = Vec::new();
        for name in self.host.registered_core_pmu_names() {
            if let Some(pmu) = self.present(name)
                && pmu.is_offline()
                && self.is_wanted(&pmu)
            {
                offline.push(pmu);
            }
        }
        offline
    }
}
