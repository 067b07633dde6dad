//! Looks up one event of an event list, and applies its modifiers.

mod by_name;
mod on_pmu;
mod probes;

use super::catalog::Catalog;
use super::{
    Caveat, Error, Event, Extent, Fault, Mistake, Origin, Part, Suggestion, Unencodable, encode,
    family,
};
use crate::grammar::spec::{EventRef, EventSpec, Modifiers, Term};
use crate::host::{Class, CpuList, PmuRef, TopologyLevel};
use crate::sys::{Attr, Flags};
use crate::table::generic::Code;
use crate::text::integer;

/// The privilege levels at which every event is counted.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum PrivilegeLevels {
    /// Each event's own modifiers decide.
    #[default]
    AsTyped,
    User,
    Kernel,
}

/// A resolver looks names up in one machine's catalog.
#[derive(Clone, Copy)]
pub struct Resolver<'a> {
    pub catalog: &'a Catalog,
    pub levels: PrivilegeLevels,
    /// Whether an unknown name gets suggestions, which means searching every table.
    suggests: bool,
    /// What is being counted, which some facts about the machine depend on.
    pub(super) extent: Extent,
}

/// One event of a list as it was typed, with the whole list for errors to point into.
struct TypedEvent<'t> {
    list: &'t str,
    spec: &'t EventSpec<'t>,
    terms: Vec<&'t Term<'t>>,
}

impl<'t> TypedEvent<'t> {
    fn text(&self) -> &'t str {
        &self.list[self.spec.span.clone()]
    }

    fn has_slashes(&self) -> bool {
        self.spec.terms.is_some()
    }

    /// The last term of this name.
    fn term(&self, name: &str) -> Option<&'t Term<'t>> {
        self.terms.iter().rfind(|term| term.name == name).copied()
    }

    fn refuse_fields(&self) -> Result<(), Error> {
        encode::refuse_fields(self.list, &self.terms)
    }
}

/// One of the events that a typed event stands for, before its modifiers are applied.
struct Meaning {
    /// Text that means this event alone.
    spelling: String,
    /// The PMUs that set it apart, if unrelated PMUs know the same name.
    family: Option<String>,
    event: Event,
}

impl Meaning {
    fn new(spelling: impl Into<String>, event: Event) -> Self {
        Self {
            spelling: spelling.into(),
            family: None,
            event,
        }
    }
}

impl<'a> Resolver<'a> {
    pub fn new(catalog: &'a Catalog) -> Self {
        Self {
            catalog,
            levels: PrivilegeLevels::default(),
            suggests: true,
            extent: Extent::default(),
        }
    }

    pub(super) fn covering(self, extent: Extent) -> Self {
        Self { extent, ..self }
    }

    /// A resolver that makes no suggestions, for lookups whose errors nobody reads.
    pub fn quietly(self) -> Self {
        Self {
            suggests: false,
            ..self
        }
    }

    /// The events that `spec`, which stands in `list`, means in a group with these modifiers.
    ///
    /// There are several for a tracepoint with wildcards, and for a name that several families of
    /// PMUs know.
    pub fn resolve(
        self,
        list: &str,
        spec: &EventSpec,
        group: Modifiers,
    ) -> Result<Vec<Event>, Error> {
        let typed = TypedEvent {
            list,
            spec,
            terms: spec.terms.iter().flatten().collect(),
        };
        let mut meanings = self.meanings(&typed)?;
        self.narrow(&mut meanings);
        let chosen_cpus = self.chosen_cpus(&typed)?;
        let modifiers = spec.modifiers.join(group).unwrap_or(group);
        let has_percore = typed
            .term("percore")
            .is_some_and(|term| term.value.and_then(integer) != Some(0));

        let mut events = Vec::new();
        for meaning in meanings {
            let mut event = name_event(meaning, &typed, group);
            if has_percore {
                event.remarks.push(Caveat::PercoreIgnored);
            }
            match self.levels {
                PrivilegeLevels::User if modifiers.has('k') => {
                    event.remarks.push(Caveat::KernelModeOverridden);
                }
                PrivilegeLevels::Kernel if modifiers.has('u') => {
                    event.remarks.push(Caveat::UserModeOverridden);
                }
                _ => {}
            }
            event.levels_chosen =
                self.levels != PrivilegeLevels::AsTyped || has_any(modifiers, LEVELS);
            for part in &mut event.parts {
                part.flags = self.flags(modifiers);
                part.cpus = self.cpus_of(part, chosen_cpus.as_ref());
            }
            events.push(event);
        }
        Ok(events)
    }

