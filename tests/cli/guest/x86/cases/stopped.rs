//! Counters that stop while they still read as running: hotplug, cgroups made anew, and detaches.

use crate::guest::x86::case::Case;
use crate::guest::x86::model::{Known, MILLION, Model, SAPPHIRE_RAPIDS, ZEN4};
use crate::guest::x86::output::{Output, items};

const ONLINE: &str = "/sys/devices/system/cpu/cpu1/online";
const SERVICE: &str = "/sys/fs/cgroup/slice/service";
const IN_SERVICE: &str = "./enter slice/service x86-probe u20";

/// These are the work of the kernel's core and not of a driver, so one model of each vendor will do.
pub fn cases(model: &Model) -> Vec<Case> {
    if ![ZEN4, SAPPHIRE_RAPIDS].contains(model) {
        return Vec::new();
    }
    let remake = format!("rmdir {SERVICE}; mkdir {SERVICE}");
    let remake_parent = format!("rmdir -p {SERVICE} 2>&-; mkdir -p {SERVICE}");
    vec![
        late_offline("instructions"),
        late_offline("page-faults"),
        online("", "incomplete"),
        online("-A", "counted"),
        remade("is made anew", &format!("{remake}; {IN_SERVICE}")),
        remade(
            "comes and goes",
            &format!("{remake}; {IN_SERVICE}; rmdir {SERVICE}"),
        ),
        remade(
            "loses its parent",
            &format!("{remake_parent}; {IN_SERVICE}"),
        ),
        removed(),
        remade_between_runs(&remake),
        detached(),
    ]
}

fn case(name: &str, commands: &str, check: impl Fn(&Output) + 'static) -> Case {
    Case::new(&format!("stopped counters: {name}"), commands, check)
}

/// The clocks cannot show so short a loss at the end of so long a run.
fn late_offline(event: &'static str) -> Case {
    let unplug = format!("sleep 100; echo 0 >{ONLINE}; echo 1 >{ONLINE}");
    let commands = format!("count -a -e {event} -- sh -c '{unplug}'");
    case(
        &format!("a CPU goes offline late under {event}"),
        &commands,
        move |output| {
            output.says("CPU 1 went offline");
            output.assert_marked(event, "incomplete");
        },
    )
}

fn online(rows: &str, status: &'static str) -> Case {
    let commands =
        format!("echo 0 >{ONLINE}; count -a {rows} -e instructions -- sh -c 'echo 1 >{ONLINE}'");
    case(
        &format!("a CPU comes online under -a {rows}"),
        &commands,
        move |output| {
            output.says("CPU 1 came online");
            output.assert_marked("instructions", status);
        },
    )
}

fn in_service(flags: &str, script: &str) -> String {
    format!(
        "mkdir -p {SERVICE}
         count -a {flags} --all-user -e instructions -G slice/service -- sh -c '{script}'"
    )
}

fn remade(what: &str, script: &str) -> Case {
    let commands = in_service("", &format!("{IN_SERVICE}; {script}"));
    case(&format!("a cgroup {what}"), &commands, |output| {
        output.says("`slice/service` was removed and made anew");
        output.assert_marked("instructions", "incomplete");
    })
}

fn removed() -> Case {
    let script =
        format!("{IN_SERVICE}; rmdir {SERVICE}; mkdir {SERVICE}2; sleep 1; rmdir {SERVICE}2");
    let commands = in_service("-I 200", &script);
    case(
        "a cgroup that is only removed has a whole count",
        &commands,
        |output| {
            output.says("`slice/service` was removed, so");
            output.never_says("anew");
            let run = &output.saved["runs"][0];
            let total = &run["total"]["counts"][0];
            assert_eq!(total["status"], "counted");
            assert!((20e6..21e6).contains(&total["value"].as_f64().unwrap()));
            let last = items(&run["intervals"]).last().unwrap();
            assert_eq!(last["counts"][0]["status"], "not_counted");
        },
    )
}

fn remade_between_runs(remake: &str) -> Case {
    let commands = in_service(&format!("-r 3 --pre '{remake}'"), IN_SERVICE);
    case(
        "each repeat counts the cgroup that has the name",
        &commands,
        |output| {
            output.assert_counts(&[Known::new("instructions", MILLION)], 20, 5.0);
            output.assert_marked("instructions", "counted");
            output.never_says("removed");
        },
    )
}

fn detached() -> Case {
    let commands = "cp $(command -v x86-probe) secret; chmod 711 secret
                    count -e instructions:u -- sh -c 'x86-probe u20; ./secret u1; true'";
    case(
        "a child runs a program that cannot be read",
        commands,
        |output| {
            output.says("detached the counters from `secret`");
            output.assert_marked("instructions:u", "incomplete");
        },
    )
    .without_root()
}
