//! What `stat` and `report` show on a terminal.

mod arguments;
mod topdown;
mod wide;

use std::fs;

use rustix::process::Signal;
use serde_json::Value;

use crate::support::saved::FIXTURE;
use crate::support::script::{Folder, assert_matches};
use crate::support::terminal::{Terminal, shown_at};

const WIDTHS: [u16; 2] = [80, 160];
/// The README in this folder says how its runs were made, and so what their counts must be.
const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/screens");

/// What pmuctl leaves on a terminal of this width, on which no line may wrap.
#[track_caller]
fn screen(width: u16, line: &str) -> String {
    shown_at(width, &Folder::new().pmuctl(line)).text
}

/// One of the saved runs, to be altered.
fn fixture(name: &str) -> Value {
    serde_json::from_str(&fs::read_to_string(format!("{FIXTURES}/{name}")).unwrap()).unwrap()
}

/// What `report` shows of a saved run.
#[track_caller]
fn report(run: &Value, width: u16) -> String {
    let folder = Folder::new();
    fs::write(folder.join("run.json"), run.to_string()).unwrap();
    shown_at(width, &folder.pmuctl("report run.json")).text
}

#[test]
#[ignore = "needs script, from bsdutils"]
fn ctrl_c_or_a_signal_leaves_the_totals_on_the_screen() {
    let folder = Folder::new();
    let command = folder.pmuctl("stat -e WORK -- sh -c 'echo started; exec sleep 600'");
    for code in [130, 143] {
        let mut terminal = Terminal::start(&command, 160, 24);
        terminal.wait_for(|text| text.contains("started"));
        terminal.resize(80, 24);
        if code == 130 {
            terminal.press("\x03");
        } else {
            terminal.signal(Signal::TERM);
        }
        let shown = terminal.finish();
        assert_eq!(shown.code, code, "{}", shown.text);
        assert!(
            shown.text.contains("cut short by a signal"),
            "{}",
            shown.text
        );
    }
}

#[test]
#[ignore = "needs script, from bsdutils"]
fn no_color_leaves_no_escape_sequence() {
    let folder = Folder::new();
    let mut command = folder.pmuctl("stat -e WORK -- true");
    let shown = shown_at(80, command.env("NO_COLOR", "1"));
    assert!(!shown.sent.contains('\x1b'), "{shown:?}");
}

#[test]
#[ignore = "needs script, from bsdutils"]
fn a_plain_run_says_each_figure_once_and_what_a_rate_is_per() {
    for width in WIDTHS {
        let shown = shown_at(width, &Folder::new().pmuctl("stat -- true"));
        assert_matches(&shown.text, r"(?m)^Counts for 'true'$");
        assert_matches(
            &shown.text,
            r"task-clock\S* +[\d.,]+ ms +[\d.]+ CPUs busy\n",
        );
        assert_matches(
            &shown.text,
            r"page-faults\S* +\d+ +[\d.,]+ per CPU-second\n",
        );
        assert_matches(
            &shown.text,
            r"[\d.]+ m?s elapsed +[\d.]+ ms user +[\d.]+ ms sys\n",
        );
        assert!(!shown.text.contains("per_second"), "{}", shown.text);
        assert!(shown.sent.contains("\x1b[36mtask-clock"), "{shown:?}");
    }
}

#[test]
#[ignore = "needs script, from bsdutils"]
fn repeats_show_their_noise_and_each_run() {
    for width in WIDTHS {
        let text = screen(width, "stat -r 3 --table -e WORK -- ./workload 1500");
        assert_matches(&text, r"'./workload 1500' \(mean of 3 runs\)");
        assert_matches(&text, r"0x20000000\S* +1,500 +SE 0.00%\n");
        assert_matches(&text, r"run 3 +[\d.]+ m?s +[-+][\d.]+ m?s +█+\n");
        assert_matches(&text, "SE the standard error of the mean");
    }
}

#[test]
#[ignore = "needs script, from bsdutils"]
fn estimates_keep_their_marks_and_long_names_at_any_width() {
    const LONG: &str = "de_no_dispatch_per_slot.no_ops_from_frontend";
    let report = format!("report {FIXTURES}/multiplexed.json");
    let count = r"~3,020,367 +SE 0.03% +±1.2% +75% counted";
    let ipc = r"~0.50 ±0.02 per cycle \(IPC\)";

    let narrow = screen(80, &report);
    assert_matches(&narrow, &format!(r"{LONG}\n +{count}\n"));
    assert_matches(&narrow, &format!(r"instructions .* counted\n +{ipc}\n"));
    let wide = screen(160, &report);
    assert_matches(&wide, &format!(r"{LONG} +{count}\n"));
    assert_matches(&wide, &format!(r"instructions .* counted +{ipc}\n"));
    for text in [narrow, wide] {
        assert_eq!(text.matches("~ an estimate").count(), 1, "{text}");
    }
}

#[test]
#[ignore = "needs script, from bsdutils"]
fn obvious_pairs_get_their_ratio_only_if_they_are_of_the_same_work() {
    let text = screen(80, &format!("report {FIXTURES}/pairs.json"));
    assert_matches(&text, r"instructions +[\d,]+ +0.50 per cycle \(IPC\)\n");
    assert_matches(&text, r"branch-misses +[\d,]+ +2.00% of branches\n");
    // The kernel's instructions have no cycles of their own to be divided by.
    assert_matches(&text, r"instructions:k +[\d,]+\n\n");

    // These two are exact, but come from different runs of the command.
    let text = screen(80, &format!("report {FIXTURES}/passes.json"));
    assert_matches(&text, r"branch-misses +[\d,]+ +~2.01% of branches\n");
}

