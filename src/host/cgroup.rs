//! Finding cgroups in the hierarchy that carries the perf_event controller.

use std::fs;
use std::path::{Path, PathBuf};

use regex_lite::Regex;

use super::read;
use crate::text::Printable;

pub struct Hierarchy(PathBuf);

impl Hierarchy {
    pub fn find() -> Result<Self, String> {
        let found = read("/proc/self/mounts").and_then(|mounts| mount_point(&mounts));
        found.map(Self).ok_or_else(|| {
            "no cgroup file system with the perf_event controller is mounted".to_owned()
        })
    }

    pub fn path(&self, name: &str) -> Result<PathBuf, String> {
        // A full path under the mount point means the same as the name below it.
        let path = if Path::new(name).starts_with(&self.0) {
            name.into()
        } else {
            self.0.join(name.trim_start_matches('/'))
        };
        if path.is_dir() {
            return Ok(path);
        }
        Err(format!(
            "there is no cgroup `{}` under {}; names are relative to that folder",
            Printable(name),
            self.0.display()
        ))
    }

    /// Whether one of the two is the other, or lies within it.
    pub fn are_nested(&self, a: &str, b: &str) -> bool {
        let real_path = |name| self.path(name).ok()?.canonicalize().ok();
        real_path(a)
            .zip(real_path(b))
            .is_some_and(|(a, b)| a.starts_with(&b) || b.starts_with(&a))
    }

    /// The cgroup of this name or, if there is none, all whose names this regular expression finds.
    pub fn expand(&self, pattern: &str) -> Result<Vec<String>, String> {
        let Err(missing) = self.path(pattern) else {
            return Ok(vec![pattern.to_owned()]);
        };
        let Some(regex) = Regex::new(pattern)
            .ok()
            .filter(|_| pattern.contains(|c| "{}[]()|*+?^$".contains(c)))
        else {
            return Err(missing);
        };
        let (mut names, mut pending) = (Vec::new(), vec![String::new()]);
        while let Some(name) = pending.pop() {
            let below = fs::read_dir(self.0.join(&name))
                .into_iter()
                .flatten()
                .flatten()
                .filter(|entry| entry.path().is_dir());
            pending.extend(below.map(|entry| {
                Path::new(&name)
                    .join(entry.file_name())
                    .to_string_lossy()
                    .into_owned()
            }));
            names.push(if name.is_empty() {
                "/".to_owned()
            } else {
                name
            });
        }
        names.retain(|name| regex.is_match(name));
        names.sort();
        if names.is_empty() {
            Err(missing)
        } else {
            Ok(names)
        }
    }
}

/// A version 1 mount of the controller takes it away from the unified hierarchy.
fn mount_point(mounts: &str) -> Option<PathBuf> {
    let find = |wanted: &dyn Fn(&str, &str) -> bool| {
        mounts
            .lines()
            .find_map(|line| match line.split(' ').collect::<Vec<_>>()[..] {
                [_, point, kind, options, ..] if wanted(kind, options) => {
                    Some(point.replace("\\040", " ").into())
                }
                _ => None,
            })
    };
    find(&|kind, options| {
        kind == "cgroup" && options.split(',').any(|option| option == "perf_event")
    })
    .or_else(|| find(&|kind, _| kind == "cgroup2"))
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
