//! `mapfile.csv`: which CPUs use which folder. The first matching row wins.

use super::cpu_id::{Arch, X86Pattern};
use crate::text::{Printable, integer};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Mapping<'a> {
    pub arch: Arch,
    pub pattern: &'a str,
    /// Below the architecture's folder: `amdzen4`, `fujitsu/monaka`.
    pub folder: &'a str,
}

/// Whether this is Linux's header with its id or folder out of place, as then they are in every row.
fn is_rearranged(header: &csv::StringRecord) -> bool {
    let column = |name: &str| {
        header
            .iter()
            .position(|field| field.eq_ignore_ascii_case(name))
    };
    let has_no_folder = column("Filename").is_none() && column("EventType") == Some(2);
    has_no_folder
        || column("Family-model").is_some_and(|at| at != 0)
        || column("Filename").is_some_and(|at| at != 2)
}

/// Returns each row's pattern and folder, or the line and cause of the first mistake.
pub(super) fn parse(arch: Arch, text: &str) -> Result<Vec<(String, String)>, String> {
    let mut rows = Vec::new();
    for (number, line) in (1..).zip(
        text.lines()
            .flat_map(|line| line.split('\r'))
            .map(str::trim),
    ) {
        let mistake = |cause: String| format!("line {number}: {cause}");
        let mut reader = csv::ReaderBuilder::new()
            .has_headers(false)
            .trim(csv::Trim::All)
            .from_reader(line.as_bytes());
        let Some(record) = reader.records().next() else {
            continue;
        };
        let record = record.map_err(|error| mistake(error.to_string()))?;
        let pattern = &record[0];
        // Linux skips the first line unseen, which loses a row when the header was left out.
        // Every pattern has a digit, and no header does.
        let is_header =
            rows.is_empty() && !pattern.contains(|c: char| c.is_ascii_digit() || c == '*');
        if is_header && is_rearranged(&record) {
            return Err(mistake(
                "the columns must be Family-model, Version, Filename and EventType, in that order"
                    .into(),
            ));
        }
        if is_header || pattern.starts_with('#') || record.iter().all(str::is_empty) {
            continue;
        }
        let Some(folder) = record.get(2).filter(|folder| !folder.is_empty()) else {
            return Err(mistake(
                "expected CPU id, version, folder and type, with commas between them".into(),
            ));
        };
        let cause = match arch {
            Arch::X86 => X86Pattern::new(pattern)
                .err()
                .map(|error| format!("is not a regular expression: {error}")),
            Arch::Arm64 => integer(pattern)
                .is_none()
                .then(|| "is not a MIDR such as 0x00000000410fd0c0".to_owned()),
        };
        if let Some(cause) = cause {
            return Err(mistake(format!("`{}` {cause}", Printable(pattern))));
        }
        rows.push((
            pattern.to_owned(),
            folder.replace('\\', "/").trim_matches('/').to_owned(),
        ));
    }
    Ok(rows)
}
