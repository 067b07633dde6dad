//! `stat --save` and `report`.

use std::fs;

use serde_json::json;

use crate::support::running::{Running, wait_until};
use crate::support::saved::{FIXTURE, read_json, write_fixture};
use crate::support::script::Folder;
use crate::support::{Run, WORK, csv_rows, pmuctl};

#[test]
fn report_prints_what_stat_printed() {
    let runs = [
        "./work 100",
        "-e WORK,task-clock,duration_time,user_time -r 3 --table ./work 100",
        "-e WORK,page-faults -I 10 --summary sleep 0.05",
        "-e WORK -I 10 -r 2 sleep 0.03",
        "-M 'rate=page\\-faults/task\\-clock' --metric-only ./work 5",
        "-e WORK,page-faults --hide-zero-events sh -c 'exit 3'",
        "-e WORK -D 100000 true",
        "-n true",
    ];
    let folder = Folder::new();
    for run in runs {
        for format in ["", "-x,", "-j"] {
            let line = format!("stat --save run.json --log-fd 1 {format} {run}");
            let stat = folder.pmuctl(&line).run();
            let report = folder
                .pmuctl(&format!("report {format} run.json"))
                .succeed();
            assert!(stat.code < 100, "{stat:#?}");
            assert_eq!(report.stdout, stat.stdout, "{format} {run}");
            assert_eq!(report.stderr, stat.stderr, "{format} {run}");
        }
    }
}

#[test]
fn a_saved_run_describes_itself_and_holds_no_environment() {
    let folder = Folder::new();
    let line = "stat -e WORK -M 'twice=2*page\\-faults' -r 2 --save run.json ./work 100";
    folder
        .pmuctl(line)
        .env("SOME_TOKEN", "not-for-the-file")
        .succeed();
    let run = read_json(folder.join("run.json"));
    assert!(!run.to_string().contains("not-for-the-file"));
    let host = fs::read_to_string("/proc/sys/kernel/hostname").unwrap();
    let expected = [
        ("/format", json!("pmuctl-run")),
        ("/version", json!(1)),
        ("/command", json!(["./work", "100"])),
        ("/host/name", json!(host.trim())),
        ("/events/0/encodings/0/type", json!(5)),
        ("/events/0/encodings/0/config1", json!("0x20000000")),
        ("/runs/1/total/counts/0/event", json!(WORK)),
        ("/runs/1/total/counts/0/value", json!(100)),
        ("/runs/1/total/counts/0/tally/raw", json!(100)),
        ("/runs/1/total/metrics/0/metric", json!("twice")),
    ];
    for (place, value) in expected {
        assert_eq!(run.pointer(place), Some(&value), "{place}");
    }
}

#[test]
fn the_version_1_fixture_is_still_read() {
    let rows = csv_rows(&pmuctl(["report", "-x,", FIXTURE]).succeed().stdout);
    let rows: Vec<String> = rows.iter().map(|row| row.join(",")).collect();
    assert_eq!(rows.len(), 5 * (2 * 2 + 1));
    assert_eq!(
        rows[2],
        "0.100000000,600000000,,instructions,50000000,50.00,2.00,ipc"
    );
    assert_eq!(
        rows[3],
        "0.100000000,<not supported>,,bus-cycles,0,100.00,,"
    );
    // The mean of 800 and 1,200 million, over 500 million cycles.
    assert_eq!(
        rows[22],
        "summary,1000000000,,instructions,20.00%,100000000,50.00,2.00,ipc"
    );
    let text = pmuctl(["report", FIXTURE]).succeed().stdout;
    assert!(
        text.contains("'./app input' (2 runs)")
            && text.contains("±1.0%")
            && text.contains("ipc (estimate)")
    );
}

#[test]
fn files_without_a_rank_are_shown_in_turn() {
    let once = pmuctl(["report", FIXTURE]).succeed().stdout;
    assert_eq!(
        pmuctl(["report", FIXTURE, FIXTURE]).succeed().stdout,
        once.repeat(2)
    );
}

#[test]
fn a_file_that_cannot_be_read_gets_its_reason() {
    let folder = Folder::new();
    let whole = fs::read(FIXTURE).unwrap();
    let contents: [(&str, &[u8]); 6] = [
        ("empty", b""),
        ("half", &whole[..whole.len() / 2]),
        ("csv", b"1,,cycles\n"),
        ("lines", b"{\"event\" : \"cycles\"}\n{\"event\" : \"cs\"}\n"),
        ("wide", b"\xff\xfe{\0"),
        (
            "reshaped",
            br#"{"runs": 3, "format": "pmuctl-run", "version": 9}"#,
        ),
    ];
    for (name, bytes) in contents {
        fs::write(folder.join(name), bytes).unwrap();
    }
    write_fixture(&folder, "newer", &[("/version", json!(3))]);
    write_fixture(
        &folder,
        "sorted",
        &[("/runs/0/total/counts/0/event", json!("cycles"))],
    );
    write_fixture(&folder, "dangling", &[("/metrics/0/formula", json!("$5"))]);
    let cases = [
        ("empty", "cut short"),
        ("half", "cut short"),
        ("csv", "not a saved run"),
        ("lines", "not a saved run"),
        ("/dev/zero", "not a saved run"),
        ("wide", "UTF-16"),
        ("newer", "format version 3"),
        ("reshaped", "format version 9"),
        ("sorted", "not in the order"),
        ("dangling", "reads an event that is not there"),
        ("absent", "No such file"),
    ];
    for (name, reason) in cases {
        let ran = folder.pmuctl(&format!("report {name}")).run();
        assert!(ran.code == 1 && ran.stdout.is_empty(), "{ran:#?}");
        assert!(
            ran.stderr.contains(name) && ran.stderr.contains(reason),
            "{ran:#?}"
        );
    }
}

