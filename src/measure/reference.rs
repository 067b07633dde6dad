//! An event counted in every pass of `--exact`, to show whether the passes did the same work.

use crate::events::{ColumnId, Query, Request, Resolver};
use crate::measure::counters::{Sites, admit};
use crate::plan::{Options, Plan};
use crate::results::{Frame, Note};
use crate::sys::Kernel;

/// Steadiest first: the event, how far its passes may differ as a fraction, and a difference too
/// small to mean anything. The last takes no counter, so there is always room for it.
const CANDIDATES: [(&str, f64, u64); 3] = [
    ("instructions:u", 0.01, 20_000),
    ("cycles:u", 0.05, 200_000),
    ("task-clock", 0.25, 10_000_000),
];

pub struct Reference {
    candidate: (&'static str, f64, u64),
    /// The request's column for each pass.
    columns: Vec<ColumnId>,
}

impl Reference {
    /// Replans with room for the best candidate that costs no extra pass.
    pub fn add(
        kernel: &dyn Kernel,
        resolver: Resolver,
        sites: &Sites,
        options: Options,
        request: &mut Request,
        plan: &mut Plan,
    ) -> Option<Self> {
        let passes = Some(plan.passes()).filter(|&passes| passes > 1)?;
        CANDIDATES.into_iter().find_map(|candidate| {
            let mut own = Request::new(
                resolver,
                &Query {
                    lists: vec![candidate.0.into()],
                    ..Query::default()
                },
            )
            .ok()?;
            admit(kernel, &mut own, sites, true).ok()?;
            let column = own
                .columns
                .pop()
                .filter(|column| column.unsupported.is_none() && column.event.parts.len() == 1)?;
            let roomy = Plan::new(
                request,
                &Options {
                    reserved: column.event.parts.first(),
                    ..options
                },
            );
            if roomy.passes() != passes
                || roomy.oversized.len() != plan.oversized.len()
                || roomy.staggered_count(request) > plan.staggered_count(request)
            {
                return None;
            }
            *plan = roomy;
            let add = |pass| {
                plan.add_alone(&column, pass);
                request.add_event(column.event.clone(), false)
            };
            Some(Self {
                candidate,
                columns: (0..passes).map(add).collect(),
            })
        })
    }

    /// `kept` maps the layout's columns to the request's, and `total` has one bucket.
    pub fn disagreement(&self, kept: &[ColumnId], total: &Frame) -> Option<Note> {
        let (name, tolerance, negligible) = self.candidate;
        let own = kept
            .iter()
            .zip(&total.cells)
            .filter(|(column, tally)| self.columns.contains(column) && tally.sources > 0);
        let counts: Vec<u64> = own.filter_map(|(_, tally)| tally.value().count()).collect();
        let (low, high) = (*counts.iter().min()?, *counts.iter().max()?);
        let spread = (high - low) as f64 / high as f64;
        let text = format!(
            "the passes disagree: {name} ranged from {low} to {high} ({:.1}%), so counts from different passes do not describe the same work",
            100.0 * spread
        );
        (high - low > negligible && spread > tolerance).then_some(Note::Warning(text))
    }
}
