//! A machine's events, under the names and topics that perf gives them and in its order.

use anyhow::Result;

use super::Args;
use super::select;
use crate::events::catalog::Catalog;
use crate::events::{NamedEvent, Origin, Resolver, Unsupported};
use crate::host::{Class, Field, Host, Pmu};
use crate::measure::Availability;
use crate::table::generic::{self, Code};

pub const LEGACY_HARDWARE: &str = "legacy hardware";
pub const LEGACY_CACHE: &str = "legacy cache";

/// perf's classes of entry.
#[derive(Clone, Copy, PartialEq)]
pub enum EventType {
    OfPmu,
    Tracepoint,
    /// It is not an event, but shows how to write one by its code.
    Raw,
    /// It shows how to write a breakpoint.
    Breakpoint,
}

impl EventType {
    /// What perf calls it, which scripts look for.
    pub fn label(self) -> &'static str {
        match self {
            Self::OfPmu => "Kernel PMU event",
            Self::Tracepoint => "Tracepoint event",
            Self::Raw => "Raw event descriptor",
            Self::Breakpoint => "Hardware breakpoint",
        }
    }
}

/// One entry of perf's list of events.
#[derive(Clone)]
pub struct ListedEvent {
    pub event_type: EventType,
    pub name: String,
    /// A driver's event on a core PMU may also be written with that PMU's name.
    pub alias: Option<String>,
    /// The PMU, or the family of PMUs. An entry that is no event has none.
    pub unit: Option<String>,
    is_on_core: bool,
    pub topic: Option<&'static str>,
    pub brief: String,
    pub detail: &'static str,
    pub scale_unit: Option<(f64, &'static str)>,
    pub deprecated: bool,
    /// What stands between the slashes after the unit. A tracepoint's is read only if it is wanted.
    terms: Option<String>,
}

impl ListedEvent {
    fn new(event_type: EventType, name: impl Into<String>) -> Self {
        Self {
            event_type,
            name: name.into(),
            alias: None,
            unit: None,
            is_on_core: false,
            topic: None,
            brief: String::new(),
            detail: "",
            scale_unit: None,
            deprecated: false,
            terms: None,
        }
    }

    /// The event as `pmu/terms/`, which both perf and pmuctl take.
    pub fn encoding(&self, host: &Host) -> Option<String> {
        let unit = self.unit.as_ref()?;
        if self.event_type != EventType::Tracepoint {
            return Some(format!("{unit}/{}/", self.terms.as_ref()?));
        }
        let (system, name) = self.name.split_once(':')?;
        let id = host.tracefs().ok()?.id(system, name).ok()??;
        Some(format!("{unit}/config={id:#x}/"))
    }

    /// The kernel's own account of a tracepoint's fields. Other events have none.
    pub fn tracepoint_format(&self, host: &Host) -> Option<String> {
        if self.event_type != EventType::Tracepoint {
            return None;
        }
        let (system, name) = self.name.split_once(':')?;
        host.tracefs().ok()?.format(system, name)
    }