#[test]
fn a_full_disk_costs_neither_the_old_file_nor_the_printed_counts() {
    let folder = Folder::new();
    fs::write(folder.join("run.json"), "old").unwrap();
    // The second overflows the write buffer, and so fails inside the read loop.
    let many = vec!["task-clock"; 200].join(",");
    for (flags, file, reason) in [
        (String::new(), "run.json", "File too large"),
        (format!("-e {many} -I 10"), "run.json", "File too large"),
        (String::new(), "/dev/full", "No space left"),
    ] {
        let stat = format!("pmuctl stat -x, -e $WORK {flags} --save {file} sleep 0.1");
        let ran = folder.sh(&format!("ulimit -f 1; exec {stat}")).run();
        let complaint = format!("cannot write {file}: {reason}");
        assert!(
            ran.code == 125 && ran.stderr.contains(&complaint),
            "{ran:#?}"
        );
        assert!(ran.stderr.contains(&format!("0,,{WORK},")), "{ran:#?}");
        assert_eq!(folder.files(), ["run.json"]);
        assert_eq!(folder.read("run.json"), "old");
    }
}

#[test]
fn a_run_that_cannot_start_leaves_no_file() {
    let folder = Folder::new();
    assert_eq!(
        folder.pmuctl("stat --save run.json ./absent").run().code,
        127
    );
    let ran = folder.pmuctl("stat --save no/run.json touch ran").run();
    assert!(
        ran.code == 125
            && ran
                .stderr
                .contains("cannot write no/run.json: No such file"),
        "{ran:#?}"
    );
    assert_eq!(folder.files(), [""; 0]);
}

#[test]
fn ctrl_c_leaves_a_whole_file_and_none_before() {
    let folder = Folder::new();
    let line =
        "stat -q -e WORK -I 10 --save run.json sh -c './work 70; touch ready; exec sleep 600'";
    let stat = Running::start(&mut folder.pmuctl(line));
    wait_until(|| folder.join("ready").exists());
    fs::remove_file(folder.join("ready")).unwrap();
    assert!(!folder.join("run.json").exists());
    stat.signal("INT");
    assert_ne!(stat.finish().code, 0);
    assert_eq!(folder.files(), ["run.json"]);
    let run = read_json(folder.join("run.json"));
    assert_eq!(run["exit_status"], 130);
    assert_eq!(run["runs"][0]["total"]["counts"][0]["value"], 70);
}

#[test]
fn a_repeat_that_fails_keeps_its_intervals_but_has_no_total() {
    let folder = Folder::new();
    let line = "stat -e WORK -I 1000 -r 3 --save run.json mkdir once";
    assert_eq!(folder.pmuctl(line).run().code, 1);
    let run = read_json(folder.join("run.json"));
    assert!(run["runs"][1]["intervals"][0].is_object(), "{run}");
    assert!(run["runs"][1]["total"].is_null(), "{run}");
    let report = folder.pmuctl("report run.json").succeed();
    assert!(report.stderr.contains("run 2 failed"), "{report:#?}");
}

#[test]
fn saving_goes_through_a_link_and_adds_to_a_descriptor() {
    let folder = Folder::new();
    let real = folder.join("real");
    let link = folder.join("link");
    fs::write(&real, "before\n").unwrap();
    let log = fs::File::options().append(true).open(&real).unwrap();
    folder
        .pmuctl("stat -n --save /dev/stdout true")
        .stdout(log)
        .succeed();
    assert!(
        fs::read_to_string(&real)
            .unwrap()
            .starts_with("before\n{\"format\"")
    );
    std::os::unix::fs::symlink(&real, &link).unwrap();
    folder.pmuctl("stat -n --save link true").succeed();
    assert!(link.is_symlink() && read_json(real)["version"] == 1);
}

#[test]
#[ignore = "needs script, from bsdutils"]
fn only_a_terminal_gets_sparklines() {
    // 300, 200, 300 and 200 million cycles; 600, 200, 900 and 300 million instructions.
    let shown = Folder::new().screen(&format!("report {FIXTURE}"));
    assert!(
        shown.ends_with(" cycles                   █▆█▆\n instructions (estimate)  ▆▃█▄\n"),
        "{shown}"
    );
    assert!(!pmuctl(["report", FIXTURE]).succeed().stdout.contains('█'));
}

#[test]
#[ignore = "needs script, from bsdutils"]
fn a_long_runs_sparklines_fit_the_terminal() {
    let folder = Folder::new();
    let interval = read_json(FIXTURE)["runs"][0]["intervals"][0].take();
    write_fixture(
        &folder,
        "run.json",
        &[("/runs/0/intervals", json!(vec![interval; 200]))],
    );
    let shown = folder.screen("report run.json");
    assert_eq!(shown.lines().last().unwrap().chars().count(), 79);
}
