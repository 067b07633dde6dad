//! How runs that were cut short are printed, averaged, saved and merged.

use serde_json::json;

use super::{MAKE_SECRET, follows_every_exec, objects};
use crate::support::saved::{read_json, write_fixture};
use crate::support::script::{Folder, assert_matches, sh};
use crate::support::{Run, csv_rows};

/// This stops its own count with an order, after 100 units, in the runs for which `$1` succeeds.
/// The others do 300.
const STOPS: &str = r#"mkfifo ctl; cat >job <<'END'
echo >>runs; n=$(wc -l <runs); workload 100
if eval "$1"; then echo stop >ctl; exec sleep 600; fi
workload 200
END
count() { when=$1; shift; pmuctl stat --control fifo:ctl -e $WORK "$@" -- sh job "$when"; }
"#;

#[test]
fn every_format_says_that_a_run_was_cut_short_and_why() {
    let folder = Folder::new();
    let script = format!("{STOPS} count true -o text --save run.json --prometheus m.prom");
    let ran = folder.sh(&script).run();
    assert_matches(
        &ran.stderr,
        "partial: .* 1 run cut short by an order to stop",
    );
    let text = folder.read("text");
    assert_matches(&text, r"stats for .* \(cut short\):\n\n +100 ");
    assert_matches(&text, "seconds user  # not the same span as the counts");
    assert_matches(
        &folder.read("m.prom"),
        r#"\npmuctl_cut_short\{by="stopped"\} 1\n"#,
    );
    assert_eq!(
        read_json(folder.join("run.json"))["runs"][0]["total"]["cover"],
        json!({"end": "stopped", "exit_status": 143, "gaps": ["rest"]})
    );
    let csv = folder.pmuctl("report -x, run.json").succeed().stdout;
    assert_matches(&csv, "^# cut-short: stopped\n100,,[^,]*,[0-9]+,100.00,,\n$");
    let lines = folder.pmuctl("report -j run.json").succeed().stdout;
    assert_eq!(objects(&lines)[0]["cut-short"], "stopped");
}

#[test]
fn a_whole_run_has_no_mark_even_if_it_fails() {
    let ran = sh("pmuctl stat -x, -e $WORK --timeout 600000 -- sh -c 'workload 7; exit 3'");
    assert_matches(&ran.stderr, "^7,,[^\n]*\n$");
    // Without a command, the limit is the end that was asked for.
    let ran = sh("pmuctl stat -x, -e $WORK --timeout 20 -p $$");
    assert_matches(&ran.stderr, "^0,,[^\n]*,100.00,,\n$");
}

#[test]
fn a_mean_is_of_the_whole_runs_wherever_they_fall() {
    for (when, whole) in [("[ $n = 1 ]", 3), ("[ $n = 2 ]", 3), ("[ $n -le 2 ]", 2)] {
        let folder = Folder::new();
        let script = format!("{STOPS} count '{when}' -x, -r 4 --save run.json");
        let ran = folder.sh(&script).succeed();
        let cut = 4 - whole;
        assert_matches(
            &ran.stderr,
            &format!(
                "for {whole} runs, and leave out {cut} cut short.*\n# runs: {whole}\n300,,[^,]*,0.00%,"
            ),
        );
        let again = folder.pmuctl("report -j run.json").succeed().stdout;
        assert_eq!(objects(&again)[0]["runs"], whole);
        assert_eq!(objects(&again)[0]["counter-value"], "300.000000");
    }
}

#[test]
fn runs_that_all_stop_at_their_limit_are_averaged_and_marked() {
    let ran = sh(&format!("{STOPS} count true -x, -r 3"));
    assert_matches(
        &ran.stderr,
        "of 3 runs cut short.*\n# cut-short: stopped\n100,,[^,]*,0.00%,",
    );
}

#[test]
fn a_crash_in_any_run_is_the_status_of_a_series_that_goes_on() {
    for stat in ["perf stat", "pmuctl stat --ignore-failure"] {
        for (second_run, status) in [("kill -KILL $$", 137), ("exit 3", 0)] {
            let job = format!("echo >>n; workload 5; [ $(wc -l <n) != 2 ] || {second_run}");
            let ran = sh(&format!("{stat} -x, -r 3 -e $WORK sh -c '{job}'"));
            assert_eq!(ran.code, status, "{ran:#?}");
            assert_eq!(csv_rows(&ran.stderr)[0][0], "5");
        }
    }
}

#[test]
fn the_noise_of_one_run_is_unknown() {
    let job = "-r 5 -e $WORK -- sh -c 'workload 9; kill $PPID; exec sleep 600'";
    let ran = sh(&format!("pmuctl stat -x, {job}"));
    assert_matches(
        &ran.stderr,
        "1 run of the 5 .*\n# cut-short: interrupted\n# runs: 1\n",
    );
    let row = &csv_rows(&ran.stderr)[0];
    assert_eq!((row.len(), &*row[0], &*row[3]), (8, "9", ""));
    let object = &objects(&sh(&format!("pmuctl stat -j {job}")).stderr)[0];
    assert_eq!(object.get("variance"), Some(&json!(null)));
    assert!(!sh(&format!("pmuctl stat {job}")).stderr.contains("+-"));
}

