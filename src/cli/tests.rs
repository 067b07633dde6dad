//! Whole command lines on scripted kernels. Expected counts follow from each script's rates.

mod estimates;

use serde_json::Value;

use crate::sys::scripted::{Chip, MS, Script};
use crate::sys::{Attr, Errno, Site};
use crate::testing::{Machine, Printed};

const FOURTEEN: &str = "r20,r21,r22,r23,r24,r25,r26,r27,r28,r29,r2a,r2b,r2c,r2d";

fn zen() -> Script {
    Script::new(Chip::Zen4)
}

fn stat(script: Script, flags: &str) -> Printed {
    Machine::new(script).pmuctl(&format!("stat {flags} -- true"))
}

fn rows(printed: &Printed) -> Vec<Vec<&str>> {
    printed
        .stderr
        .lines()
        .filter(|line| !line.starts_with("# "))
        .map(|line| line.split(';').collect())
        .collect()
}

fn column(printed: &Printed, index: usize) -> Vec<&str> {
    rows(printed).iter().map(|row| row[index]).collect()
}

fn metric(printed: &Printed, name: &str) -> f64 {
    let all = rows(printed);
    let row = all
        .iter()
        .find(|row| row[row.len() - 1].split(' ').next_back() == Some(name));
    let row = row.unwrap_or_else(|| panic!("no {name} in {}", printed.stderr));
    row[row.len() - 2].parse().unwrap()
}

#[test]
fn a_vendor_name_reaches_the_kernel_as_its_code_and_its_count_comes_back() {
    let machine = Machine::new(Script {
        rate: |attr, _| attr.config[0],
        ..zen()
    });
    let printed = machine.pmuctl("stat -x ';' -e ls_ret_cpuid -- true");
    assert_eq!(
        printed.stderr,
        format!("{};;ls_ret_cpuid;1200000000;100.00;;\n", 0x27 * 1200)
    );
    let [_clock, (attr, open)] = &machine.kernel.counting_opens()[..] else {
        panic!("two opens")
    };
    assert_eq!(
        (*attr, open.inherit, open.enable_on_exec),
        (Attr::new(4, 0x27), true, true)
    );
    assert_eq!(
        machine.kernel.reads(),
        2,
        "an unmultiplexed run is not sampled"
    );
}

#[test]
fn multiplexed_counts_are_scaled_marked_and_kept_in_the_order_typed() {
    // A count this large overflows 64 bits when multiplied by the time.
    let script = || Script {
        rate: |attr, _| attr.config[0] * 1_000_000_000,
        ..zen()
    };
    let printed = stat(script(), &format!("-x ';' -e {FOURTEEN}"));
    assert_eq!(column(&printed, 2).join(","), FOURTEEN);
    assert_eq!(column(&printed, 4), ["33.33"; 14]);
    for (count, code) in column(&printed, 0).into_iter().zip(0x20u64..) {
        assert!(
            count
                .parse::<u64>()
                .unwrap()
                .abs_diff(code * 1_200_000_000_000)
                < 100,
            "{count}"
        );
    }
    let text = stat(script(), &format!("-e {FOURTEEN}")).stderr;
    assert_eq!(
        text.lines()
            .filter(|line| line.contains("#  ±0.") && line.ends_with("(33.33%)"))
            .count(),
        14,
        "{text}"
    );
}

#[test]
fn plan_takes_another_machines_counters_from_its_table_or_from_the_flag() {
    for (flags, groups) in [
        ("--model zen4", 3),
        ("--model monaka", 2),
        ("--model westmereep-dp", 4),
        ("--model zen4 --counters 2", 7),
    ] {
        let plan: Value = serde_json::from_str(
            &Machine::new(zen())
                .pmuctl(&format!("plan --json {flags} -e {FOURTEEN}"))
                .stdout,
        )
        .unwrap();
        assert_eq!(
            (plan["groups"].as_array().unwrap().len(), &plan["passes"]),
            (groups, &groups.into()),
            "{flags}"
        );
    }
}

