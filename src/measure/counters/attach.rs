//! Opens one pass of a plan at every site of a target, and ties each column to its counters.

use std::collections::{HashMap, HashSet};

use super::open::{self, Opener};
use super::pace::Purpose;
use super::starvation::Queue;
use super::track::{Source, Track};
use super::wiring::{Opened, Wiring};
use super::{Counters, OpenError, Sites};
use crate::events::{ColumnId, Request};
use crate::host::Class;
use crate::plan::{GroupId, Home, Plan};
use crate::results::RowId;
use crate::sys::{Errno, Pid, Site, process};

/// What to open, and where its counts go.
#[derive(Clone, Copy)]
pub struct Attachment<'a> {
    pub request: &'a Request,
    pub plan: &'a Plan,
    pub pass: usize,
    /// The `n`th of these, in row `r`, adds to cell `r * columns.len() + n` of a frame.
    pub columns: &'a [ColumnId],
    pub sites: &'a Sites,
    /// The held command, if that is what the sites are.
    pub command: Pid,
    /// Whether counting is to start at the next exec of the sites' tasks.
    pub on_exec: bool,
    /// Whether to open the smaller groups that a starved one is split into, if there is room.
    pub with_fallbacks: bool,
}

impl Attachment<'_> {
    fn sites_of(&self, group: GroupId) -> Vec<(Site, RowId)> {
        let group = &self.plan.groups[group];
        if group.pass == self.pass {
            self.sites.of(&group.home, self.command)
        } else {
            Vec::new()
        }
    }

    /// The descriptors that it cannot do without.
    pub fn descriptors(&self) -> usize {
        let mut needed = 0;
        let mut clocks = HashSet::new();
        for (id, group) in self.plan.groups.iter_enumerated() {
            for (site, _) in self.sites_of(id) {
                let (own, its_clocks) = open::descriptors(group, &site);
                needed += own;
                clocks.extend(its_clocks);
            }
        }
        needed + clocks.len()
    }
}

impl Counters {
    /// Opens the groups, and turns them on if counting is on. If it fails, nothing has changed.
    pub fn attach(&mut self, attachment: Attachment) -> Result<(), OpenError> {
        let first_group = self.groups.len();
        let first_clock = self.clocks.len();
        // Fallbacks can double the descriptors, and the rest of the process needs some too.
        let needed = attachment.descriptors();
        let limit = process::file_limit();
        let has_room = attachment.with_fallbacks && needed as u64 * 4 <= limit;

        let is_out_of_descriptors = |error: &OpenError| error.errno() == Some(Errno::MFILE);
        let mut opened = self.open_all_or_none(attachment, has_room);
        if has_room && opened.as_ref().is_err_and(is_out_of_descriptors) {
            // Counting is worth more than being ready for a rival.
            opened = self.open_all_or_none(attachment, false);
        }
        let opened = match opened {
            Err(error) if is_out_of_descriptors(&error) => {
                return Err(OpenError::OutOfDescriptors { needed, limit });
            }
            opened => opened?,
        };
        self.watch(attachment.plan, &opened);

        if self.is_on() {
            for group in self.groups.iter_mut().skip(first_group) {
                self.troubles.note(group.set_enabled(true));
                group.read_at = self.stopwatch.read(self.kernel.now());
            }
            self.clocks
                .set_enabled(first_clock, true, &mut self.troubles);
        }
        Ok(())
    }

    fn open_all_or_none(
        &mut self,
        attachment: Attachment,
        with_fallbacks: bool,
    ) -> Result<Opened, OpenError> {
        let groups = self.groups.len();
        let clocks = self.clocks.len();
        let tracks = self.tracks.len();
        let opened = self.open_all(attachment, with_fallbacks);
        if opened.is_err() {
            self.groups.truncate(groups);
            self.clocks.truncate(clocks);
            self.tracks.truncate(tracks);
        }
        opened
    }

