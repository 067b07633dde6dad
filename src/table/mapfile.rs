//! `mapfile.csv`: which CPUs use which folder. The first matching row wins.

use std::path::Path;

use csv::StringRecord;

use super::error::RowMistake;
use super::facts::Correction;
use super::files::read_text;
use super::limits::Budget;
use super::pattern::X86Pattern;
use super::{Arch, Cause, CpuId, Error};
use crate::text::integer;

const PATTERN_COLUMN: usize = 0;
const FOLDER_COLUMN: usize = 2;
/// About what a row takes beside its text, here and in a list of mappings.
const BYTES_OF_ROW: usize = 200;

/// One row of a mapfile, which sends the CPUs that match a pattern to a folder.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Mapping<'a> {
    pub arch: Arch,
    pub pattern: &'a str,
    /// The folder is below the architecture's: `amdzen4`, `fujitsu/monaka`.
    pub folder: &'a str,
}

/// The folder that `mappings` give to a CPU, after `corrections`.
///
/// The first matching row decides, even if its folder is missing: a later row is another CPU's.
pub fn folder_for<'a>(
    id: &CpuId,
    mappings: &[Mapping<'a>],
    corrections: &[Correction<'a>],
) -> Option<&'a str> {
    let row = mappings
        .iter()
        .find(|row| row.arch == id.arch() && id.matches(row.pattern));
    let mapped = row.map(|row| row.folder);
    for correction in corrections {
        if correction.wrong == mapped && id.matches(correction.cpus) {
            return Some(correction.right);
        }
    }
    mapped
}

/// A CPU that `mappings` send to `folder`, so that a table's name can stand for a CPU.
pub fn example_for(
    folder: &str,
    mappings: &[Mapping<'_>],
    corrections: &[Correction<'_>],
) -> Option<CpuId> {
    let gets_folder = |id: &CpuId| folder_for(id, mappings, corrections) == Some(folder);
    let mut rows = mappings.iter().filter(|row| row.folder == folder);
    rows.find_map(|row| CpuId::example(row.arch, row.pattern, gets_folder))
}

/// The rows of one architecture's mapfile.
#[derive(Debug)]
pub struct Mapfile {
    arch: Arch,
    rows: Vec<Row>,
}

/// A [`Mapping`] that owns its text.
#[derive(Debug)]
struct Row {
    pattern: String,
    folder: String,
}

impl Mapfile {
    /// Reads `ARCH/mapfile.csv` below `root`, for each architecture that has one.
    pub fn all_in(root: &Path) -> Result<Vec<Self>, Error> {
        let mut mapfiles = Vec::new();
        for arch in Arch::ALL {
            let file = root.join(arch.folder()).join("mapfile.csv");
            if file.exists() {
                let mapfile = Self::parse(arch, &read_text(&file)?);
                mapfiles.push(mapfile.map_err(|cause| Error::new(&file, cause))?);
            }
        }
        Ok(mapfiles)
    }

    pub(super) fn parse(arch: Arch, text: &str) -> Result<Self, Cause> {
        let plain = without_comments(text);
        let mut reader = csv::ReaderBuilder::new()
            .has_headers(false)
            .flexible(true)
            .trim(csv::Trim::All)
            .from_reader(plain.as_bytes());
        let mut mapfile = Self {
            arch,
            rows: Vec::new(),
        };
        let mut record = StringRecord::new();
        let mut budget = Budget::default();
        loop {
            let rows_before = mapfile.rows.len();
            let line = reader.position().line();
            let added = match reader.read_record(&mut record) {
                Ok(true) => mapfile.add(&record),
                Ok(false) => return Ok(mapfile),
                Err(error) => Err(RowMistake::NotCsv(error)),
            };
            added.map_err(|mistake| Cause::BadRow { line, mistake })?;
            if mapfile.rows.len() > rows_before {
                budget.charge(BYTES_OF_ROW + record.as_slice().len())?;
            }
        }
    }

    fn add(&mut self, record: &StringRecord) -> Result<(), RowMistake> {
        let pattern = &record[PATTERN_COLUMN];
        if record.iter().all(str::is_empty) || pattern.starts_with('#') {
            return Ok(());
        }
        // Linux skips the first line unseen, which loses a row when the header was left out.
        // Every pattern has a digit or a star, and no header does.
        if self.rows.is_empty() && !pattern.contains(|c: char| c.is_ascii_digit() || c == '*') {
            return check_header(record);
        }
        let folder = record.get(FOLDER_COLUMN).unwrap_or_default();
        if folder.is_empty() {
            return Err(RowMistake::NoFolder);
        }
        check_pattern(self.arch, pattern)?;
        self.rows.push(Row {
            pattern: pattern.to_owned(),
            folder: folder.replace('\\', "/").trim_matches('/').to_owned(),
        });
        Ok(())
    }

    pub fn mappings(&self) -> impl Iterator<Item = Mapping<'_>> {
        self.rows.iter().map(|row| Mapping {
            arch: self.arch,
            pattern: &row.pattern,
            folder: &row.folder,
        })
    }
}

/// Gives every line one ending, and turns comments and blank lines into empty rows. The CSV reader
/// would skip them without counting, and a quote in a comment would swallow the lines after it.
fn without_comments(text: &str) -> String {
    let mut plain = String::new();
    for line in text.lines().flat_map(|line| line.split('\r')) {
        let line = line.trim();
        if line.is_empty() || line.starts_with('#') {
            plain.push(',');
        } else {
            plain.push_str(line);
        }
        plain.push('\n');
    }
    plain
}

/// If Linux's header has its id or its folder out of place, then so has every row.
fn check_header(header: &StringRecord) -> Result<(), RowMistake> {
    let column = |name: &str| {
        header
            .iter()
            .position(|field| field.eq_ignore_ascii_case(name))
    };
    let is_id_misplaced = column("Family-model").is_some_and(|at| at != PATTERN_COLUMN);
    let is_folder_misplaced = match column("Filename") {
        Some(at) => at != FOLDER_COLUMN,
        None => column("EventType") == Some(FOLDER_COLUMN),
    };
    if is_id_misplaced || is_folder_misplaced {
        return Err(RowMistake::Rearranged);
    }
    Ok(())
}

/// Checks that `pattern` is a regular expression on x86, and a MIDR on arm64.
pub fn check_pattern(arch: Arch, pattern: &str) -> Result<(), RowMistake> {
    match arch {
        Arch::X86 => match X86Pattern::new(pattern) {
            Ok(_) => Ok(()),
            // regex_lite tells its limit from a syntax error only in its message.
            Err(error) if error.to_string().contains("size limit") => Err(RowMistake::TooCostly {
                pattern: pattern.to_owned(),
            }),
            Err(error) => Err(RowMistake::NotRegex {
                pattern: pattern.to_owned(),
                error,
            }),
        },
        Arch::Arm64 => match integer(pattern) {
            Some(_) => Ok(()),
            None => Err(RowMistake::NotMidr {
                pattern: pattern.to_owned(),
            }),
        },
    }
}
