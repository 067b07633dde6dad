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

/// This is the largest of the losses that are siblings in the tree.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Largest {
    pub node: Node,
    pub doubt: Option<Doubt>,
}

/// A doubt is a reason why a sibling may in truth be larger than the largest.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Doubt {
    /// The error bars of the two overlap.
    CloseTo(Node),
    /// It has no value.
    Unknown(Node),
}

/// Whether a node is time well spent, and so no loss.
///
/// Its name is all that a saved run has of it. Fujitsu's are `commit_N`, for cycles that commit N
/// instructions.
pub fn is_useful_work(layout: &Layout, node: Node) -> bool {
    let name = layout.metrics[node.metric].bare_name.as_str();
    name.contains("retiring") || (name.starts_with("commit_") && !name.starts_with("commit_0"))
}

/// The largest loss of the top level, for the kind of core and the cgroup that `peer` is about.
pub fn largest_loss(sheet: &Sheet, row: RowId, peer: Node) -> Option<Largest> {
    let layout = &*sheet.layout;
    let scope = |node: Node| {
        let metric = &layout.metrics[node.metric];
        (metric.name.strip_prefix(&metric.bare_name), &metric.cgroup)
    };
    let is_rival = |node: &Node| {
        node.depth == 0 && scope(*node) == scope(peer) && !is_useful_work(layout, *node)
    };
    largest_of(sheet, row, || nodes(layout).filter(is_rival))
}

impl Largest {
    /// The largest of its children. A node that is in doubt is not followed further.
    pub fn within(self, sheet: &Sheet, row: RowId) -> Option<Self> {
        if self.doubt.is_some() {
            return None;
        }
        largest_of(sheet, row, || children(&sheet.layout, self.node))
    }
}

fn children(layout: &Layout, parent: Node) -> impl Iterator<Item = Node> {
    let later = nodes(layout).skip_while(move |node| node.metric <= parent.metric);
    let descendants = later.take_while(move |node| node.depth > parent.depth);
    descendants.filter(move |node| node.depth == parent.depth + 1)
}

/// The sibling with the largest share above 0.
fn largest_of<I: Iterator<Item = Node>>(
    sheet: &Sheet,
    row: RowId,
    siblings: impl Fn() -> I,
) -> Option<Largest> {
    let mut largest = None;
    let mut largest_share = 0.0;
    for node in siblings() {
        if let Some(share) = percent(sheet, row, node)
            && share > largest_share
        {
            largest = Some(node);
            largest_share = share;
        }
    }
    let node = largest?;
    let at_least = largest_share - margin(sheet, row, node).unwrap_or(0.0);
    let mut doubt = None;
    for rival in siblings().filter(|&rival| rival != node) {
        match percent(sheet, row, rival) {
            Some(share) if share + margin(sheet, row, rival).unwrap_or(0.0) <= at_least => {}
            Some(_) => doubt = Some(Doubt::CloseTo(rival)),
            None => doubt = Some(Doubt::Unknown(rival)),
        }
    }
    Some(Largest { node, doubt })
}
