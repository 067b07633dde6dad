//! Judges a record's totals: a column is exact if its counters missed nothing, and otherwise unknown.

use std::collections::HashMap;

use super::finding::Doubts;
use super::records::RegionRecord;
use super::table::{RegionTable, TableGroup};
use crate::events::ColumnId;
use crate::measure::Program;
use crate::plan::{GroupId, Plan};
use crate::results::Source;
use crate::results::reading::Tally;
use crate::results::regions::{RegionTotal, not_counted};
use crate::sys::markers::protocol::reading;
use crate::time::Nanos;

/// `tick` is the nanoseconds in one tick of the CPU's clock, if that clock can be trusted.
pub(super) fn total(
    program: &Program,
    table: &RegionTable,
    record: &RegionRecord,
    tick: Option<f64>,
    doubts: &mut Doubts,
) -> RegionTotal {
    let mut total = super::empty_total(record.name.clone(), program.layout.columns.len());
    total.parent.clone_from(&record.parent);
    total.thread = Some(record.thread.clone());
    total.calls = record.calls;
    if let (Some(totals), Some(tick)) = (&record.totals, tick) {
        match i64::try_from(totals[reading::TICKS]) {
            Ok(ticks) => total.time = Some(Nanos((ticks as f64 * tick) as u64)),
            Err(_) => doubts.is_damaged = true,
        }
    }
    let time = total.time.unwrap_or_default();

    for (position, &column) in program.columns.iter().enumerate() {
        let name = || program.request.columns[column].event.name.clone();
        let places = &program.plan.places[column];
        let is_in_table = |id: GroupId| table.groups.iter().any(|group| group.id == id);
        if places
            .iter()
            .any(|place| table.left_out.contains(&place.group))
        {
            doubts.not_per_region.insert(name());
            total.tallies[position] = not_counted(time);
        } else if program.layout.columns[position].source == Source::TimeInside {
            doubts.lacks_clock |= tick.is_none();
        } else if places.iter().any(|place| is_in_table(place.group)) {
            total.tallies[position] = not_counted(time);
            let (Some(totals), false) = (&record.totals, record.has_failed) else {
                continue;
            };
            let sums = Sums {
                plan: &program.plan,
                groups: &table.groups,
                totals,
            };
            let lacks_some_cores = !program.request.columns[column].lacking.is_empty();
            match sums.tally(column, lacks_some_cores, time) {
                Ok(tally) => total.tallies[position] = tally,
                Err(NoCount::OffCounters) => {
                    doubts.off_counters.insert(name());
                }
                Err(NoCount::Impossible) => doubts.is_damaged = true,
            }
        }
    }
    total
}

/// This is the reason why a record has no count for a column.
enum NoCount {
    OffCounters,
    /// No counter could have given the number.
    Impossible,
}

/// The sums are the differences between the readings at the two ends of a region, added up over its calls.
struct Sums<'a> {
    plan: &'a Plan,
    groups: &'a [TableGroup],
    totals: &'a [u64],
}

impl Sums<'_> {
    fn tally(
        &self,
        column: ColumnId,
        lacks_some_cores: bool,
        time: Nanos,
    ) -> Result<Tally, NoCount> {
        let mut count: u64 = 0;
        let mut was_always_away = true;
        for place in &self.plan.places[column] {
            let mut groups = self.groups.iter();
            let group = groups
                .find(|group| group.id == place.group)
                .ok_or(NoCount::OffCounters)?;
            let was_always_on = self.enabled(group) == self.running(group);
            if !was_always_on && !self.was_only_away(group) {
                return Err(NoCount::OffCounters);
            }
            was_always_away &= !was_always_on && self.running(group) == 0;
            count = count.saturating_add(self.totals[group.word + reading::COUNTS + place.member]);
        }
        if i64::try_from(count).is_err() {
            return Err(NoCount::Impossible);
        }
        if lacks_some_cores && !self.was_always_covered(column) {
            return Err(NoCount::OffCounters);
        }
        if was_always_away {
            return Ok(Tally {
                away: time.max(Nanos(1)),
                sources: 1,
                ..Tally::default()
            });
        }
        Ok(Tally::exactly(count, time))
    }

    /// Where counters were read directly the two times are stale, and only their difference is right.
    fn enabled(&self, group: &TableGroup) -> u64 {
        self.totals[group.word + reading::ENABLED]
    }

    fn running(&self, group: &TableGroup) -> u64 {
        self.totals[group.word + reading::RUNNING]
    }

    /// Whether all the time that a group missed was spent on other kinds of core, where their own
    /// groups were running.
    fn was_only_away(&self, group: &TableGroup) -> bool {
        let pmu = |group: &TableGroup| &self.plan.groups[group.id].home.pmu;
        if !pmu(group).is_partial() {
            return false;
        }
        let mut longest_running = HashMap::from([(&pmu(group).name, group)]);
        for other in self.groups {
            if pmu(other).is_partial() && pmu(other) != pmu(group) {
                let longest = longest_running.entry(&pmu(other).name).or_insert(other);
                if self.running(other) > self.running(longest) {
                    *longest = other;
                }
            }
        }
        self.ran_by_turns(&longest_running.into_values().collect::<Vec<_>>())
    }

    /// Whether the thread was always on some kind of core that has the column's event.
    fn was_always_covered(&self, column: ColumnId) -> bool {
        let places = &self.plan.places[column];
        let is_own = |group: &&TableGroup| places.iter().any(|place| place.group == group.id);
        self.ran_by_turns(&self.groups.iter().filter(is_own).collect::<Vec<_>>())
    }

    /// Whether one of these groups was running at every moment. They are read one inside another, so
    /// between them they must cover the least of their enabled times.
    fn ran_by_turns(&self, groups: &[&TableGroup]) -> bool {
        let running: u128 = groups
            .iter()
            .map(|group| u128::from(self.running(group)))
            .sum();
        groups
            .iter()
            .any(|group| running >= self.enabled(group).into())
    }
}
