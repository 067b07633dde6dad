//! What `pmuctl watch` costs: its share of a CPU, and whether its memory grows.
//!
//!     cargo bench --bench watch -- [cpu] [memory]
//!
//! Run it as root on a quiet machine that has `script`, from bsdutils. `PMUCTL_BENCH_SECONDS` sets
//! how long each case lasts.

use std::io::Write;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use tempfile::NamedTempFile;

const PMUCTL: &str = env!("CARGO_BIN_EXE_pmuctl");
/// Start-up is over by then, and is measured by the `speed` benchmark.
const SETTLING: Duration = Duration::from_secs(2);
/// A command that starts a few hundred short processes each second.
const CHURN: &str = "sh -c 'while :; do sleep 0.002; done'";
const CHATTER: &str = "sh -c 'while :; do seq 100; sleep 0.1; done'";

fn main() {
    let parts: Vec<String> = env::args().skip(1).filter(|arg| arg != "--bench").collect();
    let is_wanted = |part: &str| parts.is_empty() || parts.iter().any(|wanted| wanted == part);
    let seconds = env::var("PMUCTL_BENCH_SECONDS").map_or(20, |text| text.parse().unwrap());
    let length = Duration::from_secs(seconds);
    if is_wanted("cpu") {
        cpu(length);
    }
    if is_wanted("memory") {
        memory(length);
    }
}

/// `stat -I` prints the same counts on the same terminal, and so shows what the screen adds.
fn cpu(length: Duration) {
    println!("Share of one CPU at the default interval, on 160 x 50:");
    println!("{:>8} {:>8} {:>7}  flags", "watch", "stat -I", "x stat");
    for flags in ["-a", "-a -A", "-a --per-thread", &format!("-- {CHATTER}")] {
        let watch = share_of_a_cpu(&format!("watch {flags}"), length);
        let stat = share_of_a_cpu(&format!("stat -I 1000 {flags}"), length);
        println!("{watch:>7.3}% {stat:>7.3}% {:>7.2}  {flags}", watch / stat);
    }
}

fn share_of_a_cpu(line: &str, length: Duration) -> f64 {
    let running = OnTerminal::start(line);
    let before = running.cpu_time();
    let start = Instant::now();
    thread::sleep(length);
    100.0 * (running.cpu_time() - before).as_secs_f64() / start.elapsed().as_secs_f64()
}

/// A short interval packs hours of the default one into seconds.
fn memory(length: Duration) {
    println!("Anonymous memory in kB, after each quarter of {length:?}:");
    for flags in [
        "-I 1 -a -A".to_owned(),
        "-I 10 -a --per-thread".to_owned(),
        format!("-I 10 -- {CHATTER}"),
        format!("-I 10 --per-thread -- {CHURN}"),
    ] {
        let running = OnTerminal::start(&format!("watch {flags}"));
        let mut sizes = Vec::new();
        for _ in 0..4 {
            thread::sleep(length / 4);
            sizes.push(running.anonymous_kilobytes());
        }
        let growth = sizes[3] as f64 / sizes[0] as f64;
        println!("{sizes:>6?}  {growth:.2} x  {flags}");
    }
}

/// This is pmuctl on a terminal whose output is thrown away. Dropping it presses Ctrl-C.
struct OnTerminal {
    script: Child,
    /// pmuctl's folder in /proc.
    process: String,
}

impl OnTerminal {
    fn start(line: &str) -> Self {
        let pid_file = NamedTempFile::new().unwrap();
        let path = pid_file.path().display();
        let shell_line = format!("stty cols 160 rows 50; echo $$ >{path}; exec '{PMUCTL}' {line}");
        let mut script = Command::new("script")
            .args(["-qec", &shell_line, "/dev/null"])
            .envs([("TERM", "xterm"), ("SHELL", "/bin/sh")])
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .spawn()
            .expect("script, from bsdutils");
        thread::sleep(SETTLING);
        assert!(
            script.try_wait().unwrap().is_none(),
            "`pmuctl {line}` failed"
        );
        let pid = fs::read_to_string(&pid_file).unwrap();
        Self {
            script,
            process: format!("/proc/{}", pid.trim()),
        }
    }

    /// That of all its threads, and none of its command's.
    fn cpu_time(&self) -> Duration {
        let mut total = Duration::ZERO;
        for task in fs::read_dir(format!("{}/task", self.process)).unwrap() {
            let schedstat = fs::read_to_string(task.unwrap().path().join("schedstat")).unwrap();
            total += Duration::from_nanos(first_number(&schedstat));
        }
        total
    }

    fn anonymous_kilobytes(&self) -> u64 {
        let status = fs::read_to_string(format!("{}/status", self.process)).unwrap();
        let (_, rest) = status.split_once("RssAnon:").unwrap();
        first_number(rest)
    }
}

impl Drop for OnTerminal {
    fn drop(&mut self) {
        let keyboard = self.script.stdin.as_mut().unwrap();
        keyboard.write_all(b"\x03").unwrap();
        self.script.wait().unwrap();
    }
}

fn first_number(text: &str) -> u64 {
    text.split_whitespace().next().unwrap().parse().unwrap()
}
