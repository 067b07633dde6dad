//! A traced command behaves as an untraced one does, or pmuctl says why it cannot.

use std::fs;
use std::os::unix::process::CommandExt;

use super::{FAMILY, counts, folder, folder_for_anybody, stat};
use crate::support::running::{Running, wait_until};
use crate::support::script::Folder;
use crate::support::{Run, csv_rows};

const TRACED: &str = "pmuctl stat -x, -e $WORK --per-thread";

/// The letter that procfs gives for a task's state, which is `t` for one that a tracer holds.
fn state(pid: &str) -> char {
    let stat = fs::read_to_string(format!("/proc/{}/stat", pid.trim())).unwrap_or_default();
    let after_name = stat.rsplit(") ").next().unwrap();
    after_name.chars().next().unwrap_or('X')
}

#[track_caller]
fn wait_for_file(folder: &Folder, name: &str) -> String {
    wait_until(|| folder.read(name).ends_with('\n'));
    folder.read(name)
}

#[test]
fn status_input_limits_and_signals_are_the_commands_own() {
    let probes = [
        "exit 3",
        "kill -SEGV $$",
        "kill -TRAP $$",
        "trap \"echo caught\" USR1 TRAP; kill -USR1 $$; kill -TRAP $$",
        "cat",
        "ulimit -n; ulimit -Hn; ls /proc/self/fd",
        "exec grep -E \"Sig(Blk|Ign)\" /proc/self/status",
        "sleep 100 & kill $!; wait $!",
    ];
    let folder = folder();
    for probe in probes {
        let run = |before: &str| {
            let script =
                format!("ulimit -Sn 200; ulimit -c 0; echo typed | {before} sh -c '{probe}'");
            let ran = folder.sh(&script).run();
            (ran.code, ran.stdout)
        };
        assert_eq!(run(TRACED), run(""), "{probe}");
    }
    assert_eq!(folder.sh(&format!("{TRACED} ./missing")).run().code, 127);
}

#[test]
fn a_stopped_task_stays_stopped_until_it_is_continued() {
    // A SIGCONT may come before the stop, so they are sent until one has had its effect.
    let script = "sh -c ': >stopping; kill -STOP $$; echo continued; : >over' &
                  until [ -e stopping ]; do sleep 0.01; done
                  sleep 0.2; echo continuing
                  until [ -e over ]; do kill -CONT $!; sleep 0.01; done; wait";
    let folder = folder();
    fs::write(folder.join("script"), script).unwrap();
    let ran = stat(&folder, "--per-thread sh script");
    assert_eq!(ran.stdout, "continuing\ncontinued\n");
}

#[test]
fn ctrl_z_reaches_the_command_before_pmuctl_stops() {
    // Like an editor, it tidies up and then stops itself.
    let script = "trap 'echo >tidied; kill -STOP $$' TSTP
                  echo $$ >pid; until [ -e tidied ]; do :; done; ./tasks named resumed 4; exit 5";
    let folder = folder();
    let line = format!("exec env --default-signal=TSTP {TRACED} sh -c \"$0\"");
    let job = Running::start(folder.sh(&line).arg(script).process_group(0));
    let to_job = |signal: &str| {
        let script = format!("kill -s {signal} -- -{}", job.pid());
        folder.sh(&script).succeed();
    };
    let pid = wait_for_file(&folder, "pid");
    to_job("TSTP");
    wait_until(|| state(&job.pid().to_string()) == 'T');
    wait_for_file(&folder, "tidied");
    wait_until(|| state(&pid) == 't');
    to_job("CONT");
    let ran = job.finish();
    assert_eq!(
        (ran.code, counts(&ran.stderr).as_str()),
        (5, "sh=0 resumed=4")
    );
}

#[test]
fn a_signal_to_pmuctl_prints_the_rows_and_is_passed_on() {
    let folder = folder();
    let script = "trap 'echo passed on; exit' TERM
                  ./tasks named before 3; echo >started; while :; do :; done";
    let mut command = folder.pmuctl("stat -x, -e WORK --per-thread sh -c");
    let job = Running::start(command.arg(script));
    wait_for_file(&folder, "started");
    job.signal("TERM");
    let ran = job.finish();
    assert_eq!((ran.code, ran.stdout.as_str()), (143, "passed on\n"));
    assert_eq!(counts(&ran.stderr), "sh=0 before=3");
}

#[test]
fn if_pmuctl_is_killed_the_command_runs_to_its_end() {
    let folder = folder();
    let script = "echo >started; until [ -e go ]; do ./tasks threads 50; done; echo $? >finished";
    let mut command = folder.pmuctl("stat -e WORK --per-thread sh -c");
    let job = Running::start(command.arg(script));
    wait_for_file(&folder, "started");
    job.signal("KILL");
    fs::write(folder.join("go"), "").unwrap();
    assert_eq!(wait_for_file(&folder, "finished"), "0\n");
}

#[test]
fn a_child_whose_parent_is_killed_in_its_fork_is_not_left_stopped() {
    stat(&folder(), "--per-thread ./tasks killing 100");
}

#[test]
fn a_timeout_prints_the_rows_and_ends_the_command() {
    let line = "stat -x, -e WORK --per-thread --timeout 50 sleep 1000";
    let ran = folder().pmuctl(line).run();
    let rows = csv_rows(&ran.stderr);
    assert!(rows.len() == 1 && rows[0][1] == "0", "{ran:#?}");
}

