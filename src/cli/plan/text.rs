//! A plan as text: a chart of each PMU's turns, and a table of the events.

use std::io::{self, Write};

use comfy_table::CellAlignment;

use super::summary::{AnchorSummary, EventSummary, PmuSummary, Summary};
use crate::cli::terminal::{self, Screen};
use crate::text::listing;
use crate::text::{Printable, counted};

/// A longer cycle than this is cut short in the chart.
const MOST_TICKS: usize = 12;

pub fn print(summary: &Summary, screen: &mut Screen) -> io::Result<()> {
    for pmu in &summary.pmus {
        draw_turns(pmu, summary, screen)?;
    }
    if !summary.events.is_empty() {
        print_events(summary, screen)?;
    }
    for metric in &summary.metrics {
        if metric.lacking.is_none() && !metric.assumed_latencies.is_empty() {
            let latencies = listing(&metric.assumed_latencies);
            let remark = format!("would assume the table's latency of {latencies}");
            screen.hang("", 0, &format!("{} {remark}", metric.name))?;
        }
        let remark = match &metric.lacking {
            Some(what) => format!("would have no value: {what}"),
            None if metric.together => continue,
            None => "would be an estimate: its operands run at different times".to_owned(),
        };
        screen.hang("", 0, &format!("{} {remark}", metric.name))?;
    }
    writeln!(
        screen,
        "--exact needs {}.",
        counted(summary.passes, "pass", "passes")
    )
}

fn draw_turns(pmu: &PmuSummary, summary: &Summary, screen: &mut Screen) -> io::Result<()> {
    write!(screen, "{}: ", screen.paint(terminal::HEADING, &pmu.name))?;
    if let Some(counters) = pmu.counters {
        write!(
            screen,
            "{}, ",
            counted(counters as usize, "general counter", "general counters")
        )?;
    }
    if pmu.ticks.len() > 1 {
        writeln!(
            screen,
            "{} taking turns every {} ms",
            counted(pmu.groups.len(), "group", "groups"),
            pmu.tick_ms
        )?;
    } else if pmu.ticks[0].is_empty() {
        writeln!(screen, "nothing fits")?;
    } else {
        writeln!(screen, "everything fits")?;
    }

    let shown = &pmu.ticks[..pmu.ticks.len().min(MOST_TICKS)];
    let more = if shown.len() < pmu.ticks.len() {
        " …"
    } else {
        ""
    };
    let numbers: String = (1..=shown.len()).map(|tick| format!("{tick:>3}")).collect();
    writeln!(screen, "  {:<10}{numbers}{more}", "tick")?;
    for &group in &pmu.groups {
        let cells: String = shown
            .iter()
            .map(|running| {
                if running.contains(&group) {
                    " ██"
                } else {
                    " ··"
                }
            })
            .collect();
        let label = format!("  group {:<4}{cells}{more}", group + 1);
        let events = summary.groups[group].events.join(", ");
        screen.hang(
            &label,
            label.chars().count() + 2,
            &Printable(&events).to_string(),
        )?;
    }
    if let Some(anchors) = &pmu.anchors {
        screen.hang(
            "  anchors:",
            11,
            &anchors_and_cost(anchors, pmu.ticks.len()),
        )?;
    }
    writeln!(screen)
}

/// `groups` is how many take turns with the anchors in them.
fn anchors_and_cost(anchors: &AnchorSummary, groups: usize) -> String {
    let events = anchors.events.join(" and ");
    let counters = match anchors.counters {
        0 => "no general counter".to_owned(),
        taken => counted(taken as usize, "general counter", "general counters"),
    };
    let is_free = anchors.longest_gap_without + 1 >= groups
        && anchors.coverage_without <= 1.0 / groups as f64;
    if is_free {
        return format!("{events}, on {counters}, at no cost in coverage");
    }
    format!(
        "{events}, on {counters}; --no-anchors would give {:.2}% coverage and gaps of {}",
        100.0 * anchors.coverage_without,
        counted(anchors.longest_gap_without, "tick", "ticks")
    )
}

fn print_events(summary: &Summary, screen: &mut Screen) -> io::Result<()> {
    let has_passes = summary.groups.iter().any(|group| group.pass > 0);
    let last_cell = |event: &EventSummary| match (&event.problem, event.longest_gap) {
        (Some(problem), _) => problem.clone(),
        _ if has_passes => event
            .groups
            .first()
            .map_or(1, |&group| summary.groups[group].pass + 1)
            .to_string(),
        (None, None | Some(0)) => "none".to_owned(),
        (None, Some(gap)) => counted(gap, "tick", "ticks"),
    };
    let mut table = screen.table(0);
    table.set_header([
        "event",
        "coverage",
        if has_passes { "pass" } else { "longest gap" },
    ]);
    for event in &summary.events {
        table.add_row([
            Printable(&event.name).to_string(),
            format!("{:.2}%", 100.0 * event.coverage),
            last_cell(event),
        ]);
    }
    if let Some(coverage) = table.column_mut(1) {
        coverage.set_cell_alignment(CellAlignment::Right);
    }
    screen.print_table(&table, 0)?;
    writeln!(screen)
}
