//! Chooses the command that looks further into one node of a top-down tree.

use crate::events::catalog::Catalog;
use crate::events::selection;
use crate::results::topdown::{self, Node};
use crate::results::{Layout, Target};
use crate::table::TableMetric;
use crate::text::Printable;

/// The portable groups of metrics that look further into a loss that has one of these words in its
/// name. The first that matches is taken.
const FURTHER_GROUPS: [(&[&str], &[&str]); 4] = [
    // No cache explains a stall in the execution units or the decoders.
    (&["cpu", "core", "bandwidth"], &[]),
    (&["tlb", "dtlb", "itlb"], &["tlb"]),
    (&["speculation", "branch", "mispredicts"], &["branch"]),
    (
        &[
            "memory", "dram", "icache", "l1", "l2", "l3", "frontend", "fetch", "backend",
        ],
        &["cache", "tlb"],
    ),
];

/// The words of the command, each quoted for a shell. `known` are the catalog's metrics, and
/// `command` is what was counted.
pub fn after(
    layout: &Layout,
    node: Node,
    known: &[TableMetric],
    catalog: Option<&Catalog>,
    command: &[String],
) -> Vec<String> {
    let name = &layout.metrics[node.metric].bare_name;
    let words = match further_flags(layout, node, known, catalog) {
        Some(flags) => stat_again(flags, layout, command),
        None => vec!["pmuctl".into(), "describe".into(), name.clone()],
    };
    words.iter().map(|word| quoted(word)).collect()
}

/// The flags that say more about a node on this machine: its next level, or else related metrics.
fn further_flags(
    layout: &Layout,
    node: Node,
    known: &[TableMetric],
    catalog: Option<&Catalog>,
) -> Option<Vec<String>> {
    let name = &layout.metrics[node.metric].bare_name;
    let next_level = node.depth as u32 + 2;
    let children = format!("{name}_group");
    let is_child = |&metric: &TableMetric| {
        metric.is_in(&children) && selection::level_of(metric) == Some(next_level)
    };
    if !topdown::has_children(layout, node) && known.iter().any(is_child) {
        let flags = ["--topdown", "--td-level", &next_level.to_string()];
        return Some(flags.map(String::from).into());
    }

    let catalog = catalog?;
    let is_about = |words: &[&str]| name.split('_').any(|word| words.contains(&word));
    let (_, groups) = FURTHER_GROUPS.iter().find(|(words, _)| is_about(words))?;
    let mut groups = groups.to_vec();
    groups.retain(|group| selection::named(catalog, group).is_ok());
    if groups.is_empty() {
        return None;
    }
    Some(vec!["-M".into(), groups.join(",")])
}

/// A `stat` of the same target, with these flags for its events.
fn stat_again(flags: Vec<String>, layout: &Layout, command: &[String]) -> Vec<String> {
    let mut words = vec!["pmuctl".to_owned(), "stat".to_owned()];
    words.extend(flags);
    match &layout.target {
        Target::Command | Target::CallingThread => {}
        Target::Cpus(None) => words.push("-a".into()),
        Target::Cpus(Some(cpus)) => words.extend(["-C".into(), cpus.to_string()]),
        Target::Tasks { processes, threads } => {
            for (flag, ids) in [("-p", processes), ("-t", threads)] {
                if !ids.is_empty() {
                    let ids: Vec<String> = ids.iter().map(ToString::to_string).collect();
                    words.extend([flag.into(), ids.join(",")]);
                }
            }
        }
    }
    let mut cgroups = Vec::new();
    for metric in &layout.metrics {
        if let Some(cgroup) = metric.cgroup.as_deref()
            && !cgroups.contains(&cgroup)
        {
            cgroups.push(cgroup);
        }
    }
    if !cgroups.is_empty() {
        words.extend(["--for-each-cgroup".into(), cgroups.join(",")]);
    }
    if !command.is_empty() {
        words.push("--".into());
        words.extend_from_slice(command);
    }
    words
}

fn quoted(word: &str) -> String {
    // shlex would quote a comma, which no shell needs outside braces.
    let is_list = |character: char| character.is_ascii_alphanumeric() || ",-".contains(character);
    if !word.is_empty() && word.chars().all(is_list) {
        return word.to_owned();
    }
    Printable(&shlex::try_quote(word).unwrap_or(word.into())).to_string()
}
