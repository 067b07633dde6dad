//! The portable groups: what each built-in CPU has, and that a name means the same on all of them.

use std::collections::BTreeMap;
use std::{env, fs};

use serde_json::Value;

use crate::support::{Run, csv_rows, pmuctl};

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/metric-groups.md");

/// The page is generated from this line to its end.
const MARKER: &str =
    "<!-- Generated. To refresh: UPDATE_DOCS=1 cargo test --test cli groups:: -->\n";

/// Each group, with the metrics that it has when it is complete.
const GROUPS: [(&str, &[&str]); 8] = [
    ("ipc", &["ipc"]),
    ("branch", &["branch_mispredict_percent", "branch_mpki"]),
    (
        "cache",
        &["l1d_cache_mpki", "l1i_cache_mpki", "l2_cache_mpki"],
    ),
    ("tlb", &["dtlb_mpki", "itlb_mpki"]),
    ("flops", &["fp_ops", "gflops", "flops_per_cycle"]),
    (
        "memory",
        &[
            "dram_read_bandwidth",
            "dram_write_bandwidth",
            "dram_bandwidth",
        ],
    ),
    (
        "topdown",
        &[
            "frontend_bound_percent",
            "bad_speculation_percent",
            "backend_bound_percent",
            "retiring_percent",
        ],
    ),
    ("power", &["package_power", "package_energy"]),
];

/// The portable metrics that only some CPUs add to their groups.
const EXTRAS: [&str; 8] = [
    "l3d_cache_mpki",
    "l1d_load_mpki",
    "l1d_cache_miss_percent",
    "l2_cache_miss_percent",
    "l1d_tlb_mpki",
    "l1i_tlb_mpki",
    "dram_data_read_bandwidth",
    "dram_power",
];

fn json(args: &[&str]) -> Vec<Value> {
    serde_json::from_str(&pmuctl(args).arg("--json").succeed().stdout).unwrap()
}

fn text<'a>(entry: &'a Value, key: &str) -> &'a str {
    entry[key].as_str().unwrap()
}

fn models() -> Vec<String> {
    let mut names = Vec::new();
    for model in json(&["list", "--models"]) {
        if model["built_in"] == true {
            names.push(text(&model, "name").to_owned());
        }
    }
    assert_eq!(names.len(), 75);
    names
}

fn portable_names() -> Vec<&'static str> {
    let mut names = EXTRAS.to_vec();
    for (_, metrics) in GROUPS {
        names.extend(metrics);
    }
    names
}

/// The model's portable metrics. A hybrid CPU has an entry for each kind of core that has one.
fn portable_metrics(model: &str) -> Vec<Value> {
    let listed = json(&["list", "--kind", "metric", "--model", model]);
    let mut args = vec!["describe", "--model", model];
    for name in portable_names() {
        if count_named(&listed, name) > 0 {
            args.push(name);
        }
    }
    // `ipc` is also a group, whose other members are described with it.
    let mut metrics = json(&args);
    metrics.retain(|metric| args.contains(&text(metric, "name").to_lowercase().as_str()));
    metrics
}

fn count_named(metrics: &[Value], name: &str) -> usize {
    let is_named = |metric: &&Value| text(metric, "name").eq_ignore_ascii_case(name);
    metrics.iter().filter(is_named).count()
}

/// The unit that the page gives a portable metric.
fn unit_of(name: &str) -> &'static str {
    match name {
        "ipc" | "flops_per_cycle" => "per cycle",
        "fp_ops" => "FLOP",
        "gflops" => "GFLOP/s",
        "package_energy" => "J",
        _ if name.ends_with("_power") => "W",
        _ if name.ends_with("_percent") => "%",
        _ if name.ends_with("_mpki") => "MPKI",
        _ if name.ends_with("_bandwidth") => "MB/s",
        _ => panic!("{name} is not a portable metric"),
    }
}