#[test]
fn a_run_in_which_counting_never_began_is_not_averaged_in_as_zero() {
    let ran = sh(r#"mkfifo ctl ack; cat >job <<'END'
mkdir once 2>&- && exit
echo enable >ctl; head -c5 ack >/dev/null; workload 60
END
pmuctl stat -j -r 3 -D -1 --control fifo:ctl,ack -e $WORK -- sh job"#);
    let object = &objects(&ran.stderr)[0];
    assert_eq!(object["counter-value"], "60.000000");
    assert_eq!(object["status"], "estimated");
}

#[test]
fn a_run_whose_counters_were_detached_is_not_averaged_in() {
    if !follows_every_exec() {
        return;
    }
    for (unlucky, before) in [(1, ""), (2, ""), (2, "workload 3;")] {
        let ran = sh(&format!(
            r#"{MAKE_SECRET}; cat >job <<'END'
echo >>runs; n=$(wc -l <runs)
if [ $n = {unlucky} ]; then {before} exec ./secret 500; fi
mkdir once 2>&- && exec workload 100
exec workload 300
END
pmuctl stat -j -r 3 -e $WORK -- sh job"#
        ));
        let object = &objects(&ran.stderr)[0];
        assert_eq!(object["counter-value"], "200.000000", "{ran:#?}");
        assert_eq!(object["status"], "estimated");
        // The standard error of 100 and 300 is 100.
        assert_eq!(object["variance"], 50.0);
        assert_matches(&ran.stderr, "so the mean is that of the others");
        assert_eq!(ran.stderr.matches("warning").count(), 2, "{ran:#?}");
    }
}

#[test]
fn cpu_times_of_another_span_are_warned_about() {
    let warning = "user_time: not of the same span";
    assert_matches(
        &sh(&format!("{STOPS} count true -x, -e user_time")).stderr,
        warning,
    );
    assert_matches(&sh("pmuctl stat -x, -i -e user_time true").stderr, warning);
    assert_matches(
        &sh("pmuctl stat -x, -e user_time sh -c '(true &); sleep 0.1'").stderr,
        warning,
    );
    let whole = sh(&format!("{STOPS} count false -e user_time"));
    assert!(!whole.stderr.contains("span"), "{whole:#?}");
}

#[test]
fn a_saved_run_has_the_status_and_the_error_of_a_late_failure() {
    for (flags, error) in [
        ("--post false", "--post command failed"),
        ("-o /dev/full -j", "No space left"),
    ] {
        let folder = Folder::new();
        let line = format!("stat -e WORK --save run.json {flags} ./work 3");
        assert_eq!(folder.pmuctl(&line).run().code, 125);
        let run = read_json(folder.join("run.json"));
        assert_eq!(run["exit_status"], 125);
        assert_eq!(run["runs"][0]["total"]["cover"]["exit_status"], 0);
        assert_matches(&run["notes_after"].to_string(), error);
    }
}

#[test]
fn merged_ranks_keep_their_marks_and_their_weight() {
    let folder = Folder::new();
    let rank = |rank: u32, when: &str| {
        format!("rm -f runs; export PMI_RANK={rank}; count '{when}' -q -r 3 --save {rank}.json;")
    };
    let ranks = [rank(0, "false"), rank(1, "[ $n = 2 ]"), rank(2, "true")];
    folder.sh(&format!("{STOPS} {}", ranks.concat())).run();

    let two = folder.pmuctl("report -x, 0.json 1.json").succeed();
    assert_matches(&two.stdout, "^# runs: 2\n600,,.*,100.00,,,300,300,");
    let text = folder.pmuctl("report 0.json 1.json").succeed().stdout;
    assert_matches(&text, r"\(2 ranks, mean of 2 to 3 runs\):");
    assert_matches(&two.stderr, "leave out 1 cut short");
    let three = folder.pmuctl("report -x, 0.json 1.json 2.json").succeed();
    assert_matches(&three.stdout, "^# cut-short: stopped\n# runs: 2\n700,");
    assert_matches(&three.stderr, "rank 2 had a run cut short");
}

#[test]
fn ranks_that_counted_the_same_cpus_are_known_by_the_cpus() {
    for (first, second, overlaps) in [
        ("'system wide'", "'CPU(s) 0'", true),
        ("'CPU(s) 0-3'", "'CPU(s) 3,4'", true),
        ("'CPU(s) 0-3'", "'CPU(s) 4-7'", false),
        ("process id '5,6'", "process id '6'", true),
    ] {
        let folder = Folder::new();
        for (rank, subject) in [first, second].into_iter().enumerate() {
            let changes = [
                ("/rank", json!(rank)),
                ("/subject", json!(subject)),
                ("/view/cpu_times", json!(false)),
            ];
            write_fixture(&folder, &format!("{rank}.json"), &changes);
        }
        let ran = folder.pmuctl("report 0.json 1.json").succeed();
        assert_eq!(
            ran.stderr.contains("more than once"),
            overlaps,
            "{first} and {second}"
        );
    }
}
