//! Regions as rows: metrics, formats, repeats, threads, saved runs, ranks and comparisons.

use serde_json::Value;

use super::script;
use crate::support::marked::{summary, values};
use crate::support::script::assert_matches;
use crate::support::{WORK, csv_rows};

/// The watched writes, under a name that a formula or a limit can use.
const UNITS: &str = "mem:0x20000000:w/name=units/u";

fn objects(lines: &str) -> Vec<Value> {
    let lines = lines.lines().filter(|line| line.starts_with('{'));
    lines
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

#[test]
fn a_table_has_the_calls_and_indents_only_what_is_always_nested() {
    let steps = "+a +b +c 1 -c -b +shared 20 -shared -a +z +shared 300 -shared -z +a +b -b -a";
    let ran = script(&format!(
        "pmuctl stat --regions --wide -e $WORK -- $MARKED {steps}"
    ));
    assert_matches(
        &ran.stderr,
        r"\n  region +calls +mem\S+\n  a +2 +21\n    b +2 +1\n      c +1 +1\n  shared +2 +320\n  z +1 +300\n",
    );
}

#[test]
fn each_region_has_its_own_metrics() {
    let ran = script(
        "pmuctl stat --regions -j -e faults -M 'twice=2*minor\\-faults/page\\-faults' -- \
         $MARKED +warm pages:1 -warm +busy pages:50 -busy +idle -idle",
    );
    let objects = objects(&ran.stderr);
    let metric_of = |region: &str| {
        let mut own = objects.iter().filter(|object| object["region"] == region);
        own.find_map(|object| object["metric-value"].as_str())
    };
    assert_eq!(metric_of("busy").map(str::parse), Some(Ok(2.0)), "{ran:#?}");
    assert_eq!(metric_of("idle"), None);
}

#[test]
fn repeats_are_averaged_by_name() {
    let ran = script(
        "pmuctl stat --regions -x, -r 2 -e $WORK -- sh -c '
            if [ -e again ]; then $MARKED +late 8 -late +a 30 -a; else : >again; $MARKED +a 10 -a; fi'",
    );
    assert_eq!(summary(&ran.stderr, WORK), "a=20 late=4");
    // The standard error of 10 and 30 is 10.
    assert_eq!(csv_rows(&ran.stderr)[0][4], "50.00%");
}

#[test]
fn threads_and_processes_can_have_a_row_each() {
    let steps =
        "title:boss +a 1 -a relay:2 title:worker +a 20 -a . forks:1 title:child +a 300 -a .";
    for (flags, expected) in [
        (
            "--per-thread",
            &["boss=1", "worker=20", "worker=20", "child=300"][..],
        ),
        (
            "--per-thread -r 3",
            &["boss=1", "worker=20", "worker=20", "child=300"],
        ),
        ("--per-process", &["boss=41", "child=300"]),
    ] {
        let ran = script(&format!(
            "pmuctl stat --regions -j {flags} -e $WORK -- $MARKED {steps}"
        ));
        let mut found = Vec::new();
        for object in objects(&ran.stderr)
            .iter()
            .filter(|object| object["event"] == WORK)
        {
            assert_eq!(object["region"], "a");
            let (name, _id) = object["thread"].as_str().unwrap().split_once('-').unwrap();
            let units = object["counter-value"].as_str().unwrap();
            found.push(format!("{name}={}", units.strip_suffix(".000000").unwrap()));
        }
        // Ids may wrap around, and so change the order.
        found.sort_by_key(|row| expected.iter().position(|wanted| wanted == row));
        assert_eq!(found, expected, "{flags}");
    }
    let ran =
        script("pmuctl stat --regions -x, --per-thread -e $WORK -- $MARKED title:boss +a 1 -a");
    assert_matches(&ran.stderr, r"^a@boss-\d+,1,");
}

#[test]
fn a_saved_run_is_reported_as_it_was_printed() {
    for flags in ["-x,", "-j", "--wide"] {
        let ran = script(&format!(
            "pmuctl stat --regions {flags} -r 2 -e $WORK,duration_time --save run.json -- $MARKED +a 1 +b 20 -b -a
             pmuctl report {flags} run.json"
        ));
        assert!(
            ran.stdout.contains("21") && ran.stderr.ends_with(&ran.stdout),
            "{ran:#?}"
        );
    }
}

#[test]
fn prometheus_gets_a_label_for_the_region() {
    let ran = script(
        "pmuctl stat --regions -q -e $WORK --prometheus out.prom -- $MARKED +a 7 -a; cat out.prom",
    );
    assert_matches(&ran.stdout, r#"(?m)^\w+\{.*region="a".*\} 7$"#);
}

#[test]
fn ranks_are_merged_region_by_region() {
    let ran = script(
        "rank() { export PMI_SIZE=3 PMI_RANK=$1; shift; pmuctl stat --regions -q -e $WORK --save run.%r.json \"$@\"; }
         rank 0 -- $MARKED +solve 10 -solve +read 5 -read
         rank 1 --per-thread -- $MARKED threads:2 +solve 20 -solve .
         rank 2 -- $MARKED +write 6 -write +solve 10 -solve
         pmuctl report -j run.*.json",
    );
    let mut found = Vec::new();
    for object in objects(&ran.stdout)
        .iter()
        .filter(|object| object["event"] == WORK)
    {
        let keys = [
            "region",
            "counter-value",
            "rank-min",
            "rank-max",
            "worst-rank",
        ];
        found.push(
            keys.map(|key| object[key].to_string().replace('"', ""))
                .join(" "),
        );
    }
    assert_eq!(
        found,
        [
            "solve 60.000000 10 40 1",
            "read 5.000000 0 5 0",
            "write 6.000000 0 6 2"
        ]
    );
    ran.is_clean();
}

#[test]
fn a_limit_holds_for_each_region_by_itself() {
    let compare = |limit: &str, after: &str| {
        script(&format!(
            "pmuctl stat --regions -q -r 2 -e {UNITS} --save before.json -- $MARKED +big 1000 -big +small 10 -small
             pmuctl compare -r 2 --fail-above {limit} before.json \"$MARKED {after}\""
        ))
    };
    let same = compare("units=0%", "7 +small 10 -small +big 1000 -big");
    assert_eq!(same.code, 0, "{same:#?}");
    let worse = compare("units=5%", "+big 900 -big +small 11 -small");
    assert!(
        worse.code == 1 && worse.stderr.contains("units [small] changed by +10.00%"),
        "{worse:#?}"
    );
    let more_calls = compare("calls=0%", "+big 1000 -big repeat:2 +small 5 -small .");
    assert!(
        more_calls.code == 1 && more_calls.stderr.contains("calls [small]"),
        "{more_calls:#?}"
    );
    let renamed = compare("units=5%", "+big 1000 -big +tiny 10 -tiny");
    assert_eq!(renamed.code, 2, "{renamed:#?}");
}

#[test]
fn two_commands_are_compared_by_region() {
    let ran = script(
        "pmuctl compare --regions -r 2 -e $WORK \"$MARKED +a 10 -a\" \"$MARKED 99 +a 15 -a\"",
    );
    assert_matches(&ran.stdout, r"mem\S+ \[a\] +15 .*\+50\.0%");
}

#[test]
fn time_over_several_threads_is_said_to_be_a_sum() {
    let ran = script("pmuctl stat --regions -x, -e duration_time -- $MARKED threads:2 +a -a .");
    assert_eq!(values(&ran.stderr, "calls")["a"], "2");
    ran.warns_that("the duration_time of region `a` is a sum over threads");
}

#[test]
fn flags_that_cannot_go_with_regions_are_refused() {
    for (flags, reason) in [
        ("-a true", "cannot go with -a"),
        ("-p $$", "cannot go with -a, -C, -p or -t"),
        ("-I 10 true", "leave out -I"),
        ("-D 10 true", "leave out -D"),
        ("-i true", "leave out -i"),
    ] {
        let ran = script(&format!("pmuctl stat --regions {flags}"));
        assert!(ran.code == 125 && ran.stderr.contains(reason), "{ran:#?}");
    }
}
