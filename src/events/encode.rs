//! Terms into config words, through a PMU's format.

use super::{Origin, Part, Unencodable};
use crate::events::catalog::nearest;
use crate::grammar::spec::{self, Term};
use crate::host::{Field, Pmu, PmuRef};
use crate::text::{Pointed, Printable, integer, listing};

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

/// `r1a0` or `r0x1a0`.
pub(super) fn raw_code(word: &str) -> Option<Result<u64, &'static str>> {
    let digits = word
        .strip_prefix('r')
        .map(|rest| rest.strip_prefix("0x").unwrap_or(rest))?;
    let is_hex = !digits.is_empty() && digits.bytes().all(|c| c.is_ascii_hexdigit());
    is_hex.then(|| u64::from_str_radix(digits, 16).map_err(|_| "a raw code has 64 bits at most"))
}

pub(super) fn is_encoded(term: &Term) -> bool {
    !NOT_ENCODED.contains(&term.name)
}

/// The field that a term sets. Intel's driver calls the response filter `offcore_rsp` on some cores
/// and `offmodule_rsp` on others, so either name means whichever of them the PMU has.
fn field_named<'p>(pmu: &'p Pmu, name: &str) -> Option<&'p Field> {
    match (pmu.field(name), name) {
        (None, "offcore_rsp") => pmu.field("offmodule_rsp"),
        (None, "offmodule_rsp") => pmu.field("offcore_rsp"),
        (field, _) => field,
    }
}

/// Whether the term means something to `pmu` without being an event's name.
pub(super) fn is_setting(pmu: &Pmu, term: &Term) -> bool {
    !is_encoded(term) || Field::WORDS.contains(&term.name) || field_named(pmu, term.name).is_some()
}

/// Applies `terms` over `config`; a field given again is replaced. `text` is where they stand.
fn apply(pmu: &Pmu, config: &mut [u64; 5], terms: &[&Term], text: &str) -> Result<(), Pointed> {
    let error = |term: &Term, message: String| Pointed::new(text, term.span.clone(), message);
    let value_of = |term: &Term| match term.value {
        None => Ok(1),
        Some("?") => Err(error(
            term,
            format!("this event needs a value for `{0}`: add {0}=N", term.name),
        )),
        Some(value) => integer(value).ok_or_else(|| {
            error(
                term,
                format!(
                    "`{}` is not a number of up to 64 bits (hex needs 0x)",
                    Printable(value)
                ),
            )
        }),
    };
    // Whole words go first, so that `umask=1,config=0xc0` keeps its umask.
    let mut fields = Vec::new();
    for &term in terms.iter().filter(|term| is_encoded(term)) {
        // A field whose name looks like a raw code, such as `rd`, is still that field.
        let raw = if term.value.is_none() && pmu.field(term.name).is_none() {
            raw_code(term.name)
        } else {
            None
        };
        match (Field::WORDS.iter().position(|word| *word == term.name), raw) {
            (Some(word), _) => config[word] = value_of(term)?,
            (None, Some(code)) => config[0] = code.map_err(|cause| error(term, cause.into()))?,
            (None, None) => fields.push(term),
        }
    }
    for term in fields {
        let field = field_named(pmu, term.name).ok_or_else(|| {
            error(term, format!("{} has no field `{}`", pmu.name, term.name))
                .advise(fields_of(pmu, term.name))
        })?;
        let value = value_of(term)?;
        let too_wide = || {
            error(
                term,
                format!(
                    "{value:#x} is too wide for `{}`, which goes up to {:#x} on {}",
                    term.name,
                    field.max(),
                    pmu.name
                ),
            )
        };
        field.set(config, value).ok_or_else(too_wide)?;
    }
    Ok(())
}

fn fields_of(pmu: &Pmu, typed: &str) -> String {
    let names = || pmu.format().iter().map(|field| field.name.as_str());
    match nearest(typed, names()).first() {
        Some(near) => format!("Did you mean {near}?"),
        None => format!("It takes {}.", listing(names().chain(["config", "name"]))),
    }
}

/// A part for `pmu` with the terms of its origin, then the user's `terms` from `text`.
///
/// A mistake in the user's terms is an error. An origin that does not fit the PMU only leaves a
/// gap, since the event's name is right and the others can still be counted.
pub(super) fn part(
    pmu: PmuRef,
    origin: Origin,
    terms: &[&Term],
    text: &str,
) -> Result<Part, Pointed> {
    let mut part = Part::new(pmu, Ok([0; 5]), origin);
    let own_text = part.terms().unwrap_or_default().to_owned();
    let parsed = if own_text.is_empty() {
        Ok(Vec::new())
    } else {
        spec::parse_terms(&own_text)
    };
    let needs_format = |term: &Term| !is_setting(&part.pmu, term) && raw_code(term.name).is_none();
    if part.pmu.is_absent()
        && part.pmu.format().is_empty()
        && parsed
            .iter()
            .flatten()
            .chain(terms.iter().copied())
            .any(needs_format)
    {
        part.config = Err(Unencodable::NoFormat);
        return Ok(part);
    }
    let mut config = [0; 5];
    let applied = parsed.and_then(|own| {
        let kept: Vec<&Term> = own
            .iter()
            .filter(|own| terms.iter().all(|term| term.name != own.name))
            .collect();
        apply(&part.pmu, &mut config, &kept, &own_text)
    });
    apply(&part.pmu, &mut config, terms, text)?;
    part.config = applied
        .map(|()| config)
        .map_err(|error| Unencodable::Misfit(error.message));
    Ok(part)
}
