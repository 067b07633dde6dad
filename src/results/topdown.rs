//! The top-down metrics as a tree of shares.
//!
//! A layout has them in tree order, each followed by its children.

use super::{Layout, LayoutMetricId, RowId, Sheet};

/// A node is a metric at its place in the top-down tree.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Node {
    pub metric: LayoutMetricId,
    /// The top level has a depth of 0.
    pub depth: usize,
}

pub fn nodes(layout: &Layout) -> impl Iterator<Item = Node> {
    layout.metrics.iter_enumerated().filter_map(|(id, metric)| {
        Some(Node {
            metric: id,
            depth: metric.depth?.into(),
        })
    })
}

/// A node's share in percent.
pub fn percent(sheet: &Sheet, row: RowId, node: Node) -> Option<f64> {
    Some(in_percent(
        sheet,
        node,
        sheet.figure(row, node.metric).value()?,
    ))
}

/// How far off an estimated share may be, in percentage points.
pub fn margin(sheet: &Sheet, row: RowId, node: Node) -> Option<f64> {
    Some(in_percent(
        sheet,
        node,
        sheet.figure(row, node.metric).margin()?,
    ))
}

/// Most tables give a share in percent, but a few as a fraction.
fn in_percent(sheet: &Sheet, node: Node, amount: f64) -> f64 {
    if sheet.layout.metrics[node.metric].is_percentage {
        amount
    } else {
        100.0 * amount
    }
}

/// The child of `parent` with the largest share above 0. With no parent, the top level is searched.
pub fn largest_child(sheet: &Sheet, row: RowId, parent: Option<Node>) -> Option<Node> {
    let depth = parent.map_or(0, |parent| parent.depth + 1);
    let mut largest = None;
    let mut largest_share = 0.0;
    for node in nodes(&sheet.layout) {
        if parent.is_some_and(|parent| node.metric <= parent.metric) {
            continue;
        }
        if node.depth < depth {
            break;
        }
        let Some(share) = percent(sheet, row, node) else {
            continue;
        };
        if node.depth == depth && share > 0.0 && share >= largest_share {
            largest = Some(node);
            largest_share = share;
        }
    }
    largest
}
