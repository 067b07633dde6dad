//! The top-down tree, with a bar for each share and a pointer at the bottleneck.

use std::io;

use super::amount::{self, Amount, Precision};
use super::legend::Legend;
use super::pen::{PLAIN, Pen, width_of};
use super::{INDENT, Look, styles};
use crate::cli::output::numbers;
use crate::results::topdown::{self, Node};
use crate::results::{Aggregation, Layout, RowId, Sheet, When};
use crate::text::Printable;

const GAP: usize = 2;
const POINTER: &str = "◀ bottleneck";
const SHORTEST_BAR: usize = 10;
const LONGEST_BAR: usize = 50;

/// A tree draws a layout's top-down metrics, once for each row.
pub struct Tree {
    /// Each node, with its name escaped.
    nodes: Vec<(Node, String)>,
    /// The width of the widest name, with its indent.
    widest_name: usize,
}

/// These are the places where a tree's columns end on one screen.
struct Stops {
    name_end: usize,
    share_end: usize,
    bar_start: usize,
    bar_length: usize,
}

impl Tree {
    /// Gives `None` if the layout has no top-down metrics.
    pub fn new(layout: &Layout) -> Option<Self> {
        // A hybrid CPU's table mixes the trees of its kinds of core, which are drawn apart.
        let mut by_kind = Vec::new();
        let mut scope = (&None, None);
        for node in topdown::nodes(layout) {
            let metric = &layout.metrics[node.metric];
            if node.depth == 0 {
                scope = (&metric.cgroup, topdown::kind_of_core(layout, node));
            }
            by_kind.push((scope, node));
        }
        by_kind.sort_by_key(|&(scope, _)| scope);
        let mut nodes = Vec::new();
        for (_, node) in by_kind {
            let metric = &layout.metrics[node.metric];
            nodes.push((node, super::names::in_cgroup(&metric.name, &metric.cgroup)));
        }
        let widths = nodes
            .iter()
            .map(|(node, name)| indent(*node) + width_of(name));
        let widest_name = widths.max()?;
        Some(Self { nodes, widest_name })
    }

    /// `has_time` says whether an interval's time has been written already.
    pub fn draw(
        &self,
        sheet: &Sheet,
        has_time: bool,
        look: &Look,
        legend: &mut Legend,
        pen: &mut Pen,
    ) -> io::Result<()> {
        let stops = self.stops(sheet, look, pen.width);
        if sheet.when == When::Interval && !has_time {
            let time = amount::timestamp(sheet.clock.elapsed, &look.punctuation);
            pen.put(PLAIN, format_args!("{time:>7} s"))?;
            pen.end_line()?;
        }
        let mut is_first = true;
        for (id, row) in sheet.layout.rows.iter_enumerated() {
            if super::is_hidden(sheet, id) {
                continue;
            }
            if !is_first {
                pen.end_line()?;
            }
            is_first = false;
            if sheet.layout.aggregation != Aggregation::Global {
                pen.put(styles::HEADING, Printable(&row.label))?;
                pen.end_line()?;
            }
            self.draw_row(sheet, id, &stops, look, legend, pen)?;
        }
        Ok(())
    }

    fn stops(&self, sheet: &Sheet, look: &Look, width: usize) -> Stops {
        let mut widest_share = "no value".len();
        let mut widest_tail = 0;
        for row in sheet.layout.rows.indices() {
            for &(node, _) in &self.nodes {
                let amount = share(sheet, row, node, look);
                widest_share = widest_share.max(width_of(amount.number));
                let error_bar = match width_of(amount.error_bar) {
                    0 => 0,
                    width => width + 1,
                };
                widest_tail = widest_tail.max(amount.flag().len() + error_bar);
            }
        }
        let others = GAP + widest_share + widest_tail + GAP + 1 + width_of(POINTER);
        let room = width.saturating_sub(others);
        let name_end = self.widest_name.min(room.saturating_sub(SHORTEST_BAR));
        let share_end = name_end + GAP + widest_share;
        Stops {
            name_end,
            share_end,
            bar_start: share_end + widest_tail + GAP,
            bar_length: (room - name_end).min(LONGEST_BAR),
        }
    }

    fn draw_row(
        &self,
        sheet: &Sheet,
        row: RowId,
        stops: &Stops,
        look: &Look,
        legend: &mut Legend,
        pen: &mut Pen,
    ) -> io::Result<()> {
        // The largest loss of the top level is pointed out, then its largest child, and so on down.
        let mut on_path = None;
        for (node, name) in &self.nodes {
            if node.depth == 0 {
                on_path = topdown::largest_loss(sheet, row, *node);
            }
            let is_on_path = on_path.is_some_and(|largest| largest.node == *node);
            pen.move_to(indent(*node))?;
            pen.hang_here();
            pen.put(styles::NAME, name)?;
            pen.move_to(stops.name_end)?;
            let amount = share(sheet, row, *node, look);
            pen.put_right(stops.share_end, amount.style, amount.number)?;
            amount.write_tail(legend, pen)?;

            if let Some(percent) = topdown::percent(sheet, row, *node) {
                let style = if is_on_path {
                    styles::ALARM
                } else if topdown::is_useful_work(&sheet.layout, *node) {
                    styles::METRIC
                } else {
                    PLAIN
                };
                pen.move_to(stops.bar_start)?;
                draw_bar(percent, stops.bar_length, style, pen)?;
            }
            if let Some(largest) = on_path
                && is_on_path
            {
                on_path = largest.within(sheet, row);
                let pointer = match (on_path, largest.doubt) {
                    (Some(_), _) => "◀",
                    (None, None) => POINTER,
                    (None, Some(_)) => "◀ perhaps",
                };
                pen.skip(1);
                pen.put(styles::ALARM, pointer)?;
            }
            pen.end_line()?;
        }
        Ok(())
    }
}

fn indent(node: Node) -> usize {
    INDENT * (node.depth + 1)
}

/// A node's share in percent, with one decimal.
fn share(sheet: &Sheet, row: RowId, node: Node, look: &Look) -> Amount {
    let Some(percent) = topdown::percent(sheet, row, node) else {
        return Amount::in_words("no value");
    };
    let punctuation = &look.punctuation;
    let metric = &sheet.layout.metrics[node.metric];
    let mut amount = Amount::marked_like(sheet.figure(row, node.metric), metric);
    let digits = if percent.abs() < 1e4 {
        punctuation.apply(&numbers::fixed(percent, 1))
    } else {
        amount::real(percent, Precision::Short, punctuation)
    };
    numbers::push(&mut amount.number, format_args!("{digits}%"));
    if let Some(margin) = topdown::margin(sheet, row, node) {
        let margin = punctuation.apply(&numbers::rounded_up(margin, 1));
        amount.error_bar = numbers::digits(format_args!("±{margin}"));
    }
    amount
}

fn draw_bar(percent: f64, length: usize, style: anstyle::Style, pen: &mut Pen) -> io::Result<()> {
    let filled = (percent.clamp(0.0, 100.0) / 100.0 * length as f64).round() as usize;
    let empty = length - filled;
    pen.put(style, format_args!("{:█<filled$}", ""))?;
    pen.put(styles::FAINT, format_args!("{:·<empty$}", ""))
}
