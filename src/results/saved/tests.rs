use std::sync::Arc;

use index_vec::index_vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use serde_json::{Value, json};

use super::{Damage, FrameKind, Head, ReadError, SavedRun, Saver};
use crate::results::reading::Tally;
use crate::results::{Aggregation, Clock, Cover, End, Frame, Gap, Note, Row, Sheet, Target, When};
use crate::time::Nanos;

pub const FIXTURE: &str = include_str!("../../../tests/fixtures/run-v1.json");

pub fn fixture() -> SavedRun {
    SavedRun::parse(FIXTURE.as_bytes()).unwrap()
}

fn written(run: &SavedRun) -> Vec<u8> {
    let head = Head {
        started: run.started,
        command: &run.command,
        host: &run.host,
        rank: run.rank,
        layout: &run.layout,
        notes_before: &run.notes_before,
    };
    let mut saver = Saver::new(Vec::new(), &head).unwrap();
    let mut sheet = Sheet::new(Arc::new(run.layout.clone()));
    for (kind, frame) in &run.frames {
        sheet.fill(frame, When::Total);
        saver.add(*kind, frame, &sheet).unwrap();
    }
    saver.finish(&run.notes_after, run.exit_status).unwrap()
}

fn number() -> impl Strategy<Value = u64> + Clone {
    prop_oneof![0..3u64, 0..10_000_000_000u64, any::<u64>(), Just(u64::MAX)]
}

prop_compose! {
    fn tally()(
        [raw, scaled] in prop::array::uniform2(number()),
        [enabled, running, unseen, lost, away] in prop::array::uniform5(number().prop_map(Nanos)),
        variance in 0.0..1e60,
        sources in select(&[0, 1, u32::MAX]),
        glimpses in any::<Option<u32>>(),
    ) -> Tally {
        Tally { raw, enabled, running, scaled, variance, glimpses, unseen, lost, away, sources }
    }
}

prop_compose! {
    fn cover()(
        end in select(&[End::TargetEnded, End::TimedOut, End::Interrupted]),
        exit_status in any::<Option<u8>>(),
        gaps in prop::collection::btree_set(select(&[Gap::Rest, Gap::Passes, Gap::Pauses]), 0..2),
        left_orphans in any::<bool>(),
    ) -> Cover {
        Cover { end, exit_status, gaps, left_orphans }
    }
}

prop_compose! {
    /// A frame for two rows of the fixture's five events.
    fn frame()(
        [elapsed, counting] in prop::array::uniform2(number().prop_map(Nanos)),
        [user, system] in prop::array::uniform2(prop::option::of(number().prop_map(Nanos))),
        peak_bytes in prop::option::of(number()),
        cells in prop::collection::vec(prop_oneof![tally(), Just(Tally::default())], 10),
        cover in prop::option::of(cover()),
    ) -> Frame {
        let clock = Clock { elapsed, counting, user, system, peak_bytes };
        Frame { clock, cells, rows: None, cover }
    }
}

fn target() -> impl Strategy<Value = Target> {
    select(vec![
        Target::Command,
        Target::CallingThread,
        Target::Tasks {
            processes: vec![12, 13],
            threads: vec![7],
        },
        Target::Cpus(None),
        Target::Cpus(Some([0, 8].into_iter().collect())),
    ])
}

prop_compose! {
    /// The fixture, with any tallies, target and names.
    pub fn any_run()(
        frames in prop::collection::vec(
            (select(&[FrameKind::Interval, FrameKind::Run]), frame()),
            0..4,
        ),
        total in frame(),
        place in any::<Index>(),
        target in target(),
        text in "(?s).{0,12}",
        scale in prop::num::f64::NORMAL,
        exit_status in any::<u8>(),
    ) -> SavedRun {
        let mut run = SavedRun { frames, exit_status, ..fixture() };
        run.frames.insert(place.index(run.frames.len() + 1), (FrameKind::Run, total));
        run.command = vec![text.clone()];
        run.notes_after = vec![Note::Warning(text.clone())];
        run.layout.target = target;
        run.layout.aggregation = Aggregation::Thread;
        run.layout.rows = index_vec![Row::new(text.clone(), 1); 2];
        run.layout.columns[0].name = text;
        run.layout.columns[0].scale = scale;
        run
    }
}

proptest! {
    #![proptest_config(crate::testing::seeded())]

    #[test]
    fn what_is_written_reads_back_the_same(run in any_run()) {
        let read = SavedRun::parse(&written(&run)).unwrap();
        prop_assert_eq!(format!("{read:?}"), format!("{run:?}"));
    }
}

#[test]
fn frames_with_rows_of_their_own_make_version_2_and_read_back() {
    let mut run = fixture();
    run.layout.aggregation = Aggregation::Thread;
    run.layout.rows.clear();
    run.frames.clear();
    let frames: [(_, &[&str]); 3] = [
        (FrameKind::Interval, &[]),
        (FrameKind::Interval, &["old name"]),
        (FrameKind::Run, &["new name", "late"]),
    ];
    for (kind, labels) in frames {
        let rows = labels.iter().map(|&label| Row::new(label.into(), 1));
        let cells = vec![Tally::exactly(7, Nanos(9)); labels.len() * run.layout.columns.len()];
        let frame = Frame::with_rows(Arc::new(rows.collect()), cells);
        run.frames.push((kind, frame));
    }
    let bytes = written(&run);
    assert_eq!(SavedRun::parse(&bytes).unwrap().frames, run.frames);

    let mut document: Value = serde_json::from_slice(&bytes).unwrap();
    assert_eq!(document["version"], 2);
    let total = &mut document["runs"][0]["total"];
    assert_eq!(total["buckets"][1]["label"], "late");
    total["buckets"][0]["task"] = json!({"id": 1, "name": "", "parent": 1, "was_running": false});
    let error = SavedRun::parse(document.to_string().as_bytes()).unwrap_err();
    assert!(matches!(error, ReadError::Damaged(Damage::DanglingParent)));
}

#[test]
fn every_cut_of_a_file_is_called_cut_short() {
    for end in (0..FIXTURE.trim_end().len()).step_by(3) {
        let error = SavedRun::parse(&FIXTURE.as_bytes()[..end]).unwrap_err();
        assert!(matches!(error, ReadError::Truncated), "at {end}: {error}");
    }
}

/// The fixture's values, margins and metrics were worked out apart from pmuctl.
#[test]
fn the_writer_still_writes_version_1() {
    let mut expected: Value = serde_json::from_str(FIXTURE).unwrap();
    expected["pmuctl"] = json!(env!("CARGO_PKG_VERSION"));
    expected["target"] = json!({"kind": "command"});
    for metric in expected["metrics"].as_array_mut().unwrap() {
        metric["bare_name"] = metric["name"].clone();
        metric["is_percentage"] = json!(false);
    }
    let ours: Value = serde_json::from_slice(&written(&fixture())).unwrap();
    assert_eq!(ours, expected);
}

#[test]
fn an_old_files_metrics_gain_their_bare_name_and_kind_of_unit() {
    let mut document: Value = serde_json::from_str(FIXTURE).unwrap();
    document["metrics"][0]["name"] = json!("retiring [cpu_atom]");
    document["metrics"][0]["unit"] = json!("percent of slots");
    let run = SavedRun::parse(document.to_string().as_bytes()).unwrap();
    assert_eq!(run.layout.metrics[0].bare_name, "retiring");
    assert!(run.layout.metrics[0].is_percentage);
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
