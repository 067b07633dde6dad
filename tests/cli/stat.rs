//! `stat`'s counts, on work of a known size, and its answers to bad input.

use crate::support::running::Running;
use crate::support::script::{Folder, assert_matches, bare, rows, sh};
use crate::support::{Run, WORK, csv_rows};

/// The sum of the intervals and the summary, after checking that every row is exact.
#[track_caller]
fn interval_sum_and_summary(output: &str, event: &str) -> (u64, u64) {
    assert!(!output.contains("warning"), "{output}");
    let mut rows = csv_rows(output);
    rows.retain(|row| row[3] == event);
    for row in &rows {
        assert_eq!(row[5], "100.00", "{row:?}");
    }
    let (summary, intervals) = rows.split_last().expect(output);
    assert_eq!(summary[0], "summary", "{output}");
    let count = |row: &Vec<String>| row[1].parse::<u64>().unwrap();
    (intervals.iter().map(count).sum(), count(summary))
}

fn counts_exactly(event: &str) {
    for (command, count) in [
        ("workload 1000", "1000"),
        ("workload 500 threads 8", "4000"),
        ("workload 100 children 30", "3000"),
        ("-i workload 100 children 3", "0"),
        ("-r 3 workload 70 threads 2", "140"),
        ("--pre 'workload 5' --post 'workload 5' workload 7", "7"),
    ] {
        assert_eq!(
            rows(&format!("pmuctl stat -x, -e {event},faults {command}"))[0][0],
            count,
            "{command}"
        );
    }
}

/// The shell script with which the manual shows `--control`.
fn control_recipe() -> &'static str {
    let manual = include_str!("../../docs/coming-from-perf.md");
    let (_, section) = manual.split_once("## Counting one region").unwrap();
    let (_, block) = section.split_once("```sh\n").unwrap();
    let (recipe, _) = block.split_once("```").unwrap();
    recipe
}

/// The manual's own `order` function gives the orders, so users get the form that is tested.
fn counts_a_region(event: &str) {
    let order = control_recipe()
        .lines()
        .find(|line| line.contains("order()"))
        .unwrap();
    for control in ["fifo:ctl,ack", "fd:7,8 7<>ctl 8<>ack"] {
        let ran = sh(&format!(
            "mkfifo ctl ack
             pmuctl stat -x, -e {event} -D -1 --control {control} sh -c '
                {order}
                workload 1
                order enable; workload 20 threads 2; order disable
                workload 300; order ping
                order enable; workload 2000 children 2; order disable
                workload 5'"
        ));
        assert_eq!(ran.code, 0, "{ran:?}");
        assert_eq!(ran.stdout, "ack\n\0".repeat(5), "{ran:?}");
        assert_eq!(csv_rows(&ran.stderr)[0][0], "4040");
    }
}

fn counts_through_storms(event: &str) {
    let stat = format!(
        "exec pmuctl stat -x, -I 1 --summary -e faults,{event},task-clock,minor-faults,major-faults"
    );
    for storm in ["workload 3 children 1000", "workload 3 storm 1000"] {
        let folder = Folder::new();
        let launched = folder.sh(&format!("{stat} {storm}")).succeed();
        assert_eq!(
            interval_sum_and_summary(&launched.stderr, event),
            (3000, 3000),
            "launched {storm}"
        );

        // The thread storm is already raging when pmuctl attaches.
        let gate = if storm.contains("children") {
            "read _;"
        } else {
            ""
        };
        let mut target = Running::start(&mut folder.sh(&format!("echo >&2; {gate} exec {storm}")));
        target.line();
        let mut attached = Running::start(&mut folder.sh(&format!("{stat} -p {}", target.pid())));
        attached.line();
        target.close_stdin();
        let attached = attached.finish();
        assert_eq!(
            (attached.code, target.finish().code),
            (0, 0),
            "{attached:?}"
        );
        assert_eq!(
            interval_sum_and_summary(&attached.stderr, event),
            (3000, 3000),
            "attached {storm}"
        );
    }
}

#[test]
fn writes_are_counted_exactly_across_threads_and_children() {
    counts_exactly("$WORK");
}

#[test]
fn a_control_region_is_counted_exactly() {
    counts_a_region("$WORK");
}

#[test]
fn the_manuals_control_recipe_runs_as_printed() {
    let ran = Folder::new().sh(control_recipe()).succeed();
    assert_matches(&ran.stderr, r"\n +[1-9]\d* +page-faults");
}

#[test]
fn storms_lose_no_reading() {
    counts_through_storms(WORK);
}

#[test]
#[ignore = "needs root"]
fn system_calls_are_counted_exactly_everywhere() {
    counts_exactly("syscalls:sys_enter_getppid");
    counts_a_region("syscalls:sys_enter_getppid");
    counts_through_storms("syscalls:sys_enter_getppid");
}

