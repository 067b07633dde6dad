//! `perf list`: its words, flags, layout and keys. The x86 guest compares it with a real perf's.

use serde_json::{Value, json};

use crate::support::Run;
use crate::support::oracle::Machine;
use crate::support::script::{Folder, assert_matches, sh};

fn on_ice_lake(line: &str) -> String {
    let machine = Machine::unpack("icelakex", "GenuineIntel-6-6A-6");
    let folder = Folder::new();
    let mut command = folder.sh(&format!("perf list {line}"));
    command.envs(machine.variables()).succeed().stdout
}

#[test]
fn kind_words_and_patterns_select_what_they_do_in_perf() {
    for (words, names) in [
        (
            "sw",
            "alignment-faults bpf-output cgroup-switches context-switches cpu-clock \
             cpu-migrations cs dummy emulation-faults faults major-faults migrations minor-faults \
             page-faults task-clock core_wide duration_time has_pmem num_cores num_cpus \
             num_cpus_online num_dies num_packages smt_on system_time system_tsc_freq target_cpu \
             user_time ",
        ),
        ("task-clock cpu-clock", "task-clock cpu-clock "),
        ("'power/energy-*'", "power/energy-pkg/ power/energy-ram/ "),
        ("cpu/slo", "cpu/slots/ "),
        ("'m[ai][jn]or-faults'", "major-faults minor-faults "),
        (
            r"'m[!a]nor-faults' 'page\-faults'",
            "minor-faults page-faults ",
        ),
        (
            "'m[a-i]nor-f' 'm[]a]jor-f' 'page[x-]f'",
            "minor-faults major-faults page-faults ",
        ),
        (
            r"'m[^a]nor-f' 'm[z-a]nor' 'm[inor' 'minor\' 'page.faults'",
            "",
        ),
        ("--unit 'too[l]' user_", "user_time "),
        ("--unit msr", "msr/aperf/ msr/mperf/ msr/smi/ msr/tsc/ "),
        ("running/read", "uncore_imc_free_running/read/ "),
        (
            "-v /read/",
            "uncore_imc_free_running_0/read/ uncore_imc_free_running_1/read/ ",
        ),
        ("smi_", "smi smi_cycles smi_num "),
        ("INST_RETIRED.ANY sdt nosuch", ""),
        // Options end at the first pattern.
        ("cpu-clock --json", "cpu-clock "),
    ] {
        assert_eq!(
            on_ice_lake(&format!("--raw-dump {words}")),
            names,
            "{words}"
        );
    }
    let has = |words: &str, name: &str| {
        let names = on_ice_lake(&format!("--raw-dump {words}"));
        names.split(' ').any(|listed| listed == name)
    };
    assert!(has("'Floating Point'", "assists.fp"));
    assert!(has("pmu", "l1d.replacement") && !has("pmu", "cs") && !has("pmu", "smi_num"));
    assert!(has("metrics", "smi_num") && !has("metrics", "TopdownL1"));
    assert!(has("metricgroups", "TopdownL1") && !has("metricgroups", "smi_num"));
    assert!(!has("hw", "hw_interrupts.received") && !has("cache", "l1d.replacement"));
    assert!(has("--depre", "mem_load_l3_hit_retired.xsnp_hit"));
    assert!(!has("", "mem_load_l3_hit_retired.xsnp_hit") && has("", "rNNN"));
}

#[test]
fn the_layout_is_perfs() {
    assert_eq!(
        on_ice_lake("--no-desc cpu/slo cpu-clock energy-pkg task-clock smi_n"),
        "  slots OR cpu/slots/                                [Kernel PMU event]

software:
  cpu-clock
  power/energy-pkg/                                  [Kernel PMU event]

software:
  task-clock

Metric Groups:

smi:
  smi_num
"
    );
    assert_matches(
        &on_ice_lake("--details l1d.replacement smi_n"),
        r"^\ncache:\n  l1d.replacement\n {7}\[(.+\n {8})*.*cpu\]\n {8}cpu/event=0x51,umask=0x1/\n(?s:.*)\n {7}\[msr@smi@\]\n$",
    );
    let all = on_ice_lake("");
    assert_matches(&all, r"\n  rNNN {47}\[Raw event descriptor\]\n");
    assert_matches(
        &all,
        r"\n  power/event=0..255/modifier +\[Raw event descriptor\]\n",
    );
    assert_matches(
        &all,
        r"\n  mem:<addr>\[/len\]\[:access\] +\[Hardware breakpoint\]\n",
    );
    assert_matches(&on_ice_lake("--no-desc metric"), "^\nMetrics:\n\n  [a-z]");
    assert_matches(
        &on_ice_lake("metricgroup"),
        r"^\nMetric Groups:\n\nBackend \[",
    );
}

