//! The real binary beside floor.c, the least that a counter can do, and beside perf.
//!
//!     cargo bench --bench speed -- [start] [ticks] [list] [tables] [growth]
//!
//! Run it as root, on a quiet machine that has GNU time. `PMUCTL_STATIC` and `PMUCTL_FULL` may name
//! a static build and one made with `PMUCTL_BUILD_TABLES`, to be measured in the same run.

use std::os::unix::fs::symlink;
use std::process::{Command, Stdio};
use std::sync::RwLock;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use rustix::process::{Pid, WaitId, WaitIdOptions, waitid};

const SCRATCH: &str = env!("CARGO_TARGET_TMPDIR");
/// The events that floor.c counts.
const FOUR: &str = "page-faults,context-switches,cpu-migrations,minor-faults";
const SAPPHIRE_RAPIDS: &str = "GenuineIntel-6-8F-8";
const ZEN_5: &str = "AuthenticAMD-26-2-1";

fn main() {
    let parts: Vec<String> = env::args().skip(1).filter(|arg| arg != "--bench").collect();
    let is_wanted = |part: &str| parts.is_empty() || parts.iter().any(|wanted| wanted == part);
    let programs = Programs::install();
    if is_wanted("start") {
        start_up(&programs);
    }
    if is_wanted("ticks") {
        ticks(&programs);
    }
    if is_wanted("list") {
        listing(&programs);
    }
    if is_wanted("tables") {
        table_lookups(&programs);
    }
    if is_wanted("growth") {
        growth_with_events(&programs.pmuctl);
        growth_with_threads(&programs.pmuctl);
        growth_with_intervals(&programs.pmuctl);
    }
}

