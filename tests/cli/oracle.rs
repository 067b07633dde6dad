//! `describe --json` against what perf 7.3 asks the kernel for.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::oracle::{self, Machine, rows};
use crate::support::{PMUCTL, Run, linux_tables_or_skip, pmuctl};

/// A table for whose events perf's encodings were recorded, with the machine that perf saw.
struct Table {
    name: String,
    machine: Machine,
}

fn all_tables() -> Vec<Table> {
    let mut tables = Vec::new();
    for [name, cpuid, sysfs, _] in rows("encodings/index.tsv") {
        let machine = Machine::unpack(&sysfs, &cpuid);
        tables.push(Table { name, machine });
    }
    tables
}

/// `describe --json`, with the tables in `tree` if there is one, and else with the built-in ones.
fn describe(tree: Option<&Path>) -> Command {
    let mut command = pmuctl(["describe", "--json"]);
    if let Some(tree) = tree {
        command.env("PMUCTL_TABLES", tree);
    }
    command
}

fn objects(command: &mut Command) -> Vec<Value> {
    serde_json::from_str(&command.succeed().stdout).unwrap()
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or("null").to_owned()
}

fn names(objects: &[Value]) -> BTreeSet<String> {
    objects.iter().map(|object| text(&object["name"])).collect()
}

/// An object as a row of encodings/, where `amd_umc` stands for all of its instances.
fn encoding(object: &Value) -> [String; 5] {
    let mut row = ["name", "pmu", "config", "config1", "config2"].map(|key| text(&object[key]));
    if row[1].starts_with("amd_umc") {
        row[1] = "amd_umc".into();
    }
    row
}

/// Gives every event of `table` to `describe`, which must answer with perf's rows and no others.
fn describe_as_perf_does(table: &Table, describe: &mut Command) -> Vec<Value> {
    let expected = BTreeSet::from_iter(rows::<5>(&format!("encodings/{}.tsv", table.name)));
    let events: BTreeSet<&String> = expected.iter().map(|[name, ..]| name).collect();
    let described = objects(describe.args(events));
    let found: BTreeSet<_> = described.iter().map(encoding).collect();
    let differing: Vec<_> = found.symmetric_difference(&expected).collect();
    assert!(differing.is_empty(), "{}: {differing:#?}", table.name);
    described
}

/// The encodings must be perf's both when the model is named and when it is the host's.
fn check_encodings(table: &Table, tree: Option<&Path>) {
    describe_as_perf_does(table, describe(tree).args(["--model", &table.name]));
    describe_as_perf_does(table, describe(tree).envs(table.machine.variables()));
}

#[test]
fn built_in_events_encode_as_in_perf() {
    for table in all_tables() {
        check_encodings(&table, None);
    }
}

#[test]
fn loaded_events_encode_as_in_perf() {
    let Some(linux) = linux_tables_or_skip("all of it") else {
        return;
    };
    for table in all_tables() {
        check_encodings(&table, Some(&linux));
    }
}

#[test]
fn built_in_tables_list_perfs_events_and_the_required_ones_only() {
    for table in all_tables() {
        let mut expected = BTreeSet::new();
        for [event, ..] in rows::<5>(&format!("encodings/{}.tsv", table.name)) {
            expected.insert(event);
        }
        for [owner, event, _] in rows("required-events.tsv") {
            if owner == table.name {
                expected.insert(event.to_lowercase());
            }
        }
        for [owner, event] in rows("rejected-events.tsv") {
            if owner == table.name {
                expected.insert(event);
            }
        }
        let mut list = pmuctl(["list", "--json", "--deprecated", "--kind", "vendor"]);
        let mut listed = objects(list.args(["--model", &table.name]));
        // The machine on which perf's answers were recorded had none of Intel's uncore PMUs.
        listed.retain(|event| !text(&event["pmu"]).starts_with("uncore_"));
        assert_eq!(names(&listed), expected, "{}", table.name);
    }
}

