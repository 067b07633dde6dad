//! An event that is counted in every pass of an exact count, to show whether they did the same work.

use super::counters::{Sites, admit};
use super::{Finding, Program};
use crate::events::{Column, ColumnId, Query, Request, Resolver};
use crate::plan::{Options, Plan};
use crate::results::Frame;
use crate::sys::Kernel;

/// An event that could serve, and how far it may differ between passes that did the same work.
#[derive(Clone, Copy)]
struct Candidate {
    event: &'static str,
    /// As a fraction of the highest count.
    tolerance: f64,
    /// A difference that is too small to mean anything, whatever the counts.
    negligible: u64,
}

/// The steadiest comes first. The last takes no counter, so there is always room for it.
const CANDIDATES: [Candidate; 3] = [
    Candidate {
        event: "instructions:u",
        tolerance: 0.01,
        negligible: 20_000,
    },
    Candidate {
        event: "cycles:u",
        tolerance: 0.05,
        negligible: 200_000,
    },
    Candidate {
        event: "task-clock",
        tolerance: 0.25,
        negligible: 10_000_000,
    },
];

/// The event that the passes share.
pub(super) struct Reference {
    candidate: Candidate,
    /// Its column in each pass.
    columns: Vec<ColumnId>,
}

impl Reference {
    /// Plans again with room for the best candidate that costs nothing, if there are several passes.
    pub fn add(
        kernel: &dyn Kernel,
        resolver: Resolver,
        sites: &Sites,
        options: Options,
        request: &mut Request,
        plan: &mut Plan,
    ) -> Option<Self> {
        let passes = plan.passes();
        if passes == 1 {
            return None;
        }
        for candidate in CANDIDATES {
            let Some(column) = countable(kernel, resolver, sites, &options, candidate.event) else {
                continue;
            };
            let roomy = Plan::new(
                request,
                &Options {
                    reserved: column.event.parts.first(),
                    ..options
                },
            );
            let costs_nothing = roomy.passes() == passes
                && roomy.oversized.len() == plan.oversized.len()
                && roomy.staggered_count(request) <= plan.staggered_count(request);
            if !costs_nothing {
                continue;
            }
            *plan = roomy;
            let mut columns = Vec::new();
            for pass in 0..passes {
                plan.add_alone(&column, pass);
                columns.push(request.add_event(column.event.clone(), false));
            }
            return Some(Self { candidate, columns });
        }
        None
    }
}

/// The event as a column, if it can be counted with one counter.
fn countable(
    kernel: &dyn Kernel,
    resolver: Resolver,
    sites: &Sites,
    options: &Options,
    event: &str,
) -> Option<Column> {
    let mut request = Request::new(resolver, &Query::of_events(event)).ok()?;
    if options.trials.is_some() {
        admit(kernel, &mut request, sites, true).ok()?;
    }
    request
        .columns
        .pop()
        .filter(|column| column.unsupported.is_none() && column.event.parts.len() == 1)
}

impl Program {
    /// Whether the passes that `total` was put together from seem to have done different work.
    pub fn disagreement_of_passes(&self, total: &Frame) -> Option<Finding> {
        let Reference { candidate, columns } = self.reference.as_ref()?;
        let mut counts = Vec::new();
        for (column, tally) in self.columns.iter().zip(total.collapsed(&self.layout).cells) {
            if columns.contains(column) && tally.sources > 0 {
                counts.extend(tally.value().count());
            }
        }
        let lowest = *counts.iter().min()?;
        let highest = *counts.iter().max()?;
        let spread = highest - lowest;
        let is_large =
            spread > candidate.negligible && spread as f64 > candidate.tolerance * highest as f64;
        is_large.then_some(Finding::PassesDisagree {
            event: candidate.event,
            lowest,
            highest,
        })
    }
}
