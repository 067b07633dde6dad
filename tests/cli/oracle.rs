//! `describe --json` against what perf 7.3 asks the kernel for.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Run, pmuctl, reference};

/// The oracle's tables that are not built in.
const LOADED_ONLY: [&str; 2] = ["alderlake", "a64fx"];

/// The lines of one of the oracle's TSV files, less the header.
fn rows<const N: usize>(file: &str) -> Vec<[String; N]> {
    let text = fs::read_to_string(reference().join("oracle").join(file)).unwrap();
    let row = |line: &str| {
        line.split('\t')
            .map(str::to_owned)
            .collect::<Vec<_>>()
            .try_into()
            .unwrap()
    };
    text.lines().skip(1).map(row).collect()
}

fn on_machine(mut command: Command, sysfs: &str, cpuid: &str) -> Command {
    command
        .env("SYSFS_PATH", reference().join("oracle/sysfs").join(sysfs))
        .env("PERF_CPUID", cpuid);
    command
}

fn with_linux_tables(mut command: Command) -> Command {
    command.env("PMUCTL_TABLES", reference().join("linux-pmu-events"));
    command
}

fn objects(command: &mut Command) -> Vec<Value> {
    serde_json::from_str(&command.succeed().stdout).unwrap()
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or("null").to_owned()
}

/// An object as a row of encodings/, where `amd_umc` stands for all of its instances.
fn encoding(object: &Value) -> [String; 5] {
    let mut row = ["name", "pmu", "config", "config1", "config2"].map(|key| text(&object[key]));
    if row[1].starts_with("amd_umc") {
        row[1] = "amd_umc".into();
    }
    row
}

/// Describes every event of `table` with `describe`, which must give the oracle's rows and no others.
fn compare(table: &str, mut describe: Command) -> Vec<Value> {
    let expected: BTreeSet<[String; 5]> = rows(&format!("encodings/{table}.tsv"))
        .into_iter()
        .collect();
    let described = objects(
        describe.args(
            expected
                .iter()
                .map(|[name, ..]| name)
                .collect::<BTreeSet<_>>(),
        ),
    );
    let found: BTreeSet<_> = described.iter().map(encoding).collect();
    assert_eq!(
        found.symmetric_difference(&expected).collect::<Vec<_>>(),
        [&[""; 5]; 0],
        "{table}"
    );
    described
}

#[test]
#[ignore = "needs the reference folder"]
fn built_in_events_encode_as_in_perf() {
    for [table, cpuid, sysfs, _] in rows("encodings/index.tsv") {
        if !LOADED_ONLY.contains(&table.as_str()) {
            compare(&table, pmuctl(["describe", "--json", "--model", &table]));
            compare(
                &table,
                on_machine(pmuctl(["describe", "--json"]), &sysfs, &cpuid),
            );
        }
    }
}

#[test]
#[ignore = "needs the reference folder"]
fn loaded_events_encode_as_in_perf() {
    for [table, cpuid, sysfs, _] in rows("encodings/index.tsv") {
        compare(
            &table,
            with_linux_tables(pmuctl(["describe", "--json", "--model", &table])),
        );
        compare(
            &table,
            with_linux_tables(on_machine(pmuctl(["describe", "--json"]), &sysfs, &cpuid)),
        );
    }
}

#[test]
#[ignore = "needs the reference folder"]
fn built_in_tables_list_perfs_events_and_the_required_ones_only() {
    let (required, rejected) = (
        rows::<3>("required-events.tsv"),
        rows::<2>("rejected-events.tsv"),
    );
    for [table, ..] in rows::<4>("encodings/index.tsv")
        .into_iter()
        .filter(|row| !LOADED_ONLY.contains(&&*row[0]))
    {
        let mut expected: BTreeSet<String> = rows::<5>(&format!("encodings/{table}.tsv"))
            .into_iter()
            .map(|[name, ..]| name)
            .collect();
        expected.extend(
            required
                .iter()
                .filter(|row| row[0] == table)
                .map(|row| row[1].to_lowercase()),
        );
        expected.extend(
            rejected
                .iter()
                .filter(|row| row[0] == table)
                .map(|row| row[1].clone()),
        );
        let listed = objects(&mut pmuctl([
            "list",
            "--json",
            "--deprecated",
            "--kind",
            "vendor",
            "--model",
            &table,
        ]));
        assert_eq!(
            listed
                .iter()
                .map(|object| text(&object["name"]))
                .collect::<BTreeSet<_>>(),
            expected,
            "{table}"
        );
    }
}

#[test]
#[ignore = "needs the reference folder"]
fn required_events_resolve_under_the_names_typed() {
    let mut tables: BTreeMap<String, Vec<[String; 2]>> = BTreeMap::new();
    for [table, name, config] in rows("required-events.tsv") {
        tables.entry(table).or_default().push([name, config]);
    }
    for (table, expected) in tables {
        let described = objects(
            pmuctl(["describe", "--json", "--model", &table])
                .args(expected.iter().map(|[name, _]| name)),
        );
        let found: Vec<_> = described
            .iter()
            .map(|object| ["name", "config"].map(|key| text(&object[key])))
            .collect();
        assert_eq!(found, expected, "{table}");
    }
}

/// Our answer where perf's is marked as a quirk: each attr's PMU, config and config1; none for an error.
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

