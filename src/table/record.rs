//! One object of a table's JSON: its keys, and the terms that they stand for.

use std::collections::BTreeMap;
use std::fmt::{self, Write};

use serde::de::{Deserialize, Deserializer, Error, MapAccess, Visitor};
use serde_json::Value;

use crate::text::{Printable, integer};

/// Keys that choose the event, each with its term. The first one present is used.
const SELECTORS: [(&str, &str); 3] = [
    ("ConfigCode", "config"),
    ("EventidCode", "eventid"),
    ("EventCode", "event"),
];

const FIELDS: [(&str, &str); 13] = [
    ("UMask", "umask"),
    ("CounterMask", "cmask"),
    ("Invert", "inv"),
    ("EdgeDetect", "edge"),
    ("AnyThread", "any"),
    ("PortMask", "ch_mask"),
    ("FCMask", "fc_mask"),
    ("NodeType", "type"),
    ("RdWrMask", "rdwrmask"),
    ("EnAllCores", "enallcores"),
    ("EnAllSlices", "enallslices"),
    ("SliceId", "sliceid"),
    ("ThreadMask", "threadmask"),
];

/// The other keys that pmuctl reads, then those known to have no bearing on a count.
const OTHER_KEYS: &str = "EventName ArchStdEvent BriefDescription PublicDescription Unit Counter ExtSel MSRIndex MSRValue \
    Filter ScaleUnit Compat Deprecated ReplacedBy PEBS MetricName MetricExpr MetricGroup MetricThreshold MetricConstraint \
    SampleAfterValue PerPkg Data_LA Errata Experimental AggregationMode RetirementLatencyMean RetirementLatencyMin \
    RetirementLatencyMax CountersNumFixed CountersNumGeneric MetricgroupNoGroup DefaultMetricgroupName DefaultShowEvents \
    LegacyConfigCode LegacyCacheCode";

/// Intel's tables give fixed-counter events no usable code; these are the ones the kernel expects.
const FIXED_EVENTS: [(&str, &str); 6] = [
    ("inst_retired.any", "event=0xc0"),
    ("inst_retired.any_p", "event=0xc0"),
    ("cpu_clk_unhalted.ref", "event=0x0,umask=0x3"),
    ("cpu_clk_unhalted.thread", "event=0x3c"),
    ("cpu_clk_unhalted.core", "event=0x3c"),
    ("cpu_clk_unhalted.thread_any", "event=0x3c,any=0x1"),
];

#[derive(Debug, Clone, Default)]
pub(super) struct Record {
    values: BTreeMap<&'static str, String>,
    pub unknown_keys: Vec<String>,
    terms: String,
}

impl Record {
    pub fn get(&self, key: &str) -> Option<&str> {
        self.values.get(key).map(String::as_str)
    }

    /// What a message or an `ArchStdEvent` calls this record.
    pub fn label(&self) -> Option<&str> {
        ["EventName", "MetricName", "ArchStdEvent"]
            .into_iter()
            .find_map(|key| self.get(key))
    }

    /// Of a list such as `0xB7, 0xBB`, the first. Every item must be a number.
    pub fn number(&self, key: &str) -> Result<Option<u64>, String> {
        let Some(text) = self.get(key) else {
            return Ok(None);
        };
        match text
            .split(',')
            .map(|item| integer(item.trim()))
            .collect::<Option<Vec<_>>>()
        {
            Some(numbers) => Ok(numbers.first().copied()),
            None => Err(format!(
                "{key} is `{}`; expected a decimal number, or hex after 0x, of up to 64 bits",
                Printable(text)
            )),
        }
    }

    pub fn has_code(&self) -> bool {
        self.fixed_terms().is_some() || SELECTORS.iter().any(|(key, _)| self.get(key).is_some())
    }

    pub fn is_uncore(&self) -> bool {
        let pmu = self.pmu();
        !pmu.is_empty() && !pmu.starts_with("cpu_")
    }

    pub fn terms(&self) -> &str {
        self.fixed_terms().unwrap_or(&self.terms)
    }

