//! Two sockets of two cores of two threads. The CPUs share one instruction clock, so the exact
//! counts here are of system calls: `phases kN` reads a megabyte N times.

use std::collections::HashMap;
use std::sync::LazyLock;

use crate::guest::driver::Printed;
use crate::guest::driver::arm64::{boot, events};

const READS: &str = "-e syscalls:sys_enter_read --filter 'count == 1048576'";
const ONLINE: &str = "/sys/devices/system/cpu/cpu7/online";

/// A level, what is asked for, and the row that it gives, or else the level that the error asks for.
const PARANOID: [(i32, &str, Result<&str, i32>); 10] = [
    (3, "-e cycles", Err(2)),
    (3, "-e cycles:k", Err(1)),
    (3, "-a -e cycles", Err(0)),
    (2, "-e cycles", Ok("cycles:u")),
    (2, "-e cycles:k", Err(1)),
    (2, "-a -e cycles", Err(0)),
    (1, "-e cycles", Ok("cycles")),
    (1, "-e cycles:k", Ok("cycles:k")),
    (1, "-a -e cycles", Err(0)),
    (0, "-a -e cycles", Ok("cycles")),
];

static RAN: LazyLock<HashMap<String, Printed>> = LazyLock::new(|| {
    // 1, 2, 4 and 8 reads on CPUs 0, 1, 2 and 7.
    let spread = "sh -c 'taskset 1 phases k1; taskset 2 phases k2; taskset 4 phases k4; taskset 80 phases k8'";
    let by = |rows: &str| format!("pmuctl stat -x, {rows} {READS} -- {spread}");
    let join = |cgroup: &str| format!("echo $$ >/sys/fs/cgroup/{cgroup}/cgroup.procs");
    let in_cgroups = format!(
        "sh -c 'phases k1; {}; phases k2; {}; taskset 80 phases k4'",
        join("a"),
        join("b")
    );
    let unplug = format!("echo 0 >{ONLINE}; sleep 0.3; echo 1 >{ONLINE}");
    let mut commands: Vec<(String, String)> = [
        ("cpus", by("-C 0,2-3,7 -A")),
        ("cores", by("-a --per-core")),
        ("sockets", by("-a --per-socket")),
        ("all", by("-a")),
        (
            "cycles",
            "pmuctl stat -x, -a --per-socket -e cycles -- true".to_owned(),
        ),
        (
            "multiplexed",
            format!(
                "pmuctl stat -a -e cycles,{} -- sleep 1",
                events(13, 0).replace("inst_retired", "r8")
            ),
        ),
        ("setup", "cd /sys/fs/cgroup; mkdir a b idle".to_owned()),
        (
            "cgroups",
            format!("pmuctl stat -x, -a {READS} --for-each-cgroup a,b,idle -- {in_cgroups}"),
        ),
        (
            "cgroup cycles",
            format!("pmuctl stat -x, -a -e cycles --for-each-cgroup a,idle -- {in_cgroups}"),
        ),
        (
            "offline",
            format!("pmuctl stat -C 6,7 -A -e cycles,r8 -- sh -c '{unplug}'"),
        ),
        (
            "offline sum",
            format!("pmuctl stat -a -e cycles -- sh -c '{unplug}'"),
        ),
        (
            "offline intervals",
            format!("pmuctl stat -x, -C 7 -I 100 -e cycles -- sh -c '{unplug}; sleep 0.3'"),
        ),
        (
            "offline cgroup",
            format!(
                "pmuctl stat -a -e cycles -G a -- sh -c '{}; {unplug}'",
                join("a")
            ),
        ),
        ("unplug", format!("echo 0 >{ONLINE}")),
        (
            "without",
            "pmuctl stat -x, -a --per-socket -e cycles -- true".to_owned(),
        ),
        ("named", "pmuctl stat -C 7 -e cycles -- true".to_owned()),
    ]
    .map(|(name, command)| (name.to_owned(), command))
    .into();
    commands.extend(PARANOID.map(|(level, options, _)| {
        let set = format!("echo {level} >/proc/sys/kernel/perf_event_paranoid");
        (
            format!("{level} {options}"),
            format!("{set}; su user -c 'pmuctl stat {options} -- true'"),
        )
    }));
    boot(
        "--smp 8,sockets=2,cores=2,threads=2 --timeout 600",
        &commands,
    )
});

