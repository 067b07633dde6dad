//! Takes an encoding apart into its fields, and spells it again.

use std::cmp::Reverse;

use super::{Event, Part, Query, Request, Resolver};
use crate::host::{Class, Field};
use crate::sys::Flags;

/// Each field of the part's PMU with its value, in the order of their bits.
///
/// Where fields share bits, as `ldlat` and `offcore_rsp` do, only one is given: the one that the
/// event's own terms name, or else the widest.
pub fn decode(part: &Part) -> Vec<(&Field, u64)> {
    let Ok(config) = &part.config else {
        return Vec::new();
    };
    if part.is_generic() {
        return Vec::new();
    }
    let mut candidates = part.pmu.format();
    candidates.sort_by_key(|field| (!has_term_for(part, field), Reverse(field.mask.count_ones())));

    let mut fields = Vec::new();
    let mut taken = [0; 5];
    for field in candidates {
        if taken[field.word] & field.mask == 0 {
            taken[field.word] |= field.mask;
            fields.push((field, field.get(config)));
        }
    }
    fields.sort_by_key(|(field, _)| (field.word, field.mask.trailing_zeros()));
    fields
}

fn has_term_for(part: &Part, field: &Field) -> bool {
    let mut terms = part.terms().unwrap_or_default().split(',');
    terms.any(|term| term.split('=').next() == Some(&field.name))
}

/// Other ways to type `event`: as a raw code, and as terms. Each is resolved again, and kept only
/// if it gives the same attrs.
pub fn spellings(resolver: Resolver, event: &Event) -> Vec<String> {
    let Some(part) = event.parts.first() else {
        return Vec::new();
    };
    let Ok(config) = part.config else {
        return Vec::new();
    };
    let modifiers = modifiers(part.flags);

    let mut spellings = Vec::new();
    if part.pmu.class == Class::Core {
        let colon = if modifiers.is_empty() { "" } else { ":" };
        let raw = format!("r{:x}{colon}{modifiers}", config[0]);
        if means(resolver, &raw, event) {
            spellings.push(raw);
        }
    }

    let fields = decode(part);
    let by_field = terms(
        fields
            .iter()
            .map(|(field, value)| (field.name.as_str(), *value)),
    );
    let by_word = terms(Field::WORDS.into_iter().zip(config));
    for terms in [by_field, by_word] {
        let text = format!("{}/{terms}/{modifiers}", pmu_pattern(event));
        if !terms.is_empty() && means(resolver, &text, event) {
            spellings.push(text);
            break;
        }
    }
    spellings
}

/// Whether `text` resolves to `event` and nothing else.
fn means(resolver: Resolver, text: &str, event: &Event) -> bool {
    let Ok(request) = Request::new(resolver.quietly(), &Query::of_events(text)) else {
        return false;
    };
    matches!(&request.columns.raw[..], [column] if column.event.counts_same_as(event))
}

/// What would select the PMUs of an event that has some, before a slash.
fn pmu_pattern(event: &Event) -> &str {
    let first = &event.parts[0];
    if event.parts.len() == 1 {
        return &first.pmu.name;
    }
    // A table's name for a family may have a comma, which cannot be typed in a list.
    if let Some(family) = first.table_event().and_then(|event| event.pmu())
        && !family.contains(',')
    {
        return family;
    }
    first
        .pmu
        .name
        .rsplit_once('_')
        .map_or("", |(family, _)| family)
}

/// Writes `event=0xc0,umask=0x1`. A value of 0 is left out, unless it is the first.
fn terms<'a>(values: impl Iterator<Item = (&'a str, u64)>) -> String {
    let mut terms = Vec::new();
    for (name, value) in values {
        if terms.is_empty() || value != 0 {
            terms.push(format!("{name}={value:#x}"));
        }
    }
    terms.join(",")
}

/// The modifiers that would give these flags.
fn modifiers(flags: Flags) -> String {
    let mut letters = included(&[
        ('u', flags.exclude_user),
        ('k', flags.exclude_kernel),
        ('h', flags.exclude_hv),
    ]);
    letters += &included(&[('G', flags.exclude_guest), ('H', flags.exclude_host)]);
    for (letter, is_set) in [
        ('I', flags.exclude_idle),
        ('D', flags.pinned),
        ('e', flags.exclusive),
    ] {
        if is_set {
            letters.push(letter);
        }
    }
    letters
}

/// The letters of those alternatives that are not excluded. If none is, no letter is needed.
fn included(alternatives: &[(char, bool)]) -> String {
    let kept = alternatives.iter().filter(|(_, is_excluded)| !is_excluded);
    let letters: String = kept.map(|(letter, _)| letter).collect();
    if letters.len() == alternatives.len() {
        String::new()
    } else {
        letters
    }
}
