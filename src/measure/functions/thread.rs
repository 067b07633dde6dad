//! The counters, probes and ring of one thread.

use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;

use index_vec::IndexVec;

use super::calls::Sum;
use super::hits::{Choice, Hits, Joining, Source};
use super::recipe::{Lane, LaneId, Recipe, SOFTWARE};
use super::{FunctionId, Probe, Role};
use crate::sys::sampling::{GroupState, Record, Ring, Sample, ThreadEvent};
use crate::sys::{Errno, Pid};

/// A ring that the kernel has no room for is halved, down to this many bytes.
const SMALLEST_RING: usize = 64 << 10;

/// A probed thread counts one thread's calls.
pub struct ProbedThread {
    tid: Pid,
    recipe: Arc<Recipe>,
    /// These and the members are declared before the leaders so that they are closed before them.
    probes: Vec<OpenProbe>,
    members: Vec<ThreadEvent>,
    leaders: IndexVec<LaneId, ThreadEvent>,
    ring: Ring,
    hits: Hits,
    /// How often the probes that have been removed had fired.
    fired_by_removed: u64,
    /// How many samples had been seen when the brakes were set for these probes, if they have been.
    seen_at_braking: Option<u64>,
}

/// An open probe is the events that a thread has for one probe.
struct OpenProbe {
    probe: Probe,
    /// There is one for each lane that it is in, and the software lane's comes last.
    samplers: Vec<ThreadEvent>,
    /// For a resolver, this stops the thread each time. Any other's is a brake, which stops the
    /// thread before its ring can overflow.
    stopper: Option<ThreadEvent>,
}

/// This is what a probed thread came to.
pub struct ThreadSums {
    pub sums: IndexVec<FunctionId, Sum>,
    /// Whether the kernel dropped any of its samples.
    pub has_lost: bool,
}

impl ProbedThread {
    /// Starts the counters, with no probe yet. `ring_size` must be a power of two.
    pub fn open(
        recipe: &Arc<Recipe>,
        functions: usize,
        tid: Pid,
        ring_size: usize,
    ) -> Result<Self, Errno> {
        let mut thread = Self {
            tid,
            recipe: recipe.clone(),
            probes: Vec::new(),
            members: Vec::new(),
            leaders: IndexVec::new(),
            ring: open_ring(tid, ring_size)?,
            hits: Hits::new(recipe, functions),
            fired_by_removed: 0,
            seen_at_braking: None,
        };
        for lane in &recipe.lanes {
            thread.open_lane(lane)?;
        }
        Ok(thread)
    }

    fn open_lane(&mut self, lane: &Lane) -> Result<(), Errno> {
        let leader = ThreadEvent::leader(lane.members[0].attr, self.tid)?;
        if let Some(filter) = &lane.members[0].filter {
            leader.set_filter(filter)?;
        }
        for member in &lane.members[1..] {
            let event = leader.member(member.attr, self.tid)?;
            if let Some(filter) = &member.filter {
                event.set_filter(filter)?;
            }
            self.members.push(event);
        }
        if lane.kind_of_core.is_some() {
            let (event, id) = leader.sampler(Recipe::departure(), self.tid, &self.ring)?;
            self.hits
                .sources
                .insert(id, Source::Departure(self.leaders.next_idx()));
            self.members.push(event);
        }
        leader.set_enabled(true)?;
        self.leaders.push(leader);
        Ok(())
    }

    /// A function's return probe must come before its entry probe, since the thread may be running.
    /// A resolver's probe stops the thread, which must therefore be traced.
    pub fn add(&mut self, probe: Probe) -> Result<(), Errno> {
        let is_resolver = matches!(probe.role, Role::Resolver(_));
        let mut open = OpenProbe {
            probe,
            samplers: Vec::new(),
            stopper: None,
        };
        if is_resolver {
            open.stopper = Some(ThreadEvent::stopper(probe.attr, self.tid, 1, None)?);
        }
        let number = self.hits.sources.len();
        // The software lane comes last, since it is the one that makes a call count.
        for lane in self.leaders.indices().rev() {
            if !is_resolver || lane == SOFTWARE {
                open.samplers.push(self.add_to_lane(lane, probe, number)?);
            }
        }
        self.probes.push(open);
        self.seen_at_braking = None;
        Ok(())
    }

    /// Closes all of the thread's events for a probe, if it has any.
    pub fn remove(&mut self, probe: Probe) {
        let Some(position) = self.probes.iter().position(|open| open.probe == probe) else {
            return;
        };
        // If either step fails, the samples will not add up at the end, and that marks the rows.
        for sampler in &self.probes[position].samplers {
            let _ = sampler.set_enabled(false);
        }
        let firings = self.firings().unwrap_or_default();
        self.fired_by_removed += firings.get(position).unwrap_or(&0);
        self.probes.remove(position);
    }

