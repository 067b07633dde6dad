//! Says what each probed thread opens, and what a call counted from the moments at its two ends.
//!
//! A probe records only the group that it is in, and only while that is on the counters. So the
//! counters are sorted into lanes, and each lane gets its own copy of every probe.

use std::ffi::CString;

use index_vec::{IndexVec, define_index_type};
use perf_event_open_sys::bindings::{PERF_COUNT_SW_CONTEXT_SWITCHES, PERF_COUNT_SW_TASK_CLOCK};

use crate::host::{Class, PmuRef};
use crate::measure::Program;
use crate::plan::{Counter, Group, GroupId, Place};
use crate::sys::Attr;
use crate::time::Nanos;

define_index_type! {
    /// One of a recipe's lanes.
    pub struct LaneId = usize;
}

/// This lane has all the software events. It is never off the counters, and so sees every call.
pub(super) const SOFTWARE: LaneId = LaneId::from_raw_unchecked(0);

/// The lanes' clocks are read a little apart. A turn off the counters is far longer than this.
const CLOCK_SKEW: Nanos = Nanos::from_micros(250);

/// A recipe is one pass of a plan, as a probed thread counts it.
pub struct Recipe {
    pub(super) lanes: IndexVec<LaneId, Lane>,
    /// There is one for each of the layout's columns.
    pub(super) feeds: Vec<Feed>,
}

/// A lane is one kernel group on a probed thread.
pub(super) struct Lane {
    /// The leader comes first.
    pub members: Vec<Member>,
    /// Where its counts start among those of a moment.
    pub start: usize,
    /// Its PMU, if only some of the cores have that. The last member is then a clock.
    pub kind_of_core: Option<PmuRef>,
}

/// A member is one counter of a lane.
pub(super) struct Member {
    pub attr: Attr,
    pub filter: Option<CString>,
}

/// A feed is where a column's count comes from.
pub(super) enum Feed {
    /// The column has no counter in this pass.
    Absent,
    /// Its counters do not follow a thread.
    Unfit,
    Counters {
        /// Each counter's lane, and its position among the counts of a moment.
        counters: Vec<(LaneId, usize)>,
        /// Whether it is meant for kinds of core on which it has no counter.
        lacks_some_cores: bool,
    },
}

/// A moment is all that is known of a thread's counters as a probe fires.
#[derive(Debug, Clone)]
pub(super) struct Moment {
    pub time: Nanos,
    /// The counts of each lane, as it last recorded them.
    pub counts: Vec<u64>,
    /// For each lane that is on the counters, for how long it has been off them so far.
    pub missed: IndexVec<LaneId, Option<Nanos>>,
}

/// A share is what one column made of one call.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Share {
    Counted(u64),
    /// The whole call ran on kinds of core that the column is not meant for.
    Away,
    Unknown,
}

impl Member {
    fn software(config: u32) -> Self {
        Self {
            attr: Attr::new(Attr::SOFTWARE, config.into()),
            filter: None,
        }
    }
}

impl Recipe {
    pub fn new(program: &Program, pass: usize) -> Self {
        let mut lanes = IndexVec::new();
        lanes.push(Lane {
            members: vec![Member::software(PERF_COUNT_SW_TASK_CLOCK)],
            start: 0,
            kind_of_core: None,
        });
        let mut homes: IndexVec<GroupId, Option<(LaneId, usize)>> = IndexVec::new();
        for group in &program.plan.groups {
            let is_counted = group.pass == pass && group.follows_a_thread();
            homes.push(if is_counted {
                add_group(&mut lanes, group)
            } else {
                None
            });
        }
        let mut start = 0;
        for lane in &mut lanes {
            lane.start = start;
            start += lane.members.len();
        }

        let counter = |place: &Place| {
            let (lane, first) = homes[place.group]?;
            Some((lane, lanes[lane].start + first + place.member))
        };
        let mut feeds = Vec::new();
        for &column in &program.columns {
            let places = &program.plan.places[column];
            let is_in_pass = |place: &Place| program.plan.groups[place.group].pass == pass;
            feeds.push(match places.iter().map(counter).collect() {
                _ if !places.iter().any(is_in_pass) => Feed::Absent,
                None => Feed::Unfit,
                Some(counters) => Feed::Counters {
                    counters,
                    lacks_some_cores: !program.request.columns[column].lacking.is_empty(),
                },
            });
        }
        feeds.resize_with(program.layout.columns.len(), || Feed::Absent);
        Self { lanes, feeds }
    }

    /// A lane for one kind of core must record its counts whenever the thread leaves a CPU. The
    /// call may end on another kind, where none of that lane's probes fires.
    pub(super) fn departure() -> Attr {
        Member::software(PERF_COUNT_SW_CONTEXT_SWITCHES).attr
    }

