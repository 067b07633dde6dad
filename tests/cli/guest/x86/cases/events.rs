//! Each event reaches the hardware with the right bits, and its count reaches the right row.

use serde_json::Value;

use crate::guest::x86::case::Case;
use crate::guest::x86::model::{Kind, Model, list};
use crate::guest::x86::output::items;
use crate::guest::x86::vendor;
use crate::support::{Run, pmuctl};

pub fn basics(model: &Model) -> Vec<Case> {
    let mut cases = vec![default_events(model), default_events(model).without_root()];
    cases.extend([multiplexed(model), multiplexed(model).without_root()]);
    if model.is_amd() {
        cases.extend([cpuid(), cpuid().without_root()]);
    }
    cases
}

fn default_events(model: &Model) -> Case {
    let events = model.generic(Kind::Core);
    Case::new(
        "the default events are exact",
        "count -- x86-probe u100",
        move |output| {
            output.assert_counts(&events, 100, 2.0);
            output.assert_shares(&events, 100.0, 100.0);
        },
    )
}

fn multiplexed(model: &Model) -> Case {
    let events = model.plain(2 * model.counters);
    let commands = format!("count --all-user -e {} -- x86-probe u100", list(&events));
    Case::new("two sets of events take turns", &commands, move |output| {
        output.assert_counts(&events, 100, 2.0);
        output.assert_shares(&events, 46.0, 54.0);
        output.assert_marked(&events[0].name, "estimated");
        output.blames_nobody();
    })
}

fn cpuid() -> Case {
    let commands = "count -e ls_ret_cpuid -- x86-probe c1000
                    witness -e ls_ret_cpuid -- x86-probe c0";
    Case::new("ls_ret_cpuid counts each CPUID", commands, |output| {
        // The C library runs a few of its own at start-up.
        let start_up = output.witness.row("ls_ret_cpuid").count();
        assert!(start_up < 100.0);
        output
            .stat
            .row("ls_ret_cpuid")
            .assert_near(1000.0 + start_up, 0.0);
    })
}

pub fn every_core_event(model: &Model) -> Vec<Case> {
    let mut cases = Vec::new();
    for &kind in model.kinds() {
        let events = vendor::core_events(model, kind);
        let commands = format!(
            "taskset -p {} $shell >/dev/null; count {} --exact --all-user -e {} -- x86-probe u2",
            kind.mask(),
            model.only(kind),
            list(&events)
        );
        let name = format!("every {} event counts its predicted value", kind.name());
        cases.push(Case::new(&name, &commands, move |output| {
            assert!(events.len() > 200);
            // Start-up adds about 1% to so short a run, but it adds the same to every pass.
            let first = &events[0];
            output
                .stat
                .row(&first.name)
                .assert_near(2.0 * first.rate as f64, 2.0);
            let millions = output.stat.row(&first.name).count() / first.rate as f64;
            for event in &events {
                output
                    .stat
                    .row(&event.name)
                    .assert_near(millions * event.rate as f64, 0.2);
            }
            output.assert_shares(&events, 100.0, 100.0);
            output.assert_succeeded();
        }));
    }
    cases
}

/// What `describe --model` says of each generic event is what the driver then programs.
pub fn generic_mappings(model: &Model) -> Vec<Case> {
    let mut cases = Vec::new();
    for &kind in model.kinds() {
        let said = described_generic_events(model, kind);
        let names: Vec<&str> = said.iter().map(|(name, _)| name.as_str()).collect();
        let commands = format!(
            "taskset -p {} $shell >/dev/null; count {} --exact --all-user -e {} -- x86-probe u20",
            kind.mask(),
            model.only(kind),
            names.join(",")
        );
        let name = format!("generic {} events count what describe says", kind.name());
        let model = *model;
        cases.push(Case::new(&name, &commands, move |output| {
            assert!(said.len() > 40);
            let millions = output.stat.row("instructions").count() / 1e6;
            for (name, mapping) in &said {
                let row = output.stat.row(name);
                match mapping["status"].as_str().unwrap() {
                    "known" => {
                        let rate = rate_of_terms(&model, kind, mapping["terms"].as_str().unwrap());
                        row.assert_near(millions * rate as f64, 0.05);
                    }
                    "absent" => assert!(!row.is_counted(), "{name} was counted"),
                    // The driver drops this one if CPUID says that the chip lacks it.
                    "unknown" if model.name == "westmere" && name == "bus-cycles" => {}
                    other => panic!("{name} is {other}"),
                }
            }
        }));
    }
    cases
}

/// Each generic hardware and cache event, with its `kernel_counts` on a machine that is not at hand.
fn described_generic_events(model: &Model, kind: Kind) -> Vec<(String, Value)> {
    let json = |args: &[&str]| -> Value {
        let mut command = pmuctl(args);
        command.args(["--json", "--model", model.table]);
        serde_json::from_str(&command.succeed().stdout).unwrap()
    };
    let listed = json(&["list", "--kind", "hardware,cache"]);
    let mut args = vec!["describe"];
    for event in items(&listed) {
        let name = event["name"].as_str().unwrap();
        if !args.contains(&name) {
            args.push(name);
        }
    }
    let mut events = Vec::new();
    for event in items(&json(&args)) {
        if !model.is_hybrid() || event["pmu"] == format!("cpu_{}", kind.name()) {
            let name = event["name"].as_str().unwrap().to_owned();
            events.push((name, event["kernel_counts"].clone()));
        }
    }
    events
}

fn rate_of_terms(model: &Model, kind: Kind, terms: &str) -> u64 {
    const FIXED_REFERENCE_CYCLES: u64 = 0x300;
    let mut code = 0;
    let mut extra = 0;
    for term in terms.split(',') {
        let (field, digits) = term.split_once("=0x").unwrap();
        let value = u64::from_str_radix(digits, 16).unwrap();
        match field {
            "event" => code |= value & 0xff | value >> 8 << 32,
            "umask" => code |= value << 8,
            "inv" => code |= value << 23,
            "cmask" => code |= value << 24,
            "offcore_rsp" => extra = value,
            other => panic!("no rule for {other}"),
        }
    }
    if code == FIXED_REFERENCE_CYCLES {
        code = 0x13c;
    }
    model.rate(kind, code, extra)
}
