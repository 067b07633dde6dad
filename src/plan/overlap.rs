//! Homes that were planned apart, but count at the same time on the same counters.
//!
//! The kernel schedules a cgroup's events with those of all its ancestors and of the whole CPU,
//! and events on some CPUs with those on all. Sibling cgroups never run at once, and do not compete.

use super::judge::Judge;
use super::{Counter, GroupId, Home, Options, Plan, Reach, Rotation, Verdict};
use crate::host::Class;

/// One home's groups.
struct Tenant {
    home: Home,
    groups: Vec<GroupId>,
    /// Tenants of one layer never compete with each other.
    layer: usize,
}

/// Corrects the plan's passes, or the turns that it predicts, wherever homes compete.
/// Returns whether any homes take turns with each other.
pub(super) fn settle(plan: &mut Plan, options: &Options) -> bool {
    let tenants = tenants(plan, options);
    let mut crowded = Vec::new();
    for tenant in &tenants {
        let together = with_rivals(tenant, &tenants, plan, options);
        if together.len() > tenant.groups.len() && !run_together(&together, plan, options) {
            crowded.push((tenant, together));
        }
    }
    if options.exact {
        let mut pmus: Vec<&str> = crowded
            .iter()
            .map(|(tenant, _)| tenant.home.pmu.name.as_str())
            .collect();
        pmus.sort_unstable();
        pmus.dedup();
        for pmu in pmus {
            let on_pmu: Vec<&Tenant> = tenants
                .iter()
                .filter(|tenant| tenant.home.pmu.name == pmu)
                .collect();
            give_each_layer_its_passes(&on_pmu, plan);
        }
        return false;
    }
    let take_turns = !crowded.is_empty();
    for (tenant, together) in crowded {
        share_turns(tenant, together, plan, options);
    }
    take_turns
}

fn compete(a: &Home, b: &Home, options: &Options) -> bool {
    let share_cpus = match (&a.cpus, &b.cpus) {
        (Some(a), Some(b)) => a.iter().any(|cpu| b.contains(cpu)),
        _ => true,
    };
    let are_nested = || match (&a.cgroup, &b.cgroup) {
        (Some(a), Some(b)) => (options.are_nested)(a, b),
        _ => true,
    };
    a.pmu == b.pmu && share_cpus && are_nested()
}

fn tenants(plan: &Plan, options: &Options) -> Vec<Tenant> {
    let mut tenants: Vec<Tenant> = Vec::new();
    for (id, group) in plan
        .groups
        .iter_enumerated()
        .filter(|(_, group)| group.home.pmu.class != Class::Software)
    {
        // A home's groups were added one after another.
        if let Some(last) = tenants.last_mut().filter(|last| last.home == group.home) {
            last.groups.push(id);
            continue;
        }
        let rivals = tenants
            .iter()
            .filter(|other| compete(&other.home, &group.home, options));
        let taken: Vec<usize> = rivals.map(|rival| rival.layer).collect();
        let layer = (0..=taken.len())
            .find(|layer| !taken.contains(layer))
            .unwrap_or_default();
        tenants.push(Tenant {
            home: group.home.clone(),
            groups: vec![id],
            layer,
        });
    }
    tenants
}

/// The tenant's groups, and at worst whose else it will meet: the largest rival of each layer.
fn with_rivals(
    tenant: &Tenant,
    tenants: &[Tenant],
    plan: &Plan,
    options: &Options,
) -> Vec<GroupId> {
    let size = |rival: &&Tenant| {
        rival
            .groups
            .iter()
            .map(|&id| plan.groups[id].counters.len())
            .sum::<usize>()
    };
    let layers = tenants
        .iter()
        .map(|other| other.layer + 1)
        .max()
        .unwrap_or(0);
    let mut groups = tenant.groups.clone();
    for layer in (0..layers).filter(|&layer| layer != tenant.layer) {
        let rivals = tenants
            .iter()
            .filter(|other| other.layer == layer && compete(&other.home, &tenant.home, options));
        if let Some(largest) = rivals.max_by_key(size) {
            groups.extend(&largest.groups);
        }
    }
    // The kernel takes them in the order in which they are opened.
    groups.sort();
    groups
}

/// Whether these groups of one PMU fit on its counters at once.
fn run_together(groups: &[GroupId], plan: &Plan, options: &Options) -> bool {
    let pmu = &plan.groups[groups[0]].home.pmu;
    let mut counters: Vec<&Counter> = groups
        .iter()
        .flat_map(|&id| &plan.groups[id].counters)
        .collect();
    let reserved = options
        .reserved
        .filter(|part| part.pmu == *pmu)
        .map(|part| Counter::alone(part, ""));
    counters.extend(&reserved);
    let judge = Judge::new(pmu, options);
    judge.verdict(&counters, Reach::TightestCpu, || judge.capacity(&counters)) == Verdict::Runs
}

fn give_each_layer_its_passes(tenants: &[&Tenant], plan: &mut Plan) {
    let layers = tenants
        .iter()
        .map(|tenant| tenant.layer + 1)
        .max()
        .unwrap_or(0);
    let mut first_pass = 0;
    for layer in 0..layers {
        let mut end = first_pass;
        for &id in tenants
            .iter()
            .filter(|tenant| tenant.layer == layer)
            .flat_map(|tenant| &tenant.groups)
        {
            plan.groups[id].pass += first_pass;
            end = end.max(plan.groups[id].pass + 1);
        }
        first_pass = end;
    }
}

fn share_turns(tenant: &Tenant, together: Vec<GroupId>, plan: &mut Plan, options: &Options) {
    let (pinned, rotating): (Vec<GroupId>, Vec<GroupId>) = together
        .into_iter()
        .partition(|&id| plan.groups[id].is_pinned());
    let rotation = Rotation::simulate(rotating.len(), |running| {
        let mut groups = pinned.clone();
        groups.extend(running.iter().map(|&turn| rotating[turn]));
        running.len() == 1 || run_together(&groups, plan, options)
    });
    if let Some(schedule) = plan
        .schedules
        .iter_mut()
        .find(|schedule| schedule.home == tenant.home)
    {
        schedule.pinned = pinned;
        schedule.rotating = rotating;
        schedule.rotation = rotation;
        schedule.predict(&mut plan.groups);
    }
}
