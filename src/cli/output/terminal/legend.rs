//! The marks that numbers carry, and the lines that explain them.

use std::io;

use super::pen::Pen;
use super::{INDENT, styles};

/// A mark is a sign on a number, or in place of one, that has to be explained.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mark {
    Estimate,
    ErrorBar,
    Incomplete,
    Unscaled,
    Noise,
    AssumedLatency,
    PastThreshold,
    Unknown,
    Inapplicable,
    PerCpuSecond,
}

impl Mark {
    const ALL: [Self; 10] = [
        Self::Estimate,
        Self::ErrorBar,
        Self::Incomplete,
        Self::Unscaled,
        Self::Noise,
        Self::AssumedLatency,
        Self::PastThreshold,
        Self::Unknown,
        Self::Inapplicable,
        Self::PerCpuSecond,
    ];

    pub fn sign(self) -> &'static str {
        match self {
            Self::Estimate => "~",
            Self::ErrorBar => "±",
            Self::Incomplete | Self::Unscaled => "≥",
            Self::Noise => "SE",
            Self::AssumedLatency => "*",
            Self::PastThreshold => "!",
            Self::Unknown => "?",
            Self::Inapplicable => "-",
            Self::PerCpuSecond => "/CPU-s",
        }
    }

    fn meaning(self) -> &'static str {
        match self {
            Self::Estimate => "an estimate: its events were not all counted all of the time",
            Self::ErrorBar => "how far off the estimate may be, at 95% confidence",
            Self::Incomplete => "incomplete: some of the time could not be counted or estimated",
            Self::Unscaled => "unscaled: only the part of the time that was counted",
            Self::Noise => "the standard error of the mean, which shows the noise between runs",
            Self::AssumedLatency => "rests on an assumed latency, from the CPU's table",
            Self::PastThreshold => "past the metric's threshold, and so worth a look",
            Self::Unknown => "not counted, or has no value",
            Self::Inapplicable => "does not apply to this row",
            Self::PerCpuSecond => "per second of CPU time, and not of elapsed time",
        }
    }
}

/// This is a set of marks.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Marks(u16);

impl Marks {
    pub fn insert(&mut self, mark: Mark) {
        self.0 |= 1 << mark as u16;
    }

    pub fn insert_all(&mut self, others: Self) {
        self.0 |= others.0;
    }

    pub fn contains(self, mark: Mark) -> bool {
        self.0 & (1 << mark as u16) != 0
    }
}

/// A legend explains the marks that have been used, each only once in a stream of intervals.
#[derive(Default)]
pub struct Legend {
    used: Marks,
    explained: Marks,
}

impl Legend {
    pub fn add(&mut self, mark: Mark) {
        self.used.insert(mark);
    }

    pub fn add_all(&mut self, marks: Marks) {
        self.used.insert_all(marks);
    }

    /// Whether a mark has been used since the legend was last written.
    pub fn has_news(&self) -> bool {
        self.used != self.explained
    }

    /// Writes a line for each mark that has not been explained yet.
    pub fn write(&mut self, pen: &mut Pen) -> io::Result<()> {
        for mark in Mark::ALL {
            if self.used.contains(mark) && !self.explained.contains(mark) {
                pen.move_to(INDENT)?;
                pen.put(styles::FAINT, mark.sign())?;
                pen.skip(1);
                pen.hang_here();
                pen.prose(styles::FAINT, mark.meaning())?;
                pen.end_line()?;
            }
        }
        self.explained = self.used;
        Ok(())
    }
}
