use std::sync::Arc;

use proptest::prelude::*;

use super::*;
use crate::events::catalog::{Catalog, TableSet};
use crate::events::{EventList, Query, Resolver};
use crate::host::Host;
use crate::measure::{Program, Settings};
use crate::results::Target;
use crate::sys::Attr;
use crate::sys::scripted::{Chip, Script};
use crate::testing::{Machine, seeded};

fn catalog(machine: &Machine) -> Catalog {
    Catalog::new(
        Host::new(
            Some(machine.sysfs.path().into()),
            machine.cpu_id().parse().ok(),
        ),
        Arc::new(TableSet::new(None).unwrap()),
    )
}

fn planned(machine: &Machine, query: &Query, exact: bool) -> (Request, Plan) {
    let catalog = catalog(machine);
    let request = Request::new(Resolver::new(&catalog), query).unwrap();
    let settings = Settings {
        exact,
        checks_passes: false,
        ..Settings::of(Target::Command)
    };
    let kernel = Arc::new(machine.kernel.clone());
    let program = Program::prepare(kernel, Resolver::new(&catalog), request, settings).unwrap();
    (program.request, program.plan)
}

fn plan_of(script: Script, list: &str) -> Plan {
    planned(&Machine::new(script), &Query::of_events(list), false).1
}

fn raw_events(count: u64) -> String {
    (0..count)
        .map(|code| format!("r{:x}", 0x20 + code))
        .collect::<Vec<_>>()
        .join(",")
}

fn sizes(plan: &Plan) -> Vec<usize> {
    let mut sizes: Vec<usize> = plan
        .groups
        .iter()
        .map(|group| group.counters.len())
        .collect();
    sizes.sort_unstable_by(|a, b| b.cmp(a));
    sizes
}

#[test]
fn the_shortest_gap_wins_and_then_the_best_coverage() {
    // Events, counters held by others, then the groups' sizes, longest gap and least coverage.
    // Where it takes more than two turns to count everything, each group also has instructions.
    let cases: [(u64, u32, &[usize], usize, f64); 9] = [
        (6, 0, &[6], 0, 1.0),
        (7, 0, &[1; 7], 1, 6.0 / 7.0),
        (8, 0, &[2; 4], 1, 0.75),
        (9, 0, &[3; 3], 1, 2.0 / 3.0),
        (12, 0, &[6, 6], 1, 0.5),
        (14, 0, &[6, 6, 5], 2, 1.0 / 3.0),
        (24, 0, &[6, 6, 6, 6, 5], 4, 0.2),
        (7, 1, &[3, 2, 2], 1, 2.0 / 3.0),
        (13, 1, &[5, 4, 4, 4], 3, 0.25),
    ];
    for (events, held, groups, gap, coverage) in cases {
        let plan = plan_of(
            Script {
                held: (held, 0),
                ..Script::new(Chip::Zen4)
            },
            &raw_events(events),
        );
        let least = plan
            .groups
            .iter()
            .map(|group| group.coverage)
            .fold(1.0, f64::min);
        assert_eq!(
            (
                &sizes(&plan)[..],
                plan.schedules[0].rotation.longest_gap(),
                least
            ),
            (groups, gap, coverage),
            "{events} events"
        );
    }
}

#[test]
fn each_chips_constraints_decide_what_fits_at_once() {
    let flops = "fp_ret_sse_avx_ops.all,fp_ret_sse_avx_ops.mac_flops,fp_ret_sse_avx_ops.div_flops";
    let fixed = "inst_retired.any,cpu_clk_unhalted.thread,cpu_clk_unhalted.ref,r1,r2,r4,r5";
    let offcore = "offcore_response.any_data.any_llc_miss,offcore_response.any_rfo.any_llc_miss";
    let cases = [
        (Script::new(Chip::Zen4), flops.to_owned(), true),
        (Script::new(Chip::Zen4), format!("{flops},r20"), false),
        (
            Script {
                held: (1, 0),
                ..Script::new(Chip::Zen4)
            },
            flops.to_owned(),
            false,
        ),
        (Script::new(Chip::Westmere), fixed.to_owned(), true),
        (
            Script {
                watchdog: true,
                ..Script::new(Chip::Westmere)
            },
            fixed.to_owned(),
            false,
        ),
        (
            Script::new(Chip::Westmere),
            "l1d.repl,l1d.m_repl,l1d.m_evict".to_owned(),
            false,
        ),
        (Script::new(Chip::Westmere), offcore.to_owned(), true),
        (
            Script::new(Chip::Westmere),
            format!("{offcore},offcore_response.any_ifetch.any_llc_miss"),
            false,
        ),
        (
            Script::new(Chip::Monaka),
            format!("cpu_cycles,{}", raw_events(8)),
            true,
        ),
    ];
    for (script, list, fits) in cases {
        assert_eq!(plan_of(script, &list).cycle().is_none(), fits, "{list}");
    }
}

