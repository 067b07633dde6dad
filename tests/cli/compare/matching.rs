//! Which rows are compared with which, and which saved runs are not judged at all.

use std::fs;

use serde_json::json;

use super::{document, measurement, with_saved_work};
use crate::support::saved::{FIXTURE, read_json, write_fixture};
use crate::support::script::Folder;
use crate::support::{Ran, Run, WORK};

/// Saves `./work 100` with one set of flags and `./work 110` with another, and gates at 5%.
fn gate(base: &str, change: &str, name: &str) -> Ran {
    let folder = Folder::new();
    for line in [
        format!("stat {base} --save base.json ./work 100"),
        format!("stat {change} --save pr.json ./work 110"),
    ] {
        folder.pmuctl(&line).succeed();
    }
    let line = format!("compare --json base.json pr.json --fail-above {name}=5%");
    folder.pmuctl(&line).run()
}

#[test]
fn one_event_is_matched_under_any_name() {
    for name in ["old", "new"] {
        let ran = gate(
            "-e mem:0x20000000/name=old/u",
            "-e mem:0x20000000/name=new/u",
            name,
        );
        assert_eq!(ran.code, 1, "{ran:#?}");
        assert_eq!(measurement(&ran, 1, "new")["change"]["difference"], 10.0);
    }
    let ran = gate("-e faults:u", "-e page-faults:u", "faults:u");
    assert_ne!(document(&ran)["gates"][0]["status"], "unmeasured");
}

#[test]
fn other_events_modifiers_and_formulas_are_not_matched_by_their_name() {
    let w = "-e mem:0x20000000/name=w/u";
    let cases = [
        (w, "-e mem:0x20001000/name=w/u", "w"),
        (w, "-e mem:0x20000000:w/name=w/u", "w"),
        (w, "-e mem:0x20000000/name=w/uH", "w"),
        (
            "-e software/config=2,name=x/u",
            "-e software/config=5,name=x/u",
            "x",
        ),
        ("-M x=faults", "-M x=faults*2", "x"),
    ];
    for (base, change, name) in cases {
        let ran = gate(base, change, name);
        assert_eq!(ran.code, 2, "{change}: {ran:#?}");
        assert!(ran.stderr.contains("did not count"), "{ran:#?}");
        assert_eq!(measurement(&ran, 1, name)["change"], json!(null));
    }
}

#[test]
#[ignore = "needs root and tracefs"]
fn tracepoints_are_told_apart_by_their_own_names() {
    let getppid = "-e syscalls:sys_enter_getppid/name=calls/";
    let other = "-e syscalls:sys_enter_getpid/name=calls/";
    assert_eq!(gate(getppid, getppid, "calls").code, 1);
    assert_eq!(gate(getppid, other, "calls").code, 2);
}

#[test]
fn names_that_differ_only_in_case_each_keep_their_own_baseline() {
    let line = "compare --json -r 1 -e mem:0x20000000/name=w/u,mem:0x20001000/name=W/u \
        --fail-below W=0% './work 7' './work 5'";
    let ran = Folder::new().pmuctl(line).succeed();
    assert_eq!(measurement(&ran, 1, "w")["change"]["difference"], -2.0);
    assert_eq!(measurement(&ran, 1, "W")["change"]["difference"], 0.0);
}

#[test]
fn an_event_named_wall_time_keeps_its_row_and_its_limit() {
    let event = "mem:0x20000000/name=wall_time/u";
    let line =
        format!("compare --json -r 1 -e {event} --fail-above wall_time=5% './work 7' './work 9'");
    let ran = Folder::new().pmuctl(&line).run();
    assert_eq!(measurement(&ran, 1, "wall_time")["unit"], "s");
    assert_eq!(measurement(&ran, 1, event)["change"]["difference"], 2.0);
    let gate = &document(&ran)["gates"][1];
    assert_eq!([&gate["measurement"], &gate["status"]], [event, "above"]);
}

