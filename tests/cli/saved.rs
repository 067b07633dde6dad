//! `stat --save` and `report`.

use std::fs;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tempfile::{TempDir, tempdir};

use crate::support::{PMUCTL, Ran, Run, WORK, csv_rows, pmuctl, workload};

/// Never regenerated: it stands for the files that users have kept.
pub const FIXTURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/run-v1.json");

/// pmuctl in `folder`, where `./work` is the workload. `WORK` in `line` is the event that counts it.
pub fn inside(folder: &TempDir, line: &str) -> Command {
    let _ = std::os::unix::fs::symlink(workload(), folder.path().join("work"));
    let mut command = pmuctl(shlex::split(&line.replace("WORK", WORK)).unwrap());
    command.current_dir(folder);
    command
}

pub fn read_json(path: impl AsRef<Path>) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

/// Writes the fixture to `folder`, with other values at some JSON pointers.
pub fn edited(folder: &TempDir, name: &str, changes: &[(&str, Value)]) {
    let mut run = read_json(FIXTURE);
    changes
        .iter()
        .for_each(|(place, value)| *run.pointer_mut(place).unwrap() = value.clone());
    fs::write(folder.path().join(name), run.to_string()).unwrap();
}

/// What a terminal of 80 columns is sent.
pub fn on_terminal(folder: &TempDir, line: &str) -> String {
    let script = format!("stty cols 80 rows 50; {PMUCTL} {line}");
    let mut command = Command::new("script");
    command.args(["-qec", &script, "/dev/null"]).envs([
        ("NO_COLOR", "1"),
        ("TERM", "xterm"),
        ("SHELL", "/bin/sh"),
    ]);
    command
        .env("LC_ALL", "C")
        .current_dir(folder)
        .stdin(Stdio::null())
        .succeed()
        .stdout
        .replace("\r\n", "\n")
}

/// Killed if the test fails first.
pub struct Running(pub Child);

impl Running {
    pub fn interrupt(&mut self) -> std::process::ExitStatus {
        Command::new("sh")
            .args(["-c", &format!("kill -INT {}", self.0.id())])
            .succeed();
        self.0.wait().unwrap()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

#[track_caller]
pub fn eventually<T>(mut attempt: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = attempt() {
            return found;
        }
        assert!(
            start.elapsed() < Duration::from_secs(120),
            "it never happened"
        );
        std::thread::sleep(Duration::from_millis(10));
    }
}

fn files(folder: &TempDir) -> Vec<String> {
    let names = fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap());
    names.filter(|name| name != "work").collect()
}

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
    let folder = tempdir().unwrap();
    for (run, format) in runs
        .iter()
        .flat_map(|run| ["", "-x,", "-j"].map(|format| (run, format)))
    {
        let stat = inside(
            &folder,
            &format!("stat --save run.json --log-fd 1 {format} {run}"),
        )
        .run();
        let report = inside(&folder, &format!("report {format} run.json")).succeed();
        assert!(stat.code < 100, "{stat:#?}");
        assert_eq!(
            (report.stdout, report.stderr),
            (stat.stdout, stat.stderr),
            "{format} {run}"
        );
    }
}

#[test]
fn a_saved_run_describes_itself_and_holds_no_environment() {
    let folder = tempdir().unwrap();
    let line = "stat -e WORK -M 'twice=2*page\\-faults' -r 2 --save run.json ./work 100";
    inside(&folder, line)
        .env("SOME_TOKEN", "not-for-the-file")
        .succeed();
    let run = read_json(folder.path().join("run.json"));
    assert!(!run.to_string().contains("not-for-the-file"));
    let expected = [
        ("/format", json!("pmuctl-run")),
        ("/version", json!(1)),
        ("/command", json!(["./work", "100"])),
        (
            "/host/name",
            json!(
                fs::read_to_string("/proc/sys/kernel/hostname")
                    .unwrap()
                    .trim()
            ),
        ),
        ("/events/0/encodings/0/type", json!(5)),
        ("/events/0/encodings/0/config1", json!("0x20000000")),
        ("/runs/1/total/counts/0/event", json!(WORK)),
        ("/runs/1/total/counts/0/value", json!(100)),
        ("/runs/1/total/counts/0/tally/raw", json!(100)),
        ("/runs/1/total/metrics/0/metric", json!("twice")),
    ];
    expected
        .iter()
        .for_each(|(place, value)| assert_eq!(run.pointer(place), Some(value), "{place}"));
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
    let (folder, whole) = (tempdir().unwrap(), fs::read(FIXTURE).unwrap());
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
    contents
        .iter()
        .for_each(|(name, bytes)| fs::write(folder.path().join(name), bytes).unwrap());
    edited(&folder, "newer", &[("/version", json!(2))]);
    edited(
        &folder,
        "sorted",
        &[("/runs/0/total/counts/0/event", json!("cycles"))],
    );
    edited(&folder, "dangling", &[("/metrics/0/formula", json!("$5"))]);
    let cases = [
        ("empty", "cut short"),
        ("half", "cut short"),
        ("csv", "not a saved run"),
        ("lines", "not a saved run"),
        ("/dev/zero", "not a saved run"),
        ("wide", "UTF-16"),
        ("newer", "format version 2"),
        ("reshaped", "format version 9"),
        ("sorted", "not in the order"),
        ("dangling", "reads an event that is not there"),
        ("absent", "No such file"),
    ];
    for (name, reason) in cases {
        let Ran {
            code,
            stdout,
            stderr,
        } = inside(&folder, &format!("report {name}")).run();
        assert!(
            code == 1 && stdout.is_empty() && stderr.contains(name) && stderr.contains(reason),
            "{stderr}"
        );
    }
}