#[test]
fn a_repeated_event_takes_one_counter_except_in_braces() {
    let zen = || Script::new(Chip::Zen4);
    assert_eq!(
        sizes(&plan_of(
            zen(),
            "ex_ret_instr,rc0,cpu/event=0xc0/,ex_ret_ops"
        )),
        [2]
    );
    assert_eq!(sizes(&plan_of(zen(), "{rc0,rc0,rc0},rc0")), [3]);
}

#[test]
fn software_events_stay_out_of_the_rotation_unless_braces_put_them_in() {
    let plan = plan_of(
        Script::new(Chip::Zen4),
        &format!("task-clock,{{cs,r1}},{}", raw_events(12)),
    );
    let coverage = |column| plan.coverage(ColumnId::new(column));
    assert_eq!(coverage(0), 1.0);
    assert!(coverage(1) < 1.0 && plan.places[1][0].group == plan.places[2][0].group);
}

#[test]
fn pinned_events_leave_fewer_counters_to_the_rest() {
    let plan = plan_of(
        Script::new(Chip::Zen4),
        &format!("r1:D,r2:D,{}", raw_events(8)),
    );
    assert_eq!(sizes(&plan), [4, 4, 1, 1]);
    assert!(
        (0..2)
            .flat_map(|column| plan.groups_of(ColumnId::new(column)))
            .all(|group| group.coverage == 1.0)
    );
}

#[test]
fn a_metrics_operands_share_a_group_and_are_not_counted_twice_without_need() {
    let metrics = vec!["a=r1/rc0,b=r2/rc0,c=r4/rc0".to_owned()];
    let machine = Machine::new(Script::new(Chip::Zen4));
    assert_eq!(
        sizes(
            &planned(
                &machine,
                &Query {
                    metrics: metrics.clone(),
                    ..Query::default()
                },
                false
            )
            .1
        ),
        [4]
    );
    let (request, plan) = planned(
        &machine,
        &Query {
            metrics,
            lists: vec![EventList::new(raw_events(8))],
            ..Query::default()
        },
        false,
    );
    assert_eq!(
        (sizes(&plan), plan.staggered_count(&request)),
        (vec![6, 6], 0)
    );
}

#[test]
fn exact_counting_takes_the_fewest_passes() {
    for (events, held, passes) in [(6, 0, 1), (7, 0, 2), (24, 0, 4), (24, 1, 5), (25, 0, 5)] {
        let machine = Machine::new(Script {
            held: (held, 0),
            ..Script::new(Chip::Zen4)
        });
        assert_eq!(
            planned(
                &machine,
                &Query {
                    lists: vec![EventList::new(raw_events(events))],
                    ..Query::default()
                },
                true
            )
            .1
            .passes(),
            passes
        );
    }
}

/// Names from the chip's table, half of them from among those with constraints.
fn event_lists(chip: Chip) -> impl Strategy<Value = String> {
    let catalog = catalog(&Machine::new(Script::new(chip)));
    let all: Vec<&str> = catalog
        .table()
        .unwrap()
        .unwrap()
        .events()
        .filter(|event| event.pmu().is_none())
        .map(|event| event.name())
        .collect();
    let families = [
        "fp_ret_sse_avx_ops",
        "l1d.",
        "snoopq_requests_out",
        "cpu_clk_unhalted",
        "inst_retired.any",
        "mem_inst_retired.lat",
        "offcore_response.any_data",
    ];
    let fussy: Vec<&str> = all
        .iter()
        .copied()
        .filter(|name| families.iter().any(|family| name.starts_with(family)))
        .collect();
    let name = prop_oneof![prop::sample::select(all), prop::sample::select(fussy)];
    let item = prop_oneof![6 => name.clone().prop_map(str::to_owned), 1 => prop::collection::vec(name, 1..5).prop_map(|names| format!("{{{}}}:W", names.join(",")))];
    prop::collection::vec(item, 1..24).prop_map(|items| items.join(","))
}

