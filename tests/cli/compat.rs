//! What programs written for `perf stat` rely on, and the bugs of perf's that pmuctl must not have.
//! Those about exit statuses and signals are in `process`.

use serde_json::Value;

use crate::support::running::Running;
use crate::support::script::{Folder, assert_matches, rows, sh};
use crate::support::{Run, csv_rows};

/// The script must print, on stdout and stderr together, what the pattern describes. In the
/// pattern `(U)` is the `:u` that an ordinary user gets.
#[track_caller]
fn prints(script: &str, pattern: &str) {
    let ran = Folder::new().sh(&format!("exec 2>&1; {script}")).succeed();
    assert_matches(&ran.stdout, &pattern.replace("(U)", "(:u)?"));
}

/// The pattern of an event's value. Only what some machines or users cannot count may be
/// `<not supported>`, and nothing may be `<not counted>`.
fn value_pattern(event: &str) -> &'static str {
    match event {
        "task-clock" | "cpu-clock" => r"\d+\.\d\d",
        "faults" | "page-faults" | "duration_time" => r"[1-9]\d*",
        _ => r"(\d+|<not supported>)",
    }
}

fn objects(text: &str) -> Vec<Value> {
    text.lines()
        .map(|line| serde_json::from_str(line).unwrap_or_else(|error| panic!("{error}: {line}")))
        .collect()
}

#[test]
fn rustc_perf() {
    let events = "instructions:u,cycles:u,task-clock,cpu-clock,faults,\
        context-switches,branch-misses,cache-misses";
    let mut lines = String::new();
    for name in events.split(',') {
        let value = value_pattern(name);
        lines += &format!(r"{value};(msec)?;{name}(U);\d+;100\.00;.*\n");
    }
    let script =
        format!("perf stat '-x;' -e {events} --log-fd 1 setarch $(uname -m) -R true 2>/dev/null");
    prints(&script, &format!("^{lines}$"));
}

#[test]
fn jmh() {
    let perfnorm = "perf stat --log-fd 2 --field-separator , --event";
    prints(&format!("{perfnorm} faults echo 1"), r"^1\n\d+,,faults(U),");
    prints(
        &format!("! {perfnorm} software/config=999/u echo 1"),
        "^No supported events",
    );
    prints(
        &format!("{perfnorm} faults,task-clock -I 100 sleep 0.25"),
        r"^(\d+\.\d{9},\d+,,faults(U),.*\n\d+\.\d{9},\d+\.\d\d,msec,task-clock(U),.*\n)+$",
    );
    prints(
        r#"perf stat -d -d -d "-D 1" sleep 0.1"#,
        r"(?s) task-clock.* cycles(U) .* instructions(U) .* iTLB-loads",
    );
}

#[test]
fn toplev() {
    prints("perf --version", r"^perf version \d+\.\d+");
    prints(
        "perf stat '-x;' --log-fd 3 -e '{faults,task-clock},{faults,minor-faults}' \
         true 3>&1 2>/dev/null",
        r"^\d+;;faults(U);.*\n.*;msec;task-clock(U);.*\n\d+;;faults(U);.*\n\d+;;minor-faults(U);.*\n$",
    );
}

#[test]
fn arm_topdown_tool() {
    prints(
        "perf stat -x ';' -o F -p $$ -I 100 -e '{faults:u,minor-faults:u},{faults:u}' sleep 0.15
         cat F",
        r"^# started on .*\n\n([\d.]+;\d+;;faults:u;.*\n.*;minor-faults:u;.*\n.*;faults:u;.*\n)+$",
    );
}

#[test]
#[ignore = "needs root"]
fn arm_topdown_tool_on_cpus() {
    prints(
        "perf stat -x ';' -o F --per-core -C 0 -e '{cs,faults}' true; cat F",
        r"\n\nS\d+-D\d+-C\d+;1;\d+;;cs;.*\nS\d+-D\d+-C\d+;1;\d+;;faults;.*\n$",
    );
    prints(
        r"perf stat -e '{faults:u,faults:u,faults:u}' -C 0 -x '\t' perf -v",
        r"^perf version .*\n(\d+\t\tfaults:u\t\d+\t100\.00\t\t\n){3}$",
    );
}

