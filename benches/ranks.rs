//! Merges the files of 10,000 ranks, beside the time that it takes only to read them.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use serde_json::Value;

const PMUCTL: &str = env!("CARGO_BIN_EXE_pmuctl");
const RANKS: u64 = 10_000;
const ROUNDS: usize = 7;

fn main() {
    let folder = tempfile::tempdir().unwrap();
    let names = write_ranks(folder.path());
    let bytes = fs::metadata(folder.path().join(&names[0])).unwrap().len();
    let mut reads = Vec::new();
    let mut merges = Vec::new();
    for _ in 0..ROUNDS {
        reads.push(seconds(|| read_all(folder.path(), &names)));
        merges.push(seconds(|| {
            merge(&mut Command::new(PMUCTL), folder.path(), &names)
        }));
    }
    let read = median(reads);
    let merged = median(merges);

    let mut timed = Command::new("time");
    timed.args(["-f", "%M", "-o", "peak", PMUCTL]);
    merge(&mut timed, folder.path(), &names);
    let peak = fs::read_to_string(folder.path().join("peak")).unwrap();
    let kibibytes: f64 = peak.trim().parse().unwrap();

    println!("{RANKS} files of {bytes} bytes, median of {ROUNDS} rounds");
    println!("only reading them  {read:.3} s");
    println!(
        "pmuctl report      {merged:.3} s, {:.1} times that",
        merged / read
    );
    println!("its peak memory    {:.1} MB", kibibytes * 1024.0 / 1e6);
}

/// Writes copies of a real run with the default events, and returns their names. Rank N has N page
/// faults.
fn write_ranks(folder: &Path) -> Vec<String> {
    let mut stat = Command::new(PMUCTL);
    stat.args(["stat", "--save", "real.json", "true"])
        .current_dir(folder)
        .stderr(Stdio::null());
    assert!(stat.status().unwrap().success());
    let mut run: Value =
        serde_json::from_slice(&fs::read(folder.join("real.json")).unwrap()).unwrap();
    let is_faults = |event: &Value| event["name"].as_str().unwrap().starts_with("page-faults");
    let events = run["events"].as_array().unwrap();
    let faults = events.iter().position(is_faults).unwrap();

    run["job_size"] = RANKS.into();
    let mut names = Vec::new();
    for rank in 0..RANKS {
        run["rank"] = rank.into();
        run["runs"][0]["total"]["counts"][faults]["tally"]["raw"] = rank.into();
        let name = format!("run.{rank}.json");
        fs::write(folder.join(&name), run.to_string()).unwrap();
        names.push(name);
    }
    names
}

fn read_all(folder: &Path, names: &[String]) {
    for name in names {
        fs::read(folder.join(name)).unwrap();
    }
}

/// Runs `report` on the files, and checks the sum of their page faults.
fn merge(pmuctl: &mut Command, folder: &Path, names: &[String]) {
    let output = pmuctl
        .args(["report", "-x,"])
        .args(names)
        .current_dir(folder)
        .output();
    let output = output.expect("this benchmark needs GNU time");
    let sum = format!("\n{},,page-faults", RANKS * (RANKS - 1) / 2);
    assert!(
        String::from_utf8_lossy(&output.stdout).contains(&sum),
        "{output:?}"
    );
}

fn seconds(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64()
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}
