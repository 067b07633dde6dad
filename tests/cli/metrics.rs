//! Metrics: choosing, describing and computing them on the host.

use std::collections::HashSet;
use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::support::saved::read_json;
use crate::support::script::sh;
use crate::support::{Run, WORK, csv_rows, linux_tables_or_skip, pmuctl, workload};

/// Models whose formulas use only table events, but for those of `power`.
const WITH_SHORT_GROUPS: [&str; 9] = [
    "amdzen3",
    "amdzen4",
    "amdzen5",
    "westmereep-dp",
    "westmereep-sp",
    "neoverse-n1",
    "neoverse-v1",
    "neoverse-n2-v2",
    "monaka",
];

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
    let ran = sh(r"pmuctl stat -x, -M 'half=page\-faults/2' -e page-faults -- true");
    assert_eq!(ran.code, 0, "{ran:#?}");
    let [row] = &csv_rows(&ran.stderr)[..] else {
        panic!("{ran:#?}")
    };
    let count: f64 = row[0].parse().unwrap();
    let half: f64 = row[5].parse().unwrap();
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
        let mut describe = vec!["describe", "--model", model];
        describe.extend(names(&metrics));
        for metric in objects(&describe) {
            if let Some(lacking) = metric["lacking"].as_str() {
                // `#slots` and the like come from the machine itself.
                let needs_literal = lacking.starts_with('#');
                // So do the events that Linux's formulas take from sysfs or from sampling.
                let needs_kernel = lacking.contains("only the machine's own kernel")
                    || lacking.contains("only sampling can measure");
                // No table has the energy events.
                let needs_energy = needs_kernel && lacking.contains("power/energy-pkg/");
                assert!(
                    needs_literal
                        || needs_energy
                        || (needs_kernel && !WITH_SHORT_GROUPS.contains(&model)),
                    "{model}: {metric}"
                );
            }
        }
    }
}

#[test]
fn a_cpu_with_short_groups_has_each_or_says_why_not() {
    for model in WITH_SHORT_GROUPS {
        let groups = objects(&["list", "--kind", "group", "--model", model]);
        for group in [
            "ipc", "branch", "cache", "tlb", "flops", "memory", "topdown",
        ] {
            let listed = groups
                .iter()
                .find(|listed| listed["name"].as_str().unwrap().eq_ignore_ascii_case(group));
            let description = listed.unwrap()["description"].as_str().unwrap();
            let is_explained = description.starts_with("Not available: ");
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

/// The records of every JSON file in the folder called `model`, wherever it is below `folder`.
fn records_of(model: &str, folder: &Path) -> Vec<Value> {
    let mut records = Vec::new();
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            records.extend(records_of(model, &path));
        } else if folder.ends_with(model)
            && path
                .extension()
                .is_some_and(|extension| extension == "json")
            && let Value::Array(in_file) = read_json(&path)
        {
            records.extend(in_file);
        }
    }
    records
}

/// The metrics that are mere arithmetic on the core events of their own table, and so can lack
/// nothing. They are found with no help from pmuctl, and named in lower case.
fn plain_metrics(records: &[Value]) -> Vec<String> {
    let mut core_events = HashSet::new();
    for record in records {
        if record["Unit"].is_null()
            && let Some(name) = record["EventName"].as_str()
        {
            core_events.insert(name.to_lowercase());
        }
    }
    let mut metrics = Vec::new();
    for record in records {
        let Some(name) = record["MetricName"].as_str() else {
            continue;
        };
        let formula = record["MetricExpr"]
            .as_str()
            .unwrap_or_default()
            .to_lowercase();
        let mut events = Vec::new();
        for word in formula.split([' ', '+', '-', '*', '/', '(', ')', ',']) {
            let is_arithmetic =
                ["", "d_ratio", "min", "max"].contains(&word) || word.parse::<f64>().is_ok();
            if !is_arithmetic {
                events.push(word);
            }
        }
        if !events.is_empty() && events.iter().all(|&event| core_events.contains(event)) {
            metrics.push(name.to_lowercase());
        }
    }
    metrics
}

#[test]
#[ignore = "needs Linux's tables, and is slow"]
fn each_of_linuxs_metrics_is_planned_or_names_what_is_lacking() {
    let Some(linux) = linux_tables_or_skip("all of it") else {
        return;
    };
    let tables = linux.to_str().unwrap();
    let mut plain_count = 0;
    for model in names(&objects(&["list", "--models", "--tables", tables])) {
        let listed = objects(&[
            "list", "--kind", "metric", "--model", model, "--tables", tables,
        ]);
        let listed = names(&listed);
        let mut plan = pmuctl(["plan", "--model", model, "--tables", tables]);
        let text = plan.args(["-M", &listed.join(",")]).succeed().stdout;
        let plan: Value = serde_json::from_str(&plan.arg("--json").succeed().stdout).unwrap();

        let mut describe = vec!["describe", "--model", model, "--tables", tables];
        describe.extend(&listed);
        for metric in objects(&describe) {
            if let Some(lacking) = metric["lacking"].as_str() {
                let name = metric["name"].as_str().unwrap();
                let warning = format!("{name} would have no value: {lacking}");
                assert!(text.contains(&warning), "{model}: {metric}");
            }
        }

        let mut planned = HashSet::new();
        for metric in plan["metrics"].as_array().unwrap() {
            if metric["lacking"].is_null() {
                planned.insert(metric["name"].as_str().unwrap().to_lowercase());
            }
        }
        for name in plain_metrics(&records_of(model, &linux)) {
            assert!(planned.contains(&name), "{model}: {name} is not planned");
            plain_count += 1;
        }
    }
    // The control: Linux 7.3 has well over this many.
    assert!(
        plain_count > 1000,
        "only {plain_count} plain metrics were found"
    );
}

#[test]
fn nan_in_a_formula_is_no_value() {
    let script =
        |units| format!("pmuctl stat -M \"x=$WORK if $WORK > 50 else NaN\" workload {units}");
    assert!(sh(&script(70)).stderr.contains("70.0"));
    let ran = sh(&script(30));
    assert!(
        ran.code == 0 && ran.stderr.contains("x has no value: its formula gives NaN"),
        "{ran:#?}"
    );
}