#[test]
#[ignore = "needs root"]
fn perfspect() {
    for (target, before, after) in [
        ("-a", "", ""),
        ("-a -A", r#""cpu" : "\d+", "#, ""),
        ("-C 0", "", ""),
        ("-p $$", "", ""),
        ("-a --for-each-cgroup /", "", r#""cgroup" : "/", "#),
    ] {
        let row = |event| {
            let value = r#""counter-value" : "\d+\.000000", "unit" : """#;
            let times = r#""event-runtime" : \d+, "pcnt-running" : 100\.00"#;
            let keys = format!(r#"{before}{value}, "event" : "{event}", {after}{times}"#);
            format!(r#"(\{{"interval" : \d+\.\d{{9}}, {keys}\}}\n)+"#)
        };
        let script = format!("perf stat -I 50 -j {target} -e '{{cs,faults}}' sleep 0.12");
        prints(&script, &format!("^({}{})+$", row("cs"), row("faults")));
    }
}

#[test]
fn phoronix_test_suite() {
    let events = "branches,branch-misses,cache-misses,cache-references,cycles,instructions,cs,\
        cpu-clock,page-faults,duration_time,task-clock,L1-dcache-load-misses,L1-dcache-loads,\
        L1-dcache-prefetches,L1-icache-load-misses,context-switches,cpu-migrations,branch-loads,\
        branch-load-misses,dTLB-loads,dTLB-load-misses,iTLB-load-misses,iTLB-loads";
    let mut lines = String::new();
    for name in events.split(',') {
        let value = value_pattern(name);
        lines += &format!(r" *{value} +(msec|ns)? +{name}(U) .*\n( +#.*\n)*");
    }
    // The command lasts long enough for every event to have a turn on a real PMU.
    prints(
        &format!("perf stat -e {events} -o F workload 2000000 2>/dev/null; cat F"),
        &format!(
            r"\n\n{lines}\n +[\d.]+ seconds time elapsed\n\n +[\d.]+ seconds user\n +[\d.]+ seconds sys\n"
        ),
    );
}

#[test]
fn temci() {
    prints(
        "perf stat --repeat 2 -x ';' -e faults,task-clock -- true",
        r"\d+;;faults(U);[\d.]+%;\d+;100\.00;;\n[\d.]+;msec;task-clock(U);[\d.]+%;\d+;100\.00;.*\n$",
    );
    prints(
        "perf stat --sync --repeat 2 -e faults -- true",
        r"'true' \(2 runs\):\n\n +\d+ +faults(U) +\( \+- +[\d.]+% \)\n\n +[\d.]+ \+- [\d.]+ seconds time elapsed",
    );
}

#[test]
fn perf_skill_and_amds_topdown_profiler_read_live_rows_and_then_signal() {
    for (flags, signal, code) in [
        (
            "--interval-print 20 --no-big-num -x , -e faults,minor-faults",
            "TERM",
            143,
        ),
        ("-e faults,minor-faults -I20 -x,", "INT", 130),
    ] {
        let folder = Folder::new();
        let target = Running::start(&mut folder.sh("read _"));
        let mut stat =
            Running::start(&mut folder.sh(&format!("exec perf stat {flags} -p {}", target.pid())));
        for name in ["faults", "minor-faults", "faults", "minor-faults"] {
            assert_matches(&stat.line(), &format!(r"^\d+\.\d{{9}},\d+,,{name}(:u)?,"));
        }
        stat.signal(signal);
        assert_eq!(stat.finish().code, code);
    }
}

#[test]
fn workload_automation() {
    prints(
        "perf stat -e faults,minor-faults sh -c 'touch up; exec sleep 600' >F 2>&1 &
         await test -e up; kill -INT $!; wait; cat F",
        r"\n Performance counter stats for .*:\n\n +\d+ +faults(U) \n +\d+ +minor-faults(U) \n\n",
    );
}

#[test]
fn php_cgi() {
    prints(
        r#"mkfifo ctl ack; perf stat -e $WORK -D -1 --control fifo:ctl,ack sh -c '
            exec 3>ctl 4<ack
            printf "enable\n\0" >&3; head -c5 <&4
            workload 8
            printf "disable\n\0" >&3; head -c5 <&4'"#,
        r"(?s)^ack\n\x00ack\n\x00.*\n +8 +mem:",
    );
}

/// Does 100 units of work the first time, 200 the second, and so on.
const GROWING: &str = "echo >>runs; n=$(wc -l <runs); workload ${n}00";

#[test]
fn repeats_print_the_mean_and_its_standard_error() {
    assert_eq!(
        rows(&format!("perf stat -x, -r3 -e $WORK sh -c '{GROWING}'"))[0][..4].join(","),
        "200,,mem:0x20000000:w:u,28.87%"
    );
    let row = &objects(&sh(&format!("perf stat -j -r3 -e $WORK sh -c '{GROWING}'")).stderr)[0];
    assert_eq!(row["counter-value"], "200.000000");
    assert_eq!(row["variance"], 28.87);
}

#[test]
fn a_failing_repeat_stops_the_series_and_says_so() {
    for (failing, mean) in [(1, "100"), (3, "150")] {
        let folder = Folder::new();
        let ran = folder
            .sh(&format!(
                "pmuctl stat -x, -r5 -e $WORK sh -c '{GROWING}; [ $n != {failing} ]'"
            ))
            .run();
        assert_eq!((ran.code, folder.read("runs").len()), (1, failing));
        assert_matches(
            &ran.stderr,
            &format!("^# warning: run {failing} failed with status 1.*\n# runs: [12]\n{mean},"),
        );
    }
}

#[test]
fn a_failed_write_or_hook_is_an_error() {
    for (flags, complaint) in [
        ("-o /dev/full", "No space left"),
        ("-j -o /dev/full", "No space left"),
        ("-I 1 --log-fd 3 3>/dev/full", "No space left"),
        ("--pre 'exit 3'", "--pre command failed with status 3"),
        (
            "--post 'exit 4'",
            "(?s) faults.*--post command failed with status 4",
        ),
    ] {
        let ran = sh(&format!("perf stat -e faults {flags} true"));
        assert_eq!(ran.code, 125, "{flags}");
        assert_matches(&ran.stderr, complaint);
    }
    assert_eq!(sh("perf stat -e faults true 2>/dev/full").code, 125);
}

#[test]
fn a_sleeping_task_reads_zero() {
    prints(
        "sleep 600 & await grep -q '(sleep) S' /proc/$!/stat
         perf stat -x, -I 10 --interval-count 3 -e $WORK -p $!; kill $!",
        r"^([\d.]+,0,,mem:0x20000000:w:u,\d+,100\.00,,\n){3}$",
    );
}

#[test]
fn no_interval_comes_before_its_time() {
    let rows = rows("perf stat -x, -I 20 --interval-count 10 -e faults -p $$");
    assert_eq!(rows.len(), 10);
    for (number, row) in (1..).zip(rows) {
        let nanoseconds: u64 = row[0].replace('.', "").parse().unwrap();
        assert!(nanoseconds >= number * 20_000_000, "{row:?}");
    }
}

/// What `stat --per-thread` prints in this format for a thread with this name.
fn count_thread_named(name: &str, format: &str) -> String {
    let script = format!(
        r#"exec 2>&1; printf %s "$NAME" >/proc/$$/comm
        perf stat --per-thread -p $$ -e faults:u {format} true; exit"#
    );
    Folder::new().sh(&script).env("NAME", name).succeed().stdout
}

/// The name in a thread's `name-tid`.
fn thread_name(label: &str) -> &str {
    let (name, _) = label.rsplit_once('-').unwrap();
    name
}

#[test]
fn a_name_stays_data_in_every_format() {
    for name in [
        "a,b",
        "a\"b\\",
        "a\nb",
        "\u{1b}[2J\u{9b}\u{7f}",
        "#a",
        " a;\t ",
        "é\r",
    ] {
        let rows = csv_rows(&count_thread_named(name, "-x,"));
        assert_eq!(rows.len(), 1, "{rows:?}");
        assert_eq!(rows[0].len(), 8, "{rows:?}");
        assert_eq!(thread_name(&rows[0][0]), name);

        let json = count_thread_named(name, "-j");
        assert_eq!(
            thread_name(objects(&json)[0]["thread"].as_str().unwrap()),
            name
        );

        for text in [json, count_thread_named(name, "")] {
            assert!(
                !text.contains(|c: char| c.is_control() && c != '\n'),
                "{text:?}"
            );
        }
    }
}

#[test]
#[ignore = "needs script, from bsdutils"]
fn control_characters_in_csv_do_not_reach_a_terminal() {
    prints(
        r#"printf '\033[2J' >/proc/$$/comm
        script -qec "perf stat -x, --per-thread -p $$ -e faults true" /dev/null
        exit"#,
        r"^\\u\{1b\}\[2J-\d+,",
    );
}

#[test]
fn a_field_that_holds_the_separator_is_quoted() {
    prints(
        "perf stat -x, -e software/config=2,config1=0/u true",
        r#"^\d+,,"software/config=2,config1=0/u",\d+,"#,
    );
    prints(
        "perf stat -x. -e faults:u true",
        r#"^\d+\.\.faults:u\.\d+\."100\.00"\.\.\n$"#,
    );
}

#[test]
#[ignore = "needs the locales package"]
fn only_text_follows_the_locale() {
    let folder = Folder::new();
    folder
        .sh("localedef -i de_DE -f UTF-8 ./de_DE.UTF-8")
        .succeed();
    let output = |flags| {
        let script = format!(
            "LOCPATH=$PWD LC_ALL=de_DE.UTF-8 perf stat {flags} -e $WORK,task-clock workload 1234"
        );
        folder.sh(&script).succeed().stderr
    };
    assert_matches(&output(""), r" 1\.234 +mem:.*\n +[\d.]+,\d\d msec");
    assert_matches(&output("--no-big-num"), " 1234 +mem:");
    assert_matches(
        &output("-x, -B"),
        r"^1234,,mem:0x20000000:w:u,\d+,100\.00,,\n\d+\.\d\d,msec,",
    );
    assert_eq!(objects(&output("-j"))[0]["counter-value"], "1234.000000");
}

#[test]
fn the_occasional_flags_have_perfs_meanings() {
    for (flags, pattern) in [
        ("-n", r"for 'true':\n\n\n +[\d.]+ seconds time elapsed"),
        (
            "-n -r2 --table",
            r"# Table of individual measurements:\n( +[\d.]+ \([+-][\d.]+\) #+\n){2}\n +# Final result:",
        ),
        ("-v -e faults", r"faults(U): \d+ \d+ \d+\n"),
        ("-x, --all-user -e faults", r"^\d+,,faults"),
        (
            "-x, --hide-zero-events -e $WORK,faults",
            r"^\d+,,faults(U),.*\n$",
        ),
        (
            "-x, -I 600000 --summary -e faults",
            r"^[\d.]+,\d+,,faults.*\nsummary,\d+,,faults.*\n$",
        ),
        (
            "-x, -I 600000 --summary --no-csv-summary -e faults",
            r"^[\d.]+,\d+,,faults.*\n\d+,,faults.*\n$",
        ),
        (
            "-I 600000 -e faults",
            r"(?m)^# +time +counts unit events\n +[\d.]+ +\d+ +faults(U) \n\z",
        ),
        (
            "-x, --metric-only -M page_faults_per_second",
            r"^faults/sec  page_faults_per_second,\n[\d.]+,\n$",
        ),
        (
            "-j --metric-only -M page_faults_per_second",
            r#"^\{"faults/sec  page_faults_per_second" : "[\d.]+"\}\n$"#,
        ),
        (
            "-x, --no-scale --no-merge -e duration_time,user_time",
            r"^\d+,ns,duration_time,.*\n\d+,ns,user_time,",
        ),
    ] {
        prints(&format!("perf stat {flags} true"), pattern);
    }
}
