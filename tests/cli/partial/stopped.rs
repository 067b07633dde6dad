//! Counters that stop while they still read as running. Those of CPUs and cgroups are tested in a guest.

use super::{MAKE_SECRET, follows_every_exec, objects};
use crate::support::csv_rows;
use crate::support::script::{assert_matches, sh};

const DETACHED: &str = "# warning: the kernel detached the counters from `secret`";

#[test]
fn a_detach_is_noticed_in_every_mode() {
    let mut commands = vec!["./secret 50"];
    if follows_every_exec() {
        commands.extend(["env ./secret 50", "sh -c 'workload 5; ./secret 50; true'"]);
    }
    for command in commands {
        for flags in ["", "-r 2", "-I 1000 --summary", "--timeout 600000"] {
            let ran = sh(&format!(
                "{MAKE_SECRET}; pmuctl stat -j -e $WORK {flags} {command}"
            ));
            assert_matches(&ran.stderr, DETACHED);
            let total = objects(&ran.stderr).pop().unwrap();
            assert_eq!(total["status"], "incomplete", "{flags} {command}");
        }
    }
    let ran = sh(&format!(
        "{MAKE_SECRET}; pmuctl stat -x, -i -e $WORK env ./secret 50"
    ));
    assert_matches(&ran.stderr, &format!("^{DETACHED}.*\n# incomplete:\n0,"));
}

#[test]
fn a_detach_is_noticed_in_a_running_task_and_marks_only_its_row() {
    let ran = sh(&format!(
        "{MAKE_SECRET}; mkfifo a b done
         sh -c 'read _ <a; exec ./secret 50 >done' & first=$!
         sh -c 'read _ <b; exec workload 50 >done' & second=$!
         pmuctl stat -j -e $WORK --per-thread -p $first,$second -- \
             sh -c 'echo >a; cat done; echo >b; cat done'"
    ));
    assert_matches(&ran.stderr, DETACHED);
    let mut rows = Vec::new();
    for row in objects(&ran.stderr) {
        rows.push(format!("{} {}", row["counter-value"], row["status"]));
    }
    rows.sort();
    assert_eq!(rows, [r#""0.000000" "incomplete""#, r#""50.000000" null"#]);
}

#[test]
fn on_many_cpus_the_first_exec_is_followed_and_cpu_time_shows_the_rest() {
    let count = |command: &str| {
        let cpus = "sys/devices/system/cpu";
        sh(&format!(
            "{MAKE_SECRET}; mkdir -p {cpus}; echo 0-63 >{cpus}/online
             SYSFS_PATH=sys pmuctl stat -x, -e faults {command}"
        ))
    };
    assert_matches(&count("./secret 1").stderr, DETACHED);
    let child = count("sh -c './secret 10000000; true'");
    assert_matches(
        &child.stderr,
        "saw little of the command's CPU time.*\n# incomplete:",
    );
    assert_matches(&count("workload 1").stderr, "^[0-9]+,[^\n]*,100.00,,\n$");
}

#[test]
fn a_setuid_bit_that_has_no_effect_raises_no_alarm() {
    // The workload's filter forbids new privileges to what it runs.
    for command in ["./script", "workload 1 no-pidfd ./plain 50"] {
        let ran = sh(&format!(
            "printf '#!/bin/sh\nworkload 50' >script; cp -L workload plain
             chown 65534 script plain 2>&-; chmod 4755 script plain
             pmuctl stat -x, -e $WORK {command}"
        ));
        assert_matches(&ran.stderr, "^50,[^\n]*,100.00,,\n$");
    }
}

#[test]
fn more_execs_than_the_logs_hold_raise_no_alarm() {
    let execs = "for i in $(seq 200); do workload 1; done";
    // While pmuctl is stopped, nobody empties the logs.
    for job in [
        execs.to_owned(),
        format!("kill -STOP $PPID; {execs}; kill -CONT $PPID"),
    ] {
        let ran = sh(&format!("pmuctl stat -x, -e $WORK -- sh -c '{job}'"));
        assert_matches(&ran.stderr, "^200,[^\n]*,100.00,,\n$");
    }
}

#[test]
fn intervals_after_the_end_of_the_target_are_not_zeros() {
    let ran = sh(
        r#"mkfifo go; sh -c 'read _ <go; exec workload 40' & target=$!
        pmuctl stat -x, -o out -I 20 --summary -e $WORK -p $target -- sh -c '
            echo >go; n=0
            until grep -q "not counted" out || [ $((n += 1)) = 3000 ]; do sleep 0.02; done'
        cat out"#,
    );
    assert_matches(
        &ran.stderr,
        "# warning: the target ended before the command did",
    );
    let mut rows = csv_rows(&ran.stdout);
    let total = rows.pop().unwrap();
    assert_eq!((&*total[1], &*total[5]), ("40", "100.00"));
    assert_eq!(rows.pop().unwrap()[1], "<not counted>");
}

#[test]
#[ignore = "needs root"]
fn the_ids_of_an_outer_proc_are_not_trusted() {
    let ran = sh("unshare --pid --fork pmuctl stat -e cs --timeout 10 -p 1");
    assert_eq!(ran.code, 125);
    assert_matches(&ran.stderr, "another pid namespace.*--mount-proc");
}
