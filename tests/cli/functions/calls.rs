//! What is counted between an entry and its return.

use super::{count, script};
use crate::support::marked::summary;

#[test]
#[ignore = "needs root"]
fn a_plain_a_recursive_and_a_library_function_are_exact() {
    count(
        "plain,recursive,libshelf:shelved",
        "plain:100 recursive:20 shelved:7 plain:200 recursive:3",
    )
    .has_functions(
        "libshelf:shelved=7 plain=300 recursive=23",
        "libshelf:shelved=1 plain=2 recursive=2",
    )
    .is_whole();
}

#[test]
#[ignore = "needs root"]
fn recursion_past_the_kernels_64_return_probes_is_still_one_call() {
    count("recursive", "recursive:30000 recursive:65")
        .has_functions("recursive=30065", "recursive=2")
        .is_whole();
}

#[test]
#[ignore = "needs root"]
fn an_outer_function_includes_an_inner_one() {
    count("outer,plain", "outer:10 plain:300")
        .has_functions("outer=21 plain=320", "outer=1 plain=3")
        .is_whole();
}

#[test]
#[ignore = "needs root"]
fn tail_calls_end_together() {
    count("ping,pong", "ping:10 ping:1 ping:5")
        .has_functions("ping=16 pong=13", "ping=3 pong=2")
        .is_whole();
}

#[test]
#[ignore = "needs root"]
fn two_names_for_one_function_each_get_its_calls() {
    count("plain,app:plain", "plain:5 plain:6")
        .has_functions("app:plain=11 plain=11", "app:plain=2 plain=2")
        .is_whole();
}

#[test]
#[ignore = "needs root"]
fn threads_start_and_are_summed() {
    count("plain", "threads:40 plain:1000")
        .has_functions("plain=1820", "plain=41")
        .is_whole();
}

#[test]
#[ignore = "needs root"]
fn a_child_is_counted_but_not_in_the_call_that_forked_it() {
    count("forks,plain", "forks:30 plain:1")
        .has_functions("forks=30 plain=31", "forks=1 plain=2")
        .is_whole();
}

#[test]
#[ignore = "needs root"]
fn no_call_is_lost_while_pmuctl_cannot_read() {
    // The samples of these calls would fill the ring many times over.
    let ran = script(
        "pmuctl stat -x, -e $WORK --function idle,plain -- sh -c ': >started; exec $APP idle:100000 plain:3' &
         await test -e started
         for turn in 1 2 3; do kill -STOP $! 2>/dev/null; sleep 0.3; kill -CONT $! 2>/dev/null; sleep 0.1; done
         wait $!",
    );
    ran.has_functions("idle=0 plain=3", "idle=100000 plain=1")
        .is_whole();
}

#[test]
#[ignore = "needs root"]
fn calls_that_are_jumped_out_of_are_left_out_and_marked() {
    count("leaps", "leaps:4")
        .has_functions("leaps=8", "leaps=2")
        .tells("some calls of `leaps` never returned")
        .tells("# incomplete");
}

#[test]
#[ignore = "needs root"]
fn a_function_that_never_returns_has_no_count() {
    let ran = count("quits,plain", "plain:2 quits:7");
    assert_eq!(ran.code, 7);
    ran.has_functions("plain=2 quits=<not counted>", "plain=1 quits=<not counted>")
        .tells("some calls of `quits` never returned");
}

#[test]
#[ignore = "needs root"]
fn a_function_that_is_never_called_has_counted_nothing() {
    count("unused", "plain:2")
        .has_functions("unused=0", "unused=0")
        .tells("no call of `unused` was seen");
}

#[test]
#[ignore = "needs root"]
fn tracepoints_and_software_events_are_exact_but_for_the_fault_that_is_told() {
    let ran = script(
        "pmuctl stat -x, -e page-faults,syscalls:sys_enter_getppid --function libc:getppid,touch -- \
         $APP getppid:25 touch:100 touch:200",
    );
    assert_eq!(
        summary(&ran.stderr, "syscalls:sys_enter_getppid"),
        "libc:getppid=25 touch=0"
    );
    assert_eq!(
        summary(&ran.stderr, "page-faults"),
        "libc:getppid=1 touch=300"
    );
    script("pmuctl stat -e page-faults,task-clock --function touch -- $APP touch:1")
        .tells("the probes add one page fault")
        .tells(" us of task-clock in each call");
}

#[test]
#[ignore = "needs root"]
fn the_command_can_still_be_stopped_and_continued() {
    let ran = script(
        r#"pmuctl stat -x, -e $WORK --function plain -- sh -c 'echo $$ >pid; kill -STOP $$; : >woke; exec $APP plain:4' &
           await test -s pid
           await grep -q '^State:.[tT]' /proc/$(cat pid)/status
           sleep 0.3; test ! -e woke || exit 9
           wake() { kill -CONT $(cat pid) 2>/dev/null; test -e woke; }
           await wake
           wait $!"#,
    );
    ran.has_functions("plain=4", "plain=1").is_whole();
}

#[test]
#[ignore = "needs root"]
fn probes_are_removed_at_the_end_and_those_of_a_killed_run_by_the_next() {
    let ran = script(
        r#"mkdir tracing; mkfifo done
           defined() { unshare -m sh -c "mount -t tracefs none tracing; grep -q pmuctl_function_$1_ tracing/uprobe_events"; }
           pmuctl stat -q -e $WORK --function libc:getppid -- sh -c ': >started; read _ <done' &
           killed=$!
           await test -e started
           defined $killed || exit 9
           kill -KILL $killed; wait $killed; echo >done
           next_removes_them() {
               pmuctl stat -q -e $WORK --function plain -- $APP plain:1 &
               wait $! || exit 10
               ! defined $! || exit 11
               ! defined $killed
           }
           await next_removes_them"#,
    );
    assert_eq!(ran.code, 0, "{ran:#?}");
}
