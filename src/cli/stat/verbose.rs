//! What `-v` adds to stderr.

use std::io::Write;

use crate::cli::Environment;
use crate::cli::output::Format;
use crate::measure::{Program, encoding};
use crate::results::{Frame, Layout};
use crate::text::Printable;

pub fn show_groups(program: &Program, format: &Format, environment: &Environment) {
    for (id, group) in program.plan.groups.iter_enumerated() {
        let heading = format!(
            "group {} on {}, pass {}, planned for {:.2}% of the time",
            id.index() + 1,
            group.home.pmu.name,
            group.pass + 1,
            100.0 * group.coverage
        );
        show(&heading, format, environment);
        for counter in &group.counters {
            show(
                &format!(
                    "  {}: {}",
                    counter.name,
                    serde_json::json!(encoding(&counter.part))
                ),
                format,
                environment,
            );
        }
    }
}

/// Each event's count, enabled time and running time, as perf's `-v` has them.
pub fn show_raw_counts(layout: &Layout, total: &Frame, format: &Format, environment: &Environment) {
    for (column, tally) in layout.columns.iter().zip(total.collapsed(layout).cells) {
        if tally.sources > 0 {
            let line = format!(
                "{}: {} {} {}",
                column.name, tally.raw, tally.enabled.0, tally.running.0
            );
            show(&line, format, environment);
        }
    }
}

fn show(line: &str, format: &Format, environment: &Environment) {
    let comment = if format.is_text() { "" } else { "# " };
    // Nothing useful can be done about a remark that cannot be written.
    let _ = writeln!(environment.stderr.clone(), "{comment}{}", Printable(line));
}