#[test]
fn json_has_perfs_keys() {
    let text = on_ice_lake("-j cpu/slo cpu-clock smi_c");
    assert_matches(
        &text,
        "^\\[\n\\{\n\t\"Unit\": \"cpu\",\n\t\"EventName\": \"slots\",\n",
    );
    let mut objects: Vec<Value> = serde_json::from_str(&text).unwrap();
    for described in &mut objects[1..] {
        let brief = described
            .as_object_mut()
            .unwrap()
            .remove("BriefDescription");
        assert!(brief.unwrap().is_string());
    }
    let expected = json!([
        {"Unit": "cpu", "EventName": "slots", "EventAlias": "cpu/slots/",
         "EventType": "Kernel PMU event", "Encoding": "cpu/event=0x00,umask=0x4/"},
        {"Unit": "software", "Topic": "software", "EventName": "cpu-clock", "ScaleUnit": "1E-06msec",
         "EventType": "Kernel PMU event", "Encoding": "software/config=0/"},
        {"MetricGroup": "smi", "MetricName": "smi_cycles",
         "MetricExpr": "((msr@aperf@ - cycles) / msr@aperf@ if msr@smi@ > 0 else 0)",
         "MetricThreshold": "smi_cycles > 0.1", "ScaleUnit": "100%", "Unit": "default_core"},
    ]);
    assert_eq!(Value::from(objects), expected);
    assert_eq!(on_ice_lake("-j nosuch"), "[\n]\n");
    assert_eq!(on_ice_lake("-jo f nosuch; cat f"), "[\n]\n");
}

#[test]
fn a_metric_of_two_kinds_of_core_is_named_once_in_a_group() {
    let machine = Machine::unpack("alderlake", "GenuineIntel-6-97-2");
    let folder = Folder::new();
    let mut command = folder.sh("perf list --no-desc TopdownL1");
    let text = command.envs(machine.variables()).succeed().stdout;
    assert_eq!(text.matches("  tma_retiring\n").count(), 1, "{text}");
}

#[test]
#[ignore = "needs root"]
fn tracepoints_are_listed() {
    assert_eq!(
        sh("perf list 'sched:*_switch'").stdout,
        "  sched:sched_switch                                 [Tracepoint event]\n"
    );
    assert_matches(&sh("perf list -v sched:sched_switch").stdout, "prev_comm");
    for words in ["", "tracepoint", "sched_swi", "'sched:sched_[sw][wa]*'"] {
        assert_matches(
            &sh(&format!("perf list {words}")).stdout,
            " sched:sched_switch ",
        );
    }
    let listed: Value =
        serde_json::from_str(&sh("perf list -j sched:sched_switch").stdout).unwrap();
    assert_matches(
        listed[0]["PublicDescription"].as_str().unwrap(),
        "prev_comm",
    );
}

#[test]
fn either_list_says_why_nothing_can_be_counted() {
    for name in ["perf", "pmuctl"] {
        let list = format!("{name} list page-faults");
        let ran = sh(&format!("workload {} filtered {list}", libc::EPERM));
        assert_matches(&ran.stderr, "nothing can be counted here: a seccomp filter");
        assert!(!sh(&list).stderr.contains("nothing can"));
    }
}

#[test]
#[ignore = "needs root, and setpriv from util-linux"]
fn either_list_says_why_it_has_no_tracepoints() {
    for name in ["perf", "pmuctl"] {
        let ran = sh(&format!(
            "mkdir -p sys/kernel/tracing/events; chmod 0 sys/kernel/tracing
            SYSFS_PATH=sys setpriv --bounding-set=-all {name} list 'sched:*'"
        ));
        assert_matches(&ran.stderr, "tracepoints.*permission to read .* is denied");
    }
}

#[test]
fn a_wrong_flag_has_perfs_status() {
    assert_eq!(sh("perf list --bogus").code, 129);
}
