//! From a resolved request to all that is needed to count it. `stat`, `plan`, `compare`, `doctor`
//! and the library all prepare in this one way, so they cannot disagree.

use std::sync::{Arc, LazyLock};

use super::counters::{Admission, OpenError, Prober, admit};
use super::reference::Reference;
use super::target::{self, Located, RowsBy, TargetError};
use super::{Finding, findings, layout};
use crate::events::{Column, ColumnId, Request, Resolver, Unsupported};
use crate::host::Host;
use crate::host::cgroup::Hierarchy;
#[cfg(feature = "cli")]
use crate::host::elf::FunctionName;
use crate::plan::{Options, Plan, Trials};
#[cfg(feature = "cli")]
use crate::results::regions::{self, Split};
use crate::results::{Layout, Target, View};
use crate::sys::Kernel;

/// What to count a request on, and how.
#[derive(Debug, Clone)]
pub struct Settings {
    pub target: Target,
    pub rows_by: RowsBy,
    /// Whether each run has a command, which need not be the target.
    pub has_command: bool,
    /// Whether the threads and children that a task starts are counted too.
    pub inherit: bool,
    /// Whether the caller traces the tasks, and adds each to the run's task table.
    pub traced: bool,
    /// Whether to rerun the command in place of multiplexing.
    pub exact: bool,
    /// Whether the passes of an exact count share an event that shows if they did the same work.
    pub checks_passes: bool,
    /// Whether each event gets a kernel group of its own.
    pub ungrouped: bool,
    /// Whether groups that take turns may get anchors.
    pub anchored: bool,
    pub basis: Basis,
    /// If this is set, the rows are the regions of a command, and not its whole.
    #[cfg(feature = "cli")]
    pub regions: Option<Split>,
    /// If there are any, those regions are the calls of these functions, and not what markers say.
    #[cfg(feature = "cli")]
    pub functions: Vec<FunctionName>,
    /// These two are only handed on to the layout.
    pub view: View,
    pub subject: String,
}

impl Settings {
    /// Counts all of `target` in one row, with what it starts.
    pub fn of(target: Target) -> Self {
        Self {
            has_command: matches!(target, Target::Command),
            target,
            rows_by: RowsBy::Global,
            inherit: true,
            traced: false,
            exact: false,
            checks_passes: true,
            ungrouped: false,
            anchored: true,
            basis: Basis::Machine,
            #[cfg(feature = "cli")]
            regions: None,
            #[cfg(feature = "cli")]
            functions: Vec::new(),
            view: View::default(),
            subject: String::new(),
        }
    }

    /// The same settings for the regions of the target.
    #[cfg(feature = "cli")]
    pub fn for_regions(self, split: Split) -> Self {
        Self {
            regions: Some(split),
            rows_by: RowsBy::Global,
            traced: false,
            // The markers' own instructions differ from pass to pass, so calls are compared instead.
            checks_passes: false,
            ..self
        }
    }

    fn plan(&self, request: &Request, options: &Options) -> Plan {
        #[cfg(feature = "cli")]
        if self.regions.is_some() {
            return super::regions::plan(request, options);
        }
        Plan::new(request, options)
    }
}

/// What a plan rests on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Basis {
    /// Each event is tried on this machine, and so is each group.
    Machine,
    /// Nothing is tried, so the plan is only a prediction. `counters` is the number of free general
    /// counters to suppose for each core PMU, in place of the number that the CPU has.
    Tables { counters: Option<u32> },
}

/// Why a request could not be prepared.
#[derive(Debug, thiserror::Error)]
pub enum PrepareError {
    #[error("{0}")]
    Target(TargetError),
    #[error("{0}")]
    Open(OpenError),
}

