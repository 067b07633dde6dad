//! What looks like a slip in a user's tables, but does not keep them from being read.

use std::mem::discriminant;
use std::path::{Path, PathBuf};

use crate::text::Printable;

/// A doubt is the first slip of one kind in a file or a folder.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[error("{}: {slip}", Printable(&path.display().to_string()))]
pub struct Doubt {
    pub path: PathBuf,
    pub slip: Slip,
    /// How many more of that kind it has.
    pub more: usize,
}

/// A slip is something that was probably meant to have an effect, and has none.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Slip {
    #[error("the mapfile sends CPUs to this folder, but it has no .json file")]
    NoFiles,
    #[error("not read, since its name does not end in .json")]
    MisnamedFile,
    #[error(
        "record {number} is skipped, since it has no EventName or MetricName, but the unknown key {}",
        Printable(keys)
    )]
    Nameless { number: usize, keys: String },
    #[error(
        "{} has the unknown key {}, which is ignored",
        Printable(label),
        Printable(keys)
    )]
    UnknownKeys { label: String, keys: String },
}

/// These are the doubts about one table, in the order in which its files were read.
#[derive(Debug, Clone, Default)]
pub struct Doubts(pub Vec<Doubt>);

impl Doubts {
    pub(super) fn add(&mut self, path: &Path, slip: Slip) {
        self.add_many(path, slip, 1);
    }

    /// Adds `count` slips of one kind, of which `first` is the first.
    pub(super) fn add_many(&mut self, path: &Path, first: Slip, count: usize) {
        match self.0.last_mut() {
            Some(last) if last.path == path && discriminant(&last.slip) == discriminant(&first) => {
                last.more += count;
            }
            _ => self.0.push(Doubt {
                path: path.to_owned(),
                slip: first,
                more: count - 1,
            }),
        }
    }
}
