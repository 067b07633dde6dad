//! Prints an event's description for a reader.

use std::io::{self, Write};

use super::event::DescribedEvent;
use super::{diagram, mapping};
use crate::cli::terminal::{self, Screen};
use crate::cli::wording;
use crate::events::{Origin, Part, fields};
use crate::host::{Class, CpuList, Field};
use crate::plan::Demand;
use crate::sys::Attr;
use crate::text::{Printable, listing};

/// The column at which the text after a label starts.
const INDENT: usize = 14;
/// The width that diagrams are fitted to where there is no terminal.
const PIPE_WIDTH: usize = 100;

pub fn title(screen: &mut Screen, name: &str, description: &str) -> io::Result<()> {
    let heading = screen.paint(terminal::HEADING, Printable(name));
    writeln!(screen, "{heading}")?;
    if !description.is_empty() {
        screen.hang("", 2, description)?;
    }
    writeln!(screen)
}

/// Prints a label and its text, unless the text is empty.
pub fn row(screen: &mut Screen, label: &str, text: &str) -> io::Result<()> {
    if text.is_empty() {
        return Ok(());
    }
    let label = format!("  {}", screen.paint(terminal::FAINT, label));
    screen.hang(&label, INDENT, &Printable(text).to_string())
}

/// `used_by` has the names of the metrics that use the event.
pub fn print(screen: &mut Screen, described: &DescribedEvent, used_by: &[&str]) -> io::Result<()> {
    let event = &described.event;
    print_meaning(screen, described)?;
    for caveat in event.caveats() {
        row(screen, "Caution", &wording::events::caveat(&caveat))?;
    }
    row(screen, "Topic", described.topic())?;
    if event.scale != 1.0 || !event.unit.is_empty() {
        let worth = format!("one count is {} {}", event.scale, event.unit);
        row(screen, "Unit", &worth)?;
    }
    if let Some(part) = event.parts.first() {
        row(
            screen,
            "PMU",
            &listing(event.parts.iter().map(pmu_and_type)),
        )?;
        row(screen, "Scope", &scope(part))?;
        row(screen, "Counters", &counters(part))?;
        row(screen, "Excludes", &exclusions(part))?;
        print_encoding(screen, part)?;
    }
    row(screen, "Spellings", &described.spellings.join("  "))?;
    row(screen, "Used by", &used_by.join(", "))
}

/// Prints the event's name, what it counts, and its other names.
fn print_meaning(screen: &mut Screen, described: &DescribedEvent) -> io::Result<()> {
    let event = &described.event;
    let in_table = event.parts.first().and_then(Part::table_event);
    let description = match in_table {
        Some(own) if !own.detail().is_empty() && !described.is_changed() => own.detail().to_owned(),
        _ => described.description(),
    };
    title(screen, &event.name, &description)?;

    let mut others = Vec::new();
    for named in &described.matches {
        let is_own = in_table.is_some_and(|own| own.name() == named.name);
        if !is_own && !named.name.eq_ignore_ascii_case(&event.name) {
            others.push(&named.name);
        }
    }
    let label = if described.is_raw() {
        "Event"
    } else {
        "Same as"
    };
    let is_named = !others.is_empty();
    row(screen, label, &listing(others))?;
    if let Some(mapping) = &described.mapping {
        row(screen, "Kernel", &mapping::sentence(mapping, is_named))?;
    }

    if let Some(own) = in_table
        && own.deprecated()
    {
        let text = match own.replaced_by() {
            Some(new) => format!("yes; use {new}"),
            None => "yes; the vendor has dropped this name".to_owned(),
        };
        row(screen, "Deprecated", &text)?;
    }
    Ok(())
}

fn pmu_and_type(part: &Part) -> String {
    let pmu = &part.pmu.name;
    match part.kind {
        Some(kind @ (Attr::HARDWARE | Attr::CACHE)) => format!("{pmu} (generic type {kind})"),
        Some(kind) => format!("{pmu} (type {kind})"),
        None => format!("{pmu} (type unknown)"),
    }
}

