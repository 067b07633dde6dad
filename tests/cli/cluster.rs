//! Saving the ranks of a parallel job, and merging them.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::running::Running;
use crate::support::saved::{read_json, write_fixture};
use crate::support::script::{Folder, assert_matches};
use crate::support::{PMUCTL, RANK_VARIABLES, Ran, Run, WORK, csv_rows, workload};

fn save_rank(folder: &Folder, rank: u32, size: u32, flags: &str) {
    let mut command = folder.pmuctl(&format!("stat --save %r.json {flags}"));
    command
        .env("PMI_RANK", rank.to_string())
        .env("PMI_SIZE", size.to_string())
        .succeed();
}

/// The count, then the minimum, maximum, imbalance and worst rank.
fn merged(row: &[String]) -> [&str; 5] {
    [0, 7, 8, 9, 10].map(|at| row[at].as_str())
}

#[test]
fn each_launchers_rank_names_the_files() {
    let host = fs::read_to_string("/proc/sys/kernel/hostname").unwrap();
    for variable in RANK_VARIABLES {
        let folder = Folder::new();
        let mut command = folder.pmuctl("stat -n --save %r.%h.%p.%%.json -o %r.txt true");
        // An mpirun inside a Slurm job inherits the job's own rank.
        command.env("SLURM_PROCID", "0").env(variable, "12");
        let stat = Running::start(&mut command);
        let saved = format!("12.{}.{}.%.json", host.trim(), stat.pid());
        assert_eq!(stat.finish().code, 0);
        assert!(folder.join("12.txt").exists());
        assert_eq!(read_json(folder.join(&saved))["rank"], 12);
    }
    let ran = Folder::new().pmuctl("stat -n --save %r.json true").run();
    assert!(
        ran.code == 125 && ran.stderr.contains("%r needs a rank"),
        "{ran:#?}"
    );
}

#[test]
fn ranks_merge_to_the_exact_sum_in_every_format() {
    let folder = Folder::new();
    for (rank, units) in [(0, 100), (1, 200), (2, 600), (3, 300)] {
        save_rank(&folder, rank, 4, &format!("-e WORK -r 2 ./work {units}"));
    }
    let report = |flag| {
        folder
            .pmuctl(&format!("report {flag} 3.json 0.json 2.json 1.json"))
            .succeed()
    };
    assert_eq!(
        merged(&csv_rows(&report("-x,").stdout)[0]),
        ["1200", "100", "600", "100.00", "2"]
    );
    let row: Value = serde_json::from_str(&report("-j").stdout).unwrap();
    assert_eq!(
        [&row["rank-min"], &row["rank-max"], &row["worst-rank"]],
        [100, 600, 2]
    );
    let text = report("");
    assert!(
        text.stdout.contains("(4 ranks, mean of 2 runs)") && text.stderr.is_empty(),
        "{text:#?}"
    );
    assert!(
        text.stdout
            .contains("min 100  max 600 on rank 2  imbalance 100.0%"),
        "{text:#?}"
    );
}

/// Two ranks made from the fixture, whose runs have 500 million cycles and on average 1,000
/// million instructions. `changes` apply to the second.
fn merge_with(changes: &[(&str, Value)]) -> Ran {
    let folder = Folder::new();
    write_fixture(
        &folder,
        "0.json",
        &[("/rank", json!(0)), ("/job_size", json!(2))],
    );
    write_fixture(
        &folder,
        "1.json",
        &[&[("/rank", json!(1))], changes].concat(),
    );
    folder.pmuctl("report -x, 0.json 1.json").run()
}

/// Merges two ranks, of which the second has `value` in the tally of one event, in both its runs.
fn merge_with_tally(event: usize, field: &str, value: u64) -> Ran {
    let first = format!("/runs/0/total/counts/{event}/tally/{field}");
    let second = format!("/runs/1/total/counts/{event}/tally/{field}");
    merge_with(&[(&first, json!(value)), (&second, json!(value))])
}

