//! Rows for tasks, with hardware events and without root. The same cases run in both guests.
//!
//! A unit of tests/tasks.c's work is so many instructions here that a task's start and end add less
//! than one more. So a row's count, in whole units, is exactly what the program says.

use std::path::Path;
use std::process::Command;

use super::driver::{SCRATCH, arm64};
use crate::support::{Run, csv_rows};
use crate::tasks::FAMILY;

const LARGE_UNIT: u64 = 1_000_000;
const SMALL_UNIT: u64 = 20_000;
const STORM: u64 = 10_000;

/// A task case is some shell commands, and a check of all that they print.
pub struct TaskCase {
    pub name: &'static str,
    pub commands: String,
    pub check: fn(&str),
}

/// Builds tests/tasks.c without libraries, and gives the option that adds it to a guest.
pub fn add_program(folder: &Path, compiler: &mut Command) -> String {
    let program = folder.join("tasks");
    compiler
        .args(["-O1", "-static", "-pthread", "tests/tasks.c", "-o"])
        .arg(&program)
        .current_dir(env!("CARGO_MANIFEST_DIR"))
        .succeed();
    format!("--add {}", program.display())
}

/// Each row of instructions as `NAME=UNITS`.
fn units(text: &str, unit: u64) -> Vec<String> {
    let mut units = Vec::new();
    for row in csv_rows(text) {
        if row.len() > 3 && row[3] == "instructions:u" {
            let name = row[0].rsplit_once('-').unwrap().0;
            assert_eq!(row[5], "100.00", "{row:?}");
            units.push(format!("{name}={}", row[1].parse::<u64>().unwrap() / unit));
        }
    }
    units
}

fn family_is_exact(text: &str) {
    assert_eq!(units(text, LARGE_UNIT).join(" "), FAMILY);
    assert!(!text.contains("not counted"));
    // On arm64 the fillers read 0, which rightly gets a warning. Nothing else may.
    let mut warnings = text.lines().filter(|line| line.contains("warning"));
    assert!(warnings.all(|line| line.contains("read 0, but nothing confirms")));
}

fn storm_is_exact(text: &str) {
    let expected = (0..STORM).map(|task| format!("t{task}={}", task % 7));
    let rows = units(text, SMALL_UNIT);
    assert!(rows[1..] == Vec::from_iter(expected));
}

/// In both guests an instruction takes two cycles.
fn each_process_has_its_metric(text: &str) {
    let rows = csv_rows(text);
    let figures = rows.iter().filter(|row| row[7].ends_with("cpi"));
    let figures: Vec<f64> = figures.map(|row| row[6].parse().unwrap()).collect();
    assert_eq!(figures.len(), 5);
    assert!(figures.iter().all(|cpi| (cpi - 2.0).abs() < 0.02));
}

fn short_tasks_point_to_exact(text: &str) {
    let rows = csv_rows(text);
    let is_missed = |row: &Vec<String>| row[0].starts_with("t6-") && row[1] == "<not counted>";
    assert!(rows.iter().any(is_missed));
    assert!(text.contains("--exact counts every event for every task"));
}

fn yama_is_named(text: &str) {
    assert_eq!(units(text, LARGE_UNIT), ["allowed=1"]);
    assert!(text.contains("ptrace_scope is 1") && text.contains("ptrace_scope is 2"));
}

/// `fillers` are more events than the counters can hold at once.
pub fn cases(fillers: &str) -> Vec<TaskCase> {
    let as_user = |unit: u64, line: &str| {
        format!(
            "echo 2 >/proc/sys/kernel/perf_event_paranoid
             su user -c 'export TASKS_SPIN={unit}; {line}'"
        )
    };
    let stat = |unit: u64, words: &str| as_user(unit, &format!("pmuctl stat -x, {words}"));
    let by_thread = "--per-thread -e instructions:u";
    let scope = "/proc/sys/kernel/yama/ptrace_scope";
    let one_task = stat(LARGE_UNIT, &format!("{by_thread} tasks named allowed 1"));
    let attach = format!("sleep 100 & pmuctl stat {by_thread} --trace -p $! true; kill $!");
    let attach = as_user(0, &attach);
    vec![
        TaskCase {
            name: "every kind of task has its instructions",
            commands: stat(LARGE_UNIT, &format!("{by_thread} tasks family")),
            check: family_is_exact,
        },
        TaskCase {
            name: "each task in a storm has its instructions",
            commands: stat(SMALL_UNIT, &format!("{by_thread} tasks threads {STORM}")),
            check: storm_is_exact,
        },
        TaskCase {
            name: "each process of some tasks has its metric",
            commands: stat(
                LARGE_UNIT,
                "--per-process -M cpi=cycles:u/instructions:u tasks family",
            ),
            check: each_process_has_its_metric,
        },
        TaskCase {
            name: "a short task is not counted in the groups that it missed",
            commands: stat(0, &format!("{by_thread},{fillers} tasks threads 7")),
            check: short_tasks_point_to_exact,
        },
        TaskCase {
            name: "an exact count has every event of every task",
            commands: stat(
                LARGE_UNIT,
                &format!("--exact --per-thread -e {fillers},instructions:u tasks family"),
            ),
            check: family_is_exact,
        },
        TaskCase {
            name: "Yama is named when it keeps a task from being traced",
            commands: format!(
                "echo 1 >{scope}; {one_task}; {attach}; echo 2 >{scope}; {one_task}; echo 0 >{scope}"
            ),
            check: yama_is_named,
        },
    ]
}

#[test]
#[ignore = "needs the arm64 guest"]
fn on_arm64() {
    let folder = tempfile::tempdir_in(SCRATCH).unwrap();
    let guest = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/guest/arm64-guest");
    let program = add_program(folder.path(), Command::new(guest).arg("cc"));
    let cases = cases(&arm64::fillers(14).join(","));
    let mut commands = Vec::new();
    for case in &cases {
        commands.push((case.name, case.commands.clone()));
    }
    let printed = arm64::boot(&format!("--icount --timeout 1800 {program}"), &commands);
    for case in cases {
        let text = &printed[case.name].text;
        eprintln!("{}:\n{text:.3000}", case.name);
        (case.check)(text);
    }
}