    fn open_all(
        &mut self,
        attachment: Attachment,
        with_fallbacks: bool,
    ) -> Result<Opened, OpenError> {
        let mut opener = Opener {
            kernel: &*self.kernel,
            sites: attachment.sites,
            clocks: &mut self.clocks,
            on_exec: attachment.on_exec,
            with_fallbacks,
        };
        let mut opened = Opened::new();
        let mut has_sites = false;
        for (id, group) in attachment.plan.groups.iter_enumerated() {
            let mut at_sites = Vec::new();
            for (site, row) in attachment.sites_of(id) {
                has_sites = true;
                if let Some(open_group) = opener.open(group, &site)? {
                    at_sites.push((self.groups.push(open_group), row));
                }
            }
            opened.push(at_sites);
        }
        if has_sites && opened.iter().all(Vec::is_empty) {
            return Err(OpenError::Gone);
        }

        let wiring = Wiring::new(attachment.plan, &opened, &self.groups);
        for (position, &column) in attachment.columns.iter().enumerate() {
            let cell = |row: RowId| row.index() * attachment.columns.len() + position;
            let first_track = self.tracks.len();
            for copies in attachment.plan.places_by_pmu(column) {
                self.tracks.extend(wiring.tracks(copies, cell));
                let cores = &attachment.request.columns[column].event.summed_cores;
                self.tracks
                    .extend(wiring.tracks_to_siblings(copies, cores, cell));
            }
            // Only the pass that counts the column has missed anything of it.
            if self.tracks.len() > first_track {
                self.tracks
                    .extend(lacking_tracks(attachment, column, &mut opener, cell)?);
            }
        }
        Ok(opened)
    }

    /// Arranges for the new groups to be read between frames, where there is a reason to.
    fn watch(&mut self, plan: &Plan, opened: &Opened) {
        let mut queues: HashMap<(&str, Site), Queue> = HashMap::new();
        for (group, at_sites) in plan.groups.iter().zip(opened) {
            let pmu = &group.home.pmu;
            let words = super::reader::HEADER + group.counters.len() + super::MOST_WITNESSES;
            self.record.resize(self.record.len().max(words), 0);
            if pmu.class == Class::Software || at_sites.is_empty() {
                continue;
            }
            let tick = pmu.tick();
            for &(id, _) in at_sites {
                if group.gap > 0 {
                    self.poll_for(id, Purpose::Sample { tick });
                } else if group.counters[0].must_lead {
                    self.poll_for(
                        id,
                        Purpose::Check {
                            patience: super::pace::LONGEST_PERIOD,
                        },
                    );
                }
                if !group.is_pinned() {
                    let key = (pmu.name.as_str(), self.groups[id].site.clone());
                    queues
                        .entry(key)
                        .or_insert_with(|| Queue::new(tick))
                        .push(id, group.coverage);
                }
            }
        }
        for queue in queues.into_values() {
            if queue.groups().any(|id| self.groups[id].can_split()) {
                for id in queue.groups() {
                    self.poll_for(
                        id,
                        Purpose::Check {
                            patience: queue.patience(),
                        },
                    );
                }
                self.queues.push(queue);
            }
        }
    }
}

/// Tracks that measure what a column misses on the kinds of core that lack its event.
fn lacking_tracks(
    attachment: Attachment,
    column: ColumnId,
    opener: &mut Opener,
    cell: impl Fn(RowId) -> usize,
) -> Result<Vec<Track>, OpenError> {
    let column = &attachment.request.columns[column];
    let mut tracks = Vec::new();
    for lacking in &column.lacking {
        let part = &lacking.part;
        let home = Home {
            pmu: part.pmu.clone(),
            cpus: part.cpus.clone(),
            cgroup: None,
        };
        for (site, row) in attachment.sites.of(&home, attachment.command) {
            let source =
                match open::own_cpus(&part.pmu, &site).map(|sites| opener.clocks_at(&sites)) {
                    None => Source::LackingOnCpu,
                    Some(Ok(clocks)) => Source::LackingForTask(clocks),
                    Some(Err(errno)) if opener.is_skipped(&site, errno) => continue,
                    Some(Err(errno)) => {
                        return Err(OpenError::of(&column.event.name, part, &site, errno));
                    }
                };
            tracks.push(Track::new(cell(row), source, None));
        }
    }
    Ok(tracks)
}
