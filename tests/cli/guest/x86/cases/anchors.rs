//! Anchors are exact, and error bars hold on rates that jitter.
//!
//! Cycles keep step with instructions in the guest, so nothing here shows what anchors gain.

use fastrand::Rng;

use crate::guest::x86::case::Case;
use crate::guest::x86::model::{Kind, Known, Model, list};
use crate::guest::x86::output::{Output, pmu_in};

/// Too many for two groups on any model.
const EVENTS: usize = 20;

pub fn exact(model: &Model) -> Vec<Case> {
    vec![
        counted_for_a_task(model),
        counted_on_a_cpu(model),
        turned_off(model),
        beside_a_late_rival(model),
    ]
}

/// The options that count instructions among `others`.
fn among(model: &Model, others: &[Known]) -> String {
    format!(
        "{} --all-user -e {},instructions",
        model.only(Kind::Core),
        list(others)
    )
}

/// The probe's start-up is about 0.02% of 100 million instructions.
fn assert_exact_instructions(output: &Output, tolerance: f64) {
    output.assert_marked("instructions", "counted");
    let row = output.stat.row("instructions");
    row.assert_near(100e6, tolerance);
    row.assert_share(100.0, 100.0);
}

/// An estimate's distance from the truth and its error bar, both in percent of it.
fn error_and_margin(output: &Output, name: &str, truth: u64) -> (f64, f64) {
    let count = output.stat.row(name).count();
    let margin = output.saved_count(name)["margin_percent"].as_f64().unwrap();
    (100.0 * (count - truth as f64).abs() / count, margin)
}

fn counted_for_a_task(model: &Model) -> Case {
    let others = model.plain(EVENTS);
    let options = among(model, &others);
    let commands = format!("plan {options}; count {options} -- x86-probe u30 k20 u70");
    let pmu = model.pmu();
    Case::new("anchors are exact for a task", &commands, move |output| {
        assert_eq!(
            pmu_in(&output.plan, pmu)["anchors"]["events"][0],
            "instructions"
        );
        assert_exact_instructions(output, 0.05);
        // Cycles were not asked for, and so get no row.
        assert_eq!(output.stat.rows.len(), EVENTS + 1);
        // Each group runs for about 13 ticks, and the time in the kernel can take one more of them
        // than its share. The jittering cases test the bar, which is allowed to miss now and then.
        output.assert_counts(&others, 100, 10.0);
        output.blames_nobody();
    })
}

fn counted_on_a_cpu(model: &Model) -> Case {
    let others = model.plain(EVENTS);
    let commands = format!(
        "count -C 0 {} -- sh -c 'x86-probe u37; usleep 30000; x86-probe u63'",
        among(model, &others)
    );
    Case::new(
        "anchors are exact on a CPU that pauses",
        &commands,
        move |output| {
            // The CPU also runs the shell, and pmuctl itself.
            assert_exact_instructions(output, 3.0);
            let millions = output.stat.row("instructions").count() / 1e6;
            for event in &others {
                output
                    .stat
                    .row(&event.name)
                    .assert_near(event.rate as f64 * millions, 0.5);
            }
            output.blames_nobody();
        },
    )
}

fn turned_off(model: &Model) -> Case {
    let options = among(model, &model.plain(EVENTS));
    let commands = format!("count --no-anchors {options} -- x86-probe u100");
    Case::new("without anchors, scaling is perf's", &commands, |output| {
        output.assert_marked("instructions", "estimated");
        let tally = &output.saved_count("instructions")["tally"];
        let [raw, enabled, running] =
            ["raw", "enabled_ns", "running_ns"].map(|key| tally[key].as_f64().unwrap());
        output
            .stat
            .row("instructions")
            .assert_near(raw * enabled / running, 1e-5);
    })
}

/// The groups no longer fit, and are split. Their copies then miss some time and share some.
fn beside_a_late_rival(model: &Model) -> Case {
    let others = model.plain(EVENTS);
    let commands = format!(
        "prepare_rival -C 0 {}; count {} -- sh -c \"x86-probe u50; $wake_rival; x86-probe u250\"; stop_rival",
        model.rival_events(3, "D"),
        among(model, &others)
    );
    Case::new(
        "anchors are estimates beside a late rival",
        &commands,
        move |output| {
            output.assert_marked("instructions", "estimated");
            output.stat.row("instructions").assert_near(300e6, 10.0);
            output.assert_counts(&others, 300, 10.0);
        },
    )
}

/// The guest's rate for a raw core event, by the hash in `tests/guest/x86.md`.
fn rate_in_phase(code: u64, phase: u64) -> u64 {
    let mut hash = 0;
    for word in [code, 0, 0, phase] {
        hash = u64::wrapping_mul(hash ^ word, 0x9e37_79b9_7f4a_7c15);
        hash ^= hash >> 32;
    }
    1000 + hash % 99_000
}

/// Every event's rate jumps to a new one, between 1,000 and 99,999, about once a tick.
pub fn on_jittering_rates(model: &Model) -> Vec<Case> {
    vec![jittering(model, ""), jittering(model, "--no-anchors")]
}

fn jittering(model: &Model, flag: &str) -> Case {
    const MANY_EVENTS: usize = 60;
    let events = model.plain(MANY_EVENTS);
    let mut random = Rng::with_seed(1);
    let mut steps = String::new();
    let mut truths = vec![0; events.len()];
    for phase in 1..=300 {
        let millions = random.u64(1..=3);
        steps += &format!(" p{phase} u{millions}");
        for (truth, event) in truths.iter_mut().zip(&events) {
            let code = u64::from_str_radix(&event.name[1..], 16).unwrap();
            *truth += rate_in_phase(code, phase) * millions;
        }
    }
    let commands = format!(
        "count {flag} {} --all-user -e {} -- x86-probe{steps}",
        model.only(Kind::Core),
        list(&events)
    );
    let name = format!("error bars hold on jittering rates {flag}");
    Case::new(name.trim_end(), &commands, move |output| {
        let mut held = 0;
        let mut errors = 0.0;
        let mut margins = 0.0;
        for (event, &truth) in events.iter().zip(&truths) {
            let (error, margin) = error_and_margin(output, &event.name, truth);
            held += usize::from(error <= margin);
            errors += error;
            margins += margin;
        }
        let figures = format!(
            "{held} of {MANY_EVENTS} bars held, at {:.1} times the error",
            margins / errors
        );
        println!("{figures}");
        // A bar that holds 95% of the time misses more than 9 of 60 once in 1,400 tries, which
        // over all the models' cases is once in 90.
        assert!(
            held >= MANY_EVENTS - 9 && margins <= 5.0 * errors,
            "{figures}"
        );
    })
}
