//! Runs that the first release saved must print exactly as that release printed them.
//!
//! tests/fixtures/released/README.md says how the files were made. They are never regenerated.

use std::fs;
use std::path::Path;

use crate::support::{Run, pmuctl};

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/released");

/// Text, `-x` and `-j`, each with the ending of the files that hold what was printed.
const FORMATS: [(&str, &[&str]); 3] = [("txt", &[]), ("csv", &["-x,"]), ("jsonl", &["-j"])];

/// Holds `report` with these arguments to `printed/NAME.*`, which has stderr and then stdout.
#[track_caller]
fn prints_as_released(name: &str, arguments: &str) {
    for (ending, flags) in FORMATS {
        let ran = pmuctl(["report"])
            .args(flags)
            .args(arguments.split(' '))
            .current_dir(FOLDER)
            .succeed();
        let file = format!("printed/{name}.{ending}");
        let expected = fs::read_to_string(Path::new(FOLDER).join(&file)).unwrap();
        let printed = format!("{}--- stdout\n{}", ran.stderr, ran.stdout);
        assert_eq!(printed, expected, "{file}");
    }
}

#[test]
fn intervals() {
    prints_as_released("intervals", "intervals.json");
}

#[test]
fn repeats() {
    prints_as_released("repeats", "repeats.json");
}

#[test]
fn rows_for_cpus_and_cores() {
    prints_as_released("per-cpu", "per-cpu.json");
    prints_as_released("per-core", "per-core.json");
}

#[test]
fn metrics() {
    prints_as_released("metrics", "metrics.json");
    prints_as_released("metrics-only", "--metric-only per-core.json");
}

#[test]
fn estimates() {
    prints_as_released("estimates", "../run-v1.json");
    prints_as_released("estimates-unscaled", "--no-scale ../run-v1.json");
}

#[test]
fn ranks() {
    prints_as_released("ranks", "rank-0.json rank-2.json");
    prints_as_released("one-rank", "rank-2.json");
}
