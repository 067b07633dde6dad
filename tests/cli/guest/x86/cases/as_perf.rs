//! Under the name `perf`: toplev measures through the link, and a real perf is the witness for the rest.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::json;

use crate::guest::x86::case::Case;
use crate::guest::x86::output::Output;
use crate::support::Run;
use crate::support::python::{PYTHON, installed};

/// From here on `perf` is pmuctl, and the real one is later on PATH.
const LINK: &str = "mkdir link; ln -s /added/pmuctl link/perf; PATH=$PWD/link:$PATH";

/// toplev, with the Python that runs it.
pub struct Toplev {
    package: PathBuf,
    standard_library: String,
}

impl Toplev {
    pub fn install() -> Self {
        let package = installed(&["pmu-tools==2026.7.24.0"]);
        write_events(&package.join("events.json"));
        let ask = "import sysconfig; print(sysconfig.get_path('stdlib'), end='')";
        let standard_library = Command::new(PYTHON).args(["-c", ask]).succeed().stdout;
        Self {
            package,
            standard_library,
        }
    }

    /// The options of `x86-guest run` that take it into the guest.
    pub fn options(&self) -> String {
        let package = self.package.display();
        format!(
            "--add {PYTHON} --add {} --add {package}",
            self.standard_library
        )
    }

    /// It counts a command, and then all CPUs. With SMT it passes `--percore-show-thread`.
    pub fn cases(&self) -> Vec<Case> {
        vec![self.level_1(""), self.level_1("-a")]
    }

    fn level_1(&self, flags: &str) -> Case {
        let package = self.package.display();
        // The shares are in 255ths, and the two events by which the formulas correct them count 0.
        let commands = format!(
            "{LINK}; x86-probe t51,26,76,102,0,0,0,0 r100d=0 r104010d=0
             mkdir -p /dev/pts; mount -t devpts devpts /dev/pts
             PERF=$PWD/link/perf EVENTMAP={package}/events.json {PYTHON} {package}/toplev.py \
                 -l1 -v -x, --no-desc --perf {flags} -- x86-probe u100"
        );
        let name = format!("toplev {flags} gives the shares that were set");
        Case::new(&name, &commands, |output| {
            for (node, share) in [
                ("Retiring", 20.0),
                ("Bad_Speculation", 10.2),
                ("Frontend_Bound", 29.8),
                ("Backend_Bound", 40.0),
            ] {
                let measured = share_of(output, node);
                assert!((measured - share).abs() <= 0.2, "{node} is {measured}");
            }
            output.says("/link/perf stat");
            output.says("--percore-show-thread");
        })
    }
}

/// toplev would download Intel's list of events. These are the three that level 1 takes from it.
fn write_events(path: &Path) {
    let event = |name, code, umask, edge_and_mask, counter| {
        json!({"EventName": name, "EventCode": code, "UMask": umask, "Counter": counter,
               "EdgeDetect": edge_and_mask, "CounterMask": edge_and_mask, "Invert": "0",
               "PublicDescription": ""})
    };
    let any = "0,1,2,3,4,5,6,7";
    let events = json!([
        event("TOPDOWN.SLOTS", "0x00", "0x04", "0", "Fixed counter 3"),
        event("INT_MISC.UOP_DROPPING", "0x0d", "0x10", "0", any),
        event("INT_MISC.CLEARS_COUNT", "0x0d", "0x01", "1", any),
    ]);
    fs::write(path, events.to_string()).unwrap();
}

/// The value after a node's name in toplev's CSV.
fn share_of(output: &Output, node: &str) -> f64 {
    let line = output.said.split_once(&format!("\n{node},"));
    let (_, after) = line.unwrap_or_else(|| panic!("there is no {node}"));
    after.split(',').next().unwrap().parse().unwrap()
}

pub fn cases() -> Vec<Case> {
    vec![list(), marks(), percore(), smi_cost(), record()]
}

fn list() -> Case {
    let commands = format!(
        "{LINK}; for words in hw cache sw tracepoint pmu 'cycles branch-'; do
             /usr/bin/perf list --no-desc $words | sed '/^Metric/,$d' >theirs
             perf list --no-desc $words | sed '/^Metric/,$d' >ours
             [ -s ours ] && diff theirs ours && echo same $words
         done"
    );
    Case::new(
        "perf list has the events of a real perf's",
        &commands,
        |output| {
            assert_eq!(
                output.said,
                "same hw\nsame cache\nsame sw\nsame tracepoint\nsame pmu\nsame cycles branch-\n"
            );
        },
    )
}

fn marks() -> Case {
    let commands = r#"
        launch pmuctl list --kind hardware,cache,software,sysfs 2>/dev/null >listed
        grep -v '\]$' listed | cut -f1 | sort >unmarked
        launch pmuctl stat -x ';' -e "$(cut -f1 listed | paste -sd,)" true 2>&1 |
            grep -v '^<not supported>\|^#' | cut -d ';' -f3 | sed 's/:u$//' | sort >opened
        diff unmarked opened && grep -q '^LLC-loads' opened && echo same
        cut -f1,4 listed | grep '\]$' | sed 's/\t.*\[/ [/'"#;
    let check = |output: &Output| {
        output.says("same\n");
        output.says("LLC-prefetches [not supported]");
        output.says("context-switches [not permitted]");
        output.says("power/energy-pkg/ [not permitted]");
        output.says("msr/tsc/ [not permitted]");
    };
    Case::new("list marks just what stat cannot open", commands, check).without_root()
}

fn percore() -> Case {
    let events = "cpu/event=0xc0,percore=1,name=core/u,cpu/event=0xc0,name=thread/u";
    let flags = format!("-a -A --percore-show-thread -e {events} -- x86-probe u100");
    let commands = format!("count {flags}; witness {flags}");
    Case::new("percore sums a core's threads", &commands, |output| {
        for counts in [&output.stat, &output.witness] {
            let (cores, threads) = (counts.rows_of("core"), counts.rows_of("thread"));
            assert_eq!((cores.len(), threads.len()), (2, 2));
            for row in [cores[0], cores[1], threads[0]] {
                row.assert_near(100e6, 2.0);
            }
            assert!(threads[1].count() < 1e6);
        }
    })
}

fn smi_cost() -> Case {
    let commands = "setting=/sys/bus/event_source/devices/cpu/freeze_on_smi; echo 0 >$setting
        pmuctl stat -x, --smi-cost -- cat $setting; cat $setting";
    Case::new(
        "--smi-cost freezes counters only while it runs",
        commands,
        |output| {
            output.says("1\n");
            output.says("%  smi_cycles,SMI#  smi_num,\n0.00,0.00,\n0\n");
        },
    )
}

fn record() -> Case {
    let commands = format!(
        "{LINK}; perf record -q -o samples -e instructions:u -c 1000000 x86-probe u50
         perf script -i samples -F comm | uniq -c"
    );
    Case::new("record goes to the real perf", &commands, |output| {
        let words: Vec<&str> = output.said.split_whitespace().collect();
        assert_eq!(words, ["50", "x86-probe"]);
    })
}