/// Events that have been tried, planned and laid out, ready to be counted any number of times.
pub struct Program {
    pub(super) kernel: Arc<dyn Kernel>,
    pub host: Arc<Host>,
    pub settings: Settings,
    pub(super) located: Located,
    pub request: Request,
    pub plan: Plan,
    pub layout: Arc<Layout>,
    /// The request's column behind each of the layout's.
    pub columns: Vec<ColumnId>,
    pub(super) reference: Option<Reference>,
    pub(super) admission: Admission,
}

impl Program {
    pub fn prepare(
        kernel: Arc<dyn Kernel>,
        resolver: Resolver,
        mut request: Request,
        settings: Settings,
    ) -> Result<Self, PrepareError> {
        let host = &resolver.catalog.host;
        let located = target::locate(host, &settings, &request).map_err(PrepareError::Target)?;
        let prober = Prober::new(&*kernel, &located.sites);
        let (admission, trials, counters) = match settings.basis {
            Basis::Machine => {
                let admission = admit(&*kernel, &mut request, &located.sites, settings.has_command);
                (
                    admission.map_err(PrepareError::Open)?,
                    Some(&prober as &dyn Trials),
                    None,
                )
            }
            Basis::Tables { counters } => (Admission::default(), None, counters),
        };

        let hierarchy = LazyLock::new(|| Hierarchy::find(&host.procfs));
        let options = Options {
            exact: settings.exact,
            ungrouped: settings.ungrouped,
            anchored: settings.anchored,
            on_cpus: matches!(settings.target, Target::Cpus(_)),
            counters,
            trials,
            reserved: None,
            smt_is_on: &|| !host.is_local() || host.smt_on(),
            watchdog_is_on: &|| host.procfs.nmi_watchdog(),
            are_nested: &|a, b| {
                hierarchy
                    .as_ref()
                    .is_ok_and(|hierarchy| hierarchy.are_nested(a, b))
            },
        };
        let mut plan = settings.plan(&request, &options);
        let reference = if settings.checks_passes {
            Reference::add(
                &*kernel,
                resolver,
                &located.sites,
                options,
                &mut request,
                &mut plan,
            )
        } else {
            None
        };
        for &column in &plan.without_slot {
            request.columns[column].unsupported = Some(Unsupported::NoBreakpointSlot);
        }

        let (layout, columns) = layout::build(&request, &plan, &located, &settings);
        #[cfg(feature = "cli")]
        let layout = match settings.regions {
            Some(_) if settings.functions.is_empty() => {
                regions::layout(&layout, crate::results::Aggregation::Region)
            }
            Some(_) => regions::layout(&layout, crate::results::Aggregation::Function),
            None => layout,
        };
        let layout = Arc::new(layout);
        Ok(Self {
            kernel,
            host: host.clone(),
            settings,
            located,
            request,
            plan,
            layout,
            columns,
            reference,
            admission,
        })
    }

    /// Fails, with the reasons, if running the target would yield nothing that was asked for.
    pub fn check_countable(&self) -> Result<(), NothingToCount> {
        let request = &self.request;
        let has_metrics = request.metrics.iter().any(|metric| metric.requested);
        let has_counters = request
            .columns
            .iter()
            .any(|column| column.event.tool.is_none());
        // A metric's duration_time is no reason to run the command for nothing else.
        let is_wanted = |column: &&Column| {
            column.shown && (column.event.tool.is_none() || !has_metrics || !has_counters)
        };
        let wanted: Vec<&Column> = request.columns.iter().filter(is_wanted).collect();
        let is_worth_it = if wanted.is_empty() {
            !has_metrics || request.metrics.iter().any(|metric| metric.value.is_ok())
        } else {
            wanted
                .iter()
                .any(|column| matches!(column.unsupported, None | Some(Unsupported::KernelOnly)))
        };
        if is_worth_it {
            return Ok(());
        }
        let mut reasons = findings::unsupported(request);
        reasons.extend(findings::unbound_metrics(request));
        Err(NothingToCount { reasons })
    }
}

/// None of the events and metrics that were asked for can be had.
#[derive(Debug)]
pub struct NothingToCount {
    pub reasons: Vec<Finding>,
}
