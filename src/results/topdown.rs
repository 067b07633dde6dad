//! The top-down metrics as a tree of shares.
//!
//! A layout has them in tree order, each followed by its children.

use super::reading::Value;
use super::{Layout, LayoutColumnId, LayoutMetricId, RowId, Sheet};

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
    /// The largest is an estimate with no error bar, so any sibling may be larger.
    NoErrorBar,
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
    let losses = || top_level(layout, peer).filter(|&node| !is_useful_work(layout, node));
    largest_of(sheet, row, losses)
}

/// Whether useful work has more than half, for the kind of core and the cgroup of `peer`.
pub fn is_mostly_useful(sheet: &Sheet, row: RowId, peer: Node) -> bool {
    let mut useful = 0.0;
    for node in top_level(&sheet.layout, peer) {
        if is_useful_work(&sheet.layout, node) {
            useful += percent(sheet, row, node).unwrap_or(0.0);
        }
    }
    useful > 50.0
}

/// The PMU that a node is about, where several kinds of core have a node of its name.
pub fn kind_of_core(layout: &Layout, node: Node) -> Option<&str> {
    let metric = &layout.metrics[node.metric];
    let after_name = metric.name.strip_prefix(&metric.bare_name)?;
    after_name.strip_prefix(" [")?.strip_suffix(']')
}

/// A layout has a top level for each kind of core and each cgroup. This is that of `peer`.
fn top_level(layout: &Layout, peer: Node) -> impl Iterator<Item = Node> {
    let scope = |node: Node| {
        (
            kind_of_core(layout, node),
            &layout.metrics[node.metric].cgroup,
        )
    };
    nodes(layout).filter(move |&node| node.depth == 0 && scope(node) == scope(peer))
}

impl Largest {
    /// The largest of its children, unless it is in doubt itself, or none of them explains it.
    pub fn within(self, sheet: &Sheet, row: RowId) -> Option<Self> {
        if self.doubt.is_some() {
            return None;
        }
        let child = largest_of(sheet, row, || children(&sheet.layout, self.node))?;
        let share_of_parent = percent(sheet, row, child.node)? / percent(sheet, row, self.node)?;
        (share_of_parent >= LEAST_EXPLANATION).then_some(child)
    }
}

/// The deeper levels need not add up to their parent, so the largest of them can be a trifle.
const LEAST_EXPLANATION: f64 = 0.2;

/// Whether the tree has a level under this node.
pub fn has_children(layout: &Layout, node: Node) -> bool {
    children(layout, node).next().is_some()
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
            Some(_) if lacks_error_bar(sheet, row, node) => doubt = Some(Doubt::NoErrorBar),
            Some(share) if share + margin(sheet, row, rival).unwrap_or(0.0) <= at_least => {}
            Some(_) => doubt = Some(Doubt::CloseTo(rival)),
            None => doubt = Some(Doubt::Unknown(rival)),
        }
    }
    Some(Largest { node, doubt })
}

/// Whether a share comes from estimated counts, and nothing says how far off it may be.
fn lacks_error_bar(sheet: &Sheet, row: RowId, node: Node) -> bool {
    let Some(formula) = &sheet.layout.metrics[node.metric].formula else {
        return false;
    };
    let mut cells = formula
        .slots()
        .filter_map(|slot| sheet.cell(row, LayoutColumnId::new(slot)));
    margin(sheet, row, node).is_none()
        && cells.any(|cell| matches!(cell.value, Value::Estimated { .. }))
}
