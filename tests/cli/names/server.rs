//! Names and terms on a server, with its many PMUs.

use serde_json::json;

use super::{ICE_LAKE_SP, ToyMachine};
use crate::support::{Run, pmuctl};

/// The names and codes are those of Linux's drivers for this CPU.
fn ice_lake_server() -> ToyMachine {
    let machine = ToyMachine::new(ICE_LAKE_SP);
    machine.pmu("cpu", 4, &[]);
    machine.pmu(
        "cstate_core",
        20,
        &[("cpumask", "0"), ("events/c6-residency", "event=0x02")],
    );
    machine.pmu(
        "cstate_pkg",
        21,
        &[("cpumask", "0"), ("events/c6-residency", "event=0x02")],
    );
    for number in 0..2 {
        let programmable = [
            ("cpumask", "0"),
            ("events/clockticks", "event=0x00,umask=0x00"),
        ];
        machine.pmu(&format!("uncore_imc_{number}"), 30 + number, &programmable);
        let free_running = [
            ("cpumask", "0"),
            ("events/read", "event=0xff,umask=0x20"),
            ("events/read.scale", "6.103515625e-5"),
            ("events/read.unit", "MiB"),
        ];
        machine.pmu(
            &format!("uncore_imc_free_running_{number}"),
            40 + number,
            &free_running,
        );
    }
    machine
}

#[test]
fn an_event_called_read_is_not_the_raw_code_0xead() {
    let machine = ice_lake_server();
    let keys = ["type", "config", "unit"];
    assert_eq!(
        machine.describe("uncore_imc_free_running_0/read/", &keys),
        json!([[40, "0x20ff", "MiB"]])
    );
    for name in ["read", "uncore_imc_free_running/read/", "uncore_imc*/read/"] {
        assert_eq!(
            machine.describe(name, &keys),
            json!([[40, "0x20ff", "MiB"], [41, "0x20ff", "MiB"]]),
            "{name}"
        );
    }
    assert_eq!(
        machine.describe("uncore_imc_free_running_0/r0xead/", &keys),
        json!([[40, "0xead", ""]])
    );

    // Where there is no such event it stays a raw code, as in perf, but not silently.
    let elsewhere = machine.describe("uncore_imc_0/read/", &["config", "caveats"]);
    assert!(
        elsewhere[0][0] == "0xead" && elsewhere[0][1].to_string().contains("raw code 0xead"),
        "{elsewhere}"
    );

    machine.pmu("toy", 50, &[("cpumask", "0"), ("format/rd", "config:20")]);
    assert_eq!(
        machine.describe("toy/event=1,rd/", &["config"]),
        json!([["0x100001"]])
    );
}

#[test]
fn unrelated_pmus_that_share_a_name_get_a_row_each() {
    let machine = ice_lake_server();
    let keys = ["name", "type"];
    for (typed, core, package) in [
        (
            "c6-residency",
            "cstate_core/c6-residency/",
            "cstate_pkg/c6-residency/",
        ),
        (
            "c6-residency:D",
            "cstate_core/c6-residency/D",
            "cstate_pkg/c6-residency/D",
        ),
        (
            "c6-residency/cpu=0/",
            "cstate_core/c6-residency,cpu=0/",
            "cstate_pkg/c6-residency,cpu=0/",
        ),
        (
            "c6-residency/name=deep/",
            "deep [cstate_core]",
            "deep [cstate_pkg]",
        ),
        (
            "cstate_*/c6-residency/",
            "cstate_core/c6-residency/",
            "cstate_pkg/c6-residency/",
        ),
    ] {
        assert_eq!(
            machine.describe(typed, &keys),
            json!([[core, 20], [package, 21]]),
            "{typed}"
        );
    }

    // The instances of one family stay in one row, in that family's own unit.
    assert_eq!(
        machine.describe("clockticks", &keys),
        json!([["clockticks", 30], ["clockticks", 31]])
    );
    machine.pmu(
        "imx8_ddr0",
        60,
        &[("cpumask", "0"), ("events/read", "event=0x35")],
    );
    let family = "uncore_imc_free_running/read/";
    assert_eq!(
        machine.describe("read", &["name", "type", "unit"]),
        json!([
            ["imx8_ddr0/read/", 60, ""],
            [family, 40, "MiB"],
            [family, 41, "MiB"]
        ])
    );
}

#[test]
fn a_formula_never_sums_unrelated_pmus() {
    let machine = ice_lake_server();
    machine.table(json!([
        {"MetricName": "vague", "MetricExpr": r"c6\-residency"},
        {"MetricName": "exact",
         "MetricExpr": r"cstate_pkg@c6\-residency@ if has_event(c6\-residency) else 0"},
    ]));
    let both = "cstate_core/c6-residency/ and cstate_pkg/c6-residency/";
    machine.refuses(r"stat -M x=c6\-residency true", both);
    let lacking = machine.describe("vague", &["lacking"]).to_string();
    assert!(
        lacking.contains("ambiguous") && lacking.contains(both),
        "{lacking}"
    );
    assert_eq!(
        machine.describe("exact", &["events"]),
        json!([[["cstate_pkg/c6-residency/"]]])
    );
}

#[test]
fn a_response_filter_goes_to_the_field_that_the_driver_has() {
    for field in ["format/offmodule_rsp", "format/offcore_rsp"] {
        let machine = ToyMachine::new("GenuineIntel-18-1-0");
        machine.pmu("cpu", 4, &[(field, "config1:0-63")]);
        machine.table(json!([{
            "EventName": "FILTERED",
            "EventCode": "0xD6",
            "UMask": "0x1",
            "MSRIndex": "0x3E0,0x3E1,0x3E2,0x3E3",
            "MSRValue": "0xED000400000001",
        }]));
        assert_eq!(
            machine.describe("filtered", &["config", "config1"]),
            json!([["0x1d6", "0xed000400000001"]])
        );
        assert_eq!(
            machine.describe("cpu/filtered,offcore_rsp=2/", &["config1"]),
            json!([["0x2"]])
        );
    }
}

#[test]
fn percore_is_accepted_and_says_that_it_has_no_effect() {
    let ran = pmuctl(["stat", "-e", "page-faults/percore/", "true"]).succeed();
    assert!(
        ran.stderr
            .contains("the percore term has no effect; --per-core"),
        "{ran:#?}"
    );
    let machine = ice_lake_server();
    assert_eq!(
        machine.describe("cpu/event=0x3c,percore=0/", &["config", "caveats"]),
        json!([["0x3c", []]])
    );
}