#[test]
fn a_part_of_a_run_is_not_judged_against_a_whole_one_on_either_side() {
    let cases = [
        ("--no-inherit", "true", "--no-inherit"),
        ("-D 1", "sleep 0.1", "part of the time"),
        ("--timeout 10", "sleep 600", "cut short"),
        ("-I 10 --interval-count 1", "sleep 1", "cut short"),
    ];
    for (flags, command, warning) in cases {
        let folder = with_saved_work(&[("whole.json", 0)]);
        let line = format!("stat {flags} -e WORK --save part.json {command}");
        folder.pmuctl(&line).run();
        for sides in ["part.json whole.json", "whole.json part.json"] {
            let line = format!("compare -i --markdown {sides} --fail-above WORK=5%");
            let ran = folder.pmuctl(&line).run();
            assert_eq!(ran.code, 2, "{flags}: {ran:#?}");
            assert!(
                ran.stdout.starts_with("FAILED") && ran.stdout.contains(warning),
                "{flags}: {ran:#?}"
            );
        }
    }
}

#[test]
fn two_runs_that_left_out_the_same_on_purpose_are_judged_with_a_warning() {
    let ran = gate("--no-inherit -e WORK", "--no-inherit -e WORK", WORK);
    assert!(ran.code == 1 && ran.stderr.contains("warning"), "{ran:#?}");
}

#[test]
fn a_saved_run_that_failed_is_judged_only_on_request() {
    let folder = with_saved_work(&[("base.json", 100)]);
    folder.pmuctl("stat -e WORK --save pr.json false").run();
    for (flag, code) in [("", 2), ("-i", 0)] {
        let line = format!("compare {flag} base.json pr.json --fail-above WORK=5%");
        let ran = folder.pmuctl(&line).run();
        assert!(
            ran.code == code && ran.stderr.contains("ended with status 1"),
            "{ran:#?}"
        );
    }
}

#[test]
fn another_target_is_not_judged() {
    let folder = with_saved_work(&[("pr.json", 100)]);
    let mut run = read_json(folder.join("pr.json"));
    run["target"] = json!({"kind": "cpus", "cpus": null});
    run["subject"] = json!("'system wide'");
    fs::write(folder.join("base.json"), run.to_string()).unwrap();
    let line = "compare base.json pr.json --fail-above WORK=5%";
    let ran = folder.pmuctl(line).run();
    assert!(
        ran.code == 2 && ran.stderr.contains("counted 'system wide'"),
        "{ran:#?}"
    );
}

#[test]
fn each_scope_is_judged_by_itself_and_none_may_go_missing() {
    let folder = Folder::new();
    let line = "stat -e WORK,WORK --save run.json ./work 100";
    folder.pmuctl(line).succeed();
    let mut run = read_json(folder.join("run.json"));
    for (name, cgroups) in [("base.json", ["a", "b"]), ("pr.json", ["a", "c"])] {
        run["events"][0]["cgroup"] = json!(cgroups[0]);
        run["events"][1]["cgroup"] = json!(cgroups[1]);
        fs::write(folder.join(name), run.to_string()).unwrap();
    }
    let line = "compare --json base.json pr.json --fail-above WORK=5%";
    let mut rulings = Vec::new();
    for gate in document(&folder.pmuctl(line).run())["gates"]
        .as_array()
        .unwrap()
    {
        rulings.push(json!([gate["scope"], gate["status"]]));
    }
    assert_eq!(
        json!(rulings),
        json!([["a", "within"], ["c", "unmeasured"], ["b", "unmeasured"]])
    );
}

#[test]
fn a_run_from_the_first_release_is_judged_unless_its_clock_shows_a_gap() {
    let folder = Folder::new();
    write_fixture(&folder, "whole.json", &[]);
    let compare = |base: &str| {
        let line = format!("compare {base} whole.json --fail-above cycles=5%");
        folder.pmuctl(&line).run()
    };
    let ran = compare("whole.json");
    assert!(
        ran.code == 0 && ran.stderr.contains("did not record"),
        "{ran:#?}"
    );
    for (place, value, warning) in [
        ("user_ns", json!(null), "cut short"),
        ("counting_ns", json!(1), "part of the time"),
    ] {
        let place = format!("/runs/0/total/clock/{place}");
        write_fixture(&folder, "part.json", &[(&place, value)]);
        let ran = compare("part.json");
        assert!(ran.code == 2 && ran.stderr.contains(warning), "{ran:#?}");
    }
}

