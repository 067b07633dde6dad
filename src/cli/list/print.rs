//! The list as JSON, as a line for each event, or fitted to a terminal.

use std::io::{self, Write};

use anyhow::Result;
use serde::Serialize;

use crate::cli::describe::json::Identity;
use crate::cli::terminal::{self, Screen};
use crate::events::search::{Item, Kind};
use crate::events::{Entry, Resolver};
use crate::host::Class;
use crate::text::Printable;

pub fn json(items: &[Item], resolver: Resolver, screen: &mut Screen) -> Result<()> {
    #[derive(Serialize)]
    struct Object<'a> {
        #[serde(flatten)]
        identity: Identity,
        kind: Kind,
        #[serde(skip_serializing_if = "Option::is_none")]
        formula: Option<&'a str>,
    }
    let mut objects = Vec::new();
    for item in items {
        let part = item
            .entry
            .as_ref()
            .map(|entry| resolver.encode(entry))
            .transpose()?
            .flatten();
        let identity = Identity::new(
            &item.name,
            part.as_ref(),
            item.topic,
            item.description.clone(),
        );
        objects.push(Object {
            identity,
            kind: item.kind,
            formula: item.metric.map(|metric| metric.formula()),
        });
    }
    Ok(screen.json(&objects)?)
}

/// An item's description, with its other names and what replaces it.
fn summary(item: &Item) -> String {
    let mut text = item.description.clone();
    if !item.aliases.is_empty() {
        text += &format!(" Also: {}.", item.aliases.join(", "));
    }
    if item.deprecated {
        let event = item
            .entry
            .as_ref()
            .and_then(|entry| entry.origin.table_event());
        match event.and_then(|event| event.replaced_by()) {
            Some(new) => text += &format!(" Deprecated: use {new}."),
            None => text += " Deprecated.",
        }
    }
    text
}

pub fn text(items: &[Item], screen: &mut Screen) -> io::Result<()> {
    // An event's PMUs are neighbours in the list, and share a line unless they describe it differently.
    let events = || {
        items
            .chunk_by(|a, b| (a.kind, &a.name, &a.description) == (b.kind, &b.name, &b.description))
    };
    let pmus = |same: &[Item]| {
        let family = same[0]
            .entry
            .as_ref()
            .and_then(|entry| entry.origin.table_event()?.pmu())
            .filter(|family| !family.starts_with("cpu_"));
        family.map_or_else(
            || {
                same.iter()
                    .filter_map(|item| item.pmu.as_deref())
                    .collect::<Vec<_>>()
                    .join(",")
            },
            str::to_owned,
        )
    };
    let Some(width) = screen.width else {
        return events().try_for_each(|same| {
            writeln!(
                screen,
                "{}\t{}\t{}\t{}",
                Printable(&same[0].name),
                same[0].topic,
                pmus(same),
                summary(&same[0])
            )
        });
    };
    let mut lengths: Vec<usize> = items.iter().map(|item| item.name.len()).collect();
    lengths.sort_unstable();
    // A few very long names go above their text, so that they do not squeeze all the others'.
    let indent = 4 + lengths[lengths.len() - 1].min(width * 2 / 5 - 4);
    let mut section = None;
    for same in events() {
        let item = &same[0];
        let is_special = |entry: &Entry| {
            entry.pmu.as_ref().is_some_and(|pmu| {
                pmu.class == Class::Uncore || pmu.is_partial() && same.len() == 1
            })
        };
        if section.replace((item.kind, item.topic)) != Some((item.kind, item.topic)) {
            writeln!(
                screen,
                "{}{}",
                if std::ptr::eq(item, &items[0]) {
                    ""
                } else {
                    "\n"
                },
                screen.paint(terminal::HEADING, item.topic)
            )?;
        }
        let pmu = if item.kind == Kind::Vendor && item.entry.as_ref().is_some_and(is_special) {
            format!(" [{}]", pmus(same))
        } else {
            String::new()
        };
        screen.hang(
            &format!("  {}", screen.paint(terminal::NAME, Printable(&item.name))),
            indent,
            &(summary(item) + &pmu),
        )?;
    }
    Ok(())
}
