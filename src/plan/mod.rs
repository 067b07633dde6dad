//! Decides which events share a kernel group, and which groups share a run of the command.
//!
//! Nothing is opened here. What the machine has free is learnt through the [`Trials`] given.
//!
//! The parts of a request are sorted by their [`Home`] (`claims`). Each home's distinct counters
//! form a pool, in which those that must stay together are blocks (`pool`). If they do not all fit
//! (`judge`), the blocks are packed into groups (`pack`), which `schedule` adds to the [`Plan`].
//! Groups that take turns keep `pairs` together, and get `anchors` where those are worth their cost.
//! Each also gets a copy of what the upper levels of Intel's top-down need.

mod anchors;
mod capacity;
mod claims;
mod demand;
mod draft;
mod hybrid;
mod judge;
mod overlap;
mod pack;
mod pairs;
mod pool;
mod rotation;
mod schedule;
mod trials;

use index_vec::{IndexVec, define_index_type, index_vec};

pub use anchors::{Anchor, Anchoring};
pub use capacity::{Capacity, Shortage};
pub use claims::{ColumnPart, kernel_groups};
pub use demand::Demand;
pub use rotation::Rotation;
pub use trials::{Reach, Trials, Verdict};

use crate::events::{Column, ColumnId, Part, Request};
use crate::host::{CpuList, PmuRef};
use crate::time::Nanos;

define_index_type! {
    /// One of a plan's groups.
    pub struct GroupId = usize;
}

/// What to plan for, and how to learn about the machine. The questions are asked only if the
/// answer matters, since most of them cost a read of sysfs.
#[derive(Clone, Copy)]
pub struct Options<'a> {
    /// Whether to rerun the command in place of multiplexing.
    pub exact: bool,
    /// Whether to give each event a group of its own, as perf does.
    pub ungrouped: bool,
    /// Whether groups that take turns may get anchors.
    pub anchored: bool,
    /// Whether the target is whole CPUs or cgroups, and not tasks.
    pub on_cpus: bool,
    /// The free general counters to suppose for each core PMU, in place of trials.
    pub counters: Option<u32>,
    /// `None` plans from the tables alone.
    pub trials: Option<&'a dyn Trials>,
    /// An event to leave room for in every pass.
    pub reserved: Option<&'a Part>,
    pub smt_is_on: &'a dyn Fn() -> bool,
    pub watchdog_is_on: &'a dyn Fn() -> bool,
    /// Whether one of two cgroups is the other, or lies within it.
    pub are_nested: &'a dyn Fn(&str, &str) -> bool,
}

impl Default for Options<'_> {
    /// Plans for a task on a machine of which nothing is known, and so supposes that SMT is on.
    fn default() -> Self {
        Self {
            exact: false,
            ungrouped: false,
            anchored: true,
            on_cpus: false,
            counters: None,
            trials: None,
            reserved: None,
            smt_is_on: &|| true,
            watchdog_is_on: &|| false,
            are_nested: &|a, b| a == b,
        }
    }
}

/// Where an event is counted. Events can share a group only if they have the same home.
#[derive(Debug, Clone, PartialEq)]
pub struct Home {
    pub pmu: PmuRef,
    /// The only CPUs to count on, of those that the PMU covers.
    pub cpus: Option<CpuList>,
    pub cgroup: Option<String>,
}

/// One member of a group, which becomes one descriptor at each site.
#[derive(Clone)]
pub struct Counter {
    pub part: Part,
    pub filter: Option<String>,
    /// The name of the first column that asked for it.
    pub name: String,
    pub demand: Demand,
    /// Whether other members open only in a group that this one leads.
    pub must_lead: bool,
    /// The anchor that it serves as, if it is one.
    pub anchor: Option<Anchor>,
}

impl Counter {
    fn alone(part: &Part, name: &str) -> Self {
        Self {
            part: part.clone(),
            filter: None,
            name: name.to_owned(),
            demand: Demand::of(part),
            must_lead: false,
            anchor: None,
        }
    }

    /// Whether it is a leader that others need, or one of those others.
    pub fn is_led(&self) -> bool {
        self.must_lead || self.part.required_leader().is_some()
    }
}

/// Counters that the kernel will put on the PMU together, or not at all.
#[derive(Clone)]
pub struct Group {
    pub home: Home,
    /// The leader comes first.
    pub counters: Vec<Counter>,
    /// The smaller groups to use if this one does not get on the PMU, as positions in `counters`.
    /// Empty if it cannot be split. Anchors that are of no more use then are left out.
    pub fallback: Vec<Vec<usize>>,
    /// The run of the command in which it is counted.
    pub pass: usize,
    /// The share of the time for which it is predicted to be on the PMU.
    pub coverage: f64,
    /// The ticks in a row for which it is predicted to be off the PMU.
    pub gap: usize,
    /// Whether it has an event that the kernel may put on a counter that cannot count it, since it
    /// does not know better and another group has the first counters.
    pub may_be_misplaced: bool,
}

