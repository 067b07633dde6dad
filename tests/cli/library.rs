//! The library, as a program uses it. Counts of writes to one variable are known exactly.

use std::io::Write;
use std::os::fd::AsFd;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Barrier, mpsc};
use std::thread;
use std::time::Duration;

use pmuctl::{Counts, End, ErrorKind, Events, Machine, Plan, Step, Target, Value, Warning};

static WATCHED: AtomicU64 = AtomicU64::new(0);

fn write_to_it(times: u64) {
    for value in 0..times {
        std::hint::black_box(&WATCHED).store(value, Ordering::Relaxed);
    }
}

fn writes() -> Events {
    Events::new().with_events(&format!("mem:{:p}/8:w/name=writes/u", &WATCHED))
}

fn plan(events: &Events, target: &Target) -> Plan {
    Machine::local().unwrap().plan(events, target).unwrap()
}

fn counted(counts: &Counts) -> Value {
    counts.event("writes").unwrap().value()
}

fn own_tid() -> u32 {
    let link = std::fs::read_link("/proc/thread-self").unwrap();
    link.file_name().unwrap().to_str().unwrap().parse().unwrap()
}

#[test]
fn threads_that_share_a_plan_each_count_their_own_closure() {
    let plan = plan(&writes(), &Target::calling_thread());
    let together = Barrier::new(4);
    thread::scope(|scope| {
        for times in [0, 10, 200, 3000] {
            let (plan, together) = (&plan, &together);
            scope.spawn(move || {
                write_to_it(7);
                let work = || {
                    together.wait();
                    write_to_it(times);
                    together.wait();
                    "done"
                };
                let (result, counts) = plan.count(work).unwrap();
                assert_eq!((result, counted(&counts)), ("done", Value::Counted(times)));
                assert_eq!(
                    (counts.end(), counts.target()),
                    (Some(End::Stopped), &Target::calling_thread())
                );
            });
        }
    });
}

#[test]
fn the_threads_that_a_closure_starts_are_counted_unless_that_is_turned_off() {
    let work = || {
        write_to_it(5);
        thread::spawn(|| write_to_it(60)).join().unwrap();
    };
    for (target, expected) in [
        (Target::calling_thread(), 65),
        (Target::calling_thread().without_children(), 5),
    ] {
        assert_eq!(
            counted(&plan(&writes(), &target).count(work).unwrap().1),
            Value::Counted(expected)
        );
    }
}

#[test]
fn a_metric_is_worked_out_and_an_unknown_is_never_zero() {
    let events = Events::new()
        .with_events("page-faults,user_time")
        .with_metrics("twice=2*page\\-faults,never=user_time");
    let (_, counts) = plan(&events, &Target::calling_thread())
        .count(|| vec![1u8; 8 << 20])
        .unwrap();
    let faults = counts
        .event("page-faults")
        .unwrap()
        .value()
        .exact()
        .unwrap();
    assert!(faults > 0);
    assert_eq!(
        counts.metric("twice").unwrap().value(),
        Some(2.0 * faults as f64)
    );
    let unknown = counts.event("user_time").unwrap();
    assert_eq!(
        (unknown.value(), unknown.value().count(), unknown.share()),
        (Value::NotSupported, None, 0.0)
    );
    assert_eq!(counts.metric("never").unwrap().value(), None);
    let is_about_it = |warning: &&Warning| matches!(warning, Warning::NotSupported { event, .. } if event == "user_time");
    let warning = counts.warnings().iter().find(is_about_it).unwrap();
    assert_eq!(warning.to_string(), "user_time cannot be counted here");
}

/// A thread that writes as many times as it is told, and ends when the sender is dropped.
struct Worker {
    tid: u32,
    orders: mpsc::Sender<u64>,
    done: mpsc::Receiver<u32>,
}

impl Worker {
    fn start() -> Self {
        let (orders, to_do) = mpsc::channel();
        let (report, done) = mpsc::channel();
        thread::spawn(move || {
            report.send(own_tid()).unwrap();
            for times in to_do {
                write_to_it(times);
                report.send(0).unwrap();
            }
        });
        Self {
            tid: done.recv().unwrap(),
            orders,
            done,
        }
    }

    fn write(&self, times: u64) {
        self.orders.send(times).unwrap();
        self.done.recv().unwrap();
    }
}

