//! What cannot be run from outside on a machine with no PMU: planning, sampling, and many CPUs.
//!
//! `cargo bench --bench scaling`. It mounts the program's modules, and the scripted kernel of its tests.

#![allow(dead_code, unused_imports)]

#[path = "../src/built_in.rs"]
mod built_in;
#[path = "../src/cli/mod.rs"]
mod cli;
#[path = "../src/events/mod.rs"]
mod events;
#[path = "../src/grammar/mod.rs"]
mod grammar;
#[path = "../src/host/mod.rs"]
mod host;
#[path = "../src/measure/mod.rs"]
mod measure;
#[path = "../src/plan/mod.rs"]
mod plan;
#[path = "../src/process/mod.rs"]
mod process;
#[path = "../src/results/mod.rs"]
mod results;
#[path = "../src/sys/mod.rs"]
mod sys;
#[path = "../src/table/mod.rs"]
mod table;
#[path = "../src/testing.rs"]
mod testing;
#[path = "../src/text.rs"]
mod text;
#[path = "../src/time.rs"]
mod time;

use std::ffi::CStr;
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use events::catalog::{Catalog, TableSet};
use events::{Query, Request, Resolver};
use plan::{Options, Plan};
use sys::scripted::{Chip, MS, Script};
use sys::{Attr, Errno, GroupOptions, Kernel, KernelGroup, Linux, Pid, Watch};
use testing::Machine;
use time::Nanos;

fn raw_events(count: u64) -> String {
    (0..count)
        .map(|code| format!("r{:x}", 0x20 + code))
        .collect::<Vec<_>>()
        .join(",")
}

fn median_milliseconds(mut work: impl FnMut()) -> f64 {
    let mut times: Vec<f64> = (0..21)
        .map(|_| Instant::now())
        .map(|start| (work(), start.elapsed().as_secs_f64() * 1e3).1)
        .collect();
    times.sort_by(f64::total_cmp);
    times[10]
}

fn planning() {
    for chip in [Chip::Zen4, Chip::Westmere] {
        let machine = Machine::new(Script::new(chip));
        let catalog = Catalog::new(
            host::Host::new(
                Some(machine.sysfs.path().into()),
                machine.cpu_id().parse().ok(),
            ),
            Arc::new(TableSet::new(None).unwrap()),
        );
        let names: Vec<&str> = catalog
            .table()
            .unwrap()
            .unwrap()
            .events()
            .map(|event| event.name())
            .collect();
        let [small, large] = [50, 500].map(|count| {
            let list = (0..count)
                .map(|at| names[at * names.len() / count])
                .collect::<Vec<_>>()
                .join(",");
            let request = Request::new(
                Resolver::new(&catalog),
                &Query {
                    lists: vec![events::EventList::new(list)],
                    ..Query::default()
                },
            )
            .unwrap();
            median_milliseconds(|| {
                let settings = measure::Settings::of(results::Target::Command);
                let kernel = Arc::new(machine.kernel.clone());
                let resolver = Resolver::new(&catalog);
                measure::Program::prepare(kernel, resolver, request.clone(), settings).unwrap();
            })
        });
        println!(
            "Preparing for {chip:?}, trials included: 50 events {small:.2} ms, 500 events {large:.2} ms ({:.1} x)",
            large / small
        );
    }
}

/// The wall and CPU clocks at one wait.
type Clocks = [Nanos; 2];

/// The real kernel, with software events standing in for a PMU of six counters.
#[derive(Default)]
struct StandIn {
    waits: Mutex<Vec<Clocks>>,
}

struct StandInGroup {
    real: Box<dyn KernelGroup>,
    members: u32,
}

fn page_faults(attr: Attr) -> Attr {
    Attr {
        flags: attr.flags,
        ..Attr::new(Attr::SOFTWARE, 2)
    }
}

impl Kernel for StandIn {
    fn open(&self, leader: Attr, options: &GroupOptions) -> Result<Box<dyn KernelGroup>, Errno> {
        Ok(Box::new(StandInGroup {
            real: Linux.open(page_faults(leader), options)?,
            members: 1,
        }))
    }

