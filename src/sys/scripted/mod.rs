//! A kernel for tests of the packer, the read loop and the arithmetic. Time is simulated, so a run
//! of any length takes an instant.
//!
//! It hands out counters and rotates groups as we believe that Linux does, so it is no evidence
//! that Linux does. The tests under real drivers are.

mod script;

use std::collections::HashMap;
use std::ffi::CStr;
use std::sync::{Arc, Mutex, MutexGuard};

use arrayvec::ArrayVec;

pub use script::{Chip, MS, Script};

use super::{Attr, Errno, GroupOptions, Kernel, KernelGroup, Linux, Pid, Site, Watch, allocations};
use crate::time::Nanos;

const TICK: u64 = 4 * MS;

struct Group {
    options: GroupOptions,
    /// Each member's attr, and its count in millionths.
    members: Vec<(Attr, u128)>,
    on: bool,
    evicted: bool,
    enabled: u64,
    running: u64,
}

impl Group {
    fn leader(&self) -> &Attr {
        &self.members[0].0
    }
}

/// The groups that compete: those of one site and PMU.
type Context = (Site, Option<u32>);

#[derive(Default)]
struct State {
    now: u64,
    cpu_time: u64,
    /// When the command began, once it has.
    began: Option<u64>,
    reads: u64,
    groups: Vec<Group>,
    /// The groups that are open, by their places in `groups`.
    contexts: HashMap<Context, Vec<usize>>,
    /// The allocator's count at the first and the latest wait.
    allocations: Option<(u64, u64)>,
}

#[derive(Clone)]
pub struct Scripted {
    pub script: Script,
    state: Arc<Mutex<State>>,
}

