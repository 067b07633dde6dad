//! The accuracy of multiplexed counts, beside perf's, in the arm64 guest.
//!
//!     cargo bench --bench multiplexing -- [SEED [WORKLOADS [POSITION]]]
//!
//! Each workload has 2-5 phases of 10-45 ms, by turns in user mode and in the kernel. POSITION is
//! the place of `inst_retired:u` in the event list, from 0; without it, each run draws its own.

#[path = "../tests/guest/mod.rs"]
mod driver;

use std::collections::HashMap;

use driver::Printed;
use driver::arm64::{self as guest, KNOWN, events, instructions, while_pinned};

const EVENT_COUNTS: [usize; 5] = [7, 9, 12, 14, 24];
/// With 7 events pmuctl opens the same groups as perf, so that row stands apart.
const OVERALL: std::ops::RangeFrom<usize> = 9..;
const PINNED: [usize; 2] = [1, 3];

type Results = HashMap<String, Printed>;

struct Workload {
    command: String,
    truth: f64,
}

impl Workload {
    fn random(random: &mut fastrand::Rng) -> Self {
        let (mut command, mut user_ms, first) = ("phases".to_owned(), 0, random.usize(0..2));
        for phase in first..first + random.usize(2..=5) {
            let (in_user_mode, ms) = (phase % 2 == 0, random.u32(10..=45));
            command += &format!(" {}{ms}", if in_user_mode { 'u' } else { 'k' });
            user_ms += if in_user_mode { ms } else { 0 };
        }
        Self {
            command,
            truth: instructions(user_ms),
        }
    }
}

/// One workload under one event list. Errors and the margin are percentages.
struct Trial {
    events: usize,
    perf: f64,
    /// pmuctl's own raw count, scaled by enabled over running time.
    plain: f64,
    pmuctl: f64,
    margin: f64,
    covered: bool,
}

impl Trial {
    fn new(events: usize, truth: f64, perf: &Printed, pmuctl: &Printed) -> Self {
        let error = |count: Option<f64>| 100.0 * (count.unwrap_or(0.0) - truth).abs() / truth;
        let row = pmuctl.row(KNOWN);
        let (count, margin) = (row.count.unwrap_or(0.0), row.margin.unwrap_or(0.0));
        let verbose = pmuctl
            .text
            .lines()
            .find_map(|line| line.strip_prefix(KNOWN)?.strip_prefix(": "));
        let numbers: Vec<f64> = verbose
            .unwrap()
            .split_whitespace()
            .filter_map(|word| word.parse().ok())
            .collect();
        let [raw, enabled, running] = numbers[..] else {
            panic!("no raw count in:\n{}", pmuctl.text)
        };
        Self {
            events,
            perf: error(perf.row(KNOWN).count),
            plain: error((running > 0.0).then(|| raw * enabled / running)),
            pmuctl: error(row.count),
            margin,
            covered: (count - truth).abs() <= count * margin / 100.0,
        }
    }
}

fn main() {
    let numbers = std::env::args()
        .skip(1)
        .filter(|arg| arg != "--bench")
        .map(|arg| arg.parse::<usize>());
    let numbers = numbers
        .collect::<Result<Vec<_>, _>>()
        .ok()
        .filter(|all| all.len() <= 3 && all.get(1) != Some(&0));
    let Some(numbers) = numbers else {
        eprintln!("usage: cargo bench --bench multiplexing -- [SEED [WORKLOADS [POSITION]]]");
        std::process::exit(2);
    };
    let (seed, count, position) = (
        *numbers.first().unwrap_or(&1),
        *numbers.get(1).unwrap_or(&24),
        numbers.get(2),
    );
    let mut random = fastrand::Rng::with_seed(seed as u64);
    let workloads: Vec<Workload> = (0..count).map(|_| Workload::random(&mut random)).collect();

    let mut commands = fixed_commands();
    for size in EVENT_COUNTS {
        for (index, Workload { command, .. }) in workloads.iter().enumerate() {
            let list = events(
                size,
                position.map_or(random.usize(0..size), |&position| position.min(size - 1)),
            );
            commands.push((
                format!("perf {size} {index}"),
                format!("perf stat -e {list} -- {command}"),
            ));
            commands.push((
                format!("pmuctl {size} {index}"),
                format!("pmuctl stat -v -e {list} -- {command}"),
            ));
        }
    }
    let results = guest::boot(
        &format!("--icount --perf --timeout {}", 600 + 120 * count),
        &commands,
    );

    let mut trials = Vec::new();
    for size in EVENT_COUNTS {
        for (index, workload) in workloads.iter().enumerate() {
            let [perf, pmuctl] =
                ["perf", "pmuctl"].map(|tool| &results[&format!("{tool} {size} {index}")]);
            trials.push(Trial::new(size, workload.truth, perf, pmuctl));
        }
    }
    println!("{KNOWN} on {count} workloads with phases, seed {seed}");
    print_accuracy(&trials);
    print_steady(&results);
    print_exact_and_pinned(&results);
}

