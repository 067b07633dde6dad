//! Turns the sums of a pass's threads into rows, and marks those that lack some calls.

use std::collections::BTreeSet;

use index_vec::IndexVec;
use perf_event_open_sys::bindings::{PERF_COUNT_SW_PAGE_FAULTS, PERF_COUNT_SW_PAGE_FAULTS_MIN};

use super::calls::{Caller, ColumnSum};
use super::recipe::Feed;
use super::{FunctionFinding, FunctionId, Recipe, Sum};
use crate::measure::{Finding, Outcome, Program};
use crate::results::reading::Tally;
use crate::results::regions::{self, RegionThread, RegionTotal, Split, not_counted};
use crate::results::{Frame, Source};
use crate::table::generic::Tool;
use crate::time::Nanos;

/// These software events count the fault on the page in which a process runs its probed instructions.
const FAULTS: [u64; 2] = [
    PERF_COUNT_SW_PAGE_FAULTS as u64,
    PERF_COUNT_SW_PAGE_FAULTS_MIN as u64,
];

/// These are the sums of one function in one pass.
pub struct FunctionSums {
    pub name: String,
    pub coverage: Coverage,
    /// There is one for each thread that entered it.
    pub threads: Vec<(RegionThread, Sum)>,
}

/// A function's coverage says how many of its calls the probes could see.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Coverage {
    All,
    Part,
}

impl Outcome {
    /// Replaces the counts of the whole command, which has ended, with those of its functions.
    pub fn replace_with_functions(
        &mut self,
        program: &Program,
        recipe: &Recipe,
        functions: &IndexVec<FunctionId, FunctionSums>,
        split: Split,
    ) {
        let mut totals = Vec::new();
        for function in functions {
            for (thread, sum) in &function.threads {
                let mut total = total(&function.name, recipe, sum);
                total.thread = Some(thread.clone());
                if let Caller::Always(caller) = sum.caller {
                    total.parent = Some(functions[caller].name.clone());
                }
                totals.push(total);
            }
            if function.threads.is_empty() {
                totals.push(total(&function.name, recipe, &Sum::default()));
            }
        }
        let mut frame = regions::frame(&program.layout, &totals, split);
        for function in functions {
            mark_rows(&mut frame, program, recipe, function);
        }
        for finding in findings_of_events(program, recipe, functions) {
            self.findings.push(Finding::Function(finding));
        }
        self.replace_with_regions(program, frame);
    }
}

fn total(name: &str, recipe: &Recipe, sum: &Sum) -> RegionTotal {
    let mut tallies = Vec::new();
    for (position, feed) in recipe.feeds.iter().enumerate() {
        tallies.push(match (feed, sum.columns.get(position)) {
            (Feed::Absent, _) => Tally::default(),
            (Feed::Counters { .. }, Some(column)) => tally(column, sum),
            _ => not_counted(sum.time),
        });
    }
    RegionTotal {
        name: name.to_owned(),
        parent: None,
        thread: None,
        calls: sum.calls,
        time: Some(sum.time),
        tallies,
    }
}

fn tally(column: &ColumnSum, sum: &Sum) -> Tally {
    if column.counted_calls == 0 && column.unknown_time.is_zero() {
        return Tally {
            away: sum.time.max(Nanos(1)),
            sources: 1,
            ..Tally::default()
        };
    }
    Tally {
        lost: column.unknown_time,
        ..Tally::exactly(column.count, sum.time - column.unknown_time)
    }
}

/// A function that was certainly never called has counted 0. One that may have had calls which were
/// not seen is incomplete, or not counted if none was seen.
fn mark_rows(frame: &mut Frame, program: &Program, recipe: &Recipe, function: &FunctionSums) {
    let Some(rows) = frame.rows.clone() else {
        return;
    };
    let layout = &program.layout;
    for (row, cells) in rows
        .iter()
        .zip(frame.cells.chunks_mut(layout.columns.len()))
    {
        if row.region_name() != function.name {
            continue;
        }
        for ((cell, column), feed) in cells.iter_mut().zip(&layout.columns).zip(&recipe.feeds) {
            let is_measured = matches!(feed, Feed::Counters { .. })
                || matches!(column.source, Source::Calls | Source::TimeInside);
            if is_measured && function.threads.is_empty() {
                *cell = Tally::exactly(0, Nanos::ZERO);
            }
            if is_measured && function.coverage == Coverage::Part {
                cell.lost += Nanos(1);
            }
        }
    }
}

fn findings_of_events(
    program: &Program,
    recipe: &Recipe,
    functions: &IndexVec<FunctionId, FunctionSums>,
) -> Vec<FunctionFinding> {
    let mut all = Sum::default();
    for (_, sum) in functions.iter().flat_map(|function| &function.threads) {
        all.add(sum);
    }
    let mut not_per_thread = BTreeSet::new();
    let mut off_counters = BTreeSet::new();
    let mut findings = Vec::new();
    for (position, &column) in program.columns.iter().enumerate() {
        let event = &program.request.columns[column].event;
        let is_cpu_time = matches!(event.tool, Some(Tool::User | Tool::System));
        let sum = all.columns.get(position).copied().unwrap_or_default();
        match recipe.feeds[position] {
            Feed::Absent if !is_cpu_time => {}
            Feed::Absent | Feed::Unfit => {
                not_per_thread.insert(event.name.clone());
            }
            Feed::Counters { .. } if !sum.unknown_time.is_zero() => {
                off_counters.insert(event.name.clone());
            }
            Feed::Counters { .. } => {}
        }
        if sum.count > 0 && event.parts.iter().any(|part| part.is_software(&FAULTS)) {
            findings = vec![FunctionFinding::FirstFault];
        }
    }
    if !not_per_thread.is_empty() {
        let events = not_per_thread.into_iter().collect();
        findings.push(FunctionFinding::NotPerThread { events });
    }
    if !off_counters.is_empty() {
        let events = off_counters.into_iter().collect();
        findings.push(FunctionFinding::OffCounters { events });
    }
    findings
}