    /// Events without a topic come first, and under each topic those of the cores.
    fn rank(&self) -> impl Ord {
        (self.topic, !self.is_on_core, &self.unit, &self.name)
    }
}

/// What there is to list, and why there is no more.
#[derive(Default)]
pub struct Events {
    pub listed: Vec<ListedEvent>,
    pub obstacles: Vec<Unsupported>,
}

impl Events {
    fn note(&mut self, why: Unsupported) {
        if !self.obstacles.contains(&why) {
            self.obstacles.push(why);
        }
    }
}

pub fn gather(catalog: &Catalog, availability: &Availability, args: &Args) -> Result<Events> {
    let mut events = Events::default();
    for event in Resolver::new(catalog).named_events()? {
        let mut entries = entries_of(&event, args.long_desc);
        if let Some(why) = reason_to_hide(&event, availability) {
            if matches!(why, Unsupported::NoPmu(_)) {
                entries.clear();
            }
            // perf counts a generic event that does not open among the deprecated ones.
            for entry in &mut entries {
                entry.deprecated = true;
            }
            events.note(why);
        }
        entries.retain(|entry| args.deprecated || !entry.deprecated);
        events.listed.extend(entries);
    }
    if select::may_want_tracepoints(&args.words) {
        events.listed.extend(tracepoints(&catalog.host));
    }
    events.listed.sort_by(|a, b| a.rank().cmp(&b.rank()));
    // The instances of an uncore PMU go by one name.
    events.listed.dedup_by(|a, b| a.rank() == b.rank());
    events.listed.extend(descriptors(catalog));
    Ok(events)
}

/// Scripts check names against this list and then count with `sudo`, so what only needs privilege
/// is listed, as perf lists it.
fn reason_to_hide(event: &NamedEvent, availability: &Availability) -> Option<Unsupported> {
    let is_generic = matches!(
        event.origin,
        Origin::Generic(Code::Hardware(_) | Code::Cache(_))
    );
    let is_absent = event.pmu.as_deref().is_some_and(Pmu::is_absent);
    if is_generic || is_absent {
        availability.obstacle(event)
    } else {
        None
    }
}

fn entries_of(event: &NamedEvent, by_instance: bool) -> Vec<ListedEvent> {
    let pmu = event.pmu.as_deref();
    let unit = match pmu {
        None => "tool",
        Some(pmu) if by_instance && event.origin.table_event().is_none() => &pmu.name,
        Some(pmu) => pmu.family(),
    };
    let mut entry = ListedEvent {
        unit: Some(unit.to_owned()),
        is_on_core: pmu.is_some_and(|pmu| pmu.class == Class::Core),
        ..ListedEvent::new(EventType::OfPmu, &event.name)
    };
    match &event.origin {
        Origin::Generic(code) => return generic_entries(*code, &entry),
        Origin::Table(in_table) => {
            entry.topic = Some(in_table.topic());
            entry.brief = in_table.brief().to_owned();
            entry.detail = in_table.detail();
            entry.scale_unit = in_table.scale_unit();
            entry.deprecated = in_table.deprecated();
            entry.terms = Some(in_table.terms().to_owned());
        }
        // A core's driver names some of the generic events, which are listed as such.
        Origin::Sysfs(alias) if entry.is_on_core && generic::lookup(&alias.name).is_some() => {
            return Vec::new();
        }
        Origin::Sysfs(alias) => {
            let with_pmu = format!("{unit}/{}/", alias.name);
            if entry.is_on_core {
                entry.alias = Some(with_pmu);
            } else {
                entry.name = with_pmu;
            }
            entry.terms = Some(alias.terms.clone());
        }
        Origin::Tracepoint | Origin::Breakpoint | Origin::Raw => return Vec::new(),
    }
    vec![entry]
}

/// Each name of a generic event is an entry of its own, in lower case.
fn generic_entries(code: Code, on_pmu: &ListedEvent) -> Vec<ListedEvent> {
    let names = code.names();
    let mut entries = Vec::new();
    for name in &names {
        let mut entry = on_pmu.clone();
        entry.name = name.to_ascii_lowercase();
        entry.terms = Some(entry.name.clone());
        entry.brief = code.description();
        for other in names.iter().filter(|other| *other != name) {
            entry.brief += &format!(" Also: {other}.");
        }
        entry.topic = Some(match code {
            Code::Hardware(_) => LEGACY_HARDWARE,
            Code::Cache(_) => LEGACY_CACHE,
            Code::Software(_) => "software",
            Code::Tool(_) => "tool",
        });
        if let Code::Software(config) = code {
            entry.terms = Some(format!("config={config}"));
            if matches!(config, generic::CPU_CLOCK | generic::TASK_CLOCK) {
                entry.scale_unit = Some((1e-6, "msec"));
            }
        }
        entries.push(entry);
    }
    entries
}

/// There are none for a user who may not read tracefs.
fn tracepoints(host: &Host) -> Vec<ListedEvent> {
    let Ok(tracefs) = host.tracefs() else {
        return Vec::new();
    };
    let mut entries = Vec::new();
    for (system, name) in tracefs.matching("*", "*") {
        // These two files stand among the folders of each system's tracepoints.
        if name != "enable" && name != "filter" {
            entries.push(ListedEvent {
                unit: Some("tracepoint".to_owned()),
                ..ListedEvent::new(EventType::Tracepoint, format!("{system}:{name}"))
            });
        }
    }
    entries
}

/// The entries that show how to write an event that has no name.
fn descriptors(catalog: &Catalog) -> Vec<ListedEvent> {
    let mut pmus = catalog.present_pmus();
    pmus.sort_by_key(|pmu| pmu.class != Class::Core);
    let mut entries = vec![ListedEvent::new(EventType::Raw, "rNNN")];
    for pmu in pmus {
        let name = format!("{}/{}/modifier", pmu.family(), first_fields(&pmu.format()));
        if entries.iter().all(|entry| entry.name != name) {
            entries.push(ListedEvent::new(EventType::Raw, name));
        }
    }
    entries.push(ListedEvent::new(
        EventType::Breakpoint,
        "mem:<addr>[/len][:access]",
    ));
    entries
}

/// A PMU's first three terms, each with its range.
fn first_fields(fields: &[&Field]) -> String {
    const MOST: usize = 3;
    let mut terms = Vec::new();
    for field in fields.iter().take(MOST) {
        let name = &field.name;
        terms.push(match field.max() {
            1 => name.clone(),
            max @ ..=255 => format!("{name}=0..{max}"),
            max => format!("{name}=0..{max:#x}"),
        });
    }
    if fields.len() > MOST {
        terms.push("...".to_owned());
    }
    terms.join(",")
}
