//! The options of `perf stat` that need a PMU, and the advice that goes with a PMU's refusals.

use super::{column, metric, rows, stat, zen};
use crate::sys::{Attr, Errno};
use crate::testing::Machine;

#[test]
fn group_puts_all_events_on_the_counters_together_or_not_at_all() {
    let seven = "-x ';' -e r20,r21,r22,r23 -e r24,r25,r26";
    assert_eq!(column(&stat(zen(), seven), 0), ["1200000"; 7]);
    let grouped = stat(zen(), &format!("{seven} -g"));
    assert_eq!(column(&grouped, 0), ["<not counted>"; 7]);
}

#[test]
fn pmu_filter_keeps_one_instance_and_leaves_other_events_alone() {
    let events = "-x ';' -a -e umc_mem_clk,r20";
    // Each of two controllers counts on two sockets, and the core on four CPUs.
    assert_eq!(column(&stat(zen(), events), 0), ["4800000", "4800000"]);
    let narrowed = stat(zen(), &format!("--pmu-filter amd_umc_1 {events}"));
    assert_eq!(column(&narrowed, 0), ["2400000", "4800000"]);
}

#[test]
fn each_thread_shows_its_cores_sum_of_a_percore_event() {
    let events = "-x ';' -a -A -C 0-2 -e cpu/event=0x20,percore=1/,r20";
    let printed = stat(zen(), &format!("--percore-show-thread {events}"));
    // CPUs 0 and 1 are one core, and CPU 2's sibling is not counted.
    let [one, two] = ["1200000", "2400000"];
    assert_eq!(column(&printed, 1), [two, two, one, one, one, one]);
    assert!(printed.stderr.contains("a sum over CPUs doubles it"));

    let ignored = stat(zen(), events);
    assert_eq!(column(&ignored, 1), [one; 6]);
    assert!(ignored.stderr.contains("the percore term has no effect"));
}

/// The guests have no I/O stacks, so this shows what the kernel is asked for and where the counts go.
#[test]
fn iostat_gives_each_direction_of_a_port_in_mebibytes() {
    let mut script = zen();
    script.duration = 1024 * crate::sys::scripted::MS;
    // Intel's codes, with a bit for each of eight parts and for each of three flow classes.
    script.rate = |attr, _| match attr.config[0] ^ (0xff << 36 | 7 << 48) {
        0x483 => 256,
        0x183 => 512,
        0x4c0 => 768,
        0x1c0 => 1024,
        _ => 0,
    };
    let machine = Machine::new(script);
    for (file, text) in [
        ("type", "14"),
        ("cpumask", "0,2"),
        ("die0", "0000:16"),
        ("die1", "0000:97"),
        ("format/event", "config:0-7"),
        ("format/umask", "config:8-15"),
        ("format/ch_mask", "config:36-47"),
        ("format/fc_mask", "config:48-50"),
    ] {
        machine.write(
            &format!("bus/event_source/devices/uncore_iio_3/{file}"),
            text,
        );
    }
    let printed = machine.pmuctl_as("GenuineIntel-6-6A-6", "stat -x ';' --iostat=0:97 true");
    let shown: Vec<String> = rows(&printed)
        .iter()
        .map(|row| row[..3].join(" "))
        .collect();
    assert_eq!(
        shown,
        [
            "1.00 MiB 0000:97 inbound_read",
            "2.00 MiB 0000:97 inbound_write",
            "3.00 MiB 0000:97 outbound_read",
            "4.00 MiB 0000:97 outbound_write",
        ],
        "{}",
        printed.stderr
    );
}

#[test]
fn a_metric_stands_beside_a_count_that_it_used() {
    let too_many = "{r8,r1,r2,r3,r4,r5,r6}";
    let printed = stat(zen(), &format!("-x ';' -e {too_many} -M x=r8/r9"));
    assert_eq!(metric(&printed, "x"), 1.0);
    let rows = rows(&printed);
    let line = rows.iter().find(|row| row[6] == "x").unwrap();
    assert_eq!(line[..3], ["1200000", "", "r9"]);

    let printed = stat(zen(), &format!("-x ';' -e {too_many} -M x=r8/r1"));
    assert!(
        printed.stderr.ends_with("\n;;;;;1.00;x\n"),
        "{}",
        printed.stderr
    );
}

#[test]
fn a_metric_uses_the_users_group_that_has_its_operands() {
    for group in ["{r8,r9}", "{r8,r9}:W", "{r9,r1,r8}"] {
        for flags in ["", "-e r2,r3,r4,r5,r6,r7", "-e r2,r3,r4,r5,r6,r7 --exact"] {
            let line = format!("-x ';' -e {group},cs {flags} -M x=r8/r9");
            let printed = stat(zen(), &line);
            assert_eq!(metric(&printed, "x"), 1.0, "{line}");
            let rows = rows(&printed);
            let row = rows.iter().find(|row| row[6] == "x").unwrap();
            assert_eq!(row[2], "r8", "{line}");
        }
    }
}

/// The names that `list` marks in this way, among those that these words find.
fn marked(refuse: fn(&Attr) -> Option<Errno>, words: &str, mark: &str) -> Vec<String> {
    let mut script = zen();
    script.refuse = refuse;
    let listed = Machine::new(script).pmuctl(&format!("list {words}")).stdout;
    let lines = listed.lines().filter(|line| line.ends_with(mark));
    lines
        .map(|line| line.split('\t').next().unwrap().to_owned())
        .collect()
}

#[test]
fn list_marks_the_generic_events_that_the_pmu_refuses() {
    let no_llc_reads = |attr: &Attr| {
        (attr.kind == Attr::CACHE && attr.config[0] & 0xffff == 2).then_some(Errno::NOENT)
    };
    assert_eq!(
        marked(
            no_llc_reads,
            "--kind cache,hardware,software",
            "[not supported]"
        ),
        ["LLC-loads", "LLC-load-misses"]
    );
    // This machine has no PMU for its L3.
    assert_eq!(
        marked(
            |_| None,
            "l3_lookup_state.l3_mis? ex_ret_op?",
            "[not supported]"
        ),
        ["l3_lookup_state.l3_miss"]
    );
}

#[test]
fn list_marks_what_this_user_may_not_count() {
    let no_kernel = |attr: &Attr| (!attr.flags.exclude_kernel).then_some(Errno::ACCESS);
    assert_eq!(
        marked(
            no_kernel,
            "--kind software,hardware,tool",
            "[not permitted]"
        ),
        ["context-switches", "cpu-migrations", "cgroup-switches"]
    );
    assert_eq!(
        marked(
            |_| Some(Errno::ACCESS),
            "ex_ret_op? duration_tim?",
            "[not permitted]"
        ),
        ["ex_ret_ops"]
    );
}
