//! Checks pmu-events/ and compiles it, with any tree in `PMUCTL_BUILD_TABLES`, for src/built_in.rs.

// The modules are shared with the program, which uses more of them than this script does.
#![allow(dead_code, unused_imports)]

#[path = "pmu-events/compiler/mod.rs"]
mod compiler;
#[path = "src/grammar/mod.rs"]
mod grammar;
#[path = "src/table/mod.rs"]
mod table;
#[path = "src/text.rs"]
mod text;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{env, fs};

use anyhow::{Context, Result};

use compiler::facts::FactsFile;
use compiler::models::ModelsFile;
use table::{Image, Tree};

fn main() -> ExitCode {
    println!("cargo::rerun-if-changed=pmu-events");
    println!("cargo::rerun-if-env-changed=PMUCTL_BUILD_TABLES");
    // The tests run this script on tables of their own.
    if let Ok(script) = env::current_exe() {
        println!("cargo::rustc-env=PMUCTL_BUILD_SCRIPT={}", script.display());
    }
    match generate() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn generate() -> Result<()> {
    let out = PathBuf::from(env::var_os("OUT_DIR").context("cargo did not set OUT_DIR")?);
    let root = Path::new("pmu-events");

    let facts_text = table::files::read_text(&root.join("pmus.json"))?;
    let facts: FactsFile = serde_json::from_str(&facts_text).context("pmu-events/pmus.json")?;
    let models = ModelsFile::read(root)?;
    fs::write(
        out.join("facts.rs"),
        compiler::facts::source(&facts, &models),
    )?;

    let own = compiler::own_image(root, &models, &facts.corrections)?;
    fs::write(out.join("own.image"), &own)?;

    let added = match env::var_os("PMUCTL_BUILD_TABLES") {
        Some(dir) if !dir.is_empty() => {
            println!("cargo::rerun-if-changed={}", dir.display());
            let tree = Tree::open(Path::new(&dir))?;
            compiler::added_image(&tree, Image::leak(own), &facts.corrections)?
        }
        _ => table::image::compile(&[], &[]),
    };
    fs::write(out.join("added.image"), added)?;
    Ok(())
}
