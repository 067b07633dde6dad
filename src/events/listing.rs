//! Everything that has a name on a machine, for `list` and for naming a raw code.

use std::collections::{HashMap, HashSet};

use super::search::Kind;
use super::{Error, Origin, Part, Resolver};
use crate::host::{Class, PmuRef};
use crate::sys::Attr;
use crate::table::generic::{Code, Fact, Tool};

/// One name on one PMU. It is encoded only on demand, since most listings show no codes.
#[derive(Clone)]
pub struct Entry {
    /// What `-e` takes.
    pub name: String,
    pub kind: Kind,
    pub pmu: Option<PmuRef>,
    pub origin: Origin,
}

impl Origin {
    pub fn table_event(&self) -> Option<crate::table::Event> {
        match self {
            Self::Table(event) => Some(*event),
            _ => None,
        }
    }

    pub fn topic(&self) -> &'static str {
        match self {
            Self::Table(event) => event.topic(),
            Self::Sysfs(_) => "named by the kernel",
            Self::Generic(Code::Hardware(_)) => "generic hardware",
            Self::Generic(Code::Cache(_)) => "generic cache",
            Self::Generic(Code::Software(_)) => "software",
            Self::Generic(Code::Tool(Tool::Fact { .. })) => "machine",
            Self::Generic(Code::Tool(_)) => "time",
            Self::Tracepoint => "tracepoint",
            Self::Breakpoint => "breakpoint",
            Self::Raw => "raw",
        }
    }

    pub fn description(&self) -> String {
        match self {
            Self::Table(event) => event.brief().to_owned(),
            Self::Sysfs(alias) => match crate::table::generic::lookup(&alias.name) {
                Some(code @ (Code::Hardware(_) | Code::Cache(_))) => code.description(),
                _ => format!("Named by the PMU's driver, as {}.", alias.terms),
            },
            Self::Generic(code) => code.description(),
            Self::Tracepoint => "Times that the kernel passed this tracepoint.".to_owned(),
            Self::Breakpoint => "Accesses to this address, caught by a debug register.".to_owned(),
            Self::Raw => "A raw code that no table names.".to_owned(),
        }
    }
}

