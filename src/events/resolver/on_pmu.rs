//! Events that name their PMU: `cpu/event=0xc0/`, `uncore_imc/cas_count_read/`.

use super::by_name::remarks_on_raw_codes;
use super::{Resolver, TypedEvent};
use crate::events::encode::{is_raw_code, is_setting, near_field};
use crate::events::{Error, Event, Fault, Mistake, Origin, Suggestion};
use crate::grammar::spec::Term;
use crate::host::{Class, PmuRef, matches_pmu};
use crate::sys::Attr;
use crate::table::generic::{self, Code};

/// What one PMU makes of the terms that name an event.
enum Lookup<'t> {
    Found(Origin),
    /// The PMU has no event of this term's name.
    Missing(&'t Term<'t>),
}

impl Resolver<'_> {
    /// Reads `pmu/terms/` on each PMU that the first word means. One term may be an event's name.
    pub(super) fn on_pmus(self, typed: &TypedEvent, pmus: Vec<PmuRef>) -> Result<Event, Error> {
        let raw_codes = self.raw_codes(&typed.terms, &pmus)?;
        let mut parts = Vec::new();
        let mut last_miss = None;
        for pmu in pmus {
            let (names, settings): (Vec<&Term>, Vec<&Term>) = typed
                .terms
                .iter()
                .partition(|term| names_an_event(typed, term, &pmu, &raw_codes));
            match self.look_up_terms(typed, &pmu, &names)? {
                Lookup::Found(origin) => parts.push(self.part(typed.list, pmu, origin, &settings)?),
                // Of several PMUs that a pattern matches, those that lack the event are passed
                // over.
                Lookup::Missing(term) => last_miss = Some((pmu, term)),
            }
        }
        if parts.is_empty()
            && let Some((pmu, term)) = last_miss
        {
            return Err(self.unknown_on(typed, &pmu, term));
        }
        Ok(Event {
            remarks: remarks_on_raw_codes(&raw_codes),
            ..Event::new(parts)
        })
    }

    /// The bare terms that are raw codes.
    ///
    /// `read` is an event of some memory controllers, and also spells the raw code 0xead. If any of
    /// these PMUs has such an event, the word is a raw code on none of them.
    fn raw_codes<'t>(self, terms: &[&Term<'t>], pmus: &[PmuRef]) -> Result<Vec<&'t str>, Error> {
        let mut codes = Vec::new();
        for term in terms {
            if term.value.is_none()
                && is_raw_code(term.name)
                && !self.is_known_on_any(pmus, term)?
            {
                codes.push(term.name);
            }
        }
        Ok(codes)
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

    fn look_up_terms<'t>(
        self,
        typed: &TypedEvent,
        pmu: &PmuRef,
        names: &[&'t Term<'t>],
    ) -> Result<Lookup<'t>, Error> {
        let mut lookup = Lookup::Found(Origin::Raw);
        for (index, term) in names.iter().enumerate() {
            lookup = match self.find_on(pmu, event_name(term))? {
                None => Lookup::Missing(term),
                Some(origin) if index == 0 => Lookup::Found(origin),
                Some(_) => {
                    return Err(Mistake::new(typed.list, &term.span, Fault::SecondEvent).into());
                }
            };
        }
        Ok(lookup)
    }

    /// What `name` means to one PMU: an event of its table, else of its driver, else a generic one.
    fn find_on(self, pmu: &PmuRef, name: &str) -> Result<Option<Origin>, Error> {
        let generic = generic::lookup(name).filter(|code| match code {
            Code::Software(_) => pmu.kind == Some(Attr::SOFTWARE),
            Code::Hardware(_) | Code::Cache(_) => pmu.class == Class::Core,
            Code::Tool(_) => false,
        });
        if generic.is_none() {
            for (owner, event) in self.catalog.lookup_anywhere(name)? {
                if owner == *pmu || matches_pmu(&owner.name, &pmu.name) {
                    return Ok(Some(Origin::Table(event)));
                }
            }
        }
        match pmu.alias(name) {
            Some(alias) => Ok(Some(Origin::Sysfs(alias))),
            None => Ok(generic.map(Origin::Generic)),
        }
    }

    fn unknown_on(self, typed: &TypedEvent, pmu: &PmuRef, term: &Term) -> Error {
        let name = event_name(term);
        let fault = Fault::UnknownOnPmu {
            pmu: pmu.name.clone(),
            name: name.to_owned(),
        };
        let mistake = Mistake::new(typed.list, &term.span, fault);
        self.unknown(mistake, || match near_field(pmu, name) {
            Some(field) => Suggestion::NearField(field),
            None => Suggestion::Event(self.catalog.leads_for(name)),
        })
    }
}

/// Whether `term` is meant as the name of an event, which is written bare or as `event=NAME`.
fn names_an_event(typed: &TypedEvent, term: &Term, pmu: &PmuRef, raw_codes: &[&str]) -> bool {
    if let Some(value) = term.value {
        return term.name == "event" && value.starts_with(|c: char| c.is_ascii_alphabetic());
    }
    if is_setting(pmu, term) || raw_codes.contains(&term.name) {
        return false;
    }
    // Without a format, fields cannot be told from events, so only the first term may be an event.
    !pmu.lacks_format() || term.span == typed.terms[0].span
}

fn event_name<'t>(term: &Term<'t>) -> &'t str {
    term.value.unwrap_or(term.name)
}
