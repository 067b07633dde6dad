//! Tells which generic event a column counts, by whatever name it was asked for.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use perf_event_open_sys::bindings as perf;

use crate::grammar::spec::{self, EventRef, EventSpec, Term};
use crate::results::{LayoutColumn, LayoutColumnId};
use crate::table::generic::{self, Code};
use crate::text::integer;

/// The rest of a generic event's config names the kind of core.
const EVENT_BITS: u64 = 0xffff_ffff;
/// These terms choose the CPUs whose counts make up a value.
const PLACING_TERMS: [&str; 2] = ["cpu", "percore"];

/// For a generic event's name, the vendors' names for the same thing. These are names and not codes,
/// because a layout does not say which CPU its codes are for.
static COUNTERPARTS: LazyLock<BTreeMap<&str, Vec<&str>>> = LazyLock::new(|| {
    let text = include_str!("../../../pmu-events/counterparts.json");
    serde_json::from_str(text).expect("the tests read this file")
});

/// A candidate is a column that counts a generic event, and so may be one half of an obvious ratio.
pub struct Candidate<'a> {
    pub id: LayoutColumnId,
    pub column: &'a LayoutColumn,
    pub code: Code,
    /// Those of its terms that choose CPUs, each as a name and a value.
    placing: BTreeMap<&'a str, Option<&'a str>>,
}

impl<'a> Candidate<'a> {
    /// A column's name is no guide to what it counts, since a user can choose that.
    pub fn of(id: LayoutColumnId, column: &'a LayoutColumn) -> Option<Self> {
        let typed = spec::parse(&column.spec).ok()?.pop()?.events.pop()?;
        let mut placing = BTreeMap::new();
        for term in typed.terms.iter().flatten() {
            if PLACING_TERMS.contains(&term.name) {
                placing.insert(term.name, term.value);
            }
        }
        let code = code_in_encoding(column).or_else(|| code_by_name(unaltered_event(&typed)?))?;
        Some(Self {
            id,
            column,
            code,
            placing,
        })
    }

    /// Whether the two are counted in the same cgroup and on the same CPUs.
    pub fn is_placed_like(&self, other: &Self) -> bool {
        self.column.cgroup == other.column.cgroup && self.placing == other.placing
    }

    /// Whether the two are counted by the same PMUs, which leave out the same modes.
    pub fn has_modes_of(&self, other: &Self) -> bool {
        modes(self.column).eq(modes(other.column))
    }
}

fn modes(column: &LayoutColumn) -> impl Iterator<Item = (&String, &Vec<String>)> {
    let encodings = column.encodings.iter();
    encodings.map(|encoding| (&encoding.pmu, &encoding.excludes))
}

/// The generic event that the kernel was asked for, unless it was given the CPU's own code.
fn code_in_encoding(column: &LayoutColumn) -> Option<Code> {
    let encoding = column.encodings.first()?;
    let config = integer(encoding.config.as_ref()?)? & EVENT_BITS;
    match encoding.kind? {
        perf::PERF_TYPE_HARDWARE => Some(Code::Hardware(config)),
        perf::PERF_TYPE_HW_CACHE => Some(Code::Cache(config)),
        perf::PERF_TYPE_SOFTWARE => Some(Code::Software(config)),
        _ => None,
    }
}

/// The event in `event` or `pmu/event/`, unless a term such as `cmask=2` makes it count something else.
fn unaltered_event<'a>(typed: &EventSpec<'a>) -> Option<&'a str> {
    let is_harmless = |term: &Term| term.name == "name" || PLACING_TERMS.contains(&term.name);
    let terms = typed.terms.iter().flatten();
    let others: Vec<&Term> = terms.filter(|term| !is_harmless(term)).collect();
    match (typed.refers_to, &others[..]) {
        (EventRef::Name(event), []) => Some(event),
        (EventRef::Name(_pmu), [event]) if event.value.is_none() => Some(event.name),
        _ => None,
    }
}

/// The generic hardware event that has this name, or of which it is a vendor's counterpart.
fn code_by_name(name: &str) -> Option<Code> {
    if let Some(code @ Code::Hardware(_)) = generic::lookup(name) {
        return Some(code);
    }
    for (generic_name, counterparts) in COUNTERPARTS.iter() {
        if counterparts
            .iter()
            .any(|own| own.eq_ignore_ascii_case(name))
        {
            return generic::lookup(generic_name);
        }
    }
    None
}
