//! Reads the files of a tree within limits, whatever editor wrote them.

use std::fs;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde_json::error::Category;

use super::{Cause, Error};

/// Linux's largest table file is under 2 MiB.
pub const MAX_FILE_BYTES: u64 = 32 << 20;

/// The entries of `dir` in order of name, less hidden ones such as editors and macOS leave behind.
pub fn entries(dir: &Path) -> Result<Vec<PathBuf>, Error> {
    let mut paths = Vec::new();
    for entry in fs::read_dir(dir).map_err(|error| Error::new(dir, error))? {
        let entry = entry.map_err(|error| Error::new(dir, error))?;
        if !entry.file_name().as_encoded_bytes().starts_with(b".") {
            paths.push(entry.path());
        }
    }
    paths.sort();
    Ok(paths)
}

/// The JSON files directly in `dir`, in order of name.
pub fn json_files(dir: &Path) -> Result<Vec<PathBuf>, Error> {
    let mut files = entries(dir)?;
    files.retain(|file| {
        file.extension()
            .is_some_and(|end| end.eq_ignore_ascii_case("json"))
    });
    Ok(files)
}

/// Whether a file's name ends in something like `.jsn` or `.jason`. A backup's `.json~` is no slip.
pub fn is_misnamed_json(file: &Path) -> bool {
    let end = file.extension().unwrap_or_default().to_string_lossy();
    let end = end.to_ascii_lowercase();
    let is_word = end.chars().all(|c| c.is_ascii_alphanumeric());
    is_word && end != "json" && end.starts_with('j') && end.contains('s')
}

/// The topic of the events in `file`, which is its name with spaces between the words.
pub fn topic_of(file: &Path) -> String {
    let stem = file.file_stem().unwrap_or_default();
    stem.to_string_lossy().replace(['-', '_'], " ")
}

/// The text of `file`, without a byte-order mark.
pub fn read_text(file: &Path) -> Result<String, Error> {
    let metadata = fs::metadata(file).map_err(|error| Error::new(file, error))?;
    // Reading a pipe or a device might never end.
    if !metadata.is_file() {
        return Err(Error::new(file, Cause::NotRegularFile));
    }
    if metadata.len() > MAX_FILE_BYTES {
        return Err(Error::new(file, Cause::TooLarge));
    }
    let bytes = fs::read(file).map_err(|error| Error::new(file, error))?;
    let text = String::from_utf8(bytes).map_err(|_| Error::new(file, Cause::NotUtf8))?;
    match text.strip_prefix('\u{feff}') {
        Some(rest) => Ok(rest.to_owned()),
        None => Ok(text),
    }
}

pub fn read_json<T: DeserializeOwned>(file: &Path) -> Result<T, Error> {
    parse_json(file, &read_text(file)?)
}

/// `text` is that of `file`.
pub fn parse_json<T: DeserializeOwned>(file: &Path, text: &str) -> Result<T, Error> {
    serde_json::from_str(text).map_err(|error| Error::new(file, cause_of(error)))
}

fn cause_of(error: serde_json::Error) -> Cause {
    // serde_json tells its limit on nesting from a syntax error only in its message.
    if error.to_string().starts_with("recursion limit") {
        return Cause::TooDeep {
            line: error.line(),
            column: error.column(),
        };
    }
    match error.classify() {
        Category::Syntax | Category::Eof => Cause::NotJson(error),
        Category::Data | Category::Io => Cause::BadValue(error),
    }
}