/// The paths of the programs that are measured.
struct Programs {
    floor: String,
    pmuctl: String,
    /// Other builds of pmuctl, each after its label.
    other_builds: Vec<(&'static str, String)>,
    perf: Option<&'static str>,
}

impl Programs {
    fn install() -> Self {
        let linked_floor = format!("{SCRATCH}/floor.linked");
        let source = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/floor.c");
        let compiled = Command::new("cc")
            .args(["-O2", "-o", &linked_floor, source])
            .status();
        assert!(compiled.expect("a C compiler").success());

        let mut other_builds = Vec::new();
        for (label, variable) in [
            ("pmuctl, static", "PMUCTL_STATIC"),
            ("pmuctl, more tables", "PMUCTL_FULL"),
        ] {
            if let Ok(program) = env::var(variable) {
                other_builds.push((label, installed(&program, variable)));
            }
        }
        let perf = match Command::new("perf").arg("--version").output() {
            Ok(version) => {
                print!("{}", String::from_utf8_lossy(&version.stdout));
                Some("perf")
            }
            Err(_) => {
                println!("perf is not installed, and is left out");
                None
            }
        };
        Self {
            floor: installed(&linked_floor, "floor"),
            pmuctl: installed(env!("CARGO_BIN_EXE_pmuctl"), "pmuctl"),
            other_builds,
            perf,
        }
    }
}

/// Copies a program, as installing does. A file that the linker has just written is slower to map.
fn installed(program: &str, name: &str) -> String {
    let copy = format!("{SCRATCH}/{name}");
    fs::copy(program, &copy).expect(program);
    copy
}

fn start_up(programs: &Programs) {
    let Programs { floor, pmuctl, .. } = programs;
    let wrap = format!("stat -e {FOUR} -- /bin/true");
    // Any flag but -e, -x, -o and -a takes the longer way, through clap.
    let wrap_through_clap = format!("stat --event {FOUR} -- /bin/true");
    let mut cases = vec![
        Case::new("floor", floor, "run /bin/true"),
        Case::new("pmuctl", pmuctl, &wrap),
        Case::new("pmuctl, --event", pmuctl, &wrap_through_clap),
        Case::new("pmuctl, usual events", pmuctl, "stat -- /bin/true"),
    ];
    for (label, program) in &programs.other_builds {
        cases.push(Case::new(label, program, &wrap));
        cases.push(Case::new(
            &format!("{label}, --event"),
            program,
            &wrap_through_clap,
        ));
    }
    if let Some(perf) = programs.perf {
        cases.push(Case::new("perf", perf, &wrap));
    }
    let times = interleaved(&cases, 1001, Case::wall_micros);
    show("Wrap /bin/true, 4 software events", "µs", &cases, &times);
    let peaks = interleaved(&cases, 11, Case::peak_megabytes);
    show("Peak memory of the same", "MB", &cases, &peaks);
}

fn ticks(programs: &Programs) {
    const TICKS: u32 = 2000;
    let Programs { floor, pmuctl, .. } = programs;
    let events = [FOUR; 8].join(",");
    let stat = format!("stat -a -I 1 -x, --interval-count {TICKS}");
    let mut cases = vec![
        Case::new("floor", floor, &format!("tick 32 1 {TICKS}")),
        Case::new("pmuctl", pmuctl, &format!("{stat} -e {events}")),
        // A repeated event takes one counter unless it is in braces, so this is floor's work.
        Case::new(
            "pmuctl, in braces",
            pmuctl,
            &format!("{stat} -e {{{events}}}"),
        ),
    ];
    if let Some(perf) = programs.perf {
        cases.push(Case::new("perf", perf, &format!("{stat} -e {events}")));
    }
    let times = interleaved(&cases, 11, |case| case.cpu_micros() / f64::from(TICKS));
    show(
        "-a -I 1 -x, with 32 software events: CPU time per tick",
        "µs",
        &cases,
        &times,
    );
    let seconds = interleaved(&cases, 1, |case| case.wall_micros() / 1e6);
    show(&format!("The same: {TICKS} ticks"), "s", &cases, &seconds);
}

fn listing(programs: &Programs) {
    let mut cases = Vec::new();
    if let Some(perf) = programs.perf {
        cases.push(Case::new("perf", perf, "list"));
    }
    cases.push(Case::new("pmuctl", &programs.pmuctl, "list"));
    let times = interleaved(&cases, 51, Case::wall_micros);
    show("list into a pipe", "µs", &cases, &times);
}

/// What the tables cost on Sapphire Rapids, which has one of the largest, and on Zen 5.
fn table_lookups(programs: &Programs) {
    let pmuctl = &programs.pmuctl;
    let sysfs = sysfs_with_software_core();
    let stat = |label: &str, args: &str| {
        Case::new(label, pmuctl, &format!("stat {args} -- /bin/true"))
            .with("PERF_CPUID", SAPPHIRE_RAPIDS)
            .with("SYSFS_PATH", &sysfs)
    };
    let cases = [
        stat("software event", "-e context-switches"),
        stat("vendor event", "-e ld_blocks.store_forward"),
        stat("mistyped event", "-e ld_blocks.store_froward").failing(),
        stat("mistyped metric", "-M tma_retirign").failing(),
    ];
    let times = interleaved(&cases, 1001, Case::wall_micros);
    show("Wrap /bin/true as Sapphire Rapids", "µs", &cases, &times);
    let peaks = interleaved(&cases, 11, Case::peak_megabytes);
    show("Peak memory of the same", "MB", &cases, &peaks);

    let Some(perf) = programs.perf else { return };
    for cpu in [SAPPHIRE_RAPIDS, ZEN_5] {
        let cases = [
            Case::new("perf", perf, "list").with("PERF_CPUID", cpu),
            Case::new("pmuctl", pmuctl, "list").with("PERF_CPUID", cpu),
        ];
        let times = interleaved(&cases, 51, Case::wall_micros);
        show(&format!("list into a pipe as {cpu}"), "µs", &cases, &times);
    }
}

/// Writes a sysfs whose core PMU is really the software one, so that a vendor event counts on any
/// machine: event 0x03 becomes software event 3, the context switches.
fn sysfs_with_software_core() -> String {
    let sysfs = format!("{SCRATCH}/sysfs");
    let core = format!("{sysfs}/bus/event_source/devices/cpu");
    fs::create_dir_all(format!("{core}/format")).unwrap();
    for (file, text) in [
        ("type", "1"),
        ("format/event", "config:0-7"),
        ("format/umask", "config1:8-15"),
        ("format/edge", "config1:18"),
        ("format/pc", "config1:19"),
        ("format/inv", "config1:23"),
        ("format/cmask", "config1:24-31"),
        ("format/offcore_rsp", "config2:0-63"),
        ("format/ldlat", "config2:0-15"),
        ("format/frontend", "config2:0-23"),
    ] {
        fs::write(format!("{core}/{file}"), text).unwrap();
    }
    let devices = format!("{sysfs}/devices");
    if !fs::exists(&devices).unwrap() {
        symlink("/sys/devices", devices).unwrap();
    }
    sysfs
}

/// Ten times the work should cost at most ten times as much, here and with threads.
fn growth_with_events(pmuctl: &str) {
    let cases = [50, 500].map(|count| {
        // In braces, each copy of an event is a counter of its own.
        let groups = vec![format!("{{{FOUR},major-faults}}"); count / 5].join(",");
        Case::new(
            &count.to_string(),
            pmuctl,
            &format!("stat -x, -e {groups} -- /bin/true"),
        )
    });
    let times = interleaved(&cases, 11, Case::cpu_micros);
    show("Events: CPU time", "µs", &cases, &times);
    let peaks = interleaved(&cases, 11, Case::peak_megabytes);
    show("Events: peak memory", "MB", &cases, &peaks);
}

fn growth_with_threads(pmuctl: &str) {
    let pid = std::process::id();
    let attach = format!("stat -x, -e {FOUR} -I 10 --interval-count 10 -p {pid}");
    let mut cases = Vec::new();
    let mut times = Vec::new();
    let mut peaks = Vec::new();
    for threads in [100, 1000] {
        let case = [Case::new(&threads.to_string(), pmuctl, &attach)];
        beside_idle_threads(threads, || {
            times.extend(interleaved(&case, 11, Case::cpu_micros));
            peaks.extend(interleaved(&case, 3, Case::peak_megabytes));
        });
        cases.extend(case);
    }
    show("Attached threads: CPU time", "µs", &cases, &times);
    show("Attached threads: peak memory", "MB", &cases, &peaks);
}

/// Does `work` while this process has `count` more threads, all asleep.
fn beside_idle_threads(count: usize, work: impl FnOnce()) {
    let gate = RwLock::new(());
    thread::scope(|scope| {
        let _closed = gate.write();
        for _ in 0..count {
            scope.spawn(|| drop(gate.read()));
        }
        // The threads need a moment to reach the gate.
        thread::sleep(Duration::from_millis(100));
        work();
    });
}

/// Memory should not grow at all with the length of a run.
fn growth_with_intervals(pmuctl: &str) {
    let saved = "intervals.json";
    let cases = [1000, 100_000].map(|count| {
        let stat = format!("stat -a -I 1 -x, -e {FOUR} --interval-count {count} --save {saved}");
        Case::new(&count.to_string(), pmuctl, &stat)
    });
    let peaks = interleaved(&cases, 1, Case::peak_megabytes);
    show("Intervals, saved: peak memory", "MB", &cases, &peaks);
    fs::remove_file(format!("{SCRATCH}/{saved}")).expect("the saved run");
}

/// One command line to measure, and the label of its row.
struct Case {
    label: String,
    program: String,
    args: Vec<String>,
    variables: Vec<(&'static str, String)>,
    /// Whether the command is meant to be refused.
    fails: bool,
}

impl Case {
    fn new(label: &str, program: &str, args: &str) -> Self {
        Self {
            label: label.to_owned(),
            program: program.to_owned(),
            args: args.split(' ').map(str::to_owned).collect(),
            variables: Vec::new(),
            fails: false,
        }
    }

