//! Anchors, and the way of the error bar from a count to metrics, repeats and gates.

use serde_json::Value;

use super::{FOURTEEN, column, stat, zen};
use crate::sys::Attr;
use crate::sys::scripted::{MS, Script};
use crate::testing::Machine;

/// Every event counts only in the first of each three ticks, 400,000 in all.
fn in_bursts() -> Script {
    Script {
        rate: |_, time| if time % (12 * MS) < 4 * MS { 1000 } else { 0 },
        ..zen()
    }
}

/// Zen's instructions are steady, and the rate of anything else jumps at every tick.
fn jittering() -> Script {
    let rate = |attr: &Attr, time| match attr.config[0] {
        0xc0 => 1000,
        code => fastrand::Rng::with_seed(code << 32 | (time / (4 * MS))).u64(500..1500),
    };
    Script { rate, ..zen() }
}

/// The number that follows the first `±` on the line that has `name`.
#[track_caller]
fn bar_beside(name: &str, text: &str) -> f64 {
    let line = text.lines().find(|line| line.contains(name)).expect(text);
    let (_, bar) = line.split_once('±').expect(text);
    bar.split(['%', ' ']).next().unwrap().parse().unwrap()
}

#[test]
fn an_anchor_is_exact_and_has_a_row_only_if_it_was_asked_for() {
    let printed = stat(in_bursts(), &format!("-x ';' -e rc0,{FOURTEEN}"));
    assert_eq!(column(&printed, 2).join(","), format!("rc0,{FOURTEEN}"));
    assert_eq!(column(&printed, 0)[0], "400000");
    assert_eq!(column(&printed, 4)[0], "100.00");

    let unscaled = stat(in_bursts(), &format!("-x ';' --no-scale -e rc0,{FOURTEEN}"));
    assert_eq!(column(&unscaled, 0)[..2], ["400000", "400000"]);
    let plain = stat(
        in_bursts(),
        &format!("-x ';' --no-anchors -e rc0,{FOURTEEN}"),
    );
    assert_eq!(column(&plain, 0)[0], "1200000");
}

#[test]
fn an_event_that_every_metric_reads_is_exact() {
    let metrics = "a=(r20+r21+r22+r23+r24)/r30,b=(r25+r26+r27+r28+r29)/r30";
    let printed = stat(in_bursts(), &format!("-x ';' -e r30 -M '{metrics}'"));
    assert_eq!(column(&printed, 0)[0], "400000", "{}", printed.stderr);
    assert_eq!(column(&printed, 4)[0], "100.00");
}

#[test]
fn anchors_whose_times_do_not_add_up_are_scaled_like_any_event() {
    let robbed = Script {
        held: (3, 600 * MS),
        ..zen()
    };
    let printed = stat(robbed, &format!("-x ';' -e rc0,{FOURTEEN}"));
    assert_ne!(column(&printed, 4)[0], "100.00");
    assert_eq!(column(&printed, 0), ["1200000"; 15]);
}

#[test]
fn plan_shows_the_anchors_and_their_cost() {
    let plan = |flags: &str| Machine::new(zen()).pmuctl(&format!("plan {flags} -e {FOURTEEN}"));
    let free = plan("").stdout;
    let words = free.split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(
        words.contains("anchors: instructions, on 1 general counter, at no cost in coverage"),
        "{free}"
    );
    let json: Value = serde_json::from_str(&plan("-a --json").stdout).unwrap();
    let anchors = &json["pmus"][0]["anchors"];
    assert_eq!(
        anchors["events"],
        serde_json::json!(["instructions", "cycles"])
    );
    assert_eq!(anchors["counters"], 2);
    assert_eq!(anchors["longest_gap_without"], 2);
    assert_eq!(json["events"][0]["longest_gap"], 3);
    assert!(!plan("--no-anchors").stdout.contains("anchors"));
}

#[test]
fn a_metric_has_its_operands_error_bars() {
    // The metric is about 1000 times r20's share of its true count, over an exact divisor.
    let text = stat(jittering(), &format!("-e {FOURTEEN} -M m=1000*r20/rc0")).stderr;
    let line = text
        .lines()
        .find(|line| line.contains("(estimate)"))
        .expect(&text);
    let value: f64 = line.split_whitespace().nth(1).unwrap().parse().unwrap();
    let expected = value * bar_beside(" r20 ", &text) / 100.0;
    // The count's bar was rounded up to a tenth of a percent.
    assert!(
        (bar_beside("(estimate)", &text) - expected).abs() <= 1.1,
        "{text}"
    );
}

#[test]
fn repeats_of_one_bias_keep_the_error_bar() {
    let once = stat(jittering(), &format!("-e {FOURTEEN}")).stderr;
    let repeated = stat(jittering(), &format!("-r 9 -e {FOURTEEN}")).stderr;
    assert_eq!(bar_beside(" r20 ", &repeated), bar_beside(" r20 ", &once));
}

#[test]
fn a_gate_says_when_the_error_bar_straddles_its_limit() {
    let compare = |gate: &str| {
        let line = format!("compare -r 2 -e rc0,{FOURTEEN} --fail-above {gate} true true");
        Machine::new(jittering()).pmuctl(&line)
    };
    // The bar of each side is about 4%, and the two runs of a side are just alike.
    let close = compare("r20=1%");
    assert_eq!(close.code, 0, "{}", close.stderr);
    assert!(
        close.stderr.contains("straddles the limit"),
        "{}",
        close.stderr
    );
    for gate in ["r20=20%", "rc0=1%"] {
        let clear = compare(gate);
        assert_eq!(clear.code, 0);
        assert!(!clear.stderr.contains("limit"), "{}", clear.stderr);
    }
}
