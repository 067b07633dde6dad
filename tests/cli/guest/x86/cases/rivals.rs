//! Counting beside another program that uses the counters. A monitor counts whole CPUs without
//! pinning, which still ranks above every unpinned event of a task.

use crate::guest::x86::case::Case;
use crate::guest::x86::model::{Kind, Model, ZEN4, list};

const MONITOR: &str = "-a -e cycles,instructions";

pub fn from_the_start(model: &Model) -> Vec<Case> {
    let pinned = format!("-a {}", model.rival_events(2, "D"));
    let mut cases = vec![
        beside(model, "a monitor", MONITOR, "").with_watchdog(),
        beside(model, "a monitor", MONITOR, "-d"),
        beside(model, "a monitor", MONITOR, "-d").without_root(),
        beside(model, "a pinned rival", &pinned, "-d"),
        exact_beside_a_monitor(model),
    ];
    if !model.is_hybrid() {
        cases.push(rival_on_another_cpu(model).with_watchdog());
    }
    if *model == ZEN4 {
        cases.push(topdown_beside_a_monitor());
    }
    cases
}

fn beside(model: &Model, whom: &str, rival: &str, options: &str) -> Case {
    let events = model.generic(Kind::Core);
    let commands = format!("start_rival {rival}; count {options} -- x86-probe u150; stop_rival");
    Case::new(
        &format!("`stat {options}` is right beside {whom}"),
        &commands,
        move |output| {
            output.assert_counts(&events, 150, 4.0);
            // Eight events on one free counter would each get an eighth of the time.
            for row in output
                .stat
                .rows
                .iter()
                .filter(|row| row.printed != "<not supported>")
            {
                row.assert_share(10.0, 100.0);
            }
            output.never_says("taken away");
            output.assert_rival_undisturbed();
        },
    )
}

fn exact_beside_a_monitor(model: &Model) -> Case {
    let events = model.generic(Kind::Core);
    let commands = format!("start_rival {MONITOR}; count --exact -d -- x86-probe u40; stop_rival");
    Case::new(
        "--exact is exact beside a monitor",
        &commands,
        move |output| {
            output.assert_counts(&events, 40, 4.0);
            output.assert_shares(&events, 100.0, 100.0);
        },
    )
}

fn topdown_beside_a_monitor() -> Case {
    let commands = format!("start_rival {MONITOR}; count --topdown -- x86-probe u150; stop_rival");
    Case::new(
        "--topdown is counted beside a monitor",
        &commands,
        |output| {
            assert_eq!(output.stat.metrics.len(), 5);
            for row in &output.stat.rows {
                row.assert_share(20.0, 100.0);
            }
        },
    )
}

/// pmuctl may run only on CPU 0, but its command moves to CPU 1.
fn rival_on_another_cpu(model: &Model) -> Case {
    let events = model.plain(model.counters - 1);
    let commands = format!(
        "start_rival -C 1 {}; count -e {} -- taskset 2 x86-probe u150; stop_rival",
        model.rival_events(3, "D"),
        list(&events)
    );
    Case::new(
        "a rival outside pmuctl's affinity starves nothing",
        &commands,
        move |output| {
            output.assert_counts(&events, 150, 4.0);
            output.assert_shares(&events, 20.0, 100.0);
            output.assert_rival_undisturbed();
        },
    )
}

/// A rival arrives after 50 of 200 million instructions. The rest is the work of a child that
/// exists by then, and so has its own copies of the first groups.
const INTERRUPTED: &str = r#"sh -c "(x86-probe u50; $wake_rival; exec x86-probe u150); true""#;

pub fn in_mid_run(model: &Model) -> Vec<Case> {
    vec![
        robbed(model, "monitor", ""),
        robbed(model, "pinned rival", "D"),
        evicted(model),
    ]
}

fn robbed(model: &Model, whom: &str, modifiers: &str) -> Case {
    let events = model.plain(model.counters);
    let commands = format!(
        "prepare_rival -a {}; count {} --all-user -e {} -- {INTERRUPTED}; stop_rival",
        model.rival_events(2, modifiers),
        model.only(Kind::Core),
        list(&events)
    );
    Case::new(
        &format!("groups are split when a {whom} arrives"),
        &commands,
        move |output| {
            output.assert_counts(&events, 200, 5.0);
            // The first quarter alone would be 25%.
            output.assert_shares(&events, 33.0, 99.0);
            output.assert_marked(&events[0].name, "estimated");
            output.says("counters were taken away during the run");
            output.says("smaller groups");
            output.assert_rival_undisturbed();
        },
    )
}

