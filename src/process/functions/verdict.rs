//! Says what a pass's rows are worth.

use std::collections::{BTreeMap, BTreeSet};

use index_vec::IndexVec;

use super::absence::absence;
use super::finder::{Find, Finder, Module, ModuleKey};
use super::log::Log;
use super::{Conclusion, FunctionError, programs};
use crate::host::elf::Inlining;
use crate::measure::Outcome;
use crate::measure::functions::{
    Coverage, FunctionFinding, FunctionId, FunctionSums, Obstacle, Opacity,
};
use crate::results::End;

/// A verdict is a pass's functions, with all that there is to say about them.
pub(super) struct Verdict {
    pub functions: IndexVec<FunctionId, FunctionSums>,
    pub findings: Vec<FunctionFinding>,
    pub conclusion: Conclusion,
}

/// These are the functions that share a finding.
#[derive(Default)]
struct Lists {
    never_called: Vec<String>,
    inlined: Vec<String>,
    unreturned: Vec<String>,
    indirect: Vec<String>,
    /// The functions that each program could not be searched for.
    unsearched: BTreeMap<(String, Opacity), Vec<String>>,
    /// The files whose debug information could not be checked for inlining.
    unchecked: BTreeSet<String>,
}

/// A judge looks at one function after another.
struct Judge<'a> {
    log: &'a Log,
    finder: &'a mut Finder,
    lists: Lists,
    findings: Vec<FunctionFinding>,
    /// The findings of the functions that had no probes at all.
    faults: Vec<FunctionFinding>,
}

pub(super) fn judge(log: Log, finder: &mut Finder, outcome: &Outcome) -> Verdict {
    let mut judge = Judge {
        log: &log,
        finder,
        lists: Lists::default(),
        findings: Vec::new(),
        faults: Vec::new(),
    };
    let mut functions = IndexVec::new();
    for function in judge.finder.names.indices() {
        functions.push(judge.function(function));
    }
    let Judge {
        lists,
        mut findings,
        faults,
        ..
    } = judge;
    let status = outcome
        .total
        .cover
        .as_ref()
        .and_then(|cover| cover.exit_status);
    findings
        .extend(lists.into_findings(outcome.end == End::Killed && status.is_some_and(is_crash)));
    if log.threads.iter().any(|ended| ended.sums.has_lost) {
        findings.push(FunctionFinding::Lost);
    }
    if !log.overwritten.is_empty() {
        let files = log.overwritten.iter().cloned().collect();
        findings.push(FunctionFinding::Overwritten { files });
    }
    if let Some(errno) = log.failure {
        findings.push(FunctionFinding::ThreadUnprobed(errno));
    }

    let is_whole_run = outcome.end == End::TargetEnded && status == Some(0);
    let conclusion = if !log.hopeless.is_empty() {
        Conclusion::Forestalled(FunctionError::Functions(faults))
    } else if is_whole_run && !faults.is_empty() {
        Conclusion::Lacking(FunctionError::Functions(faults))
    } else {
        // The command may have failed before it could load the function, and its status says so.
        findings.extend(faults);
        Conclusion::Counted
    };
    Verdict {
        functions,
        findings,
        conclusion,
    }
}

/// An unwinder that meets a probe's return address aborts, and the kernel sends SIGILL to a thread
/// that returns through one out of turn.
fn is_crash(status: u8) -> bool {
    matches!(
        i32::from(status) - 128,
        libc::SIGABRT | libc::SIGILL | libc::SIGSEGV
    )
}

