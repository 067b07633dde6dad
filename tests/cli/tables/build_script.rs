//! The build script, run on a pmu-events/ of one toy model.

use std::fs;
use std::path::Path;
use std::process::Command;

use super::{EVENTS, MAPFILE, folder, toy};
use crate::support::{Ran, Run};

/// Runs the build script with `section` among our own files, and with the tree `added` to compile
/// in. Also gives the image that it made of that tree.
fn build(section: &str, added: Option<&Path>) -> (Ran, String) {
    let own = format!(r#"[{{"Models": ["toy"], {section}}}]"#);
    let root = folder(&[
        ("pmu-events/pmus.json", r#"{"Pmus": [], "Corrections": []}"#),
        ("pmu-events/models.json", r#"{"Rows": {}, "Nicknames": []}"#),
        ("pmu-events/linux/x86/mapfile.csv", MAPFILE),
        (
            "pmu-events/linux/x86/events/core.tsv",
            "Models\tName\tTerms\ntoy\ttoy.one\tevent=0xab\n",
        ),
        (
            "pmu-events/linux/x86/metrics.tsv",
            "Models\tName\tFormula\ntoy\trate\ttoy.one / 2\n",
        ),
        ("pmu-events/own/more.json", &own),
        ("pmu-events/descriptions/events/none.json", "[]"),
        ("pmu-events/descriptions/metrics/none.json", "[]"),
        ("pmu-events/descriptions/boxes.json", "{}"),
        ("pmu-events/descriptions/groups.json", "{}"),
        (
            "pmu-events/descriptions/tor-phrases.json",
            r#"{"Measures": [], "Requests": []}"#,
        ),
        (
            "pmu-events/descriptions/offcore-phrases.json",
            r#"{"Prefixes": [], "Requests": [], "Responses": []}"#,
        ),
    ]);
    let mut script = Command::new(env!("PMUCTL_BUILD_SCRIPT"));
    script
        .current_dir(root.path())
        .env("OUT_DIR", ".")
        .env("PMUCTL_BUILD_TABLES", added.unwrap_or(Path::new("")));
    let ran = script.run();
    let image = fs::read(root.path().join("added.image")).unwrap_or_default();
    (ran, String::from_utf8_lossy(&image).into_owned())
}

#[test]
fn a_mistake_in_our_own_files_fails_the_build_with_its_file_and_name() {
    let event = |keys: &str| format!(r#""Events": [{{"EventName": "bad", {keys}}}]"#);
    let metric = |keys: &str| format!(r#""Metrics": [{{"MetricName": "bad", {keys}}}]"#);
    for (section, cause) in [
        (
            event(r#""Terms": "event=", "Topic": "t""#),
            "toy: bad: `event` needs a value",
        ),
        (
            event(r#""Topic": "t""#),
            "toy: bad: a new event needs Terms",
        ),
        (event(r#""UMsk": "1""#), "unknown field `UMsk`"),
        (
            event(r#""Terms": "event=1", "Topic": "t", "ReplacedBy": "none""#),
            "toy: bad: ReplacedBy names the unknown event",
        ),
        (
            metric(r#""MetricExpr": "toy.one +""#),
            "toy: bad: expected a number",
        ),
        (
            metric(r#""MetricExpr": "toy.one / toy.two""#),
            "toy: bad: unknown event toy.two",
        ),
        (
            metric(r#""MetricExpr": "1", "MetricThreshold": "worse > 1""#),
            "toy: bad: unknown event worse",
        ),
        (
            metric(r#""ScaleUnit": "1%""#),
            "toy: bad: a new metric needs MetricExpr",
        ),
        (
            metric(r#""MetricExpr": "1", "ScaleUnit": "%""#),
            "toy: bad: ScaleUnit `%`",
        ),
        (
            r#""Order": ["bad"]"#.to_owned(),
            "toy: Order names the unknown metric bad",
        ),
    ] {
        let (ran, _) = build(&section, None);
        let expected = format!("own/more.json: {cause}");
        assert!(ran.code == 1 && ran.stderr.contains(&expected), "{ran:#?}");
    }

    let good = metric(r#""MetricExpr": "rate * toy.one / cycles / msr@tsc@""#);
    let (ran, _) = build(&format!(r#"{good}, "SysfsEvents": ["tsc"]"#), None);
    assert_eq!(ran.code, 0, "{ran:#?}");
}

#[test]
fn one_field_of_linuxs_metric_can_be_changed() {
    // The added image holds a copy of the built-in table that it is laid over.
    let added = toy(MAPFILE, "[]");
    let section = r#""Metrics": [{"MetricName": "rate", "ScaleUnit": "1furlongs"}]"#;
    let (ran, image) = build(section, Some(added.path()));
    assert!(
        image.contains("\0toy.one / 2\0") && image.contains("\x001furlongs\0"),
        "{ran:#?}"
    );
}

#[test]
fn the_build_compiles_in_the_tree_that_it_is_given() {
    let nothing = r#""Order": []"#;
    let good = toy(MAPFILE, &EVENTS.replace("toy.one", "toy.extra"));
    let (ran, image) = build(nothing, Some(good.path()));
    assert!(
        ran.code == 0 && image.contains("toy.extra") && image.contains("toy.one"),
        "{ran:#?}"
    );

    let bad = toy(MAPFILE, r#"[{"MetricName": "bad", "MetricExpr": "("}]"#);
    let (ran, _) = build(nothing, Some(bad.path()));
    assert!(
        ran.code == 1 && ran.stderr.contains("core.json: bad: "),
        "{ran:#?}"
    );
}
