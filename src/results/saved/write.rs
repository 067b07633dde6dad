//! Streams a run out, a frame to a line, so that a long run takes no more memory.
//!
//! ```text
//! { head, "runs":[                       new
//!   {"intervals":[ frame, frame ],       add, with each interval
//!    "total": frame }, ...               add, with the totals
//! ], tail }                              finish
//! ```

use std::io::{self, Write};

use serde::Serialize;

use super::record::Record;
use super::target::SavedTarget;
use super::{FORMAT, FrameKind, Machine, Rank, VERSION, VERSION_WITH_FIXED_ROWS};
use crate::results::{Aggregation, Frame, Layout, Note, Sheet};

/// A saved run's head is all that is known of it before counting starts.
pub struct Head<'a> {
    /// When it begins, in seconds since 1970.
    pub started: u64,
    pub command: &'a [String],
    pub host: &'a Machine,
    pub rank: Option<Rank>,
    pub layout: &'a Layout,
    pub notes_before: &'a [Note],
}

/// A saver writes a run as it is counted. What it wrote is valid JSON only once it has finished.
pub struct Saver<W> {
    out: W,
    last_added: Option<FrameKind>,
}

impl<W: Write> Saver<W> {
    pub fn new(mut out: W, head: &Head) -> io::Result<Self> {
        let is_by_process = head.layout.aggregation == Aggregation::Process;
        let version = if head.layout.rows.is_empty() || is_by_process {
            VERSION
        } else {
            VERSION_WITH_FIXED_ROWS
        };
        writeln!(out, "{{\"format\":\"{FORMAT}\",\"version\":{version},")?;
        let mut saver = Self {
            out,
            last_added: None,
        };
        let layout = head.layout;
        saver.field("pmuctl", env!("CARGO_PKG_VERSION"))?;
        saver.field("started_unix", head.started)?;
        saver.field("command", head.command)?;
        saver.field("subject", &layout.subject)?;
        saver.field("target", SavedTarget::from(&layout.target))?;
        saver.field("host", head.host)?;
        saver.field("rank", head.rank.map(|rank| rank.rank))?;
        saver.field("job_size", head.rank.and_then(|rank| rank.size))?;
        saver.field("aggregation", layout.aggregation)?;
        saver.field("buckets", &layout.rows)?;
        saver.field("events", &layout.columns)?;
        saver.field("metrics", &layout.metrics)?;
        saver.field("view", layout.view)?;
        saver.field("notes_before", head.notes_before)?;
        saver.out.write_all(b"\"runs\":[")?;
        Ok(saver)
    }

    /// `sheet` must have been filled from `frame`.
    pub fn add(&mut self, kind: FrameKind, frame: &Frame, sheet: &Sheet) -> io::Result<()> {
        let out = &mut self.out;
        match self.last_added {
            None => out.write_all(b"\n{\"intervals\":[")?,
            Some(FrameKind::Run) => out.write_all(b",\n{\"intervals\":[")?,
            Some(FrameKind::Interval) if kind == FrameKind::Interval => out.write_all(b",")?,
            Some(FrameKind::Interval) => {}
        }
        self.last_added = Some(kind);

        let record = Record::new(frame, sheet);
        match kind {
            FrameKind::Interval => {
                out.write_all(b"\n")?;
                serde_json::to_writer(out, &record)?;
            }
            FrameKind::Run => {
                out.write_all(b"],\n\"total\":")?;
                serde_json::to_writer(&mut *out, &record)?;
                out.write_all(b"}")?;
            }
        }
        Ok(())
    }

    /// Closes the document, and hands back the writer without flushing it.
    pub fn finish(mut self, notes_after: &[Note], exit_status: u8) -> io::Result<W> {
        // A repeat that broke off has intervals, but is left out of the totals.
        if self.last_added == Some(FrameKind::Interval) {
            self.out.write_all(b"],\n\"total\":null}")?;
        }
        self.out.write_all(b"\n],\n")?;
        self.field("notes_after", notes_after)?;
        writeln!(self.out, "\"exit_status\":{exit_status}}}")?;
        Ok(self.out)
    }

    fn field(&mut self, key: &str, value: impl Serialize) -> io::Result<()> {
        write!(self.out, "\"{key}\":")?;
        serde_json::to_writer(&mut self.out, &value)?;
        self.out.write_all(b",\n")
    }
}
