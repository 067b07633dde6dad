//! `list` and `describe`, on the built-in tables.

use std::fs;
use std::process::Stdio;

use serde_json::{Map, Value, json};

use crate::support::script::Folder;
use crate::support::{Ran, Run, pmuctl};

/// `line` is split at its spaces.
fn run(line: &str) -> Ran {
    pmuctl(line.split(' ')).run()
}

#[track_caller]
fn objects(line: &str) -> Vec<Value> {
    serde_json::from_str(&pmuctl(line.split(' ')).arg("--json").succeed().stdout).unwrap()
}

/// The first field of each line of `list` into a pipe.
#[track_caller]
fn listed(line: &str) -> Vec<String> {
    let text = pmuctl(["list"]).args(line.split(' ')).succeed().stdout;
    assert!(
        text.lines().all(|line| line.split('\t').count() == 4),
        "{text}"
    );
    text.lines()
        .map(|line| line.split('\t').next().unwrap().to_owned())
        .collect()
}

#[test]
fn names_encode_as_the_vendors_manuals_say() {
    for (model, name, expected) in [
        ("zen4", "LS_RET_CPUID", json!(["cpu", 4, "0x27", "0x0"])),
        (
            "Zen-4",
            "de_no_dispatch_per_slot.backend_stalls",
            json!(["cpu", 4, "0x100001ea0", "0x0"]),
        ),
        (
            "amdzen4",
            "l3_lookup_state.l3_hit",
            json!(["amd_l3", null, "0xfe04", "0x0"]),
        ),
        (
            "AuthenticAMD-25-11-1",
            "ls_locks.bus_lock/umask=2/",
            json!(["cpu", 4, "0x225", "0x0"]),
        ),
        (
            "westmereep-dp",
            "offcore_response.any_data.any_llc_miss",
            json!(["cpu", 4, "0x1b7", "0xf811"]),
        ),
        (
            "westmereep-sp",
            "mem_inst_retired.latency_above_threshold_0",
            json!(["cpu", 4, "0x100b", "0x0"]),
        ),
        (
            "monaka",
            "INST_RETIRED",
            json!(["armv8_pmuv3_0", null, "0x8", "0x0"]),
        ),
        // No table has these two CPUs.
        (
            "0x410fdff0",
            "l1d_cache_refill",
            json!(["armv8_pmuv3_0", null, "0x3", "0x0"]),
        ),
        (
            "AuthenticAMD-26-50-0",
            "LLC-store-misses",
            json!([null, 3, "0x10102", "0x0"]),
        ),
    ] {
        let found = &objects(&format!("describe --model {model} {name}"))[0];
        assert_eq!(
            json!(["pmu", "type", "config", "config1"].map(|key| &found[key])),
            expected,
            "{name}"
        );
    }
}

#[test]
fn a_mistake_gets_its_cause_and_a_next_step() {
    for (line, expected) in [
        (
            "describe --model zen4 ls_ret_cpiud",
            "Did you mean ls_ret_cpuid?",
        ),
        (
            "describe --model zen4 backend_bund",
            "Did you mean the metric backend_bound",
        ),
        (
            "describe --model zen4 inst_retired.any",
            "more, not of amdzen4: see `pmuctl describe --model alderlake inst_retired.any`",
        ),
        (
            "describe --model AuthenticAMD-26-30-0 ls_ret_cpuid",
            "no event table for AuthenticAMD-26-30-0",
        ),
        (
            "describe --model zen4 cpu/event=0x1000/",
            "too wide for `event`",
        ),
        (
            "describe --model zen4 cpu/event=1,umsk=1/",
            "Did you mean umask?",
        ),
        (
            "describe --model zen4 cycles:z",
            "\n    cycles:z\n           ^\n",
        ),
        ("describe --model zen9 cycles", "unknown model `zen9`"),
        (
            "list --model zen4 no_such_thing",
            "no event or metric of amdzen4 matches",
        ),
        ("list --model monaka pmu_*ovfs", "--deprecated"),
    ] {
        let ran = run(line);
        assert!(
            ran.code == 1 && ran.stdout.is_empty() && ran.stderr.contains(expected),
            "{ran:#?}"
        );
    }
    assert_eq!(run("describe").code, 2);
    assert_eq!(run("list --kind nonsense").code, 2);
}