    fn wait(&self, watches: &mut [Watch], deadline: Option<Nanos>) {
        self.waits
            .lock()
            .unwrap()
            .push([Linux.now(), Linux.cpu_time()]);
        Linux.wait(watches, deadline);
    }

    fn affinity(&self, tid: Pid) -> Result<Vec<u32>, Errno> {
        Linux.affinity(tid)
    }

    fn move_to(&self, cpu: u32) -> Result<(), Errno> {
        Linux.move_to(cpu)
    }

    fn now(&self) -> Nanos {
        Linux.now()
    }

    fn cpu_time(&self) -> Nanos {
        Linux.cpu_time()
    }
}

impl KernelGroup for StandInGroup {
    fn add(&mut self, member: Attr) -> Result<(), Errno> {
        if self.members == 6 {
            return Err(Errno::INVAL);
        }
        self.members += 1;
        self.real.add(page_faults(member))
    }

    fn set_filter(&mut self, filter: &CStr) -> Result<(), Errno> {
        self.real.set_filter(filter)
    }

    fn set_enabled(&self, enabled: bool) -> Result<(), Errno> {
        self.real.set_enabled(enabled)
    }

    fn read(&self, record: &mut [u64]) -> Result<usize, Errno> {
        self.real.read(record)
    }
}

fn sampling() {
    let machine = Machine::new(Script::new(Chip::Zen4));
    for events in [9, 14, 24] {
        let kernel = Arc::new(StandIn::default());
        machine.pmuctl_on(
            kernel.clone(),
            &format!(
                "stat -e {} --timeout 4000 -- sh -c 'while :; do :; done'",
                raw_events(events)
            ),
        );
        let waits = kernel.waits.lock().unwrap();
        let (first, last, samples) = (waits[0], waits[waits.len() - 1], waits.len() - 1);
        let (wall, cpu) = ((last[0] - first[0]).as_f64(), (last[1] - first[1]).as_f64());
        println!(
            "Sampling {events} events of a busy command on this kernel: every {:.1} ms, {:.2}% of a CPU",
            wall / samples as f64 / 1e6,
            100.0 * cpu / wall
        );
    }
}

/// In a process of its own, so that the peak is this run's.
fn count_on(cpus: u32) {
    let machine = Machine::with_cpus(
        Script {
            duration: 200 * MS,
            ..Script::new(Chip::Zen4)
        },
        cpus,
    );
    let peak = || {
        let status = std::fs::read_to_string("/proc/self/status").unwrap();
        status
            .lines()
            .find_map(|line| {
                line.strip_prefix("VmHWM:")?
                    .trim_end_matches("kB")
                    .trim()
                    .parse::<f64>()
                    .ok()
            })
            .unwrap()
            / 1e3
    };
    let start = Instant::now();
    assert_eq!(
        machine
            .pmuctl(&format!(
                "stat -a --per-core -I 10 -x, -o /dev/null -e {} -- true",
                raw_events(24)
            ))
            .code,
        0
    );
    println!("{} {}", start.elapsed().as_secs_f64() * 1e3, peak());
}

fn many_cpus() {
    let [few, many] = ["32", "256"].map(|cpus| {
        let output = Command::new(std::env::current_exe().unwrap())
            .args(["cpus", cpus])
            .output()
            .unwrap();
        String::from_utf8_lossy(&output.stdout)
            .split_whitespace()
            .map(|word| word.parse().unwrap())
            .collect::<Vec<f64>>()
    });
    for (at, (what, unit)) in [("time", "ms"), ("peak memory", "MB")]
        .into_iter()
        .enumerate()
    {
        println!(
            "Scripted kernel, 24 events, {what}: 32 CPUs {:.1} {unit}, 256 CPUs {:.1} {unit} ({:.1} x)",
            few[at],
            many[at],
            many[at] / few[at]
        );
    }
}

fn main() {
    match &std::env::args().collect::<Vec<_>>()[..] {
        [_, verb, cpus] if verb == "cpus" => count_on(cpus.parse().unwrap()),
        _ => {
            planning();
            sampling();
            many_cpus();
        }
    }
}
