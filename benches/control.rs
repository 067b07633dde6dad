//! What 1,000 `enable` and `disable` pairs through `--control` take, beside perf.
//!
//!     cargo bench --bench control
//!
//! `PERF` may name the perf to run. This program is also the command that is counted.

use std::fs::File;
use std::io::{Read, Write};
use std::process::{Command, Stdio};
use std::time::Instant;
use std::{env, io};

use rustix::fs::{CWD, Mode, mkfifoat};

const PAIRS: usize = 1000;
const ROUNDS: usize = 11;
const EVENTS: &str = "page-faults,context-switches,cpu-migrations,minor-faults";

fn main() -> io::Result<()> {
    if env::args().any(|arg| arg == "--client") {
        return give_orders();
    }
    let perf = env::var("PERF").unwrap_or_else(|_| "perf".to_owned());
    let mut programs = vec![("pmuctl", env!("CARGO_BIN_EXE_pmuctl"), Vec::new())];
    match Command::new(&perf).arg("--version").output() {
        Ok(version) => {
            print!("{}", String::from_utf8_lossy(&version.stdout));
            programs.push(("perf", &perf, Vec::new()));
        }
        Err(_) => println!("perf is not installed, and is left out"),
    }
    for _ in 0..ROUNDS {
        for (_, program, times) in &mut programs {
            times.push(milliseconds_under(program)?);
        }
    }

    println!("{PAIRS} pairs with 4 software events, the median of {ROUNDS} rounds:");
    let mut medians = Vec::new();
    for (label, _, mut times) in programs {
        times.sort_by(f64::total_cmp);
        println!("  {label:8}{:8.1} ms", times[ROUNDS / 2]);
        medians.push(times[ROUNDS / 2]);
    }
    if let [ours, perfs] = medians[..] {
        println!("  pmuctl takes {:.2} x perf's time", ours / perfs);
    }
    Ok(())
}

fn milliseconds_under(program: &str) -> io::Result<f64> {
    let folder = tempfile::tempdir()?;
    for fifo in ["ctl", "ack"] {
        mkfifoat(CWD, folder.path().join(fifo), Mode::RUSR | Mode::WUSR)?;
    }
    let output = Command::new(program)
        .args([
            "stat",
            "-e",
            EVENTS,
            "-D",
            "-1",
            "--control",
            "fifo:ctl,ack",
            "--",
        ])
        .arg(env::current_exe()?)
        .arg("--client")
        .current_dir(&folder)
        .stderr(Stdio::null())
        .output()?;
    let printed = String::from_utf8_lossy(&output.stdout);
    printed.trim().parse().map_err(io::Error::other)
}

/// Prints how many milliseconds the orders took, each of which waits for its answer.
fn give_orders() -> io::Result<()> {
    let mut orders = File::options().write(true).open("ctl")?;
    let mut acks = File::open("ack")?;
    let start = Instant::now();
    for _ in 0..PAIRS {
        for order in ["enable\n", "disable\n"] {
            orders.write_all(order.as_bytes())?;
            acks.read_exact(&mut [0; 5])?;
        }
    }
    println!("{}", start.elapsed().as_secs_f64() * 1e3);
    Ok(())
}
