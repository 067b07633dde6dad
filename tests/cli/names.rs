//! What names mean on machines that this one is not. Each test writes the sysfs of such a machine.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::script::{bare, rows, sh};
use crate::support::{Ran, Run, csv_rows, pmuctl};

const ALDER_LAKE: &str = "GenuineIntel-6-97-2";
const ICE_LAKE_SP: &str = "GenuineIntel-6-6A-6";

/// A folder that stands in for /sys, and holds the machine's tables too.
struct Machine {
    root: TempDir,
    cpu_id: &'static str,
}

impl Machine {
    fn new(cpu_id: &'static str) -> Self {
        let machine = Self {
            root: tempfile::tempdir().unwrap(),
            cpu_id,
        };
        machine.write("devices/system/cpu/online", "0\n");
        machine
    }

    fn write(&self, path: &str, text: &str) {
        let path = self.root.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    /// Adds a PMU whose event and mask lie where Intel's do. `files` are below its own folder.
    fn pmu(&self, name: &str, kind: u32, files: &[(&str, &str)]) {
        let kind = kind.to_string();
        let usual = [
            ("type", kind.as_str()),
            ("format/event", "config:0-7"),
            ("format/umask", "config:8-15"),
        ];
        for (file, text) in usual.iter().chain(files) {
            self.write(
                &format!("bus/event_source/devices/{name}/{file}"),
                &format!("{text}\n"),
            );
        }
    }

    fn table(&self, records: Value) {
        self.write(
            "tables/x86/mapfile.csv",
            &format!("{},v1,toy,core\n", self.cpu_id),
        );
        self.write("tables/x86/toy/records.json", &records.to_string());
    }

    /// `line` is split at its spaces.
    fn command(&self, line: &str) -> Command {
        let mut command = pmuctl(line.split(' '));
        command
            .env("SYSFS_PATH", self.root.path())
            .env("PERF_CPUID", self.cpu_id);
        let tables = self.root.path().join("tables");
        if tables.exists() {
            command.env("PMUCTL_TABLES", tables);
        }
        command
    }

    /// These keys of each object that `describe --json` prints.
    #[track_caller]
    fn describe(&self, name: &str, keys: &[&str]) -> Value {
        let text = self
            .command(&format!("describe --json {name}"))
            .succeed()
            .stdout;
        let mut picked = Vec::new();
        for object in serde_json::from_str::<Vec<Value>>(&text).unwrap() {
            picked.push(Value::from_iter(keys.iter().map(|key| object[key].clone())));
        }
        picked.into()
    }

    #[track_caller]
    fn refuses(&self, line: &str, reason: &str) -> Ran {
        let ran = self.command(line).run();
        assert!(
            ran.code != 0 && ran.stderr.contains(reason),
            "{line}: {ran:#?}"
        );
        ran
    }
}

/// Linux gives cpu_core the raw type, 4, and cpu_atom whichever is free. The table also covers a
/// third kind of core, which only some chips of a model have.
fn hybrid(core_cpus: &str, atom_cpus: &str) -> Machine {
    let machine = Machine::new(ALDER_LAKE);
    machine.pmu(
        "cpu_core",
        4,
        &[
            ("cpus", core_cpus),
            ("events/slots", "event=0x00,umask=0x4"),
        ],
    );
    machine.pmu(
        "cpu_atom",
        10,
        &[("cpus", atom_cpus), ("events/atom-alias", "event=0x71")],
    );
    machine.table(json!([
        {"EventName": "SHARED", "EventCode": "0x11", "Unit": "cpu_core"},
        {"EventName": "SHARED", "EventCode": "0x22", "Unit": "cpu_atom"},
        {"EventName": "SHARED", "EventCode": "0x33", "Unit": "cpu_lowpower"},
        {"EventName": "ATOM_ONLY", "EventCode": "0x44", "Unit": "cpu_atom"},
        {"MetricName": "both", "MetricExpr": "SHARED * 2", "Unit": "cpu_core"},
        {"MetricName": "both", "MetricExpr": "SHARED * 3", "Unit": "cpu_atom"},
        {"MetricName": "both", "MetricExpr": "SHARED * 4", "Unit": "cpu_lowpower"},
        {"MetricName": "small", "MetricExpr": "ATOM_ONLY", "Unit": "cpu_atom"},
    ]));
    machine
}

#[test]
fn sysfs_text_ends_at_its_first_nul() {
    let machine = hybrid("0", "1");
    let padded = format!("event=0xc2,umask=0x0{}", "\0".repeat(22));
    machine.write(
        "bus/event_source/devices/cpu_atom/events/topdown-retiring",
        &padded,
    );
    assert_eq!(
        machine.describe("topdown-retiring", &["config", "terms"]),
        json!([["0xc2", "event=0xc2,umask=0x0"]])
    );
    let listed = machine.command("list topdown-retiring").succeed().stdout;
    assert!(listed.contains("as event=0xc2,umask=0x0."), "{listed:?}");
}

#[test]
fn a_kind_of_core_with_no_cpu_online_is_left_out() {
    let keys = ["pmu", "type", "config"];
    let big = hybrid("0", "");
    assert_eq!(
        big.describe("instructions", &keys),
        json!([["cpu_core", 0, "0x400000001"]])
    );
    for name in ["shared", "r11", "cpu_*/event=0x11/", "default_core/shared/"] {
        assert_eq!(
            big.describe(name, &keys),
            json!([["cpu_core", 4, "0x11"]]),
            "{name}"
        );
    }
    assert_eq!(big.describe("both", &["formula"]), json!([["SHARED * 2"]]));
    for line in ["list", "plan --json -e shared,cycles -M both"] {
        let printed = big.command(line).succeed().stdout;
        assert!(
            printed.contains("cpu_core") && !printed.contains("cpu_atom"),
            "{line}: {printed}"
        );
    }

    // Without the PMU's type in the upper half, the kernel would hand these to cpu_core.
    let small = hybrid("", "0");
    assert_eq!(
        small.describe("instructions", &keys),
        json!([["cpu_atom", 0, "0xa00000001"]])
    );
    assert_eq!(
        small.describe("LLC-loads", &keys),
        json!([["cpu_atom", 3, "0xa00000002"]])
    );
    assert_eq!(
        small.describe("r22", &keys),
        json!([["cpu_atom", 10, "0x22"]])
    );
    assert_eq!(
        small.describe("both", &["formula"]),
        json!([["SHARED * 3"]])
    );
}

#[test]
fn a_kind_of_core_that_only_the_table_has_is_left_out() {
    let machine = hybrid("0", "1");
    let both_kinds = json!([["cpu_atom", "0x22"], ["cpu_core", "0x11"]]);
    for name in ["shared", "default_core/shared/"] {
        let mut found = machine.describe(name, &["pmu", "config"]);
        found.as_array_mut().unwrap().sort_by_key(Value::to_string);
        assert_eq!(found, both_kinds, "{name}");
    }
    assert_eq!(
        machine
            .describe("both", &["name"])
            .as_array()
            .unwrap()
            .len(),
        2
    );
}

#[test]
fn asking_for_an_offline_kind_of_core_says_so() {
    let machine = hybrid("0", "");
    for name in ["cpu_atom/instructions/", "atom_only", "atom-alias"] {
        let caveats = machine.describe(name, &["caveats"]).to_string();
        assert!(
            caveats.contains("none of the CPUs of cpu_atom is online"),
            "{name}: {caveats}"
        );
        let ran = machine
            .command(&format!("stat -x, -e {name},page-faults true"))
            .succeed();
        assert_eq!(csv_rows(&ran.stderr)[0][0], "<not supported>", "{ran:#?}");
        machine.refuses(
            &format!("stat -e {name} true"),
            "none of the CPUs of cpu_atom is online",
        );
    }
    machine.refuses(
        "stat --cputype atom true",
        "none of the CPUs of cpu_atom is online",
    );
    machine.refuses(
        "stat -M small true",
        "`small` belongs to cpu_atom, and none of its CPUs is online",
    );
}

/// The names and codes are those of Linux's drivers for this CPU.
fn ice_lake_server() -> Machine {
    let machine = Machine::new(ICE_LAKE_SP);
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
        {"MetricName": "exact", "MetricExpr": r"cstate_pkg@c6\-residency@ if has_event(c6\-residency) else 0"},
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
        let machine = Machine::new("GenuineIntel-18-1-0");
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

#[test]
fn times_answer_to_the_names_that_perf_prints() {
    let printed = rows(
        "pmuctl stat -x, -e tool/duration_time/,duration_time,tool/user_time,name=mine/ sleep 0.05",
    );
    assert_eq!(
        [&printed[0][2], &printed[2][2]],
        ["tool/duration_time/", "mine"]
    );
    assert!(
        printed[0][0] == printed[1][0] && printed[0][0].parse::<u64>().unwrap() >= 50_000_000,
        "{printed:?}"
    );
    assert!(
        sh("pmuctl stat -e tool/cycles/ true")
            .stderr
            .contains("tool has no event `cycles`")
    );
}

/// Two sockets, each with two dies of one core with two threads. A ninth CPU is offline.
fn two_sockets() -> Machine {
    let machine = Machine::new(ICE_LAKE_SP);
    machine.write("devices/system/cpu/online", "0-7\n");
    machine.write("devices/system/cpu/present", "0-8\n");
    machine.write("devices/system/cpu/smt/active", "1\n");
    for cpu in 0..8 {
        let core = cpu / 2;
        let topology = format!("devices/system/cpu/cpu{cpu}/topology");
        machine.write(
            &format!("{topology}/physical_package_id"),
            &(core / 2).to_string(),
        );
        machine.write(&format!("{topology}/die_id"), &(core % 2).to_string());
        machine.write(&format!("{topology}/core_id"), &core.to_string());
        machine.write(
            &format!("{topology}/thread_siblings_list"),
            &format!("{}-{}", 2 * core, 2 * core + 1),
        );
    }
    machine
}

#[test]
fn facts_are_events_with_the_machines_values() {
    let machine = two_sockets();
    let values = |flags: &str| -> Vec<String> {
        let ran = machine.command(&format!("stat -x, {flags} true")).succeed();
        csv_rows(&ran.stderr)
            .into_iter()
            .map(|row| row[0].clone())
            .collect()
    };
    let facts = "num_cpus,num_cpus_online,num_cores,num_dies,tool/num_packages/,smt_on,has_pmem";
    for repeats in [1, 3] {
        assert_eq!(
            values(&format!("-r {repeats} -e {facts}")),
            ["9", "8", "4", "4", "2", "1", "0"]
        );
    }
    assert_eq!(values("-e target_cpu,core_wide"), ["0", "0"]);
    assert_eq!(values("-C 0 -e target_cpu,core_wide"), ["1", "0"]);
    assert_eq!(values("-a -e target_cpu,core_wide"), ["1", "1"]);
    assert_eq!(values("-e tool/slots/"), ["<not counted>"]);
    machine.refuses("stat -e slots true", "unknown event `slots`");

    let ran = machine
        .command("stat -M x=num_cpus*tool@num_packages@ true")
        .succeed();
    assert!(ran.stderr.contains("18.00 x"), "{ran:#?}");
}

#[test]
fn facts_are_not_summed_over_time_or_ranks() {
    let machine = two_sockets();
    let in_root = |line: &str, rank: &str| {
        machine
            .command(line)
            .current_dir(machine.root.path())
            .env("PMI_RANK", rank)
            .succeed()
    };
    let ran = in_root(
        "stat -x, -I 10 --summary --prometheus out.prom -e num_cpus sleep 0.1",
        "0",
    );
    assert!(
        csv_rows(&ran.stderr).iter().all(|row| row[1] == "9"),
        "{ran:#?}"
    );
    let exported = fs::read_to_string(machine.root.path().join("out.prom")).unwrap();
    assert!(
        exported.contains("level{event=\"num_cpus\"} 9\n"),
        "{exported}"
    );

    let save = "stat -r 2 -e num_cores,num_cpus --save %r.json true";
    in_root(save, "0");
    machine.write("devices/system/cpu/present", "0-15\n");
    in_root(save, "1");
    let ran = in_root("report -x, 0.json 1.json", "0");
    let merged = csv_rows(&ran.stdout);
    assert_eq!(
        [&merged[0][0], &merged[1][0], &merged[1][7], &merged[1][8]],
        ["4", "<not counted>", "9", "16"]
    );
    assert!(
        ran.stderr.contains("the ranks differ in num_cpus"),
        "{ran:#?}"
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

#[test]
#[ignore = "needs root, and perf_event_paranoid 2"]
fn a_uprobe_counts_in_user_mode_whatever_its_group_is_called() {
    // In a position-independent program with the usual layout, an address is a file offset too.
    let script = r#"
        chmod 755 . && cp "$(readlink -f pmuctl)" program
        echo 'void hit(void) {} int main(void) { hit(); hit(); hit(); }' | cc -O0 -pie -fPIE -x c -o app -
        mkdir -p sys/kernel/tracing && tracing=$PWD/sys/kernel/tracing && mount -t tracefs nodev $tracing || exit 9
        group=pmuctl_test_$$
        echo "p:$group/hit $PWD/app:0x$(nm app | awk '$3 == "hit" { print $1 }')" >> $tracing/uprobe_events
        trap 'echo "-:$group/hit" >> $tracing/uprobe_events' EXIT
        export SYSFS_PATH=$PWD/sys
        ./program stat -x, -e $group:hit:u ./app
        # This user may read tracefs, but may not count in the kernel.
        setpriv --reuid 65534 --inh-caps +dac_read_search --ambient-caps +dac_read_search \
            ./program stat -x, -e $group:hit,sched:sched_process_exec ./app
    "#;
    let folder = crate::support::script::Folder::new();
    let ran = folder
        .sh(r#"unshare --mount sh -c "$SCRIPT""#)
        .env("SCRIPT", script)
        .succeed();
    let printed = csv_rows(&ran.stderr);
    let counts: Vec<&str> = printed.iter().map(|row| row[0].as_str()).collect();
    assert_eq!(counts, ["3", "3", "<not supported>"], "{ran:#?}");
    assert!(bare(&printed[1][2]).ends_with(":hit"), "{ran:#?}");
}

#[test]
fn a_missing_pidfd_open_is_named_with_its_remedy() {
    for errno in [libc::ENOSYS, libc::EPERM] {
        let ran = sh(&format!(
            "workload {errno} no-pidfd pmuctl stat -e page-faults touch ran; ls ran"
        ));
        assert!(
            ran.stderr.contains("Linux 5.3") && ran.stderr.contains("allows pidfd_open"),
            "{ran:#?}"
        );
        assert_eq!(ran.stdout, "", "the command must not have run");
    }
}
