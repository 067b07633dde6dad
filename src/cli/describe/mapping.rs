//! Says which vendor event the kernel counts for a generic one.

use serde::Serialize;

use crate::events::{Evidence, Mapping, Part, fields};

/// This is the `kernel_counts` object of `describe --json`.
#[derive(Serialize)]
pub struct DescribedMapping {
    status: &'static str,
    terms: Option<String>,
    /// It is `sysfs`, or the version of Linux whose driver the mapping was read from.
    source: Option<String>,
}

impl DescribedMapping {
    pub fn new(mapping: &Mapping) -> Self {
        match mapping {
            Mapping::To(part, evidence) => Self {
                status: "known",
                terms: Some(terms(part)),
                source: Some(source(*evidence)),
            },
            Mapping::Absent(evidence) => Self {
                status: "absent",
                terms: None,
                source: Some(source(*evidence)),
            },
            Mapping::Unknown => Self {
                status: "unknown",
                terms: None,
                source: None,
            },
        }
    }
}

/// `is_named` says whether some named event has the very encoding that the kernel chooses.
pub fn sentence(mapping: &Mapping, is_named: bool) -> String {
    match mapping {
        Mapping::To(part, evidence) => {
            let mut text = format!("counts {}, according to {}", terms(part), source(*evidence));
            if !is_named {
                text += "; no vendor event in the table has exactly these terms";
            }
            text
        }
        Mapping::Absent(evidence) => format!(
            "does not have this event on this CPU, according to {}",
            source(*evidence)
        ),
        Mapping::Unknown => "unknown: pmuctl cannot tell what it counts on this CPU".to_owned(),
    }
}

fn source(evidence: Evidence) -> String {
    match evidence {
        Evidence::Sysfs => "sysfs".to_owned(),
        Evidence::Linux(version) => format!("Linux {version}"),
    }
}

/// The fields that are set, as they would be typed between slashes.
fn terms(part: &Part) -> String {
    let mut terms = Vec::new();
    for (field, value) in fields::decode(part) {
        if value != 0 {
            terms.push(format!("{}={value:#x}", field.name));
        }
    }
    if terms.is_empty() {
        return part.terms().unwrap_or_default().to_owned();
    }
    terms.join(",")
}
