//! What someone asks to have counted, as text.

use super::Extent;

/// The events and metrics that are wanted, before any name is looked up.
#[derive(Debug, Clone, Default)]
pub struct Query {
    pub lists: Vec<EventList>,
    /// Lists of metrics, groups of metrics and `NAME=FORMULA` definitions, with commas between
    /// them.
    pub metrics: Vec<String>,
    /// The deepest level of the top-down tree that is wanted, where 0 means all of them.
    pub topdown: Option<u32>,
    /// How many further sets of cache and TLB events are added, up to three.
    pub detail: usize,
    /// Whether the default events are left out even though nothing else is asked for.
    pub nothing: bool,
    /// Whether the default events are counted, whatever else is asked for.
    pub with_defaults: bool,
    /// The cgroups of all the events, the default ones and the metrics' operands among them.
    pub cgroups: Option<CgroupNames>,
    /// Everything is counted once in each of these cgroups.
    pub each_cgroup: Vec<String>,
    /// Whether a metric's operands may be counted at different times.
    pub ungrouped_metrics: bool,
    pub no_thresholds: bool,
    /// Whether an event gets a column for each PMU, in place of one for their sum.
    pub unmerged: bool,
    /// Whether the events that are in no group are made one.
    pub one_group: bool,
    /// Whether an event with the `percore` term shows its whole core's count on each CPU.
    pub sums_cores: bool,
    /// The addresses of the PCIe root ports whose traffic is wanted, where none means all.
    pub root_ports: Option<Vec<String>>,
    pub extent: Extent,
}

/// A list of events in perf's syntax, with what narrows them down.
#[derive(Debug, Clone, Default)]
pub struct EventList {
    pub text: String,
    /// Conditions that must all hold, for the tracepoints of the list's last item.
    pub filters: Vec<String>,
    /// The cgroups of the events, from the first that has none yet up to the end of this list.
    pub cgroups: Vec<CgroupNames>,
}

/// A cgroup for each of some events in turn, or a single one for them all. `None` is no cgroup.
#[derive(Debug, Clone)]
pub struct CgroupNames(pub Vec<Option<String>>);

impl Query {
    /// Asks for the events of one list, and nothing else.
    pub fn of_events(list: &str) -> Self {
        Self {
            lists: vec![EventList::new(list)],
            ..Self::default()
        }
    }

    /// Whether it names nothing, and so gets the default events.
    pub fn is_default(&self) -> bool {
        let names_metrics = !self.metrics.is_empty() || self.topdown.is_some();
        self.lists.is_empty() && !names_metrics && self.root_ports.is_none() && !self.nothing
    }
}

impl EventList {
    pub fn new(text: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            ..Self::default()
        }
    }
}
