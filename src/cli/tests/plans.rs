//! The groups that `plan` makes for other machines.

use serde_json::Value;

use super::{FOURTEEN, zen};
use crate::testing::Machine;

#[test]
fn plan_takes_another_machines_counters_from_its_table_or_from_the_flag() {
    for (flags, groups) in [
        ("--model zen4", 3),
        ("--model monaka", 2),
        ("--model westmereep-dp", 4),
        ("--model zen4 --counters 2", 7),
    ] {
        let plan: Value = serde_json::from_str(
            &Machine::new(zen())
                .pmuctl(&format!("plan --json {flags} -e {FOURTEEN}"))
                .stdout,
        )
        .unwrap();
        assert_eq!(
            (plan["groups"].as_array().unwrap().len(), &plan["passes"]),
            (groups, &groups.into()),
            "{flags}"
        );
    }
}

/// The events of each group that `plan` gives for another machine.
fn planned_groups(flags: &str) -> Vec<String> {
    let plan: Value = serde_json::from_str(
        &Machine::new(zen())
            .pmuctl(&format!("plan --json {flags}"))
            .stdout,
    )
    .unwrap();
    let names = |group: &Value| {
        serde_json::from_value::<Vec<String>>(group["events"].clone())
            .unwrap()
            .join(" ")
    };
    plan["groups"]
        .as_array()
        .unwrap()
        .iter()
        .map(names)
        .collect()
}

#[test]
fn westmeres_siblings_share_their_offcore_registers_so_a_group_takes_one() {
    let offcore = ["data", "rfo", "ifetch", "request"]
        .map(|kind| format!("offcore_response.any_{kind}.any_llc_miss"));
    let groups = planned_groups(&format!(
        "--model westmereep-dp -e {},cycles,instructions,branches",
        offcore.join(",")
    ));
    assert_eq!(
        groups
            .iter()
            .map(|group| group.matches("offcore").count())
            .max(),
        Some(1),
        "{groups:?}"
    );
}

#[test]
fn events_that_the_kernel_does_not_know_to_be_confined_come_first_and_two_at_most() {
    let plan = |events| {
        planned_groups(&format!(
            "--model westmereep-dp --exact -e branches,branch-misses,{events}"
        ))
    };
    let two = plan("l1d_prefetch.miss,l1d_prefetch.requests");
    assert_eq!(
        two,
        ["l1d_prefetch.miss l1d_prefetch.requests branches branch-misses"]
    );
    assert_eq!(
        plan("l1d_prefetch.miss,l1d_prefetch.requests,load_hit_pre").len(),
        2
    );
}

#[test]
fn extra_registers_and_fixed_counters_are_known_by_code() {
    let passes = |model: &str, events: &str| {
        planned_groups(&format!(
            "--model GenuineIntel-6-{model} --exact -e {events}"
        ))
        .len()
    };
    assert_eq!(
        passes(
            "8F-8",
            "cpu/config=0x40ad,config1=7/,cpu/config=0x4c2,config1=8/"
        ),
        2
    );
    assert_eq!(passes("8F-8", "LLC-loads,LLC-stores,node-loads"), 2);
    assert_eq!(
        passes(
            "86-4",
            "cpu/config=0x1b7,config1=1/,cpu/config=0x2b7,config1=2/,LLC-loads"
        ),
        2
    );
    assert_eq!(
        passes(
            "BE-0",
            "cpu/config=0x5d0,config1=4/,cpu/config=0x5d0,config1=8/"
        ),
        2
    );
    // Cycles in a transaction cannot use the fixed counter, and so are a fifth event for four counters.
    assert_eq!(passes("55-4", "r3c,r1c4,r2c4,r4c4,r8c4"), 1);
    assert_eq!(
        passes("55-4", "cpu/event=0x3c,in_tx/,r1c4,r2c4,r4c4,r8c4"),
        2
    );
}

#[test]
fn skylakes_list_of_four_counters_does_not_limit_it_when_it_has_eight() {
    let tables = tempfile::tempdir().unwrap();
    let event = |code| serde_json::json!({"EventName": format!("e{code}"), "EventCode": code, "Counter": "0,1,2,3"});
    std::fs::create_dir_all(tables.path().join("x86/sky")).unwrap();
    std::fs::write(
        tables.path().join("x86/mapfile.csv"),
        "GenuineIntel-6-55,v1,sky,core\n",
    )
    .unwrap();
    std::fs::write(
        tables.path().join("x86/sky/a.json"),
        Value::from_iter((1..=9).map(event)).to_string(),
    )
    .unwrap();
    let flags = format!(
        "--tables {} --model sky --counters 8 --exact",
        tables.path().display()
    );
    assert_eq!(
        planned_groups(&format!("{flags} -e e1,e2,e3,e4,e5,e6,e7,e8,e9")).len(),
        2
    );
}
