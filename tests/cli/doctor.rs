//! `doctor`, and the same diagnoses in `stat`'s errors.

use serde_json::{Value, json};

use crate::support::Run;
use crate::support::script::{Folder, assert_matches, rows, sh};

/// Root without its capabilities is an ordinary user to perf_event_open.
const UNPRIVILEGED: &str = "setpriv --bounding-set=-all --inh-caps=-all";

/// What `doctor --json` prints, with `prefix` before it on the command line.
fn findings(prefix: &str) -> Value {
    let script = format!("{prefix} pmuctl doctor --json");
    let ran = Folder::new().sh(&script).succeed();
    serde_json::from_str(&ran.stdout).unwrap()
}

fn check<'a>(findings: &'a Value, name: &str) -> &'a Value {
    let checks = findings["checks"].as_array().unwrap();
    checks.iter().find(|check| check["name"] == name).unwrap()
}

#[test]
fn the_facts_are_the_machines() {
    let findings = findings("");
    let fact = |script| sh(script).stdout.trim().to_owned();
    assert_eq!(
        findings["perf_event_paranoid"].to_string(),
        fact("cat /proc/sys/kernel/perf_event_paranoid")
    );
    assert_eq!(findings["kernel"], fact("uname -r"));
    let pmus = findings["pmus"].as_array().unwrap();
    assert!(
        pmus.iter()
            .any(|pmu| pmu["name"] == "software" && pmu["type"] == 1)
    );
    let text = fact("pmuctl doctor");
    for label in [
        "CPU",
        "Event table",
        "PMUs",
        "Hypervisor",
        "NMI watchdog",
        "Capabilities",
        "seccomp",
        "tracefs",
    ] {
        assert_matches(&text, &format!(r"\n  {label} +\S"));
    }
}

#[test]
fn each_verdict_is_what_stat_finds() {
    let findings = findings("");
    for (name, flags) in [
        ("software events", "-e page-faults:u"),
        ("kernel mode", "-e page-faults:k"),
        ("whole CPUs", "-a -e cpu-clock"),
        ("hardware events", "-e instructions:u"),
        ("tracepoints", "-e sched:sched_switch:k"),
        ("breakpoints", "-e $WORK"),
    ] {
        let check = check(&findings, name);
        assert_eq!(
            check["ok"],
            sh(&format!("pmuctl stat {flags} true")).code == 0,
            "{check}"
        );
        assert_eq!(check["ok"] == false, check["remedy"].is_string(), "{check}");
    }
}

#[test]
fn a_containers_filter_is_named() {
    for errno in [libc::EPERM, libc::ENOSYS] {
        let findings = findings(&format!("workload {errno} filtered"));
        assert_eq!(findings["seccomp"], true);
        // Only a process that lacks the capability is told to get it.
        let remedy = if findings["capabilities"] == json!([]) {
            "start the container with `--cap-add PERFMON`"
        } else {
            "start the container with a seccomp profile"
        };
        assert_matches(
            &check(&findings, "software events").to_string(),
            &format!("seccomp filter.*{remedy}"),
        );
        for target in ["", "-a", "-p $$", "-t $$"] {
            let ran = sh(&format!(
                "workload {errno} filtered pmuctl stat {target} echo ran"
            ));
            assert_eq!((ran.code, &ran.stdout[..]), (125, ""));
            assert_matches(&ran.stderr, &format!("seccomp filter.*\n.*{remedy}"));
        }
    }
}

#[test]
fn a_missing_pmu_is_not_taken_for_a_missing_permission() {
    let machine = "mkdir -p sys/bus/event_source/devices/software sys/devices/system/cpu
        echo 1 >sys/bus/event_source/devices/software/type; echo 0 >sys/devices/system/cpu/online
        SYSFS_PATH=sys PERF_CPUID=AuthenticAMD-25-11-1";
    assert_matches(
        &check(&findings(machine), "hardware events").to_string(),
        "this machine has no cpu PMU",
    );
    let ran = sh(&format!(
        "{machine} pmuctl stat -e l3_lookup_state.l3_miss true"
    ));
    assert_matches(
        &ran.stderr,
        "the name is right, but this machine has no amd_l3 PMU",
    );
}

#[test]
#[ignore = "needs root, and perf_event_paranoid 2"]
fn an_ordinary_user_is_told_what_to_change() {
    let findings = findings(UNPRIVILEGED);
    assert_eq!(findings["capabilities"], json!([]));
    assert_eq!(check(&findings, "software events")["ok"], true);
    for (name, flags, level) in [
        ("kernel mode", "-e faults:k", 1),
        ("whole CPUs", "-a -e faults", 0),
    ] {
        // This user is root without capabilities, as in a container, so sudo would add nothing.
        let remedy = format!("run `sysctl kernel.perf_event_paranoid={level}`.* with CAP_PERFMON");
        assert_matches(&check(&findings, name).to_string(), &remedy);
        let ran = sh(&format!("{UNPRIVILEGED} pmuctl stat {flags} true"));
        assert_eq!(ran.code, 125);
        assert_matches(
            &ran.stderr,
            &format!("perf_event_paranoid is 2.*\n.*{remedy}"),
        );
    }
    for flag in ["-p", "-t"] {
        let ran = sh(&format!(
            "{UNPRIVILEGED} pmuctl stat -e faults {flag} $$ true; exit"
        ));
        assert_matches(&ran.stderr, "belongs to another user, or may not be traced");
    }
}

#[test]
#[ignore = "needs root, and perf_event_paranoid 2"]
fn the_user_only_fallback_does_not_claim_zero_context_switches() {
    let rows = rows(&format!(
        "{UNPRIVILEGED} pmuctl stat -x, -e cs,migrations,faults sleep 0.01"
    ));
    assert_eq!(rows[0][..3], ["<not supported>", "", "cs:u"]);
    assert_eq!(rows[1][..3], ["<not supported>", "", "migrations:u"]);
    assert_matches(&rows[2].join(","), r"^[1-9]\d*,,faults:u,");
}

#[test]
fn asking_for_user_mode_context_switches_gets_a_warning() {
    assert_matches(
        &sh("pmuctl stat -x, -e cs:u true").stderr,
        "^# warning: cs:u: happens only in the kernel",
    );
}

#[test]
#[ignore = "needs root, and setpriv and unshare from util-linux"]
fn root_is_told_what_it_lacks_in_order_to_trace() {
    for (prefix, remedy) in [
        (
            "setpriv --bounding-set=-sys_ptrace",
            "run with CAP_SYS_PTRACE",
        ),
        ("unshare -Ur", "run outside this user namespace"),
    ] {
        let ran = sh(&format!(
            "setpriv --reuid 65534 sleep 600 &
            is_asleep() {{ [ $(cat /proc/$1/comm) = sleep ]; }}
            await is_asleep $!
            {prefix} pmuctl stat --per-thread --trace -p $! -e faults --timeout 50; kill $!"
        ));
        assert_matches(&ran.stderr, remedy);
        assert!(!ran.stderr.contains("as root"), "{ran:?}");
    }
}
