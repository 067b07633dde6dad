//! The library as a Criterion measurement, in tests/fixtures/criterion.rs.

use std::process::Command;

use crate::support::Run;
use crate::support::script::assert_matches;

#[test]
#[ignore = "needs the criterion crate, and a build of its own"]
fn a_benchmark_reports_an_event_in_place_of_time() {
    let results = tempfile::tempdir().unwrap();
    let mut cargo = Command::new(env!("CARGO"));
    cargo
        .args(["run", "--no-default-features", "--features", "criterion"])
        .args(["--example", "criterion", "--target-dir"])
        .arg(
            std::path::Path::new(env!("CARGO_TARGET_TMPDIR"))
                .parent()
                .unwrap(),
        )
        .env("CRITERION_HOME", results.path())
        .current_dir(env!("CARGO_MANIFEST_DIR"));
    // The second run is compared with the first, although neither has any spread.
    for _ in 0..2 {
        let printed = cargo.succeed().stdout;
        assert_matches(&printed, r"time: +\[.* 8\.0\d+ page-faults(:u)? .*\]");
        assert_matches(
            &printed,
            r"thrpt: +\[.* 2\.0\d+ page-faults(:u)?/element .*\]",
        );
    }
}
