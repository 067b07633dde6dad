//! `compare`, its baselines and its gates.

mod crashes;
mod matching;
mod saved;
mod sweeps;
mod verdicts;

use std::fs;

use serde_json::{Value, json};

use crate::support::running::{Running, wait_until};
use crate::support::saved::{FIXTURE, read_json};
use crate::support::script::Folder;
use crate::support::{Ran, Run, WORK};

/// What `--json` printed.
#[track_caller]
fn document(ran: &Ran) -> Value {
    serde_json::from_str(&ran.stdout).unwrap_or_else(|error| panic!("{error} in {ran:#?}"))
}

/// A folder with a saved run for each name, of a workload whose count is given beside it.
fn with_saved_work(runs: &[(&str, u32)]) -> Folder {
    let folder = Folder::new();
    for (name, units) in runs {
        let line = format!("stat -e WORK --save {name} ./work {units}");
        folder.pmuctl(&line).succeed();
    }
    folder
}

/// A measurement of the command at `index`, from `--json`.
fn measurement(ran: &Ran, index: usize, name: &str) -> Value {
    for measurement in document(ran)["commands"][index]["measurements"]
        .as_array()
        .unwrap()
    {
        if measurement["name"] == name {
            return measurement.clone();
        }
    }
    panic!("no {name} in {ran:#?}");
}

fn gates_at_five_percent(event: &str) {
    let folder = Folder::new();
    folder
        .pmuctl(&format!("stat -e {event} --save base.json ./work 100"))
        .succeed();
    for (units, code) in [(110, 1), (106, 1), (105, 0), (103, 0), (50, 0)] {
        let line =
            format!("compare -r 2 --baseline base.json --fail-above {event}=5% './work {units}'");
        let ran = folder.pmuctl(&line).run();
        assert_eq!(ran.code, code, "{ran:#?}");
        if code == 0 {
            assert_eq!(ran.stderr, "");
        } else {
            let percent = units - 100;
            let complaint = format!(
                "pmuctl: {event} changed by +{percent}.00% for `./work {units}`, \
                 above the limit of 5%\n"
            );
            assert_eq!(ran.stderr, complaint);
        }
    }
}

#[test]
fn a_baseline_of_100_gates_110_and_passes_103() {
    gates_at_five_percent(WORK);
}

#[test]
#[ignore = "needs root and tracefs"]
fn a_baseline_of_100_system_calls_gates_110_and_passes_103() {
    gates_at_five_percent("syscalls:sys_enter_getppid");
}

#[test]
fn a_gate_that_cannot_be_measured_exits_2() {
    let folder = Folder::new();
    folder
        .pmuctl("stat -e WORK --save base.json ./work 100")
        .succeed();
    let cases = [
        (
            "--baseline base.json --fail-above page-faults=5% true",
            "the baseline has no value",
        ),
        (
            "--baseline absent.json --fail-above WORK=5% true",
            "cannot read absent.json",
        ),
        (
            "--baseline base.json --fail-above WORK=5% false",
            "failed with status 1",
        ),
        (
            "--baseline base.json --fail-above WORK=5% ./absent",
            "command not found",
        ),
        ("--fail-above no_such_event=5% true true", "no_such_event"),
        ("--fail-above WORK=5 true true", "NAME=PERCENT%"),
    ];
    for (flags, reason) in cases {
        let ran = folder.pmuctl(&format!("compare -r 1 {flags}")).run();
        assert!(
            ran.code == 2 && ran.stderr.contains(reason),
            "{flags}: {ran:#?}"
        );
    }
    let both = "compare -r 1 --baseline base.json \
        --fail-above page-faults=5% --fail-above WORK=5% './work 110'";
    assert_eq!(
        folder.pmuctl(both).run().code,
        1,
        "a known regression outranks an unknown"
    );
}

