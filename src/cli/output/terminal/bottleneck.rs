//! Says in words where top-down found the bottleneck, and which command to run next.

use std::io::{self, BufWriter, Write};

use super::pen::{PLAIN, Pen, width_of};
use super::{INDENT, Look, names, next_command, styles};
use crate::cli::output::{Format, Stream};
use crate::cli::rerun::Rerun;
use crate::events::catalog::Catalog;
use crate::results::topdown::{self, Doubt, Largest, Node};
use crate::results::{Aggregation, Layout, Sheet};
use crate::table::TableMetric;
use crate::text::{Printable, listing};

const MOSTLY_USEFUL: &str = "Over half is useful work already, so doing less work may gain more.";

/// A guide knows what each node of a top-down tree means, and how to look into it.
pub struct Guide {
    look: Look,
    steps: Vec<Step>,
    /// This says what would make estimates sure enough to tell two nodes apart.
    remedy: &'static str,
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
    is_mostly_useful: bool,
    rows: Vec<&'a str>,
}

impl Guide {
    /// Whether a top-down tree is being shown to a person.
    pub fn is_wanted(layout: &Layout, format: &Format, stream: &Stream) -> bool {
        topdown::nodes(layout).next().is_some() && format.has_screens() && stream.is_terminal()
    }

    /// `catalog` is that of the machine that counts, if it is known.
    pub fn new(layout: &Layout, stream: &Stream, catalog: Option<&Catalog>, rerun: &Rerun) -> Self {
        let known = catalog.and_then(|catalog| catalog.metrics().ok());
        let known = known.unwrap_or_default();
        let mut steps = Vec::new();
        for node in topdown::nodes(layout) {
            let name = &layout.metrics[node.metric].bare_name;
            let mut known = known.clone();
            if let Some(kind) = topdown::kind_of_core(layout, node) {
                known.retain(|metric| metric.pmu() == Some(kind));
            }
            let in_table = known.iter().find(|metric| metric.name() == name);
            steps.push(Step {
                node,
                meaning: in_table.map_or(String::new(), |&metric| first_sentence(metric)),
                command: next_command::after(layout, node, &known, catalog, rerun),
            });
        }
        let look = Look::new(stream, false, false);
        let remedy = if rerun.may_be_exact {
            "--exact can"
        } else {
            "a longer run may"
        };
        Self {
            look,
            steps,
            remedy,
        }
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
                write_remark(&doubt_in_words(doubt, self.remedy, &sheet.layout), pen)?;
            }
            write_remark(&step.meaning, pen)?;
            if verdict.is_mostly_useful {
                write_remark(MOSTLY_USEFUL, pen)?;
            }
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
            let is_mostly_useful = topdown::is_mostly_useful(sheet, id, node);
            let same = verdicts.iter_mut().find(|verdict| {
                verdict.path == path && verdict.is_mostly_useful == is_mostly_useful
            });
            match same {
                Some(verdict) => verdict.rows.push(&row.label),
                None => verdicts.push(Verdict {
                    path,
                    is_mostly_useful,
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

fn doubt_in_words(doubt: Doubt, remedy: &str, layout: &Layout) -> String {
    match doubt {
        Doubt::CloseTo(rival) => format!(
            "The estimates cannot tell it from {}; {remedy}.",
            name_of(rival, layout)
        ),
        Doubt::NoErrorBar => {
            format!("An estimate with no error bar cannot show which is largest; {remedy}.")
        }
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

fn first_sentence(metric: TableMetric) -> String {
    let text = metric.brief();
    let end = text.find(". ").map_or(text.len(), |stop| stop + 1);
    Printable(&text[..end]).to_string()
}
