//! The built-in models: that they are Linux's, their names, and the CPUs that have none.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{folder, values};
use crate::support::{Run, linux_tables_or_skip, pmuctl};

/// An Intel CPU that no table knows.
const NO_TABLE: &str = "GenuineIntel-6-F7-0";

/// Each folder that Linux's mapfiles name, after its architecture.
fn linux_folders(linux: &Path) -> BTreeSet<(&'static str, String)> {
    let mut folders = BTreeSet::new();
    for arch in ["x86", "arm64"] {
        let mapfile = fs::read_to_string(linux.join("arch").join(arch).join("mapfile.csv"));
        for line in mapfile
            .unwrap()
            .lines()
            .filter(|line| line.ends_with(",core"))
        {
            folders.insert((arch, line.split(',').nth(2).unwrap().to_owned()));
        }
    }
    folders
}

/// A tree that gives one of Linux's folders, under the name `copy`, to a CPU with no built-in table.
/// Nothing that is built in can then show through.
fn lone_copy(linux: &Path, arch: &str, name: &str) -> TempDir {
    let cpu = if arch == "x86" {
        "GenuineIntel-6-F7"
    } else {
        "0x00000000410fdff0"
    };
    let tree = folder(&[(
        &format!("{arch}/mapfile.csv"),
        &format!("{cpu},v1,copy,core"),
    )]);
    let theirs = linux.join("arch").join(arch);
    let ours = tree.path().join(arch);
    symlink(theirs.join(name), ours.join("copy")).unwrap();
    for entry in fs::read_dir(&theirs).unwrap() {
        let file = entry.unwrap().path();
        if file
            .extension()
            .is_some_and(|extension| extension == "json")
        {
            symlink(&file, ours.join(file.file_name().unwrap())).unwrap();
        }
    }
    tree
}

/// The facts of each vendor event or metric, as one line of text.
fn facts(model: &str, tree: Option<&Path>, kind: &str, keys: &[&str]) -> BTreeSet<String> {
    let mut list = pmuctl([
        "list",
        "--json",
        "--deprecated",
        "--kind",
        kind,
        "--model",
        model,
    ]);
    if let Some(tree) = tree {
        list.env("PMUCTL_TABLES", tree);
    }
    let rows = values(list.succeed(), keys);
    rows.as_array()
        .unwrap()
        .iter()
        .map(Value::to_string)
        .collect()
}

#[test]
#[ignore = "needs Linux's tables, and is slow"]
fn every_model_of_linuxs_is_built_in_with_the_same_names_and_terms() {
    const EVENT: [&str; 5] = ["name", "pmu", "terms", "topic", "deprecated"];
    let Some(linux) = linux_tables_or_skip("all of it") else {
        return;
    };
    let folders = linux_folders(&linux);
    assert!(folders.len() >= 75);
    for (arch, name) in folders {
        let tree = lone_copy(&linux, arch, &name);
        let theirs = facts("copy", Some(tree.path()), "vendor", &EVENT);
        let mut ours = facts(&name, None, "vendor", &EVENT);
        if name == "fujitsu/monaka" {
            // The names that Linux has dropped stay, as deprecated ones.
            ours.retain(|event| theirs.contains(event) || !event.ends_with(",true]"));
        }
        assert_eq!(
            Vec::from_iter(ours.symmetric_difference(&theirs)),
            [""; 0],
            "{name}"
        );

        let theirs = facts("copy", Some(tree.path()), "metric", &["name"]);
        let ours = facts(&name, None, "metric", &["name"]);
        assert_eq!(Vec::from_iter(theirs.difference(&ours)), [""; 0], "{name}");
    }
}

