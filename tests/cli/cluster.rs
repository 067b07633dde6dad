//! Ranks of a parallel job, and Prometheus.

use std::fs;
use std::io::Write;
use std::net::{TcpListener, TcpStream};
use std::process::{Command, Stdio};

use serde_json::{Value, json};
use tempfile::{TempDir, tempdir};

use crate::saved::{Running, edited, eventually, inside, read_json};
use crate::support::{PMUCTL, RANK_VARIABLES, Run, WORK, csv_rows, workload};

fn save_rank(folder: &TempDir, rank: u32, size: u32, flags: &str) {
    let mut command = inside(folder, &format!("stat --save %r.json {flags}"));
    command
        .env("PMI_RANK", rank.to_string())
        .env("PMI_SIZE", size.to_string())
        .succeed();
}

/// The count, then the minimum, maximum, imbalance and worst rank.
fn merged(row: &[String]) -> [&str; 5] {
    [0, 7, 8, 9, 10].map(|at| row[at].as_str())
}

#[test]
fn each_launchers_rank_names_the_files() {
    let host = fs::read_to_string("/proc/sys/kernel/hostname").unwrap();
    for variable in RANK_VARIABLES {
        let folder = tempdir().unwrap();
        let mut command = inside(&folder, "stat -n --save %r.%h.%p.%%.json -o %r.txt true");
        // An mpirun inside a Slurm job inherits the job's own rank.
        let mut stat = command
            .env("SLURM_PROCID", "0")
            .env(variable, "12")
            .spawn()
            .unwrap();
        assert!(stat.wait().unwrap().success() && folder.path().join("12.txt").exists());
        assert_eq!(
            read_json(
                folder
                    .path()
                    .join(format!("12.{}.{}.%.json", host.trim(), stat.id()))
            )["rank"],
            12
        );
    }
    let ran = inside(&tempdir().unwrap(), "stat -n --save %r.json true").run();
    assert!(
        ran.code == 125 && ran.stderr.contains("%r needs a rank"),
        "{ran:#?}"
    );
}

#[test]
fn ranks_merge_to_the_exact_sum_in_every_format() {
    let folder = tempdir().unwrap();
    for (rank, units) in (0..).zip([100, 200, 600, 300]) {
        save_rank(&folder, rank, 4, &format!("-e WORK -r 2 ./work {units}"));
    }
    let report = |flag| {
        inside(
            &folder,
            &format!("report {flag} 3.json 0.json 2.json 1.json"),
        )
        .succeed()
    };
    assert_eq!(
        merged(&csv_rows(&report("-x,").stdout)[0]),
        ["1200", "100", "600", "100.00", "2"]
    );
    let row: Value = serde_json::from_str(&report("-j").stdout).unwrap();
    assert_eq!(
        [&row["rank-min"], &row["rank-max"], &row["worst-rank"]],
        [100, 600, 2]
    );
    let text = report("");
    assert!(
        text.stdout.contains("(4 ranks, mean of 2 runs)") && text.stderr.is_empty(),
        "{text:#?}"
    );
    assert!(
        text.stdout
            .contains("min 100  max 600 on rank 2  imbalance 100.0%"),
        "{text:#?}"
    );
}

/// Two ranks made from the fixture, whose runs have 500 million cycles and on average 1,000
/// million instructions. `changes` apply to the second.
fn merge_with(changes: &[(&str, Value)]) -> crate::support::Ran {
    let folder = tempdir().unwrap();
    edited(
        &folder,
        "0.json",
        &[("/rank", json!(0)), ("/job_size", json!(2))],
    );
    edited(
        &folder,
        "1.json",
        &[&[("/rank", json!(1))], changes].concat(),
    );
    inside(&folder, "report -x, 0.json 1.json").run()
}

fn both_totals(count: usize, field: &str, value: u64) -> [(String, Value); 2] {
    [0, 1].map(|run| {
        (
            format!("/runs/{run}/total/counts/{count}/tally/{field}"),
            json!(value),
        )
    })
}

fn merged_rows(changes: &[(String, Value)]) -> (Vec<Vec<String>>, String) {
    let ran = merge_with(
        &changes
            .iter()
            .map(|(place, value)| (place.as_str(), value.clone()))
            .collect::<Vec<_>>(),
    );
    (csv_rows(&ran.stdout), ran.stderr)
}

#[test]
fn metrics_are_worked_out_from_the_sums() {
    // The ranks' own IPCs are 2 and 0.5, whose mean is 1.25.
    let (rows, _) = merged_rows(&both_totals(1, "raw", 2_000_000_000));
    assert_eq!(
        [&rows[1][0], &rows[2][0], &rows[2][4], &rows[2][5]],
        ["2500000000", "2000000000", "50.00", "0.80"]
    );
}

