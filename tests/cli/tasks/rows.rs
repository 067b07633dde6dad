//! Each task of a command has its own exact row.

use std::collections::{BTreeMap, HashSet};

use serde_json::Value;

use super::{FAMILY, counts, folder, folder_for_anybody, name, stat};
use crate::support::script::assert_matches;
use crate::support::{Run, csv_rows};

#[test]
fn every_kind_of_task_has_its_count_and_its_last_name() {
    let ran = stat(&folder(), "--per-thread -- ./tasks family");
    assert_eq!(counts(&ran.stderr), FAMILY);
}

#[test]
fn a_process_has_the_sum_of_its_threads() {
    let ran = stat(&folder(), "--per-process -- ./tasks family");
    let expected = "main=6 forked=9 vforked=6 killed=7 reborn=27";
    assert_eq!(counts(&ran.stderr), expected);
}

#[test]
#[ignore = "needs setpriv, from util-linux"]
fn no_root_is_needed() {
    let (folder, anybody) = folder_for_anybody();
    let script = format!("{anybody} pmuctl stat -x, -e $WORK --per-thread -- ./tasks family");
    assert_eq!(counts(&folder.sh(&script).succeed().stderr), FAMILY);
}

#[test]
fn a_storm_of_short_tasks_is_exact_with_few_descriptors() {
    for (kind, tasks) in [("threads", 10_000), ("children", 500)] {
        let line = format!("pmuctl stat -x, -e $WORK --per-thread -- tasks {kind} {tasks}");
        let ran = folder().sh(&format!("ulimit -n 512; {line}")).succeed();
        let mut expected = "tasks=0".to_owned();
        for task in 0..tasks {
            expected += &format!(" t{task}={}", task % 7);
        }
        assert!(counts(&ran.stderr) == expected, "{:.2000}", ran.stderr);
    }
}

#[test]
#[ignore = "needs root, and unshare from util-linux"]
fn an_id_that_is_used_again_gets_another_row() {
    for rows in ["--per-thread", "--per-process"] {
        let line = format!("pmuctl stat -x, -e $WORK {rows} -- tasks reuse");
        let script = format!("unshare --pid --fork --mount-proc {line}");
        let ran = folder().sh(&script).succeed();
        assert_eq!(counts(&ran.stderr), "tasks=0 first=1 second=2");
    }
}

#[test]
#[ignore = "needs root, and unshare from util-linux"]
fn two_tasks_with_one_name_and_id_are_two_series() {
    let command = "tasks named twin 1; echo $(($(cat /proc/sys/kernel/ns_last_pid) - 2)) \
                   >/proc/sys/kernel/ns_last_pid; tasks named twin 2; exit 0";
    let line = format!("pmuctl stat -q -e $WORK --per-process --prometheus out sh -c '{command}'");
    let folder = folder();
    folder
        .sh(&format!("unshare --pid --fork --mount-proc {line}"))
        .succeed();
    let pattern = r#"(?s)"twin-\d+"\} 1\n.*"twin-\d+#2"\} 2\n"#;
    assert_matches(&folder.read("out"), pattern);
}

#[test]
fn what_tracing_does_to_the_rows_is_said() {
    let ran = folder()
        .pmuctl("stat -e page-faults --per-thread -r 2 true")
        .succeed();
    assert!(
        ran.stderr.contains("matched by their parent, their name"),
        "{ran:#?}"
    );
    assert!(!ran.stderr.contains("context switches"), "{ran:#?}");
}

#[test]
fn running_out_of_descriptors_is_an_error_that_loses_no_row() {
    let script = "ulimit -n 50; pmuctl stat -x, -e $WORK --per-thread -o out -- tasks crowd 100";
    let folder = folder();
    let ran = folder.sh(script).run();
    assert_eq!(ran.code, 125, "{ran:#?}");
    assert!(ran.stderr.contains("101 were alive at once"), "{ran:#?}");
    assert!(ran.stderr.contains("`ulimit -n 165`"), "{ran:#?}");

    let all = counts(&folder.read("out"));
    let counted = all.matches("one=1").count();
    let uncounted = all.matches("one=<not counted>").count();
    assert!(counted > 0 && counted + uncounted == 100, "{all}");
    assert!(ran.stderr.contains(&format!("{uncounted} of the tasks")));
    let script = script.replace("-n 50", "-n 165");
    folder.sh(&script).succeed();
}

#[test]
fn a_process_whose_threads_were_mostly_uncounted_is_saved_as_such() {
    let folder = folder();
    let flags = "-x, -e $WORK --per-process -o out --save run.json";
    let script = format!("ulimit -n 50; pmuctl stat {flags} -- tasks crowd 200");
    assert_eq!(folder.sh(&script).run().code, 125);
    // Three quarters of the threads had no counters, and each lived at least as long as it ran.
    let rows = csv_rows(&folder.read("out"));
    assert!(rows[0][5].parse::<f64>().unwrap() < 90.0, "{rows:?}");

    let report = folder.pmuctl("report run.json").run();
    let shown = report.stdout + &report.stderr;
    assert!(shown.contains("in all. Raise it with"), "{shown}");
}

#[test]
#[ignore = "needs setpriv, from util-linux"]
fn an_undumpable_command_keeps_its_status_and_its_rows() {
    let (folder, anybody) = folder_for_anybody();
    let script = format!("{anybody} pmuctl stat -x, -e $WORK --per-thread -- ./tasks undumpable");
    let ran = folder.sh(&script).run();
    assert_eq!(ran.code, 3, "{ran:#?}");
    assert!(ran.stderr.contains("made itself undumpable"), "{ran:#?}");
    assert_eq!(counts(&ran.stderr), "main=1 late=<not counted>");
}

