//! Results reach their outputs whatever fails later, and no output makes pmuctl deaf.

use std::fs;
use std::io::{ErrorKind, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::net::UnixStream;

use crate::support::running::{Running, wait_until};
use crate::support::saved::read_json;
use crate::support::script::{Folder, assert_matches, sh};
use crate::support::{Run, WORK, csv_rows};

/// Makes `full`, a FIFO with no room, whose reader is descriptor 7 and reads nothing.
const FULL_FIFO: &str = "mkfifo full; exec 7<>full
    dd if=/dev/zero of=full bs=4096 count=9999 oflag=nonblock 2>/dev/null";

/// Does 25 units of work, gives its pid, and waits.
const JOB: &str = "sh -c 'workload 25; echo $$ >pid; exec sleep 600'";

#[track_caller]
fn saved_count(folder: &Folder, file: &str) -> u64 {
    let run = read_json(folder.join(file));
    run["runs"][0]["total"]["counts"][0]["value"]
        .as_u64()
        .unwrap()
}

#[test]
fn earlier_passes_are_printed_when_a_hook_or_an_exec_fails() {
    // No CPU has 17 debug registers, so these take several passes.
    let others: Vec<_> = (1..=16).map(|n| format!("mem:{}:w:u", 4096 * n)).collect();
    for (flags, code, complaint) in [
        ("--pre 'mkdir once' ./work", 125, "--pre command failed"),
        ("--post false ./work", 125, "--post command failed"),
        ("--post 'rm work' ./work", 127, "cannot run ./work"),
    ] {
        let folder = Folder::new();
        let events = format!("-e WORK,{}", others.join(","));
        let line = format!("stat -x, -o out --save run.json --exact {events} {flags} 25");
        let ran = folder.pmuctl(&line).run();
        assert_eq!(ran.code, code, "{ran:#?}");
        assert_matches(&ran.stderr, "stopped after pass 1 of");
        assert_matches(&ran.stderr, complaint);
        let rows = csv_rows(&folder.read("out"));
        assert_eq!([&rows[0][0], &rows[16][0]], ["25", "<not counted>"]);
        assert_eq!(saved_count(&folder, "run.json"), 25);
    }
}

#[test]
fn a_full_non_blocking_output_is_waited_for() {
    let (mut reader, mut writer) = UnixStream::pair().unwrap();
    writer.set_nonblocking(true).unwrap();
    loop {
        if let Err(error) = writer.write(&[0; 4096]) {
            assert_eq!(error.kind(), ErrorKind::WouldBlock);
            break;
        }
    }
    let folder = Folder::new();
    let mut stat = folder
        .pmuctl("stat -x, -e WORK --post 'touch counted' ./work 25")
        .stderr(OwnedFd::from(writer))
        .spawn()
        .unwrap();
    wait_until(|| folder.join("counted").exists());
    // This gives a pmuctl that would not wait the time to fail.
    std::thread::sleep(std::time::Duration::from_millis(300));
    let mut text = String::new();
    reader.read_to_string(&mut text).unwrap();
    assert!(stat.wait().unwrap().success());
    assert_eq!(csv_rows(text.trim_start_matches('\0'))[0][0], "25");
}

#[test]
fn a_signal_is_obeyed_while_an_output_is_full() {
    for output in ["-I 1 --log-fd 7", "--log-fd 7", "-I 1 2>&7"] {
        let folder = Folder::new();
        let ran = folder
            .sh(&format!(
                "{FULL_FIFO}
                 pmuctl stat -x, -e $WORK --save run.json {output} {JOB} & stat=$!
                 await test -s pid; kill $stat; await test -s run.json; wait $stat"
            ))
            .run();
        assert_eq!(ran.code, 143, "{output}: {ran:#?}");
        assert_eq!(saved_count(&folder, "run.json"), 25);
        assert!(!fs::exists(format!("/proc/{}", folder.read("pid").trim())).unwrap());
    }
}

#[test]
fn a_timeout_ends_the_command_while_the_output_is_full_and_loses_no_line() {
    let folder = Folder::new();
    let ran = folder
        .sh(&format!(
            "{FULL_FIFO}
             pmuctl stat -x, -e $WORK -I 1 --summary --timeout 2000 --log-fd 7 {JOB} & stat=$!
             await test -s pid; await test ! -e /proc/$(cat pid)
             exec 8<full 7>&-; tr -d '\\0' <&8; wait $stat"
        ))
        .run();
    assert_eq!(ran.code, 143, "{ran:#?}");
    let rows = csv_rows(&ran.stdout);
    let (summary, intervals) = rows.split_last().unwrap();
    let counts = intervals.iter().map(|row| row[1].parse::<u64>().unwrap());
    assert_eq!(counts.sum::<u64>(), 25, "{rows:?}");
    assert_eq!(summary[..2], ["summary", "25"]);
}

#[test]
fn unread_acknowledgements_do_not_hold_up_the_count() {
    let ran = sh(&format!(
        "{FULL_FIFO}; mkfifo orders; exec 6<>orders; echo ping >&6
         timeout -s KILL 60 pmuctl stat -x, -e $WORK --control fd:6,7 workload 25"
    ));
    assert_eq!(ran.code, 0, "{ran:#?}");
    assert_eq!(csv_rows(&ran.stderr)[0][0], "25");
}

/// `env` blocks the signal, so it is already waiting when pmuctl starts to listen.
fn with_a_signal_waiting(signal: &str, stat: &str) -> String {
    format!("timeout -s KILL 60 env --block-signal={signal} sh -c 'kill -{signal} $$; exec {stat}'")
}

#[test]
fn a_signal_ends_the_wait_for_a_fifos_reader() {
    for flag in ["-o", "--save"] {
        let stat = with_a_signal_waiting("TERM", &format!("pmuctl stat {flag} fifo true"));
        let ran = sh(&format!("mkfifo fifo; {stat}"));
        assert_eq!(ran.code, 143, "{ran:#?}");
        assert_matches(&ran.stderr, "cannot write fifo: nothing was reading");
    }
}

#[test]
fn after_an_early_signal_nothing_is_started_or_printed() {
    for flags in ["", "--pre \"touch hooked\"", "-r 3 --save run.json"] {
        let folder = Folder::new();
        let stat = format!("pmuctl stat -x, -e $WORK {flags} touch ran");
        let ran = folder.sh(&with_a_signal_waiting("INT", &stat)).run();
        assert_eq!((ran.code, ran.stderr.as_str()), (130, ""));
        assert!(folder.files().is_empty(), "{:?}", folder.files());
    }
}

#[test]
fn every_signal_that_ends_a_job_prints_and_saves_the_counts() {
    for (signal, number) in [
        ("USR1", libc::SIGUSR1),
        ("USR2", libc::SIGUSR2),
        ("QUIT", libc::SIGQUIT),
        ("ALRM", libc::SIGALRM),
        ("XCPU", libc::SIGXCPU),
        ("PROF", libc::SIGPROF),
    ] {
        let folder = Folder::new();
        let stat = Running::start(&mut folder.sh(&format!(
            "ulimit -c 0; exec env --default-signal pmuctl stat -x, -e $WORK --save run.json {JOB}"
        )));
        wait_until(|| folder.join("pid").exists());
        stat.signal(signal);
        let ran = stat.finish();
        assert_eq!(ran.code, 128 + number, "{ran:#?}");
        assert_eq!(csv_rows(&ran.stderr)[0][0], "25");
        assert_eq!(saved_count(&folder, "run.json"), 25);
        assert_eq!(folder.files().len(), 2, "{:?}", folder.files());
    }
}

#[test]
fn a_command_may_take_its_time_over_an_advance_notice() {
    let ran = sh(r#"
        echo 'trap "sleep 3; echo saved; exit" USR1; kill -USR1 $PPID; sleep 600 & wait' >job
        exec env --default-signal pmuctl stat -q -e $WORK sh job"#);
    assert_eq!(ran.code, 128 + libc::SIGUSR1);
    assert_eq!(ran.stdout, "saved\n");
}

#[test]
fn an_advance_notice_does_not_put_off_the_timeout() {
    // The job would outlast the test's patience, were it not ended.
    let ran = sh(r#"
        echo 'trap "" USR1; kill -USR1 $PPID; sleep 60; echo outlived' >job
        exec env --default-signal pmuctl stat -q -e $WORK --timeout 1000 sh job"#);
    assert_eq!(ran.stdout, "");
}

#[test]
fn an_ignored_or_blocked_signal_does_not_stop_the_count() {
    for setting in ["--ignore-signal=USR1", "--block-signal=USR1"] {
        let job = "sh -c 'kill -USR1 $PPID; workload 25'";
        let ran = sh(&format!("env {setting} pmuctl stat -x, -e $WORK {job}"));
        assert_eq!((ran.code, &*csv_rows(&ran.stderr)[0][0]), (0, "25"));
    }
}

#[test]
fn sigkill_leaves_no_hidden_file() {
    let folder = Folder::new();
    let line = "stat -e WORK --save run.json sh -c 'kill -KILL $PPID'";
    assert_eq!(folder.pmuctl(line).run().code, 137);
    assert!(folder.files().is_empty(), "{:?}", folder.files());
}

#[test]
fn a_replaced_file_keeps_its_mode_whatever_the_umask() {
    for flag in ["--save", "--prometheus"] {
        for (umask, mode) in [("077", 0o644), ("000", 0o600)] {
            let folder = Folder::new();
            let script = format!(
                "touch f; chmod {mode:o} f; umask {umask}; pmuctl stat -e $WORK {flag} f true"
            );
            folder.sh(&script).succeed();
            assert!(folder.read("f").contains(WORK));
            assert_eq!(fs::metadata(folder.join("f")).unwrap().mode() & 0o777, mode);
        }
    }
}

#[test]
fn a_write_protected_file_is_refused_before_the_run() {
    for flag in ["--save", "--prometheus"] {
        let folder = Folder::new();
        fs::write(folder.join("f"), "precious").unwrap();
        fs::set_permissions(folder.join("f"), fs::Permissions::from_mode(0o444)).unwrap();
        let script = format!(
            "[ $(id -u) != 0 ] || as_a_user='setpriv --bounding-set=-dac_override'
             $as_a_user pmuctl stat -e $WORK {flag} f touch ran"
        );
        let ran = folder.sh(&script).run();
        assert_eq!(ran.code, 125);
        assert_matches(&ran.stderr, "cannot write f: Permission denied");
        assert_eq!(folder.files(), ["f"]);
        assert_eq!(folder.read("f"), "precious");
    }
}

#[test]
fn files_arrive_although_the_command_cleans_their_folder() {
    for clean in [
        "find out -type f -delete",
        "rm -r out",
        "rm -r out; mkdir out",
    ] {
        let folder = Folder::new();
        let files = "--save out/run.json --prometheus out/m.prom";
        let stat = format!("pmuctl stat -e $WORK {files} sh -c 'workload 25; {clean}'");
        folder.sh(&format!("mkdir out; {stat}")).succeed();
        assert_eq!(saved_count(&folder, "out/run.json"), 25);
        assert_matches(&folder.read("out/m.prom"), r"events_total\{.*\} 25\n");
    }
}

#[test]
#[ignore = "needs root"]
fn a_bind_mounted_file_is_written_in_place() {
    let folder = Folder::new();
    let script = "touch outer.json run.json outer.prom m.prom; unshare -m sh -ec '
        mount --bind outer.json run.json; mount --bind outer.prom m.prom
        pmuctl stat -e $WORK --save run.json --prometheus m.prom workload 25'";
    folder.sh(script).succeed();
    assert_eq!(saved_count(&folder, "outer.json"), 25);
    assert_matches(&folder.read("outer.prom"), r"events_total\{.*\} 25\n");
    assert_eq!(folder.files().len(), 4);
}

#[test]
fn two_outputs_to_one_file_are_refused_however_it_is_spelt() {
    for flags in [
        "-o new --save new",
        "--save ./new --prometheus here/new",
        "-o dangling --prometheus new",
        "-o old --save hard",
        "--log-fd 5 --save old 5>>old",
        "--save old >>old",
        "--prometheus old --save /dev/stdout >>old",
        "-o old --save /dev/stdout >>old",
    ] {
        let folder = Folder::new();
        let setup = "echo precious >old; ln old hard; ln -s . here; ln -s new dangling";
        let ran = folder
            .sh(&format!("{setup}; pmuctl stat {flags} touch ran"))
            .run();
        assert_eq!(ran.code, 125, "{flags}");
        assert_matches(&ran.stderr, "both write to");
        assert_eq!(folder.files().len(), 4, "{flags}");
        assert_eq!(folder.read("old"), "precious\n");
    }
    assert_eq!(sh("pmuctl stat --save f true 2>f").code, 125);
    assert_eq!(sh("pmuctl stat --save /dev/stderr true 2>f").code, 125);
    assert_eq!(
        sh("pmuctl stat --save /dev/stdout true >f && pmuctl report f").code,
        0
    );
    assert_eq!(sh("pmuctl stat -o /dev/null --save /dev/null true").code, 0);
}

#[test]
#[ignore = "needs root"]
fn with_an_outer_proc_the_orphans_are_ended_and_nobody_else() {
    // pmuctl is pid 2 of the namespace. On the machine, pid 2 is the parent of pids 3, 4 and 5.
    let ran = sh(r#"
        echo 'sleep 600 & echo $! >orphan; wait' >job
        mkfifo go
        unshare -pf sh -c '
            pmuctl stat -q -e $WORK --pre "read _ <go" --timeout 1000 sh job & stat=$!
            sleep 600 & first=$!; sleep 600 & second=$!; echo >go; wait $stat
            kill -KILL $first $second; wait $first; echo $?; wait $second; echo $?
            kill -0 $(cat orphan) || echo ended'"#);
    assert_eq!(ran.stdout, "137\n137\nended\n", "{ran:#?}");
}
