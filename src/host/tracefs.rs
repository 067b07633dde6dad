//! Tracepoints' names and ids.

use std::fs;
use std::io::ErrorKind;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use wildmatch::WildMatch;

use super::{names_in, read};
use crate::sys::machine;

#[derive(Debug, Clone, thiserror::Error)]
pub enum TracefsError {
    #[error("tracepoints belong to a running kernel, so --model cannot look them up")]
    OtherMachine,
    #[error(
        "tracefs is not mounted; mount it with `sudo mount -t tracefs nodev /sys/kernel/tracing`"
    )]
    NotMounted,
    #[error(
        "permission to read {0} is denied; run as root, or open it with `sudo mount -o remount,mode=755,gid=$(id -g) {0}`"
    )]
    Denied(String),
}

pub struct Tracefs {
    root: PathBuf,
    /// Keeps a private mount alive.
    mount: Option<OwnedFd>,
    /// The text of `uprobe_events`, if it can be read.
    uprobes: OnceLock<Option<String>>,
}

impl Tracefs {
    pub(super) fn find(sysfs: Option<&Path>) -> Result<Self, TracefsError> {
        let sysfs = sysfs.ok_or(TracefsError::OtherMachine)?;
        for root in ["kernel/tracing", "kernel/debug/tracing"].map(|place| sysfs.join(place)) {
            match fs::read_dir(root.join("events")) {
                Ok(_) => {
                    return Ok(Self {
                        root,
                        mount: None,
                        uprobes: OnceLock::new(),
                    });
                }
                Err(error) if error.kind() == ErrorKind::PermissionDenied && root.exists() => {
                    return Err(TracefsError::Denied(root.display().to_string()));
                }
                Err(_) => {}
            }
        }
        let mount = machine::private_tracefs().map_err(|_| TracefsError::NotMounted)?;
        let root = format!("/proc/self/fd/{}", mount.as_raw_fd()).into();
        Ok(Self {
            root,
            mount: Some(mount),
            uprobes: OnceLock::new(),
        })
    }

    /// Where the system has it mounted.
    pub fn mount_point(&self) -> Option<&Path> {
        self.mount.is_none().then_some(&self.root)
    }

    pub fn id(&self, system: &str, name: &str) -> Result<Option<u64>, TracefsError> {
        match fs::read_to_string(self.root.join("events").join(system).join(name).join("id")) {
            Err(error) if error.kind() == ErrorKind::PermissionDenied => {
                Err(TracefsError::Denied(self.root.display().to_string()))
            }
            text => Ok(text.ok().and_then(|text| text.trim().parse().ok())),
        }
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
            // Without the kernel's list, the names that tools give to their probes are the only clue.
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
        let within = |dir: PathBuf, glob: &str| {
            if !glob.contains(['*', '?']) {
                return vec![glob.to_owned()];
            }
            let glob = WildMatch::new(glob);
            names_in(dir)
                .into_iter()
                .filter(|entry| glob.matches(entry))
                .collect()
        };
        let events = self.root.join("events");
        let systems = within(events.clone(), system).into_iter();
        systems
            .flat_map(|system| {
                within(events.join(&system), name)
                    .into_iter()
                    .map(move |name| (system.clone(), name))
            })
            .collect()
    }

    /// Every `system:name`, in order.
    pub fn all(&self) -> Vec<String> {
        let mut names: Vec<String> = read(self.root.join("available_events"))
            .unwrap_or_default()
            .lines()
            .map(str::to_owned)
            .collect();
        names.sort();
        names
    }
}