#[test]
fn zero_variance_and_a_zero_baseline_give_exact_changes() {
    let folder = Folder::new();
    let cases = [
        (100, 150, json!(50.0), "higher"),
        (100, 100, json!(0.0), "no_clear_difference"),
        (100, 0, json!(-100.0), "lower"),
        (0, 5, json!(null), "higher"),
    ];
    for (before, after, percent, verdict) in cases {
        let ran = folder
            .pmuctl(&format!(
                "compare --json -r 3 -e WORK './work {before}' './work {after}'"
            ))
            .succeed();
        let own = measurement(&ran, 1, WORK);
        assert_eq!(own["values"], json!(vec![f64::from(after); 3]));
        let change = &own["change"];
        assert_eq!(change["percent"], percent);
        assert_eq!(change["margin"], json!(0.0));
        assert_eq!(change["verdict"], verdict);
    }
}

#[test]
fn text_and_markdown_have_a_row_for_each_event_metric_time_and_memory() {
    let folder = Folder::new();
    for (flag, row) in [
        (
            "",
            format!("{WORK} 1.50k ± 0 1.50k … 1.50k +50.0% ± 0.0% higher"),
        ),
        (
            "--markdown",
            format!("| {WORK} | 1.50k ± 0 | 1.50k … 1.50k | +50.0% ± 0.0% | higher |"),
        ),
    ] {
        let line = format!(
            "compare -r 2 {flag} -e WORK -M 'twice=2*page\\-faults' './work 1000' './work 1500'"
        );
        let text = folder.pmuctl(&line).succeed().stdout.replace('\\', "");
        let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
        for part in [
            row.as_str(),
            "wall_time",
            "peak_memory",
            "twice",
            "Command 2 is higher in",
        ] {
            assert!(text.contains(part), "no {part} in {text}");
        }
    }
}

#[test]
fn one_run_gives_no_verdict() {
    let text = Folder::new()
        .pmuctl("compare -r 1 -e WORK './work 1' './work 900'")
        .succeed()
        .stdout;
    assert!(
        text.contains("Command 2 has no verdict") && !text.contains("higher"),
        "{text}"
    );
}

#[test]
fn runs_are_warmed_up_and_interleaved() {
    let folder = Folder::new();
    let line = "compare --json --shell -r 3 -w 1 -e WORK 'printf a >>log' 'printf b >>log'";
    let ran = folder.pmuctl(line).succeed();
    assert_eq!(folder.read("log"), "abbaabba");
    assert_eq!(measurement(&ran, 0, WORK)["values"], json!([0.0, 0.0, 0.0]));
}

#[test]
fn failing_commands_and_mistakes_stop_it_with_a_next_step() {
    let cases = [
        ("true false", 1, "--ignore-failure"),
        ("-i true false", 0, "warning: `false` failed with status 1"),
        ("true", 2, "two commands"),
        ("true 'true | true'", 2, "add --shell"),
        ("true 'true 2>/dev/null'", 2, "add --shell"),
        ("true 'true; true'", 2, "add --shell"),
        ("true 'echo a>b'", 2, "add --shell"),
        ("true 'echo $HOME'", 2, "add --shell"),
        ("--shell true 'echo a>b'", 0, ""),
        ("true 'sh -c \"true | true\"'", 0, ""),
        ("true 'echo \"open'", 2, "never closed"),
        ("true ''", 2, "empty"),
    ];
    for (words, code, message) in cases {
        let ran = Folder::new()
            .pmuctl(&format!("compare -r 1 -e WORK {words}"))
            .run();
        assert!(
            ran.code == code && ran.stderr.contains(message),
            "{words}: {ran:#?}"
        );
    }
}

#[test]
fn a_baseline_is_counted_again_as_it_was_saved() {
    let folder = Folder::new();
    for events in [
        "",
        "--all-user -e page-faults",
        "-e '{page-faults,task-clock}:u' -e software/config=2,name=faults/",
        "-M 'twice=2*page\\-faults'",
    ] {
        folder
            .pmuctl(&format!("stat {events} --save base.json true"))
            .succeed();
        let ran = folder
            .pmuctl("compare --json -r 1 --baseline base.json --fail-above page-faults=900% true")
            .succeed();
        assert!(!ran.stderr.contains("baseline"), "{events}: {ran:#?}");
    }
}

#[test]
fn a_gate_finds_its_event_with_or_without_the_u_that_it_may_gain() {
    let gates = "--fail-above page-faults=900% --fail-above page-faults:u=900%";
    let ran = Folder::new()
        .pmuctl(&format!(
            "compare --json -r 1 -e page-faults {gates} true true"
        ))
        .succeed();
    assert_eq!(ran.stdout.matches("\"within\"").count(), 2, "{ran:#?}");
}