#[test]
#[ignore = "needs root"]
fn a_filter_narrows_a_tracepoint() {
    let script = "pmuctl stat -x, -e syscalls:sys_enter_write --filter 'count == 7' \
        dd if=/dev/zero of=out bs=7 count=9 status=none";
    assert_eq!(rows(script)[0][0], "9");
}

#[test]
#[ignore = "needs root"]
fn whole_cpus_are_summed_by_each_aggregation() {
    for (flag, id) in [
        ("", ""),
        ("-A", r"CPU\d+,"),
        ("--per-core", r"S\d+-D\d+-C\d+,\d+,"),
        ("--per-cluster", r"S\d+-D\d+-CLS\d+,\d+,"),
        ("--per-cache", r"S\d+-D\d+-L\d-ID\d+,\d+,"),
        ("--per-die", r"S\d+-D\d+,\d+,"),
        ("--per-socket", r"S\d+,\d+,"),
        ("--per-node", r"N\d+,\d+,"),
    ] {
        // The filter leaves out the rest of the machine.
        let ran = sh(&format!(
            "pmuctl stat -a {flag} -x, -e syscalls:sys_enter_write \
             --filter 'count == 1234 && comm == \"seven\"' \
             sh -c 'cp $(command -v dd) seven; \
                    ./seven if=/dev/zero of=out bs=1234 count=7 status=none'"
        ));
        assert_matches(
            &ran.stderr,
            &format!(r"^({id}\d+,,syscalls:sys_enter_write,\d+,100\.00,,\n)+$"),
        );
        let count = |row: &Vec<String>| row[row.len() - 7].parse::<u64>().unwrap();
        assert_eq!(
            csv_rows(&ran.stderr).iter().map(count).sum::<u64>(),
            7,
            "{flag}"
        );
    }
}

#[test]
#[ignore = "needs root"]
fn every_thread_of_the_machine_leaves_out_the_idle_ones() {
    let rows = rows("pmuctl stat -a --per-thread -x, -e context-switches sleep 0.01");
    assert!(
        rows.iter().any(|row| row[0].starts_with("pmuctl-"))
            && rows.iter().all(|row| row[1] != "0"),
        "{rows:?}"
    );
}

#[test]
fn the_default_events_are_the_classic_ones() {
    let rows = rows("pmuctl stat -x, true");
    let names: Vec<_> = rows
        .iter()
        .map(|row| bare(&row[2]))
        .filter(|name| !name.is_empty())
        .collect();
    assert_eq!(
        names.join(" "),
        "task-clock context-switches cpu-migrations page-faults \
         cycles instructions branches branch-misses"
    );
}

#[test]
fn rows_keep_the_order_and_spelling_typed() {
    let rows = rows(
        "pmuctl stat -x, -e faults:u,Page-Faults:u -e '{faults:u,software/config=2,name=foo/u}' true",
    );
    assert_eq!(
        rows.iter().map(|row| &row[2][..]).collect::<Vec<_>>(),
        ["faults:u", "Page-Faults:u", "faults:u", "foo"]
    );
    assert!(
        rows.iter().all(|row| row[0] == rows[0][0] && row[0] != "0"),
        "{rows:?}"
    );
}

#[test]
fn an_unsupported_event_does_not_take_the_others_down() {
    let rows = rows("pmuctl stat -x, -e \"{software/config=999/u,$WORK}\" workload 4");
    assert_eq!([&rows[0][0], &rows[1][0]], ["<not supported>", "4"]);
    let ran = sh("pmuctl stat -e software/config=999/u echo ran");
    assert_eq!((ran.code, &ran.stdout[..]), (125, ""));
    assert_matches(&ran.stderr, r"^No supported events found\.");
}

#[test]
fn counting_that_never_began_is_not_zero() {
    for delay in ["-1", "1000000"] {
        assert_eq!(
            rows(&format!("pmuctl stat -x, -e $WORK -D {delay} workload 4"))[0][0],
            "<not counted>"
        );
    }
}

#[test]
fn a_text_row_ends_in_one_space_after_its_name() {
    let ran = sh("pmuctl stat -e $WORK,faults:u workload 12");
    assert_matches(
        &ran.stderr,
        r"\n +12 +mem:0x20000000:w:u \n +\d+ +faults:u \n\n",
    );
}

#[test]
fn counts_go_where_they_are_sent() {
    let folder = Folder::new();
    let row = r"3,,mem:0x20000000:w:u,\d+,100\.00,,\n";
    let script = r#"count() { pmuctl stat -e $WORK "$@" workload 3; }
        echo old >new; count -x, -o new; count -x, -o twice; count -x, -o twice --append
        count -x, --log-fd 5 5>fd; count -j -o json; count -q"#;
    let ran = folder.sh(script).succeed();
    assert_eq!(ran.stdout + &ran.stderr, "");
    assert_matches(
        &folder.read("new"),
        &format!(r"^# started on \w{{3}} \w{{3}} .*\n\n{row}$"),
    );
    assert_matches(
        &folder.read("twice"),
        &format!(r"^(# started on .*\n\n{row}){{2}}$"),
    );
    assert_matches(&folder.read("fd"), &format!("^{row}$"));
    assert_matches(
        &folder.read("json"),
        r#"^\{"counter-value" : "3\.000000", .*\}\n$"#,
    );
}

