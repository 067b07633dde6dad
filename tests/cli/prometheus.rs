//! `stat --prometheus`.

use std::fs;
use std::io::Write;
use std::net::{TcpListener, TcpStream};
use std::os::fd::OwnedFd;
use std::process::Command;

use crate::support::running::{Running, wait_until};
use crate::support::script::Folder;
use crate::support::{Run, WORK, marked};

/// The value on the line that starts with `series`.
fn sample(text: &str, series: &str) -> Option<f64> {
    let line = text.lines().find(|line| line.starts_with(series))?;
    let (_, value) = line.rsplit_once(' ')?;
    value.parse().ok()
}

#[test]
fn the_prometheus_file_is_always_whole_and_its_counters_never_fall() {
    let folder = Folder::new();
    let line =
        "stat -q -I 1 -e WORK,WORK --prometheus out.prom sh -c 'while :; do ./work 100; done'";
    let stat = Running::start(&mut folder.pmuctl(line));
    wait_until(|| folder.join("out.prom").exists());
    let mut last = 0.0;
    wait_until(|| {
        let text = folder.read("out.prom");
        assert_eq!(text.lines().count(), 3 * 3, "{text}");
        let now = sample(&text, &format!("pmuctl_events_total{{event=\"{WORK}\"}}")).unwrap();
        assert!(now >= last, "{now} after {last}");
        last = now;
        now > 3000.0
    });
    stat.signal("INT");
    stat.finish();
    assert_eq!(folder.files(), ["out.prom"]);
}

/// The totals of the workload's event after three runs of a script, in which `$n` is the run's number.
fn totals_of_three_runs(flags: &str, script: &str) -> (Vec<f64>, String) {
    let folder = Folder::new();
    let job = format!("echo >>runs; n=$(wc -l <runs); {script}");
    let stat = format!("pmuctl stat -q -r 3 -e $WORK {flags} --prometheus out sh -c '{job}'");
    folder.sh(&stat).env("MARKED", marked::in_c()).run();
    let text = folder.read("out");
    let series = format!("pmuctl_events_total{{event=\"{WORK}\"");
    let mut totals = Vec::from_iter(text.lines().filter_map(|line| sample(line, &series)));
    totals.retain(|&total| total > 0.0);
    (totals, text)
}

#[test]
fn a_region_keeps_its_sum_through_runs_that_lack_it() {
    for lacking in 1..=3 {
        let script = format!("[ $n = {lacking} ] || $MARKED +a 10 -a");
        let (totals, text) = totals_of_three_runs("--regions", &script);
        assert_eq!(totals, [20.0], "{text}");
    }
}

#[test]
fn a_process_has_one_series_for_all_the_runs() {
    let (totals, text) = totals_of_three_runs("--per-process", "work 10; work 200; true");
    assert_eq!(totals, [30.0, 600.0], "{text}");
}

#[test]
fn the_intervals_of_a_run_that_broke_the_series_off_are_marked() {
    let script = "work 10; [ $n = 1 ] || kill -KILL $$";
    for (flags, total, mark) in [("-I 50", 20.0, Some(1.0)), ("", 10.0, None)] {
        let (totals, text) = totals_of_three_runs(flags, script);
        assert_eq!(totals, [total], "{text}");
        assert_eq!(sample(&text, "pmuctl_cut_short{by=\"killed\"}"), mark);
    }
}

/// Counts a thread whose name needs every escape, and returns its `thread` label.
fn export_an_awkward_thread(folder: &Folder) -> String {
    let name = "a\"b\\c\nd";
    let script = r#"printf %s "$NAME" >/proc/$$/comm; read line"#;
    let target = Running::start(folder.sh(script).env("NAME", name));
    let pid = target.pid();
    let comm = format!("/proc/{pid}/comm");
    wait_until(|| fs::read_to_string(&comm).unwrap().starts_with(name));
    let flags = "-e task-clock,page-faults -M 'more=1+page\\-faults' -I 10 --interval-count 2";
    folder
        .pmuctl(&format!(
            "stat --per-thread -p {pid} {flags} --prometheus thread.prom"
        ))
        .succeed();
    format!(r#"thread="a\"b\\c\nd-{pid}""#)
}

#[test]
fn prometheus_labels_are_escaped() {
    let folder = Folder::new();
    let label = export_an_awkward_thread(&folder);
    let text = folder.read("thread.prom");
    assert_eq!(
        sample(&text, &format!("pmuctl_metric{{metric=\"more\",{label}}}")),
        Some(1.0),
        "{text}"
    );
}

#[test]
fn a_prometheus_file_that_cannot_be_written_stops_the_count() {
    let folder = Folder::new();
    for file in ["no/out.prom", "/dev/null"] {
        let ran = folder
            .pmuctl(&format!("stat -n --prometheus {file} touch ran"))
            .run();
        assert!(
            ran.code == 125 && ran.stderr.contains(file) && !folder.join("ran").exists(),
            "{ran:#?}"
        );
    }
    let script = "ulimit -f 0; exec pmuctl stat -e $WORK -I 10 --prometheus out.prom -p $PPID";
    let ran = folder.sh(script).run();
    assert!(
        ran.code == 125 && ran.stderr.contains("cannot write out.prom"),
        "{ran:#?}"
    );
}

/// The total of the event with these labels. They are looked for anywhere in the line, since the
/// exporter gives every series of a name the same labels, some of them empty.
fn served(page: &str, labels: &str) -> f64 {
    for line in page.lines() {
        if line.contains(labels)
            && let Some(total) = sample(line, "pmuctl_events_total")
        {
            return total;
        }
    }
    panic!("no {labels} in {page}");
}

#[test]
#[ignore = "needs root, prometheus-node-exporter and promtool"]
fn a_real_node_exporter_serves_the_counters() {
    let folder = Folder::new();
    let label = export_an_awkward_thread(&folder);
    folder
        .pmuctl("stat -e WORK -I 10 --prometheus work.prom ./work 1234")
        .succeed();
    folder
        .pmuctl("stat -a -A -e cpu-clock -I 10 --interval-count 3 --prometheus cpus.prom")
        .succeed();
    for name in ["thread.prom", "work.prom", "cpus.prom"] {
        let file = fs::File::open(folder.join(name)).unwrap();
        Command::new("promtool")
            .args(["check", "metrics"])
            .stdin(file)
            .succeed();
    }

    // The exporter is handed a socket that is already ours, so no other server can have the port.
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let script = "LISTEN_PID=$$ LISTEN_FDS=1 exec prometheus-node-exporter --web.systemd-socket \
        --collector.disable-defaults --collector.textfile --collector.textfile.directory=. \
        3<&0 2>/dev/null";
    let _exporter = Running::start_with_stdin(&mut folder.sh(script), OwnedFd::from(listener));
    let mut connection = TcpStream::connect(address).unwrap();
    connection
        .write_all(b"GET /metrics HTTP/1.0\r\n\r\n")
        .unwrap();
    let page = std::io::read_to_string(connection).unwrap();

    assert_eq!(sample(&page, "node_textfile_scrape_error"), Some(0.0));
    assert_eq!(served(&page, WORK), 1234.0);
    assert_eq!(
        served(&page, &format!("event=\"page-faults\",{label}")),
        0.0
    );
    assert!(served(&page, "cpu=\"0\",event=\"cpu-clock\"") > 0.0);
}
