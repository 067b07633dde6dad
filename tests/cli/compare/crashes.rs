//! Commands that die of a signal, in some of their runs or in all.

use serde_json::json;

use super::{document, measurement};
use crate::support::script::{Folder, assert_matches};
use crate::support::{Run, WORK};

/// A folder with `flaky`, which does 2,000 units or, every second time, dies before it has done any,
/// and `doomed`, which always dies after 1,000.
fn with_jobs() -> Folder {
    let folder = Folder::new();
    let flaky = "if rmdir odd 2>&-; then kill -KILL $$; fi; mkdir odd; ./work 2000";
    std::fs::write(folder.join("flaky"), flaky).unwrap();
    std::fs::write(folder.join("doomed"), "./work 1000; kill -KILL $$").unwrap();
    folder
}

#[test]
fn killed_runs_are_left_out_of_a_mean_whether_counted_now_or_saved() {
    let folder = with_jobs();
    for line in [
        "stat -r 4 -e WORK --save base.json ./work 1000",
        "stat -r 4 -e WORK --save flaky.json --ignore-failure sh flaky",
    ] {
        folder.pmuctl(line).run();
    }
    for (sides, status) in [
        (
            "-i -w 0 -r 4 -e WORK --save both './work 1000' 'sh flaky'",
            1,
        ),
        ("-i both", 1),
        ("-i base.json flaky.json", 1),
        ("base.json flaky.json", 2),
    ] {
        let line = format!("compare --json --fail-above WORK=5% {sides}");
        let ran = folder.pmuctl(&line).run();
        assert_eq!(ran.code, status, "{ran:#?}");
        let values = &measurement(&ran, 1, WORK)["values"];
        assert_eq!(*values, json!([2000.0, 2000.0]));
        assert_eq!(document(&ran)["commands"][1]["cut_short"], false);
        assert_matches(&ran.stderr, "for 2 runs, and leave out 2 that a signal");
    }
    let reported = folder.pmuctl("report -x, both").succeed();
    assert_matches(&reported.stdout, "\n# runs: 2\n2000,");
}

#[test]
fn a_command_that_always_dies_is_compared_and_marked() {
    let folder = with_jobs();
    let gate = "compare -i --fail-above WORK=5%";
    let line = format!("{gate} -r 3 -e WORK --save both './work 1000' 'sh doomed'");
    let ran = folder.pmuctl(&line).succeed();
    assert_matches(&ran.stdout, r"Command 2 \(3 runs, cut short\)");
    assert_matches(&ran.stdout, r"PASSED: .*\+0.00%.*a signal cut short");

    let again = folder.pmuctl(&format!("{gate} --json both")).succeed();
    assert_eq!(document(&again)["commands"][1]["cut_short"], true);
    assert_matches(&again.stderr, "partial: they are of 3 runs");
    assert!(!again.stderr.contains("1 run"), "{again:#?}");
}
