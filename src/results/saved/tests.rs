use std::fs::File;
use std::path::Path;

use proptest::prelude::*;
use proptest::sample::{Index, select};
use serde_json::{Value, json};

use super::{FrameKind, Job, Run, Saver};
use crate::cli::output::{Format, Printer, Prometheus, Stream, sparkline};
use crate::results::comparison::Contender;
use crate::results::reading::Tally;
use crate::results::{Aggregation, Clock, Frame, Note, Row, Sheet, When};
use crate::time::Nanos;

const FIXTURE: &str = include_str!("../../../tests/fixtures/run-v1.json");

fn fixture() -> Run {
    Run::parse(FIXTURE.as_bytes()).unwrap()
}

fn written(run: &Run) -> Vec<u8> {
    // A descriptor is written in place, which spares each case a wait for the disk.
    let file = tempfile::tempfile().unwrap();
    let path = format!("/proc/self/fd/{}", std::os::fd::AsRawFd::as_raw_fd(&file));
    let mut saver = Saver::create(
        Path::new(&path),
        &run.command,
        &run.host,
        &run.layout,
        &run.notes_before,
    )
    .unwrap();
    let mut sheet = Sheet::new(run.layout.clone().into());
    for (kind, frame) in &run.frames {
        sheet.fill(frame, When::Total);
        saver.add(*kind, frame, &sheet).unwrap();
    }
    saver.finish(&run.notes_after, run.exit_status).unwrap();
    std::fs::read(path).unwrap()
}

/// All that `report` and `compare` do with a run.
fn print_every_way(mut run: Run) {
    let formats = [
        Format::Text {
            big_numbers: true,
            clear: false,
        },
        Format::Csv {
            separator: ",".into(),
            summary_label: true,
        },
        Format::Json,
    ];
    let print = |sheet: &Sheet| {
        for format in &formats {
            Printer::new(&sheet.layout, format, Stream::Nowhere)
                .print(sheet)
                .unwrap();
        }
    };
    let (mut sheet, intervals) = (
        Sheet::new(run.layout.clone().into()),
        Vec::from_iter(run.frames(FrameKind::Interval)),
    );
    for frame in &intervals {
        sheet.fill(frame, When::Interval);
        print(&sheet);
    }
    sheet.fill_runs(&run.runs());
    print(&sheet);
    sparkline::draw(&run.layout, &intervals, 80, &mut Stream::Nowhere).unwrap();

    let contender =
        |run: &Run| Contender::new(String::new(), &run.layout, run.frames(FrameKind::Run));
    contender(&fixture()).compare_with(&contender(&run));

    let mut job = Job::like(&run);
    for rank in [run.rank.map_or(0, |own| own.rank), 7] {
        run.rank = Some(super::Rank {
            rank,
            size: run.rank.and_then(|own| own.size),
        });
        let _ = job.add(&run);
    }
    job.finish();
    print(&job.sheet());
}

/// The JSON pointer of every value.
fn places(value: &Value, place: &str) -> Vec<String> {
    let inner: Vec<(String, &Value)> = match value {
        Value::Array(items) => items
            .iter()
            .enumerate()
            .map(|(at, item)| (at.to_string(), item))
            .collect(),
        Value::Object(fields) => fields
            .iter()
            .map(|(key, field)| (key.clone(), field))
            .collect(),
        _ => Vec::new(),
    };
    inner
        .iter()
        .flat_map(|(key, own)| places(own, &format!("{place}/{key}")))
        .chain([place.to_owned()])
        .collect()
}

/// An extreme of the same type, so that most mutants get past the parser.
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

fn number() -> impl Strategy<Value = u64> + Clone {
    prop_oneof![0..3u64, 0..10_000_000_000u64, any::<u64>(), Just(u64::MAX)]
}

