//! PASSED and FAILED: one verdict in every format, in the rows and in the exit status.

use std::fs;

use serde_json::json;

use super::{document, measurement, with_saved_work};
use crate::support::running::{Running, wait_until};
use crate::support::saved::{read_json, write_fixture};
use crate::support::script::Folder;
use crate::support::{Run, WORK};

/// The cells of the Markdown row that starts with `name`.
#[track_caller]
fn row<'a>(markdown: &'a str, name: &str) -> Vec<&'a str> {
    let start = format!("| `{name}");
    let line = markdown.lines().find(|line| line.starts_with(&start));
    let line = line.unwrap_or_else(|| panic!("no {name} in {markdown}"));
    line[2..line.len() - 2].split(" | ").collect()
}

#[test]
fn every_format_agrees_with_the_exit_status() {
    let folder = with_saved_work(&[("base.json", 1000), ("up.json", 1030), ("down.json", 970)]);
    let cases = [
        ("up.json --fail-above WORK=3%", 0, "within the limit"),
        ("up.json --fail-above WORK=2%", 1, "above the limit"),
        ("up.json --fail-below WORK=2%", 0, "within the limit"),
        ("down.json --fail-above WORK=2%", 0, "within the limit"),
        ("down.json --fail-below WORK=3%", 0, "within the limit"),
        ("down.json --fail-below WORK=2%", 1, "below the limit"),
        ("up.json --fail-below cs=2%", 2, "not judged"),
        (
            "up.json --fail-above WORK=9% --fail-above cs=2%",
            2,
            "not judged",
        ),
    ];
    for (words, code, beside_row) in cases {
        let verdict = if code == 0 { "PASSED" } else { "FAILED" };
        let [text, markdown, json] = ["", "--markdown", "--json"].map(|format| {
            let line = format!("compare {format} base.json {words}");
            folder.pmuctl(&line).run()
        });
        assert_eq!([text.code, markdown.code, json.code], [code; 3], "{words}");

        let document = document(&json);
        assert_eq!(document["verdict"], verdict.to_lowercase(), "{words}");
        let reason = document["reason"].as_str().unwrap();
        let last_line = text.stdout.lines().last().unwrap();
        assert_eq!(last_line, format!("{verdict}: {reason}"));
        let first_line = markdown.stdout.lines().next().unwrap();
        assert_eq!(first_line.replace('`', ""), last_line.replace('`', ""));

        let ends_row = |line: &str| line.starts_with("  ") && line.ends_with(beside_row);
        assert!(text.stdout.lines().any(ends_row), "{text:#?}");
        let ends_row = |line: &str| line.replace('*', "").ends_with(&format!("{beside_row} |"));
        assert!(markdown.stdout.lines().any(ends_row), "{markdown:#?}");
        assert!(!text.stdout.contains("no verdict"), "{text:#?}");
    }
}

#[test]
fn the_table_has_whole_counts_and_no_rounding_across_the_limit() {
    let folder = with_saved_work(&[("base.json", 5000), ("pr.json", 5101)]);
    let line = "compare base.json pr.json --fail-above WORK=2% --markdown";
    let markdown = folder.pmuctl(line).run().stdout;
    assert_eq!(
        row(&markdown, WORK)[1..],
        ["5,000", "5,101", "+2.02%", "+2%", "**above the limit**"]
    );
    assert_eq!(markdown.matches("| :-- | --: |").count(), 1, "{markdown}");
}

#[test]
fn a_metric_that_must_not_fall_is_gated_from_below() {
    let folder = Folder::new();
    for units in [100, 125, 50] {
        let line = format!("stat -e WORK -M rate=faults --save {units}.json ./work {units}");
        folder.pmuctl(&line).succeed();
        // A typed formula cannot name a breakpoint, but a saved one can read its column.
        let path = folder.join(&format!("{units}.json"));
        let mut run = read_json(&path);
        run["metrics"][0]["formula"] = json!("1000 / $0");
        fs::write(path, run.to_string()).unwrap();
    }
    let line = "compare --json --fail-below rate=10% 100.json 125.json 50.json";
    let ran = folder.pmuctl(line).run();
    let gates = &document(&ran)["gates"];
    assert_eq!(
        [&gates[0]["status"], &gates[1]["status"]],
        ["below", "within"]
    );
    assert_eq!(measurement(&ran, 1, "rate")["change"]["percent"], -20.0);
    assert_eq!(ran.code, 1);

    let signed = "compare --fail-below ipc=-2% true true";
    let ran = Folder::new().pmuctl(signed).run();
    assert!(ran.code == 2 && ran.stderr.contains("sign"), "{ran:#?}");
}

#[test]
fn names_stay_text_in_markdown() {
    let folder = with_saved_work(&[("base.json", 10)]);
    let mut compare = folder.pmuctl("compare -r 1 base.json --fail-above WORK=2% --markdown");
    compare.args(["-n", "@all|<b>\n# `x`", "./work 10", "./work 10"]);
    let markdown = compare.succeed().stdout;
    let cells = row(&markdown, "` @all");
    assert_eq!(cells[0], r"`` @all\|<b>\n# `x` ``");
    assert_eq!(cells.len(), 7);
    assert!(!markdown.contains("\n#"), "{markdown}");
}

#[test]
fn a_name_in_a_remark_does_not_become_a_link() {
    // The last of five runs is an outlier.
    let line = "compare -r 5 -w 0 -e mem:0x20000000/name=www.example.com/u --save run.json --shell \
        -p 'echo >>runs' 'test $(wc -l <runs) = 5 && exec ./work 900; exec ./work 1'";
    let folder = Folder::new();
    folder.pmuctl(line).succeed();
    let line = "compare run.json run.json --fail-above wall_time=2% --markdown";
    let markdown = folder.pmuctl(line).succeed().stdout;
    let remark = markdown.lines().find(|line| line.contains("outliers"));
    assert!(remark.unwrap().contains("`www.example.com`"), "{markdown}");
}

