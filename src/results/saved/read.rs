//! Reads a saved run, and tells a damaged one from a file of another kind.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use serde::Deserialize;

use super::document::{Damage, Document};
use super::{FORMAT, SavedRun, VERSION};

/// A run is read into memory whole, so there is a limit to its size.
const MAX_BYTES: u64 = 4 << 30;

/// This is the reason why a file could not be read as a saved run.
#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("not a saved run")]
    Foreign,
    #[error("it is in UTF-16, and a saved run is in UTF-8")]
    Utf16,
    #[error("the file is cut short")]
    Truncated,
    #[error("it has format version {0}, and this pmuctl reads up to version {VERSION}")]
    Newer(u64),
    #[error("it is a comparison in format version {0}, which is newer than this pmuctl")]
    NewerComparison(u64),
    #[error("the saved run is damaged")]
    Damaged(Damage),
    #[error("it is larger than the limit of {} GiB", MAX_BYTES >> 30)]
    TooLarge,
}

/// Reads a file, unless its start or its size shows that it holds no saved run.
pub(super) fn whole_file(path: &Path) -> Result<Vec<u8>, ReadError> {
    let file = File::open(path)?;
    let size = file.metadata()?.len();
    let mut reader = BufReader::new(file);
    // A look at the start spares reading all of some large file of another kind.
    match content(reader.fill_buf()?) {
        [] | [b'{', ..] => {}
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => return Err(ReadError::Utf16),
        _ => return Err(ReadError::Foreign),
    }
    if size > MAX_BYTES {
        return Err(ReadError::TooLarge);
    }
    // A pipe has no size, so the limit is checked again after reading.
    let mut bytes = Vec::with_capacity(size as usize);
    reader.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_BYTES {
        return Err(ReadError::TooLarge);
    }
    Ok(bytes)
}

impl SavedRun {
    pub fn parse(bytes: &[u8]) -> Result<Self, ReadError> {
        let bytes = content(bytes);
        let document: Document = match serde_json::from_slice(bytes) {
            Ok(document) => document,
            Err(detail) => return Err(diagnose(bytes, detail)),
        };
        check_identity(&document.format, document.version)?;
        document.into_run().map_err(ReadError::Damaged)
    }
}

/// A file without the byte-order mark and the white space that an editor may have put first.
pub(super) fn content(bytes: &[u8]) -> &[u8] {
    let unmarked = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    unmarked.trim_ascii_start()
}

fn check_identity(format: &str, version: u64) -> Result<(), ReadError> {
    if format != FORMAT {
        return Err(ReadError::Foreign);
    }
    match version {
        1..=VERSION => Ok(()),
        0 => Err(ReadError::Damaged(Damage::VersionZero)),
        _ => Err(ReadError::Newer(version)),
    }
}

/// These two keys are all that every version of the format is sure to have.
#[derive(Deserialize)]
pub(super) struct Identity {
    pub format: String,
    pub version: u64,
}

/// A file of another kind or a later version fails in some `detail` that is not the real reason.
fn diagnose(bytes: &[u8], detail: serde_json::Error) -> ReadError {
    match serde_json::from_slice(without_unfinished_number(bytes)) {
        Ok(Identity { format, version }) => match check_identity(&format, version) {
            Ok(()) => ReadError::Damaged(Damage::Json(detail)),
            Err(error) => error,
        },
        Err(error) if error.is_eof() => ReadError::Truncated,
        Err(error) if names_the_format(bytes) => ReadError::Damaged(Damage::Json(error)),
        Err(_) => ReadError::Foreign,
    }
}

/// The parser would call a number that is cut after its point or sign invalid, not unfinished.
fn without_unfinished_number(mut bytes: &[u8]) -> &[u8] {
    while let [rest @ .., b'.' | b'e' | b'E' | b'+' | b'-'] = bytes {
        bytes = rest;
    }
    bytes
}

/// Whether the format's name is near the start, where it is written.
fn names_the_format(bytes: &[u8]) -> bool {
    let mut near_the_start = bytes.windows(FORMAT.len()).take(256);
    near_the_start.any(|window| window == FORMAT.as_bytes())
}
