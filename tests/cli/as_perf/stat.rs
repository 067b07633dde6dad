//! `stat` under each name: perf's options, statuses and manners.

use std::fs;

use crate::support::oracle::Machine;
use crate::support::script::{Folder, assert_matches, bare, rows, sh};
use crate::support::{Run, csv_rows};

#[test]
fn every_form_of_an_option_counts_under_either_name() {
    for name in ["perf", "pmuctl"] {
        for flags in [
            "-Sx, --ev $WORK",
            "-aj --no-all-cpus --no-json --field , -e$WORK",
            "-x, -i --inherit -dd --no-detailed --eve=$WORK",
            "-x, --affinity --no-affinity --metric-no-merge --tpebs-mode max -e $WORK",
            "-x, --percore-show-thread --pmu-filter breakpoint -ge $WORK",
        ] {
            let rows = rows(&format!("{name} stat {flags} sh -c 'work 3; work 4'"));
            assert_eq!((rows.len(), &rows[0][0][..]), (1, "7"), "{name} {flags}");
        }
    }
}

/// Does 100 units of work the first time, 200 the second, and so on, and always exits 1.
const DIFFERS: &str = "sh -c 'echo >>runs; work $(wc -l <runs)00; exit 1'";

#[test]
fn a_series_can_go_on_after_failures() {
    let stopped = sh(&format!("pmuctl stat -r5 -e $WORK {DIFFERS}"));
    assert_matches(&stopped.stderr, "the series stopped.*--ignore-failure");
    for stat in ["perf stat", "pmuctl stat --ignore-failure"] {
        let folder = Folder::new();
        let ran = folder
            .sh(&format!("{stat} -x, -r5 -e $WORK {DIFFERS}"))
            .run();
        assert_eq!((ran.code, folder.read("runs").len()), (1, 5));
        assert_eq!(csv_rows(&ran.stderr)[0][0], "300");
        assert_matches(&ran.stderr, "# warning: `sh -c .*` failed with status 1\n");
    }
    assert_matches(
        &sh(&format!("perf stat -x, -e $WORK {DIFFERS}")).stderr,
        "^100,.*\n$",
    );
}

#[test]
fn post_follows_only_a_run_that_succeeded() {
    for (command, as_perf, status) in [
        ("true", "post\n", 0),
        ("sh -c 'exit 7'", "", 7),
        ("--timeout 50 sleep 600", "", 143),
    ] {
        for (name, said) in [("perf", as_perf), ("pmuctl", "post\n")] {
            let ran = sh(&format!("{name} stat -n --post 'echo post' {command}"));
            assert_eq!((ran.code, &ran.stdout[..]), (status, said), "{name}");
        }
    }
}

#[test]
fn an_endless_series_prints_each_run_until_nobody_reads() {
    let ran = sh(&format!(
        "perf stat -x, -r0 -e $WORK --log-fd 1 {DIFFERS} | head -3"
    ));
    assert_matches(
        &ran.stdout,
        r"^100,,mem[^,]+,\d+,100.00,,\n200,.*\n300,.*\n$",
    );
}