#[test]
fn a_group_that_can_never_run_is_explained_and_starves_nobody() {
    let script = || Script {
        held: (1, 0),
        ..zen()
    };
    let printed = stat(script(), "-x ';' -e '{r20,r21,r22,r23,r24,r25},r26'");
    assert!(
        printed.stderr.starts_with("# ")
            && printed.stderr.contains("'{r20,r21,r22,r23,r24},{r25}'"),
        "{}",
        printed.stderr
    );
    assert_eq!(
        column(&printed, 0),
        [vec!["<not counted>"; 6], vec!["1200000"]].concat()
    );
    assert_eq!(
        column(&printed, 4),
        [vec!["0.00"; 6], vec!["100.00"]].concat()
    );
    assert_eq!(
        column(
            &stat(script(), "-x ';' -e '{r20,r21,r22,r23,r24,r25}:W'"),
            0
        ),
        ["1200000"; 6]
    );
}

#[test]
fn counters_taken_away_mid_run_are_reported() {
    let printed = stat(
        Script {
            held: (3, 600 * MS),
            ..zen()
        },
        "-x ';' -e r20,r21,r22,r23",
    );
    assert!(printed.stderr.contains("taken away"), "{}", printed.stderr);
    assert!(
        printed.stderr.contains("smaller groups"),
        "{}",
        printed.stderr
    );
    // Half the run is counted whole. Four single events then share three counters, from when it is noticed.
    for share in column(&printed, 4) {
        assert!(
            (78.0..=87.5).contains(&share.parse::<f64>().unwrap()),
            "{share}"
        );
    }
    for count in column(&printed, 0) {
        assert!(
            count.parse::<u64>().unwrap().abs_diff(1_200_000) < 100,
            "{count}"
        );
    }
    let pinned = stat(
        Script {
            held: (6, 600 * MS),
            ..zen()
        },
        "-x ';' -e r20:D",
    );
    assert!(
        pinned.stderr.contains("lost its counters"),
        "{}",
        pinned.stderr
    );
    assert_eq!(column(&pinned, 0), ["<not counted>"]);
}

#[test]
fn exact_counts_every_event_all_the_time() {
    let phases = Script {
        duration: 30 * MS,
        rate: |_, time| if time < 7 * MS { 5000 } else { 0 },
        ..zen()
    };
    let printed = stat(phases, &format!("-x ';' --exact -e {FOURTEEN}"));
    assert_eq!(
        (column(&printed, 0), column(&printed, 4)),
        (vec!["35000"; 14], vec!["100.00"; 14])
    );
    assert!(!printed.stderr.contains("# "), "{}", printed.stderr);
}

#[test]
fn sampling_keeps_within_its_share_of_a_cpu() {
    for read_cost in [1_000, 30_000, 300_000] {
        let machine = Machine::new(Script {
            duration: 20_000 * MS,
            read_cost,
            ..zen()
        });
        machine.pmuctl(&format!("stat -e {FOURTEEN} -- true"));
        let (reads, budget) = (machine.kernel.reads(), 20_000 * MS / 200);
        assert!(
            reads > 60 && reads * read_cost <= budget,
            "{reads} reads of {read_cost} ns"
        );
    }
}

