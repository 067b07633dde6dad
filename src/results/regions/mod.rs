//! Turns the totals of named regions into rows, however those totals were counted.
//!
//! A layout of regions has no rows, since each frame brings its own. Regions nest, so their rows
//! are never to be added up.

mod matching;
mod outline;
mod passes;

use std::collections::HashMap;
use std::sync::Arc;

pub use matching::RegionList;
pub use outline::outline;
pub use passes::add_pass;

use super::reading::Tally;
use super::row::RegionTask;
use super::{Aggregation, Frame, Layout, LayoutColumn, Row, RowRegion, Rows, Source};
use crate::table::generic::Tool;
use crate::time::Nanos;

/// The name of the column that says how often a region was called.
pub const CALLS: &str = "calls";

/// A split says how many rows a region gets.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Split {
    /// It has one row, for all of its threads.
    Summed,
    PerThread,
    PerProcess,
}

/// A region's total is what one thread counted in all of its finished calls of that region.
#[derive(Debug, Clone)]
pub struct RegionTotal {
    pub name: String,
    /// The region directly inside which all of these calls were made, if there is one.
    pub parent: Option<String>,
    /// This is `None` if the whole target was counted.
    pub thread: Option<RegionThread>,
    /// A call within a call of the same region is part of the outer one.
    pub calls: u64,
    /// The wall time inside the calls, if that is known.
    pub time: Option<Nanos>,
    /// There is one for each of the layout's columns. It is empty where the column has no counter in
    /// this pass, and [`not_counted`] where the counter missed anything.
    pub tallies: Vec<Tally>,
}

/// A region's thread is the thread in which some calls were made.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RegionThread {
    pub pid: u32,
    pub tid: u32,
    pub name: String,
}

/// The tally of a counter that missed some of a region. What it missed cannot be estimated, since
/// a call may be far shorter than a turn on the counters.
pub fn not_counted(time: Nanos) -> Tally {
    Tally {
        lost: time.max(Nanos(1)),
        sources: 1,
        ..Tally::default()
    }
}

/// The layout for the regions of a target that would otherwise have had `whole`. The columns keep
/// their places, and the calls follow them.
pub fn layout(whole: &Layout, aggregation: Aggregation) -> Layout {
    let mut layout = whole.with_rows(Rows::new());
    layout.aggregation = aggregation;
    for column in &mut layout.columns {
        column.source = match column.source {
            Source::Time(Tool::Duration) => Source::TimeInside,
            // Nothing counts these for a region, and the whole run's would pass for a region's.
            Source::Time(Tool::User | Tool::System) => Source::Counter,
            other => other,
        };
    }
    layout.columns.push(LayoutColumn {
        name: CALLS.to_owned(),
        spec: CALLS.to_owned(),
        unit: String::new(),
        scale: 1.0,
        shown: true,
        cgroup: None,
        source: Source::Calls,
        encodings: Vec::new(),
        pass: Default::default(),
    });
    layout
}

/// The frame of one pass, whose clock and cover have yet to be set. A region follows the one that
/// it is nested in, and otherwise they keep the order of `totals`.
pub fn frame(layout: &Layout, totals: &[RegionTotal], split: Split) -> Frame {
    let parents = agreed_parents(totals);
    let mut members: Vec<Vec<&RegionTotal>> = Vec::new();
    let mut positions = HashMap::new();
    for total in totals {
        let key = (&total.name, task_id(total, split));
        let position = *positions.entry(key).or_insert(members.len());
        if position == members.len() {
            members.push(Vec::new());
        }
        members[position].push(total);
    }
    // Threads keep the order of their births from run to run better than that of their markers.
    members.sort_by_key(|members| (parents[&members[0].name].rank, task_id(members[0], split)));

    let unordered: Rows = members
        .iter()
        .map(|members| row(members, parents[&members[0].name].parent, split))
        .collect();
    let mut rows = Rows::new();
    let mut cells = Vec::new();
    for (id, _) in outline(&unordered) {
        rows.push(unordered[id].clone());
        for (position, column) in layout.columns.iter().enumerate() {
            cells.push(cell(&members[id.index()], position, column.source));
        }
    }
    Frame::with_rows(Arc::new(rows), cells)
}

/// A placing says where among the others a region belongs.
struct Placing<'a> {
    /// How many other regions were met before it.
    rank: usize,
    parent: Option<&'a String>,
}

/// A region is nested in another only if that holds in every thread.
fn agreed_parents(totals: &[RegionTotal]) -> HashMap<&String, Placing<'_>> {
    let mut placings = HashMap::new();
    for total in totals {
        let rank = placings.len();
        let parent = total.parent.as_ref();
        let placing = placings
            .entry(&total.name)
            .or_insert(Placing { rank, parent });
        if placing.parent != parent {
            placing.parent = None;
        }
    }
    placings
}

fn task_id(total: &RegionTotal, split: Split) -> Option<u32> {
    let thread = total.thread.as_ref()?;
    match split {
        Split::Summed => None,
        Split::PerThread => Some(thread.tid),
        Split::PerProcess => Some(thread.pid),
    }
}

fn row(members: &[&RegionTotal], parent: Option<&String>, split: Split) -> Row {
    let mut region = RowRegion {
        name: members[0].name.clone(),
        parent: parent.cloned(),
        task: None,
    };
    let mut label = region.name.clone();
    if let Some(id) = task_id(members[0], split) {
        // A process is named after its main thread, if that was in the region.
        let threads = || members.iter().filter_map(|total| total.thread.as_ref());
        let namesake = threads().rfind(|thread| thread.tid == id);
        if let Some(thread) = namesake.or(threads().next()) {
            label += &format!("@{}-{id}", thread.name);
            region.task = Some(RegionTask {
                id,
                name: thread.name.clone(),
            });
        }
    }
    Row {
        region: Some(region),
        ..Row::new(label, members.len() as u32)
    }
}

fn cell(members: &[&RegionTotal], column: usize, source: Source) -> Tally {
    let mut sum = Tally::default();
    let has_calls = members.iter().any(|total| total.calls > 0);
    for total in members {
        let time = total.time.unwrap_or_default();
        let tally = match source {
            Source::Calls => Tally::exactly(total.calls, time),
            Source::TimeInside if total.time.is_none() => not_counted(time),
            Source::TimeInside => Tally::exactly(time.0, time),
            _ => total.tallies[column],
        };
        if source == Source::Calls || total.calls > 0 {
            sum.merge(&tally);
        } else if !has_calls && tally.sources > 0 {
            // No call ended, so nothing is known of what the region counted.
            sum = not_counted(time);
        }
    }
    sum
}