impl Group {
    fn new(home: Home, counters: Vec<Counter>) -> Self {
        Self {
            home,
            counters,
            fallback: Vec::new(),
            pass: 0,
            coverage: 1.0,
            gap: 0,
            may_be_misplaced: false,
        }
    }

    /// Where among its counters an anchor is.
    pub fn position_of(&self, anchor: Anchor) -> Option<usize> {
        self.counters
            .iter()
            .position(|counter| counter.anchor == Some(anchor))
    }

    /// Whether it can be opened on one thread, to count what that thread does wherever it runs.
    #[cfg(feature = "cli")]
    pub fn follows_a_thread(&self) -> bool {
        let has_level = self
            .counters
            .iter()
            .any(|counter| counter.part.is_snapshot());
        self.home.pmu.class != crate::host::Class::Uncore && self.home.cpus.is_none() && !has_level
    }

    pub fn is_pinned(&self) -> bool {
        self.counters[0].part.flags.pinned
    }
}

/// A counter that a column reads: a group, and a position in it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Place {
    pub group: GroupId,
    pub member: usize,
}

/// How one home's groups take turns, among themselves and with those of homes that overlap it.
#[derive(Clone)]
pub struct Schedule {
    pub home: Home,
    /// `None` if a trial found that everything fits, so that the counters were not counted.
    pub capacity: Option<Capacity>,
    pub pinned: Vec<GroupId>,
    /// The groups in the order by which `rotation` knows them.
    pub rotating: Vec<GroupId>,
    pub rotation: Rotation,
    pub anchoring: Option<Anchoring>,
}

impl Schedule {
    /// Tells each of the home's own groups what the rotation means for it.
    fn predict(&self, groups: &mut IndexVec<GroupId, Group>) {
        for (turn, &id) in self.rotating.iter().enumerate() {
            let group = &mut groups[id];
            if group.home != self.home {
                continue;
            }
            group.coverage = self.rotation.coverage(turn);
            group.gap = self.rotation.gap(turn);
            let has_company = self.rotation.has_company(turn) || !self.pinned.is_empty();
            group.may_be_misplaced = has_company
                && group
                    .counters
                    .iter()
                    .any(|counter| counter.demand.is_unenforced);
        }
    }
}

/// A user's group that can never be on the counters, and is therefore not opened.
#[derive(Clone)]
pub struct Oversized {
    pub columns: Vec<ColumnId>,
    pub pmu: PmuRef,
    /// The PMU's free general counters.
    pub free: u32,
    /// The same columns in groups that would run.
    pub split: Vec<Vec<ColumnId>>,
}

/// The groups to open for a request, and what is predicted of them.
#[derive(Clone, Default)]
pub struct Plan {
    pub groups: IndexVec<GroupId, Group>,
    /// The counters that each column reads; none if it is not counted. A column has one on each of
    /// its PMUs, or on a PMU whose every group has a copy of its event, one in each.
    pub places: IndexVec<ColumnId, Vec<Place>>,
    pub schedules: Vec<Schedule>,
    pub oversized: Vec<Oversized>,
    /// Breakpoints past the last debug register.
    pub without_slot: Vec<ColumnId>,
    /// The PMUs on which events did not all fit, and some counters were not to be had.
    pub shortages: Vec<Shortage>,
}

impl Plan {
    pub fn new(request: &Request, options: &Options) -> Self {
        let plan = Self::of_columns(request, options, &|_| true);
        if hybrid::splits_an_event_between_passes(&plan) {
            return Self {
                shortages: plan.shortages,
                ..hybrid::pass_by_pass(request, options)
            };
        }
        plan
    }

    fn empty(request: &Request) -> Self {
        Self {
            places: index_vec![Vec::new(); request.columns.len()],
            ..Self::default()
        }
    }

    fn of_columns(request: &Request, options: &Options, wanted: &dyn Fn(ColumnId) -> bool) -> Self {
        let mut plan = Self::empty(request);
        let levels = schedule::UpperLevels::of(request);
        for (home, claims) in claims::by_home(request, wanted) {
            schedule::schedule(&home, claims, &levels, options, &mut plan);
        }
        let homes_take_turns = overlap::settle(&mut plan, options);
        // With another home's groups between them, one home's copies would not add up.
        if homes_take_turns && options.anchored {
            let unanchored = Options {
                anchored: false,
                ..*options
            };
            return Self::of_columns(request, &unanchored, wanted);
        }
        // A sum that lacks one PMU's share would be believable and wrong.
        for &column in plan.oversized.iter().flat_map(|group| &group.columns) {
            plan.places[column].clear();
        }
        for places in &mut plan.places {
            places.sort();
        }
        plan
    }