#[test]
fn the_sum_of_estimates_is_the_sum_of_what_each_rank_printed() {
    // Half of the second rank's counters never ran, so it printed twice its 1,000 million.
    let (rows, _) = merged_rows(&both_totals(2, "unseen_ns", 100_000_000));
    assert_eq!(
        merged(&rows[2]),
        ["3000000000", "1000000000", "2000000000", "33.33", "1"]
    );
}

#[test]
fn a_rank_without_a_count_is_neither_zero_nor_guessed() {
    let (rows, warnings) = merged_rows(&both_totals(1, "running_ns", 0));
    assert_eq!(
        merged(&rows[1]),
        ["500000000", "500000000", "500000000", "0.00", "0"]
    );
    assert_eq!(
        [&rows[1][4], &rows[2][5]],
        ["50.00", ""],
        "the sum is marked, and gives no IPC"
    );
    assert!(
        warnings.contains("the sum of cycles leaves out 1 rank"),
        "{warnings}"
    );
}

#[test]
fn ranks_that_do_not_belong_together_are_refused_or_doubted() {
    let cases = [
        ("/rank", json!(0), 1, "rank 0 is in an earlier file too"),
        ("/job_size", json!(8), 1, "a size of 8"),
        ("/events/1/shown", json!(false), 1, "other events"),
        ("/metrics/0/definition", json!("1"), 1, "other metrics"),
        ("/runs/1/total", json!(null), 1, "it has 1 run"),
        ("/exit_status", json!(130), 0, "interrupted on rank 1"),
        (
            "/events/1/encodings/0/config",
            json!("0x9"),
            0,
            "encoded cycles differently",
        ),
        (
            "/started_unix",
            json!(1_767_229_200),
            0,
            "rank 0 ended 3600 seconds before rank 1 began",
        ),
    ];
    for (place, value, code, message) in cases {
        let ran = merge_with(&[(place, value)]);
        assert!(
            ran.code == code && ran.stderr.contains(message),
            "{place}: {ran:#?}"
        );
    }
}

#[test]
fn ranks_that_counted_the_same_cpus_get_a_warning() {
    let folder = tempdir().unwrap();
    for (rank, host) in ["a", "b", "a"].iter().enumerate() {
        let changes = [
            ("/rank", json!(rank)),
            ("/host/name", json!(host)),
            ("/subject", json!("'system wide'")),
            ("/view/cpu_times", json!(false)),
        ];
        edited(&folder, &rank.to_string(), &changes);
    }
    assert_eq!(inside(&folder, "report -x, 0 1").succeed().stderr, "");
    assert!(
        inside(&folder, "report -x, 0 1 2")
            .succeed()
            .stderr
            .contains("the same CPUs of a")
    );
}

#[test]
fn missing_ranks_are_named() {
    let folder = tempdir().unwrap();
    [1, 4]
        .into_iter()
        .for_each(|rank| save_rank(&folder, rank, 6, "-e WORK ./work 1"));
    for (files, missing) in [
        ("1.json 4.json", "2 of 6 ranks; missing: 0, 2-3 and 5"),
        ("4.json", "missing: 0-3 and 5"),
    ] {
        let ran = inside(&folder, &format!("report -x, {files}")).succeed();
        assert!(ran.stderr.contains(missing), "{ran:#?}");
    }
}

#[test]
#[ignore = "needs openmpi-bin"]
fn four_real_mpi_ranks_merge_to_the_exact_sum() {
    let folder = tempdir().unwrap();
    let work = format!("{} $((1000 + 1000 * OMPI_COMM_WORLD_RANK))", workload());
    Command::new("mpirun")
        .args(["--oversubscribe", "--allow-run-as-root", "-n", "4"])
        .args([
            PMUCTL, "stat", "-e", WORK, "--save", "%r.json", "--", "sh", "-c", &work,
        ])
        .current_dir(&folder)
        .succeed();
    let all = inside(&folder, "report -x, 0.json 1.json 2.json 3.json").succeed();
    assert_eq!(
        merged(&csv_rows(&all.stdout)[0]),
        ["10000", "1000", "4000", "60.00", "3"]
    );
    assert!(
        inside(&folder, "report 0.json 1.json 2.json")
            .succeed()
            .stderr
            .contains("missing: 3")
    );
}

/// The value on the line that starts with `series`.
fn sample(text: &str, series: &str) -> Option<f64> {
    text.lines()
        .find(|line| line.starts_with(series))?
        .rsplit(' ')
        .next()?
        .parse()
        .ok()
}

