//! Reads a saved run, and says plainly why a file is not one.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::record::bucket_label;
use super::{FORMAT, FrameKind, Machine, Rank, VERSION};
use crate::results::reading::Tally;
use crate::results::{
    Aggregation, Clock, Frame, Layout, LayoutColumn, LayoutMetric, Note, Row, Runs, View,
};

/// A run is read into memory whole.
const MAX_BYTES: u64 = 4 << 30;

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(
        "not a saved run; `pmuctl stat --save FILE` writes one (-o, -x and -j write other formats)"
    )]
    Foreign,
    #[error(
        "it is in UTF-16, and a saved run is in UTF-8; convert it with `iconv -f UTF-16 -t UTF-8`"
    )]
    Utf16,
    #[error("the file is cut short; copy it again, or repeat the run")]
    Truncated,
    #[error(
        "it has format version {0}, and this pmuctl reads up to version {VERSION}; upgrade pmuctl"
    )]
    Newer(u64),
    #[error("the saved run is damaged: {}; copy it again, or repeat the run", crate::text::Printable(.0))]
    Damaged(String),
    #[error("it is larger than the limit of {} GiB; save with a longer -I", MAX_BYTES >> 30)]
    TooLarge,
}

#[derive(Debug, Clone)]
pub struct Run {
    /// In seconds since 1970.
    pub started: u64,
    pub command: Vec<String>,
    pub host: Machine,
    pub rank: Option<Rank>,
    pub layout: Layout,
    pub notes_before: Vec<Note>,
    pub frames: Vec<(FrameKind, Frame)>,
    pub notes_after: Vec<Note>,
    pub exit_status: u8,
}

impl Run {
    pub fn open(path: &Path) -> Result<Self, ReadError> {
        let file = File::open(path)?;
        let size = file.metadata()?.len();
        let mut reader = BufReader::new(file);
        // A look at the start spares reading all of some large file of another kind.
        match content(reader.fill_buf()?) {
            [] | [b'{', ..] if size > MAX_BYTES => return Err(ReadError::TooLarge),
            [] | [b'{', ..] => {}
            [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => return Err(ReadError::Utf16),
            _ => return Err(ReadError::Foreign),
        }
        let mut bytes = Vec::with_capacity(size as usize);
        if reader.take(MAX_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_BYTES {
            return Err(ReadError::TooLarge);
        }
        Self::parse(&bytes)
    }

    pub fn parse(bytes: &[u8]) -> Result<Self, ReadError> {
        let bytes = content(bytes);
        let document: Document =
            serde_json::from_slice(bytes).map_err(|error| diagnose(bytes, &error))?;
        check_identity(&document.format, document.version)?;
        document.into_run().map_err(ReadError::Damaged)
    }

    pub fn frames(&self, wanted: FrameKind) -> impl Iterator<Item = &Frame> {
        self.frames
            .iter()
            .filter(move |(kind, _)| *kind == wanted)
            .map(|(_, frame)| frame)
    }

    pub fn runs(&self) -> Runs {
        let mut runs = Runs::new(&self.layout);
        self.frames(FrameKind::Run)
            .for_each(|frame| runs.add(frame, &self.layout));
        runs
    }
}

/// Less the byte-order mark and the white space that an editor may have put first.
fn content(bytes: &[u8]) -> &[u8] {
    bytes
        .strip_prefix("\u{feff}".as_bytes())
        .unwrap_or(bytes)
        .trim_ascii_start()
}

fn check_identity(format: &str, version: u64) -> Result<(), ReadError> {
    match version {
        _ if format != FORMAT => Err(ReadError::Foreign),
        VERSION => Ok(()),
        0 => Err(ReadError::Damaged("there is no version 0".into())),
        _ => Err(ReadError::Newer(version)),
    }
}

/// A file of another kind or a later version fails in some detail that is not the real reason.
fn diagnose(bytes: &[u8], detail: &serde_json::Error) -> ReadError {
    #[derive(Deserialize)]
    struct Identity {
        format: String,
        version: u64,
    }
    let names_us = bytes
        .windows(FORMAT.len())
        .take(256)
        .any(|window| window == FORMAT.as_bytes());
    // A number that is cut after its point or sign would be called invalid, not unfinished.
    let unfinished = bytes
        .iter()
        .rev()
        .take_while(|byte| b".eE+-".contains(byte))
        .count();
    match serde_json::from_slice(&bytes[..bytes.len() - unfinished]) {
        Ok(Identity { format, version }) => check_identity(&format, version)
            .err()
            .unwrap_or_else(|| ReadError::Damaged(detail.to_string())),
        Err(error) if error.is_eof() => ReadError::Truncated,
        Err(error) if names_us => ReadError::Damaged(error.to_string()),
        Err(_) => ReadError::Foreign,
    }
}

#[derive(Deserialize)]
struct Document<'a> {
    format: String,
    version: u64,
    started_unix: u64,
    command: Vec<String>,
    subject: String,
    target: Option<super::target::SavedTarget>,
    host: Machine,
    rank: Option<u32>,
    job_size: Option<u32>,
    aggregation: Aggregation,
    buckets: Vec<Row>,
    events: Vec<LayoutColumn>,
    metrics: Vec<LayoutMetric>,
    view: View,
    notes_before: Vec<Note>,
    #[serde(borrow)]
    runs: Vec<Repeat<'a>>,
    notes_after: Vec<Note>,
    exit_status: u8,
}

#[derive(Deserialize)]
struct Repeat<'a> {
    #[serde(borrow)]
    intervals: Vec<Record<'a>>,
    total: Option<Record<'a>>,
}

