//! The top-down tree, with a bar for each share.

use std::io::{self, Write};

use crate::cli::output::Out;
use crate::cli::output::numbers::{self, Punctuation};
use crate::cli::output::padding::{padded, widest};
use crate::results::topdown::{self, Node};
use crate::results::{Aggregation, Layout, RowId, Sheet};
use crate::text::Printable;

const BAR_WIDTH: usize = 20;
const MAX_NAME_WIDTH: usize = 80;

/// This draws a layout's top-down metrics, once for each row.
pub(super) struct Tree {
    /// Each node, with its name indented and padded.
    nodes: Vec<(Node, String)>,
}

impl Tree {
    /// Gives `None` if the layout has no top-down metrics.
    pub fn new(layout: &Layout) -> Option<Self> {
        let mut nodes = Vec::new();
        for node in topdown::nodes(layout) {
            let indent = "  ".repeat(node.depth);
            let name = Printable(&layout.metrics[node.metric].name);
            nodes.push((node, format!("{indent}{name}")));
        }
        if nodes.is_empty() {
            return None;
        }
        let width = widest(nodes.iter().map(|(_, name)| name)).min(MAX_NAME_WIDTH);
        for (_, name) in &mut nodes {
            *name = padded(name, width);
        }
        Some(Self { nodes })
    }

    pub fn draw(&self, sheet: &Sheet, marks: &Punctuation, out: &mut Out) -> io::Result<()> {
        let layout = &sheet.layout;
        for (id, row) in layout.rows.iter_enumerated() {
            out.write_all(b"\n")?;
            if layout.aggregation != Aggregation::Global {
                writeln!(out, " {}", Printable(&row.label))?;
            }
            self.draw_row(sheet, id, marks, out)?;
        }
        let mut rows = layout.rows.indices();
        if rows.any(|row| self.has_estimates(sheet, row)) {
            out.write_all(b"   ~ marks an estimate; --exact counts without multiplexing\n")?;
        }
        Ok(())
    }

    fn draw_row(
        &self,
        sheet: &Sheet,
        row: RowId,
        marks: &Punctuation,
        out: &mut Out,
    ) -> io::Result<()> {
        // The largest of the top level is pointed out, then its largest child, and so on down.
        let mut largest = topdown::largest_child(sheet, row, None);
        for (node, name) in &self.nodes {
            write!(out, "   {name} ")?;
            let Some(percent) = topdown::percent(sheet, row, *node) else {
                writeln!(out, "no value")?;
                continue;
            };
            let is_estimate = sheet.figure(row, node.metric).is_estimate();
            let mark = if is_estimate { '~' } else { ' ' };
            let share = marks.apply(&numbers::fixed(percent, 1));
            write!(out, "{mark}{share:>6}% ")?;
            draw_bar(percent, out)?;
            if let Some(margin) = topdown::margin(sheet, row, *node) {
                write!(out, " ±{}", marks.apply(&numbers::rounded_up(margin, 1)))?;
            }
            if sheet.layout.metrics[node.metric].assumes_latency() {
                out.write_all(b" (assumed latency)")?;
            }
            if largest == Some(*node) {
                write!(out, " ◀ largest")?;
                largest = topdown::largest_child(sheet, row, largest);
            }
            out.write_all(b"\n")?;
        }
        Ok(())
    }

    fn has_estimates(&self, sheet: &Sheet, row: RowId) -> bool {
        let mut nodes = self.nodes.iter();
        nodes.any(|(node, _)| sheet.figure(row, node.metric).is_estimate())
    }
}

fn draw_bar(percent: f64, out: &mut Out) -> io::Result<()> {
    let filled = (percent.clamp(0.0, 100.0) / 100.0 * BAR_WIDTH as f64).round() as usize;
    let empty = BAR_WIDTH - filled;
    write!(out, "{:█<filled$}{:·<empty$}", "", "")
}
