//! Defines probes in programs, as tracepoints in tracefs.
//!
//! The `uprobe` PMU needs no definition, but closing each of its events blocks for tens of
//! milliseconds, and every thread needs events of its own. Of a tracepoint's events, only the last
//! one to be closed is slow.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::path::PathBuf;
use std::sync::Arc;
use std::thread;

use rustix::fs::{FlockOperation, flock};
use rustix::io::retry_on_intr;

use super::tracefs::OWN_SYSTEM;
use super::{Procfs, Tracefs};
use crate::sys::{Attr, GroupOptions, Kernel, KernelGroup, Linux, Site};

/// An edge is the end of a call at which a probe fires.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Edge {
    Entry,
    Return,
}

/// This is the kernel's list of probes, open for changes.
pub struct Uprobes {
    list: Arc<File>,
    procfs: Procfs,
    system: String,
    /// The folder in which that system's tracepoints appear.
    folder: PathBuf,
    defined: usize,
}

/// A uprobe is a tracepoint that fires at some functions of one file. Dropping it removes it.
pub struct Uprobe {
    pub attr: Attr,
    /// This is declared before the definition, which cannot be removed while it is open.
    _hold: Hold,
    _definition: Definition,
}

/// A hold keeps a tracepoint in use, so that its other events close at once and nobody removes it.
pub struct Hold {
    _event: Box<dyn KernelGroup>,
}

struct Definition {
    list: Arc<File>,
    name: String,
}

impl Uprobes {
    /// Also removes the probes that were left by a pmuctl that was killed.
    pub fn open(tracefs: &Tracefs, procfs: &Procfs) -> io::Result<Self> {
        let path = tracefs.path("uprobe_events");
        // Opening it without appending would remove everyone's probes.
        let list = Arc::new(File::options().append(true).open(&path)?);
        if flock(&list, FlockOperation::NonBlockingLockExclusive).is_ok() {
            remove_leftovers(&list, &fs::read(&path)?);
            flock(&list, FlockOperation::Unlock)?;
        }
        // Process ids repeat between containers, which share the list.
        let system = format!("{OWN_SYSTEM}{}_{}", std::process::id(), Linux.now().0);
        Ok(Self {
            list,
            procfs: procfs.clone(),
            folder: tracefs.path("events").join(&system),
            system,
            defined: 0,
        })
    }

    /// `offsets` are those of functions' first instructions in `file`.
    pub fn define(&mut self, file: &File, offsets: &[u64], edge: Edge) -> io::Result<Uprobe> {
        self.defined += 1;
        // Until it is held, a new probe looks like a leftover.
        retry_on_intr(|| flock(&self.list, FlockOperation::LockShared))?;
        let uprobe = self.define_and_hold(file, offsets, edge);
        flock(&self.list, FlockOperation::Unlock)?;
        uprobe
    }

    fn define_and_hold(&self, file: &File, offsets: &[u64], edge: Edge) -> io::Result<Uprobe> {
        let event = format!("probe{}", self.defined);
        let definition = Definition {
            list: self.list.clone(),
            name: format!("{}/{event}", self.system),
        };
        let kind = match edge {
            Edge::Entry => 'p',
            Edge::Return => 'r',
        };
        // The file's own path may have a space in it, or lead elsewhere by now.
        let path = self.procfs.path(&format!("self/fd/{}", file.as_raw_fd()));
        for offset in offsets {
            let line = format!(
                "{kind}:{} {}:{offset:#x}\n",
                definition.name,
                path.display()
            );
            (&*self.list).write_all(line.as_bytes())?;
        }
        let id = fs::read_to_string(self.folder.join(event).join("id"))?;
        let attr = Attr::new(
            Attr::TRACEPOINT,
            id.trim().parse().map_err(io::Error::other)?,
        );
        Ok(Uprobe {
            attr,
            _hold: Hold::on(attr)?,
            _definition: definition,
        })
    }
}

/// The kernel refuses to remove those that are held.
fn remove_leftovers(list: &Arc<File>, text: &[u8]) {
    // Each line starts with `p:SYSTEM/NAME`, or with `r` for a probe on a return.
    for line in String::from_utf8_lossy(text).lines() {
        if let Some(name) = line.split([':', ' ']).nth(1)
            && name.starts_with(OWN_SYSTEM)
        {
            remove(list, name);
        }
    }
}

fn remove(mut list: &File, name: &str) {
    // What cannot be removed now is a leftover for the next run.
    let _ = list.write_all(format!("-:{name}\n").as_bytes());
}

impl Drop for Definition {
    fn drop(&mut self) {
        remove(&self.list, &self.name);
    }
}

impl Hold {
    /// The kernel puts a probe in every process that has an event for it. To keep it out of this
    /// one, the event waits for an exec by a thread that ends at once.
    pub fn on(tracepoint: Attr) -> io::Result<Self> {
        let options = GroupOptions {
            enable_on_exec: true,
            ..GroupOptions::at(Site::CALLER)
        };
        let opener = thread::Builder::new().spawn(move || Linux.open(tracepoint, &options))?;
        match opener.join() {
            Ok(event) => Ok(Self { _event: event? }),
            Err(panic) => std::panic::resume_unwind(panic),
        }
    }
}
