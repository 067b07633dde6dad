//! What a run's numbers mean. This is all that is needed to print them, now or from a saved file.

use std::num::NonZeroUsize;

use index_vec::{IndexVec, define_index_type};
use perf_event_open_sys::bindings::{PERF_TYPE_MAX, PERF_TYPE_SOFTWARE};
use serde::{Deserialize, Serialize};

use super::{Row, RowId, Rows, Target};
use crate::events::AssumedLatency;
use crate::grammar::expr::Evaluator;
use crate::table::generic::Tool;

define_index_type! {
    /// This picks one of a layout's columns.
    pub struct LayoutColumnId = usize;
}

define_index_type! {
    /// This picks one of a layout's metrics.
    pub struct LayoutMetricId = usize;
}

/// A layout describes a run's results as a table, with a column for each event and a row for each
/// CPU, thread or domain that is counted apart. It holds no counts.
#[derive(Debug, Clone)]
pub struct Layout {
    pub target: Target,
    /// What the heading says was counted: `'ls -l'`, `'system wide'`, `process id '12'`.
    pub subject: String,
    pub aggregation: Aggregation,
    /// There are none if they are known only as the target runs. Each frame then has its own.
    pub rows: Rows,
    pub columns: IndexVec<LayoutColumnId, LayoutColumn>,
    pub metrics: IndexVec<LayoutMetricId, LayoutMetric>,
    pub view: View,
}

impl Layout {
    /// The same layout with other rows.
    pub fn with_rows(&self, rows: Rows) -> Self {
        Self {
            rows,
            ..self.clone()
        }
    }

    /// The layout of this one's frames once their rows have been summed.
    pub fn collapsed(&self) -> Self {
        let mut collapsed = self.with_rows(Rows::from_iter([Row::new(String::new(), 1)]));
        collapsed.aggregation = Aggregation::Global;
        collapsed
    }

    /// How many tallies a frame has.
    pub fn cells(&self) -> usize {
        self.rows.len() * self.columns.len()
    }

    /// Where a frame keeps the tally of this row and column.
    pub fn cell_index(&self, row: RowId, column: LayoutColumnId) -> usize {
        row.index() * self.columns.len() + column.index()
    }

    /// Whether its rows are regions, which must not be added up.
    pub fn has_regions(&self) -> bool {
        matches!(
            self.aggregation,
            Aggregation::Region | Aggregation::Function
        )
    }

    pub fn has_cgroups(&self) -> bool {
        self.columns.iter().any(|column| column.cgroup.is_some())
    }

    pub fn shown_columns(&self) -> impl Iterator<Item = &LayoutColumn> {
        self.columns.iter().filter(|column| column.shown)
    }

    pub fn requested_metrics(&self) -> impl Iterator<Item = &LayoutMetric> {
        self.metrics.iter().filter(|metric| metric.requested)
    }

    /// A column's name, with as much more as it takes to tell it from other events of that name:
    /// a group's modifiers and a tracepoint's filter are not part of a name.
    pub fn distinct_name(&self, column: &LayoutColumn) -> String {
        let mut needs_spec = false;
        let mut needs_filter = false;
        for other in self.shown_columns() {
            if other.name == column.name {
                needs_spec |= other.spec != column.spec && !other.is_encoded_like(column);
                needs_filter |= other.filter() != column.filter();
            }
        }
        let name = if needs_spec {
            &column.spec
        } else {
            &column.name
        };
        match column.filter() {
            Some(filter) if needs_filter => format!("{name} if {filter}"),
            _ => name.clone(),
        }
    }

    /// A row's name in JSON and Prometheus, where a CPU is a bare number.
    pub fn bare_label(&self, row: RowId) -> &str {
        let label = &self.rows[row].label;
        match self.aggregation {
            Aggregation::Cpu => label.strip_prefix("CPU").unwrap_or(label),
            _ => label,
        }
    }
}

/// An aggregation says what each of a layout's rows stands for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Aggregation {
    /// There is one row, for the whole target.
    Global,
    Cpu,
    Thread,
    Process,
    Core,
    Cluster,
    Cache,
    Die,
    Socket,
    Node,
    /// Each row is a named part of a program. Those nest, so the rows do not add up.
    Region,
    /// Each row is a region that is the calls of one function.
    Function,
}

impl Aggregation {
    /// perf's key for the row in JSON.
    pub fn key(self) -> Option<&'static str> {
        match self {
            Self::Global => None,
            Self::Cpu => Some("cpu"),
            Self::Thread => Some("thread"),
            Self::Process => Some("process"),
            Self::Core => Some("core"),
            Self::Cluster => Some("cluster"),
            Self::Cache => Some("cache"),
            Self::Die => Some("die"),
            Self::Socket => Some("socket"),
            Self::Node => Some("node"),
            Self::Region => Some("region"),
            Self::Function => Some("function"),
        }
    }

    /// Whether each row is a thread or a process.
    pub fn is_by_task(self) -> bool {
        matches!(self, Self::Thread | Self::Process)
    }

    /// Whether a row holds several CPUs, and its lines say how many.
    pub fn is_domain(self) -> bool {
        !matches!(
            self,
            Self::Global | Self::Cpu | Self::Thread | Self::Region | Self::Function | Self::Process
        )
    }
}

/// A layout's column is one event, as it is named and printed.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct LayoutColumn {
    pub name: String,
    /// The text that asks for this event again.
    pub spec: String,
    pub unit: String,
    /// A count times this is in `unit`.
    pub scale: f64,
    /// This is false for a second counter of some event, which only a metric reads.
    pub shown: bool,
    pub cgroup: Option<String>,
    pub source: Source,
    /// There is one for each PMU that counts it.
    pub encodings: Vec<Encoding>,
    /// Which run of the command counted it, from 0, where an exact count took several.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pass: Option<usize>,
}