    /// The moment before anything has been counted.
    pub(super) fn first_moment(&self) -> Moment {
        let counts = self.lanes.iter().map(|lane| lane.members.len()).sum();
        Moment {
            time: Nanos::ZERO,
            counts: vec![0; counts],
            missed: self.lanes.iter().map(|_| None).collect(),
        }
    }

    pub(super) fn share(&self, feed: &Feed, entry: &Moment, exit: &Moment) -> Share {
        let Feed::Counters {
            counters,
            lacks_some_cores,
        } = feed
        else {
            return Share::Unknown;
        };
        let call = Call {
            recipe: self,
            entry,
            exit,
        };
        let mut count: u64 = 0;
        let mut has_run = false;
        for &(lane, position) in counters {
            if !call.was_always_on(lane) && !call.was_only_away(lane) {
                return Share::Unknown;
            }
            has_run |= call.was_always_on(lane) || !call.running(lane).is_zero();
            count = count.saturating_add(call.change(position));
        }
        if *lacks_some_cores {
            let own: Vec<LaneId> = counters.iter().map(|&(lane, _)| lane).collect();
            if !call.ran_by_turns(&own) {
                return Share::Unknown;
            }
        }
        if has_run {
            Share::Counted(count)
        } else {
            Share::Away
        }
    }
}

/// Gives the group's lane, and the position of its first counter there.
fn add_group(lanes: &mut IndexVec<LaneId, Lane>, group: &Group) -> Option<(LaneId, usize)> {
    let mut members = Vec::new();
    for counter in &group.counters {
        let mut attr = counter.part.attr()?;
        // A pinned group that loses its counters stops both of its clocks, and so would seem whole.
        attr.flags.pinned = false;
        let filter = counter.filter.as_deref().map(CString::new);
        let filter = filter.transpose().ok()?;
        members.push(Member { attr, filter });
    }
    let is_software = |counter: &Counter| counter.part.pmu.class == Class::Software;
    if group.counters.iter().all(is_software) {
        let first = lanes[SOFTWARE].members.len();
        lanes[SOFTWARE].members.extend(members);
        return Some((SOFTWARE, first));
    }
    let mut kind_of_core = None;
    if group.home.pmu.is_partial() {
        kind_of_core = Some(group.home.pmu.clone());
        members.push(Member::software(PERF_COUNT_SW_TASK_CLOCK));
    }
    Some((
        lanes.push(Lane {
            members,
            start: 0,
            kind_of_core,
        }),
        0,
    ))
}

/// A call is the time between two moments.
struct Call<'a> {
    recipe: &'a Recipe,
    entry: &'a Moment,
    exit: &'a Moment,
}

impl Call<'_> {
    fn change(&self, position: usize) -> u64 {
        self.exit.counts[position].saturating_sub(self.entry.counts[position])
    }

    fn was_always_on(&self, lane: LaneId) -> bool {
        self.entry.missed[lane].is_some() && self.entry.missed[lane] == self.exit.missed[lane]
    }

    /// For how long a lane for one kind of core was on the counters.
    fn running(&self, lane: LaneId) -> Nanos {
        let lane = &self.recipe.lanes[lane];
        Nanos(self.change(lane.start + lane.members.len() - 1))
    }

    /// Whether all the time that a lane missed was spent on other kinds of core.
    fn was_only_away(&self, lane: LaneId) -> bool {
        let lanes = &self.recipe.lanes;
        if lanes[lane].kind_of_core.is_none() {
            return false;
        }
        let mut one_of_each = vec![lane];
        for (id, other) in lanes.iter_enumerated() {
            let is_same_kind = |&chosen: &LaneId| lanes[chosen].kind_of_core == other.kind_of_core;
            if other.kind_of_core.is_some() && !one_of_each.iter().any(is_same_kind) {
                one_of_each.push(id);
            }
        }
        self.ran_by_turns(&one_of_each)
    }

    /// Whether one of these lanes, each for another kind of core, was on the counters throughout.
    fn ran_by_turns(&self, lanes: &[LaneId]) -> bool {
        if lanes.iter().any(|&lane| self.was_always_on(lane)) {
            return true;
        }
        let is_one_on = |moment: &Moment| lanes.iter().any(|&lane| moment.missed[lane].is_some());
        let running = Nanos(lanes.iter().map(|&lane| self.running(lane).0).sum());
        let on_any_cpu = Nanos(self.change(self.recipe.lanes[SOFTWARE].start));
        is_one_on(self.entry) && is_one_on(self.exit) && running.abs_diff(on_any_cpu) < CLOCK_SKEW
    }
}
