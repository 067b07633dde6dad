//! What can be wrong with tables on disk.

use std::io;
use std::path::{Path, PathBuf};

use super::files::MAX_FILE_BYTES;
use crate::text::{Printable, listing};

/// A file or folder of tables cannot be used.
#[derive(Debug, thiserror::Error)]
#[error("{}: {cause}", file.display())]
pub struct Error {
    pub file: PathBuf,
    pub cause: Cause,
}

impl Error {
    pub fn new(file: &Path, cause: impl Into<Cause>) -> Self {
        Self {
            file: file.to_owned(),
            cause: cause.into(),
        }
    }
}

/// The reason why a file or folder of tables cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum Cause {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("no x86/mapfile.csv or arm64/mapfile.csv here")]
    NoMapfile,
    #[error("no mapfile.csv here has a row")]
    NoRows,
    #[error("not a regular file")]
    NotRegularFile,
    #[error("larger than the limit of {} MiB", MAX_FILE_BYTES >> 20)]
    TooLarge,
    #[error(
        "with this file the table needs over {} MiB of memory, which this process cannot have",
        needed_bytes >> 20
    )]
    OutOfMemory { needed_bytes: usize },
    #[error(
        "listing these tables needs over {} MiB of memory, which this process cannot have",
        needed_bytes >> 20
    )]
    TooLargeToList { needed_bytes: usize },
    #[error("not UTF-8 text")]
    NotUtf8,
    #[error("nested deeper than the limit of 128 levels at line {line} column {column}")]
    TooDeep { line: usize, column: usize },
    #[error("not valid JSON: {0}")]
    NotJson(serde_json::Error),
    /// The file is JSON, but a value in it has the wrong type or form.
    #[error("{0}")]
    BadValue(serde_json::Error),
    #[error("line {line}: {mistake}")]
    BadRow { line: u64, mistake: RowMistake },
    #[error("{}: {mistake}", Printable(label))]
    BadRecord {
        label: String,
        mistake: RecordMistake,
    },
}

/// A mistake in one row of a mapfile.
#[derive(Debug, thiserror::Error)]
pub enum RowMistake {
    #[error(transparent)]
    NotCsv(csv::Error),
    #[error("the columns must be Family-model, Version, Filename and EventType, in that order")]
    Rearranged,
    #[error("expected CPU id, version, folder and type, with commas between them")]
    NoFolder,
    #[error("`{}` is not a regular expression: {error}", Printable(pattern))]
    NotRegex {
        pattern: String,
        error: regex_lite::Error,
    },
    #[error(
        "`{}` has repeat counts far beyond the length of a CPU's id",
        Printable(pattern)
    )]
    TooCostly { pattern: String },
    #[error("`{}` is not a MIDR such as 0x00000000410fd0c0", Printable(pattern))]
    NotMidr { pattern: String },
}

/// A mistake in one event or metric of a JSON file.
#[derive(Debug, thiserror::Error)]
pub enum RecordMistake {
    #[error("{key} must be a string or a number")]
    NotScalar { key: &'static str },
    #[error("{key} is given twice with different values")]
    RepeatedKey { key: &'static str },
    #[error(
        "{key} is `{}`; expected a decimal number, or hex after 0x, of up to 64 bits",
        Printable(value)
    )]
    NotInteger { key: &'static str, value: String },
    #[error(
        "RetirementLatencyMean `{}` is not a number of cycles",
        Printable(value)
    )]
    BadLatency { value: String },
    #[error(
        "ScaleUnit `{}` must start with a number, as in 100% or 0.5MB/s",
        Printable(value)
    )]
    BadScaleUnit { value: String },
    #[error("ExtSel is too large")]
    ExtSelTooLarge,
    #[error("MSRIndex {index:#x} is not a register that perf events can set")]
    UnknownRegister { index: u64 },
    #[error("unknown key {}", listing(keys.iter().map(|key| Printable(key))))]
    UnknownKeys { keys: Vec<String> },
    #[error("ArchStdEvent names nothing in the JSON files beside mapfile.csv")]
    NotArchitected,
    #[error("has no EventCode")]
    NoCode,
    #[error("has a code but no EventName")]
    NoName,
    #[error("the name has a control character")]
    ControlCharacter,
    #[error("a metric needs both MetricName and MetricExpr")]
    HalfMetric,
    #[error("defined twice, with different codes")]
    DefinedTwice,
}
