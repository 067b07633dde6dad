//! The library under the AMD driver, used by a crate that lies outside the checkout.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::guest::driver::{SCRATCH, run_all};
use crate::support::Run;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn make_crate(folder: &Path) {
    let manifest = format!(
        "[package]\nname = \"client\"\nedition = \"2024\"\n\n\
         [dependencies]\npmuctl = {{ path = {ROOT:?}, default-features = false }}\n"
    );
    fs::write(folder.join("Cargo.toml"), manifest).unwrap();
    fs::copy(format!("{ROOT}/Cargo.lock"), folder.join("Cargo.lock")).unwrap();
    fs::create_dir(folder.join("src")).unwrap();
    fs::copy(
        format!("{ROOT}/tests/fixtures/client.rs"),
        folder.join("src/main.rs"),
    )
    .unwrap();
}

#[test]
#[ignore = "needs the x86 guest"]
fn a_crate_without_default_features_counts_from_two_threads() {
    let folder = tempfile::tempdir().unwrap();
    make_crate(folder.path());
    let target = format!("{SCRATCH}/client");
    let cargo = |args: &[&str]| {
        let mut command = Command::new(env!("CARGO"));
        command
            .args(args)
            .current_dir(&folder)
            .env("CARGO_TARGET_DIR", &target)
            .succeed()
    };
    cargo(&["build"]);
    let tree = cargo(&["tree", "--prefix", "none"]).stdout;
    let crates: Vec<&str> = tree
        .lines()
        .filter_map(|line| line.split(' ').next())
        .collect();
    assert!(crates.contains(&"perf-event-open-sys"), "{tree}");
    for unwanted in ["clap", "comfy-table", "indicatif", "crossterm", "ratatui"] {
        assert!(!crates.contains(&unwanted), "{tree}");
    }

    let program = format!("{target}/debug/client");
    // With one CPU the threads' rates are steady. Under --icount, several would run in turns.
    let options = ["--cpu", "zen4", "--smp", "1", "--icount", "--add", &program];
    let printed = run_all("x86-guest", &options, &["client".to_owned()]).remove(0);
    let lines: Vec<&str> = printed.text.lines().collect();
    assert_eq!((printed.code, lines.len()), (0, 4), "{}", printed.text);
    assert_eq!(lines[..2], ["1000", "2500"]);
    // Twelve events on six counters are each counted for half of the time.
    for (line, truth) in lines[2..].iter().zip([3e6, 5e6]) {
        let numbers: Vec<f64> = line.split(' ').map(|word| word.parse().unwrap()).collect();
        let [count, margin, share] = numbers[..] else {
            panic!("not an estimate: {line}")
        };
        assert!(
            (count - truth).abs() <= margin * count && margin < 0.2,
            "{line}"
        );
        assert!((0.4..0.6).contains(&share), "{line}");
    }
}
