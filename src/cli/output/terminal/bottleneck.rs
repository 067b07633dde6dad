//! Says in words where top-down found the bottleneck, and which command to run next.

use std::io::{self, BufWriter, Write};

use super::pen::{PLAIN, Pen, width_of};
use super::{INDENT, Look, names, styles};
use crate::cli::output::{Format, Stream};
use crate::events::catalog::Catalog;
use crate::events::selection;
use crate::results::topdown::{self, Doubt, Largest, Node};
use crate::results::{Aggregation, Layout, Sheet, Target};
use crate::table::TableMetric;
use crate::text::{Printable, listing};

/// The portable groups of metrics that look further into a loss that has one of these words in its
/// name. The first that matches is taken.
const FURTHER_GROUPS: [(&[&str], &[&str]); 3] = [
    (&["tlb", "dtlb", "itlb"], &["tlb"]),
    (&["speculation", "branch", "mispredicts"], &["branch"]),
    (
        &[
            "memory", "dram", "icache", "l1", "l2", "l3", "frontend", "fetch", "backend",
        ],
        &["cache", "tlb"],
    ),
];

/// A guide knows what each node of a top-down tree means, and how to look into it.
pub struct Guide {
    look: Look,
    steps: Vec<Step>,
}

/// A step is what a guide has to say if one node turns out to be the bottleneck.
struct Step {
    node: Node,
    meaning: String,
    /// The words of the next command, each quoted for a shell.
    command: Vec<String>,
}

/// A verdict is one bottleneck, with the labels of the rows that have it.
struct Verdict<'a> {
    /// It leads from the top level down to the bottleneck itself.
    path: Vec<Largest>,
    rows: Vec<&'a str>,
}

impl Guide {
    /// Whether a top-down tree is being shown to a person.
    pub fn is_wanted(layout: &Layout, format: &Format, stream: &Stream) -> bool {
        topdown::nodes(layout).next().is_some() && format.has_screens() && stream.is_terminal()
    }

    /// `catalog` is that of the machine that counts, if it is known, and `command` is what is run.
    pub fn new(
        layout: &Layout,
        stream: &Stream,
        catalog: Option<&Catalog>,
        command: &[String],
    ) -> Self {
        let known = catalog.and_then(|catalog| catalog.metrics().ok());
        let known = known.unwrap_or_default();
        let mut steps = Vec::new();
        for node in topdown::nodes(layout) {
            let name = &layout.metrics[node.metric].bare_name;
            let in_table = known.iter().find(|metric| metric.name() == name);
            let words = match further_flags(name, node, &known, catalog) {
                Some(flags) => stat_again(flags, layout, command),
                None => vec!["pmuctl".into(), "describe".into(), name.clone()],
            };
            steps.push(Step {
                node,
                meaning: in_table.map_or(String::new(), |&metric| first_sentence(metric)),
                command: words.iter().map(|word| quoted(word)).collect(),
            });
        }
        let look = Look::new(stream, false, false);
        Self { look, steps }
    }

    /// The sheet must hold the totals of the whole run.
    pub fn write(&self, sheet: &Sheet) -> io::Result<()> {
        let mut out = BufWriter::new(self.look.stream.clone());
        let pen = &mut self.look.pen(&mut out);
        let mut suggested = Vec::new();
        for verdict in verdicts(sheet) {
            let Some(last) = verdict.path.last() else {
                continue;
            };
            let Some(step) = self.steps.iter().find(|step| step.node == last.node) else {
                continue;
            };
            pen.end_line()?;
            write_verdict(&verdict, &sheet.layout, pen)?;
            if let Some(doubt) = last.doubt {
                write_remark(&doubt_in_words(doubt, &sheet.layout), pen)?;
            }
            write_remark(&step.meaning, pen)?;
            if !suggested.contains(&&step.command) {
                write_command(&step.command, pen)?;
                suggested.push(&step.command);
            }
        }
        out.flush()
    }
}

