//! A comparison as Markdown. With limits, that is the verdict and one table, for a pull request.
//! Without them it is the text's tables.

use std::io::{self, Write};

use comfy_table::{CellAlignment, Table, presets};

use super::cells::{self, Cells};
use super::gate::{Decision, Judgement};
use super::words::Markup;
use super::{Report, remarks, words};
use crate::cli::terminal::Screen;
use crate::results::Note;
use crate::results::comparison::{Contender, ContenderId, Measurement};
use crate::text::Printable;

pub fn print(report: &Report, screen: &mut Screen) -> io::Result<()> {
    match report.decision(Markup::Markdown) {
        Some(decision) => print_verdict(report, &decision, screen)?,
        None => print_blocks(report, screen)?,
    }
    // Whoever reads a comment does not see stderr.
    for note in report.notes {
        match note {
            Note::Warning(text) => writeln!(screen, "\n**Warning:** {}", code(text))?,
            Note::Hint(text) if report.has_gate => writeln!(screen, "\n**Note:** {}", code(text))?,
            Note::Hint(_) => {}
        }
    }
    Ok(())
}

/// The verdict, and what it rests on.
fn print_verdict(report: &Report, decision: &Decision, screen: &mut Screen) -> io::Result<()> {
    writeln!(screen, "{decision}")?;
    if !report.contenders.is_empty() {
        writeln!(screen, "\n{}\n", gate_table(report))?;
        list_sides(report, screen)?;
    }
    for sentence in remarks::caveats(report, Markup::Markdown) {
        writeln!(screen, "\n{sentence}")?;
    }
    Ok(())
}

/// A table for each contender, and the remarks on them.
fn print_blocks(report: &Report, screen: &mut Screen) -> io::Result<()> {
    for (id, contender) in report.contenders.iter_enumerated() {
        let last_column = match contender.baseline {
            Some(_) => cells::VERDICT,
            None => cells::RANGE,
        };
        let block = Cells::block(report, id);
        let mut table = Table::new();
        table.load_style(presets::ASCII_MARKDOWN);
        table.set_header(&block[0].in_order()[..=last_column]);
        for cells in &block[1..] {
            table.add_row(&cells.in_order().map(escape)[..=last_column]);
        }
        for column in table.column_iter_mut() {
            if column.index != cells::NAME && column.index <= cells::CHANGE {
                column.set_cell_alignment(CellAlignment::Right);
            }
        }
        if id.index() > 0 {
            writeln!(screen)?;
        }
        let origin = escape(&remarks::origin(report, contender));
        let title = code(contender.label.title());
        writeln!(screen, "**Command {}** ({origin}): {title}\n", number(id))?;
        writeln!(screen, "{table}")?;
    }
    for sentence in remarks::on(report) {
        writeln!(screen, "\n{}", escape(&sentence))?;
    }
    Ok(())
}

fn number(id: ContenderId) -> usize {
    id.index() + 1
}

/// One table for all the contenders. The rows that have a limit come first.
fn gate_table(report: &Report) -> String {
    let mut rows = Vec::new();
    for judgement in report.judgements {
        rows.push(Row::judged(judgement));
    }
    let mut compared = 0;
    for (id, contender) in report.contenders.iter_enumerated() {
        let Some(baseline) = contender.baseline else {
            continue;
        };
        compared += 1;
        for measurement in &contender.measurements {
            if report.judgements_of(id, measurement).is_empty() {
                rows.push(Row::unlimited(
                    &report.contenders[baseline],
                    contender,
                    measurement,
                ));
            }
        }
    }

    // With one contender, its title would be the same in every row.
    let first_column = usize::from(compared == 1);
    let headings = HEADINGS.map(|(heading, _)| heading);
    let rules = HEADINGS.map(|(_, rule)| rule);
    let mut lines = vec![
        headings[first_column..].join(" | "),
        rules[first_column..].join(" | "),
    ];
    for row in rows {
        // A table is split at its bars before any code span in it is seen.
        let texts = row.in_order().map(|text| text.replace('|', "\\|"));
        lines.push(texts[first_column..].join(" | "));
    }
    format!("| {} |", lines.join(" |\n| "))
}