#[test]
fn the_read_loop_allocates_nothing_in_any_format() {
    let folder = tempfile::tempdir().unwrap();
    let files = format!(
        "--save {0}/run.json --prometheus {0}/run.prom",
        folder.path().display()
    );
    let formats = [
        "",
        "-x ,",
        "-j",
        "--metric-only",
        "--metric-only -x ,",
        "--metric-only -j",
        &files,
    ];
    for format in formats {
        for target in ["", "-a --per-core --no-scale"] {
            // Counters are taken half way, and some reads need a second try.
            let machine = Machine::new(Script {
                duration: 600 * MS,
                held: (2, 300 * MS),
                unreadable: 40..50,
                ..zen()
            });
            let printed = machine.pmuctl(&format!("stat -I 20 {format} {target} -e {FOURTEEN},task-clock,duration_time,user_time,r1:D --topdown -M cache -- true"));
            assert!(
                printed.code == 0 && printed.stderr.lines().count() > 29,
                "{}",
                printed.stderr
            );
            assert_eq!(
                machine.kernel.allocations_while_counting(),
                Some(0),
                "{format} {target}"
            );
        }
    }
    // The top-down tree is drawn only on a terminal.
    let machine = Machine::new(Script {
        duration: 60 * MS,
        ..zen()
    });
    assert_eq!(
        machine
            .pmuctl("stat -I 20 --topdown --td-level 2 -o /dev/ptmx -- true")
            .code,
        0
    );
    assert_eq!(machine.kernel.allocations_while_counting(), Some(0));
    let before = crate::sys::allocations::so_far();
    drop(std::hint::black_box(Box::new(1)));
    assert_eq!(
        crate::sys::allocations::so_far(),
        before + 1,
        "the allocator does count"
    );
}

#[test]
fn a_read_that_keeps_failing_is_missing_and_never_zero() {
    let retried = stat(
        Script {
            unreadable: 0..100,
            ..zen()
        },
        "-x ';' -e r20,r21",
    );
    assert_eq!(column(&retried, 0), ["1200000"; 2]);
    let hopeless = stat(
        Script {
            unreadable: 0..u64::MAX,
            ..zen()
        },
        "-x ';' -e r20,r21",
    );
    assert_eq!(column(&hopeless, 0), ["<not counted>"; 2]);
    assert!(hopeless.stderr.contains("could not be read"));
}

#[test]
fn an_unsupported_event_does_not_take_the_others_down() {
    let script = || Script {
        refuse: |attr| (attr.kind == Attr::CACHE).then_some(Errno::NOENT),
        ..zen()
    };
    let printed = stat(script(), "-x ';' -e '{r20,LLC-loads,r21}'");
    assert_eq!(
        (printed.code, column(&printed, 0)),
        (0, vec!["1200000", "<not supported>", "1200000"])
    );
    let alone = stat(script(), "-e LLC-loads");
    assert!(
        alone.code == 125 && alone.stderr.starts_with("No supported events found."),
        "{}",
        alone.stderr
    );
}

#[test]
fn a_denial_falls_back_to_user_mode_unless_the_user_chose_the_levels() {
    let script = || Script {
        refuse: |attr| (!attr.flags.exclude_kernel).then_some(Errno::ACCESS),
        ..zen()
    };
    let printed = stat(script(), "-x ';' -e r20,cpu/event=0x21/,cs");
    assert_eq!(column(&printed, 2), ["r20:u", "cpu/event=0x21/u", "cs:u"]);
    assert_eq!(
        column(&printed, 0),
        ["1200000", "1200000", "<not supported>"]
    );
    let chosen = stat(script(), "-e r20:k");
    assert!(
        chosen.code == 125 && chosen.stderr.contains("no permission to count r20:k"),
        "{}",
        chosen.stderr
    );
}

#[test]
fn uncore_events_open_once_for_each_domain_and_sum_over_instances() {
    let machine = Machine::new(zen());
    let printed = machine.pmuctl("stat -x ';' -e umc_cas_cmd.rd -- true");
    assert!(printed.stderr.contains("not per process"));
    // Two controllers in each of two sockets.
    assert_eq!(column(&printed, 0), ["4800000"]);
    assert!(
        machine
            .kernel
            .counting_opens()
            .iter()
            .all(|(_, open)| matches!(open.site, Site::Cpu(0 | 2)))
    );
    let per_socket = stat(zen(), "-x ';' -a --per-socket --no-merge -e umc_cas_cmd.rd");
    assert_eq!(
        (column(&per_socket, 0), column(&per_socket, 2)),
        (vec!["S0", "S0", "S1", "S1"], vec!["1200000"; 4])
    );
}