fn fixed_commands() -> Vec<(String, String)> {
    let stat = |options: &str, size: usize, command: &str| {
        format!(
            "pmuctl stat {options} -e {} -- {command}",
            events(size, size / 2)
        )
    };
    // schedstat holds pmuctl's CPU time and how often it has been woken.
    let watched = "sh -c 'cost() { read -r line </proc/$PPID/schedstat; echo cost $line; }; cost; phases u1000; cost'";
    let mut commands = vec![
        ("alone".to_owned(), stat("", 1, "phases u30 k20 u20")),
        (
            "exact".to_owned(),
            stat("--exact", 24, "sh -c 'echo pass; exec phases u30 k20 u20'"),
        ),
        (
            "exact count".to_owned(),
            stat("--exact", 24, "phases u30 k20 u20"),
        ),
    ];
    commands.extend(
        EVENT_COUNTS.map(|size| (format!("steady {size}"), stat("", size, "phases u1000"))),
    );
    commands.extend(EVENT_COUNTS.map(|size| (format!("cost {size}"), stat("", size, watched))));
    commands.extend(PINNED.map(|held| {
        (
            format!("pinned {held}"),
            while_pinned(held, &stat("", 14, "phases u300")),
        )
    }));
    commands
}

fn print_accuracy(trials: &[Trial]) {
    println!(
        "\n         mean error                  pmuctl over       truth     mean  mean ± over"
    );
    println!("events     perf    plain   pmuctl    perf   plain   within ±        ±   mean error");
    let line = |label: &str, wanted: &dyn Fn(usize) -> bool| {
        let chosen: Vec<&Trial> = trials.iter().filter(|trial| wanted(trial.events)).collect();
        let mean = |of: fn(&Trial) -> f64| {
            chosen.iter().map(|trial| of(trial)).sum::<f64>() / chosen.len() as f64
        };
        let (perf, plain, pmuctl) = (
            mean(|trial| trial.perf),
            mean(|trial| trial.plain),
            mean(|trial| trial.pmuctl),
        );
        let (covered, margin) = (
            mean(|trial| if trial.covered { 100.0 } else { 0.0 }),
            mean(|trial| trial.margin),
        );
        println!(
            "{label:>6} {perf:7.1}% {plain:7.1}% {pmuctl:7.1}% {:7.2} {:7.2} {covered:9.0}% {margin:7.1}% {:12.1}",
            pmuctl / perf,
            pmuctl / plain,
            margin / pmuctl
        );
    };
    EVENT_COUNTS
        .iter()
        .for_each(|size| line(&size.to_string(), &|events| events == *size));
    line("9-24", &|events| OVERALL.contains(&events));
    println!("plain: pmuctl's groups, scaled as perf scales");
}

fn print_steady(results: &Results) {
    println!(
        "\nA steady loop of one second\nevents    error        ±   samples/s   share of a CPU"
    );
    for size in EVENT_COUNTS {
        let printed = &results[&format!("cost {size}")];
        let costs = printed
            .text
            .lines()
            .filter_map(|line| line.strip_prefix("cost "));
        let costs: Vec<f64> = costs
            .flat_map(str::split_whitespace)
            .map(|word| word.parse().unwrap())
            .collect();
        let [cpu_before, _, wakes_before, cpu, _, wakes] = costs[..] else {
            panic!("{}", printed.text)
        };
        let row = results[&format!("steady {size}")].row(KNOWN);
        println!(
            "{size:6} {:7.2}% {:7.1}% {:11} {:15.2}%",
            100.0 * (row.count.unwrap() / instructions(1000) - 1.0).abs(),
            row.margin.unwrap(),
            wakes - wakes_before,
            100.0 * (cpu - cpu_before) / 1e9
        );
    }
}

fn print_exact_and_pinned(results: &Results) {
    let [exact, alone] =
        ["exact count", "alone"].map(|name| results[name].row(KNOWN).count.unwrap());
    let passes = results["exact"]
        .text
        .lines()
        .filter(|line| *line == "pass")
        .count();
    let error = 100.0 * (exact - alone).abs() / alone;
    println!(
        "\n--exact with 24 events: {passes} passes, {error:.4}% from a run that counts {KNOWN} alone"
    );
    for held in PINNED {
        let printed = &results[&format!("pinned {held}")];
        assert_eq!(printed.code, 0, "{}", printed.text);
        let rows = printed.rows(|name| name.ends_with(":u"));
        println!(
            "14 events, {held} of 6 counters pinned by another process: {} ran, for at least {:.0}% of the time; error {:.2}%",
            rows.iter().filter(|row| row.count.is_some()).count(),
            rows.iter().map(|row| row.share).fold(100.0, f64::min),
            100.0 * (printed.row(KNOWN).count.unwrap_or(0.0) / instructions(300) - 1.0).abs()
        );
    }
}
