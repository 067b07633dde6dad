//! `--wide`: a line for each interval or row, and a column for each event.

use super::{FIXTURES, WIDTHS, screen};
use crate::support::Run;
use crate::support::saved::FIXTURE;
use crate::support::script::{Folder, assert_matches};
use crate::support::terminal::Terminal;

const RELEASED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/released");

#[test]
#[ignore = "needs script, from bsdutils"]
fn each_interval_is_one_line() {
    for width in WIDTHS {
        let line =
            "stat --wide -I 20ms --summary -e WORK,faults -- sh -c './workload 700; sleep 0.1'";
        let text = screen(width, line);
        let (intervals, totals) = text.split_once("Counts for").unwrap();
        let mut sum = 0;
        for line in intervals.lines() {
            if let [time, work, _faults] = line.split_whitespace().collect::<Vec<_>>()[..]
                && time.parse::<f64>().is_ok()
            {
                sum += work.parse::<u32>().unwrap();
            }
        }
        assert_eq!(sum, 700, "{text}");
        assert_matches(totals, r"\n +700 +[\d,]+\n");
    }
}

#[test]
#[ignore = "needs script, from bsdutils"]
fn each_core_has_a_line_in_each_interval() {
    for width in WIDTHS {
        let text = screen(width, &format!("report --wide {RELEASED}/per-core.json"));
        assert_matches(&text, r"time\(s\) +core +cpus .*switches");
        assert_matches(
            &text,
            r"0.020 +S0-D0-C0 +1 +12 .*\n +0.020 +S0-D0-C1 +1 +14 .*\n +0.031 +S0-D0-C0 +1 +5 ",
        );
    }
}

#[test]
#[ignore = "needs script, from bsdutils"]
fn what_cannot_fit_goes_under_and_keeps_its_marks() {
    for width in WIDTHS {
        let text = screen(width, &format!("report --wide {FIXTURES}/multiplexed.json"));
        for amount in [
            "~203M SE",
            "~0.50",
            "~5.17M SE",
            "~23.5 SE",
            "~ an estimate",
        ] {
            assert!(text.contains(amount), "{amount} in:\n{text}");
        }
    }
}

#[test]
#[ignore = "needs script, from bsdutils"]
fn the_headings_come_again_after_a_screenful_and_follow_a_resize() {
    let folder = Folder::new();
    let command = folder.pmuctl("stat --wide -I 10 -e task-clock,page-faults,minor-faults -- cat");
    let mut terminal = Terminal::start(&command, 160, 10);
    terminal.wait_for(|text| text.contains("minor-faults") && text.lines().count() >= 9);
    terminal.resize(40, 10);
    terminal.wait_for(|text| text.lines().any(|line| line.ends_with("minor-")));
    terminal.press("\x04");
    let shown = terminal.finish();
    assert_eq!(shown.code, 0);
    assert!(shown.sent.matches("time(s)").count() > 2, "{}", shown.sent);
}

#[test]
fn a_pipe_gets_one_line_of_headings_and_a_field_under_each() {
    let printed = Folder::new()
        .pmuctl(&format!("report --wide {FIXTURE}"))
        .succeed()
        .stdout;
    let lines = printed
        .lines()
        .map(|line| Vec::from_iter(line.split_whitespace()).join(" "));
    let expected = [
        "time(s) task-clock(ms) cycles instructions duration_time(ns) ghz ipc",
        "0.100 100.00 300000000 ~600000000±1.0% 100000000 3.00 ~2.00",
        "0.200 100.00 200000000 ~200000000±4.0% 100000000 2.00 ~1.00",
        "0.100 100.00 300000000 ~900000000±0.7% 100000000 3.00 ~3.00",
    ];
    assert_eq!(Vec::from_iter(lines.take(4)), expected);
}

#[test]
fn it_cannot_go_with_a_machine_format() {
    for format in ["-x,", "-j"] {
        let ran = Folder::new()
            .pmuctl(&format!("stat --wide {format} true"))
            .run();
        assert_eq!(ran.code, 125);
        assert!(ran.stderr.contains("--wide"), "{ran:#?}");
    }
}
