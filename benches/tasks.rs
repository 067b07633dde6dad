//! What a row for each task costs, beside plain `stat` and beside bare-tracer.c.
//!
//!     cargo bench --bench tasks -- [each] [build] [growth]
//!
//! Run it as root, on a quiet machine that has make and GNU time.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;
use std::{env, fs, thread};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const SCRATCH: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/tasks-bench");
const PMUCTL: &str = env!("CARGO_BIN_EXE_pmuctl");
/// The group that bare-tracer.c counts.
const FOUR: &str = "{page-faults,context-switches,cpu-migrations,minor-faults}";

/// The build compiles and links each of these at each level of optimisation.
const SOURCES: [&str; 4] = [
    "benches/bare-tracer.c",
    "benches/floor.c",
    "tests/tasks.c",
    "tests/workload.c",
];
const LEVELS: [&str; 5] = ["0", "1", "2", "3", "s"];

fn main() {
    let parts: Vec<String> = env::args().skip(1).filter(|arg| arg != "--bench").collect();
    let is_wanted = |part: &str| parts.is_empty() || parts.iter().any(|wanted| wanted == part);
    fs::create_dir_all(SCRATCH).unwrap();
    compile("benches/bare-tracer.c", "bare-tracer");
    compile("tests/tasks.c", "tasks");
    if is_wanted("each") {
        cost_of_each("threads", 10_000);
        cost_of_each("children", 2_000);
    }
    if is_wanted("build") {
        parallel_build();
    }
    if is_wanted("growth") {
        growth("");
        growth("-I 10");
    }
}

fn compile(source: &str, program: &str) {
    let flags = "-O2 -Wall -Wextra -Werror -pthread";
    seconds(&format!("cc {flags} -o {program} {ROOT}/{source}"));
}

fn stat(flags: &str, command: &str) -> String {
    format!("{PMUCTL} stat -x, -o /dev/null {flags} -- {command}")
}

/// Runs a line of words in the scratch folder, and gives its wall time.
fn seconds(line: &str) -> f64 {
    let mut words = line.split_whitespace();
    let mut command = Command::new(words.next().unwrap());
    command.args(words).current_dir(SCRATCH);
    let start = Instant::now();
    let status = command.stdout(Stdio::null()).status().expect(line);
    assert!(status.success(), "{line}");
    start.elapsed().as_secs_f64()
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// The median wall time of each line. Each round starts one line later, so that drift falls on all alike.
fn interleaved<const N: usize>(lines: [String; N], rounds: usize) -> [f64; N] {
    let mut times = [const { Vec::new() }; N];
    for round in 0..rounds {
        for offset in 0..N {
            let index = (round + offset) % N;
            times[index].push(seconds(&lines[index]));
        }
    }
    times.map(median)
}

/// A task's cost is the wall time that it adds to that of the program by itself, printing included.
fn cost_of_each(kind: &str, tasks: u32) {
    let command = format!("./tasks {kind} {tasks}");
    let lines = [
        command.clone(),
        format!("./bare-tracer {command}"),
        stat(&format!("-e {FOUR}"), &command),
        stat(&format!("-e {FOUR} --per-thread"), &command),
    ];
    let [alone, bare, plain, traced] = interleaved(lines, 11);
    let micros = |time: f64| 1e6 * time / f64::from(tasks);
    println!(
        "\n{tasks} short {kind}, which take {:.0} µs each by themselves",
        micros(alone)
    );
    for (label, time) in [
        ("plain stat", plain),
        ("bare method", bare),
        ("--per-thread", traced),
    ] {
        let ratio = (time - alone) / (bare - alone);
        let added = micros(time - alone);
        println!("  {label:14}{added:6.1} µs more for each  {ratio:5.2} × bare");
    }
}

fn parallel_build() {
    let mut targets = String::new();
    let mut rules = String::new();
    for (index, source) in SOURCES.iter().enumerate() {
        for level in LEVELS {
            let program = format!("built-{index}-{level}");
            targets += &format!(" {program}");
            rules += &format!("{program}:\n\tcc -g -O{level} -pthread -o $@ {ROOT}/{source}\n");
        }
    }
    fs::write(
        Path::new(SCRATCH).join("Makefile"),
        format!("all:{targets}\n{rules}"),
    )
    .unwrap();

    let jobs = thread::available_parallelism().unwrap();
    let command = format!("make --always-make -j{jobs}");
    let lines = [stat("", &command), stat("--per-process", &command)];
    let [plain, traced] = interleaved(lines, 41);
    let slower = 100.0 * (traced / plain - 1.0);
    println!(
        "\nmake -j{jobs} of {} C programs, with the usual events",
        SOURCES.len() * LEVELS.len()
    );
    println!("  plain stat    {plain:6.3} s\n  --per-process {traced:6.3} s  {slower:+.1}%");
}

fn growth(flags: &str) {
    println!("\n--per-thread {flags}");
    let [few, many] = [10_000, 100_000].map(|tasks| time_and_megabytes(flags, tasks));
    println!(
        "  ten times the threads: {:.1} × the time, {:.1} × the memory",
        many.0 / few.0,
        many.1 / few.1
    );
}

fn time_and_megabytes(flags: &str, tasks: u32) -> (f64, f64) {
    let flags = format!("-e {FOUR} --per-thread {flags}");
    let line = stat(&flags, &format!("./tasks threads {tasks}"));
    let [time] = interleaved([format!("/usr/bin/time -o peak -f %M {line}")], 3);
    let peak = fs::read_to_string(Path::new(SCRATCH).join("peak")).unwrap();
    let megabytes = peak.trim().parse::<f64>().unwrap() / 1000.0;
    println!("  {tasks:7} threads {time:7.2} s {megabytes:7.1} MB");
    (time, megabytes)
}
