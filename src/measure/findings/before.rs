//! What is known about a program before anything is counted.

use super::{Concern, Finding, NoValue, about, distinct, has_part};
use crate::events::{Column, ColumnId, Part, Request};
use crate::host::{Class, TopologyLevel};
use crate::measure::{Program, RowsBy, Timing};
use crate::results::Target;
use crate::table::generic::Tool;

/// With fewer rotations than this, an estimate rests on a handful of turns.
pub(super) const ENOUGH_CYCLES: u64 = 5;

/// A finding for each reason that some events cannot be counted.
pub(in crate::measure) fn unsupported(request: &Request) -> Vec<Finding> {
    let shown = || request.columns.iter().filter(|column| column.shown);
    let mut findings = Vec::new();
    for why in distinct(shown().filter_map(|column| column.unsupported.as_ref())) {
        let columns = shown().filter(|column| column.unsupported.as_ref() == Some(why));
        let events = columns.map(|column| column.event.name.clone()).collect();
        findings.push(Finding::Unsupported {
            events,
            why: why.clone(),
        });
    }
    findings
}

/// A finding for each metric whose formula names something that the machine lacks.
pub(in crate::measure) fn unbound_metrics(request: &Request) -> Vec<Finding> {
    let mut findings = Vec::new();
    for metric in &request.metrics {
        if let Err(lack) = &metric.value {
            let why = NoValue::Lacking(lack.to_string());
            findings.push(Finding::MetricWithoutValue {
                metric: metric.formula.name().to_owned(),
                why,
            });
        }
    }
    findings
}

impl Program {
    /// What stands in the way of the plan: groups that cannot run, and counters that are held.
    pub fn findings_of_plan(&self) -> Vec<Finding> {
        let names = |columns: &Vec<ColumnId>| -> Vec<String> {
            columns
                .iter()
                .map(|&column| self.request.columns[column].event.name.clone())
                .collect()
        };
        let mut findings = Vec::new();
        for group in &self.plan.oversized {
            findings.push(Finding::Oversized {
                events: names(&group.columns),
                pmu: group.pmu.name.clone(),
                free: group.free,
                split: group.split.iter().map(names).collect(),
            });
        }
        findings.extend(self.plan.shortages.iter().cloned().map(Finding::Shortage));
        findings.extend(about(self.misplaced(), Concern::Misplaced));
        #[cfg(feature = "cli")]
        if let Some(finding) = self.left_out_of_regions() {
            findings.push(Finding::Region(finding));
        }
        findings
    }

    /// All that a user should hear before counting with this timing.
    pub fn findings_before(&self, timing: Timing) -> Vec<Finding> {
        let mut findings = self.findings_of_plan();
        findings.extend(unsupported(&self.request));
        if self.admission.excludes_guests {
            findings.push(Finding::GuestsExcluded);
        }
        if self.admission.fell_back {
            findings.push(Finding::UserModeOnly);
        }
        for column in self.counted() {
            add_remarks_on(column, &mut findings);
        }
        if let Some(finding) = self.assumed_latencies() {
            findings.push(finding);
        }
        findings.extend(self.scope_concerns());
        findings.extend(self.task_findings_before().into_iter().map(Finding::Task));
        findings.extend(self.time_concerns(timing));
        if let (Some(interval), Some(cycle)) = (timing.interval, self.plan.cycle())
            && interval < cycle * ENOUGH_CYCLES
        {
            findings.push(Finding::ShortIntervals { interval, cycle });
        }
        distinct(findings)
    }

    fn assumed_latencies(&self) -> Option<Finding> {
        let mut metrics = Vec::new();
        for metric in &self.layout.metrics {
            if metric.assumes_latency() && !metrics.contains(&metric.name) {
                metrics.push(metric.name.clone());
            }
        }
        if metrics.is_empty() {
            return None;
        }
        Some(Finding::AssumedLatencies { metrics })
    }

    /// The columns that get a row with a count.
    fn counted(&self) -> impl Iterator<Item = &Column> {
        self.request
            .columns
            .iter()
            .filter(|column| column.shown && column.unsupported.is_none())
    }

    fn misplaced(&self) -> Vec<&Column> {
        let mut columns = Vec::new();
        for (id, places) in self.plan.places.iter_enumerated() {
            for place in places {
                let group = &self.plan.groups[place.group];
                if group.may_be_misplaced && group.counters[place.member].demand.is_unenforced {
                    columns.push(&self.request.columns[id]);
                }
            }
        }
        columns
    }

    /// Events that count more, or less, than the target.
    fn scope_concerns(&self) -> Vec<Finding> {
        let with_part = |test: &dyn Fn(&Part) -> bool| -> Vec<&Column> {
            self.counted()
                .filter(|column| has_part(column, test))
                .collect()
        };
        let mut findings = Vec::new();
        if !matches!(self.settings.target, Target::Cpus(_)) {
            findings.extend(about(
                with_part(&|part| part.pmu.class == Class::Uncore),
                Concern::NotPerTask,
            ));
        }
        let wider = with_part(&|part| self.located.sites.splits_a_domain(&part.pmu));
        findings.extend(about(wider, Concern::WiderThanCpus));
        let mut whole_core = with_part(&Part::counts_whole_core);
        if self.settings.rows_by == RowsBy::Cpus(TopologyLevel::Cpu) {
            let is_summed = |column: &&Column| !column.event.summed_cores.is_empty();
            whole_core.extend(self.counted().filter(is_summed));
        }
        if !whole_core.is_empty() && self.host.smt_on() {
            findings.extend(about(whole_core, Concern::WholeCore));
        }
        let mut blind = with_part(&|part| part.flags.exclude_kernel);
        blind.retain(|column| column.event.is_kernel_only());
        findings.extend(about(blind, Concern::AlwaysZero));
        findings
    }

    /// Times that do not heed what was asked of them.
    fn time_concerns(&self, timing: Timing) -> Vec<Finding> {
        let is_cpu_time =
            |column: &&Column| matches!(column.event.tool, Some(Tool::User | Tool::System));
        let mut findings = Vec::new();
        if timing.may_pause() {
            findings.extend(about(
                self.counted().filter(is_cpu_time),
                Concern::IgnoresPauses,
            ));
        }
        if timing.interval.is_some() {
            findings.extend(about(
                self.counted().filter(is_cpu_time),
                Concern::CoarseInIntervals,
            ));
        }
        let has_level =
            |part: &Part| part.is_clock() && (part.flags.exclude_user || part.flags.exclude_kernel);
        let clock = self
            .counted()
            .find(|column| column.event.levels_chosen && has_part(column, has_level));
        findings.extend(about(clock, Concern::IgnoresLevels));
        findings
    }
}

fn add_remarks_on(column: &Column, findings: &mut Vec<Finding>) {
    let event = &column.event;
    for lacking in &column.lacking {
        findings.push(Finding::OnSomeCores {
            event: event.name.clone(),
            pmus: event
                .parts
                .iter()
                .map(|part| part.pmu.name.clone())
                .collect(),
            why: lacking.why.clone(),
        });
    }
    for caveat in event.caveats() {
        findings.push(Finding::Caveat {
            event: event.name.clone(),
            caveat,
        });
    }
    if let Some(in_table) = event.parts.first().and_then(Part::table_event)
        && in_table.deprecated()
    {
        findings.push(Finding::Deprecated {
            event: event.name.clone(),
            successor: in_table.replaced_by(),
        });
    }
}
