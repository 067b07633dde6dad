//! One line for each event, showing how its rate moved over an interval run.

use std::io::{self, Write};

use crate::results::reading::Value;
use crate::results::{Frame, Layout, LayoutColumn, Source};
use crate::text::Printable;

const LEVELS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
const FEWEST_BARS: usize = 16;

/// Draws nothing if no counter was read. Neighbouring intervals share a bar until the lines fit `width`.
pub fn draw(
    layout: &Layout,
    intervals: &[&Frame],
    width: usize,
    out: &mut impl Write,
) -> io::Result<()> {
    let frames: Vec<Frame> = intervals
        .iter()
        .map(|frame| frame.collapsed(layout))
        .collect();
    let is_drawn = |column: &LayoutColumn| {
        column.shown && matches!(column.source, Source::Counter | Source::Level)
    };
    let label = |(at, column): (usize, &LayoutColumn)| {
        let is_inexact = |frame: &Frame| matches!(frame.cells[at].value(), Value::Estimated { .. });
        let cgroup = column
            .cgroup
            .as_ref()
            .map_or(String::new(), |cgroup| format!(" {cgroup}"));
        let mark = if frames.iter().any(is_inexact) {
            " (estimate)"
        } else {
            ""
        };
        is_drawn(column).then(|| {
            (
                at,
                format!("{}{}{mark}", Printable(&column.name), Printable(&cgroup)),
            )
        })
    };
    let labels: Vec<(usize, String)> = layout
        .columns
        .iter()
        .enumerate()
        .filter_map(label)
        .collect();
    let Some(widest) = labels
        .iter()
        .map(|(_, label)| label.chars().count().min(60))
        .max()
    else {
        return Ok(());
    };
    let bars = width
        .saturating_sub(widest + 4)
        .max(FEWEST_BARS)
        .min(frames.len());
    writeln!(out, "\n Rates over time, each from 0 to its own peak:\n")?;
    for (at, label) in labels {
        let share =
            |bar: usize| &frames[bar * frames.len() / bars..(bar + 1) * frames.len() / bars];
        let heights: Vec<_> = (0..bars)
            .map(|bar| height(share(bar), at, layout.columns[at].source))
            .collect();
        writeln!(out, " {label:<widest$}  {}", spark(&heights))?;
    }
    Ok(())
}

/// A rate, since the last interval is usually short; or the mean of a level.
fn height(frames: &[Frame], column: usize, source: Source) -> Option<f64> {
    let count = |frame: &Frame| match frame.cells[column].value() {
        Value::Counted(count) | Value::Estimated { count, .. }
            if frame.cells[column].sources > 0 =>
        {
            Some(count as f64)
        }
        _ => None,
    };
    let length = |frame: &Frame| {
        if source == Source::Level {
            1.0
        } else {
            frame.clock.counting.0 as f64
        }
    };
    let (sum, time) = (
        frames.iter().map(count).sum::<Option<f64>>()?,
        frames.iter().map(length).sum::<f64>(),
    );
    (time > 0.0).then(|| sum / time)
}

/// Only 0 gets the lowest bar. A value that is not known leaves a space.
fn spark(values: &[Option<f64>]) -> String {
    let highest = values
        .iter()
        .flatten()
        .copied()
        .fold(f64::MIN_POSITIVE, f64::max);
    values
        .iter()
        .map(|value| {
            value.map_or(' ', |value| {
                LEVELS[((value / highest * 7.0).ceil() as usize).min(7)]
            })
        })
        .collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn zero_is_the_lowest_bar_and_an_unknown_is_a_gap() {
        assert_eq!(
            super::spark(&[Some(0.0), Some(0.1), None, Some(3.0), Some(7.0)]),
            "▁▂ ▄█"
        );
    }
}
