//! Every event that has a name on a machine, for listing them and for naming a raw code.

use std::collections::{HashMap, HashSet};

use super::search::ItemKind;
use super::{Error, Mapping, Origin, Part, Resolver};
use crate::host::{Class, PmuRef, matches_pmu};
use crate::sys::Attr;
use crate::table::generic::{self, Code, Fact, Tool};

/// One name on one PMU. It is encoded only on demand, since most listings show no codes.
#[derive(Clone)]
pub struct NamedEvent {
    /// The name as it is written in an event list.
    pub name: String,
    pub kind: ItemKind,
    /// `None` for what pmuctl finds out by itself.
    pub pmu: Option<PmuRef>,
    pub origin: Origin,
}

impl Origin {
    /// The heading that the event is listed under.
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
            Self::Sysfs(alias) => match generic::lookup(&alias.name) {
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
    /// The generic events, the facts, the tables' events and the drivers' events, in that order.
    pub fn named_events(self) -> Result<Vec<NamedEvent>, Error> {
        let mut events = self.generic_events()?;
        events.extend(self.facts());
        for (pmu, event) in self.catalog.table_events()? {
            events.push(NamedEvent {
                name: event.name().to_owned(),
                kind: ItemKind::Vendor,
                pmu: Some(pmu),
                origin: Origin::Table(event),
            });
        }
        let of_drivers = self.driver_events(&events);
        events.extend(of_drivers);
        Ok(events)
    }

    fn generic_events(self) -> Result<Vec<NamedEvent>, Error> {
        let cores: Vec<Option<PmuRef>> = self.catalog.cores()?.into_iter().map(Some).collect();
        let software = [Some(self.catalog.fixed_pmu(Attr::SOFTWARE))];
        let mut events = Vec::new();
        for code in Code::all() {
            let name = code.names().swap_remove(0);
            let (kind, pmus) = match code {
                Code::Hardware(_) => (ItemKind::Hardware, &cores[..]),
                Code::Cache(_) => (ItemKind::Cache, &cores[..]),
                Code::Software(_) => (ItemKind::Software, &software[..]),
                Code::Tool(_) => (ItemKind::Tool, &[None][..]),
            };
            for pmu in pmus {
                events.push(NamedEvent {
                    name: name.clone(),
                    kind,
                    pmu: pmu.clone(),
                    origin: Origin::Generic(code),
                });
            }
        }
        Ok(events)
    }

    fn facts(self) -> Vec<NamedEvent> {
        let mut events = Vec::new();
        for fact in Fact::ALL {
            if self.has_bare_name(fact) {
                let tool = Tool::Fact {
                    name: fact,
                    value: None,
                };
                events.push(NamedEvent {
                    name: fact.name().to_owned(),
                    kind: ItemKind::Tool,
                    pmu: None,
                    origin: Origin::Generic(Code::Tool(tool)),
                });
            }
        }
        events
    }

    /// The events that drivers name in sysfs, less those that one of the `earlier` ones hides.
    fn driver_events(self, earlier: &[NamedEvent]) -> Vec<NamedEvent> {
        let mut taken = HashSet::new();
        for event in earlier {
            if let Some(pmu) = &event.pmu {
                taken.insert((pmu.name.as_str(), event.name.to_ascii_lowercase()));
            }
        }
        let mut events = Vec::new();
        let mut pmus = self.catalog.present_pmus();
        for core in self.catalog.cores().unwrap_or_default() {
            if core.is_absent() {
                pmus.push(core);
            }
        }
        for pmu in pmus {
            for name in pmu.alias_names() {
                if taken.contains(&(pmu.name.as_str(), name.to_ascii_lowercase())) {
                    continue;
                }
                let Some(alias) = pmu.alias_named(name) else {
                    continue;
                };
                let name = match pmu.class {
                    Class::Core => name.clone(),
                    _ => format!("{}/{name}/", pmu.name),
                };
                events.push(NamedEvent {
                    name,
                    kind: ItemKind::Sysfs,
                    pmu: Some(pmu.clone()),
                    origin: Origin::Sysfs(alias),
                });
            }
        }
        events
    }

    pub fn named_tracepoints(self) -> Result<Vec<NamedEvent>, Error> {
        let pmu = self.catalog.fixed_pmu(Attr::TRACEPOINT);
        let mut events = Vec::new();
        for name in self.catalog.host.tracefs()?.all() {
            events.push(NamedEvent {
                name,
                kind: ItemKind::Tracepoint,
                pmu: Some(pmu.clone()),
                origin: Origin::Tracepoint,
            });
        }
        Ok(events)
    }

    /// What the name would resolve to on its PMU, or `None` if no PMU counts it.
    pub fn encode(self, event: &NamedEvent) -> Result<Option<Part>, Error> {
        let Some(pmu) = event.pmu.clone() else {
            return Ok(None);
        };
        if let Origin::Tracepoint = event.origin
            && let Some((system, name)) = event.name.split_once(':')
        {
            let id = self.catalog.host.tracefs()?.id(system, name)?;
            return Ok(id.map(|id| self.tracepoint(id)));
        }
        let mut origin = event.origin.clone();
        if let Origin::Generic(_) = origin
            && let Some(alias) = pmu.alias(&event.name)
        {
            origin = Origin::Sysfs(alias);
        }
        self.part("", pmu, origin, &[]).map(Some)
    }
}

/// A namer finds the names that an encoding has.
pub struct Namer<'a> {
    resolver: Resolver<'a>,
    by_config: HashMap<[u64; 5], Vec<NamedEvent>>,
}

impl<'a> Namer<'a> {
    pub fn new(resolver: Resolver<'a>) -> Result<Self, Error> {
        let mut events = resolver.named_events()?;
        events.retain(|event| !matches!(event.kind, ItemKind::Hardware | ItemKind::Cache));
        events.sort_by_key(|event| event.origin.is_deprecated());

        let mut by_config: HashMap<_, Vec<NamedEvent>> = HashMap::new();
        for event in events {
            if let Some(part) = resolver.encode(&event)?
                && let Ok(config) = part.config
            {
                by_config.entry(config).or_default().push(event);
            }
        }
        Ok(Self {
            resolver,
            by_config,
        })
    }

    /// The named events with `part`'s encoding on its PMU, vendor names first.
    pub fn names_for(&self, part: &Part) -> Result<Vec<NamedEvent>, Error> {
        let config = self.specific_config(part)?;
        let Some(namesakes) = config.and_then(|config| self.by_config.get(&config)) else {
            return Ok(Vec::new());
        };
        let mut events = namesakes.clone();
        events.retain(|event| {
            event
                .pmu
                .as_ref()
                .is_some_and(|pmu| matches_pmu(&pmu.name, &part.pmu.name))
        });
        Ok(events)
    }

    /// The config words that the PMU's counter gets for `part`, if they are known.
    fn specific_config(&self, part: &Part) -> Result<Option<[u64; 5]>, Error> {
        Ok(match self.resolver.mapping(part)? {
            None => part.config.clone().ok(),
            Some(Mapping::To(specific, _)) => specific.config.ok(),
            Some(Mapping::Absent(_) | Mapping::Unknown) => None,
        })
    }
}
