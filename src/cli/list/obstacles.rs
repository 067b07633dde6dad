//! Why this machine or user cannot count what is listed.

use std::collections::BTreeSet;

use crate::cli::wording::causes;
use crate::events::catalog::Catalog;
use crate::events::search::Item;
use crate::events::{Need, Unsupported};
use crate::measure::Availability;
use crate::text::alternatives;

/// Gives each event that cannot be opened here the reason.
pub fn find(availability: &Availability, items: &mut [Item]) {
    for item in items {
        if let Some(event) = &item.event {
            item.obstacle = availability.obstacle(event);
        }
    }
}

/// What a listing says of an event that cannot be opened.
pub fn mark(why: &Unsupported) -> &'static str {
    match why {
        Unsupported::Forbidden(_) | Unsupported::KernelOnly => "not permitted",
        _ => "not supported",
    }
}

/// What lies behind the marks, once for each cause.
pub fn notes(catalog: &Catalog, availability: &Availability, items: &[Item]) -> Vec<String> {
    let host = &catalog.host;
    let mut notes = Vec::new();
    if catalog.own_table().is_none() {
        notes.push(format!(
            "there is no table of vendor events for {}; --tables DIR loads one from a Linux \
             source tree",
            catalog.cpu_name()
        ));
    }

    let mut absent = BTreeSet::new();
    let mut denials = Vec::new();
    for why in items.iter().filter_map(|item| item.obstacle.as_ref()) {
        match why {
            Unsupported::NoPmu(pmu) => {
                absent.insert(pmu.as_str());
            }
            Unsupported::Forbidden(denial) if !denials.contains(denial) => denials.push(*denial),
            _ => {}
        }
    }
    if !absent.is_empty() {
        let why = causes::no_pmu(host, &alternatives(absent));
        notes.push(format!("hardware events cannot be counted here: {why}"));
    }

    let privileges = host.procfs.privileges();
    if let Some(denial) = availability.total_denial() {
        notes.push(causes::nothing_countable(host, denial));
    } else if host.is_local() {
        // This holds even if nothing is marked, since every event is then counted in user mode only.
        if let Some(why) = causes::paranoid(privileges, Need::KernelMode) {
            notes.push(why.to_string());
        }
        for denial in denials {
            let why = causes::denial(privileges, denial).to_string();
            if !notes.contains(&why) {
                notes.push(why);
            }
        }
    }
    notes
}
