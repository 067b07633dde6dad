//! Names, `--prepare` and `-L`.

use serde_json::json;

use super::{document, measurement, with_saved_work};
use crate::support::script::Folder;
use crate::support::{Ran, Run, WORK};

/// What the headings of a comparison's text call its commands.
fn titles(ran: &Ran) -> Vec<&str> {
    let mut titles = Vec::new();
    for line in ran.stdout.lines() {
        if let Some((_, title)) = line.split_once("): ") {
            titles.push(title);
        }
    }
    titles
}

#[test]
fn a_sweep_runs_every_combination_against_the_first() {
    let line = "compare --json -r 1 -e WORK -L a 1,2 -L b 0,5 './work {a}{b}'";
    let ran = Folder::new().pmuctl(line).succeed();
    for (index, count) in [10.0, 20.0, 15.0, 25.0].into_iter().enumerate() {
        assert_eq!(measurement(&ran, index, WORK)["values"], json!([count]));
    }
    let last = &document(&ran)["commands"][3];
    assert_eq!(last["parameters"], json!({"a": "2", "b": "5"}));
    assert_eq!(measurement(&ran, 3, WORK)["change"]["percent"], 150.0);
}

#[test]
fn two_swept_commands_are_compared_at_each_value() {
    let line = "compare --json -r 1 -e WORK -L n 1,2 './work {n}0' './work {n}1'";
    let ran = Folder::new().pmuctl(line).succeed();
    assert_eq!(measurement(&ran, 2, WORK)["change"]["percent"], 10.0);
    assert_eq!(measurement(&ran, 3, WORK)["change"]["percent"], 5.0);
}

#[test]
fn names_go_to_the_commands_or_to_every_side() {
    let folder = with_saved_work(&[("a.json", 1)]);
    let cases: [(&str, &[&str]); 6] = [
        ("-n old true true", &["old", "true"]),
        ("a.json -n new true", &["./work 1", "new"]),
        ("-n main a.json -n new true", &["main", "new"]),
        (
            "-L o -a,-b -n 'with {o}' 'true {o}'",
            &["with -a", "with -b"],
        ),
        ("-L o 1,2 -n x -n y 'true {o}'", &["x", "y"]),
        (
            "-L o 1,2 -p ': {o}' true",
            &["true (o = 1)", "true (o = 2)"],
        ),
    ];
    for (words, expected) in cases {
        let line = format!("compare -r 1 -e WORK {words}");
        assert_eq!(titles(&folder.pmuctl(&line).succeed()), expected);
    }
}

#[test]
fn a_preparation_comes_before_every_run_and_is_not_counted() {
    let folder = Folder::new();
    let line = "compare --json --shell -r 1 -w 1 -e WORK -L n 1,2 \
        --prepare './work 50; printf p{n} >>log' 'printf r{n} >>log'";
    let ran = folder.pmuctl(line).succeed();
    assert_eq!(folder.read("log"), "p1r1p2r2p2r2p1r1");
    assert_eq!(measurement(&ran, 0, WORK)["values"], json!([0.0]));

    let line = "compare -r 1 -w 0 -e WORK -p 'printf a >>each' -p 'printf b >>each' true true";
    folder.pmuctl(line).succeed();
    assert_eq!(folder.read("each"), "ab");
}

#[test]
fn mistakes_are_refused_with_a_next_step() {
    let ten = "0,1,2,3,4,5,6,7,8,9";
    let huge = format!("-L a {ten} -L b {ten} -L c {ten} -L d {ten} -L e {ten} true");
    for (words, message) in [
        ("-L n 1,2 'true {m}'", "write {n}"),
        ("-L n 1 -L n 2 'true {n}'", "twice"),
        ("-L '{n}' 1,2 'true {n}'", "cannot name"),
        ("-L n 'a,b>c' 'true {n}'", "add --shell"),
        ("-n a -n b -n c true true", "-n is given 3 times"),
        ("-p a -p b -p c true true", "--prepare is given 3 times"),
        (&huge, "combinations"),
    ] {
        let ran = Folder::new().pmuctl(&format!("compare {words}")).run();
        assert!(ran.code == 2 && ran.stderr.contains(message), "{ran:#?}");
    }
}