#[test]
fn a_daemon_outlives_the_count_untraced() {
    let script = format!(
        "mkfifo go
         {TRACED} sh -c '(read _ <go; grep TracerPid /proc/self/status >seen) &'
         echo >go; await grep -s . seen"
    );
    assert_eq!(folder().sh(&script).succeed().stdout, "TracerPid:\t0\n");
}

#[test]
fn a_reader_that_waits_for_the_command_does_not_hold_it_up() {
    // Intervals fill the pipe long before the last thread has been started.
    let script = format!(
        "{TRACED} -I 1 --log-fd 1 sh -c 'tasks threads 2000; echo >finished' |
         {{ await test -e finished; grep -c ,t1999-; }}"
    );
    assert_ne!(folder().sh(&script).succeed().stdout, "0\n");
}

#[test]
fn tracing_works_without_pidfds() {
    let script = format!("workload 38 no-pidfd {TRACED} ./tasks family");
    assert_eq!(counts(&folder().sh(&script).succeed().stderr), FAMILY);
}

/// The command must not have been run.
#[track_caller]
fn assert_refused(folder: &Folder, script: &str, reason: &str) {
    let ran = folder.sh(script).run();
    assert_eq!((ran.code, ran.stdout.as_str()), (125, ""), "{ran:#?}");
    assert!(ran.stderr.contains(reason), "{ran:#?}");
    assert!(ran.stderr.contains("To fix it"), "{ran:#?}");
}

#[test]
fn a_seccomp_filter_is_named() {
    let script = format!("tasks no-ptrace {TRACED} echo ran");
    assert_refused(&folder(), &script, "seccomp");
}

#[test]
fn another_tracer_is_named() {
    let script = format!("pmuctl stat -q --per-thread {TRACED} echo ran");
    assert_refused(&folder(), &script, "is being traced by task");
}

#[test]
#[ignore = "needs root, and unshare from util-linux"]
fn the_procfs_of_another_namespace_gives_no_names() {
    let script = format!("unshare --pid --fork {TRACED} echo ran");
    assert_refused(&folder(), &script, "--mount-proc");
}

#[test]
#[ignore = "needs strace"]
fn a_debugger_is_refused_as_the_command_and_let_go_within_one() {
    let folder = folder();
    let strace = "strace -o /dev/null echo ran";
    assert_refused(&folder, &format!("{TRACED} {strace}"), "debugger");
    let script = format!("{TRACED} sh -c '{strace} || exit; exit 0'");
    let ran = folder.sh(&script).succeed();
    assert_eq!(ran.stdout, "ran\n");
    assert!(
        ran.stderr
            .contains("warning: strace traces its own children")
    );
    assert!(ran.stderr.contains("# incomplete"), "{ran:#?}");
}

#[test]
#[ignore = "needs a C compiler with AddressSanitizer"]
fn a_leak_checker_is_refused_as_the_command_and_let_go_within_one() {
    let folder = folder();
    let build = "echo 'int main(void) { return 0; }' | cc -fsanitize=address -o checked -x c -";
    folder.sh(build).succeed();
    assert_refused(&folder, &format!("{TRACED} checked"), "detect_leaks=0");

    let script = format!("{TRACED} sh -c 'checked || exit; exit 0'");
    let ran = folder.sh(&script).succeed();
    assert!(ran.stderr.contains("warning: checked has a leak checker"));
    let script = format!("LSAN_OPTIONS=detect_leaks=0 {TRACED} checked");
    assert_eq!(counts(&folder.sh(&script).succeed().stderr), "checked=0");
}

#[test]
#[ignore = "needs root, and setpriv from util-linux"]
fn a_setuid_program_never_loses_its_privileges_in_silence() {
    let (folder, anybody) = folder_for_anybody();
    let prepare = "cp /usr/bin/id setuid; chown 1 setuid tasks; chmod 4755 setuid tasks";
    folder.sh(prepare).succeed();
    assert_refused(&folder, &format!("{anybody} {TRACED} setuid -u"), "setuid");

    let script = format!("{anybody} {TRACED} sh -c 'setuid -u; exit 0'");
    let ran = folder.sh(&script).succeed();
    assert!(ran.stderr.contains("ran without them"), "{ran:#?}");
    assert!(ran.stderr.contains("# incomplete"), "{ran:#?}");

    // The bit has no effect under no_new_privs, so tracing changes nothing.
    let script = format!("{anybody} --no-new-privs {TRACED} setuid -u");
    assert!(!folder.sh(&script).succeed().stderr.contains("warning"));

    // Root's tracer takes nothing away, and can open the counters again.
    assert_eq!(
        folder.sh(&format!("{TRACED} setuid -u")).succeed().stdout,
        "1\n"
    );
    let ran = folder.sh(&format!("{TRACED} ./tasks family")).succeed();
    assert_eq!(counts(&ran.stderr), FAMILY);
}

#[test]
#[ignore = "needs setpriv, from util-linux"]
fn an_unreadable_program_does_not_read_as_an_exact_zero() {
    let (folder, anybody) = folder_for_anybody();
    let script = format!("chmod 111 tasks; {anybody} {TRACED} sh -c './tasks named x 5; exit 0'");
    let ran = folder.sh(&script).succeed();
    assert!(ran.stderr.contains("detached the counters"), "{ran:#?}");
    assert!(ran.stderr.contains("# incomplete"), "{ran:#?}");
}
