//! No flag and no table is ignored or misread in silence, and each error names its true cause.

use std::fs;

use serde_json::{Value, json};

use crate::support::script::{Folder, assert_matches, sh};
use crate::support::{Ran, Run, csv_rows, linux_tables_or_skip, pmuctl};

#[test]
fn a_flag_that_cannot_take_effect_is_warned_about() {
    for (flags, warning) in [
        ("-q -o out", "-q prints no counts.* -o "),
        ("-q --log-fd 1", "-q prints no counts.* --log-fd"),
        ("--append --save run.json", "--append is only for -o"),
        ("--append --prometheus m.prom", "--append is only for -o"),
        ("-D -1", "without --control"),
        ("--all-user -e faults:k", "--all-user overrides its :k"),
        ("--all-user -e '{faults}:k'", "--all-user overrides its :k"),
        (
            "--all-kernel -e faults:u,user_time",
            "--all-kernel overrides its :u",
        ),
    ] {
        let ran = sh(&format!("pmuctl stat -x, -e $WORK {flags} workload 3"));
        assert_eq!(ran.code, 0, "{ran:#?}");
        assert_matches(&ran.stderr, &format!("(?m)^# warning: .*{warning}"));
    }
}

#[test]
fn flags_that_agree_raise_no_alarm() {
    for flags in [
        "-o out --append --save run.json",
        "--log-fd 1 --append",
        "-q --save run.json",
        "--all-user -o out",
    ] {
        let ran = sh(&format!("pmuctl stat -x, -e $WORK {flags} workload 3"));
        assert_eq!((ran.code, ran.stderr.as_str()), (0, ""), "{flags}");
    }
}

#[test]
fn the_name_of_a_prometheus_file_takes_fields() {
    let folder = Folder::new();
    let mut stat = folder.pmuctl("stat -e WORK --prometheus %r.prom ./work 3");
    stat.env("PMI_RANK", "12").succeed();
    assert_eq!(folder.files(), ["12.prom"]);
}

#[test]
#[ignore = "needs root"]
fn rows_for_a_cache_that_the_machine_lacks_are_warned_about() {
    let levels = sh("cat /sys/devices/system/cpu/cpu*/cache/index*/level").stdout;
    for level in ["1", "4"] {
        let ran = sh(&format!("pmuctl stat -a -e cs --per-cache=L{level} true"));
        let is_warned = ran.stderr.contains(&format!("reports no L{level} cache"));
        assert_eq!(is_warned, !levels.contains(level), "{ran:#?}");
    }
}

#[test]
fn a_missing_interpreter_is_not_called_a_missing_command() {
    for command in ["./script", "script"] {
        let ran = sh(&format!(
            "echo '#!/no/such/shell' >script; chmod +x script; PATH=$PWD; pmuctl stat {command}"
        ));
        assert_eq!(ran.code, 127);
        assert_matches(&ran.stderr, "script: the interpreter .* was not found\n$");
    }
}

const CPU: &str = "AuthenticAMD-25-11-1";

/// A folder with the tree `t`, whose mapfile sends [`CPU`] to `mapped`, and whose table is `mine`.
fn tree(mapped: &str, records: &str) -> Folder {
    let folder = Folder::new();
    fs::create_dir_all(folder.join("t/x86/mine")).unwrap();
    let row = format!("AuthenticAMD-25-.*,v1,{mapped},core\n");
    fs::write(folder.join("t/x86/mapfile.csv"), row).unwrap();
    fs::write(folder.join("t/x86/mine/e.json"), records).unwrap();
    folder
}

/// Describes the event `e` within 400 MB, and within more CPU time than any right answer needs.
fn describe_within_limits(folder: &Folder) -> Ran {
    let limits = "ulimit -c 0; ulimit -v 400000; ulimit -t 60";
    let script = format!("{limits}; pmuctl --tables t describe --model {CPU} e");
    folder.sh(&script).run()
}

