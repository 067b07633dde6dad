//! Spells a count again without its events, so that others can be suggested in their place.

use std::ffi::{OsStr, OsString};

use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, CommandFactory};

use super::environment::variable;
use super::{Cli, Environment, Name, TABLES, perf};
use crate::results::{Aggregation, Layout, Target};

/// These flags choose events. Cgroups are among them, because `-G` belongs to the `-e` before it.
const EVENT_FLAGS: [&str; 12] = [
    "event",
    "metrics",
    "topdown",
    "td-level",
    "detailed",
    "filter",
    "group",
    "transaction",
    "smi-cost",
    "iostat",
    "cgroup",
    "for-each-cgroup",
];
/// With these flags, a second run would write over what the first has left.
const FILE_FLAGS: [&str; 2] = ["save", "prometheus"];

/// A rerun is all of a count's command line but its events. None of its words is quoted.
pub struct Rerun {
    /// This is `stat` or `watch`.
    verb: String,
    /// This is `--tables` with its folder, or nothing if no flag is needed to find the same tables.
    tables: Vec<String>,
    flags: Vec<String>,
    command: Vec<String>,
    /// Whether `--exact` could be added.
    pub may_be_exact: bool,
}

impl Rerun {
    /// Keeps every flag of this process's command line that does not choose events or name a file
    /// for the results.
    pub fn of_line(layout: &Layout, command: &[String], environment: &Environment) -> Self {
        match verb_and_flags(&environment.line) {
            Some((verb, flags)) => Self::new(verb, flags, layout, command, environment),
            None => Self::of_layout(layout, command, environment),
        }
    }

    /// A saved run has no command line, so this has the flags that its layout shows.
    pub fn of_layout(layout: &Layout, command: &[String], environment: &Environment) -> Self {
        let mut flags = target_flags(&layout.target);
        match (layout.aggregation, layout.aggregation.key()) {
            (Aggregation::Cpu, _) => flags.push("-A".into()),
            (Aggregation::Region, _) => flags.push("--regions".into()),
            (_, Some(key)) => flags.push(format!("--per-{key}")),
            (_, None) => {}
        }
        for (mode, flag) in [("kernel", "--all-user"), ("user", "--all-kernel")] {
            if always_excludes(layout, mode) {
                flags.push(flag.into());
            }
        }
        if layout.columns.iter().any(|column| column.pass.is_some()) {
            flags.push("--exact".into());
        }
        Self::new("stat".into(), flags, layout, command, environment)
    }

    fn new(
        verb: String,
        mut flags: Vec<String>,
        layout: &Layout,
        command: &[String],
        environment: &Environment,
    ) -> Self {
        flags.extend(cgroup_flags(layout));
        let mut tables = Vec::new();
        if let Some(folder) = &environment.tables
            && variable(TABLES).as_deref() != Some(folder.as_os_str())
        {
            tables = vec!["--tables".into(), text(folder.as_os_str())];
        }
        let counts_the_command =
            !command.is_empty() && !matches!(layout.target, Target::Tasks { .. });
        Self {
            may_be_exact: verb == "stat" && counts_the_command && !layout.view.intervals,
            verb,
            tables,
            flags,
            command: command.to_vec(),
        }
    }

    /// The whole command line, with these flags for its events.
    pub fn counting(&self, event_flags: Vec<String>) -> Vec<String> {
        let mut words = vec!["pmuctl".to_owned(), self.verb.clone()];
        words.extend_from_slice(&self.tables);
        words.extend(event_flags);
        words.extend_from_slice(&self.flags);
        if !self.command.is_empty() {
            words.push("--".into());
            words.extend_from_slice(&self.command);
        }
        words
    }

    /// The command line that describes a metric from the same tables.
    pub fn describing(&self, metric: &str) -> Vec<String> {
        let mut words = vec!["pmuctl".to_owned(), "describe".to_owned()];
        words.extend_from_slice(&self.tables);
        words.push(metric.to_owned());
        words
    }
}

