//! Tables from disk: reading a tree with `--tables`.

mod build_script;
mod models;
mod overlay;

use std::fs;
use std::path::Path;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{Ran, Run, pmuctl};

const MAPFILE: &str = "Family-model,Version,Filename,EventType\nGenuineIntel-6-2C,v1,toy,core\n";
const EVENTS: &str = r#"[{"EventName": "toy.one", "EventCode": "0xab", "UMask": "0x1f"}]"#;

/// A temporary folder with these files, each given as its path and its text.
fn folder(files: &[(&str, &str)]) -> TempDir {
    let dir = tempfile::tempdir().unwrap();
    for (name, text) in files {
        write_file(&dir.path().join(name), text);
    }
    dir
}

fn write_file(file: &Path, text: &str) {
    fs::create_dir_all(file.parent().unwrap()).unwrap();
    fs::write(file, text).unwrap();
}

/// A tree of tables whose only model is `toy`.
fn toy(mapfile: &str, events: &str) -> TempDir {
    folder(&[("x86/mapfile.csv", mapfile), ("x86/toy/core.json", events)])
}

fn describe(tables: &Path, model: &str, name: &str) -> Ran {
    pmuctl(["describe", "--json", "--model", model, name, "--tables"])
        .arg(tables)
        .run()
}

/// The values of `keys` in each object that was printed.
#[track_caller]
fn values(ran: Ran, keys: &[&str]) -> Value {
    let Ok(objects) = serde_json::from_str::<Vec<Value>>(&ran.stdout) else {
        panic!("{ran:#?}");
    };
    let mut rows = Vec::new();
    for object in &objects {
        let row: Value = keys.iter().map(|&key| object[key].clone()).collect();
        rows.push(row);
    }
    Value::Array(rows)
}

#[test]
fn a_tree_is_found_from_its_arch_folder_its_parent_or_a_kernel_root() {
    let root = folder(&[
        ("tools/perf/pmu-events/arch/x86/mapfile.csv", MAPFILE),
        ("tools/perf/pmu-events/arch/x86/toy/core.json", EVENTS),
        ("arch/x86/Makefile", ""),
    ]);
    for below in ["", "tools/perf/pmu-events", "tools/perf/pmu-events/arch"] {
        assert_eq!(
            values(
                describe(&root.path().join(below), "toy", "TOY.ONE"),
                &["config"]
            ),
            json!([["0x1fab"]])
        );
    }
    let ran = describe(&root.path().join("arch"), "toy", "toy.one");
    assert!(
        ran.code == 1 && ran.stderr.contains("no x86/mapfile.csv"),
        "{ran:#?}"
    );
}

#[test]
fn a_table_that_a_person_typed_reads_like_a_clean_one() {
    let from_windows = (
        format!("\u{feff}{}", MAPFILE.replace('\n', "\r\n")),
        format!("\u{feff}{}\r\n", EVENTS.replace(", ", ",\r\n")),
    );
    let in_decimal = (
        MAPFILE.replace('\n', "\r"),
        r#"[{"EventName": "toy.one", "EventCode": 171, "UMask": "31"}]"#.to_owned(),
    );
    let untidy = (
        "\n# No header.\n GenuineIntel-6-2C , v1 , toy/ , core \n\n,,,\n".to_owned(),
        r#"[{"eventname": " TOY.ONE ", "EventCode": "0XAB", "Umask": "0x1F",
             "Invert": false, "Unit": ""}]"#
            .to_owned(),
    );
    for (mapfile, events) in [from_windows, in_decimal, untidy] {
        let tree = toy(&mapfile, &events);
        let ran = describe(tree.path(), "GenuineIntel-6-2C-2", "toy.one");
        assert_eq!(
            values(ran, &["config", "caveats"]),
            json!([["0x1fab", []]]),
            "{mapfile:?}"
        );
    }
}

