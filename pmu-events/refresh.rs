//! Copies the facts in a Linux tree's tables into pmu-events/linux/, and lists what has no
//! description yet. Nothing else in pmu-events/ is changed.
//!
//! ```sh
//! cargo run --example refresh-tables -- LINUX_TREE [PMU_EVENTS]
//! ```

// The modules are shared with the program, which uses more of them than this one does.
#![allow(dead_code, unused_imports)]

mod compiler;
#[path = "../src/grammar/mod.rs"]
mod grammar;
#[path = "../src/table/mod.rs"]
mod table;
#[path = "../src/text.rs"]
mod text;

use std::collections::BTreeMap;
use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use compiler::descriptions::undescribed_groups;
use compiler::store::{self, model_of};
use table::contents::{Contents, Owner};
use table::{Arch, Kind, Mapping, Tree};

fn main() -> Result<()> {
    let arguments: Vec<PathBuf> = env::args_os().skip(1).map(PathBuf::from).collect();
    let root = match arguments.as_slice() {
        [_] => Path::new(env!("CARGO_MANIFEST_DIR")).join("pmu-events"),
        [_, root] => root.clone(),
        _ => bail!("usage: refresh-tables LINUX_TREE [PMU_EVENTS]"),
    };
    let tree = Tree::open(&arguments[0])?;

    // All is read before anything is written, so that a broken tree leaves the store as it was.
    let mut parts = Vec::new();
    for arch in Arch::ALL {
        let mut mappings: Vec<Mapping> = tree.mappings().collect();
        mappings.retain(|row| row.arch == arch && tree.has(Kind::Cpu(arch), row.folder));
        if !mappings.is_empty() {
            let tables = read_tables(&tree, arch, &mappings)?;
            parts.push((arch, mappings, tables));
        }
    }
    for (arch, mappings, tables) in &parts {
        store::write(&root.join("linux"), *arch, mappings, tables)?;
        report_unknown_keys(tables);
    }

    let assembled = compiler::assemble(&root).context("our files do not fit the new facts")?;
    report_undescribed(&assembled.tables);
    Ok(())
}

fn read_tables(tree: &Tree, arch: Arch, mappings: &[Mapping]) -> Result<Vec<Contents>> {
    let mut tables: Vec<Contents> = Vec::new();
    for row in mappings {
        if tables.iter().all(|table| table.folder != row.folder) {
            tables.push(tree.read(Kind::Cpu(arch), row.folder)?);
        }
    }
    tables.push(tree.read(Kind::Architected(arch), "")?);

    let arch_dir = tree.dir(Kind::System(arch), "");
    for file in tree.files(Kind::System(arch), "")? {
        let dir = file.parent().context("a file lies in a folder")?;
        let folder = dir.strip_prefix(&arch_dir)?.to_string_lossy();
        if tables.iter().all(|table| table.folder != folder) {
            tables.push(tree.read(Kind::System(arch), &folder)?);
        }
    }
    Ok(tables)
}

/// A key that the schema lacks may be a new term, without which the stored code would be wrong.
fn report_unknown_keys(tables: &[Contents]) {
    let mut examples = BTreeMap::new();
    for table in tables {
        for event in &table.events {
            if let Some(keys) = &event.unknown_keys {
                examples.insert(keys, format!("{} of {}", event.name, model_of(table)));
            }
        }
    }
    for (keys, example) in examples {
        eprintln!("warning: {keys} is not in schema.json and was left out, as in {example}");
    }
}

/// Prints a line for each name that lacks a text, with its kind and the models that have it.
fn report_undescribed(tables: &[Contents]) {
    let mut lacking: BTreeMap<String, Vec<String>> = BTreeMap::new();
    let mut add = |what: String, model: String| lacking.entry(what).or_default().push(model);
    for table in tables {
        for event in &table.events {
            if event.description.brief.is_empty() {
                add(
                    format!("event\t{}", event.name),
                    audience(table, &event.owner),
                );
            }
        }
        for metric in &table.metrics {
            if metric.brief.is_empty() {
                add(
                    format!("metric\t{}", metric.name),
                    audience(table, &metric.owner),
                );
            }
        }
        for group in undescribed_groups(table) {
            add(format!("group\t{group}"), model_of(table).to_owned());
        }
    }
    for (what, models) in &lacking {
        println!("{what}\t{}", models.join(" "));
    }
    eprintln!("Names with no description: {}.", lacking.len());
}

/// What a description's `Models` would have to list.
fn audience(table: &Contents, owner: &Owner) -> String {
    match owner.core_kind() {
        Some(kind) => format!("{}:{kind}", model_of(table)),
        None => model_of(table).to_owned(),
    }
}
