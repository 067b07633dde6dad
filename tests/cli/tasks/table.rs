//! The order of tasks, their total, `--top` and `--tree`.

use super::{folder, stat};
use crate::support::script::assert_matches;
use crate::support::terminal::shown_at;
use crate::support::{Run, csv_rows};

/// The lines under the heading `first`, without ids, and with one space between the columns.
#[track_caller]
fn table(text: &str, first: &str) -> Vec<String> {
    let ids = regex_lite::Regex::new(r"-\d+").unwrap();
    let gaps = regex_lite::Regex::new(r"(\S) +").unwrap();
    let mut lines = text.lines();
    let heading = lines.find(|line| line.trim_start().starts_with(first));
    assert!(heading.is_some(), "{text}");
    let mut table = Vec::new();
    for line in lines.take_while(|line| !line.trim().is_empty()) {
        let line = ids.replace_all(line[2..].trim_end(), "");
        table.push(gaps.replace_all(&line, "$1 ").into_owned());
    }
    table
}

#[test]
#[ignore = "needs script, from bsdutils"]
fn a_terminal_has_the_largest_first_and_a_total() {
    let folder = folder();
    let shown = shown_at(
        80,
        &folder.pmuctl("stat -e WORK --per-process ./tasks family"),
    );
    let expected = [
        "reborn 27",
        "forked 9",
        "killed 7",
        "main 6",
        "vforked 6",
        "total 55",
    ];
    assert_eq!(table(&shown.text, "process"), expected);
}

#[test]
fn a_tree_has_subtotals() {
    let line = "stat -e WORK --per-thread --tree ./tasks family";
    let expected = [
        "main + 8 more 55",
        "  main 1",
        "  displaced + 1 more 27",
        "    displaced 8",
        "    reborn 19",
        "  forked + 1 more 9",
        "    forked 4",
        "    its-thread 5",
        "  killed 7",
        "  vforked 6",
        "  thread + 1 more 5",
        "    thread 2",
        "    nested 3",
        "total 55",
    ];
    let ran = folder().pmuctl(line).succeed();
    assert_eq!(table(&ran.stderr, "thread"), expected);
}

#[test]
fn a_tree_keeps_the_largest_children_of_each_task() {
    let folder = folder();
    stat(&folder, "--per-process --save run.json ./tasks family");
    let ran = folder.pmuctl("report --tree --top 1 run.json").succeed();
    let expected = [
        "main + 4 more 55",
        "  main 6",
        "  reborn 27",
        "  (3 others) 22",
        "total 55",
    ];
    assert_eq!(table(&ran.stdout, "process"), expected);
}

#[test]
fn the_metric_of_a_folded_line_comes_from_its_counts() {
    // The square of a sum is neither the sum of the squares nor their mean.
    let metric = r"-M 'square=page\-faults*page\-faults'";
    let line = format!("stat -x, {metric} --per-process --top 2 ./tasks family");
    let rows = csv_rows(&folder().pmuctl(&line).succeed().stderr);
    assert_eq!((rows.len(), rows[2][0].as_str()), (3, "(3 others)"));
    let [faults, square] = [1, 6].map(|field| rows[2][field].parse::<f64>().unwrap());
    assert!(faults >= 3.0 && square == faults * faults, "{rows:?}");
}

#[test]
fn the_commands_cpu_time_is_in_the_total_and_in_no_task() {
    let folder = folder();
    let command = "-e WORK -M 'next=user_time+1' --per-process ./tasks family";
    for flags in ["-x,", "-x, --top 1"] {
        let ran = folder.pmuctl(&format!("stat {flags} {command}")).succeed();
        let rows = csv_rows(&ran.stderr);
        let time = rows.iter().find(|row| row[3] == "user_time").unwrap();
        assert_eq!(time[1], "<not counted>", "{rows:?}");
    }

    let line = format!("stat --wide --top 1 {command}");
    let ran = folder.pmuctl(&line).succeed();
    assert!(
        ran.stderr.contains("only for the whole command"),
        "{ran:#?}"
    );
    let lines = table(&ran.stderr, "process");
    assert_matches(&lines[0], r"^reborn 27\D*$");
    assert_matches(&lines[1], r"^\(4 others\) 28\D*$");
    assert_matches(&lines[2], r"^total 55 \d+ \d");
}

#[test]
fn a_saved_run_has_every_row_whatever_was_folded() {
    let folder = folder();
    stat(
        &folder,
        "--per-thread --top 1 --save run.json ./tasks family",
    );
    for (flags, rows) in [("", 2), ("--top 0", 9)] {
        let ran = folder
            .pmuctl(&format!("report -x, {flags} run.json"))
            .succeed();
        assert_eq!(csv_rows(&ran.stdout).len(), rows);
    }
}

#[test]
fn ranks_that_had_trees_merge_like_any_others() {
    let script = "for rank in 0 1; do
                      PMI_RANK=$rank pmuctl stat -q -e $WORK --per-thread --tree --save %r tasks family
                  done
                  pmuctl report 0 1";
    let merged = folder().sh(script).succeed().stdout;
    assert!(
        merged.contains(" 110 ") && merged.contains("min 55  max 55"),
        "{merged}"
    );
}

#[test]
fn flags_for_tasks_are_refused_without_them() {
    for (flags, reason) in [
        ("--top 3", "needs --per-thread or --per-process"),
        ("--tree", "needs --per-thread or --per-process"),
        ("--trace", "needs --per-thread or --per-process"),
        ("--per-thread --tree -j", "cannot be used with"),
        ("--per-process -C 0", "cannot go with -C"),
        ("--per-process --per-thread", "choose one"),
    ] {
        let ran = folder().pmuctl(&format!("stat {flags} true")).run();
        assert_eq!(ran.code, 125, "{flags}");
        assert!(ran.stderr.contains(reason), "{ran:#?}");
    }
}

#[test]
fn top_without_a_number_is_still_short_for_topdown() {
    let folder = folder();
    let short = folder.pmuctl("stat -q --top true").run();
    let long = folder.pmuctl("stat -q --topdown true").run();
    assert_eq!((short.code, short.stderr), (long.code, long.stderr));
}