#[test]
fn a_hybrid_cpus_parts_add_up_and_are_not_scaled_twice() {
    let hybrid = || Script::new(Chip::Hybrid);
    let printed = stat(
        hybrid(),
        "-x ';' -e '{cycles,instructions},cpu_atom/branches/,cpu_core/branches/'",
    );
    assert_eq!(
        (column(&printed, 0), column(&printed, 4)),
        (
            vec!["1200000", "1200000", "300000", "900000"],
            vec!["100.00"; 4]
        )
    );
    assert_eq!(
        column(&stat(hybrid(), &format!("-x ';' -e {FOURTEEN}")), 0),
        ["1200000"; 14]
    );
    assert_eq!(
        column(&stat(hybrid(), "-x ';' -a -e cycles"), 0),
        ["4800000"]
    );
    assert_eq!(
        column(&stat(hybrid(), "-x ';' --cputype atom -e cycles"), 0),
        ["300000"]
    );
}

#[test]
fn zen_4s_top_down_shares_are_those_worked_out_separately() {
    // 1,000 cycles have 6,000 slots.
    let rate = |attr: &Attr, _| match attr.config[0] {
        0x76 => 1000,          // cycles
        0x1_0000_01a0 => 1200, // slots with nothing from the front end
        0x1_0600_01a0 => 150,  // cycles with nothing in any slot
        0x1_0000_1ea0 => 2400, // back-end stalls
        0x1_0000_60a0 => 300,  // lost to the sibling thread
        0x7aa => 2100,         // ops dispatched
        0xc1 => 1500,          // ops retired
        0x1_0000_00c2 => 300,  // of those, microcode
        0xc3 => 30,            // mispredictions
        0x96 => 10,            // restarts
        0xa2d6 => 600,         // cycles waiting for a load
        0x2d6 => 800,          // cycles waiting for any op
        _ => 1,
    };
    let expected = [
        ("frontend_bound", 20.0),
        ("frontend_bound_latency", 15.0),
        ("frontend_bound_bandwidth", 5.0),
        ("bad_speculation", 10.0),
        ("bad_speculation_mispredicts", 7.5),
        ("bad_speculation_pipeline_restarts", 2.5),
        ("backend_bound", 40.0),
        ("backend_bound_memory", 30.0),
        ("backend_bound_cpu", 10.0),
        ("smt_contention", 5.0),
        ("retiring", 25.0),
        ("retiring_fastpath", 20.0),
        ("retiring_microcode", 5.0),
    ];
    for flags in ["", "--exact", "-r 2 --no-group", "-a"] {
        let printed = stat(
            Script { rate, ..zen() },
            &format!("-x ';' --topdown --td-level 2 {flags}"),
        );
        assert_eq!(
            expected.map(|(name, _)| (name, metric(&printed, name))),
            expected,
            "{flags}"
        );
    }
    let first_level = stat(Script { rate, ..zen() }, "-x ';' --topdown");
    assert_eq!(
        rows(&first_level)
            .iter()
            .filter(|row| !row[6].is_empty())
            .count(),
        5
    );
}

