//! The ratios that go without saying, such as instructions per cycle.
//!
//! They are found in a finished layout, so they change nothing that is counted or saved.

mod candidate;

use perf_event_open_sys::bindings as perf;

use super::{Layout, LayoutColumnId, LayoutMetric};
use crate::grammar::expr::{Evaluator, Expr, Operator};
use crate::table::generic::{
    BRANCH_MISSES, BRANCHES, CACHE_MISSES, CACHE_REFERENCES, CONTEXT_SWITCHES, CPU_CLOCK, CYCLES,
    Code, INSTRUCTIONS, TASK_CLOCK,
};
use candidate::Candidate;

const FRONTEND_STALLS: u64 = perf::PERF_COUNT_HW_STALLED_CYCLES_FRONTEND as u64;
const BACKEND_STALLS: u64 = perf::PERF_COUNT_HW_STALLED_CYCLES_BACKEND as u64;
const PAGE_FAULTS: u64 = perf::PERF_COUNT_SW_PAGE_FAULTS as u64;
const MIGRATIONS: u64 = perf::PERF_COUNT_SW_CPU_MIGRATIONS as u64;
/// This bit of a cache event's config makes it count misses, and not accesses.
const MISSES: u64 = 1 << 16;

/// A divisor is what some event is usually divided by.
#[derive(Clone, Copy)]
enum Divisor {
    /// The quotient is a plain number.
    Per(Code),
    /// The event is a part of this one, and the quotient a percentage.
    Whole(Code),
    /// The quotient is a rate for each second of either of the CPU clocks.
    CpuTime,
}

/// A metric for each pair of shown events that has an obvious ratio, unless the layout has it already.
pub fn unasked(layout: &Layout) -> Vec<LayoutMetric> {
    let mut candidates = Vec::new();
    for (id, column) in layout.columns.iter_enumerated() {
        if column.shown
            && let Some(candidate) = Candidate::of(id, column)
        {
            candidates.push(candidate);
        }
    }
    let mut ratios = Vec::new();
    for dividend in &candidates {
        let Some((name, divisor)) = usual_ratio(dividend.code) else {
            continue;
        };
        let Some(partner) = candidates
            .iter()
            .find(|other| divisor.suits(other, dividend))
        else {
            continue;
        };
        let pair = [dividend.id, partner.id];
        if !has_metric_of(layout, pair) {
            ratios.push(ratio(layout, name, divisor, pair));
        }
    }
    ratios
}

/// Where the common table has the same ratio, the name is that of its metric.
fn usual_ratio(code: Code) -> Option<(&'static str, Divisor)> {
    use Code::{Cache, Hardware, Software};
    use Divisor::{CpuTime, Per, Whole};
    Some(match code {
        Hardware(INSTRUCTIONS) => ("insn_per_cycle", Per(Hardware(CYCLES))),
        Hardware(BRANCH_MISSES) => ("branch_miss_rate", Whole(Hardware(BRANCHES))),
        Hardware(CACHE_MISSES) => ("miss_rate", Whole(Hardware(CACHE_REFERENCES))),
        Hardware(FRONTEND_STALLS | BACKEND_STALLS) => ("stall_rate", Whole(Hardware(CYCLES))),
        Cache(config) if config & MISSES != 0 => ("miss_rate", Whole(Cache(config & !MISSES))),
        Software(CONTEXT_SWITCHES) => ("cs_per_second", CpuTime),
        Software(MIGRATIONS) => ("migrations_per_second", CpuTime),
        Software(PAGE_FAULTS) => ("page_faults_per_second", CpuTime),
        _ => return None,
    })
}

impl Divisor {
    /// Whether `candidate` is this divisor, over the same work as `dividend`.
    fn suits(self, candidate: &Candidate, dividend: &Candidate) -> bool {
        if !candidate.is_placed_like(dividend) {
            return false;
        }
        match self {
            Self::CpuTime => matches!(candidate.code, Code::Software(TASK_CLOCK | CPU_CLOCK)),
            Self::Per(wanted) | Self::Whole(wanted) => {
                candidate.code == wanted && candidate.has_modes_of(dividend)
            }
        }
    }
}

/// Whether some metric reads these two events and no other.
fn has_metric_of(layout: &Layout, pair: [LayoutColumnId; 2]) -> bool {
    // A metric may read a second counter of an event.
    let is_like = |slot: usize, id: LayoutColumnId| {
        let (operand, column) = (&layout.columns[slot], &layout.columns[id]);
        operand.cgroup == column.cgroup && operand.is_encoded_like(column)
    };
    for metric in &layout.metrics {
        let Some(formula) = &metric.formula else {
            continue;
        };
        let reads = |id| formula.slots().any(|slot| is_like(slot, id));
        let is_in_pair = |slot| is_like(slot, pair[0]) || is_like(slot, pair[1]);
        if reads(pair[0]) && reads(pair[1]) && formula.slots().all(is_in_pair) {
            return true;
        }
    }
    false
}

fn ratio(layout: &Layout, name: &str, divisor: Divisor, pair: [LayoutColumnId; 2]) -> LayoutMetric {
    let [above, below] = pair;
    let quotient = Expr::Chain(
        Box::new(Expr::Slot(above.index())),
        vec![(Operator::Divide, Expr::Slot(below.index()))],
    );
    let (scale, unit) = match divisor {
        Divisor::Per(_) => (1.0, ""),
        Divisor::Whole(_) => (100.0, "%"),
        Divisor::CpuTime => (1e9, "/sec"),
    };
    LayoutMetric {
        name: name.to_owned(),
        bare_name: name.to_owned(),
        unit: unit.to_owned(),
        is_percentage: unit == "%",
        scale,
        definition: quotient.to_string(),
        typed: false,
        formula: Evaluator::new(&quotient).ok(),
        lacking: None,
        threshold: None,
        beside: Some(above),
        cgroup: layout.columns[above].cgroup.clone(),
        staggered: layout.columns[above].pass != layout.columns[below].pass,
        assumed_latencies: Vec::new(),
        requested: false,
        depth: None,
    }
}