#[test]
fn the_caller_drives_the_loop_until_the_target_ends() {
    let worker = Worker::start();
    let plan = plan(&writes(), &Target::thread(worker.tid));
    let mut counting = plan.start_with_interval(Duration::from_millis(5)).unwrap();
    assert_eq!(counted(counting.interval()), Value::NotCounted);
    for times in [3, 0, 40] {
        worker.write(times);
        assert_eq!(counting.wait(&[]), Step::Interval);
        assert_eq!(counted(counting.interval()), Value::Counted(times));
    }

    let (reader, mut writer) = std::io::pipe().unwrap();
    let (silent, _its_writer) = std::io::pipe().unwrap();
    writer.write_all(b"!").unwrap();
    let mut next =
        |also| std::iter::repeat_with(|| counting.wait(also)).find(|step| *step != Step::Interval);
    let both = [silent.as_fd(), reader.as_fd()];
    assert_eq!(next(&both), Some(Step::Ready(1)));
    worker.write(500);
    drop(worker);
    assert_eq!(next(&[]), Some(Step::Ended(End::TargetEnded)));
    let total = counting.stop();
    assert_eq!(
        (counted(&total), total.end()),
        (Value::Counted(543), Some(End::TargetEnded))
    );
    assert!(total.duration() >= Duration::from_millis(14));
}

#[test]
fn a_row_can_be_added_while_counting() {
    let mut child = std::process::Command::new("cat")
        .stdin(std::process::Stdio::piped())
        .spawn()
        .unwrap();
    let worker = Worker::start();
    let mut counting = plan(&writes(), &Target::each_thread_of(child.id()))
        .start()
        .unwrap();
    worker.write(9);
    counting.add_thread(worker.tid).unwrap();
    worker.write(25);
    assert_eq!(
        counting.add_thread(u32::MAX).unwrap_err().kind(),
        ErrorKind::NoTarget
    );

    let counts = counting.stop();
    let rows: Vec<_> = counts
        .rows()
        .map(|row| (row.thread().unwrap(), row.event("writes").unwrap().value()))
        .collect();
    assert_eq!(
        rows,
        [
            (child.id(), Value::Counted(0)),
            (worker.tid, Value::Counted(25))
        ]
    );
    assert_eq!(counted(&counts), Value::Counted(25));
    drop(child.stdin.take());
    child.wait().unwrap();
}

#[test]
fn intervals_add_up_to_the_total_even_if_the_target_ends_within_the_first() {
    let worker = Worker::start();
    let plan = plan(&writes(), &Target::thread(worker.tid));
    let mut counting = plan.start_with_interval(Duration::from_secs(3600)).unwrap();
    worker.write(4);
    let first = counting.end_interval().clone();
    worker.write(30);
    drop(worker);
    assert_eq!(counting.wait(&[]), Step::Interval);
    assert_eq!(counted(&first), Value::Counted(4));
    assert_eq!(counted(counting.interval()), Value::Counted(30));
    assert_eq!(counting.wait(&[]), Step::Ended(End::TargetEnded));
    assert_eq!(counted(&counting.stop()), Value::Counted(34));
}

#[test]
fn an_added_thread_is_counted_once_and_to_its_own_end() {
    let first = Worker::start();
    let second = Worker::start();
    let plan = plan(&writes(), &Target::thread(first.tid));
    let mut counting = plan.start_with_interval(Duration::from_millis(5)).unwrap();
    counting.add_thread(second.tid).unwrap();
    for tid in [first.tid, second.tid] {
        assert_eq!(
            counting.add_thread(tid).unwrap_err().kind(),
            ErrorKind::InvalidInput
        );
    }
    first.write(2);
    let first_task = format!("/proc/self/task/{}", first.tid);
    drop(first);
    while std::fs::exists(&first_task).unwrap() {
        assert_eq!(counting.wait(&[]), Step::Interval);
    }
    for _ in 0..2 {
        assert_eq!(counting.wait(&[]), Step::Interval);
    }
    second.write(70);
    drop(second);
    while counting.wait(&[]) != Step::Ended(End::TargetEnded) {}
    assert!(counting.add_thread(own_tid()).is_err());
    assert_eq!(counted(&counting.stop()), Value::Counted(72));

    let mut own = self::plan(&writes(), &Target::calling_thread())
        .start()
        .unwrap();
    assert_eq!(
        own.add_thread(own_tid()).unwrap_err().kind(),
        ErrorKind::InvalidInput
    );
}