#[test]
fn monakas_cycle_accounting_sums_to_the_whole() {
    let rate = |attr: &Attr, _| match attr.config[0] {
        0x11 => 1000,
        0x190 => 600,
        0x191..=0x195 => 50,
        0x184 => 250,
        0x19c => 120,
        0x182 => 60,
        0x186 => 10,
        0x189 => 100,
        0x18a => 70,
        0x18b => 40,
        0x18c => 150,
        _ => 20,
    };
    let printed = stat(
        Script {
            rate,
            ..Script::new(Chip::Monaka)
        },
        "-x ';' -M topdown",
    );
    let families: [(&str, &[(&str, f64)]); 5] = [
        (
            "",
            &[
                ("commit_0", 60.0),
                ("commit_1", 5.0),
                ("commit_2", 5.0),
                ("commit_3", 5.0),
                ("commit_4", 5.0),
                ("commit_5", 5.0),
                ("commit_6_or_more", 15.0),
            ],
        ),
        (
            "commit_0",
            &[
                ("memory_wait", 25.0),
                ("execution_wait", 10.0),
                ("branch_wait", 4.0),
                ("empty_rob", 15.0),
                ("uop_only", 2.0),
                ("movprfx_only", 2.0),
                ("commit_0_other", 2.0),
            ],
        ),
        (
            "memory_wait",
            &[
                ("memory_wait_l2_miss", 12.0),
                ("memory_wait_l1_miss", 6.0),
                ("memory_wait_prefetch_port", 1.0),
                ("memory_wait_l1_hit", 6.0),
            ],
        ),
        (
            "execution_wait",
            &[("execution_wait_fp", 7.0), ("execution_wait_integer", 3.0)],
        ),
        (
            "empty_rob",
            &[
                ("empty_rob_store_queue", 2.0),
                ("empty_rob_wfe_wfi", 2.0),
                ("empty_rob_retention", 2.0),
                ("empty_rob_fetch", 9.0),
            ],
        ),
    ];
    for (parent, children) in families {
        children
            .iter()
            .for_each(|&(name, share)| assert_eq!(metric(&printed, name), share, "{name}"));
        let whole = if parent.is_empty() {
            100.0
        } else {
            metric(&printed, parent)
        };
        assert_eq!(
            children
                .iter()
                .map(|(name, _)| metric(&printed, name))
                .sum::<f64>(),
            whole
        );
    }
}

#[test]
fn a_metric_is_marked_when_its_operands_ran_at_different_times_and_has_no_value_without_one() {
    let staggered = stat(zen(), "-x ';' -M 'wide=r20+r21+r22+r23+r24+r25+r26'");
    assert!(
        staggered.stderr.contains("# warning: wide: an estimate"),
        "{}",
        staggered.stderr
    );
    assert!(
        stat(zen(), "-M 'wide=r20+r21+r22+r23+r24+r25+r26'")
            .stderr
            .contains("wide (estimate)")
    );
    assert!(
        !stat(zen(), "-M 'narrow=r20+r21'")
            .stderr
            .contains("estimate")
    );

    let refuses = Script {
        refuse: |attr| (attr.config[0] == 0x21).then_some(Errno::NOENT),
        ..zen()
    };
    let missing = stat(refuses, "-x ';' -M 'ratio=d_ratio(r20, r21)'");
    assert!(
        missing
            .stderr
            .contains("ratio has no value: r21 is not supported"),
        "{}",
        missing.stderr
    );
    assert_eq!(rows(&missing)[0][5..], ["", "ratio"]);
}

#[test]
fn an_event_that_fujitsu_lists_as_miscounting_is_warned_of_under_any_name() {
    for name in ["fp_scale_ops_spec", "r80c0"] {
        assert!(
            stat(Script::new(Chip::Monaka), &format!("-j -e {name}"))
                .stderr
                .contains("miscounting"),
            "{name}"
        );
    }
}

#[test]
fn exact_keeps_a_hybrid_events_parts_in_one_pass() {
    let printed = stat(
        Script::new(Chip::Hybrid),
        "-x ';' --exact -e cpu_core/r1/,cpu_core/r2/,r21,r22,r23,r24,r25,r26",
    );
    assert_eq!(
        column(&printed, 0),
        [vec!["900000"; 2], vec!["1200000"; 6]].concat()
    );
    assert_eq!(column(&printed, 4), ["100.00"; 8]);
}

#[test]
fn time_on_the_other_kind_of_core_is_never_scaled_for() {
    let summary = stat(
        Script::new(Chip::Hybrid),
        "-x ';' -I 100 --summary -e cpu_core/r21/",
    );
    assert_eq!(column(&summary, 1).last(), Some(&"900000"));
    let list: Vec<String> = FOURTEEN
        .split(',')
        .map(|code| format!("cpu_core/{code}/"))
        .collect();
    for count in column(
        &stat(
            Script::new(Chip::Hybrid),
            &format!("-x ';' -e {}", list.join(",")),
        ),
        0,
    ) {
        assert!(
            count.parse::<u64>().unwrap().abs_diff(900_000) < 20_000,
            "{count}"
        );
    }
}

