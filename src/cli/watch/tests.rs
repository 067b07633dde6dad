//! What the screen shows of intervals whose tallies are written out here.

mod viewer;

use std::sync::Arc;

use crate::events::catalog::{Catalog, TableSet};
use crate::events::{EventList, Query, Request, Resolver};
use crate::host::Host;
use crate::measure::{Program, Settings};
use crate::results::reading::{Reading, Tally};
use crate::results::{Aggregation, Layout, Row, Rows, Source, Target};
use crate::sys::scripted::{Chip, Script};
use crate::testing::Machine;
use crate::time::Nanos;
use viewer::Viewer;

const SECOND: Nanos = Nanos::from_secs(1);

/// The layout of these events and metrics on Zen 4.
fn layout(events: &str, metrics: &[&str]) -> Layout {
    layout_of(&Query {
        lists: vec![EventList::new(events)],
        metrics: metrics.iter().map(ToString::to_string).collect(),
        ..Query::default()
    })
}

fn layout_of(query: &Query) -> Layout {
    let machine = Machine::new(Script::new(Chip::Zen4));
    let host = Host::new(
        Some(machine.sysfs.path().into()),
        machine.cpu_id().parse().ok(),
    );
    let catalog = Catalog::new(host, Arc::new(TableSet::new(None).unwrap()));
    let resolver = Resolver::new(&catalog);
    let request = Request::new(resolver, query).unwrap();
    let kernel = Arc::new(machine.kernel.clone());
    let program = Program::prepare(kernel, resolver, request, Settings::of(Target::Command));
    Arc::unwrap_or_clone(program.unwrap().layout)
}

fn per_thread(events: &str) -> Layout {
    let mut layout = layout(events, &[]).with_rows(Rows::new());
    layout.aggregation = Aggregation::Thread;
    layout
}

fn exact(count: u64) -> Tally {
    Tally::exactly(count, SECOND)
}

/// A second's tally, of which the counter ran for some milliseconds and was lost for some others.
fn counted_for(count: u64, running: u64, lost: u64) -> Tally {
    Tally::from(Reading {
        count,
        enabled: SECOND - Nanos::from_millis(lost),
        running: Nanos::from_millis(running),
        lost: Nanos::from_millis(lost),
        away: Nanos::ZERO,
    })
}

#[test]
fn a_metrics_mean_comes_from_the_summed_counts() {
    let mut viewer = Viewer::new(layout("r20,r21", &["ratio=r20/r21", "twice=2*r20"]));
    viewer.add(&[exact(40), exact(10)]);
    viewer.add(&[exact(60), exact(390)]);
    // The mean of the two ratios would be 2.08, and twice the summed count would be 200.
    assert_eq!(
        viewer.table(7),
        [
            "ratio 0.15 0.25 4.00 ▇▂",
            "twice 120 100 120 ▅▇",
            "r20 60.0 50.0 60.0 /s ▅▇",
            "r21 390 200 390 /s ▂▇",
        ]
    );
}

#[test]
fn a_rate_is_for_the_time_that_passed_and_a_rare_event_keeps_its_mean() {
    let mut viewer = Viewer::new(layout("r20,r21", &[]));
    viewer.add(&[exact(100), exact(1)]);
    viewer.add_lasting(&[exact(150), exact(0)], SECOND * 3);
    viewer.add(&[exact(0), exact(0)]);
    assert_eq!(
        viewer.table(6),
        ["r20 0 50.0 100 /s ▇▄▁", "r21 0 0.20 1.00 /s ▇▁▁"]
    );
}

#[test]
fn a_sliver_of_an_interval_makes_no_peak_and_loses_no_count() {
    let mut viewer = Viewer::new(layout("r20,r21", &[]));
    viewer.add_lasting(&[exact(999), exact(0)], Nanos::from_millis(999));
    viewer.add_lasting(&[exact(11), exact(0)], Nanos::from_millis(1));
    assert_eq!(viewer.table(6)[0], "r20 1000 1010 1000 /s ▇");
}

