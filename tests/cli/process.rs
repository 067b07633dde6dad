//! How `stat` treats its command: statuses, signals, and what the command inherits.

use crate::support::running::Running;
use crate::support::script::{Folder, assert_matches, rows, sh};
use crate::support::{Run, csv_rows, pmuctl};

#[test]
fn the_exit_status_is_the_commands_in_every_mode() {
    for flags in [
        "",
        "-I 1",
        "-I 1 --interval-count 1",
        "-r 3",
        "--timeout 600000",
        "-D 1",
        "--post true",
    ] {
        for (command, code) in [
            ("exit 0", 0),
            ("exit 7", 7),
            ("kill -SEGV $$", 139),
            ("kill -KILL $$", 137),
        ] {
            let ran = sh(&format!(
                "ulimit -c 0; pmuctl stat -x, -e faults {flags} sh -c '{command}'"
            ));
            assert_eq!(ran.code, code, "{flags} {command}: {ran:?}");
            assert_matches(&ran.stderr, ",faults");
        }
    }
}

#[test]
fn a_command_that_cannot_be_run_gets_a_shells_status() {
    for (command, code) in [
        ("no-such-command", 127),
        ("./plain", 126),
        ("/", 126),
        ("''", 127),
    ] {
        let ran = sh(&format!(
            "touch plain; PATH=$PWD; pmuctl stat -e faults {command}"
        ));
        assert_eq!(ran.code, code, "{ran:?}");
        assert_matches(&ran.stderr, "pmuctl: cannot run .*\n$");
        assert!(!ran.stderr.contains("Performance counter stats"));
    }
}

#[test]
fn a_thousand_runs_of_false_all_exit_1() {
    let ran = sh("for _ in $(seq 1000); do pmuctl stat -q -e faults:u false; printf $?; done");
    assert_eq!(ran.stdout, "1".repeat(1000));
}

#[test]
fn the_status_survives_an_ignored_sigchld() {
    assert_eq!(
        sh("env --ignore-signal=CHLD pmuctl stat -e faults sh -c 'exit 7'").code,
        7
    );
}

/// Does 25 units of work, then waits with a child, a grandchild, an orphan and a new session.
const FAMILY: &str = r#"cat >family <<'END'
    workload 25
    sleep 600 & echo $! >>pids
    (sleep 600 & echo $! >>pids)
    setsid sleep 600 & echo $! >>pids
    sh -c 'sleep 600 & echo $! $$ $PPID >>pids; echo ready >&2; wait' &
    wait
END
"#;

#[track_caller]
fn assert_all_gone(folder: &Folder) {
    let pids = folder.read("pids");
    let alive: Vec<_> = pids
        .split_whitespace()
        .filter(|pid| std::fs::exists(format!("/proc/{pid}")).unwrap())
        .collect();
    assert_eq!((pids.split_whitespace().count(), alive), (6, vec![]));
}

#[test]
fn a_signal_prints_the_counts_and_leaves_no_child_behind() {
    for (signal, code) in [("INT", 130), ("TERM", 143), ("HUP", 129)] {
        // A minus before the pid sends the signal to the whole process group.
        for sign in ["", "-"] {
            let folder = Folder::new();
            let script = format!(
                "{FAMILY} exec env --default-signal setsid \
                 pmuctl stat -x, -e $WORK -o out sh family"
            );
            let mut stat = Running::start(&mut folder.sh(&script));
            assert_eq!(stat.line(), "ready");
            let kill = format!("kill -{signal} {sign}{}", stat.pid());
            folder.sh(&kill).succeed();
            assert_eq!(stat.finish().code, code);
            assert_eq!(csv_rows(&folder.read("out"))[0][0], "25");
            assert_all_gone(&folder);
        }
    }
}

#[test]
fn a_command_that_ignores_the_signal_is_killed() {
    let folder = Folder::new();
    let script =
        format!("{FAMILY} exec pmuctl stat -x, -e $WORK env --ignore-signal=TERM sh family");
    let mut stat = Running::start(&mut folder.sh(&script));
    assert_eq!(stat.line(), "ready");
    stat.signal("TERM");
    assert_eq!(stat.finish().code, 143);
    assert_all_gone(&folder);
}

