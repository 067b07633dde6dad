//! Everything built in has a description, and none is taken from Linux.

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::path::Path;

use serde_json::Value;

use crate::support::{Run, linux_tables_or_skip, pmuctl};

/// A Cortex-A53. It has no table, so it gets the architected events.
const UNKNOWN_MIDR: &str = "0x00000000410fd030";

/// The shortest run of words that counts as copied.
const RUN_LENGTH: usize = 8;

fn list(args: &[&str]) -> Vec<Value> {
    serde_json::from_str(&pmuctl(["list", "--json"]).args(args).succeed().stdout).unwrap()
}

/// The built-in models, and a CPU that has no table.
fn models() -> Vec<String> {
    let mut models = Vec::new();
    for model in list(&["--models"]) {
        if model["built_in"] == true {
            models.push(model["name"].as_str().unwrap().to_owned());
        }
    }
    models.push(UNKNOWN_MIDR.to_owned());
    models
}

/// The model's events, then its metrics and groups.
fn entries(model: &str) -> Vec<Value> {
    let mut entries = list(&["--deprecated", "--model", model]);
    entries.extend(list(&[
        "--deprecated",
        "--model",
        model,
        "--kind",
        "metric",
        "--kind",
        "group",
    ]));
    entries
}

fn description(entry: &Value) -> &str {
    entry["description"].as_str().unwrap_or_default()
}

fn descriptions_of(entries: &[Value]) -> Vec<String> {
    entries
        .iter()
        .map(|entry| description(entry).to_owned())
        .collect()
}

/// A group with no text of its own is listed with only the names of its metrics.
fn explains(text: &str) -> bool {
    text.contains(' ') && text.ends_with('.') && !text.starts_with("Metrics:")
}

/// The descriptions in every JSON file below `path`.
fn descriptions_in(path: &Path) -> Vec<String> {
    let mut descriptions = Vec::new();
    if path.is_dir() {
        for entry in fs::read_dir(path).unwrap() {
            descriptions.extend(descriptions_in(&entry.unwrap().path()));
        }
    } else if path
        .extension()
        .is_some_and(|extension| extension == "json")
    {
        let file: Value = serde_json::from_slice(&fs::read(path).unwrap()).unwrap();
        for field in description_fields(&file) {
            if let Some(text) = field.as_str() {
                descriptions.push(text.to_owned());
            }
        }
    }
    descriptions
}

fn description_fields(file: &Value) -> Vec<&Value> {
    // metricgroups.json maps each group's name to its description.
    if let Value::Object(groups) = file {
        return groups.values().collect();
    }
    let mut fields = Vec::new();
    for record in file.as_array().unwrap() {
        for (key, field) in record.as_object().unwrap() {
            if key.contains("Descr") {
                fields.push(field);
            }
        }
    }
    fields
}

/// Every run of words in `text`, with case and punctuation ignored. A name such as `ls_dispatch` is
/// one word.
fn runs(text: &str) -> Vec<String> {
    let text = text.to_lowercase();
    let words: Vec<&str> = text
        .split(|c: char| !c.is_alphanumeric() && c != '_')
        .filter(|word| !word.is_empty())
        .collect();
    words.windows(RUN_LENGTH).map(|run| run.join(" ")).collect()
}

/// The runs of words in `texts` that are also among `originals`.
fn copied_runs(texts: &[String], originals: &HashSet<String>) -> BTreeSet<String> {
    texts
        .iter()
        .flat_map(|text| runs(text))
        .filter(|run| originals.contains(run))
        .collect()
}

#[test]
fn every_built_in_event_metric_and_group_is_described_in_sentences() {
    let mut undescribed = Vec::new();
    for model in models() {
        let entries = entries(&model);
        for kind in ["hardware", "vendor", "metric", "group"] {
            assert!(
                entries.iter().any(|entry| entry["kind"] == kind),
                "{model} lists nothing of the kind {kind}"
            );
        }
        for entry in &entries {
            // What the kernel names in sysfs or tracefs is not built in.
            let is_built_in = entry["kind"] != "sysfs" && entry["kind"] != "tracepoint";
            if is_built_in && !explains(description(entry)) {
                undescribed.push(format!(
                    "{model}: {}: {}",
                    entry["name"], entry["description"]
                ));
            }
        }
    }
    assert!(undescribed.is_empty(), "{undescribed:#?}");
}

#[test]
#[ignore = "needs Linux's tables, and is slow"]
fn no_description_shares_eight_words_in_a_row_with_linux() {
    let Some(tables) = linux_tables_or_skip("all of it") else {
        return;
    };
    let linux: HashSet<String> = descriptions_in(&tables)
        .iter()
        .flat_map(|text| runs(text))
        .collect();

    let control = list(&["--tables", tables.to_str().unwrap(), "--model", "amdzen4"]);
    assert!(
        !copied_runs(&descriptions_of(&control), &linux).is_empty(),
        "Linux's own descriptions were not recognised"
    );

    let stored = descriptions_in(&Path::new(env!("CARGO_MANIFEST_DIR")).join("pmu-events"));
    assert!(!stored.is_empty());
    assert_eq!(
        copied_runs(&stored, &linux),
        BTreeSet::new(),
        "in pmu-events/"
    );
    for model in models() {
        let listed = descriptions_of(&entries(&model));
        assert_eq!(
            copied_runs(&listed, &linux),
            BTreeSet::new(),
            "listed for {model}"
        );
    }
}
