//! Events that are read as a ratio, such as branches and their misses.
//!
//! In one group the two err alike, and much of the error cancels.

use super::pool::Claim;
use crate::events::{BundleKind, Origin, Part};
use crate::sys::Attr;
use crate::table::generic::{self, Code};

/// The generic events that count attempts, each with the one that counts their failures.
const HARDWARE_PAIRS: [(u64, u64); 2] = [
    (generic::BRANCHES, generic::BRANCH_MISSES),
    (generic::CACHE_REFERENCES, generic::CACHE_MISSES),
];

/// The bit that turns a generic cache event's accesses into its misses.
const CACHE_MISS: u64 = 1 << 16;

/// Joins each lone event that counts misses to the lone one that counts the attempts, as if a
/// metric had asked for both.
pub(super) fn join(mut claims: Vec<Claim>) -> Vec<Claim> {
    let mut index = 0;
    while index < claims.len() {
        if let Some(attempts) = attempts_for(index, &claims) {
            let misses = claims.remove(index);
            let attempts = &mut claims[attempts - usize::from(attempts > index)];
            attempts.parts.extend(misses.parts);
            attempts.bundle = Some(BundleKind::Metric);
        } else {
            index += 1;
        }
    }
    claims
}

/// The claim that the one at `index` should join, if there is one.
fn attempts_for(index: usize, claims: &[Claim]) -> Option<usize> {
    let misses = lone_part(&claims[index])?;
    if !counts_misses(misses) {
        return None;
    }
    // An event that a bundle has too is read from there, and would otherwise take a second counter.
    let mut bundled = claims
        .iter()
        .filter(|claim| claim.bundle.is_some())
        .flat_map(|claim| &claim.parts);
    let attempts = claims
        .iter()
        .position(|claim| lone_part(claim).is_some_and(|attempts| is_pair(attempts, misses)))?;
    let attempts_part = claims[attempts].parts[0].part;
    let is_bundled =
        bundled.any(|each| is_pair(each.part, misses) || is_pair(attempts_part, each.part));
    (!is_bundled).then_some(attempts)
}

fn lone_part<'a>(claim: &Claim<'a>) -> Option<&'a Part> {
    let part = claim.parts.first()?.part;
    let is_free = claim.bundle.is_none() && !part.flags.pinned && !part.flags.exclusive;
    is_free.then_some(part)
}

fn counts_misses(part: &Part) -> bool {
    match part.origin {
        Origin::Generic(Code::Cache(config)) => config & CACHE_MISS != 0,
        _ => HARDWARE_PAIRS.iter().any(|&(_, misses)| is(part, misses)),
    }
}

fn is_pair(attempts: &Part, misses: &Part) -> bool {
    if attempts.flags != misses.flags {
        return false;
    }
    match (&attempts.origin, &misses.origin) {
        (Origin::Generic(Code::Cache(all)), Origin::Generic(Code::Cache(missed))) => {
            all != missed && all | CACHE_MISS == *missed
        }
        _ => HARDWARE_PAIRS
            .iter()
            .any(|&(all, missed)| is(attempts, all) && is(misses, missed)),
    }
}

/// Whether `part` is this generic hardware event, or the vendor's event behind it.
fn is(part: &Part, config: u64) -> bool {
    if let Origin::Generic(code) = part.origin {
        return code == Code::Hardware(config);
    }
    let twin = part.pmu.vendor_config(Some(Attr::HARDWARE), config);
    twin.is_some() && twin == part.vendor_config()
}
