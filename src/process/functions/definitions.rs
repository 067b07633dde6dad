//! The probes that are defined in each file, and their removal once it has been overwritten.
//!
//! The kernel knows a probe by its inode and offset, and keeps a copy of the instruction there. If
//! the file gets other code, Linux 7.3 leaves the probe out, and with it any new one at that offset.
//! Older kernels do not look, and so break the new code.

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use crate::host::elf::FileVersion;
use crate::host::uprobes::{Edge, Uprobe, Uprobes};
use crate::host::{Mapping, Procfs};
use crate::measure::functions::{Probe, Role};
use crate::sys::Pid;

/// The kernel keeps this many bytes, which is enough for any instruction.
const KEPT: usize = 16;

/// A probe replaces this many of them with a breakpoint.
const REPLACED: usize = if cfg!(target_arch = "x86_64") { 1 } else { 4 };

/// These are all the probes that are defined, by the device and inode of their file.
pub(super) struct Definitions {
    uprobes: Uprobes,
    by_inode: HashMap<(u64, u64), Vec<Definition>>,
}

struct Definition {
    probe: Probe,
    spots: Vec<Spot>,
    _uprobe: Uprobe,
}

/// A spot is a place in a file, with the code that was there when it was probed.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Spot {
    offset: u64,
    code: [u8; KEPT],
}

/// These are the probes of a file that has been overwritten. They are still defined.
pub(super) struct Outdated(Vec<Definition>);

/// These are the spots where outdated probes were.
pub(super) struct Scars(Vec<Spot>);

impl Definitions {
    pub fn new(uprobes: Uprobes) -> Self {
        Self {
            uprobes,
            by_inode: HashMap::new(),
        }
    }

    /// The probe with this role at these offsets, which is defined unless it has been already.
    pub fn probe(&mut self, file: &File, offsets: &[u64], role: Role) -> io::Result<Probe> {
        let mut spots = Vec::new();
        for &offset in offsets {
            spots.push(Spot::read(file, offset)?);
        }
        let inode = FileVersion::of(&file.metadata()?).inode;
        let definitions = self.by_inode.entry(inode).or_default();
        let is_same = |known: &&Definition| known.probe.role == role && known.spots == spots;
        if let Some(known) = definitions.iter().find(is_same) {
            return Ok(known.probe);
        }
        let edge = match role {
            Role::Entry(_) => Edge::Entry,
            Role::Return(_) | Role::Resolver(_) => Edge::Return,
        };
        let uprobe = self.uprobes.define(file, offsets, edge)?;
        let attr = uprobe.attr;
        let probe = Probe { attr, role };
        definitions.push(Definition {
            probe,
            spots,
            _uprobe: uprobe,
        });
        Ok(probe)
    }

    /// Whether a file still has the code on which each of its probes was put.
    pub fn fit(&self, version: FileVersion, file: &File) -> bool {
        let definitions = self.by_inode.get(&version.inode).into_iter().flatten();
        let mut spots = definitions.flat_map(|definition| &definition.spots);
        spots.all(|spot| Spot::read(file, spot.offset).is_ok_and(|now| now == *spot))
    }

    /// Gives up a file's probes, if it has any.
    pub fn take(&mut self, version: FileVersion) -> Option<Outdated> {
        self.by_inode.remove(&version.inode).map(Outdated)
    }
}

impl Spot {
    fn read(file: &File, offset: u64) -> io::Result<Self> {
        let mut code = [0; KEPT];
        // The file may end sooner.
        let _length = file.read_at(&mut code, offset)?;
        Ok(Self { offset, code })
    }
}

impl Outdated {
    pub fn probes(&self) -> Vec<Probe> {
        self.0.iter().map(|definition| definition.probe).collect()
    }

    /// Removes them from the kernel, which works only if no thread has them any more.
    pub fn remove(self) -> Scars {
        Scars(self.0.into_iter().flat_map(|old| old.spots).collect())
    }
}

impl Scars {
    /// If a process still had the probes as it mapped the new file, an older kernel gave it their
    /// breakpoints, and has replaced those with bytes of the old code. This puts the file's own there.
    pub fn heal(
        &self,
        procfs: &Procfs,
        tid: Pid,
        mapping: &Mapping,
        file: &File,
    ) -> io::Result<()> {
        for old in &self.0 {
            let new = Spot::read(file, old.offset)?;
            let (wrong, right) = (&old.code[..REPLACED], &new.code[..REPLACED]);
            if let Some(address) = mapping.address_of(old.offset)
                && old.offset < file.metadata()?.len()
                && wrong != right
            {
                procfs.correct_memory(tid, address, wrong, right)?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

    use super::*;

    /// This stands for code: it is mapped from this program's file, which has its first value.
    static WORD: AtomicU32 = AtomicU32::new(0x1111_1111);

    #[test]
    fn healing_replaces_old_code_with_the_files_and_nothing_else() {
        let (procfs, pid) = (Procfs::default(), std::process::id() as Pid);
        let address = WORD.as_ptr() as u64;
        let mut mappings = procfs.mappings(pid).unwrap().into_iter();
        let mapping = mappings
            .find(|own| own.addresses.contains(&address))
            .unwrap();
        let file = procfs.open_mapped(pid, &mapping).unwrap();
        let scars = Scars(vec![Spot {
            offset: mapping.offset_of(address),
            code: [0x22; KEPT],
        }]);
        for (before, after) in [(0x22, 0x11), (0x33, 0x33)] {
            WORD.store(u32::from_ne_bytes([before; 4]), SeqCst);
            scars.heal(&procfs, pid, &mapping, &file).unwrap();
            assert_eq!(
                WORD.load(SeqCst).to_ne_bytes()[..REPLACED],
                [after; REPLACED]
            );
        }
    }
}