#[test]
fn a_level_is_averaged_and_not_divided_by_time() {
    let mut layout = layout("r20,r21", &["half=r20/2"]);
    layout.columns[0].source = Source::Level;
    let mut viewer = Viewer::new(layout);
    viewer.add_lasting(&[exact(30), exact(0)], SECOND * 2);
    viewer.add_lasting(&[exact(10), exact(0)], SECOND * 2);
    assert_eq!(
        viewer.table(6)[..2],
        ["half 5.00 10.0 15.0 ▇▃", "r20 10.0 20.0 30.0 ▇▃"]
    );
}

#[test]
fn an_estimate_is_marked_in_every_figure_that_rests_on_it() {
    let mut viewer = Viewer::new(layout("r20,r21", &["ratio=r20/r21"]));
    viewer.add(&[counted_for(50, 500, 0), exact(100)]);
    assert_eq!(viewer.table(7)[1], "r20 ~100 ±? ~100 ~100 /s ⣿");
    viewer.add(&[exact(300), exact(100)]);
    assert_eq!(
        viewer.table(7),
        [
            "ratio 3.00 ~2.00 ~3.00 ⣤▇",
            "r20 300 ~200 ~300 /s ⣤▇",
            "r21 100 100 100 /s ▇▇",
            "~⣶ estimate",
        ]
    );
}

#[test]
fn a_part_is_marked_and_gives_no_metric() {
    let mut viewer = Viewer::new(layout("r20,r21", &["ratio=r20/r21"]));
    viewer.add(&[exact(300), exact(100)]);
    viewer.add(&[counted_for(100, 500, 500), exact(100)]);
    assert_eq!(
        viewer.table(7),
        [
            "ratio ? ? ≥3.00 ▇?",
            "r20 ≥100 ≥200 ≥300 /s ▇⡄",
            "r21 100 100 100 /s ▇▇",
            "≥⡆ incomplete ? not counted",
        ]
    );
}

#[test]
fn what_was_not_counted_is_not_zero_and_may_have_been_the_peak() {
    let mut viewer = Viewer::new(layout("r20,r21", &["ratio=r20/r21"]));
    viewer.add(&[counted_for(0, 0, 0), exact(10)]);
    assert_eq!(viewer.table(7)[..2], ["ratio ? ? ? ?", "r20 ? ? ? /s ?"]);
    viewer.add(&[exact(300), exact(10)]);
    assert_eq!(viewer.table(7)[1], "r20 300 ~300 ≥300 /s ?▇");
}

#[test]
fn a_ratio_of_nothing_to_nothing_casts_no_doubt_on_the_peak() {
    let mut viewer = Viewer::new(layout("r20,r21", &["ratio=r20/r21"]));
    viewer.add(&[exact(20), exact(10)]);
    viewer.add(&[exact(0), exact(0)]);
    assert_eq!(viewer.table(7)[0], "ratio · 2.00 2.00 ▇·");
}

#[test]
fn an_obvious_ratio_comes_unasked() {
    let mut viewer = Viewer::new(layout("cycles,instructions", &[]));
    viewer.add(&[exact(100), exact(250)]);
    assert_eq!(viewer.table(6)[2], "IPC 2.50 2.50 2.50 ▇");
}

#[test]
fn the_top_down_tree_is_indented_and_its_bars_go_up_to_the_whole() {
    let layout = layout_of(&Query {
        topdown: Some(2),
        ..Query::default()
    });
    // Zen 4 dispatches six operations a cycle, so here one slot in six retires.
    let cells = vec![exact(1000); layout.columns.len()];
    let mut viewer = Viewer::new(layout);
    viewer.scene.lineup.shows_events = false;
    viewer.add(&cells);
    let screen = viewer.screen(80, 20);
    let place = screen
        .iter()
        .position(|line| line.starts_with("│ retiring "));
    let place = place.unwrap_or_else(|| panic!("{screen:#?}"));
    assert!(
        screen[place].replace(',', ".").contains("16.7"),
        "{screen:#?}"
    );
    assert!(screen[place].ends_with("▂ │"), "{screen:#?}");
    assert!(screen[place + 1].starts_with("│  retiring_"), "{screen:#?}");
}