/// Parses the line again, since only clap knows which of its words are flags and which are values.
fn verb_and_flags(line: &[OsString]) -> Option<(String, Vec<String>)> {
    let line = match perf::respell(line, Name::Pmuctl) {
        Some(respelled) => respelled.ok()?,
        None => line.to_vec(),
    };
    let mut parser = Cli::command();
    let matches = parser.try_get_matches_from_mut(line).ok()?;
    let (verb, matches) = matches.subcommand()?;
    let mut flags = Vec::new();
    for flag in parser.find_subcommand(verb)?.get_arguments() {
        let Some(long) = flag.get_long() else {
            continue;
        };
        let is_kept =
            long != "tables" && !EVENT_FLAGS.contains(&long) && !FILE_FLAGS.contains(&long);
        let source = matches.value_source(flag.get_id().as_str());
        if is_kept && source == Some(ValueSource::CommandLine) {
            flags.extend(spelling(flag, long, matches));
        }
    }
    Some((verb.to_owned(), flags))
}

/// The words that give a flag the values that it has in `matches`.
fn spelling(flag: &Arg, long: &str, matches: &ArgMatches) -> Vec<String> {
    let name = match flag.get_short() {
        Some(letter) => format!("-{letter}"),
        None => format!("--{long}"),
    };
    if !flag.get_action().takes_values() {
        return vec![name];
    }
    let mut words = Vec::new();
    let occurrences = matches.get_raw_occurrences(flag.get_id().as_str());
    for values in occurrences.into_iter().flatten() {
        let values: Vec<String> = values.map(text).collect();
        let value = values.join(",");
        if values.is_empty() {
            words.push(name.clone());
        } else if flag.is_require_equals_set() || value.starts_with('-') {
            words.push(format!("--{long}={value}"));
        } else {
            words.extend([name.clone(), value]);
        }
    }
    words
}

fn text(word: &OsStr) -> String {
    word.to_string_lossy().into_owned()
}

fn target_flags(target: &Target) -> Vec<String> {
    match target {
        Target::Command | Target::CallingThread => Vec::new(),
        Target::Cpus(None) => vec!["-a".into()],
        Target::Cpus(Some(cpus)) => vec!["-C".into(), cpus.to_string()],
        Target::Tasks { processes, threads } => {
            let mut words = Vec::new();
            for (flag, ids) in [("-p", processes), ("-t", threads)] {
                if !ids.is_empty() {
                    let ids: Vec<String> = ids.iter().map(ToString::to_string).collect();
                    words.extend([flag.into(), ids.join(",")]);
                }
            }
            words
        }
    }
}

fn cgroup_flags(layout: &Layout) -> Vec<String> {
    let mut cgroups = Vec::new();
    for metric in &layout.metrics {
        if let Some(cgroup) = metric.cgroup.as_deref()
            && !cgroups.contains(&cgroup)
        {
            cgroups.push(cgroup);
        }
    }
    if cgroups.is_empty() {
        return Vec::new();
    }
    vec!["--for-each-cgroup".into(), cgroups.join(",")]
}

/// Whether there are counters, and every one of them leaves out this mode.
fn always_excludes(layout: &Layout, mode: &str) -> bool {
    let encodings = layout.columns.iter().flat_map(|column| &column.encodings);
    let mut encodings = encodings.peekable();
    encodings.peek().is_some()
        && encodings.all(|encoding| encoding.excludes.iter().any(|excluded| excluded == mode))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kept(line: &str) -> String {
        let words: Vec<OsString> = line.split(' ').map(OsString::from).collect();
        let (verb, flags) = verb_and_flags(&words).unwrap();
        format!("{verb} {}", flags.join(" "))
    }

    #[test]
    fn only_the_events_and_the_files_are_left_out() {
        assert_eq!(
            kept("pmuctl stat -ae cs -G a -dd -M ipc --td-level 2 --all-u --save x -D -1 ls -l"),
            "stat --all-user -a --delay=-1"
        );
        assert_eq!(
            kept("pmuctl --tables t stat --topdown -p 1,2 -p nginx --per-cache=L2 --timeout 2s"),
            "stat -p 1,2 -p nginx --per-cache=L2 --timeout 2s"
        );
        assert_eq!(
            kept("pmuctl watch --topdown --for-each-cgroup a --per-cache"),
            "watch --per-cache"
        );
    }
}
