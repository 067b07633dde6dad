//! The accuracy of multiplexed counts, beside perf's, in the arm64 guest.
//!
//!     cargo bench --bench multiplexing -- [SEED [WORKLOADS [POSITION]]]
//!
//! Each workload has 2-5 phases of 10-45 ms, by turns in user mode and in the kernel. POSITION is
//! the place of `inst_retired:u` in the event list, from 0; without it, each run draws its own.
//! Anchors are off, since the one event whose count is known would be one of them, and exact.

#[path = "../tests/guest/mod.rs"]
mod driver;

use std::collections::HashMap;
use std::ops::RangeInclusive;

use driver::Printed;
use driver::arm64::{self as guest, KNOWN, events, instructions, while_pinned};

const EVENT_COUNTS: [usize; 5] = [7, 9, 12, 14, 24];
/// With 7 events pmuctl opens the same groups as perf, so that row stands apart.
const OVERALL: RangeInclusive<usize> = 9..=24;
/// How many counters another process holds.
const PINNED: [usize; 2] = [1, 3];

/// What each command printed in the guest, by its name.
type Results = HashMap<String, Printed>;

/// The benchmark's arguments.
struct Options {
    seed: u64,
    workloads: usize,
    position: Option<usize>,
}

impl Options {
    fn parse() -> Option<Self> {
        let mut numbers: Vec<usize> = Vec::new();
        for arg in std::env::args().skip(1) {
            if arg != "--bench" {
                numbers.push(arg.parse().ok()?);
            }
        }
        let options = Self {
            seed: *numbers.first().unwrap_or(&1) as u64,
            workloads: *numbers.get(1).unwrap_or(&24),
            position: numbers.get(2).copied(),
        };
        if numbers.len() > 3 || options.workloads == 0 {
            return None;
        }
        Some(options)
    }
}

/// A command with phases, and the number of instructions that it is known to run in user mode.
struct Workload {
    command: String,
    truth: f64,
}

impl Workload {
    fn random(random: &mut fastrand::Rng) -> Self {
        let mut command = "phases".to_owned();
        let mut user_ms = 0;
        let mut in_user_mode = random.usize(0..2) == 0;
        for _ in 0..random.usize(2..=5) {
            let ms = random.u32(10..=45);
            if in_user_mode {
                command += &format!(" u{ms}");
                user_ms += ms;
            } else {
                command += &format!(" k{ms}");
            }
            in_user_mode = !in_user_mode;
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
    pmuctl: f64,
    margin: f64,
    /// Whether the truth lies within the margin.
    covered: bool,
}

impl Trial {
    fn new(events: usize, truth: f64, perf: &Printed, pmuctl: &Printed) -> Self {
        let error = |count: Option<f64>| 100.0 * (count.unwrap_or(0.0) - truth).abs() / truth;
        let row = pmuctl.row(KNOWN);
        let count = row.count.unwrap_or(0.0);
        let margin = row.margin.unwrap_or(0.0);
        Self {
            events,
            perf: error(perf.row(KNOWN).count),
            pmuctl: error(row.count),
            margin,
            covered: (count - truth).abs() <= count * margin / 100.0,
        }
    }
}

/// The numbers in the lines that start with `prefix`.
fn numbers_after(prefix: &str, printed: &Printed) -> Vec<f64> {
    let lines = printed
        .text
        .lines()
        .filter_map(|line| line.strip_prefix(prefix));
    let words = lines.flat_map(str::split_whitespace);
    words.filter_map(|word| word.parse().ok()).collect()
}

fn main() {
    let Some(Options {
        seed,
        workloads: count,
        position,
    }) = Options::parse()
    else {
        eprintln!("usage: cargo bench --bench multiplexing -- [SEED [WORKLOADS [POSITION]]]");
        std::process::exit(2);
    };
    let mut random = fastrand::Rng::with_seed(seed);
    let workloads: Vec<Workload> = (0..count).map(|_| Workload::random(&mut random)).collect();

    let mut commands = fixed_commands();
    for size in EVENT_COUNTS {
        for (index, Workload { command, .. }) in workloads.iter().enumerate() {
            let drawn = random.usize(0..size);
            let list = events(size, position.unwrap_or(drawn).min(size - 1));
            commands.push((
                format!("perf {size} {index}"),
                format!("perf stat -e {list} -- {command}"),
            ));
            commands.push((
                format!("pmuctl {size} {index}"),
                format!("pmuctl stat --no-anchors -e {list} -- {command}"),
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
            let perf = &results[&format!("perf {size} {index}")];
            let pmuctl = &results[&format!("pmuctl {size} {index}")];
            trials.push(Trial::new(size, workload.truth, perf, pmuctl));
        }
    }
    println!("{KNOWN} on {count} workloads with phases, seed {seed}");
    print_accuracy(&trials);
    print_steady(&results);
    print_exact_and_pinned(&results);
}

/// The commands that do not depend on the seed, each after its name.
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
    for size in EVENT_COUNTS {
        commands.push((
            format!("steady {size}"),
            stat("--no-anchors", size, "phases u1000"),
        ));
    }
    for size in EVENT_COUNTS {
        commands.push((format!("cost {size}"), stat("", size, watched)));
    }
    for held in PINNED {
        let command = while_pinned(held, &stat("--no-anchors", 14, "phases u300"));
        commands.push((format!("pinned {held}"), command));
    }
    commands
}

fn print_accuracy(trials: &[Trial]) {
    println!("\n         mean error     pmuctl      truth     mean  mean ± over");
    println!("events     perf   pmuctl  / perf   within ±        ±   mean error");
    for size in EVENT_COUNTS {
        print_means(&size.to_string(), trials, size..=size);
    }
    print_means("9-24", trials, OVERALL);
}

/// Prints one row, for the trials whose number of events is among `sizes`.
fn print_means(label: &str, trials: &[Trial], sizes: RangeInclusive<usize>) {
    let chosen: Vec<&Trial> = trials
        .iter()
        .filter(|trial| sizes.contains(&trial.events))
        .collect();
    let mean =
        |of: fn(&Trial) -> f64| chosen.iter().copied().map(of).sum::<f64>() / chosen.len() as f64;
    let perf = mean(|trial| trial.perf);
    let pmuctl = mean(|trial| trial.pmuctl);
    let covered = mean(|trial| if trial.covered { 100.0 } else { 0.0 });
    let margin = mean(|trial| trial.margin);
    println!(
        "{label:>6} {perf:7.1}% {pmuctl:7.1}% {:7.2} {covered:9.0}% \
         {margin:7.1}% {:12.1}",
        pmuctl / perf,
        margin / pmuctl
    );
}

fn print_steady(results: &Results) {
    println!(
        "\nA steady loop of one second\nevents    error        ±   samples/s   share of a CPU"
    );
    for size in EVENT_COUNTS {
        let printed = &results[&format!("cost {size}")];
        let costs = numbers_after("cost ", printed);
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
    let exact = results["exact count"].row(KNOWN).count.unwrap();
    let alone = results["alone"].row(KNOWN).count.unwrap();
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