#[test]
fn names_stay_text() {
    let folder = folder();
    let odd = "a,\"b\"\n\x1b[1m-7";
    let command = format!("--per-thread -- ./tasks named '{odd}' 3");
    let rows = csv_rows(&stat(&folder, &command).stderr);
    assert_eq!((name(&rows[0][0]), rows[0][1].as_str()), (odd, "3"));

    let json = folder
        .pmuctl(&format!("stat -j -e WORK {command}"))
        .succeed();
    let row: Value = serde_json::from_str(&json.stderr).unwrap();
    assert_eq!(name(row["thread"].as_str().unwrap()), odd);
    for format in ["", "--tree"] {
        let line = format!("stat {format} -e WORK {command}");
        assert!(!folder.pmuctl(&line).succeed().stderr.contains('\x1b'));
    }
}

#[test]
fn an_interval_has_only_the_tasks_that_lived_in_it() {
    let folder = folder();
    // The second task starts only once an interval has been printed after the first one's last.
    let command = "tasks named early 5; seen=$(grep -c ,sh- out)
                   until [ $(grep -c ,sh- out) -ge $((seen + 3)) ]; do sleep 0.01; done
                   tasks named late 7; exit 0";
    let line = format!(
        "pmuctl stat -x, -e $WORK --per-thread -I 20 --summary -o out -- sh -c '{command}'"
    );
    folder.sh(&line).succeed();

    let rows = csv_rows(&folder.read("out"));
    let id = |row: &Vec<String>| row[1].rsplit('-').next().unwrap().to_owned();
    let mut sums: BTreeMap<String, u64> = BTreeMap::new();
    let mut totals = BTreeMap::new();
    for row in &rows {
        let count: u64 = row[2].parse().unwrap();
        if row[0] == "summary" {
            totals.insert(id(row), count);
        } else {
            *sums.entry(id(row)).or_default() += count;
        }
    }
    assert_eq!(sums, totals);
    assert_eq!(totals.values().sum::<u64>(), 12);
    let times_of = |wanted: &str| -> HashSet<&String> {
        let own = rows.iter().filter(|row| name(&row[1]) == wanted);
        own.map(|row| &row[0]).collect()
    };
    let (early, late) = (times_of("early"), times_of("late"));
    let shared: Vec<_> = early.intersection(&late).collect();
    assert_eq!(shared, [&"summary"]);
}

#[test]
fn repeats_match_tasks_by_descent_and_a_missing_one_counts_nothing() {
    let folder = folder();
    let ran = stat(&folder, "--per-thread -r 3 -- ./tasks family");
    assert_eq!(counts(&ran.stderr), FAMILY);

    let script = "[ -e once ] && ./tasks named extra 8; : >once; ./tasks named always 5; exit 0";
    let ran = stat(&folder, &format!("--per-process -r 2 -- sh -c '{script}'"));
    assert_eq!(counts(&ran.stderr), "sh=0 always=5 extra=4");
}

#[test]
fn a_saved_run_is_reported_as_it_was_printed() {
    let folder = folder();
    for flags in [
        "--per-thread",
        "--per-process -r 2",
        "--per-thread -I 1 --summary",
    ] {
        let ran = stat(
            &folder,
            &format!("{flags} --save run.json -- ./tasks family"),
        );
        let report = folder.pmuctl("report -x, run.json").succeed();
        assert_eq!(report.stdout, ran.stderr, "{flags}");
    }
    let run: Value = serde_json::from_str(&folder.read("run.json")).unwrap();
    assert_eq!(run["version"], 2);
    let nested = &run["runs"][0]["total"]["buckets"][2]["task"];
    assert_eq!(
        (&nested["name"], &nested["parent"]),
        (&"nested".into(), &1.into())
    );
}

#[test]
fn prometheus_has_a_series_for_each_process() {
    let folder = folder();
    stat(&folder, "--per-process --prometheus out -- ./tasks family");
    let pattern = r#"(?m)^pmuctl_events_total\{.*,process="reborn-\d+"\} 27$"#;
    assert_matches(&folder.read("out"), pattern);
}

#[test]
fn without_inheritance_only_the_first_task_is_counted() {
    let line = "stat -x, -e WORK --per-thread -i -- ./tasks family";
    assert_eq!(counts(&folder().pmuctl(line).succeed().stderr), "main=1");
}

#[test]
fn a_task_that_is_born_in_a_pause_is_counted_only_after_it() {
    let script = "mkfifo orders done
        pmuctl stat -x, -e $WORK --per-process -D -1 --control fifo:orders,done -- sh -c '
            tasks named before 3; echo enable >orders; read _ <done
            tasks named during 4; echo disable >orders; read _ <done
            tasks named after 5; exit 0'";
    let ran = folder().sh(script).succeed();
    assert_eq!(counts(&ran.stderr), "sh=0 before=0 during=4 after=0");
}

#[test]
#[ignore = "needs root"]
fn the_whole_machine_includes_the_commands_own_tasks() {
    let folder = folder();
    let command = "sh -c './tasks named one-of-all 5; ./tasks named two-of-all 6'";
    for rows in ["--per-thread", "--per-process"] {
        let line = format!("stat -x, -e page-faults -a {rows} -- {command}");
        let ran = folder.pmuctl(&line).succeed();
        let all = counts(&ran.stderr);
        for own in ["one-of-all=", "two-of-all="] {
            assert_eq!(all.matches(own).count(), 1, "{all}");
        }
    }
    let line = "stat -e page-faults -a --per-process true";
    let ran = folder.pmuctl(line).succeed();
    assert!(
        ran.stderr.contains("only the command is traced"),
        "{ran:#?}"
    );
}
