use std::fs;

use proptest::prelude::*;
use serde_json::json;

use super::contents::Contents;
use super::*;

/// Reads one x86 table from the text of its only file.
fn read(events: &str) -> Result<Contents, Error> {
    let dir = tempfile::tempdir().unwrap();
    fs::create_dir_all(dir.path().join("x86/toy")).unwrap();
    fs::write(
        dir.path().join("x86/mapfile.csv"),
        "GenuineIntel-6-1,v1,toy,core",
    )
    .unwrap();
    fs::write(dir.path().join("x86/toy/core.json"), events).unwrap();
    Tree::open(dir.path())?.read(Kind::Cpu(Arch::X86), "toy")
}

fn compiled(contents: Contents) -> Table {
    Image::leak(image::compile(&[], &[contents]))
        .tables()
        .next()
        .unwrap()
}

fn only_event(keys: &str) -> TableEvent {
    let contents = read(&format!(r#"[{{"EventName": "E", {keys}}}]"#)).unwrap();
    compiled(contents).named("e").next().unwrap()
}

#[test]
fn keys_become_perfs_terms() {
    for (keys, terms) in [
        (
            r#""EventCode": "0x3c", "UMask": "0x00", "SampleAfterValue": "1000""#,
            "event=0x3c",
        ),
        (r#""UMask": "0x2""#, "event=0x0,umask=0x2"),
        (r#""EventCode": "0x21", "ExtSel": "1""#, "event=0x121"),
        (
            r#""EventCode": "1", "CounterMask": "10", "Invert": "1""#,
            "event=0x1,cmask=0xa,inv=0x1",
        ),
        (
            r#""EventCode": "0xB7, 0xBB", "MSRIndex": "0x1a6,0x1a7", "MSRValue": "0x11""#,
            "event=0xb7,offcore_rsp=0x11",
        ),
        (
            r#""EventCode": "0xcd", "MSRIndex": "0x3F6", "MSRValue": "0x4""#,
            "event=0xcd,ldlat=0x4",
        ),
        (
            r#""EventCode": "0x83", "PortMask": "0x1", "FCMask": "0x07""#,
            "event=0x83,ch_mask=0x1,fc_mask=0x7",
        ),
        (
            r#""EventCode": "0x35", "Filter": "filter_opc=0x182""#,
            "event=0x35,filter_opc=0x182",
        ),
        (
            r#""EventidCode": "0x1", "NodeType": "0x5""#,
            "eventid=0x1,type=0x5",
        ),
        (r#""ConfigCode": "0x10""#, "config=0x10"),
    ] {
        assert_eq!(only_event(keys).terms(), terms);
    }
}

#[test]
fn units_become_the_kernels_pmu_names() {
    for (unit, pmu) in [
        ("DFPMC", "amd_df"),
        ("CBO", "uncore_cbox"),
        ("iMC", "uncore_imc"),
        ("imc_free_running_0", "uncore_imc_free_running_0"),
        ("cpu_lowpower", "cpu_lowpower"),
        ("hisi_sccl,l3c", "hisi_sccl,l3c"),
        ("imx9_ddr", "imx9_ddr"),
    ] {
        assert_eq!(
            only_event(&format!(r#""EventCode": "1", "Unit": "{unit}""#)).pmu(),
            Some(pmu)
        );
    }
}

#[test]
fn a_retirement_latency_is_a_number_of_cycles() {
    let event = only_event(r#""EventCode": "1", "RetirementLatencyMean": 63.76"#);
    assert_eq!(event.retirement_latency(), Some(63.76));
    assert_eq!(only_event(r#""EventCode": "1""#).retirement_latency(), None);
    assert!(read(r#"[{"EventName": "e", "EventCode": 1, "RetirementLatencyMean": -1}]"#).is_err());
}

#[test]
fn one_search_finds_every_table_that_has_a_name() {
    let table = |folder: &str, names: &[&str]| {
        let records: Vec<_> = names
            .iter()
            .map(|name| json!({"EventName": name, "EventCode": 1}))
            .collect();
        Contents {
            folder: folder.to_owned(),
            ..read(&json!(records).to_string()).unwrap()
        }
    };
    let tables = [
        table("one", &["b", "a"]),
        table("none", &[]),
        table("two", &["c", "b"]),
    ];
    let image = Image::leak(image::compile(&[], &tables));
    let folders = |name| -> Vec<&str> {
        image
            .tables_with_event(name)
            .into_iter()
            .map(Table::folder)
            .collect()
    };
    assert_eq!(folders("a"), ["one"]);
    assert_eq!(folders("b"), ["one", "two"]);
    assert_eq!(folders("c"), ["two"]);
    assert_eq!(folders("C"), ["two"]);
    assert!(folders("bb").is_empty());
}

#[test]
fn tables_share_a_metric_only_where_they_agree_on_it() {
    let table = |formula: &str| {
        let records = json!([{"MetricName": "m", "MetricExpr": formula}]);
        let mut contents = read(&records.to_string()).unwrap();
        // Built-in metrics have no file.
        contents.metrics[0].file = None;
        contents
    };
    let tables = [table("a / b"), table("a / c"), table("a / b")];
    let image = Image::leak(image::compile(&[], &tables));
    let metrics: Vec<TableMetric> = image.tables().flat_map(Table::metrics).collect();
    let formulas: Vec<&str> = metrics.iter().map(|metric| metric.formula()).collect();
    assert_eq!(formulas, ["a / b", "a / c", "a / b"]);
    assert!(metrics[0] == metrics[2] && metrics[0] != metrics[1]);
}

#[test]
fn overriding_one_kind_of_core_leaves_the_other() {
    let event = |unit, code| json!({"EventName": "e", "Unit": unit, "EventCode": code});
    let built_in = read(&json!([event("cpu_atom", 1), event("cpu_core", 2)]).to_string()).unwrap();
    let mut theirs = read(&json!([event("cpu_core", 3)]).to_string()).unwrap();
    theirs.lay_over(compiled(built_in));
    let terms: Vec<_> = compiled(theirs).named("e").map(TableEvent::terms).collect();
    assert_eq!(terms, ["event=0x1", "event=0x3"]);
}

#[test]
fn a_pattern_covers_the_whole_id_and_a_midr_its_later_versions() {
    for (pattern, id, covers) in [
        ("GenuineIntel-6-2C", "GenuineIntel-6-2C-2", true),
        ("GenuineIntel-6-2C", "GenuineIntel-6-2C0-0", false),
        ("GenuineIntel-6-(2|2C)", "GenuineIntel-6-2C-2", true),
        ("GenuineIntel-6-55-[56]", "GenuineIntel-6-55-4", false),
        ("GenuineIntel-6-55-[56]", "GenuineIntel-6-55-5", true),
        (
            "GenuineIntel-6-1|AuthenticAMD-25-1",
            "AuthenticAMD-25-1-1",
            true,
        ),
        ("0x410fd0c1", "0x413fd0c0", true),
        ("0x411fd0c0", "0x410fd0cf", false),
        ("0x410fd0c0", "0x410fd0d0", false),
        ("0x61*", "0x611f0221", true),
        ("0x61*", "0x410fd0c0", false),
    ] {
        assert_eq!(
            id.parse::<CpuId>().unwrap().matches(pattern),
            covers,
            "{pattern} {id}"
        );
    }
}

fn spelt(number: u64, style: u8) -> serde_json::Value {
    match style {
        0 => json!(number),
        1 => json!(format!(" {number} ")),
        2 => json!(format!("0X{number:04X}")),
        _ => json!(format!("{number:#x}")),
    }
}

const KEYS: &str = "EventName|EventCode|UMask|ExtSel|MSRIndex|MSRValue|Filter|Unit|Counter|ScaleUnit|ArchStdEvent|\
    MetricName|MetricExpr|BriefDescription|Other";
const VALUES: &str = r#""(0x|[019ex,.=é -]|\\u0000|\\n){0,4}"|-?[0-9]{1,21}|1e99|true|null|\[\]"#;

proptest! {
    #![proptest_config(crate::testing::seeded())]

    #[test]
    fn a_printed_table_reads_back(
        events in prop::collection::btree_map("[a-z][a-z_.]{0,6}", (any::<u64>(), 1..=u64::MAX, 0..4u8), 0..6),
        start in "\u{feff}?",
        line_end in "\r?\n",
    ) {
        let records: Vec<_> = events.iter().rev().map(|(name, &(code, mask, style))| {
            json!({"EventName": name.to_uppercase(), "EventCode": spelt(code, style), "UMask": spelt(mask, style)})
        }).collect();
        let text = start + &serde_json::to_string_pretty(&records).unwrap().replace('\n', &line_end);
        let table = compiled(read(&text).unwrap());
        prop_assert_eq!(table.events().len(), events.len());
        for (name, (code, mask, _)) in events {
            let terms: Vec<_> = table.named(&name).map(TableEvent::terms).collect();
            prop_assert_eq!(terms, [format!("event={code:#x},umask={mask:#x}")]);
        }
    }

    #[test]
    fn any_records_compile_or_name_their_file(
        records in prop::collection::vec(prop::collection::vec((KEYS, VALUES), 0..4), 0..3),
    ) {
        let record = |pairs: &Vec<(String, String)>| {
            let pairs: Vec<_> = pairs.iter().map(|(key, value)| format!("\"{key}\": {value}")).collect();
            format!("{{{}}}", pairs.join(","))
        };
        let text = format!("[{}]", records.iter().map(record).collect::<Vec<_>>().join(","));
        match read(&text).map(compiled) {
            Ok(table) => for event in table.events() {
                prop_assert!(table.named(event.name()).any(|found| found.terms() == event.terms()));
                prop_assert!(event.counters() != Some(0) && event.scale_unit().is_none_or(|(scale, _)| scale.is_finite()));
            },
            Err(error) => prop_assert!(error.file.ends_with("core.json"), "{}", error),
        }
    }

    #[test]
    fn a_pattern_matches_as_its_regular_expression_does(
        pattern in r"A-6-(1|2|-|\(1\|2\)|\(\|12\)|\[12\]|\[1-2\]|\.\*|1\?|\|A-6-){0,3}",
        model in "[12]{1,2}",
        stepping in "[12]",
    ) {
        let regex = regex_lite::Regex::new(&format!("^(?:{pattern})$")).unwrap();
        let id = format!("A-6-{model}-{stepping}");
        let expected = regex.is_match(&format!("A-6-{model}")) || regex.is_match(&id);
        prop_assert_eq!(CpuId::X86(id).matches(&pattern), expected);
    }

    #[test]
    fn any_mapfile_parses_or_names_its_line(text in "(A-6-|0x|v1|[1,,\"#(\\[*|é \r\n]){0,14}", id in "A-6-[0-9]|0x1") {
        let id: CpuId = id.parse().unwrap();
        match mapfile::Mapfile::parse(id.arch(), &text) {
            Ok(mapfile) => for Mapping { pattern, .. } in mapfile.mappings() {
                prop_assert!(CpuId::example(id.arch(), pattern, |_| true).is_none_or(|id| id.matches(pattern)));
            },
            Err(error) => prop_assert!(matches!(error, Cause::BadRow { line: 1.., .. }), "{}", error),
        }
    }
}
