//! Chooses the command that looks further into one node of a top-down tree.

use crate::cli::rerun::Rerun;
use crate::events::catalog::Catalog;
use crate::events::selection;
use crate::results::Layout;
use crate::results::topdown::{self, Node};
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

/// The words of the command, each quoted for a shell. `known` are the catalog's metrics.
pub fn after(
    layout: &Layout,
    node: Node,
    known: &[TableMetric],
    catalog: Option<&Catalog>,
    rerun: &Rerun,
) -> Vec<String> {
    let name = &layout.metrics[node.metric].bare_name;
    let words = match further_flags(layout, node, known, catalog) {
        Some(flags) => rerun.counting(flags),
        None => rerun.describing(name),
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

fn quoted(word: &str) -> String {
    // shlex would quote a comma or an equals sign, which no shell needs in an argument.
    let is_plain = |character: char| character.is_ascii_alphanumeric() || ",-=".contains(character);
    // zsh expands an equals sign that starts a word.
    if !word.is_empty() && !word.starts_with('=') && word.chars().all(is_plain) {
        return word.to_owned();
    }
    Printable(&shlex::try_quote(word).unwrap_or(word.into())).to_string()
}