    fn meanings(self, typed: &TypedEvent) -> Result<Vec<Meaning>, Error> {
        match typed.spec.refers_to {
            EventRef::Name(name) => {
                let event = self.by_name(typed, name)?;
                self.by_family(typed, name, event)
            }
            EventRef::Tracepoint { system, name } => {
                let tracepoints = self.tracepoints(typed, system, name)?;
                typed.refuse_fields()?;
                Ok(tracepoints)
            }
            EventRef::Breakpoint {
                address,
                length,
                access,
            } => {
                typed.refuse_fields()?;
                let event = self.breakpoint(address, length, access);
                Ok(vec![Meaning::new(typed.text(), event)])
            }
        }
    }

    /// Keeps only the parts on the PMUs that the catalog is narrowed to, if there are such parts.
    fn narrow(self, meanings: &mut Vec<Meaning>) {
        let is_chosen = |part: &Part| self.catalog.only_pmus.contains(&part.pmu);
        let has_chosen = |meaning: &Meaning| meaning.event.parts.iter().any(is_chosen);
        if meanings.iter().any(has_chosen) {
            meanings.retain(has_chosen);
            for meaning in meanings {
                meaning.event.parts.retain(is_chosen);
            }
        }
    }

    /// Makes an event for each family of PMUs among the parts of `event`. `name` is the word that
    /// the typed event starts with.
    fn by_family(
        self,
        typed: &TypedEvent,
        name: &str,
        event: Event,
    ) -> Result<Vec<Meaning>, Error> {
        let families = family::divide(self.catalog, &event.parts)?;
        if families.is_empty() {
            return Ok(vec![Meaning::new(typed.text(), event)]);
        }
        let rest = &typed.text()[name.len()..];
        let after_pmu = match &typed.spec.terms {
            None => format!("/{name}/{}", rest.trim_start_matches(':')),
            Some(_) if !self.catalog.pmus_named(name)?.is_empty() => rest.to_owned(),
            Some(terms) if terms.is_empty() => format!("/{name}{}", &rest[1..]),
            Some(_) => format!("/{name},{}", &rest[1..]),
        };
        let mut meanings = Vec::new();
        for family in families {
            meanings.push(Meaning {
                spelling: format!("{}{after_pmu}", family.pattern),
                family: Some(family.pattern),
                event: Event {
                    remarks: event.remarks.clone(),
                    ..Event::new(family.parts)
                },
            });
        }
        Ok(meanings)
    }

    /// The CPUs of a `cpu=` term, which is a list such as `2-3`, or a PMU such as `cpu_atom`.
    fn chosen_cpus(self, typed: &TypedEvent) -> Result<Option<CpuList>, Error> {
        let Some(term) = typed.term("cpu") else {
            return Ok(None);
        };
        let value = term.value.unwrap_or_default();
        let error = match value.parse() {
            Ok(cpus) => return Ok(Some(cpus)),
            Err(error) => error,
        };
        let pmus = self.catalog.pmus_named(value)?;
        let Some(pmu) = pmus.first() else {
            return Err(Mistake::new(typed.list, &term.span, Fault::NotCpus(error)).into());
        };
        match &pmu.cpus {
            Some(cpus) => Ok(Some(cpus.clone())),
            None => Ok(Some(self.catalog.host.online().clone())),
        }
    }

