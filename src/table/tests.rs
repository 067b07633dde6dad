use std::fs;

use proptest::prelude::*;
use serde_json::json;

use super::*;

/// Compiles one x86 table from the text of its mapfile and of its only file.
fn compile(strictness: Strictness, mapfile: &str, events: &str) -> Result<Table, String> {
    let dir = tempfile::tempdir().unwrap();
    fs::create_dir_all(dir.path().join("x86/toy")).unwrap();
    fs::write(dir.path().join("x86/mapfile.csv"), mapfile).unwrap();
    fs::write(dir.path().join("x86/toy/core.json"), events).unwrap();
    let image = Tree::open(dir.path(), strictness)
        .and_then(|tree| tree.compile(&[(Kind::Cpu(Arch::X86), "toy")]));
    Ok(
        Box::leak(Box::new(image.map_err(|error| error.to_string())?))
            .tables()
            .next()
            .unwrap(),
    )
}

const MAPFILE: &str = "GenuineIntel-6-1,v1,toy,core";

fn only_event(keys: &str) -> Event {
    let table = compile(
        Strictness::Foreign,
        MAPFILE,
        &format!(r#"[{{"EventName": "E", {keys}}}]"#),
    )
    .unwrap();
    table.named("e").next().unwrap()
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
fn our_own_tables_may_not_have_what_linuxs_get_away_with() {
    for (events, cause) in [
        (
            r#"[{"EventName": "e", "EventCode": "1", "BriefDescript6ion": "x"}]"#,
            "core.json: e: unknown key",
        ),
        (
            r#"[{"EventName": "e", "UMask": "1"}]"#,
            "core.json: e: has no EventCode",
        ),
    ] {
        assert!(compile(Strictness::Foreign, MAPFILE, events).is_ok());
        let error = compile(Strictness::Own, MAPFILE, events).err().unwrap();
        assert!(error.contains(cause), "{error}");
    }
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
        let table = compile(Strictness::Own, MAPFILE, &text).unwrap();
        prop_assert_eq!(table.events().len(), events.len());
        for (name, (code, mask, _)) in events {
            let terms: Vec<_> = table.named(&name).map(Event::terms).collect();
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
        match compile(Strictness::Foreign, MAPFILE, &text) {
            Ok(table) => for event in table.events() {
                prop_assert!(table.named(event.name()).any(|found| found.terms() == event.terms()));
                prop_assert!(event.counters() != Some(0) && event.scale_unit().is_none_or(|(scale, _)| scale.is_finite()));
            },
            Err(error) => prop_assert!(error.contains("core.json: "), "{}", error),
        }
    }

    #[test]
    fn any_mapfile_parses_or_names_its_line(text in "(A-6-|0x|v1|[1,,\"#(\\[*|é \r\n]){0,14}", id in "A-6-[0-9]|0x1") {
        let id: CpuId = id.parse().unwrap();
        match mapfile::parse(id.arch(), &text) {
            Ok(rows) => for (pattern, _) in rows {
                prop_assert!(CpuId::example(id.arch(), &pattern, |_| true).is_none_or(|id| id.matches(&pattern)));
            },
            Err(error) => prop_assert!(error.starts_with("line "), "{}", error),
        }
    }
}
