//! Crosses the ways in which a run can end with the modes of `stat`, on a job of a known size.
//! Every total that is printed or saved must be that size, or be marked.

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use serde_json::Value;

use super::{MAKE_SECRET, follows_every_exec, objects};
use crate::support::saved::read_json;
use crate::support::script::Folder;
use crate::support::{Run, WORK};

/// The job does this many units, in two halves.
const WHOLE: u64 = 200;
const CASES_FOR_EACH_ENDING: usize = 6;

/// An ending is how one of the runs of a case ends.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Ending {
    Exit,
    Failure,
    Killed,
    Signal,
    Timeout,
    FailedHook,
    FailedWrite,
    TargetEnds,
    Detach,
}

impl Ending {
    const ALL: [Self; 9] = [
        Self::Exit,
        Self::Failure,
        Self::Killed,
        Self::Signal,
        Self::Timeout,
        Self::FailedHook,
        Self::FailedWrite,
        Self::TargetEnds,
        Self::Detach,
    ];

    /// What the job does in place of its second half, in the run that goes wrong.
    fn second_half(self) -> &'static str {
        match self {
            Self::Exit => "workload 100",
            Self::Failure => "workload 100; exit 3",
            Self::Killed => "kill -KILL $$",
            Self::Signal => "echo $$ >stuck; kill $(cat counter); exec sleep 60",
            Self::Timeout => "echo $$ >stuck; exec sleep 60",
            Self::FailedHook => "workload 100; touch broken",
            Self::FailedWrite => "sleep 0.1; workload 100",
            Self::TargetEnds => "workload 100; touch ended; kill $PPID; sleep 0.1; echo 0 >done",
            Self::Detach => "./secret 100",
        }
    }

    fn flags(self) -> &'static str {
        match self {
            Self::Timeout => "--timeout 1000",
            Self::FailedHook => "--post '! [ -e broken ]'",
            Self::FailedWrite => "-o /dev/full",
            _ => "",
        }
    }
}

#[derive(Debug)]
struct Case {
    ending: Ending,
    /// Which execution of the job goes wrong, from 1.
    unlucky: u32,
    repeats: bool,
    /// `--exact` or `-I`, which exclude each other, or neither.
    mode: &'static str,
    is_attached: bool,
}

impl Case {
    fn drawn(ending: Ending, runner: &mut TestRunner) -> Self {
        let modes = prop::sample::select(&["", "--exact", "-I 20 --summary"][..]);
        let choices = (1..=3u32, any::<bool>(), modes, any::<bool>());
        let (unlucky, repeats, mode, is_attached) = choices.new_tree(runner).unwrap().current();
        let is_attached = match ending {
            Ending::TargetEnds => true,
            // A target's child that dies has done all that it ever will.
            Ending::Killed => false,
            _ => is_attached,
        };
        // Only a command can be run again for each pass.
        let mode = if is_attached && mode == "--exact" {
            ""
        } else {
            mode
        };
        let runs_often = repeats || mode == "--exact";
        Self {
            ending,
            unlucky: if runs_often { unlucky } else { 1 },
            repeats,
            mode,
            is_attached,
        }
    }

    fn script(&self) -> String {
        let Self { unlucky, mode, .. } = self;
        let second_half = self.ending.second_half();
        let flags = self.ending.flags();
        let repeats = if self.repeats { "-r 3" } else { "" };
        // No CPU has 17 debug registers, so these take several passes.
        let mut events = "$WORK".to_owned();
        if *mode == "--exact" {
            events += &",mem:4096:w:u,mem:8192:w:u,mem:12288:w:u,$WORK".repeat(4);
        }
        let (server, target, command) = if self.is_attached {
            (
                "sh -c 'while read _ <go; do sh job; echo $? >done; done' >/dev/null 2>&1 & echo $! >server",
                "-p $(cat server)",
                "[ -e ended ] && exit; echo >go; read status <done; exit $status",
            )
        } else {
            ("", "", "exec sh job")
        };
        format!(
            r#"{MAKE_SECRET}; mkfifo go done; cat >job <<'END'
echo >>runs; workload 100
if [ $(wc -l <runs) = {unlucky} ]; then {second_half}; else workload 100; fi
END
{server}
pmuctl stat -j --save run.json -e {events} {repeats} {mode} {flags} {target} -- \
    sh -c 'echo $PPID >counter; {command}'
status=$?
if [ -e server ] && ! [ -e ended ]; then kill $(cat server stuck 2>/dev/null); fi
exit $status"#
        )
    }
}