#[test]
fn exact_runs_the_hooks_around_every_pass_and_marks_a_rate_over_another_passs_time() {
    let log = tempfile::NamedTempFile::new().unwrap();
    let hooks = format!(
        "--pre 'echo pre >>{0}' --post 'echo post >>{0}'",
        log.path().display()
    );
    let printed = stat(
        zen(),
        &format!("-x ';' --exact {hooks} -e '{{r1,r2,r4,r5,r6,r7}}' -M rate=r20/duration_time"),
    );
    assert_eq!(
        std::fs::read_to_string(log.path()).unwrap(),
        "pre\npost\n".repeat(2)
    );
    assert!(
        printed.stderr.contains("rate: an estimate"),
        "{}",
        printed.stderr
    );
}

#[test]
fn figures_that_do_not_mean_what_was_asked_are_flagged() {
    assert!(
        stat(zen(), "-x ';' -D 100 -e user_time,r20")
            .stderr
            .contains("even while counting was off")
    );
    assert!(
        stat(zen(), "-x ';' -I 500 -e user_time,r20")
            .stderr
            .contains("a child's time")
    );
    assert!(
        stat(zen(), "-e task-clock:k")
            .stderr
            .contains("user and kernel time alike")
    );
}

#[test]
fn metrics_keep_their_columns_and_survive_a_hidden_row() {
    let repeated = stat(zen(), "-x ';' -r 2 -I 600 --summary -M a=r20/2,b=r20/3");
    let summary: Vec<usize> = rows(&repeated)
        .iter()
        .filter(|row| row[0] == "summary")
        .map(Vec::len)
        .collect();
    assert_eq!(summary, [9, 9]);
    let hidden = stat(
        Script {
            rate: |attr, _| attr.config[0] & 1,
            ..zen()
        },
        "-x ';' --hide-zero-events -M sum=r20+r21",
    );
    assert_eq!(metric(&hidden, "sum"), 1200.0);
}

#[test]
fn a_host_that_lends_its_pmu_to_guests_says_so_and_sees_no_cpu_go_offline() {
    let refuse = |attr: &Attr| {
        (attr.kind == Attr::RAW && !attr.flags.exclude_guest).then_some(Errno::OPNOTSUPP)
    };
    let printed = stat(
        Script {
            refuse,
            runs_guests: true,
            ..zen()
        },
        "-x ';' -a -e r20",
    );
    assert!(
        printed.stderr.contains("virtual machines left out"),
        "{}",
        printed.stderr
    );
    assert!(!printed.stderr.contains("offline"), "{}", printed.stderr);
    assert_eq!(
        (column(&printed, 0), column(&printed, 4)),
        (vec!["2400000"], vec!["100.00"])
    );
}

#[test]
fn a_driver_that_cannot_be_named_in_a_generic_event_is_given_its_own_code() {
    let refuse = |attr: &Attr| (attr.kind == Attr::HARDWARE).then_some(Errno::NOENT);
    let machine = Machine::new(Script {
        refuse,
        ..Script::new(Chip::Hybrid)
    });
    assert_eq!(
        column(&machine.pmuctl("stat -x ';' -e instructions -- true"), 0),
        ["1200000"]
    );
    let opened = machine
        .kernel
        .counting_opens()
        .into_iter()
        .filter(|(attr, _)| attr.kind != Attr::SOFTWARE);
    assert_eq!(
        opened
            .map(|(attr, _)| (attr.kind, attr.config[0]))
            .collect::<Vec<_>>(),
        [(10, 0xc0), (4, 0xc0)]
    );
}

#[test]
fn an_unsupported_row_sums_no_counters() {
    let refuse = |attr: &Attr| (attr.kind == Attr::CACHE).then_some(Errno::NOENT);
    let printed = stat(
        Script { refuse, ..zen() },
        "-x ';' -a --per-socket -e r20,LLC-loads",
    );
    assert_eq!(column(&printed, 1), ["2", "0", "2", "0"]);
}

