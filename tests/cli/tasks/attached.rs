//! Running processes, which are traced only on request.

use super::{counts, folder};
use crate::support::{Ran, Run};

/// Counts `tasks later` from before its work until after it. `during` is run meanwhile, with the
/// target's pid in `$target`.
fn count_later(flags: &str, during: &str) -> Ran {
    let script = format!(
        "mkfifo to from
         tasks later <to >from &
         export target=$!
         exec 3>to 4<from
         read _ <&4
         pmuctl stat -x, -e $WORK {flags} -p $target -- sh -c '{during}; echo >&3; read _ <&4'
         status=$?
         grep TracerPid /proc/$target/status
         echo >&3
         wait $target && exit $status"
    );
    folder().sh(&script).succeed()
}

const SHOW_TRACER: &str = "grep TracerPid /proc/$target/status";

#[test]
fn with_the_flag_new_tasks_get_rows_and_are_let_go_afterwards() {
    let ran = count_later("--per-thread --trace", SHOW_TRACER);
    assert_eq!(counts(&ran.stderr), "main=1 late=2 child=3");
    assert!(!ran.stderr.contains("warning"), "{ran:#?}");
    let untraced: Vec<bool> = ran
        .stdout
        .lines()
        .map(|line| line.ends_with("\t0"))
        .collect();
    assert_eq!(untraced, [false, true]);

    let ran = count_later("--per-process --trace", ":");
    assert_eq!(counts(&ran.stderr), "main=3 child=3");
}

#[test]
fn without_the_flag_nothing_is_traced_and_new_tasks_bring_a_warning() {
    let ran = count_later("--per-thread", SHOW_TRACER);
    assert_eq!(ran.stdout, "TracerPid:\t0\nTracerPid:\t0\n");
    assert_eq!(counts(&ran.stderr), "tasks=6");
    assert!(ran.stderr.contains("added to their parent's row; --trace"));

    let ran = count_later("--per-thread -i", ":");
    assert_eq!(counts(&ran.stderr), "tasks=1");
    assert!(ran.stderr.contains("their counts were missed"), "{ran:#?}");

    let ran = count_later("--per-process", SHOW_TRACER);
    assert_eq!(ran.stdout, "TracerPid:\t0\nTracerPid:\t0\n");
    assert_eq!(counts(&ran.stderr), "tasks=6");
}

#[test]
fn each_running_process_has_one_row_for_all_of_its_threads() {
    let script = "mkfifo to
                  workload 0 idle 3 <to & first=$!
                  work 0 idle 2 <to & second=$!
                  exec 3>to
                  await sh -c \"[ \\$(cat /proc/$first/task/*/comm /proc/$second/task/*/comm | wc -l) = 7 ]\"
                  pmuctl stat -x, -e $WORK --per-process -p $first,$second -r 2 --save out true
                  pmuctl report -x, out";
    let ran = folder().sh(script).succeed();
    for printed in [ran.stderr, ran.stdout] {
        let all = counts(&printed);
        assert!(
            ["workload=0 work=0", "work=0 workload=0"].contains(&&*all),
            "{all}"
        );
    }
}

#[test]
fn a_busy_process_that_starts_nothing_brings_no_warning() {
    let script = "sh -c 'while :; do :; done' &
                  pmuctl stat -x, -e task-clock --per-thread -p $! -r 5 --timeout 10; status=$?
                  kill $!; exit $status";
    let ran = folder().sh(script).succeed();
    assert!(!ran.stderr.contains("warning"), "{ran:#?}");
}

#[test]
fn a_process_is_seized_again_and_again_in_a_storm_of_threads() {
    let script = "mkfifo to
                  workload 3 storm 8 <to &
                  exec 3>to
                  pmuctl stat -q -e $WORK --per-process --trace -p $! -r 10 --timeout 5 || exit
                  exec 3>&-; wait $!";
    folder().sh(script).succeed();
}

#[test]
fn counting_ends_with_a_traced_target_whose_parent_gets_its_status() {
    let script = "mkfifo go
                  sh -c 'read _ <go; tasks named last 4; exit 7' &
                  target=$!
                  pmuctl stat -x, -e $WORK --per-thread --trace -p $target -I 5 --summary -o out &
                  await grep -qs ,sh- out
                  echo >go
                  wait $! || exit
                  grep ^summary out | cut -d, -f2- >&2
                  wait $target";
    let ran = folder().sh(script).run();
    assert_eq!(ran.code, 7, "{ran:#?}");
    assert_eq!(counts(&ran.stderr), "sh=0 last=4");
}