    fn with(mut self, variable: &'static str, value: &str) -> Self {
        self.variables.push((variable, value.to_owned()));
        self
    }

    fn failing(mut self) -> Self {
        self.fails = true;
        self
    }

    /// The time from spawn to exit, with standard output going to a pipe.
    fn wall_micros(&self) -> f64 {
        let mut command = quiet(&self.program);
        command.args(&self.args).envs(self.variables.clone());
        let start = Instant::now();
        let output = command.output().expect(&self.program);
        let elapsed = start.elapsed();
        assert_eq!(output.status.success(), !self.fails, "{}", self.label);
        elapsed.as_secs_f64() * 1e6
    }

    /// The CPU time of the program's main thread, without that of a command that it runs.
    fn cpu_micros(&self) -> f64 {
        let mut command = quiet(&self.program);
        command.args(&self.args).stdout(Stdio::null());
        let mut child = command.spawn().expect(&self.program);
        // Until the child is reaped, the scheduler's count of its nanoseconds can still be read.
        let ended = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
        waitid(WaitId::Pid(Pid::from_child(&child)), ended).unwrap();
        let schedstat = fs::read_to_string(format!("/proc/{}/schedstat", child.id())).unwrap();
        assert!(child.wait().unwrap().success(), "{} failed", self.label);
        let nanos: f64 = schedstat.split(' ').next().unwrap().parse().unwrap();
        nanos / 1e3
    }

    /// The largest resident size, by GNU time. A child of this larger process would inherit its size.
    fn peak_megabytes(&self) -> f64 {
        let output = quiet("time")
            .args(["-q", "-f", "%M", "-o", "/dev/stdout", &self.program])
            .args(&self.args)
            .envs(self.variables.clone())
            .output()
            .expect("GNU time");
        let printed = String::from_utf8_lossy(&output.stdout);
        let kibibytes: f64 = printed.trim().parse().expect(&self.label);
        kibibytes * 1024.0 / 1e6
    }
}

/// A command that runs in the scratch folder, and whose standard error is discarded.
fn quiet(program: &str) -> Command {
    let mut command = Command::new(program);
    command
        .current_dir(SCRATCH)
        .stdin(Stdio::null())
        .stderr(Stdio::null());
    // Cargo sets this, and the loader would look in each of its folders for every library.
    command.env_remove("LD_LIBRARY_PATH");
    command
}

/// Gives each case's median. The cases take turns in a random order, so that drift falls on all alike.
fn interleaved(cases: &[Case], rounds: usize, measure: impl Fn(&Case) -> f64) -> Vec<f64> {
    let mut results = vec![Vec::new(); cases.len()];
    let mut order: Vec<usize> = (0..cases.len()).collect();
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..rounds {
        random.shuffle(&mut order);
        for &index in &order {
            results[index].push(measure(&cases[index]));
        }
    }
    results.into_iter().map(median).collect()
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// Prints each case's figure, and its ratio to the first.
fn show(title: &str, unit: &str, cases: &[Case], values: &[f64]) {
    println!("{title}");
    let first = &cases[0].label;
    for (Case { label, .. }, value) in cases.iter().zip(values) {
        let ratio = value / values[0];
        println!("  {label:<30}{value:>12.3} {unit:<4}{ratio:>8.3} x {first}");
    }
}
