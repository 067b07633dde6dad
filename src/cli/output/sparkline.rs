//! One line for each event, showing how its rate moved over an interval run.

use std::io::{self, Write};

use super::Stream;
use super::padding::widest;
use super::terminal::pen::{PLAIN, Pen};
use crate::results::trend::Timeline;
use crate::results::{Frame, Layout, LayoutColumn, Source};
use crate::text::Printable;

const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
const FEWEST_BARS: usize = 16;
const MAX_LABEL_WIDTH: usize = 60;

/// Draws lines that fit `width`, or nothing if no counter was read.
pub fn draw(
    layout: &Layout,
    intervals: &[&Frame],
    width: usize,
    out: &mut impl Write,
) -> io::Result<()> {
    let timeline = Timeline::new(layout, intervals);
    let mut labels = Vec::new();
    for (id, column) in layout.columns.iter_enumerated() {
        if column.shown && matches!(column.source, Source::Counter | Source::Level) {
            labels.push((id, label(column, timeline.has_estimates(id))));
        }
    }
    if labels.is_empty() {
        return Ok(());
    }
    let label_width = widest(labels.iter().map(|(_, label)| label)).min(MAX_LABEL_WIDTH);
    let most_bars = width.saturating_sub(label_width + 4).max(FEWEST_BARS);
    writeln!(out, "\n Rates over time, each from 0 to its own peak:\n")?;
    let mut pen = Pen::new(out, &Stream::Nowhere, false);
    pen.width = width;
    for (column, label) in labels {
        let trend = timeline.trend(column, most_bars);
        let bars: String = trend.into_iter().map(bar).collect();
        pen.move_to(1)?;
        pen.hang_here();
        pen.put(PLAIN, label)?;
        // A label that is longer than this gets a line to itself.
        pen.move_to(1 + label_width)?;
        pen.skip(2);
        pen.put(PLAIN, bars)?;
        pen.end_line()?;
    }
    Ok(())
}

fn label(column: &LayoutColumn, has_estimates: bool) -> String {
    let mut label = Printable(&column.name).to_string();
    if let Some(cgroup) = &column.cgroup {
        label += &format!(" {}", Printable(cgroup));
    }
    if has_estimates {
        label += " (estimate)";
    }
    label
}

/// Only 0 gets the lowest bar, and a rate that is not known leaves a space.
fn bar(share_of_peak: Option<f64>) -> char {
    let Some(share) = share_of_peak else {
        return ' ';
    };
    let highest = BARS.len() - 1;
    let height = (share * highest as f64).ceil() as usize;
    BARS[height.min(highest)]
}

#[cfg(test)]
mod tests {
    #[test]
    fn zero_is_the_lowest_bar_and_an_unknown_is_a_gap() {
        let shares = [Some(0.0), Some(0.01), None, Some(0.4), Some(1.0)];
        assert_eq!(String::from_iter(shares.map(super::bar)), "▁▂ ▄█");
    }
}
