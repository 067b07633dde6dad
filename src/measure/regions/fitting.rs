//! Plans for regions, whose counts cannot be scaled: an event is on the counters throughout, or not at all.

use super::RegionFinding;
use crate::events::{Request, Unsupported};
use crate::measure::Program;
use crate::plan::{Options, Plan};

/// The plan of an exact count if the command may be rerun, and otherwise only its first pass.
pub fn plan(request: &Request, options: &Options) -> Plan {
    let exact = Options {
        exact: true,
        ..*options
    };
    let whole = Plan::new(request, &exact);
    if options.exact || whole.passes() == 1 {
        return whole;
    }
    // The planner passes over a column that has any reason not to be counted.
    let mut fitting = request.clone();
    for (id, column) in fitting.columns.iter_mut_enumerated() {
        if whole.groups_of(id).any(|group| group.pass > 0) {
            column.unsupported = Some(Unsupported::NoCommand);
        }
    }
    Plan {
        shortages: whole.shortages,
        ..Plan::new(&fitting, &exact)
    }
}

impl Program {
    /// The events that a count of regions leaves out, since they do not fit beside the others.
    pub(in crate::measure) fn left_out_of_regions(&self) -> Option<RegionFinding> {
        self.settings.regions?;
        let oversized = self.plan.oversized.iter();
        let oversized: Vec<_> = oversized.flat_map(|group| &group.columns).collect();
        let mut events = Vec::new();
        for (id, column) in self.request.columns.iter_enumerated() {
            let is_countable = column.unsupported.is_none() && column.event.tool.is_none();
            let is_left_out = self.plan.places[id].is_empty() && !oversized.contains(&&id);
            if is_countable && is_left_out && !events.contains(&column.event.name) {
                events.push(column.event.name.clone());
            }
        }
        (!events.is_empty()).then_some(RegionFinding::DoNotFit { events })
    }
}
