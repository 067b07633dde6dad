//! Looks up one event of an `-e` list.

use super::encode::{self, is_setting, raw_code};
use super::literals::{self, Coverage, Literal};
use super::{Caveat, Error, Event, Origin, Part, Unencodable, family};
use crate::events::catalog::{Catalog, is_offline, nearest};
use crate::grammar::spec::{Access, EventSpec, Modifiers, Target, Term};
use crate::host::{Class, CpuList, Level, PmuRef};
use crate::sys::{Attr, Flags};
use crate::table::generic::{self, Code, Fact, Tool};
use crate::table::{Arch, CpuId};
use crate::text::{Pointed, integer, listing};

/// `--all-user` and `--all-kernel`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Levels {
    #[default]
    AsTyped,
    User,
    Kernel,
}

#[derive(Clone, Copy)]
pub struct Resolver<'a> {
    pub catalog: &'a Catalog,
    pub levels: Levels,
    /// Whether an unknown name gets suggestions, which means searching every table.
    advises: bool,
    /// What is being counted, which some facts depend on.
    coverage: Coverage,
}

impl<'a> Resolver<'a> {
    pub fn new(catalog: &'a Catalog) -> Self {
        Self {
            catalog,
            levels: Levels::default(),
            advises: true,
            coverage: Coverage::default(),
        }
    }

    pub(super) fn covering(self, coverage: Coverage) -> Self {
        Self { coverage, ..self }
    }

    /// For lookups that may well fail, and whose errors nobody reads.
    pub fn quietly(self) -> Self {
        Self {
            advises: false,
            ..self
        }
    }

    /// Several events come back for a tracepoint with wildcards, and for a name that several
    /// families of PMUs know.
    pub fn resolve(
        self,
        text: &str,
        spec: &EventSpec,
        group: Modifiers,
    ) -> Result<Vec<Event>, Error> {
        let terms: Vec<&Term> = spec.terms.iter().flatten().collect();
        let typed = &text[spec.span.clone()];
        let mut events = match spec.target {
            Target::Name(name) => {
                self.by_family(text, spec, name, self.named(text, spec, name, &terms)?)?
            }
            Target::Tracepoint { system, name } => self.tracepoints(text, spec, system, name)?,
            Target::Breakpoint {
                address,
                length,
                access,
            } => {
                vec![(typed.to_owned(), self.breakpoint(address, length, access))]
            }
        };
        if !matches!(spec.target, Target::Name(_)) {
            refuse_fields(text, &terms)?;
        }
        let value = |name: &str| {
            terms
                .iter()
                .rfind(|term| term.name == name)
                .map(|term| (term, term.value.unwrap_or_default()))
        };
        let cpus = value("cpu")
            .map(|(term, value)| self.cpus_term(text, term, value))
            .transpose()?;
        let modifiers = spec.modifiers.join(group).unwrap_or(group);
        let has_families = matches!(spec.target, Target::Name(_)) && events.len() > 1;
        for (spelling, event) in &mut events {
            event.spec = if group.is_empty() {
                spelling.clone()
            } else {
                format!("{{{spelling}}}:{group}")
            };
            match value("name") {
                Some((_, given)) if has_families => {
                    let family = spelling.split('/').next().unwrap_or_default();
                    event.name = format!("{given} [{family}]");
                }
                Some((_, given)) => event.name = given.to_owned(),
                None => {
                    event.name.clone_from(spelling);
                    if has_families || spec.terms.is_some() || !spec.modifiers.is_empty() {
                        event.joint = "";
                    }
                }
            }
            if value("percore").is_some_and(|(_, value)| integer(value) != Some(0)) {
                event.remarks.push(Caveat::PercoreIgnored);
            }
            let flags = self.flags(modifiers);
            event.levels_chosen =
                self.levels != Levels::AsTyped || "ukh".chars().any(|level| modifiers.has(level));
            for part in &mut event.parts {
                part.flags = flags;
                part.cpus = self.cpus_of(part, cpus.as_ref());
            }
        }
        Ok(events.into_iter().map(|(_, event)| event).collect())
    }

    /// The CPUs that a part is narrowed to, if any. `chosen` comes from a `cpu=` term.
    fn cpus_of(self, part: &Part, chosen: Option<&CpuList>) -> Option<CpuList> {
        // The kernel answers ENOMEM to a task's event on such a PMU, so it must be opened nowhere.
        if is_offline(&part.pmu) {
            return Some(CpuList::default());
        }
        if chosen.is_some() {
            return chosen.cloned();
        }
        match &part.origin {
            Origin::Sysfs(alias) if alias.per_package && part.pmu.class != Class::Uncore => {
                Some(self.catalog.host.one_cpu_per(Level::Die))
            }
            _ => None,
        }
    }

