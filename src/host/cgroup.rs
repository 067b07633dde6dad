//! Finding cgroups in the hierarchy that carries the perf_event controller.

use std::fs;
use std::path::{Path, PathBuf};

use regex_lite::Regex;

use super::Procfs;
use crate::text::Printable;

/// The tree of cgroups that has the perf_event controller, by the folder that it is mounted on.
pub struct Hierarchy(PathBuf);

/// Why a cgroup cannot be found.
#[derive(Debug, Clone, thiserror::Error)]
pub enum CgroupError {
    #[error("no cgroup file system with the perf_event controller is mounted")]
    NotMounted,
    #[error("there is no cgroup `{}` under {}", Printable(name), root.display())]
    Missing { name: String, root: PathBuf },
}

impl Hierarchy {
    pub fn find(procfs: &Procfs) -> Result<Self, CgroupError> {
        let mounts = procfs.read("self/mounts").unwrap_or_default();
        mount_point(&mounts)
            .map(Self)
            .ok_or(CgroupError::NotMounted)
    }

    /// The folder of a cgroup, which is named by its path below the mount point or by its full
    /// path.
    pub fn path(&self, name: &str) -> Result<PathBuf, CgroupError> {
        let path = if Path::new(name).starts_with(&self.0) {
            name.into()
        } else {
            self.0.join(name.trim_start_matches('/'))
        };
        if !path.is_dir() {
            return Err(CgroupError::Missing {
                name: name.to_owned(),
                root: self.0.clone(),
            });
        }
        Ok(path)
    }

    /// Whether one of the two is the other, or lies within it.
    pub fn are_nested(&self, a: &str, b: &str) -> bool {
        let real_path = |name| self.path(name).ok()?.canonicalize().ok();
        match (real_path(a), real_path(b)) {
            (Some(a), Some(b)) => a.starts_with(&b) || b.starts_with(&a),
            _ => false,
        }
    }

    /// The cgroup of this name or, if there is none, all whose names this regular expression finds.
    pub fn expand(&self, pattern: &str) -> Result<Vec<String>, CgroupError> {
        let Err(missing) = self.path(pattern) else {
            return Ok(vec![pattern.to_owned()]);
        };
        // A plain name is not searched for within other names.
        if !pattern.contains(|c| "{}[]()|*+?^$".contains(c)) {
            return Err(missing);
        }
        let Ok(regex) = Regex::new(pattern) else {
            return Err(missing);
        };
        let mut names = self.all_names();
        names.retain(|name| regex.is_match(name));
        if names.is_empty() {
            return Err(missing);
        }
        names.sort();
        Ok(names)
    }

    /// The name of every cgroup. That of the root is `/`.
    fn all_names(&self) -> Vec<String> {
        let mut names = vec!["/".to_owned()];
        let mut pending = vec![PathBuf::new()];
        while let Some(parent) = pending.pop() {
            let Ok(entries) = fs::read_dir(self.0.join(&parent)) else {
                continue;
            };
            for entry in entries.flatten() {
                if entry.path().is_dir() {
                    let child = parent.join(entry.file_name());
                    names.push(child.to_string_lossy().into_owned());
                    pending.push(child);
                }
            }
        }
        names
    }
}

/// Finds the hierarchy in the kernel's list of mounts.
fn mount_point(mounts: &str) -> Option<PathBuf> {
    let mut unified = None;
    for line in mounts.lines() {
        let fields: Vec<&str> = line.split(' ').collect();
        let [_, point, kind, options, ..] = fields[..] else {
            continue;
        };
        let point = PathBuf::from(point.replace("\\040", " "));
        // A version 1 mount of the controller takes it away from the unified hierarchy.
        if kind == "cgroup" && options.split(',').any(|option| option == "perf_event") {
            return Some(point);
        }
        if kind == "cgroup2" && unified.is_none() {
            unified = Some(point);
        }
    }
    unified
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_version_1_controller_wins_over_the_unified_mount() {
        let hybrid =
            "tmpfs /sys/fs/cgroup tmpfs rw 0 0\ncgroup2 /sys/fs/cgroup/unified cgroup2 rw 0 0\n";
        assert_eq!(mount_point(hybrid), Some("/sys/fs/cgroup/unified".into()));
        let legacy = format!("{hybrid}cgroup /sys/fs/cgroup/perf_event cgroup rw,perf_event 0 0\n");
        assert_eq!(
            mount_point(&legacy),
            Some("/sys/fs/cgroup/perf_event".into())
        );
    }
}