#[test]
fn the_comment_says_when_a_baseline_cannot_tell_what_it_covered() {
    let folder = Folder::new();
    write_fixture(&folder, "old.json", &[]);
    let line = "compare old.json old.json --fail-above cycles=2% --markdown";
    let markdown = folder.pmuctl(line).succeed().stdout;
    assert!(markdown.contains("did not record -D"), "{markdown}");
}

#[test]
fn a_comparison_that_cannot_start_still_has_a_verdict() {
    let folder = with_saved_work(&[("base.json", 10)]);
    let line = "compare base.json pr.json --fail-above WORK=2%";
    let ran = folder.pmuctl(&format!("{line} --markdown")).run();
    assert!(ran.stdout.starts_with("FAILED: "), "{ran:#?}");
    assert!(ran.stdout.contains("cannot read pr.json"), "{ran:#?}");
    let ran = folder.pmuctl(&format!("{line} --json")).run();
    assert_eq!(
        (ran.code, &document(&ran)["verdict"]),
        (2, &json!("failed"))
    );
}

#[test]
fn without_a_limit_nothing_has_passed() {
    let folder = with_saved_work(&[("base.json", 10)]);
    let ran = folder
        .pmuctl("compare --json base.json base.json")
        .succeed();
    assert_eq!(document(&ran)["verdict"], json!(null));
}

#[test]
fn the_runs_before_a_failure_are_shown_and_saved_but_not_passed() {
    // The third run of each series fails: by its exec, by its status, or in its preparation.
    for (on_third, reason) in [
        ("rm app", "command not found"),
        ("ln -sf /bin/false app", "failed with status 1"),
        ("exit 3", "--prepare command failed with status 3"),
    ] {
        let folder = with_saved_work(&[("base.json", 7)]);
        let ran = folder
            .sh(&format!(
                "ln -s work app; pmuctl compare --json -w 0 --fail-above $WORK=5% --save pr.json \
                 -p 'echo >>runs; [ $(wc -l <runs) != 3 ] || {on_third}' base.json './app 7'"
            ))
            .run();
        assert!(ran.code == 2 && ran.stderr.contains(reason), "{ran:#?}");
        assert_eq!(measurement(&ran, 1, WORK)["values"], json!([7.0, 7.0]));
        assert_eq!(document(&ran)["verdict"], "failed");
        assert_eq!(document(&ran)["gates"][0]["status"], "unmeasured");

        let line = "compare --json base.json pr.json --fail-above WORK=5%";
        let again = folder.pmuctl(line).run();
        assert_eq!(again.code, 2, "{again:#?}");
        assert_eq!(measurement(&again, 1, WORK)["values"], json!([7.0, 7.0]));
    }
}

#[test]
fn an_interrupted_gate_has_not_passed() {
    let folder = with_saved_work(&[("base.json", 7)]);
    let line = "compare --markdown -w 0 --fail-above WORK=5% base.json './work 7' \
        -p 'if [ -e once ]; then touch ready; exec sleep 600; fi; touch once'";
    let compare = Running::start(&mut folder.pmuctl(line));
    wait_until(|| folder.join("ready").exists());
    compare.signal("INT");
    let ran = compare.finish();
    assert_ne!(ran.code, 0);
    assert!(ran.stdout.starts_with("FAILED: "), "{ran:#?}");
    assert_eq!(row(&ran.stdout, WORK)[5], "**not judged**");
}

/// The shell blocks of the manual's recipe, in order.
fn recipe() -> Vec<&'static str> {
    let manual = include_str!("../../../docs/comparing.md");
    let (_, from_recipe) = manual.split_once("## A job for pull requests\n").unwrap();
    let (section, _) = from_recipe.split_once("\n## ").unwrap();
    let mut blocks = Vec::new();
    for from_block in section.split("```sh\n").skip(1) {
        blocks.push(from_block.split_once("```").unwrap().0);
    }
    blocks
}

#[test]
fn the_manuals_recipe_runs_as_written() {
    let [on_base, on_change, to_comment] = recipe()[..] else {
        panic!("the recipe has three jobs");
    };
    // The event is the workload's exact count. The stand-in for `gh` only keeps what it is given.
    let app = |units: u32| format!("#!/bin/sh\nexec work {units}\n");
    let job = |folder: &Folder, commands: &str| {
        let mut shell = folder.sh(&format!("chmod +x app gh; set -e\n{commands}"));
        shell.env("PR", "12").env("EVENT", WORK).run()
    };
    for (units, code, verdict) in [(102, 0, "PASSED: "), (103, 1, "FAILED: ")] {
        let folder = Folder::new();
        let gh = "#!/bin/sh\necho \"$@\" >arguments\ncp \"$5\" posted\n";
        fs::write(folder.join("gh"), gh).unwrap();
        for (commands, units) in [(on_base, 100), (on_change, units)] {
            fs::write(folder.join("app"), app(units)).unwrap();
            let ran = job(&folder, commands);
            assert_eq!(ran.code, 0, "{ran:#?}");
        }
        let ran = job(&folder, to_comment);
        assert_eq!(ran.code, code, "{ran:#?}");
        assert_eq!(
            folder.read("arguments"),
            "pr comment 12 --body-file comment.md\n"
        );
        assert!(folder.read("posted").starts_with(verdict), "{ran:#?}");
    }
}
