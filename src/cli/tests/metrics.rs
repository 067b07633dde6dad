//! Metrics, from the counts of their operands to their marks.

use super::{metric, rows, stat, zen};
use crate::sys::scripted::{Chip, Script};
use crate::sys::{Attr, Errno};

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
