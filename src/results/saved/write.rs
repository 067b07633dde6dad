//! Streams a run to its file, a frame to a line, so that a long run takes no more memory.
//!
//! ```text
//! { head, "runs":[                       create
//!   {"intervals":[ frame, frame ],       add, with each interval
//!    "total": frame }, ...               add, with the totals
//! ], tail }                              finish
//! ```

use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::time::SystemTime;

use serde::Serialize;

use super::file::WholeFile;
use super::record::record;
use super::{FORMAT, FrameKind, Machine, Rank, VERSION};
use crate::results::{Frame, Layout, Note, Sheet};

pub struct Saver {
    out: BufWriter<WholeFile>,
    /// What was added last.
    last: Option<FrameKind>,
}

impl Saver {
    pub fn create(
        path: &Path,
        command: &[String],
        host: &Machine,
        layout: &Layout,
        notes_before: &[Note],
    ) -> io::Result<Self> {
        let mut saver = Self {
            out: BufWriter::with_capacity(64 << 10, WholeFile::create(path)?),
            last: None,
        };
        let rank = Rank::from_environment();
        writeln!(
            saver.out,
            "{{\"format\":\"{FORMAT}\",\"version\":{VERSION},"
        )?;
        saver.field("pmuctl", env!("CARGO_PKG_VERSION"))?;
        saver.field(
            "started_unix",
            SystemTime::UNIX_EPOCH
                .elapsed()
                .map_or(0, |since| since.as_secs()),
        )?;
        saver.field("command", command)?;
        saver.field("subject", &layout.subject)?;
        saver.field("target", super::target::SavedTarget::from(&layout.target))?;
        saver.field("host", host)?;
        saver.field("rank", rank.map(|rank| rank.rank))?;
        saver.field("job_size", rank.and_then(|rank| rank.size))?;
        saver.field("aggregation", layout.aggregation)?;
        saver.field("buckets", &layout.rows)?;
        saver.field("events", &layout.columns)?;
        saver.field("metrics", &layout.metrics)?;
        saver.field("view", layout.view)?;
        saver.field("notes_before", notes_before)?;
        saver.out.write_all(b"\"runs\":[")?;
        Ok(saver)
    }

    fn field(&mut self, key: &str, value: impl Serialize) -> io::Result<()> {
        write!(self.out, "\"{key}\":")?;
        serde_json::to_writer(&mut self.out, &value)?;
        self.out.write_all(b",\n")
    }

    /// `sheet` must have been filled from `frame`.
    pub fn add(&mut self, kind: FrameKind, frame: &Frame, sheet: &Sheet) -> io::Result<()> {
        let opening = match (self.last.replace(kind), kind) {
            (None, _) => "\n{\"intervals\":[",
            (Some(FrameKind::Run), _) => ",\n{\"intervals\":[",
            (Some(FrameKind::Interval), FrameKind::Interval) => ",",
            (Some(FrameKind::Interval), FrameKind::Run) => "",
        };
        let (before, after) = match kind {
            FrameKind::Interval => ("\n", ""),
            FrameKind::Run => ("],\n\"total\":", "}"),
        };
        write!(self.out, "{opening}{before}")?;
        serde_json::to_writer(&mut self.out, &record(frame, sheet))?;
        self.out.write_all(after.as_bytes())
    }

    pub fn finish(mut self, notes_after: &[Note], exit_status: u8) -> io::Result<()> {
        // A repeat that broke off has intervals, but is left out of the totals.
        if self.last == Some(FrameKind::Interval) {
            self.out.write_all(b"],\n\"total\":null}")?;
        }
        self.out.write_all(b"\n],\n")?;
        self.field("notes_after", notes_after)?;
        writeln!(self.out, "\"exit_status\":{exit_status}}}")?;
        self.out.into_inner()?.commit()
    }
}
