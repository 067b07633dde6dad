//! Prints the list as JSON, as a line for each event, or fitted to a terminal.

use std::io::{self, BufWriter, Write};

use anyhow::Result;
use serde::Serialize;

use super::obstacles::mark;
use super::ranking::Order;
use crate::cli::describe::json::Identity;
use crate::cli::terminal::{self, Screen};
use crate::events::Resolver;
use crate::events::search::{Item, ItemKind};
use crate::host::{Class, is_kind_of_core};
use crate::table::TableEvent;
use crate::text::Printable;

/// One element of the array that `list --json` prints.
#[derive(Serialize)]
struct Object {
    #[serde(flatten)]
    identity: Identity,
    kind: ItemKind,
    #[serde(skip_serializing_if = "Option::is_none")]
    formula: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    unavailable: Option<&'static str>,
}

pub fn json(items: &[Item], resolver: Resolver, screen: &mut Screen) -> Result<()> {
    let mut objects = Vec::new();
    for item in items {
        let part = match &item.event {
            Some(event) => resolver.encode(event)?,
            None => None,
        };
        let description = item.description.clone();
        objects.push(Object {
            identity: Identity::new(&item.name, part.as_ref(), item.topic, description),
            kind: item.kind,
            formula: item.metric.map(|metric| metric.formula()),
            unavailable: item.obstacle.as_ref().map(mark),
        });
    }
    Ok(screen.json(&objects)?)
}

/// Writes a line for each event, with tabs between its fields. The lines have no styles, so they
/// do not pass through a [`Screen`], which would search every byte for one.
pub fn for_pipe(items: &[Item], stream: impl Write) -> io::Result<()> {
    let mut out = BufWriter::with_capacity(64 << 10, stream);
    for same in items.chunk_by(share_a_line) {
        let item = &same[0];
        let name = Printable(&item.name);
        let pmus = pmus(same);
        let summary = summary(same);
        // Control characters were taken out of the tables' texts when they were compiled.
        if table_event(item).is_some() || item.metric.is_some() {
            writeln!(
                out,
                "{name}\t{}\t{}\t{summary}",
                item.topic,
                Printable(&pmus)
            )?;
        } else {
            writeln!(
                out,
                "{name}\t{}\t{}\t{}",
                item.topic,
                Printable(&pmus),
                Printable(&summary)
            )?;
        }
    }
    out.flush()
}

/// Writes the events with their descriptions wrapped in a column, under their topics unless they
/// are ranked.
pub fn for_terminal(
    items: &[Item],
    order: Order,
    width: usize,
    screen: &mut Screen,
) -> io::Result<()> {
    let longest = items.iter().map(|item| item.name.len()).max().unwrap_or(0);
    // A few very long names go above their text, so that they do not squeeze all the others'.
    let indent = 4 + longest.min(width * 2 / 5 - 4);

    let mut last_section = None;
    for same in items.chunk_by(share_a_line) {
        let item = &same[0];
        let section = Some((item.kind, item.topic));
        if order == Order::ByTopic && section != last_section {
            if last_section.is_some() {
                writeln!(screen)?;
            }
            writeln!(screen, "{}", screen.paint(terminal::HEADING, item.topic))?;
            last_section = section;
        }
        let mut text = summary(same);
        if is_off_some_cores(same) {
            text += &format!(" [{}]", pmus(same));
        }
        // With no headings, nothing else tells what `-M` takes from what `-e` takes.
        if order == Order::BestFirst && matches!(item.kind, ItemKind::Metric | ItemKind::Group) {
            text = format!("[{}] {text}", item.topic);
        }
        let name = screen.paint(terminal::NAME, Printable(&item.name));
        screen.hang(&format!("  {name}"), indent, &text)?;
    }
    if order == Order::BestFirst {
        repeat_the_best(items, screen)?;
    }
    Ok(())
}

/// The best answers of a long list have scrolled off the screen by its end.
fn repeat_the_best(items: &[Item], screen: &mut Screen) -> io::Result<()> {
    const FIT_ON_A_SCREEN: usize = 8;
    let lines = items.chunk_by(share_a_line);
    let names: Vec<&str> = lines.map(|same| same[0].name.as_str()).collect();
    if names.len() <= FIT_ON_A_SCREEN {
        return Ok(());
    }
    let label = format!("Best of {}:", names.len());
    let best = Printable(&names[..5].join(", ")).to_string();
    writeln!(screen)?;
    screen.hang(
        &screen.paint(terminal::HEADING, &label),
        label.len() + 1,
        &best,
    )
}

/// An event's PMUs are neighbours in the list, and share a line unless they describe it
/// differently.
fn share_a_line(a: &Item, b: &Item) -> bool {
    a.kind == b.kind && a.name == b.name && a.description == b.description
}

/// Whether a line is for a vendor's event that is counted off the cores, or on one kind of them.
fn is_off_some_cores(same: &[Item]) -> bool {
    let item = &same[0];
    let Some(pmu) = item.event.as_ref().and_then(|event| event.pmu.as_ref()) else {
        return false;
    };
    let is_on_one_kind = pmu.is_partial() && same.len() == 1;
    item.kind == ItemKind::Vendor && (pmu.class == Class::Uncore || is_on_one_kind)
}

fn table_event(item: &Item) -> Option<TableEvent> {
    item.event.as_ref()?.origin.table_event()
}

/// The PMUs of one line. The instances of an uncore PMU go by the name of their family.
fn pmus(same: &[Item]) -> String {
    if let Some(family) = table_event(&same[0]).and_then(|event| event.pmu())
        && !is_kind_of_core(family)
    {
        return family.to_owned();
    }
    let names: Vec<&str> = same.iter().filter_map(|item| item.pmu.as_deref()).collect();
    names.join(",")
}

/// A line's description, with its other names, what replaces it, and whether it can be opened.
fn summary(same: &[Item]) -> String {
    let item = &same[0];
    let mut text = item.description.clone();
    if !item.aliases.is_empty() {
        text += &format!(" Also: {}.", item.aliases.join(", "));
    }
    if item.deprecated {
        match table_event(item).and_then(|event| event.replaced_by()) {
            Some(new) => text += &format!(" Deprecated: use {new}."),
            None => text += " Deprecated.",
        }
    }
    let is_barred = |item: &Item| item.obstacle.is_some();
    if let Some(why) = &item.obstacle
        && same.iter().all(is_barred)
    {
        text += &format!(" [{}]", mark(why));
    } else {
        // One kind of core may lack a generic event that the other has.
        for each in same {
            if let (Some(why), Some(pmu)) = (&each.obstacle, &each.pmu) {
                text += &format!(" [{} on {pmu}]", mark(why));
            }
        }
    }
    text
}
