//! A small file for each format. A writer is built once for a layout, and then allocates nothing.

mod csv;
mod json;
mod numbers;
mod prometheus;
pub mod sparkline;
mod stream;
mod text;
mod tree;

use std::io::{self, BufWriter, Write};

pub use json::escape_controls;
pub use prometheus::Prometheus;
pub use stream::Stream;

use numbers::Punctuation;

use crate::results::{Layout, LayoutMetric, Note, Sheet};
use crate::text::Printable;

#[derive(Debug, Clone, PartialEq)]
pub enum Format {
    Text {
        /// Whether digits are grouped, as the locale has it.
        big_numbers: bool,
        /// Whether a terminal is wiped before each interval.
        clear: bool,
    },
    Csv {
        separator: String,
        /// Whether totals after intervals get `summary` where the time was.
        summary_label: bool,
    },
    Json,
}

impl Format {
    pub fn is_text(&self) -> bool {
        matches!(self, Self::Text { .. })
    }
}

type Out = BufWriter<Stream>;

trait Writer {
    fn write(&mut self, sheet: &Sheet, out: &mut Out) -> io::Result<()>;
}

pub struct Printer {
    writer: Box<dyn Writer>,
    out: Out,
}

impl Printer {
    pub fn new(layout: &Layout, format: &Format, stream: Stream) -> Self {
        let on_terminal = stream.is_terminal();
        let writer: Box<dyn Writer> = match format {
            Format::Text { big_numbers, clear } => Box::new(text::Text::new(
                layout,
                Punctuation::of_locale(*big_numbers),
                on_terminal,
                *clear,
            )),
            Format::Csv {
                separator,
                summary_label,
            } => Box::new(csv::Csv::new(
                layout,
                separator,
                *summary_label,
                on_terminal,
            )),
            Format::Json => Box::new(json::Json::new(layout)),
        };
        // Room for a whole sheet, so that it goes out in one write. Pages never filled cost nothing.
        let lines = layout.rows.len() * (layout.columns.len() + layout.metrics.len());
        Self {
            writer,
            out: BufWriter::with_capacity((4096 + 256 * lines).min(4 << 20), stream),
        }
    }

    pub fn print(&mut self, sheet: &Sheet) -> io::Result<()> {
        self.writer.write(sheet, &mut self.out)?;
        self.out.flush()
    }
}

/// Prints notes beside the counts. With a machine format only warnings appear, behind `# `.
#[derive(Clone)]
pub struct Notes {
    pub stream: Stream,
    pub with_text: bool,
}

impl Notes {
    pub fn warn(&self, text: impl std::fmt::Display) {
        // Nothing useful can be done about a note that cannot be written.
        let _ = writeln!(
            self.stream.clone(),
            "{}warning: {text}",
            if self.with_text { "" } else { "# " }
        );
    }

    pub fn show<'a>(&self, notes: impl IntoIterator<Item = &'a Note>) {
        for note in notes {
            match note {
                Note::Warning(text) => self.warn(Printable(text)),
                Note::Hint(text) if self.with_text => {
                    _ = writeln!(self.stream.clone(), "note: {}", Printable(text))
                }
                Note::Hint(_) => {}
            }
        }
    }
}

/// Why a metric has no value although each of its operands has one.
pub fn why_undefined(may_give_nan: bool) -> &'static str {
    if may_give_nan {
        "its formula gives NaN, or divides by zero"
    } else {
        "it divides by zero"
    }
}

/// perf's label for a metric's value: `faults/sec  page_faults_per_second`.
fn metric_label(metric: &LayoutMetric) -> String {
    if metric.unit.is_empty() {
        metric.name.clone()
    } else {
        format!("{}  {}", metric.unit, metric.name)
    }
}

/// The same as a column's heading under `--metric-only`, where no row names the cgroup.
fn metric_heading(metric: &LayoutMetric) -> String {
    metric
        .cgroup
        .iter()
        .fold(metric_label(metric), |label, cgroup| {
            format!("{label} [{cgroup}]")
        })
}