#[test]
fn words_globs_and_filters_narrow_the_list() {
    let has = |line: &str, name: &str| listed(line).iter().any(|listed| listed == name);
    assert!(has("--model zen4 L2 miss", "l2_cache_req_stat.ls_rd_blk_c"));
    assert!(!has("--model zen4 L2 miss", "ls_ret_cpuid"));
    assert_eq!(
        listed("--model zen4 UMC_CAS_CMD.??"),
        ["umc_cas_cmd.rd", "umc_cas_cmd.wr"]
    );
    assert_eq!(
        listed("--model zen4 --pmu amd_umc"),
        listed("--model zen4 --topic memory-controller")
    );
    assert_eq!(
        listed("--model zen4 --kind tool --topic time"),
        ["duration_time", "user_time", "system_time"]
    );
    assert!(
        has("--model zen4 --kind tool", "num_cpus") && !has("--model zen4 --kind tool", "slots")
    );
    assert!(!has("--model monaka", "pmu_ovfs") && has("--model monaka --deprecated", "pmu_ovfs"));
}

#[test]
fn the_list_of_models_marks_this_one() {
    let ran = pmuctl(["list", "--models"])
        .env("PERF_CPUID", "AuthenticAMD-25-30-0")
        .succeed();
    let marked: Vec<_> = ran
        .stdout
        .lines()
        .filter(|line| line.contains('*'))
        .map(str::trim)
        .collect();
    assert!(
        marked.len() == 2 && marked[0].starts_with("amdzen3 *") && marked[0].contains(" 243 "),
        "{ran:#?}"
    );
}

#[test]
fn list_says_what_cannot_be_counted_with_text_only() {
    let no_pmu = tempfile::tempdir().unwrap();
    let list = |args: &[&str]| {
        pmuctl(args)
            .env("SYSFS_PATH", no_pmu.path())
            .env("PERF_CPUID", "AuthenticAMD-25-11-1")
            .succeed()
            .stderr
    };
    assert!(list(&["list", "ls_ret_cpuid"]).contains("cannot be counted here"));
    assert_eq!(list(&["list", "ls_ret_cpuid", "--json"]), "");
    assert!(
        run("list --model GenuineIntel-6-F7-0")
            .stderr
            .contains("no table of vendor events")
    );
}

#[test]
fn a_reader_that_leaves_ends_the_list_quietly() {
    let mut list = pmuctl(["list", "--model", "zen5"])
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    drop(list.stdout.take());
    assert_eq!(Ran::from(list.wait_with_output().unwrap()).stderr, "");
}

#[test]
fn describe_tells_scope_constraints_and_caveats() {
    for (line, expected) in [
        (
            "zen4 r100001ea0",
            "Event       de_no_dispatch_per_slot.backend_stalls",
        ),
        (
            "zen4 cpu/event=0x1a0,umask=0x1e/",
            "Event       de_no_dispatch_per_slot.backend_stalls",
        ),
        (
            "zen4 ex_ret_ops/cmask=2/",
            "ex_ret_ops with some fields changed",
        ),
        ("zen4 ex_ret_ops/event=0x27/", "CPUID"),
        ("zen4 l3_lookup_state.l3_hit", "shared by an L3 cache"),
        ("zen4 fp_ret_sse_avx_ops.all", "a pair of general counters"),
        ("westmereep-dp l1d.repl", "only general counter 0-1"),
        (
            "westmereep-dp cpu_clk_unhalted.ref",
            "its own fixed counter",
        ),
        ("monaka r400b", "miscounting"),
        (
            "monaka l2d_cache_refill_l3d_miss_pftgt_hit_dm_rd",
            "yes; use l2d_cache_refill_l3d_miss_dm_rd_pftgt_hit",
        ),
    ] {
        let ran = run(&format!("describe --model {line}"));
        assert!(ran.stdout.contains(expected), "{line}: {ran:#?}");
    }
}

/// The keys of a described event that make up its `perf_event_attr`.
fn attr(described: &Value) -> Map<String, Value> {
    let starts = ["config", "exclu", "type", "pmu", "pinned"];
    let mut attr = described.as_object().unwrap().clone();
    attr.retain(|key, _| starts.iter().any(|start| key.starts_with(start)));
    attr
}