#[test]
fn a_portable_metric_has_one_unit_on_every_cpu() {
    for model in models() {
        for metric in portable_metrics(&model) {
            let name = text(&metric, "name").to_lowercase();
            // Ampere's own metric of this name counts scalar instructions, and is not in `flops`.
            if name == "gflops" && model.starts_with("ampereone") {
                assert_eq!(metric["groups"], serde_json::json!(["InstructionMix"]));
                continue;
            }
            assert_eq!(metric["unit"], unit_of(&name), "{model}: {name}");
        }
    }
}

/// Plans `group` on `model`, and returns the reason if the model cannot support it.
fn refusal(model: &str, group: &str) -> Option<String> {
    let ran = pmuctl(["plan", "--model", model, "-M", group]).run();
    let opening = format!("pmuctl: `{group}` is not available on {model}: ");
    if let Some(reason) = ran.stderr.strip_prefix(&opening) {
        assert!(ran.code != 0 && reason.ends_with(".\n"), "{ran:#?}");
        return Some(reason.trim_end().to_owned());
    }
    assert!(
        ran.stdout.contains("--exact needs"),
        "{model}: {group}: {ran:#?}"
    );
    for line in ran.stdout.lines() {
        if line.contains(" would have no value: ") {
            let needs_the_machine = line.contains("the machine's own kernel") || line.contains('#');
            assert!(needs_the_machine, "{model}: {group}: {line}");
        }
    }
    None
}

/// How much of a group that plans is there, as the page words it.
fn extent(metrics: &[Value], group: &str, wanted: &[&str]) -> &'static str {
    let is_of_whole_machine = matches!(group, "memory" | "power");
    let copies = if is_of_whole_machine {
        1
    } else {
        count_named(metrics, "ipc")
    };
    if wanted
        .iter()
        .all(|name| count_named(metrics, name) == copies)
    {
        return "yes";
    }
    for metric in metrics {
        if metric["groups"].as_array().unwrap().contains(&group.into()) {
            return "part";
        }
    }
    "own"
}

/// The table of which CPU has which group, and the table of reasons.
fn support_tables() -> String {
    let mut models_by_row: Vec<(String, Vec<String>)> = Vec::new();
    let mut models_by_reason: BTreeMap<(&str, String), Vec<String>> = BTreeMap::new();
    for model in models() {
        let metrics = portable_metrics(&model);
        let mut cells = Vec::new();
        for (group, wanted) in GROUPS {
            match refusal(&model, group) {
                Some(reason) => {
                    cells.push("no");
                    models_by_reason
                        .entry((group, reason))
                        .or_default()
                        .push(model.clone());
                }
                None => cells.push(extent(&metrics, group, wanted)),
            }
        }
        let row = cells.join(" | ");
        match models_by_row.iter_mut().find(|(known, _)| *known == row) {
            Some((_, models)) => models.push(model),
            None => models_by_row.push((row, vec![model])),
        }
    }

    let mut page = String::from("\n| Models |");
    for (group, _) in GROUPS {
        page += &format!(" `{group}` |");
    }
    page += &format!("\n|---|{}\n", "---|".repeat(GROUPS.len()));
    for (row, models) in models_by_row {
        page += &format!("| {} | {row} |\n", models.join(", "));
    }
    page += "\n| Group | Why it is missing | Models |\n|---|---|---|\n";
    for ((group, reason), models) in models_by_reason {
        page += &format!("| `{group}` | {reason} | {} |\n", models.join(", "));
    }
    page
}

#[test]
fn every_group_plans_or_gives_its_reason_as_the_page_says() {
    let page = fs::read_to_string(PAGE).unwrap();
    let (prose, printed) = page.split_once(MARKER).unwrap();
    let tables = support_tables();
    if env::var_os("UPDATE_DOCS").is_some() {
        fs::write(PAGE, format!("{prose}{MARKER}{tables}")).unwrap();
    } else {
        assert_eq!(printed, tables, "{PAGE} is stale. {MARKER}");
    }
    for name in portable_names() {
        assert!(
            prose.contains(&format!("`{name}`")),
            "{name} is not explained"
        );
    }
}

