//! Alder Lake, whose CPU 0 is `cpu_core` and whose CPU 1 is `cpu_atom`.

use crate::guest::x86::case::Case;
use crate::guest::x86::model::{Kind, Known, MILLION, Model, list};

const ON_BOTH: &str = "sh -c 'taskset 1 x86-probe u200; taskset 2 x86-probe u200'";

/// The share of a row on one kind of core is measured, whatever the plan was.
pub fn shares(model: &Model) -> Vec<Case> {
    if !model.is_hybrid() {
        return Vec::new();
    }
    vec![
        offcore_events(),
        details("--no-merge"),
        details("--cputype core"),
        confined_codes(model),
        rival_arrives(model),
        sum_of_both_kinds(model),
        padded_sysfs_event(),
        no_atom_online(model),
    ]
}

fn on_core(mut events: Vec<Known>) -> Vec<Known> {
    for event in &mut events {
        event.name = format!("cpu_core/{}/", event.name);
    }
    events
}

fn offcore_events() -> Case {
    let run = "-e cpu_core/LLC-loads/,cpu_core/LLC-load-misses/,cpu_core/LLC-stores/,\
               cpu_core/LLC-store-misses/ -- x86-probe u200";
    let commands = format!("count {run}; witness {run}");
    Case::new(
        "four events on two offcore registers are scaled",
        &commands,
        |output| {
            output.assert_agrees_with_perf(3.0);
            output.assert_marked("LLC-loads", "estimated");
            for row in &output.stat.rows {
                row.assert_share(46.0, 54.0);
            }
        },
    )
}

fn details(option: &str) -> Case {
    let commands = format!("count -dd {option} -- x86-probe u200");
    Case::new(
        &format!("-dd {option} scales by the true share"),
        &commands,
        |output| {
            output.assert_counts(&[Known::new("instructions", MILLION)], 200, 3.0);
            output.blames_nobody();
        },
    )
}

fn confined_codes(model: &Model) -> Case {
    let codes = [
        0x1c4, 0x148, 0x248, 0x448, 0x151, 0x124, 0x224, 0x424, 0x824,
    ];
    let mut events = vec![Known::new("instructions", MILLION)];
    events.extend(model.raw(Kind::Core, &codes));
    let events = on_core(events);
    let commands = format!("count -e {} -- x86-probe u200", list(&events));
    Case::new(
        "raw codes on cpu_core are scaled by the true share",
        &commands,
        move |output| {
            output.assert_counts(&events, 200, 3.0);
            output.blames_nobody();
        },
    )
}

fn rival_arrives(model: &Model) -> Case {
    let mut events = model.generic(Kind::Core).split_off(2);
    events.extend(model.raw(Kind::Core, &[0x1c4, 0x2c4]));
    let events = on_core(events);
    let commands = format!(
        r#"prepare_rival -C 0 {}
           count -e {} -- sh -c "x86-probe u50; $wake_rival; x86-probe u150"; stop_rival"#,
        model.rival_events(6, "D"),
        list(&events)
    );
    Case::new(
        "rows on cpu_core are estimates once a rival arrives",
        &commands,
        move |output| {
            output.assert_counts(&events, 200, 5.0);
            output.assert_marked("branches", "estimated");
            output.says("counters were taken away during the run");
        },
    )
}

/// The two kinds have different numbers of counters, and so different shares and rates.
fn sum_of_both_kinds(model: &Model) -> Case {
    let codes = [
        0x1c4, 0x2c4, 0x8c4, 0x10c4, 0x20c4, 0x40c4, 0x80c4, 0x1c5, 0x2c5, 0x8c5, 0x10c5, 0x20c5,
    ];
    let mut events = model.raw(Kind::Core, &codes);
    for (event, on_atom) in events.iter_mut().zip(model.raw(Kind::Atom, &codes)) {
        event.rate += on_atom.rate;
    }
    events.insert(0, Known::new("instructions", 2 * MILLION));
    let commands = format!("count --all-user -e {} -- {ON_BOTH}", list(&events));
    Case::new(
        "each kind of core is scaled before they are added",
        &commands,
        move |output| {
            output.assert_counts(&events, 200, 1.5);
            for event in &events {
                let margin = output.saved_count(&event.name)["margin_percent"].as_f64();
                let truth = (200 * event.rate) as f64;
                // The shell and the start-up of its children add a little to the truth.
                output
                    .stat
                    .row(&event.name)
                    .assert_near(truth, margin.unwrap_or(0.0) + 0.2);
            }
        },
    )
}

