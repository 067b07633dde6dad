//! Turns terms into config words, through a PMU's format.

use super::catalog::nearest;
use super::{Error, Fault, Mistake, Origin, Part, Suggestion, Unencodable};
use crate::grammar::spec::{self, Term};
use crate::host::{Field, Pmu, PmuRef};
use crate::text::integer;

/// Terms that say something other than what to count.
const NOT_ENCODED: [&str; 13] = [
    "name",
    "cpu",
    "percore",
    "metric-id",
    "period",
    "freq",
    "time",
    "call-graph",
    "stack-size",
    "max-stack",
    "nr",
    "overwrite",
    "no-overwrite",
];

/// The hex digits of a raw code, which is written `r1a0` or `r0x1a0`.
fn raw_digits(word: &str) -> Option<&str> {
    let rest = word.strip_prefix('r')?;
    let digits = rest.strip_prefix("0x").unwrap_or(rest);
    let is_hex = !digits.is_empty() && digits.bytes().all(|c| c.is_ascii_hexdigit());
    is_hex.then_some(digits)
}

pub(super) fn is_raw_code(word: &str) -> bool {
    raw_digits(word).is_some()
}

pub(super) fn is_encoded(term: &Term) -> bool {
    !NOT_ENCODED.contains(&term.name)
}

/// Whether the term means something to `pmu` without being an event's name.
pub(super) fn is_setting(pmu: &Pmu, term: &Term) -> bool {
    !is_encoded(term)
        || Field::WORDS.contains(&term.name)
        || pmu.field_or_synonym(term.name).is_some()
}

/// Events that no PMU format describes take only the terms that encode nothing.
pub(super) fn refuse_fields(text: &str, terms: &[&Term]) -> Result<(), Error> {
    let Some(term) = terms.iter().find(|term| is_encoded(term)) else {
        return Ok(());
    };
    let field = term.name.to_owned();
    Err(Mistake::new(text, &term.span, Fault::TakesNoFields { field }).into())
}

/// A part for `pmu` with the terms of its origin, and then the user's `terms` from `text`.
///
/// A mistake in the user's terms is an error. An origin that does not fit the PMU only leaves the
/// part without an encoding, since the event's name is right and the others can still be counted.
pub(super) fn part(
    pmu: PmuRef,
    origin: Origin,
    terms: &[&Term],
    text: &str,
) -> Result<Part, Error> {
    let mut part = Part::new(pmu.clone(), Err(Unencodable::NoFormat), origin);
    let own_text = part.terms().unwrap_or_default().to_owned();
    let own_terms = match own_text.as_str() {
        "" => Ok(Vec::new()),
        own_text => spec::parse_terms(own_text),
    };

    if pmu.lacks_format() {
        let own_terms = own_terms.as_deref().unwrap_or_default();
        let mut all_terms = own_terms.iter().chain(terms.iter().copied());
        if all_terms.any(|term| !is_setting(&pmu, term) && !is_raw_code(term.name)) {
            return Ok(part);
        }
    }

    let mut config = [0; 5];
    let own_outcome = match own_terms {
        Ok(own_terms) => {
            let is_kept = |own: &&Term| terms.iter().all(|term| term.name != own.name);
            let kept: Vec<&Term> = own_terms.iter().filter(is_kept).collect();
            apply(&pmu, &mut config, &kept, &own_text)
        }
        Err(error) => Err(Box::new(error.into())),
    };
    apply(&pmu, &mut config, terms, text).map_err(Error::Mistake)?;
    part.config = match own_outcome {
        Ok(()) => Ok(config),
        Err(mistake) => Err(Unencodable::Misfit(Box::new(mistake.fault))),
    };
    Ok(part)
}

/// Applies `terms`, which stand in `text`, over `config`. A field that is given again is replaced.
fn apply(
    pmu: &Pmu,
    config: &mut [u64; 5],
    terms: &[&Term],
    text: &str,
) -> Result<(), Box<Mistake>> {
    let mistake = |term: &Term, fault| Mistake::new(text, &term.span, fault);

    // Whole words go first, so that `umask=1,config=0xc0` keeps its umask.
    let mut of_fields = Vec::new();
    for &term in terms.iter().filter(|term| is_encoded(term)) {
        match whole_word(pmu, term).map_err(|fault| mistake(term, fault))? {
            Some((word, value)) => config[word] = value,
            None => of_fields.push(term),
        }
    }
    for term in of_fields {
        let Some(field) = pmu.field_or_synonym(term.name) else {
            let fault = Fault::NoSuchField {
                pmu: pmu.name.clone(),
                field: term.name.to_owned(),
            };
            return Err(mistake(term, fault)
                .suggesting(suggest_field(pmu, term.name))
                .into());
        };
        let value = value_of(term).map_err(|fault| mistake(term, fault))?;
        if field.set(config, value).is_none() {
            let fault = Fault::TooWide {
                pmu: pmu.name.clone(),
                field: term.name.to_owned(),
                value,
                most: field.max(),
            };
            return Err(mistake(term, fault).into());
        }
    }
    Ok(())
}

/// The index and the value of the config word that a term sets whole, if it sets one.
fn whole_word(pmu: &Pmu, term: &Term) -> Result<Option<(usize, u64)>, Fault> {
    if let Some(word) = Field::WORDS.iter().position(|word| *word == term.name) {
        return Ok(Some((word, value_of(term)?)));
    }
    // A field whose name looks like a raw code, such as `rd`, is still that field.
    if term.value.is_none()
        && pmu.field(term.name).is_none()
        && let Some(digits) = raw_digits(term.name)
    {
        let code = u64::from_str_radix(digits, 16).map_err(|_| Fault::RawCodeTooLong)?;
        return Ok(Some((0, code)));
    }
    Ok(None)
}

fn value_of(term: &Term) -> Result<u64, Fault> {
    match term.value {
        None => Ok(1),
        Some("?") => Err(Fault::NeedsValue {
            field: term.name.to_owned(),
        }),
        Some(value) => integer(value).ok_or_else(|| Fault::NotANumber {
            value: value.to_owned(),
        }),
    }
}

/// The field of `pmu` that `typed` is most likely a slip for.
pub(super) fn near_field(pmu: &Pmu, typed: &str) -> Option<String> {
    let names = pmu.format().into_iter().map(|field| &field.name);
    nearest(typed, names).into_iter().next()
}

fn suggest_field(pmu: &Pmu, typed: &str) -> Suggestion {
    match near_field(pmu, typed) {
        Some(field) => Suggestion::NearField(field),
        None => Suggestion::AllFields(
            pmu.format()
                .iter()
                .map(|field| field.name.clone())
                .collect(),
        ),
    }
}