#[test]
fn a_mapfile_row_that_leads_nowhere_is_warned_about() {
    let folder = tree("mien", "[]");
    let warning = "warning: mapfile.csv sends .* to t/x86/mien, which is not a folder";
    let described = folder
        .pmuctl(&format!("--tables t describe --model {CPU} ls_ret_cpuid"))
        .succeed();
    assert_matches(&described.stderr, &format!("^{warning}"));
    if cfg!(target_arch = "x86_64") {
        let mut stat = folder.pmuctl("--tables t stat -x, -e WORK ./work 3");
        let counted = stat.env("PERF_CPUID", CPU).succeed();
        assert_matches(&counted.stderr, &format!("^# {warning}"));
        assert_eq!(csv_rows(&counted.stderr)[0][0], "3");
    }
    for mapped in ["mine", "amdzen4"] {
        let line = format!("--tables t describe --model {CPU} ls_ret_cpuid");
        assert_eq!(tree(mapped, "[]").pmuctl(&line).succeed().stderr, "");
    }
}

#[test]
fn what_a_slip_keeps_from_being_read_is_warned_about_with_its_file() {
    let right = r#"[{"EventName": "ls_ret_cpuid", "EventCode": "0x77"}]"#;
    let nameless = r#"[{"Unit": "core"}, {"EventNmae": "e", "EventCod": "1"}, {"X": 1}]"#;
    let metric = r#"[{"MetricName": "m", "MetricExpr": "faults", "ScaleUnti": "0.001k"}]"#;
    let architected = r#"[{"EventName": "a", "EventCode": "1", "UMsk": "1"}]"#;
    for (file, records, warning) in [
        ("mine/e.jsn", right, "mine/e.jsn: not read"),
        ("mine/e.txt", right, "mine: .* no .json file"),
        (
            "mine/e.json",
            nameless,
            r"mine/e.json: record 2 is skipped.*EventNmae and EventCod \(1 more",
        ),
        (
            "mine/e.json",
            metric,
            "mine/e.json: m has the unknown key ScaleUnti",
        ),
        ("a.json", architected, "a.json: a has the unknown key UMsk"),
    ] {
        let folder = tree("mine", "[]");
        fs::remove_file(folder.join("t/x86/mine/e.json")).unwrap();
        fs::write(folder.join("t/x86").join(file), records).unwrap();
        let line = format!("--tables t describe --model {CPU} ls_ret_cpuid");
        let warning = format!("warning: t/x86/{warning}");
        assert_matches(&folder.pmuctl(&line).succeed().stderr, &warning);
        if cfg!(target_arch = "x86_64") {
            let mut stat = folder.pmuctl("--tables t stat -x, -e WORK true");
            assert_matches(&stat.env("PERF_CPUID", CPU).succeed().stderr, &warning);
        }
    }
}