/// The headings of [`Row::in_order`], each with the rule that aligns its column.
const HEADINGS: [(&str, &str); 7] = [
    ("command", ":--"),
    ("measurement", ":--"),
    ("baseline", "--:"),
    ("new", "--:"),
    ("change ± 95% CI", "--:"),
    ("limit", "--:"),
    ("result", ":--"),
];

/// These are the texts of one row of the gate's table, in Markdown.
struct Row {
    command: String,
    measurement: String,
    before: String,
    after: String,
    change: String,
    limit: String,
    result: String,
}

impl Row {
    fn judged(judgement: &Judgement) -> Self {
        let case = &judgement.case;
        let mut result = words::standing(judgement).to_owned();
        if !judgement.is_within() {
            result = format!("**{result}**");
        }
        let change = case
            .after
            .map(|after| cells::change_of(after, &[judgement]));
        Self {
            command: code(judgement.contender.label.title()),
            measurement: code(&judgement.row_name()),
            before: whole_mean(case.before),
            after: whole_mean(case.after),
            change: change.unwrap_or_default(),
            limit: format!("{:+}%", judgement.gate.bound_percent()),
            result,
        }
    }

    fn unlimited(baseline: &Contender, contender: &Contender, measurement: &Measurement) -> Self {
        Self {
            command: code(contender.label.title()),
            measurement: code(&measurement.title()),
            before: whole_mean(baseline.counterpart_of(measurement)),
            after: whole_mean(Some(measurement)),
            change: cells::change_of(measurement, &[]),
            limit: String::new(),
            result: cells::verdict(measurement).into(),
        }
    }

    fn in_order(&self) -> [&str; 7] {
        [
            &self.command,
            &self.measurement,
            &self.before,
            &self.after,
            &self.change,
            &self.limit,
            &self.result,
        ]
    }
}

fn whole_mean(measurement: Option<&Measurement>) -> String {
    match measurement {
        Some(measurement) => escape(&cells::whole_mean(measurement)),
        None => cells::UNKNOWN.into(),
    }
}

fn list_sides(report: &Report, screen: &mut Screen) -> io::Result<()> {
    for contender in report.contenders {
        let role = match contender.baseline {
            Some(_) => "New",
            None => "Baseline",
        };
        let title = code(contender.label.title());
        write!(screen, "- {role}: {title}, {}", remarks::runs(contender))?;
        match &contender.saved_in {
            Some(path) => writeln!(screen, ", saved in {}", code(path))?,
            None => writeln!(screen)?,
        }
    }
    Ok(())
}

/// Other people's text as a code span, in which no forge sees a link, a mention or an emoji.
pub fn code(text: &str) -> String {
    let text = Printable(text).to_string();
    let runs_of_backticks = text.split(|character| character != '`');
    let longest = runs_of_backticks.map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest + 1);
    // A space keeps a backtick at either end apart from the fence, and is not shown.
    if longest > 0 || text.is_empty() {
        format!("{fence} {text} {fence}")
    } else {
        format!("{fence}{text}{fence}")
    }
}

/// Text that has names or units within it, with nothing left that would be taken for markup.
fn escape(text: &str) -> String {
    let mut escaped = String::new();
    for character in Printable(text).to_string().chars() {
        if "\\`*_[]<>|~&#$".contains(character) {
            escaped.push('\\');
        }
        escaped.push(character);
        // Mentions are found after backslashes have gone, but not across a word joiner.
        if character == '@' {
            escaped += "&#8288;";
        }
    }
    escaped
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_text_can_close_its_code_span() {
        assert_eq!(code("@all <b>"), "`@all <b>`");
        assert_eq!(code("`a``b\n# c"), "``` `a``b\\n# c ```");
    }
}
