//! Metrics: choosing, describing and computing them on the host.

use serde_json::{Value, json};

use crate::support::{Run, WORK, csv_rows, linux_tables_or_skip, pmuctl, workload};

fn objects(args: &[&str]) -> Vec<Value> {
    serde_json::from_str(&pmuctl(args).arg("--json").succeed().stdout).unwrap()
}

fn names(objects: &[Value]) -> Vec<&str> {
    objects
        .iter()
        .map(|object| object["name"].as_str().unwrap())
        .collect()
}

#[test]
fn a_typed_metric_agrees_with_the_row_that_it_rides_on() {
    let ran = pmuctl([
        "stat",
        "-x,",
        "-M",
        r"half=page\-faults/2",
        "-e",
        "page-faults",
        "--",
        "true",
    ])
    .succeed();
    let [row] = &csv_rows(&ran.stderr)[..] else {
        panic!("{ran:#?}")
    };
    let [count, half] = [&row[0], &row[5]].map(|field| field.parse::<f64>().unwrap());
    assert!(
        count > 0.0 && half == count / 2.0 && row[6].contains("half"),
        "{row:?}"
    );
}

#[test]
fn typed_metrics_may_use_each_other() {
    let formulas = format!("twice=2 * {WORK},more=max(twice, 1) + 5");
    let ran = pmuctl(["stat", "-x,", "-M", &formulas, "--", workload(), "1000"]).succeed();
    let values: Vec<f64> = csv_rows(&ran.stderr)
        .iter()
        .map(|row| row[row.len() - 2].parse().unwrap())
        .collect();
    assert_eq!(values, [2000.0, 2005.0], "{ran:#?}");
}

#[test]
fn a_bad_formula_is_pointed_at_and_nothing_is_run() {
    let deep = format!("x={}1", "(".repeat(50_000));
    for (metrics, expected) in [
        ("x=cs + * 2", "\n    cs + * 2\n         ^"),
        ("x=page-faults / 2", r"page\-faults"),
        ("x=cs / #num_cpu", "unknown literal"),
        ("x=y,y=x", "cycle"),
        ("x=cs,x=faults", "two different metrics"),
        ("insn_per_cycel", "Did you mean insn_per_cycle?"),
        (&deep, "200 levels"),
    ] {
        let ran = pmuctl(["stat", "-M", metrics, "--", "echo", "ran"]).run();
        assert!(
            ran.code == 125 && ran.stdout.is_empty() && ran.stderr.contains(expected),
            "{ran:#?}"
        );
    }
}

#[test]
fn describe_links_metrics_and_their_events() {
    let ipc = &objects(&["describe", "--model", "zen4", "ipc"])[0];
    assert_eq!(ipc["formula"], "ex_ret_instr / ls_not_halted_cyc");
    assert_eq!(ipc["events"], json!(["ex_ret_instr", "ls_not_halted_cyc"]));
    assert_eq!(
        ipc["counters"],
        json!([{"pmu": "cpu", "needed": 2, "available": 6}])
    );
    let text = pmuctl([
        "describe",
        "--model",
        "zen4",
        "de_no_dispatch_per_slot.smt_contention",
    ])
    .succeed()
    .stdout;
    assert!(text.contains("Used by     smt_contention"), "{text}");
}

#[test]
fn every_built_in_metric_binds_on_its_own_cpu() {
    for model in names(&objects(&["list", "--models"])) {
        let metrics = objects(&["list", "--kind", "metric", "--model", model]);
        for metric in objects(&[&["describe", "--model", model], &names(&metrics)[..]].concat()) {
            // `#slots` and the like come from the machine itself.
            assert!(
                metric["lacking"]
                    .as_str()
                    .is_none_or(|why| why.starts_with('#')),
                "{model}: {metric}"
            );
        }
    }
}

#[test]
fn every_built_in_cpu_has_each_short_group_or_says_why_not() {
    for model in names(&objects(&["list", "--models"])) {
        let groups = objects(&["list", "--kind", "group", "--model", model]);
        for group in [
            "ipc", "branch", "cache", "tlb", "flops", "memory", "topdown",
        ] {
            let listed = groups
                .iter()
                .find(|listed| listed["name"].as_str().unwrap().eq_ignore_ascii_case(group));
            let is_explained = listed.unwrap()["description"]
                .as_str()
                .unwrap()
                .starts_with("Not available: ");
            let is_promised =
                ["amdzen4", "amdzen5", "monaka"].contains(&model) && group != "memory";
            assert!(!(is_explained && is_promised), "{model} {group}");
        }
    }
    let ran = pmuctl(["describe", "--model", "neoverse-n1", "flops"]).run();
    assert!(
        ran.code == 1
            && ran
                .stderr
                .contains("`flops` is not available on neoverse-n1: "),
        "{ran:#?}"
    );
}

#[test]
#[ignore = "needs Linux's tables, and is slow"]
fn each_of_linuxs_metrics_is_planned_or_names_what_is_lacking() {
    let Some(tables) = linux_tables_or_skip("all of it") else {
        return;
    };
    let tables = ["--tables", tables.to_str().unwrap()];
    for model in names(&objects(&[&["list", "--models"], &tables[..]].concat())) {
        let metrics =
            objects(&[&["list", "--kind", "metric", "--model", model], &tables[..]].concat());
        let ran = pmuctl(["plan", "--model", model, "-M", &names(&metrics).join(",")])
            .args(tables)
            .succeed();
        for metric in objects(
            &[
                &["describe", "--model", model],
                &tables[..],
                &names(&metrics)[..],
            ]
            .concat(),
        ) {
            if let [Some(name), Some(why)] = ["name", "lacking"].map(|key| metric[key].as_str()) {
                assert!(
                    ran.stdout
                        .contains(&format!("{name} would have no value: {why}")),
                    "{model}: {metric}"
                );
            }
        }
    }
}