#[test]
#[ignore = "needs the reference folder"]
fn event_syntax_means_what_it_does_in_perf_but_for_its_quirks() {
    let mut wrong = Vec::new();
    for line in fs::read_to_string(reference().join("oracle/syntax.jsonl"))
        .unwrap()
        .lines()
    {
        let case: Value = serde_json::from_str(line).unwrap();
        let [spec, machine, cpuid] = ["spec", "machine", "cpuid"].map(|key| text(&case[key]));
        let mut command = on_machine(pmuctl(["describe", "--json", &spec]), &machine, &cpuid);
        let ran = if LOADED_ONLY.contains(&machine.as_str()) {
            with_linux_tables(command).run()
        } else {
            command.run()
        };

        let mut expected = case["attrs"].as_array().cloned().unwrap_or_default();
        if case.get("quirk").is_some() {
            let attr = |[pmu, config, config1]: &[&str; 3]| json!({"pmu": pmu, "config": config, "config1": config1});
            expected = instead_of_quirk(&spec).iter().map(attr).collect();
        }
        let found: Vec<Value> = serde_json::from_str(&ran.stdout).unwrap_or_default();
        if (ran.code, found.len()) != (i32::from(expected.is_empty()), expected.len()) {
            wrong.push(format!(
                "{spec}: {} attrs for {}; {}",
                found.len(),
                expected.len(),
                ran.stderr
            ));
        }
        for (found, expected) in found.iter().zip(&expected) {
            let keys = expected
                .as_object()
                .unwrap()
                .iter()
                .filter(|(key, _)| !["name", "precise_ip"].contains(&&***key));
            let differing = keys.filter(|(key, value)| found.get(key) != Some(value));
            wrong.extend(
                differing
                    .map(|(key, value)| format!("{spec}: {key} is {}, not {value}", found[key])),
            );
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
#[ignore = "needs the reference folder"]
fn every_spelling_resolves_back_to_the_same_attr() {
    let attr =
        |object: &Value| ["pmu", "config", "config1", "config2"].map(|key| text(&object[key]));
    for [table, cpuid, sysfs, _] in rows("encodings/index.tsv") {
        let describe =
            || with_linux_tables(on_machine(pmuctl(["describe", "--json"]), &sysfs, &cpuid));
        let described = compare(&table, describe());
        let (mut spellings, mut expected) = (Vec::new(), Vec::new());
        for object in &described {
            let own = object["spellings"].as_array().unwrap();
            assert!(!own.is_empty(), "{object}");
            spellings.extend(own.iter().map(text));
            expected.extend(own.iter().map(|_| attr(object)));
        }
        assert_eq!(
            objects(describe().args(spellings))
                .iter()
                .map(attr)
                .collect::<Vec<_>>(),
            expected,
            "{table}"
        );
    }
}

/// Linux's mapfile with an empty folder for every row, so that each choice can be seen.
fn tree_with_every_folder() -> tempfile::TempDir {
    let tree = tempfile::tempdir().unwrap();
    for arch in ["x86", "arm64"] {
        let mapfile = fs::read_to_string(
            reference()
                .join("linux-pmu-events/arch")
                .join(arch)
                .join("mapfile.csv"),
        )
        .unwrap();
        for folder in mapfile
            .lines()
            .filter(|line| line.ends_with(",core"))
            .filter_map(|line| line.split(',').nth(2))
        {
            fs::create_dir_all(tree.path().join(arch).join(folder)).unwrap();
        }
        fs::write(tree.path().join(arch).join("mapfile.csv"), mapfile).unwrap();
    }
    tree
}

#[test]
#[ignore = "needs the reference folder"]
fn cpus_get_perfs_tables_but_where_linuxs_mapfile_disagrees_with_its_kernel() {
    // arch/x86/kernel/cpu/amd.c and arch/arm64/include/asm/cputype.h say which CPUs these are.
    let corrections = BTreeMap::from([
        ("AuthenticAMD-25-30-0", "amdzen3"),
        ("AuthenticAMD-25-3F-0", "amdzen3"),
        ("AuthenticAMD-26-D0-0", "amdzen5"),
        ("0x00000000410fd840", "neoverse-v3"),
    ]);
    let current = |command: &mut Command| {
        let models = objects(command.args(["list", "--models", "--json"]));
        models
            .iter()
            .find(|model| model["current"] == true)
            .map_or("-".to_owned(), |model| text(&model["name"]))
    };
    let built_in: Vec<String> = objects(&mut pmuctl(["list", "--models", "--json"]))
        .iter()
        .map(|model| text(&model["name"]))
        .collect();
    let tree = tree_with_every_folder();
    for [cpuid, table] in rows("cpuids.tsv") {
        let table = corrections
            .get(cpuid.as_str())
            .map_or(table, |&right| right.to_owned());
        assert_eq!(
            current(
                pmuctl([""; 0])
                    .env("PERF_CPUID", &cpuid)
                    .env("PMUCTL_TABLES", tree.path())
            ),
            table,
            "{cpuid}"
        );
        let own = if built_in.contains(&table) {
            &table
        } else {
            "-"
        };
        assert_eq!(
            current(pmuctl([""; 0]).env("PERF_CPUID", &cpuid)),
            own,
            "{cpuid}"
        );
    }
}

#[test]
#[ignore = "needs the reference folder and strace"]
fn stat_asks_the_kernel_for_the_vendors_code() {
    let mut strace = Command::new("strace");
    strace.args([
        "-f",
        "-X",
        "raw",
        "-e",
        "trace=perf_event_open",
        crate::support::PMUCTL,
    ]);
    strace.args(["stat", "-e", "ls_ret_cpuid", "--", "true"]);
    let trace = on_machine(strace, "zen4", "AuthenticAMD-25-11-1")
        .run()
        .stderr;
    assert!(
        trace
            .lines()
            .any(|call| call.contains("{type=0x4,") && call.contains(" config=0x27,")),
        "{trace}"
    );
}