impl Judge<'_> {
    fn function(&mut self, function: FunctionId) -> FunctionSums {
        let log = self.log;
        let name = self.finder.names[function].to_string();
        let mut finds = Vec::new();
        for module in log.modules.values() {
            if let Some(find) = module.finds.get(&function) {
                finds.push((&**module, find));
            }
        }
        let is_inlined = self.is_inlined(function, &finds);

        let mut sums = FunctionSums {
            name: name.clone(),
            coverage: Coverage::Part,
            threads: Vec::new(),
        };
        let obstacles = self.obstacles(function, &finds);
        let has_probes = finds
            .iter()
            .any(|(module, find)| find.has_probes() && !self.was_refused(function, module));
        let mut unsearched = programs::unsearched(log, function, &self.finder.names[function]);
        // What is said of an absent function names the stripped programs already.
        unsearched.retain(|(_, why)| has_probes || *why == Opacity::Foreign);
        for program in &unsearched {
            let functions = self.lists.unsearched.entry(program.clone()).or_default();
            functions.push(name.clone());
        }
        if !has_probes {
            if !obstacles.is_empty() {
                self.faults.extend(obstacles);
            } else if log.hopeless.is_empty() || log.hopeless.contains(&function) {
                let absence = absence(log, function, &self.finder.names[function], is_inlined);
                self.faults.push(FunctionFinding::Absent(absence));
            }
            return sums;
        }

        let mut callers = BTreeSet::new();
        let mut has_unreturned = false;
        let mut is_whole = obstacles.is_empty()
            && unsearched.is_empty()
            && log.overwritten.is_empty()
            && log.failure.is_none()
            && !log.has_let_go;
        for ended in &log.threads {
            let sum = &ended.sums.sums[function];
            is_whole &= !ended.sums.has_lost;
            has_unreturned |= sum.unreturned > 0;
            if sum.calls > 0 || sum.unreturned > 0 {
                callers.extend(&ended.program);
                sums.threads.push((ended.thread.clone(), sum.clone()));
            }
        }
        if is_inlined {
            self.lists.inlined.push(name.clone());
        } else if is_whole && sums.threads.is_empty() {
            self.lists.never_called.push(name.clone());
        }
        if has_unreturned {
            self.lists.unreturned.push(name.clone());
        }
        if is_whole && !is_inlined && !has_unreturned {
            sums.coverage = Coverage::All;
        }
        if !sums.threads.is_empty() && finds.iter().any(|(_, find)| find.is_indirect()) {
            self.lists.indirect.push(name.clone());
        }
        self.findings.extend(obstacles);
        self.findings
            .extend(programs::only_in_wrappers(log, function, &name, &callers));
        self.describe(name, &finds, &callers);
        sums
    }

    fn is_inlined(&mut self, function: FunctionId, finds: &[(&Module, &Find)]) -> bool {
        let mut unchecked = Vec::new();
        for (module, find) in finds {
            if find.is_split {
                return true;
            }
            match self.finder.inlining(function, module) {
                Inlining::Seen => return true,
                Inlining::Unchecked if find.has_probes() => unchecked.push(module.key.name()),
                Inlining::Unchecked | Inlining::NotSeen => {}
            }
        }
        self.lists.unchecked.extend(unchecked);
        false
    }

    fn was_refused(&self, function: FunctionId, module: &Module) -> bool {
        self.log.refused.contains(&(function, module.key.clone()))
    }

    fn obstacles(&self, function: FunctionId, finds: &[(&Module, &Find)]) -> Vec<FunctionFinding> {
        let mut findings = Vec::new();
        for (module, find) in finds {
            let mut obstacle = find.obstacle;
            if self.was_refused(function, module) {
                obstacle = Some(Obstacle::FirstInstruction);
            }
            if find.is_indirect() {
                obstacle = obstacle.or(self.log.bad_choices.get(&function).copied());
            }
            if let Some(why) = obstacle {
                findings.push(FunctionFinding::Unprobed {
                    function: self.finder.names[function].to_string(),
                    file: module.key.name(),
                    why,
                });
            }
        }
        // A file that was written again is several modules.
        findings.dedup();
        findings
    }

    /// Says what a row stands for, where that is more than its name suggests.
    fn describe(
        &mut self,
        name: String,
        finds: &[(&Module, &Find)],
        callers: &BTreeSet<&ModuleKey>,
    ) {
        let mut meanings = Vec::new();
        let mut seen = BTreeSet::new();
        let mut sharers = BTreeSet::new();
        for (module, find) in finds {
            for meaning in &find.meanings {
                if seen.insert((&module.key.path, meaning)) {
                    meanings.push(format!("{}:{meaning}", module.key.name()));
                }
            }
            sharers.extend(find.sharers.iter().cloned());
        }
        if meanings.len() > 1 {
            let function = name.clone();
            self.findings
                .push(FunctionFinding::Several { function, meanings });
        }
        if !sharers.is_empty() {
            self.findings.push(FunctionFinding::SharedCode {
                function: name.clone(),
                others: sharers.into_iter().collect(),
            });
        }
        let programs: BTreeSet<String> = callers.iter().map(|key| key.name()).collect();
        if programs.len() > 1 {
            self.findings.push(FunctionFinding::InSeveralPrograms {
                function: name.clone(),
                programs: programs.into_iter().collect(),
            });
        }
    }
}

impl Lists {
    fn into_findings(self, has_crashed: bool) -> Vec<FunctionFinding> {
        use FunctionFinding as Finding;
        type OfFunctions = fn(Vec<String>) -> Finding;
        let crashed = if has_crashed {
            self.unreturned.clone()
        } else {
            Vec::new()
        };
        let lists: [(_, OfFunctions); 5] = [
            (self.never_called, |functions| Finding::NeverCalled {
                functions,
            }),
            (self.inlined, |functions| Finding::Inlined { functions }),
            (self.unreturned, |functions| Finding::Unreturned {
                functions,
            }),
            (crashed, |functions| Finding::Crashed { functions }),
            (self.indirect, |functions| Finding::Indirect { functions }),
        ];
        let mut findings = Vec::new();
        for (functions, finding) in lists {
            if !functions.is_empty() {
                findings.push(finding(functions));
            }
        }
        for ((program, why), functions) in self.unsearched {
            findings.push(Finding::Unsearched {
                functions,
                program,
                why,
            });
        }
        if !self.unchecked.is_empty() {
            let files = self.unchecked.into_iter().collect();
            findings.push(Finding::InliningUnchecked { files });
        }
        findings
    }
}
