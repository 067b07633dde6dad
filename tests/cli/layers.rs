//! Holds the source to the rules in docs/architecture.md.

use std::fs;
use std::path::{Path, PathBuf};

use regex_lite::Regex;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// The layers, in the order of the manual's table.
fn layers() -> Vec<String> {
    let manual = fs::read_to_string(format!("{ROOT}/docs/architecture.md")).unwrap();
    let (_, from_layers) = manual.split_once("## Layers").unwrap();
    let (section, _) = from_layers.split_once("\n## ").unwrap();
    let row = Regex::new(r"(?m)^\| `(\w+)/?` \|").unwrap();
    row.captures_iter(section)
        .map(|found| found[1].to_owned())
        .collect()
}

fn add_files(path: &Path, files: &mut Vec<PathBuf>) {
    if path.is_dir() {
        for entry in fs::read_dir(path).unwrap() {
            add_files(&entry.unwrap().path(), files);
        }
    } else if path.extension().is_some_and(|kind| kind == "rs") && !path.ends_with("tests.rs") {
        files.push(path.to_owned());
    }
}

/// Each file of a layer with its code, less its comments and its tests.
fn code_of(layer: &str) -> Vec<(PathBuf, String)> {
    let folder = Path::new(ROOT).join("src").join(layer);
    let mut files = Vec::new();
    add_files(
        &if folder.is_dir() {
            folder
        } else {
            folder.with_extension("rs")
        },
        &mut files,
    );
    let mut code = Vec::new();
    for file in files {
        let text = fs::read_to_string(&file).unwrap();
        let lines: Vec<&str> = text
            .lines()
            .take_while(|line| *line != "mod tests {")
            .filter(|line| !line.trim_start().starts_with("//"))
            .collect();
        code.push((file, lines.join("\n")));
    }
    code
}

fn assert_lacks(layer: &str, pattern: &str) {
    let pattern = Regex::new(pattern).unwrap();
    for (file, code) in code_of(layer) {
        assert_eq!(
            pattern.find(&code).map(|found| found.as_str()),
            None,
            "in {}",
            file.display()
        );
    }
}

#[test]
fn the_manual_lists_every_layer() {
    let mut in_source = Vec::new();
    for entry in fs::read_dir(format!("{ROOT}/src")).unwrap() {
        in_source.push(
            entry
                .unwrap()
                .path()
                .file_stem()
                .unwrap()
                .to_str()
                .unwrap()
                .to_owned(),
        );
    }
    in_source.retain(|name| !["lib", "main", "testing"].contains(&name.as_str()));
    in_source.sort();
    let mut in_manual = layers();
    in_manual.sort();
    assert_eq!(in_manual, in_source);
}

#[test]
fn a_layer_uses_only_those_above_it() {
    let layers = layers();
    for (at, layer) in layers.iter().enumerate() {
        for later in &layers[at + 1..] {
            assert_lacks(layer, &format!(r"crate::{later}\b"));
        }
    }
}

#[test]
fn only_the_command_prints_or_names_a_flag() {
    for layer in layers() {
        if layer != "cli" {
            assert_lacks(&layer, r#"\be?println!|["` ]--[a-z]{2,}|`pmuctl "#);
        }
    }
}
