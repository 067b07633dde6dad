//! `describe` says what the kernel counts for a generic event. The codes are those of Linux's drivers.

use serde_json::{Value, json};

use super::ToyMachine;
use crate::support::{Run, pmuctl};

fn on_model(model: &str, event: &str) -> Value {
    let ran = pmuctl(["describe", "--json", "--model", model, event]).succeed();
    serde_json::from_str::<Value>(&ran.stdout).unwrap()[0].take()
}

#[test]
fn a_generic_event_is_known_or_absent_or_unknown() {
    let known = on_model("sapphirerapids", "LLC-load-misses");
    let terms = "event=0x2a,umask=0x1,offcore_rsp=0x3fbfc00001";
    let expected = json!({"status": "known", "terms": terms, "source": "Linux 7.3"});
    assert_eq!(known["kernel_counts"], expected);
    assert_eq!(known["matches"][0], "ocr.demand_data_rd.l3_miss");

    for (model, event, status) in [
        ("zen4", "LLC-loads", "absent"),
        ("zen3", "ref-cycles", "absent"),
        ("zen4", "ref-cycles", "known"),
        ("icelakex", "iTLB-loads", "absent"),
        ("skylakex", "iTLB-loads", "known"),
        ("nehalemep", "branch-misses", "unknown"),
        ("GenuineIntel-31-1-0", "LLC-loads", "unknown"),
        // Apple's cores have a driver of their own.
        ("0x00000000611f0221", "LLC-loads", "unknown"),
    ] {
        let described = on_model(model, event);
        assert_eq!(
            described["kernel_counts"]["status"], status,
            "{model} {event}"
        );
    }
    assert_eq!(
        on_model("zen4", "page-faults")["kernel_counts"],
        Value::Null
    );
}

#[test]
fn sysfs_overrules_what_is_recorded() {
    let machine = ToyMachine::new("AuthenticAMD-25-11-1");
    let events = [
        ("events/cpu-cycles", "event=0x76"),
        ("events/cache-misses", "event=0x7e,umask=0x07"),
    ];
    machine.pmu("cpu", 4, &events);
    assert_eq!(
        machine.describe("cache-misses,ref-cycles", &["kernel_counts"]),
        json!([
            [{"status": "known", "terms": "event=0x7e,umask=0x7", "source": "sysfs"}],
            [{"status": "absent", "terms": null, "source": "sysfs"}],
        ])
    );
}

#[test]
fn an_arm_core_has_only_the_mappings_whose_codes_it_lists() {
    let machine = ToyMachine::new("0x00000000410fd0c0");
    let files = [("cpus", "0"), ("events/pc_write_retired", "event=0x000c")];
    machine.pmu("armv8_pmuv3_0", 8, &files);
    assert_eq!(
        machine.describe("branches,LLC-loads", &["kernel_counts"]),
        json!([
            [{"status": "known", "terms": "event=0xc", "source": "Linux 7.3"}],
            [{"status": "absent", "terms": null, "source": "Linux 7.3"}],
        ])
    );
}