#[test]
#[ignore = "needs script, from bsdutils"]
fn ctrl_c_reaches_the_command_once_and_lets_it_tidy_up() {
    let folder = Folder::new();
    let script = r#"
        echo 'trap "echo once >>caught; workload 1; exit" INT
              workload 25; touch up; sleep 600 & wait' >job
        { await test -e up; printf '\003'; await test -s out; } |
            script -qec 'exec env --default-signal pmuctl stat -j -e $WORK -o out sh job' \
                /dev/null"#;
    assert_eq!(folder.sh(script).run().code, 130);
    assert_eq!(folder.read("caught"), "once\n");
    assert_matches(&folder.read("out"), r#""counter-value" : "2[56]\.0"#);
}

#[test]
#[ignore = "needs root and strace"]
fn results_are_printed_before_the_last_close_of_a_tracepoint() {
    let folder = Folder::new();
    let script = "strace -y -o log -e trace=perf_event_open,close,write \
        pmuctl stat -x, -e sched:sched_switch true";
    folder.sh(script).succeed();
    let log = folder.read("log");
    let first_tracepoint = log
        .lines()
        .find(|line| line.contains("type=PERF_TYPE_TRACEPOINT"))
        .unwrap();
    let (_, descriptor) = first_tracepoint.rsplit_once(" = ").unwrap();
    let close = format!("close({descriptor}");
    // It is left for the exit to close.
    let (_, after_opening) = log.split_once(first_tracepoint).unwrap();
    let (until_printed, _) = after_opening.split_once("write(2").unwrap();
    assert!(
        until_printed.contains("close(") && !until_printed.contains(&close),
        "{log}"
    );
}

#[test]
fn a_timeout_ends_the_command() {
    for flags in ["", "-I 1", "-I 1 --interval-count 1", "-r 2"] {
        let ran = sh(&format!(
            "pmuctl stat -x, -e faults --timeout 50 {flags} sleep 600"
        ));
        assert_eq!(ran.code, 143, "{flags}: {ran:?}");
        assert_matches(&ran.stderr, ",faults");
    }
}

#[test]
fn orphans_are_reaped_while_the_command_runs() {
    let command = r#"(true & echo $! >pid); until [ ! -e /proc/$(cat pid) ]; do sleep 0.01; done"#;
    assert_eq!(
        sh(&format!(
            "pmuctl stat -e faults --timeout 60000 sh -c '{command}'"
        ))
        .code,
        0
    );
}

#[test]
fn what_is_not_the_commands_or_outlives_it_is_left_alone() {
    let ran = sh(r#"
        sh -c 'sleep 600 & echo $! >>pids
               exec pmuctl stat -q --timeout 1 --pre "sleep 600 & echo \$! >>pids" sleep 600'
        pmuctl stat -q sh -c 'sleep 600 & echo $! >>pids'
        for pid in $(cat pids); do kill $pid && echo alive; done"#);
    assert_eq!(ran.stdout, "alive\n".repeat(3), "{ran:?}");
}

#[test]
fn an_attached_process_outlives_the_count() {
    let folder = Folder::new();
    let mut target = Running::start(&mut folder.sh("read _; exit 3"));
    let mut stat = Running::start(&mut folder.sh(&format!(
        "exec pmuctl stat -x, -I 10 -e faults -p {}",
        target.pid()
    )));
    stat.line();
    stat.signal("INT");
    assert_eq!(stat.finish().code, 130);
    target.close_stdin();
    assert_eq!(target.finish().code, 3);
}

#[test]
fn attaching_ends_when_the_process_or_thread_does() {
    for flag in ["-p", "-t"] {
        let folder = Folder::new();
        let mut target = Running::start(&mut folder.sh("read _; exec workload 9"));
        let script = format!(
            "exec pmuctl stat -x, -I 10 --summary -e $WORK {flag} {}",
            target.pid()
        );
        let mut stat = Running::start(&mut folder.sh(&script));
        stat.line();
        target.close_stdin();
        let ran = stat.finish();
        assert_eq!(ran.code, 0);
        assert_matches(&ran.stderr, "\nsummary,9,");
    }
}

#[test]
fn endless_repeats_stop_at_a_signal_and_report_the_whole_runs() {
    let command =
        "echo >>runs; [ $(wc -l <runs) -lt 4 ] || { kill -INT $PPID; exec sleep 600; }; workload 6";
    let ran = sh(&format!("exec pmuctl stat -r 0 -e $WORK sh -c '{command}'"));
    assert_eq!(ran.code, 130);
    assert_matches(&ran.stderr, r"\(3 runs\):\n\n +6 +mem:");
}

#[test]
fn a_closed_pipe_ends_an_interval_run() {
    let ran = sh(
        "{ pmuctl stat -x, -I 1 -e faults --log-fd 1 sleep 600; echo status $? >&2; } | head -n 1",
    );
    assert_matches(&ran.stderr, "Broken pipe.*\nstatus 125\n$");
}

#[test]
fn the_command_inherits_what_it_would_without_pmuctl() {
    let probes = [
        "cat",
        "env",
        "ls /proc/self/fd",
        "grep -E '^(Sig(Blk|Ign)|Umask|Cpus_allowed):' /proc/self/status",
        "cat /proc/self/limits",
    ];
    for setting in [
        "--default-signal",
        "--ignore-signal=PIPE,CHLD,INT,HUP --block-signal=USR1,TERM",
    ] {
        for probe in probes {
            let folder = Folder::new();
            let output = |wrapper: &str| {
                let script = format!(
                    "ulimit -Sn 77; echo input | env {setting} {wrapper} {probe} 6</dev/null"
                );
                folder.sh(&script).succeed().stdout
            };
            folder.sh("mkfifo ctl ack").succeed();
            let counted =
                output("pmuctl stat -o out --save run.json --control fifo:ctl,ack -I 100");
            assert_eq!(counted, output(""), "{setting} {probe}");
        }
    }
}

#[test]
fn arguments_reach_the_command_untouched() {
    let ran = sh(r#"pmuctl stat -q printf '[%s]' -e --help -- '' "$(printf '\377')""#);
    assert_eq!(ran.stdout, "[-e][--help][--][][\u{fffd}]");
}

/// The `peak_memory` that `compare` shows for a command, while pmuctl itself takes several MB.
fn peak_memory_under_a_large_pmuctl(command: &str) -> String {
    // pmuctl keeps these arguments in memory, and no command gets the spaces.
    let ballast = vec![format!("true{}", " ".repeat(100_000)); 12];
    let mut compare = pmuctl(["compare", "-r", "1", "-w", "0", "-e", "faults", command]);
    let text = compare.args(ballast).succeed().stdout;
    let (_, row) = text.split_once("peak_memory").unwrap();
    row.split_whitespace().next().unwrap().to_owned()
}

#[test]
fn peak_memory_is_never_pmuctls_own() {
    // `true` takes about 1 MB, so the peak that the kernel reports for it is pmuctl's. How large a
    // child gets before its exec differs from one start of pmuctl to the next.
    for _ in 0..40 {
        assert_eq!(peak_memory_under_a_large_pmuctl("true"), "unknown");
    }
}

#[test]
fn peak_memory_is_the_commands_when_that_is_the_larger() {
    let peak = peak_memory_under_a_large_pmuctl("dd if=/dev/zero of=/dev/null bs=30MB count=1");
    assert_matches(&peak, r"^3[0-3]\.\dMB$");
}

#[test]
fn attaching_without_pidfd_open_names_the_kernel_and_seccomp() {
    for errno in [libc::ENOSYS, libc::EPERM] {
        let folder = Folder::new();
        let target = Running::start(&mut folder.sh("read _"));
        // The timeout is there only to end a count that should never have begun.
        let stat = format!(
            "pmuctl stat -e page-faults --timeout 10000 -p {}",
            target.pid()
        );
        let ran = folder
            .sh(&format!("workload {errno} no-pidfd {stat}"))
            .run();
        assert_eq!(ran.code, 125, "{ran:#?}");
        assert!(ran.stderr.contains("Linux 5.3"), "{ran:#?}");
        assert!(ran.stderr.contains("seccomp"), "{ran:#?}");
    }
}

#[test]
#[ignore = "needs root"]
fn a_setuid_command_is_flagged() {
    let setup = format!(
        "cd {}; cp $(command -v workload) setuid; chown 65534 setuid; chmod 4755 setuid",
        env!("CARGO_TARGET_TMPDIR")
    );
    for command in [
        "./setuid 10",
        "--timeout 50 ./setuid 99999999999",
        "sh -c './setuid 2000000; true'",
    ] {
        let ran = sh(&format!(
            "{setup}; pmuctl stat -x, -e faults {command}; rm setuid"
        ));
        assert_matches(&ran.stderr, "^# warning: .*setuid");
        assert_ne!(csv_rows(&ran.stderr)[0][4], "100.00");
    }
    let intervals = rows(&format!(
        "{setup}; pmuctl stat -x, -I 1 -e faults ./setuid 2000000; rm setuid"
    ));
    assert!(
        intervals.len() > 1 && intervals.iter().all(|row| row[5] != "100.00"),
        "{intervals:?}"
    );
    assert_eq!(
        rows("pmuctl stat -x, -e faults workload 2000000")[0][4],
        "100.00"
    );
}