#[test]
fn a_baseline_from_another_cpu_or_encoding_gets_a_warning() {
    let folder = Folder::new();
    folder
        .pmuctl("stat -e WORK --save base.json ./work 100")
        .succeed();
    for (place, value, warning) in [
        (
            "/host/cpu_id",
            json!("Other-1-2-3"),
            "another CPU (Other-1-2-3;",
        ),
        (
            "/events/0/encodings/0/config1",
            json!("0x1"),
            "another encoding of mem:",
        ),
        ("/exit_status", json!(3), "ended with status 3"),
    ] {
        let mut run = read_json(folder.join("base.json"));
        *run.pointer_mut(place).unwrap() = value;
        fs::write(folder.join("other.json"), run.to_string()).unwrap();
        let ran = folder
            .pmuctl("compare -r 1 --baseline other.json './work 100'")
            .succeed();
        assert!(
            ran.stderr.contains(warning) && ran.stderr.lines().count() == 1,
            "{ran:#?}"
        );
    }
}

#[test]
fn an_estimated_baseline_is_marked() {
    let line = format!("compare -r 1 -e WORK --baseline {FIXTURE} true");
    let text = Folder::new().pmuctl(&line).succeed().stdout;
    // 800 and 1,200 million.
    assert!(
        text.contains("~1.00G ± 283M") && text.contains("~ marks"),
        "{text}"
    );
}

#[test]
fn noise_that_is_unknown_is_not_shown_as_zero() {
    let folder = with_saved_work(&[("one.json", 5)]);
    let single = folder.pmuctl("compare one.json one.json").succeed().stdout;
    let row = single.lines().rfind(|line| line.contains(WORK)).unwrap();
    assert!(row.ends_with(" 0.0%") && !row.contains('±'), "{row}");

    // The fixture's estimates have error bars that are too old to be carried over.
    let line = format!("compare {FIXTURE} {FIXTURE}");
    let text = folder.pmuctl(&line).succeed().stdout;
    let row = text.lines().rfind(|line| line.contains("instructions"));
    assert!(row.unwrap().ends_with("0.0% ± unknown"), "{text}");
}

#[test]
fn events_of_one_name_are_not_confused() {
    let line = "compare --json -r 2 -e '{mem:0x20000000/name=w/}:u,{mem:0x20001000/name=w/}:u' \
        './work 7' './work 7'";
    let ran = Folder::new().pmuctl(line).succeed();
    for (name, mean) in [
        ("{mem:0x20000000/name=w/}:u", 7.0),
        ("{mem:0x20001000/name=w/}:u", 0.0),
    ] {
        let own = measurement(&ran, 1, name);
        assert_eq!(
            [&own["summary"]["mean"], &own["change"]["difference"]],
            [mean, 0.0]
        );
    }
}

#[test]
fn ctrl_c_prints_the_runs_so_far_and_claims_nothing_more() {
    let folder = Folder::new();
    let line = "compare -w 0 -e WORK './work 5' \"sh -c 'touch ready; exec sleep 600'\"";
    let compare = Running::start(&mut folder.pmuctl(line));
    wait_until(|| folder.join("ready").exists());
    compare.signal("INT");
    let ran = compare.finish();
    assert_ne!(ran.code, 0);
    let text = ran.stdout;
    assert!(
        text.contains("Command 1 (1 run)") && text.contains("Command 2 has no verdict"),
        "{text}"
    );
}

#[test]
#[ignore = "needs script, from bsdutils"]
fn a_terminal_gets_progress_and_rows_that_fit() {
    let name = "a_name_as_long_as_the_longest_of_the_vendors_events_are";
    let line = format!("compare -r 2 -e task-clock,software/config=2,name={name}/ true true");
    let shown = Folder::new().screen(&line);
    let (progress, table) = shown.split_once("Command 1").unwrap();
    assert!(
        progress.contains("warming up: true") && progress.contains("run 2 of 2: true"),
        "{progress}"
    );
    assert!(
        table.contains(name) && table.lines().all(|line| line.chars().count() <= 80),
        "{table}"
    );
}
