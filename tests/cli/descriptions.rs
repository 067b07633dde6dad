//! Everything built in has a description, and none is taken from Linux.

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use serde_json::Value;

use crate::support::{Run, linux_tables_or_skip, pmuctl};

/// A part that Arm has not made. It has no table, so it gets the architected events.
const UNKNOWN_MIDR: &str = "0x00000000410fdff0";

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
        add_strings(&file, &mut descriptions);
    }
    descriptions
}

/// Adds every string that could be a sentence. Formulas are facts, and may be the same as Linux's.
fn add_strings(value: &Value, strings: &mut Vec<String>) {
    match value {
        Value::String(text) => strings.push(text.clone()),
        Value::Array(items) => {
            for item in items {
                add_strings(item, strings);
            }
        }
        Value::Object(fields) => {
            for (key, field) in fields {
                if key != "MetricExpr" && key != "MetricThreshold" && key != "MetricGroup" {
                    add_strings(field, strings);
                }
            }
        }
        _ => {}
    }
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

    // A table that is not laid over one of ours keeps Linux's words.
    let tree = tempfile::tempdir().unwrap();
    let x86 = tree.path().join("x86");
    fs::create_dir(&x86).unwrap();
    fs::write(x86.join("mapfile.csv"), "AuthenticAMD-99-1,v1,copy,core").unwrap();
    symlink(tables.join("arch/x86/amdzen4"), x86.join("copy")).unwrap();
    let control = list(&["--tables", tree.path().to_str().unwrap(), "--model", "copy"]);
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
    // Phrases that are joined make new runs of words.
    let mut listed = BTreeSet::new();
    for model in models() {
        for text in descriptions_of(&entries(&model)) {
            // A group's text ends with the names of its metrics, which are Linux's.
            let words = text.split(" Metrics: ").next().unwrap();
            listed.insert(words.to_owned());
        }
    }
    assert_eq!(
        copied_runs(&Vec::from_iter(listed), &linux),
        BTreeSet::new(),
        "in listings"
    );
}

#[test]
fn texts_are_put_together_from_phrases_numbers_and_boxes() {
    for (model, name, parts) in [
        (
            "icelakex",
            "ocr.demand_data_rd.l3_miss",
            ["Demand data reads", "miss"],
        ),
        (
            "spr",
            "unc_cha_tor_inserts.ia_crd",
            ["Number of code reads", "(CHA)"],
        ),
        (
            "icelakex",
            "unc_iio_comp_buf_inserts.cmpd.part3",
            ["PCIe completions", "part 3 "],
        ),
        ("haswellx", "unc_r3_clockticks", ["An event of", "R3QPI"]),
    ] {
        let found = list(&["--model", model, name]);
        let text = description(&found[0]);
        assert!(
            parts.iter().all(|part| text.contains(part)),
            "{name}: {text}"
        );
    }
}

#[test]
fn the_system_pmus_events_and_metrics_are_described() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("pmu-events");
    let mut described = HashSet::new();
    for file in ["events/arm-system.json", "metrics/arm-system.json"] {
        let text = fs::read_to_string(root.join("descriptions").join(file)).unwrap();
        for entry in serde_json::from_str::<Vec<Value>>(&text).unwrap() {
            assert!(explains(entry["Text"].as_str().unwrap()), "{entry}");
            for model in entry["Models"].as_array().unwrap() {
                let name = entry["Name"].as_str().unwrap();
                described.insert(format!("{} {name}", model.as_str().unwrap()));
            }
        }
    }

    // They are listed only on a machine that has the PMU, so this reads the stored facts.
    let mut files = vec![root.join("linux/arm64/metrics.tsv")];
    for entry in fs::read_dir(root.join("linux/arm64/events")).unwrap() {
        files.push(entry.unwrap().path());
    }
    let mut stored = HashSet::new();
    for file in files {
        for line in fs::read_to_string(file).unwrap().lines() {
            let columns: Vec<&str> = line.split('\t').collect();
            for model in columns[0]
                .split(' ')
                .filter(|model| model.ends_with("/sys"))
            {
                stored.insert(format!("{model} {}", columns[1].to_lowercase()));
            }
        }
    }
    assert!(!stored.is_empty());
    assert_eq!(Vec::from_iter(stored.difference(&described)), [""; 0]);
}
