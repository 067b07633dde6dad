//! Tracepoints' names and ids.

use std::fs;
use std::io::ErrorKind;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use wildmatch::WildMatch;

use super::{Host, names_in, read};
use crate::sys::machine;

/// The systems whose names start with this hold the probes of a running pmuctl, for its use alone.
pub(super) const OWN_SYSTEM: &str = "pmuctl_function_";

/// Why tracepoints cannot be looked up.
#[derive(Debug, Clone, thiserror::Error)]
pub enum TracefsError {
    #[error("tracepoints belong to a running kernel")]
    OtherMachine,
    #[error("tracefs is not mounted")]
    NotMounted,
    /// This user may not read the tracefs at this path.
    #[error("permission to read {0} is denied")]
    Denied(String),
}

/// The file system in which the kernel lists its tracepoints.
pub struct Tracefs {
    root: PathBuf,
    /// This keeps a private mount alive, where the system has none.
    mount: Option<OwnedFd>,
    /// The text of `uprobe_events`, if it can be read.
    uprobes: OnceLock<Option<String>>,
}

impl Tracefs {
    pub(super) fn find(host: &Host) -> Result<Self, TracefsError> {
        for place in ["kernel/tracing", "kernel/debug/tracing"] {
            let root = host.path(place).ok_or(TracefsError::OtherMachine)?;
            match fs::read_dir(root.join("events")) {
                Ok(_) => return Ok(Self::new(root, None)),
                Err(error) if error.kind() == ErrorKind::PermissionDenied && root.exists() => {
                    return Err(TracefsError::Denied(root.display().to_string()));
                }
                Err(_) => {}
            }
        }
        let mount = machine::private_tracefs().map_err(|_| TracefsError::NotMounted)?;
        let root = host.procfs.path(&format!("self/fd/{}", mount.as_raw_fd()));
        Ok(Self::new(root, Some(mount)))
    }

    fn new(root: PathBuf, mount: Option<OwnedFd>) -> Self {
        Self {
            root,
            mount,
            uprobes: OnceLock::new(),
        }
    }

    /// Where the system has it mounted, or `None` if pmuctl has mounted it for itself.
    pub fn mount_point(&self) -> Option<&Path> {
        self.mount.is_none().then_some(&self.root)
    }

    #[cfg(feature = "cli")]
    pub(super) fn path(&self, file: &str) -> PathBuf {
        self.root.join(file)
    }

    /// The attr's `config` for a tracepoint, if there is such a tracepoint.
    pub fn id(&self, system: &str, name: &str) -> Result<Option<u64>, TracefsError> {
        match fs::read_to_string(self.root.join("events").join(system).join(name).join("id")) {
            Ok(text) => Ok(text.trim().parse().ok()),
            Err(error) if error.kind() == ErrorKind::PermissionDenied => {
                Err(TracefsError::Denied(self.root.display().to_string()))
            }
            Err(_) => Ok(None),
        }
    }

    /// The kernel's description of a tracepoint's fields.
    pub fn format(&self, system: &str, name: &str) -> Option<String> {
        read(
            self.root
                .join("events")
                .join(system)
                .join(name)
                .join("format"),
        )
    }

    /// Whether a tracepoint counts when the kernel is left out. System calls and probes in programs
    /// do, because they fire with the program's own registers.
    pub fn fires_in_user_mode(&self, system: &str, name: &str) -> bool {
        if system == "syscalls" || system == "user_events" {
            return true;
        }
        let Some(uprobes) = self
            .uprobes
            .get_or_init(|| read(self.root.join("uprobe_events")))
        else {
            // Without the kernel's list, the names that tools give to their probes are the only
            // clue.
            return system == "uprobes"
                || system.starts_with("probe_")
                || system.starts_with("sdt_");
        };
        // Each line is `p:SYSTEM/NAME PATH:OFFSET`, or starts with `r` for a probe on a return.
        let wanted = format!("{system}/{name} ");
        for line in uprobes.lines() {
            if let Some((_, definition)) = line.split_once(':')
                && definition.starts_with(&wanted)
            {
                return true;
            }
        }
        false
    }

    /// The system and name of each entry that the two globs match. Not all of them have an id.
    pub fn matching(&self, system: &str, name: &str) -> Vec<(String, String)> {
        let events = self.root.join("events");
        let mut found = Vec::new();
        for system in names_matching(&events, system) {
            for name in names_matching(&events.join(&system), name) {
                found.push((system.clone(), name));
            }
        }
        found
    }

    /// Every `system:name`, in order.
    pub fn all(&self) -> Vec<String> {
        let available = read(self.root.join("available_events")).unwrap_or_default();
        let mut names: Vec<String> = available.lines().map(str::to_owned).collect();
        names.retain(|name| !name.starts_with(OWN_SYSTEM));
        names.sort();
        names
    }
}

/// The names in `dir` that `glob` matches. A name with no wildcard is not looked for.
fn names_matching(dir: &Path, glob: &str) -> Vec<String> {
    if !glob.contains(['*', '?']) {
        return vec![glob.to_owned()];
    }
    let glob = WildMatch::new(glob);
    let mut names = names_in(dir);
    names.retain(|name| glob.matches(name) && !name.starts_with(OWN_SYSTEM));
    names
}