    /// Makes an event for each family of PMUs among the parts of `event`, and pairs each with the
    /// text that means it alone. `name` is the word that `spec` starts with.
    fn by_family(
        self,
        text: &str,
        spec: &EventSpec,
        name: &str,
        event: Event,
    ) -> Result<Vec<(String, Event)>, Error> {
        let typed = &text[spec.span.clone()];
        let families = family::divide(self.catalog, &event.parts)?;
        if families.is_empty() {
            return Ok(vec![(typed.to_owned(), event)]);
        }
        let rest = &typed[name.len()..];
        let after_pmu = match &spec.terms {
            None => format!("/{name}/{}", rest.trim_start_matches(':')),
            Some(_) if !self.catalog.pmus_named(name)?.is_empty() => rest.to_owned(),
            Some(terms) if terms.is_empty() => format!("/{name}{}", &rest[1..]),
            Some(_) => format!("/{name},{}", &rest[1..]),
        };
        let mut events = Vec::new();
        for family in families {
            let own = Event {
                remarks: event.remarks.clone(),
                ..Event::new(family.parts)
            };
            events.push((format!("{}{after_pmu}", family.pattern), own));
        }
        Ok(events)
    }

    fn flags(self, modifiers: Modifiers) -> Flags {
        // Naming one of a set of alternatives excludes the others.
        let excludes = |letter: char, set: &str| {
            !modifiers.has(letter) && set.chars().any(|other| modifiers.has(other))
        };
        Flags {
            exclude_user: self.levels == Levels::Kernel
                || self.levels == Levels::AsTyped && excludes('u', "ukh"),
            exclude_kernel: self.levels == Levels::User
                || self.levels == Levels::AsTyped && excludes('k', "ukh"),
            exclude_hv: excludes('h', "ukh"),
            exclude_idle: modifiers.has('I'),
            exclude_host: excludes('H', "GH"),
            exclude_guest: excludes('G', "GH"),
            pinned: modifiers.has('D'),
            exclusive: modifiers.has('e'),
        }
    }

    /// `cpu=2-3`, or `cpu=cpu_atom` for the CPUs of that PMU.
    fn cpus_term(self, text: &str, term: &Term, value: &str) -> Result<CpuList, Error> {
        match value.parse::<CpuList>() {
            Ok(cpus) => Ok(cpus),
            Err(cause) => match self.catalog.pmus_named(value)?.first() {
                Some(pmu) => Ok(pmu
                    .cpus
                    .clone()
                    .unwrap_or_else(|| self.catalog.host.online().clone())),
                None => Err(Pointed::new(text, term.span.clone(), cause).into()),
            },
        }
    }

    fn unknown(self, error: Pointed, advice: impl FnOnce() -> String) -> Error {
        Error::Unknown(if self.advises {
            error.advise(advice())
        } else {
            error
        })
    }

    fn named(
        self,
        text: &str,
        spec: &EventSpec,
        name: &str,
        terms: &[&Term],
    ) -> Result<Event, Error> {
        if let Some(Code::Tool(tool)) = generic::lookup(name) {
            refuse_fields(text, terms)?;
            return Ok(Event::of_tool(tool));
        }
        if name == "tool" && spec.terms.is_some() {
            return self.on_tool_pmu(text, spec, terms);
        }
        let pmus = if spec.terms.is_some() {
            self.catalog.pmus_named(name)?
        } else {
            Vec::new()
        };
        if !pmus.is_empty() {
            return self.on_pmus(text, pmus, terms);
        }
        let span = spec.span.start..spec.span.start + name.len();
        let mut parts = Vec::new();
        for (pmu, origin) in self.find(name)? {
            parts.push(self.part(text, pmu, origin, terms)?);
        }
        let is_raw = parts.is_empty() && raw_code(name).is_some();
        if is_raw {
            let (is_hybrid, raw) = (
                self.catalog.is_hybrid()?,
                Term {
                    span: span.clone(),
                    name,
                    value: None,
                },
            );
            for pmu in self.catalog.cores()? {
                let mut part = self.part(text, pmu, Origin::Raw, &[&[&raw], terms].concat())?;
                part.kind = if is_hybrid {
                    part.kind
                } else {
                    Some(Attr::RAW)
                };
                parts.push(part);
            }
        }
        if !parts.is_empty() {
            let mut event = Event::new(parts);
            if is_raw {
                event.remarks.extend(remark_on_raw_code(name));
            }
            return Ok(event);
        }
        if let Some(fact) = Fact::named(name).filter(|&fact| self.has_bare_name(fact)) {
            refuse_fields(text, terms)?;
            return Ok(self.fact(fact));
        }
        if spec.terms.is_some()
            && self.advises
            && self
                .catalog
                .models_with(|table| table.named(&name.to_ascii_lowercase()).next().is_some())
                .is_empty()
        {
            return Err(self.unknown(
                Pointed::new(text, span, format!("unknown PMU or event `{name}`")),
                || self.advice_for_pmu(name),
            ));
        }
        Err(self.unknown(
            Pointed::new(text, span, format!("unknown event `{name}`")),
            || self.catalog.advice_for_event(name),
        ))
    }

