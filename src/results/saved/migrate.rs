//! Works out the keys that the first release did not write.
//!
//! This is the only place where words that were meant for people are read back as data.

use crate::results::{Target, View};
use crate::sys::Pid;

/// Works out the target of a file that has no `target`, whose heading is the only record of it.
pub(super) fn target(view: View, subject: &str) -> Target {
    // Only a command has CPU times, so one that is named `system wide` is still a command.
    if view.cpu_times {
        return Target::Command;
    }
    if subject == "'system wide'" {
        return Target::Cpus(None);
    }
    if let Some(cpus) = subject.strip_prefix("'CPU(s) ") {
        return Target::Cpus(cpus.trim_end_matches('\'').parse().ok());
    }
    Target::Tasks {
        processes: ids_after("process id '", subject),
        threads: ids_after("thread id '", subject),
    }
}

fn ids_after(label: &str, subject: &str) -> Vec<Pid> {
    let Some((_, rest)) = subject.split_once(label) else {
        return Vec::new();
    };
    let ids = rest.split('\'').next().unwrap_or_default();
    ids.split(',').filter_map(|id| id.parse().ok()).collect()
}

/// On a hybrid CPU, the kind of core followed a metric's name in brackets.
pub(super) fn bare_name(name: &str) -> &str {
    match name.split_once(" [") {
        Some((bare, _)) => bare,
        None => name,
    }
}

/// This is the rule by which such a file's top-down tree was drawn when it was saved.
pub(super) fn is_percentage(unit: &str) -> bool {
    unit.starts_with(['%', 'p'])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_heading_gives_the_target_unless_a_command_was_counted() {
        let tasks = |processes: &[Pid], threads: &[Pid]| Target::Tasks {
            processes: processes.to_vec(),
            threads: threads.to_vec(),
        };
        let cpus = [0, 1, 2, 8].into_iter().collect();
        for (subject, expected) in [
            ("'system wide'", Target::Cpus(None)),
            ("'CPU(s) 0-2,8'", Target::Cpus(Some(cpus))),
            ("process id '12,13'", tasks(&[12, 13], &[])),
            ("thread id '7'", tasks(&[], &[7])),
            ("process id '12' and thread id '7'", tasks(&[12], &[7])),
        ] {
            let mut view = View::default();
            assert_eq!(target(view, subject), expected);
            view.cpu_times = true;
            assert_eq!(target(view, subject), Target::Command);
        }
    }
}
