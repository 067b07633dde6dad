//! Notices cgroups that are removed, and made anew, as when a service is restarted.
//!
//! Counters stay with the old cgroup, in which nothing will ever run again, and so read 0.

use std::collections::HashMap;
use std::ffi::{CStr, CString};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};

use crate::sys::CgroupFolder;

/// A fate is what has become of a counted cgroup. It only ever goes down this list.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Fate {
    Alive,
    /// It is gone, and nothing has had its name since, so its counts are whole.
    Removed,
    /// Another cgroup has had its name, or may have.
    Remade,
}

pub(super) struct Cgroup {
    /// Its name as the columns have it.
    pub name: String,
    pub fate: Fate,
    /// Its fate as of the look before the last.
    pub earlier_fate: Fate,
    folder: CgroupFolder,
    /// The watch on each folder above it, with the name of the next folder on the way down.
    steps: Vec<(i32, CString)>,
    /// Whether it, or a folder above it, may have been made since counting began.
    may_be_remade: bool,
}

/// This follows the cgroups of a run.
#[derive(Default)]
pub(super) struct Cgroups {
    pub all: Vec<Cgroup>,
    /// The queue of new folders, which shows even a cgroup that came and went between two looks.
    creations: Option<OwnedFd>,
}

impl Cgroups {
    pub fn follow(folders: &HashMap<String, CgroupFolder>) -> Self {
        if folders.is_empty() {
            return Self::default();
        }
        let creations = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok();
        let mut all = Vec::new();
        for (name, folder) in folders {
            let steps = creations
                .as_ref()
                .and_then(|queue| watch_above(queue, folder.path()));
            all.push(Cgroup {
                name: name.clone(),
                fate: Fate::Alive,
                earlier_fate: Fate::Alive,
                folder: folder.clone(),
                may_be_remade: steps.is_none(),
                steps: steps.unwrap_or_default(),
            });
        }
        all.sort_by(|first, second| first.name.cmp(&second.name));
        Self { all, creations }
    }

    /// Brings each cgroup's fate up to date, without allocating.
    pub fn look(&mut self) {
        self.read_creations();
        for cgroup in &mut self.all {
            cgroup.earlier_fate = cgroup.fate;
            if cgroup.fate == Fate::Alive && !cgroup.folder.is_removed() {
                continue;
            }
            cgroup.fate = if cgroup.may_be_remade {
                Fate::Remade
            } else {
                Fate::Removed
            };
        }
    }

    fn read_creations(&mut self) {
        let Some(queue) = &self.creations else {
            return;
        };
        let mut buffer = [MaybeUninit::uninit(); 4096];
        let mut reader = inotify::Reader::new(queue, &mut buffer);
        while let Ok(event) = reader.next() {
            let has_overflowed = event.events().contains(ReadFlags::QUEUE_OVERFLOW);
            for cgroup in &mut self.all {
                cgroup.may_be_remade |=
                    has_overflowed || cgroup.has_step(event.wd(), event.file_name());
            }
        }
    }
}

impl Cgroup {
    fn has_step(&self, watch: i32, name: Option<&CStr>) -> bool {
        let mut steps = self.steps.iter();
        steps.any(|(own_watch, own_name)| *own_watch == watch && Some(own_name.as_c_str()) == name)
    }
}

/// Watches every folder above `path` for new entries, since they too may be removed and made anew.
fn watch_above(queue: &impl AsFd, path: &Path) -> Option<Vec<(i32, CString)>> {
    let mut steps = Vec::new();
    let mut above: PathBuf = path.canonicalize().ok()?;
    while let Some(name) = above.file_name() {
        let name = CString::new(name.as_bytes()).ok()?;
        above.pop();
        let made_or_renamed = WatchFlags::CREATE | WatchFlags::MOVED_TO;
        let watch = inotify::add_watch(queue, &above, made_or_renamed).ok()?;
        steps.push((watch, name));
    }
    Some(steps)
}