    /// A group over many instances of a PMU is oversized on each, and is reported once.
    fn add_oversized(&mut self, oversized: Oversized) {
        if self
            .oversized
            .iter()
            .all(|known| known.columns != oversized.columns)
        {
            self.oversized.push(oversized);
        }
    }

    fn add_shortage(&mut self, shortage: Shortage) {
        let is_alike = |known: &Shortage| known.pmu.family() == shortage.pmu.family();
        if !self.shortages.iter().any(is_alike) {
            self.shortages.push(shortage);
        }
    }

    /// Counts a new column by itself in one pass. The plan must have been made with room for it.
    pub fn add_alone(&mut self, column: &Column, pass: usize) {
        let mut places = Vec::new();
        for part in &column.event.parts {
            let home = Home {
                pmu: part.pmu.clone(),
                cpus: None,
                cgroup: None,
            };
            let group = Group {
                pass,
                ..Group::new(home, vec![Counter::alone(part, &column.event.name)])
            };
            places.push(Place {
                group: self.groups.push(group),
                member: 0,
            });
        }
        self.places.push(places);
    }

    /// How many runs of the command it takes.
    pub fn passes(&self) -> usize {
        self.groups
            .iter()
            .map(|group| group.pass + 1)
            .max()
            .unwrap_or(1)
    }

    /// The groups that a column is counted in.
    pub fn groups_of(&self, column: ColumnId) -> impl Iterator<Item = &Group> {
        self.places[column]
            .iter()
            .map(|place| &self.groups[place.group])
    }

    /// A column's places on each of its PMUs. Several on one PMU are copies that take turns.
    pub fn places_by_pmu(&self, column: ColumnId) -> impl Iterator<Item = &[Place]> {
        self.places[column].chunk_by(|a, b| self.groups[a.group].home == self.groups[b.group].home)
    }

    /// The coverage and gap that are predicted for one PMU's copies of an event, taken together.
    pub fn turns_of(&self, copies: &[Place]) -> (f64, usize) {
        match copies {
            [only] => (
                self.groups[only.group].coverage,
                self.groups[only.group].gap,
            ),
            _ => (1.0, 0),
        }
    }

    /// The share of the time for which a column is predicted to be counted, on its worst PMU.
    pub fn coverage(&self, column: ColumnId) -> f64 {
        self.places_by_pmu(column)
            .map(|copies| self.turns_of(copies).0)
            .fold(1.0, f64::min)
    }

    /// The most ticks in a row for which a column is predicted not to be counted.
    pub fn gap(&self, column: ColumnId) -> usize {
        self.places_by_pmu(column)
            .map(|copies| self.turns_of(copies).1)
            .max()
            .unwrap_or(0)
    }

    /// Whether a column has a copy beside every other event of its PMUs, as an anchor has.
    fn is_in_every_group(&self, column: ColumnId) -> bool {
        self.places_by_pmu(column).all(|copies| {
            let first = copies[0];
            copies.len() > 1 && !self.groups[first.group].counters[first.member].is_led()
        })
    }

    /// Whether these columns are on the counters at different times.
    pub fn is_staggered(&self, request: &Request, columns: &[ColumnId]) -> bool {
        let mut passes: Vec<usize> = columns
            .iter()
            .flat_map(|&id| self.groups_of(id))
            .map(|group| group.pass)
            .collect();
        // The times that pmuctl measures itself are those of the first pass.
        if columns
            .iter()
            .any(|&column| request.columns[column].event.tool.is_some())
        {
            passes.push(0);
        }
        if passes.iter().any(|&pass| pass != passes[0]) {
            return true;
        }
        let groups = |column: &ColumnId| {
            self.places[*column]
                .iter()
                .map(|place| place.group)
                .collect::<Vec<_>>()
        };
        let counted: Vec<Vec<GroupId>> = columns
            .iter()
            .filter(|&&column| !self.is_in_every_group(column))
            .map(groups)
            .filter(|groups| !groups.is_empty())
            .collect();
        counted.iter().any(|groups| *groups != counted[0])
            && columns.iter().any(|&column| self.gap(column) > 0)
    }

    /// How many of the request's metrics have operands that are counted at different times.
    pub fn staggered_count(&self, request: &Request) -> usize {
        request
            .metrics
            .iter()
            .filter(|metric| self.is_staggered(request, &metric.operands))
            .count()
    }

    /// The time in which every group has had its turn; `None` if nothing is multiplexed.
    pub fn cycle(&self) -> Option<Nanos> {
        let rotating = self
            .schedules
            .iter()
            .filter(|schedule| schedule.rotation.longest_gap() > 0);
        rotating
            .map(|schedule| schedule.home.pmu.tick() * schedule.rotation.ticks() as u64)
            .max()
    }
}

#[cfg(test)]
mod tests;
