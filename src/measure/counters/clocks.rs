//! Software events that time a task, so that its groups' own times can be held against them.
//!
//! A group's times can mislead. One on a single kind of core is "enabled" while the task runs on
//! another. A pinned one that is evicted stops both its clocks, and so looks whole. And when a task
//! ends while a group is off the counters, Linux 7.3 leaves the time since its last turn out of
//! its enabled time. A software event is always on, whatever the plan and whoever else is counting.
//!
//! Clocks are turned on after the groups, turned off before them and read before them. So they
//! never show more time than a group that was on throughout, and no tolerance is needed.

use std::collections::HashMap;

use index_vec::{IndexVec, define_index_type};

use super::error::Troubles;
use super::reader::{Reader, Witnesses};
use crate::sys::{Attr, Errno, GroupOptions, Kernel, Site};
use crate::time::Nanos;

define_index_type! {
    /// One of the clocks of a set of counters.
    pub(super) struct ClockId = usize;
}

#[derive(Default)]
pub(super) struct Clocks {
    readers: IndexVec<ClockId, Reader>,
    by_site: HashMap<Site, ClockId>,
}

impl Clocks {
    /// The clock that runs while a task is at a site, which is opened if there is none yet.
    pub fn at(&mut self, kernel: &dyn Kernel, options: &GroupOptions) -> Result<ClockId, Errno> {
        if let Some(&known) = self.by_site.get(&options.site) {
            return Ok(known);
        }
        let group = kernel.open(Attr::dummy(), options)?;
        let id = self.readers.push(Reader::new(
            group,
            1,
            Witnesses::None,
            options.enable_on_exec,
        ));
        self.by_site.insert(options.site.clone(), id);
        Ok(id)
    }

    pub fn len(&self) -> usize {
        self.readers.len()
    }

    /// Closes the clocks from `first` on.
    pub fn truncate(&mut self, first: usize) {
        self.readers.truncate(first);
        self.by_site.retain(|_, id| id.index() < first);
    }

    /// Turns the clocks from `first` on, on or off.
    pub fn set_enabled(&mut self, first: usize, on: bool, troubles: &mut Troubles) {
        for reader in self.readers.iter_mut().skip(first) {
            troubles.note(reader.set_enabled(on));
        }
    }

    pub fn pause(&mut self, kernel: &dyn Kernel, record: &mut [u64], troubles: &mut Troubles) {
        for reader in &mut self.readers {
            troubles.note(reader.pause(kernel, record));
        }
    }

    pub fn resume(&mut self, kernel: &dyn Kernel, record: &mut [u64], troubles: &mut Troubles) {
        for reader in &mut self.readers {
            troubles.note(reader.resume(kernel, record));
        }
    }

    pub fn read(&mut self, kernel: &dyn Kernel, record: &mut [u64], troubles: &mut Troubles) {
        for reader in &mut self.readers {
            troubles.note(reader.refresh(kernel, record));
        }
    }

    /// The time that these clocks showed when they were last read, added up.
    pub fn total(&self, ids: &[ClockId]) -> Nanos {
        ids.iter()
            .map(|&id| self.readers[id].reading(0).running)
            .sum()
    }
}