#[test]
fn backups_and_linuxs_own_tables_raise_no_alarm() {
    let folder = tree("mine", "[]");
    for name in ["e.json~", "e.json.orig", "README.md"] {
        fs::write(folder.join("t/x86/mine").join(name), "[]").unwrap();
    }
    let line = format!("--tables t describe --model {CPU} ls_ret_cpuid");
    assert_eq!(folder.pmuctl(&line).succeed().stderr, "");

    let Some(tables) = linux_tables_or_skip("that they load with no warning") else {
        return;
    };
    for model in ["zen4", "alderlake", "sapphirerapids", "neoverse-n2"] {
        let mut describe = pmuctl(["describe", "--model", model, "cs", "--tables"]);
        assert_eq!(describe.arg(&tables).succeed().stderr, "", "{model}");
    }
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_bad_formula_names_the_file_that_has_it() {
    let records = json!([
        {"MetricName": "open", "MetricExpr": "(faults"},
        {"MetricName": "literal", "MetricExpr": "faults * #num_cpsu"},
        {"MetricName": "limited", "MetricExpr": "faults", "MetricThreshold": "limited >"},
    ]);
    let folder = tree("mine", &records.to_string());
    let outer = json!([{"MetricName": "outer", "MetricExpr": "2 * open"}]);
    fs::write(folder.join("t/x86/mine/other.json"), outer.to_string()).unwrap();
    for (asked, culprit) in [
        ("open", "open"),
        ("literal", "literal"),
        ("limited", "limited"),
        ("outer", "open"),
        ("typed=open", "open"),
    ] {
        let mut stat = folder.pmuctl(&format!("--tables t stat -M {asked} true"));
        let ran = stat.env("PERF_CPUID", CPU).run();
        assert_eq!(ran.code, 125, "{ran:#?}");
        assert_matches(
            &ran.stderr,
            &format!("t/x86/mine/e.json: metric {culprit}: "),
        );
    }
}

#[test]
fn a_decimal_comma_is_read_and_a_scale_of_zero_is_warned_about() {
    let describe = |scale: &str| {
        let records = json!([{"EventName": "e", "EventCode": "1", "ScaleUnit": scale}]);
        describe_within_limits(&tree("mine", &records.to_string()))
    };
    for (comma, point) in [("0,5pages", "0.5pages"), ("1,25pages", "1.25pages")] {
        let read = describe(comma);
        assert_eq!(read.code, 0, "{read:#?}");
        assert_matches(&read.stdout, point.strip_suffix("pages").unwrap());
        assert!(
            !read.stdout.contains(",5") && !read.stdout.contains(",25"),
            "{read:#?}"
        );
    }
    assert_eq!(describe("1,000B").code, 0);
    let zero = describe("0pages");
    assert_eq!(zero.code, 0);
    assert_matches(&zero.stdout, "ScaleUnit of 0");
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_metric_with_a_scale_of_zero_has_no_value_and_costs_the_others_nothing() {
    let records = json!([
        {"MetricName": "zero", "MetricExpr": "faults", "ScaleUnit": "0pages"},
        {"MetricName": "one", "MetricExpr": "faults / faults"},
    ]);
    let folder = tree("mine", &records.to_string());
    let mut stat = folder.pmuctl("--tables t stat -x, -M zero,one true");
    let ran = stat.env("PERF_CPUID", CPU).succeed();
    assert_matches(&ran.stderr, "warning: zero has no value: .*ScaleUnit of 0");
    assert_matches(&ran.stderr, ",,pages  zero\n(.|\n)*,1.00,one\n");
}

#[test]
fn an_overflow_is_not_called_a_division_by_zero() {
    let ran = sh("pmuctl stat -x, -M 'm=faults*1e308*1e308' true");
    assert_matches(&ran.stderr, "m has no value: it overflows");
}

#[test]
fn a_want_of_descriptors_is_not_called_a_missing_thread() {
    let ran =
        sh("ids=$(yes $$ | head -99 | paste -sd,); ulimit -n 50; pmuctl stat -e cs -t $ids true");
    assert_eq!(ran.code, 125);
    assert_matches(&ran.stderr, "Too many open files.*ulimit -n");
}

/// The first release set no limit on a table's records, and its `describe` took quadratic time.
#[test]
fn a_table_of_very_many_records_opens_whole() {
    let mut records = "{},".repeat(1_000_000);
    for n in 0..101_000 {
        let operand = if n == 100_999 { "e" } else { "one" };
        records += &format!(r#"{{"MetricName":"m{n}","MetricExpr":"{operand}"}},"#);
    }
    let last = r#"{"MetricName":"one","MetricExpr":"1"},{"EventName":"e","EventCode":"0xfff"}"#;
    let ran = describe_within_limits(&tree("mine", &format!("[{records}{last}]")));
    assert_eq!(ran.code, 0, "{ran:#?}");
    assert_matches(&ran.stdout, "Used by +m100999\n");
}

#[test]
fn a_table_that_would_exhaust_memory_is_refused() {
    let too_large = "needs over [0-9]+ MiB of memory";
    let folder = tree(
        "mine",
        &format!("[{}{{}}]", r#"{"ArchStdEvent":"e"},"#.repeat(1_000_000)),
    );
    let ran = describe_within_limits(&folder);
    assert_eq!(ran.code, 1, "{ran:#?}");
    assert_matches(&ran.stderr, &format!("e.json: .*{too_large}"));

    let folder = tree("mine", "[]");
    fs::write(folder.join("t/x86/mapfile.csv"), "1,,a\n".repeat(4_000_000)).unwrap();
    let ran = describe_within_limits(&folder);
    assert_eq!(ran.code, 1, "{ran:#?}");
    assert_matches(&ran.stderr, &format!("mapfile.csv: .*{too_large}"));

    let heirs: Value = (0..1000)
        .map(|n| json!({"ArchStdEvent": "big", "EventName": format!("e{n}")}))
        .collect();
    let folder = tree("mine", &heirs.to_string());
    let big =
        json!([{"EventName": "big", "EventCode": "1", "BriefDescription": "x".repeat(1 << 20)}]);
    fs::write(folder.join("t/x86/common.json"), big.to_string()).unwrap();
    let ran = describe_within_limits(&folder);
    assert_eq!(ran.code, 1, "{ran:#?}");
    assert_matches(&ran.stderr, &format!("e.json: .*{too_large}"));
    // With room enough, a text that is inherited a hundred times is no fault.
    let hundred = Value::from(&heirs.as_array().unwrap()[..100]);
    fs::write(folder.join("t/x86/mine/e.json"), hundred.to_string()).unwrap();
    let line = format!("--tables t describe --model {CPU} --json e99");
    folder.pmuctl(&line).succeed();
}

#[test]
fn metric_groups_that_would_exhaust_memory_are_refused() {
    let names = Vec::from_iter((0..2_000_000).map(|n| format!("{n:x}")));
    let described = format!(r#"{{"{}":""}}"#, names.join(r#"":"",""#));
    let metric = json!([{"MetricName": "m", "MetricExpr": "1", "MetricGroup": names.join(";")}]);
    for (file, text) in [
        ("metricgroups.json", described),
        ("e.json", metric.to_string()),
    ] {
        let folder = tree("mine", "[]");
        fs::write(folder.join("t/x86/mine").join(file), text).unwrap();
        let ran = describe_within_limits(&folder);
        assert_eq!(ran.code, 1, "{ran:#?}");
        assert_matches(&ran.stderr, &format!("{file}: .*MiB of memory"));
    }
}

#[test]
fn a_table_that_opens_but_is_too_large_to_list_is_refused() {
    let names = Vec::from_iter((0..300_000).map(|n| format!("{n:x}")));
    let metric = json!([{"MetricName": "m", "MetricExpr": "1", "MetricGroup": names.join(";")}]);
    let list = format!("ulimit -c 0; ulimit -v 400000; pmuctl --tables t list --model {CPU} zzzq");
    let ran = tree("mine", &metric.to_string()).sh(&list).run();
    assert_eq!(ran.code, 1, "{ran:#?}");
    assert_matches(&ran.stderr, "listing these tables needs over [0-9]+ MiB");
}

#[test]
fn a_long_list_under_an_unknown_key_takes_no_memory() {
    let list = "0,".repeat(9_000_000);
    let records = format!(r#"[{{"EventName": "e", "EventCode": "0x77", "Notes": [{list}0]}}]"#);
    let ran = describe_within_limits(&tree("mine", &records));
    assert!(ran.code == 0 && ran.stdout.contains("0x77"), "{ran:#?}");
}

#[test]
fn metrics_that_double_do_not_stall_describe() {
    let mut records = vec![
        json!({"EventName": "e", "EventCode": "0xfff"}),
        json!({"MetricName": "m0", "MetricExpr": "e"}),
        json!({"MetricName": "off", "MetricExpr": "0"}),
        json!({"MetricName": "dead", "MetricExpr": "off + (e if off else 1)"}),
    ];
    for n in 0..200 {
        let name = format!("m{}", n + 1);
        records.push(json!({"MetricName": name, "MetricExpr": format!("m{n} + m{n}")}));
    }
    let ran = describe_within_limits(&tree("mine", &Value::from(records).to_string()));
    assert_eq!(ran.code, 0, "{ran:#?}");
    let (_, users) = ran.stdout.split_once("Used by").unwrap();
    let users: Vec<_> = users.split(',').map(str::trim).collect();
    assert!(users.contains(&"m0") && users.contains(&"m10"), "{users:?}");
    // The one is past the limit on terms, and the other reads `e` only in a branch never taken.
    assert!(
        !users.contains(&"m20") && !users.contains(&"dead"),
        "{users:?}"
    );
}