#[test]
fn sparklines_grow_into_spare_room_and_keep_their_marks() {
    let mut viewer = Viewer::new(layout("r20", &[]));
    for tally in [
        exact(0),
        exact(100),
        counted_for(50, 500, 0),
        counted_for(100, 500, 500),
    ] {
        viewer.add(&[tally]);
    }
    let table = viewer.table(6);
    assert_eq!(table[0], "▇⣿⡇");
    assert!(table[1].ends_with("▁█⣿⡇"), "{table:?}");
}

#[test]
fn keys_sort_the_rows_and_an_unknown_is_last_either_way() {
    let mut viewer = Viewer::new(per_thread("r20"));
    for [a, b, c] in [[90, 0, 60], [0, 0, 60], [10, 30, 20]] {
        viewer.add_tasks(&[("c", 3, exact(c)), ("a", 1, exact(a)), ("b", 2, exact(b))]);
    }
    for (keys, order) in [
        ("", "b-2 c-3 a-1"),
        ("r", "a-1 c-3 b-2"),
        ("s", "c-3 a-1 b-2"),
        ("s", "a-1 c-3 b-2"),
        ("s", "a-1 b-2 c-3"),
        ("s", "c-3 a-1 b-2"),
    ] {
        viewer.press(keys);
        assert_eq!(viewer.order(), order, "after {keys:?}");
    }

    viewer.add_tasks(&[
        ("c", 3, counted_for(0, 0, 0)),
        ("a", 1, exact(1)),
        ("b", 2, exact(2)),
    ]);
    viewer.press("s");
    assert!(viewer.order().starts_with("b-2 a-1 c-3"));
    viewer.press("r");
    assert!(viewer.order().starts_with("a-1 b-2 c-3"));
}

#[test]
fn keys_scroll_and_stop_at_the_ends() {
    let mut viewer = Viewer::new(per_thread("r20"));
    let tasks: Vec<_> = (1..=9).map(|id| ("t", id, exact(1))).collect();
    viewer.add_tasks(&tasks);
    for (keys, order) in [
        ("k", "t-1 t-2 t-3 t-4"),
        ("\x1b[B", "t-2 t-3 t-4 t-5"),
        ("\x1b[6~\x1b[6~", "t-6 t-7 t-8 t-9"),
        ("\x1b[A", "t-5 t-6 t-7 t-8"),
        ("g", "t-1 t-2 t-3 t-4"),
        ("G", "t-6 t-7 t-8 t-9"),
    ] {
        viewer.press(keys);
        assert_eq!(viewer.order(), order, "after {keys:?}");
    }
    assert!(viewer.screen(80, 7)[6].contains(" 6-9/9 "));
}

#[test]
fn the_arrows_choose_the_event_that_is_shown_and_ranks_the_rows() {
    let rows = Rows::from_iter(["S0", "S1"].map(|label| Row::new(label.to_owned(), 2)));
    let mut layout = layout("r20,r21", &[]).with_rows(rows);
    layout.aggregation = Aggregation::Socket;
    let mut viewer = Viewer::new(layout);
    viewer.add(&[exact(9), exact(1), exact(2), exact(8)]);
    viewer.press("s");
    assert_eq!(viewer.order(), "S0 r21 S1 r21");
    viewer.press("\x1b[D");
    assert_eq!(
        viewer.table(6),
        ["S1 r21 8.00 8.00 8.00 /s ▇", "S0 r21 1.00 1.00 1.00 /s ▇"]
    );
    assert!(viewer.screen(80, 6)[0].contains(" by r21 "));
}

