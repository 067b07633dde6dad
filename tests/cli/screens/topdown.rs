//! The top-down tree, its bottleneck, and the command that is to be run next.

use std::fs;

use serde_json::{Value, json};

use super::{FIXTURES, WIDTHS, fixture, report, screen};
use crate::support::script::{Folder, assert_matches};
use crate::support::terminal::shown_at;

/// A folder whose `tables` give a Westmere these nodes, each a name, its groups and its share.
/// They read a software event, so any host can count them.
fn with_tree(nodes: &[(&str, &str, &str)]) -> Folder {
    let mut metrics: Vec<Value> = Vec::new();
    for (name, groups, share) in nodes {
        metrics.push(json!({
            "MetricName": name,
            "MetricExpr": format!(r"{share} + 0 * page\-faults"),
            "MetricGroup": groups,
            "ScaleUnit": "100%",
        }));
    }
    let folder = Folder::new();
    fs::create_dir_all(folder.join("tables/x86/toy")).unwrap();
    let mapfile = "Family-model,Version,Filename,EventType\nGenuineIntel-31-1,v1,toy,core\n";
    fs::write(folder.join("tables/x86/mapfile.csv"), mapfile).unwrap();
    fs::write(
        folder.join("tables/x86/toy/metrics.json"),
        json!(metrics).to_string(),
    )
    .unwrap();
    folder
}

fn run(folder: &Folder, width: u16, script: &str) -> String {
    let mut command = folder.sh(script);
    command.envs([
        ("PERF_CPUID", "GenuineIntel-31-1-0"),
        ("PMUCTL_TABLES", "tables"),
    ]);
    shown_at(width, &command).text
}

#[test]
#[ignore = "needs script, from bsdutils"]
fn the_next_command_can_be_pasted_and_goes_one_level_down() {
    let folder = with_tree(&[
        ("retiring", "TopdownL1", "0.6"),
        ("fetch", "TopdownL1", "0.1"),
        ("execution", "TopdownL1", "0.3"),
        ("divider", "TopdownL2;execution_group", "0.25"),
        ("ports", "TopdownL2;execution_group", "0.05"),
    ]);
    let argument = "an argument that is long enough to need a line of its own";
    for width in WIDTHS {
        let first = format!("pmuctl stat --topdown sh -c 'echo \"$0\" >>ran' '{argument}'");
        let text = run(&folder, width, &first);
        assert_matches(&text, r"execution +30.0% +█+·+ ◀ bottleneck\n");
        assert_matches(&text, "Bottleneck: execution\n.*Over half is useful work");

        let (_, next) = text.split_once("Next: ").unwrap();
        let text = run(&folder, width, next);
        assert_matches(&text, "Bottleneck: execution > divider\n");
        assert_matches(&text, "Next: pmuctl describe divider\n");
    }
    assert_eq!(folder.read("ran"), format!("{argument}\n").repeat(4));
}

#[test]
#[ignore = "needs script, from bsdutils"]
fn neither_a_trifle_nor_a_guess_is_called_the_bottleneck() {
    let folder = with_tree(&[
        ("execution", "TopdownL1", "0.9"),
        ("divider", "TopdownL2;execution_group", "0.01"),
    ]);
    let text = run(&folder, 80, "pmuctl stat --td-level 2 true");
    assert_matches(
        &text,
        "Bottleneck: execution\n +Next: pmuctl describe execution\n",
    );

    let folder = with_tree(&[
        ("execution", "TopdownL1", "0.2"),
        ("fetch", "TopdownL1", "NaN"),
    ]);
    let text = run(&folder, 80, "pmuctl stat --topdown true");
    assert_matches(&text, "Bottleneck: perhaps execution\n +fetch has no value");
}

#[test]
#[ignore = "needs script, from bsdutils"]
fn a_saved_tree_is_explained_from_the_table_of_its_own_cpu() {
    let mut bars = Vec::new();
    for width in WIDTHS {
        let text = screen(width, &format!("report {FIXTURES}/topdown.json"));
        // The guest gives the back end 85 of 255 slots, and memory 63 of them.
        assert_matches(&text, r"\n  tma_backend_bound +33.3%! +█+·+ ◀\n");
        assert_matches(
            &text,
            r"\n    tma_memory_bound +24.7%! +█+·+ ◀ bottleneck\n",
        );
        assert_matches(&text, "Bottleneck: tma_backend_bound > tma_memory_bound\n");
        assert_matches(
            &text,
            "Next: pmuctl stat --topdown --td-level 3 -- x86-probe u100\n",
        );
        bars.push(text.matches('█').count());
    }
    assert!(bars[0] < bars[1], "{bars:?}");
}

#[test]
#[ignore = "needs script, from bsdutils"]
fn each_kind_of_core_has_its_own_tree_and_bottleneck() {
    let text = screen(80, &format!("report {FIXTURES}/hybrid.json"));
    assert_matches(
        &text,
        r"(  tma_\w+ \[cpu_atom\].*\n){4}(  tma_\w+ \[cpu_core\].*\n){4}",
    );
    assert_matches(&text, r"Bottleneck: tma_backend_bound \[cpu_core\]\n");
    assert_matches(&text, r"Bottleneck: tma_bad_speculation \[cpu_atom\]\n");
    assert_matches(
        &text,
        "Next: pmuctl stat --topdown --td-level 2 -a -- x86-probe u50\n",
    );
}

#[test]
#[ignore = "needs script, from bsdutils"]
fn the_next_command_keeps_the_flags_that_change_what_is_counted() {
    let folder = with_tree(&[
        ("execution", "TopdownL1", "0.3"),
        ("divider", "TopdownL2;execution_group", "0.25"),
    ]);
    let first = "mv tables own; unset PMUCTL_TABLES; \
                 pmuctl --tables own stat --topdown --all-user -i -r2 --save run.json true";
    let text = run(&folder, 160, first);
    let (_, next) = text.split_once("Next: ").unwrap();
    assert_eq!(
        next.trim_end(),
        "pmuctl stat --tables own --topdown --td-level 2 --all-user -i -r 2 -- true"
    );
    let text = run(&folder, 160, next);
    assert_matches(&text, "Next: pmuctl describe --tables own divider\n");

    let text = run(&folder, 160, "pmuctl report --tables own run.json");
    assert_matches(
        &text,
        "Next: pmuctl stat --tables own --topdown --td-level 2 --all-user -- true\n",
    );
}

#[test]
#[ignore = "needs script, from bsdutils"]
fn an_estimate_with_no_error_bar_is_only_perhaps_the_bottleneck() {
    let mut run = fixture("topdown.json");
    for count in run["runs"][0]["total"]["counts"].as_array_mut().unwrap() {
        // Its counter ran just once, which says nothing of how the rate varies.
        count["tally"]["running_ns"] = json!(1_000_000);
        count["tally"]["glimpses"] = json!(1);
    }
    let text = report(&run, 160);
    assert_matches(
        &text,
        "Bottleneck: perhaps tma_backend_bound\n.* no error bar .*; --exact can.\n",
    );
    // --exact needs a command to run again.
    run["command"] = json!([]);
    assert_matches(&report(&run, 160), "; a longer run may.\n");
}

#[test]
#[ignore = "needs script, from bsdutils"]
fn a_heading_that_is_broken_at_a_space_still_ends_over_its_number() {
    let text = screen(80, &format!("report --wide {FIXTURES}/hybrid.json"));
    let end_of = |word: &str| {
        let line = text.lines().find(|line| line.contains(word)).unwrap();
        line.find(word).unwrap() + word.len()
    };
    assert_eq!(end_of(" bound"), end_of("0.21%"), "{text}");
}
