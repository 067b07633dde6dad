//! Several commands' runs, measurement by measurement, against a baseline's.

mod definition;
mod measurement;
mod provenance;

use std::collections::BTreeMap;

use index_vec::define_index_type;
use serde::{Deserialize, Serialize};

pub use definition::Likeness;
pub use measurement::{Measurement, Summary};
pub use provenance::{Crashes, Flaw, Provenance};

use super::change::Verdict;
use super::{Frame, Layout};

pub const WALL_TIME: &str = "wall_time";
pub const PEAK_MEMORY: &str = "peak_memory";

define_index_type! {
    /// This picks one of a comparison's contenders.
    pub struct ContenderId = usize;
}

/// Parameters are the values that a sweep put into a command, by their names.
pub type Parameters = BTreeMap<String, String>;

/// A label says which of a comparison's commands something is about.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Label {
    /// The command as one text, with its parameters filled in.
    pub command: String,
    /// What is shown in place of the command.
    pub name: Option<String>,
    pub parameters: Parameters,
}

impl Label {
    pub fn title(&self) -> &str {
        self.name.as_deref().unwrap_or(&self.command)
    }
}

/// A contender is one of the commands in a comparison, with all that was measured of it.
#[derive(Debug, Clone, Serialize)]
pub struct Contender {
    #[serde(flatten)]
    pub label: Label,
    /// The file, for a saved run.
    pub saved_in: Option<String>,
    /// The contender that it is compared with, or `None` if it is a baseline itself.
    pub baseline: Option<ContenderId>,
    pub runs: usize,
    /// Whether those runs did not reach their end.
    pub cut_short: bool,
    pub measurements: Vec<Measurement>,
    #[serde(skip)]
    pub provenance: Provenance,
}

impl Contender {
    /// `frames` has the totals of each of the command's runs. Those that were cut short are left
    /// out, unless there are no others.
    pub fn new<'a>(
        label: Label,
        layout: &Layout,
        frames: impl IntoIterator<Item = &'a Frame>,
    ) -> Self {
        let mut frames = Vec::from_iter(frames);
        let provenance = Provenance::sift(layout, &mut frames);
        Self {
            label,
            saved_in: None,
            baseline: None,
            runs: frames.len(),
            cut_short: provenance.is_cut_short(),
            measurements: measurement::of_totals(layout, &frames),
            provenance,
        }
    }

    pub fn is_baseline(&self) -> bool {
        self.baseline.is_none()
    }

    /// Matches each measurement with the baseline's that counts the same, and gives it a change if
    /// both are known.
    pub fn compare_with(&mut self, baseline: &Self) {
        if !self.provenance.is_like(&baseline.provenance) {
            return;
        }
        let is_same_cpu = self.provenance.cpu_id == baseline.provenance.cpu_id;
        for measurement in &mut self.measurements {
            measurement.compare_among(&baseline.measurements, is_same_cpu);
        }
    }

    /// This baseline's measurement with which another contender's has been matched.
    pub fn counterpart_of(&self, measurement: &Measurement) -> Option<&Measurement> {
        self.measurements.get(measurement.counterpart?.index)
    }

    /// The titles of the measurements whose change has this verdict.
    pub fn titles_judged(&self, verdict: Verdict) -> Vec<String> {
        self.measurements
            .iter()
            .filter(|measurement| measurement.verdict() == Some(verdict))
            .map(Measurement::title)
            .collect()
    }
}