#[test]
fn mistakes_are_named_and_the_command_is_not_run() {
    for (flags, complaint) in [
        ("-e page-fualts", "page-faults"),
        ("-e '{faults'", r"\^"),
        ("-M no_such_metric", "no_such_metric"),
        ("--no-such-flag", "--no-such-flag"),
        (
            "-b 1",
            "perf's --bpf-prog is not supported, since it needs BPF",
        ),
        ("--pfm-events=x", "--pfm-events .* needs libpfm"),
        ("--record-tpebs", "--record-tpebs .* needs sampling"),
        ("--pmu-filter nosuch", "the PMUs here are"),
        ("--bpf-counters", "perf's --bpf-counters is not supported"),
        ("record", "--save"),
        ("-x, -j", "cannot be used with"),
        ("-x ''", "separator cannot be empty"),
        ("-A", "-A needs -a or -C"),
        ("--per-thread -C 0", "cannot go with -C"),
        ("-a --per-core --per-socket", "choose one"),
        ("--interval-count 2", "needs -I"),
        ("--table", "needs -r"),
        ("-p 2147483647", "no process 2147483647"),
        ("-t 2147483647", "no thread 2147483647"),
        ("-p 0", "above 0"),
        ("-C 8000", "CPU 8000 is not online"),
        ("-C 3-1", "3-1"),
        ("-a -e faults -G no/such/group", "cgroup"),
        ("-o no/such/file", "cannot write no/such/file"),
        ("--log-fd 3 3>&-", "not an open descriptor"),
        ("--log-fd 0", "not open for writing"),
        ("--log-fd 3 --control fd:0 3>&-", "not an open descriptor"),
        ("--control fifo:absent", "mkfifo"),
        ("--control fd:3 3>&-", "not an open descriptor"),
        ("--control fd:0,3 3>&-", "not an open descriptor"),
        ("--control fd:4 4>orders", "not open for reading"),
        ("--control socket:x", "fifo:CTL"),
    ] {
        let ran = sh(&format!("pmuctl stat {flags} echo ran"));
        assert_eq!((ran.code, &ran.stdout[..]), (125, ""), "{flags}: {ran:?}");
        assert_matches(&ran.stderr, complaint);
    }
}

#[test]
fn running_out_of_descriptors_says_how_many_are_needed() {
    let script = |limit| {
        format!(
            r#"mkfifo gate; workload 0 idle 50 <gate & exec 5>gate
            all_started() {{ [ $(ls /proc/$1/task | wc -l) = 51 ]; }}
            await all_started $!
            ulimit {limit} 100
            pmuctl stat -x, -e faults,minor-faults,major-faults,task-clock -p $! true"#
        )
    };
    let ran = sh(&script("-n"));
    assert_eq!(ran.code, 125, "{ran:?}");
    assert_matches(
        &ran.stderr,
        "need 204 file descriptors, and the limit is 100",
    );
    assert_eq!(rows(&script("-Sn")).len(), 4, "a soft limit is raised");
}

#[test]
#[ignore = "needs root, and perf_event_paranoid 2"]
fn a_uprobe_counts_in_user_mode_whatever_its_group_is_called() {
    // In a position-independent program with the usual layout, an address is a file offset too.
    let script = r#"
        chmod 755 . && cp "$(readlink -f pmuctl)" program
        echo 'void hit(void) {} int main(void) { hit(); hit(); hit(); }' |
            cc -O0 -pie -fPIE -x c -o app -
        mkdir -p sys/kernel/tracing && tracing=$PWD/sys/kernel/tracing &&
            mount -t tracefs nodev $tracing || exit 9
        group=pmuctl_test_$$
        address=$(nm app | awk '$3 == "hit" { print $1 }')
        echo "p:$group/hit $PWD/app:0x$address" >> $tracing/uprobe_events
        trap 'echo "-:$group/hit" >> $tracing/uprobe_events' EXIT
        export SYSFS_PATH=$PWD/sys
        ./program stat -x, -e $group:hit:u ./app
        # This user may read tracefs, but may not count in the kernel.
        setpriv --reuid 65534 --inh-caps +dac_read_search --ambient-caps +dac_read_search \
            ./program stat -x, -e $group:hit,sched:sched_process_exec ./app
    "#;
    let folder = Folder::new();
    let ran = folder
        .sh(r#"unshare --mount sh -c "$SCRIPT""#)
        .env("SCRIPT", script)
        .succeed();
    let printed = csv_rows(&ran.stderr);
    let counts: Vec<&str> = printed.iter().map(|row| row[0].as_str()).collect();
    assert_eq!(counts, ["3", "3", "<not supported>"], "{ran:#?}");
    assert!(bare(&printed[1][2]).ends_with(":hit"), "{ran:#?}");
}
