//! Each event reaches the hardware with the right bits, and its count reaches the right row.

use crate::guest::x86::case::Case;
use crate::guest::x86::model::{Kind, Model, list};
use crate::guest::x86::vendor;

pub fn basics(model: &Model) -> Vec<Case> {
    let mut cases = vec![default_events(model), default_events(model).without_root()];
    cases.extend([multiplexed(model), multiplexed(model).without_root()]);
    if model.is_amd() {
        cases.extend([cpuid(), cpuid().without_root()]);
    }
    cases
}

fn default_events(model: &Model) -> Case {
    let events = model.generic(Kind::Core);
    Case::new(
        "the default events are exact",
        "count -- x86-probe u100",
        move |output| {
            output.assert_counts(&events, 100, 2.0);
            output.assert_shares(&events, 100.0, 100.0);
        },
    )
}

fn multiplexed(model: &Model) -> Case {
    let events = model.plain(2 * model.counters);
    let commands = format!("count --all-user -e {} -- x86-probe u100", list(&events));
    Case::new("two sets of events take turns", &commands, move |output| {
        output.assert_counts(&events, 100, 2.0);
        output.assert_shares(&events, 46.0, 54.0);
        output.assert_marked(&events[0].name, "estimated");
        output.blames_nobody();
    })
}

fn cpuid() -> Case {
    let commands = "count -e ls_ret_cpuid -- x86-probe c1000
                    witness -e ls_ret_cpuid -- x86-probe c0";
    Case::new("ls_ret_cpuid counts each CPUID", commands, |output| {
        // The C library runs a few of its own at start-up.
        let start_up = output.witness.row("ls_ret_cpuid").count();
        assert!(start_up < 100.0);
        output
            .stat
            .row("ls_ret_cpuid")
            .assert_near(1000.0 + start_up, 0.0);
    })
}

pub fn every_core_event(model: &Model) -> Vec<Case> {
    let mut cases = Vec::new();
    for &kind in model.kinds() {
        let events = vendor::core_events(model, kind);
        let commands = format!(
            "taskset -p {} $shell >/dev/null; count {} --exact --all-user -e {} -- x86-probe u2",
            kind.mask(),
            model.only(kind),
            list(&events)
        );
        let name = format!("every {} event counts its predicted value", kind.name());
        cases.push(Case::new(&name, &commands, move |output| {
            assert!(events.len() > 200);
            // Start-up adds about 1% to so short a run, but it adds the same to every pass.
            let first = &events[0];
            output
                .stat
                .row(&first.name)
                .assert_near(2.0 * first.rate as f64, 2.0);
            let millions = output.stat.row(&first.name).count() / first.rate as f64;
            for event in &events {
                output
                    .stat
                    .row(&event.name)
                    .assert_near(millions * event.rate as f64, 0.2);
            }
            output.assert_shares(&events, 100.0, 100.0);
            output.assert_succeeded();
        }));
    }
    cases
}
