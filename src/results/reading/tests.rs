use proptest::prelude::*;

use super::{RateSeries, Reading, Tally, Turns, Value, Work};
use crate::time::Nanos;

const TICK: Nanos = Nanos::from_millis(4);

/// A window, with its times in milliseconds.
fn window(count: u64, enabled: u64, running: u64) -> Reading {
    Reading {
        count,
        enabled: Nanos::from_millis(enabled),
        running: Nanos::from_millis(running),
        ..Reading::ZERO
    }
}

fn series(groups: usize) -> RateSeries {
    RateSeries::new(Turns {
        tick: TICK,
        gap: TICK * (groups as u64 - 1),
    })
}

/// The tally of one of two groups, with no anchor.
fn tally(windows: impl IntoIterator<Item = Reading>) -> Tally {
    let mut series = series(2);
    for window in windows {
        series.add(window, None);
    }
    series.take(None)
}

/// What an event and the anchors count in one tick.
#[derive(Clone, Copy)]
struct Tick {
    count: u64,
    instructions: u64,
    cycles: u64,
}

impl Tick {
    fn of(count: u64) -> Self {
        Self {
            count,
            instructions: 1_000_000,
            cycles: 1_000_000,
        }
    }

    fn work(self) -> Work {
        Work {
            instructions: self.instructions,
            cycles: Some(self.cycles),
        }
    }
}

/// The series of the first of `groups` groups, which is read at every tick.
fn rotated(ticks: &[Tick], groups: usize) -> RateSeries {
    let mut series = series(groups);
    for (index, tick) in ticks.iter().enumerate() {
        if index % groups == 0 {
            series.add(window(tick.count, 4, 4), Some(tick.work()));
        } else {
            let idle = Work {
                instructions: 0,
                cycles: Some(0),
            };
            series.add(window(0, 4, 0), Some(idle));
        }
    }
    series
}

fn whole(ticks: &[Tick]) -> Option<Work> {
    Some(Work {
        instructions: ticks.iter().map(|tick| tick.instructions).sum(),
        cycles: Some(ticks.iter().map(|tick| tick.cycles).sum()),
    })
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
        lost: Nanos::from_millis(10),
        ..reading
    };
    let estimated = |count, margin| Value::Estimated { count, margin };
    for (reading, value, share) in [
        (window(7, 10, 10), Value::Counted(7), 10_000),
        (window(0, 0, 0), Value::Counted(0), 10_000),
        (window(0, 10, 0), Value::NotCounted, 0),
        (window(0, 10, 5), estimated(0, None), 5_000),
        (window(300, 40, 30), estimated(400, None), 7_500),
        (window(100, 40, 10), estimated(400, None), 2_500),
        (lost(window(7, 10, 10)), Value::Incomplete(7), 5_000),
        (lost(window(0, 0, 0)), Value::NotCounted, 0),
    ] {
        let tally = tally([reading]);
        assert_eq!(
            (tally.value(), tally.share()),
            (value, share),
            "{reading:?}"
        );
    }
}

#[test]
fn only_an_exact_count_has_a_full_share() {
    assert_eq!(tally([window(1, 1_000_000, 999_999)]).share(), 9_999);
}

#[test]
fn scaling_does_not_overflow() {
    let long = tally([window(1 << 60, 3_600_000, 900_000)]);
    assert_eq!(long.value().count(), Some(1 << 62));
    assert_eq!(estimate(tally([window(u64::MAX, 8, 4); 3])).0, u64::MAX);
}

#[test]
fn parts_are_scaled_before_they_are_summed() {
    let mut sum = tally([window(900, 10, 9)]);
    sum.merge(&tally([window(1, 10, 1)]));
    assert_eq!(estimate(sum).0, 1000 + 10);
}

#[test]
fn a_part_that_never_ran_is_guessed_and_all_in_doubt() {
    let mut sum = tally([window(300, 30, 30)]);
    sum.merge(&tally([window(0, 10, 0)]));
    let unbounded = Value::Estimated {
        count: 400,
        margin: None,
    };
    assert_eq!(sum.value(), unbounded);

    // Beside a part that was seen often, the guess is a quarter of the whole, and the bar a little more.
    let mut sum = tally([window(40, 8, 4); 150]);
    sum.merge(&tally([window(0, 400, 0)]));
    let (count, margin) = estimate(sum);
    assert!(
        count == 16_000 && (0.25..0.251).contains(&margin),
        "{count} ±{margin}"
    );
}

#[test]
fn with_no_anchor_the_estimate_is_perfs() {
    let windows = [
        window(0, 2, 0),
        window(40, 4, 4),
        window(0, 9, 0),
        window(120, 5, 4),
    ];
    assert_eq!(estimate(tally(windows)).0, 160 * 20 / 8);
}

#[test]
fn a_steady_rate_is_exact_with_a_margin_below_one_percent() {
    let ticks = [Tick::of(4000); 250];
    for groups in 2..=4 {
        for whole in [None, whole(&ticks)] {
            let (count, margin) = estimate(rotated(&ticks, groups).take(whole));
            assert_eq!(count, 1_000_000);
            assert!(0.0 < margin && margin < 0.009, "±{margin} in {groups}");
        }
    }
}

#[test]
fn a_long_absence_widens_the_margin() {
    let turn = [window(400, 4, 4), window(0, 4, 0)];
    let windows = turn.repeat(12).into_iter().chain([window(0, 4, 0); 24]);
    assert!(estimate(tally(windows)).1 > 0.25);
}