#[test]
fn a_full_disk_costs_neither_the_old_file_nor_the_printed_counts() {
    let folder = tempdir().unwrap();
    fs::write(folder.path().join("run.json"), "old").unwrap();
    // The second overflows the write buffer, and so fails inside the read loop.
    let many = vec!["task-clock"; 200].join(",");
    for (flags, file, reason) in [
        (String::new(), "run.json", "File too large"),
        (format!("-e {many} -I 10"), "run.json", "File too large"),
        (String::new(), "/dev/full", "No space left"),
    ] {
        let script = format!(
            "ulimit -f 1; exec {PMUCTL} stat -x, -e {WORK} {flags} --save {file} sleep 0.1"
        );
        let ran = Command::new("sh")
            .args(["-c", &script])
            .current_dir(&folder)
            .run();
        assert!(
            ran.code == 125
                && ran
                    .stderr
                    .contains(&format!("cannot write {file}: {reason}")),
            "{ran:#?}"
        );
        assert!(ran.stderr.contains(&format!("0,,{WORK},")), "{ran:#?}");
        assert_eq!(files(&folder), ["run.json"]);
        assert_eq!(
            fs::read_to_string(folder.path().join("run.json")).unwrap(),
            "old"
        );
    }
}

#[test]
fn a_run_that_cannot_start_leaves_no_file() {
    let folder = tempdir().unwrap();
    assert_eq!(
        inside(&folder, "stat --save run.json ./absent").run().code,
        127
    );
    let ran = inside(&folder, "stat --save no/run.json touch ran").run();
    assert!(
        ran.code == 125
            && ran
                .stderr
                .contains("cannot write no/run.json: No such file"),
        "{ran:#?}"
    );
    assert_eq!(files(&folder), [""; 0]);
}

#[test]
fn ctrl_c_leaves_a_whole_file_and_none_before() {
    let folder = tempdir().unwrap();
    let line =
        "stat -q -e WORK -I 10 --save run.json sh -c './work 70; touch ready; exec sleep 600'";
    let mut stat = Running(inside(&folder, line).spawn().unwrap());
    eventually(|| fs::remove_file(folder.path().join("ready")).ok());
    assert!(!folder.path().join("run.json").exists());
    assert!(!stat.interrupt().success());
    assert_eq!(files(&folder), ["run.json"]);
    let run = read_json(folder.path().join("run.json"));
    assert_eq!(
        [
            &run["exit_status"],
            &run["runs"][0]["total"]["counts"][0]["value"]
        ],
        [130, 70]
    );
}

#[test]
fn a_repeat_that_fails_keeps_its_intervals_but_has_no_total() {
    let folder = tempdir().unwrap();
    assert_eq!(
        inside(
            &folder,
            "stat -e WORK -I 1000 -r 3 --save run.json mkdir once"
        )
        .run()
        .code,
        1
    );
    let run = read_json(folder.path().join("run.json"));
    assert!(
        run["runs"][1]["intervals"][0].is_object() && run["runs"][1]["total"].is_null(),
        "{run}"
    );
    assert!(
        inside(&folder, "report run.json")
            .succeed()
            .stderr
            .contains("run 2 failed")
    );
}

#[test]
fn saving_goes_through_a_link_and_adds_to_a_descriptor() {
    let folder = tempdir().unwrap();
    let (real, link) = (folder.path().join("real"), folder.path().join("link"));
    fs::write(&real, "before\n").unwrap();
    let log = fs::File::options().append(true).open(&real).unwrap();
    inside(&folder, "stat -n --save /dev/stdout true")
        .stdout(log)
        .succeed();
    assert!(
        fs::read_to_string(&real)
            .unwrap()
            .starts_with("before\n{\"format\"")
    );
    std::os::unix::fs::symlink(&real, &link).unwrap();
    inside(&folder, "stat -n --save link true").succeed();
    assert!(link.is_symlink() && read_json(real)["version"] == 1);
}

#[test]
fn only_a_terminal_gets_sparklines() {
    // 300, 200, 300 and 200 million cycles; 600, 200, 900 and 300 million instructions.
    let shown = on_terminal(&tempdir().unwrap(), &format!("report {FIXTURE}"));
    assert!(
        shown.ends_with(" cycles                   █▆█▆\n instructions (estimate)  ▆▃█▄\n"),
        "{shown}"
    );
    assert!(!pmuctl(["report", FIXTURE]).succeed().stdout.contains('█'));
}

#[test]
fn a_long_runs_sparklines_fit_the_terminal() {
    let folder = tempdir().unwrap();
    let interval = read_json(FIXTURE)["runs"][0]["intervals"][0].take();
    edited(
        &folder,
        "run.json",
        &[("/runs/0/intervals", json!(vec![interval; 200]))],
    );
    let shown = on_terminal(&folder, "report run.json");
    assert_eq!(shown.lines().last().unwrap().chars().count(), 79);
}