#[test]
fn nicknames_lead_to_their_tables_and_are_shown() {
    let listed = values(
        pmuctl(["list", "--models", "--json"]).run(),
        &["name", "nicknames"],
    );
    let printed = pmuctl(["list", "--models"]).succeed().stdout;
    for (nickname, table) in [
        ("rome", "amdzen2"),
        ("milan", "amdzen3"),
        ("genoa", "amdzen4"),
        ("turin", "amdzen5"),
        ("spr", "sapphirerapids"),
        ("clx", "cascadelakex"),
        ("skx", "skylakex"),
        ("graviton3", "neoverse-v1"),
        ("graviton4", "neoverse-n2-v2"),
        ("grace", "neoverse-n2-v2"),
        ("axion", "neoverse-n2-v2"),
        ("cobalt100", "neoverse-n2-v2"),
    ] {
        let ran = pmuctl(["list", "--models", "--json", "--model", nickname]).run();
        let marked = values(ran, &["name", "current"]);
        assert!(
            marked.as_array().unwrap().contains(&json!([table, true])),
            "{nickname}"
        );

        let row = listed
            .as_array()
            .unwrap()
            .iter()
            .find(|row| row[0] == table)
            .unwrap();
        assert!(
            row[1].as_array().unwrap().contains(&json!(nickname)),
            "{row}"
        );
        assert!(printed.contains(nickname), "{printed}");
    }

    let doctor = pmuctl(["doctor"])
        .env("PERF_CPUID", "AuthenticAMD-25-11-1")
        .run()
        .stdout;
    assert!(doctor.contains("amdzen4 (for genoa"), "{doctor}");
}

#[test]
fn a_pmu_that_is_not_arms_gets_none_of_arms_codes() {
    let describe = |midr| pmuctl(["describe", "--json", "--model", midr, "l1d_cache_refill"]).run();
    assert_eq!(
        values(describe("0x410fdff0"), &["config"]),
        json!([["0x3"]])
    );

    let apple_m1 = describe("0x611f0221");
    assert!(
        apple_m1.code == 1 && apple_m1.stderr.contains("no event table"),
        "{apple_m1:#?}"
    );
}

#[test]
fn a_cpu_with_no_table_is_told_so_and_not_that_it_lacks_the_name() {
    for (flag, name) in [("-e", "l2_rqsts.references"), ("-M", "tma_retiring")] {
        let ran = pmuctl(["plan", "--model", NO_TABLE, flag, name]).run();
        let said = &ran.stderr;
        assert!(
            ran.code != 0 && said.contains("no event table") && said.contains("--tables"),
            "{said}"
        );
        assert!(
            !said.contains("not of") && !said.contains("not to"),
            "{said}"
        );

        let said = pmuctl(["plan", "--model", "genoa", flag, name])
            .run()
            .stderr;
        assert!(
            said.contains("alderlake") && said.contains("amdzen4"),
            "{said}"
        );
    }
}

#[test]
fn an_event_with_a_doubtful_code_warns_and_its_sound_twin_does_not() {
    for (model, doubtful, sound) in [
        (
            "skx",
            "fp_arith_inst_retired.8_flops",
            "fp_arith_inst_retired.4_flops",
        ),
        (
            "arl",
            "cpu_core/br_inst_retired.cond_taken_fwd/",
            "cpu_core/br_inst_retired.all_branches/",
        ),
        (
            "zen6",
            "fp_ret_sse_avx_ops.packed_half_flops",
            "fp_ret_sse_avx_ops.packed_double_flops",
        ),
    ] {
        let ran = pmuctl(["describe", "--json", "--model", model, doubtful, sound]).run();
        let found = values(ran, &["config", "caveats"]);
        assert_eq!(found[0][0], found[1][0]);
        assert!(
            found[0][1] != json!([]) && found[1][1] == json!([]),
            "{found}"
        );
    }
}

#[test]
fn the_groups_of_a_system_pmu_are_listed_only_where_it_is() {
    let sysfs = folder(&[
        ("bus/event_source/devices/arm_cmn_0/type", "13"),
        ("bus/event_source/devices/arm_cmn_0/cpumask", "0"),
        ("bus/event_source/devices/arm_cmn_0/identifier", "43601"),
    ]);
    let mut list = pmuctl(["list", "--json", "--kind", "group"]);
    list.env("SYSFS_PATH", sysfs.path())
        .env("PERF_CPUID", "0x411fd401");
    let groups = values(list.run(), &["name"]);
    let groups = groups.as_array().unwrap();
    assert!(
        groups.contains(&json!(["cmn"])) && !groups.contains(&json!(["ali_drw"])),
        "{groups:?}"
    );
}