#[test]
fn taking_starts_afresh_with_the_same_turns() {
    let mut series = series(2);
    let mut interval = || {
        for count in [10, 90, 30] {
            series.add(window(count, 8, 4), None);
        }
        series.take(None)
    };
    assert_eq!(interval(), interval());
}

#[test]
fn cycles_see_the_pauses_that_time_does_not() {
    // The CPU is idle for two of every three ticks, and just when the event is off the counters.
    let idle = Tick {
        count: 0,
        instructions: 0,
        cycles: 0,
    };
    let ticks = [Tick::of(1000), idle, idle].repeat(50);
    assert_eq!(estimate(rotated(&ticks, 3).take(whole(&ticks))).0, 50_000);
    assert_eq!(estimate(rotated(&ticks, 3).take(None)).0, 150_000);
}

#[test]
fn instructions_correct_an_event_that_follows_them() {
    // There is one event in 100 instructions, and the ticks that it misses retire twice as many.
    let mut random = fastrand::Rng::with_seed(1);
    let mut ticks = Vec::new();
    for index in 0..250 {
        let count = random.u64(5_000..15_000) * (1 + index % 2);
        ticks.push(Tick {
            instructions: 100 * count,
            ..Tick::of(count)
        });
    }
    let truth = ticks.iter().map(|tick| tick.count).sum::<u64>() as f64;
    let anchored = estimate(rotated(&ticks, 2).take(whole(&ticks))).0 as f64;
    let plain = estimate(rotated(&ticks, 2).take(None)).0 as f64;
    assert!(
        (anchored / truth - 1.0).abs() < 0.01,
        "{anchored} of {truth}"
    );
    assert!(plain < 0.75 * truth, "{plain} of {truth}");
}

#[test]
fn a_pause_that_only_the_anchors_saw_is_within_the_margin() {
    // The program is in the kernel for three ticks, and none of them is the event's turn.
    let mut ticks = [Tick::of(4000); 52];
    for tick in &mut ticks[21..24] {
        (tick.count, tick.instructions) = (0, 0);
    }
    let (count, margin) = estimate(rotated(&ticks, 4).take(whole(&ticks)));
    let error = (count as f64 - 49.0 * 4000.0).abs() / count as f64;
    assert!(error <= margin && margin < 0.1, "{error} off, ±{margin}");
}

#[test]
fn repeats_do_not_shrink_the_margin() {
    let run = tally([10, 90, 30].map(|count| window(1000 * count, 8, 4)));
    let glimpse = tally([window(100, 12, 4)]);
    let mut runs = run;
    let mut glimpses = glimpse;
    for _ in 1..20 {
        runs.repeat(&run);
        glimpses.repeat(&glimpse);
    }
    assert!((estimate(runs).1 / estimate(run).1 - 1.0).abs() < 1e-9);
    let unbounded = Value::Estimated {
        count: 20 * 300,
        margin: None,
    };
    assert_eq!(glimpses.value(), unbounded);
}

/// A run of 50 ticks or more, in a few phases whose rates jitter by up to a half.
fn jittering_phases(random: &mut fastrand::Rng) -> Vec<Tick> {
    let mut ticks = Vec::new();
    for _ in 0..random.usize(2..=5) {
        let level = random.u64(1_000..100_000);
        for _ in 0..random.usize(25..=60) {
            ticks.push(Tick::of(random.u64(level / 2..level * 3 / 2)));
        }
    }
    ticks
}

#[test]
fn on_jittering_phases_the_margin_holds_and_is_not_wasteful() {
    const RUNS: u32 = 1000;
    let mut random = fastrand::Rng::with_seed(1);
    let mut held = 0;
    let mut errors = 0.0;
    let mut margins = 0.0;
    for _ in 0..RUNS {
        let ticks = jittering_phases(&mut random);
        let truth = ticks.iter().map(|tick| tick.count).sum::<u64>() as f64;
        let (count, margin) = estimate(rotated(&ticks, random.usize(2..=4)).take(whole(&ticks)));
        let error = (count as f64 - truth).abs() / count as f64;
        held += u32::from(error <= margin);
        errors += error;
        margins += margin;
    }
    assert!(
        held >= RUNS * 95 / 100 && margins <= 4.0 * errors,
        "{held} held, errors {errors}, margins {margins}"
    );
}

proptest! {
    #![proptest_config(crate::testing::seeded())]

    /// Events of one group share their times and anchors, so their sums and ratios must survive.
    #[test]
    fn the_estimate_is_linear_in_the_counts(
        rows in prop::collection::vec([1u64 << 29..1 << 30, 1 << 29..1 << 30, 900..1100, 900..1100], 20..60),
        is_anchored: bool,
    ) {
        let scaled = |count: fn(u64, u64) -> u64| {
            let ticks: Vec<Tick> = rows
                .iter()
                .map(|&[a, b, instructions, cycles]| Tick { count: count(a, b), instructions, cycles })
                .collect();
            let tally = rotated(&ticks, 3).take(if is_anchored { whole(&ticks) } else { None });
            assert!(tally.scaled >= tally.raw && tally.variance.is_finite());
            tally.scaled
        };
        prop_assert!(scaled(|a, b| a + 3 * b).abs_diff(scaled(|a, _| a) + 3 * scaled(|_, b| b)) <= 3);
    }
}
