//! Why this machine or user cannot count what is listed.

use std::collections::BTreeSet;

use crate::cli::wording::causes;
use crate::events::Need;
use crate::events::catalog::Catalog;
use crate::events::search::Item;
use crate::host::{Class, Pmu, Privileges};
use crate::text::alternatives;

/// The obstacles that show without opening an event, the first of which can take 10 ms.
pub fn find(catalog: &Catalog, items: &[Item]) -> Vec<String> {
    let host = &catalog.host;
    let mut notes = Vec::new();
    if catalog.own_table().is_none() {
        notes.push(format!(
            "there is no table of vendor events for {}; --tables DIR loads one from a Linux \
             source tree",
            catalog.cpu_name()
        ));
    }
    if !host.is_local() {
        return notes;
    }

    let pmus = items
        .iter()
        .filter_map(|item| item.event.as_ref()?.pmu.as_deref());
    let (absent, present): (Vec<&Pmu>, Vec<&Pmu>) = pmus.partition(|pmu| pmu.is_absent());
    if !absent.is_empty() {
        let names: BTreeSet<&str> = absent.iter().map(|pmu| pmu.name.as_str()).collect();
        let why = causes::no_pmu(host, &alternatives(names));
        notes.push(format!("hardware events cannot be counted here: {why}"));
    }

    let privileges = host.procfs.privileges();
    if let Some(why) = first_forbidden(privileges, &present) {
        notes.push(why);
    }
    if privileges.seccomp && !privileges.cap_perfmon && !privileges.cap_sys_admin {
        let note = "a seccomp filter is in force, and may block all counting; `pmuctl doctor` \
                    will tell";
        notes.push(note.to_owned());
    }
    notes
}

/// The least that `perf_event_paranoid` forbids, of what it takes to count on these PMUs.
fn first_forbidden(privileges: Privileges, pmus: &[&Pmu]) -> Option<String> {
    let mut needs = vec![Need::UserMode, Need::KernelMode];
    if pmus.iter().any(|pmu| pmu.class == Class::Uncore) {
        needs.push(Need::WholeCpus);
    }
    let why = needs
        .into_iter()
        .find_map(|need| causes::paranoid(privileges, need))?;
    Some(why.to_string())
}
