//! Without root, and with `perf_event_paranoid` at 2, a forbidden event costs only its own row.

use crate::guest::x86::case::Case;
use crate::guest::x86::model::{Known, MILLION, Model, SAPPHIRE_RAPIDS, SKYLAKE, WESTMERE};
use crate::guest::x86::output::Output;

#[track_caller]
fn assert_forbidden(output: &Output, event: &str) {
    output.assert_succeeded();
    assert_eq!(output.stat.row(event).printed, "<not supported>");
    output.says("perf_event_paranoid");
}

/// Each metric to which perf gives a value has one.
#[track_caller]
fn assert_has_perfs_metrics(output: &Output) {
    assert!(!output.witness.metrics.is_empty());
    for (name, _) in &output.witness.metrics {
        assert!(
            output.stat.metrics.iter().any(|(ours, _)| ours == name),
            "{name} has no value"
        );
    }
}

pub fn cases(model: &Model) -> Vec<Case> {
    let commands = "count -e cycles:k,instructions -- x86-probe u20";
    let one = Case::new(
        "the rest is counted beside a forbidden event",
        commands,
        |output| {
            assert_forbidden(output, "cycles");
            output.assert_counts(&[Known::new("instructions", MILLION)], 20, 0.2);
        },
    );
    let commands = "count -e cycles:k -- x86-probe u1";
    let all = Case::new("a run that can count nothing fails", commands, |output| {
        assert_eq!(output.status, Some(125));
        output.says("perf_event_paranoid");
    });
    let mut cases = vec![one, all];
    if *model == SAPPHIRE_RAPIDS {
        // The CPU states the TSC's rate, which is all that level 4 needs of it.
        let run = "-- x86-probe u300";
        let commands =
            format!("count -M TopdownL4,cpu_utilization {run}; witness -M TopdownL4 {run}");
        cases.push(Case::new(
            "level 4 of top-down does without the TSC",
            &commands,
            |output| {
                assert_forbidden(output, "msr/tsc/");
                assert_has_perfs_metrics(output);
                assert_eq!(output.metric_status("tma_l3_hit_latency"), "estimated");
            },
        ));
    }
    cases.into_iter().map(Case::without_root).collect()
}

/// The AnyThread bit shows the other thread's work, so it needs the right to count whole CPUs.
pub fn any_thread(model: &Model) -> Vec<Case> {
    let case = match *model {
        WESTMERE => {
            let commands = "count -e uops_executed.core_active_cycles,cycles -- x86-probe u20";
            Case::new(
                "cycles are counted beside an AnyThread event",
                commands,
                |output| {
                    assert_forbidden(output, "uops_executed.core_active_cycles");
                    output.says("AnyThread");
                    output.assert_counts(&[Known::new("cycles", 2 * MILLION)], 20, 0.2);
                },
            )
        }
        SKYLAKE => {
            let commands = "count --topdown -- x86-probe u100
                            witness -M TopdownL1 -- x86-probe u100";
            Case::new(
                "top-down gives what needs no AnyThread event",
                commands,
                |output| {
                    assert_forbidden(output, "int_misc.recovery_cycles_any");
                    output.says("AnyThread");
                    assert_has_perfs_metrics(output);
                },
            )
        }
        _ => return Vec::new(),
    };
    vec![case.without_root()]
}
