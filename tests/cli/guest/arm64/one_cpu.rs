//! One CPU with MONAKA's MIDR, under `--icount`, where counts are known in advance.

use std::collections::HashMap;
use std::sync::LazyLock;

use serde_json::{Value, json};

use crate::guest::driver::Printed;
use crate::guest::driver::arm64::{KNOWN, boot, events, instructions, while_pinned};

const MONAKA_EVENTS: &str = "L1D_CACHE,L1D_CACHE_REFILL,L1I_CACHE,L1I_CACHE_REFILL,L2D_CACHE,L2D_CACHE_REFILL,\
    INST_RETIRED:u,BR_PRED,BR_MIS_PRED,INST_SPEC,LD_SPEC,ST_SPEC,FP_SPEC,STALL_BACKEND";
const PHASED: &str = "phases u35 k25 u20 k40 u45";

static RAN: LazyLock<HashMap<String, Printed>> = LazyLock::new(|| {
    let stat = |list: &str, command: &str| format!("pmuctl stat -e '{list}' -- {command}");
    // The one event whose count is known would otherwise be an anchor, and so no estimate.
    let scaled =
        |list: &str, command: &str| format!("pmuctl stat --no-anchors -e '{list}' -- {command}");
    let robbed = format!("sh -c 'phases u60; {}'", while_pinned(1, "phases u60"));
    let probe = |size: usize| {
        format!(
            "pmuctl stat -e '{{{}}}' -C 0 -x, -- true",
            vec!["r8:u"; size].join(",")
        )
    };
    let in_cgroup = |position: usize| {
        let workload = "sh -c 'echo $$ >/sys/fs/cgroup/a/cgroup.procs; exec phases u400'";
        let list = events(12, position);
        format!("mkdir -p /sys/fs/cgroup/a; pmuctl stat -a -e {list} -G a -- {workload}")
    };
    let commands = [
        ("alone", stat("INST_RETIRED:u", "phases u100")),
        ("monaka", stat(MONAKA_EVENTS, "phases u1000")),
        ("fits", stat(&format!("{},cycles:u", events(6, 0)), PHASED)),
        (
            "anchored",
            stat(&format!("{},cycles:u", events(24, 23)), PHASED),
        ),
        ("steady", scaled(&events(24, 23), "phases u1000")),
        ("phased 7", stat(&events(7, 6), PHASED)),
        ("phased 14", scaled(&events(14, 5), PHASED)),
        ("short", stat(&events(24, 0), "phases u6")),
        (
            "short intervals",
            format!("pmuctl stat -I 20 -e {} -- phases u50", events(14, 0)),
        ),
        (
            "short-lived",
            stat(
                &events(24, 0),
                "sh -c 'for i in $(seq 100); do phases u1; done'",
            ),
        ),
        (
            "exact",
            format!("pmuctl stat --exact -e {} -- phases u100", events(24, 13)),
        ),
        (
            "passes",
            format!(
                "pmuctl stat --exact -e {} -- sh -c 'echo pass'",
                events(24, 13)
            ),
        ),
        (
            "fickle",
            format!(
                "pmuctl stat --exact -e {} -- sh -c 'phases u1 $(cat more); echo u9 >more'",
                events(9, 0)
            ),
        ),
        (
            "pinned 1",
            while_pinned(1, &scaled(&events(14, 7), "phases u300")),
        ),
        (
            "pinned 3",
            while_pinned(3, &stat(&events(14, 7), "phases u300")),
        ),
        ("robbed 6", stat(&events(6, 0), &robbed)),
        ("robbed 12", stat(&events(12, 0), &robbed)),
        (
            "oversized",
            stat(
                &format!("{{{}}},instructions:u", events(7, 0)),
                "phases u20",
            ),
        ),
        (
            "crowded out",
            while_pinned(
                1,
                &stat(
                    &format!("{{{}}},instructions:u", events(6, 0)),
                    "phases u20",
                ),
            ),
        ),
        (
            "weak",
            stat(&format!("{{{}}}:W", events(8, 0)), "phases u200"),
        ),
        ("probe 6", probe(6)),
        ("probe 7", probe(7)),
        ("probe 8", probe(8)),
        (
            "plan",
            format!("pmuctl plan --no-anchors --json -e {}", events(14, 0)),
        ),
        (
            "plan pinned",
            while_pinned(3, &format!("pmuctl plan --json -e {}", events(14, 0))),
        ),
        ("cgroup first", in_cgroup(0)),
        ("cgroup last", in_cgroup(11)),
        ("not idle", stat("cycles:I,instructions:u", "phases u20")),
        ("doctor", "pmuctl doctor --json".to_owned()),
        ("doctor pinned", while_pinned(2, "pmuctl doctor --json")),
    ];
    boot("--icount --midr 0x460f0030 --timeout 600", &commands)
});