#[test]
fn metrics_are_worked_out_from_the_sums() {
    // The ranks' own IPCs are 2 and 0.5, whose mean is 1.25.
    let rows = csv_rows(&merge_with_tally(1, "raw", 2_000_000_000).stdout);
    assert_eq!(
        [&rows[1][0], &rows[2][0], &rows[2][4], &rows[2][5]],
        ["2500000000", "2000000000", "50.00", "0.80"]
    );
}

#[test]
fn the_sum_of_estimates_is_the_sum_of_what_each_rank_printed() {
    // Half of the second rank's counters never ran, so it printed twice its 1,000 million.
    let rows = csv_rows(&merge_with_tally(2, "unseen_ns", 100_000_000).stdout);
    assert_eq!(
        merged(&rows[2]),
        ["3000000000", "1000000000", "2000000000", "33.33", "1"]
    );
}

#[test]
fn a_rank_without_a_count_is_neither_zero_nor_guessed() {
    let ran = merge_with_tally(1, "running_ns", 0);
    let rows = csv_rows(&ran.stdout);
    assert_eq!(
        merged(&rows[1]),
        ["500000000", "500000000", "500000000", "0.00", "0"]
    );
    assert_eq!(
        [&rows[1][4], &rows[2][5]],
        ["50.00", ""],
        "the sum is marked, and gives no IPC"
    );
    assert!(
        ran.stderr.contains("the sum of cycles leaves out 1 rank"),
        "{ran:#?}"
    );
}

#[test]
fn ranks_that_do_not_belong_together_are_refused_or_doubted() {
    let cases = [
        ("/rank", json!(0), 1, "rank 0 is in an earlier file too"),
        ("/job_size", json!(8), 1, "a size of 8"),
        ("/events/1/shown", json!(false), 1, "other events"),
        ("/metrics/0/definition", json!("1"), 1, "other metrics"),
        ("/runs/1/total", json!(null), 1, "it has 1 run"),
        ("/exit_status", json!(130), 0, "interrupted on rank 1"),
        (
            "/events/1/encodings/0/config",
            json!("0x9"),
            0,
            "encoded cycles differently",
        ),
        (
            "/started_unix",
            json!(1_767_229_200),
            0,
            "rank 0 ended 3600 seconds before rank 1 began",
        ),
    ];
    for (place, value, code, message) in cases {
        let ran = merge_with(&[(place, value)]);
        assert!(
            ran.code == code && ran.stderr.contains(message),
            "{place}: {ran:#?}"
        );
    }
}

#[test]
fn ranks_that_counted_the_same_cpus_get_a_warning() {
    let folder = Folder::new();
    for (rank, host) in ["a", "b", "a"].iter().enumerate() {
        let changes = [
            ("/rank", json!(rank)),
            ("/host/name", json!(host)),
            ("/subject", json!("'system wide'")),
            ("/view/cpu_times", json!(false)),
        ];
        write_fixture(&folder, &rank.to_string(), &changes);
    }
    assert_eq!(folder.pmuctl("report -x, 0 1").succeed().stderr, "");
    assert!(
        folder
            .pmuctl("report -x, 0 1 2")
            .succeed()
            .stderr
            .contains("the same CPUs of a")
    );
}

#[test]
fn missing_ranks_are_named() {
    let folder = Folder::new();
    for rank in [1, 4] {
        save_rank(&folder, rank, 6, "-e WORK ./work 1");
    }
    for (files, missing) in [
        ("1.json 4.json", "2 of 6 ranks; missing: 0, 2-3 and 5"),
        ("4.json", "missing: 0-3 and 5"),
    ] {
        let ran = folder.pmuctl(&format!("report -x, {files}")).succeed();
        assert!(ran.stderr.contains(missing), "{ran:#?}");
    }
}