impl LayoutColumn {
    /// Whether its values do not add up over time.
    pub fn is_level(&self) -> bool {
        matches!(self.source, Source::Level | Source::Time(Tool::Fact { .. }))
    }

    /// Whether anything but the kernel's software PMU counts it.
    pub fn is_hardware(&self) -> bool {
        let mut encodings = self.encodings.iter();
        encodings.any(|encoding| encoding.kind != Some(PERF_TYPE_SOFTWARE))
    }

    /// A count in the event's unit, for formats that give every digit.
    pub fn in_unit(&self, count: u64) -> f64 {
        // 1e6 is exact and 1e-6 is not, so dividing keeps 1.230528 from becoming 1.2305279999999998.
        if self.scale < 1.0 {
            count as f64 / self.scale.recip()
        } else {
            self.in_unit_like_perf(count)
        }
    }

    /// A count in the event's unit, for perf's formats, in which a tie must round as it does there.
    pub fn in_unit_like_perf(&self, count: u64) -> f64 {
        count as f64 * self.scale
    }

    /// A tracepoint's filter.
    pub fn filter(&self) -> Option<&str> {
        self.encodings.first()?.filter.as_deref()
    }

    /// Whether the two count the same thing, perhaps on different machines.
    pub fn is_encoded_like(&self, other: &Self) -> bool {
        let ours = self.encodings.iter().map(Encoding::lasting_part);
        let theirs = other.encodings.iter().map(Encoding::lasting_part);
        self.scale == other.scale && (self.encodings == other.encodings || ours.eq(theirs))
    }
}

/// A source says where a column's values come from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    Counter,
    /// A counter whose value is a level, and does not add up over time.
    Level,
    Unsupported,
    /// How many calls of a row's region were made.
    Calls,
    /// The wall time inside a row's region, summed over its threads.
    TimeInside,
    /// A time from the frame's clock, or a fact about the machine.
    #[serde(untagged)]
    Time(Tool),
}

/// An encoding records what one PMU was asked to count.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Encoding {
    pub pmu: String,
    #[serde(rename = "type")]
    pub kind: Option<u32>,
    pub config: Option<String>,
    pub config1: Option<String>,
    pub config2: Option<String>,
    /// Those of user, kernel, hv, idle, host and guest that are left out.
    pub excludes: Vec<String>,
    pub filter: Option<String>,
}

impl Encoding {
    /// Tracepoint ids and the types of most PMUs are handed out at boot, and say nothing of meaning.
    fn lasting_part(&self) -> Self {
        let mut lasting = self.clone();
        if self.kind.is_some_and(|kind| kind >= PERF_TYPE_MAX) {
            lasting.kind = None;
        }
        if self.pmu == "tracepoint" {
            lasting.config = None;
        }
        lasting
    }
}

/// A layout's metric is a formula over its columns, with all that is needed to print the result.
#[derive(Debug, Clone, Serialize)]
pub struct LayoutMetric {
    /// On a hybrid CPU the kind of core may follow, as in `ipc [cpu_atom]`.
    pub name: String,
    /// The name without the kind of core, which asks for this metric again.
    pub bare_name: String,
    pub unit: String,
    /// Whether the unit is some kind of percentage.
    pub is_percentage: bool,
    /// The formula's result times this is in `unit`.
    pub scale: f64,
    /// The formula as it was written.
    pub definition: String,
    /// Whether the user wrote it out, so that it is in no table.
    pub typed: bool,
    /// Its slots are columns. It is `None` if the machine lacked something, which `lacking` names.
    pub formula: Option<Evaluator>,
    pub lacking: Option<String>,
    /// This gives anything but 0 when the metric deserves attention.
    pub threshold: Option<Evaluator>,
    /// The column on whose line it is shown.
    #[serde(rename = "row")]
    pub beside: Option<LayoutColumnId>,
    pub cgroup: Option<String>,
    /// Whether its operands were on the counters at different times.
    pub staggered: bool,
    /// The latencies that its formula took from a table, so that its value is not wholly measured.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub assumed_latencies: Vec<AssumedLatency>,
    /// This is false for the rates that come with the default events.
    pub requested: bool,
    /// Its depth in the top-down tree, from 0.
    pub depth: Option<u8>,
}

impl LayoutMetric {
    /// Whether its value rests on a table's figure for a latency.
    pub fn assumes_latency(&self) -> bool {
        !self.assumed_latencies.is_empty()
    }

    /// Whether its formula can give NaN on purpose, to say that it has no value.
    pub fn may_give_nan(&self) -> bool {
        self.definition.contains("NaN")
    }
}

/// A view holds the options that choose what is printed, in any format.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct View {
    pub intervals: bool,
    /// Whether totals follow the intervals.
    pub summary: bool,
    /// Whether counts are means over repeats, with their noise.
    pub repeats: bool,
    /// How many repeats were asked for, where 0 means until a signal comes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub runs_asked: Option<u64>,
    /// Whether the formats for programs say all that text says of a value's worth. The first
    /// release's did not, and its saved runs print as they did.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub marks: bool,
    /// Whether each repeat's wall time is listed.
    pub table: bool,
    pub metric_only: bool,
    pub hide_zeros: bool,
    /// Whether multiplexed counts are left as they were read.
    pub unscaled: bool,
    /// Whether the command's user and system time are shown.
    pub cpu_times: bool,
    /// How many of the largest tasks are listed, before the rest are folded into one line.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub top: Option<NonZeroUsize>,
    /// Whether tasks are listed under those that started them.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub tree: bool,
}

impl View {
    pub fn has_totals(self) -> bool {
        !self.intervals || self.summary
    }
}
