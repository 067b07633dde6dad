use proptest::prelude::*;

use super::{Reading, Series, Tally, Turns, Value};
use crate::time::Nanos;

const MS: u64 = 1_000_000;
const TICK: u64 = 4;

/// A window, with its times in milliseconds.
fn window(count: u64, enabled: u64, running: u64) -> Reading {
    Reading {
        count,
        enabled: Nanos(enabled * MS),
        running: Nanos(running * MS),
        ..Reading::ZERO
    }
}

fn tally(turns: Turns, windows: impl IntoIterator<Item = Reading>) -> Tally {
    let mut series = Series::new(turns);
    for window in windows {
        series.add(window);
    }
    series.take()
}

/// Counts `rates`, one for each millisecond, as group `own` of `groups`, read every `period` ms.
fn rotated(rates: &[u64], own: u64, groups: u64, period: usize) -> Tally {
    let seen: Vec<Option<u64>> = (0..)
        .zip(rates)
        .map(|(ms, &rate)| (ms / TICK % groups == own).then_some(rate))
        .collect();
    let read = |chunk: &[Option<u64>]| {
        window(
            chunk.iter().flatten().sum(),
            chunk.len() as u64,
            chunk.iter().flatten().count() as u64,
        )
    };
    tally(
        Turns::new(1.0 / groups as f64, Nanos((groups - 1) * TICK * MS)),
        seen.chunks(period).map(read),
    )
}

#[track_caller]
fn estimate(tally: Tally) -> (u64, f64) {
    let Value::Estimated {
        count,
        margin: Some(margin),
    } = tally.value()
    else {
        panic!("{tally:?}")
    };
    (count, margin)
}

#[test]
fn zero_never_stands_for_unknown() {
    let lost = |reading: Reading| Reading {
        lost: Nanos(10 * MS),
        ..reading
    };
    for (reading, value, share) in [
        (window(7, 10, 10), Value::Counted(7), 10_000),
        (window(0, 0, 0), Value::Counted(0), 10_000),
        (window(0, 10, 0), Value::NotCounted, 0),
        (
            window(0, 10, 5),
            Value::Estimated {
                count: 0,
                margin: None,
            },
            5_000,
        ),
        (
            window(100, 40, 10),
            Value::Estimated {
                count: 400,
                margin: Some(0.75),
            },
            2_500,
        ),
        (lost(window(7, 10, 10)), Value::Incomplete(7), 5_000),
        (lost(window(0, 0, 0)), Value::NotCounted, 0),
    ] {
        let tally = tally(Turns::default(), [reading]);
        assert_eq!(
            (tally.value(), tally.share()),
            (value, share),
            "{reading:?}"
        );
    }
}

#[test]
fn only_an_exact_count_has_a_full_share() {
    assert_eq!(
        tally(Turns::default(), [window(1, 1_000_000, 999_999)]).share(),
        9_999
    );
}

#[test]
fn scaling_does_not_overflow() {
    assert_eq!(
        estimate(tally(
            Turns::default(),
            [window(1 << 60, 3_600_000, 900_000)]
        ))
        .0,
        1 << 62
    );
    assert_eq!(
        estimate(tally(Turns::default(), [window(u64::MAX, 8, 4); 3])).0,
        u64::MAX
    );
}

#[test]
fn parts_are_scaled_before_they_are_summed() {
    let mut sum = tally(Turns::default(), [window(900, 10, 9)]);
    sum.merge(&tally(Turns::default(), [window(1, 10, 1)]));
    assert_eq!(estimate(sum).0, 1000 + 10);
}

#[test]
fn a_part_that_never_ran_is_guessed_and_all_in_doubt() {
    let mut sum = tally(Turns::default(), [window(300, 30, 30)]);
    sum.merge(&tally(Turns::default(), [window(0, 10, 0)]));
    assert_eq!(estimate(sum), (400, 0.25));
}