#[test]
fn a_broken_table_is_refused_with_its_file_place_and_cause() {
    let event = |keys: &str| format!("[\n{{\"EventName\": \"toy.one\", {keys}}}\n]");
    for (events, expected) in [
        (
            event(r#""EventCode": "ab""#),
            ["toy.one: EventCode is `ab`", "line 2"],
        ),
        (
            event(r#""EventCode": -1"#),
            ["toy.one: EventCode is `-1`", "line 2"],
        ),
        (
            event(r#""EventCode": 1.5"#),
            ["toy.one: EventCode is `1.5`", "line 2"],
        ),
        (
            event(r#""EventCode": [1]"#),
            ["must be a string or a number", "line 2"],
        ),
        (
            event(r#""EventCode": 1, "EventCode": 2"#),
            ["given twice", "line 2"],
        ),
        (
            event(r#""EventCode": 1, "MSRIndex": "0x10""#),
            ["MSRIndex 0x10", "line 2"],
        ),
        (
            event(r#""EventCode": 1,"#),
            ["not valid JSON: trailing comma", "line 2"],
        ),
        (
            event(r#""EventCod": 1, "UMask": 1"#),
            ["toy.one", "unknown key EventCod"],
        ),
        (event(r#""EventCode": """#), ["toy.one", "has no EventCode"]),
        (
            event(r#""ArchStdEvent": "none""#),
            ["toy.one", "ArchStdEvent names nothing"],
        ),
        (
            event(r#""EventCode": 1}, {"EventName": "TOY.ONE", "EventCode": 2"#),
            ["TOY.ONE", "defined twice"],
        ),
        (
            event(&format!("\"X\": {}", "[".repeat(100_000))),
            ["limit of 128 levels", "line 2"],
        ),
        (" ".repeat((32 << 20) + 1), ["limit of 32 MiB", "split it"]),
    ] {
        let ran = describe(toy(MAPFILE, &events).path(), "toy", "toy.one");
        assert_eq!(ran.code, 1, "{ran:#?}");
        assert!(ran.stderr.contains("x86/toy/core.json: "), "{ran:#?}");
        for text in expected {
            assert!(ran.stderr.contains(text), "{ran:#?}");
        }
    }
}

#[test]
fn a_broken_mapfile_is_refused_with_its_line() {
    for (mapfile, expected) in [
        (
            "\nGenuineIntel-6-(2C,v1,toy,core",
            "mapfile.csv: line 2: `GenuineIntel-6-(2C` is not a regular expression",
        ),
        (
            "GenuineIntel-6-2C;v1;toy;core",
            "mapfile.csv: line 1: expected CPU id",
        ),
        (
            "Filename,Version,Family-model\ntoy,v1,GenuineIntel-6-2C",
            "mapfile.csv: line 1: the columns must be",
        ),
        (
            "GenuineIntel-6-(a{100}){1000},v1,toy,core",
            "mapfile.csv: line 1: `GenuineIntel-6-(a{100}){1000}` has repeat counts",
        ),
        ("", "no mapfile.csv here has a row"),
    ] {
        let ran = describe(
            toy(mapfile, EVENTS).path(),
            "GenuineIntel-6-2C-2",
            "toy.one",
        );
        assert!(ran.code == 1 && ran.stderr.contains(expected), "{ran:#?}");
    }
}

#[test]
fn an_event_that_cannot_be_encoded_for_certain_says_why() {
    let tree = toy(
        MAPFILE,
        r#"[{"EventName": "wide", "EventCode": "0x1ab"},
            {"EventName": "slip", "EventCode": "0xab", "UMsk": "1"},
            {"EventName": "far", "EventCode": "0x35", "UMask": "0x1", "Unit": "CHA"}]"#,
    );
    let described = |name| {
        let ran = describe(tree.path(), "toy", name);
        serde_json::from_str::<Value>(&ran.stdout).unwrap()[0].take()
    };

    let wide = described("wide");
    assert!(wide["config"].is_null(), "{wide}");
    assert!(wide["gap"].to_string().contains("too wide"), "{wide}");

    let slip = described("slip");
    assert!(
        slip["caveats"]
            .to_string()
            .contains("unknown key UMsk in /"),
        "{slip}"
    );

    let far = described("far");
    assert!(far["config"].is_null(), "{far}");
    assert_eq!(far["terms"], "event=0x35,umask=0x1", "{far}");
}

#[test]
fn uncore_and_system_events_find_every_instance_of_their_pmu() {
    let tree = folder(&[
        ("arm64/mapfile.csv", "0x00000000480fd010,v1,maker/chip,core"),
        (
            "arm64/maker/chip/l3.json",
            r#"[{"EventName": "rd", "ConfigCode": "0x2", "Unit": "hisi_sccl,l3c"}]"#,
        ),
        (
            "arm64/maker/soc/sys/mesh.json",
            r#"[{"EventName": "miss", "EventidCode": "0x1", "NodeType": "0x5",
                 "Unit": "arm_cmn", "Compat": "(434|436).*"}]"#,
        ),
    ]);
    let sysfs = tempfile::tempdir().unwrap();
    for (pmu, kind, identifier) in [
        ("hisi_sccl1_l3c0", "10", ""),
        ("hisi_sccl3_l3c1", "11", ""),
        ("hisi_sccl1_hha0", "12", ""),
        ("arm_cmn_0", "13", "43601"),
        ("arm_cmn_1", "14", "99900"),
    ] {
        let device = sysfs.path().join("bus/event_source/devices").join(pmu);
        write_file(&device.join("type"), kind);
        write_file(&device.join("cpumask"), "0");
        write_file(&device.join("identifier"), identifier);
        write_file(&device.join("format/type"), "config:0-15");
        write_file(&device.join("format/eventid"), "config:16-26");
    }
    let mut command = pmuctl(["describe", "--json", "rd,miss"]);
    command
        .env("PMUCTL_TABLES", tree.path())
        .env("SYSFS_PATH", sysfs.path())
        .env("PERF_CPUID", "0x480fd010");
    assert_eq!(
        values(command.run(), &["type", "config"]),
        json!([[10, "0x2"], [11, "0x2"], [13, "0x10005"]])
    );
}
