//! Everything built in has a description, and none is taken from Linux.

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::path::Path;

use serde_json::Value;

use crate::support::{Run, pmuctl, reference};

/// A Cortex-A53. It has no table, so it gets the architected events.
const UNKNOWN_MIDR: &str = "0x00000000410fd030";

/// The shortest run of words that counts as copied.
const RUN: usize = 8;

fn list(args: &[&str]) -> Vec<Value> {
    serde_json::from_str(&pmuctl(["list", "--json"]).args(args).succeed().stdout).unwrap()
}

fn models() -> Vec<String> {
    let built_in = list(&["--models"])
        .into_iter()
        .filter(|model| model["built_in"] == true);
    built_in
        .map(|model| model["name"].as_str().unwrap().to_owned())
        .chain([UNKNOWN_MIDR.to_owned()])
        .collect()
}

/// The model's events, then its metrics and groups.
fn entries(model: &str) -> Vec<Value> {
    let kinds: [&[&str]; 2] = [&[], &["--kind", "metric", "--kind", "group"]];
    kinds
        .into_iter()
        .flat_map(|kinds| list(&[&["--deprecated", "--model", model], kinds].concat()))
        .collect()
}

fn description(entry: &Value) -> &str {
    entry["description"].as_str().unwrap_or_default()
}

/// A group with no text of its own is listed with only the names of its metrics.
fn explains(text: &str) -> bool {
    text.contains(' ') && text.ends_with('.') && !text.starts_with("Metrics:")
}

/// The descriptions in every JSON file below `path`.
fn descriptions_in(path: &Path) -> Vec<String> {
    if path.is_dir() {
        return fs::read_dir(path)
            .unwrap()
            .flat_map(|entry| descriptions_in(&entry.unwrap().path()))
            .collect();
    }
    if path.extension().is_none_or(|extension| extension != "json") {
        return Vec::new();
    }
    let file: Value = serde_json::from_slice(&fs::read(path).unwrap()).unwrap();
    let texts: Vec<&Value> = match &file {
        // metricgroups.json
        Value::Object(groups) => groups.values().collect(),
        records => {
            let fields = records
                .as_array()
                .unwrap()
                .iter()
                .flat_map(|record| record.as_object().unwrap());
            fields
                .filter(|(key, _)| key.contains("Descr"))
                .map(|(_, text)| text)
                .collect()
        }
    };
    texts
        .into_iter()
        .filter_map(Value::as_str)
        .map(str::to_owned)
        .collect()
}

/// Every run of words in `text`, with case and punctuation ignored. A name such as `ls_dispatch` is one word.
fn runs(text: &str) -> Vec<String> {
    let text = text.to_lowercase();
    let words: Vec<&str> = text
        .split(|c: char| !c.is_alphanumeric() && c != '_')
        .filter(|word| !word.is_empty())
        .collect();
    words.windows(RUN).map(|run| run.join(" ")).collect()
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
        // What the kernel names in sysfs or tracefs is not built in.
        let built_in = entries
            .iter()
            .filter(|entry| entry["kind"] != "sysfs" && entry["kind"] != "tracepoint");
        let faulty = built_in.filter(|entry| !explains(description(entry)));
        undescribed.extend(
            faulty.map(|entry| format!("{model}: {}: {}", entry["name"], entry["description"])),
        );
    }
    assert!(undescribed.is_empty(), "{undescribed:#?}");
}

#[test]
#[ignore = "needs the reference folder"]
fn no_description_shares_eight_words_in_a_row_with_linux() {
    let tables = reference().join("linux-pmu-events");
    let linux: HashSet<String> = descriptions_in(&tables)
        .iter()
        .flat_map(|text| runs(text))
        .collect();
    let shared = |texts: Vec<String>| -> BTreeSet<String> {
        texts
            .iter()
            .flat_map(|text| runs(text))
            .filter(|run| linux.contains(run))
            .collect()
    };
    let printed = |entries: Vec<Value>| {
        entries
            .iter()
            .map(|entry| description(entry).to_owned())
            .collect()
    };

    let control = list(&["--tables", tables.to_str().unwrap(), "--model", "amdzen4"]);
    assert!(
        !shared(printed(control)).is_empty(),
        "Linux's own descriptions were not recognised"
    );

    let stored = descriptions_in(&Path::new(env!("CARGO_MANIFEST_DIR")).join("pmu-events"));
    assert!(!stored.is_empty());
    assert_eq!(shared(stored), BTreeSet::new(), "in pmu-events/");
    for model in models() {
        assert_eq!(
            shared(printed(entries(&model))),
            BTreeSet::new(),
            "listed for {model}"
        );
    }
}