    /// The CPUs that a part is narrowed to, if any. `chosen` comes from a `cpu=` term.
    fn cpus_of(self, part: &Part, chosen: Option<&CpuList>) -> Option<CpuList> {
        // The kernel answers ENOMEM to a task's event on such a PMU, so it must be opened nowhere.
        if part.pmu.is_offline() {
            return Some(CpuList::default());
        }
        if chosen.is_some() {
            return chosen.cloned();
        }
        match &part.origin {
            Origin::Sysfs(alias) if alias.per_package && part.pmu.class != Class::Uncore => {
                Some(self.catalog.host.one_cpu_per(TopologyLevel::Die))
            }
            _ => None,
        }
    }

    fn flags(self, modifiers: Modifiers) -> Flags {
        // Naming one of a set of alternatives excludes the others.
        let excludes = |letter, set| !modifiers.has(letter) && has_any(modifiers, set);
        let (exclude_user, exclude_kernel) = match self.levels {
            PrivilegeLevels::AsTyped => (excludes('u', LEVELS), excludes('k', LEVELS)),
            PrivilegeLevels::User => (false, true),
            PrivilegeLevels::Kernel => (true, false),
        };
        Flags {
            exclude_user,
            exclude_kernel,
            exclude_hv: excludes('h', LEVELS),
            exclude_idle: modifiers.has('I'),
            exclude_host: excludes('H', GUEST_OR_HOST),
            exclude_guest: excludes('G', GUEST_OR_HOST),
            pinned: modifiers.has('D'),
            exclusive: modifiers.has('e'),
        }
    }

    /// Encodes the event of `origin` for `pmu`, with the user's `terms` from `list`.
    pub(super) fn part(
        self,
        list: &str,
        pmu: PmuRef,
        origin: Origin,
        terms: &[&Term],
    ) -> Result<Part, Error> {
        let (kind, code) = match origin {
            Origin::Generic(Code::Hardware(code)) => (Attr::HARDWARE, code),
            Origin::Generic(Code::Cache(code)) => (Attr::CACHE, code),
            Origin::Generic(Code::Software(code)) => (Attr::SOFTWARE, code),
            _ => return encode::part(pmu, origin, terms, list),
        };
        encode::refuse_fields(list, terms)?;
        // With several kinds of core, the upper half of a generic config picks the PMU.
        let names_pmu = kind != Attr::SOFTWARE && self.catalog.is_hybrid()?;
        let config = match pmu.kind {
            _ if !names_pmu => Ok([code, 0, 0, 0, 0]),
            Some(pmu_type) => Ok([u64::from(pmu_type) << 32 | code, 0, 0, 0, 0]),
            None => Err(Unencodable::NoType),
        };
        Ok(Part {
            kind: Some(kind),
            ..Part::new(pmu, config, origin)
        })
    }

    /// The error for an unknown name. `suggest` is slow, and is called only if someone will read
    /// it.
    fn unknown(self, mistake: Mistake, suggest: impl FnOnce() -> Suggestion) -> Error {
        if self.suggests {
            mistake.suggesting(suggest()).into()
        } else {
            mistake.into()
        }
    }
}

/// The modifiers for user mode, the kernel and the hypervisor.
const LEVELS: &str = "ukh";
const GUEST_OR_HOST: &str = "GH";

fn has_any(modifiers: Modifiers, letters: &str) -> bool {
    letters.chars().any(|letter| modifiers.has(letter))
}

/// Gives an event its name, and the spec that resolves to it again.
fn name_event(meaning: Meaning, typed: &TypedEvent, group: Modifiers) -> Event {
    let Meaning {
        spelling,
        family,
        mut event,
    } = meaning;
    event.spec = if group.is_empty() {
        spelling.clone()
    } else {
        format!("{{{spelling}}}:{group}")
    };
    let given = typed
        .term("name")
        .map(|term| term.value.unwrap_or_default());
    match (given, family) {
        (Some(given), Some(family)) => event.name = format!("{given} [{family}]"),
        (Some(given), None) => event.name = given.to_owned(),
        (None, family) => {
            event.name = spelling;
            event.needs_colon =
                family.is_none() && !typed.has_slashes() && typed.spec.modifiers.is_empty();
        }
    }
    event
}