#[test]
fn a_task_is_followed_through_a_new_name_and_its_id_may_go_to_another() {
    let mut viewer = Viewer::new(per_thread("r20"));
    viewer.add_tasks(&[("make", 1, exact(1))]);
    viewer.add_tasks(&[("make", 1, exact(1)), ("sh", 2, exact(10))]);
    viewer.add_tasks(&[("cc", 2, exact(30)), ("make", 1, exact(1))]);
    viewer.add_tasks(&[("make", 1, exact(1))]);
    viewer.add_tasks(&[("make", 1, exact(1)), ("ld", 2, exact(5))]);
    assert_eq!(
        viewer.table(7),
        [
            "ld-2 r20 5.00 5.00 5.00 /s ▇",
            "make-1 r20 1.00 1.00 1.00 /s ▇▇▇▇▇",
            "cc-2 r20 ended 20.0 30.0 /s ▃▇",
        ]
    );
}

#[test]
fn tasks_that_have_ended_do_not_pile_up() {
    let mut viewer = Viewer::new(per_thread("r20"));
    for id in 1..1000 {
        viewer.add_tasks(&[("cc", id, exact(1))]);
    }
    assert_eq!(viewer.recorder.dashboard.panels.len(), 11);
}

#[test]
fn no_size_of_screen_causes_a_panic_or_cuts_a_number_short() {
    let mut layout = per_thread("ls_dmnd_fills_from_sys.dram_io_near");
    layout.columns[0].unit = "a unit with a long name".into();
    let mut viewer = Viewer::new(layout);
    viewer.scene.has_command = true;
    viewer.scene.warn("a warning ".repeat(30));
    let name = "漢字\x1b[2J".repeat(20);
    viewer.add_tasks(&[(&name, 7, counted_for(123_000_000, 500, 0))]);
    viewer.add_tasks(&[(&name, 7, counted_for(246_000_000, 500, 500))]);
    for columns in (0..90).chain([160, 500]) {
        for lines in (0..13).chain([60]) {
            let screen = viewer.screen(columns, lines).join("\n");
            assert!(!screen.contains('\x1b'));
            let is_big_enough = columns >= 56 && lines >= 6;
            assert_eq!(screen.contains(" ≥~246M "), is_big_enough, "{screen}");
            viewer.press("?");
            viewer.screen(columns, lines);
            viewer.press("?");
        }
    }
}

#[test]
fn a_unit_is_whole_on_80_columns() {
    let mut viewer = Viewer::new(layout("r20", &["cs_per_second", "branch_frequency"]));
    let screen = viewer.screen(80, 24).join("\n");
    assert!(screen.contains("  per CPU-second"), "{screen}");
    let screen = viewer.screen(84, 24).join("\n");
    assert!(screen.contains(" million per CPU-second"), "{screen}");
}

#[test]
fn a_pair_has_its_ratio_by_any_name_unless_a_term_changes_one_of_them() {
    for (events, is_pair) in [
        ("ex_ret_instr,ls_not_halted_cyc", true),
        ("{instructions,cycles}:u", true),
        ("{cpu/EX_RET_INSTR,name=work/,cycles}:u", true),
        ("ex_ret_instr/cmask=2/,cycles", false),
        ("cpu/ex_ret_instr,inv/,cycles", false),
        ("ex_ret_instr:u,cycles", false),
        ("ex_ret_instr/cpu=0/,cycles", false),
        ("ex_ret_ops/name=instructions/,cycles", false),
    ] {
        let mut viewer = Viewer::new(layout(events, &[]));
        viewer.add(&[exact(30), exact(20)]);
        let table = viewer.table(6);
        let has_ipc = table.iter().any(|line| line.starts_with("IPC 1.50"));
        assert_eq!(has_ipc, is_pair, "{events}: {table:?}");
    }
}

#[test]
fn cycles_over_a_time_that_includes_idling_are_not_called_a_clock_rate() {
    let mut layout = layout("cycles", &["cycles_frequency"]);
    let says_ghz = |layout: &Layout| {
        let screen = Viewer::new(layout.clone()).screen(160, 24);
        screen.concat().contains("GHz")
    };
    assert!(says_ghz(&layout));
    layout.target = Target::Cpus(None);
    assert!(!says_ghz(&layout));
    // A thread's clock stops when it sleeps, whatever the target.
    layout.aggregation = Aggregation::Thread;
    assert!(says_ghz(&layout));
}