/// What `metric` shows on `model` when each operand of its formula has the given value.
fn value_of(model: &str, metric: &str, operands: &[(&str, f64)]) -> f64 {
    let described = json(&["describe", "--model", model, metric]).remove(0);
    let mut formula = text(&described, "formula").to_owned();
    for (operand, value) in operands {
        assert!(formula.contains(operand), "{formula} lacks {operand}");
        formula = formula.replace(operand, &value.to_string());
    }
    let definition = format!("x=({formula}) * {}", described["scale"]);
    let ran = pmuctl(["stat", "-x,", "-M", &definition, "--", "true"]).succeed();
    let row = csv_rows(&ran.stderr).remove(0);
    row[row.len() - 2].parse().unwrap()
}

#[test]
fn a_vector_instruction_counts_once_for_each_element() {
    // Skylake-SP's own `8_flops` has the code of `4_flops`. Bits 5 and 6 of the mask are 256-bit
    // single and 512-bit double precision.
    let counts = [
        ("fp_arith_inst_retired.scalar", 1.0),
        ("fp_arith_inst_retired.128b_packed_double", 10.0),
        ("fp_arith_inst_retired.4_flops", 100.0),
        (r"cpu@fp_arith_inst_retired.8_flops\,umask\=0x60@", 1000.0),
        ("fp_arith_inst_retired.512b_packed_single", 10000.0),
    ];
    assert_eq!(value_of("skylakex", "fp_ops", &counts), 168_421.0);

    // A 512-bit vector is four of the 128-bit lengths for which the event counts.
    let counts = [
        ("fp_fixed_ops_spec", 5.0),
        ("fp_scale_ops_spec", 100.0),
        ("#sve_bits", 512.0),
    ];
    assert_eq!(value_of("a64fx", "fp_ops", &counts), 405.0);
}

#[test]
fn energy_is_in_joules_and_power_in_watts() {
    // The kernel's `energy-pkg.scale` file gives this many joules for each count.
    let counts_per_joule = 1.0 / 2.328_306_436_538_696_3e-10;
    let energy = (r"power@energy\-pkg@", 300.0 * counts_per_joule);
    assert_eq!(value_of("amdzen4", "package_energy", &[energy]), 300.0);
    let counts = [energy, ("duration_time", 2.0)];
    assert_eq!(value_of("skylake", "tma_info_system_power", &counts), 150.0);
}

#[test]
fn a_saturated_ddr5_4800_channel_reads_38_400_mb_a_second() {
    // It makes 4,800 million transfers of 8 bytes a second, and a read command moves 64 bytes.
    let counts = [("unc_m_cas_count.rd", 1.2e9), ("duration_time", 2.0)];
    assert_eq!(
        value_of("sapphirerapids", "dram_read_bandwidth", &counts),
        38_400.0
    );
}

#[test]
fn a_quarter_is_25_percent_where_the_vendors_name_gives_a_fraction() {
    let counts = [("br_mis_pred_retired", 1.0), ("br_retired", 4.0)];
    assert_eq!(
        value_of("neoverse-v1", "branch_mispredict_percent", &counts),
        25.0
    );
    assert_eq!(
        value_of("hip08", "retiring_percent", &[("retiring", 0.25)]),
        25.0
    );
    // Arm's formula has already multiplied by 100.
    assert_eq!(
        value_of("neoverse-v1", "retiring_percent", &[("retiring", 25.0)]),
        25.0
    );
}

#[test]
fn zens_units_are_those_of_its_formulas() {
    let unit = |model, metric| json(&["describe", "--model", model, metric])[0]["unit"].clone();
    assert_eq!(unit("amdzen4", "l3_read_miss_latency"), "ns");
    for model in ["amdzen5", "amdzen6"] {
        for share in [
            "bad_speculation",
            "bad_speculation_from_mispredicts",
            "bad_speculation_from_pipeline_restarts",
        ] {
            assert_eq!(unit(model, share), "%slots");
        }
        for rate in [
            "umc_cas_cmd_rate",
            "umc_activate_cmd_rate",
            "umc_precharge_cmd_rate",
        ] {
            assert_eq!(unit(model, rate), "per_1k_memclk");
        }
    }
}