impl Resolver<'_> {
    /// Generic, vendor and sysfs events, in that order.
    pub fn entries(self) -> Result<Vec<Entry>, Error> {
        let mut entries = Vec::new();
        let cores = self.catalog.cores()?;
        for code in Code::all() {
            let name = code.names().swap_remove(0);
            let (kind, pmus) = match code {
                Code::Hardware(_) => (Kind::Hardware, cores.iter().cloned().map(Some).collect()),
                Code::Cache(_) => (Kind::Cache, cores.iter().cloned().map(Some).collect()),
                Code::Software(_) => (
                    Kind::Software,
                    vec![Some(self.catalog.fixed_pmu(Attr::SOFTWARE))],
                ),
                Code::Tool(_) => (Kind::Tool, vec![None]),
            };
            entries.extend(pmus.into_iter().map(|pmu| Entry {
                name: name.clone(),
                kind,
                pmu,
                origin: Origin::Generic(code),
            }));
        }
        for fact in Fact::ALL {
            if self.has_bare_name(fact) {
                let origin = Origin::Generic(Code::Tool(Tool::Fact {
                    name: fact,
                    value: None,
                }));
                entries.push(Entry {
                    name: fact.name().to_owned(),
                    kind: Kind::Tool,
                    pmu: None,
                    origin,
                });
            }
        }
        for (pmu, event) in self.catalog.table_events()? {
            entries.push(Entry {
                name: event.name().to_owned(),
                kind: Kind::Vendor,
                pmu: Some(pmu),
                origin: Origin::Table(event),
            });
        }
        let taken: HashSet<(String, String)> = entries
            .iter()
            .filter_map(|entry| {
                Some((
                    entry.pmu.as_ref()?.name.clone(),
                    entry.name.to_ascii_lowercase(),
                ))
            })
            .collect();
        for pmu in self.catalog.present_pmus() {
            let names = pmu
                .alias_names()
                .iter()
                .filter(|name| !taken.contains(&(pmu.name.clone(), name.to_ascii_lowercase())));
            for alias in names.filter_map(|name| pmu.alias_named(name)) {
                let name = if pmu.class == Class::Core {
                    alias.name.clone()
                } else {
                    format!("{}/{}/", pmu.name, alias.name)
                };
                entries.push(Entry {
                    name,
                    kind: Kind::Sysfs,
                    pmu: Some(pmu.clone()),
                    origin: Origin::Sysfs(alias),
                });
            }
        }
        Ok(entries)
    }

    pub fn tracepoint_entries(self) -> Result<Vec<Entry>, Error> {
        let pmu = Some(self.catalog.fixed_pmu(Attr::TRACEPOINT));
        let entry = |name| Entry {
            name,
            kind: Kind::Tracepoint,
            pmu: pmu.clone(),
            origin: Origin::Tracepoint,
        };
        Ok(self
            .catalog
            .host
            .tracefs()?
            .all()
            .into_iter()
            .map(entry)
            .collect())
    }

    /// What `-e` would make of the entry on its PMU; `None` if no PMU counts it.
    pub fn encode(self, entry: &Entry) -> Result<Option<Part>, Error> {
        let Some(pmu) = entry.pmu.clone() else {
            return Ok(None);
        };
        if let (Origin::Tracepoint, Some((system, name))) =
            (&entry.origin, entry.name.split_once(':'))
        {
            return Ok(self
                .catalog
                .host
                .tracefs()?
                .id(system, name)?
                .map(|id| self.tracepoint(id)));
        }
        let alias = matches!(entry.origin, Origin::Generic(_))
            .then(|| pmu.alias(&entry.name))
            .flatten();
        self.part(
            "",
            pmu,
            alias.map_or_else(|| entry.origin.clone(), Origin::Sysfs),
            &[],
        )
        .map(Some)
    }
}

/// Finds names by their encodings.
pub struct Namer<'a> {
    resolver: Resolver<'a>,
    by_config: HashMap<[u64; 5], Vec<Entry>>,
}

impl<'a> Namer<'a> {
    pub fn new(resolver: Resolver<'a>) -> Result<Self, Error> {
        let mut by_config: HashMap<_, Vec<Entry>> = HashMap::new();
        let mut entries = resolver.entries()?;
        entries.retain(|entry| !matches!(entry.kind, Kind::Hardware | Kind::Cache));
        entries.sort_by_key(|entry| {
            entry
                .origin
                .table_event()
                .is_some_and(|event| event.deprecated())
        });
        for entry in entries {
            if let Some(Ok(config)) = resolver.encode(&entry)?.map(|part| part.config) {
                by_config.entry(config).or_default().push(entry);
            }
        }
        Ok(Self {
            resolver,
            by_config,
        })
    }

    /// The named events with `part`'s encoding, vendor names first.
    pub fn names_for(&self, part: &Part) -> Result<Vec<Entry>, Error> {
        let wanted = match part.origin {
            // Only the driver knows what a generic event becomes, and it tells some in sysfs.
            Origin::Generic(code @ (Code::Hardware(_) | Code::Cache(_))) => {
                match code.names().iter().find_map(|name| part.pmu.alias(name)) {
                    Some(alias) => self
                        .resolver
                        .part("", part.pmu.clone(), Origin::Sysfs(alias), &[])?
                        .config
                        .ok(),
                    None => part
                        .vendor_config()
                        .map(|config| Attr::new(Attr::RAW, config).config),
                }
            }
            _ => part.config.clone().ok(),
        };
        let is_on_pmu = |entry: &&Entry| {
            entry
                .pmu
                .as_ref()
                .is_some_and(|pmu| crate::host::matches_pmu(&pmu.name, &part.pmu.name))
        };
        Ok(wanted
            .and_then(|config| self.by_config.get(&config))
            .into_iter()
            .flatten()
            .filter(is_on_pmu)
            .cloned()
            .collect())
    }
}