#[test]
fn a_thread_that_is_born_after_planning_gets_a_row() {
    let events = Events::new().with_events("page-faults");
    let plan = plan(
        &events,
        &Target::each_thread_of(std::process::id()).without_children(),
    );
    let worker = Worker::start();
    let (_, counts) = plan.count(|| worker.write(1)).unwrap();
    let row = counts
        .rows()
        .find(|row| row.thread() == Some(worker.tid))
        .unwrap();
    assert_eq!(row.cpu(), None);
    assert!(row.event("page-faults").unwrap().value().exact().is_some());
}

#[test]
fn a_name_finds_only_the_event_that_was_asked_for_by_it() {
    let events = Events::new().with_events("faults:u");
    let plan = plan(&events, &Target::calling_thread());
    let (_, counts) = plan.count(|| ()).unwrap();
    assert!(counts.event("faults:u").is_some());
    assert_eq!(
        (counts.event("faults"), plan.predicted_share("faults")),
        (None, None)
    );

    let usual = self::plan(&Events::usual(), &Target::calling_thread());
    assert_eq!(usual.predicted_share("page-faults"), Some(1.0));
    let metrics = Machine::model("zen4")
        .unwrap()
        .search_metrics("mispredict")
        .unwrap();
    assert!(
        metrics
            .iter()
            .any(|metric| metric.name() == "bad_speculation_mispredicts")
    );
}

#[test]
fn errors_have_kinds_and_name_no_flag() {
    let machine = Machine::local().unwrap();
    let own = Target::calling_thread();
    let other = Machine::model("zen4")
        .unwrap()
        .plan(&Events::new().with_events("ls_ret_cpuid"), &own)
        .unwrap();
    let cases = [
        (
            machine
                .plan(&Events::new().with_events("cycels"), &own)
                .unwrap_err(),
            ErrorKind::UnknownName,
        ),
        (
            machine
                .plan(&Events::new().with_metrics("nothing"), &own)
                .unwrap_err(),
            ErrorKind::UnknownName,
        ),
        (
            machine
                .plan(&Events::new().with_events("{cycles"), &own)
                .unwrap_err(),
            ErrorKind::InvalidInput,
        ),
        (
            machine
                .plan(&writes(), &Target::process(u32::MAX))
                .unwrap_err(),
            ErrorKind::NoTarget,
        ),
        (
            machine.plan(&writes(), &Target::process(0)).unwrap_err(),
            ErrorKind::NoTarget,
        ),
        (
            machine
                .plan(&writes(), &Target::cpus([60_000]))
                .unwrap_err(),
            ErrorKind::NoTarget,
        ),
        (
            machine.plan(&writes(), &Target::cpus([])).unwrap_err(),
            ErrorKind::InvalidInput,
        ),
        (
            machine.plan(&Events::new(), &own).unwrap_err(),
            ErrorKind::InvalidInput,
        ),
        (Machine::model("z80").unwrap_err(), ErrorKind::UnknownName),
        (
            Machine::local_with_tables("/nonexistent").unwrap_err(),
            ErrorKind::Tables,
        ),
        (other.start().unwrap_err(), ErrorKind::InvalidInput),
    ];
    for (error, kind) in cases {
        assert_eq!(error.kind(), kind, "{error}");
        let text = error.to_string();
        assert!(!text.contains("--") && !text.contains("pmuctl "), "{text}");
    }
}

#[test]
fn counting_leaves_the_process_as_it_was() {
    let state = || {
        let status = std::fs::read_to_string("/proc/thread-self/status").unwrap();
        let is_state = |line: &&str| {
            ["SigBlk", "SigIgn", "Cpus_allowed:"]
                .iter()
                .any(|key| line.starts_with(key))
        };
        let lines: Vec<String> = status.lines().filter(is_state).map(str::to_owned).collect();
        assert_eq!(lines.len(), 3);
        (lines, std::fs::read_to_string("/proc/self/limits").unwrap())
    };
    let before = state();
    let (during, _) = plan(
        &writes().with_events("cycles,instructions"),
        &Target::calling_thread(),
    )
    .count(state)
    .unwrap();
    assert_eq!((&during, &state()), (&before, &before));
}

#[test]
fn everything_can_be_sent_to_another_thread() {
    fn is_shareable<T: Send + Sync>(_: &T) {}
    let machine = Machine::local().unwrap();
    let plan = machine.plan(&writes(), &Target::calling_thread()).unwrap();
    is_shareable(&(&machine, &plan, machine.event("cycels").unwrap_err()));
    let counting = plan.start().unwrap();
    write_to_it(12);
    assert_eq!(
        counted(&thread::spawn(|| counting.stop()).join().unwrap()),
        Value::Counted(12)
    );
}
