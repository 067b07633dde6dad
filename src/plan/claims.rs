//! Sorts the parts of a request by where they are counted.

use super::Home;
use super::pool::Claim;
use crate::events::{BundleKind, Column, ColumnId, Part, Request};
use crate::host::Class;
use crate::sys::Attr;

/// One column's part on one PMU.
#[derive(Clone, Copy)]
pub struct ColumnPart<'a> {
    pub id: ColumnId,
    pub column: &'a Column,
    pub part: &'a Part,
}

impl ColumnPart<'_> {
    fn is_software(&self) -> bool {
        self.part.pmu.class == Class::Software
    }

    pub(super) fn home(&self) -> Home {
        Home {
            pmu: self.part.pmu.clone(),
            cpus: self.part.cpus.clone(),
            cgroup: self.column.cgroup.clone(),
        }
    }
}

/// The parts of a column, or none if it cannot be counted.
fn parts_of(request: &Request, id: ColumnId) -> impl Iterator<Item = ColumnPart<'_>> {
    let column = &request.columns[id];
    let parts = if column.unsupported.is_none() {
        &column.event.parts[..]
    } else {
        &[]
    };
    parts
        .iter()
        .map(move |part| ColumnPart { id, column, part })
}

/// The kernel groups that a user's braces become: one for each hardware PMU. Software events join
/// a lone core PMU's group, and otherwise have one of their own.
pub fn kernel_groups<'a>(request: &'a Request, columns: &[ColumnId]) -> Vec<Vec<ColumnPart<'a>>> {
    let parts: Vec<ColumnPart> = columns
        .iter()
        .flat_map(|&id| parts_of(request, id))
        .collect();
    let hardware: Vec<Home> = parts
        .iter()
        .filter(|each| !each.is_software())
        .map(ColumnPart::home)
        .collect();
    // In a hybrid CPU's group, a software event would stop whenever the task is on another kind.
    let software_pmu = hardware.first().filter(|first| {
        first.pmu.class == Class::Core
            && !first.pmu.is_partial()
            && hardware.iter().all(|other| other == *first)
    });
    let software_pmu = software_pmu.map(|home| &home.pmu);

    let mut keys = Vec::new();
    let mut groups: Vec<Vec<ColumnPart>> = Vec::new();
    for each in parts {
        let pmu = if each.is_software() {
            software_pmu
        } else {
            Some(&each.part.pmu)
        };
        let key = (pmu, &each.part.cpus, &each.column.cgroup);
        match keys.iter().position(|known| *known == key) {
            Some(index) => groups[index].push(each),
            None => {
                keys.push(key);
                groups.push(vec![each]);
            }
        }
    }
    groups
}

/// The claims of the `wanted` columns, by home. Homes are in the order of their first claims.
pub(super) fn by_home<'a>(
    request: &'a Request,
    wanted: &dyn Fn(ColumnId) -> bool,
) -> Vec<(Home, Vec<Claim<'a>>)> {
    let mut homes: Vec<(Home, Vec<Claim>)> = Vec::new();
    let mut add =
        |home: Home, claim: Claim<'a>| match homes.iter_mut().rfind(|(known, _)| *known == home) {
            Some((_, claims)) => claims.push(claim),
            None => homes.push((home, vec![claim])),
        };

    let mut is_bundled = vec![false; request.columns.len()];
    for bundle in request
        .bundles
        .iter()
        .filter(|bundle| bundle.columns.iter().all(|&column| wanted(column)))
    {
        for mut parts in kernel_groups(request, &bundle.columns) {
            // A metric's software operands are exact by themselves, and would be estimates in its group.
            if bundle.kind == BundleKind::Metric {
                for each in parts.extract_if(.., |each| each.is_software()) {
                    add(each.home(), Claim::lone(each));
                }
            }
            // The group goes where it competes: with hardware events, or else not with breakpoints.
            let rank =
                |each: &&ColumnPart| (each.is_software(), each.part.kind == Some(Attr::BREAKPOINT));
            if let Some(home) = parts.iter().min_by_key(rank).map(ColumnPart::home) {
                add(
                    home,
                    Claim {
                        parts,
                        bundle: Some(bundle.kind),
                    },
                );
            }
        }
        for column in &bundle.columns {
            is_bundled[column.index()] = true;
        }
    }
    for column in request
        .columns
        .indices()
        .filter(|&column| !is_bundled[column.index()] && wanted(column))
    {
        for each in parts_of(request, column) {
            add(each.home(), Claim::lone(each));
        }
    }
    homes
}