#[test]
fn an_event_in_another_unit_is_not_judged() {
    let folder = Folder::new();
    write_fixture(&folder, "base.json", &[]);
    let in_seconds = [
        ("/events/0/unit", json!("sec")),
        ("/events/0/scale", json!(1e-9)),
    ];
    write_fixture(&folder, "pr.json", &in_seconds);
    let line = "compare --json base.json pr.json --fail-above task-clock=5%";
    let ran = folder.pmuctl(line).run();
    assert_eq!(ran.code, 2, "{ran:#?}");
    assert_eq!(measurement(&ran, 1, "task-clock")["change"], json!(null));
}

#[test]
fn none_of_the_rows_that_share_a_limits_name_may_go_missing() {
    let steady = "-e mem:0x20001000/name=w/u";
    let both = format!("{steady} -e mem:0x20000000/name=w/u");
    let ran = gate(&both, steady, "w");
    assert_eq!(ran.code, 2, "{ran:#?}");
    let gates = &document(&ran)["gates"];
    assert_eq!(
        [&gates[0]["status"], &gates[1]["status"]],
        ["within", "unmeasured"]
    );
}

#[test]
fn a_limit_on_a_metric_holds_on_each_kind_of_core() {
    let folder = Folder::new();
    let mut run = read_json(FIXTURE);
    for (index, name) in ["ipc [cpu_atom]", "ipc [cpu_core]"].into_iter().enumerate() {
        run["metrics"][index]["name"] = json!(name);
        run["metrics"][index]["bare_name"] = json!("ipc");
    }
    fs::write(folder.join("run.json"), run.to_string()).unwrap();
    let line = "compare --json run.json run.json --fail-below ipc=2%";
    let gates = &document(&folder.pmuctl(line).succeed())["gates"];
    assert_eq!(
        [&gates[0]["measurement"], &gates[1]["measurement"]],
        ["ipc [cpu_atom]", "ipc [cpu_core]"]
    );
}

#[test]
fn other_tasks_and_a_window_of_another_length_are_not_judged_silently() {
    let folder = with_saved_work(&[("run.json", 100)]);
    let mut run = read_json(folder.join("run.json"));
    let cases = [
        ("a", 7, 1000),
        ("b", 7, 1050),
        ("c", 7, 100),
        ("d", 8, 1000),
    ];
    for (name, pid, millis) in cases {
        run["target"] = json!({"kind": "tasks", "processes": [pid], "threads": []});
        run["subject"] = json!(format!("process id '{pid}'"));
        run["runs"][0]["total"]["clock"]["counting_ns"] = json!(millis * 1_000_000);
        fs::write(folder.join(&format!("{name}.json")), run.to_string()).unwrap();
    }
    let warnings = |other: &str| {
        let line = format!("compare a.json {other} --fail-above WORK=5%");
        folder.pmuctl(&line).succeed().stderr
    };
    assert_eq!(warnings("b.json"), "");
    assert!(warnings("c.json").contains("for 1.000 s and c.json for 0.100 s"));
    assert!(warnings("d.json").contains("'7' and d.json counted process id '8'"));
}

#[test]
fn another_benchmark_is_not_a_baseline_silently() {
    let cases = [
        (
            "-L n 100 './work {n}'",
            "-L n 10 './work {n}'",
            "`./work 10` has n = 10, but its baseline has n = 100",
        ),
        (
            "-n sort './work 100'",
            "-n sort './work 100' -n grep './work 10'",
            "`grep` has no baseline of its own, so it is compared with `sort`",
        ),
    ];
    for (base, change, warning) in cases {
        let folder = Folder::new();
        for (file, words) in [("base.json", base), ("pr.json", change)] {
            let line = format!("compare -r 1 -e WORK --save {file} {words}");
            assert_eq!(folder.pmuctl(&line).succeed().stderr, "");
        }
        let line = "compare base.json pr.json --fail-above WORK=5%";
        let ran = folder.pmuctl(line).succeed();
        assert_eq!(ran.stderr, format!("warning: {warning}\n"));
    }
}

#[test]
fn a_limit_on_a_row_that_was_never_saved_says_what_to_do() {
    let folder = with_saved_work(&[("run.json", 100)]);
    let line = "compare run.json run.json --fail-below ipc=2%";
    let ran = folder.pmuctl(line).run();
    assert!(
        ran.code == 2 && ran.stderr.contains("no saved run has a row named ipc; "),
        "{ran:#?}"
    );
}
