//! Names that lead to no function, flags that do not go together, and a lack of privilege.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use super::{count, script, script_in, with_variant};
use crate::support::probed::SOURCES;
use crate::support::script::{Folder, sh};
use crate::support::{PMUCTL, Run};

#[test]
fn flags_and_names_are_checked_before_any_privilege_is() {
    for (arguments, complaint) in [
        ("--function a,,b true", "takes NAME or FILE:NAME"),
        ("--function libc: true", "takes NAME or FILE:NAME"),
        ("--function libc:setjmp true", "uses its return address"),
        ("--function libc:dlopen true", "uses its return address"),
        ("--function f -a true", "--function counts a command"),
        ("--function f -I 100 true", "leave out -I or --function"),
        ("--function f -i true", "leave out -i or --function"),
        ("--function ./absent:f true", "cannot read ./absent"),
        ("--function /etc/passwd:f true", "is not a 64-bit program"),
        ("--function ./workload:mian true", "did you mean `main`?"),
    ] {
        sh(&format!("pmuctl stat -e $WORK {arguments}")).refuses(complaint);
    }
}

#[test]
#[ignore = "needs root, and setpriv from util-linux"]
fn an_ordinary_user_is_told_what_it_takes_and_nothing_is_run() {
    let folder = Folder::new();
    fs::set_permissions(&folder, fs::Permissions::from_mode(0o755)).unwrap();
    fs::copy(PMUCTL, folder.join("copy")).unwrap();
    let ran = folder
        .sh("setpriv --reuid 65534 --regid 65534 --clear-groups ./copy stat -e $WORK --function main echo ran")
        .run();
    ran.refuses("that takes root")
        .tells("run as root; or mark the function for --regions");
    assert_eq!(ran.stdout, "");
}

#[test]
#[ignore = "needs root"]
fn a_slip_stops_a_program_that_can_load_nothing_more_before_it_runs() {
    let folder = with_variant("closed", &["-DCLOSED"]);
    let ran = script_in(
        &folder,
        "pmuctl stat -e $WORK --function plain,shelvd -- env ./closed say",
    );
    ran.refuses("no function `shelvd`")
        .tells("did you mean `shelved`?");
    assert_eq!(ran.stdout, "");
    script_in(
        &folder,
        "pmuctl stat -x, -e $WORK --function shelved -- ./closed shelved:3",
    )
    .has_functions("shelved=3", "shelved=1")
    .is_whole();
}

#[test]
#[ignore = "needs root"]
fn a_slip_does_not_stop_the_last_command_of_a_script() {
    let ran = script_in(
        &with_variant("closed", &["-DCLOSED"]),
        "pmuctl stat -x, -e $WORK --function plain,typo -- sh -c '$APP plain:1; exec ./closed plain:20'",
    );
    ran.has_functions("plain=21 typo=<not counted>", "plain=2 typo=<not counted>")
        .refuses("no function `typo`");
}

#[test]
#[ignore = "needs root"]
fn any_other_program_runs_and_keeps_its_other_rows() {
    let ran = count("plain,recursiv", "plain:3 say");
    ran.has_functions(
        "plain=3 recursiv=<not counted>",
        "plain=1 recursiv=<not counted>",
    )
    .refuses("did you mean `recursive`?");
    assert_eq!(ran.stdout, "ran\n");
    count("libm:sin", "plain:1").refuses("never loaded libm; it loaded app");
}

#[test]
#[ignore = "needs root"]
fn a_command_that_fails_keeps_its_status() {
    let ran = count("plugged", "quits:3");
    assert_eq!(ran.code, 3);
    ran.tells("warning: there is no function `plugged`");
}

#[test]
#[ignore = "needs root"]
fn what_cannot_be_probed_is_said_and_the_program_is_unharmed() {
    let ran = count("app:_start", "say");
    ran.refuses("the program starts there");
    assert_eq!(ran.stdout, "ran\n");
    if cfg!(target_arch = "x86_64") {
        count("libc:gettimeofday", "time:5")
            .has_functions(
                "libc:gettimeofday=<not counted>",
                "libc:gettimeofday=<not counted>",
            )
            .tells("in the vDSO");
    }
}

#[test]
#[ignore = "needs root"]
fn a_function_that_the_kernel_will_not_probe_is_named_and_spoils_no_other_row() {
    let folder = with_variant("odd", &[&format!("{SOURCES}/obstacles.c")]);
    let ran = script_in(
        &folder,
        "pmuctl stat -x, -e $WORK --function atomic,plain,writable -- ./odd plain:3 threads:1",
    );
    ran.has_functions(
        "atomic=<not counted> plain=4 writable=<not counted>",
        "atomic=<not counted> plain=2 writable=<not counted>",
    )
    .refuses("cannot probe `atomic` in odd: the kernel cannot probe its first instruction")
    .tells("cannot probe `writable` in odd: the kernel puts no probe in code that is writable");
    assert!(!ran.stderr.contains("incomplete"), "{ran:#?}");
}

#[test]
#[ignore = "needs root"]
fn a_go_program_runs_without_probes() {
    let folder = with_variant("go", &["-DGO", &format!("{SOURCES}/obstacles.c")]);
    let ran = script_in(
        &folder,
        "pmuctl stat -x, -e $WORK --function plain -- ./go plain:3 say",
    );
    ran.has_functions("plain=<not counted>", "plain=<not counted>")
        .refuses("cannot probe `plain` in go: a Go program");
    assert_eq!(ran.stdout, "ran\n");
}

#[test]
#[ignore = "needs root"]
fn an_event_that_follows_no_thread_is_not_counted() {
    script("pmuctl stat -x, -e user_time,$WORK --function plain -- $APP plain:2")
        .has_functions("plain=2", "plain=1")
        .tells("plain,<not counted>,ns,user_time")
        .tells("cannot count user_time for a function");
}

#[test]
#[ignore = "needs root"]
fn threads_for_which_descriptors_run_out_make_the_rows_incomplete() {
    script("mkfifo fifo; ulimit -n 64; pmuctl stat -x, -e $WORK --function libc:nanosleep,libc:clock_nanosleep -- \
            sh -c 'for i in 1 2 3 4 5 6 7 8 9 10 11 12; do cat <>fifo >/dev/null & pids=\"$pids $!\"; done; sleep 1; kill $pids'")
        .tells("raise `ulimit -n`");
}
