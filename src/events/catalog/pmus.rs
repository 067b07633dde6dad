//! Finds a machine's PMUs by name, and the PMUs that count a table's event.

use std::sync::Arc;

use regex_lite::Regex;
use wildmatch::WildMatch;

use super::Catalog;
use crate::host::{Class, Pmu, PmuRef, is_core_name, matches_pmu, usual_name};
use crate::sys::Attr;
use crate::table::{Error, Table, TableEvent};

/// The PMUs whose types are fixed by the kernel's ABI.
const FIXED_TYPES: [(&str, u32); 3] = [
    ("software", Attr::SOFTWARE),
    ("tracepoint", Attr::TRACEPOINT),
    ("breakpoint", Attr::BREAKPOINT),
];

/// What stands before a slash: a PMU's name, the name of a family of them, or a glob.
struct PmuPattern<'a> {
    text: &'a str,
    glob: WildMatch,
}

impl PmuPattern<'_> {
    fn matches(&self, pmu: &str) -> bool {
        matches_pmu(self.text, pmu)
            || self.glob.matches(pmu)
            || self.glob.matches(pmu.trim_start_matches("uncore_"))
    }
}

impl Catalog {
    /// The PMU of software events, of tracepoints or of breakpoints, which needs no sysfs.
    pub fn fixed_pmu(&self, kind: u32) -> PmuRef {
        let fixed = FIXED_TYPES.iter().find(|(_, fixed)| *fixed == kind);
        let name = fixed.map_or("software", |(name, _)| name);
        match self.pmus.get(name) {
            Some(pmu) => pmu,
            None => self.remember(Pmu::new(name, Some(kind), Class::Software, None)),
        }
    }

    /// The PMU of this name in sysfs.
    pub(super) fn present(&self, name: &str) -> Option<PmuRef> {
        match self.pmus.get(name) {
            Some(pmu) => Some(pmu),
            None => Some(self.remember(self.host.pmu(name)?)),
        }
    }

    /// Stands in for a PMU that sysfs does not show, so that its events can still be described.
    pub(super) fn absent(&self, name: &str, kind: Option<u32>) -> PmuRef {
        if let Some(pmu) = self.pmus.get(name) {
            return pmu;
        }
        let class = if is_core_name(name) {
            Class::Core
        } else {
            Class::Uncore
        };
        self.remember(Pmu::new(name, kind, class, self.host.id().cloned()))
    }

    fn remember(&self, pmu: Pmu) -> PmuRef {
        self.pmus.keep(pmu.name.clone(), Arc::new(pmu))
    }

    /// The PMUs in sysfs whose names pass `is_meant`.
    fn present_where(&self, is_meant: impl Fn(&str) -> bool) -> Vec<PmuRef> {
        let names = self.host.pmu_names().iter().filter(|name| is_meant(name));
        names.filter_map(|name| self.present(name)).collect()
    }

    /// Every PMU in sysfs, less the kinds of core that are offline or unwanted.
    pub fn present_pmus(&self) -> Vec<PmuRef> {
        let mut pmus = self.present_where(|_| true);
        pmus.retain(|pmu| self.is_wanted(pmu) && !pmu.is_offline());
        pmus
    }

    /// The names that may stand before a slash: the core PMUs', and then the others'.
    pub fn pmu_names(&self) -> Vec<String> {
        let cores = self.all_cores().unwrap_or_default();
        let mut names: Vec<String> = cores.iter().map(|pmu| pmu.name.clone()).collect();
        for name in self.host.pmu_names() {
            if !names.contains(name) {
                names.push(name.clone());
            }
        }
        names
    }

    /// Counts an event that several PMUs have only on those that `name` means.
    pub fn narrow_to(&mut self, name: &str) -> Result<(), crate::events::Error> {
        self.only_pmus = self.pmus_named(name)?;
        if self.only_pmus.is_empty() {
            return Err(crate::events::Error::UnknownPmu {
                name: name.to_owned(),
                pmus: self.pmu_names(),
            });
        }
        Ok(())
    }

