//! Events that fit only some counters, or that share an extra register.

use serde_json::Value;

use crate::guest::x86::case::Case;
use crate::guest::x86::model::{ICE_LAKE, Kind, Model, SAPPHIRE_RAPIDS, WESTMERE, list};
use crate::guest::x86::output::{items, pmu_in};

pub fn cases(model: &Model) -> Vec<Case> {
    let only_core = model.only(Kind::Core);
    let mut cases = vec![
        as_planned("-ddd", &format!("{only_core} -ddd")),
        details(model),
    ];
    if model.width > 0 {
        let codes = [
            0x1c4, 0x148, 0x248, 0x448, 0x151, 0x124, 0x224, 0x424, 0x824,
        ];
        let options = format!("{only_core} -e {}", list(&model.raw(Kind::Core, &codes)));
        cases.push(as_planned(
            "raw codes for the first four counters",
            &options,
        ));
    }
    match *model {
        WESTMERE => {
            let generic =
                "LLC-loads,LLC-load-misses,LLC-stores,LLC-store-misses,node-loads,node-load-misses";
            cases.push(as_planned(
                "six generic offcore events",
                &format!("-e {generic}"),
            ));
            cases.push(in_two_turns(
                "named and generic offcore events",
                "-e offcore_response.any_data.any_llc_miss,offcore_response.any_rfo.any_llc_miss,\
                 LLC-loads,LLC-load-misses",
            ));
            cases.push(first_two_counters());
        }
        ICE_LAKE => cases.push(fixed_counter_only()),
        SAPPHIRE_RAPIDS => {
            let options = "-e int_misc.unknown_branch_cycles,uops_retired.ms";
            cases.push(in_two_turns("two users of the front-end register", options));
            let options = "-M tma_bottleneck_mispredictions";
            cases.push(as_planned("the operands of a large metric", options));
        }
        _ => {}
    }
    cases
}

fn plan_and_count(options: &str) -> String {
    format!("plan {options}; count {options} -- x86-probe u200")
}

fn as_planned(what: &str, options: &str) -> Case {
    Case::new(
        &format!("the plan holds for {what}"),
        &plan_and_count(options),
        |output| {
            output.assert_plan_held();
            output.blames_nobody();
        },
    )
}

fn in_two_turns(what: &str, options: &str) -> Case {
    let commands = plan_and_count(options);
    Case::new(
        &format!("{what} get half of the time each"),
        &commands,
        |output| {
            output.assert_plan_held();
            output.blames_nobody();
            assert_eq!(output.plan["multiplexed"], true);
            assert_eq!(output.plan["passes"], 2);
            for row in &output.stat.rows {
                row.assert_share(46.0, 54.0);
            }
        },
    )
}

fn details(model: &Model) -> Case {
    let events = model.generic(Kind::Core);
    let commands = "count -dd -- x86-probe u200
        witness -e L1-dcache-loads,L1-dcache-load-misses,LLC-loads,LLC-load-misses,\
        L1-icache-loads,L1-icache-load-misses,dTLB-loads,dTLB-load-misses,iTLB-loads,\
        iTLB-load-misses -- x86-probe u200";
    Case::new("-dd counts all that perf counts", commands, move |output| {
        output.assert_counts(&events, 200, 3.0);
        output.assert_agrees_with_perf(4.0);
        output.blames_nobody();
        // A generic event that the CPU lacks is no fault of the user's.
        output.never_says("check its terms");
    })
}

/// Where the events whose names start with `prefix` are in a planned group.
fn places(group: &Value, prefix: &str) -> Vec<usize> {
    let mut places = Vec::new();
    for (place, event) in items(&group["events"]).iter().enumerate() {
        if event.as_str().unwrap().to_lowercase().starts_with(prefix) {
            places.push(place);
        }
    }
    places
}

/// Intel's JSON allows these events only on counters 0 and 1. Linux does not know that, and hands
/// out counters in the order of the group.
fn first_two_counters() -> Case {
    let commands = "plan -e branches,branch-misses,l1d_prefetch.miss,l1d_prefetch.requests,\
                    l1d_prefetch.triggers";
    Case::new(
        "events for counters 0 and 1 lead their groups",
        commands,
        |output| {
            let mut found = 0;
            for group in items(&output.plan["groups"]) {
                let places = places(group, "l1d_prefetch");
                assert!(places.iter().all(|&place| place < 2), "{group}");
                found += places.len();
            }
            assert_eq!(found, 3);
        },
    )
}

fn fixed_counter_only() -> Case {
    let commands = plan_and_count(
        "-e inst_retired.prec_dist,br_misp_retired.near_taken,br_inst_retired.cond_taken,\
         br_misp_retired.ret,idq.dsb_cycles_ok,idq.mite_uops,l2_rqsts.code_rd_hit,\
         l2_rqsts.swpf_hit,l1d_pend_miss.pending",
    );
    Case::new(
        "an event of one fixed counter hides no general ones",
        &commands,
        |output| {
            assert_eq!(pmu_in(&output.plan, "cpu")["counters"], 8);
            assert_eq!(output.plan["passes"], 2);
            output.assert_plan_held();
            // Five events share the first four counters.
            for row in &output.stat.rows {
                row.assert_share(76.0, 100.0);
            }
        },
    )
}

/// The threads of a Westmere core share its two offcore registers, so a group that needs both can
/// keep the other thread from counting anything.
pub fn shared_by_siblings(model: &Model) -> Vec<Case> {
    if *model != WESTMERE {
        return Vec::new();
    }
    let options = "-a -e offcore_response.any_data.any_llc_miss,offcore_response.any_rfo.any_llc_miss,\
                   offcore_response.any_ifetch.any_llc_miss,offcore_response.corewb.any_llc_miss,\
                   cycles,instructions,branches,branch-misses";
    let commands = format!("plan {options}; count -A {options} -- sleep 0.4");
    vec![Case::new(
        "offcore events starve neither thread of a core",
        &commands,
        |output| {
            for group in items(&output.plan["groups"]) {
                assert!(places(group, "offcore").len() <= 1, "{group}");
            }
            assert_eq!(output.stat.rows.len(), 16);
            for row in &output.stat.rows {
                row.assert_share(10.0, 100.0);
            }
        },
    )]
}