/// The row's count is within `tolerance` percent of the truth, and within its own margin.
#[track_caller]
fn assert_near(printed: &Printed, event: &str, user_ms: u32, tolerance: f64) {
    let (row, truth) = (printed.row(event), instructions(user_ms));
    let count = row.count.unwrap();
    assert!(
        (count - truth).abs() <= truth * tolerance / 100.0,
        "{}",
        printed.text
    );
    assert!(
        row.margin
            .is_none_or(|margin| (count - truth).abs() <= count * margin / 100.0),
        "{}",
        printed.text
    );
}

#[track_caller]
fn assert_all_ran(printed: &Printed, events: usize, least_share: f64) {
    let rows = printed.rows(|name| name != "seconds");
    let ran = rows
        .iter()
        .filter(|row| row.count.is_some() && row.share >= least_share)
        .count();
    assert_eq!((printed.code, ran), (0, events), "{}", printed.text);
}

/// The first JSON value; a holder of pinned counters prints after it.
fn json(name: &str) -> Value {
    serde_json::Deserializer::from_str(&RAN[name].text)
        .into_iter()
        .next()
        .unwrap()
        .unwrap()
}

#[test]
#[ignore = "needs the arm64 guest"]
fn monaka_events_count_by_name_alone_and_multiplexed() {
    assert_near(&RAN["alone"], "INST_RETIRED:u", 100, 0.1);
    assert_near(&RAN["monaka"], "INST_RETIRED:u", 1000, 1.0);
    assert_all_ran(&RAN["monaka"], 14, 30.0);
}

#[test]
#[ignore = "needs the arm64 guest"]
fn six_events_and_cycles_are_counted_all_the_time() {
    assert_all_ran(&RAN["fits"], 7, 100.0);
    assert_near(&RAN["fits"], KNOWN, 100, 0.1);
    RAN["fits"].never_says("±");
}

#[test]
#[ignore = "needs the arm64 guest"]
fn estimates_carry_a_margin_that_holds_the_truth() {
    // Four changes of phase can each misplace at most one gap: 4 ms with 7 events, 8 ms with 14.
    // The bar takes those steps for jitter. For a dozen glimpses its formula gives 21% and 37%.
    for (name, user_ms, tolerance, widest) in [
        ("steady", 1000, 0.5, 0.9),
        ("phased 7", 100, 8.0, 25.0),
        ("phased 14", 100, 16.0, 45.0),
    ] {
        assert_near(&RAN[name], KNOWN, user_ms, tolerance);
        assert!(
            RAN[name].row(KNOWN).margin.unwrap() <= widest,
            "{}",
            RAN[name].text
        );
        RAN[name].never_says("than planned");
        RAN[name].never_says("too short");
    }
}

#[test]
#[ignore = "needs the arm64 guest"]
fn anchors_are_exact_among_events_that_take_turns() {
    let printed = &RAN["anchored"];
    assert_near(printed, KNOWN, 100, 0.1);
    for anchor in [KNOWN, "cycles:u"] {
        let row = printed.row(anchor);
        assert_eq!((row.share, row.margin), (100.0, None), "{}", printed.text);
    }
    assert_all_ran(printed, 25, 15.0);
}

#[test]
#[ignore = "needs the arm64 guest"]
fn short_runs_and_intervals_are_flagged() {
    RAN["short"].says("too short");
    RAN["short"].says("--exact");
    RAN["short"].says("<not counted>");
    RAN["short intervals"].says("estimates for 20 ms intervals are rough");
}

#[test]
#[ignore = "needs the arm64 guest"]
fn short_lived_processes_are_not_blamed_on_another_program() {
    RAN["short-lived"].says(KNOWN);
    RAN["short-lived"].never_says("taken away");
}

#[test]
#[ignore = "needs the arm64 guest"]
fn exact_counts_everything_in_the_fewest_passes() {
    let (exact, alone) = (
        RAN["exact"].row(KNOWN).count.unwrap(),
        RAN["alone"].row("INST_RETIRED:u").count.unwrap(),
    );
    assert!(
        (exact - alone).abs() <= alone / 10_000.0,
        "{exact} against {alone}"
    );
    assert_all_ran(&RAN["exact"], 24, 100.0);
    assert_eq!(
        RAN["passes"]
            .text
            .lines()
            .filter(|line| *line == "pass")
            .count(),
        4
    );
    RAN["exact"].never_says("disagree");
    RAN["fickle"].says("the passes disagree: instructions:u");
}

#[test]
#[ignore = "needs the arm64 guest"]
fn every_event_runs_beside_pinned_counters() {
    // 14 events take three turns on five counters, and five on three.
    for (name, least_share) in [("pinned 1", 30.0), ("pinned 3", 17.0)] {
        assert_all_ran(&RAN[name], 14, least_share);
        assert_near(&RAN[name], KNOWN, 300, 2.0);
        RAN[name].never_says("than planned");
    }
}

