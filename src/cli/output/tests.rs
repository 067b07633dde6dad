//! Whatever a saved run holds, it is printed or refused, and never causes a panic.

use std::sync::Arc;

use proptest::prelude::*;
use proptest::sample::Index;
use serde_json::{Value, json};

use super::{Format, Printer, Prometheus, Stream, sparkline};
use crate::results::comparison::{Contender, Label};
use crate::results::ranks::Job;
use crate::results::reading::Tally;
use crate::results::saved::tests::{FIXTURE, any_run, fixture};
use crate::results::saved::{FrameKind, Rank, SavedRun};
use crate::results::{Frame, Sheet, When};
use crate::time::Nanos;

fn print_in_every_format(sheet: &Sheet) {
    let text = Format::Text {
        big_numbers: true,
        clear: false,
        arrangement: super::Arrangement::Perfs,
    };
    let csv = Format::Csv {
        name: crate::cli::Name::Pmuctl,
        separator: ",".into(),
        summary_label: true,
    };
    for format in [text, csv, Format::Json] {
        let mut printer = Printer::new(&sheet.layout, &format, Stream::Nowhere);
        printer.print(sheet).unwrap();
    }
}

fn contender(run: &SavedRun) -> Contender {
    Contender::new(Label::default(), &run.layout, run.frames(FrameKind::Run))
}

/// Does all that `report` and `compare` do with a run.
fn print_every_way(run: &SavedRun) {
    let mut sheet = Sheet::new(Arc::new(run.layout.clone()));
    let intervals = Vec::from_iter(run.frames(FrameKind::Interval));
    for frame in &intervals {
        sheet.fill(frame, When::Interval);
        print_in_every_format(&sheet);
    }
    sheet.fill_runs(&run.runs());
    print_in_every_format(&sheet);
    sparkline::draw(&run.layout, &intervals, 80, &mut Stream::Nowhere).unwrap();

    contender(&fixture()).compare_with(&contender(run));

    let first = run.rank.unwrap_or(Rank {
        rank: 0,
        size: None,
    });
    let mut job = Job::like(run);
    job.add(first, run).unwrap();
    job.add(
        Rank {
            rank: first.rank ^ 7,
            ..first
        },
        run,
    )
    .unwrap();
    job.findings();
    print_in_every_format(&job.sheet());
}

/// The JSON pointer of every value.
fn places(value: &Value, place: &str) -> Vec<String> {
    let mut all = Vec::new();
    match value {
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                all.extend(places(item, &format!("{place}/{index}")));
            }
        }
        Value::Object(fields) => {
            for (key, field) in fields {
                all.extend(places(field, &format!("{place}/{key}")));
            }
        }
        _ => {}
    }
    all.push(place.to_owned());
    all
}

/// Makes a value an extreme of the same type, so that most mutants get past the parser.
fn mutate(value: &mut Value, choice: Index) {
    let words = "|$0|$9|$1 / 0|-$2 if $0 else $1|source_count($1)|level|unsupported|user|core|cpu|\u{1b}[2J|é\n,\"";
    let choices = match &*value {
        Value::Bool(own) => json!([!own]),
        Value::Number(own) if own.is_f64() => json!([0, -1.5, 5e-324, 9e199, 1.7e308, -1.7e308]),
        Value::Number(_) | Value::Null => {
            json!([0, 1, 255, u32::MAX, u64::MAX - 1, u64::MAX, null, "$0"])
        }
        Value::String(_) => words
            .split('|')
            .map(str::to_owned)
            .chain(["x".repeat(70_000)])
            .collect(),
        Value::Array(items) => json!([[], items.get(1..), ([&items[..], items].concat())]),
        Value::Object(_) => json!([null, {}]),
    };
    *value = choice.get(choices.as_array().unwrap()).clone();
}

proptest! {
    #![proptest_config(crate::testing::seeded())]

    #[test]
    fn a_file_with_changed_values_is_printed_or_refused(changes in prop::collection::vec(any::<(Index, Index)>(), 1..5)) {
        let mut document: Value = serde_json::from_str(FIXTURE).unwrap();
        // The head is small, and decides the most.
        let mut all = places(&document, "");
        all.retain(|place| !place.starts_with("/runs/") || place.starts_with("/runs/1/total"));
        for (place, choice) in changes {
            if let Some(value) = document.pointer_mut(place.get::<String>(&all)) {
                mutate(value, choice);
            }
        }
        if let Ok(run) = SavedRun::parse(document.to_string().as_bytes()) {
            print_every_way(&run);
        }
    }

    #[test]
    fn a_file_with_changed_bytes_is_printed_or_refused(at: Index, removed in 0..3usize, added in "[-0-9e.,:\"{}\\[\\]\\\\\u{0}é]{0,3}") {
        let mut bytes = FIXTURE.as_bytes().to_vec();
        let at = at.index(bytes.len() - removed);
        bytes.splice(at..at + removed, added.bytes());
        if let Ok(run) = SavedRun::parse(&bytes) {
            print_every_way(&run);
        }
    }

    #[test]
    fn a_run_with_any_tallies_is_printed(run in any_run()) {
        print_every_way(&run);
    }
}

#[test]
fn prometheus_counters_add_up_and_remember_inexact_intervals() {
    let run = fixture();
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("pmuctl.prom");
    let mut prometheus = Prometheus::create(&path, &run.layout).unwrap();
    let mut sheet = Sheet::new(Arc::new(run.layout.clone()));
    let mut frames: Vec<Frame> = run.frames(FrameKind::Interval).take(3).cloned().collect();
    frames[2].cells[1] = Tally {
        enabled: Nanos(100),
        unseen: Nanos(100),
        sources: 1,
        ..Tally::default()
    };
    for frame in &frames {
        sheet.fill(frame, When::Interval);
        prometheus.update(&sheet).unwrap();
    }
    let text = std::fs::read_to_string(path).unwrap();
    let has_no_time = |line: &&str| !line.starts_with('#') && !line.contains("unit=");
    let expected = [
        r#"pmuctl_events_total{event="cycles"} 500000000"#,
        r#"pmuctl_events_total{event="instructions"} 1700000000"#,
        r#"pmuctl_running_ratio{event="cycles"} 0"#,
        r#"pmuctl_running_ratio{event="instructions"} 0.5"#,
        r#"pmuctl_inexact_intervals_total{event="cycles"} 1"#,
        r#"pmuctl_inexact_intervals_total{event="instructions"} 3"#,
    ];
    assert_eq!(
        text.lines().filter(has_no_time).collect::<Vec<_>>(),
        expected
    );
}