    /// `tool/duration_time/`. perf files what it measures by itself under a PMU that no kernel has.
    fn on_tool_pmu(self, text: &str, spec: &EventSpec, terms: &[&Term]) -> Result<Event, Error> {
        const ADVICE: &str = "`pmuctl list --kind tool` shows what there is.";
        let Some(position) = terms.iter().position(|term| encode::is_encoded(term)) else {
            let error = Pointed::new(
                text,
                spec.span.clone(),
                "expected an event between the slashes",
            );
            return Err(error.advise(ADVICE).into());
        };
        let mut settings = terms.to_vec();
        let term = settings.remove(position);
        refuse_fields(text, &settings)?;
        if let (Some(Code::Tool(tool)), None) = (generic::lookup(term.name), term.value) {
            return Ok(Event::of_tool(tool));
        }
        if let (Some(fact), None) = (Fact::named(term.name), term.value) {
            return Ok(self.fact(fact));
        }
        let error = Pointed::new(
            text,
            term.span.clone(),
            format!("tool has no event `{}`", term.name),
        );
        Err(self.unknown(error, || ADVICE.to_owned()))
    }

    /// Whether a fact may be named without `tool/`. On x86 `slots` is a counter, and a machine that
    /// hides the counter must not get a constant in its place.
    pub(super) fn has_bare_name(self, fact: Fact) -> bool {
        fact != Fact::Slots || self.catalog.host.id().map(CpuId::arch) == Some(Arch::Arm64)
    }

    fn fact(self, fact: Fact) -> Event {
        let (mut value, mut remarks) = (None, Vec::new());
        match literals::value(fact.name(), self.catalog, self.coverage) {
            Some(Literal::Known(known)) => value = Some(known.round() as u64),
            Some(Literal::Unknown(reason)) => remarks.push(Caveat::NoValue(reason)),
            None => {}
        }
        Event {
            remarks,
            ..Event::of_tool(Tool::Fact { name: fact, value })
        }
    }

    fn advice_for_pmu(self, name: &str) -> String {
        let cores = self
            .catalog
            .all_cores()
            .unwrap_or_default()
            .iter()
            .map(|pmu| &pmu.name);
        let mut names: Vec<&String> = cores.chain(self.catalog.host.pmu_names()).collect();
        let mut seen = std::collections::HashSet::new();
        names.retain(|name| seen.insert(*name));
        format!(
            "The PMUs here are {}. {}",
            listing(names),
            self.catalog.advice_for_event(name)
        )
    }

    /// The PMUs that know `name`, in perf's order: a PMU's own name for an event beats the generic one.
    fn find(self, name: &str) -> Result<Vec<(PmuRef, Origin)>, Error> {
        let with_alias = |pmu: PmuRef| pmu.alias(name).map(|alias| (pmu, Origin::Sysfs(alias)));
        Ok(match generic::lookup(name) {
            Some(code @ Code::Software(_)) => vec![(
                self.catalog.fixed_pmu(Attr::SOFTWARE),
                Origin::Generic(code),
            )],
            Some(code) => self
                .catalog
                .cores()?
                .into_iter()
                .map(|pmu| with_alias(pmu.clone()).unwrap_or((pmu, Origin::Generic(code))))
                .collect(),
            None => {
                let mut found: Vec<_> = self
                    .catalog
                    .lookup(name)?
                    .into_iter()
                    .map(|(pmu, event)| (pmu, Origin::Table(event)))
                    .collect();
                if found.is_empty() {
                    found.extend(self.catalog.cores()?.into_iter().filter_map(with_alias));
                }
                // Reading every PMU's folder is slow, and no driver names an event like `r1a0`.
                let is_surely_raw = raw_code(name).is_some() && !is_word(name);
                if found.is_empty() && !is_surely_raw {
                    found.extend(
                        self.catalog
                            .present_pmus()
                            .into_iter()
                            .filter_map(with_alias),
                    );
                }
                if found.is_empty() && !is_surely_raw {
                    found.extend(
                        self.catalog
                            .offline_cores()
                            .into_iter()
                            .filter_map(with_alias),
                    );
                }
                found
            }
        })
    }

