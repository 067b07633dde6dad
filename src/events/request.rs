//! Everything that one command line asks to have counted.

use std::ops::Range;

use index_vec::{IndexVec, define_index_type};

use super::literals::Coverage;
use super::metric::Operands;
use super::{Error, Event, Formula, Lacking, Metric, Resolver, Unsupported, selection};
use crate::events::catalog::Library;
use crate::grammar::spec;
use crate::host::nmi_watchdog;
use crate::sys::Attr;
use crate::text::Printable;

const DEFAULT_EVENTS: &str = "task-clock,context-switches,cpu-migrations,page-faults,cycles,instructions,branches,branch-misses";
/// What each `-d` adds, and the group of the rates that come with it.
const DETAILED: [(&str, &str); 3] = [
    (
        "L1-dcache-loads,L1-dcache-load-misses,LLC-loads,LLC-load-misses",
        "Default2",
    ),
    (
        "L1-icache-loads,L1-icache-load-misses,dTLB-loads,dTLB-load-misses,iTLB-loads,iTLB-load-misses",
        "Default3",
    ),
    ("L1-dcache-prefetches,L1-dcache-prefetch-misses", "Default4"),
];

/// The event and metric options, as typed.
#[derive(Debug, Clone, Default)]
pub struct Query {
    pub lists: Vec<String>,
    /// Each `--filter`, with the number of `-e` lists that came before it.
    pub filters: Vec<(usize, String)>,
    /// Each `-G`, likewise.
    pub cgroups: Vec<(usize, String)>,
    pub each_cgroup: Vec<String>,
    pub metrics: Vec<String>,
    /// The deepest level wanted; 0 means all.
    pub topdown: Option<u32>,
    pub detail: usize,
    /// `-n`: no default events.
    pub nothing: bool,
    /// The default events, whatever else is asked for.
    pub with_defaults: bool,
    pub ungrouped_metrics: bool,
    pub no_thresholds: bool,
    /// `--no-merge`: a row for each PMU.
    pub unmerged: bool,
    pub coverage: Coverage,
}

impl Query {
    pub fn is_default(&self) -> bool {
        self.lists.is_empty() && self.metrics.is_empty() && self.topdown.is_none() && !self.nothing
    }
}

define_index_type! {
    /// One of a request's columns.
    pub struct ColumnId = usize;
}

/// One event that is to be counted, with where and when.
#[derive(Clone)]
pub struct Column {
    pub event: Event,
    /// False for a metric's own copy of an operand.
    pub shown: bool,
    pub cgroup: Option<String>,
    pub filter: Option<String>,
    /// Why it cannot be counted here, once the kernel has been asked.
    pub unsupported: Option<Unsupported>,
    /// The kinds of core on which it cannot be counted, though it can on others.
    pub lacking: Vec<Lacking>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum BundleKind {
    Braces,
    /// Braces with `:W`, which may be split.
    Weak,
    Metric,
}

/// Columns that should be on the counters at the same time.
#[derive(Debug, Clone)]
pub struct Bundle {
    pub columns: Vec<ColumnId>,
    pub kind: BundleKind,
}

#[derive(Clone, Default)]
pub struct Request {
    pub columns: IndexVec<ColumnId, Column>,
    pub bundles: Vec<Bundle>,
    pub metrics: Vec<Metric>,
}

impl Request {
    pub fn new(resolver: Resolver, query: &Query) -> Result<Self, Error> {
        let resolver = resolver.covering(query.coverage);
        let mut request = Self::default();
        let mut lists = Vec::new();
        for list in &query.lists {
            lists.push(request.add_list(resolver, list, query.unmerged)?);
        }
        for (before, filter) in &query.filters {
            request.add_filter(lists[..*before].last().cloned(), filter)?;
        }
        let is_default = query.is_default() || query.with_defaults;
        let defaults = if query.coverage.target_cpu {
            DEFAULT_EVENTS.replace("task-clock", "cpu-clock")
        } else {
            DEFAULT_EVENTS.to_owned()
        };
        let implied: Vec<(&str, &str)> = is_default
            .then_some((defaults.as_str(), "Default"))
            .into_iter()
            .chain(DETAILED.into_iter().take(query.detail))
            .collect();
        for (list, _) in &implied {
            request.add_list(resolver, list, query.unmerged)?;
        }
        let is_implied =
            |metric: &crate::table::Metric| implied.iter().any(|(_, group)| metric.is_in(group));
        if !implied.is_empty() {
            let rates: Vec<Formula> = Library::own_common()
                .into_iter()
                .flat_map(|table| table.metrics())
                .filter(is_implied)
                .map(Formula::Table)
                .collect();
            rates
                .iter()
                .try_for_each(|formula| request.add_metric(resolver, query, &[], formula, false))?;
        }
        request.add_metrics(resolver, query)?;
        request.assign_cgroups(query, &lists)?;
        Ok(request)
    }

