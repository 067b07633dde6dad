//! Top-down shares equal those that the case sets, and Intel's top-down events never take turns.

use crate::guest::x86::case::Case;
use crate::guest::x86::model::{
    ALDER_LAKE, ICE_LAKE, Kind, Known, MILLION, Model, SAPPHIRE_RAPIDS, SKYLAKE, ZEN4, ZEN5, list,
};
use crate::guest::x86::vendor;

/// A workload, as the vendor's formulas see it.
struct Pipeline {
    /// Events and their counts in a million instructions, which take two million cycles.
    rates: Vec<(&'static str, u64)>,
    /// Metrics and their percentages.
    shares: Vec<(&'static str, f64)>,
}

fn zen(width: u64) -> Pipeline {
    let percent = width * 2 * MILLION / 100;
    Pipeline {
        rates: vec![
            ("de_no_dispatch_per_slot.no_ops_from_frontend", 20 * percent),
            ("de_no_dispatch_per_slot.backend_stalls", 25 * percent),
            ("de_no_dispatch_per_slot.smt_contention", 5 * percent),
            ("de_src_op_disp.all", 50 * percent),
            ("ex_ret_ops", 40 * percent),
        ],
        shares: vec![
            ("frontend_bound", 20.0),
            ("bad_speculation", 10.0),
            ("backend_bound", 25.0),
            ("retiring", 40.0),
            ("smt_contention", 5.0),
        ],
    }
}

fn skylake() -> Pipeline {
    let percent = 4 * 2 * MILLION / 100;
    Pipeline {
        rates: vec![
            ("idq_uops_not_delivered.core", 20 * percent),
            ("uops_retired.retire_slots", 40 * percent),
            ("uops_issued.any", 46 * percent),
            // Each of these cycles wastes four slots.
            ("int_misc.recovery_cycles", percent),
            // The other thread is always idle, so this equals the reference cycles.
            ("cpu_clk_unhalted.one_thread_active", 3 * MILLION / 2),
        ],
        shares: vec![
            ("tma_frontend_bound", 20.0),
            ("tma_bad_speculation", 10.0),
            ("tma_backend_bound", 30.0),
            ("tma_retiring", 40.0),
        ],
    }
}

/// Sets PERF_METRICS in 255ths: retiring, bad speculation, front end and back end.
const SET_PERF_METRICS: &str = "t51,26,76,102,0,0,0,0";

fn perf_metrics() -> Pipeline {
    Pipeline {
        // The formulas correct the register's fields by these.
        rates: vec![("int_misc.uop_dropping", 0), ("int_misc.clears_count", 0)],
        shares: vec![
            ("tma_retiring", 20.0),
            ("tma_bad_speculation", 10.2),
            ("tma_frontend_bound", 29.8),
            ("tma_backend_bound", 40.0),
        ],
    }
}

pub fn shares(model: &Model) -> Vec<Case> {
    let pipeline = || match *model {
        ZEN4 => Some(zen(6)),
        ZEN5 => Some(zen(8)),
        SKYLAKE => Some(skylake()),
        ICE_LAKE | SAPPHIRE_RAPIDS | ALDER_LAKE => Some(perf_metrics()),
        // Zen 3 and Westmere have no top-down formulas.
        _ => None,
    };
    let mut cases = Vec::new();
    cases.extend(pipeline().map(|pipeline| as_set(model, pipeline)));
    cases.extend(pipeline().map(|pipeline| as_set(model, pipeline).with_watchdog().without_root()));
    cases
}

/// The arguments with which `x86-probe` sets this pipeline up.
fn steps(model: &Model, pipeline: &Pipeline) -> String {
    let mut steps = SET_PERF_METRICS.to_owned();
    for record in vendor::records(model) {
        for (name, rate) in &pipeline.rates {
            if record.name() == *name {
                steps += &format!(" r{:x}={rate}", record.core_code());
            }
        }
    }
    steps
}

fn as_set(model: &Model, pipeline: Pipeline) -> Case {
    let steps = steps(model, &pipeline);
    let only_core = model.only(Kind::Core);
    let commands = format!("x86-probe {steps}; count {only_core} --topdown -- x86-probe u100");
    Case::new(
        "top-down gives the shares that were set",
        &commands,
        move |output| {
            output.assert_succeeded();
            for &(metric, share) in &pipeline.shares {
                output.stat.assert_metric(metric, share, 0.5);
            }
        },
    )
}

/// `slots` and the events of PERF_METRICS need no general counter.
pub fn groups(model: &Model) -> Vec<Case> {
    if model.width == 0 {
        return Vec::new();
    }
    let slots = model.width * 2 * MILLION;
    let events = vec![
        Known::new("slots", slots),
        Known::new("topdown-retiring", slots * 102 / 255),
        Known::new("topdown-be-bound", slots * 85 / 255),
    ];
    let (own, others) = (list(&events), list(&model.plain(20)));
    let mut cases = Vec::new();
    for (when, options, events) in [
        (
            "with --no-group",
            format!("--no-group -e {own}"),
            &events[..],
        ),
        (
            "among rotating groups",
            format!("-e {others},{own}"),
            &events[..],
        ),
        (
            "at level 3",
            "--topdown --td-level 3".to_owned(),
            &events[1..],
        ),
    ] {
        let events = events.to_vec();
        let commands = format!(
            "count {} {options} -- x86-probe u100",
            model.only(Kind::Core)
        );
        let name = format!("top-down events run all the time {when}");
        cases.push(Case::new(&name, &commands, move |output| {
            output.assert_counts(&events, 100, 4.0);
            output.assert_shares(&events, 100.0, 100.0);
            output.blames_nobody();
        }));
    }
    cases
}

/// The deepest level needs dozens of groups, and level 1 must not suffer for it.
pub fn every_level(model: &Model) -> Vec<Case> {
    if model.width == 0 {
        return Vec::new();
    }
    let commands = format!(
        "x86-probe {}; count {} --topdown --td-level 0 -- x86-probe u300",
        steps(model, &perf_metrics()),
        model.only(Kind::Core)
    );
    let name = "top-down goes to its deepest level";
    let deepest = Case::new(name, &commands, |output| {
        output.assert_succeeded();
        for (metric, share) in perf_metrics().shares {
            output.stat.assert_metric(metric, share, 0.5);
        }
        // This is a node of level 6, and the hashed rates give it no meaning but a value.
        output.stat.assert_metric("tma_port_0", 50.0, 50.0);
    });
    vec![
        deepest,
        upper_levels_among_rotating_groups(model),
        frequency_on_all_cpus(model),
    ]
}

/// The nodes that turn nanoseconds into cycles rest on this figure.
fn frequency_on_all_cpus(model: &Model) -> Case {
    let commands = format!(
        "count -a {} -M tma_info_system_core_frequency -- x86-probe u100",
        model.only(Kind::Core)
    );
    let name = "top-down's core frequency is that of one CPU";
    Case::new(name, &commands, |output| {
        output.assert_succeeded();
        // The TSC runs at 1 GHz, and there are four cycles to three reference cycles.
        let frequency = "tma_info_system_core_frequency";
        output.stat.assert_metric(frequency, 4.0 / 3.0, 0.02);
    })
}

/// Intel's formulas take the dropped uops off the front end's share, and so must have them all.
fn upper_levels_among_rotating_groups(model: &Model) -> Case {
    let slots = model.width * 2 * MILLION;
    let mut pipeline = Pipeline {
        rates: vec![
            ("int_misc.uop_dropping", slots / 20),
            ("int_misc.clears_count", 0),
        ],
        shares: vec![
            ("tma_retiring", 20.0),
            ("tma_bad_speculation", 15.2),
            ("tma_frontend_bound", 24.8),
            ("tma_backend_bound", 40.0),
        ],
    };
    if *model != ICE_LAKE {
        pipeline.shares.extend([
            ("tma_heavy_operations", 4.0),
            ("tma_light_operations", 16.0),
            ("tma_branch_mispredicts", 7.8),
            ("tma_machine_clears", 7.4),
            ("tma_fetch_latency", 15.0),
            ("tma_fetch_bandwidth", 9.8),
            ("tma_memory_bound", 31.4),
            ("tma_core_bound", 8.6),
        ]);
    }
    let commands = format!(
        "x86-probe {} t51,26,76,102,10,20,51,80; count {} --topdown --td-level 4 -- x86-probe u300",
        steps(model, &pipeline),
        model.only(Kind::Core)
    );
    let name = "the upper levels of top-down are counted while deeper ones take turns";
    Case::new(name, &commands, move |output| {
        output.assert_succeeded();
        for &(metric, share) in &pipeline.shares {
            output.stat.assert_metric(metric, share, 0.5);
            assert_eq!(output.metric_status(metric), "counted", "{metric}");
        }
        assert_eq!(output.metric_status("tma_l2_hit_latency"), "estimated");
    })
}

/// pmuctl is told that the CPU is one that it has never heard of, so it has only sysfs to go by.
pub fn without_a_table(model: &Model) -> Vec<Case> {
    if model.width == 0 {
        return Vec::new();
    }
    let mut shares = perf_metrics().shares;
    if *model != ICE_LAKE {
        shares.extend([
            ("tma_heavy_operations", 4.0),
            ("tma_light_operations", 16.0),
            ("tma_branch_mispredicts", 7.8),
            ("tma_machine_clears", 2.4),
            ("tma_fetch_latency", 20.0),
            ("tma_fetch_bandwidth", 9.8),
            ("tma_memory_bound", 31.4),
            ("tma_core_bound", 8.6),
        ]);
    }
    let commands = format!(
        "x86-probe t51,26,76,102,10,20,51,80; export PERF_CPUID=GenuineIntel-31-1-0
         count {} --topdown --td-level 0 -- x86-probe u100; unset PERF_CPUID",
        model.only(Kind::Core)
    );
    let name = "top-down needs no table where sysfs publishes it";
    vec![Case::new(name, &commands, move |output| {
        output.assert_succeeded();
        for &(metric, share) in &shares {
            output.stat.assert_metric(metric, share, 0.5);
        }
    })]
}
