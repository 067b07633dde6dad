//! Intel's top-down tree on CPUs that are not at hand, and latencies that come from a table.

use serde_json::{Value, json};

use crate::support::oracle::Machine;
use crate::support::script::Folder;
use crate::support::{Run, pmuctl};

fn plan(options: &str) -> Value {
    let ran = pmuctl(["plan", "--json"])
        .args(options.split(' '))
        .succeed();
    serde_json::from_str(&ran.stdout).unwrap()
}

fn named<'a>(array: &'a Value, name: &str) -> &'a Value {
    let mut items = array.as_array().unwrap().iter();
    items.find(|item| item["name"] == name).expect(name)
}

#[test]
fn every_level_can_be_planned_for_another_machine() {
    for model in ["icelakex", "sapphirerapids", "graniterapids", "alderlake"] {
        let plan = plan(&format!("--model {model} --topdown --td-level 0"));
        let metrics = plan["metrics"].as_array().unwrap();
        assert!(metrics.len() > 80, "{model}");
        for metric in metrics {
            assert_eq!(metric["lacking"], Value::Null, "{model}: {metric}");
        }
    }
}

#[test]
fn the_upper_levels_never_take_turns() {
    let level_1 = [
        "frontend_bound",
        "bad_speculation",
        "backend_bound",
        "retiring",
    ];
    let level_2 = [
        "fetch_latency",
        "fetch_bandwidth",
        "branch_mispredicts",
        "machine_clears",
        "memory_bound",
        "core_bound",
        "light_operations",
        "heavy_operations",
    ];
    // Ice Lake's level 2 has more ordinary events than the core has counters.
    for (model, nodes) in [
        ("icelakex", level_1.to_vec()),
        ("sapphirerapids", [&level_1[..], &level_2].concat()),
        ("graniterapids", [&level_1[..], &level_2].concat()),
    ] {
        let plan = plan(&format!("--model {model} --topdown --td-level 0"));
        assert_eq!(plan["multiplexed"], true);
        let dropping = named(&plan["events"], "INT_MISC.UOP_DROPPING");
        assert_eq!(dropping["coverage"], 1.0, "{model}");
        for node in nodes {
            let metric = named(&plan["metrics"], &format!("tma_{node}"));
            assert_eq!(metric["together"], true, "{model}: {node}");
        }
        for group in plan["groups"].as_array().unwrap() {
            assert!(
                group["coverage"].as_f64().unwrap() > 0.0,
                "{model}: {group}"
            );
        }
    }
}

#[test]
fn each_kind_of_core_takes_an_offcore_register_for_the_last_level_cache() {
    let ran = pmuctl(["describe", "--model", "alderlake", "LLC-loads"]).succeed();
    let mentions = ran.stdout.matches("a register for offcore response");
    assert_eq!(mentions.count(), 2, "{ran:#?}");
}

#[test]
fn knights_landings_dram_events_are_on_the_pmu_that_linux_calls_imc() {
    let ran = pmuctl([
        "describe",
        "--model",
        "knightslanding",
        "unc_m_cas_count.rd",
    ])
    .succeed();
    let mut words = ran.stdout.split_whitespace();
    assert!(words.any(|word| word == "uncore_imc"), "{ran:#?}");
}

#[test]
fn a_latency_takes_the_tables_figure_or_gives_no_value() {
    let stated = plan("--model graniterapids -M tma_l3_hit_latency");
    assert_eq!(
        named(&stated["metrics"], "tma_l3_hit_latency")["assumed_latencies"],
        json!([{"event": "mem_load_retired.l3_hit", "cycles": 57.64}])
    );
    let text = pmuctl(["describe", "--model", "graniterapids", "tma_l3_hit_latency"]).succeed();
    assert!(text.stdout.contains("57.64 cycles"), "{text:#?}");

    let unstated = plan("--model lunarlake -M tma_l3_hit_latency");
    let lacking = &named(&unstated["metrics"], "tma_l3_hit_latency")["lacking"];
    assert!(lacking.as_str().unwrap().contains("no table states"));
}

/// The latency opens nothing, so a software event can carry the metric on any host.
#[test]
fn an_assumed_latency_is_marked_in_every_format() {
    let folder = Folder::new();
    let stat = |options: &str| {
        let formula = r"x=0 * page\-faults + MEM_LOAD_RETIRED.L3_HIT:R,y=page\-faults";
        let mut command = folder.sh(&format!("pmuctl stat {options} -M '{formula}' -- true"));
        let ran = command.env("PERF_CPUID", "GenuineIntel-6-AD-1").succeed();
        assert!(
            ran.stderr.contains("x: worked out with a typical latency"),
            "{ran:#?}"
        );
        ran.stderr
    };
    let text = stat("--save run.json --prometheus run.prom");
    assert!(text.contains("57.64 x (assumed latency)"), "{text}");
    assert_eq!(text.matches("(assumed latency)").count(), 1);
    assert!(stat("--metric-only").contains("*57.64"));
    assert!(stat("-x,").contains(",57.64,x"));
    assert_eq!(
        stat("-j")
            .matches(r#""metric-assumes-latency" : true"#)
            .count(),
        1
    );

    let exported = folder.read("run.prom");
    assert!(exported.contains("pmuctl_metric_assumes_latency{metric=\"x\"} 1\n"));
    assert!(!exported.contains("pmuctl_metric_assumes_latency{metric=\"y\"}"));
    let report = folder.sh("pmuctl report run.json 2>&1").succeed().stdout;
    assert!(report.contains("57.64 x (assumed latency)"), "{report}");
}

#[test]
fn a_cpu_with_no_table_gets_the_levels_that_sysfs_publishes() {
    // Alder Lake's small cores publish one level, and its big cores two.
    for (sysfs, nodes) in [
        ("icelakex", 4),
        ("graniterapids", 12),
        ("alderlake", 4 + 12),
    ] {
        let machine = Machine::unpack(sysfs, "GenuineIntel-31-1-0");
        let mut command = pmuctl(["describe", "--json", "TopdownL1"]);
        if nodes > 4 {
            command.arg("TopdownL2");
        }
        let ran = command.envs(machine.variables()).succeed();
        let metrics: Vec<Value> = serde_json::from_str(&ran.stdout).unwrap();
        assert_eq!(metrics.len(), nodes, "{sysfs}");
        for metric in metrics {
            assert_eq!(metric["lacking"], Value::Null, "{sysfs}: {metric}");
        }
    }
}
