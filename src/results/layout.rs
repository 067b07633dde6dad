//! What a run's numbers mean. This is all that is needed to print them, now or from a saved file.

use index_vec::{IndexVec, define_index_type};
use serde::{Deserialize, Serialize};

use super::Target;
use crate::grammar::expr::Program;
use crate::table::generic::Tool;

define_index_type! {
    /// One of a layout's rows.
    pub struct RowId = usize;
}

define_index_type! {
    /// One of a layout's columns.
    pub struct LayoutColumnId = usize;
}

define_index_type! {
    /// One of a layout's metrics.
    pub struct LayoutMetricId = usize;
}

impl RowId {
    /// Every layout has this row, and one that sums all of its target has no other.
    pub const FIRST: Self = Self::from_raw_unchecked(0);
}

#[derive(Debug, Clone)]
pub struct Layout {
    pub target: Target,
    /// What the heading says was counted: `'ls -l'`, `'system wide'`, `process id '12'`.
    pub subject: String,
    pub aggregation: Aggregation,
    pub rows: IndexVec<RowId, Row>,
    pub columns: IndexVec<LayoutColumnId, LayoutColumn>,
    pub metrics: IndexVec<LayoutMetricId, LayoutMetric>,
    pub view: View,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Aggregation {
    Global,
    Cpu,
    Thread,
    Core,
    Cluster,
    Cache,
    Die,
    Socket,
    Node,
}

impl Aggregation {
    /// perf's key for the bucket in JSON.
    pub fn key(self) -> Option<&'static str> {
        Some(match self {
            Self::Global => return None,
            Self::Cpu => "cpu",
            Self::Thread => "thread",
            Self::Core => "core",
            Self::Cluster => "cluster",
            Self::Cache => "cache",
            Self::Die => "die",
            Self::Socket => "socket",
            Self::Node => "node",
        })
    }

    /// Whether a bucket holds several CPUs, and its rows say how many.
    pub fn is_domain(self) -> bool {
        !matches!(self, Self::Global | Self::Cpu | Self::Thread)
    }
}

