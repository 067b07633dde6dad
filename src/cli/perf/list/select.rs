//! What each of the words after `perf list` selects.

use super::events::{EventType, LEGACY_CACHE, LEGACY_HARDWARE, ListedEvent};
use super::glob::Glob;
use super::metrics::ListedMetric;

/// One thing to print.
#[derive(Clone, Copy)]
pub enum Selected<'a> {
    Event(&'a ListedEvent),
    Metric(&'a ListedMetric, Shown),
}

/// How much the text layout shows of a metric and its group.
#[derive(Clone, Copy, PartialEq)]
pub enum Shown {
    MetricUnderGroup,
    Metric,
    Group,
}

/// What one word asks for.
enum Word {
    Topic(&'static str),
    Software,
    Tracepoints,
    /// Every event but the software ones and the tracepoints.
    OfPmus,
    Metrics(Shown),
    /// perf takes these from libpfm and from its own cache of programs, neither of which we read.
    Nothing,
    /// A glob with a colon must match the whole name of a tracepoint.
    TracepointGlob(Glob),
    /// Any other may match a part of a name. Only for topics is letter case ignored.
    Glob {
        name: Glob,
        topic: Glob,
    },
}

impl Word {
    fn of(word: &str) -> Self {
        match word {
            "hw" | "hardware" => Self::Topic(LEGACY_HARDWARE),
            "cache" | "hwcache" => Self::Topic(LEGACY_CACHE),
            "sw" | "software" => Self::Software,
            "tracepoint" => Self::Tracepoints,
            "pmu" => Self::OfPmus,
            "metric" | "metrics" => Self::Metrics(Shown::Metric),
            "metricgroup" | "metricgroups" => Self::Metrics(Shown::Group),
            "sdt" | "pfm" => Self::Nothing,
            _ if word.contains(':') => Self::TracepointGlob(Glob::new(word)),
            _ => Self::Glob {
                name: Glob::new(&format!("*{word}*")),
                topic: Glob::ignoring_case(&format!("*{word}*")),
            },
        }
    }

    fn selects_event(&self, event: &ListedEvent) -> bool {
        let Some(unit) = event.unit.as_deref() else {
            return false;
        };
        let is_tracepoint = event.event_type == EventType::Tracepoint;
        match self {
            Self::Topic(topic) => event.topic == Some(topic),
            Self::Software => unit == "software" || unit == "tool",
            Self::Tracepoints => is_tracepoint,
            Self::OfPmus => unit != "software" && !is_tracepoint,
            Self::Metrics(_) | Self::Nothing => false,
            Self::TracepointGlob(glob) => is_tracepoint && glob.matches(&event.name),
            Self::Glob { name, topic } => {
                name.matches(&event.name)
                    || event.alias.as_ref().is_some_and(|text| name.matches(text))
                    || event.topic.is_some_and(|text| topic.matches(text))
            }
        }
    }

    /// How the metric is to be shown, if this word selects it.
    fn selects_metric(&self, entry: &ListedMetric) -> Option<Shown> {
        match self {
            Self::Metrics(shown) => Some(*shown),
            Self::Glob { name, .. }
                if name.matches(entry.group) || name.matches(entry.metric.name()) =>
            {
                Some(Shown::MetricUnderGroup)
            }
            _ => None,
        }
    }
}

/// Whether it is worth reading the thousands of tracepoints.
pub fn may_want_tracepoints(words: &[String]) -> bool {
    let may_want = |word: &String| {
        matches!(
            Word::of(word),
            Word::Tracepoints | Word::TracepointGlob(_) | Word::Glob { .. }
        )
    };
    words.is_empty() || words.iter().any(may_want)
}

/// Whether some word can select nothing but tracepoints.
pub fn asks_for_tracepoints(words: &[String]) -> bool {
    let asks =
        |word: &String| matches!(Word::of(word), Word::Tracepoints | Word::TracepointGlob(_));
    words.iter().any(asks)
}

/// A selector has all that can be listed.
pub struct Selector<'a> {
    pub events: &'a [ListedEvent],
    pub metrics: &'a [ListedMetric],
    /// A glob for the only PMUs that are wanted.
    pub unit: Option<&'a str>,
}

impl<'a> Selector<'a> {
    /// What each word selects, one word after another. With no words, it is everything.
    pub fn select(&self, words: &[String]) -> Vec<Selected<'a>> {
        let mut selected = Vec::new();
        if words.is_empty() {
            let shown = match self.unit {
                Some(_) => Shown::Metric,
                None => Shown::MetricUnderGroup,
            };
            selected.extend(self.events.iter().map(Selected::Event));
            for entry in self.metrics {
                selected.push(Selected::Metric(entry, shown));
            }
        }
        for word in words {
            self.add(&Word::of(word), &mut selected);
        }
        if let Some(unit) = self.unit {
            let glob = Glob::new(unit);
            selected.retain(|each| is_on(*each, &glob));
        }
        selected
    }

    fn add(&self, word: &Word, selected: &mut Vec<Selected<'a>>) {
        for event in self.events {
            if word.selects_event(event) {
                selected.push(Selected::Event(event));
            }
        }
        for entry in self.metrics {
            if let Some(shown) = word.selects_metric(entry) {
                selected.push(Selected::Metric(entry, shown));
            }
        }
    }
}

fn is_on(selected: Selected, glob: &Glob) -> bool {
    match selected {
        Selected::Event(event) => event.unit.as_ref().is_some_and(|unit| glob.matches(unit)),
        Selected::Metric(entry, _) => glob.matches(entry.unit()),
    }
}