#[test]
fn required_events_resolve_under_the_names_typed() {
    let mut tables: BTreeMap<String, Vec<[String; 2]>> = BTreeMap::new();
    for [table, name, config] in rows("required-events.tsv") {
        tables.entry(table).or_default().push([name, config]);
    }
    for (table, expected) in tables {
        let events = expected.iter().map(|[name, _]| name);
        let mut found = Vec::new();
        for object in objects(describe(None).args(["--model", &table]).args(events)) {
            found.push([text(&object["name"]), text(&object["config"])]);
        }
        assert_eq!(found, expected, "{table}");
    }
}

/// Our answer where perf's is marked as a quirk: each attr's PMU, config and config1. An error has
/// no attrs.
fn instead_of_quirk(spec: &str) -> &'static [[&'static str; 3]] {
    match spec {
        // perf ORs the two values of a field, which gives a third event that nobody asked for.
        "cpu/ls_locks.bus_lock,umask=0x2/" => &[["cpu", "0x225", "0x0"]],
        "cpu/event=0x1,event=0x2/" => &[["cpu", "0x2", "0x0"]],
        "cpu/mem-loads,ldlat=64/p" => &[["cpu", "0x100b", "0x40"]],
        // perf counts only the time that the task spent on the big cores.
        "r3c" => &[["cpu_atom", "0x3c", "0x0"], ["cpu_core", "0x3c", "0x0"]],
        "ls_ret_cpuid:" | "{ls_ret_cpuid,ls_smi_rx" => &[],
        _ => panic!("no answer for the quirk in {spec}"),
    }
}

/// The attrs that a line of syntax.jsonl must give. There are none if it must be refused.
fn expected_attrs(case: &Value) -> Vec<Value> {
    if case.get("quirk").is_none() {
        return case["attrs"].as_array().cloned().unwrap_or_default();
    }
    let mut attrs = Vec::new();
    for [pmu, config, config1] in instead_of_quirk(&text(&case["spec"])) {
        attrs.push(json!({"pmu": pmu, "config": config, "config1": config1}));
    }
    attrs
}

/// How our answer to a line of syntax.jsonl differs from the one that is expected.
fn syntax_faults(case: &Value, describe: &mut Command) -> Vec<String> {
    let spec = text(&case["spec"]);
    let ran = describe.arg(&spec).run();
    let found: Vec<Value> = serde_json::from_str(&ran.stdout).unwrap_or_default();
    let expected = expected_attrs(case);
    let expected_code = if expected.is_empty() { 1 } else { 0 };

    let mut faults = Vec::new();
    if ran.code != expected_code || found.len() != expected.len() {
        faults.push(format!(
            "{spec}: {} attrs for {}; {}",
            found.len(),
            expected.len(),
            ran.stderr
        ));
    }
    for (found, expected) in found.iter().zip(&expected) {
        for (key, value) in expected.as_object().unwrap() {
            // The name is perf's own label, and precision matters only to sampling.
            let is_compared = key != "name" && key != "precise_ip";
            if is_compared && found.get(key) != Some(value) {
                faults.push(format!("{spec}: {key} is {}, not {value}", found[key]));
            }
        }
    }
    faults
}