#[test]
fn quotes_around_a_list_are_ignored() {
    let rows = rows(r#"perf stat -x, -e "'{faults,minor-faults}'" -e '"task-clock"' true"#);
    let names: Vec<&str> = rows.iter().map(|row| bare(&row[2])).collect();
    assert_eq!(names, ["faults", "minor-faults", "task-clock"]);
    assert_eq!(sh(r#"pmuctl stat -e "'faults'" true"#).code, 125);
}

#[test]
fn td_level_alone_adds_nothing() {
    let line = "stat --td-level=2 -x, -e faults true";
    let unknown_cpu = "PERF_CPUID=GenuineIntel-6-FE-0";
    assert_eq!(rows(&format!("{unknown_cpu} perf {line}")).len(), 1);
    assert_matches(
        &sh(&format!("{unknown_cpu} pmuctl {line}")).stderr,
        "no table has top-down",
    );
}

#[test]
fn rows_come_before_any_warning() {
    const ROW: &str = r"[^#\n]*,faults.*\n";
    const WARNING: &str = "# warning: --append is only.*\n";
    let warned = "-x, -e faults --append --save f";
    for (line, pattern) in [
        (
            format!("pmuctl stat {warned} true"),
            format!("^{WARNING}{ROW}$"),
        ),
        (
            format!("perf stat {warned} true"),
            format!("^{ROW}{WARNING}$"),
        ),
        (
            format!("perf stat {warned} -I 10 --interval-count 2 -p $$"),
            format!("^{ROW}{WARNING}{ROW}$"),
        ),
        (
            "perf stat -x, -e faults --timeout 50 sleep 600".to_owned(),
            format!("^{ROW}# cut-short"),
        ),
        (
            format!("perf stat {warned} ./absent"),
            format!("^{WARNING}pmuctl: "),
        ),
        (format!("perf stat {warned} --quiet true"), "^$".to_owned()),
    ] {
        assert_matches(&sh(&line).stderr, &pattern);
    }
}

#[test]
fn failures_have_perfs_statuses() {
    for (flags, as_perf, as_ours) in [
        ("--bogus true", 129, 125),
        ("--bpf-counters true", 129, 125),
        ("-e nosuch true", 129, 125),
        ("-a -e faults -G no/such/group true", 129, 125),
        ("-M nosuch true", 2, 125),
        ("-x, -j true", 22, 125),
        ("-A true", 22, 125),
        ("-p 2147483647 true", 22, 125),
        ("-p '' true", 22, 125),
        ("-p 0 true", 22, 125),
        ("-p 1,,1 true", 22, 125),
        ("-t '' true", 22, 125),
        ("-C ,0 true", 22, 125),
        ("-C 8000 true", 1, 125),
        ("-e software/config=999/u true", 1, 125),
        ("-o no/such/file true", 1, 125),
        ("./absent", 1, 127),
        ("/", 1, 126),
        ("sh -c 'exit 7'", 7, 7),
    ] {
        let status = |name| sh(&format!("{name} stat {flags}")).code;
        assert_eq!(
            (status("perf"), status("pmuctl")),
            (as_perf, as_ours),
            "{flags}"
        );
    }
}

#[test]
fn a_study_that_the_cpu_lacks_is_no_unknown_metric() {
    for cpu in ["AuthenticAMD-25-1-1", "GenuineIntel-6-FE-0"] {
        for (flags, status) in [
            ("--topdown", 22),
            ("-T", 22),
            ("--smi-cost", 22),
            ("-M topdown", 2),
            ("-M transaction", 2),
        ] {
            let ran = sh(&format!("PERF_CPUID={cpu} perf stat {flags} true"));
            assert_eq!(ran.code, status, "{flags}: {ran:?}");
        }
    }
}

#[test]
#[ignore = "needs root, and setpriv from util-linux"]
fn counters_that_do_not_open_on_their_target_have_perfs_status() {
    for line in [
        "setpriv --bounding-set=-all perf stat -p $$ -e faults true",
        "perf stat -e syscalls:sys_enter_write --filter nope==2 true",
    ] {
        assert_eq!(sh(&format!("{line}; exit $?")).code, 1, "{line}");
    }
}

#[test]
fn ids_may_have_spaces_between_them_and_a_comma_after_them() {
    for stat in ["perf stat -p", "pmuctl stat -p", "pmuctl stat -t"] {
        for list in ["$a $b", "$a\n$b", "$a,$b,"] {
            let rows = rows(&format!(
                "sleep 600 & a=$!; sleep 600 & b=$!
                {stat} \"{list}\" -x, --per-thread -e faults true; kill $a $b"
            ));
            assert_eq!(rows.len(), 2, "{stat} {list}: {rows:?}");
        }
    }
}

#[test]
fn an_empty_number_is_zero() {
    let rows = rows("perf stat -x, -I '' -D '' --timeout '' --log-fd '' -e $WORK work 3");
    assert_eq!((rows.len(), &rows[0][0][..]), (1, "3"));
}

#[test]
#[ignore = "needs root"]
fn the_cpus_that_are_online_are_counted_under_the_list_as_typed() {
    let ran = sh("perf stat -A -C 8000,0x0, -e faults true");
    assert_eq!((ran.code, ran.stderr.matches(" faults").count()), (0, 1));
    assert_matches(
        &ran.stderr,
        r"not online, so of 0,8000 the counts are for 0\n\n.* 'CPU\(s\) 8000,0x0,':\n\nCPU0 ",
    );
    assert_eq!(sh("pmuctl stat -C 8000,0 -e faults true").code, 125);
}

#[test]
fn the_name_of_the_output_is_taken_as_it_is() {
    let folder = Folder::new();
    folder.sh("perf stat -o a%p%% -e faults true").succeed();
    assert_eq!(folder.files(), ["a%p%%"]);
}

/// Ice Lake, with a root port on each of its two I/O stacks.
fn with_root_ports() -> Machine {
    let machine = Machine::unpack("icelakex", "GenuineIntel-6-6A-6");
    let [(_, sysfs), _] = machine.variables();
    let pmus = std::path::Path::new(sysfs).join("bus/event_source/devices");
    for (stack, address) in [("uncore_iio_0", "0000:4a"), ("uncore_iio_1", "0000:16")] {
        fs::write(pmus.join(stack).join("die0"), address).unwrap();
    }
    machine
}

#[test]
fn iostat_lists_root_ports_and_names_one_that_is_not_there() {
    let machine = with_root_ports();
    let stat = |flags: &str| {
        let folder = Folder::new();
        let mut command = folder.sh(&format!("pmuctl stat {flags}"));
        command.envs(machine.variables()).run()
    };
    assert_eq!(
        stat("--iostat=list").stderr,
        "S0-uncore_iio_1<0000:16>\nS0-uncore_iio_0<0000:4a>\n"
    );
    assert_matches(
        &stat("--iostat=0:17 true").stderr,
        "no PCIe root port at `0:17`",
    );
}