    /// What `name` means to one PMU.
    fn find_on(self, pmu: &PmuRef, name: &str) -> Result<Option<Origin>, Error> {
        let generic = generic::lookup(name).filter(|code| match code {
            Code::Software(_) => pmu.kind == Some(Attr::SOFTWARE),
            Code::Hardware(_) | Code::Cache(_) => pmu.class == Class::Core,
            Code::Tool(_) => false,
        });
        let in_table = match generic {
            Some(_) => None,
            None => self
                .catalog
                .lookup_anywhere(name)?
                .into_iter()
                .find(|(owner, _)| {
                    owner == pmu || crate::host::matches_pmu(&owner.name, &pmu.name)
                }),
        };
        Ok(in_table
            .map(|(_, event)| Origin::Table(event))
            .or_else(|| pmu.alias(name).map(Origin::Sysfs))
            .or(generic.map(Origin::Generic)))
    }

    /// `pmu/terms/`, where one bare term may be an event's name.
    fn on_pmus(self, text: &str, pmus: Vec<PmuRef>, terms: &[&Term]) -> Result<Event, Error> {
        // `read` is an event of some memory controllers, and also spells the raw code 0xead. If any
        // of these PMUs has such an event, the word is a raw code on none of them.
        let (mut raw_codes, mut remarks) = (Vec::new(), Vec::new());
        for term in terms {
            if term.value.is_none()
                && raw_code(term.name).is_some()
                && !self.is_known_on_any(&pmus, term)?
            {
                raw_codes.push(term.name);
                remarks.extend(remark_on_raw_code(term.name));
            }
        }
        let (mut parts, mut missing) = (Vec::new(), None);
        for pmu in pmus {
            // Without a format, fields cannot be told from events, so only the first term may be an event.
            let has_no_format = pmu.is_absent() && pmu.format().is_empty();
            let is_event = |term: &Term| match term.value {
                None if is_setting(&pmu, term) || raw_codes.contains(&term.name) => false,
                None => !has_no_format || term.span == terms[0].span,
                Some(value) => {
                    term.name == "event" && value.starts_with(|c: char| c.is_ascii_alphabetic())
                }
            };
            let (names, settings): (Vec<&Term>, Vec<&Term>) =
                terms.iter().partition(|term| is_event(term));
            let mut origin = Origin::Raw;
            for (index, term) in names.iter().enumerate() {
                let name = term.value.unwrap_or(term.name);
                let error = |message: String| Pointed::new(text, term.span.clone(), message);
                match self.find_on(&pmu, name)? {
                    Some(_) if index > 0 => {
                        return Err(error("a second event between one pair of slashes".into())
                            .advise("Give each event its own.")
                            .into());
                    }
                    Some(found) => origin = found,
                    None => {
                        missing = Some((
                            pmu.clone(),
                            name,
                            error(format!("{} has no event or field `{name}`", pmu.name)),
                        ))
                    }
                }
            }
            // Of several PMUs that a pattern matches, those that lack the event are passed over.
            if missing.as_ref().is_none_or(|(lacking, ..)| *lacking != pmu) {
                parts.push(self.part(text, pmu, origin, &settings)?);
            }
        }
        match missing.filter(|_| parts.is_empty()) {
            Some((pmu, name, error)) => Err(self.unknown(error, || {
                match nearest(name, pmu.format().iter().map(|field| &field.name)).first() {
                    Some(field) => format!("Did you mean {field}?"),
                    None => self.catalog.advice_for_event(name),
                }
            })),
            None => Ok(Event {
                remarks,
                ..Event::new(parts)
            }),
        }
    }