/// A CPU, core, thread or the like that gets rows of its own.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Row {
    pub label: String,
    /// The CPUs or threads in it.
    pub size: u32,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct LayoutColumn {
    pub name: String,
    /// What to give `-e` to count it again.
    pub spec: String,
    pub unit: String,
    pub scale: f64,
    /// False for a second counter of some event, which only a metric reads.
    pub shown: bool,
    pub cgroup: Option<String>,
    pub source: Source,
    pub encodings: Vec<Encoding>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    Counter,
    /// A counter whose value is a level and does not add up over time.
    Level,
    Unsupported,
    #[serde(untagged)]
    Time(Tool),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Encoding {
    pub pmu: String,
    #[serde(rename = "type")]
    pub kind: Option<u32>,
    pub config: Option<String>,
    pub config1: Option<String>,
    pub config2: Option<String>,
    /// Of user, kernel, hv, idle, host and guest, those left out.
    pub excludes: Vec<String>,
    pub filter: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct LayoutMetric {
    pub name: String,
    pub unit: String,
    pub scale: f64,
    /// The formula as it was written.
    pub definition: String,
    /// Whether it came from the command line and not from a table.
    pub typed: bool,
    /// Over columns; `None` if the machine lacked something, which `lacking` names.
    pub formula: Option<Program>,
    pub lacking: Option<String>,
    pub threshold: Option<Program>,
    /// The column whose row shows it.
    #[serde(rename = "row")]
    pub beside: Option<LayoutColumnId>,
    pub cgroup: Option<String>,
    /// Whether its operands were on the counters at different times.
    pub staggered: bool,
    /// False for the rates that come with the default events.
    pub requested: bool,
    /// Its depth in the top-down tree, from 0.
    pub depth: Option<u8>,
}

/// The options that choose what is printed, in any format.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct View {
    pub intervals: bool,
    /// Totals after the intervals.
    pub summary: bool,
    /// Means and their noise.
    pub repeats: bool,
    /// Each repeat's wall time.
    pub table: bool,
    pub metric_only: bool,
    pub hide_zeros: bool,
    pub unscaled: bool,
    /// The command's user and system time.
    pub cpu_times: bool,
}

impl View {
    pub fn has_totals(self) -> bool {
        !self.intervals || self.summary
    }
}

impl LayoutMetric {
    /// Whether its formula gives NaN on purpose, to say that it has no value.
    pub fn may_give_nan(&self) -> bool {
        self.definition.contains("NaN")
    }
}

impl LayoutColumn {
    pub fn is_hardware(&self) -> bool {
        self.encodings.iter().any(|own| own.kind != Some(1))
    }

    /// Whether its values do not add up over time.
    pub fn is_level(&self) -> bool {
        matches!(self.source, Source::Level | Source::Time(Tool::Fact { .. }))
    }

    pub fn in_unit(&self, count: u64) -> f64 {
        // 1e6 is exact and 1e-6 is not, so dividing keeps 1.230528 from becoming 1.2305279999999998.
        if self.scale < 1.0 {
            count as f64 / self.scale.recip()
        } else {
            count as f64 * self.scale
        }
    }

    pub fn filter(&self) -> Option<&str> {
        self.encodings.first()?.filter.as_deref()
    }

    /// Tracepoint ids and the types of most PMUs are handed out at boot, and say nothing of meaning.
    pub fn is_encoded_like(&self, other: &Self) -> bool {
        let lasting = |column: &Self| -> Vec<Encoding> {
            let each = column.encodings.iter().cloned();
            each.map(|own| Encoding {
                kind: own.kind.filter(|&kind| kind <= 5),
                config: own.config.filter(|_| own.pmu != "tracepoint"),
                ..own
            })
            .collect()
        };
        self.scale == other.scale
            && (self.encodings == other.encodings || lasting(self) == lasting(other))
    }
}

impl Layout {
    pub fn cells(&self) -> usize {
        self.rows.len() * self.columns.len()
    }

    /// Where a frame keeps the tally of this row and column.
    pub fn cell_index(&self, row: RowId, column: LayoutColumnId) -> usize {
        row.index() * self.columns.len() + column.index()
    }

    pub fn has_cgroups(&self) -> bool {
        self.columns.iter().any(|column| column.cgroup.is_some())
    }

    /// Whether all that ran on some CPUs was counted, and not chosen tasks.
    pub fn counts_cpus(&self) -> bool {
        matches!(self.target, Target::Cpus(_))
    }

    /// A column's name, unless that would confuse it with another event: a group's modifiers and
    /// a tracepoint's filter are not part of a name.
    pub fn distinct_name(&self, column: &LayoutColumn) -> String {
        let namesakes = || {
            self.columns
                .iter()
                .filter(|other| other.shown && other.name == column.name)
        };
        let is_another =
            |other: &LayoutColumn| other.spec != column.spec && !other.is_encoded_like(column);
        let name = if namesakes().any(is_another) {
            &column.spec
        } else {
            &column.name
        };
        match column
            .filter()
            .filter(|&filter| namesakes().any(|other| other.filter() != Some(filter)))
        {
            Some(filter) => format!("{name} if {filter}"),
            None => name.clone(),
        }
    }

    /// A bucket's name in JSON and Prometheus, where a CPU is a bare number.
    pub fn bare_label(&self, bucket: RowId) -> &str {
        let label = &self.rows[bucket].label;
        label
            .strip_prefix("CPU")
            .filter(|_| self.aggregation == Aggregation::Cpu)
            .unwrap_or(label)
    }

    /// A layout read from a file may point outside itself.
    pub fn check(&self) -> Result<(), String> {
        let is_sound = |metric: &&LayoutMetric| {
            let programs = metric.formula.iter().chain(&metric.threshold);
            programs
                .flat_map(Program::slots)
                .chain(metric.beside.map(LayoutColumnId::index))
                .all(|column| column < self.columns.len())
        };
        if let Some(metric) = self.metrics.iter().find(|metric| !is_sound(metric)) {
            return Err(format!(
                "metric {:?} reads an event that is not there",
                metric.name
            ));
        }
        if self.rows.is_empty() {
            Err("it has no buckets".into())
        } else {
            Ok(())
        }
    }
}