/// Each row has a bottleneck for each kind of core and each cgroup.
fn verdicts(sheet: &Sheet) -> Vec<Verdict<'_>> {
    let mut verdicts: Vec<Verdict> = Vec::new();
    for (id, row) in sheet.layout.rows.iter_enumerated() {
        for node in topdown::nodes(&sheet.layout) {
            let largest = topdown::largest_loss(sheet, id, node);
            let Some(top) = largest.filter(|largest| largest.node == node) else {
                continue;
            };
            let path = std::iter::successors(Some(top), |above| above.within(sheet, id));
            let path = Vec::from_iter(path);
            match verdicts.iter_mut().find(|verdict| verdict.path == path) {
                Some(verdict) => verdict.rows.push(&row.label),
                None => verdicts.push(Verdict {
                    path,
                    rows: vec![&row.label],
                }),
            }
        }
    }
    verdicts
}

fn write_verdict(verdict: &Verdict, layout: &Layout, pen: &mut Pen) -> io::Result<()> {
    pen.move_to(INDENT)?;
    pen.hang_here();
    pen.move_to(0)?;
    if layout.aggregation == Aggregation::Global {
        pen.put(PLAIN, "Bottleneck:")?;
    } else {
        let rows = listing(verdict.rows.iter().map(|label| Printable(label)));
        pen.prose(PLAIN, format_args!("Bottleneck of {rows}:"))?;
    }
    for (index, largest) in verdict.path.iter().enumerate() {
        if index > 0 {
            pen.put(PLAIN, " >")?;
        }
        if largest.doubt.is_some() {
            pen.put(PLAIN, " perhaps")?;
        }
        pen.skip(1);
        pen.put(styles::ALARM, name_of(largest.node, layout))?;
    }
    pen.end_line()
}

fn doubt_in_words(doubt: Doubt, layout: &Layout) -> String {
    match doubt {
        Doubt::CloseTo(rival) => format!(
            "The estimates cannot tell it from {}; --exact can.",
            name_of(rival, layout)
        ),
        Doubt::Unknown(rival) => {
            format!(
                "{} has no value, and may be larger.",
                name_of(rival, layout)
            )
        }
    }
}

fn name_of(node: Node, layout: &Layout) -> String {
    let metric = &layout.metrics[node.metric];
    names::in_cgroup(&metric.name, &metric.cgroup)
}

fn write_remark(text: &str, pen: &mut Pen) -> io::Result<()> {
    if text.is_empty() {
        return Ok(());
    }
    pen.move_to(INDENT)?;
    pen.hang_here();
    pen.prose(PLAIN, text)?;
    pen.end_line()
}

/// A long command is broken with backslashes, so that it can still be pasted.
fn write_command(words: &[String], pen: &mut Pen) -> io::Result<()> {
    const LABEL: &str = "Next:";
    const GOES_ON: &str = " \\";
    pen.move_to(INDENT)?;
    pen.put(PLAIN, LABEL)?;
    let start = INDENT + LABEL.len();
    let mut taken = start;
    for word in words {
        let width = 1 + width_of(word);
        if taken > start && taken + width + GOES_ON.len() > pen.width {
            pen.put_unbroken(styles::HEADING, GOES_ON)?;
            pen.end_line()?;
            pen.move_to(start)?;
            taken = start;
        }
        pen.skip(1);
        pen.put_unbroken(styles::HEADING, word)?;
        taken += width;
    }
    pen.end_line()
}

/// The flags that say more about a node on this machine: its next level, or else related metrics.
fn further_flags(
    name: &str,
    node: Node,
    known: &[TableMetric],
    catalog: Option<&Catalog>,
) -> Option<Vec<String>> {
    let next_level = node.depth as u32 + 2;
    let children = format!("{name}_group");
    for &metric in known {
        if metric.is_in(&children) && selection::level_of(metric) == Some(next_level) {
            let flags = ["--topdown", "--td-level", &next_level.to_string()];
            return Some(flags.map(String::from).into());
        }
    }

    // The whole name tells a memory stall from an execution stall that has `backend` before it.
    let is_about = |words: &[&str]| name.split('_').any(|word| words.contains(&word));
    let is_execution = is_about(&["cpu", "core"]);
    let (_, groups) = FURTHER_GROUPS.iter().find(|(words, _)| is_about(words))?;
    let catalog = catalog?;
    let mut groups = groups.to_vec();
    groups.retain(|group| selection::named(catalog, group).is_ok());
    if is_execution || groups.is_empty() {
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

fn first_sentence(metric: TableMetric) -> String {
    let text = metric.brief();
    let end = text.find(". ").map_or(text.len(), |stop| stop + 1);
    Printable(&text[..end]).to_string()
}