#[test]
fn spellings_keep_the_modifiers_and_resolve_back() {
    for (model, name, spellings) in [
        (
            "zen4",
            "ex_ret_ops/cmask=2,inv/uD",
            json!(["r28000c1:uD", "cpu/event=0xc1,inv=0x1,cmask=0x2/uD"]),
        ),
        (
            "zen4",
            "umc_cas_cmd.wr",
            json!(["amd_umc/event=0xa,rdwrmask=0x2/"]),
        ),
        (
            "zen4",
            "cpu/config=0x4000c1/",
            json!(["r4000c1", "cpu/config=0x4000c1/"]),
        ),
        (
            "westmereep-dp",
            "mem_inst_retired.latency_above_threshold_32:G",
            json!(["cpu/event=0xb,umask=0x10,ldlat=0x20/G"]),
        ),
    ] {
        let described = &objects(&format!("describe --model {model} {name}"))[0];
        assert_eq!(described["spellings"], spellings);
        for spelling in spellings.as_array().unwrap() {
            let spelling = spelling.as_str().unwrap();
            let respelt = &objects(&format!("describe --model {model} {spelling}"))[0];
            assert_eq!(attr(respelt), attr(described));
        }
    }
}

#[test]
fn sysfs_gives_the_format_the_scale_and_the_event_behind_a_generic_name() {
    let sysfs = tempfile::tempdir().unwrap();
    for (file, text) in [
        ("cpu/type", "4"),
        ("cpu/format/event", "config:0-7,32-35"),
        ("cpu/format/umask", "config:8-15"),
        ("cpu/events/cache-misses", "event=0x64,umask=0x09"),
        ("power/type", "12"),
        ("power/cpumask", "0"),
        ("power/format/event", "config:4-11"),
        ("power/events/energy-pkg", "event=0x02"),
        ("power/events/energy-pkg.scale", "0.25"),
        ("power/events/energy-pkg.unit", "Joules"),
    ] {
        let file = sysfs.path().join("bus/event_source/devices").join(file);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, format!("{text}\n")).unwrap();
    }
    let mut describe = pmuctl(["describe", "--json", "cache-misses", "power/energy-pkg/"]);
    let ran = describe
        .env("SYSFS_PATH", sysfs.path())
        .env("PERF_CPUID", "AuthenticAMD-25-11-1")
        .succeed();
    let found: Value = serde_json::from_str(&ran.stdout).unwrap();
    assert_eq!(found[0]["matches"][0], "l2_cache_req_stat.ic_dc_miss_in_l2");
    assert_eq!(
        json!(["type", "config", "scale", "unit"].map(|key| &found[1][key])),
        json!([12, "0x20", 0.25, "Joules"])
    );
}

#[test]
fn all_models_shows_a_name_on_each_cpu_that_has_it() {
    let found = objects("describe --all-models ls_ret_cpuid");
    assert_eq!(
        found
            .iter()
            .map(|object| &object["model"])
            .collect::<Vec<_>>(),
        ["amdzen2", "amdzen3", "amdzen4", "amdzen5", "amdzen6"]
    );
}

#[test]
#[ignore = "needs script, from bsdutils"]
fn a_terminal_gets_lines_that_fit_and_colour_unless_told_not_to() {
    let folder = Folder::new();
    let commands = [
        "list --model zen4",
        "list --model westmereep-dp",
        "list --models",
        "describe --model zen4 l3_xi_sampled_latency.all backend_bound_cpu",
        "describe --all-models ipc",
    ];
    for columns in [80, 160] {
        for args in commands {
            let text = folder.pmuctl_on_terminal(columns, args).succeed().stdout;
            for line in text.lines() {
                // A spelling stays whole, so that it can be copied.
                let fits = line.chars().count() <= columns || line.starts_with("  Spellings");
                assert!(fits && !line.contains('\x1b'), "{args}: {line:?}");
            }
        }
    }
    let mut list = folder.pmuctl_on_terminal(80, "list --model zen4 cycles");
    assert!(list.env("NO_COLOR", "").succeed().stdout.contains("\x1b["));
}
