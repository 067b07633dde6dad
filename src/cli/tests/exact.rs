//! The passes of `--exact`.

use super::{FOURTEEN, column, stat, zen};
use crate::sys::scripted::{Chip, MS, Script};

#[test]
fn exact_counts_every_event_all_the_time() {
    let phases = Script {
        duration: 30 * MS,
        rate: |_, time| if time < 7 * MS { 5000 } else { 0 },
        ..zen()
    };
    let printed = stat(phases, &format!("-x ';' --exact -e {FOURTEEN}"));
    assert_eq!(
        (column(&printed, 0), column(&printed, 4)),
        (vec!["35000"; 14], vec!["100.00"; 14])
    );
    assert!(!printed.stderr.contains("# "), "{}", printed.stderr);
}

#[test]
fn exact_keeps_a_hybrid_events_parts_in_one_pass() {
    let printed = stat(
        Script::new(Chip::Hybrid),
        "-x ';' --exact -e cpu_core/r1/,cpu_core/r2/,r21,r22,r23,r24,r25,r26",
    );
    assert_eq!(
        column(&printed, 0),
        [vec!["900000"; 2], vec!["1200000"; 6]].concat()
    );
    assert_eq!(column(&printed, 4), ["100.00"; 8]);
}

#[test]
fn exact_runs_the_hooks_around_every_pass_and_marks_a_rate_over_another_passs_time() {
    let log = tempfile::NamedTempFile::new().unwrap();
    let hooks = format!(
        "--pre 'echo pre >>{0}' --post 'echo post >>{0}'",
        log.path().display()
    );
    let printed = stat(
        zen(),
        &format!("-x ';' --exact {hooks} -e '{{r1,r2,r4,r5,r6,r7}}' -M rate=r20/duration_time"),
    );
    assert_eq!(
        std::fs::read_to_string(log.path()).unwrap(),
        "pre\npost\n".repeat(2)
    );
    assert!(
        printed.stderr.contains("rate: an estimate"),
        "{}",
        printed.stderr
    );
}
