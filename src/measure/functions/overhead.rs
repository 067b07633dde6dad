//! Measures what the probes add to a call, on an empty function of pmuctl's own.

use std::hint::black_box;
use std::sync::Arc;

use super::{FunctionFinding, FunctionId, Probe, ProbedThread, Recipe, Role, Sum};
use crate::host::uprobes::{Edge, Uprobes};
use crate::measure::Program;
use crate::results::Source;

const CALLS: usize = 15;
const RING_SIZE: usize = 64 << 10;
const EMPTY: FunctionId = FunctionId::from_raw_unchecked(0);

#[inline(never)]
extern "C" fn empty() {}

/// `recipes` are those of every pass.
pub fn overhead(
    program: &Program,
    recipes: &[Arc<Recipe>],
    uprobes: &mut Uprobes,
) -> FunctionFinding {
    let calls = empty_calls(program, recipes, uprobes).unwrap_or_default();
    if calls.iter().all(|call| call.calls == 0) {
        return FunctionFinding::UnknownOverhead;
    }
    let mut counts = Vec::new();
    for (position, column) in program.layout.columns.iter().enumerate() {
        let mut seen = Vec::new();
        for call in &calls {
            if column.source == Source::TimeInside {
                seen.push(call.time.0);
            } else if let Some(sum) = call.columns.get(position)
                && sum.counted_calls > 0
            {
                seen.push(sum.count);
            }
        }
        // The first call is slower than the rest, and any may be interrupted.
        seen.sort_unstable();
        let is_known = counts.iter().any(|(event, _, _)| *event == column.name);
        if let Some(&median @ 1..) = seen.get(seen.len() / 2)
            && !is_known
        {
            let count = median as f64 * column.scale;
            counts.push((column.name.clone(), count, column.unit.clone()));
        }
    }
    FunctionFinding::Overhead { counts }
}

/// The sum of each call by itself.
fn empty_calls(
    program: &Program,
    recipes: &[Arc<Recipe>],
    uprobes: &mut Uprobes,
) -> Option<Vec<Sum>> {
    let function: extern "C" fn() = black_box(empty);
    let address = function as usize as u64;
    let tid = rustix::thread::gettid().as_raw_pid();
    let procfs = &program.host.procfs;
    let mappings = procfs.code_mappings(tid).ok()?;
    let mapping = mappings
        .iter()
        .find(|mapping| mapping.addresses.contains(&address))?;
    let file = procfs.open_mapped(tid, mapping).ok()?;
    let offsets = [mapping.offset_of(address)];
    let at_return = uprobes.define(&file, &offsets, Edge::Return).ok()?;
    let at_entry = uprobes.define(&file, &offsets, Edge::Entry).ok()?;

    let mut calls = Vec::new();
    let mut buffer = Vec::new();
    for recipe in recipes {
        let mut thread = ProbedThread::open(recipe, 1, tid, RING_SIZE).ok()?;
        for (attr, role) in [
            (at_return.attr, Role::Return(EMPTY)),
            (at_entry.attr, Role::Entry(EMPTY)),
        ] {
            thread.add(Probe { attr, role }).ok()?;
        }
        for _ in 0..CALLS {
            function();
            calls.extend(thread.take_sums(&mut buffer));
        }
    }
    Some(calls)
}
