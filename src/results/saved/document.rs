//! A saved run as it is parsed, and the checks that make it safe to use.

use std::borrow::Cow;
use std::sync::Arc;

use index_vec::IndexVec;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::target::SavedTarget;
use super::{FrameKind, Machine, Rank, SavedRun, VERSION_WITH_FIXED_ROWS, bucket, migrate};
use crate::events::AssumedLatency;
use crate::grammar::expr::Evaluator;
use crate::results::reading::Tally;
use crate::results::{
    Aggregation, Clock, Cover, Frame, Layout, LayoutColumn, LayoutColumnId, LayoutMetric, Note,
    Rows, View,
};

/// No sum of variances below this can overflow.
const MAX_VARIANCE: f64 = 1e200;

/// Damage is what is wrong with a file that is a saved run of a version that can be read.
#[derive(Debug)]
pub enum Damage {
    /// The JSON is malformed, or a key is missing or has the wrong type.
    Json(serde_json::Error),
    VersionZero,
    /// A metric refers to an event that the run does not have.
    DanglingOperand {
        metric: String,
    },
    NoRows,
    /// A task's parent is not one of the rows before it.
    DanglingParent,
    NoTotals,
    /// A frame has too many or too few entries.
    WrongFrameSize,
    /// A frame's counts do not follow the order of the rows and events.
    CountsOutOfOrder,
    ImpossibleVariance {
        event: String,
    },
}

/// A document is the whole of a saved run, with its keys as docs/formats.md lists them.
#[derive(Deserialize)]
pub(super) struct Document<'a> {
    pub format: String,
    pub version: u64,
    started_unix: u64,
    command: Vec<String>,
    subject: String,
    target: Option<SavedTarget>,
    host: Machine,
    rank: Option<u32>,
    job_size: Option<u32>,
    aggregation: Aggregation,
    buckets: Rows,
    events: IndexVec<LayoutColumnId, LayoutColumn>,
    metrics: Vec<SavedMetric>,
    view: View,
    notes_before: Vec<Note>,
    #[serde(borrow)]
    runs: Vec<SavedRepeat<'a>>,
    notes_after: Vec<Note>,
    exit_status: u8,
}

impl Document<'_> {
    pub fn into_run(self) -> Result<SavedRun, Damage> {
        let target = match self.target {
            Some(target) => target.into(),
            None => migrate::target(self.view, &self.subject),
        };
        let layout = Layout {
            target,
            subject: self.subject,
            aggregation: self.aggregation,
            rows: self.buckets,
            columns: self.events,
            metrics: self.metrics.into_iter().map(LayoutMetric::from).collect(),
            view: self.view,
        };
        check_layout(&layout)?;
        if self.version == VERSION_WITH_FIXED_ROWS && layout.rows.is_empty() {
            return Err(Damage::NoRows);
        }
        let size = self.job_size;
        Ok(SavedRun {
            started: self.started_unix,
            command: self.command,
            host: self.host,
            rank: self.rank.map(|rank| Rank { rank, size }),
            frames: frames(self.runs, &layout)?,
            layout,
            notes_before: self.notes_before,
            notes_after: self.notes_after,
            exit_status: self.exit_status,
        })
    }
}

/// A layout that comes from a file may point outside itself.
fn check_layout(layout: &Layout) -> Result<(), Damage> {
    for metric in &layout.metrics {
        if last_column_used(metric).is_some_and(|column| column >= layout.columns.len()) {
            let metric = metric.name.clone();
            return Err(Damage::DanglingOperand { metric });
        }
    }
    check_rows(&layout.rows)
}

fn check_rows(rows: &Rows) -> Result<(), Damage> {
    for (id, row) in rows.iter_enumerated() {
        if let Some(task) = &row.task
            && task.parent.is_some_and(|parent| parent >= id)
        {
            return Err(Damage::DanglingParent);
        }
    }
    Ok(())
}

fn last_column_used(metric: &LayoutMetric) -> Option<LayoutColumnId> {
    let mut last = metric.beside;
    for program in [&metric.formula, &metric.threshold].into_iter().flatten() {
        last = last.max(program.slots().max().map(LayoutColumnId::new));
    }
    last
}

fn frames(repeats: Vec<SavedRepeat>, layout: &Layout) -> Result<Vec<(FrameKind, Frame)>, Damage> {
    let mut frames = Vec::new();
    let mut has_totals = false;
    for repeat in repeats {
        for interval in repeat.intervals {
            frames.push((FrameKind::Interval, interval.into_frame(layout)?));
        }
        if let Some(total) = repeat.total {
            frames.push((FrameKind::Run, total.into_frame(layout)?));
            has_totals = true;
        }
    }
    if !has_totals {
        return Err(Damage::NoTotals);
    }
    Ok(frames)
}

