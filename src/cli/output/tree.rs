//! The top-down tree, with a bar for each share.

use std::io::{self, Write};

use super::{Out, Punctuation, numbers};
use crate::results::{Aggregation, Figure, LayoutMetric, Sheet};
use crate::text::Printable;

const BAR_WIDTH: usize = 20;

/// Most tables give these metrics in percent, a few as fractions.
fn percent(metric: &LayoutMetric, figure: Figure) -> Option<f64> {
    figure.value().map(|value| {
        if metric.unit.starts_with(['%', 'p']) {
            value
        } else {
            100.0 * value
        }
    })
}

/// Metrics come in tree order, each node followed by its children.
pub(super) fn draw(sheet: &Sheet, marks: &Punctuation, out: &mut Out) -> io::Result<()> {
    let layout = &sheet.layout;
    let nodes = || {
        layout
            .metrics
            .iter()
            .enumerate()
            .filter_map(|(index, metric)| Some((index, metric, usize::from(metric.depth?))))
    };
    let width = nodes()
        .map(|(_, metric, depth)| 2 * depth + metric.name.len())
        .max()
        .unwrap_or(0)
        .min(80);
    for (bucket, label) in layout.rows.iter().map(|bucket| &bucket.label).enumerate() {
        out.write_all(b"\n")?;
        if layout.aggregation != Aggregation::Global {
            writeln!(out, " {}", Printable(label))?;
        }
        let share = |index: usize| {
            percent(
                &layout.metrics[index],
                sheet.figure(bucket.into(), index.into()),
            )
        };
        // The largest of the top level, then the largest of its children, and so on down.
        let largest_below = |parent: Option<(usize, usize)>| {
            let (start, depth) = parent.map_or((0, 0), |(index, depth)| (index + 1, depth + 1));
            let family = nodes()
                .skip_while(|node| node.0 < start)
                .take_while(|node| node.2 >= depth)
                .filter(|node| node.2 == depth);
            family
                .filter_map(|(index, ..)| Some((index, share(index)?)))
                .filter(|node| node.1 > 0.0)
                .max_by(|a, b| a.1.total_cmp(&b.1))
                .map(|(index, _)| index)
        };
        let mut largest = largest_below(None);
        for (index, metric, depth) in nodes() {
            let (indent, rest) = (2 * depth, width.saturating_sub(2 * depth));
            write!(out, "   {:indent$}{:<rest$} ", "", Printable(&metric.name))?;
            let Some(percent) = share(index) else {
                writeln!(out, "{:>8}", "no value")?;
                continue;
            };
            let mark = if matches!(
                sheet.figure(bucket.into(), index.into()),
                Figure::Known { estimate: true, .. }
            ) {
                '~'
            } else {
                ' '
            };
            let filled = (percent.clamp(0.0, 100.0) / 100.0 * BAR_WIDTH as f64).round() as usize;
            let empty = BAR_WIDTH - filled;
            write!(
                out,
                "{mark}{:>6}% {:█<filled$}{:·<empty$}",
                marks.apply(&numbers::fixed(percent, 1)),
                "",
                ""
            )?;
            if largest == Some(index) {
                out.write_all(" ◀ largest".as_bytes())?;
                largest = largest_below(Some((index, depth)));
            }
            out.write_all(b"\n")?;
        }
    }
    if nodes().any(|(index, ..)| {
        (0..layout.rows.len()).any(|bucket| {
            matches!(
                sheet.figure(bucket.into(), index.into()),
                Figure::Known { estimate: true, .. }
            )
        })
    }) {
        writeln!(
            out,
            "   ~ marks an estimate; --exact counts without multiplexing"
        )?;
    }
    Ok(())
}