/// The kernel stops both clocks of an evicted group, so they alone would say 100%.
fn evicted(model: &Model) -> Case {
    let events = model.plain(4);
    let commands = format!(
        "prepare_rival -a {}; count {} -e '{{{}}}:D' -- {INTERRUPTED}; stop_rival",
        model.rival_events(model.counters, "D"),
        model.only(Kind::Core),
        list(&events)
    );
    Case::new(
        "an evicted :D group is incomplete",
        &commands,
        move |output| {
            output.assert_succeeded();
            output.assert_shares(&events, 20.0, 32.0);
            for event in &events {
                output.assert_marked(&event.name, "incomplete");
            }
            output.says("lost its counters");
        },
    )
}

/// The monitor has every general counter. Only pinning or counting whole CPUs gets one from it.
pub fn beside_a_full_monitor(model: &Model) -> Vec<Case> {
    let (few, many) = (model.plain(3), model.plain(model.counters));
    let commands = |options: String| {
        format!(
            "start_rival -a {}; count {} --all-user {options} -- x86-probe u200; stop_rival",
            model.rival_events(model.counters, ""),
            model.only(Kind::Core)
        )
    };
    let group = format!("-e '{{{}}}'", list(&few));
    let mut cases = Vec::new();

    let whole_cpus = [
        ("-a", format!("-e {}", list(&many)), many),
        ("-a with a group", group.clone(), few.clone()),
    ];
    for (what, options, events) in whole_cpus {
        let name = format!("{what} takes turns with a full monitor");
        cases.push(Case::new(
            &name,
            &commands(format!("-a {options}")),
            move |output| {
                output.assert_counts(&events, 200, 10.0);
                output.assert_shares(&events, 5.0, 99.0);
                output.never_says("can never run");
            },
        ));
    }

    let (events, pinned) = (few.clone(), commands(format!("{group}:D")));
    cases.push(Case::new(
        "a :D group outranks a full monitor",
        &pinned,
        move |output| {
            output.assert_counts(&events, 200, 0.1);
            output.assert_shares(&events, 100.0, 100.0);
            output.assert_marked(&events[0].name, "counted");
        },
    ));

    let name = "a task's group gets nothing from a full monitor, and says why";
    cases.push(Case::new(name, &commands(group), move |output| {
        // It may get a moment while the kernel rotates the monitor's events.
        output.assert_shares(&few, 0.0, 2.0);
        assert_ne!(output.saved_count(&few[0].name)["status"], "counted");
        output.says("another program");
        output.assert_rival_undisturbed();
    }));
    cases
}

/// Finding out what is free must cost other programs nothing.
pub fn undisturbed(model: &Model) -> Vec<Case> {
    let many = list(&model.plain(model.counters + 2));
    let trials = format!("plan -e {many}; plan -a -e {many}; doctor");

    let monitor = model.rival_events(2, "");
    let commands = format!("start_rival -a {monitor}; {trials}; stop_rival");
    let monitored = Case::new(
        "plan and doctor leave a monitor at 100%",
        &commands,
        |output| {
            assert_eq!(output.plan["probed"], true);
            output.assert_rival_undisturbed();
        },
    );

    // The program keeps CPU 0 busy while pmuctl works from CPU 1. If it loses its pinned counter,
    // that counter's time falls behind its task clock.
    let commands = format!(
        "perf stat -j -o rival.json -e task-clock {} -- \
             sh -c 'echo >rival-is-counting; until [ -e done ]; do x86-probe u20; done' &
         read _ <rival-is-counting; taskset -p 2 $shell >/dev/null
         {trials}; count -a -e {many} -- true; touch done; stop_rival",
        model.rival_events(1, "D")
    );
    let name = "plan, doctor and stat -a leave a program its pinned counter";
    let pinned = Case::new(name, &commands, |output| {
        output.assert_succeeded();
        output.assert_rival_undisturbed();
        let (counter, clock) = (output.rival.row("r1c5"), output.rival.row("task-clock"));
        assert!(
            counter.running_ms > 0.99 * clock.running_ms,
            "{counter:?} against {clock:?}"
        );
    });
    vec![monitored, pinned]
}