/// The kernel pads this event's file for `cpu_atom` with NUL bytes.
fn padded_sysfs_event() -> Case {
    let run = "-- taskset 2 x86-probe u50";
    let commands = format!(
        "pmuctl list topdown | tr '\\0' @ | grep @@
         count -e topdown-retiring {run}; witness -e cpu_atom/topdown-retiring/ {run}"
    );
    Case::new(
        "topdown-retiring is counted on cpu_atom",
        &format!("taskset -p 2 $shell >/dev/null; {commands}"),
        |output| {
            output.assert_succeeded();
            let theirs = output.witness.row("cpu_atom/topdown-retiring/").count();
            output.stat.row("topdown-retiring").assert_near(theirs, 3.0);
            output.never_says("@@");
        },
    )
}

fn no_atom_online(model: &Model) -> Case {
    let events = model.generic(Kind::Core);
    let commands = "echo 0 >/sys/devices/system/cpu/cpu1/online; count -- x86-probe u100";
    Case::new(
        "cpu_core counts while no Atom is online",
        commands,
        move |output| {
            output.assert_counts(&events, 100, 2.0);
            output.assert_marked("instructions", "counted");
        },
    )
}

/// What one kind of core lacks, or never saw, costs the other nothing.
pub fn lacking(model: &Model) -> Vec<Case> {
    if !model.is_hybrid() {
        return Vec::new();
    }
    vec![
        lacking_on_atom("x86-probe u200", "counted"),
        lacking_on_atom(ON_BOTH, "incomplete"),
        only_in_the_core_table("x86-probe u200", "counted"),
        only_in_the_core_table(ON_BOTH, "incomplete"),
        never_on_atom("--no-merge -e instructions"),
        never_on_atom("--topdown"),
        bound_to_a_kind(),
        core_frequency(),
    ]
}

fn lacking_on_atom(workload: &str, status: &'static str) -> Case {
    const EVENT: &str = "L1-dcache-load-misses";
    let commands = format!("count -e {EVENT} -- {workload}; witness -e {EVENT} -- x86-probe u200");
    Case::new(
        &format!("an event that cpu_atom lacks is {status}"),
        &commands,
        move |output| {
            output.assert_agrees_with_perf(3.0);
            output.assert_marked(EVENT, status);
            output.says("cpu_atom");
            output.says("cpu_core");
        },
    )
}

/// Whoever names the kind of core has asked for only that part.
fn only_in_the_core_table(workload: &str, status: &'static str) -> Case {
    let commands =
        format!("count -e l1d.replacement,cpu_core/l1d_pend_miss.pending/ -- {workload}");
    Case::new(
        &format!("a vendor event that cpu_atom lacks is {status}"),
        &commands,
        move |output| {
            output.assert_marked("l1d.replacement", status);
            output.assert_marked("cpu_core/l1d_pend_miss.pending/", "counted");
            output.says("l1d.replacement is counted only on cpu_core");
        },
    )
}

fn never_on_atom(options: &str) -> Case {
    let commands = format!("count {options} -- x86-probe u50");
    let name = format!("an unvisited kind of core is not counted with {options}");
    Case::new(&name, &commands, |output| {
        output.assert_succeeded();
        let (atom, core): (Vec<_>, Vec<_>) = output
            .stat
            .rows
            .iter()
            .partition(|row| row.pmu == "cpu_atom");
        assert!(!atom.is_empty() && !core.is_empty());
        for row in atom {
            assert_eq!(row.printed, "<not counted>", "{}", row.event);
        }
        for row in core {
            assert!(row.count() > 0.0, "{row:?}");
        }
        output.never_says("divides by zero");
    })
}

fn bound_to_a_kind() -> Case {
    let commands = format!("count -e msr/tsc,cpu=cpu_core/ -- {ON_BOTH}");
    Case::new(
        "a task's TSC can be bound to cpu_core",
        &commands,
        |output| {
            output.assert_succeeded();
            // The TSC ticks twice for each instruction, and half of them run on the Atom.
            output.stat.rows[0].assert_near(400e6, 5.0);
        },
    )
}

fn core_frequency() -> Case {
    let run = "-M tma_info_system_core_frequency -- x86-probe u100";
    let commands = format!("count {run}; witness {run}");
    Case::new(
        "a metric of cpu_core that needs the TSC has a value",
        &commands,
        |output| {
            // Two cycles pass for every 1.5 reference cycles, and the TSC runs at 1 GHz.
            output
                .stat
                .assert_metric("tma_info_system_core_frequency", 2.0 / 1.5, 0.1);
        },
    )
}