#[test]
#[ignore = "needs the arm64 guest"]
fn counters_taken_away_mid_run_are_reported() {
    for name in ["robbed 6", "robbed 12"] {
        RAN[name].says("counters were taken away during the run");
        RAN[name].says("smaller groups");
        assert!(RAN[name].row(KNOWN).margin.is_some(), "{}", RAN[name].text);
        assert_near(&RAN[name], KNOWN, 120, 15.0);
    }
}

#[test]
#[ignore = "needs the arm64 guest"]
fn a_group_that_cannot_run_starves_nothing_and_w_splits_it() {
    for (name, size, free) in [("oversized", 7, 6), ("crowded out", 6, 5)] {
        RAN[name].says(&format!(
            "can never run on the {free} free counters of armv8_pmuv3; split it as"
        ));
        let rows = RAN[name].rows(|event| event.ends_with(":u"));
        assert_eq!(
            rows.iter()
                .filter(|row| row.count.is_none() && row.share == 0.0)
                .count(),
            size
        );
        assert_near(&RAN[name], "instructions:u", 20, 0.1);
    }
    assert_all_ran(&RAN["weak"], 8, 45.0);
    assert_near(&RAN["weak"], KNOWN, 200, 1.0);
}

#[test]
#[ignore = "needs the arm64 guest"]
fn growing_a_group_finds_the_counters_as_topdown_tool_does() {
    for (size, share) in [(6, "100.00"), (7, "0.00"), (8, "0.00")] {
        let printed = &RAN[&format!("probe {size}")];
        assert_eq!(
            (printed.code, printed.fields(&[2, 4])),
            (0, vec![format!("r8:u {share}"); size])
        );
    }
}

#[test]
#[ignore = "needs the arm64 guest"]
fn plan_and_doctor_probe_the_free_counters() {
    for (name, free, turns) in [("plan", 6, 3), ("plan pinned", 3, 5)] {
        let plan = json(name);
        let pmu = &plan["pmus"][0];
        assert_eq!(
            json!([
                plan["probed"],
                pmu["counters"],
                pmu["tick_ms"],
                plan["passes"]
            ]),
            json!([true, free, 4, turns])
        );
        assert!(
            plan["events"]
                .as_array()
                .unwrap()
                .iter()
                .all(|event| event["longest_gap"] == turns - 1),
            "{plan}"
        );
    }
    for (name, free) in [("doctor", 6), ("doctor pinned", 4)] {
        let findings = json(name);
        let core = findings["pmus"]
            .as_array()
            .unwrap()
            .iter()
            .find(|pmu| pmu["name"] == "armv8_pmuv3")
            .unwrap();
        assert_eq!(
            json!([findings["table"], core["free_counters"]]),
            json!(["monaka", free])
        );
        assert!(
            findings["checks"]
                .as_array()
                .unwrap()
                .iter()
                .all(|check| check["ok"] == true),
            "{findings}"
        );
    }
}

#[test]
#[ignore = "needs the arm64 guest"]
fn a_cgroups_multiplexed_counts_are_right() {
    // Linux 6.12.95 gives a cgroup's running time to the wrong group when they rotate.
    // A tick is 2% of a group's running time. The margin is finer than that, so it can just miss.
    for name in ["cgroup first", "cgroup last"] {
        let (row, truth) = (RAN[name].row(KNOWN), instructions(400));
        assert!(
            (row.count.unwrap() - truth).abs() <= 0.02 * truth,
            "{}",
            RAN[name].text
        );
        assert!(row.margin.is_some(), "{}", RAN[name].text);
    }
}

#[test]
#[ignore = "needs the arm64 guest"]
fn a_modifier_that_the_driver_refuses_is_named_as_the_cause() {
    // The PMU has `cycles`. What it cannot do is to leave out idle time.
    let printed = &RAN["not idle"];
    printed.says("<not supported>");
    printed.says("modifier :I");
    printed.never_says("does not have it");
    assert_near(printed, "instructions:u", 20, 0.1);
}

#[test]
#[ignore = "needs the arm64 guest"]
fn ipc_on_a_neoverse_n1_is_a_half_even_when_multiplexed() {
    let commands = [
        ("alone", format!("pmuctl stat -M ipc -- {PHASED}")),
        (
            "anchored",
            format!("pmuctl stat -M ipc -e {} -- {PHASED}", events(14, 0)),
        ),
        (
            "among 14",
            format!(
                "pmuctl stat --no-anchors -M ipc -e {} -- {PHASED}",
                events(14, 0)
            ),
        ),
    ];
    let ran = boot("--icount --midr 0x410fd0c0 --timeout 600", &commands);
    for (name, is_estimate) in [("alone", false), ("anchored", false), ("among 14", true)] {
        let line = ran[name]
            .text
            .lines()
            .find(|line| line.contains(" ipc"))
            .unwrap();
        assert!(
            line.contains(" 0.50 ") && line.contains("estimate") == is_estimate,
            "{line}"
        );
    }
}