    /// The PMUs that a name before a slash means: itself, its instances, or a glob's matches.
    pub fn pmus_named(&self, text: &str) -> Result<Vec<PmuRef>, Error> {
        if let Some((_, kind)) = FIXED_TYPES.iter().find(|(name, _)| *name == text) {
            return Ok(vec![self.fixed_pmu(*kind)]);
        }
        // This is perf's name for the core PMU, whatever the machine calls it.
        if text == "default_core" {
            return self.cores();
        }
        let pattern = PmuPattern {
            text,
            glob: WildMatch::new(text),
        };
        let mut found = self.present_where(|name| pattern.matches(name));
        if found.iter().any(|pmu| !pmu.is_offline()) {
            found.retain(|pmu| !pmu.is_offline());
        }
        if found.is_empty() {
            found = self.cores_matching(&pattern)?;
        }
        if found.is_empty()
            && let Some(pmu) = self.absent_matching(&pattern)?
        {
            found.push(pmu);
        }
        if found.is_empty()
            && let Some(pmu) = self.counterless_of_model(text)
        {
            found.push(pmu);
        }
        Ok(found)
    }

    /// Another machine's PMU that has no counters and is in no table, such as `msr`, if pmus.json
    /// knows its events.
    fn counterless_of_model(&self, name: &str) -> Option<PmuRef> {
        if self.host.is_local() {
            return None;
        }
        let pmu = Pmu::new(name, None, Class::Software, self.host.id().cloned());
        if is_core_name(name) || pmu.alias_names().is_empty() {
            return None;
        }
        Some(self.remember(pmu))
    }

    fn cores_matching(&self, pattern: &PmuPattern) -> Result<Vec<PmuRef>, Error> {
        let mut cores = self.all_cores()?.to_vec();
        // Formulas call a machine's one core PMU by its usual name, whatever the firmware chose.
        if let [only] = &cores[..]
            && usual_name(&only.name).is_some_and(|usual| pattern.matches(usual))
        {
            return Ok(cores);
        }
        cores.retain(|pmu| pattern.matches(&pmu.name));
        Ok(cores)
    }

    /// A stand-in for the first PMU of the CPU's table that `pattern` matches.
    fn absent_matching(&self, pattern: &PmuPattern) -> Result<Option<PmuRef>, Error> {
        let Some(table) = self.table()? else {
            return Ok(None);
        };
        for family in table.pmus() {
            // An instance that this machine lacks keeps its number.
            if matches_pmu(family, pattern.text) && !pattern.matches(family) {
                return Ok(Some(self.absent(pattern.text, None)));
            }
            if pattern.matches(family) || pattern.matches(&format!("{family}_0")) {
                return Ok(Some(self.absent(family, None)));
            }
        }
        Ok(None)
    }

    /// The PMUs that count an event of `table`.
    pub(super) fn pmus_of(&self, table: Table, event: TableEvent) -> Result<Vec<PmuRef>, Error> {
        // This comes first even for an event that names its PMU, since it is what gives a stand-in
        // for a core PMU its type.
        let cores = self.all_cores()?;
        let Some(family) = event.pmu() else {
            let mut owners = Vec::new();
            for pmu in cores {
                if self.table_for(pmu.cpu_id.as_ref())? == Some(table) {
                    owners.push(pmu.clone());
                }
            }
            return Ok(owners);
        };
        let mut pmus = self.instances(family, event.compat());
        if pmus.is_empty() && event.compat().is_none() {
            pmus.push(self.absent(family, None));
        }
        Ok(pmus)
    }

    /// The PMUs of a family. `compat` is a regular expression that their `identifier` must match.
    pub(super) fn instances(&self, family: &str, compat: Option<&str>) -> Vec<PmuRef> {
        let mut pmus = self.present_where(|name| matches_pmu(family, name));
        if let Some(compat) = compat {
            pmus.retain(|pmu| is_compatible(pmu, compat));
        }
        pmus
    }
}

fn is_compatible(pmu: &Pmu, compat: &str) -> bool {
    let identifier = pmu.read("identifier").unwrap_or_default();
    Regex::new(&format!("^(?:{compat})$")).is_ok_and(|regex| regex.is_match(&identifier))
}
