//! Which PMUs are instances of one design, so that their counts may be added.
//!
//! Unrelated PMUs use the same names for different things. `c6-residency` is a core's sleep on
//! `cstate_core` and a whole package's on `cstate_pkg`, and their sum means nothing.

use super::catalog::Catalog;
use super::{Error, Part};
use crate::host::Class;

/// Some of an event's parts, with the text that selects just their PMUs before a slash.
pub(super) struct Family {
    pub pattern: String,
    pub parts: Vec<Part>,
}

/// Sorts `parts` into the sets that may be summed. Returns nothing if all of them may be.
pub(super) fn divide(catalog: &Catalog, parts: &[Part]) -> Result<Vec<Family>, Error> {
    let families = sort_into_families(parts);
    if families.len() < 2 {
        return Ok(Vec::new());
    }

    // A row's name has to select the same PMUs when it is typed again. Where the family's pattern
    // would select more, each instance gets a row under its own name.
    let mut named = Vec::new();
    for family in families {
        if family.parts.len() > 1
            && catalog.pmus_named(&family.pattern)?.len() == family.parts.len()
        {
            named.push(family);
            continue;
        }
        for part in family.parts {
            named.push(Family {
                pattern: part.pmu.name.clone(),
                parts: vec![part],
            });
        }
    }
    Ok(named)
}

fn sort_into_families(parts: &[Part]) -> Vec<Family> {
    let mut families: Vec<Family> = Vec::new();
    for part in parts {
        let pattern = match part.pmu.class {
            // The kinds of core of a hybrid CPU count the same work, each for a share of it.
            Class::Core => "default_core".to_owned(),
            _ => pattern_for(&part.pmu.name),
        };
        let kin = families.iter_mut().find(|family| {
            family.pattern == pattern && family.parts[0].scale_and_unit() == part.scale_and_unit()
        });
        match kin {
            Some(family) => family.parts.push(part.clone()),
            None => families.push(Family {
                pattern,
                parts: vec![part.clone()],
            }),
        }
    }
    families
}

/// A PMU's name without its instance numbers: `uncore_imc` for `uncore_imc_3`, and
/// `hisi_sccl*_ddrc*` for `hisi_sccl3_ddrc0`.
fn pattern_for(pmu: &str) -> String {
    let mut words: Vec<&str> = pmu.split('_').collect();
    while words.len() > 1 && words.last().is_some_and(|word| is_instance(word)) {
        words.pop();
    }
    let mut pattern = Vec::new();
    for word in words {
        let stem = word.trim_end_matches(|c: char| c.is_ascii_digit());
        // The number in `amd_l3` is a cache's level, and the one in `smmuv3` is a version.
        if stem == word || stem == "l" || stem.ends_with('v') {
            pattern.push(word.to_owned());
        } else {
            pattern.push(format!("{stem}*"));
        }
    }
    pattern.join("_")
}

/// Drivers tell instances apart by a number, or by an address in hex.
fn is_instance(word: &str) -> bool {
    let is_number = word.bytes().all(|c| c.is_ascii_digit());
    let is_address = word.len() > 2 && word.bytes().all(|c| c.is_ascii_hexdigit());
    is_number || (is_address && word.bytes().any(|c| c.is_ascii_digit()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_names_that_drivers_give_lose_only_their_instance_numbers() {
        for (pmu, pattern) in [
            ("cstate_pkg", "cstate_pkg"),
            ("amd_l3", "amd_l3"),
            ("amd_umc_11", "amd_umc"),
            ("uncore_m2m_0", "uncore_m2m"),
            ("uncore_imc_free_running_1", "uncore_imc_free_running"),
            ("ali_drw_40021000", "ali_drw"),
            ("smmuv3_pmcg_ff88840", "smmuv3_pmcg"),
            ("arm_cmn_0", "arm_cmn"),
            ("hisi_sccl3_ddrc0_1", "hisi_sccl*_ddrc*"),
            ("mac_iod0_mac1_ch2", "mac_iod*_mac*_ch*"),
        ] {
            assert_eq!(pattern_for(pmu), pattern);
        }
    }
}
