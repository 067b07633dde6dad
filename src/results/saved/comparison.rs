//! Saved comparisons: a saved run for each command that a comparison measured, in one document.

use std::io::{self, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::read::{self, Identity};
use super::{Damage, ReadError, SavedRun};
use crate::results::comparison::Label;

const FORMAT: &str = "pmuctl-comparison";
const VERSION: u64 = 1;

/// A saved side is one command's runs, with its place in the comparison that measured them. A
/// saved run by itself is read as the only side of a comparison.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SavedSide<Run = SavedRun> {
    #[serde(flatten)]
    pub label: Label,
    /// Which of the typed commands it comes from. A sweep makes several sides of one.
    pub operand: usize,
    /// Whether the comparison made all the runs that it was to make.
    pub finished: bool,
    pub run: Run,
}

/// This is the whole file. Each run in it is a document of its own, with its own version.
#[derive(Serialize, Deserialize)]
struct Document<Sides> {
    format: String,
    version: u64,
    sides: Sides,
}

/// Writes a comparison whose runs are in the form that a [`Saver`](super::Saver) gives them.
pub fn write_sides(out: &mut impl Write, sides: &[SavedSide<serde_json::Value>]) -> io::Result<()> {
    let document = Document {
        format: FORMAT.to_owned(),
        version: VERSION,
        sides,
    };
    let mut text = serde_json::to_vec(&document)?;
    text.push(b'\n');
    out.write_all(&text)
}

/// Reads a saved comparison or a saved run. There is at least one side.
pub fn open_sides(path: &Path) -> Result<Vec<SavedSide>, ReadError> {
    let bytes = read::whole_file(path)?;
    match SavedRun::parse(&bytes) {
        Ok(run) => Ok(vec![SavedSide::alone(run)]),
        Err(ReadError::Foreign) => parse_sides(read::content(&bytes)),
        Err(error) => Err(error),
    }
}

fn parse_sides(bytes: &[u8]) -> Result<Vec<SavedSide>, ReadError> {
    match serde_json::from_slice(bytes) {
        Ok(Identity { format, version }) if format == FORMAT => {
            if version > VERSION {
                return Err(ReadError::NewerComparison(version));
            }
        }
        _ => return Err(ReadError::Foreign),
    }
    let damaged = |error| ReadError::Damaged(Damage::Json(error));
    let document: Document<Vec<SavedSide<serde_json::Value>>> =
        serde_json::from_slice(bytes).map_err(damaged)?;
    if document.sides.is_empty() {
        return Err(ReadError::Damaged(Damage::NoTotals));
    }
    let mut sides = Vec::new();
    for side in document.sides {
        sides.push(SavedSide {
            run: SavedRun::parse(side.run.to_string().as_bytes())?,
            label: side.label,
            operand: side.operand,
            finished: side.finished,
        });
    }
    Ok(sides)
}

impl SavedSide {
    fn alone(run: SavedRun) -> Self {
        let command = if run.command.is_empty() {
            run.layout.subject.clone()
        } else {
            run.command.join(" ")
        };
        Self {
            label: Label {
                command,
                ..Label::default()
            },
            operand: 0,
            finished: true,
            run,
        }
    }
}