/// This is a [`LayoutMetric`] as a file has it, where the newer keys may be left out.
#[derive(Deserialize)]
struct SavedMetric {
    name: String,
    bare_name: Option<String>,
    unit: String,
    is_percentage: Option<bool>,
    scale: f64,
    definition: String,
    typed: bool,
    formula: Option<Evaluator>,
    lacking: Option<String>,
    threshold: Option<Evaluator>,
    row: Option<usize>,
    cgroup: Option<String>,
    staggered: bool,
    #[serde(default)]
    assumed_latencies: Vec<AssumedLatency>,
    requested: bool,
    depth: Option<u8>,
}

impl From<SavedMetric> for LayoutMetric {
    fn from(saved: SavedMetric) -> Self {
        Self {
            bare_name: saved
                .bare_name
                .unwrap_or_else(|| migrate::bare_name(&saved.name).to_owned()),
            is_percentage: saved
                .is_percentage
                .unwrap_or_else(|| migrate::is_percentage(&saved.unit)),
            name: saved.name,
            unit: saved.unit,
            scale: saved.scale,
            definition: saved.definition,
            typed: saved.typed,
            formula: saved.formula,
            lacking: saved.lacking,
            threshold: saved.threshold,
            beside: saved.row.map(LayoutColumnId::new),
            cgroup: saved.cgroup,
            staggered: saved.staggered,
            assumed_latencies: saved.assumed_latencies,
            requested: saved.requested,
            depth: saved.depth,
        }
    }
}

/// A saved repeat is one run of the command. One that broke off has no total.
#[derive(Deserialize)]
struct SavedRepeat<'a> {
    #[serde(borrow)]
    intervals: Vec<SavedFrame<'a>>,
    total: Option<SavedFrame<'a>>,
}

/// This is what is read of a frame. Values and metrics are worked out again from the tallies.
#[derive(Deserialize)]
struct SavedFrame<'a> {
    clock: Clock,
    cover: Option<Cover>,
    buckets: Option<Rows>,
    #[serde(borrow)]
    counts: Vec<SavedCount<'a>>,
    metrics: Vec<IgnoredAny>,
}

impl SavedFrame<'_> {
    fn into_frame(mut self, layout: &Layout) -> Result<Frame, Damage> {
        if !layout.rows.is_empty() {
            return self.into_frame_of_rows(layout);
        }
        let rows = self.buckets.take().ok_or(Damage::NoRows)?;
        check_rows(&rows)?;
        let layout = layout.with_rows(rows);
        let mut frame = self.into_frame_of_rows(&layout)?;
        frame.rows = Some(Arc::new(layout.rows));
        Ok(frame)
    }

    /// `layout` must have the rows that the frame is of.
    fn into_frame_of_rows(self, layout: &Layout) -> Result<Frame, Damage> {
        let figures = layout.rows.len() * layout.metrics.len();
        if self.counts.len() != layout.cells() || self.metrics.len() != figures {
            return Err(Damage::WrongFrameSize);
        }
        let mut cells = Vec::with_capacity(layout.cells());
        for row in layout.rows.indices() {
            for (id, column) in layout.columns.iter_enumerated() {
                let count = &self.counts[layout.cell_index(row, id)];
                cells.push(count.checked_tally(&column.name, bucket(layout, row))?);
            }
        }
        Ok(Frame {
            clock: self.clock,
            cover: self.cover,
            cells,
            rows: None,
        })
    }
}

/// This is what is read of one event's entry in a frame.
#[derive(Deserialize)]
struct SavedCount<'a> {
    #[serde(borrow)]
    event: Cow<'a, str>,
    bucket: Option<Box<str>>,
    /// It may be null, but not left out.
    #[serde(deserialize_with = "Option::deserialize")]
    tally: Option<Tally>,
}

impl SavedCount<'_> {
    /// Its tally, if it is the entry for this event and bucket.
    fn checked_tally(&self, event: &str, bucket: Option<&str>) -> Result<Tally, Damage> {
        if self.event != event || self.bucket.as_deref() != bucket {
            return Err(Damage::CountsOutOfOrder);
        }
        let tally = self.tally.unwrap_or_default();
        if !(0.0..MAX_VARIANCE).contains(&tally.variance) {
            let event = event.to_owned();
            return Err(Damage::ImpossibleVariance { event });
        }
        Ok(tally)
    }
}
