//! Reads the vendors' JSON with no help from pmuctl, to learn what each event should count.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use super::model::{Kind, Known, Model, hashed_rate};
use crate::support::reference;

/// One event of a table.
pub struct Record(Value);

/// The key in Linux's JSON for each term that the guest's rules depend on.
const KEYS: [(&str, &str); 14] = [
    ("event", "EventCode"),
    ("umask", "UMask"),
    ("edge", "EdgeDetect"),
    ("any", "AnyThread"),
    ("inv", "Invert"),
    ("cmask", "CounterMask"),
    ("offcore_rsp", "MSRValue"),
    ("ldlat", "MSRValue"),
    ("frontend", "MSRValue"),
    ("enallslices", "EnAllSlices"),
    ("enallcores", "EnAllCores"),
    ("sliceid", "SliceId"),
    ("threadmask", "ThreadMask"),
    ("rdwrmask", "RdWrMask"),
];

/// The model's events, in the order of their names. They come from Linux's tree if this machine has
/// a copy, and otherwise from the facts that were copied from it.
pub fn records(model: &Model) -> Vec<Record> {
    let folder = reference()
        .join("linux-pmu-events/arch/x86")
        .join(model.table);
    let entries = if folder.is_dir() {
        linux_entries(&folder)
    } else {
        stored_entries(model)
    };
    let mut by_name = BTreeMap::new();
    for record in entries.into_iter().map(Record) {
        if !record.name().is_empty() {
            by_name.insert((record.name(), record.unit().to_owned()), record);
        }
    }
    by_name.into_values().collect()
}

fn texts_in(folder: &Path) -> Vec<String> {
    let files = fs::read_dir(folder).unwrap();
    files
        .map(|file| fs::read_to_string(file.unwrap().path()).unwrap())
        .collect()
}

fn linux_entries(folder: &Path) -> Vec<Value> {
    let mut entries = Vec::new();
    for text in texts_in(folder) {
        if let Value::Array(mut records) = serde_json::from_str(&text).unwrap() {
            entries.append(&mut records);
        }
    }
    entries
}

/// The model's lines of pmu-events/linux/, turned back into Linux's records.
fn stored_entries(model: &Model) -> Vec<Value> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("pmu-events/linux/x86/events");
    let mut entries = Vec::new();
    for line in texts_in(&folder).iter().flat_map(|text| text.lines()) {
        let columns: Vec<&str> = line.split('\t').collect();
        if !columns[0].split(' ').any(|listed| listed == model.table) {
            continue;
        }
        let mut entry =
            json!({"EventName": columns[1], "Counter": columns.get(3), "Unit": columns.get(4)});
        for (term, value) in columns[2]
            .split(',')
            .filter_map(|term| term.split_once('='))
        {
            if let Some(&(_, key)) = KEYS.iter().find(|(known, _)| *known == term) {
                entry[key] = value.into();
            }
        }
        entries.push(entry);
    }
    entries
}

/// The events of one kind of core that count at a steady rate, which is all but `ls_ret_cpuid`.
pub fn core_events(model: &Model, kind: Kind) -> Vec<Known> {
    let unit = if model.is_hybrid() {
        format!("cpu_{}", kind.name())
    } else {
        String::new()
    };
    let mut events = Vec::new();
    for record in records(model) {
        if record.unit() == unit && record.name() != "ls_ret_cpuid" {
            let rate = model.rate(kind, record.core_code(), record.number("MSRValue"));
            events.push(Known {
                name: record.name(),
                rate,
            });
        }
    }
    events
}

impl Record {
    fn text(&self, key: &str) -> &str {
        self.0[key].as_str().unwrap_or_default()
    }

    /// A missing field is 0. Of an offcore event's two codes, the guest hashes the first.
    fn number(&self, key: &str) -> u64 {
        let text = self.text(key).split(',').next().unwrap().to_lowercase();
        match text.strip_prefix("0x") {
            Some(digits) => u64::from_str_radix(digits, 16).unwrap(),
            None if text.is_empty() => 0,
            None => text.parse().unwrap(),
        }
    }

    pub fn name(&self) -> String {
        self.text("EventName").to_lowercase()
    }

    pub fn unit(&self) -> &str {
        self.text("Unit")
    }

    /// The event select and unit mask, where both vendors' control registers have them.
    fn select(&self) -> u64 {
        let (event, umask) = (self.number("EventCode"), self.number("UMask"));
        (event & 0xff) | (event >> 8) << 32 | (umask & 0xff) << 8 | (umask >> 8) << 24
    }

    /// The `code` of the guest's rules.
    pub fn core_code(&self) -> u64 {
        // The events of Intel's fixed counters have no code in the JSON.
        // The stored facts give reference cycles the kernel's own code for them, on any counter.
        const REFERENCE_CYCLES: u64 = 0x300;
        if self.text("Counter").starts_with("Fixed") || self.select() == REFERENCE_CYCLES {
            return match self.name().as_str() {
                "inst_retired.any" | "inst_retired.prec_dist" => 0xc0,
                "cpu_clk_unhalted.ref" | "cpu_clk_unhalted.ref_tsc" => 0x13c,
                "topdown.slots" => 0x1a4,
                _ => 0x3c,
            };
        }
        self.select()
            | self.number("EdgeDetect") << 18
            | self.number("AnyThread") << 21
            | self.number("Invert") << 23
            | self.number("CounterMask") << 24
    }

    /// What an AMD uncore event counts in a millisecond, in one L3, socket or memory controller.
    pub fn uncore_rate(&self, instance: u64) -> u64 {
        // The driver takes an L3 event that names no thread, core or slice to mean all of them.
        const WHOLE_L3: u64 = 0x0300_c000_0000_0000;
        let part_of_l3 = self.number("EnAllSlices") << 46
            | self.number("EnAllCores") << 47
            | self.number("SliceId") << 48
            | self.number("ThreadMask") << 56;
        let (more_bits, first_unit) = match self.unit() {
            "L3PMC" if part_of_l3 == 0 => (WHOLE_L3, 0x100),
            "L3PMC" => (part_of_l3, 0x100),
            "DFPMC" => (0, 0x200),
            "UMCPMC" => (self.number("RdWrMask") << 8, 0x300),
            other => panic!("the guest has no {other}"),
        };
        hashed_rate(self.select() | more_bits, 0, first_unit + instance)
    }
}
