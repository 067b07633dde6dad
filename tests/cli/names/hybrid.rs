//! Names on a chip with several kinds of core.

use serde_json::{Value, json};

use super::{ALDER_LAKE, ToyMachine};
use crate::support::{Run, csv_rows};

/// Linux gives cpu_core the raw type, 4, and cpu_atom whichever is free. The table also covers a
/// third kind of core, which only some chips of a model have.
fn hybrid(core_cpus: &str, atom_cpus: &str) -> ToyMachine {
    let machine = ToyMachine::new(ALDER_LAKE);
    machine.pmu(
        "cpu_core",
        4,
        &[
            ("cpus", core_cpus),
            ("events/slots", "event=0x00,umask=0x4"),
        ],
    );
    machine.pmu(
        "cpu_atom",
        10,
        &[("cpus", atom_cpus), ("events/atom-alias", "event=0x71")],
    );
    machine.table(json!([
        {"EventName": "SHARED", "EventCode": "0x11", "Unit": "cpu_core"},
        {"EventName": "SHARED", "EventCode": "0x22", "Unit": "cpu_atom"},
        {"EventName": "SHARED", "EventCode": "0x33", "Unit": "cpu_lowpower"},
        {"EventName": "ATOM_ONLY", "EventCode": "0x44", "Unit": "cpu_atom"},
        {"MetricName": "both", "MetricExpr": "SHARED * 2", "Unit": "cpu_core"},
        {"MetricName": "both", "MetricExpr": "SHARED * 3", "Unit": "cpu_atom"},
        {"MetricName": "both", "MetricExpr": "SHARED * 4", "Unit": "cpu_lowpower"},
        {"MetricName": "small", "MetricExpr": "ATOM_ONLY", "Unit": "cpu_atom"},
    ]));
    machine
}

#[test]
fn sysfs_text_ends_at_its_first_nul() {
    let machine = hybrid("0", "1");
    let padded = format!("event=0xc2,umask=0x0{}", "\0".repeat(22));
    machine.write(
        "bus/event_source/devices/cpu_atom/events/topdown-retiring",
        &padded,
    );
    assert_eq!(
        machine.describe("topdown-retiring", &["config", "terms"]),
        json!([["0xc2", "event=0xc2,umask=0x0"]])
    );
    let listed = machine.command("list topdown-retiring").succeed().stdout;
    assert!(listed.contains("as event=0xc2,umask=0x0."), "{listed:?}");
}

#[test]
fn a_kind_of_core_with_no_cpu_online_is_left_out() {
    let keys = ["pmu", "type", "config"];
    let big = hybrid("0", "");
    assert_eq!(
        big.describe("instructions", &keys),
        json!([["cpu_core", 0, "0x400000001"]])
    );
    for name in ["shared", "r11", "cpu_*/event=0x11/", "default_core/shared/"] {
        assert_eq!(
            big.describe(name, &keys),
            json!([["cpu_core", 4, "0x11"]]),
            "{name}"
        );
    }
    assert_eq!(big.describe("both", &["formula"]), json!([["SHARED * 2"]]));
    for line in ["list", "plan --json -e shared,cycles -M both"] {
        let printed = big.command(line).succeed().stdout;
        assert!(
            printed.contains("cpu_core") && !printed.contains("cpu_atom"),
            "{line}: {printed}"
        );
    }

    // Without the PMU's type in the upper half, the kernel would hand these to cpu_core.
    let small = hybrid("", "0");
    assert_eq!(
        small.describe("instructions", &keys),
        json!([["cpu_atom", 0, "0xa00000001"]])
    );
    assert_eq!(
        small.describe("LLC-loads", &keys),
        json!([["cpu_atom", 3, "0xa00000002"]])
    );
    assert_eq!(
        small.describe("r22", &keys),
        json!([["cpu_atom", 10, "0x22"]])
    );
    assert_eq!(
        small.describe("both", &["formula"]),
        json!([["SHARED * 3"]])
    );
}

#[test]
fn a_kind_of_core_that_only_the_table_has_is_left_out() {
    let machine = hybrid("0", "1");
    let both_kinds = json!([["cpu_atom", "0x22"], ["cpu_core", "0x11"]]);
    for name in ["shared", "default_core/shared/"] {
        let mut found = machine.describe(name, &["pmu", "config"]);
        found.as_array_mut().unwrap().sort_by_key(Value::to_string);
        assert_eq!(found, both_kinds, "{name}");
    }
    let metrics = machine.describe("both", &["name"]);
    assert_eq!(metrics.as_array().unwrap().len(), 2);
}

#[test]
fn asking_for_an_offline_kind_of_core_says_so() {
    let machine = hybrid("0", "");
    for name in ["cpu_atom/instructions/", "atom_only", "atom-alias"] {
        let caveats = machine.describe(name, &["caveats"]).to_string();
        assert!(
            caveats.contains("none of the CPUs of cpu_atom is online"),
            "{name}: {caveats}"
        );
        let ran = machine
            .command(&format!("stat -x, -e {name},page-faults true"))
            .succeed();
        assert_eq!(csv_rows(&ran.stderr)[0][0], "<not supported>", "{ran:#?}");
        machine.refuses(
            &format!("stat -e {name} true"),
            "none of the CPUs of cpu_atom is online",
        );
    }
    machine.refuses(
        "stat --cputype atom true",
        "none of the CPUs of cpu_atom is online",
    );
    machine.refuses(
        "stat -M small true",
        "`small` belongs to cpu_atom, and none of its CPUs is online",
    );
}