/// This says how many totals were found whole, and how many marked.
#[derive(Debug, Default)]
struct Found {
    whole: usize,
    marked: usize,
}

impl Found {
    #[track_caller]
    fn add(&mut self, value: Option<f64>, is_marked: bool, context: &str) {
        if is_marked || value.is_none() {
            self.marked += 1;
        } else {
            assert_eq!(value, Some(WHOLE as f64), "{context}");
            self.whole += 1;
        }
    }

    fn add_printed(&mut self, text: &str, context: &str) {
        for object in objects(text) {
            if is_of_the_job(&object) && object.get("interval").is_none() {
                let value = object["counter-value"].as_str().unwrap().parse().ok();
                let is_marked = object.get("cut-short").is_some() || object.get("status").is_some();
                self.add(value, is_marked, context);
            }
        }
    }

    fn add_saved(&mut self, run: &Value, context: &str) {
        let total = &run["total"];
        let Some(counts) = total["counts"].as_array() else {
            return;
        };
        let gaps = total["cover"]["gaps"].as_array().unwrap();
        for count in counts.iter().filter(|count| is_of_the_job(count)) {
            let is_marked = count["status"] != "counted" || gaps.contains(&"rest".into());
            self.add(count["value"].as_f64(), is_marked, context);
        }
        let intervals = run["intervals"].as_array().unwrap();
        if !intervals.is_empty() {
            let raw = |frame: &Value| frame["counts"][0]["tally"]["raw"].as_u64().unwrap_or(0);
            assert_eq!(
                intervals.iter().map(raw).sum::<u64>(),
                raw(total),
                "{context}"
            );
        }
    }
}

fn is_of_the_job(entry: &Value) -> bool {
    entry["event"] == WORK
}

fn check(case: &Case, found: &mut Found) {
    let folder = Folder::new();
    let ran = folder.sh(&case.script()).run();
    let saved = folder.read("run.json");
    let context = format!("{case:?}\n{ran:#?}\n{saved:.6000}");
    assert!(!saved.is_empty(), "{context}");

    found.add_printed(&ran.stderr, &context);
    let saved = read_json(folder.join("run.json"));
    assert_eq!(saved["exit_status"], ran.code, "{context}");
    for run in saved["runs"].as_array().unwrap() {
        found.add_saved(run, &context);
    }
    let reported = folder.pmuctl("report -j run.json").succeed().stdout;
    found.add_printed(&reported, &context);
    if case.ending != Ending::FailedWrite {
        assert_eq!(objects(&reported), objects(&ran.stderr), "{context}");
    }
}

#[test]
fn every_total_is_the_known_count_or_is_marked() {
    let mut runner = TestRunner::deterministic();
    for ending in Ending::ALL {
        if ending == Ending::Detach && !follows_every_exec() {
            continue;
        }
        let mut found = Found::default();
        for _ in 0..CASES_FOR_EACH_ENDING {
            check(&Case::drawn(ending, &mut runner), &mut found);
        }
        // To mark everything would be no answer, and a mishap that never struck would be no test.
        match ending {
            Ending::Exit => assert!(found.whole > 0 && found.marked == 0, "{found:?}"),
            Ending::Failure | Ending::FailedHook | Ending::FailedWrite | Ending::TargetEnds => {
                assert!(found.whole > 0, "{ending:?}: {found:?}");
            }
            Ending::Killed | Ending::Signal | Ending::Timeout | Ending::Detach => {
                assert!(found.marked > 0, "{ending:?}: {found:?}");
            }
        }
    }
}