#[test]
fn a_sum_that_lacks_ranks_is_marked_and_keeps_its_metrics() {
    let folder = Folder::new();
    for rank in [0, 2] {
        save_rank(&folder, rank, 4, "-e WORK -M one=faults/faults ./work 5");
    }
    let lines = folder.pmuctl("report -j 0.json 2.json").succeed().stdout;
    assert_matches(&lines, r#"^[^\n]*"10.000000".*"status" : "incomplete""#);
    assert_matches(&lines, r#""metric-value" : "1.0*""#);
}

#[test]
fn ranks_that_left_out_more_than_the_others_are_named_and_mark_the_sum() {
    let command = "sh -c './work 5; true'";
    for (flag, words) in [
        ("-i", "without the target's children"),
        ("-D 1", "counting off"),
    ] {
        let folder = Folder::new();
        save_rank(&folder, 0, 2, &format!("-e WORK {command}"));
        save_rank(&folder, 1, 2, &format!("-e WORK {flag} {command}"));
        let mixed = folder.pmuctl("report -x, 0.json 1.json").succeed();
        assert_matches(&mixed.stderr, &format!("rank 1 had a run .*{words}"));
        assert_matches(&mixed.stdout, "^# incomplete:\n");
    }
    let folder = Folder::new();
    for rank in [0, 1] {
        save_rank(&folder, rank, 2, "-e WORK -i ./work 5");
    }
    let alike = folder.pmuctl("report -x, 0.json 1.json").succeed();
    assert_matches(&alike.stdout, "^10,");
    assert_eq!(alike.stderr, "");
}

#[test]
fn the_time_for_which_counting_was_on_is_that_of_the_rank_that_paused() {
    let folder = Folder::new();
    save_rank(&folder, 0, 2, "-e WORK ./work 5");
    save_rank(&folder, 1, 2, "-e WORK -D -1 ./work 5");
    let text = folder.pmuctl("report 0.json 1.json").succeed().stdout;
    assert_matches(&text, "counting was on for 0.000000000\n");
}

#[test]
fn ranks_that_all_stopped_early_say_how_many_runs_they_made() {
    let folder = Folder::new();
    let stat = "pmuctl stat -r 4 -e $WORK --save %r.json sh -c 'work 5; exit 1'";
    folder
        .sh(&format!("PMI_RANK=0 {stat}; PMI_RANK=1 {stat}"))
        .run();
    for (flag, expected) in [
        ("", r"\(2 ranks, 1 run\):"),
        ("-x,", "^# runs: 1\n10,,[^,]*,[0-9]+,100.00,,,5,5,"),
        ("-j", r#""runs" : 1\}"#),
    ] {
        let line = format!("report {flag} 0.json 1.json");
        assert_matches(&folder.pmuctl(&line).succeed().stdout, expected);
    }
}

#[test]
fn a_command_on_cpus_that_another_rank_counted_gets_a_warning() {
    for (host, overlaps) in [("a", true), ("b", false)] {
        let folder = Folder::new();
        let of_cpus = [
            ("/rank", json!(0)),
            ("/host/name", json!("a")),
            ("/subject", json!("'system wide'")),
            ("/view/cpu_times", json!(false)),
        ];
        write_fixture(&folder, "0", &of_cpus);
        let of_command = [("/rank", json!(1)), ("/host/name", json!(host))];
        write_fixture(&folder, "1", &of_command);
        for files in ["0 1", "1 0"] {
            let ran = folder.pmuctl(&format!("report -x, {files}")).succeed();
            assert_eq!(ran.stderr.contains("more than once"), overlaps, "{ran:#?}");
        }
    }
}

#[test]
#[ignore = "needs openmpi-bin"]
fn four_real_mpi_ranks_merge_to_the_exact_sum() {
    let folder = Folder::new();
    let work = format!("{} $((1000 + 1000 * OMPI_COMM_WORLD_RANK))", workload());
    Command::new("mpirun")
        .args(["--oversubscribe", "--allow-run-as-root", "-n", "4"])
        .args([
            PMUCTL, "stat", "-e", WORK, "--save", "%r.json", "--", "sh", "-c", &work,
        ])
        .current_dir(&folder)
        .succeed();
    let all = folder
        .pmuctl("report -x, 0.json 1.json 2.json 3.json")
        .succeed();
    assert_eq!(
        merged(&csv_rows(&all.stdout)[0]),
        ["10000", "1000", "4000", "60.00", "3"]
    );
    assert!(
        folder
            .pmuctl("report 0.json 1.json 2.json")
            .succeed()
            .stderr
            .contains("missing: 3")
    );
}
