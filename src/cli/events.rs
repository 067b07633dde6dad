//! The flags that choose events and metrics, which `stat`, `plan` and `compare` share.

use anyhow::{Error, Result};
use clap::{ArgAction, ArgMatches};
use clap_complete::ArgValueCompleter;

use super::{Environment, complete};
use crate::events::catalog::Catalog;
use crate::events::{Levels, Query, Resolver};

#[derive(clap::Args, Clone, Default, PartialEq)]
#[command(next_help_heading = "Events and metrics")]
pub struct EventArgs {
    /// Events, with commas between them: names, {groups}, rNNN, pmu/term=value/, sys:tracepoint, mem:ADDR
    #[arg(short = 'e', long = "event", value_name = "LIST", add = ArgValueCompleter::new(complete::events))]
    pub events: Vec<String>,

    /// Metrics or groups of them (ipc, branch, cache, tlb, flops, memory, topdown), or NAME=FORMULA
    #[arg(short = 'M', long, value_name = "LIST", add = ArgValueCompleter::new(complete::metrics))]
    pub metrics: Vec<String>,

    /// Break the pipeline's time down by cause
    #[arg(long)]
    topdown: bool,

    /// How deep --topdown goes; 0 is all the way [default: 1]
    #[arg(long, value_name = "N")]
    td_level: Option<u32>,

    /// Add cache and TLB events; up to three times
    #[arg(short = 'd', long, action = ArgAction::Count)]
    detailed: u8,

    /// Count only where this expression holds; follows the -e of a tracepoint
    #[arg(long, value_name = "EXPR")]
    filter: Vec<String>,

    /// Count user mode only
    #[arg(long, conflicts_with = "all_kernel")]
    all_user: bool,

    /// Count the kernel only
    #[arg(long)]
    all_kernel: bool,

    /// On a hybrid CPU, count on this kind of core only
    #[arg(long, value_name = "core|atom")]
    cputype: Option<String>,

    /// Give each event a kernel group of its own, as perf does
    #[arg(long)]
    pub no_group: bool,

    /// Do not keep a metric's operands in one group
    #[arg(long)]
    metric_no_group: bool,

    /// Do not mark metrics that are past their thresholds
    #[arg(long)]
    metric_no_threshold: bool,

    /// Run the command once for each set of events that fits, and estimate nothing
    #[arg(long)]
    pub exact: bool,
}

/// Where on the command line the flags stood whose meaning depends on the `-e` before them.
#[derive(Default)]
pub struct Positions {
    events: Vec<usize>,
    filters: Vec<usize>,
    cgroups: Vec<usize>,
}

impl Positions {
    pub fn of(matches: &ArgMatches) -> Self {
        let matches = matches.subcommand().map_or(matches, |(_, matches)| matches);
        let [events, filters, cgroups] = ["events", "filter", "cgroup"].map(|flag| {
            let given = matches.ids().any(|id| id == flag);
            given
                .then(|| matches.indices_of(flag))
                .flatten()
                .into_iter()
                .flatten()
                .collect()
        });
        Self {
            events,
            filters,
            cgroups,
        }
    }

    /// Pairs each value with the number of `-e` flags before it.
    fn after_events(&self, places: &[usize], values: &[String]) -> Vec<(usize, String)> {
        let before = |place: &usize| self.events.partition_point(|event| event < place);
        places
            .iter()
            .map(before)
            .zip(values.iter().cloned())
            .collect()
    }

    pub fn cgroups(&self, values: &[String]) -> Vec<(usize, String)> {
        self.after_events(&self.cgroups, values)
    }
}

impl EventArgs {
    pub fn query(&self, positions: &Positions) -> Query {
        Query {
            lists: self.events.clone(),
            filters: positions.after_events(&positions.filters, &self.filter),
            metrics: self.metrics.clone(),
            topdown: self.td_level.or(self.topdown.then_some(1)),
            detail: self.detailed.into(),
            ungrouped_metrics: self.metric_no_group,
            no_thresholds: self.metric_no_threshold,
            ..Query::default()
        }
    }

    pub fn catalog(&self, environment: &Environment, model: Option<&str>) -> Result<Catalog> {
        let mut catalog = environment.catalog(model)?;
        self.cputype
            .iter()
            .try_for_each(|core| catalog.restrict_to(core))
            .map_err(Error::msg)?;
        Ok(catalog)
    }

    pub fn resolver<'a>(&self, catalog: &'a Catalog) -> Resolver<'a> {
        let mut resolver = Resolver::new(catalog);
        if self.all_user || self.all_kernel {
            resolver.levels = if self.all_user {
                Levels::User
            } else {
                Levels::Kernel
            };
        }
        resolver
    }
}
