//! From a resolved request to a plan, with the machine asked at each step.

use super::reference::Reference;
use crate::events::{Request, Resolver};
use crate::host::cgroup::Hierarchy;
use crate::host::{Host, nmi_watchdog};
use crate::measure::counters::{Prober, Sites};
use crate::plan::{Options, Plan, Trials};
use crate::process::Settings;
use crate::sys::Kernel;

/// Calls `work` with the planner's options for a machine. Without `trials` it is not asked.
pub fn with_options<T>(
    host: &Host,
    trials: Option<&dyn Trials>,
    on_cpus: bool,
    work: impl FnOnce(Options) -> T,
) -> T {
    let hierarchy = std::cell::LazyCell::new(Hierarchy::find);
    work(Options {
        on_cpus,
        trials,
        smt_is_on: &|| !host.is_local() || host.smt_on(),
        watchdog_is_on: &nmi_watchdog,
        are_nested: &|a, b| {
            hierarchy
                .as_ref()
                .is_ok_and(|hierarchy| hierarchy.are_nested(a, b))
        },
        ..Options::default()
    })
}

pub fn plan(
    kernel: &dyn Kernel,
    resolver: Resolver,
    request: &mut Request,
    sites: &Sites,
    settings: &Settings,
) -> (Plan, Option<Reference>) {
    let prober = Prober::new(kernel, sites);
    let on_cpus = matches!(sites.scope, crate::measure::counters::Scope::Cpus(_));
    with_options(&resolver.catalog.host, Some(&prober), on_cpus, |options| {
        let options = Options {
            exact: settings.exact,
            ungrouped: settings.ungrouped,
            ..options
        };
        let mut plan = Plan::new(request, &options);
        let reference = Reference::add(kernel, resolver, sites, options, request, &mut plan);
        (plan, reference)
    })
}
