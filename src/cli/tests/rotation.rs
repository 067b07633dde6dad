//! Groups that take turns on the counters, or cannot get them.

use super::{FOURTEEN, column, stat, zen};
use crate::sys::scripted::{MS, Script};

#[test]
fn multiplexed_counts_are_scaled_marked_and_kept_in_the_order_typed() {
    // A count this large overflows 64 bits when multiplied by the time.
    let script = || Script {
        rate: |attr, _| attr.config[0] * 1_000_000_000,
        ..zen()
    };
    let printed = stat(script(), &format!("-x ';' -e {FOURTEEN}"));
    assert_eq!(column(&printed, 2).join(","), FOURTEEN);
    assert_eq!(column(&printed, 4), ["33.33"; 14]);
    for (count, code) in column(&printed, 0).into_iter().zip(0x20u64..) {
        assert!(
            count
                .parse::<u64>()
                .unwrap()
                .abs_diff(code * 1_200_000_000_000)
                < 100,
            "{count}"
        );
    }
    let text = stat(script(), &format!("-e {FOURTEEN}")).stderr;
    assert_eq!(
        text.lines()
            .filter(|line| line.contains("#  ±0.") && line.ends_with("(33.33%)"))
            .count(),
        14,
        "{text}"
    );
}

#[test]
fn a_group_that_can_never_run_is_explained_and_starves_nobody() {
    let script = || Script {
        held: (1, 0),
        ..zen()
    };
    let printed = stat(script(), "-x ';' -e '{r20,r21,r22,r23,r24,r25},r26'");
    assert!(
        printed.stderr.starts_with("# ")
            && printed.stderr.contains("'{r20,r21,r22,r23,r24},{r25}'"),
        "{}",
        printed.stderr
    );
    assert_eq!(
        column(&printed, 0),
        [vec!["<not counted>"; 6], vec!["1200000"]].concat()
    );
    assert_eq!(
        column(&printed, 4),
        [vec!["0.00"; 6], vec!["100.00"]].concat()
    );
    assert_eq!(
        column(
            &stat(script(), "-x ';' -e '{r20,r21,r22,r23,r24,r25}:W'"),
            0
        ),
        ["1200000"; 6]
    );
}

#[test]
fn counters_taken_away_mid_run_are_reported() {
    let printed = stat(
        Script {
            held: (3, 600 * MS),
            ..zen()
        },
        "-x ';' -e r20,r21,r22,r23",
    );
    assert!(printed.stderr.contains("taken away"), "{}", printed.stderr);
    assert!(
        printed.stderr.contains("smaller groups"),
        "{}",
        printed.stderr
    );
    // Half the run is counted whole. Four single events then share three counters, from when it is noticed.
    for share in column(&printed, 4) {
        assert!(
            (78.0..=87.5).contains(&share.parse::<f64>().unwrap()),
            "{share}"
        );
    }
    for count in column(&printed, 0) {
        assert!(
            count.parse::<u64>().unwrap().abs_diff(1_200_000) < 100,
            "{count}"
        );
    }
    let pinned = stat(
        Script {
            held: (6, 600 * MS),
            ..zen()
        },
        "-x ';' -e r20:D",
    );
    assert!(
        pinned.stderr.contains("lost its counters"),
        "{}",
        pinned.stderr
    );
    assert_eq!(column(&pinned, 0), ["<not counted>"]);
}