    fn add_to_lane(
        &mut self,
        lane: LaneId,
        probe: Probe,
        number: usize,
    ) -> Result<ThreadEvent, Errno> {
        let before = self.read(lane)?;
        let (event, id) = self.leaders[lane].sampler(probe.attr, self.tid, &self.ring)?;
        // A member that joins a running group stays off until the group is next scheduled. Turning
        // on any event of the leader's PMU has that done now, and with no gap in the counts.
        let like_leader = self.recipe.lanes[lane].members[0].attr;
        ThreadEvent::leader(like_leader, self.tid)?.set_enabled(true)?;
        let joining = Joining {
            missed_before: before.missed,
            lag: self.read(lane)?.enabled - before.enabled,
        };
        let source = Source::Probe {
            lane,
            probe: number,
            role: probe.role,
            joining,
        };
        self.hits.sources.insert(id, source);
        Ok(event)
    }

    fn read(&self, lane: LaneId) -> Result<GroupState, Errno> {
        // Besides the leader, there may be a probe that is just being added.
        self.leaders[lane].read(2 + self.members.len() + self.probes.len())
    }

    /// Has the thread stop before it has filled half of its ring from now, so it must be traced.
    ///
    /// It should be stopped now too. Opening a brake moves the others within the list that the
    /// kernel walks at a probe, and a thread that is just there can then give one sample twice.
    pub fn set_brakes(&mut self) -> Result<(), Errno> {
        if self.seen_at_braking == Some(self.hits.seen) {
            return Ok(());
        }
        let mut bytes_for_a_call = 0;
        for lane in &self.recipe.lanes {
            bytes_for_a_call += 2 * Sample::size(lane.members.len() + 1 + self.probes.len());
        }
        let is_entry = |open: &&OpenProbe| matches!(open.probe.role, Role::Entry(_));
        let entries = self.probes.iter().filter(is_entry).count().max(1);
        let calls = self.ring.size() / 2 / bytes_for_a_call / entries;
        for OpenProbe { probe, stopper, .. } in &mut self.probes {
            // A stop at a return is outside the call, so that comes first if calls return at all.
            let period = match probe.role {
                Role::Return(_) => calls / 2,
                Role::Entry(_) => calls,
                Role::Resolver(_) => continue,
            };
            let period = period.max(1) as u64;
            *stopper = Some(ThreadEvent::stopper(probe.attr, self.tid, period, None)?);
        }
        self.seen_at_braking = Some(self.hits.seen);
        Ok(())
    }

    /// Empties the ring, by way of `buffer`.
    pub fn drain(&mut self, buffer: &mut Vec<u64>) {
        self.ring.take(buffer);
        let mut words = &buffer[..];
        while let Some(record) = Record::take(&mut words) {
            self.hits.add(&record);
        }
    }

    /// What resolvers have chosen, as far as the ring has been drained.
    pub fn take_choices(&mut self) -> Vec<Choice> {
        std::mem::take(&mut self.hits.choices)
    }

    /// The sums since they were last taken. The thread must not be at a probe.
    pub(super) fn take_sums(&mut self, buffer: &mut Vec<u64>) -> IndexVec<FunctionId, Sum> {
        self.drain(buffer);
        self.hits.settle();
        self.hits.calls.take_sums()
    }

    pub fn finish(mut self, buffer: &mut Vec<u64>) -> ThreadSums {
        let fired = self.stop();
        self.drain(buffer);
        self.hits.settle();
        self.hits.calls.abandon_all();
        ThreadSums {
            sums: self.hits.calls.take_sums(),
            // The kernel tells of a loss only with the next sample that fits, and there may be none.
            has_lost: self.hits.has_lost || fired != Ok(self.hits.seen),
        }
    }

    /// Turns the software lane off, and says how often its probes have fired.
    fn stop(&self) -> Result<u64, Errno> {
        self.leaders[SOFTWARE].set_enabled(false)?;
        Ok(self.fired_by_removed + self.firings()?.iter().sum::<u64>())
    }

    /// How often each of the probes has fired.
    fn firings(&self) -> Result<Vec<u64>, Errno> {
        let counters = self.recipe.lanes[SOFTWARE].members.len();
        let counts = self.read(SOFTWARE)?.counts;
        Ok(counts.into_iter().skip(counters).collect())
    }
}

/// It is ready when the ring should be drained.
impl AsFd for ProbedThread {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.ring.as_fd()
    }
}

fn open_ring(tid: Pid, mut size: usize) -> Result<Ring, Errno> {
    loop {
        match Ring::open(tid, size) {
            Err(Errno::PERM | Errno::NOMEM) if size > SMALLEST_RING => size /= 2,
            opened => return opened,
        }
    }
}
