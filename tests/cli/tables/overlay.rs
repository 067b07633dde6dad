//! `--tables` adds to what is built in, and overrides it name by name.

use std::path::Path;

use serde_json::{Value, json};

use super::{EVENTS, MAPFILE, describe, toy, values};
use crate::support::{Run, linux_tables_or_skip, pmuctl};

const ZEN4: &str = "AuthenticAMD-25-11-1";
const ZEN4_MAPFILE: &str = "AuthenticAMD-25-11,v1,toy,core";

/// The name, formula and description of each metric of Zen 4 that `word` finds.
fn metrics(tree: &Path, word: &str) -> Value {
    let mut list = pmuctl(["list", "--json", "--kind", "metric", "--model", ZEN4, word]);
    values(
        list.env("PMUCTL_TABLES", tree).run(),
        &["name", "formula", "description"],
    )
}

#[test]
fn a_tree_adds_to_the_built_in_table_of_the_same_cpu() {
    let tree = toy(
        &format!("{MAPFILE}AuthenticAMD-25-11,v1,absent,core\nAuthenticAMD-.*,v1,toy,core"),
        EVENTS,
    );
    let configs = |model, names| values(describe(tree.path(), model, names), &["config"]);
    assert_eq!(
        configs("GenuineIntel-6-2C-2", "toy.one,inst_retired.any"),
        json!([["0x1fab"], ["0xc0"]])
    );
    // The first row that matches decides, though its folder is missing.
    assert_eq!(configs(ZEN4, "ls_ret_cpuid"), json!([["0x27"]]));
    assert_eq!(describe(tree.path(), ZEN4, "toy.one").code, 1);
    // A CPU with no built-in table gets only the tree's.
    assert_eq!(
        configs("AuthenticAMD-26-30-0", "toy.one"),
        json!([["0x1fab"]])
    );
    assert_eq!(
        describe(tree.path(), "AuthenticAMD-26-30-0", "ls_ret_cpuid").code,
        1
    );
}

#[test]
fn our_description_stays_unless_the_code_changes() {
    let tree = toy(
        ZEN4_MAPFILE,
        r#"[{"EventName": "LS_RET_CPUID", "EventCode": "0x27", "BriefDescription": "Theirs."},
            {"EventName": "ex_ret_ops", "EventCode": "0x99", "BriefDescription": "Theirs."}]"#,
    );
    let built_in = pmuctl(["describe", "--json", "--model", ZEN4, "ls_ret_cpuid"]).run();
    let ours = &values(built_in, &["description"])[0][0];
    assert_eq!(
        values(
            describe(tree.path(), ZEN4, "ls_ret_cpuid,ex_ret_ops"),
            &["config", "description"]
        ),
        json!([["0x27", ours], ["0x99", "Theirs."]])
    );
}

#[test]
fn a_trees_formula_wins_and_stays_in_our_groups() {
    let tree = toy(
        ZEN4_MAPFILE,
        r#"[{"MetricName": "branch_misprediction_ratio", "MetricExpr": "ex_ret_ops / 7",
             "BriefDescription": "Theirs."}]"#,
    );
    assert_eq!(
        metrics(tree.path(), "branch_misprediction_ratio"),
        json!([["branch_misprediction_ratio", "ex_ret_ops / 7", "Theirs."]])
    );
    let mut group = pmuctl(["describe", "--model", ZEN4, "branch_prediction", "flops"]);
    let printed = group.env("PMUCTL_TABLES", tree.path()).succeed().stdout;
    assert!(printed.contains("ex_ret_ops / 7"), "{printed}");
}

#[test]
fn a_copy_of_linuxs_tree_hides_none_of_our_words_groups_or_corrections() {
    let Some(linux) = linux_tables_or_skip("all of it") else {
        return;
    };
    for arguments in [
        ["list", "--model", "genoa", "--kind", "vendor"],
        ["list", "--model", "monaka", "--kind", "vendor"],
        ["describe", "--model", "genoa", "topdown", "cache"],
        ["describe", "--model", "cobalt100", "topdown", "branch"],
    ] {
        let alone = pmuctl(arguments).succeed().stdout;
        let with_tree = pmuctl(arguments)
            .env("PMUCTL_TABLES", &linux)
            .succeed()
            .stdout;
        assert_eq!(with_tree, alone, "{arguments:?}");
    }
}
