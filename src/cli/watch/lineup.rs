//! Which lines the table has, and in what order.

use std::cmp::Ordering;

use super::captions::Caption;
use crate::results::dashboard::{Dashboard, Gauge, Panel};
use crate::results::{Aggregation, Layout};

/// A sort key is the column that the table is ordered by.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SortKey {
    /// The order in which events were typed, and CPUs are numbered or tasks born.
    Natural,
    Now,
    Mean,
    Peak,
    Name,
}

/// A lineup is what the user has chosen to see of a dashboard.
pub struct Lineup {
    pub sort_key: SortKey,
    /// Numbers go from the highest down and names from A to Z, unless this is set.
    pub is_reversed: bool,
    /// The place of the one caption that is shown in each row, or `None` if all are.
    pub focus: Option<usize>,
    pub shows_events: bool,
    /// Whether the target is split into rows, so that it is the rows that are sorted.
    pub has_rows: bool,
    /// Whether those rows are threads or processes.
    pub has_tasks: bool,
    hides_idle_rows: bool,
}

/// A table line is one line of the table, below its headings.
#[derive(Clone, Copy)]
pub enum TableLine<'a> {
    Gauge {
        panel: &'a Panel,
        caption: &'a Caption,
        gauge: &'a Gauge,
    },
    /// A quantity that has no value in any row, and so is listed only once.
    Excused(&'a Caption),
}

impl Lineup {
    pub fn new(layout: &Layout) -> Self {
        let has_rows = layout.aggregation != Aggregation::Global;
        let has_tasks = layout.aggregation.is_by_task();
        Self {
            // Tasks are many, and the busy ones are what is looked for.
            sort_key: if has_tasks {
                SortKey::Now
            } else {
                SortKey::Natural
            },
            is_reversed: false,
            focus: None,
            shows_events: true,
            has_rows,
            has_tasks,
            hides_idle_rows: layout.view.hide_zeros,
        }
    }

    pub fn sort_by_next_key(&mut self) {
        self.is_reversed = false;
        self.sort_key = match self.sort_key {
            SortKey::Natural => SortKey::Now,
            SortKey::Now => SortKey::Mean,
            SortKey::Mean => SortKey::Peak,
            SortKey::Peak => SortKey::Name,
            SortKey::Name => SortKey::Natural,
        };
    }

    /// Moves the focus along the captions by one, forwards or backwards. Beyond either end is none.
    pub fn move_focus(&mut self, captions: &[Caption], forwards: bool) {
        let mut places = self.places_with_values(captions);
        if !forwards {
            places.reverse();
        }
        let current = places.iter().position(|&place| Some(place) == self.focus);
        self.focus = places.get(current.map_or(0, |at| at + 1)).copied();
    }

    /// The place of the caption whose value ranks the rows. A first event, such as task-clock or
    /// cycles, says better than a ratio how busy a row is.
    pub fn ranking_place(&self, captions: &[Caption]) -> Option<usize> {
        let is_counted = |caption: &Caption| caption.is_event() && caption.excuse.is_none();
        self.focus
            .or(captions.iter().position(is_counted))
            .or(self.places_with_values(captions).first().copied())
    }

    pub fn lines<'a>(
        &self,
        dashboard: &'a Dashboard,
        captions: &'a [Caption],
    ) -> Vec<TableLine<'a>> {
        let mut places = match self.focus {
            Some(place) => vec![place],
            None => self.places_with_values(captions),
        };
        let mut panels: Vec<&Panel> = dashboard.panels.iter().collect();
        if self.hides_idle_rows {
            panels.retain(|panel| has_stirred(panel, captions));
        }
        if !self.has_rows {
            if let Some(panel) = panels.first() {
                self.sort(&mut places, |&place| {
                    (&captions[place].name, &panel.gauges[place])
                });
            }
        } else if let Some(place) = self.ranking_place(captions) {
            self.sort(&mut panels, |panel| {
                (&panel.row.label, &panel.gauges[place])
            });
        }

        let mut lines = Vec::new();
        for panel in panels {
            for &place in &places {
                let gauge = &panel.gauges[place];
                if gauge.applies() || dashboard.elapsed.is_zero() {
                    lines.push(TableLine::Gauge {
                        panel,
                        caption: &captions[place],
                        gauge,
                    });
                }
            }
        }
        for caption in captions {
            if caption.excuse.is_some() && self.focus.is_none() && self.shows(caption) {
                lines.push(TableLine::Excused(caption));
            }
        }
        lines
    }

    pub fn shows(&self, caption: &Caption) -> bool {
        self.shows_events || !caption.is_event()
    }

    fn places_with_values(&self, captions: &[Caption]) -> Vec<usize> {
        let mut places = Vec::new();
        for (place, caption) in captions.iter().enumerate() {
            if caption.excuse.is_none() && self.shows(caption) {
                places.push(place);
            }
        }
        places
    }

    /// Sorts things that each have a name and a gauge.
    fn sort<'a, T>(&self, things: &mut [T], parts: impl Fn(&T) -> (&'a String, &'a Gauge)) {
        if self.sort_key == SortKey::Natural && self.is_reversed {
            things.reverse();
        }
        things.sort_by(|first, second| {
            let (first_name, first) = parts(first);
            let (second_name, second) = parts(second);
            let by = |value: fn(&Gauge) -> Option<f64>| self.rank(value(first), value(second));
            let mean = |gauge: &Gauge| gauge.mean().value();
            match self.sort_key {
                SortKey::Natural => Ordering::Equal,
                SortKey::Now => by(|gauge| gauge.now().value()).then_with(|| by(mean)),
                SortKey::Mean => by(mean),
                SortKey::Peak => by(|gauge| gauge.peak().value()),
                SortKey::Name => self.directed(by_name(first_name, second_name)),
            }
        });
    }

    /// What has no value is not a low one, and comes last in either direction.
    fn rank(&self, first: Option<f64>, second: Option<f64>) -> Ordering {
        match (first, second) {
            (Some(first), Some(second)) => self.directed(second.total_cmp(&first)),
            _ => second.is_some().cmp(&first.is_some()),
        }
    }

    fn directed(&self, order: Ordering) -> Ordering {
        if self.is_reversed {
            order.reverse()
        } else {
            order
        }
    }
}

/// Alphabetical order, in which CPU2 comes before CPU10.
fn by_name(first: &str, second: &str) -> Ordering {
    let key = |name: &str| {
        let stem = name.trim_end_matches(|letter: char| letter.is_ascii_digit());
        (stem.to_lowercase(), name.len())
    };
    key(first).cmp(&key(second)).then(first.cmp(second))
}

fn has_stirred(panel: &Panel, captions: &[Caption]) -> bool {
    let mut gauges = panel.gauges.iter().zip(captions);
    gauges.any(|(gauge, caption)| caption.excuse.is_none() && gauge.has_stirred())
}