    pub fn add_event(&mut self, event: Event, shown: bool) -> ColumnId {
        self.columns.push(Column {
            event,
            shown,
            cgroup: None,
            filter: None,
            unsupported: None,
            lacking: Vec::new(),
        })
    }

    /// Returns the columns of the whole list, and where those of its last item start.
    fn add_list(
        &mut self,
        resolver: Resolver,
        list: &str,
        unmerged: bool,
    ) -> Result<(Range<usize>, usize), Error> {
        let (start, mut first) = (self.columns.len(), 0);
        for item in spec::parse(list)? {
            first = self.columns.len();
            for spec in &item.events {
                for event in resolver.resolve(list, spec, item.braces.unwrap_or_default())? {
                    for row in if unmerged { event.split() } else { vec![event] } {
                        self.add_event(row, true);
                    }
                }
            }
            if let Some(modifiers) = item.braces {
                let is_weak =
                    modifiers.has('W') || item.events.iter().any(|spec| spec.modifiers.has('W'));
                self.bundles.push(Bundle {
                    columns: self.columns.indices().skip(first).collect(),
                    kind: if is_weak {
                        BundleKind::Weak
                    } else {
                        BundleKind::Braces
                    },
                });
            }
        }
        Ok((start..self.columns.len(), first))
    }

    fn add_filter(
        &mut self,
        list: Option<(Range<usize>, usize)>,
        filter: &str,
    ) -> Result<(), Error> {
        let last_item = list.map_or(0..0, |(all, first)| first..all.end);
        let is_tracepoint = |column: &&mut Column| {
            column
                .event
                .parts
                .iter()
                .any(|part| part.kind == Some(Attr::TRACEPOINT))
        };
        let mut tracepoints = self.columns.raw[last_item]
            .iter_mut()
            .filter(is_tracepoint)
            .peekable();
        if tracepoints.peek().is_none() {
            return Err(Error::Selection(format!(
                "--filter '{}' must follow an -e that ends in a tracepoint",
                Printable(filter)
            )));
        }
        for column in tracepoints {
            column.filter = Some(column.filter.take().map_or(filter.to_owned(), |earlier| {
                format!("({earlier}) && ({filter})")
            }));
        }
        Ok(())
    }

    fn add_metrics(&mut self, resolver: Resolver, query: &Query) -> Result<(), Error> {
        let catalog = resolver.catalog;
        let mut wanted = Vec::new();
        if let Some(deepest) = query.topdown {
            wanted.extend(
                selection::topdown(catalog, Some(deepest).filter(|&level| level > 0))?
                    .into_iter()
                    .map(Formula::Table),
            );
        }
        let tree = wanted.clone();
        for list in &query.metrics {
            wanted.extend(selection::from_list(catalog, list)?);
        }
        if wanted.is_empty() {
            return Ok(());
        }
        let typed = wanted
            .iter()
            .filter(|formula| formula.in_table().is_none())
            .cloned();
        let known: Vec<Formula> = typed
            .chain(catalog.metrics()?.into_iter().map(Formula::Table))
            .collect();
        for (index, formula) in wanted.iter().enumerate() {
            match wanted[..index].iter().find(|earlier| {
                earlier.name().eq_ignore_ascii_case(formula.name())
                    && earlier.pmu() == formula.pmu()
            }) {
                None => self.add_metric(resolver, query, &known, formula, true)?,
                Some(earlier)
                    if earlier == formula
                        || earlier.in_table().and(formula.in_table()).is_some() => {}
                Some(_) => {
                    return Err(Error::Selection(format!(
                        "two different metrics are called `{}`; rename one",
                        formula.name()
                    )));
                }
            }
        }
        self.metrics
            .iter_mut()
            .for_each(|metric| metric.in_tree = tree.contains(&metric.formula));
        self.add_thresholds(resolver, query, &known)
    }

    fn add_metric(
        &mut self,
        resolver: Resolver,
        query: &Query,
        known: &[Formula],
        formula: &Formula,
        requested: bool,
    ) -> Result<(), Error> {
        let mut scope = Operands::new(resolver, query.coverage, known, formula);
        let mut value = scope.bind(formula.text())?;
        let events = if value.is_ok() {
            scope.events
        } else {
            Vec::new()
        };
        let row_of = |request: &Self, event: &Event| {
            request.columns.position(|column| {
                column.shown && column.filter.is_none() && column.event.counts_same_as(event)
            })
        };
        // The rates that come by default add no events of their own.
        if !requested
            && (value.is_err()
                || events
                    .iter()
                    .any(|event| event.tool.is_none() && row_of(self, event).is_none()))
        {
            return Ok(());
        }
        let (mut row, mut operands) = (None, Vec::new());
        for event in events {
            let shown = row_of(self, &event)
                .or_else(|| requested.then(|| self.add_event(event.clone(), true)));
            // A time has no row of its own on each CPU, so a counted operand makes the better host.
            if row.is_none_or(|row: ColumnId| self.columns[row].event.tool.is_some())
                && event.tool.is_none()
                || row.is_none()
            {
                row = shown;
            }
            operands.push(self.add_event(event, false));
        }
        if let Ok(expr) = &mut value {
            expr.renumber(&|slot| operands[slot].index());
        }
        if !query.ungrouped_metrics && may_group(formula, resolver) {
            self.bundles.push(Bundle {
                columns: operands.clone(),
                kind: BundleKind::Metric,
            });
        }
        let value = scope.unknown_literal.map_or(value, Err);
        self.metrics.push(Metric {
            formula: formula.clone(),
            value,
            threshold: None,
            operands,
            row,
            cgroup: None,
            requested,
            in_tree: false,
        });
        Ok(())
    }

