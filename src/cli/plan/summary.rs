//! A plan as `plan --json` gives it, which is also what the text is drawn from.

use serde::Serialize;

use crate::cli::wording::causes;
use crate::events::{AssumedLatency, BoundMetric, ColumnId};
use crate::measure::{Basis, Program};
use crate::plan::{Anchoring, Group, Schedule};
use crate::results::Note;
use crate::text::listing;

/// The whole object. Groups and passes are numbered from 0.
#[derive(Serialize)]
pub struct Summary {
    /// Whether the machine was asked what it has free.
    probed: bool,
    multiplexed: bool,
    /// The runs that `--exact` needs.
    pub passes: usize,
    pub pmus: Vec<PmuSummary>,
    pub groups: Vec<GroupSummary>,
    pub events: Vec<EventSummary>,
    pub metrics: Vec<MetricSummary>,
    pub notes: Vec<Note>,
}

/// How one PMU's groups take turns.
#[derive(Serialize)]
pub struct PmuSummary {
    pub name: String,
    /// Null where everything fits, and so they were not counted.
    pub counters: Option<u32>,
    pub tick_ms: u64,
    pub groups: Vec<usize>,
    /// The groups on the counters at each tick.
    pub ticks: Vec<Vec<usize>>,
    pub anchors: Option<AnchorSummary>,
}

/// The anchors that each of a PMU's groups has, and what they cost.
#[derive(Serialize)]
pub struct AnchorSummary {
    pub events: Vec<&'static str>,
    /// The general counters that they take.
    pub counters: u32,
    /// The least coverage and the longest gap that any group would have with no anchor.
    pub coverage_without: f64,
    pub longest_gap_without: usize,
}

impl AnchorSummary {
    fn new(anchoring: &Anchoring) -> Self {
        Self {
            events: anchoring
                .anchors
                .iter()
                .map(|anchor| anchor.name())
                .collect(),
            counters: anchoring.counters,
            coverage_without: anchoring.without.least_coverage(),
            longest_gap_without: anchoring.without.longest_gap(),
        }
    }
}

/// One kernel group.
#[derive(Serialize)]
pub struct GroupSummary {
    pmu: String,
    pub events: Vec<String>,
    pinned: bool,
    pub pass: usize,
    coverage: f64,
    longest_gap: usize,
}

/// What is predicted for one event.
#[derive(Serialize)]
pub struct EventSummary {
    pub name: String,
    pub groups: Vec<usize>,
    /// A fraction of the time.
    pub coverage: f64,
    pub longest_gap: Option<usize>,
    /// Why it would not be counted.
    pub problem: Option<String>,
}

/// What is predicted for one metric.
#[derive(Serialize)]
pub struct MetricSummary {
    pub name: String,
    /// Whether its operands are on the counters at the same times.
    pub together: bool,
    pub lacking: Option<String>,
    pub assumed_latencies: Vec<AssumedLatency>,
}

impl Summary {
    pub fn new(program: &Program, passes: usize, notes: Vec<Note>) -> Self {
        let Program { request, plan, .. } = program;
        let shown = request
            .columns
            .indices()
            .filter(|&id| request.columns[id].shown);
        let requested = request.metrics.iter().filter(|metric| metric.requested);
        Self {
            probed: program.settings.basis == Basis::Machine,
            multiplexed: plan.cycle().is_some(),
            passes,
            pmus: plan.schedules.iter().map(PmuSummary::new).collect(),
            groups: plan.groups.iter().map(GroupSummary::new).collect(),
            events: shown.map(|id| EventSummary::new(program, id)).collect(),
            metrics: requested
                .map(|metric| MetricSummary::new(program, metric))
                .collect(),
            notes,
        }
    }
}

impl PmuSummary {
    fn new(schedule: &Schedule) -> Self {
        let rotation = &schedule.rotation;
        let pinned: Vec<usize> = schedule.pinned.iter().map(|group| group.index()).collect();
        let distinct_ticks = if rotation.longest_gap() > 0 {
            rotation.ticks()
        } else {
            1
        };
        let mut ticks = vec![pinned.clone(); distinct_ticks];
        let mut groups = pinned;
        for (turn, group) in schedule.rotating.iter().enumerate() {
            groups.push(group.index());
            for (tick, running) in ticks.iter_mut().enumerate() {
                if rotation.is_on(turn, tick) {
                    running.push(group.index());
                }
            }
        }
        Self {
            name: schedule.home.pmu.name.clone(),
            counters: schedule.capacity.map(|capacity| capacity.general),
            tick_ms: schedule.home.pmu.tick().as_millis(),
            groups,
            ticks,
            anchors: schedule.anchoring.as_ref().map(AnchorSummary::new),
        }
    }
}

impl GroupSummary {
    fn new(group: &Group) -> Self {
        Self {
            pmu: group.home.pmu.name.clone(),
            events: group
                .counters
                .iter()
                .map(|counter| counter.name.clone())
                .collect(),
            pinned: group.is_pinned(),
            pass: group.pass,
            coverage: group.coverage,
            longest_gap: group.gap,
        }
    }
}

impl EventSummary {
    fn new(program: &Program, id: ColumnId) -> Self {
        let column = &program.request.columns[id];
        let places = &program.plan.places[id];
        let problem = match &column.unsupported {
            Some(why) => Some(causes::unsupported(&program.host, why).cause),
            None if places.is_empty() && column.event.tool.is_none() => {
                Some("its group can never run".to_owned())
            }
            None => None,
        };
        Self {
            name: column.event.name.clone(),
            groups: places.iter().map(|place| place.group.index()).collect(),
            coverage: if problem.is_none() {
                program.plan.coverage(id)
            } else {
                0.0
            },
            longest_gap: problem.is_none().then(|| program.plan.gap(id)),
            problem,
        }
    }
}

impl MetricSummary {
    fn new(program: &Program, metric: &BoundMetric) -> Self {
        let mut unsupported = Vec::new();
        for &operand in &metric.operands {
            let column = &program.request.columns[operand];
            if column.unsupported.is_some() {
                unsupported.push(&column.event.name);
            }
        }
        let lacking = match &metric.value {
            Err(lack) => Some(lack.to_string()),
            Ok(_) if unsupported.is_empty() => None,
            Ok(_) => Some(format!(
                "it needs {}, which this machine cannot count",
                listing(unsupported)
            )),
        };
        Self {
            name: metric.formula.name().to_owned(),
            assumed_latencies: metric.assumed.clone(),
            together: !program
                .plan
                .is_staggered(&program.request, &metric.operands),
            lacking,
        }
    }
}
