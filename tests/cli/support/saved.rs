//! Reads saved runs, and makes new ones from a fixture.

use std::fs;
use std::path::Path;

use serde_json::Value;

use super::script::Folder;

/// A saved run that is never regenerated: it stands for the files that users have kept.
pub const FIXTURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/run-v1.json");

pub fn read_json(path: impl AsRef<Path>) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

/// Writes the fixture to `folder`, with other values at some JSON pointers.
pub fn write_fixture(folder: &Folder, name: &str, changes: &[(&str, Value)]) {
    let mut run = read_json(FIXTURE);
    for (place, value) in changes {
        *run.pointer_mut(place).unwrap() = value.clone();
    }
    fs::write(folder.join(name), run.to_string()).unwrap();
}
