//! perf's text layout of a list, and the bare names of `--raw-dump`.

use std::collections::HashSet;
use std::io::{self, Write};

use super::Args;
use super::events::ListedEvent;
use super::metrics::ListedMetric;
use super::select::{Selected, Shown};
use crate::events::catalog::Catalog;
use crate::host::Host;
use crate::text::Printable;

/// The width of a name's column, after its indent.
const NAME_WIDTH: usize = 51;
const LINE_WIDTH: usize = 79;

pub fn print(
    selected: &[Selected],
    args: &Args,
    catalog: &Catalog,
    out: &mut dyn Write,
) -> io::Result<()> {
    let mut listing = Listing {
        args,
        host: &catalog.host,
        out,
        topic: None,
        group: None,
        has_metrics_heading: false,
        printed_metrics: HashSet::new(),
    };
    for each in selected {
        match *each {
            Selected::Event(event) => listing.event(event)?,
            Selected::Metric(entry, shown) => listing.metric(entry, shown)?,
        }
    }
    Ok(())
}

/// A listing is a list that is being printed, with the headings that are in force.
struct Listing<'a> {
    args: &'a Args,
    host: &'a Host,
    out: &'a mut dyn Write,
    topic: Option<&'static str>,
    group: Option<&'static str>,
    has_metrics_heading: bool,
    /// The metrics since the last heading. One comes up for each of its groups and kinds of core.
    printed_metrics: HashSet<&'static str>,
}

impl Listing<'_> {
    fn event(&mut self, event: &ListedEvent) -> io::Result<()> {
        if self.args.raw_dump {
            return self.bare(event.alias.as_ref().unwrap_or(&event.name));
        }
        if let Some(topic) = event.topic
            && event.topic != self.topic
        {
            writeln!(self.out, "\n{}:", Printable(topic))?;
        }
        self.topic = event.topic;

        let mut names = Printable(&event.name).to_string();
        if let Some(alias) = &event.alias {
            names += &format!(" OR {}", Printable(alias));
        }
        match event.topic {
            Some(_) => writeln!(self.out, "  {names}")?,
            None => {
                let label = event.event_type.label();
                writeln!(self.out, "  {names:NAME_WIDTH$}[{label}]")?;
            }
        }
        if let Some(unit) = &event.unit
            && event.topic.is_some()
            && self.has_descriptions()
        {
            let mut text = event.brief.clone();
            if self.args.long_desc {
                text += &format!(" {}", event.detail);
            }
            self.bracketed(&format!("{text} Unit: {unit}"))?;
        }
        if self.args.long_desc
            && let Some(format) = event.tracepoint_format(self.host)
        {
            self.bracketed(&format!("{format} Unit: tracepoint"))?;
        }
        if self.args.details
            && let Some(encoding) = event.encoding(self.host)
        {
            writeln!(self.out, "        {}", Printable(&encoding))?;
        }
        Ok(())
    }

    fn metric(&mut self, entry: &ListedMetric, shown: Shown) -> io::Result<()> {
        if !self.has_metrics_heading && !self.args.raw_dump {
            self.has_metrics_heading = true;
            self.out.write_all(match shown {
                Shown::MetricUnderGroup => b"\nMetric Groups:\n",
                Shown::Group => b"\nMetric Groups:\n\n",
                Shown::Metric => b"\nMetrics:\n\n",
            })?;
        }
        if shown != Shown::Metric && self.group != Some(entry.group) {
            self.group = Some(entry.group);
            if !self.args.raw_dump {
                self.printed_metrics.clear();
            }
            self.group_heading(entry, shown)?;
        }

        let metric = entry.metric;
        if shown == Shown::Group || !self.printed_metrics.insert(metric.name()) {
            return Ok(());
        }
        if self.args.raw_dump {
            return self.bare(metric.name());
        }
        writeln!(self.out, "  {}", Printable(metric.name()))?;
        if self.has_descriptions() && !metric.brief().is_empty() {
            self.bracketed(without_full_stop(metric.brief()))?;
        }
        if self.args.details {
            self.bracketed(metric.formula())?;
            if let Some(threshold) = metric.threshold() {
                self.bracketed(threshold)?;
            }
        }
        Ok(())
    }

    fn group_heading(&mut self, entry: &ListedMetric, shown: Shown) -> io::Result<()> {
        if self.args.raw_dump {
            return self.bare(entry.group);
        }
        let name = Printable(entry.group);
        match shown {
            Shown::MetricUnderGroup => write!(self.out, "\n{name}:")?,
            _ => write!(self.out, "{name}")?,
        }
        if self.has_descriptions() && !entry.group_brief.is_empty() {
            let brief = without_full_stop(entry.group_brief);
            write!(self.out, " [{}]", Printable(brief))?;
        }
        writeln!(self.out)
    }

    fn has_descriptions(&self) -> bool {
        self.args.long_desc || !self.args.no_desc
    }

    fn bare(&mut self, name: &str) -> io::Result<()> {
        write!(self.out, "{} ", Printable(name))
    }

    /// Writes text in brackets below a name, on as many lines as it takes.
    fn bracketed(&mut self, text: &str) -> io::Result<()> {
        let mut column = 8;
        self.out.write_all(b"       [")?;
        for (index, word) in text.split_whitespace().enumerate() {
            // The last column is kept for the closing bracket.
            if index > 0 && column + 1 + word.len() >= LINE_WIDTH {
                self.out.write_all(b"\n        ")?;
                column = 8;
            } else if index > 0 {
                self.out.write_all(b" ")?;
                column += 1;
            }
            write!(self.out, "{}", Printable(word))?;
            column += word.len();
        }
        self.out.write_all(b"]\n")
    }
}

/// perf's descriptions end without one.
pub fn without_full_stop(text: &str) -> &str {
    text.strip_suffix('.').unwrap_or(text)
}
