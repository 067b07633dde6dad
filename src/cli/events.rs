//! The flags that choose events and metrics, which `stat`, `plan` and `compare` share.

use anyhow::Result;
use clap::{ArgAction, ArgMatches};
use clap_complete::ArgValueCompleter;

use super::{Environment, complete};
use crate::events::catalog::Catalog;
use crate::events::{CgroupNames, Error, EventList, PrivilegeLevels, Query, Resolver};

// A doc comment here would become the help text of each command that takes these flags.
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

    /// Count an event that several PMUs have only on this one, such as uncore_imc_0
    #[arg(long, value_name = "PMU")]
    pmu_filter: Option<String>,

    /// Make one group of all the events that are not in braces
    #[arg(short = 'g', long, conflicts_with = "no_group")]
    group: bool,

    /// Give each event a kernel group of its own, as perf does
    #[arg(long)]
    pub no_group: bool,

    /// Do not count instructions and cycles in every group; scale by time alone, as perf does
    #[arg(long)]
    pub no_anchors: bool,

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
        Self {
            events: places_of(matches, "events"),
            filters: places_of(matches, "filter"),
            cgroups: places_of(matches, "cgroup"),
        }
    }

    /// The index of the last `-e` before a place on the command line.
    fn list_before(&self, place: usize) -> Option<usize> {
        let earlier = self.events.partition_point(|&event| event < place);
        earlier.checked_sub(1)
    }

    /// Adds the values of `-G` to a query. Each names the cgroups of the events before it, but a
    /// lone name that stands before or after every `-e` is for all that is counted.
    pub fn add_cgroups(&self, values: &[String], query: &mut Query) -> Result<(), Error> {
        for (&place, value) in self.cgroups.iter().zip(values) {
            let names = cgroup_names(value);
            let list = self.list_before(place);
            let is_lone = values.len() == 1 && names.0.len() == 1;
            let is_between_lists = list.is_some_and(|list| list + 1 < query.lists.len());
            match list {
                _ if is_lone && !is_between_lists => query.cgroups = Some(names),
                Some(list) => query.lists[list].cgroups.push(names),
                None => return Err(Error::TooManyCgroups),
            }
        }
        Ok(())
    }
}

/// Where a flag stood each time. The command may have no such flag at all.
fn places_of(matches: &ArgMatches, flag: &str) -> Vec<usize> {
    if !matches.ids().any(|id| id == flag) {
        return Vec::new();
    }
    matches
        .indices_of(flag)
        .map(Vec::from_iter)
        .unwrap_or_default()
}

/// Reads `a,,b`, where an empty name leaves its event in no cgroup.
fn cgroup_names(value: &str) -> CgroupNames {
    let names = value.split(',').map(|name| match name {
        "" => None,
        name => Some(name.to_owned()),
    });
    CgroupNames(names.collect())
}

impl EventArgs {
    pub fn query(&self, positions: &Positions) -> Result<Query, Error> {
        let mut lists: Vec<EventList> = self.events.iter().map(EventList::new).collect();
        for (&place, filter) in positions.filters.iter().zip(&self.filter) {
            let filter = filter.clone();
            match positions.list_before(place) {
                Some(list) => lists[list].filters.push(filter),
                None => return Err(Error::FilterWithoutTracepoint { filter }),
            }
        }
        let topdown = match self.td_level {
            None if self.topdown => Some(1),
            level => level,
        };
        Ok(Query {
            lists,
            metrics: self.metrics.clone(),
            topdown,
            detail: self.detailed.into(),
            ungrouped_metrics: self.metric_no_group,
            one_group: self.group,
            no_thresholds: self.metric_no_threshold,
            ..Query::default()
        })
    }

    pub fn catalog(&self, environment: &Environment, model: Option<&str>) -> Result<Catalog> {
        let mut catalog = environment.catalog(model)?;
        self.restrict(&mut catalog)?;
        Ok(catalog)
    }

    /// Applies `--cputype` and `--pmu-filter`.
    pub fn restrict(&self, catalog: &mut Catalog) -> Result<()> {
        if let Some(kind) = &self.cputype {
            catalog.restrict_to(kind)?;
        }
        if let Some(pmu) = &self.pmu_filter {
            catalog.narrow_to(pmu)?;
        }
        Ok(())
    }

    pub fn resolver<'a>(&self, catalog: &'a Catalog) -> Resolver<'a> {
        let mut resolver = Resolver::new(catalog);
        if self.all_user {
            resolver.levels = PrivilegeLevels::User;
        } else if self.all_kernel {
            resolver.levels = PrivilegeLevels::Kernel;
        }
        resolver
    }
}
