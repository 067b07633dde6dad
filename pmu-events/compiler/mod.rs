//! Puts the built-in tables together from the files of pmu-events/, whose README explains each.
//!
//! Linux's facts come first, then our own additions and corrections, and last our descriptions.
//! The build script and the refresh program both mount this module.

pub mod descriptions;
pub mod facts;
mod formulas;
pub mod models;
pub mod own;
pub mod store;

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Context, Result};

use crate::table::contents::Contents;
use crate::table::facts::Correction;
use crate::table::{Arch, Image, Kind, Mapping, Tree, image, mapfile};
use descriptions::Descriptions;
use models::ModelsFile;
use store::Store;

/// Reads all that is below `root`. Each `sys` folder is still a table of its own.
pub fn assemble(root: &Path) -> Result<Store> {
    let mut store = Store::read(&root.join("linux"))?;
    store.tables.push(Contents::new(Kind::Common, ""));
    own::apply_all(&root.join("own"), &mut store.tables)?;
    let descriptions = Descriptions::read(&root.join("descriptions"))?;
    for table in &mut store.tables {
        descriptions.fill_in(table);
    }
    descriptions::inherit_architected(&mut store.tables);
    Ok(store)
}

/// Compiles pmuctl's own tables.
pub fn own_image(root: &Path, models: &ModelsFile, corrections: &[Correction]) -> Result<Vec<u8>> {
    let store = assemble(root)?;
    let mut parsed = HashSet::new();
    for table in &store.tables {
        for metric in &table.metrics {
            let place = || format!("{}: {}", store::model_of(table), metric.name);
            formulas::check_syntax(metric, &mut parsed).with_context(place)?;
        }
    }
    let linux_rows: Vec<Mapping> = store
        .mapfiles
        .iter()
        .flat_map(|file| file.mappings())
        .collect();
    let mappings = models
        .mappings(&linux_rows, corrections)
        .context("pmu-events/models.json")?;
    Ok(image::compile(
        &mappings,
        &with_one_system_table(store.tables),
    ))
}

/// A machine may have the system PMUs of any `sys` folder, so the program searches them as one.
fn with_one_system_table(tables: Vec<Contents>) -> Vec<Contents> {
    let mut system = Contents::new(Kind::System(Arch::Arm64), "");
    let mut joined = Vec::new();
    for mut table in tables {
        if table.kind != system.kind {
            joined.push(table);
            continue;
        }
        system.events.append(&mut table.events);
        system.metrics.append(&mut table.metrics);
        for group in table.groups {
            if system.groups.iter().all(|known| known.name != group.name) {
                system.groups.push(group);
            }
        }
    }
    joined.push(system);
    joined
}

/// Compiles every table of a user's tree, each laid over its counterpart in `own`.
pub fn added_image(
    tree: &Tree,
    own: &'static Image,
    corrections: &[Correction],
) -> Result<Vec<u8>> {
    let mappings: Vec<Mapping> = tree.mappings().collect();
    let mut places: Vec<(Kind, &str)> = Vec::new();
    for row in &mappings {
        if !places.contains(&(Kind::Cpu(row.arch), row.folder)) {
            places.push((Kind::Cpu(row.arch), row.folder));
        }
    }
    for kind in [
        Kind::Architected(Arch::Arm64),
        Kind::System(Arch::Arm64),
        Kind::Common,
    ] {
        places.push((kind, ""));
    }

    let own_mappings: Vec<Mapping> = own.mappings().collect();
    let mut parsed = HashSet::new();
    let mut tables = Vec::new();
    for (kind, folder) in places {
        if !tree.has(kind, folder) {
            continue;
        }
        let mut table = tree.read(kind, folder)?;
        for doubt in &table.doubts.0 {
            println!("cargo::warning={doubt}");
        }
        for metric in &mut table.metrics {
            // The file will not be there when the program runs, and would keep tables from sharing.
            let file = metric.file.take().unwrap_or_default();
            let place = || format!("{file}: {}", metric.name);
            formulas::check_syntax(metric, &mut parsed).with_context(place)?;
        }
        if let Some(built_in) = own.table(kind, folder) {
            table.lay_over(built_in);
        } else if let Some(id) = mapfile::example_for(folder, &mappings, corrections)
            && let Some(own_folder) = mapfile::folder_for(&id, &own_mappings, corrections)
            && let Some(built_in) = own.table(kind, own_folder)
        {
            table.lay_over(built_in);
        }
        tables.push(table);
    }
    Ok(image::compile(&mappings, &tables))
}
