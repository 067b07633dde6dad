//! Counts for cgroups, and for other targets that share a CPU's counters.

use crate::guest::x86::case::Case;
use crate::guest::x86::model::{Known, MILLION, Model, SAPPHIRE_RAPIDS, ZEN4, list};

const MAKE: &str = "mkdir -p /sys/fs/cgroup/a/b";

/// Cgroups are the work of the kernel's core and not of a driver, so one model of each vendor will do.
pub fn cases(model: &Model) -> Vec<Case> {
    if ![ZEN4, SAPPHIRE_RAPIDS].contains(model) {
        return Vec::new();
    }
    vec![
        multiplexed(model),
        nested(model, "--exact"),
        nested(model, ""),
        cpu_terms(model),
        uncore(),
    ]
}

/// Linux 6.12.95 gives a cgroup's running time to the wrong group when they rotate. This guest's
/// 6.12 is later and does not, so it is the arm64 guest that tests the correction.
fn multiplexed(model: &Model) -> Case {
    let events = model.plain(2 * model.counters);
    let commands = format!(
        "{MAKE}; count -a --all-user -e {} -G a -- ./enter a x86-probe u200",
        list(&events)
    );
    Case::new(
        "a cgroup's multiplexed counts are right",
        &commands,
        move |output| {
            output.assert_counts(&events, 200, 5.0);
            output.assert_shares(&events, 45.0, 55.0);
        },
    )
}

/// A task in `a/b` is in `a` too, so the events of both need counters at once.
fn nested(model: &Model, exact: &'static str) -> Case {
    let events = model.plain(model.counters - 2);
    let commands = format!(
        "{MAKE}; count -a {exact} --all-user -e {} --for-each-cgroup a,a/b -- ./enter a/b x86-probe u150",
        list(&events)
    );
    Case::new(
        &format!("nested cgroups share the counters in `stat {exact}`"),
        &commands,
        move |output| {
            output.blames_nobody();
            for event in &events {
                let rows = output.stat.rows_of(&event.name);
                assert_eq!(rows.len(), 2);
                for row in rows {
                    row.assert_near((150 * event.rate) as f64, 5.0);
                    row.assert_share(if exact.is_empty() { 40.0 } else { 100.0 }, 100.0);
                }
            }
        },
    )
}

fn cpu_terms(model: &Model) -> Case {
    let mut events = model.plain(model.counters + 2);
    for event in &mut events[..4] {
        event.name = format!("cpu/{},cpu=0/", event.name);
    }
    let commands = format!(
        "count -a --exact --all-user -e {} -- x86-probe u100",
        list(&events)
    );
    Case::new(
        "events with and without cpu= share the counters",
        &commands,
        move |output| {
            output.assert_counts(&events, 100, 2.0);
            output.assert_shares(&events, 100.0, 100.0);
            output.blames_nobody();
        },
    )
}

fn uncore() -> Case {
    let commands = format!(
        "{MAKE}; count -a -e instructions,power/energy-pkg/ -G a -- ./enter a x86-probe u100"
    );
    Case::new(
        "an uncore event in a cgroup costs only its own row",
        &commands,
        |output| {
            output.assert_counts(&[Known::new("instructions", MILLION)], 100, 3.0);
            assert_eq!(
                output.stat.row("power/energy-pkg/").printed,
                "<not supported>"
            );
            output.says("cgroup");
        },
    )
}
