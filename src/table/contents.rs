//! A table in a form that can be edited, before it is compiled.

use super::Arch;
use super::doubt::Doubts;
use super::schema::SCHEMA;

/// The machines that a table is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// One CPU model.
    Cpu(Arch),
    /// Every CPU of an architecture. `ArchStdEvent` refers to these events.
    Architected(Arch),
    /// Machines with PMUs that are told apart by their identifier and not by the CPU. Linux keeps
    /// these in `sys` folders.
    System(Arch),
    /// Every machine. The table has only metrics over generic events.
    Common,
}

/// The events, metrics and metric groups of one table.
#[derive(Debug, Clone)]
pub struct Contents {
    pub kind: Kind,
    /// A CPU's folder below its architecture's, such as `fujitsu/monaka`. Other kinds have none.
    pub folder: String,
    pub events: Vec<EventEntry>,
    /// The metrics are in the order in which they are shown.
    pub metrics: Vec<MetricEntry>,
    pub groups: Vec<GroupEntry>,
    /// What looked amiss in the files that it was read from.
    pub doubts: Doubts,
}

impl Contents {
    pub fn new(kind: Kind, folder: &str) -> Self {
        Self {
            kind,
            folder: folder.to_owned(),
            events: Vec::new(),
            metrics: Vec::new(),
            groups: Vec::new(),
            doubts: Doubts::default(),
        }
    }
}

/// The PMUs that an event or a metric is for. One table can give a name to several PMUs.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Owner {
    /// The `Unit`, as the vendor spells it.
    pub unit: Option<String>,
    /// The kernel's name for the unit. `None` means every core PMU.
    pub pmu: Option<String>,
    /// A regular expression over the PMU's `identifier` file.
    pub compat: Option<String>,
}

impl Owner {
    pub fn new(unit: Option<&str>, compat: Option<&str>) -> Self {
        Self {
            unit: unit.map(str::to_owned),
            pmu: SCHEMA.pmu_of(unit),
            compat: compat.map(str::to_owned),
        }
    }

    /// The PMU's name, if it is one kind of core of a hybrid CPU.
    pub fn core_kind(&self) -> Option<&str> {
        self.pmu.as_deref().filter(|pmu| SCHEMA.is_core_kind(pmu))
    }

    pub fn is_uncore(&self) -> bool {
        self.pmu.is_some() && self.core_kind().is_none()
    }
}

/// One event of a table. [`TableEvent`](super::TableEvent) explains the fields.
#[derive(Debug, Clone, Default)]
pub struct EventEntry {
    /// The name is in lower case.
    pub name: String,
    pub owner: Owner,
    pub terms: String,
    pub topic: String,
    pub counters: Option<String>,
    pub scale_unit: Option<String>,
    pub retirement_latency: Option<String>,
    pub deprecated: bool,
    pub sampling_only: bool,
    pub replaced_by: Option<String>,
    pub miscounts: Option<String>,
    pub unknown_keys: Option<String>,
    pub description: Description,
}

/// What a table says about an event.
#[derive(Debug, Clone, Default)]
pub struct Description {
    pub brief: String,
    pub detail: String,
    /// Whether the text says no more than which uncore box the event belongs to.
    pub names_only_box: bool,
}

/// One metric of a table. [`TableMetric`](super::TableMetric) explains the fields.
#[derive(Debug, Clone, Default)]
pub struct MetricEntry {
    pub name: String,
    pub owner: Owner,
    pub formula: String,
    /// The names of its groups, with semicolons between them.
    pub groups: String,
    pub scale_unit: Option<String>,
    pub threshold: Option<String>,
    pub constraint: Option<String>,
    pub brief: String,
    /// If pmuctl amends one of Linux's metrics, this is the [`definition`](Self::definition) that
    /// Linux gives.
    pub amends: Option<String>,
    pub file: Option<String>,
}

impl MetricEntry {
    /// All that decides the metric's value, unit and groups, as one text that can be compared.
    pub fn definition(&self) -> String {
        let fields = [
            &self.formula,
            &self.groups,
            self.scale_unit.as_deref().unwrap_or_default(),
            self.threshold.as_deref().unwrap_or_default(),
            self.constraint.as_deref().unwrap_or_default(),
        ];
        fields.join(" ! ")
    }

    /// Adds the metric to each of `groups` that it is not yet in.
    pub fn add_to_groups(&mut self, groups: &str) {
        for group in split_groups(groups) {
            if split_groups(&self.groups).any(|own| own.eq_ignore_ascii_case(group)) {
                continue;
            }
            if !self.groups.is_empty() {
                self.groups.push(';');
            }
            self.groups.push_str(group);
        }
    }
}

/// The description of a metric group. For a group with no metrics, it gives the reason.
#[derive(Debug, Clone)]
pub struct GroupEntry {
    pub name: String,
    pub brief: String,
}

/// The names in a `MetricGroup`.
pub fn split_groups(groups: &str) -> impl Iterator<Item = &str> {
    groups
        .split(';')
        .map(str::trim)
        .filter(|group| !group.is_empty())
}

/// The last part of a folder, which is the model's name: `monaka` for `fujitsu/monaka`.
pub fn model_name(folder: &str) -> &str {
    folder.rsplit('/').next().unwrap_or(folder)
}

/// Splits `6.1e-5MiB` into the longest leading number and the unit after it.
pub fn scale_unit(text: &str) -> Option<(f64, &str)> {
    let (scale, unit) = with_decimal_comma(text).or_else(|| with_decimal_point(text))?;
    Some((scale, unit.trim()))
}

/// Reads `0,5pages`. It leaves `1,000B` alone, whose comma may as well mark the thousands.
fn with_decimal_comma(text: &str) -> Option<(f64, &str)> {
    let (whole, rest) = text.split_once(',')?;
    let places = rest.bytes().take_while(u8::is_ascii_digit).count();
    if whole.parse::<u64>().ok()? != 0 && places == 3 || places == 0 {
        return None;
    }
    let (fraction, unit) = rest.split_at(places);
    Some((format!("{whole}.{fraction}").parse().ok()?, unit))
}

fn with_decimal_point(text: &str) -> Option<(f64, &str)> {
    const LONGEST_NUMBER: usize = 64;
    let is_numeric = |byte: &u8| byte.is_ascii_digit() || b".eE+-".contains(byte);
    let longest = text
        .bytes()
        .take(LONGEST_NUMBER)
        .take_while(is_numeric)
        .count();
    // A unit may start with an `e`, so shorter numbers are tried too.
    for end in (1..=longest).rev() {
        if let Ok(scale) = text[..end].parse::<f64>()
            && scale.is_finite()
        {
            return Some((scale, &text[end..]));
        }
    }
    None
}