#[test]
#[ignore = "needs the arm64 guest"]
fn counts_land_in_their_cpu_core_and_socket() {
    assert_eq!(
        RAN["cpus"].fields(&[0, 1]),
        ["CPU0 1", "CPU2 4", "CPU3 0", "CPU7 8"]
    );
    assert_eq!(
        RAN["cores"].fields(&[0, 1, 2]),
        [
            "S0-D0-C0 2 3",
            "S0-D0-C1 2 4",
            "S1-D0-C0 2 0",
            "S1-D0-C1 2 8"
        ]
    );
    assert_eq!(RAN["sockets"].fields(&[0, 1, 2]), ["S0 4 7", "S1 4 8"]);
    assert_eq!(RAN["all"].fields(&[0]), ["15"]);
    assert_eq!(
        RAN["cycles"].fields(&[0, 1, 4, 6]),
        ["S0 4 cycles 100.00", "S1 4 cycles 100.00"]
    );
}

#[test]
#[ignore = "needs the arm64 guest"]
fn whole_cpus_are_multiplexed_too() {
    let printed = &RAN["multiplexed"];
    assert_eq!(
        printed
            .rows(|name| name.ends_with(":u"))
            .iter()
            .filter(|row| row.count.is_some())
            .count(),
        13
    );
    assert!(printed.row("cycles").margin.is_some(), "{}", printed.text);
    printed.never_says("offline");
}

#[test]
#[ignore = "needs the arm64 guest"]
fn a_cgroup_counts_only_its_own_work() {
    assert_eq!(RAN["cgroups"].fields(&[3, 0]), ["a 2", "b 4", "idle 0"]);
    assert_eq!(
        RAN["cgroup cycles"].fields(&[3, 5]),
        ["a 100.00", "idle 100.00"]
    );
    let cycles = RAN["cgroup cycles"].fields(&[0]);
    assert!(cycles[0] != "0" && cycles[1] == "0", "{cycles:?}");
}

#[test]
#[ignore = "needs the arm64 guest"]
fn a_cpu_that_goes_offline_is_flagged() {
    for name in [
        "offline",
        "offline sum",
        "offline intervals",
        "offline cgroup",
    ] {
        assert_eq!(
            (
                RAN[name].code,
                RAN[name].text.matches("went offline").count()
            ),
            (0, 1),
            "{}",
            RAN[name].text
        );
        RAN[name].says("CPU 7 went offline");
    }
    RAN["offline sum"].says("#  incomplete");
    RAN["offline cgroup"].says("#  incomplete");
    // The kernel keeps the count of a group's leader, and no longer gives its siblings'. So a sibling
    // has a count only if pmuctl happened to read it before its CPU went offline.
    let rows = RAN["offline"]
        .text
        .lines()
        .filter(|line| line.starts_with("CPU"));
    let marks: Vec<_> = rows
        .map(|row| {
            ["incomplete", "<not counted>"]
                .into_iter()
                .find(|mark| row.contains(mark))
        })
        .collect();
    assert_eq!(
        marks[..3],
        [None, Some("incomplete"), None],
        "{}",
        RAN["offline"].text
    );
    assert!(marks[3].is_some(), "{}", RAN["offline"].text);
    assert_eq!(
        RAN["offline intervals"].fields(&[1]).last().unwrap(),
        "<not counted>"
    );
}

#[test]
#[ignore = "needs the arm64 guest"]
fn a_cpu_that_is_offline_is_left_out_or_refused() {
    assert_eq!(RAN["without"].fields(&[0, 1]), ["S0 4", "S1 3"]);
    assert_eq!(RAN["named"].code, 125);
    RAN["named"].says("CPU 7 is not online");
}

#[test]
#[ignore = "needs the arm64 guest"]
fn each_paranoid_level_counts_what_it_allows_and_names_the_level_for_the_rest() {
    for (level, options, expected) in PARANOID {
        let printed = &RAN[&format!("{level} {options}")];
        assert_eq!(
            printed.code,
            if expected.is_ok() { 0 } else { 125 },
            "{}",
            printed.text
        );
        match expected {
            Ok(event) => assert!(printed.row(event).count.unwrap() > 0.0),
            Err(needed) => printed.says(&format!("kernel.perf_event_paranoid={needed}")),
        }
    }
}
