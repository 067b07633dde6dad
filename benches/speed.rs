//! The real binary beside floor.c, the least that a counter can do, and beside perf.
//!
//! Run as root, on a quiet machine: `cargo bench --bench speed`. `PMUCTL_STATIC` and `PMUCTL_FULL`
//! may name a static build and one with `PMUCTL_BUILD_TABLES`, to be measured in the same run.

// Only the part of the module that starts and reaps a process is used.
#![allow(dead_code, unused_imports)]

#[path = "../src/sys/mod.rs"]
mod sys;
#[path = "../src/time.rs"]
mod time;

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use sys::{Held, Launch};

const PMUCTL: &str = env!("CARGO_BIN_EXE_pmuctl");
const FOUR: &str = "page-faults,context-switches,cpu-migrations,minor-faults";

/// A label and a command line.
type Contender = (&'static str, String);

fn words(line: &str) -> Vec<String> {
    shlex::split(line).expect("a command line")
}

/// Microseconds from spawn to exit, with the output going to a pipe.
fn wall(line: &str) -> f64 {
    let words = words(line);
    let mut command = Command::new(&words[0]);
    command
        .args(&words[1..])
        .stdin(Stdio::null())
        .stderr(Stdio::null());
    let start = Instant::now();
    assert!(command.output().expect(line).status.success(), "{line}");
    start.elapsed().as_secs_f64() * 1e6
}

/// Wall seconds and CPU microseconds.
fn usage(line: &str) -> [f64; 2] {
    let launch = Launch {
        argv: words(line).into_iter().map(Into::into).collect(),
        silenced: &[0, 1, 2],
        ..Launch::default()
    };
    let held = Held::spawn(&launch).expect(line);
    let start = Instant::now();
    let exit = held.release().and_then(|child| child.reap()).expect(line);
    assert!(exit.status.success(), "{line}");
    [
        start.elapsed().as_secs_f64(),
        (exit.user + exit.system).as_f64() / 1e3,
    ]
}

/// Takes turns, so that drift falls on all alike, and gives each contender's medians.
fn interleaved<const N: usize>(
    contenders: &[Contender],
    rounds: usize,
    measure: impl Fn(&str) -> [f64; N],
) -> Vec<[f64; N]> {
    let mut results = vec![Vec::new(); contenders.len()];
    let mut order: Vec<usize> = (0..contenders.len()).collect();
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..rounds {
        random.shuffle(&mut order);
        order
            .iter()
            .for_each(|&index| results[index].push(measure(&contenders[index].1)));
    }
    let median = |runs: &[[f64; N]], at: usize| {
        let mut values: Vec<f64> = runs.iter().map(|run| run[at]).collect();
        values.sort_by(f64::total_cmp);
        values[values.len() / 2]
    };
    results
        .iter()
        .map(|runs| std::array::from_fn(|at| median(runs, at)))
        .collect()
}

/// Each figure, and its ratio to the first.
fn show(title: &str, unit: &str, contenders: &[Contender], values: impl Iterator<Item = f64>) {
    let values: Vec<f64> = values.collect();
    println!("{title}");
    for ((label, _), value) in contenders.iter().zip(&values) {
        println!(
            "  {label:<22}{value:>12.3} {unit:<4}{:>8.3} x {}",
            value / values[0],
            contenders[0].0
        );
    }
}

fn compile(source: &str, name: &str) -> String {
    let built = format!("{}/{name}", env!("CARGO_TARGET_TMPDIR"));
    let source = format!("{}/{source}", env!("CARGO_MANIFEST_DIR"));
    assert!(
        Command::new("cc")
            .args(["-O2", "-o", &built, &source])
            .status()
            .expect("cc")
            .success()
    );
    built
}

/// A copy, as installing makes. A file that the linker has just written is slower to map.
fn installed(program: &str, name: &str) -> String {
    let copy = format!("{}/{name}", env!("CARGO_TARGET_TMPDIR"));
    std::fs::copy(program, &copy).expect(program);
    copy
}

fn start_up(floor: &str, counters: &[Contender]) {
    let mut wrap = vec![("floor", format!("{floor} run /bin/true"))];
    wrap.extend(
        counters
            .iter()
            .map(|(label, program)| (*label, format!("{program} stat -e {FOUR} -- /bin/true"))),
    );
    // Any flag but -e, -x, -o and -a takes the longer way, through clap.
    wrap.insert(
        2,
        (
            "pmuctl, with -B",
            format!("{} stat -B -e {FOUR} -- /bin/true", counters[0].1),
        ),
    );
    wrap.insert(
        2,
        (
            "pmuctl, as linked",
            format!("{PMUCTL} stat -e {FOUR} -- /bin/true"),
        ),
    );
    show(
        "Wrap /bin/true, 4 software events",
        "µs",
        &wrap,
        interleaved(&wrap, 1001, |line| [wall(line)])
            .iter()
            .map(|[time]| *time),
    );
    show(
        "Peak memory of the same",
        "MB",
        &wrap,
        wrap.iter().map(|(_, line)| peak(line)),
    );
}

fn ticks(floor: &str, counters: &[Contender]) {
    let events = [FOUR; 8].join(",");
    let mut tick = vec![("floor", format!("{floor} tick 32 1 2000"))];
    let plain = counters
        .iter()
        .filter(|(label, _)| ["pmuctl", "perf"].contains(label));
    tick.extend(plain.map(|(label, program)| {
        (
            *label,
            format!("{program} stat -a -I 1 -x, --interval-count 2000 -e {events}"),
        )
    }));
    // A repeated event takes one counter unless it is in braces, so this is the same work as floor's.
    tick.insert(
        2,
        (
            "pmuctl, in braces",
            format!("{PMUCTL} stat -a -I 1 -x, --interval-count 2000 -e {{{events}}}"),
        ),
    );
    let results = interleaved(&tick, 7, usage);
    show(
        "-a -I 1 -x, with 32 software events: CPU time per tick",
        "µs",
        &tick,
        results.iter().map(|[_, cpu]| cpu / 2000.0),
    );
    show(
        "The same: 2,000 ticks",
        "s",
        &tick,
        results.iter().map(|[wall, ..]| *wall),
    );
}

fn listing(counters: &[Contender]) {
    let list: Vec<Contender> = counters
        .iter()
        .rev()
        .filter(|(label, _)| ["pmuctl", "perf"].contains(label))
        .map(|(label, program)| (*label, format!("{program} list")))
        .collect();
    show(
        "list into a pipe",
        "µs",
        &list,
        interleaved(&list, 51, |line| [wall(line)])
            .iter()
            .map(|[time]| *time),
    );
}

/// Ten times the work should cost at most ten times as much.
fn growth(title: &str, sizes: [Contender; 2]) {
    let results = interleaved(&sizes, 11, usage);
    show(
        &format!("{title}: CPU time"),
        "µs",
        &sizes,
        results.iter().map(|[_, cpu]| *cpu),
    );
    show(
        &format!("{title}: peak memory"),
        "MB",
        &sizes,
        sizes.iter().map(|(_, line)| peak(line)),
    );
}

fn scaling() {
    // In braces, each copy is a counter of its own.
    let events = |count: usize| {
        format!(
            "{PMUCTL} stat -x, -e {} -- /bin/true",
            vec![format!("{{{FOUR},major-faults}}"); count / 5].join(",")
        )
    };
    growth("Events", [("50", events(50)), ("500", events(500))]);

    let (stop, mut parked) = (std::sync::RwLock::new(()), 0);
    std::thread::scope(|scope| {
        let _running = stop.write();
        let mut attach = |threads: usize| {
            (parked..threads).for_each(|_| _ = scope.spawn(|| drop(stop.read())));
            parked = threads;
            std::thread::sleep(Duration::from_millis(100));
            let line = format!(
                "{PMUCTL} stat -x, -e {FOUR} -I 10 --interval-count 10 -p {}",
                std::process::id()
            );
            let cpu = interleaved(&[("", line.clone())], 11, |line| [usage(line)[1]])[0][0];
            (cpu, peak(&line))
        };
        let sizes = [("100", String::new()), ("1,000", String::new())];
        let results = [attach(100), attach(1000)];
        show(
            "Attached threads: CPU time",
            "µs",
            &sizes,
            results.iter().map(|result| result.0),
        );
        show(
            "Attached threads: peak memory",
            "MB",
            &sizes,
            results.iter().map(|result| result.1),
        );
    });

    let save = format!("{}/intervals.json", env!("CARGO_TARGET_TMPDIR"));
    let intervals = |count: u32| {
        format!("{PMUCTL} stat -a -I 1 -x, -e {FOUR} --interval-count {count} --save {save}")
    };
    let sizes = [("1,000", intervals(1000)), ("100,000", intervals(100_000))];
    show(
        "Intervals, saved: peak memory",
        "MB",
        &sizes,
        sizes.iter().map(|(_, line)| peak(line)),
    );
    std::fs::remove_file(save).expect("the saved run");
}

/// Peak megabytes, by GNU time: a child of this larger process would inherit its size.
fn peak(line: &str) -> f64 {
    let output = Command::new("time")
        .args(["-f", "%M", "-o", "/dev/stdout"])
        .args(words(line))
        .stderr(Stdio::null())
        .output()
        .expect("GNU time");
    String::from_utf8_lossy(&output.stdout)
        .trim()
        .parse::<f64>()
        .expect(line)
        * 1024.0
        / 1e6
}

fn main() {
    let floor = installed(&compile("benches/floor.c", "floor.linked"), "floor");
    let mut counters: Vec<Contender> = vec![("pmuctl", installed(PMUCTL, "pmuctl"))];
    for (label, variable) in [
        ("pmuctl, static", "PMUCTL_STATIC"),
        ("pmuctl, more tables", "PMUCTL_FULL"),
    ] {
        counters
            .extend(std::env::var(variable).map(|program| (label, installed(&program, variable))));
    }
    match Command::new("perf").arg("--version").output() {
        Ok(version) => {
            print!("{}", String::from_utf8_lossy(&version.stdout));
            counters.push(("perf", "perf".into()));
        }
        Err(_) => println!("perf is not installed, and is left out"),
    }
    let parts: Vec<String> = std::env::args()
        .skip(1)
        .filter(|word| !word.starts_with('-'))
        .collect();
    let wanted = |part: &str| parts.is_empty() || parts.iter().any(|wanted| wanted == part);
    let all: [(&str, &dyn Fn()); 4] = [
        ("start", &|| start_up(&floor, &counters)),
        ("ticks", &|| ticks(&floor, &counters)),
        ("list", &|| listing(&counters)),
        ("growth", &scaling),
    ];
    all.iter()
        .filter(|(part, _)| wanted(part))
        .for_each(|(_, run)| run());
}
