//! What the formats for programs say of counts that leave something out.

use serde_json::json;

use super::{MAKE_SECRET, follows_every_exec, objects};
use crate::support::script::{assert_matches, rows, sh};
use crate::support::{csv_rows, marked};

/// Gives an order to `--control`, and waits for the answer.
const ORDER: &str = r#"mkfifo ctl ack
    printf '#!/bin/sh\necho "$*" >ctl; head -c5 ack >/dev/null' >order; chmod +x order"#;

#[test]
fn json_lists_the_gaps_that_were_asked_for() {
    for (flags, gaps) in [
        ("", json!(null)),
        ("-i", json!(["children"])),
        ("-i -D 60000", json!(["pauses", "children"])),
    ] {
        let ran = sh(&format!("pmuctl stat -j -e $WORK {flags} workload 3"));
        assert_eq!(objects(&ran.stderr)[0]["gaps"], gaps, "{flags}");
    }
}

#[test]
fn an_incomplete_zero_is_not_hidden() {
    let ran = sh(&format!(
        "{MAKE_SECRET}; pmuctl stat -j --hide-zero-events -e $WORK ./secret 50"
    ));
    assert_eq!(objects(&ran.stderr)[0]["status"], "incomplete");
}

#[test]
fn an_order_to_stop_cuts_short_only_a_run_that_has_a_limit() {
    for (limit, mark) in [("--timeout 600000", json!("stopped")), ("", json!(null))] {
        let ran = sh(&format!(
            "{ORDER}; order stop &
             pmuctl stat -j -e $WORK -p $$ --control fifo:ctl,ack {limit}"
        ));
        assert_eq!(objects(&ran.stderr)[0]["cut-short"], mark, "{limit}");
    }
}

#[test]
fn an_order_that_names_the_only_event_is_obeyed() {
    let rows = rows(&format!(
        "{ORDER}; pmuctl stat -x, -e $WORK -D -1 --control fifo:ctl,ack sh -c '
             workload 1; order enable $WORK; workload 20; order disable $WORK; workload 300'"
    ));
    assert_eq!(rows[0][0], "20");
}

#[test]
fn an_order_for_one_of_several_events_gives_that_event_up() {
    for rows in ["", "--per-process"] {
        let ran = sh(&format!(
            "{ORDER}; pmuctl stat -j -e faults:u,$WORK {rows} --control fifo:ctl,ack sh -c '
                 workload 1; order disable faults:u; workload 20'"
        ));
        assert_matches(&ran.stderr, "cannot turn `faults:u` on or off");
        let mut units = 0.0;
        for object in objects(&ran.stderr) {
            let value = object["counter-value"].as_str().unwrap();
            if object["event"] == "faults:u" {
                assert_eq!(value, "<not counted>");
            } else {
                units += value.parse::<f64>().unwrap();
            }
        }
        assert_eq!(units, 21.0);
    }
}

#[test]
fn the_end_of_one_of_two_targets_is_told() {
    let ran = sh(
        r#"mkfifo go; sh -c 'read _ <go; exec workload 40' & target=$!
        sleep 600 >&- 2>&- & other=$!
        pmuctl stat -x, -I 20 -e $WORK -p $target,$other 2>out -- sh -c '
            echo >go; n=0
            until grep -q warning out || [ $((n += 1)) = 3000 ]; do sleep 0.02; done'
        kill $other; cat out"#,
    );
    assert_matches(&ran.stdout, "warning: one of the attached tasks ended");
}

#[test]
fn an_orphan_that_a_tracer_reaps_is_said_to_be_outside_the_cpu_times() {
    // The orphan's id names no process once it has been reaped.
    let job = "(workload 5 & echo $! >pid); while kill -0 $(cat pid) 2>&-; do sleep 0.01; done";
    for (job, warns) in [(job, true), ("workload 5; true", false)] {
        let ran = sh(&format!(
            "pmuctl stat -x, --per-process -e $WORK --save run.json sh -c '{job}'; cat run.json"
        ));
        assert_eq!(ran.stdout.contains("left_orphans"), warns, "{ran:#?}");
    }
}

#[test]
fn regions_beside_a_detach_are_incomplete_and_keep_their_counts() {
    if !follows_every_exec() {
        return;
    }
    let mark = r#"m() { echo "$*" >$PMUCTL_MARKERS; read _ <$PMUCTL_ACKS; }"#;
    let ran = sh(&format!(
        "{MAKE_SECRET}; pmuctl stat --regions -x, -e $WORK sh -c '{mark}
             {} +own 7 -own; ./secret 100; m begin text; workload 5; m end text'",
        marked::in_c()
    ));
    assert_matches(&ran.stderr, "# incomplete:\nown,7,");
    assert_matches(&ran.stderr, "# incomplete:\ntext,5,");
    assert!(!ran.stderr.contains("something else"), "{ran:#?}");
}

#[test]
fn under_the_name_perf_intervals_of_a_series_have_a_field_for_noise() {
    for (name, fields) in [("perf", 9), ("pmuctl", 8)] {
        let ran = sh(&format!(
            "{name} stat -x, -r 2 -I 60000 -e $WORK workload 3"
        ));
        assert_eq!(csv_rows(&ran.stderr)[0].len(), fields, "{ran:#?}");
    }
}

#[test]
fn flags_of_a_layout_that_is_not_printed_are_warned_about() {
    for (flags, warning) in [
        ("-r 2 --table", "--table is only for text"),
        ("--interval-clear", "no effect without -I"),
        ("--regions --per-thread --top 1", "do not arrange"),
    ] {
        let ran = sh(&format!("pmuctl stat -x, -e $WORK {flags} workload 3"));
        assert_matches(&ran.stderr, &format!("(?m)^# warning: .*{warning}"));
    }
}

#[test]
fn a_closed_folder_does_not_hide_the_true_cause() {
    // Without these capabilities, root is held to a folder's mode like anyone else.
    let start = "mkdir closed sealed; touch sealed/f; chmod 0 closed; chmod 555 sealed
        [ $(id -u) = 0 ] && as='setpriv --bounding-set=-dac_override,-dac_read_search'";
    let end = "status=$?; chmod 755 closed sealed; exit $status";
    let missing = sh(&format!(
        "{start}; PATH=$PWD/closed:$PATH $as pmuctl stat -e $WORK no-such-program; {end}"
    ));
    assert_eq!(missing.code, 127, "{missing:#?}");
    let unsaved = sh(&format!(
        "{start}; $as pmuctl stat -e $WORK --save sealed/f true; {end}"
    ));
    assert_matches(&unsaved.stderr, "cannot be made in its folder");
}