#[test]
fn event_syntax_means_what_it_does_in_perf_but_for_its_quirks() {
    let mut machines = BTreeMap::new();
    let mut faults = Vec::new();
    for line in oracle::read("syntax.jsonl").lines() {
        let case: Value = serde_json::from_str(line).unwrap();
        let sysfs = text(&case["machine"]);
        let cpuid = text(&case["cpuid"]);
        let mut command = describe(None);
        let machine = machines
            .entry((sysfs.clone(), cpuid.clone()))
            .or_insert_with(|| Machine::unpack(&sysfs, &cpuid));
        faults.extend(syntax_faults(&case, command.envs(machine.variables())));
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

fn attr(object: &Value) -> [String; 4] {
    ["pmu", "config", "config1", "config2"].map(|key| text(&object[key]))
}

/// Each spelling that `describe` offers for an event must give that event's attr.
fn check_spellings(table: &Table, tree: Option<&Path>) {
    let variables = table.machine.variables();
    let mut spellings = Vec::new();
    let mut expected = Vec::new();
    for event in describe_as_perf_does(table, describe(tree).envs(variables)) {
        let offered = event["spellings"].as_array().unwrap();
        assert!(!offered.is_empty(), "{event}");
        for spelling in offered {
            spellings.push(text(spelling));
            expected.push(attr(&event));
        }
    }
    let described = objects(describe(tree).envs(variables).args(spellings));
    let found: Vec<_> = described.iter().map(attr).collect();
    assert_eq!(found, expected, "{}", table.name);
}

#[test]
fn every_spelling_of_a_built_in_event_resolves_back_to_the_same_attr() {
    for table in all_tables() {
        check_spellings(&table, None);
    }
}

#[test]
fn every_spelling_of_a_loaded_event_resolves_back_to_the_same_attr() {
    let Some(linux) = linux_tables_or_skip("all of it") else {
        return;
    };
    for table in all_tables() {
        check_spellings(&table, Some(&linux));
    }
}

/// Each CPU id with the name of its table, or `-`. That is perf's choice, but where Linux's mapfile
/// disagrees with its kernel.
fn right_tables() -> Vec<[String; 2]> {
    // arch/x86/kernel/cpu/amd.c and arch/arm64/include/asm/cputype.h say which CPUs these are.
    let corrections = BTreeMap::from([
        ("AuthenticAMD-25-30-0", "amdzen3"),
        ("AuthenticAMD-25-3F-0", "amdzen3"),
        ("AuthenticAMD-26-D0-0", "amdzen5"),
        ("0x00000000410fd840", "neoverse-v3"),
    ]);
    let mut choices = rows("cpuids.tsv");
    for [cpuid, table] in &mut choices {
        if let Some(&right) = corrections.get(cpuid.as_str()) {
            *table = right.to_owned();
        }
    }
    choices
}

fn list_models() -> Command {
    pmuctl(["list", "--models", "--json"])
}

/// The model that `list --models` marks as this CPU's, or `-`.
fn chosen_table(list_models: &mut Command, cpuid: &str) -> String {
    for model in objects(list_models.env("PERF_CPUID", cpuid)) {
        if model["current"] == true {
            return text(&model["name"]);
        }
    }
    "-".to_owned()
}

/// Linux's mapfiles with an empty folder for every row, so that each choice can be seen.
fn tree_with_every_folder(linux: &Path) -> TempDir {
    let tree = tempfile::tempdir().unwrap();
    for arch in ["x86", "arm64"] {
        let mapfile =
            fs::read_to_string(linux.join("arch").join(arch).join("mapfile.csv")).unwrap();
        for line in mapfile.lines() {
            if line.ends_with(",core")
                && let Some(folder) = line.split(',').nth(2)
            {
                fs::create_dir_all(tree.path().join(arch).join(folder)).unwrap();
            }
        }
        fs::write(tree.path().join(arch).join("mapfile.csv"), mapfile).unwrap();
    }
    tree
}

#[test]
fn cpus_get_the_right_built_in_table_or_none() {
    for [cpuid, table] in right_tables() {
        // Only Linux's catch-all row gives this model a table. Its kernel does not know it.
        let expected = if cpuid == "AuthenticAMD-26-30-0" {
            "-"
        } else {
            &table
        };
        assert_eq!(
            chosen_table(&mut list_models(), &cpuid),
            expected,
            "{cpuid}"
        );
    }
}

#[test]
fn cpus_get_the_right_table_of_linuxs() {
    let Some(linux) = linux_tables_or_skip("all of it") else {
        return;
    };
    let tree = tree_with_every_folder(&linux);
    for [cpuid, table] in right_tables() {
        let chosen = chosen_table(list_models().env("PMUCTL_TABLES", tree.path()), &cpuid);
        assert_eq!(chosen, table, "{cpuid}");
    }
}

#[test]
#[ignore = "needs strace"]
fn stat_asks_the_kernel_for_the_vendors_code() {
    let zen4 = Machine::unpack("zen4", "AuthenticAMD-25-11-1");
    let trace = Command::new("strace")
        .args(["-f", "-X", "raw", "-e", "trace=perf_event_open"])
        .args([PMUCTL, "stat", "-e", "ls_ret_cpuid", "--", "true"])
        .envs(zen4.variables())
        .run()
        .stderr;
    let is_the_event = |call: &str| call.contains("{type=0x4,") && call.contains(" config=0x27,");
    assert!(trace.lines().any(is_the_event), "{trace}");
}