#[test]
fn a_gap_is_filled_from_the_glimpses_beside_it() {
    // 10 a millisecond, a gap, then 30: the gap gets 20, and the time before and after 10 and 30.
    let windows = [
        window(0, 2, 0),
        window(40, 4, 4),
        window(0, 8, 0),
        window(120, 4, 4),
        window(0, 1, 0),
    ];
    assert_eq!(
        estimate(tally(Turns::new(1.0 / 3.0, Nanos(8 * MS)), windows)).0,
        20 + 40 + 160 + 120 + 30
    );
}

#[test]
fn a_steady_rate_is_exact_with_a_margin_below_one_percent() {
    for (own, groups, period) in [(0, 2, 4), (1, 3, 11), (3, 4, 13), (2, 4, 16), (0, 4, 100)] {
        let (count, margin) = estimate(rotated(&[1000; 1000], own, groups, period));
        assert!(
            count == 1_000_000 && margin > 0.0 && margin < 0.009,
            "{count} ±{margin} at {period} ms"
        );
    }
}

#[test]
fn a_long_absence_widens_the_margin() {
    let turn = [window(400, 4, 4), window(0, 4, 0)];
    let windows = turn.repeat(12).into_iter().chain([window(0, 4, 0); 24]);
    assert!(estimate(tally(Turns::new(0.5, Nanos(4 * MS)), windows)).1 > 0.25);
}

#[test]
fn taking_starts_afresh_with_the_same_turns() {
    let mut series = Series::new(Turns::new(0.5, Nanos(4 * MS)));
    let mut interval = || {
        for count in [10, 90, 30] {
            series.add(window(count, 8, 4));
        }
        series.take()
    };
    assert_eq!(interval(), interval());
}

#[test]
fn on_phases_the_margin_is_honest_and_the_estimate_no_worse_than_scaling() {
    let mut random = fastrand::Rng::with_seed(1);
    for periods in [4..5, 5..15] {
        let runs = 3000;
        let mut covered = 0;
        let mut error = 0.0;
        let mut plain_error = 0.0;
        let mut margins = 0.0;
        for _ in 0..runs {
            let phases = (random.usize(0..2)..).take(random.usize(2..=5));
            let rates: Vec<u64> = phases
                .flat_map(|phase| vec![[500_000, 20][phase % 2]; random.usize(10..=45)])
                .collect();
            let groups = random.u64(2..=4);
            let tally = rotated(
                &rates,
                random.u64(0..groups),
                groups,
                random.usize(periods.clone()),
            );
            let truth = rates.iter().sum::<u64>() as f64;
            let (count, margin) = estimate(tally);
            covered += u32::from((count as f64 - truth).abs() <= margin * count as f64);
            error += (count as f64 / truth - 1.0).abs();
            plain_error +=
                (tally.raw as f64 * tally.enabled.as_f64() / tally.running.as_f64() / truth - 1.0)
                    .abs();
            margins += margin;
        }
        let figures = format!(
            "{periods:?}: {covered} covered, error {error}, plain {plain_error}, margins {margins}"
        );
        assert!(
            covered >= runs * 93 / 100 && margins <= 3.5 * error && error <= plain_error,
            "{figures}"
        );
    }
}

proptest! {
    #![proptest_config(crate::testing::seeded())]

    /// Events of one group share their times, so their sums and ratios must survive.
    #[test]
    fn the_estimate_is_linear_in_the_counts(
        windows in prop::collection::vec((0..1u64 << 30, 0..1u64 << 30, 1..9 * MS, 0..20 * MS), 1..40),
        coverage in 0.0..=1.0,
    ) {
        let scaled = |count: fn(u64, u64) -> u64| {
            let windows = windows.iter().map(|&(a, b, running, off)| {
                Reading { count: count(a, b), enabled: Nanos(running + off), running: Nanos(running), ..Reading::ZERO }
            });
            let tally = tally(Turns::new(coverage, Nanos(8 * MS)), windows);
            assert!(tally.scaled >= tally.raw && tally.variance.is_finite());
            tally.scaled
        };
        prop_assert!(scaled(|a, b| a + 3 * b).abs_diff(scaled(|a, _| a) + 3 * scaled(|_, b| b)) <= 3);
    }
}