/// Values and metrics are worked out again from the tallies.
#[derive(Deserialize)]
struct Record<'a> {
    clock: Clock,
    #[serde(borrow)]
    counts: Vec<Count<'a>>,
    metrics: Vec<IgnoredAny>,
}

#[derive(Deserialize)]
struct Count<'a> {
    #[serde(borrow)]
    event: Cow<'a, str>,
    bucket: Option<Box<str>>,
    /// May be null, but not left out.
    #[serde(deserialize_with = "Option::deserialize")]
    tally: Option<Tally>,
}

impl Document<'_> {
    fn into_run(self) -> Result<Run, String> {
        let Self {
            subject,
            aggregation,
            buckets,
            events: columns,
            metrics,
            view,
            ..
        } = self;
        let layout = Layout {
            target: match self.target {
                Some(target) => target.into(),
                None => super::target::migrate(view, &subject),
            },
            subject,
            aggregation,
            rows: buckets.into(),
            columns: columns.into(),
            metrics: metrics.into(),
            view,
        };
        layout.check()?;
        let mut frames = Vec::new();
        for Repeat { intervals, total } in self.runs {
            let intervals = intervals
                .into_iter()
                .map(|record| (FrameKind::Interval, record));
            for (kind, record) in intervals.chain(total.map(|record| (FrameKind::Run, record))) {
                frames.push((kind, record.into_frame(&layout)?));
            }
        }
        if !frames.iter().any(|(kind, _)| *kind == FrameKind::Run) {
            return Err("it holds no totals".into());
        }
        Ok(Run {
            started: self.started_unix,
            command: self.command,
            host: self.host,
            rank: self.rank.map(|rank| Rank {
                rank,
                size: self.job_size,
            }),
            layout,
            notes_before: self.notes_before,
            frames,
            notes_after: self.notes_after,
            exit_status: self.exit_status,
        })
    }
}

impl Record<'_> {
    fn into_frame(self, layout: &Layout) -> Result<Frame, String> {
        if self.counts.len() != layout.cells()
            || self.metrics.len() != layout.rows.len() * layout.metrics.len()
        {
            return Err("a frame does not have one entry for each event and metric".into());
        }
        let columns = layout.columns.len();
        let tally = |(cell, count): (usize, &Count)| {
            let (name, tally) = (
                &layout.columns[cell % columns].name,
                count.tally.unwrap_or_default(),
            );
            if count.event != *name
                || count.bucket.as_deref() != bucket_label(layout, (cell / columns).into())
            {
                Err("a frame's counts are not in the order of the buckets and events".to_owned())
            } else if !(0.0..1e200).contains(&tally.variance) {
                Err(format!("{name} has an impossible variance"))
            } else {
                Ok(tally)
            }
        };
        Ok(Frame {
            clock: self.clock,
            cells: self
                .counts
                .iter()
                .enumerate()
                .map(tally)
                .collect::<Result<_, _>>()?,
        })
    }
}