fn scope(part: &Part) -> String {
    match part.pmu.class {
        Class::Core if part.counts_whole_core() => "both threads of a core together".to_owned(),
        Class::Core if part.pmu.is_partial() => {
            "per thread or per CPU, on this kind of core".to_owned()
        }
        Class::Core | Class::Software => "per thread or per CPU".to_owned(),
        Class::Uncore => {
            let sharers = part.pmu.shared_by().unwrap_or("a socket or a part of one");
            format!("shared by {sharers}; not per process")
        }
    }
}

fn exclusions(part: &Part) -> String {
    let levels = part.flags.excludes();
    let excluded = levels.iter().filter(|(_, is_excluded)| *is_excluded);
    listing(excluded.map(|(level, _)| level))
}

/// The counters and registers that a part takes.
fn counters(part: &Part) -> String {
    if let Origin::Breakpoint = part.origin {
        return "one debug register".to_owned();
    }
    if part.pmu.class == Class::Software {
        return "none; never multiplexed".to_owned();
    }
    let demand = Demand::of(part);
    let general = general_counters(&demand, part.pmu.nominal_counters());
    let mut text = match demand.dedicated {
        Some(_) if demand.mask == 0 => "its own fixed counter".to_owned(),
        Some(_) => format!("its own fixed counter, or else {general}"),
        None => general,
    };
    if let Some(register) = &demand.register {
        text += &format!(
            ", and a register for {} (the core has {})",
            register.name, register.count
        );
    }
    text
}

/// Which of a PMU's general counters, of which it has `all`, can meet a demand.
fn general_counters(demand: &Demand, all: Option<u32>) -> String {
    let is_limited =
        demand.mask != u64::MAX && all.is_none_or(|all| demand.mask.count_ones() < all);
    match (demand.weight, all) {
        (0, _) => "none of the general counters".to_owned(),
        (2, _) => "a pair of general counters".to_owned(),
        _ if is_limited => {
            // The kernel's notation for a set of CPUs serves for a set of counters as well.
            let allowed: CpuList = (0..64).filter(|bit| demand.mask >> bit & 1 == 1).collect();
            format!("only general counter {allowed}")
        }
        (_, Some(all)) => format!("any one of the {all} general counters"),
        (_, None) => "any one general counter".to_owned(),
    }
}

fn print_encoding(screen: &mut Screen, part: &Part) -> io::Result<()> {
    let config = match &part.config {
        Ok(config) => config,
        Err(why) => {
            row(screen, "Terms", part.terms().unwrap_or_default())?;
            return row(screen, "config", &format!("unknown: {why}"));
        }
    };
    let decoded = fields::decode(part);
    for (index, &word) in config.iter().enumerate() {
        if index == 0 || word != 0 {
            print_word(screen, index, word, &decoded)?;
        }
    }
    if part.bp_type != 0 {
        row(screen, "bp_type", &part.bp_type.to_string())?;
    }
    Ok(())
}

/// Prints one config word with the fields that are set in it, and then its diagram.
fn print_word(
    screen: &mut Screen,
    index: usize,
    word: u64,
    decoded: &[(&Field, u64)],
) -> io::Result<()> {
    let mut fields = Vec::new();
    let mut terms = Vec::new();
    for &(field, value) in decoded.iter().filter(|(field, _)| field.word == index) {
        fields.push(field);
        if value != 0 {
            terms.push(format!("{}={value:#x}", field.name));
        }
    }
    let text = format!("{word:#x}  {}", terms.join(" "));
    row(screen, Field::WORDS[index], text.trim_end())?;

    let room = screen.width.unwrap_or(PIPE_WIDTH) - INDENT;
    if let Some(diagram) = diagram::of_word(word, &fields, room) {
        screen.print_table(&diagram, INDENT)?;
    }
    Ok(())
}