#[test]
fn the_prometheus_file_is_always_whole_and_its_counters_never_fall() {
    let folder = tempdir().unwrap();
    let line =
        "stat -q -I 1 -e WORK,WORK --prometheus out.prom sh -c 'while :; do ./work 100; done'";
    let mut stat = Running(inside(&folder, line).spawn().unwrap());
    let mut last = 0.0;
    eventually(|| {
        let text = fs::read_to_string(folder.path().join("out.prom")).ok()?;
        assert_eq!(text.lines().count(), 3 * 3, "{text}");
        let now = sample(&text, &format!("pmuctl_events_total{{event=\"{WORK}\"}}")).unwrap();
        assert!(now >= std::mem::replace(&mut last, now));
        (now > 3000.0).then_some(())
    });
    stat.interrupt();
    assert_eq!(
        fs::read_dir(&folder).unwrap().count(),
        2,
        "only the file and the workload are left"
    );
}

/// Counts a thread whose name needs every escape, and returns its `thread` label.
fn export_an_awkward_thread(folder: &TempDir) -> String {
    let name = "a\"b\\c\nd";
    let mut command = Command::new("sh");
    command
        .args(["-c", "printf %s \"$0\" >/proc/$$/comm; read line", name])
        .stdin(Stdio::piped());
    let target = Running(command.spawn().unwrap());
    let pid = target.0.id();
    eventually(|| {
        fs::read_to_string(format!("/proc/{pid}/comm"))
            .ok()
            .filter(|own| own.starts_with(name))
    });
    let flags = "-e task-clock,page-faults -M 'more=1+page\\-faults' -I 10 --interval-count 2";
    inside(
        folder,
        &format!("stat --per-thread -p {pid} {flags} --prometheus thread.prom"),
    )
    .succeed();
    format!(r#"thread="a\"b\\c\nd-{pid}""#)
}

#[test]
fn prometheus_labels_are_escaped() {
    let folder = tempdir().unwrap();
    let label = export_an_awkward_thread(&folder);
    let text = fs::read_to_string(folder.path().join("thread.prom")).unwrap();
    assert_eq!(
        sample(&text, &format!("pmuctl_metric{{metric=\"more\",{label}}}")),
        Some(1.0),
        "{text}"
    );
}

#[test]
fn a_prometheus_file_that_cannot_be_written_stops_the_count() {
    let folder = tempdir().unwrap();
    for file in ["no/out.prom", "/dev/null"] {
        let ran = inside(&folder, &format!("stat -n --prometheus {file} touch ran")).run();
        assert!(
            ran.code == 125 && ran.stderr.contains(file) && !folder.path().join("ran").exists(),
            "{ran:#?}"
        );
    }
    let script =
        format!("ulimit -f 0; exec {PMUCTL} stat -e {WORK} -I 10 --prometheus out.prom -p $PPID");
    let ran = Command::new("sh")
        .args(["-c", &script])
        .current_dir(&folder)
        .run();
    assert!(
        ran.code == 125 && ran.stderr.contains("cannot write out.prom"),
        "{ran:#?}"
    );
}

#[test]
#[ignore = "needs root, prometheus-node-exporter and promtool"]
fn a_real_node_exporter_serves_the_counters() {
    let folder = tempdir().unwrap();
    let label = export_an_awkward_thread(&folder);
    inside(
        &folder,
        "stat -e WORK -I 10 --prometheus work.prom ./work 1234",
    )
    .succeed();
    inside(
        &folder,
        "stat -a -A -e cpu-clock -I 10 --interval-count 3 --prometheus cpus.prom",
    )
    .succeed();
    for name in ["thread.prom", "work.prom", "cpus.prom"] {
        let file = fs::File::open(folder.path().join(name)).unwrap();
        Command::new("promtool")
            .args(["check", "metrics"])
            .stdin(file)
            .succeed();
    }

    // The exporter is handed a socket that is already ours, so no other server can have the port.
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let script = "LISTEN_PID=$$ LISTEN_FDS=1 exec prometheus-node-exporter --web.systemd-socket \
        --collector.disable-defaults --collector.textfile --collector.textfile.directory=. 3<&0 2>/dev/null";
    let socket = std::os::fd::OwnedFd::from(listener);
    let _exporter = Running(
        Command::new("sh")
            .args(["-c", script])
            .current_dir(&folder)
            .stdin(socket)
            .spawn()
            .unwrap(),
    );
    let mut connection = TcpStream::connect(address).unwrap();
    connection
        .write_all(b"GET /metrics HTTP/1.0\r\n\r\n")
        .unwrap();
    let page = std::io::read_to_string(connection).unwrap();

    // The exporter gives every series of a name the same labels, some of them empty.
    let served = |labels: &str| {
        let line = page
            .lines()
            .find(|line| line.starts_with("pmuctl_events_total") && line.contains(labels));
        sample(line.unwrap_or_else(|| panic!("no {labels} in {page}")), "").unwrap()
    };
    assert_eq!(sample(&page, "node_textfile_scrape_error"), Some(0.0));
    assert_eq!(served(WORK), 1234.0);
    assert_eq!(served(&format!("event=\"page-faults\",{label}")), 0.0);
    assert!(served("cpu=\"0\",event=\"cpu-clock\"") > 0.0);
}