    /// A threshold is judged only from events that are counted anyway.
    fn add_thresholds(
        &mut self,
        resolver: Resolver,
        query: &Query,
        known: &[Formula],
    ) -> Result<(), Error> {
        for metric in self
            .metrics
            .iter_mut()
            .filter(|metric| metric.requested && metric.value.is_ok() && !query.no_thresholds)
        {
            let Some(text) = metric
                .formula
                .in_table()
                .and_then(|metric| metric.threshold())
            else {
                continue;
            };
            let mut scope = Operands::new(resolver, query.coverage, known, &metric.formula);
            let Ok(mut threshold) = scope.bind(text)? else {
                continue;
            };
            let column_of = |event: &Event| {
                let mut own_first = metric
                    .operands
                    .iter()
                    .copied()
                    .chain(self.columns.indices());
                own_first.find(|&column| {
                    self.columns[column].filter.is_none()
                        && self.columns[column].event.counts_same_as(event)
                })
            };
            if let Some(columns) = scope
                .events
                .iter()
                .map(column_of)
                .collect::<Option<Vec<_>>>()
            {
                threshold.renumber(&|slot| columns[slot].index());
                metric.threshold = Some(threshold);
            }
        }
        Ok(())
    }

    /// `-G` names a cgroup for each event before it, or one for them all.
    fn assign_cgroups(
        &mut self,
        query: &Query,
        lists: &[(Range<usize>, usize)],
    ) -> Result<(), Error> {
        let mut next = 0;
        for (before, names) in &query.cgroups {
            let names: Vec<Option<String>> = names
                .split(',')
                .map(|name| (!name.is_empty()).then(|| name.to_owned()))
                .collect();
            let is_for_all = names.len() == 1
                && query.cgroups.len() == 1
                && (*before == 0 || *before == lists.len());
            let end = if is_for_all {
                self.columns.len()
            } else {
                lists[..*before].last().map_or(0, |(all, _)| all.end)
            };
            if names.len() > end - next {
                return Err(Error::Selection("-G names more cgroups than there are events before it; to count each event in each, use --for-each-cgroup".into()));
            }
            let repeats = if names.len() == 1 { end - next } else { 1 };
            for name in names
                .iter()
                .flat_map(|name| std::iter::repeat_n(name, repeats))
            {
                self.columns[next].cgroup.clone_from(name);
                next += 1;
            }
        }
        for metric in &mut self.metrics {
            metric.cgroup = metric.row.and_then(|row| self.columns[row].cgroup.clone());
            metric
                .operands
                .iter()
                .for_each(|&operand| self.columns[operand].cgroup.clone_from(&metric.cgroup));
        }
        if !query.each_cgroup.is_empty() {
            let template = std::mem::take(self);
            query
                .each_cgroup
                .iter()
                .for_each(|cgroup| self.append_in(template.clone(), cgroup));
        }
        Ok(())
    }

    fn append_in(&mut self, mut copy: Self, cgroup: &str) {
        let offset = self.columns.len();
        copy.columns
            .iter_mut()
            .for_each(|column| column.cgroup = Some(cgroup.to_owned()));
        copy.bundles
            .iter_mut()
            .flat_map(|bundle| &mut bundle.columns)
            .for_each(|column| *column += offset);
        for metric in &mut copy.metrics {
            metric.cgroup = Some(cgroup.to_owned());
            metric
                .operands
                .iter_mut()
                .chain(&mut metric.row)
                .for_each(|column| *column += offset);
            metric
                .value
                .iter_mut()
                .chain(&mut metric.threshold)
                .for_each(|expr| expr.renumber(&|slot| slot + offset));
        }
        self.columns.append(&mut copy.columns);
        self.bundles.append(&mut copy.bundles);
        self.metrics.append(&mut copy.metrics);
    }
}

fn may_group(formula: &Formula, resolver: Resolver) -> bool {
    let host = &resolver.catalog.host;
    match formula.in_table().and_then(|metric| metric.constraint()) {
        Some("NO_GROUP_EVENTS") => false,
        Some("NO_GROUP_EVENTS_NMI" | "NO_NMI_WATCHDOG") => !(host.is_local() && nmi_watchdog()),
        Some("NO_GROUP_EVENTS_SMT") => !host.smt_on(),
        // NO_THRESHOLD_AND_NMI is about the events that a threshold adds, and ours add none.
        _ => true,
    }
}