impl Scripted {
    pub fn new(script: Script) -> Self {
        Self {
            script,
            state: Arc::default(),
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    /// Every event that was ever opened, but for the trials on the caller's own thread.
    pub fn counting_opens(&self) -> Vec<(Attr, GroupOptions)> {
        let mut opens = Vec::new();
        for group in self
            .state()
            .groups
            .iter()
            .filter(|group| group.options.site != Site::CALLER)
        {
            opens.extend(
                group
                    .members
                    .iter()
                    .map(|(attr, _)| (*attr, group.options.clone())),
            );
        }
        opens
    }

    pub fn reads(&self) -> u64 {
        self.state().reads
    }

    /// How often the caller allocated between its first wait and its last.
    pub fn allocations_while_counting(&self) -> Option<u64> {
        self.state().allocations.map(|(first, last)| last - first)
    }

    /// Puts pinned groups on the counters, then the others in turn until one does not fit, and
    /// lets `time` pass.
    fn schedule(&self, groups: &mut [Group], context: &[usize], elapsed: u64, time: u64) {
        let script = &self.script;
        let is_flexible = |group: &Group| group.on && !group.leader().flags.pinned;
        let flexible = || (0..context.len()).filter(|&turn| is_flexible(&groups[context[turn]]));
        let first = flexible()
            .nth((elapsed / TICK) as usize % flexible().count().max(1))
            .unwrap_or(0);
        let held = if elapsed >= script.held.1 {
            script.held.0
        } else {
            0
        };

        let mut on_counters: ArrayVec<Attr, 128> = ArrayVec::new();
        let mut is_full = false;
        for (pinned, first) in [(true, 0), (false, first)] {
            for &index in context[first..].iter().chain(&context[..first]) {
                let group = &mut groups[index];
                if !group.on || group.evicted || group.leader().flags.pinned != pinned {
                    continue;
                }
                let before = on_counters.len();
                on_counters.extend(
                    group
                        .members
                        .iter()
                        .map(|(attr, _)| *attr)
                        .filter(|attr| script.pmu(attr).is_some()),
                );
                let fits = !is_full && script.can_schedule(&on_counters, Some(held));
                if !fits {
                    on_counters.truncate(before);
                    group.evicted = pinned;
                    is_full = !pinned;
                }
                self.advance(group, fits, elapsed, time);
            }
        }
    }

    fn advance(&self, group: &mut Group, is_on_counters: bool, elapsed: u64, time: u64) {
        let script = &self.script;
        let cpu = script.cpu_at(elapsed);
        let is_away = match group.options.site {
            Site::Task(0) | Site::Cpu(_) | Site::Cgroup(..) => false,
            Site::Task(_) => script
                .pmu(group.leader())
                .is_some_and(|pmu| !script.covers(pmu, cpu)),
            Site::TaskOnCpu(_, own) => own != cpu,
        };
        let time = if script.runs_guests && group.leader().flags.exclude_guest {
            time / 2
        } else {
            time
        };
        group.enabled += time;
        if is_on_counters && !is_away {
            group.running += time;
            for (attr, count) in &mut group.members {
                *count += u128::from((script.rate)(attr, elapsed)) * u128::from(time);
            }
        }
    }
}

impl Kernel for Scripted {
    fn open(&self, leader: Attr, options: &GroupOptions) -> Result<Box<dyn KernelGroup>, Errno> {
        if let Some(errno) = (self.script.refuse)(&leader) {
            return Err(errno);
        }
        let mut state = self.state();
        state.began = None;
        let index = state.groups.len();
        let members = vec![(leader, 0)];
        state.groups.push(Group {
            options: options.clone(),
            members,
            on: false,
            evicted: false,
            enabled: 0,
            running: 0,
        });
        let context = (options.site.clone(), self.script.pmu(&leader));
        state
            .contexts
            .entry(context.clone())
            .or_default()
            .push(index);
        Ok(Box::new(ScriptedGroup {
            kernel: self.clone(),
            context,
            index,
        }))
    }

    fn affinity(&self, _: Pid) -> Result<Vec<u32>, Errno> {
        Ok(vec![0, 2])
    }

    fn move_to(&self, _: u32) -> Result<(), Errno> {
        Ok(())
    }

    fn now(&self) -> Nanos {
        Nanos(self.state().now)
    }

    fn cpu_time(&self) -> Nanos {
        Nanos(self.state().cpu_time)
    }

    fn wait(&self, watches: &mut [Watch], deadline: Option<Nanos>) {
        let state = &mut *self.state();
        let is_pause = watches.is_empty();
        if !is_pause {
            let first = state
                .allocations
                .map_or(allocations::so_far(), |(first, _)| first);
            state.allocations = Some((first, allocations::so_far()));
        }
        if state.began.is_none() {
            for group in &mut state.groups {
                group.on |= group.options.enable_on_exec;
            }
        }
        let began = *state.began.get_or_insert(state.now);
        let end = began.saturating_add(self.script.duration);
        let until = deadline.map_or(end, |deadline| deadline.0.min(end));
        while state.now < until {
            let elapsed = state.now - began;
            let step = (MS - elapsed % MS).min(until - state.now);
            for context in state.contexts.values() {
                self.schedule(&mut state.groups, context, elapsed, step);
            }
            state.now += step;
        }
        if is_pause {
            state.now = state.now.max(deadline.unwrap_or_default().0);
        } else if until == end {
            // The command itself is real, and has long since ended.
            Linux.wait(watches, None);
        }
    }
}

struct ScriptedGroup {
    kernel: Scripted,
    context: Context,
    index: usize,
}

impl KernelGroup for ScriptedGroup {
    fn add(&mut self, member: Attr) -> Result<(), Errno> {
        let script = &self.kernel.script;
        if let Some(errno) = (script.refuse)(&member) {
            return Err(errno);
        }
        // Like the real check, this one imagines an idle PMU.
        let group = &mut self.kernel.state().groups[self.index];
        let members = group.members.iter().map(|(attr, _)| *attr).chain([member]);
        let hardware: Vec<Attr> = members.filter(|attr| script.pmu(attr).is_some()).collect();
        let mixes_pmus = hardware
            .iter()
            .any(|attr| script.pmu(attr) != script.pmu(&hardware[0]));
        if mixes_pmus || !script.can_schedule(&hardware, None) {
            return Err(Errno::INVAL);
        }
        group.members.push((member, 0));
        Ok(())
    }

    fn set_filter(&mut self, _: &CStr) -> Result<(), Errno> {
        Ok(())
    }

    fn set_enabled(&self, enabled: bool) -> Result<(), Errno> {
        let state = &mut *self.kernel.state();
        let group = &mut state.groups[self.index];
        group.on = enabled;
        // Only a trial asks to start on exec and is then turned on by hand. It gets an instant.
        if enabled && group.options.enable_on_exec && !group.options.inherit {
            self.kernel.schedule(&mut state.groups, &[self.index], 0, 1);
        }
        Ok(())
    }

    fn read(&self, record: &mut [u64]) -> Result<usize, Errno> {
        let script = &self.kernel.script;
        let state = &mut *self.kernel.state();
        if state.began.is_some() {
            state.cpu_time += script.read_cost;
            state.reads += 1;
            if script.unreadable.contains(&(state.reads - 1)) {
                return Err(Errno::CHILD);
            }
        }
        let group = &state.groups[self.index];
        if group.evicted {
            return Ok(0);
        }
        let header = [group.members.len() as u64, group.enabled, group.running];
        record[..header.len()].copy_from_slice(&header);
        for (word, (_, count)) in record[header.len()..].iter_mut().zip(&group.members) {
            *word = (count / u128::from(MS)) as u64;
        }
        Ok(header.len() + group.members.len())
    }
}

impl Drop for ScriptedGroup {
    fn drop(&mut self) {
        if let Some(context) = self.kernel.state().contexts.get_mut(&self.context) {
            context.retain(|&other| other != self.index);
        }
    }
}
