//! Events that start with a name: `cycles`, `ls_ret_cpuid/cmask=1/`, `r1a0`, `tool/num_cpus/`.

use super::{Resolver, TypedEvent};
use crate::events::catalog::models_with_event;
use crate::events::encode::{self, is_raw_code};
use crate::events::{Caveat, Error, Event, Fault, Mistake, Origin, Part, Suggestion, literals};
use crate::grammar::spec::Term;
use crate::host::{Class, PmuRef};
use crate::sys::Attr;
use crate::table::generic::{self, Code, Fact, Tool};
use crate::table::{Arch, CpuId};
use crate::text::Span;

impl Resolver<'_> {
    /// Tries each thing that the first word can be, in perf's order.
    pub(super) fn by_name(self, typed: &TypedEvent, name: &str) -> Result<Event, Error> {
        if let Some(Code::Tool(tool)) = generic::lookup(name) {
            typed.refuse_fields()?;
            return Ok(Event::of_tool(tool));
        }
        if typed.has_slashes() {
            if name == "tool" {
                return self.on_tool_pmu(typed);
            }
            let pmus = self.catalog.pmus_named(name)?;
            if !pmus.is_empty() {
                return self.on_pmus(typed, pmus);
            }
        }

        let mut parts = Vec::new();
        for (pmu, origin) in self.find(name)? {
            parts.push(self.part(typed.list, pmu, origin, &typed.terms)?);
        }
        if !parts.is_empty() {
            return Ok(Event {
                absent_from: self.kinds_without(&parts)?,
                ..Event::new(parts)
            });
        }

        let span = typed.spec.span.start..typed.spec.span.start + name.len();
        if is_raw_code(name) {
            return self.raw(typed, name, span);
        }
        if let Some(fact) = Fact::named(name)
            && self.has_bare_name(fact)
        {
            typed.refuse_fields()?;
            return Ok(self.fact(fact));
        }
        Err(self.unknown_name(typed, name, &span))
    }

    /// The other kinds of core, if `parts` are on only some of a hybrid CPU's.
    fn kinds_without(self, parts: &[Part]) -> Result<Vec<PmuRef>, Error> {
        let is_on_a_kind = |part: &Part| part.pmu.class == Class::Core && part.pmu.is_partial();
        if !parts.iter().all(is_on_a_kind) {
            return Ok(Vec::new());
        }
        let mut kinds = self.catalog.cores()?;
        kinds.retain(|kind| parts.iter().all(|part| part.pmu != *kind));
        Ok(kinds)
    }

    /// The PMUs that know `name`. As in perf, a PMU's own name for an event beats the generic one.
    pub(super) fn find(self, name: &str) -> Result<Vec<(PmuRef, Origin)>, Error> {
        let Some(code) = generic::lookup(name) else {
            return self.find_specific(name);
        };
        if let Code::Software(_) = code {
            let software = self.catalog.fixed_pmu(Attr::SOFTWARE);
            return Ok(vec![(software, Origin::Generic(code))]);
        }
        let mut found = Vec::new();
        for pmu in self.catalog.cores()? {
            let origin = pmu.alias(name).map_or(Origin::Generic(code), Origin::Sysfs);
            found.push((pmu, origin));
        }
        Ok(found)
    }

    /// The PMUs that know a name that is not generic, from the first place that has it.
    fn find_specific(self, name: &str) -> Result<Vec<(PmuRef, Origin)>, Error> {
        let mut found = Vec::new();
        for (pmu, event) in self.catalog.lookup(name)? {
            found.push((pmu, Origin::Table(event)));
        }
        if found.is_empty() {
            found = with_alias(self.catalog.cores()?, name);
        }
        // Reading every PMU's folder is slow, and no driver names an event like `r1a0`.
        if is_raw_code(name) && name.contains(|c: char| c.is_ascii_digit()) {
            return Ok(found);
        }
        if found.is_empty() {
            found = with_alias(self.catalog.present_pmus(), name);
        }
        if found.is_empty() {
            found = with_alias(self.catalog.offline_cores(), name);
        }
        Ok(found)
    }

    /// A raw code without a PMU, which is counted on every kind of core.
    fn raw(self, typed: &TypedEvent, code: &str, span: Span) -> Result<Event, Error> {
        let code_term = Term {
            span,
            name: code,
            value: None,
        };
        let mut terms = vec![&code_term];
        terms.extend(&typed.terms);

        let mut parts = Vec::new();
        for pmu in self.catalog.cores()? {
            let mut part = self.part(typed.list, pmu, Origin::Raw, &terms)?;
            if !self.catalog.is_hybrid()? {
                part.kind = Some(Attr::RAW);
            }
            parts.push(part);
        }
        Ok(Event {
            remarks: remarks_on_raw_codes(&[code]),
            ..Event::new(parts)
        })
    }

    /// Reads `tool/duration_time/`. perf files what it measures by itself under a PMU that no
    /// kernel has.
    fn on_tool_pmu(self, typed: &TypedEvent) -> Result<Event, Error> {
        let Some(position) = typed.terms.iter().position(|term| encode::is_encoded(term)) else {
            let mistake = Mistake::new(typed.list, &typed.spec.span, Fault::NoToolEvent);
            return Err(mistake.suggesting(Suggestion::ToolEvent).into());
        };
        let mut settings = typed.terms.clone();
        let term = settings.remove(position);
        encode::refuse_fields(typed.list, &settings)?;

        if term.value.is_none() {
            if let Some(Code::Tool(tool)) = generic::lookup(term.name) {
                return Ok(Event::of_tool(tool));
            }
            if let Some(fact) = Fact::named(term.name) {
                return Ok(self.fact(fact));
            }
        }
        let name = term.name.to_owned();
        let mistake = Mistake::new(typed.list, &term.span, Fault::UnknownToolEvent { name });
        Err(self.unknown(mistake, || Suggestion::ToolEvent))
    }

    /// Whether a fact may be named without `tool/`. On x86 `slots` is a counter, and a machine that
    /// hides the counter must not get a constant in its place.
    pub(in crate::events) fn has_bare_name(self, fact: Fact) -> bool {
        fact != Fact::Slots || self.catalog.host.id().map(CpuId::arch) == Some(Arch::Arm64)
    }

    fn fact(self, fact: Fact) -> Event {
        let mut event = Event::of_tool(Tool::Fact {
            name: fact,
            value: None,
        });
        match literals::value(fact.name(), self.catalog, self.extent) {
            Some(Ok(value)) => {
                let value = Some(value.round() as u64);
                event.tool = Some(Tool::Fact { name: fact, value });
            }
            Some(Err(why)) => event.remarks.push(Caveat::NoValue(why)),
            None => {}
        }
        event
    }

    fn unknown_name(self, typed: &TypedEvent, name: &str, span: &Span) -> Error {
        let catalog = self.catalog;
        // A word before slashes may be meant as a PMU, unless some other CPU has such an event.
        if typed.has_slashes() && self.suggests && models_with_event(name).is_empty() {
            let fault = Fault::UnknownPmuOrEvent {
                name: name.to_owned(),
            };
            let suggestion = Suggestion::PmuOrEvent {
                pmus: catalog.pmu_names(),
                leads: catalog.leads_for(name),
            };
            return Mistake::new(typed.list, span, fault)
                .suggesting(suggestion)
                .into();
        }
        let fault = Fault::UnknownEvent {
            name: name.to_owned(),
        };
        let mistake = Mistake::new(typed.list, span, fault);
        self.unknown(mistake, || Suggestion::Event(catalog.leads_for(name)))
    }
}

/// Those of `pmus` whose drivers have an event of this name.
fn with_alias(pmus: Vec<PmuRef>, name: &str) -> Vec<(PmuRef, Origin)> {
    let mut found = Vec::new();
    for pmu in pmus {
        if let Some(alias) = pmu.alias(name) {
            found.push((pmu, Origin::Sysfs(alias)));
        }
    }
    found
}

/// Whoever types `read` most likely means an event, on a PMU or a machine that lacks it.
pub(super) fn remarks_on_raw_codes(codes: &[&str]) -> Vec<Caveat> {
    let reads = codes.iter().filter(|code| **code == "read");
    reads.map(|_| Caveat::ReadIsRawCode).collect()
}
