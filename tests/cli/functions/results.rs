//! Functions as rows: formats, metrics, repeats, threads, saved runs, ranks and comparisons.

use serde_json::Value;

use super::script;
use crate::support::marked::{summary, values};
use crate::support::script::assert_matches;
use crate::support::{WORK, csv_rows};

#[test]
#[ignore = "needs root"]
fn a_table_has_the_calls_and_indents_a_function_under_its_only_caller() {
    let ran = script(
        "pmuctl stat --wide -e $WORK --function plain,recursive --function outer -- $APP outer:5 recursive:4",
    );
    assert_matches(
        &ran.stderr,
        r"\n  function +calls +mem\S+\n  recursive +1 +4\n  outer +1 +11\n    plain +2 +10\n",
    );
}

#[test]
#[ignore = "needs root"]
fn each_function_has_its_own_metrics() {
    let ran = script(
        "pmuctl stat -j -e faults -M 'twice=2*minor\\-faults/page\\-faults' --function touch -- $APP touch:50",
    );
    let lines = ran.stderr.lines().filter(|line| line.starts_with('{'));
    let objects: Vec<Value> = lines
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    let mut own = objects
        .iter()
        .filter(|object| object["function"] == "touch");
    let metric = own.find_map(|object| object["metric-value"].as_str());
    assert_eq!(metric.map(str::parse), Some(Ok(2.0)), "{ran:#?}");
}

#[test]
#[ignore = "needs root"]
fn repeats_are_averaged() {
    let ran = script(
        "pmuctl stat -x, -r 2 -e $WORK --function plain -- sh -c '
            if [ -e again ]; then $APP plain:30; else : >again; $APP plain:10; fi'",
    );
    ran.has_functions("plain=20", "plain=1");
    // The standard error of 10 and 30 is 10.
    assert_eq!(csv_rows(&ran.stderr)[0][4], "50.00%");
}

#[test]
#[ignore = "needs root"]
fn threads_and_processes_can_have_a_row_each() {
    for (flag, expected) in [
        (
            "--per-thread",
            &["app=400", "app=50", "worker=1", "worker=2"][..],
        ),
        ("--per-process", &["app=403", "app=50"]),
    ] {
        let ran = script(&format!(
            "pmuctl stat -x, {flag} -e $WORK --function plain -- $APP plain:400 threads:2 forks:50"
        ));
        let mut rows = Vec::new();
        for (label, value) in values(&ran.stderr, WORK) {
            let (task, _) = label
                .strip_prefix("plain@")
                .unwrap()
                .rsplit_once('-')
                .unwrap();
            rows.push(format!("{task}={value}"));
        }
        rows.sort();
        assert_eq!(rows, expected, "{ran:#?}");
    }
}

#[test]
#[ignore = "needs root"]
fn saved_ranks_are_merged_function_by_function() {
    let ran = script(
        "PMI_RANK=0 pmuctl stat -q -e $WORK --function plain,recursive --save 0.json -- $APP plain:1 recursive:5 &&
         PMI_RANK=1 pmuctl stat -q -e $WORK --function plain,recursive --save 1.json -- $APP plain:20 &&
         pmuctl report -x, 0.json 1.json",
    );
    assert_eq!(
        summary(&ran.stdout, WORK),
        "plain=21 recursive=5",
        "{ran:#?}"
    );
    assert_eq!(summary(&ran.stdout, "calls"), "plain=2 recursive=1");
}

#[test]
#[ignore = "needs root"]
fn a_gate_holds_for_each_function_and_a_baseline_implies_its_own() {
    let ran = script(
        r#"pmuctl stat -q -r 3 -e mem:0x20000000:w/name=units/u --function plain,recursive --save base.json -- \
               $APP plain:100 recursive:10 || exit
           gate() { limit=$1; shift; pmuctl compare -r 3 --fail-above $limit base.json "$APP $*"; echo "status $?"; }
           gate units=5% plain:100 recursive:10 shelved:500
           gate units=5% plain:50 recursive:20
           gate calls=0% plain:50 plain:50 recursive:10
           pmuctl compare -r 3 -e $WORK --function plain --fail-above calls=0% "$APP plain:9" "$APP plain:1 plain:1"
           echo "status $?""#,
    );
    let statuses = ran
        .stdout
        .lines()
        .filter_map(|line| line.strip_prefix("status "));
    assert_eq!(
        statuses.collect::<Vec<_>>(),
        ["0", "1", "1", "1"],
        "{ran:#?}"
    );
}