    /// Whether one of `pmus` has an event or a field of this name.
    fn is_known_on_any(self, pmus: &[PmuRef], term: &Term) -> Result<bool, Error> {
        for pmu in pmus {
            if is_setting(pmu, term) || self.find_on(pmu, term.name)?.is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub(super) fn part(
        self,
        text: &str,
        pmu: PmuRef,
        origin: Origin,
        terms: &[&Term],
    ) -> Result<Part, Error> {
        let (kind, config) = match origin {
            Origin::Generic(Code::Hardware(config)) => (Attr::HARDWARE, config),
            Origin::Generic(Code::Cache(config)) => (Attr::CACHE, config),
            Origin::Generic(Code::Software(config)) => (Attr::SOFTWARE, config),
            _ => return Ok(encode::part(pmu, origin, terms, text)?),
        };
        refuse_fields(text, terms)?;
        // With several kinds of core, the upper half of a generic config picks the PMU.
        let extended = if kind != Attr::SOFTWARE && self.catalog.is_hybrid()? {
            pmu.kind.ok_or(Unencodable::NoType)
        } else {
            Ok(0)
        };
        let config =
            extended.map(|extended| Attr::new(kind, u64::from(extended) << 32 | config).config);
        Ok(Part {
            kind: Some(kind),
            ..Part::new(pmu, config, origin)
        })
    }

    fn breakpoint(self, address: u64, length: Option<u64>, access: Access) -> Event {
        // x86 wants an instruction breakpoint to be as long as a pointer, arm64 as an instruction.
        let usual = if access == Access::Execute && cfg!(target_arch = "x86_64") {
            8
        } else {
            4
        };
        let part = Part::new(
            self.catalog.fixed_pmu(Attr::BREAKPOINT),
            Ok([0, address, length.unwrap_or(usual), 0, 0]),
            Origin::Breakpoint,
        );
        Event::new(vec![Part {
            bp_type: access as u32,
            ..part
        }])
    }

    pub(super) fn tracepoint(self, id: u64) -> Part {
        Part::new(
            self.catalog.fixed_pmu(Attr::TRACEPOINT),
            Ok(Attr::new(Attr::TRACEPOINT, id).config),
            Origin::Tracepoint,
        )
    }

    fn tracepoints(
        self,
        text: &str,
        spec: &EventSpec,
        system: &str,
        name: &str,
    ) -> Result<Vec<(String, Event)>, Error> {
        let (start, second) = (spec.span.start, spec.span.start + system.len() + 1);
        let (mut events, tracefs) = (Vec::new(), self.catalog.host.tracefs());
        for (system, found) in tracefs
            .iter()
            .flat_map(|tracefs| tracefs.matching(system, name))
        {
            if let Some(id) = tracefs.clone()?.id(&system, &found)? {
                let suffix = &text[second + name.len()..spec.span.end];
                let mut event = Event::new(vec![self.tracepoint(id)]);
                event.fires_in_user_mode = tracefs.clone()?.fires_in_user_mode(&system, &found);
                events.push((format!("{system}:{found}{suffix}"), event));
            }
        }
        if !events.is_empty() {
            return Ok(events);
        }
        // `cycles:z` has the shape of a tracepoint, but is an event with a mistyped modifier.
        if generic::lookup(system).is_some()
            || raw_code(system).is_some()
            || !self.find(system)?.is_empty()
        {
            let (offset, cause) = Modifiers::parse(name)
                .err()
                .unwrap_or((0, "expected one list of modifiers".into()));
            return Err(
                Pointed::new(text, second + offset..second + offset + 1, cause)
                    .advise(Modifiers::ADVICE)
                    .into(),
            );
        }
        let (tracefs, typed) = (tracefs?, &text[start..second + name.len()]);
        Err(self.unknown(
            Pointed::new(
                text,
                start..second + name.len(),
                format!("no tracepoint matches `{typed}`"),
            ),
            || match nearest(typed, tracefs.all()).join(", ") {
                near if near.is_empty() => {
                    "`pmuctl list --kind tracepoint` shows this kernel's.".to_owned()
                }
                near => format!("Did you mean {near}?"),
            },
        ))
    }
}

fn is_word(name: &str) -> bool {
    name.bytes().all(|c| c.is_ascii_alphabetic())
}

/// Whoever types `read` most likely means an event, on a PMU or a machine that lacks it.
fn remark_on_raw_code(code: &str) -> Option<Caveat> {
    if code != "read" {
        return None;
    }
    Some(Caveat::ReadIsRawCode)
}

/// Events that no PMU format describes take only the terms that encode nothing.
fn refuse_fields(text: &str, terms: &[&Term]) -> Result<(), Pointed> {
    match terms.iter().find(|term| encode::is_encoded(term)) {
        Some(term) => Err(Pointed::new(text, term.span.clone(), format!("this kind of event has no field `{}`", term.name))
            .advise("Fields belong to vendor events and to pmu/.../; `pmuctl describe` shows the vendor event behind a generic name.")),
        None => Ok(()),
    }
}