    fn fixed_terms(&self) -> Option<&'static str> {
        let name = self.get("EventName")?;
        FIXED_EVENTS
            .iter()
            .find(|(fixed, _)| fixed.eq_ignore_ascii_case(name))
            .map(|(_, terms)| *terms)
    }

    fn encode(&self) -> Result<String, String> {
        // Intel's tables leave out an event code of zero.
        let (key, term) = SELECTORS
            .into_iter()
            .find(|(key, _)| self.get(key).is_some())
            .unwrap_or(SELECTORS[2]);
        let extension = self
            .number("ExtSel")?
            .unwrap_or(0)
            .checked_mul(0x100)
            .ok_or("ExtSel is too large")?;
        let mut terms = format!("{term}={:#x}", self.number(key)?.unwrap_or(0) | extension);
        let mut add = |term: &str, value: Option<u64>| {
            if let Some(value @ 1..) = value {
                let _ = write!(terms, ",{term}={value:#x}");
            }
        };
        for (key, term) in FIELDS {
            add(term, self.number(key)?);
        }
        let value = self.number("MSRValue")?;
        match self.number("MSRIndex")? {
            None | Some(0) => {}
            Some(0x1a6 | 0x1a7) => add("offcore_rsp", value),
            Some(0x3e0..=0x3e3) => add("offmodule_rsp", value),
            Some(0x3f6) => add("ldlat", value),
            Some(0x3f7) => add("frontend", value),
            Some(other) => {
                return Err(format!(
                    "MSRIndex {other:#x} is not a register that perf events can set"
                ));
            }
        }
        if let Some(filter) = self.get("Filter") {
            let _ = write!(terms, ",{filter}");
        }
        Ok(terms)
    }

    fn check(&mut self) -> Result<(), String> {
        self.number("Deprecated")?;
        self.number("PEBS")?;
        if let Some(text) = self
            .get("ScaleUnit")
            .filter(|text| scale_unit(text).is_none())
        {
            return Err(format!(
                "ScaleUnit `{}` must start with a number, as in 100% or 1MB/s",
                Printable(text)
            ));
        }
        self.terms = self.encode()?;
        Ok(())
    }

    /// Fills this reference from the architected record: the encoding always comes from there,
    /// and for any other key a local value wins.
    pub fn inherit(&mut self, architected: &Self) {
        let has_own_text = self.get("BriefDescription").is_some();
        for (&key, value) in &architected.values {
            if !(has_own_text && key == "PublicDescription") {
                self.values.entry(key).or_insert_with(|| value.clone());
            }
        }
        self.terms.clone_from(&architected.terms);
    }

    /// The kernel's name for the `Unit`, without instance numbers; empty for the core.
    pub fn pmu(&self) -> String {
        let unit = self.get("Unit").unwrap_or_default().to_ascii_lowercase();
        let renamed = match unit.as_str() {
            "" | "core" | "cpu" | "default_core" => "",
            "l3pmc" => "amd_l3",
            "dfpmc" => "amd_df",
            "umcpmc" => "amd_umc",
            "cbo" => "uncore_cbox",
            "sbo" => "uncore_sbox",
            "qpi ll" => "uncore_qpi",
            "upi ll" => "uncore_upi",
            "imph-u" => "uncore_arb",
            _ if ["cpu_", "hisi_", "imx", "ali_", "arm_", "amd_", "uncore_"]
                .iter()
                .any(|own| unit.starts_with(own)) =>
            {
                &unit
            }
            _ => return format!("uncore_{unit}"),
        };
        renamed.to_owned()
    }
}

/// Splits `6.1e-5MiB` into the longest leading number and the unit after it.
pub fn scale_unit(text: &str) -> Option<(f64, &str)> {
    let longest = text
        .find(|c: char| !c.is_ascii_digit() && !".eE+-".contains(c))
        .unwrap_or(text.len())
        .min(64);
    (1..=longest).rev().find_map(|end| {
        Some((
            text[..end]
                .parse()
                .ok()
                .filter(|scale: &f64| scale.is_finite())?,
            text[end..].trim(),
        ))
    })
}

/// Checks run inside the visitor, so that serde_json adds the line and column to their errors.
impl<'de> Deserialize<'de> for Record {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(RecordVisitor)
    }
}

struct RecordVisitor;

impl<'de> Visitor<'de> for RecordVisitor {
    type Value = Record;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an event or a metric in braces")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Record, A::Error> {
        let mut record = Record::default();
        let mistake = |record: &Record, cause: String| match record.label() {
            Some(label) => A::Error::custom(format!("{}: {cause}", Printable(label))),
            None => A::Error::custom(cause),
        };
        while let Some((key, value)) = map.next_entry::<String, Value>()? {
            let encoding_keys = SELECTORS.iter().chain(&FIELDS).map(|(key, _)| *key);
            let Some(key) = encoding_keys
                .chain(OTHER_KEYS.split(' '))
                .find(|known| known.eq_ignore_ascii_case(key.trim()))
            else {
                record.unknown_keys.push(key);
                continue;
            };
            let text = match value {
                Value::String(text) => text.trim().to_owned(),
                Value::Number(number) => number.to_string(),
                Value::Bool(flag) => u8::from(flag).to_string(),
                Value::Null => continue,
                _ => {
                    return Err(mistake(
                        &record,
                        format!("{key} must be a string or a number"),
                    ));
                }
            };
            if record
                .get(key)
                .is_some_and(|earlier| earlier != text && !key.ends_with("Description"))
            {
                return Err(mistake(
                    &record,
                    format!("{key} is given twice with different values"),
                ));
            }
            if !text.is_empty() {
                record.values.insert(key, text);
            }
        }
        match record.check() {
            Ok(()) => Ok(record),
            Err(cause) => Err(mistake(&record, cause)),
        }
    }
}
