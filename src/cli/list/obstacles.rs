//! Why this machine or user cannot count what is listed.

use std::collections::BTreeSet;

use crate::cli::wording::causes;
use crate::events::Need;
use crate::events::catalog::Catalog;
use crate::events::search::Item;
use crate::host::{Class, Privileges};
use crate::text::listing;

/// Found without opening an event, the first of which can take 10 ms.
pub fn find(catalog: &Catalog, items: &[Item]) -> Vec<String> {
    let host = &catalog.host;
    let mut notes = Vec::new();
    if catalog.own_table().is_none() {
        notes.push(format!(
            "there is no table of vendor events for {}; --tables DIR loads one from a Linux source tree",
            catalog.cpu_name()
        ));
    }
    if !host.is_local() {
        return notes;
    }
    let pmus = || {
        items
            .iter()
            .filter_map(|item| item.entry.as_ref()?.pmu.as_ref())
    };
    let absent: BTreeSet<&str> = pmus()
        .filter(|pmu| pmu.is_absent())
        .map(|pmu| pmu.name.as_str())
        .collect();
    if !absent.is_empty() {
        notes.push(format!(
            "hardware events cannot be counted here: {}",
            causes::no_pmu(host, &listing(absent).replace(" and ", " or "))
        ));
    }
    let privileges = Privileges::current();
    let needed = if pmus().any(|pmu| pmu.class == Class::Uncore && !pmu.is_absent()) {
        0
    } else {
        1
    };
    notes.extend(
        [Need::UserMode, Need::KernelMode, Need::WholeCpus]
            .into_iter()
            .filter(|need| need.paranoid_level() >= needed)
            .find_map(|level| causes::paranoid(privileges, level))
            .map(|why| why.to_string()),
    );
    notes.extend(
        (privileges.seccomp && !privileges.cap_perfmon && !privileges.cap_sys_admin)
            .then(|| "a seccomp filter is in force, and may block all counting; `pmuctl doctor` will tell".to_owned()),
    );
    notes
}