#[test]
#[ignore = "needs script, from bsdutils"]
fn each_vendors_own_names_get_the_ratios_of_the_generic_ones() {
    let generic = ["cycles", "instructions", "branches", "branch-misses"];
    let folder = Folder::new();
    for (model, names) in [
        (
            "zen4",
            "ls_not_halted_cyc ex_ret_instr ex_ret_brn ex_ret_brn_misp",
        ),
        (
            "graviton3",
            "cpu_cycles inst_retired br_retired br_mis_pred_retired",
        ),
        (
            "spr",
            "cpu_clk_unhalted.thread INST_RETIRED.ANY br_inst_retired.all_branches \
             br_misp_retired.all_branches",
        ),
    ] {
        // This fails unless the model has events of these names.
        shown_at(
            160,
            &folder.pmuctl(&format!("describe --model {model} {names}")),
        );
        let mut run = fixture("pairs.json");
        for (index, name) in names.split(' ').enumerate() {
            let event = &mut run["events"][index];
            assert_eq!(event["spec"], generic[index]);
            event["name"] = name.into();
            event["spec"] = name.into();
            event["encodings"][0]["type"] = 4.into();
            run["runs"][0]["total"]["counts"][index]["event"] = name.into();
        }
        let text = report(&run, 80);
        assert_matches(&text, r" 0.50 per cycle \(IPC\)\n");
        assert_matches(
            &text,
            r" 2.00% of (ex_ret_brn|br_retired|br_inst_retired.all_branches)\n",
        );
    }
}

#[test]
#[ignore = "needs script, from bsdutils"]
fn a_count_on_one_cpu_is_not_divided_by_the_time_on_all() {
    let text = screen(80, "stat -e faults/cpu=0/,faults,task-clock -- true");
    assert_eq!(text.matches("per CPU-second").count(), 1, "{text}");
    assert_matches(&text, r"\n  faults(:u)? +\d+ +[\d,.]+ per CPU-second\n");
}

#[test]
#[ignore = "needs script, from bsdutils"]
fn an_event_that_one_run_in_four_had_does_not_read_as_zero() {
    let once = "sh -c 'test -e ran || { : >ran; ./workload 1; }'";
    for flags in ["", "--wide"] {
        let text = screen(80, &format!("stat {flags} -r 4 -e WORK -- {once}"));
        assert_matches(&text, r" 0.25 +SE 100.0%\n");
    }
}

#[test]
#[ignore = "needs script, from bsdutils"]
fn an_error_is_broken_between_words_on_a_terminal_and_not_in_a_pipe() {
    let folder = Folder::new();
    for (line, words) in [
        (
            "stat -I 1x true",
            "expected whole milliseconds, or a time with a unit",
        ),
        (
            "stat --exact -I 1s true",
            "whose intervals do not line up; leave out -I or --exact",
        ),
    ] {
        let shown = Terminal::start(&folder.pmuctl(line), 80, 24).finish();
        assert!(!shown.wrapped, "{}", shown.text);
        assert!(
            shown.text.replace('\n', " ").contains(words),
            "{}",
            shown.text
        );
        let piped = folder.pmuctl(line).output().unwrap();
        assert!(String::from_utf8_lossy(&piped.stderr).contains(words));
    }
}

#[test]
#[ignore = "needs script, from bsdutils"]
fn a_part_is_marked_in_words() {
    let folder = Folder::new();
    let command = folder.pmuctl("stat -D 1ms --timeout 0.2s -e WORK -- sleep 600");
    let shown = Terminal::start(&command, 80, 50).finish();
    assert!(!shown.wrapped, "{}", shown.text);
    assert_matches(&shown.text, "Partial: a run cut short by --timeout\n");
    assert_matches(&shown.text, r"elapsed +[\d.]+ m?s counted");
    assert_matches(&shown.text, "not of the same span as the counts");
}

#[test]
#[ignore = "needs script, from bsdutils"]
fn control_characters_in_names_stay_text() {
    let folder = Folder::new();
    let run = fs::read_to_string(FIXTURE).unwrap();
    let renamed = run.replace(r#""instructions""#, r#""a\u001b[2J\nb""#);
    fs::write(folder.join("run.json"), renamed).unwrap();
    for line in [
        "report run.json",
        "report --wide run.json",
        "stat -e WORK -- true '\x1b[2J'",
    ] {
        let shown = shown_at(160, folder.pmuctl(line).env("NO_COLOR", "1"));
        assert!(!shown.sent.contains('\x1b'), "{shown:?}");
        assert!(shown.text.contains(r"\u{1b}[2J"), "{}", shown.text);
    }
}

#[test]
#[ignore = "needs script, from bsdutils"]
fn the_name_perf_a_file_and_a_pipe_keep_perfs_layout_on_a_terminal() {
    for script in [
        "perf stat -e $WORK -- workload 1500",
        "pmuctl stat -e $WORK -o counts -- workload 1500; cat counts",
        "pmuctl stat -e $WORK -- workload 1500 2>&1 | cat",
    ] {
        let shown = shown_at(160, &Folder::new().sh(script));
        assert_matches(
            &shown.text,
            " Performance counter stats for 'workload 1500':\n\n +1500 +mem",
        );
        assert!(!shown.sent.contains('\x1b'), "{shown:?}");
    }
}
