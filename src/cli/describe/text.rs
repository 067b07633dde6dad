//! An event, explained for a reader.

use std::io::{self, Write};

use super::{Described, fields};
use crate::cli::terminal::{self, Screen};
use crate::events::{Origin, Part};
use crate::host::{Class, CpuList, Field};
use crate::plan::Demand;
use crate::sys::Attr;
use crate::text::{Printable, listing};

pub const INDENT: usize = 14;

pub fn title(screen: &mut Screen, name: &str, description: &str) -> io::Result<()> {
    writeln!(
        screen,
        "{}",
        screen.paint(terminal::HEADING, Printable(name))
    )?;
    if !description.is_empty() {
        screen.hang("", 2, description)?;
    }
    writeln!(screen)
}

/// An empty `text` is left out.
pub fn row(screen: &mut Screen, label: &str, text: &str) -> io::Result<()> {
    if text.is_empty() {
        Ok(())
    } else {
        screen.hang(
            &format!("  {}", screen.paint(terminal::FAINT, label)),
            INDENT,
            &Printable(text).to_string(),
        )
    }
}

pub(super) fn print(
    screen: &mut Screen,
    described: &Described,
    used_by: &[&str],
) -> io::Result<()> {
    let event = &described.event;
    let in_table = event.parts.first().and_then(Part::table_event);
    let detail = in_table
        .map(|event| event.detail())
        .filter(|detail| !detail.is_empty() && !described.is_changed());
    title(
        screen,
        &event.name,
        &detail.map_or_else(|| described.description(), str::to_owned),
    )?;
    let label = if matches!(
        event.parts.first().map(|part| &part.origin),
        Some(Origin::Raw)
    ) {
        "Event"
    } else {
        "Same as"
    };
    let others = described
        .matches
        .iter()
        .map(|entry| entry.name.as_str())
        .filter(|name| {
            in_table.is_none_or(|event| event.name() != *name)
                && !name.eq_ignore_ascii_case(&event.name)
        });
    row(screen, label, &listing(others))?;
    if let Some(old) = in_table.filter(|event| event.deprecated()) {
        row(
            screen,
            "Deprecated",
            &old.replaced_by()
                .map_or("yes; the vendor has dropped this name".to_owned(), |new| {
                    format!("yes; use {new}")
                }),
        )?;
    }
    event.caveats().iter().try_for_each(|caveat| {
        row(
            screen,
            "Caution",
            &crate::cli::wording::events::caveat(caveat),
        )
    })?;
    row(screen, "Topic", described.topic())?;
    if event.scale != 1.0 || !event.unit.is_empty() {
        row(
            screen,
            "Unit",
            &format!("one count is {} {}", event.scale, event.unit),
        )?;
    }
    if let Some(part) = event.parts.first() {
        let pmus = event.parts.iter().map(|part| match part.kind {
            Some(kind) if kind == Attr::HARDWARE || kind == Attr::CACHE => {
                format!("{} (generic type {kind})", part.pmu.name)
            }
            Some(kind) => format!("{} (type {kind})", part.pmu.name),
            None => format!("{} (type unknown)", part.pmu.name),
        });
        row(screen, "PMU", &listing(pmus))?;
        row(screen, "Scope", &scope(part))?;
        row(screen, "Counters", &counters(part))?;
        row(
            screen,
            "Excludes",
            &listing(
                part.flags
                    .excludes()
                    .into_iter()
                    .filter(|(_, excluded)| *excluded)
                    .map(|(level, _)| level),
            ),
        )?;
        config(screen, part)?;
    }
    row(screen, "Spellings", &described.spellings.join("  "))?;
    row(screen, "Used by", &used_by.join(", "))
}

fn scope(part: &Part) -> String {
    match part.pmu.class {
        Class::Core if part.counts_whole_core() => "both threads of a core together".to_owned(),
        Class::Core if part.pmu.is_partial() => {
            "per thread or per CPU, on this kind of core".to_owned()
        }
        Class::Core | Class::Software => "per thread or per CPU".to_owned(),
        Class::Uncore => {
            format!(
                "shared by {}; not per process",
                part.pmu.shared_by().unwrap_or("a socket or a part of one")
            )
        }
    }
}

fn counters(part: &Part) -> String {
    if part.pmu.class == Class::Software {
        return if matches!(part.origin, Origin::Breakpoint) {
            "one debug register"
        } else {
            "none; never multiplexed"
        }
        .to_owned();
    }
    let demand = Demand::of(part);
    let all = part.pmu.nominal_counters();
    let allowed: CpuList = (0..64)
        .filter(|counter| demand.mask >> counter & 1 == 1)
        .collect();
    let is_limited =
        demand.mask != u64::MAX && all.is_none_or(|all| demand.mask.count_ones() < all);
    let general = match (demand.weight, all) {
        (0, _) => "none of the general counters".to_owned(),
        (2, _) => "a pair of general counters".to_owned(),
        _ if is_limited => format!("only general counter {allowed}"),
        (_, Some(all)) => format!("any one of the {all} general counters"),
        (_, None) => "any one general counter".to_owned(),
    };
    let counters = match demand.dedicated {
        Some(_) if demand.mask == 0 => "its own fixed counter".to_owned(),
        Some(_) => format!("its own fixed counter, or else {general}"),
        None => general,
    };
    demand.register.iter().fold(
        counters,
        |text, crate::plan::RegisterUse { name, count, .. }| {
            format!("{text}, and a register for {name} (the core has {count})")
        },
    )
}

fn config(screen: &mut Screen, part: &Part) -> io::Result<()> {
    let config = match &part.config {
        Ok(config) => config,
        Err(gap) => {
            return row(screen, "Terms", part.terms().unwrap_or_default())
                .and_then(|()| row(screen, "config", &format!("unknown: {gap}")));
        }
    };
    let fields = fields::of(part);
    for (word, (name, &value)) in Field::WORDS
        .iter()
        .zip(config)
        .enumerate()
        .filter(|&(word, (_, &value))| word == 0 || value != 0)
    {
        let set = fields
            .iter()
            .filter(|(field, value)| field.word == word && *value != 0)
            .map(|(field, value)| format!("{}={value:#x}", field.name));
        row(
            screen,
            name,
            format!("{value:#x}  {}", set.collect::<Vec<_>>().join(" ")).trim_end(),
        )?;
        if let Some(diagram) =
            fields::diagram(&fields, word, value, screen.width.unwrap_or(100) - INDENT)
        {
            screen.print_table(&diagram, INDENT)?;
        }
    }
    if part.bp_type == 0 {
        Ok(())
    } else {
        row(screen, "bp_type", &part.bp_type.to_string())
    }
}