fn frame(cells: usize) -> impl Strategy<Value = Frame> {
    let tally = (
        prop::array::uniform7(number()),
        0.0..1e60,
        select(&[0, 1, u32::MAX]),
    )
        .prop_map(
            |([raw, enabled, running, scaled, unseen, lost, away], variance, sources)| Tally {
                raw,
                away: Nanos(away),
                enabled: Nanos(enabled),
                running: Nanos(running),
                scaled,
                variance,
                unseen: Nanos(unseen),
                lost: Nanos(lost),
                sources,
            },
        );
    let clock = (
        number(),
        number(),
        prop::array::uniform3(prop::option::of(number())),
    )
        .prop_map(
            |(elapsed_ns, counting_ns, [user_ns, system_ns, peak_bytes])| Clock {
                elapsed: Nanos(elapsed_ns),
                counting: Nanos(counting_ns),
                user: user_ns.map(Nanos),
                system: system_ns.map(Nanos),
                peak_bytes,
            },
        );
    (
        clock,
        prop::collection::vec(prop_oneof![tally, Just(Tally::default())], cells),
    )
        .prop_map(|(clock, cells)| Frame { clock, cells })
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
            document.pointer_mut(place.get::<String>(&all)).into_iter().for_each(|value| mutate(value, choice));
        }
        Run::parse(document.to_string().as_bytes()).into_iter().for_each(print_every_way);
    }

    #[test]
    fn a_file_with_changed_bytes_is_printed_or_refused(at: Index, removed in 0..3usize, added in "[-0-9e.,:\"{}\\[\\]\\\\\u{0}é]{0,3}") {
        let mut bytes = FIXTURE.as_bytes().to_vec();
        let at = at.index(bytes.len() - removed);
        bytes.splice(at..at + removed, added.bytes());
        Run::parse(&bytes).into_iter().for_each(print_every_way);
    }

    #[test]
    fn what_is_written_reads_back_the_same(
        frames in prop::collection::vec((select(&[FrameKind::Interval, FrameKind::Run]), frame(10)), 0..4),
        (total, place) in (frame(10), any::<Index>()),
        text in "(?s).{0,12}",
        scale in prop::num::f64::NORMAL,
        exit_status: u8,
    ) {
        let notes_after = vec![Note::Warning(text.clone())];
        let mut run = Run { frames, exit_status, command: vec![text.clone()], notes_after, ..fixture() };
        run.frames.insert(place.index(run.frames.len() + 1), (FrameKind::Run, total));
        run.layout.aggregation = Aggregation::Thread;
        run.layout.rows = index_vec::index_vec![Row { label: text.clone(), size: 1 }; 2];
        (run.layout.columns[0].name, run.layout.columns[0].scale) = (text, scale);
        let read = Run::parse(&written(&run)).unwrap();
        prop_assert_eq!(format!("{read:?}"), format!("{:?}", Run { started: read.started, rank: read.rank, ..run }));
        print_every_way(read);
    }
}

#[test]
fn every_cut_of_a_file_is_called_cut_short() {
    for end in (0..FIXTURE.trim_end().len()).step_by(3) {
        let error = Run::parse(&FIXTURE.as_bytes()[..end])
            .unwrap_err()
            .to_string();
        assert!(error.contains("cut short"), "at {end}: {error}");
    }
}

/// The fixture's values, margins and metrics were worked out apart from pmuctl.
#[test]
fn the_writer_still_writes_version_1() {
    let mut ours: Value = serde_json::from_slice(&written(&fixture())).unwrap();
    let mut kept: Value = serde_json::from_str(FIXTURE).unwrap();
    kept["target"] = json!({"kind": "command"});
    for key in ["pmuctl", "started_unix", "rank", "job_size"] {
        ours[key] = kept[key].clone();
    }
    assert_eq!(ours, kept);
}

#[test]
fn a_saved_estimate_is_scaled_even_if_it_was_printed_unscaled() {
    let mut run = fixture();
    run.layout.view.unscaled = true;
    let document: Value = serde_json::from_slice(&written(&run)).unwrap();
    assert_eq!(
        document["runs"][0]["total"]["counts"][2]["value"],
        800_000_000
    );
}

#[test]
fn prometheus_counters_add_up_and_remember_inexact_intervals() {
    let (run, folder) = (fixture(), tempfile::tempdir().unwrap());
    let path = folder.path().join("pmuctl.prom");
    let (mut prometheus, mut sheet) = (
        Prometheus::create(&path, &run.layout).unwrap(),
        Sheet::new(run.layout.clone().into()),
    );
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
    let text = std::io::read_to_string(File::open(path).unwrap()).unwrap();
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