fn every_group_runs_and_every_event_is_in_one_or_all(
    script: Script,
    list: &str,
    exact: bool,
) -> Result<(), TestCaseError> {
    let machine = Machine::new(script.clone());
    let (request, plan) = planned(&machine, &Query::of_events(list), exact);
    let attrs = |group: &Group| {
        group
            .counters
            .iter()
            .map(|counter| counter.part.attr().unwrap())
            .collect::<Vec<_>>()
    };
    for group in &plan.groups {
        prop_assert!(
            script.can_schedule(&attrs(group), Some(script.held.0)),
            "{:x?}",
            attrs(group)
        );
    }
    for pass in (0..plan.passes()).filter(|_| exact) {
        let together: Vec<Attr> = plan
            .groups
            .iter()
            .filter(|group| group.pass == pass)
            .flat_map(attrs)
            .collect();
        prop_assert!(script.can_schedule(&together, Some(script.held.0)));
    }
    for (column, places) in request.columns.iter().zip(&plan.places) {
        let counted: Vec<_> = places
            .iter()
            .map(|place| plan.groups[place.group].counters[place.member].part.attr())
            .collect();
        let is_everywhere = counted.len() == plan.groups.len() && !exact;
        let copies = if is_everywhere { counted.len() } else { 1 };
        let expected = vec![column.event.parts[0].attr(); copies];
        prop_assert_eq!(counted, expected, "{}", column.event.name);
    }
    Ok(())
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn plans_for_zen_4_can_be_scheduled(list in event_lists(Chip::Zen4), held in 0..=4u32, exact: bool) {
        every_group_runs_and_every_event_is_in_one_or_all(Script { held: (held, 0), ..Script::new(Chip::Zen4) }, &list, exact)?;
    }

    #[test]
    fn plans_for_westmere_can_be_scheduled(list in event_lists(Chip::Westmere), held in 0..=2u32, watchdog: bool, exact: bool) {
        every_group_runs_and_every_event_is_in_one_or_all(Script { held: (held, 0), watchdog, ..Script::new(Chip::Westmere) }, &list, exact)?;
    }
}

#[test]
fn a_generic_event_shares_its_vendor_twins_counter() {
    assert_eq!(
        sizes(&plan_of(
            Script::new(Chip::Zen4),
            "cycles,instructions,ls_not_halted_cyc,ex_ret_instr"
        )),
        [2]
    );
}

#[test]
fn a_lone_event_that_can_never_run_is_left_out() {
    let plan = plan_of(
        Script {
            held: (5, 0),
            ..Script::new(Chip::Zen4)
        },
        "fp_ret_sse_avx_ops.all,r20",
    );
    assert_eq!(
        (
            plan.oversized[0].columns.clone(),
            plan.groups.len(),
            plan.groups[0].coverage
        ),
        (vec![ColumnId::new(0)], 1, 1.0)
    );
}

#[test]
fn each_chip_gets_the_anchors_that_are_worth_their_cost() {
    use Anchor::{Cycles, Instructions};
    let cases: [(Chip, u64, &[Anchor]); 6] = [
        // An anchor would make a third group of two that are full.
        (Chip::Zen4, 12, &[]),
        (Chip::Zen4, 10, &[Instructions]),
        (Chip::Zen4, 16, &[Instructions, Cycles]),
        (Chip::Westmere, 8, &[Instructions, Cycles]),
        // Each of these is on the counters for four ticks in five, and would be for one in two.
        (Chip::Westmere, 5, &[]),
        (Chip::Monaka, 20, &[Instructions, Cycles]),
    ];
    for (chip, events, expected) in cases {
        let machine = Machine::new(Script::new(chip));
        if chip == Chip::Monaka {
            // Arm's driver lists the codes that the core has, and one that it lacks is no anchor.
            let listed = "bus/event_source/devices/armv8_pmuv3_0/events";
            machine.write(&format!("{listed}/inst_retired"), "event=0x0008");
            machine.write(&format!("{listed}/cpu_cycles"), "event=0x0011");
        }
        let (_, plan) = planned(&machine, &Query::of_events(&raw_events(events)), false);
        let anchoring = plan.schedules[0].anchoring.as_ref();
        let anchors = anchoring.map_or(&[][..], |anchoring| &anchoring.anchors);
        assert_eq!(anchors, expected, "{events} events on {chip:?}");
    }
}

#[test]
fn misses_share_a_group_with_their_attempts() {
    for (attempts, misses) in [
        ("branches", "branch-misses"),
        ("ex_ret_brn", "ex_ret_brn_misp"),
        ("dTLB-loads", "dTLB-load-misses"),
    ] {
        // Groups are filled by turns, so two events that are typed side by side would be parted.
        let list = format!("{misses},{attempts},{}", raw_events(12));
        let plan = plan_of(Script::new(Chip::Zen4), &list);
        assert_eq!(plan.places[0][0].group, plan.places[1][0].group, "{list}");
    }
}
