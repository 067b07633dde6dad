//! Saved runs as sides, and what `compare --save` keeps.

use std::fs;

use serde_json::json;

use super::{document, measurement, with_saved_work};
use crate::support::script::Folder;
use crate::support::{Run, WORK, csv_rows};

#[test]
fn any_side_may_be_a_saved_run_whatever_its_file_is_like() {
    let folder = with_saved_work(&[("a.json", 100), ("b", 150)]);
    let script = r#"cp b 'with space'; cp b executable; chmod +x executable
        cat b | pmuctl compare --json -r 1 './work 50' a.json b 'with space' ./executable /dev/stdin"#;
    let ran = folder.sh(script).succeed();
    for (index, percent) in [(1, 100.0), (2, 200.0), (3, 200.0), (4, 200.0), (5, 200.0)] {
        assert_eq!(measurement(&ran, index, WORK)["change"]["percent"], percent);
    }
    assert_eq!(document(&ran)["commands"][1]["saved_in"], "a.json");
}

#[test]
fn a_program_is_run_even_if_a_saved_run_has_its_name() {
    let folder = with_saved_work(&[("true", 100)]);
    let line = "compare --json -r 1 --baseline true true";
    let ran = folder.pmuctl(line).succeed();
    assert_eq!(measurement(&ran, 1, WORK)["values"], json!([0.0]));
}

#[test]
fn what_is_saved_opens_again_in_compare_and_report() {
    let folder = Folder::new();
    let line = "compare --json -r 2 -e WORK --save all.json -L n 10,20 \
        -n 'one {n}' './work {n}' -n 'ten {n}' './work {n}0'";
    let mut first = document(&folder.pmuctl(line).succeed());
    for command in first["commands"].as_array_mut().unwrap() {
        command["saved_in"] = json!("all.json");
    }
    let again = folder.pmuctl("compare --json all.json").succeed();
    assert_eq!(document(&again), first);

    let report = folder.pmuctl("report -x, all.json").succeed().stdout;
    let counts: Vec<String> = csv_rows(&report).iter().map(|row| row[0].clone()).collect();
    assert_eq!(counts, ["10", "20", "100", "200"]);
    let text = folder.pmuctl("report all.json").succeed().stdout;
    assert!(text.contains("'ten 20' (2 runs)"), "{text}");
}

#[test]
fn one_command_can_be_saved_and_shown_but_not_judged() {
    let folder = Folder::new();
    let line = "compare -r 2 -e WORK --save one.json './work 3'";
    folder.pmuctl(line).succeed();
    let ran = folder.pmuctl("compare --json one.json").succeed();
    assert_eq!(measurement(&ran, 0, WORK)["values"], json!([3.0, 3.0]));
    let ran = folder.pmuctl("compare one.json --fail-above WORK=1%").run();
    assert!(
        ran.code == 2 && ran.stdout.starts_with("FAILED"),
        "{ran:#?}"
    );
}

#[test]
fn two_saved_sweeps_are_compared_like_with_like() {
    let folder = Folder::new();
    for line in [
        "--save base.json -L n 1,2,3 './work {n}00'",
        "--save pr.json -L n 2,1 './work {n}04'",
        "--save other.json './work 1' './work 2'",
    ] {
        let line = format!("compare -r 1 -e WORK {line}");
        folder.pmuctl(&line).succeed();
    }
    let line = "compare --json base.json pr.json --fail-above WORK=3%";
    let ran = folder.pmuctl(line).run();
    assert_eq!(measurement(&ran, 3, WORK)["change"]["percent"], 2.0);
    assert_eq!(measurement(&ran, 4, WORK)["change"]["percent"], 4.0);
    assert_eq!(ran.code, 1);
    let unused = "nothing is compared with the baseline `./work 300`";
    assert!(ran.stderr.contains(unused), "{ran:#?}");

    let ran = folder.pmuctl("compare base.json other.json").run();
    assert!(ran.code == 2 && ran.stderr.contains("-n"), "{ran:#?}");
}

#[test]
fn a_file_that_cannot_be_saved_is_refused_before_any_run() {
    let folder = with_saved_work(&[("a.json", 1)]);
    for (words, message) in [
        ("--save absent/x.json 'touch ran'", "cannot write"),
        ("--save out 'touch ran' >out", "both write to out"),
        ("--save x.json a.json a.json", "no command"),
        ("--save x.json --fail-above cs=1% 'touch ran'", "two"),
    ] {
        let ran = folder.sh(&format!("pmuctl compare {words}")).run();
        assert!(ran.code != 0 && ran.stderr.contains(message), "{ran:#?}");
        assert!(!folder.join("ran").exists());
    }
}

#[test]
fn a_comparison_without_a_run_leaves_the_old_file() {
    let folder = with_saved_work(&[("a.json", 1)]);
    let old = folder.read("a.json");
    let ran = folder.pmuctl("compare -w 0 --save a.json false").run();
    assert_eq!((ran.code, folder.read("a.json")), (1, old));
}

#[test]
fn a_damaged_comparison_is_refused_with_its_cause() {
    let folder = Folder::new();
    let line = "compare -r 1 -e WORK --save all.json true true";
    folder.pmuctl(line).succeed();
    let text = folder.read("all.json");
    let empty = r#"{"format":"pmuctl-comparison","version":1,"sides":[]}"#;
    for (damaged, cause) in [
        (text[..text.len() / 2].to_owned(), "cut short"),
        (text.replacen("\"version\":1", "\"version\":2", 1), "newer"),
        (text.replace("\"operand\"", "\"x\""), "missing field"),
        (empty.to_owned(), "no totals"),
    ] {
        fs::write(folder.join("bad.json"), damaged).unwrap();
        let ran = folder.pmuctl("compare bad.json").run();
        assert!(ran.code == 1 && ran.stderr.contains(cause), "{ran:#?}");
    }
}

#[test]
fn flags_that_need_a_command_are_warned_about() {
    let folder = with_saved_work(&[("a.json", 1)]);
    let ran = folder.pmuctl("compare -r 3 -e cs a.json a.json").succeed();
    let warning = "-r and the choice of events cannot take effect";
    assert!(ran.stderr.contains(warning), "{ran:#?}");
}