/// The events of each group that `plan` gives for another machine.
fn planned_groups(flags: &str) -> Vec<String> {
    let plan: Value = serde_json::from_str(
        &Machine::new(zen())
            .pmuctl(&format!("plan --json {flags}"))
            .stdout,
    )
    .unwrap();
    let names = |group: &Value| {
        serde_json::from_value::<Vec<String>>(group["events"].clone())
            .unwrap()
            .join(" ")
    };
    plan["groups"]
        .as_array()
        .unwrap()
        .iter()
        .map(names)
        .collect()
}

#[test]
fn westmeres_siblings_share_their_offcore_registers_so_a_group_takes_one() {
    let offcore = ["data", "rfo", "ifetch", "request"]
        .map(|kind| format!("offcore_response.any_{kind}.any_llc_miss"));
    let groups = planned_groups(&format!(
        "--model westmereep-dp -e {},cycles,instructions,branches",
        offcore.join(",")
    ));
    assert_eq!(
        groups
            .iter()
            .map(|group| group.matches("offcore").count())
            .max(),
        Some(1),
        "{groups:?}"
    );
}

#[test]
fn events_that_the_kernel_does_not_know_to_be_confined_come_first_and_two_at_most() {
    let plan = |events| {
        planned_groups(&format!(
            "--model westmereep-dp --exact -e branches,branch-misses,{events}"
        ))
    };
    let two = plan("l1d_prefetch.miss,l1d_prefetch.requests");
    assert_eq!(
        two,
        ["l1d_prefetch.miss l1d_prefetch.requests branches branch-misses"]
    );
    assert_eq!(
        plan("l1d_prefetch.miss,l1d_prefetch.requests,load_hit_pre").len(),
        2
    );
}

#[test]
fn extra_registers_and_fixed_counters_are_known_by_code() {
    let passes = |model: &str, events: &str| {
        planned_groups(&format!(
            "--model GenuineIntel-6-{model} --exact -e {events}"
        ))
        .len()
    };
    assert_eq!(
        passes(
            "8F-8",
            "cpu/config=0x40ad,config1=7/,cpu/config=0x4c2,config1=8/"
        ),
        2
    );
    assert_eq!(passes("8F-8", "LLC-loads,LLC-stores,node-loads"), 2);
    assert_eq!(
        passes(
            "86-4",
            "cpu/config=0x1b7,config1=1/,cpu/config=0x2b7,config1=2/,LLC-loads"
        ),
        2
    );
    assert_eq!(
        passes(
            "BE-0",
            "cpu/config=0x5d0,config1=4/,cpu/config=0x5d0,config1=8/"
        ),
        2
    );
    // Cycles in a transaction cannot use the fixed counter, and so are a fifth event for four counters.
    assert_eq!(passes("55-4", "r3c,r1c4,r2c4,r4c4,r8c4"), 1);
    assert_eq!(
        passes("55-4", "cpu/event=0x3c,in_tx/,r1c4,r2c4,r4c4,r8c4"),
        2
    );
}

#[test]
fn skylakes_list_of_four_counters_does_not_limit_it_when_it_has_eight() {
    let tables = tempfile::tempdir().unwrap();
    let event = |code| serde_json::json!({"EventName": format!("e{code}"), "EventCode": code, "Counter": "0,1,2,3"});
    std::fs::create_dir_all(tables.path().join("x86/sky")).unwrap();
    std::fs::write(
        tables.path().join("x86/mapfile.csv"),
        "GenuineIntel-6-55,v1,sky,core\n",
    )
    .unwrap();
    std::fs::write(
        tables.path().join("x86/sky/a.json"),
        Value::from_iter((1..=9).map(event)).to_string(),
    )
    .unwrap();
    let flags = format!(
        "--tables {} --model sky --counters 8 --exact",
        tables.path().display()
    );
    assert_eq!(
        planned_groups(&format!("{flags} -e e1,e2,e3,e4,e5,e6,e7,e8,e9")).len(),
        2
    );
}
