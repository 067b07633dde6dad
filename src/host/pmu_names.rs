//! What can be told about a PMU from its name alone.

use crate::built_in::PMUS;
use crate::table::facts::StandIn;

/// Whether `name` is an instance of `family`: `amd_umc_1` of `amd_umc`, `uncore_cha_12` of `cha`,
/// or `hisi_sccl3_ddrc0` of `hisi_sccl,ddrc`, where the comma stands for a number.
pub fn matches_pmu(family: &str, name: &str) -> bool {
    let mut rest = without_uncore(name);
    for (index, piece) in without_uncore(family).split(',').enumerate() {
        if index > 0 {
            rest = rest.trim_start_matches(|c: char| c.is_ascii_digit() || c == '_');
        }
        match rest.strip_prefix(piece) {
            Some(after) => rest = after,
            None => return false,
        }
    }
    // A number may follow at once, as in `imx8_ddr0`, but must not lengthen the family's own.
    let mut suffixes = rest.split('_');
    let glued = suffixes.next().unwrap_or_default();
    let ends_in_number = family.ends_with(|c: char| c.is_ascii_digit());
    if !glued.is_empty() && (ends_in_number || !is_number(glued)) {
        return false;
    }
    suffixes.all(|suffix| is_number(suffix) || is_address(suffix))
}

fn without_uncore(name: &str) -> &str {
    name.strip_prefix("uncore_").unwrap_or(name)
}

fn is_number(text: &str) -> bool {
    text.bytes().all(|c| c.is_ascii_digit())
}

/// Two hex digits are too few for an address: they would make `amd_df` an instance of `amd`.
fn is_address(text: &str) -> bool {
    text.len() > 2 && text.bytes().all(|c| c.is_ascii_hexdigit())
}

fn all_stand_ins() -> impl Iterator<Item = &'static StandIn> {
    PMUS.iter().flat_map(|facts| facts.stand_ins)
}

/// Whether `name` is that of one of a hybrid CPU's core PMUs, such as `cpu_atom`.
pub fn is_kind_of_core(name: &str) -> bool {
    let hybrids = PMUS.iter().filter(|facts| facts.stand_ins.len() > 1);
    hybrids
        .flat_map(|facts| facts.stand_ins)
        .any(|kind| kind.name == name)
}

/// The name that tables use for a core PMU whose own name varies with the firmware.
pub fn usual_name(name: &str) -> Option<&'static str> {
    let stands_for_it = |stand_in: &&StandIn| {
        stand_in
            .prefix
            .is_some_and(|prefix| name.starts_with(prefix))
    };
    all_stand_ins()
        .find(stands_for_it)
        .map(|stand_in| stand_in.name)
}

/// Whether a PMU of this name would be a core PMU.
pub fn is_core_name(name: &str) -> bool {
    usual_name(name).is_some() || all_stand_ins().any(|stand_in| stand_in.name == name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn instances_match_their_family_and_no_other() {
        let same = [
            ("amd_umc", "amd_umc_11"),
            ("cha_0", "uncore_cha_0"),
            ("uncore_cha", "uncore_cha_12"),
            ("hisi_sccl,ddrc", "hisi_sccl3_ddrc0_1"),
            ("imx8_ddr", "imx8_ddr0"),
            ("ali_drw", "ali_drw_40021000"),
        ];
        let different = [
            ("amd", "amd_df"),
            ("cpu", "cpu_core"),
            ("cha_1", "uncore_cha_12"),
            ("uncore_imc", "uncore_imc_free_running_0"),
        ];
        for (family, name) in same {
            assert!(matches_pmu(family, name), "{family} {name}");
        }
        for (family, name) in different {
            assert!(!matches_pmu(family, name), "{family} {name}");
        }
    }
}
